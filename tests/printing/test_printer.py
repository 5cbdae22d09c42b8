from xml.etree import ElementTree

import pytest

from explainer.printing.latex import LATEX, escape_latex, to_latex
from explainer.printing.mathml import MATHML
from explainer.printing.printer import MarkupPrinter
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    Highlighted,
    Neg,
    NumberLiteral,
    Variable,
    add,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import FUNCTIONS, make_call
from tests.support.documents import ERROR, build_all_node_types, build_long_sum

A, B, C = map(Variable, "abc")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (subtract(A, add(B, C)), "a - (b + c)"),
        (subtract(A, Highlighted(add(B, C))), "a - (b + c)"),
        (mul(TWO, NumberLiteral(-3)), r"2 \cdot (-3)"),
        (power(Neg(A), TWO), "(-a)^{2}"),
        (Neg(power(A, TWO)), "-a^{2}"),
        (power(Frac(A, B), TWO), r"\left( \frac{a}{b} \right)^{2}"),
        (power(NumberLiteral("1.5e-7"), TWO), r"(1.5 \times 10^{-7})^{2}"),
        (NumberLiteral("-179900"), "-179{,}900"),
        (NumberLiteral("-23/3"), r"-\frac{23}{3}"),
        (mul(A, Variable("medical")), r"a \cdot \text{medical}"),
        (Variable("x2", is_per_row=True), "x_{2, i}"),
        (make_call("sigmoid", A), r"\sigma (a)"),
        (make_call("exp", Frac(ONE, A)), r"\mathrm{exp} \left( \frac{1}{a} \right)"),
    ],
)
def test_latex_prints_formula(formula, expected):
    assert to_latex(formula) == expected


def test_latex_omits_row_index_on_request():
    assert to_latex(ERROR) == r"\hat{y}_{i} - y_{i}"
    assert to_latex(ERROR, show_row_index=False) == r"\hat{y} - y"


def test_latex_escapes_special_characters():
    assert escape_latex(r"a_b & 50% \x{y}") == r"a\_b \& 50\% \textbackslash{}x\{y\}"
    assert escape_latex("--rate") == "-{}-rate"
    assert escape_latex("Győr 价") == r"Gy\H{o}r {[}U+4EF7{]}"


def test_printer_breaks_long_sum_at_operators():
    formula = build_long_sum().lines[0].sides[0]
    boxes = MarkupPrinter(LATEX, max_width=20).build_boxes(formula)
    assert max(box.width for box in boxes) <= 20
    assert all(box.source[0] in "+-" for box in boxes[1:])
    assert " ".join(box.source for box in boxes).count(r"\theta") == 60


def test_printer_rewrites_wide_fraction_as_product():
    wide_sum = add(A, B, C)
    printer = MarkupPrinter(LATEX, max_width=3)
    assert printer.to_source(Frac(wide_sum, TWO)) == r"\frac{1}{2} \bigl( a + b + c \bigr)"
    assert printer.to_source(Frac(TWO, wide_sum)) == r"(2) \cdot \bigl( a + b + c \bigr)^{-1}"


@pytest.mark.parametrize("max_width", [1, 100])
def test_mathml_boxes_are_well_formed(max_width):
    formulas = [line.sides[0] for line in build_all_node_types().lines]
    formulas += [make_call(name, *[ERROR] * function.arity) for name, function in FUNCTIONS.items()]
    operand_counts = {"msub": 2, "msup": 2, "mfrac": 2, "mover": 2, "munderover": 3}
    for formula in formulas:
        for box in MarkupPrinter(MATHML, max_width=max_width).build_boxes(formula):
            for element in ElementTree.fromstring(f"<math>{box.source}</math>").iter():
                assert len(element) == operand_counts.get(element.tag, len(element))
