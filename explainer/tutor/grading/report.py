"""A graded submission as a Document and as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explainer.document import (
    Block,
    CodeBlock,
    Document,
    Heading,
    Paragraph,
    Span,
    Style,
    Text,
    format_text,
)
from explainer.printing.inline import format_inline
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.reports.sections import list_quantity_sections
from explainer.reports.step.quantity_lookup import get_quantity_formula, get_quantity_value
from explainer.symbolic.str_printer import to_source
from explainer.text_format import truncate_text
from explainer.tutor.answers.name_resolution import format_quantity_name
from explainer.tutor.answers.parser import UnparsedAnswer
from explainer.tutor.grading.explanation import Medium, format_explanation, format_grade_title
from explainer.tutor.grading.feedback import (
    build_feedback_blocks,
    find_quantity_to_redo,
    iter_reconstructions,
)
from explainer.tutor.grading.given_values import build_initial_summary
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.grader import find_first_incorrect

_UNPARSED_MESSAGE = "This could not be read."

GradedEntries = Sequence[Grade | UnparsedAnswer]


def format_entry(entry: Grade | UnparsedAnswer) -> str:
    """Return `entry` as one line of the form `name = text`."""
    if isinstance(entry, UnparsedAnswer):
        return truncate_text(entry.text, 80)
    name = (
        "" if entry.answer.is_continuation else format_quantity_name(entry.result, entry.quantity)
    )
    return f"{name} = {entry.answer.text}".lstrip()


def format_summary(entries: GradedEntries) -> Text:
    """Return the counts of correct, carried and unparsed answers, and the first one to correct."""
    grades = [grade for grade in entries if isinstance(grade, Grade)]
    correct_count = sum(grade.is_correct for grade in grades)
    first_incorrect = find_first_incorrect(grades)
    if len(entries) == 1:
        return format_text(
            "The answer is right." if correct_count else "The answer is not right yet."
        )
    if correct_count == len(entries) == 2:
        return format_text("Both answers are right.")
    if correct_count == len(entries):
        return format_text("All {} answers are right.", str(correct_count))
    clauses = [
        f"1 of {len(entries)} answers is right"
        if correct_count == 1
        else f"{correct_count} of {len(entries)} answers are right"
    ]
    if carried_count := sum(grade.verdict == "carried" for grade in grades):
        clauses.append(
            "1 only carries an error forward"
            if carried_count == 1
            else f"{carried_count} only carry an error forward"
        )
    if unparsed_count := len(entries) - len(grades):
        clauses.append(f"{unparsed_count} could not be read")
    tally = ", and ".join(clauses)
    if first_incorrect is None:
        return format_text("{}.", tally)
    return format_text(
        "{tally}. Start with number {number}, {quantity}.",
        tally=tally,
        number=str(entries.index(first_incorrect) + 1),
        quantity=format_quantity_name(first_incorrect.result, first_incorrect.quantity),
    )


def build_check_document(
    entries: GradedEntries, style: Style, medium: Medium = "command"
) -> Document:
    """Return a document with the feedback on `entries`, which must include a Grade.

    It has the answers that belong to `style.sections`, and every answer that could not be parsed.
    """
    if style.sections is not None:
        entries = [
            entry
            for entry in entries
            if isinstance(entry, UnparsedAnswer)
            or style.includes_section(*list_quantity_sections([entry.quantity]))
        ]
    result = next(entry.result for entry in entries if isinstance(entry, Grade))
    blocks: list[Block] = []
    if find_first_incorrect(entries) and style.detail != "brief":
        blocks.append(build_initial_summary(result, style))
    first_numbers: dict[Block, int] = {}  # by feedback paragraph, the first entry that has it
    for number, entry in enumerate(entries, 1):
        blocks.append(
            Heading(
                format_text(
                    "{number}. {answer}",
                    number=str(number),
                    answer=Span(format_entry(entry), "code"),
                ),
                3,
            )
        )
        feedback = (
            build_unparsed_blocks(entry)
            if isinstance(entry, UnparsedAnswer)
            else build_feedback_blocks(entry, style, medium=medium)
        )
        if (
            isinstance(entry, Grade)
            and entry.matches
            and first_numbers.setdefault(feedback[0], number) < number
        ):
            mistake_title = Span(f"{format_grade_title(entry)},", "strong")
            feedback[0] = Paragraph(
                format_text(
                    "{mistake} as in number {number}.",
                    mistake=mistake_title,
                    number=str(first_numbers[feedback[0]]),
                ),
                "warning",
            )
        blocks += feedback[: 1 if style.detail == "brief" else None]
    title = result.prepared.problem.title
    return Document(
        f"Your answers: {title}" if title else "Your answers",
        tuple(blocks),
        format_summary(entries),
    )


def build_unparsed_blocks(unparsed: UnparsedAnswer) -> list[Block]:
    """Return the parse error of `unparsed`, with its source excerpt if it has one."""
    reason, _, pointer = unparsed.reason.partition("\n")
    paragraph = Paragraph(
        format_text("{title} {reason}", title=Span(_UNPARSED_MESSAGE, "strong"), reason=reason),
        "warning",
    )
    return [paragraph, CodeBlock(pointer)] if pointer else [paragraph]


def serialize_grades(entries: GradedEntries, style: Style) -> dict[str, Any]:
    """Return the JSON object of `explainer check` for `entries`."""
    first_incorrect = find_first_incorrect(entries)
    return {
        "answers": [
            _serialize_unparsed(entry)
            if isinstance(entry, UnparsedAnswer)
            else _serialize_grade(entry, entries, style)
            for entry in entries
        ],
        "correct": all(entry.is_correct for entry in entries),
        "first_wrong": None if first_incorrect is None else entries.index(first_incorrect),
    }


def _serialize_unparsed(unparsed: UnparsedAnswer) -> dict[str, Any]:
    return {
        "quantity": str(unparsed.quantity or ""),
        "answer": format_entry(unparsed),
        "correct": False,
        "verdict": "unreadable",
        "mistake": None,
        "mistakes": [],
        "explanation": f"{_UNPARSED_MESSAGE} {unparsed.reason.splitlines()[0]}",
        "arithmetic": [],
    } | dict.fromkeys(("expected", "redo", "carried_from", "option"))


def _serialize_grade(grade: Grade, entries: GradedEntries, style: Style) -> dict[str, Any]:
    result, convention = grade.result, grade.origin.convention
    redo_quantity = find_quantity_to_redo(grade)
    equations = serialize_arithmetic([*lines for _, lines in iter_reconstructions(grade, style)])
    sentences = [f"{format_grade_title(grade)}.", format_inline(format_explanation(grade))]
    sentences += (
        [f"Yours arises as {equations[-1]['left']} = {equations[-1]['right']}."]
        if equations
        else []
    )
    sentences += [f"The line to redo is {redo_quantity}."] if redo_quantity else []
    formula = get_quantity_formula(result, grade.quantity) if grade.number is None else None
    value = grade.final_value
    if value is None and formula is None:
        value = get_quantity_value(result, grade.quantity)
    return {
        "quantity": str(grade.quantity),
        "answer": grade.answer.text,
        "correct": grade.is_correct,
        "verdict": grade.verdict,
        "mistake": grade.mistake,
        "mistakes": list(grade.mistakes),
        "explanation": " ".join(sentences),
        "expected": np.asarray(value).tolist() if formula is None else to_source(formula),
        "arithmetic": equations,
        "redo": redo_quantity and str(redo_quantity),
        "carried_from": grade.source and entries.index(grade.source),
        "option": convention and convention.format_options(result),
    }
