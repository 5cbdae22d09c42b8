"""The help screen."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from explainer.document import Block, DefinitionList, Heading, Paragraph
from explainer.reports.glossary import build_glossary
from explainer.tui.key_bindings import Command, list_commands
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.base_screen import BaseScreen
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen

_GLOBAL_ACTIONS = {binding.action for binding in Binding.make_bindings(FullScreen.BINDINGS)}
_MAX_KEYS_PER_COMMAND = 3


class HelpScreen(BaseScreen[None]):
    """Shows the key bindings of `screen`, or the glossary."""

    DEFAULT_CSS = "HelpScreen DocumentView { padding: 1 0 0 2; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,left,right,f2", "switch_page(True)", "glossary of symbols and words"),
        Binding("tab,left,right", "switch_page(False)", "keys"),
        Binding("down", "scroll(1)", "scroll", key_display="↑↓"),
        Binding("up", "scroll(-1)", show=False),
        Binding("space,pagedown", "scroll(18)", show=False),
        Binding("pageup", "scroll(-18)", show=False),
        Binding("escape,question_mark,f1,q,enter", "leave", "close"),
    ]

    def __init__(self, screen: FullScreen[Any], should_show_glossary: bool = False) -> None:
        super().__init__()
        self._key_blocks = _build_key_blocks(
            screen.ABOUT, list_commands(screen, screen.app.settings.ascii_only)
        )
        self._is_glossary_visible = should_show_glossary

    def compose(self) -> ComposeResult:
        yield TitleBar()
        yield DocumentView()
        yield KeyHints()

    def on_mount(self) -> None:
        self.action_switch_page(self._is_glossary_visible)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "switch_page" or parameters != (self._is_glossary_visible,)

    def action_switch_page(self, should_show_glossary: bool) -> None:
        self._is_glossary_visible = should_show_glossary
        self.query_one(TitleBar).show("Glossary" if should_show_glossary else "Help")
        self.query_one(DocumentView).show(
            build_glossary() if should_show_glossary else self._key_blocks
        )
        self.refresh_bindings()

    def action_scroll(self, line_count: int) -> None:
        self.query_one(DocumentView).scroll_lines(line_count)

    def action_leave(self) -> None:
        self.dismiss()


def _build_key_blocks(description: str, screen_commands: list[Command]) -> list[Block]:
    blocks: list[Block] = [Paragraph((description,))] if description else []
    for heading, is_global in (("Keys here", False), ("Keys everywhere", True)):
        rows = tuple(
            (" or ".join(command.keys[:_MAX_KEYS_PER_COMMAND]), (command.description,))
            for command in screen_commands
            if (command.action in _GLOBAL_ACTIONS) == is_global
        )
        if rows:
            blocks += [Heading((heading,), 2), DefinitionList(rows)]
    mouse_note = "The mouse works too. To copy text, hold shift while you drag over it."
    return [*blocks, Paragraph((mouse_note,), "note")]
