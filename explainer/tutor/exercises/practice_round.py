"""A round of practice: its exercises, the attempt at the current one, and the score."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from explainer.document import Block, BulletList, Heading, Style, format_text
from explainer.quantities.registry import QuantityId
from explainer.tutor.exercises.attempt import AttemptOutcome, ExerciseAttempt
from explainer.tutor.exercises.derivation_line import iter_line_exercise_factories
from explainer.tutor.exercises.exercise import Exercise
from explainer.tutor.exercises.quantity import FormulaExercise, NumberExercise
from explainer.tutor.exercises.quantity_selection import select_parameters, select_step_quantities
lazy from explainer.pipeline.solve import TrainingResult

_MAX_BACKWARD_PARTIALS = 3
_TOPICS = {"prediction": "Predict", "gradient": "Gradient", "parameter": "Adjust"}


class RoundItem(NamedTuple):
    """The topic of an exercise, and the function that builds it."""

    topic: str
    build_exercise: Callable[[], Exercise]


class ExerciseRound:
    """A sequence of exercises, each built when it is opened."""

    def __init__(self, items: list[RoundItem]) -> None:
        self._items = items
        self.outcomes: dict[int, AttemptOutcome] = {}  # the first one of each exercise, by index
        self._aided_indices: set[int] = set()  # with a hint or a mistake in any attempt
        self.open_exercise(0)

    def __len__(self) -> int:
        return len(self._items)

    def open_exercise(self, index: int) -> None:
        """Start a new attempt at exercise `index`. Past the last one, `attempt` is None."""
        attempt = None
        if index < len(self):
            exercise = self._items[index].build_exercise()
            # Evaluated here, in the caller's worker thread, and not on first display.
            _ = exercise.givens, exercise.prompt, exercise.hints, exercise.worked_solution
            attempt = ExerciseAttempt(exercise)
        self.index, self.attempt = index, attempt

    def submit_response(self, response: str) -> None:
        """Grade and record `response`. One that raises InputError is not recorded."""
        assert self.attempt is not None
        self.attempt.record_response(response, self.attempt.exercise.grade(response))
        self._record_outcome()

    def advance_hint(self) -> None:
        """Give the next hint, or reveal the solution after the last one."""
        assert self.attempt is not None
        self.attempt.advance_hint()
        self._record_outcome()

    def _record_outcome(self) -> None:
        assert self.attempt is not None
        if self.attempt.hint_count or self.attempt.mistake_count:
            self._aided_indices.add(self.index)
        if outcome := self.attempt.outcome:
            was_aided = outcome == "unaided" and self.index in self._aided_indices
            self.outcomes.setdefault(self.index, "aided" if was_aided else outcome)

    @property
    def topic(self) -> str:
        """The topic of the current exercise."""
        return self._items[self.index].topic

    @property
    def score(self) -> str:
        """A sentence that counts the outcomes."""
        counts = Counter(self.outcomes.values())
        count_by_label = {
            "right at the first try": counts["unaided"],
            "right with help": counts["aided"],
            "shown": counts["revealed"],
            "skipped": len(self) - len(self.outcomes),
        }
        summary = ", ".join(f"{count} {label}" for label, count in count_by_label.items() if count)
        return (
            f"Of {len(self)} questions: {summary}." if summary else "There is nothing to ask here."
        )


class PracticeRound(ExerciseRound):
    """The exercises on the derivation if `step` is None, or else on the numbers of that step."""

    def __init__(self, result: TrainingResult, step: int | None, style: Style) -> None:
        self.result, self.step, self.style = result, step, style
        super().__init__(
            self._list_derivation_items() if step is None else self._list_step_items(step)
        )

    def _list_derivation_items(self) -> list[RoundItem]:
        """Return one partial derivative line by line, and then each as a whole formula."""
        result, parameters = self.result, select_parameters(self.result)
        derivation = result.prepared.derivation
        partial_derivations = [
            *derivation.backward_partials[:_MAX_BACKWARD_PARTIALS],
            derivation.get_partial(parameters[-1]),
        ]
        factories = [
            *iter_line_exercise_factories(result, partial_derivation)
            for partial_derivation in partial_derivations
            if not result.prepared.model.has_arrays  # its lines apply identities, not single rules
        ]
        factories += [
            partial(FormulaExercise, result, QuantityId("gradient", parameter.name), self.style)
            for parameter in reversed(parameters)
        ]
        return [RoundItem("Derive", factory) for factory in factories]

    def _list_step_items(self, step: int) -> list[RoundItem]:
        return [
            RoundItem(
                _TOPICS.get(quantity.kind, "Measure"),
                partial(NumberExercise, self.result, quantity, self.style),
            )
            for quantity in select_step_quantities(self.result, step)
        ]

    @property
    def next_step(self) -> int | None:
        """The step to practise next, or None at the end of the run."""
        step = 0 if self.step is None else self.step + 1
        return step if step <= self.result.run.last_step else None


def build_given_blocks(exercise: Exercise) -> tuple[Block, ...]:
    """Return the givens of `exercise`, followed by its numbered choices if it has any."""
    choices = [BulletList(tuple(exercise.choices), is_numbered=True)] if exercise.choices else []
    return (*exercise.givens, *choices)


def build_attempt_blocks(attempt: ExerciseAttempt[Exercise]) -> tuple[Block, ...]:
    """Return the last event of `attempt`: its feedback, all hints so far, or the solution."""
    exercise, feedback = attempt.exercise, attempt.feedback
    if attempt.last_event == "solution":
        return (Heading(format_text("The answer"), 3), *exercise.worked_solution)
    if attempt.last_event == "feedback" and feedback:
        return (*feedback.blocks, *(exercise.worked_solution if feedback.is_correct else ()))
    hint_count = len(exercise.hints)
    return tuple(
        block
        for number, (title, blocks) in enumerate(attempt.given_hints, 1)
        for block in (Heading((f"Hint {number} of {hint_count}: {title.lower()}",), 3), *blocks)
    )
