"""Entry points for grading one answer or a whole submission against a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sympy import Expr

from explainer.errors import InputError
from explainer.quantities.graph_nodes import find_move, to_node_quantity
from explainer.quantities.registry import NODE_KINDS, QuantityId, get_quantity_registry
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.symbolic.expressions import ONE, mul
from explainer.tutor.answers.answer import Answer, Side, parse_answer
from explainer.tutor.answers.name_resolution import is_true_value
from explainer.tutor.answers.parser import Entry, UnparsedAnswer
from explainer.tutor.answers.rounded_array import RoundedArray, RoundedValue
from explainer.tutor.answers.shape_checks import Misshapen
from explainer.tutor.grading.formula_grader import grade_formula, is_question_repeated
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.number_grader import NumberGrader
from explainer.tutor.grading.shape_grader import grade_misshapen, grade_transposed_array
lazy from explainer.pipeline.solve import TrainingResult

# The order in which quantity kinds are computed within a step.
_EVALUATION_ORDER = (
    "state",
    "parameter",
    "value",
    "prediction",
    "error",
    "term",
    "likelihood",
    "log-likelihood",
    "sum",
    "cost",
    "adjoint",
    "gradient",
    "hessian",
    "direction",
    "learning-rate",
)


def grade_response(
    result: TrainingResult, quantity: QuantityId | str, text: str, earlier: Sequence[Grade] = ()
) -> Grade:
    """Return the grade of `text` for `quantity`. Raise InputError if it cannot be parsed."""
    if isinstance(quantity, str):
        quantity = parse_quantity(result.prepared, quantity, result.run.last_step)
    return grade_answer(result, parse_answer(result, quantity, text), earlier)


def make_given_grades(result: TrainingResult, numbers: Mapping[QuantityId, Any]) -> list[Grade]:
    """Return the displayed `numbers` as correct grades, which an answer may be computed from."""
    return [
        Grade(result, Answer(quantity, str(number), ()), "right", number=number)
        for quantity, number in numbers.items()
    ]


def grade_submission(
    result: TrainingResult, entries: Sequence[Entry]
) -> list[Grade | UnparsedAnswer]:
    """Return `grade_entries(result, entries)`. Raise InputError if no entry was parsed."""
    if not entries:
        name = result.prepared.model.parameters[-1].name
        raise InputError(f'There is no answer to check. Give one such as "{name}@1 = 0.767".')
    if isinstance(entries[0], UnparsedAnswer) and all(
        isinstance(entry, UnparsedAnswer) for entry in entries
    ):
        raise InputError(entries[0].reason)
    return grade_entries(result, entries)


def grade_entries(result: TrainingResult, entries: Sequence[Entry]) -> list[Grade | UnparsedAnswer]:
    """Return the grades in the order of `entries`, with unparsed entries unchanged.

    Answers are graded in evaluation order, so each may depend on any that is computed before it.
    """
    grades: dict[int, Grade] = {}
    answers = {index: entry for index, entry in enumerate(entries) if isinstance(entry, Answer)}
    confirmed = [answer for answer in answers.values() if is_true_value(result, answer)]
    has_nodes = any(answer.quantity.kind in NODE_KINDS for answer in answers.values())
    for index in sorted(
        answers, key=lambda index: _get_evaluation_rank(result, answers[index].quantity, has_nodes)
    ):
        is_continued = index + 1 in answers and answers[index + 1].is_continuation
        earlier = list(grades.values())
        grades[index] = grade_answer(result, answers[index], earlier, confirmed, is_continued)
    return [
        entry if isinstance(entry, UnparsedAnswer) else grades[index]
        for index, entry in enumerate(entries)
    ]


def find_first_incorrect(grades: Sequence[Grade | UnparsedAnswer]) -> Grade | None:
    """Return the first incorrect grade in evaluation order, or None. "coarse" grades rank last."""
    incorrect = (grade for grade in grades if isinstance(grade, Grade) and not grade.is_correct)
    has_nodes = any(
        isinstance(grade, Grade) and grade.quantity.kind in NODE_KINDS for grade in grades
    )
    return min(
        incorrect,
        key=lambda grade: (
            grade.verdict == "coarse",
            _get_evaluation_rank(grade.result, grade.quantity, has_nodes),
        ),
        default=None,
    )


def _get_evaluation_rank(
    result: TrainingResult, quantity: QuantityId, has_nodes: bool
) -> tuple[int, int, int]:
    """Return the sort key of `quantity`. With `has_nodes`, the graph orders those that it has."""
    if quantity.step is None:
        return -1, quantity.kind == "data", 0
    if has_nodes and (node := to_node_quantity(result.prepared, quantity)):
        index, is_backward = find_move(result.prepared, node)[1]
        kind_rank = _EVALUATION_ORDER.index("adjoint" if is_backward else "value")
        return quantity.step, kind_rank, -index if is_backward else index
    kind_rank = _EVALUATION_ORDER.index(quantity.kind) if quantity.kind in _EVALUATION_ORDER else 0
    if quantity.kind != "adjoint":
        return quantity.step, kind_rank, 0
    registry = get_quantity_registry(result.prepared)
    name = registry.split_entry(quantity)[0].name
    return quantity.step, kind_rank, -list(registry.adjoints.variables).index(name)


def grade_answer(
    result: TrainingResult,
    answer: Answer,
    earlier: Sequence[Grade] = (),
    confirmed: Sequence[Answer] = (),
    is_continued: bool = False,
) -> Grade:
    """Return the grade of the first incorrect side of `answer`, or else of its last numeric side.

    Later answers are computed from the last number. `confirmed` holds the submission's numeric
    answers that match their true values. `is_continued` is True if the next line continues this
    derivation.
    """
    grades = [_grade_side(result, answer, side, earlier, confirmed) for side in answer.sides]
    last_grade = next((grade for grade in reversed(grades) if grade.number is not None), grades[-1])
    if (incorrect := next((grade for grade in grades if not grade.is_correct), None)) is None:
        if not is_continued and is_question_repeated(result, answer):
            return Grade(result, answer, "unexplained", remark="repeats-question")
        return last_grade
    is_calculation_error = incorrect is not grades[0] and incorrect.number is not None
    if is_calculation_error and incorrect.verdict == "unexplained" and not incorrect.remark:
        incorrect = replace(incorrect, remark="worked-out")
    if incorrect.has_usable_number and last_grade.has_usable_number:
        return replace(incorrect, number=last_grade.number)
    return incorrect


def _grade_with_row_average(
    result: TrainingResult, answer: Answer, side: RoundedValue | Expr, earlier: Sequence[Grade]
) -> Grade | None:
    """Return the grade of an adjoint that includes the cost's 1/m, if that explains it best.

    The derivation of a model for all the rows prints ∂J/∂Z in that form, so it is right too.
    """
    if answer.quantity.kind != "adjoint":
        return None
    if (scale := get_quantity_registry(result.prepared).adjoints.scale) == ONE:
        return None
    if not isinstance(side, RoundedValue):
        grade = grade_formula(result, answer, mul(scale, side), earlier)
        return grade if grade.is_correct else None
    row_count = get_quantity_value(result, QuantityId("batch-rows", step=answer.quantity.step))
    graders = [
        NumberGrader(result, answer, number, earlier) for number in (side, side.multiply(row_count))
    ]
    for method in (NumberGrader.grade_correct_method, NumberGrader.grade_common_mistake):
        if match := next(filter(None, map(method, graders)), None):
            return match
    return None


def _grade_side(
    result: TrainingResult,
    answer: Answer,
    side: Side,
    earlier: Sequence[Grade],
    confirmed: Sequence[Answer],
) -> Grade:
    if isinstance(side, Misshapen):
        return grade_misshapen(result, answer, side, earlier)
    if grade := _grade_with_row_average(result, answer, side, earlier):
        return grade
    if not isinstance(side, RoundedValue):
        return grade_formula(result, answer, side, earlier)
    grade = NumberGrader(result, answer, side, earlier, confirmed).grade()
    if grade.verdict == "unexplained" and isinstance(side, RoundedArray) and side.shape[1:]:
        return grade_transposed_array(result, answer, side, earlier) or grade
    return grade
