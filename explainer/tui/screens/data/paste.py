"""The screen for pasting or typing a table."""

import re
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Paste
from textual.message import Message
from textual.widgets import Static, TextArea

from explainer.errors import InputError
from explainer.problem.options import strip_option_dashes
from explainer.problem.schema import Problem
from explainer.text_format import format_count, format_truncated_list
from explainer.tui.coalescing_worker import CoalescingWorker
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.full_screen import UNSAVED_TABLE_MESSAGE, FullScreen
lazy from explainer.data.loader import load_table

_MAX_EDITABLE_LENGTH = 20_000  # characters; a longer paste bypasses the editor
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_EXAMPLE = "size,price\n50,120000\n80,185000\n110,240000"
_INSTRUCTIONS = (
    "Copy the cells in your spreadsheet, with their headings, and paste them here. "
    "Or type a row a line."
)


def sanitize_pasted_text(text: str) -> str:
    """Return `text` with newlines normalized to LF and control characters replaced."""
    return _CONTROL_CHARACTER.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


class _TableTextArea(TextArea):
    class OversizedPaste(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def on_paste(self, event: Paste) -> None:
        event.stop()
        event.prevent_default()
        text = sanitize_pasted_text(event.text)
        if len(text) > _MAX_EDITABLE_LENGTH:
            start, end = sorted(self.selection)
            prefix = self.get_text_range((0, 0), start)
            suffix = self.get_text_range(end, self.document.end)
            self.post_message(self.OversizedPaste(prefix + text + suffix))
        else:
            self.replace(text, *self.selection, maintain_selection_offset=False)


class PasteScreen(FullScreen[str | None]):
    """Dismisses with the table's text, or with None if cancelled."""

    ABOUT = _INSTRUCTIONS
    DEFAULT_CSS = """
    PasteScreen > Static { height: auto; max-height: 3; padding: 0 1; }
    PasteScreen > #summary { height: 3; }
    PasteScreen TextArea { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", "go on", priority=True, tooltip="Go on with this table"),
        Binding("escape", "leave", "cancel", priority=True, tooltip="Return to the screen before"),
    ]

    def __init__(self, text: str = "") -> None:
        super().__init__()
        text = text if len(text) <= _MAX_EDITABLE_LENGTH else ""
        self._text_area = _TableTextArea(
            text, soft_wrap=False, tab_behavior="indent", placeholder=_EXAMPLE
        )
        self._text_area.indent_type, self._text_area.indent_width = "tabs", 12
        self._summary = Static(id="summary", markup=False)
        self._summary_worker: CoalescingWorker[str] = CoalescingWorker(
            self, self._show_summary, "Reading"
        )

    def compose(self) -> ComposeResult:
        yield TitleBar("Paste a table")
        yield Static(_INSTRUCTIONS)
        yield self._text_area
        yield self._summary
        yield KeyHints()

    def on_mount(self) -> None:
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        text = self._text_area.text
        self._summary_worker.submit(lambda: _summarize_table(text))

    def _show_summary(self, summary: str | InputError) -> None:
        self._summary.set_class(isinstance(summary, InputError), "error-text")
        self._summary.update(
            self.app.sanitize_text(strip_option_dashes(str(summary))), layout=False
        )

    @on(_TableTextArea.OversizedPaste)
    def _accept_oversized_paste(self, event: _TableTextArea.OversizedPaste) -> None:
        self.dismiss(event.text)

    def get_unsaved_changes_message(self) -> str:
        return UNSAVED_TABLE_MESSAGE if self._text_area.text.strip() else ""

    def action_submit(self) -> None:
        if self._text_area.text.strip():
            self.dismiss(self._text_area.text)
        else:
            self.notify("Paste or type a table first.")


def _summarize_table(text: str) -> str:
    if not text.strip() or (table := load_table(Problem(table=text))) is None:
        return ""
    names = [column.name for column in table.columns]
    rows, columns = format_count(len(table), "row"), format_truncated_list(names, 6)
    return f"✓ {rows} of {columns}. Press ctrl+s to go on."
