"""The exercise for a `choice` or `predict` question."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from explainer.course.exercises.exercise import LessonExercise, LessonFeedback
from explainer.document import Paragraph, Text
from explainer.tutor.exercises.choice import ChoiceExercise
from explainer.tutor.exercises.exercise import (
    ChoiceField,
)
from explainer.tutor.grading.hints import Hint


class LessonChoiceExercise(LessonExercise):
    """A `choice` or `predict` question."""

    @cached_property
    def _exercise(self) -> ChoiceExercise[LessonFeedback]:
        question, choice_feedback = self.question, []
        for choice in question.choices:
            # A prediction is made once, so the conclusion follows any choice.
            conclusion = question.then if choice.is_correct or self.kind == "predict" else None
            explanation = self._format_sources(choice.reply, conclusion)
            feedback = self._build_feedback(choice.is_correct, explanation)
            mistakes = () if choice.is_correct else choice.mistakes
            choice_feedback.append(replace(feedback, mistakes=mistakes))
        return ChoiceExercise(self.prompt, self.choices, choice_feedback)

    @property
    def solution(self) -> str:
        return self._exercise.solution

    def grade(self, response: str) -> LessonFeedback:
        return self._exercise.grade(response)

    def build_answer_fields(self) -> tuple[ChoiceField]:
        return self._exercise.build_answer_fields()

    def _format_solution(self) -> Text:
        return self.choices[int(self.solution) - 1]

    def _generate_hints(self) -> Sequence[Hint]:
        incorrect_numbers = [
            number
            for number, choice in enumerate(self.question.choices, 1)
            if not choice.is_correct
        ]
        if len(incorrect_numbers) < 2:
            return ()
        return [Hint("", (Paragraph((f"You can rule out number {incorrect_numbers[-1]}.",)),))]
