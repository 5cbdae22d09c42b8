"""Parameter sliders with keyboard, mouse and numeric input."""

from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.events import Key, MouseDown, MouseEvent, MouseMove, MouseScrollDown, MouseScrollUp
from textual.geometry import clamp
from textual.message import Message

from explainer.document import Role
from explainer.errors import InputError
from explainer.problem.options import parse_number
from explainer.tui.widgets.line_view import LinesView, Segments
lazy from explainer.pipeline.guesses import GuessSession
lazy from explainer.printing.number_format import choose_literal_digits, format_number

_VALUE_WIDTH = 11  # cells
_MAX_INPUT_LENGTH = 24


class Sliders(LinesView, can_focus=True):
    """One slider for each parameter of `guess_state`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "increment(1)", "raise", False, tooltip="Raise the parameter"),
        Binding("left", "increment(-1)", "lower", False, tooltip="Lower the parameter"),
        Binding("down", "select(1)", "next", False, tooltip="Choose the next parameter"),
        Binding("up", "select(-1)", "before", False, tooltip="Choose the parameter before"),
        Binding("shift+right", "increment(10)", "far", False, tooltip="Raise it by ten steps"),
        Binding("shift+left", "increment(-10)", "far", False, tooltip="Lower it by ten steps"),
        Binding("left_square_bracket", "resize(-1)", "finer", False, tooltip="Take smaller steps"),
        Binding("right_square_bracket", "resize(1)", "coarser", False, tooltip="Take larger steps"),
        *(Binding(key, f"type('{key}')", show=False) for key in "0123456789-.e"),
        Binding("comma", "type(',')", show=False),
        Binding("backspace", "type('')", show=False),
        Binding("enter,escape", "finish", show=False),
    ]

    class Moved(Message):
        """Posted when a parameter value changes."""

    def __init__(self) -> None:
        super().__init__()
        self.guess_state: GuessSession | None = None
        self._names: list[str] = []
        self._input_text: str | None = None
        self._is_input_valid = True
        self._top_index = 0
        self._track = range(0)  # x offsets of the slider track

    def show(self, guess_state: GuessSession, names: list[str]) -> None:
        """Display the parameters of `guess_state`, labelled with `names`."""
        self.guess_state, self._names = guess_state, [*map(self.app.sanitize_text, names)]
        self.refresh_lines()

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        if (guess_state := self.guess_state) is None:
            return [
                [Segment(self.app.sanitize_text("Getting ready…"), self.get_color_style("faint"))]
            ]
        visible_count, selected_index = max(height - 1, 1), guess_state.selected_index
        self._top_index = clamp(
            clamp(self._top_index, selected_index - visible_count + 1, selected_index),
            0,
            max(len(self._names) - visible_count, 0),
        )
        name_width = min(max(map(cell_len, self._names)), width // 3)
        self._track = range(name_width + 5, max(width - _VALUE_WIDTH - 3, name_width + 8))
        indices = range(self._top_index, min(self._top_index + visible_count, len(self._names)))
        return [
            *(self._render_slider(guess_state, index, name_width) for index in indices),
            self._render_hint(guess_state, visible_count),
        ]

    def _render_slider(self, guess_state: GuessSession, index: int, name_width: int) -> Segments:
        is_selected = index == guess_state.selected_index
        value = float(guess_state.parameters[index])
        style = self.get_color_style(Role.PARAMETER, bold=is_selected)
        faint_style = self.get_color_style("faint")
        max_position = len(self._track) - 1
        thumb_position = round((value / guess_state.get_slider_limit(index) + 1) / 2 * max_position)
        track = "".join(
            "┼" if x == round(max_position / 2) else "─" for x in range(max_position + 1)
        )
        value_segment = Segment(
            self.app.sanitize_text(_format_value(value)).rjust(_VALUE_WIDTH), style
        )
        if is_selected and self._input_text is not None:
            value_segment = Segment(
                f"{self._input_text}_"[-_VALUE_WIDTH:].rjust(_VALUE_WIDTH),
                style + Style(reverse=True),
            )
        return [
            Segment(self.app.sanitize_text("▸ ") if is_selected else "  ", style),
            Segment(set_cell_size(self._names[index], name_width), style),
            Segment(" ◀ ", style if is_selected else faint_style),
            Segment(track[:thumb_position], faint_style),
            Segment("●", style),
            Segment(track[thumb_position + 1 :], faint_style),
            Segment(" ▶ ", style if is_selected else faint_style),
            value_segment,
        ]

    def _render_hint(self, guess_state: GuessSession, visible_count: int) -> Segments:
        step_size = _format_value(guess_state.get_step_size(guess_state.selected_index))
        step_hint = (
            f"←→ tilt {step_size}"
            if guess_state.has_pivot(guess_state.selected_index)
            else f"←→ by {step_size}"
        )
        hint = f"{step_hint}   [ finer  ] coarser"
        if self._input_text is not None:
            hint = "type the number, then enter" if self._is_input_valid else "not a number yet"
        elif len(self._names) > visible_count:
            hint = f"{step_hint}   ↑↓ {guess_state.selected_index + 1} of {len(self._names)}"
        return [Segment(self.app.sanitize_text(hint), self.get_color_style("faint"))]

    def _publish_move(self) -> None:
        self._input_text = None
        self.refresh_lines()
        self.post_message(self.Moved())

    def action_increment(self, step_count: int) -> None:
        if self.guess_state:
            self.guess_state.increment(step_count)
            self._publish_move()

    def action_select(self, delta: int) -> None:
        if guess_state := self.guess_state:
            guess_state.selected_index = (guess_state.selected_index + delta) % len(self._names)
            self.action_finish()

    def action_resize(self, delta: int) -> None:
        if self.guess_state:
            self.guess_state.resize_step(delta)
            self.refresh_lines()

    def action_type(self, char: str) -> None:
        """Append `char` to the input, or backspace if it is empty, and update the parameter."""
        text = self._input_text or ""
        self._input_text = (text + char)[:_MAX_INPUT_LENGTH] if char else text[:-1]
        try:
            value = parse_number("A parameter", self._input_text) if self._input_text else None
        except InputError:  # the number may be incomplete, so the last valid value stays
            self._is_input_valid = False
        else:
            self._is_input_valid = True
            if self.guess_state:
                self.guess_state.set_typed_value(value)
                self.post_message(self.Moved())
        self.refresh_lines()

    def on_key(self, event: Key) -> None:
        """Append an unbound character to the input, where dropping it would change the number."""
        if (
            self._input_text is not None
            and event.is_printable
            and event.key not in self.screen.active_bindings
        ):
            self.action_type(event.character or "")

    def action_finish(self) -> None:
        """End the input. If it is not a number, restore the parameter's previous value."""
        if self.guess_state and self._input_text and not self._is_input_valid:
            self.guess_state.set_typed_value(None)
            self.notify(
                f"{self._input_text} is not a number, so the value is unchanged.", markup=False
            )
        self._input_text = None
        if self.guess_state and self.guess_state.is_typing:
            self.guess_state.finish_typing()
            self.post_message(self.Moved())
        self.refresh_lines()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Pass keys that cannot start a number to the screen, unless input has started."""
        requires_input = action == "finish" or (
            action == "type" and parameters[0] in ("", "e", ",")
        )
        return self._input_text is not None or not requires_input

    def on_mouse_down(self, event: MouseDown) -> None:
        if (x := self._select_at_pointer(event)) is None:
            return
        if x in self._track:
            self._move_thumb(x)
        elif self._track.start - 3 <= x < self._track.stop + 3:
            self.action_increment(-1 if x < self._track.start else 1)
        elif x > self._track.start:
            self._input_text, self._is_input_valid = "", True
        self.refresh_lines()

    def on_mouse_move(self, event: MouseMove) -> None:
        if (
            event.button == 1
            and (offset := event.get_content_offset(self))
            and offset.x in self._track
        ):
            self._move_thumb(offset.x)

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        if self._select_at_pointer(event) is not None:
            self.action_increment(1)

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        if self._select_at_pointer(event) is not None:
            self.action_increment(-1)

    def _select_at_pointer(self, event: MouseEvent) -> int | None:
        """Select the slider under the pointer. Return the pointer's x offset, or None."""
        offset = event.get_content_offset(self)
        if (
            not self.guess_state
            or offset is None
            or offset.y >= min(len(self._names), self.size.height - 1)
        ):
            return None
        event.stop()
        self.action_finish()
        self.guess_state.selected_index = self._top_index + offset.y
        return offset.x

    def _move_thumb(self, x: int) -> None:
        if guess_state := self.guess_state:
            fraction = (x - self._track.start) / (len(self._track) - 1)
            guess_state.set_snapped_value(
                (2 * fraction - 1) * guess_state.get_slider_limit(guess_state.selected_index)
            )
            self._publish_move()


def _format_value(value: float) -> str:
    candidates = (
        format_number(value, choose_literal_digits(value)),
        format_number(value),
        f"{value:.3g}",
    )
    return next(text for text in candidates if len(text) <= _VALUE_WIDTH)
