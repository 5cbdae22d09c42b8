"""The grades of a gradient function as a Document and as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explainer.document import (
    Block,
    CodeBlock,
    Document,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Role,
    Span,
    Style,
    Text,
    format_text,
    join_texts,
)
from explainer.printing.inline import format_inline
from explainer.quantities.registry import QuantityId
from explainer.reports.formatting import format_number_or_array
from explainer.symbolic.expressions import Diff
from explainer.symbolic.model.definition import COST
from explainer.text_format import format_truncated_list
from explainer.tutor.code_check.grader import CodeGrade
from explainer.tutor.grading.hints import build_solution_blocks
from explainer.tutor.mistakes.search import MISTAKES
lazy from explainer.pipeline.solve import TrainingResult

_TITLES = {"right": "Right", "unexplained": "Not right", "unreadable": "No gradient"}
_MAX_DETAILED_COUNT = 4  # wrong parameters whose numbers and formula are shown


def _format_title(grade: CodeGrade) -> str:
    titles = (
        " and ".join(MISTAKES[rule.mistake].title.lower() for rule in rules)
        for rules in grade.matches
    )
    return ", or ".join(titles).capitalize() or _TITLES[grade.verdict]


def _format_explanation(grade: CodeGrade) -> Text:
    if grade.is_correct:
        return format_text("It agrees with the derived gradient at every point tried.")
    sentences: list[Text] = [(grade.reason.removesuffix(".") + ".",)] if grade.reason else []
    for index, rules in enumerate(grade.matches):
        template = "{}" if len(grade.matches) == 1 else "Or: {}" if index else "Either: {}"
        sentences.append(format_text(template, join_texts(rule.description for rule in rules)))
    if len(grade.matches) == 1:
        sentences += [(MISTAKES[mistake].advice,) for mistake in grade.mistakes]
    if grade.line and "wrong-broadcast" in grade.mistakes:
        sentences.append(format_text("That is in line {}.", str(grade.line.number)))
    if grade.actual is not None and not np.isfinite(grade.actual).all():
        sentences.append(format_text("It holds nan or inf where the gradient is finite."))
    return join_texts(sentences or [format_text("None of the usual mistakes gives these numbers.")])


def _format_summary(grades: Sequence[CodeGrade]) -> Text:
    wrong_names = [
        grade.parameter.name for grade in grades if grade.parameter and not grade.is_correct
    ]
    if grades[0].parameter is None:
        return format_text("The function gave no gradient to compare.")
    if not wrong_names:
        return format_text("The gradient is right for every parameter.")
    return format_text("The gradient is wrong for {}.", format_truncated_list(wrong_names))


def build_code_document(
    result: TrainingResult, grades: Sequence[CodeGrade], style: Style
) -> Document:
    """Return the feedback on `grades`. Parameters with the same feedback share a heading."""
    groups: dict[tuple[str, Text], list[CodeGrade]] = {}
    for grade in sorted(grades, key=lambda grade: grade.is_correct):
        groups.setdefault((_format_title(grade), _format_explanation(grade)), []).append(grade)
    blocks: list[Block] = []
    for index, ((title, explanation), members) in enumerate(groups.items()):
        grade = members[0]
        if names := [member.parameter.name for member in members if member.parameter]:
            blocks.append(Heading((format_truncated_list(names),), 3))
        summary = format_text("{} {}", Span(f"{title}.", "strong"), explanation)
        blocks.append(Paragraph(summary, "good" if grade.is_correct else "warning"))
        if grade.line and grade.line.text:
            blocks.append(CodeBlock(grade.line.text, "python"))
        if grade.point is not None and style.detail != "brief" and index < _MAX_DETAILED_COUNT:
            blocks += _build_comparison_blocks(result, grade, style)
    return Document("Your gradient function", tuple(blocks), _format_summary(grades))


def _build_comparison_blocks(result: TrainingResult, grade: CodeGrade, style: Style) -> list[Block]:
    assert grade.parameter is not None
    lines = tuple(
        EquationLine(
            Diff(COST, grade.parameter),
            (format_number_or_array(value, Role.PLAIN, style),),
            (label,),
        )
        for label, value in (("Yours.", grade.actual), ("Derived.", grade.expected))
    )
    blocks: list[Block] = [Paragraph(format_text("At one of the points tried:")), Equations(lines)]
    if style.detail == "full":
        return [
            *blocks,
            *build_solution_blocks(result, QuantityId("gradient", grade.parameter.name)),
        ]
    return blocks


def serialize_code_grades(grades: Sequence[CodeGrade]) -> dict[str, Any]:
    """Return the JSON object of `grades`, with `actual` and `expected` at the flat `point`."""
    answers = [
        {
            "quantity": f"gradient.{grade.parameter.name}" if grade.parameter else "gradient",
            "correct": grade.is_correct,
            "verdict": grade.verdict,
            "mistake": next(iter(grade.mistakes), None),
            "mistakes": grade.mistakes,
            "explanation": f"{_format_title(grade)}. {format_inline(_format_explanation(grade))}",
            "line": grade.line and grade.line.number,
            "actual": grade.actual,
            "expected": grade.expected,
            "point": grade.point,
        }
        for grade in grades
    ]
    wrong_indices = [index for index, grade in enumerate(grades) if not grade.is_correct]
    return {
        "answers": answers,
        "correct": not wrong_indices,
        "first_wrong": next(iter(wrong_indices), None),
    }
