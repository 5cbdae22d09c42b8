"""Terminal layout of tables. A wide table wraps its text and then splits; numbers stay intact."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from explainer.document import Inline, Span, TableBlock, TableRow, Text
from explainer.printing.box_layout import (
    FAINT_STYLE,
    PLAIN_STYLE,
    Box,
    Row,
    TextStyle,
    compute_max_unbreakable_width,
    compute_total_width,
    get_baseline_text,
    join_horizontally,
    make_space_box,
    pad_to_width,
    stack_vertically,
    wrap_boxes,
)
from explainer.printing.inline import build_inline_boxes
from explainer.rendering.terminal.render_buffer import HitRegion, RenderBuffer, RenderOptions
from explainer.symbolic.expressions import Blank, NumberLiteral

_STRONG = TextStyle(tone="strong")
_NUMBER_PATTERN = re.compile(r"[-−+]?[\d,]+(\.\d+)?(e[-−]?\d+)?%?")
_GAP, _WIDE_GAP = 2, 3
_MIN_TEXT_COLUMN_WIDTH = 12


class TablePanel(NamedTuple):
    """A group of table columns in three buffers, so that the body can scroll separately."""

    header: RenderBuffer
    body: RenderBuffer
    totals: RenderBuffer


@dataclass
class _Column:
    header: list[Box]
    cells: list[list[Box]]  # the body cells, then the totals
    is_numeric: bool
    width: int

    def compute_min_width(self) -> int:
        """Return the minimum width, given that headers and text may wrap but numbers may not."""
        if self.is_numeric:
            return max([_measure_longest_word(self.header), *map(compute_total_width, self.cells)])
        word_width = max(map(_measure_longest_word, [self.header, *self.cells]))
        return max(word_width, min(self.width, _MIN_TEXT_COLUMN_WIDTH))

    def layout_cell(self, cell: list[Box]) -> Box:
        """Return `cell` aligned and, if necessary, wrapped to the column width."""
        if (spare_width := self.width - compute_total_width(cell)) >= 0:
            runs, padding = [*box.rows[0] for box in cell], (" " * spare_width, PLAIN_STYLE)
            return Box([[padding, *runs] if self.is_numeric else [*runs, padding]], self.width)
        lines = wrap_boxes(cell, self.width)
        return stack_vertically([pad_to_width(line, self.width, self.is_numeric) for line in lines])


def add_table(buffer: RenderBuffer, table: TableBlock) -> None:
    """Add `table` to `buffer` with its caption, split into groups of columns that fit."""
    if table.caption:
        buffer.add_boxes(*buffer.options.wrap_text(table.caption, buffer.width, FAINT_STYLE))
    for index, columns in enumerate(_group_columns(table, buffer.width, buffer.options)):
        if index:
            buffer.add_blank_line()
        _fill_panel(TablePanel(buffer, buffer, buffer), table, columns)


def render_table_panels(
    table: TableBlock, width: int, options: RenderOptions, fill_last_panel: bool = False
) -> list[TablePanel]:
    """Return `table` without its caption as panels that fit `width` and repeat column 0.

    If `fill_last_panel`, the last panel also repeats as many preceding columns as fit.
    """
    panels, groups = [], _group_columns(table, width, options)
    for column in groups[-2][:0:-1] if fill_last_panel and len(groups) > 1 else ():
        if _measure_columns([*groups[-1], column]) > width - _get_gutter_width(table, options):
            break
        groups[-1].insert(1, column)
    for columns in groups:
        panels.append(
            TablePanel(
                RenderBuffer(width, options),
                RenderBuffer(width, options),
                RenderBuffer(width, options),
            )
        )
        _fill_panel(panels[-1], table, columns)
    return panels


def _measure_longest_word(boxes: list[Box]) -> int:
    """Return the width of the longest word in `boxes`, counting a formula as one word."""
    return compute_max_unbreakable_width(boxes, max_penalty=1)


def _is_number(cell: Inline) -> bool:
    text = cell.text if isinstance(cell, Span) else cell
    return (
        bool(_NUMBER_PATTERN.fullmatch(text))
        if isinstance(text, str)
        else isinstance(text, NumberLiteral | Blank)
    )


def _build_columns(table: TableBlock, options: RenderOptions) -> list[_Column]:
    body = [row for row in table.rows if row]
    rows = [*body, *table.totals]
    printers = [
        options.make_printer(_STRONG if row.is_highlighted else PLAIN_STYLE, show_row_indices=False)
        for row in body
    ]
    printers += [options.make_printer(_STRONG, show_row_indices=False)] * len(table.totals)
    columns = []
    for index in range(max([len(table.header), *(len(row.cells) for row in rows)])):
        title: Text = table.header[index] if index < len(table.header) else ()
        header = build_inline_boxes(title, options.make_printer(_STRONG, show_row_indices=False))
        values = [row.cells[index] if index < len(row.cells) else "" for row in rows]
        cells = [
            build_inline_boxes(value, printer)
            for value, printer in zip(values, printers, strict=True)
        ]
        nonempty_values = [value for value in values[: len(body)] if value != ""]
        is_numeric = 2 * sum(map(_is_number, nonempty_values)) >= max(len(nonempty_values), 1)
        columns.append(
            _Column(header, cells, is_numeric, max(map(compute_total_width, [header, *cells])))
        )
    return columns


def _get_gutter_width(table: TableBlock, options: RenderOptions) -> int:
    """Return the width reserved for the markers of highlighted rows and of the cursor."""
    return 2 * (
        options.highlighted_row is not None or any(row and row.is_highlighted for row in table.rows)
    )


def _measure_columns(columns: list[_Column], gap: int = _GAP) -> int:
    return sum(column.width + gap for column in columns) - gap


def _group_columns(table: TableBlock, width: int, options: RenderOptions) -> list[list[_Column]]:
    if not (columns := _build_columns(table, options)):
        return []
    width -= _get_gutter_width(table, options)
    _shrink_columns(columns, width)
    first_column, *other_columns = columns
    if _measure_columns(columns) <= width:
        aligned_columns = [_align_decimal_points(column) for column in columns]
        return [aligned_columns if _measure_columns(aligned_columns) <= width else columns]
    max_numeric_width = max(
        (column.width for column in other_columns if column.is_numeric), default=0
    )
    if not (first_column.is_numeric and first_column.width <= width // 2):
        max_width = min(width // 2, width - max_numeric_width - _GAP) if other_columns else width
        first_column.width = min(first_column.width, max(max_width, 4))
    groups = [[first_column]]
    for column in other_columns:
        column.width = max(min(column.width, width - first_column.width - _GAP), 2)
        if len(groups[-1]) > 1 and _measure_columns([*groups[-1], column]) > width:
            groups.append([first_column])
        groups[-1].append(column)
    return groups


def _shrink_columns(columns: list[_Column], width: int) -> None:
    """Shrink `columns` towards a total of `width`, starting with those with the most slack."""
    if (excess_width := _measure_columns(columns) - width) <= 0:
        return
    spare_widths = [column.width - column.compute_min_width() for column in columns]
    for _ in range(min(excess_width, sum(spare_widths))):
        index = spare_widths.index(max(spare_widths))
        spare_widths[index] -= 1
        columns[index].width -= 1


def _align_decimal_points(column: _Column) -> _Column:
    """Return `column` padded so that its decimal points align."""
    texts = [get_baseline_text(cell) for cell in column.cells] if column.is_numeric else []
    matches = [_NUMBER_PATTERN.fullmatch(text) for text in texts]
    if not any(match and match[1] for match in matches) or any(
        match and match[2] for match in matches
    ):
        return column
    fraction_width = max(len(match[1] or "") for match in matches if match)
    cells = [
        [*cell, make_space_box(fraction_width - len(match[1] or ""))] if match else cell
        for cell, match in zip(column.cells, matches, strict=True)
    ]
    return _Column(column.header, cells, True, max(column.width, *map(compute_total_width, cells)))


def _fill_panel(panel: TablePanel, table: TableBlock, columns: list[_Column]) -> None:
    options = panel.body.options
    gutter = _get_gutter_width(table, options)
    gap = make_space_box(
        _WIDE_GAP if gutter + _measure_columns(columns, _WIDE_GAP) <= panel.body.width else _GAP
    )
    faint_printer = options.make_printer(FAINT_STYLE)
    rule = join_horizontally(
        [
            make_space_box(gutter),
            faint_printer.make_text_box("─" * _measure_columns(columns, gap.width)),
        ]
    )

    def join_cells(cells: list[Box], marker: str = "") -> Box:
        boxes = [box for cell in cells for box in (gap, cell)][1:]
        return join_horizontally(
            [options.make_printer(_STRONG).make_text_box(marker.ljust(gutter)), *boxes]
        )

    def add_row(buffer: RenderBuffer, row: TableRow, index: int) -> None:
        is_highlighted = row.row_number is not None and row.row_number == options.highlighted_row
        marker = "▸" if is_highlighted else "•" if row.is_highlighted and gutter else ""
        box = join_cells([column.layout_cell(column.cells[index]) for column in columns], marker)
        if row.row_number is not None:
            buffer.hit_regions.append(
                HitRegion("row", row.row_number, 0, len(buffer.lines), box.width, len(box.rows))
            )
        buffer.add_rows(map(_highlight_row, box.rows) if is_highlighted else box.rows)

    if any(column.header for column in columns):
        titles = [column.layout_cell(column.header) for column in columns]
        panel.header.add_boxes(
            join_cells([Box(title.rows, title.width, len(title.rows) - 1) for title in titles]),
            rule,
        )
    index = 0
    for row in table.rows:
        if row is None:
            panel.body.add_boxes(
                join_cells(
                    [column.layout_cell([faint_printer.make_text_box("⋮")]) for column in columns]
                )
            )
        else:
            add_row(panel.body, row, index)
            index += 1
    if any(*column.cells[index:] for column in columns[1:] or columns):
        panel.totals.add_boxes(rule)
        for offset, row in enumerate(table.totals):
            add_row(panel.totals, row, index + offset)


def _highlight_row(row: Row) -> Row:
    return [(text, text_style._replace(is_highlighted=True)) for text, text_style in row]
