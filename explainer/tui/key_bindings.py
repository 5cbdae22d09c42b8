"""A screen's key bindings as commands, for the key hints, help screen and command palette."""

from typing import Any, NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen

_KEY_LABELS = {"enter": "enter", "backspace": "backspace", "pageup": "PgUp", "pagedown": "PgDn"}
_ASCII_ARROW_PAIRS = {"↑↓": "up/down", "←→": "left/right"}
_ARROW_KEYS = ("left", "right", "up", "down")
_ESSENTIAL_ACTIONS = ("leave", "app.help", "app.quit")


class Command(NamedTuple):
    """An action of `node`, with the keys that are bound to it."""

    keys: list[str]  # display labels; the first is the primary key
    hint: str
    description: str
    has_visible_hint: bool
    action: str
    node: DOMNode

    @property
    def is_essential(self) -> bool:
        """Whether the hint is kept at any width, as for close, help and quit."""
        return self.action in _ESSENTIAL_ACTIONS

    @property
    def is_arrow_pair(self) -> bool:
        """Whether the command represents two opposite arrow keys, and so has no single action."""
        return any(self.keys[0] in pair for pair in _ASCII_ARROW_PAIRS.items())

    def run(self) -> None:
        """Schedule `action` on `node`."""
        self.node.call_later(self.node.app.run_action, self.action, self.node)


def list_commands(screen: Screen[Any], ascii_only: bool = False) -> list[Command]:
    """Return the enabled commands: the screen's own, the focused widget's, then inherited ones."""
    commands: dict[tuple[DOMNode, str], Command] = {}
    for node, binding, is_enabled, tooltip in screen.active_bindings.values():
        # Textual's built-in bindings have capitalized descriptions and no tooltip.
        is_application_binding = tooltip or binding.show or binding.description[:1].islower()
        if is_enabled and binding.description and is_application_binding:
            description = tooltip or binding.description.capitalize()
            command = Command(
                [], binding.description, description, binding.show, binding.action, node
            )
            keys = commands.setdefault((node, binding.action), command).keys
            key = binding.key_display or _format_key_label(binding.key, ascii_only)
            if (key := _ASCII_ARROW_PAIRS.get(key, key) if ascii_only else key) not in keys:
                keys.append(key)
    declared_actions = [
        (binding.action, base is not type(screen))
        for base in type(screen).__mro__
        for binding in Binding.make_bindings(vars(base).get("BINDINGS", ()))
    ]
    sort_keys = {
        action: (2 * is_inherited, index)
        for index, (action, is_inherited) in [*enumerate(declared_actions)][::-1]
    }

    def get_sort_key(command: Command) -> tuple[int, ...]:
        if command.is_essential:
            return 3, _ESSENTIAL_ACTIONS.index(command.action)
        return sort_keys.get(command.action, (2,)) if command.node is screen else (1,)

    return sorted(commands.values(), key=get_sort_key)


def _format_key_label(key: str, ascii_only: bool) -> str:
    *modifiers, base_key = key.split("+")
    if not (ascii_only and base_key in _ARROW_KEYS):
        base_key = _KEY_LABELS.get(base_key) or format_key(base_key)
    return "+".join([*modifiers, base_key])
