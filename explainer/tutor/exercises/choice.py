"""A multiple-choice exercise."""

from collections.abc import Sequence
from dataclasses import dataclass

from explainer.document import Block, Text
from explainer.errors import InputError
from explainer.printing.inline import format_inline
from explainer.tutor.exercises.exercise import ChoiceField, ExerciseKind, Feedback
from explainer.tutor.grading.hints import Hint


@dataclass(frozen=True)
class ChoiceExercise[F: Feedback]:
    """An exercise with one `choice_feedback` entry per choice, exactly one of them correct."""

    prompt: Text
    choices: Sequence[Text]
    choice_feedback: Sequence[F]
    hints: Sequence[Hint] = ()
    worked_solution: Sequence[Block] = ()
    givens: Sequence[Block] = ()
    kind: ExerciseKind = "choice"
    choice_noun: str = "choice"  # what one of `choices` is called in an error message

    @property
    def placeholder(self) -> str:
        """The range of the choices' numbers."""
        return f"1 to {len(self.choices)}"

    @property
    def solution(self) -> str:
        """The number of the correct choice."""
        return str(1 + [feedback.is_correct for feedback in self.choice_feedback].index(True))

    def grade(self, response: str) -> F:
        """Return the feedback of the choice that `response` names by number or by unique prefix."""
        prefix = response.strip().casefold().rstrip(".").removeprefix("the ")
        labels = [format_inline(choice).casefold() for choice in self.choices]
        # A number selects by position, even if another choice begins with that digit.
        indices = [index for index in range(len(labels)) if prefix == str(index + 1)]
        indices = indices or [i for i, label in enumerate(labels) if label.startswith(prefix)]
        if len(indices) != 1:
            raise InputError(f"Type the {self.choice_noun}'s number, from 1 to {len(labels)}.")
        return self.choice_feedback[indices[0]]

    def build_answer_fields(self) -> tuple[ChoiceField]:
        """Return the choices with their feedback."""
        return (ChoiceField(tuple(self.choices), tuple(self.choice_feedback)),)
