"""The command palette, which searches the enabled key bindings of a screen."""

from textwrap import shorten
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from explainer.tui.key_bindings import Command, list_commands
from explainer.tui.widgets.dialogs import Dialog
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.menu import Menu, MenuItem

_MAX_LABEL_WIDTH = 58


class CommandDialog(Dialog[Command]):
    """Dismisses with the selected command."""

    DEFAULT_CSS = (
        "CommandDialog > #box { width: 78; } CommandDialog Menu { height: 12; max-height: 50vh; }"
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", "run", priority=True),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(self, available_commands: list[Command]) -> None:
        super().__init__("Commands")
        self._commands = available_commands

    def compose_content(self) -> ComposeResult:
        yield Input(placeholder="Type a word, such as light", max_length=100)
        menu = Menu(self._find_matches(""))
        menu.can_focus = False
        yield menu

    def _find_matches(self, query: str) -> list[MenuItem]:
        """Return the commands that contain every term of `query`, prefix matches first."""
        terms = query.casefold().split()
        matches = [
            command
            for command in self._commands
            if all(term in f"{command.hint} {command.description}".casefold() for term in terms)
        ]
        matches.sort(key=lambda command: not command.hint.startswith(" ".join(terms)))
        return [
            MenuItem(
                shorten(command.description, _MAX_LABEL_WIDTH, placeholder="…"),
                command.keys[0],
                command,
            )
            for command in matches
        ]

    def on_input_changed(self, event: Input.Changed) -> None:
        no_match_items = [MenuItem("No command matches. Try another word.", "", None)]
        self.query_one(Menu).show(self._find_matches(event.value) or no_match_items)

    def action_move(self, delta: int) -> None:
        self.query_one(Menu).action_move(delta)

    def action_accept(self) -> None:
        self.query_one(Menu).action_choose()

    def on_menu_chosen(self, event: Menu.Chosen) -> None:
        if event.value:
            self.dismiss(event.value)


def open_command_palette(screen: FullScreen[Any]) -> None:
    """Open the palette for `screen` and run the selected command."""
    screen_commands = list_commands(screen, screen.app.settings.ascii_only)
    available_commands = [
        command
        for command in screen_commands
        if command.action != "app.palette" and not command.is_arrow_pair
    ]
    screen.app.push_screen(
        CommandDialog(available_commands), lambda command: command.run() if command else None
    )
