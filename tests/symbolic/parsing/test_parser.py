"""Parsing, error locations and limits of the formula language."""

import contextlib

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from explainer.errors import FormulaError, InputError
from explainer.problem.schema import Problem
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.model.columns import PlaceholderColumn
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.parsing.parser import parse_formula
from explainer.symbolic.str_printer import format_sympy_source, to_source
from explainer.symbolic.sympy_conversion import to_sympy


def parse_to_sympy(text):
    return to_sympy(parse_formula(text), lambda variable: sympy.Symbol(variable.name))


@pytest.mark.parametrize(
    ("text", "python_source"),
    [
        ("-x^2", "-(x**2)"),
        ("2^-x^2", "2**(-(x**2))"),
        ("a^b^c", "a**(b**c)"),
        ("a/b/c*d", "a*d/(b*c)"),
        ("a - (b - c)", "a - b + c"),
        ("2x(x + 1)", "2*x*(x + 1)"),
        ("θ₀ + θ₁·x² − θ_2 x", "theta0 + theta1*x**2 - theta2*x"),
        ("a|x - |b||c", "a*Abs(x - Abs(b))*c"),
        ("e^(-z) + 1e-3 + 2e", "exp(-z) + Rational(1, 1000) + 2*E"),
        ("½[a + √x] ** 2", "(a + sqrt(x))**2/2"),
        ("ln(x)*max(a, b, 0)", "log(x)*Max(a, b, 0)"),
        ("1/2 x", "x/2"),
        ("1/(1 + exp(a - b))", "1/(1 + exp(a - b))"),
    ],
)
def test_parse_and_print_match_sympy(text, python_source):
    assert parse_to_sympy(text) == sympy.sympify(python_source)
    assert parse_to_sympy(to_source(parse_formula(text))) == sympy.sympify(python_source)
    assert parse_to_sympy(format_sympy_source(sympy.sympify(python_source))) == sympy.sympify(
        python_source
    )


@pytest.mark.parametrize(
    ("text", "expected_span"),
    [
        ("w*(x + b", "("),
        ("w*x)", ")"),
        ("w*x +", "+"),
        ("w**/x", "/"),
        ("x + 9^9^9^9", "9^9^9"),
        ("x/(2 - 2)", "x/(2 - 2)"),
        ("x + log(-1)", "log(-1)"),
        ("1e999*x", "1e999"),
        ("1/2x", "x"),
        ("(0,5)*x", ","),
        ("x.real", "."),
        ("__import__('os')", "_"),
    ],
)
def test_formula_error_spans_invalid_text(text, expected_span):
    with pytest.raises(FormulaError) as error:
        parse_formula(text)
    assert text[error.value.start : error.value.end] == expected_span


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "x" + ")" * 5000,
        "-" * 5000 + "x",
        "x^" * 5000 + "x",
        "x/" * 5000 + "x",
        "x+" * 10**6,
    ],
    ids=["brackets", "signs", "powers", "fractions", "length"],
)
def test_formula_beyond_limits_is_rejected(text):
    with pytest.raises(InputError, match=r"nests|limit"):
        parse_formula(text)


@pytest.mark.parametrize("template", ["sin({})", "(w + {})^2"])
def test_formula_at_max_depth_is_differentiated(template):
    text = "w"
    with contextlib.suppress(InputError):
        while parse_formula(template.format(text)):
            text = template.format(text)
    assert to_source(
        differentiate_model(build_model(Problem(objective=text), None)).gradient.popitem()[1]
    )


FRAGMENTS = [
    *"xywbm0129.+-*/^()|,;=` \n²√½θ₁eΣ",
    "yhat",
    "sum(",
    "max(",
    "exp(",
    "h(x)",
    "1e3",
    "diff(",
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=9),
    st.sampled_from(["model", "cost", "objective"]),
)
def test_arbitrary_text_is_differentiated_or_raises_input_error(fragments, key):
    try:
        model = build_model(
            Problem(**{key: "".join(fragments)}), [PlaceholderColumn("x"), PlaceholderColumn("y")]
        )
    except InputError as error:
        assert str(error)
    else:
        assert list(differentiate_model(model).gradient) == list(model.parameters)


@pytest.mark.parametrize("template", ["max(x, b - 2*{})", "x/(1 + {})", "(w + {})^2"])
def test_formula_beyond_max_chain_length_is_rejected(template):
    text = "w"
    for _ in range(12):
        text = template.format(text)
    assert parse_formula(text)
    with pytest.raises(InputError, match="more than 12 functions"):
        parse_formula(template.format(text))
