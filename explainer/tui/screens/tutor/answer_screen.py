"""The base of the check and practice screens: a scrollable document above an input field."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Paste
from textual.message import Message
from textual.widgets import Input, Static

from explainer.errors import InputError
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
lazy from explainer.tutor.grading.feedback import replace_options_with_keys

MIN_WIDE_WIDTH = 110  # columns needed for the horizontal layout
_MAX_ANSWER_LENGTH = 5000


class AnswerInput(Input):
    """A single-line input that reports multi-line pastes."""

    class Pasted(Message):
        """Posted with the `lines` of a multi-line paste."""

        def __init__(self, lines: list[str]) -> None:
            super().__init__()
            self.lines = lines

    def on_paste(self, event: Paste) -> None:
        """Post `Pasted` for multi-line text, of which Input would keep only the first line."""
        if len(lines := event.text.strip().splitlines()) > 1:
            event.prevent_default()
            event.stop()
            self.post_message(self.Pasted(lines))


class AnswerScreen(FullScreen[None]):
    """Subclasses compose a DocumentView with the id `main`, followed by `compose_input()`."""

    CSS_PATH = "tutor.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (MIN_WIDE_WIDTH, "-wide")]  # noqa: RUF012
    AUTO_FOCUS = "AnswerInput"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "scroll(-1)", "scroll up", False, priority=True, tooltip="Scroll up"),
        Binding(
            "pagedown", "scroll(1)", "scroll down", False, priority=True, tooltip="Scroll down"
        ),
    ]

    def compose_input(self) -> ComposeResult:
        """Yield the error label and the answer input."""
        yield Static(id="error", classes="error-text", markup=False)
        yield AnswerInput(max_length=_MAX_ANSWER_LENGTH, select_on_focus=False)

    @property
    def answer_input(self) -> AnswerInput:
        return self.query_one(AnswerInput)

    @property
    def main_view(self) -> DocumentView:
        return self.query_one("#main", DocumentView)

    def set_error(self, error: InputError | None) -> None:
        """Display `error` above the input, or hide the label if it is None."""
        error_label = self.query_one("#error", Static)
        if error or error_label.display:
            message = replace_options_with_keys(str(error or ""))
            error_label.update(self.app.sanitize_text(message))
            error_label.display = error is not None

    def on_input_changed(self) -> None:
        self.set_error(None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "scroll":
            return self.is_mounted and bool(
                self.main_view.remaining_line_count
                if parameters == (1,)
                else self.main_view.top_line
            )
        return super().check_action(action, parameters)

    def action_scroll(self, page_count: int) -> None:
        self.main_view.scroll_pages(page_count)
        self.schedule_hint_update()

    def schedule_hint_update(self) -> None:
        """Update the scroll hints and the key bindings after the next layout."""

        def update_hints() -> None:
            scroll_hints = ["PgUp: above"] * bool(self.main_view.top_line)
            scroll_hints += ["PgDn: more"] * bool(self.main_view.remaining_line_count)
            self.main_view.border_subtitle = "  ".join(scroll_hints) or None
            self.refresh_bindings()

        self.call_after_refresh(update_hints)
