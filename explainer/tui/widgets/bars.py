"""The title bar and the key hints at the top and bottom of a screen."""

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.events import Click

from explainer.tui.key_bindings import Command, list_commands
from explainer.tui.widgets.line_view import LinesView, Segments

_GAP_WIDTH = 2


class TitleBar(LinesView):
    """A left-aligned title and a right-aligned status. The title is truncated first."""

    DEFAULT_CSS = "TitleBar { dock: top; height: 1; padding: 0 1; background: $panel; }"

    def __init__(self, title: str = "", status: str = "") -> None:
        super().__init__()
        self._texts = title, status

    def show(self, title: str, status: str = "") -> None:
        """Replace the title and the status."""
        self._texts = title, status
        self.refresh_lines()

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        title, status = (self.app.sanitize_text(text.replace("\n", " ")) for text in self._texts)
        title_width = max(width - cell_len(status) - _GAP_WIDTH, min(cell_len(title), width // 3))
        title = self.fit_text(title, title_width) + " " * _GAP_WIDTH
        return [[Segment(title, self.get_color_style("accent", bold=True)), Segment(status)]]


class KeyHints(LinesView):
    """The status of the latest slow job, then as many clickable key hints as fit."""

    DEFAULT_CSS = "KeyHints { dock: bottom; height: 1; padding: 0 1; background: $panel; }"

    _click_ranges: tuple[tuple[range, Command], ...] = ()

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh_lines())

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        """Return the hint line, dropping inessential hints from the right until it fits."""
        hints = [
            (
                self.app.sanitize_text(command.keys[0]),
                self.app.sanitize_text(f" {command.hint}"),
                command,
            )
            for command in list_commands(self.screen, self.app.settings.ascii_only)
            if command.has_visible_hint
        ]
        line: Segments = []
        for status in map(self.app.sanitize_text, [*self.app.job_statuses.values()][-1:]):
            status = self.fit_text(f" {status} ", min(cell_len(status) + 2, width * 3 // 5))
            line += [Segment(status, Style(reverse=True, bold=True)), Segment(" " * _GAP_WIDTH)]
        free_width = width + _GAP_WIDTH - Segment.get_line_length(line)
        free_width -= sum(cell_len(key + hint) + _GAP_WIDTH for key, hint, _ in hints)
        for key, hint, command in reversed(hints.copy()):
            if free_width < 0 and not command.is_essential:
                hints.remove((key, hint, command))
                free_width += cell_len(key + hint) + _GAP_WIDTH
        self._click_ranges = ()
        for key, hint, command in hints:
            if command.is_essential:
                line.append(Segment(" " * free_width))
                free_width = 0
            x = Segment.get_line_length(line)
            self._click_ranges += ((range(x - 1, x + cell_len(key + hint) + 1), command),)
            line += [
                Segment(key, self.get_color_style("accent", bold=True)),
                Segment(hint + " " * _GAP_WIDTH),
            ]
        return [line]

    def on_click(self, event: Click) -> None:
        x = event.get_content_offset_capture(self).x
        for click_range, command in self._click_ranges:
            if x in click_range:
                command.run()
