"""Array formulas and matrices of numbers in every printer."""

import random
import shutil
import subprocess

import numpy as np
import pytest
from sympy.core.symbol import Str

from explainer.document import Document, EquationLine, Equations, Role
from explainer.printing.inline import format_inline
from explainer.printing.latex import to_latex
from explainer.printing.matrices import build_matrix, build_number_matrix
from explainer.rendering.formats import render_document
from explainer.rendering.options import PrintOptions
from explainer.symbolic.arrays import MatrixProduct, get_shape, make_array_call, make_ones
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ArrayEntry,
    Frac,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    add,
    iter_nodes_of_type,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.layout import make_entry_variable
from explainer.symbolic.model.symbol_table import parse_in_model
from explainer.symbolic.str_printer import to_source
from explainer.symbolic.sympy_conversion import from_sympy, to_sympy
from tests.support.array_models import make_array

W, A, W1 = (make_array(name, Role.PARAMETER, 2, 2) for name in ("W", "A", "W1"))
X, B, Z = (make_array(name, Role.PARAMETER, 2) for name in "xbz")
RESIDUAL = subtract(MatrixProduct(W, X), B)
W_TRANSPOSED = MatrixTranspose(W)

NOTATION = {
    "(Wᵀb) ⊙ step(z)": mul(MatrixProduct(W_TRANSPOSED, B), make_call("step", Z)),
    "2Wᵀ(Wx − b)": mul(TWO, MatrixProduct(W_TRANSPOSED, RESIDUAL)),
    "W(x ⊙ b)": MatrixProduct(W, mul(X, B)),
    "(xᵀb) x": mul(MatrixProduct(MatrixTranspose(X), B), X),
    "‖Wx − b‖²": power(make_array_call("norm", RESIDUAL), TWO),
    "‖W‖_F + ‖x‖₁": add(make_array_call("norm", W), make_array_call("norm1", X)),
    "(WᵀW)⁻¹": make_array_call("inv", MatrixProduct(W_TRANSPOSED, W)),
    "(W⁻¹)ᵀ": MatrixTranspose(make_array_call("inv", W)),
    "det(W) tr(A)": mul(make_array_call("det", W), make_array_call("trace", A)),
    "W^⊙2": power(W, TWO),
    "Wᵀ1₂": MatrixProduct(W_TRANSPOSED, make_ones(2)),
    "W + I": add(W, make_array_call("diag", make_ones(2))),
    "W₂₁": make_entry_variable(W, (1, 0)),
    "W₁₂,₃": make_entry_variable(W, (11, 2)),
    "W₁[2,1]": make_entry_variable(W1, (1, 0)),
}


def render_lines(*lines, format="text", **options):
    document = Document("", (Equations(lines),))
    return render_document(document, format, PrintOptions(**options))


def build_layer_line():
    weights = build_number_matrix([[1, 2], [-2, 0]], W, highlighted_row=0)
    inputs = build_number_matrix([3, -1], X, highlighted_column=0)
    total = add(MatrixProduct(weights, inputs), build_number_matrix([1, 4], B))
    return EquationLine(total, (build_number_matrix([2, -2], Z, highlighted_entry=(0,)),))


def build_random_formula(rng, rank, depth):
    """Return a formula with `rank` axes of size 2."""
    if not depth:
        return rng.choice([(TWO, NumberLiteral(3)), (X, B, Z), (W, A)][rank])

    def build_operand(operand_rank=rank):
        return build_random_formula(rng, operand_rank, rng.randrange(depth))

    builders = [
        lambda: subtract(build_operand(), build_operand()),
        lambda: mul(build_operand(), build_operand()),
        lambda: mul(build_operand(0), build_operand()),
        lambda: mul(build_operand(), build_operand(0), build_operand()),
        lambda: Frac(build_operand(), add(power(build_operand(), TWO), ONE)),
        lambda: Neg(build_operand()),
        lambda: power(make_call("exp", make_call("tanh", build_operand())), Neg(ONE)),
    ]
    builders += [
        [
            lambda: MatrixProduct(MatrixTranspose(build_operand(1)), build_operand(1)),
            lambda: make_array_call(
                rng.choice(["norm", "norm1", "sum", "trace"]), build_operand(2)
            ),
        ],
        [
            lambda: MatrixProduct(build_operand(2), build_operand(1)),
            lambda: make_array_call("softmax", build_operand()),
        ],
        [
            lambda: MatrixProduct(build_operand(1), MatrixTranspose(build_operand(1))),
            lambda: MatrixProduct(MatrixTranspose(build_operand()), build_operand()),
        ],
    ][rank] * 2
    return rng.choice(builders)()


