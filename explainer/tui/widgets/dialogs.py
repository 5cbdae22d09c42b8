"""Modal dialogs for text, confirmation and choice. Escape dismisses each with None."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from explainer.errors import InputError
from explainer.tui.widgets.bars import KeyHints
from explainer.tui.widgets.base_screen import BaseScreen
from explainer.tui.widgets.menu import Menu, MenuItem

_MAX_INPUT_LENGTH = 10_000


class Dialog[T](BaseScreen[T | None], ModalScreen[T | None]):
    """A titled box over the dimmed screen. Subclasses implement `compose_content`."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 70%; }
    Dialog:nocolor { background: $background; }
    Dialog > #box {
        width: 72; max-width: 100%; height: auto; max-height: 100%; padding: 1 2;
        border: round $primary; border-title-style: bold; background: $background;
    }
    Dialog Menu { max-height: 70vh; }
    Dialog #note { height: auto; min-height: 2; max-height: 8; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave", "cancel")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def compose_content(self) -> ComposeResult:
        """Yield the widgets inside the box."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = Content(self.app.sanitize_text(self._heading))
            yield from self.compose_content()
        yield KeyHints()

    def make_label(self, text: str, classes: str = "") -> Static:
        """Return a widget that displays `text` sanitized and without markup."""
        return Static(self.app.sanitize_text(text), markup=False, classes=classes)

    def action_leave(self) -> None:
        self.dismiss(None)

    def on_click(self, event: Click) -> None:
        """Dismiss on a click outside the box, unless an input contains text."""
        clicked_widget, _ = self.get_widget_at(*event.screen_offset)
        if clicked_widget is self and not any(field.value for field in self.query(Input)):
            self.action_leave()


class PromptDialog[T](Dialog[T]):
    """A one-line input that is validated on each change, and dismisses with `parse(text)`.

    `parse` must be fast, and raises InputError for invalid text. `describe` returns the note to
    display for a valid value.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", "accept", priority=True)]

    def __init__(
        self,
        title: str,
        question: str,
        parse: Callable[[str], T],
        value: str = "",
        placeholder: str = "",
        describe: Callable[[T], str] = lambda _: "",
        select_on_focus: bool = True,  # so that typing replaces the value
    ) -> None:
        super().__init__(title)
        self._question, self._parse, self._describe = question, parse, describe
        self._value, self._placeholder, self._select_on_focus = value, placeholder, select_on_focus

    def compose_content(self) -> ComposeResult:
        yield self.make_label(self._question)
        placeholder = self.app.sanitize_text(self._placeholder)
        yield Input(
            self._value,
            placeholder,
            max_length=_MAX_INPUT_LENGTH,
            select_on_focus=self._select_on_focus,
        )
        yield Static(id="note", markup=False)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        try:
            self._show_note(self._describe(self._parse(event.value)) if event.value.strip() else "")
        except InputError as error:
            self._show_note(str(error), is_error=True)

    def action_accept(self) -> None:
        try:
            answer = self._parse(self.query_one(Input).value)
        except InputError as error:
            self._show_note(str(error), is_error=True)
        else:
            self.dismiss(answer)

    def _show_note(self, text: str, is_error: bool = False) -> None:
        note = self.query_one("#note", Static)
        note.set_classes("error-text" if is_error else "faint")
        note.update(self.app.sanitize_text(text))


class ConfirmDialog(Dialog[bool]):
    """A yes/no question. Only `y` confirms, so that a repeated enter discards nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,Y", "answer(True)", "yes"),
        Binding("n,N", "answer(False)", "no"),
    ]

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title)
        self._question = question

    def compose_content(self) -> ComposeResult:
        yield self.make_label(self._question)
        yield self.make_label("\nPress y for yes, or n for no.", "faint")

    def action_answer(self, is_confirmed: bool) -> None:
        self.dismiss(is_confirmed)


class ChoiceDialog[T](Dialog[T]):
    """A menu of (label, description, value) choices that dismisses with the chosen value."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", "choose", priority=True)]

    def __init__(self, title: str, choices: Iterable[tuple[str, str, T]]) -> None:
        super().__init__(title)
        self._choices = list(choices)

    def compose_content(self) -> ComposeResult:
        yield Menu(MenuItem(*choice) for choice in self._choices)

    def action_accept(self) -> None:
        self.query_one(Menu).action_choose()

    def on_menu_chosen(self, event: Menu.Chosen) -> None:
        self.dismiss(event.value)
