"""Rendering of a lesson question: its prompt, choices, input field and feedback."""

from textual.widgets import Input

from explainer.document import Block, Paragraph, Span, format_text
lazy from explainer.course.session import LessonAttempt
lazy from explainer.printing.box_layout import TextStyle, join_horizontally, stack_vertically
lazy from explainer.rendering.terminal.render_buffer import HitRegion, RenderBuffer, RenderOptions

_MAX_ANSWER_LENGTH = 300
_MAX_WIDTH = 100


class LessonAnswerInput(Input):
    """An Input that passes on ?, the paging keys and, while it is empty, the arrow keys."""

    def __init__(self, value: str, placeholder: str) -> None:
        super().__init__(value, placeholder, max_length=_MAX_ANSWER_LENGTH, compact=True)
        self.cursor_blink = False

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return character != "?" and super().check_consume_key(key, character)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action.startswith(("page_", "scroll_")):
            return False
        return bool(self.value) or action not in ("cursor_left", "cursor_right")


def build_attempt_blocks(attempt: LessonAttempt) -> tuple[Block, ...]:
    """Return the last event of `attempt`: its feedback, the latest hint alone, or the solution."""
    if attempt.last_event == "solution":
        return tuple(attempt.exercise.worked_solution)
    if attempt.last_event != "hint":
        return attempt.feedback.blocks if attempt.feedback else ()
    total_hint_count = len(attempt.exercise.hints)
    label = Span(
        f"Hint {attempt.hint_count} of {total_hint_count}." if total_hint_count > 1 else "Hint.",
        "strong",
    )
    first_block, *other_blocks = attempt.given_hints[-1].blocks
    if isinstance(first_block, Paragraph):
        text = format_text("{label} {hint}", label=label, hint=first_block.text)
        return (Paragraph(text), *other_blocks)
    return (Paragraph((label,)), first_block, *other_blocks)


def render_question(
    attempt: LessonAttempt, selected_choice: int | None, width: int, options: RenderOptions
) -> RenderBuffer:
    """Return the prompt and choices of `attempt` rendered at `width`.

    To save space, a finished attempt shows only the correct choice and a submitted prediction.
    """
    exercise, buffer = attempt.exercise, RenderBuffer(width, options)
    width = min(width, _MAX_WIDTH)
    buffer.add_boxes(*options.wrap_text(exercise.prompt, width, TextStyle(tone="heading")))
    for number, choice in enumerate(exercise.choices, 1):
        is_correct = str(number) == exercise.solution
        is_submitted = str(number) in attempt.responses
        if attempt.is_finished and not (
            is_correct or (is_submitted and exercise.kind == "predict")
        ):
            continue
        marker, tone = " ", ""
        if attempt.is_finished and is_correct:
            marker, tone = "✓", "strong"
        elif number == selected_choice and not attempt.is_finished:
            marker, tone = "▸", "strong"
        elif is_submitted:
            marker, tone = "✗", "faint"
        label_printer = options.make_printer(TextStyle(tone=tone or "faint"))
        label = label_printer.make_text_box(f"{marker} {number}  ")
        lines = options.wrap_text(choice, width - label.width, TextStyle(tone=tone))
        box = join_horizontally([label, stack_vertically(lines)])
        buffer.hit_regions.append(
            HitRegion("line", number, 0, len(buffer.lines), width, len(box.rows))
        )
        buffer.add_boxes(box)
    return buffer
