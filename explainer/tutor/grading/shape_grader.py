"""Grading of an answer whose shape is wrong, or whose operands have mismatched shapes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from sympy import Expr, Mul

from explainer.document import Text, format_text
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.symbolic.expressions import MatrixTranspose
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.rounded_array import RoundedArray
from explainer.tutor.answers.shape_checks import Misshapen, check_number_shape, fit_formula
from explainer.tutor.grading.formula_grader import grade_formula
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.number_grader import NumberGrader
from explainer.tutor.mistakes.array_edits import (
    ELEMENTWISE_PRODUCT,
    WRONG_TRANSPOSE,
    Edit,
    iter_edited_formulas,
)
from explainer.tutor.mistakes.array_rules import TRANSPOSED_RESULT, describe_replacement
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
from explainer.tutor.mistakes.search import WrongValue
from explainer.tutor.mistakes.simulated_run import SimulatedRun, get_source_step
lazy from explainer.pipeline.solve import TrainingResult

_ELEMENTWISE_OPERATOR = re.compile(r"[⊙∘*]|\\odot|\\circ")
_GENERAL_DESCRIPTIONS = {
    WRONG_TRANSPOSE: "A transpose is missing, or is on the wrong factor.",
    ELEMENTWISE_PRODUCT: "A matrix product and an entry-by-entry product are mixed up.",
}
_MAX_EDITED_FORMULAS = 2000
_MAX_GRADED_REPAIRS = 12


def grade_misshapen(
    result: TrainingResult, answer: Answer, side: Misshapen, earlier: Sequence[Grade]
) -> Grade:
    """Return a mistake if undoing one makes `side` right, and otherwise "unexplained"."""
    if isinstance(side.content, Expr):
        grade = _grade_repaired_formula(result, answer, side)
        return replace(grade or Grade(result, answer, "unexplained"), shape_mismatch=side.reason)
    grade = None
    if isinstance(side.content, RoundedArray):
        grade = grade_transposed_array(result, answer, side.content, earlier)
    grade = grade or Grade(result, answer, "unexplained")
    return replace(grade, number=side.content.value, shape_mismatch=side.reason)


def grade_transposed_array(
    result: TrainingResult, answer: Answer, array: RoundedArray, earlier: Sequence[Grade]
) -> Grade | None:
    """Return the mistake wrong-transpose if the transpose of `array` is explained, or else None."""
    shape = np.shape(get_quantity_value(result, answer.quantity))
    transposed = check_number_shape(array.transpose(), shape, accepts_row=False)
    if isinstance(transposed, Misshapen):
        return None
    grade = NumberGrader(result, answer, transposed, earlier).grade()
    if grade.verdict not in ("right", "carried", "mistake"):
        return None
    return replace(_add_mistakes(grade, [(WRONG_TRANSPOSE, TRANSPOSED_RESULT)]), number=array.value)


def _add_mistakes(grade: Grade, mistakes: Sequence[tuple[str, Text]]) -> Grade:
    """Return `grade`, which is that of a repaired answer, with the `mistakes` that were undone."""
    step = get_source_step(grade.quantity)
    rules = tuple(MistakeRule(mistake, description, ()) for mistake, description in mistakes)
    simulation = SimulatedRun(grade.result, (), range(step, step + 1))
    unchanged = WrongValue(grade.quantity, simulation, grade.number)
    matches = tuple(
        match._replace(
            simulation=replace(
                match.simulation, mistake_rules=(*rules, *match.simulation.mistake_rules)
            )
        )
        for match in grade.matches or (unchanged,)
    )
    return Grade(grade.result, grade.answer, "mistake", matches, source=grade.source)


def _grade_repaired_formula(
    result: TrainingResult, answer: Answer, side: Misshapen
) -> Grade | None:
    """Return the grade from the fewest edits that make `side` right, or leave one other mistake."""
    candidates = islice(_iter_repairs(side.content), _MAX_EDITED_FORMULAS)
    repairs = {
        formula: edits
        for edits, edited in reversed(list(candidates))
        if (formula := fit_formula(edited, side.target)) is not None
    }
    fallback = None
    for formula, edits in sorted(repairs.items(), key=lambda item: len(item[1]))[
        :_MAX_GRADED_REPAIRS
    ]:
        grade = grade_formula(result, answer, formula, ())
        mistakes = _describe_edits(edits, side, answer.text)
        if grade.is_correct:
            return _add_mistakes(grade, mistakes)
        if len(edits) == 1 and grade.matches and mistakes[0][0] not in grade.mistakes:
            fallback = fallback or _add_mistakes(grade, mistakes)
    return fallback


def _iter_repairs(formula: Expr) -> Iterator[tuple[tuple[Edit, ...], Expr]]:
    """Yield `formula` transposed, then with one edit, then with two."""
    transposed = MatrixTranspose(formula)
    yield (Edit(WRONG_TRANSPOSE, formula, transposed),), transposed
    yield from (((edit,), edited) for edit, edited in iter_edited_formulas(formula))
    for first_edit, edited in iter_edited_formulas(formula):
        yield from (((first_edit, edit), twice) for edit, twice in iter_edited_formulas(edited))


def _describe_edits(edits: Sequence[Edit], side: Misshapen, text: str) -> list[tuple[str, Text]]:
    """Return the id and the description of each mistake that `edits` undo in the answer `text`."""
    if (
        len(edits) == 2
        and edits[0].after == edits[1].before
        and edits[0].mistake == edits[1].mistake
    ):
        edits = [edits[1]._replace(before=edits[0].before)]
    descriptions = []
    for mistake, typed, expected in edits:
        if expected == MatrixTranspose(typed):
            descriptions.append((mistake, TRANSPOSED_RESULT))
        elif isinstance(typed, Mul) and not _ELEMENTWISE_OPERATOR.search(text):
            # Two vectors side by side parse as an elementwise product, though none was written.
            descriptions.append((WRONG_TRANSPOSE, _describe_product(expected, side)))
        elif side.target.component is None and len(edits) == 1:
            descriptions.append((mistake, describe_replacement(typed, expected)))
        else:
            descriptions.append((mistake, (_GENERAL_DESCRIPTIONS[mistake],)))
    return list(dict.fromkeys(descriptions))


def _describe_product(expected: Expr, side: Misshapen) -> Text:
    if side.target.component is not None:  # X and θ are expanded into their entries
        return (_GENERAL_DESCRIPTIONS[WRONG_TRANSPOSE],)
    return format_text("The product needs a transpose, as in {}.", strip_row_index(expected))
