import math

import numpy as np
import pytest

from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import Variable
from explainer.symbolic.functions import FUNCTIONS
from explainer.symbolic.numpy_printer import generate_helper_sources, to_numpy_source
from explainer.symbolic.parsing.parser import parse_formula
from explainer.symbolic.sympy_conversion import to_sympy

X, P = Variable("x"), Variable("p")
CALL_FORMULAS = [
    f"{variable}({'x, 0.4'[: 1 if f.arity == 1 else None]})" for variable, f in FUNCTIONS.items()
]
PRECEDENCE_FORMULAS = [
    "-x^2 - (x - 1)/(2*x)/3",
    "(-x)^2^2 * -(1 + x)",
    "e^-x + pi/(1/x)",
    "2^-x - -x*(x/3)",
]


@pytest.mark.parametrize("text", CALL_FORMULAS + PRECEDENCE_FORMULAS)
def test_evaluation_and_numpy_source_match_sympy(text):
    formula, scope = parse_formula(text), {"np": np}
    exec("\n".join(generate_helper_sources([formula])), scope)
    for x in (0.3, 2.5) if text.startswith(("log", "sqrt")) else (-3, -0.5, 0.3, 2.5):
        expected = pytest.approx(float(to_sympy(formula).subs(X, x)), rel=1e-13)
        assert evaluate_expression(formula, {X: x}) == expected
        assert eval(to_numpy_source(formula, lambda variable: "u"), scope | {"u": x}) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["log(x)", "1/(x + 1)", "x^0.5", "exp(-800*x)"])
def test_evaluation_returns_non_finite_value_without_warning(text):
    assert not math.isfinite(evaluate_expression(parse_formula(text), {X: -1}))


def test_log_probability_uses_logit_unless_probability_is_overridden():
    values = evaluate_definitions({P: parse_formula("sigmoid(x)")}, {X: np.array([800.0, -800.0])})
    assert evaluate_expression(parse_formula("log(1 - p)"), values).tolist() == [-800, 0]
    assert evaluate_expression(parse_formula("log(p)"), values | {P: np.ones(2)}).tolist() == [0, 0]


def test_numpy_source_of_long_sum_compiles():
    formula = parse_formula(" + ".join(["x"] * 3000))
    assert eval(to_numpy_source(formula, lambda variable: "2")) == 6000
