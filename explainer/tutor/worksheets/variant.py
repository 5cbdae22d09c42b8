"""One variant of a worksheet: its givens, its printed parts and the exercises that they ask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from explainer.document import Block, Inline, Text
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.tutor.exercises.exercise import AnswerField
from explainer.tutor.exercises.quantity import NumberExercise
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
from explainer.tutor.mistakes.search import WrongValue


class UnsuitableVariantError(Exception):
    """The sampled numbers make a poor exercise and must be resampled. The message says why."""


@dataclass(frozen=True)
class QuizContent:
    """What a quiz asks for in a part: `quantities`, and then the fields of `build_fields`."""

    build_fields: Callable[[], Iterable[AnswerField]] = tuple
    quantities: tuple[QuantityId, ...] = ()
    prompt: Text = ()  # if the sheet's prompt does not suit the fields
    replaces_table: bool = False  # whether the fields stand for the sheet's blank table


@dataclass(frozen=True)
class Part:
    """One numbered question of a sheet, with its solution in the key."""

    prompt: Text
    sheet_blocks: tuple[Block, ...]  # blank tables, answer space and answer boxes
    solution_blocks: tuple[Block, ...]  # in the key
    quantities: tuple[QuantityId, ...] = ()
    answers: tuple[tuple[Text, Inline], ...] = ()  # (heading, value) for the summary table
    instructions: Text = ()  # formulas that the sheet adds to the prompt
    json_fields: dict[str, Any] = field(default_factory=dict)  # answers that are not quantities
    quiz: QuizContent | None = None  # by default `quantities`, or else the numbers in `answers`


@dataclass(frozen=True)
class Variant:
    """One sheet: its problem statement, its parts and its expected answers."""

    kind: str
    result: TrainingResult
    statement: tuple[Block, ...]
    summary: Text  # the statement in one line, for the key
    parts: tuple[Part, ...]
    exercises: tuple[NumberExercise, ...]  # one for each quantity that the parts ask for
    wrong_values: tuple[WrongValue, ...]  # the results of the expected mistakes
    mistake_rules: tuple[MistakeRule, ...]  # of the expected mistakes

    @property
    def quantities(self) -> tuple[QuantityId, ...]:
        """The quantities of `exercises`."""
        return tuple(exercise.quantity for exercise in self.exercises)
