"""A scrollable view of Document blocks, with a cursor and clickable regions.

It implements its own scrolling, because a ScrollView triggers a layout of the whole screen whenever
its content height changes.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from textual.events import Click, MouseEvent, MouseMove, MouseScrollDown, MouseScrollUp
from textual.geometry import Size, clamp
from textual.message import Message

from explainer.document import Block
from explainer.tui.widgets.line_view import LinesView, Segments, apply_style_to_range
lazy from explainer.rendering.text import render_blocks

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved immediately
    from explainer.rendering.terminal.render_buffer import HitRegion, RenderBuffer, RenderOptions

    BufferRenderer = Callable[[int, RenderOptions], RenderBuffer]

_WHEEL_SCROLL_LINES = 2
_MAX_SCROLL_OFFSET = 10**9


class DocumentView(LinesView):
    """Displays `blocks`. `clickable_kinds` are kinds of HitRegion: quantity, row or line.

    With `height: auto` it is as tall as its content. The last column is the scroll bar.
    """

    DEFAULT_CSS = "DocumentView { width: 1fr; height: 1fr; }"

    @dataclass
    class Picked(Message):
        """Posted when a region of one of the `clickable_kinds` is clicked."""

        region: HitRegion

    def __init__(
        self,
        blocks: Iterable[Block] = (),
        *,
        clickable_kinds: Collection[str] = (),
        id: str | None = None,
        classes: str = "",
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.clickable_kinds = clickable_kinds
        self.blocks = tuple(blocks)
        self.cursor: HitRegion | None = None
        self.top_line = 0  # the index of the first visible line
        self._renderer: BufferRenderer | None = self._render_blocks if self.blocks else None
        self._option_overrides: dict[str, Any] = {}
        self._buffer: RenderBuffer | None = None
        self._buffer_cache_key: object = None
        self._pending_callbacks: list[Callable[[RenderBuffer], object]] = []

    def show(
        self,
        blocks: Iterable[Block],
        *,
        keep_position: bool = False,
        scroll_to_end: bool = False,
        **overrides: Any,
    ) -> None:
        """Display `blocks`, resetting the scroll position and cursor unless `keep_position`.

        `overrides` are fields of RenderOptions, such as `highlighted_quantity` or `is_flat`.
        """
        self.blocks = tuple(blocks)
        self.set_renderer(
            self._render_blocks if self.blocks else None,
            keep_position=keep_position,
            scroll_to_end=scroll_to_end,
            **overrides,
        )

    def set_renderer(
        self,
        renderer: BufferRenderer | None,
        *,
        keep_position: bool = False,
        scroll_to_end: bool = False,
        **overrides: Any,
    ) -> None:
        """Display the buffer that `renderer(width, options)` returns; otherwise like `show`."""
        self._renderer, self._option_overrides, self._pending_callbacks = renderer, overrides, []
        if not keep_position:
            self.top_line, self.cursor = 0, None
        if scroll_to_end:
            self.top_line = _MAX_SCROLL_OFFSET
        self._redraw()

    def update_options(self, **overrides: Any) -> None:
        """Merge `overrides` into the current RenderOptions overrides, and redraw on a change."""
        if (merged_overrides := self._option_overrides | overrides) != self._option_overrides:
            self._option_overrides = merged_overrides
            self._redraw()

    @property
    def buffer(self) -> RenderBuffer | None:
        """The rendered lines and hit regions, or None without content or before layout."""
        return self._get_buffer(self.size.width) if self.size.width else None

    def call_with_buffer(self, callback: Callable[[RenderBuffer], object]) -> None:
        """Call `callback(buffer)` now, or after the first resize if a job finished before it."""
        if buffer := self.buffer:
            callback(buffer)
        else:
            self._pending_callbacks.append(callback)

    def on_resize(self) -> None:
        callbacks, self._pending_callbacks = self._pending_callbacks, []
        for callback in callbacks:
            self.call_with_buffer(callback)

    @property
    def remaining_line_count(self) -> int:
        """The number of lines below the viewport."""
        return (
            max(len(buffer.lines) - self.top_line - self.size.height, 0)
            if (buffer := self.buffer)
            else 0
        )

    def scroll_lines(self, delta: int) -> None:
        """Scroll down by `delta` lines, or up if `delta` is negative."""
        self.top_line = max(self.top_line + delta, 0)
        self.refresh_lines()

    def scroll_pages(self, delta: int) -> None:
        """Scroll by `delta` pages, which overlap by two lines."""
        self.scroll_lines(delta * max(self.size.height - 2, 1))

    def reveal(self, y: int, height: int = 1) -> None:
        """Scroll by the minimum distance that makes `height` lines from `y` visible."""
        self.top_line = min(max(self.top_line, y + height - self.size.height), y)
        self.refresh_lines()

    def set_cursor(self, region: HitRegion | None) -> None:
        """Move the cursor to `region` and scroll it into view. None removes the cursor."""
        self.cursor = region
        if region:
            self.reveal(region.y, region.height)
        self.refresh_lines()

    def _render_blocks(self, width: int, options: RenderOptions) -> RenderBuffer:
        return render_blocks(self.blocks, width, options)

    def _redraw(self) -> None:
        self._buffer_cache_key = None
        if (height := self.styles.height) and height.is_auto:
            self.refresh(layout=True)
        self.refresh_lines()

    def _get_buffer(self, width: int) -> RenderBuffer | None:
        if self._renderer is None:
            return None
        if self._buffer_cache_key != (width, self.app.theme):
            overrides = {
                "should_expand_all": self.app.settings.style.detail == "full",
                **self._option_overrides,
            }
            self._buffer = self._renderer(width - 1, replace(self.app.render_options, **overrides))
            self._buffer_cache_key = width, self.app.theme
            if previous_cursor := self.cursor:
                matches = (
                    region
                    for region in self._buffer.hit_regions
                    if region[:2] == previous_cursor[:2]
                )
                self.cursor = min(
                    matches,
                    key=lambda region: _compute_distance(region, previous_cursor),
                    default=None,
                )
        return self._buffer

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(buffer.lines) if (buffer := self._get_buffer(width)) else 0

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        """Return the lines in the viewport, with the cursor and the scroll bar."""
        if (buffer := self._get_buffer(width)) is None:
            return []
        line_count = len(buffer.lines)
        self.top_line = clamp(self.top_line, 0, max(line_count - height, 0))
        lines = buffer.lines[self.top_line : self.top_line + height]
        if (region := self.cursor) and 0 <= (y := region.y - self.top_line) < len(lines):
            lines[y] = apply_style_to_range(lines[y], region.x, region.width, self.cursor_style)
        return self.add_scroll_bar(lines, self.top_line, line_count)

    def on_click(self, event: Click) -> None:
        cell, buffer = event.get_content_offset(self), self.buffer
        if cell is None or buffer is None or self._handle_scroll_bar(event):
            return
        regions = [region for region in buffer.hit_regions if region.kind in self.clickable_kinds]
        if region := replace(buffer, hit_regions=regions).find_hit_region(
            cell.x, cell.y + self.top_line
        ):
            self.post_message(self.Picked(region))

    def on_mouse_move(self, event: MouseMove) -> None:
        if event.button == 1:
            self._handle_scroll_bar(event)

    def _handle_scroll_bar(self, event: MouseEvent) -> bool:
        """Scroll to `event` and return True if it is in the scroll bar; otherwise return False."""
        cell, (width, height) = event.get_content_offset(self), self.size
        if cell is None or cell.x < width - 1:
            return False
        self.top_line = round(
            cell.y / max(height - 1, 1) * (self.top_line + self.remaining_line_count)
        )
        self.refresh_lines()
        return True

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        if self.remaining_line_count:
            event.stop()
            self.scroll_lines(_WHEEL_SCROLL_LINES)

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        if self.top_line:
            event.stop()
            self.scroll_lines(-_WHEEL_SCROLL_LINES)


def _compute_distance(first: HitRegion, second: HitRegion) -> tuple[int, int]:
    return abs(first.y - second.y), abs(first.x + first.width - second.x - second.width)
