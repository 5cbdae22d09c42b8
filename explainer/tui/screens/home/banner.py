"""The banner of the home screen."""

import textwrap

from rich.segment import Segment
from rich.style import Style

from explainer.document import Role
from explainer.tui.widgets.line_view import LinesView, Segments

_WELCOME = "A model learns by guessing, measuring how wrong it is, and adjusting."
_TAGLINE = (
    "Here you watch every step of that: each formula, the numbers that go into it, and the "
    "picture that comes out. School algebra is all you need."
)
_PLOT_WIDTH = 44
_LEARNING_RATE, _INITIAL_X, _STEP_COUNT = 0.16, -0.94, 5
_BRAILLE_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))  # by dot column and dot row


class Banner(LinesView):
    """The welcome text, with a plot of gradient descent if there is enough space."""

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        if height < 5 or width < _PLOT_WIDTH + 20:
            return [[]] * (height > 1) + [[Segment(self.fit_text(_WELCOME, width))]]
        text_width = width - _PLOT_WIDTH - 4
        text_lines = [(line, Style(bold=True)) for line in textwrap.wrap(_WELCOME, text_width)]
        text_lines += [(line, Style()) for line in ["", *textwrap.wrap(_TAGLINE, text_width)]]
        blank_lines = [("", Style())] * height
        text_lines = blank_lines[: (height - len(text_lines) + 1) // 2] + text_lines + blank_lines
        return [
            [Segment(text.ljust(text_width + 2), style), *row]
            for (text, style), row in zip(
                text_lines, [[], *self._render_parabola(height - 1)], strict=False
            )
        ]

    def _render_parabola(self, row_count: int) -> list[Segments]:
        """Return `row_count` lines that plot gradient descent on x² from `_INITIAL_X`."""

        def to_dot_position(x: float) -> tuple[int, int]:
            dot_column = round((x + 1) / 2 * (2 * _PLOT_WIDTH - 1))
            return dot_column, round((1 - x * x) * (4 * row_count - 1))

        is_ascii = self.app.settings.ascii_only
        bits = [[0] * _PLOT_WIDTH for _ in range(row_count)]
        for dot_column, dot_row in (to_dot_position(i / 200) for i in range(-200, 201)):
            bits[dot_row // 4][dot_column // 2] |= _BRAILLE_BITS[dot_column % 2][dot_row % 4]
        faint_style = self.get_color_style("faint")
        cells = [
            [
                Segment(" " if not cell else "." if is_ascii else chr(0x2800 + cell), faint_style)
                for cell in row
            ]
            for row in bits
        ]
        iterates = [
            (_INITIAL_X * (1 - 2 * _LEARNING_RATE) ** step, "●", Role.PREDICTION)
            for step in range(_STEP_COUNT)
        ]
        for x, marker, role in [*iterates, (0, "★", Role.OPTIMUM)]:
            dot_column, dot_row = to_dot_position(x)
            cells[dot_row // 4][dot_column // 2] = Segment(marker, self.get_color_style(role))
        return cells
