"""The menu of examples, which becomes a grid of names where a list would have to scroll."""

from itertools import batched
from typing import ClassVar

from rich.segment import Segment
from textual.actions import SkipAction
from textual.binding import Binding, BindingType

from explainer.tui.widgets.line_view import Segments
from explainer.tui.widgets.menu import Menu

_MARGIN_WIDTH = 2  # for the cursor


class ExampleMenu(Menu):
    """A menu whose items fill columns from the top left if they exceed its height."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move_column(-1)", show=False),
        Binding("right", "move_column(1)", show=False),
    ]

    def _list_columns(self) -> list[tuple[tuple[int, ...], int]]:
        """Return each column's item indices and width, or [] if the items form a plain list."""
        width, height = self.size
        columns = [
            (indices, _MARGIN_WIDTH + max(len(self.items[index].label) for index in indices))
            for indices in batched(range(len(self.items)), max(height, 1), strict=False)
        ]
        is_grid = len(columns) > 1 and sum(column_width for _, column_width in columns) <= width
        return columns if is_grid else []

    def action_move_column(self, delta: int) -> None:
        index = self.index + delta * self.size.height
        if not (self._list_columns() and 0 <= index < len(self.items)):
            raise SkipAction
        self.action_go(index)

    def find_item_index(self, x: int, y: int) -> int | None:
        if not (columns := self._list_columns()):
            return super().find_item_index(x, y)
        for indices, column_width in columns:
            if (x := x - column_width) < 0:
                return indices[y] if y < len(indices) else None
        return None

    def has_scroll_bar(self) -> bool:
        return not self._list_columns() and super().has_scroll_bar()

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        if not (columns := self._list_columns()):
            return super().render_visible_lines(width, height)
        lines: list[Segments] = [[] for _ in range(height)]
        for indices, column_width in columns:
            for line, index in zip(lines, indices, strict=False):
                is_highlighted = index == self.index and self.has_focus
                marker = self.fit_text("▸" * is_highlighted, _MARGIN_WIDTH)
                label = self.items[index].label.ljust(column_width - _MARGIN_WIDTH)
                line.append(Segment(marker + label, self.cursor_style if is_highlighted else None))
        return lines
