"""The exercise for a `formula` question."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from sympy import Expr

from explainer.course.answer_normalization import normalize_formula_answer
from explainer.course.exercises.exercise import FreeResponseExercise, LessonFeedback
from explainer.course.lesson import AnticipatedAnswer
from explainer.document import Text
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.reports.step.quantity_lookup import get_quantity_formula
from explainer.reports.step.quantity_parser import is_formula
from explainer.symbolic.expressions import Diff, Variable
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.exercise import (
    INCORRECT_FEEDBACK,
    ChoiceField,
)
from explainer.tutor.grading.hints import Hint
lazy from explainer.tutor.answers.answer import get_formula_shape, parse_answer_formula
lazy from explainer.tutor.answers.formula_comparison import SampledFormula
lazy from explainer.tutor.exercises import formula_fields
lazy from explainer.tutor.exercises.quantity import (
    FormulaExercise,
)
lazy from explainer.tutor.mistakes.array_edits import find_shape


class LessonFormulaExercise(FreeResponseExercise):
    """A `formula` question."""

    placeholder = "a formula, then enter"

    @cached_property
    def _exercise(self) -> FormulaExercise:
        match = self._find_quantity()
        if not match or not is_formula(match[1]) or get_quantity_formula(*match) is None:
            message = "Name a formula, with no @: prediction, cost or gradient.w"
            raise self._answer_source.build_error(message)
        return FormulaExercise(*match, self.style)

    @property
    def solution(self) -> str:
        return self._exercise.solution

    def build_answer_fields(self) -> tuple[ChoiceField]:
        """Return a choice among the correct formula, the author's wrong ones and faulty ones."""
        result, expected = self._exercise.result, self._exercise.formula
        anticipated = (
            (formula, INCORRECT_FEEDBACK)
            for item in self.question.anticipated_answers
            if find_shape(formula := self._parse_formula(item.answer.text)) == find_shape(expected)
        )

        def grade_distractor(formula: Expr) -> LessonFeedback:
            match = self._find_anticipated_answer(formula)  # its reply needs no search for mistakes
            return (
                self._build_incorrect_feedback(match, None)
                if match
                else self.grade(to_source(formula))
            )

        faulty = formula_fields.iter_faulty_formulas(result, self._exercise.quantity, expected)
        return (
            formula_fields.build_formula_field(
                result,
                expected,
                chain(anticipated, faulty),
                self.solution_feedback,
                grade_distractor,
            ),
        )

    def _format_solution(self) -> Text:
        return (strip_row_index(self._exercise.formula),)

    def _generate_hints(self) -> Sequence[Hint]:
        return self._exercise.hints

    def _list_interpretations(self, response: str) -> list[str]:
        return normalize_formula_answer(response)

    def is_correct(self, response: str) -> bool:
        """Return whether `grade` accepts `response`, without its search for mistakes."""
        formula = self._parse_formula(self._list_interpretations(response)[0])
        is_equivalent = self._is_equivalent(formula, self._parse_formula(self.solution))
        return is_equivalent and super().is_correct(response)

    def _grade_interpretation(self, response: str) -> LessonFeedback:
        exercise, formula = self._exercise, self._parse_formula(response)
        if not formula.free_symbols and exercise.quantity.kind != "gradient":
            text = "That is a number. We want a formula, with names in it."
            return self._build_feedback(False, (text,))
        grade = exercise.compute_grade(response)
        is_bare_name = isinstance(formula, Variable) and not isinstance(exercise.formula, Variable)
        if grade.is_correct and (is_bare_name or formula.has(Diff)):
            text = "That is true, but it is not worked out yet. Write it in full."
            return self._build_feedback(False, (text,))
        if grade.is_correct:
            return self._build_feedback(True, self._format_sources(self.question.then))
        return self._build_incorrect_feedback(self._find_anticipated_answer(formula), grade)

    def _find_anticipated_answer(self, formula: Expr) -> AnticipatedAnswer | None:
        matches = (
            anticipated
            for anticipated in self.question.anticipated_answers
            if self._is_equivalent(formula, self._parse_formula(anticipated.answer.text))
        )
        return next(matches, None)

    def _parse_formula(self, text: str) -> Expr:
        """Return `text` as the grader parses it: for an array, sums are over the rows only."""
        result, quantity = self._exercise.result, self._exercise.quantity
        return parse_answer_formula(result, text, get_formula_shape(result, quantity))

    def _is_equivalent(self, first: Expr, second: Expr) -> bool:
        """Return whether the formulas have the same valid shape and the same values."""
        if (shape := find_shape(first)) is None or shape != find_shape(second):
            return False
        result = self._exercise.result
        return SampledFormula(result, first).is_equivalent(SampledFormula(result, second))