@pytest.mark.parametrize("expected", NOTATION)
def test_format_inline_uses_textbook_notation(expected):
    assert format_inline(NOTATION[expected]) == expected


def test_to_latex_prints_bold_arrays_and_elementwise_product():
    assert to_latex(NOTATION["W(x ⊙ b)"]) == (
        r"\boldsymbol{W} (\boldsymbol{x} \odot \boldsymbol{b})"
    )


def test_to_latex_merges_subscripts_of_entry():
    assert to_latex(ArrayEntry(W1, Str("j,k"))) == "W_{1, j k}"


def test_to_source_and_to_sympy_preserve_value_of_random_formulas():
    rng, model = random.Random(0), Model((W, A, X, B, Z), {}, ONE)
    values = model.layout.unflatten(np.random.default_rng(0).normal(size=model.layout.size))
    for _ in range(150):
        formula = build_random_formula(rng, rng.randrange(3), 3)
        source, expected = to_source(formula), evaluate_expression(formula, values)
        parsed = parse_in_model(model, source)
        assert get_shape(parsed) == get_shape(formula), source
        assert evaluate_expression(parsed, values) == pytest.approx(expected), source
    for formula in list(NOTATION.values())[:12]:
        converted = evaluate_expression(from_sympy(to_sympy(formula)), values)
        assert converted == pytest.approx(evaluate_expression(formula, values))


def test_matrices_stand_side_by_side_with_labels_and_arrows():
    assert render_lines(build_layer_line(), width=80).decode().rstrip().splitlines() == [
        "   W        x      b     z",
        "⎡ 1  2⎤←   ⎡ 3⎤   ⎡1⎤   ⎡ 2⎤←",
        "⎣−2  0⎦  · ⎣−1⎦ + ⎣4⎦ = ⎣−2⎦",
        "            ↑",
    ]


def test_large_matrix_builds_only_corners_and_highlighted_row():
    matrix = build_matrix(
        (784, 128), lambda index: NumberLiteral(1, quantity=str(index)), W, highlighted_row=400
    )
    quantities = {number.quantity for number in iter_nodes_of_type([matrix], NumberLiteral)}
    assert {"(0, 0)", "(400, 127)", "(783, 127)"} <= quantities
    assert len(quantities) == 20
    text = render_lines(EquationLine(W, (matrix,))).decode()
    assert all(symbol in text for symbol in ("⋯", "⋮", "⋱", "W (784×128)"))


def test_wide_equation_wraps_between_matrices():
    matrix = build_number_matrix(np.random.default_rng(0).normal(size=(4, 4)), W)
    line = EquationLine(A, (MatrixProduct(matrix, matrix), matrix), shape="4×4")
    rows = render_lines(line, width=80).decode().splitlines()
    assert max(map(len, rows)) <= 80
    assert [row.count("⎡") for row in rows if "⎤" in row] == [1, 1, 1]


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_shape_precedes_reason(format):
    line = EquationLine(Z, (RESIDUAL,), ("The residual.",), shape="4×3")
    text = render_lines(line, format=format).decode()
    assert text.index("4×3") < text.index("The residual.")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_pdf_typesets_every_array_node():
    lines = [EquationLine(Z, (formula,)) for formula in NOTATION.values()]
    pdf = render_lines(*lines, build_layer_line(), format="pdf")
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True).stdout.decode()
    assert all(symbol in text for symbol in ("⊙", "det", "tr", "‖"))
