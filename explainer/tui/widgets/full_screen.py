"""The base class of every non-modal screen."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from explainer.tui.widgets.base_screen import BaseScreen
lazy from explainer.api.renderable import Renderable
lazy from explainer.tui.widgets.dialogs import ConfirmDialog
lazy from explainer.tui.widgets.export_dialog import open_export_dialog

UNSAVED_CELLS_MESSAGE = "Your changes to the cells will not be kept."
UNSAVED_TABLE_MESSAGE = "Your table will not be kept."


class FullScreen[T](BaseScreen[T]):
    """A screen with the common key bindings. Subclasses compose `TitleBar`, content, `KeyHints`.

    Each Binding's `description` is its key hint, displayed in order as far as the width allows,
    unless `show=False`. Its `tooltip` is used by the help screen and the command palette.
    """

    ABOUT: ClassVar[str] = ""  # the screen's purpose, displayed at the top of the help screen

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave", "close", tooltip="Return to the screen before"),
        Binding("x", "export", "export", tooltip="Export what is on screen: PDF, slides, ..."),
        Binding("ctrl+t,f3", "app.toggle_dark", "theme", False, tooltip="Switch light and dark"),
        Binding("f2", "app.help(True)", "glossary", False, tooltip="Look up a symbol or a word"),
        Binding("ctrl+p,colon", "app.palette", "commands", tooltip="Find a command by name"),
        Binding("question_mark,f1", "app.help", "help", tooltip="Show the keys"),
        Binding("q", "app.quit", "quit", tooltip="Quit"),
    ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A subclass may rebind a common key; the common action is the fallback if that is disabled.
        bindings_by_key = self._bindings.key_to_bindings
        for common_binding in Binding.make_bindings(FullScreen.BINDINGS):
            bindings = bindings_by_key[common_binding.key]
            if common_binding not in bindings:
                bindings_by_key[common_binding.key] = [*bindings, common_binding]

    def build_printout(self) -> Renderable | None:
        """Return the content to export, or None if there is none yet."""
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "leave":
            return self.app.screen_stack[:1] != [self]
        return action != "export" or type(self).build_printout is not FullScreen.build_printout

    def get_unsaved_changes_message(self) -> str:
        """Return a description of what closing this screen would discard, or "" if nothing."""
        return ""

    def get_quit_warning(self) -> str:
        """Return a description of what quitting would discard, including any dismiss result."""
        return self.get_unsaved_changes_message()

    def confirm_discard(self, question: str, on_confirm: Callable[[], object]) -> None:
        """Call `on_confirm`, after the user confirms `question` if there are unsaved changes."""

        def handle_answer(is_confirmed: bool | None) -> None:
            if is_confirmed:
                on_confirm()

        if message := self.get_unsaved_changes_message():
            self.app.push_screen(ConfirmDialog(question, message), handle_answer)
        else:
            on_confirm()

    def action_leave(self) -> None:
        self.confirm_discard("Leave this screen?", self.dismiss)

    def action_export(self) -> None:
        if printout := self.build_printout():
            open_export_dialog(self.app, printout)
        else:
            self.notify("There is nothing to export yet.")
