"""A learner's state in one exercise: responses, staged hints and the revealed solution."""

from dataclasses import dataclass, field
from typing import Literal

from explainer.tutor.exercises.exercise import Exercise, Feedback
lazy from explainer.tutor.grading.hints import Hint

AttemptOutcome = Literal["unaided", "aided", "revealed"]


@dataclass
class ExerciseAttempt[E: Exercise]:
    """The state of one attempt. Grading can be slow, so the caller grades and then records."""

    exercise: E
    responses: list[str] = field(default_factory=list)
    feedback: Feedback | None = None  # on the last response
    hint_count: int = 0
    mistake_count: int = 0
    is_solved: bool = False
    is_revealed: bool = False
    last_event: Literal["feedback", "hint", "solution"] | None = None  # what a screen shows

    @property
    def is_finished(self) -> bool:
        """Whether the exercise was solved or its solution was revealed."""
        return self.is_solved or self.is_revealed

    @property
    def has_next_hint(self) -> bool:
        """Whether `advance_hint` would give a hint and not the solution."""
        return self.hint_count < len(self.exercise.hints)

    @property
    def given_hints(self) -> list[Hint]:
        """The hints given so far, in order."""
        return list(self.exercise.hints[: self.hint_count])

    @property
    def outcome(self) -> AttemptOutcome | None:
        """How the attempt finished, or None if it has not."""
        if self.is_revealed:
            return "revealed"
        if not self.is_solved:
            return None
        return "aided" if self.hint_count or self.mistake_count else "unaided"

    def record_response(self, response: str, feedback: Feedback) -> None:
        """Store `response` and its `feedback`. Any response solves a prediction."""
        self.responses.append(response)
        self.feedback, self.last_event = feedback, "feedback"
        self.mistake_count += feedback.is_counted and not feedback.is_correct
        self.is_solved |= feedback.is_correct or self.exercise.kind == "predict"

    def advance_hint(self) -> None:
        """Give the next hint, or reveal the solution after the last one."""
        if self.has_next_hint:
            self.hint_count += 1
            self.last_event = "hint"
        else:
            self.reveal_solution()

    def reveal_solution(self) -> None:
        """Finish the attempt without solving it."""
        self.is_revealed, self.last_event = True, "solution"
