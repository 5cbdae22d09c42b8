"""Conversion of answer fields and hints to the parts of a `QuestionBlock`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from explainer.document import Block, Paragraph, Span, format_text
from explainer.interactive_document import ArrayInput, ChoiceInput, Input, NumberInput, Reply
from explainer.tutor.exercises.exercise import AnswerField, ChoiceField, Feedback, NumberField
from explainer.tutor.grading.hints import Hint


def to_reply(feedback: Feedback, figures: Sequence[Block] = ()) -> Reply:
    """Return `feedback` as a reply that also displays `figures`."""
    if feedback.is_correct:
        return Reply("correct", tuple(feedback.blocks), tuple(figures))
    return Reply(
        "incorrect" if feedback.is_counted else "neutral", tuple(feedback.blocks), tuple(figures)
    )


def _to_number_input(field: NumberField) -> NumberInput:
    intervals = tuple(
        (float(value - tolerance), float(value + tolerance), to_reply(feedback))
        for value, tolerance, feedback, _ in (field.accepted, *field.rejected)
    )
    return NumberInput(field.label, intervals, to_reply(field.default_feedback))


def iter_inputs(fields: Sequence[AnswerField]) -> Iterator[Input]:
    """Yield the inputs of the `fields` of one answer. An array's entries form one input."""
    for is_array, group in groupby(fields, lambda field: bool(getattr(field, "index", ()))):
        if is_array:
            entries = [field for field in group if isinstance(field, NumberField)]
            column_count = entries[-1].index[1] + 1 if len(entries[-1].index) > 1 else 1
            yield ArrayInput(tuple(map(_to_number_input, entries)), column_count)
            continue
        for field in group:
            if isinstance(field, ChoiceField):
                yield ChoiceInput(field.label, field.choices, tuple(map(to_reply, field.feedback)))
            else:
                yield _to_number_input(field)


def build_hint_blocks(hints: Sequence[Hint]) -> tuple[tuple[Block, ...], ...]:
    """Return the blocks of each of `hints`, starting with its number and title."""
    stages = []
    for number, (title, blocks) in enumerate(hints, 1):
        label = Span(f"Hint {number}: {title}." if title else f"Hint {number}.", "strong")
        match blocks:
            case [Paragraph(text, tone), *other_blocks]:
                stages.append((Paragraph(format_text("{} {}", label, text), tone), *other_blocks))
            case _:
                stages.append((Paragraph((label,)), *blocks))
    return tuple(stages)
