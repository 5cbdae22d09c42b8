"""Layout of equations and tables within the page width, for all page formats. Widths are in ems."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from explainer.document import (
    Animation,
    AnswerSpace,
    Block,
    DefinitionList,
    Detail,
    Document,
    EquationLine,
    Equations,
    GraphDiagram,
    Heading,
    Inline,
    NetworkDiagram,
    PageBreak,
    Paragraph,
    Plot,
    Span,
    TableBlock,
    TableRow,
    Text,
)
from explainer.printing.markup_boxes import Box, BoxList, compute_total_width, estimate_text_width
from explainer.printing.printer import MarkupPrinter
from explainer.symbolic.expressions import (
    Blank,
    EquationList,
    NumberLiteral,
    remove_row_indices,
)

INDENT = 2.0  # of continuation rows and of substeps
MAX_CELL_WIDTH = 14.0  # wider table cells wrap
# Maximum formula width beside an explanation: preferred, then fallback.
_FORMULA_WIDTH_FRACTIONS = (0.64, 0.72)
_MAX_LEFT_FRACTION = 0.35  # a wider left side gets a separate row
_MAX_SYSTEM_LEFT_FRACTION = 0.6
_CELL_GAP = 1.2
BLANK_CELL_WIDTH = 3.0  # the minimum width of an answer cell


class WrappedLine(NamedTuple):
    """An equation line wrapped into rows. Rows that do not start at a relation are indented."""

    left: Box | None
    rows: list[Box]
    indent_flags: list[bool]
    explanation: Text
    has_side_explanation: bool = False  # otherwise the explanation goes below the formula


class EquationLayout(NamedTuple):
    """Wrapped equation lines that share a column of relations."""

    lines: list[WrappedLine]
    width: float  # of the formulas that have a side explanation


def flatten_substeps(
    lines: Sequence[EquationLine], detail: Detail, depth: int = 0
) -> Iterator[tuple[int, list[EquationLine]]]:
    """Yield groups of consecutive lines with their depth; each group repeats the left side."""
    line_group: list[EquationLine] = []
    left = None
    for line in lines:
        left = left if line.left is None else line.left
        line_group.append(line if line_group else replace(line, left=left))
        if detail == "full" and line.substeps:
            yield depth, line_group
            yield from flatten_substeps(line.substeps, detail, depth + 1)
            line_group = []
    if line_group:
        yield depth, line_group


def typeset_sides(line: EquationLine, printer: MarkupPrinter) -> list[BoxList]:
    """Return each side of `line` as boxes, preceded by its relation unless it has its own."""
    if line.sides and isinstance(line.sides[0], EquationList):
        return [printer.build_boxes(line.sides[0])]
    return [
        printer.join_unbreakable(
            [printer.make_symbol_box("=" if index else line.relation)], printer.build_boxes(side)
        )
        for index, side in enumerate(line.sides)
    ]


def is_equation_system(lines: Sequence[EquationLine]) -> bool:
    """Return whether every right side is a single number, which allows wide left sides."""
    return all(len(line.sides) == 1 and isinstance(line.sides[0], NumberLiteral) for line in lines)


def wrap_boxes(run: BoxList, max_width: float) -> list[BoxList]:
    """Return `run` wrapped greedily into rows of at most `max_width`."""
    rows: list[BoxList] = [[]]
    row_width = 0.0
    for box in run:
        if rows[-1] and row_width + box.width > max_width:
            rows.append([])
            row_width = INDENT
        rows[-1].append(box)
        row_width += box.width
    return rows


def _wrap_line(
    line: EquationLine, printer: MarkupPrinter, max_left_width: float, max_width: float
) -> WrappedLine:
    printer = replace(printer, max_width=max_width - INDENT)
    left = None if line.left is None else printer.build_box(line.left)
    runs = typeset_sides(line, printer)
    if left and left.width > max_left_width:
        left, runs = None, [printer.build_boxes(line.left), *runs]
    rows: list[BoxList] = []
    indent_flags: list[bool] = []
    for run in runs:
        if (
            rows
            and not indent_flags[-1]
            and compute_total_width(rows[-1]) + compute_total_width(run) <= max_width
        ):
            rows[-1] += run
        else:
            wrapped_rows = wrap_boxes(run, max_width)
            rows += wrapped_rows
            indent_flags += [False] + [True] * (len(wrapped_rows) - 1)
    return WrappedLine(
        left, [printer.merge_boxes(row) for row in rows], indent_flags, line.explanation
    )


def layout_equations(
    lines: Sequence[EquationLine], printer: MarkupPrinter, width: float
) -> EquationLayout:
    """Return `lines` wrapped to `width`. To fit a side explanation, they wrap only at relations."""
    left_widths = [printer.build_box(line.left).width for line in lines if line.left is not None]
    fraction = _MAX_SYSTEM_LEFT_FRACTION if is_equation_system(lines) else _MAX_LEFT_FRACTION
    left_width = max(
        (side_width for side_width in left_widths if side_width <= fraction * width), default=0
    )

    def fit_explanation(
        line: EquationLine, wide_line: WrappedLine, max_width: float
    ) -> WrappedLine:
        if not line.explanation or any(wide_line.indent_flags):
            return wide_line
        narrow_line = (
            wide_line
            if compute_total_width(wide_line.rows) <= max_width
            else _wrap_line(line, printer, left_width, max_width)
        )
        has_space = not any(narrow_line.indent_flags) and all(
            row.width <= max_width for row in narrow_line.rows
        )
        return narrow_line._replace(has_side_explanation=True) if has_space else wide_line

    wide_lines = [_wrap_line(line, printer, left_width, width - left_width) for line in lines]
    for fraction in _FORMULA_WIDTH_FRACTIONS:
        wrapped_lines = [
            fit_explanation(*pair, fraction * width - left_width)
            for pair in zip(lines, wide_lines, strict=True)
        ]
        if all(line.has_side_explanation for line in wrapped_lines if line.explanation):
            break
    right_width = max(
        (row.width for line in wrapped_lines if line.has_side_explanation for row in line.rows),
        default=0,
    )
    return EquationLayout(wrapped_lines, left_width + right_width)


def split_long_words(text: str) -> list[str]:
    """Return `text` split inside each word that is too long for a table column."""
    break_offsets = [match.end() for match in re.finditer(r"\S{24}(?=\S{8})", text)]
    return [
        text[start:end]
        for start, end in zip([0, *break_offsets], [*break_offsets, len(text)], strict=True)
    ]


def measure_text(text: Text, printer: MarkupPrinter) -> float:
    """Return the estimated width of `text` in ems."""
    return sum(
        estimate_text_width(inline.text if isinstance(inline, Span) else inline)
        if isinstance(inline, str | Span)
        else printer.build_box(inline).width
        for inline in text
    )


class ColumnLayout(NamedTuple):
    """The width, alignment and wrapping of a table column."""

    width: float
    is_text: bool  # text aligns left, numbers right
    is_wrapped: bool


def _layout_column(
    header: Text, cells: list[Inline], is_first: bool, printer: MarkupPrinter
) -> ColumnLayout:
    texts = [
        cell.text if isinstance(cell, Span) else cell
        for cell in cells
        if isinstance(cell, str | Span)
    ]
    text_cell_count = sum(any(map(str.isalpha, text)) for text in texts)
    cell_widths = (
        BLANK_CELL_WIDTH if isinstance(cell, Blank) else measure_text((cell,), printer)
        for cell in cells
    )
    max_width = max([measure_text(header, printer), *cell_widths])
    is_text = is_first or text_cell_count > (len(cells) - texts.count("")) / 2
    return ColumnLayout(min(max_width, MAX_CELL_WIDTH), is_text, max_width > MAX_CELL_WIDTH)


def has_blank_cells(table: TableBlock) -> bool:
    """Return whether `table` has answer cells, and therefore needs a full grid of rules."""
    return any(isinstance(cell, Blank) for row in table.rows if row for cell in row.cells)


def _drop_row_indices(inline: Inline) -> Inline:
    """Return `inline` without the subscript i, for use in a column header."""
    return inline if isinstance(inline, str | Span) else remove_row_indices(inline)


def split_table(
    table: TableBlock, printer: MarkupPrinter, width: float
) -> list[tuple[TableBlock, list[ColumnLayout]]]:
    """Return subtables that fit `width`. All repeat column 0, and the first has the caption."""
    table = _select_columns(table, range(len(table.header)))
    table = replace(
        table, header=tuple(tuple(map(_drop_row_indices, text)) for text in table.header)
    )
    rows = [row for row in (*table.rows, *table.totals) if row]
    columns = [
        _layout_column(header, [row.cells[index] for row in rows], index == 0, printer)
        for index, header in enumerate(table.header)
    ]
    boxes = [Box(str(index), column.width + _CELL_GAP) for index, column in enumerate(columns)]
    splits: list[tuple[TableBlock, list[ColumnLayout]]] = []
    for group in _wrap_evenly(boxes[1:], width - compute_total_width(boxes[:1])):
        column_indices = [0, *(int(box.source) for box in group)]
        subtable = replace(
            _select_columns(table, column_indices), caption=() if splits else table.caption
        )
        splits.append(
            (subtable, _distribute_spare_width([columns[index] for index in column_indices], width))
        )
    return splits


def _wrap_evenly(run: BoxList, max_width: float) -> list[BoxList]:
    """Return `run` wrapped into the minimum number of rows, with balanced widths."""
    rows = wrap_boxes(run, max_width)
    while (
        len(rows) > 1
        and max_width > 0
        and len(narrower_rows := wrap_boxes(run, max_width := max_width - 1)) == len(rows)
    ):
        rows = narrower_rows
    return rows


def _distribute_spare_width(columns: list[ColumnLayout], width: float) -> list[ColumnLayout]:
    """Return `columns` with the unused `width` divided among those that wrap."""
    spare_width = width - sum(column.width + _CELL_GAP for column in columns)
    extra_width = spare_width / max(sum(column.is_wrapped for column in columns), 1)
    return [
        column._replace(width=column.width + extra_width) if column.is_wrapped else column
        for column in columns
    ]


def _select_columns(table: TableBlock, column_indices: Sequence[int]) -> TableBlock:
    def select_cells(row: TableRow) -> TableRow:
        return replace(
            row,
            cells=tuple(
                row.cells[index] if index < len(row.cells) else "" for index in column_indices
            ),
        )

    return TableBlock(
        tuple(table.header[index] for index in column_indices),
        tuple(row and select_cells(row) for row in table.rows),
        tuple(
            row
            for row in map(select_cells, table.totals)
            if any(cell != "" for cell in row.cells[1:])
        ),
        table.caption,
    )


class Gallery(NamedTuple):
    """Consecutive plots, which may be laid out side by side."""

    plots: tuple[Plot, ...]
    caption: Text = ()


def group_plots(
    blocks: Sequence[Block], keep_animations: bool = False
) -> Iterator[Block | Gallery]:
    """Yield `blocks` with consecutive plots merged into galleries.

    Unless `keep_animations` is true, each animation is replaced by its last frame.
    """
    for is_plot_group, group in groupby(blocks, lambda block: isinstance(block, Plot)):
        if is_plot_group:
            yield Gallery(tuple(plot for plot in group if isinstance(plot, Plot)))
            continue
        for block in group:
            if not isinstance(block, Animation) or (keep_animations and len(block.frames) > 1):
                yield block
            elif block.frames:
                frame = block.frames[-1]
                yield frame.diagram or Gallery(frame.plots, frame.caption)


def split_handouts(document: Document) -> list[Document]:
    """Return the handouts of an untitled `document`, split at its page breaks."""
    groups = groupby(document.blocks, lambda block: isinstance(block, PageBreak))
    return [Document("", tuple(blocks)) for is_break, blocks in groups if not is_break]


def get_document_name(document: Document) -> str:
    """Return the title of `document`, or else the text of its first heading."""
    first_heading = next((block.text for block in document if isinstance(block, Heading)), ())
    return document.title or "".join(inline for inline in first_heading if isinstance(inline, str))


def iter_with_keep_flags(
    blocks: Iterable[Block | Gallery],
) -> Iterator[tuple[Block | Gallery, bool]]:
    """Yield each block with whether it must stay on the same page as the next."""
    items = [None, *blocks, None]
    for previous_block, block, next_block in zip(items, items[1:], items[2:], strict=False):
        assert block is not None
        precedes_answer_space = isinstance(next_block, AnswerSpace) or (
            isinstance(next_block, TableBlock) and has_blank_cells(next_block)
        )
        precedes_content = isinstance(
            next_block, Equations | TableBlock | DefinitionList
        ) or is_lead_in(next_block)
        yield (
            block,
            is_lead_in(block)
            or precedes_answer_space
            or isinstance(next_block, GraphDiagram | NetworkDiagram)
            or (isinstance(previous_block, Heading) and precedes_content),
        )


def is_lead_in(block: Block | Gallery | None) -> bool:
    """Return whether `block` introduces the next: it is a numbered question or ends in a colon."""
    if not isinstance(block, Paragraph) or not block.text:
        return False
    if isinstance(first_inline := block.text[0], Span) and re.fullmatch(
        r"\d+\.", first_inline.text
    ):
        return True
    return isinstance(last_inline := block.text[-1], str) and last_inline.rstrip().endswith(":")
