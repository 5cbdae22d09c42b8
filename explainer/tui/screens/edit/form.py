"""A form of single-line fields with inline error highlighting.

A single Input edits the current field and renders the others, because mounting one widget per field
takes about 0.3 seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.highlighter import Highlighter
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.events import MouseDown, MouseScrollDown, MouseScrollUp
from textual.geometry import Offset, clamp
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from explainer.errors import FormulaError, InputError
from explainer.tui.widgets.line_view import LinesView, Segments

_MAX_VALUE_LENGTH = 100_000  # characters
_MAX_LABEL_WIDTH = 24


@dataclass(eq=False)
class Field:
    """The state of one form field."""

    key: str
    initial_value: str = ""
    placeholder: str = ""
    is_editable: bool = True
    error_span: tuple[int, int] | None = None  # empty if the error has no position

    def __post_init__(self) -> None:
        self.value = self.initial_value

    @property
    def is_modified(self) -> bool:
        """Whether `value` differs from `initial_value`, ignoring surrounding whitespace."""
        return self.value.strip() != self.initial_value.strip()

    def locate_error(self, error: InputError) -> tuple[int, int] | None:
        """Return the span of `value` that `error` refers to, or None."""
        if isinstance(error, FormulaError) and (offset := self.value.find(error.formula)) >= 0:
            return offset + error.start, offset + error.end
        return None

    def highlight_error(self, text: Text, style: Style) -> None:
        """Apply `style` to `text` and underline `error_span`, if the field has an error."""
        if self.error_span:
            text.stylize(style)
            text.stylize("bold underline reverse", *self.error_span)


class _LabelColumn(LinesView):
    def __init__(self, form: Form) -> None:
        super().__init__()
        self._form = form

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        lines = []
        for field in self._form.get_visible_fields():
            is_current, marker = field is self._form.current_field, "•" * field.is_modified
            style = self.get_color_style(
                "warning" if field.error_span else "accent" if is_current else "faint",
                bold=is_current,
            )
            marker = "✗" if field.error_span else "▸" if is_current else marker
            lines.append(
                [Segment(self.fit_text(marker, 2) + self.fit_text(field.key, width - 4), style)]
            )
        return lines


class _ErrorHighlighter(Highlighter):
    def __init__(self, form: Form) -> None:
        self._form = form

    def highlight(self, text: Text) -> None:
        self._form.current_field.highlight_error(text, self._form.labels.get_color_style("warning"))


class _FieldInput(Input):
    def __init__(self, form: Form) -> None:
        super().__init__(
            highlighter=_ErrorHighlighter(form), max_length=_MAX_VALUE_LENGTH, compact=True
        )
        self._form, self.cursor_blink = form, False

    def replace(self, text: str, start: int, end: int) -> None:
        if self._form.current_field.is_editable:
            super().replace(text, start, end)

    def watch_value(self, value: str) -> None:
        self._form.handle_input(value)

    @property
    def cursor_screen_offset(self) -> Offset:
        return super().cursor_screen_offset + Offset(0, self._form.cursor_line)

    def render_line(self, y: int) -> Strip:
        form, width = self._form, self.size.width
        if y == form.cursor_line:
            return super().render_line(0)
        if y >= len(fields := form.get_visible_fields()):
            return Strip.blank(width, self.rich_style)
        field, labels = fields[y], form.labels
        style = Style(bold=field.is_modified) if field.value else labels.get_color_style("faint")
        text = Text(labels.fit_text(field.value or field.placeholder, width), style, end="")
        field.highlight_error(text, labels.get_color_style("warning"))
        return Strip(
            self.app.console.render(text, self.app.console_options.update_width(width))
        ).apply_style(self.rich_style)

    def on_mouse_down(self, event: MouseDown) -> None:
        event.stop()
        if self._form.handle_click(event.y):
            event.prevent_default()  # the text stays selected


class Form(Horizontal):
    """A scrollable list of `fields`, with the cursor initially at `initial_index`."""

    DEFAULT_CSS = """
    Form > _LabelColumn { height: 1fr; }
    Form > _FieldInput.-textual-compact { width: 1fr; height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,tab", "step(1)", "field", key_display="↑↓", tooltip="Choose a field"),
        Binding("up,shift+tab", "step(-1)", show=False),
    ]

    class Moved(Message):
        """Posted when the cursor moves to a field."""

    @dataclass
    class Edited(Message):
        """Posted when the value of `field` changes."""

        field: Field

    @dataclass
    class Submitted(Message):
        """Posted on Enter, or on a click on a field that is not editable."""

        field: Field

    def __init__(self, fields: Sequence[Field], initial_index: int = 0) -> None:
        super().__init__(classes="pane")
        self.fields = {field.key: field for field in fields}
        self._ordered_fields, self._field_index, self._top_index = fields, initial_index, 0
        self.labels, self._input = _LabelColumn(self), _FieldInput(self)
        label_width = max(cell_len(field.key) for field in fields)
        self.labels.styles.width = min(label_width, _MAX_LABEL_WIDTH) + 4

    def compose(self) -> ComposeResult:
        yield self.labels
        yield self._input

    def on_mount(self) -> None:
        self.action_step(0)

    def on_resize(self) -> None:
        self._update_viewport()

    @property
    def current_field(self) -> Field:
        return self._ordered_fields[self._field_index]

    @property
    def cursor_line(self) -> int:
        """The index of the current field among the visible fields."""
        return self._field_index - self._top_index

    def get_visible_fields(self) -> Sequence[Field]:
        """Return the fields in the viewport."""
        return self._ordered_fields[self._top_index : self._top_index + self.size.height]

    def _update_viewport(self) -> None:
        field_count = len(self._ordered_fields)
        visible_count = self.size.height or field_count
        self._top_index = clamp(
            clamp(self._top_index, self._field_index - visible_count + 1, self._field_index),
            0,
            max(field_count - visible_count, 0),
        )
        hidden_count = field_count - self._top_index - visible_count
        self.border_subtitle = f"{hidden_count} more below" if hidden_count > 0 else ""
        self.labels.refresh_lines()
        self._input.refresh()

    def select_field(self, key: str) -> None:
        """Move the cursor to the field `key`."""
        self.action_step(self._ordered_fields.index(self.fields[key]) - self._field_index)

    def action_step(self, delta: int) -> None:
        self._field_index = (self._field_index + delta) % len(self._ordered_fields)
        self._input.placeholder = self.labels.app.sanitize_text(self.current_field.placeholder)
        self.set_current_value(self.current_field.value)
        self.post_message(self.Moved())

    def set_current_value(self, text: str) -> None:
        """Set the current field to `text`, selected so that typing replaces it."""
        self._input.value = text
        self._input.select_all()
        self._update_viewport()

    def handle_input(self, text: str) -> None:
        """Store `text` in the current field and post `Edited`, if the value changed."""
        if self.is_mounted and text != self.current_field.value:
            self.current_field.value = text
            self.post_message(self.Edited(self.current_field))

    def handle_click(self, line: int) -> bool:
        """Select the field on `line`. Return False if the Input should handle the click."""
        if not 0 <= line < len(self.get_visible_fields()):
            return True
        if has_moved := line != self.cursor_line:
            self.action_step(line - self.cursor_line)
        if not self.current_field.is_editable:
            self.post_message(self.Submitted(self.current_field))
        return has_moved or not self.current_field.is_editable

    def on_mouse_down(self, event: MouseDown) -> None:
        self.handle_click(event.screen_y - self.content_region.y)

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self.action_step(int(self.current_field is not self._ordered_fields[-1]))

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self.action_step(-bool(self._field_index))

    def on_input_submitted(self) -> None:
        self.post_message(self.Submitted(self.current_field))

    def mark_error(self, error: InputError | None, default_field: Field | None = None) -> None:
        """Highlight the field that `error` refers to, or else `default_field`. None clears it."""
        for field in self._ordered_fields:
            field.error_span = None
        if error:
            fields = (
                [default_field, *self._ordered_fields] if default_field else self._ordered_fields
            )
            matches = (
                field
                for field in fields
                if field.locate_error(error) or str(error).startswith(f"{field.key} ")
            )
            if invalid_field := next(matches, default_field):
                invalid_field.error_span = invalid_field.locate_error(error) or (0, 0)
        self._update_viewport()
