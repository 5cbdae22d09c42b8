import math
import random
import re
import unicodedata

import pytest
from sympy import Add, Mul, Pow, Tuple

from explainer.document import Span
from explainer.printing.box_layout import get_baseline_text, stack_vertically, wrap_boxes
from explainer.printing.characters import sanitize_text, to_ascii
from explainer.printing.inline import format_inline
from explainer.printing.terminal import TerminalPrinter
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Application,
    Blank,
    Diff,
    Dots,
    Frac,
    Highlighted,
    IndexSum,
    MatrixLiteral,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import make_call
from tests.support.documents import ERROR, THETA0, THETA1, YHAT, J, M, X, Y

A, B, C = Variable("a"), Variable("b"), Variable("c")
SIZE = Variable("size", is_per_row=True)


def render_rows(expr, width=200):
    box = stack_vertically(
        wrap_boxes(TerminalPrinter().build_fitting_boxes(expr, width), width, hanging_indent=2)
    )
    return ["".join(text for text, _ in row).rstrip() for row in box.rows]


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (add(THETA0, mul(THETA1, X)), "θ₀ + θ₁xᵢ"),
        (mul(THETA1, SIZE), "θ₁·sizeᵢ"),
        (mul(Variable("w_size"), X), "w_size·xᵢ"),
        (Variable("x1", is_per_row=True), "x₁ᵢ"),
        (Variable("x", style=SymbolStyle("x", accent="bar")), "x\u0304"),
        (
            subtract(NumberLiteral(0), mul(NumberLiteral("0.1"), NumberLiteral("-7.6667"))),
            "0 − 0.1·(−7.6667)",
        ),
        (mul(NumberLiteral("1e-7"), A), "1e-7·a"),
        (Frac(NumberLiteral(38), mul(TWO, NumberLiteral(3))), "38 / (2·3)"),
        (power(NumberLiteral("-1234.5"), TWO), "(−1,234.5)²"),
        (power(A, Neg(ONE)), "a⁻¹"),
        (power(Variable("beta2"), Variable("t")), "β₂ᵗ"),
        (power(A, NumberLiteral("0.5")), "a^0.5"),
        (mul(make_call("exp", A), subtract(ONE, B)), "e^a·(1 − b)"),
        (Frac(ONE, add(ONE, make_call("exp", Neg(A)))), "1/(1 + e^(−a))"),
        (mul(make_call("sigmoid", A), subtract(ONE, make_call("sigmoid", A))), "σ(a)(1 − σ(a))"),
        (mul(Y, make_call("log", YHAT)), "yᵢ log(ŷᵢ)"),
        (
            add(make_call("sqrt", A), make_call("sqrt", mul(A, B)), make_call("abs", ERROR)),
            "√a + √(ab) + |ŷᵢ − yᵢ|",
        ),
        (RowSum(power(ERROR, TWO), M), "Σ(ŷᵢ − yᵢ)²"),
        (IndexSum(Variable("w_j"), Variable("j"), ONE, M), "Σⱼ wⱼ"),
        (Diff(J, THETA1), "∂J/∂θ₁"),
        (Diff(mul(A, B), A), "∂/∂a (ab)"),
        (subtract(A, Highlighted(add(B, C))), "a − (b + c)"),
        (Application(J, A, Dots(), Blank()), "J(a, ⋯, [ ? ])"),
        (MatrixTranspose(MatrixLiteral(Tuple(A, B), Tuple(C, ONE))), "[a, b; c, 1]ᵀ"),
    ],
)
def test_format_inline_prints_formula_on_one_row(expr, expected):
    assert format_inline(expr) == expected


def test_format_inline_omits_row_index_on_request():
    text = ("The ", Span("error", "strong"), " is ", ERROR, ".")
    assert format_inline(text) == "The error is ŷᵢ − yᵢ."
    assert format_inline(text, show_row_index=False) == "The error is ŷ − y."


def test_printer_uses_three_rows_for_fractions_sums_and_derivatives():
    assert render_rows(mul(Frac(ONE, mul(TWO, M)), RowSum(Diff(power(ERROR, TWO), THETA1), M))) == [
        " 1   m   ∂",
        "───  Σ  ─── (ŷᵢ − yᵢ)²",
        "2m  i=1 ∂θ₁",
    ]


def test_printer_extends_brackets_and_raises_exponent():
    assert render_rows(power(Frac(A, B), TWO)) == ["⎛  a  ⎞²", "⎜ ─── ⎟", "⎝  b  ⎠"]


