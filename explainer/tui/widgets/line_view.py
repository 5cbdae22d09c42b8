"""The base class of widgets that render lists of segments and refresh only changed lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from explainer.document import Role
from explainer.tui.context import AppContext

Segments = list[Segment]


class LinesView(Widget):
    """Subclasses implement `render_visible_lines`, and call `refresh_lines` after a change."""

    if TYPE_CHECKING:

        @property
        def app(self) -> AppContext: ...  # type: ignore[override]

    _cached_lines: Sequence[Segments] = ()
    _lines_cache_key: object = None
    _base_style = Style.null()  # a mouse event may read a line before the first paint

    def render_visible_lines(self, width: int, height: int) -> Sequence[Segments]:
        """Return the lines to display in an area of `width` by `height` cells."""
        raise NotImplementedError

    def refresh_lines(self) -> None:
        """Render the lines again, and refresh the rows that differ from the cached ones."""
        if self._lines_cache_key is None:
            return
        old_lines, self._lines_cache_key = self._cached_lines, None
        if not (self.is_attached and self.is_on_screen):
            self.refresh()
            return
        new_lines, width = self._get_lines(), self.size.width
        rows = range(max(len(old_lines), len(new_lines)))
        if changed_regions := [
            Region(0, y, width, 1) for y in rows if old_lines[y : y + 1] != new_lines[y : y + 1]
        ]:
            self.refresh(*changed_regions)

    def _get_lines(self) -> Sequence[Segments]:
        size = self.size
        if self._lines_cache_key != (size, self.app.theme):
            self._cached_lines = list(self.render_visible_lines(*size)) if size.area else []
            self._lines_cache_key = size, self.app.theme
        return self._cached_lines

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the strips within `crop`, after updating the cached lines."""
        self._get_lines()
        self._base_style = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        """Return the cached line `y`, padded to the widget's width."""
        line = self._cached_lines[y] if y < len(self._cached_lines) else []
        strip = Strip(Segment.apply_style(line, self._base_style))
        return strip.adjust_cell_length(self.size.width, self._base_style)

    def fit_text(self, text: str, width: int) -> str:
        """Return `text` sanitized, and padded or truncated to exactly `width` cells."""
        text = self.app.sanitize_text(text.replace("\n", " "))
        ellipsis = self.app.sanitize_text("…")
        if cell_len(text) > width >= len(ellipsis):
            return set_cell_size(text, width - len(ellipsis)) + ellipsis
        return set_cell_size(text, max(width, 0))

    def add_scroll_bar(self, lines: list[Segments], top: int, line_count: int) -> list[Segments]:
        """Return the visible `lines` with a scroll bar if `line_count` exceeds the height.

        `top` is the index of the first visible line among all `line_count` lines.
        """
        width, height = self.size
        if line_count <= height:
            return lines
        thumb_height = max(height * height // line_count, 1)
        thumb_top = round(top / (line_count - height) * (height - thumb_height))
        thumb = Segment("#" if self.app.settings.ascii_only else "▐", self.get_color_style("faint"))
        return [
            [*Segment.adjust_line_length(line, width - 1), thumb]
            if 0 <= y - thumb_top < thumb_height
            else line
            for y, line in enumerate(lines)
        ]

    def get_color_style(self, color: str | Role, bold: bool = False) -> Style:
        """Return the style for a Role, or for "faint", "accent", "good" or "warning"."""
        if (palette := self.app.palette) is None:
            return Style(bold=bold, dim=color == "faint")
        color_value = (
            palette.get_colour(color) if isinstance(color, Role) else getattr(palette, color)
        )
        return Style(color=color_value, bold=bold)

    @property
    def cursor_style(self) -> Style:
        """The style of the cells under the cursor. It preserves their foreground colours."""
        if self.app.palette is None:
            return Style(reverse=True, bold=True, dim=False)
        return Style(bgcolor=self.app.current_theme.variables["block-cursor-background"], bold=True)


def apply_style_to_range(line: Segments, x: int, width: int, style: Style) -> Segments:
    """Return `line` with `style` applied to `width` cells from column `x`."""
    end = max(Segment.get_line_length(line), x + width + 1)
    padded = Segment.adjust_line_length(line, end)
    before, inside, after = Segment.divide(padded, [x, x + width, end])
    return [*before, *Segment.apply_style(inside, post_style=style), *after]
