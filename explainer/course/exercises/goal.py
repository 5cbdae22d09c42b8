"""Goal exercises, in which each response changes the problem and retrains it."""

from functools import cached_property
from typing import Any

import numpy as np

from explainer.course.answer_normalization import normalize_option_answer
from explainer.course.exercises.exercise import LessonExercise, LessonFeedback
from explainer.course.value_resolution import ValueResolver
from explainer.dataset.unscaling import to_original_units
from explainer.document import Span, Text, format_text, join_texts
from explainer.errors import InputError
from explainer.names import format_suggestion
from explainer.pipeline.branching import to_parameter_dict
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import make_number
from explainer.problem.options import FIELDS, format_option_value, parse_option, suggest_key
from explainer.symbolic.expressions import Variable
lazy from explainer.diagnostics.outcome import FAILED_OUTCOMES

_FILE_KEYS = ("data", "table")


class GoalExercise(LessonExercise):
    """A `goal` question. The learner sets one problem key, or else the initial parameters."""

    placeholder = "a value, then enter"
    is_open_ended = True

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"{self.key} ="

    @cached_property
    def key(self) -> str:
        """The problem key that a response sets."""
        if (change := self.question.change) is None:
            return "start"
        if change.text not in FIELDS or change.text in _FILE_KEYS:
            close_match = None if change.text in FIELDS else suggest_key(change.text)
            advice = format_suggestion(close_match, "Name one such as rate, steps or l2.")
            raise change.build_error(f"A goal cannot change {change.text}. {advice}")
        return change.text

    @property
    def solution(self) -> str:
        """The author's solution, or else the optimal parameters."""
        if self.question.solution:
            return self.question.solution.text
        result = self.resolver.get_result()
        optimal_parameters = result.optimum and to_original_units(
            result.prepared, result.optimum.parameters
        )
        if optimal_parameters is None:
            raise self.question.prompt.build_error("No minimum was found. Add a solution: w=1, b=2")
        return self.format_response(optimal_parameters)

    def _format_solution(self) -> Text:
        value = parse_option(self.key, self.solution)
        if not isinstance(value, dict):
            key = Span(self.key, "code")
            return format_text("{key} = {value}", key=key, value=format_option_value(value))
        assignments = [
            format_text(
                "{name} = {value}",
                name=Variable(name),
                value=build_number_matrix(number) if np.ndim(number) else make_number(number),
            )
            for name, number in value.items()
        ]
        return join_texts(assignments, ", ")

    def format_response(self, parameters: Any) -> str:
        """Return `parameters`, in original units, as a value of the `start` key."""
        return format_option_value(
            to_parameter_dict(self.resolver.get_result().prepared, parameters)
        )

    def grade(self, response: str) -> LessonFeedback:
        """Return the feedback on the run with `key` set to `response`."""
        changes = {"scale": "none", "steps": 0, "rate": 1}
        if self.question.change:
            changes, response = {}, normalize_option_answer(response.removeprefix(self.key))
        try:
            resolver = self.resolver.with_changes(changes | {self.key: response})
        except InputError as error:  # name the key, since the learner typed no --option
            raise InputError(str(error).replace(f"--{self.key}", self.key)) from None
        return self.grade_condition(resolver)

    def grade_condition(self, resolver: ValueResolver) -> LessonFeedback:
        """Return the feedback on whether the goal's condition is true under `resolver`."""
        question = self.question
        assert question.answer is not None
        try:
            is_met = resolver.evaluate_condition(question.answer.text)
            replies = (
                anticipated.reply
                for anticipated in question.anticipated_answers
                if resolver.evaluate_condition(anticipated.answer.text)
            )
            source = question.then if is_met else next(replies, None)
            return self._build_feedback(
                is_met, self._format_sources(source, resolver=resolver), resolver
            )
        except InputError:
            if resolver.get_result().outcome not in FAILED_OUTCOMES:
                raise
            explanation = ("With that setting, the run breaks down.",)
            return self._build_feedback(False, explanation, resolver)
