"""The exercise for a `number` question."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from explainer.course.answer_normalization import normalize_number_answer
from explainer.course.exercises.exercise import FreeResponseExercise, LessonFeedback
from explainer.course.value_resolution import contains_quantity
from explainer.document import Text
from explainer.errors import InputError
from explainer.printing.number_format import is_short_decimal
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_formula
from explainer.tutor.exercises.exercise import (
    NumberField,
)
from explainer.tutor.grading.hints import Hint
lazy from explainer.tutor.answers.answer import parse_answer
lazy from explainer.tutor.answers.rounded_number import RoundedNumber, parse_rounded_numbers
lazy from explainer.tutor.exercises import number_fields
lazy from explainer.tutor.exercises.quantity import (
    NumberExercise,
    format_number_response,
)
lazy from explainer.tutor.grading.grade import Grade

_PROPAGATED_ROUNDING_TOLERANCE = 5e-4  # relative error from using a page's rounded values
_COARSE_ANSWER_TOLERANCE = 0.15  # relative; excludes 1 for 0.5, although 0.5 rounds to 1


class LessonNumberExercise(FreeResponseExercise):
    """A `number` question. Its answer is a quantity, or an expression in quantities."""

    placeholder = "a number or calculation, then enter"

    @cached_property
    def _exercise(self) -> NumberExercise | None:
        match = self._find_quantity()
        return NumberExercise(*match, self.style) if match else None

    @cached_property
    def _expected(self) -> float:
        source = self._answer_source
        with source.locate_errors():
            if not contains_quantity(source.text):
                raise InputError("Name a quantity, such as cost@0, instead of a literal number.")
            self.renderer.render_number(source.text)
            return self.resolver.evaluate(source.text)

    @property
    def solution(self) -> str:
        return format_number_response(self._expected)

    def build_answer_fields(self) -> tuple[NumberField]:
        """Return the field, with the feedback that `grade` gives in each of its intervals."""
        anticipated = [
            self.resolver.evaluate(item.answer.text) for item in self.question.anticipated_answers
        ]
        (field,) = (
            self._exercise.build_answer_fields()
            if self._exercise
            else (number_fields.build_number_field(self._expected),)
        )

        def grade_value(value: float) -> LessonFeedback:
            response = format_number_response(value)
            if value in anticipated and not math.isclose(value, self._expected, rel_tol=0.5):
                # The author's reply needs no search for mistakes.
                return self._explain_incorrect_number(parse_rounded_numbers(response), None)
            return self.grade(response)

        field = number_fields.regrade_number_field(
            field, [*anticipated, -self._expected], grade_value
        )
        return (replace(field, default_feedback=self._build_feedback(False, ())),)

    def _format_solution(self) -> Text:
        return (self.renderer.render_number(self._answer_source.text),)

    def _generate_hints(self) -> Sequence[Hint]:
        exercise = self._exercise
        if exercise is None or get_quantity_formula(exercise.result, exercise.quantity) is None:
            return ()
        return exercise.hints

    def _list_interpretations(self, response: str) -> list[str]:
        return normalize_number_answer(response)

    def _grade_interpretation(self, response: str) -> LessonFeedback:
        numbers = parse_rounded_numbers(response) or [self._evaluate_calculation(response)]
        grade = self._exercise.compute_grade(response) if self._exercise else None
        has_match = any(_matches_value(number, self._expected) for number in numbers)
        if grade.is_correct if grade else has_match:
            return self._build_feedback(True, self._format_sources(self.question.then))
        return self._explain_incorrect_number(numbers, grade)

    def _explain_incorrect_number(
        self, numbers: Sequence[RoundedNumber], grade: Grade | None
    ) -> LessonFeedback:
        is_near = any(_is_near(number, self._expected) for number in numbers)
        matches = [
            anticipated
            for anticipated in self.question.anticipated_answers
            for incorrect_value in [self.resolver.evaluate(anticipated.answer.text)]
            if any(
                _matches_value(number, incorrect_value)
                or (_is_near(number, incorrect_value) and not is_near)
                for number in numbers
            )
        ]
        if is_near and not matches:
            text = "That is close. Give three digits or more, as in 0.123 or 45.6."
            return self._build_feedback(False, (text,))
        is_negated = any(_is_near(number, -self._expected) for number in numbers)
        default_text = ("That is the right size. Check its sign.",) * is_negated
        return self._build_incorrect_feedback(next(iter(matches), None), grade, default_text)

    def _evaluate_calculation(self, response: str) -> RoundedNumber:
        quantity = QuantityId("cost", step=0)
        try:
            (number,) = parse_answer(self.resolver.get_result(), quantity, response).sides
        except InputError:
            number = None
        if not isinstance(number, RoundedNumber):
            raise InputError("Type a number, such as 12.5, or a calculation, such as 3*4 + 1.")
        return number


def _is_near(number: RoundedNumber, expected: float) -> bool:
    return number.matches(expected) and math.isclose(
        number.value, expected, rel_tol=_COARSE_ANSWER_TOLERANCE
    )


def _matches_value(number: RoundedNumber, expected: float) -> bool:
    is_within_tolerance = not is_short_decimal(expected) and math.isclose(
        number.value, expected, rel_tol=_PROPAGATED_ROUNDING_TOLERANCE
    )
    return is_within_tolerance or number.matches_significantly(expected)
