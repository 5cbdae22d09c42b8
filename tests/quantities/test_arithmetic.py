import math
import random
from fractions import Fraction

import pytest

from explainer.document import Style
from explainer.quantities.arithmetic import substitute_values
from explainer.symbolic.expressions import Variable
from explainer.symbolic.parsing.parser import parse_formula
from explainer.symbolic.str_printer import to_source
from tests.support.calculator import assert_equation_holds, assert_rounded
from tests.support.seeds import list_seeds


def build_equation(formula, style=None, **values):
    operands = {Variable(name): value for name, value in values.items()}
    return substitute_values(parse_formula(formula), operands, style or Style())


def format_equation(formula, style=None, **values):
    return " = ".join(map(to_source, build_equation(formula, style, **values).sides))


def test_operands_use_minimum_digits():
    assert format_equation("a - b*c", a=0, b=0.1, c=-23 / 3) == "0 - 0.1*(-7.6667) = 0.76667"
    assert format_equation("a/b", Style(digits=8), a=38, b=6) == "38/6 = 6.3333333"


def test_only_cancelling_operands_gain_digits():
    sides = format_equation("(a - b)*c", a=1000 + 1 / 3, b=1000, c=1 / 7)
    assert sides == "(1000.33333 - 1000)*0.14286 = 0.047619"


def test_result_omits_rounding_error():
    assert format_equation("a - b", a=0.1 + 0.2, b=0.3) == "0.3 - 0.3 = 0"


def test_result_is_fraction_unless_irrational():
    assert format_equation("a/b", a=Fraction(-23), b=Fraction(3)) == "-23/3 = -23/3"
    assert format_equation("sqrt(a)", a=Fraction(9, 4)).endswith("= 3/2")
    assert format_equation("sqrt(a)", a=Fraction(2)) == "sqrt(2) = 1.4142"


@pytest.mark.parametrize(
    ("formula", "a"), [("log(a)", -1), ("a*a", 1e200), ("1/a", 0), ("1/a", math.inf)]
)
def test_substitution_is_omitted_for_non_finite_values(formula, a):
    result = build_equation(formula, a=a)
    assert result.substituted is None
    assert to_source(result.result) in ("undefined", "`too large to hold`", "0")


@pytest.mark.parametrize(
    "formula", ["a - b*c", "(a - b)^2/c", "a*b + c", "c*a/(sqrt(abs(b)) + 1e-8)", "log(abs(a/b))*c"]
)
def test_operands_reproduce_result_over_24_orders_of_magnitude(formula):
    generator = random.Random(formula)
    for _ in list_seeds(50):
        a, b, c = (generator.uniform(-1, 1) * 10 ** generator.uniform(-12, 12) for _ in range(3))
        if generator.random() < 0.4:
            b = a * (1 + 10 ** generator.uniform(-11, -1))
        result = build_equation(formula, Style(digits=generator.choice([3, 5, 9])), a=a, b=b, c=c)
        assert_equation_holds(to_source(result.substituted), result.result.text)
        assert_rounded(result.result.text, result.value)
