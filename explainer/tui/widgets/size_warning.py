"""The warning that covers a screen while the terminal is smaller than MIN_TERMINAL_SIZE."""

import textwrap

from rich.segment import Segment
from textual.geometry import Size

from explainer.tui.widgets.line_view import LinesView, Segments

MIN_TERMINAL_SIZE = Size(50, 14)


class SizeWarning(LinesView):
    """A full-screen message that gives the current and the recommended terminal size."""

    DEFAULT_CSS = """
    SizeWarning {
        dock: top; layer: _tooltips; width: 100vw; height: 100vh; background: $background;
    }
    """

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        message = (
            f"Please make this window larger, or its text smaller. It is {width} by {height} "
            "characters, and 80 by 24 shows everything. Ctrl+C quits."
        )
        lines = textwrap.wrap(message, max(width - 2, 1))
        return [[]] * ((height - len(lines)) // 2) + [
            [Segment(line.center(width))] for line in lines
        ]
