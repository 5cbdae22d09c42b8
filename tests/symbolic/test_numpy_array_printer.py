"""The NumPy source of array formulas, against the tree-walking evaluator."""

import numpy as np
import pytest

from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.numpy_array_printer import ArrayNumPyPrinter
from tests.support.array_formulas import FORMULAS, build_objective


@pytest.mark.parametrize("row_count", [3, 7])  # with 3, a wrong axis raises no error
@pytest.mark.parametrize("name", FORMULAS)
def test_source_computes_the_formula(name, row_count):
    parameter, formula = FORMULAS[name]
    objective = build_objective(parameter, formula, row_count)
    values = objective.compute_values(np.random.default_rng(1).normal(size=objective.layout.size))
    printer = ArrayNumPyPrinter(lambda variable: variable.name)
    source = printer.format(formula)
    namespace = {"np": np} | {variable.name: value for variable, value in values.items()}
    exec("\n".join(printer.generate_helper_sources()), namespace)
    assert eval(source, namespace) == pytest.approx(evaluate_expression(formula, values))
