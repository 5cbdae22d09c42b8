"""A list widget from which one item is chosen by keyboard or mouse."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from textual.actions import SkipAction
from textual.binding import Binding, BindingType
from textual.events import Click, MouseScrollDown, MouseScrollUp
from textual.geometry import Size, clamp
from textual.message import Message

from explainer.tui.widgets.line_view import LinesView, Segments


class MenuItem(NamedTuple):
    """One row of a Menu. `value` is posted when it is chosen."""

    label: str
    description: str
    value: Any
    short_description: str = ""  # replaces `description` if the menu is too narrow
    marker: str = ""  # one character in the left margin
    tone: str = "faint"  # the colour of the description


class Menu(LinesView, can_focus=True):
    """A list with a cursor. At either end, the up and down keys bubble to the screen."""

    DEFAULT_CSS = "Menu { height: auto; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", "move", key_display="↑↓", tooltip="Move up or down"),
        Binding("down", "move(1)", show=False),
        Binding("home,pageup", "go(0)", show=False),
        Binding("end,pagedown", "go(-1)", show=False),
        Binding("enter", "choose", show=False),
    ]

    class Highlighted(Message):
        """Posted when the cursor moves or the focus changes."""

    @dataclass
    class Chosen(Message):
        """Posted with the value of the item that was clicked or confirmed with enter."""

        value: Any

    def __init__(
        self, items: Iterable[MenuItem] = (), *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.items = list(items)
        self.index = self._top_index = 0

    @property
    def item(self) -> MenuItem | None:
        """The item under the cursor, or None if the menu is empty."""
        return self.items[self.index] if self.items else None

    def show(self, items: Iterable[MenuItem], index: int = 0) -> None:
        """Replace the items, and move the cursor to `index`."""
        previous_count, self.items = len(self.items), list(items)
        if len(self.items) != previous_count and self.size.width:
            self.refresh(layout=True)
        self.action_go(index)

    def action_go(self, index: int) -> None:
        self.index = index % max(len(self.items), 1)
        self.refresh_lines()
        self.post_message(self.Highlighted())

    def action_move(self, delta: int) -> None:
        if not 0 <= self.index + delta < len(self.items):
            raise SkipAction
        self.action_go(self.index + delta)

    def action_choose(self) -> None:
        if self.item:
            self.post_message(self.Chosen(self.item.value))

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.action_go(self.index)

    def on_click(self, event: Click) -> None:
        """Choose the clicked item. Repeat clicks are ignored, as the items may have changed."""
        cell, (width, height) = event.get_content_offset(self), self.size
        if cell is None or event.chain > 1:
            return
        if self.has_scroll_bar() and cell.x == width - 1:
            self.action_go(cell.y * (len(self.items) - 1) // max(height - 1, 1))
        elif (index := self.find_item_index(*cell)) is not None:
            self.action_go(index)
            self.action_choose()

    def has_scroll_bar(self) -> bool:
        """Return whether some items are out of view."""
        return len(self.items) > self.size.height

    def find_item_index(self, x: int, y: int) -> int | None:
        """Return the index of the item at the cell (`x`, `y`), or None."""
        return self._top_index + y if self._top_index + y < len(self.items) else None

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        self.action_go(min(self.index + 1, len(self.items) - 1))

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self.action_go(max(self.index - 1, 0))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.items)

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        """Return one line per visible item, scrolled so that the cursor is in view."""
        max_top_index = max(len(self.items) - height, 0)
        self._top_index = min(
            clamp(self._top_index, self.index - height + 1, self.index), max_top_index
        )
        sanitize = self.app.sanitize_text
        label_width = min(
            max((cell_len(sanitize(item.label)) for item in self.items), default=0), width - 3
        )
        description_width = width - label_width - 4 - (len(self.items) > height)
        is_narrow = any(
            cell_len(sanitize(item.description)) > description_width
            for item in self.items
            if item.short_description
        )
        lines = []
        for index, item in list(enumerate(self.items))[self._top_index : self._top_index + height]:
            is_highlighted = index == self.index and (self.has_focus or not self.can_focus)
            description = (
                item.short_description if is_narrow and item.short_description else item.description
            )
            line = [
                Segment(
                    self.fit_text("▸" if is_highlighted else item.marker, 2),
                    self.get_color_style("accent" if is_highlighted else "good"),
                ),
                Segment(self.fit_text(item.label, label_width) + "  "),
                Segment(
                    self.fit_text(description, description_width),
                    None if is_highlighted else self.get_color_style(item.tone),
                ),
            ]
            lines.append(
                list(Segment.apply_style(line, post_style=self.cursor_style))
                if is_highlighted
                else line
            )
        return self.add_scroll_bar(lines, self._top_index, len(self.items))
