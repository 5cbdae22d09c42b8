"""Generated rows, which distinguish formulas that agree on a small or degenerate table.

A formula may contain values of the table, as `1/3 * sum(...)` contains the row count. Those values
stay fixed in the generated rows.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sympy import Expr, Mul

from explainer.dataset.features import Dataset, find_feature_columns
from explainer.symbolic.expressions import (
    ONE,
    RowSum,
    Variable,
    find_variables,
    iter_subexpressions,
)
from explainer.training.optimizers import create_optimizer
from explainer.tutor.answers.calculations import find_operands
lazy from explainer.prepared_problem import PreparedProblem

_MAX_ROW_COUNT = 1000  # a larger table needs no generated rows
_REPETITIONS = 3
_GENERIC_LITERALS = {0.0, 0.5, 1.0, 2.0}


class RowVariation(NamedTuple):
    """The training rows, repeated `repetitions` times, with random values in `columns`."""

    repetitions: int
    columns: tuple[Variable, ...]


def choose_row_variation(
    prepared: PreparedProblem, formula: Expr, learning_rate: float
) -> RowVariation | None:
    """Return how the rows may vary under `formula`, or None if it is specific to the table."""
    model, train, variables = prepared.model, prepared.train, set(find_variables(formula))
    if (
        train is None
        or len(train) > _MAX_ROW_COUNT
        or not any(variable.has_row_axis for variable in variables)
    ):
        return None
    literals = _get_literals(formula)
    if not literals <= _get_problem_literals(prepared) | {learning_rate}:
        return None
    uses_count = any(
        model.row_count_symbol in node.args
        for node in iter_subexpressions(formula)
        if not isinstance(node, RowSum)
    )
    may_contain_count = len(train) > 1 and not uses_count and bool(literals - {1.0})
    is_count_fixed = may_contain_count or (len(train) == 1 and not formula.has(RowSum))
    if not any(isinstance(node, Mul) and ONE in node.args for node in iter_subexpressions(formula)):
        literals -= {1.0}  # the 1 of 1/m or 1 - h^2 is not a cell
    inputs = (
        variable
        for variable in _get_independent_inputs(prepared)
        if variable in variables or not set(np.abs(train.values[variable]).tolist()) <= literals
    )
    constrained = {*prepared.classes, *model.mean_dependencies}
    targets = (
        variable
        for variable in model.targets
        if variable in variables and variable not in constrained and not variable.row_shape
    )
    return RowVariation(1 if is_count_fixed else _REPETITIONS, (*inputs, *targets))


def generate_rows(train: Dataset, variation: RowVariation) -> Dataset:
    """Return seeded rows like `train`. A nonzero cell keeps its sign and order of magnitude."""
    dataset = train.select(np.tile(np.arange(len(train)), variation.repetitions))
    rng = np.random.default_rng(0)
    columns = {
        variable: np.where(dataset.values[variable], dataset.values[variable], 1)
        * rng.uniform(0.4, 0.95, len(dataset))
        for variable in variation.columns
    }
    return Dataset(
        dataset.values | columns, dataset.raw_values | columns, np.arange(1, len(dataset) + 1)
    )


def _get_literals(*formulas: Expr) -> set[float]:
    return {abs(float(operand.value)) for formula in formulas for operand in find_operands(formula)}


def _get_problem_literals(prepared: PreparedProblem) -> set[float]:
    """Return the numbers that a formula may hold without being specific to the table."""
    model, derivation = prepared.model, prepared.derivation
    formulas = (model.cost, *model.definitions.values(), *derivation.gradient.values())
    constants = model.fixed | create_optimizer(prepared.problem).constants
    scalars = {value for value in constants.values() if not np.ndim(value)}
    return _GENERIC_LITERALS | _get_literals(*formulas) | scalars


def _get_independent_inputs(prepared: PreparedProblem) -> list[Variable]:
    """Return the inputs that no scaling, mean or other feature constrains."""
    model = prepared.model
    use_counts = Counter(
        column.name for feature in model.inputs.values() for column in find_feature_columns(feature)
    )
    return [
        variable
        for variable, (formula, level, _) in model.inputs.items()
        if isinstance(formula, Variable) and level is None and use_counts[formula.name] == 1
        if variable.name not in prepared.scaling.scalers and not model.means
    ]
