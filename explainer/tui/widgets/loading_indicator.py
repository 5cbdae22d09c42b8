"""The progress view that replaces a screen's content during loading or training."""

import textwrap
import time

from rich.segment import Segment

from explainer.tui.widgets.line_view import LinesView, Segments
from explainer.tui.workers import SPINNER_DELAY_SECONDS

TRAINING_STAGE = "Descending"
_MAX_BAR_WIDTH = 40
_MAX_TEXT_WIDTH = 76
_REFRESHES_PER_SECOND = 8


class LoadingView(LinesView):
    """A progress bar. The worker thread only stores counts; a timer renders them."""

    DEFAULT_CSS = "LoadingView { width: 1fr; height: 1fr; }"

    def __init__(self) -> None:
        super().__init__()
        self.is_stop_requested = False
        self._progress_counts: tuple[int, int] | None = None
        self._stage = "Getting ready"
        self._error_message = ""
        self._start_time = time.monotonic()

    def on_mount(self) -> None:
        self._timer = self.set_interval(1 / _REFRESHES_PER_SECOND, self.refresh_lines)

    def on_hide(self) -> None:
        self._timer.pause()

    def on_show(self) -> None:
        self._timer.resume()

    def start_stage(self, stage: str) -> None:
        """Set the title to `stage`, and make the progress indeterminate."""
        self._stage, self._progress_counts = stage, None

    def report_progress(self, completed: int, total: int) -> bool:
        """Record `completed` of `total`, and return True if the job should stop."""
        self._progress_counts = completed, total
        return self.is_stop_requested or not self.is_attached

    def report_training_progress(self, step: int, max_steps: int) -> bool:
        """Record `step` of `max_steps`, and return True if training should stop."""
        self._stage = TRAINING_STAGE
        return self.report_progress(step, max_steps)

    def show_error(self, message: str) -> None:
        """Replace the progress bar with `message`."""
        self._error_message = message
        self.refresh_lines()

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        """Return the centred error message if there is one, or else the progress bar."""
        text_width = max(min(width - 4, _MAX_TEXT_WIDTH), 1)
        if self._error_message:
            paragraphs = self.app.sanitize_text(self._error_message).split("\n")
            wrapped_lines = [
                line
                for paragraph in paragraphs
                for line in textwrap.wrap(paragraph, text_width) or [""]
            ]
            margin = " " * ((width - text_width) // 2)
            lines = [
                [Segment(margin + line, self.get_color_style("warning"))] for line in wrapped_lines
            ]
        else:
            lines = [
                [Segment(self.app.sanitize_text(text).center(width), self.get_color_style(color))]
                for text, color in self._format_progress(text_width)
            ]
        return [*[[]] * ((height - len(lines)) // 2), *lines]

    def _format_progress(self, text_width: int) -> list[tuple[str, str]]:
        """Return (text, colour) for each line. Without counts, the bar is indeterminate."""
        bar_width = min(_MAX_BAR_WIDTH, text_width)
        elapsed_seconds = time.monotonic() - self._start_time
        title = "Stopping" if self.is_stop_requested else self._stage
        if self._progress_counts is None:
            marker_index = int(elapsed_seconds * _REFRESHES_PER_SECOND) % bar_width
            bar = progress_label = ""
            if elapsed_seconds > SPINNER_DELAY_SECONDS:
                bar = ("·" * marker_index + "━" * 3 + "·" * bar_width)[:bar_width]
        else:
            completed, total = self._progress_counts
            bar = ("━" * (bar_width * completed // max(total, 1)) + "·" * bar_width)[:bar_width]
            progress_label = f"{completed / max(total, 1):.0%}"
            if self._stage == TRAINING_STAGE:
                progress_label = f"step {completed:,} of at most {total:,}"
        bar = bar.translate(str.maketrans("━·", "#.")) if self.app.settings.ascii_only else bar
        return [(f"{title}…", "accent"), ("", "faint"), (bar, "accent"), (progress_label, "faint")]
