"""Exercises that ask for a quantity of a run, as a number or as a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sympy import Expr

from explainer.document import Block, Role, Style, Text, format_text
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.printing.number_format import choose_literal_digits, format_decimal
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import (
    format_quantity_label,
    get_quantity_formula,
    get_quantity_symbol,
    get_quantity_value,
)
from explainer.symbolic.expressions import substitute_nodes
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.exercise import ChoiceField, ExerciseKind, Feedback, NumberField
from explainer.tutor.mistakes.search import WrongValue
lazy from explainer.tutor.exercises import formula_fields, number_fields
lazy from explainer.tutor.grading.feedback import build_feedback_blocks
lazy from explainer.tutor.grading.given_values import (
    GivenValues,
    build_given_values,
    build_problem_summary,
)
lazy from explainer.tutor.grading.grade import Grade
lazy from explainer.tutor.grading.grader import grade_response, make_given_grades
lazy from explainer.tutor.grading.hints import Hint, build_hints, build_solution_blocks

_SOLUTION_DIGITS = 8
_NUMBER_PLACEHOLDERS = (
    "a number, such as -1.25 or 7/3",
    "a vector, such as [1, -2.5]",
    "a matrix, row by row, such as [[1, 2], [3, 4]]",
)


@dataclass(frozen=True, eq=False)
class QuantityExercise:
    """The parts that number and formula exercises share. Each is computed on first use."""

    result: TrainingResult
    quantity: QuantityId
    style: Style

    choices: ClassVar[Sequence[Text]] = ()

    @cached_property
    def hints(self) -> Sequence[Hint]:
        """Three hints, none of which contains the solution."""
        return build_hints(self.result, self.quantity, self.style)

    @cached_property
    def worked_solution(self) -> Sequence[Block]:
        """The lines that lead to the solution."""
        return build_solution_blocks(self.result, self.quantity, self.style)

    def compute_grade(self, response: str, earlier_grades: Sequence[Grade] = ()) -> Grade:
        """Return the grade of `response`, for a caller that builds its own feedback."""
        return grade_response(self.result, self.quantity, response, earlier_grades)


@dataclass(frozen=True, eq=False)
class NumberExercise(QuantityExercise):
    """Asks for the value of `quantity`."""

    wrong_values: Mapping[str, WrongValue] = field(default_factory=dict)  # by mistake id

    kind: ClassVar[ExerciseKind] = "number"

    @property
    def placeholder(self) -> str:
        """An example of a response with as many axes as the value."""
        return _NUMBER_PLACEHOLDERS[np.ndim(self.value)]

    @cached_property
    def value(self) -> Any:
        """The correct float or array, unrounded."""
        return get_quantity_value(self.result, self.quantity)

    @cached_property
    def _given_values(self) -> GivenValues:
        return build_given_values(self.result, self.quantity, self.style)

    @property
    def givens(self) -> Sequence[Block]:
        """The problem, and the numbers that the value is computed from."""
        return self._given_values.blocks

    @cached_property
    def prompt(self) -> Text:
        """The question, which names the quantity in words."""
        return format_text("What is {}?", format_quantity_label(self.result, self.quantity))

    @property
    def solution(self) -> str:
        """The value as a decimal, or as a nested list of decimals."""
        return format_number_response(self.value)

    def grade(self, response: str) -> Feedback:
        """Return the feedback on `response`, which may be computed from the rounded `givens`."""
        return self.grade_from_givens(response, self._given_values.numbers)

    def grade_from_givens(self, response: str, numbers: Mapping[QuantityId, Any]) -> Feedback:
        """Return the feedback on `response`, which may be computed from the rounded `numbers`."""
        grade = self.compute_grade(response, make_given_grades(self.result, numbers))
        if grade.number is None:
            raise InputError("That is a formula. Put the numbers in, and give the result.")
        blocks = tuple(build_feedback_blocks(grade, self.style, reveal_solution=False))
        blocks = blocks[:1] if grade.is_correct else blocks
        return Feedback(grade.is_correct, blocks, grade.verdict != "coarse", grade.likely_mistakes)

    def build_answer_fields(self) -> tuple[NumberField, ...]:
        """Return one field for each entry of the value, in row-major order."""
        return number_fields.build_quantity_fields(self.result, self.quantity, self.style)


class FormulaExercise(QuantityExercise):
    """Asks for the formula of `quantity`, which has no step."""

    kind: ClassVar[ExerciseKind] = "formula"

    @cached_property
    def formula(self) -> Expr:
        """The correct formula, with the δs of a backward pass expanded."""
        formula = get_quantity_formula(self.result, self.quantity)
        for variable, definition in reversed(self.result.prepared.derivation.definitions.items()):
            formula = substitute_nodes(formula, {variable: definition})
        return formula

    @cached_property
    def givens(self) -> Sequence[Block]:
        """The model and the cost."""
        return (build_problem_summary(self.result),)

    @cached_property
    def prompt(self) -> Text:
        """The question, which names the quantity by its symbol."""
        return format_text(
            "What is {}, as a finished formula?", get_quantity_symbol(self.result, self.quantity)
        )

    @property
    def placeholder(self) -> str:
        """Some of the names that the formula may use."""
        return format_formula_placeholder(self.result, has_sums=True)

    @property
    def solution(self) -> str:
        """The formula in the formula language."""
        return to_source(self.formula)

    def grade(self, response: str) -> Feedback:
        """Return the feedback on `response`. Any equal formula without a derivative is correct."""
        grade = self.compute_grade(response)
        if grade.remark == "unfinished":
            raise InputError("True so far, but it still holds a derivative. Take that one too.")
        blocks = tuple(build_feedback_blocks(grade, self.style, reveal_solution=False))
        return Feedback(grade.is_correct, blocks, mistakes=grade.likely_mistakes)

    def build_answer_fields(self) -> tuple[ChoiceField]:
        """Return a choice among the correct formula and faulty ones."""
        distractors = formula_fields.iter_faulty_formulas(self.result, self.quantity, self.formula)
        return (formula_fields.build_formula_field(self.result, self.formula, distractors),)


def format_number_response(value: Any) -> str:
    """Return `value` as a response with enough digits to be graded as correct."""
    if np.ndim(value):
        return f"[{', '.join(map(format_number_response, value))}]"
    value = float(value)
    return format_decimal(value, choose_literal_digits(value, _SOLUTION_DIGITS))


def format_formula_placeholder(result: TrainingResult, has_sums: bool) -> str:
    """Return a placeholder that lists names of the model, and sums over rows if `has_sums`."""
    model = result.prepared.model
    inputs = [x for x in (*model.definitions, *model.fixed) if x.role is not Role.INTERMEDIATE]
    inputs = inputs[:2] if model.has_arrays else list(model.inputs)[:2]
    variables = [*model.parameters[:2], *inputs, *list(model.definitions)[-2:]]
    names = [*dict.fromkeys(variable.name for variable in (*variables, *list(model.targets)[:1]))]
    if has_sums and model.targets:
        names += ["m", "sum(...)"]
    return f"a formula in {', '.join(names)}"
