"""The result of grading one answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from explainer.tutor.mistakes.search import WrongValue, get_mistake_after_update

if TYPE_CHECKING:  # as a field's type, a lazy import would be loaded at once
    from explainer.pipeline.solve import TrainingResult
    from explainer.quantities.registry import QuantityId
    from explainer.tutor.answers.answer import Answer
    from explainer.tutor.grading.conventions import Convention
    from explainer.tutor.mistakes.simulated_run import SimulatedRun

# carried: computed correctly from an earlier incorrect answer. coarse: too few digits to grade.
Verdict = Literal["right", "coarse", "carried", "mistake", "convention", "unexplained"]
Remark = Literal[
    "",
    "unfinished",
    "unmoved",
    "cut-off",
    "other",
    "complement",
    "by-row",
    "only-at-start",
    "a-number",
    "worked-out",
    "repeats-question",
    "only-this-table",
    "from-coarse",
    "original-units",
    "optimum",
]


@dataclass(frozen=True, eq=False)
class Grade:
    """The verdict on `answer`, with the evidence that explains it."""

    result: TrainingResult
    answer: Answer
    verdict: Verdict
    matches: tuple[WrongValue, ...] = ()  # mistakes that reproduce the answer, most likely first
    convention: Convention | None = None  # under which the answer is correct
    source: Grade | None = None  # the earlier incorrect answer that this one is computed from
    simulation: SimulatedRun | None = None  # reproduces the answer from typed or rounded values
    remark: Remark = ""
    confused_quantity: QuantityId | None = None  # another quantity that has this value
    number: Any = None  # the graded float or array; None for a formula
    wrong_entries: tuple[QuantityId, ...] = ()  # of an array
    shape_mismatch: str = ""  # a sentence that names the two shapes
    final_value: Any = None  # the value that matched, if it is not the quantity's own

    @property
    def has_usable_number(self) -> bool:
        """Whether later answers can be computed from `number`, in its shape and units."""
        is_comparable = not self.shape_mismatch and self.remark != "original-units"
        return self.number is not None and is_comparable

    @property
    def quantity(self) -> QuantityId:
        """The quantity that the answer is for."""
        return self.answer.quantity

    @property
    def is_correct(self) -> bool:
        """Whether the verdict is "right"."""
        return self.verdict == "right"

    @property
    def mistakes(self) -> tuple[str, ...]:
        """The ids of all matching mistakes. A carried error inherits those of its source."""
        if self.verdict != "carried" or self.source is None:
            return tuple(dict.fromkeys(*wrong_value.mistakes for wrong_value in self.matches))
        source_mistakes, quantity = self.source.mistakes, self.quantity
        is_updated = quantity.kind == "parameter" != self.source.quantity.kind
        source_step = self.source.quantity.step or 0
        is_later = (quantity.step or 0) > source_step and quantity.kind != "state"
        return (
            tuple(dict.fromkeys(map(get_mistake_after_update, source_mistakes)))
            if is_updated or is_later
            else source_mistakes
        )

    @property
    def mistake(self) -> str | None:
        """The id of the most likely mistake, or None."""
        return next(iter(self.mistakes), None)

    @property
    def likely_mistakes(self) -> tuple[str, ...]:
        """The ids in the most likely account of a mistake that was made in this answer itself."""
        return self.matches[0].mistakes if self.verdict == "mistake" and self.matches else ()

    @property
    def origin(self) -> Grade:
        """The grade at which a carried error originated, or this grade."""
        return self.source.origin if self.verdict == "carried" and self.source else self
