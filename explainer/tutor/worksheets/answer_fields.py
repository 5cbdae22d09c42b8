"""The answer boxes of a sheet in a quiz: what each asks for, its label and its field."""

from collections.abc import Iterable
from dataclasses import replace

from explainer.document import Inline, Text, format_text
from explainer.quantities.registry import QuantityId
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.expressions import NumberLiteral
from explainer.tutor.exercises.exercise import (
    CORRECT_FEEDBACK,
    INCORRECT_FEEDBACK,
    ChoiceField,
    NumberField,
)
from explainer.tutor.worksheets.step_parts import format_answer_label
from explainer.tutor.worksheets.variant import Part, QuizContent
lazy from explainer.tutor.exercises.number_fields import build_number_field


def make_number_field(label: Inline | Text, expected: float) -> NumberField:
    """Return the field that accepts `expected`, and its roundings to three digits or more."""
    return replace(build_number_field(expected), label=format_text("{}", label))


def get_quiz_content(part: Part) -> QuizContent:
    """Return what a quiz asks for in `part`: by default its quantities, or else its numbers."""
    if part.quiz or part.quantities:
        return part.quiz or QuizContent(quantities=part.quantities)
    return QuizContent(
        lambda: (
            make_number_field(label, float(answer.value))
            for label, answer in part.answers
            if isinstance(answer, NumberLiteral)
        )
    )


def group_quantities(quantities: Iterable[QuantityId]) -> list[list[QuantityId]]:
    """Return `quantities` in the order of their boxes. The rows of a quantity form one group."""
    groups: dict[QuantityId, list[QuantityId]] = {}
    for quantity in quantities:
        groups.setdefault(quantity._replace(row=None), []).append(quantity)
    return list(groups.values())


def format_box_label(formatter: EquationFormatter, part: Part, entry: QuantityId) -> Text:
    """Return the label of the box for `entry` in `part`, which by default is the key's heading."""
    headings = (
        heading
        for heading, answer in part.answers
        if not part.quiz and isinstance(answer, NumberLiteral) and answer.quantity == str(entry)
    )
    return next(headings, ()) or format_answer_label(formatter, entry)


def make_choice_field(label: Inline | Text, expected: str, choices: Iterable[str]) -> ChoiceField:
    """Return the choice among the distinct `choices`, which include `expected`."""
    distinct = list(dict.fromkeys(choices))
    return ChoiceField(
        tuple((choice,) for choice in distinct),
        tuple(CORRECT_FEEDBACK if item == expected else INCORRECT_FEEDBACK for item in distinct),
        format_text("{}", label),
    )
