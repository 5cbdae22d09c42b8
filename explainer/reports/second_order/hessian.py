"""The section that derives the second derivatives."""

from dataclasses import replace
from itertools import combinations_with_replacement

from sympy import Expr

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Role,
    Style,
    Text,
    format_text,
)
from explainer.printing.matrices import build_matrix
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.derivation.partial_derivatives import build_step_lines
from explainer.reports.derivation.shapes import format_line_shape
from explainer.symbolic.differentiation.differentials import make_differential
from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.expressions import (
    TWO,
    Application,
    Diff,
    Frac,
    SymbolStyle,
    Variable,
    mul,
    power,
)
from explainer.symbolic.matrix_algebra import transpose
from explainer.symbolic.model.definition import COST
from explainer.symbolic.simplify import count_nodes

HESSIAN = Variable("H", Role.GRADIENT, SymbolStyle("H", is_bold=True))
_PARTIAL = Variable("∂")
_UNABRIDGED_COUNT = 3  # second derivatives that are derived line by line
_MAX_LISTED_COUNT = 10
_MAX_MATRIX_ROW_NODES = 36  # a wider matrix does not fit on a page


def make_second_derivative(first: Variable, second: Variable) -> Expr:
    """Return the symbol ∂²J/∂`first`∂`second`, for display."""
    if first == second and not first.shape:
        denominator = mul(_PARTIAL, power(first, TWO))
    else:
        column = transpose(second) if len(second.shape) == 1 else second
        denominator = mul(_PARTIAL, first, _PARTIAL, column)
    return Frac(mul(power(_PARTIAL, TWO), COST), denominator)


def build_hessian_blocks(hessian: Hessian, style: Style) -> list[Block]:
    """Return the blocks that derive each distinct second derivative."""
    model = hessian.model
    if len(model.parameters) == 1 and not model.has_arrays:
        template = (
            "The second derivative says how fast the derivative changes: the curvature of {cost}. "
            "With one parameter, it is the only entry of the Hessian {hessian}."
        )
    else:
        template = (
            "Differentiate the gradient again, by each parameter. The results form the Hessian "
            "{hessian}, which describes the curvature of {cost}. The order of the two parameters "
            "does not matter, so {hessian} is symmetric."
        )
    blocks: list[Block] = [Paragraph(format_text(template, cost=COST, hessian=HESSIAN))]
    pairs = list(combinations_with_replacement(model.parameters, 2))
    listed_pairs = pairs if style.detail == "full" else pairs[:_MAX_LISTED_COUNT]
    detailed_count = {"brief": 0, "normal": _UNABRIDGED_COUNT, "full": len(pairs)}[style.detail]
    if model.has_arrays:
        blocks.append(Paragraph(_describe_differentials(model.parameters[0])))
    summary_lines: list[EquationLine] = []
    for index, (first, second) in enumerate(listed_pairs):
        build_lines = _build_block_lines if model.has_arrays else _build_entry_lines
        lines, summary = build_lines(hessian, first, second)
        if index >= detailed_count:
            summary_lines.append(summary)
            continue
        title = "By {first} twice" if first == second else "By {first}, then by {second}"
        blocks += [Heading(format_text(title, first=first, second=second), 2), Equations(lines)]
    if summary_lines:
        blocks += [Heading(("The other second derivatives",), 2)] * bool(detailed_count)
        blocks.append(Equations(tuple(summary_lines)))
    if omitted_count := len(pairs) - len(listed_pairs):
        note = f"The other {omitted_count:,} go the same way; --detail full shows them."
        blocks.append(Paragraph((note,), "note"))
    if model.is_nonsmooth:
        note = "These formulas do not hold at a kink, where the cost has no second derivative."
        blocks.append(Paragraph((note,), "note"))
    return blocks + _build_matrix_blocks(hessian)


def _describe_differentials(parameter: Variable) -> Text:
    return format_text(
        "Let {parameter} change by a small amount {change}, and follow the change to the "
        "gradient. The matrix that multiplies {change} is the second derivative.",
        parameter=parameter,
        change=make_differential(parameter),
    )


def _build_entry_lines(
    hessian: Hessian, first: Variable, second: Variable
) -> tuple[tuple[EquationLine, ...], EquationLine]:
    """Return the lines that derive one entry, and one line into which they are folded."""
    partial, symbol = hessian.derive_entry(first, second), make_second_derivative(first, second)
    start = Diff(elide_long_sums(hessian.derivation.gradient[first]), second)
    lines = (
        EquationLine(symbol, (start,), format_text("Start from {}.", Diff(COST, first))),
        *build_step_lines(partial.steps, symbol),
    )
    lines = (lines[0], replace(lines[1], left=None), *lines[2:])
    return lines, EquationLine(symbol, (elide_long_sums(partial.result),), substeps=lines)


def _build_block_lines(
    hessian: Hessian, first: Variable, second: Variable
) -> tuple[tuple[EquationLine, ...], EquationLine]:
    """Return the lines that derive one block, and one line into which they are folded."""
    block, change = hessian.derive_block(first, second), make_differential(second)
    subject = Application(Variable("d"), Diff(COST, first))
    lines = [
        EquationLine(subject, (formula,), format_text("Only what depends on {} changes.", second))
        if variable is None
        else EquationLine(
            None,
            (formula,),
            format_text(
                "Chain rule, through {variable} = {definition}.",
                variable=variable,
                definition=hessian.definitions[variable],
            ),
        )
        for variable, formula in block.steps
    ]
    if block.matrix is None:
        reason = format_text(
            "This block of {hessian} is given by what it does to {change}.",
            hessian=HESSIAN,
            change=change,
        )
        summary = EquationLine(subject, (block.result,), reason, substeps=tuple(lines))
        return tuple(lines), summary
    result = EquationLine(
        make_second_derivative(first, second),
        (block.matrix,),
        format_text("What multiplies {}.", change),
        shape=format_line_shape(block.matrix, hessian.model),
    )
    return (*lines, result), replace(result, reason=(), substeps=tuple(lines))


def _build_matrix_blocks(hessian: Hessian) -> list[Block]:
    """Return the Hessian as one matrix of formulas, if that is narrow enough."""
    size = len(hessian.model.parameters)
    if hessian.model.has_arrays or not 1 < size <= 4:
        return []
    formulas = hessian.formulas
    if max(sum(map(count_nodes, row)) for row in formulas) > _MAX_MATRIX_ROW_NODES:
        return []
    matrix = build_matrix((size, size), lambda index: formulas[index[0]][index[1]])
    return [Heading(("The Hessian",), 2), Equations((EquationLine(HESSIAN, (matrix,)),))]
