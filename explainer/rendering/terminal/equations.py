"""Terminal layout of equations, aligned on their relations, with explanations beside or below."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from sympy import Expr

from explainer.document import EquationLine
from explainer.printing.box_layout import (
    FAINT_STYLE,
    Box,
    Row,
    compute_total_width,
    join_horizontally,
    make_space_box,
    pad_to_width,
    stack_vertically,
    wrap_boxes,
)
from explainer.printing.inline import build_inline_boxes
from explainer.rendering.page_layout import is_equation_system
from explainer.rendering.terminal.render_buffer import (
    HitRegion,
    LinePath,
    RenderBuffer,
    RenderOptions,
)
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.expressions import (
    Diff,
    Frac,
    IndexSum,
    MatrixLiteral,
    RowSum,
    Variable,
    iter_subexpressions,
)
from explainer.symbolic.precedence import unwrap_highlight

_EXPLANATION_GAP = 4
_SHAPE_GAP = 5  # includes the square brackets around the shape
_MIN_EXPLANATION_WIDTH = 26
_MAX_EXPLANATION_WIDTH = 72
_MIN_SUBSTEP_WIDTH = 24  # substeps are indented only if this width remains


class _TypesetLine(NamedTuple):
    """An equation line with its formula and explanation as boxes."""

    line: EquationLine
    formula: Box
    explanation: list[Box]
    wrap_offsets: Sequence[int]  # the rows of `formula` at which a line of matrices continues


def add_equations(
    buffer: RenderBuffer, lines: Sequence[EquationLine], path: LinePath, margin: Row
) -> None:
    """Add `lines` to `buffer`, right of `margin`, which holds the bars of the parent lines."""
    options = buffer.options
    has_fold_markers = options.expanded_paths is not None and any(line.substeps for line in lines)
    indent = sum(len(text) for text, _ in margin)
    width = buffer.width - indent - 2 * has_fold_markers
    shape_width = max((len(line.shape) + _SHAPE_GAP for line in lines if line.shape), default=0)
    relation_column, typeset_lines = _typeset_lines(lines, width - shape_width, options)
    if shape_width:
        typeset_lines = _attach_shapes(typeset_lines, width, options)
    explanation_column = _find_explanation_column(typeset_lines, width)
    boxes = [
        _attach_explanation(typeset_line, relation_column, explanation_column, width)
        for typeset_line in typeset_lines
    ]
    needs_gap = False
    for index, (typeset_line, box) in enumerate(zip(typeset_lines, boxes, strict=True)):
        line_path, substeps = (*path, index), typeset_line.line.substeps
        is_expanded = bool(substeps) and (
            options.should_expand_all or line_path in (options.expanded_paths or ())
        )
        if index and (needs_gap or typeset_line.formula.is_multirow):
            buffer.add_rows([margin])
        if has_fold_markers:
            box = join_horizontally(
                [
                    options.make_printer(FAINT_STYLE).make_text_box(
                        "▾ " if is_expanded else "▸ " if substeps else "  "
                    ),
                    box,
                ]
            )
        bounds = 0, len(buffer.lines), buffer.width, len(box.rows)
        buffer.hit_regions.append(HitRegion("fold" if substeps else "line", line_path, *bounds))
        buffer.wrap_offsets += [len(buffer.lines) + y for y in typeset_line.wrap_offsets]
        buffer.add_rows(margin + row for row in box.rows)
        if is_expanded:
            bar = options.make_printer(FAINT_STYLE).make_text_box(
                " " * (2 * has_fold_markers + min(relation_column, 4)) + "│ "
            )
            inner_margin = (
                margin + bar.rows[0] if width - bar.width >= _MIN_SUBSTEP_WIDTH else margin
            )
            buffer.add_rows([inner_margin] * typeset_line.formula.is_multirow)
            add_equations(buffer, substeps, line_path, inner_margin)
        needs_gap = box.is_multirow or is_expanded


def _needs_height(side: Expr) -> bool:
    """Return whether `side` needs several rows: for sums, derivatives or symbolic fractions."""
    return any(
        isinstance(expr, RowSum | MatrixLiteral | FeatureVector | DesignMatrix)
        or (isinstance(expr, IndexSum) and len(expr.args) > 2)
        or (isinstance(expr, Diff) and not isinstance(unwrap_highlight(expr.args[0]), Variable))
        or (isinstance(expr, Frac | Diff) and expr.has(Variable))
        for expr in iter_subexpressions(side)
    )


def _has_matrix(side: Expr | None) -> bool:
    return side is not None and any(
        type(expr) is MatrixLiteral for expr in iter_subexpressions(side)
    )


def _typeset_lines(
    lines: Sequence[EquationLine], width: int, options: RenderOptions
) -> tuple[int, list[_TypesetLine]]:
    """Return the column of the relations, and `lines` aligned to it."""
    printers = [
        options.make_printer()._replace(
            is_inline=options.is_flat
            or not (_has_matrix(line.left) or any(map(_needs_height, line.sides)))
        )
        for line in lines
    ]
    left_sides = [
        []
        if line.left is None
        else [*printer.build_fitting_boxes(line.left, width), make_space_box(bool(line.sides))]
        for line, printer in zip(lines, printers, strict=True)
    ]
    max_left_width = width * 3 // 5 if is_equation_system(lines) else width // 3
    relation_column = max(
        (
            left_width
            for left_width in map(compute_total_width, left_sides)
            if left_width <= max_left_width
        ),
        default=0,
    )
    typeset_lines = []
    for line, printer, left in zip(lines, printers, left_sides, strict=True):
        relations = [line.relation, *["="] * len(line.sides)]
        if line.left is None and line is lines[0] and len(lines) == 1 == len(line.sides):
            relations = [""]  # a standalone formula
        sides = [
            [
                printer.make_text_box(f"{relation} ".lstrip()),
                *printer.build_fitting_boxes(side, width - relation_column),
            ]
            for relation, side in zip(relations, line.sides, strict=False)
        ]
        explanation = build_inline_boxes(line.reason, options.make_printer(FAINT_STYLE))
        rows = _layout_formula(left, sides, relation_column, width)
        wrapped_rows = rows[:-1] if len(rows) > 1 and any(map(_has_matrix, line.sides)) else []
        wrap_offsets = [*accumulate(len(row.rows) for row in wrapped_rows)]
        typeset_lines.append(_TypesetLine(line, stack_vertically(rows), explanation, wrap_offsets))
    return relation_column, typeset_lines


def _layout_formula(
    left: list[Box], sides: list[list[Box]], relation_column: int, width: int
) -> list[Box]:
    """Return `left` and `sides` as rows. A side that overflows starts at `relation_column`."""
    rows = [
        pad_to_width(box, relation_column, 1) for box in wrap_boxes(left, width, hanging_indent=2)
    ]
    for index, side in enumerate(sides):
        prefix = [rows[-1], make_space_box(min(index, 1))]
        if compute_total_width(prefix + side) <= width:
            rows[-1] = join_horizontally(prefix + side)
            continue
        first_row, *other_rows = wrap_boxes(side, width - relation_column, hanging_indent=4)
        if rows[-1].width == relation_column and not index:
            rows[-1] = join_horizontally([rows[-1], first_row])
        else:
            other_rows = [first_row, *other_rows]
        rows += [join_horizontally([make_space_box(relation_column), box]) for box in other_rows]
    return rows


def _attach_shapes(
    typeset_lines: list[_TypesetLine], width: int, options: RenderOptions
) -> list[_TypesetLine]:
    """Return the lines with each shape after its formula, in one column if the formula is short."""
    formula_widths = [formula.width for line, formula, *_ in typeset_lines if line.shape]
    column = max((end for end in formula_widths if end <= width // 2), default=0)
    printer = options.make_printer(FAINT_STYLE)

    def attach_shape(line: EquationLine, formula: Box) -> Box:
        shape = printer.make_text_box(f"[{line.shape}]".rjust(len(line.shape) + _SHAPE_GAP))
        return join_horizontally([pad_to_width(formula, column), shape]) if line.shape else formula

    return [
        _TypesetLine(line, attach_shape(line, formula), explanation, wrap_offsets)
        for line, formula, explanation, wrap_offsets in typeset_lines
    ]


def _find_explanation_column(typeset_lines: list[_TypesetLine], width: int) -> int:
    """Return the column after the widest formula that has space for a side explanation."""
    end_columns = [
        end_column
        for _, formula, explanation, _ in typeset_lines
        if explanation
        and _wrap_side_explanation(
            formula, explanation, width - (end_column := formula.width + _EXPLANATION_GAP)
        )
    ]
    return max(end_columns, default=width)


def _wrap_side_explanation(formula: Box, explanation: list[Box], max_width: int) -> list[Box]:
    """Return `explanation` wrapped to `max_width`, or no lines if it would be too narrow."""
    if max_width < min(_MIN_EXPLANATION_WIDTH, compute_total_width(explanation)):
        return []
    lines = wrap_boxes(explanation, min(max_width, _MAX_EXPLANATION_WIDTH))
    if len(lines) == 2 and 4 * lines[1].width < lines[0].width:  # avoids a very short last line
        lines = wrap_boxes(explanation, lines[0].width * 3 // 4)
    return lines if len(lines) <= max(len(formula.rows), 2) + (max_width >= 44) else []


def _attach_explanation(
    typeset_line: _TypesetLine, relation_column: int, explanation_column: int, width: int
) -> Box:
    _, formula, explanation, _ = typeset_line
    if not explanation:
        return formula
    has_space = formula.width + _EXPLANATION_GAP <= explanation_column
    if has_space and (
        lines := _wrap_side_explanation(formula, explanation, width - explanation_column)
    ):
        baseline = min(formula.baseline, max(0, len(lines) - 1 - formula.descent))
        return join_horizontally(
            [pad_to_width(formula, explanation_column), stack_vertically(lines, baseline)]
        )
    indent = relation_column + 2
    lines = wrap_boxes(explanation, min(width - indent, _MAX_EXPLANATION_WIDTH + 20))
    return stack_vertically(
        [formula, join_horizontally([make_space_box(indent), stack_vertically(lines)])]
    )
