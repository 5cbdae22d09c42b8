"""The precomputed answer key of an exercise, for a quiz or a page that has no engine."""

from dataclasses import dataclass

from explainer.document import Block, Text
from explainer.tutor.exercises.exercise import AnswerField, Exercise
from explainer.tutor.grading.hints import Hint


@dataclass(frozen=True)
class AnswerKey:
    """An exercise as data. A consumer compares numbers or looks up a choice, and nothing more."""

    givens: tuple[Block, ...]
    prompt: Text
    fields: tuple[AnswerField, ...]  # the response is correct if every field is
    hints: tuple[Hint, ...]
    worked_solution: tuple[Block, ...]


def build_answer_key(exercise: Exercise) -> AnswerKey:
    """Return the answer key of `exercise`. That of a goal has no fields."""
    return AnswerKey(
        tuple(exercise.givens),
        exercise.prompt,
        exercise.build_answer_fields(),
        tuple(exercise.hints),
        tuple(exercise.worked_solution),
    )
