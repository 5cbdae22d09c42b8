"""A spreadsheet-style table editor that formats only the visible cells."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Click, Key, MouseScrollDown, MouseScrollUp
from textual.geometry import clamp

from explainer.array_types import IntArray
from explainer.data.cell_editing import format_cell, replace_cell
from explainer.data.table import Table
from explainer.errors import InputError
from explainer.problem import value_parsers
from explainer.reports.comparison.branch_summary import find_changed_cells
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.dialogs import PromptDialog
from explainer.tui.widgets.full_screen import UNSAVED_CELLS_MESSAGE, FullScreen
from explainer.tui.widgets.line_view import LinesView, Segments

_MAX_CELL_WIDTH = 22
_HEADER_HEIGHT = 2  # lines


class CellGrid(LinesView):
    """A grid of the cells of `table`. An asterisk marks those that differ from `original`."""

    DEFAULT_CSS = "CellGrid { height: 1fr; }"

    def __init__(self, table: Table, original: Table, row: int, column: int) -> None:
        super().__init__(classes="pane")
        self.table, self.original, self.row, self.column = table, original, row, column
        self._top_row = self._left_column = 0
        self._column_offsets: list[int] = []  # x offset of each visible column

    @property
    def page_size(self) -> int:
        """The number of visible data rows."""
        return max(self.size.height - _HEADER_HEIGHT, 1)

    def move_cursor(self, row: int, column: int) -> None:
        """Move the cursor to (`row`, `column`), clamped to the table."""
        self.row = clamp(row, 0, len(self.table) - 1)
        self.column = clamp(column, 0, len(self.table.columns) - 1)
        self.refresh_lines()

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        self._top_row = clamp(self._top_row, self.row - self.page_size + 1, self.row)
        rows = range(self._top_row, min(self._top_row + self.page_size, len(self.table)))
        row_labels = ["row", *(f"{row + 1:,}" for row in rows)]
        margin = max(map(len, row_labels))
        self._left_column = clamp(self._left_column, self.column - width // 4, self.column)
        while True:
            columns = self._layout_columns(rows, margin, width)
            if self._left_column + len(columns) > self.column:
                break
            self._left_column += 1
        lines = [
            [Segment(label.rjust(margin), self.get_color_style("faint"))] for label in row_labels
        ]
        for column_index, (name, *cells) in enumerate(columns, self._left_column):
            lines[0] += [Segment(" "), Segment(name, self.get_color_style("accent", bold=True))]
            for line, row, cell in zip(lines[1:], rows, cells, strict=True):
                is_selected = (row, column_index) == (self.row, self.column)
                line += [
                    Segment(" "),
                    Segment(cell, Style(reverse=is_selected, bold=cell[-1] == "*")),
                ]
        has_more_columns = self._left_column + len(columns) < len(self.table.columns)
        rule = (
            ("◀" if self._left_column else "─")
            + "─" * (width - 3)
            + ("▶" if has_more_columns else "─")
        )
        return [lines[0], [Segment(rule, self.get_color_style("faint"))], *lines[1:]]

    def _layout_columns(self, rows: range, x: int, width: int) -> list[list[str]]:
        columns: list[list[str]] = []
        self._column_offsets = []
        for column_index in range(self._left_column, len(self.table.columns)):
            texts = self._format_column(column_index, rows)
            if columns and x + 1 + cell_len(texts[0]) > width:
                break
            columns.append(texts)
            self._column_offsets.append(x)
            x += 1 + cell_len(texts[0])
        return columns

    def _format_column(self, column_index: int, rows: range) -> list[str]:
        column = self.table.columns[column_index]
        original_column = self.original.columns[column_index]
        cells = [format_cell(column, row) for row in rows]
        original_cells = [
            format_cell(original_column, row) if row < len(self.original) else None for row in rows
        ]
        markers = [
            " ",
            *(
                " *"[cell != original_cell]
                for cell, original_cell in zip(cells, original_cells, strict=True)
            ),
        ]
        texts = [self.app.sanitize_text(text or "–") for text in (column.name, *cells)]
        width = min(max(map(cell_len, texts)), _MAX_CELL_WIDTH)
        ellipsis = self.app.sanitize_text("…")
        truncated = (
            text
            if cell_len(text) <= width
            else set_cell_size(text, width - len(ellipsis)) + ellipsis
            for text in texts
        )
        return [
            " " * (1 + width - cell_len(text)) + text + marker
            for text, marker in zip(truncated, markers, strict=True)
        ]

    def find_cell(self, x: int, y: int) -> tuple[int, int] | None:
        """Return the (row, column) at content offset (`x`, `y`), or None on the labels."""
        column_count = sum(start <= x for start in self._column_offsets)
        return (
            (self._top_row + y - _HEADER_HEIGHT, self._left_column + column_count - 1)
            if column_count and y >= _HEADER_HEIGHT
            else None
        )


class CellEditorScreen(FullScreen[Table]):
    """Dismisses with the edited table, or with `original` itself if no cell differs."""

    ABOUT = "Change a value or add a row, and see what it does to the fit. The file stays as it is."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "edit", "change the cell", tooltip="Type a new value for the cell"),
        Binding("a", "add", "add a row", tooltip="Add a copy of this row at the end, to type over"),
        Binding("u", "restore", "undo", tooltip="Restore the cell, or take an added row away"),
        Binding("g", "go_to", "go to row", tooltip="Go to a row by its number"),
        Binding("escape", "leave", "done", tooltip="Keep the changes, and return"),
        Binding("up", "move(-1, 0)", show=False),
        Binding("down", "move(1, 0)", show=False),
        Binding("left,shift+tab", "move(0, -1)", show=False),
        Binding("right,tab", "move(0, 1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1e9)", show=False),
        Binding("end", "page(1e9)", show=False),
    ]

    def __init__(self, table: Table, original: Table, row: int = 0, column: int = 0) -> None:
        super().__init__()
        self.grid, self._title_bar = CellGrid(table, original, row, column), TitleBar()

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield self.grid
        yield KeyHints()

    def on_mount(self) -> None:
        self.action_move(0, 0)

    def action_move(self, row_delta: int, column_delta: int) -> None:
        grid, table = self.grid, self.grid.table
        grid.move_cursor(grid.row + row_delta, grid.column + column_delta)
        status = f"row {grid.row + 1:,} of {len(table):,}, added"
        if grid.row < len(grid.original):
            line_number = table.line_numbers[grid.row]
            status = f"row {grid.row + 1:,} of {len(table):,}, on line {line_number:,}"
        self._title_bar.show(f"The cells of {table.source}", status)

    def action_page(self, page_count: float) -> None:
        self.action_move(int(page_count * self.grid.page_size), 0)

    def action_go_to(self) -> None:
        row_count = len(self.grid.table)

        def parse_row_number(text: str) -> int:
            if not (row_number := value_parsers.parse_index(text, row_count)):
                raise InputError(f"The rows are numbered from 1 to {row_count:,}.")
            return row_number

        self.app.push_screen(
            PromptDialog("Go to a row", f"Which row, from 1 to {row_count:,}?", parse_row_number),
            lambda row_number: self.action_move(
                row_number - 1 - self.grid.row if row_number else 0, 0
            ),
        )

    def on_key(self, event: Key) -> None:
        """Start editing the cell when a numeric character is typed, as in a spreadsheet."""
        if event.character and event.character in "0123456789-.":
            self.action_edit(event.character)

    def action_edit(self, initial_text: str = "") -> None:
        table, row = self.grid.table, self.grid.row
        column = table.columns[self.grid.column]

        def describe_cell(edited_table: Table) -> str:
            return f"It will be {format_cell(edited_table[column.name], row) or 'missing'}."

        prompt = PromptDialog(
            f"{column.name} in row {row + 1:,}",
            "Type the new value. An empty cell counts as missing.",
            lambda text: replace_cell(table, row, column.name, text),
            initial_text or format_cell(column, row),
            describe=describe_cell,
            select_on_focus=not initial_text,
        )
        self.app.push_screen(prompt, self._set_table)

    def action_add(self) -> None:
        grid, row_count = self.grid, len(self.grid.table)
        grid.table = _select_rows(grid.table, np.append(np.arange(row_count), grid.row))
        self.action_move(row_count, -grid.column)
        self.notify(f"Row {row_count + 1:,} starts as a copy. Type its values, or press u to undo.")

    def action_restore(self) -> None:
        grid = self.grid
        if grid.row < len(grid.original):
            self._set_table(_restore_cell(grid.table, grid.original, grid.column, grid.row))
        else:
            self._set_table(
                _select_rows(grid.table, np.delete(np.arange(len(grid.table)), grid.row))
            )

    def _set_table(self, table: Table | None) -> None:
        if table is not None:
            self.grid.table = table
            self.action_move(0, 0)

    def get_quit_warning(self) -> str:
        return (
            UNSAVED_CELLS_MESSAGE if find_changed_cells(self.grid.original, self.grid.table) else ""
        )

    def action_leave(self) -> None:
        grid = self.grid
        self.dismiss(grid.table if find_changed_cells(grid.original, grid.table) else grid.original)

    def on_click(self, event: Click) -> None:
        grid = self.grid
        offset = event.get_content_offset(grid) if event.widget is grid else None
        if offset is not None and (cell := grid.find_cell(*offset)):
            if cell == (grid.row, grid.column):
                self.action_edit()
            self.action_move(cell[0] - grid.row, cell[1] - grid.column)

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self.action_move(3, 0)

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self.action_move(-3, 0)


def _select_rows(table: Table, rows: IntArray) -> Table:
    """Return `table` with only `rows`. An appended row gets the next line number."""
    columns = tuple(replace(column, values=column.values[rows]) for column in table.columns)
    return replace(
        table,
        columns=columns,
        line_numbers=np.append(table.line_numbers, table.line_numbers[-1] + 1)[: len(rows)],
    )


def _restore_cell(table: Table, original: Table, column_index: int, row: int) -> Table:
    columns = list(table.columns)
    values = columns[column_index].values.copy()
    values[row] = original.columns[column_index].values[row]
    columns[column_index] = replace(columns[column_index], values=values)
    return replace(table, columns=tuple(columns))