def test_wrapping_breaks_before_outermost_operator():
    term = mul(A, add(B, C, NumberLiteral(100)))
    assert render_rows(add(term, term, term), 30) == [
        "a(b + c + 100)",
        "  + a(b + c + 100)",
        "  + a(b + c + 100)",
    ]


def test_wrapping_inserts_dot_between_factors():
    factor = add(A, B, C, A, B)
    assert render_rows(mul(factor, factor), 26) == [
        "(a + b + c + a + b)",
        "  · (a + b + c + a + b)",
    ]


def test_printer_inlines_nested_fractions_beyond_max_width():
    expr = A
    for _ in range(40):
        expr = Frac(ONE, add(B, expr))
    rows = render_rows(expr, 60)
    assert "".join(rows).count("b") == 40
    assert len(rows) < 100 and max(map(len, rows)) <= 60


FUNCTIONS = {"sin": math.sin, "exp": math.exp, "sqrt": math.sqrt, "max": max}
VALUES = {"a": 0.7, "b": 1.3, "c": 2.1}


def generate_formula(rng, depth):
    if not depth:
        return rng.choice(
            [
                A,
                B,
                C,
                TWO,
                NumberLiteral("-3"),
                NumberLiteral("0.25"),
                NumberLiteral("2/3"),
                NumberLiteral("1.5e-1"),
            ]
        )
    u, v = (generate_formula(rng, rng.randrange(depth)) for _ in range(2))
    candidates = [
        add(u, v),
        subtract(u, v),
        mul(u, v),
        Frac(u, v),
        Neg(u),
        Highlighted(u),
        power(u, v),
    ]
    return rng.choice(
        [*candidates, make_call(rng.choice(["sin", "exp", "sqrt"]), u), make_call("max", u, v)]
    )


def evaluate_formula(expr):
    if isinstance(expr, Variable | NumberLiteral):
        return VALUES[expr.name] if isinstance(expr, Variable) else float(expr.value)
    if hasattr(expr, "function"):
        return FUNCTIONS[expr.function](*map(evaluate_formula, expr.operands))
    operations = {
        Add: lambda u, v: u + v,
        Mul: lambda u, v: u * v,
        Pow: math.pow,
        Frac: lambda u, v: u / v,
        Neg: lambda u: -u,
        Highlighted: lambda u: u,
    }
    return operations[type(expr)](*map(evaluate_formula, expr.args))


def test_ascii_formula_evaluates_to_same_value_in_python():
    rng, checked_count = random.Random(1), 0
    for _ in range(1500):
        expr = generate_formula(rng, 4)
        try:
            expected = evaluate_formula(expr)
        except ValueError, ArithmeticError:
            continue
        text = get_baseline_text(TerminalPrinter(is_inline=True, is_ascii=True).build_boxes(expr))
        actual = eval(text.replace("^", "**"), {"e": math.e, **FUNCTIONS, **VALUES})
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-9), text
        checked_count += 1
    assert checked_count > 1000


def test_wrapping_never_splits_names_or_numbers():
    def extract_tokens(rows):
        return sorted(re.findall(r"[a-z]+|[\d.]+", "\n".join(rows)))

    rng = random.Random(2)
    for _ in range(100):
        terms = [generate_formula(rng, 4) for _ in range(8)]
        expr = Frac(make_call("sin", add(*terms)), add(*terms[:5]))
        rows = render_rows(expr, width := rng.randrange(30, 70))
        assert max(map(len, rows)) <= width
        assert extract_tokens(rows) == extract_tokens(render_rows(expr, 5000))


def test_sanitize_text_removes_control_characters():
    text = sanitize_text("".join(map(chr, range(0x100))) + "\u202e\u2028\ud800")
    assert not any(unicodedata.category(char) in ("Cc", "Cs", "Zl") for char in text)
    assert "\u202e" not in text
    assert sanitize_text("größe [bold] 价格") == "größe [bold] 价格"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("θ₁xᵢ² ← ŷ − ½", "theta1*x_i^2 <- yhat - 1/2"),
        ("∂J/∂θ₀", "dJ/dtheta0"),
        ("ŝ, v\u0302, crêpe", "s_hat, v_hat, crepe"),
        ("café größe", "cafe grosse"),
        ("价", "\\u4ef7"),
    ],
)
def test_to_ascii_transliterates_text(text, expected):
    assert to_ascii(text) == expected
