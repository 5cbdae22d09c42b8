"""The `Exercise` protocol, and the `Feedback` that grading a response returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from explainer.document import Block, Paragraph, Span, Text
lazy from explainer.tutor.grading.hints import Hint

ExerciseKind = Literal["choice", "predict", "number", "formula", "goal"]


@dataclass(frozen=True)
class Feedback:
    """The result of grading one response."""

    is_correct: bool
    blocks: tuple[Block, ...]
    is_counted: bool = True  # False if an incorrect response is no mistake, such as too few digits
    mistakes: tuple[str, ...] = ()  # the ids of those that explain the response


CORRECT_FEEDBACK = Feedback(True, (Paragraph((Span("Right.", "strong"),), "good"),))
INCORRECT_FEEDBACK = Feedback(False, (Paragraph((Span("Not right.", "strong"),), "warning"),))


class NumberInterval(NamedTuple):
    """The numbers within `tolerance` of `value`, and the feedback on them."""

    value: float
    tolerance: float
    feedback: Feedback
    mistake: str = ""  # the id of the mistake that gives `value`, if one does


@dataclass(frozen=True)
class NumberField:
    """An input for one number. The first interval that contains a response grades it."""

    accepted: NumberInterval
    rejected: tuple[NumberInterval, ...]  # known mistakes, then roundings to too few digits
    default_feedback: Feedback
    label: Text = ()
    index: tuple[int, ...] = ()  # of the entry, from 0, if the answer is an array

    def find_feedback(self, number: float) -> Feedback:
        """Return the feedback on the response `number`."""
        matches = (
            interval.feedback
            for interval in (self.accepted, *self.rejected)
            if abs(number - interval.value) <= interval.tolerance
        )
        return next(matches, self.default_feedback)


@dataclass(frozen=True)
class ChoiceField:
    """An input that selects one of `choices`. Exactly one entry of `feedback` is correct."""

    choices: tuple[Text, ...]
    feedback: tuple[Feedback, ...]
    label: Text = ()


type AnswerField = NumberField | ChoiceField


class Exercise(Protocol):
    """One question. It is described by Document parts and text, so it needs no screen.

    An exercise holds no learner's state; `ExerciseAttempt` does.
    """

    @property
    def kind(self) -> ExerciseKind:
        """The form of a response."""

    @property
    def givens(self) -> Sequence[Block]:
        """The facts that the prompt relies on, unless the surrounding page states them."""

    @property
    def prompt(self) -> Text:
        """The question, as a sentence."""

    @property
    def choices(self) -> Sequence[Text]:
        """The options, which a response numbers from 1. Empty if the response is typed."""

    @property
    def placeholder(self) -> str:
        """A description of what to type, for an empty input field."""

    @property
    def hints(self) -> Sequence[Hint]:
        """The hints, from the most general to the most specific."""

    @property
    def solution(self) -> str:
        """A response that `grade` accepts as correct."""

    @property
    def worked_solution(self) -> Sequence[Block]:
        """The solution with its explanation."""

    def grade(self, response: str) -> Feedback:
        """Return the feedback on `response`. Raise InputError if it cannot be parsed."""

    def build_answer_fields(self) -> tuple[AnswerField, ...]:
        """Return inputs that grade a response without the engine, or () if that is impossible."""
