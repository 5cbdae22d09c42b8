"""The title of a `Grade`, and the sentences that explain it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from explainer.document import (
    Span,
    Text,
    format_text,
    join_texts,
)
from explainer.problem.options import format_option_value
from explainer.reports.step.quantity_lookup import format_quantity_label
from explainer.text_format import format_truncated_list
from explainer.tutor.answers.name_resolution import format_quantity_name
from explainer.tutor.grading.grade import Grade
from explainer.tutor.mistakes.search import MISTAKES, WrongValue

type Medium = Literal["command", "screen", "returned-page"]

_VERDICT_TITLES = {
    "right": "Right",
    "coarse": "Give more digits",
    "carried": "An earlier error, carried forward",
    "convention": "Another convention",
    "unexplained": "Not right",
}
_REMARKS = {
    "unfinished": "It still holds a derivative to be taken.",
    "cut-off": "It is very close: the last digit looks cut off where it should be rounded.",
    "worked-out": "It starts out right, so the mistake comes between one = and the next.",
    "complement": "That is 1 minus the true value: check the sign in σ(z) = 1/(1 + e⁻ᶻ).",
    "by-row": "It still differs from row to row. Whatever belongs to a row goes inside sum(...) "
    "or mean(...).",
    "only-at-start": "It gives the right number at the start, but a formula must hold for all "
    "values of the parameters.",
    "only-this-table": "It gives the right numbers on this table, but only by chance: with more "
    "rows, or other values in them, it does not.",
    "original-units": "It is in the file's units. The steps work with scaled inputs.",
    "optimum": "That is the optimum, to which the run has converged.",
    "repeats-question": "That is true, but it is not worked out yet: it only repeats the question.",
}
MAX_EXPLANATION_COUNT = 3


def format_grade_title(grade: Grade) -> str:
    """Return the verdict or the mistakes of `grade` as a title, such as "A factor of two"."""
    if grade.verdict != "mistake":
        return _VERDICT_TITLES[grade.verdict]
    titles = (
        " and ".join(MISTAKES[mistake].title.lower() for mistake in wrong_value.mistakes)
        for wrong_value in grade.matches
    )
    return ", or ".join(list(titles)[:MAX_EXPLANATION_COUNT]).capitalize()


def format_explanation(grade: Grade, medium: Medium = "command") -> Text:
    """Return the sentences that explain `grade`. They never contain the correct answer.

    Advice names an option for a command, a key for a screen, and neither on a returned page.
    """
    return join_texts(
        [
            *_iter_array_sentences(grade),
            *_iter_verdict_sentences(grade),
            *_iter_remark_sentences(grade, medium),
        ]
    )


def _iter_array_sentences(grade: Grade) -> Iterator[Text]:
    """Yield the sentence that names the mismatched shapes, or the wrong entries."""
    if grade.shape_mismatch:
        yield (grade.shape_mismatch,)
    elif 0 < len(grade.wrong_entries) < np.size(grade.number):
        names = [str(entry._replace(step=None)) for entry in grade.wrong_entries]
        if grade.source:  # the other entries may carry its error
            template = "There are new errors in {}." if names[1:] else "There is a new error in {}."
        else:
            template = "The wrong entries are {}." if names[1:] else "Only the entry {} is wrong."
        yield format_text(template, format_truncated_list(names))


def _iter_verdict_sentences(grade: Grade) -> Iterator[Text]:
    is_number = grade.number is not None
    match grade.verdict:
        case "coarse" if grade.remark == "from-coarse" and grade.source:
            yield format_text(
                "It is rightly worked from {}, which has too few digits.",
                _format_quantity_span(grade.source),
            )
            yield format_text("Keep three significant digits or more, and work this again.")
        case "coarse" if grade.remark == "from-coarse":
            yield format_text("It follows from earlier numbers that were rounded too far.")
            yield format_text("Keep three significant digits or more, and work this again.")
        case "right" if grade.simulation and grade.simulation.rounding.stages:
            rounding = str(grade.simulation.rounding)
            yield format_text("It follows from earlier numbers rounded to {}.", rounding)
        case "right" if grade.simulation:
            yield format_text("It follows from your own rounded numbers.")
        case "right":
            yield format_text(
                "It is the true value, to the digits given."
                if is_number
                else "It holds for all parameter values."
            )
        case "coarse" if grade.remark == "unmoved":
            yield format_text(
                "The update is too small to show in these, so a mistake would look the same."
            )
            yield format_text("Write enough digits to see the parameter move.")
        case "coarse":
            yield format_text("It rounds correctly, but is too coarse to tell from a mistake.")
            yield format_text("Three significant digits are enough.")
        case "carried" if grade.source and grade.source.quantity == grade.quantity:
            yield format_text("It follows from the line above, so the error is further up.")
        case "carried":
            yield format_text(
                "It is rightly worked from {}, which is wrong.",
                _format_quantity_span(grade.source or grade),
            )
            if grade.origin is not grade.source:
                yield format_text("That goes back to {}.", _format_quantity_span(grade.origin))
            yield format_text("Put the earlier answers right, and work this again.")
        case "unexplained" if grade.shape_mismatch:
            if grade.number is None:  # a list of numbers has no parts
                yield format_text("Write the shape under each part, and go through it again.")
        case "unexplained" if grade.remark in ("", "unfinished", "only-at-start"):
            if grade.answer.is_continuation and not is_number:
                yield format_text("It does not follow from the line above.")
            yield format_text(
                "None of the usual mistakes gives this number, so go through it again."
                if is_number
                else "None of the usual mistakes gives this formula, so go through it again."
            )
        case "mistake":
            yield from _iter_mistake_sentences(grade)


def _format_quantity_span(grade: Grade) -> Span:
    return Span(format_quantity_name(grade.result, grade.quantity), "code")


def _iter_mistake_sentences(grade: Grade) -> Iterator[Text]:
    if grade.source and grade.source.mistakes == grade.mistakes:
        yield format_text(
            "The mistake in {} is carried here, and made again.",
            _format_quantity_span(grade.source),
        )
    elif grade.source:
        yield format_text(
            "Beside the error carried from {}, there is a new one.",
            _format_quantity_span(grade.source),
        )
    elif grade.answer.is_continuation and grade.number is None:
        yield format_text("It does not follow from the line above.")
    if len(grade.matches) > 1:
        yield format_text(
            "More than one mistake gives this, and only your working can tell which it was."
        )
    for index, wrong_value in enumerate(grade.matches[:MAX_EXPLANATION_COUNT]):
        template = "{}" if len(grade.matches) == 1 else "Or: {}" if index else "Either: {}"
        yield format_text(template, _describe_match(wrong_value))
    if len(grade.matches) == 1:
        yield from ((MISTAKES[mistake].advice,) for mistake in grade.mistakes)


def _describe_match(wrong_value: WrongValue) -> Text:
    """Return the description of the mistakes, with the steps at which they were made."""
    steps = wrong_value.simulation.steps
    if wrong_value.is_in_source_step and len(steps) == 1:
        return wrong_value.description
    return format_text(
        "The mistake is earlier, on the way from step {step} to {next_step}. {description}"
        if len(steps) == 1
        else "The same mistake is in every update from step {step} on. {description}",
        step=str(steps[0]),
        next_step=str(steps[0] + 1),
        description=wrong_value.description,
    )


def _iter_remark_sentences(grade: Grade, medium: Medium) -> Iterator[Text]:
    if grade.remark in _REMARKS:
        yield (_REMARKS[grade.remark],)
    elif grade.confused_quantity and grade.confused_quantity.step != grade.quantity.step:
        yield format_text("That is its value at step {}.", str(grade.confused_quantity.step))
        yield format_text("Step 0 is the start, and step k is the state after k updates.")
    elif grade.confused_quantity:
        yield format_text(
            "That is the value of {}.", format_quantity_label(grade.result, grade.confused_quantity)
        )
    elif grade.remark == "a-number":
        name = Span(str(grade.quantity._replace(step=0)), "code")
        yield format_text("That is its value at the start, which is called {}.", name)
        yield format_text("Without @, give the formula.")
    if convention := grade.origin.convention:
        yield format_text(
            "It is right in a course where {convention}."
            if grade.origin is grade
            else "{quantity} is right in a course where {convention}.",
            quantity=_format_quantity_span(grade.origin),
            convention=convention.description,
        )
        if medium == "screen":
            yield format_text(
                "If yours does that, press e in the walk-through and set {key} to {value}.",
                key=Span(convention.key, "code"),
                value=Span(format_option_value(convention.value), "code"),
            )
        elif medium == "command":
            option = Span(convention.format_options(grade.result), "code")
            yield format_text("If yours does that, add {}.", option)
