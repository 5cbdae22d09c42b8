"""Grading of a number that the correct formulas give: exactly, or from rounded or wrong ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from explainer.quantities.overrides import Rounding
from explainer.quantities.registry import NODE_KINDS, QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.final_values import match_final_value
from explainer.tutor.answers.rounded_array import RoundedArray, RoundedValue, zip_entries
from explainer.tutor.answers.rounded_number import MIN_SIGNIFICANT_DIGITS, RoundedNumber
from explainer.tutor.grading.formula_grader import to_mistake_rule
from explainer.tutor.grading.grade import Grade, Verdict
from explainer.tutor.mistakes.rounding_schemes import list_roundings
from explainer.tutor.mistakes.search import (
    is_close,
    is_different,
)
from explainer.tutor.mistakes.simulated_run import (
    SimulatedRun,
    compute_max_lookback,
    get_source_step,
    is_computed,
)
lazy from explainer.pipeline.solve import TrainingResult

_MAX_MANUAL_UPDATES = 3  # up to this step, the digits must resolve each single update
_MAX_MANUAL_ROWS = 200
DEFAULT_ROUNDED_STAGES = frozenset({"parameter", "gradient", "state"})
# The maximum relative error at which a result of coarsely rounded operands is correct.
_MAX_ERROR_FROM_COARSE = 0.01  # the submission contains those operands
_MAX_ERROR_FROM_LOOSE = 0.05  # the operands are assumed to have two decimal places
_MAX_CARRIED_RANGE = 0.05  # relative width of the results that unwritten digits may explain
_MAX_VARIED_COUNT = 16  # earlier numbers whose unwritten digits are considered


class FollowThroughGrader:
    """Grades the side `number` of `answer`: a number, or an array of the quantity's shape.

    `earlier` holds the grades that precede it in evaluation order, and `confirmed` the submission's
    answers that match their true values.
    """

    def __init__(
        self,
        result: TrainingResult,
        answer: Answer,
        number: RoundedValue,
        earlier: Sequence[Grade],
        confirmed: Sequence[Answer] = (),
    ) -> None:
        self.result, self.answer, self.number = result, answer, number
        self.quantity = quantity = answer.quantity
        self.expected = get_quantity_value(result, quantity)
        self.source_step = get_source_step(quantity)
        self.earlier, self.confirmed = earlier, confirmed
        numeric_grades = (
            grade for grade in earlier if grade.has_usable_number and grade.quantity != quantity
        )
        self.grade_by_quantity = {grade.quantity: grade for grade in numeric_grades}
        self.typed_values: dict[QuantityId, Any] = {
            quantity: grade.number for quantity, grade in self.grade_by_quantity.items()
        }
        self.valid_values = {
            key: value
            for key, value in self.typed_values.items()
            if not _is_incorrect(self.grade_by_quantity[key])
        }
        self.precise_values = {
            key: value
            for key, value in self.valid_values.items()
            if not _is_coarse(self.grade_by_quantity[key])
        }

    def grade_correct_method(self) -> Grade | None:
        """Return the grade of a number that the correct formulas give, or None."""
        grade = self._grade_against_expected()
        if grade and grade.is_correct:
            return grade
        return (
            self._grade_against_final_values()
            or grade
            or self._grade_from_rounded(is_loose=False)
            or self._grade_from_coarse()
            or self._grade_carried_error()
            or self._grade_from_mixed_precision()
        )

    def _make_grade(self, verdict: Verdict, **fields: Any) -> Grade:
        return Grade(self.result, self.answer, verdict, number=self.number.value, **fields)

    def _grade_against_expected(self) -> Grade | None:
        number = self.number
        if number.matches_exactly(self.expected) and not self._is_update_hidden():
            return self._make_grade("right")
        if not number.matches(self.expected) or not number.digit_count:
            return None
        if self._is_update_hidden():
            return self._make_grade("coarse", remark="unmoved")
        return self._make_grade(
            "right" if number.matches_significantly(self.expected) else "coarse"
        )

    def _grade_against_final_values(self) -> Grade | None:
        final = match_final_value(self.result, self.quantity, self.number)
        return final and self._make_grade("right", remark=final.remark, final_value=final.value)

    def _is_update_hidden(self) -> bool:
        """Return whether the number also matches the value before the update, as 468 for 467.99.

        For an array, that must hold for every entry that the update moves.
        """
        quantity = self.quantity
        if quantity.kind != "parameter" or not quantity.step:
            return False
        step = quantity.step - 1 if quantity.step <= _MAX_MANUAL_UPDATES else 0
        previous_value = get_quantity_value(self.result, quantity._replace(step=step))
        hidden_flags = [
            _hides_update(entry, previous, expected)
            for entry, previous, expected in zip_entries(self.number, previous_value, self.expected)
            if is_different(previous, expected)
        ]
        return bool(hidden_flags) and all(hidden_flags)

    def _has_enough_digits(self) -> bool:
        """Return whether each entry has `MIN_SIGNIFICANT_DIGITS` digits, or is correct without."""
        if not isinstance(self.number, RoundedArray):
            return self.number.digit_count >= MIN_SIGNIFICANT_DIGITS
        return all(
            entry.digit_count >= MIN_SIGNIFICANT_DIGITS or entry.matches_significantly(expected)
            for entry, expected in zip_entries(self.number, self.expected)
        )

    def _grade_from_rounded(self, is_loose: bool) -> Grade | None:
        if not is_computed(self.quantity) or self.number.digit_count < (
            MIN_SIGNIFICANT_DIGITS if is_loose else 1
        ):
            return None
        for simulation in self._iter_rounded_simulations(is_loose):
            if self.number.matches(value := simulation.compute_value(self.quantity)):
                has_enough_digits = (
                    self.number.matches_significantly(value) and not self._is_update_hidden()
                )
                if has_enough_digits and is_loose and not self._is_within(_MAX_ERROR_FROM_LOOSE):
                    return self._make_grade("coarse", simulation=simulation, remark="from-coarse")
                if has_enough_digits or (
                    not is_loose and simulation.typed_values and not simulation.rounding.stages
                ):
                    return self._make_grade(
                        "right" if has_enough_digits else "coarse", simulation=simulation
                    )
        return None

    def _is_within(self, relative_error: float) -> bool:
        return is_close(self.number.value, self.expected, rel_tol=relative_error)

    def _grade_from_coarse(self) -> Grade | None:
        """Return the grade of a number computed from one with too few digits, or None."""
        if not is_computed(self.quantity) or len(self.precise_values) == len(self.valid_values):
            return None
        for typed_values in iter_value_subsets(self.valid_values):
            simulation = SimulatedRun(self.result, typed_values=typed_values)
            value = simulation.compute_value(self.quantity)
            if self.number.matches(value) and (
                source := self._find_source_grade(simulation, _is_coarse)
            ):
                is_precise = self._has_enough_digits() and not self._is_update_hidden()
                if is_precise and self._is_within(_MAX_ERROR_FROM_COARSE):
                    return self._make_grade("right", simulation=simulation, remark="from-coarse")
                return self._make_grade(
                    "coarse", simulation=simulation, source=source, remark="from-coarse"
                )
        return None

    def _grade_from_mixed_precision(self) -> Grade | None:
        """Return the grade of a number computed from more digits than were submitted, or None."""
        if not is_computed(self.quantity) or not self._has_enough_digits():
            return None
        for typed_values in iter_value_subsets(self.precise_values):
            simulation = SimulatedRun(self.result, typed_values=typed_values)
            if not self._is_update_hidden() and self._is_in_range(simulation):
                return self._make_grade("right", simulation=simulation)
        for typed_values in (
            iter_value_subsets(self.typed_values)
            if len(self.valid_values) < len(self.typed_values)
            else ()
        ):
            simulation = SimulatedRun(self.result, typed_values=typed_values)
            if (source := self._find_source_grade(simulation)) and self._is_in_range(simulation):
                return self._make_grade("carried", source=source, simulation=simulation)
        return None

    def _is_in_range(self, simulation: SimulatedRun) -> bool:
        """Return whether the digits omitted from `simulation.typed_values` can yield the answer."""
        low = high = value = simulation.compute_value(self.quantity)
        if not is_close(value, self.number.value, rel_tol=_MAX_CARRIED_RANGE):
            return False
        for quantity in list(simulation.typed_values)[-_MAX_VARIED_COUNT:]:
            changes = [
                replace(
                    simulation, typed_values={**simulation.typed_values, quantity: bound}
                ).compute_value(self.quantity)
                - value
                for bound in _get_unrounded_bounds(self.grade_by_quantity[quantity])
            ]
            low, high = low + reduce(np.fmin, changes, 0), high + reduce(np.fmax, changes, 0)
        return self.number.matches(np.clip(self.number.value, low, high))

    def _iter_rounded_simulations(self, is_loose: bool) -> Iterator[SimulatedRun]:
        """Yield simulations from the submitted values, then with rounded intermediate values."""
        result, source_step = self.result, self.source_step
        if not is_loose:
            yield from (
                SimulatedRun(result, typed_values=typed_values)
                for typed_values in iter_value_subsets(self.precise_values)
            )
        base_simulation = SimulatedRun(result, typed_values=self.precise_values)
        stages = get_roundable_stages(result, self.quantity)
        lookback = 0 if self.quantity.kind in NODE_KINDS else compute_max_lookback(result)
        first_steps = dict.fromkeys((max(source_step - lookback, 0), source_step))
        coarsest_simulation = SimulatedRun(
            result, (), range(min(first_steps), source_step + 1), {}, Rounding(stages, 2)
        )
        max_drift = np.max(abs(coarsest_simulation.compute_value(self.quantity) - self.expected))
        max_error = np.maximum(10 * max_drift, abs(self.expected) / 20)
        if np.any(abs(self.number.value - self.expected) > max_error):
            return
        for rounding in list_roundings(stages, is_loose):
            for first_step in first_steps:
                yield replace(
                    base_simulation, steps=range(first_step, source_step + 1), rounding=rounding
                )

    def _grade_carried_error(self) -> Grade | None:
        quantity = self.quantity
        if not is_computed(quantity):
            return None
        for typed_values in self._iter_incorrect_histories():
            simulation = SimulatedRun(self.result, typed_values=typed_values)
            if self.number.matches_significantly(simulation.compute_value(quantity), 2) and (
                source := self._find_source_grade(simulation)
            ):
                return self._make_grade("carried", source=source, simulation=simulation)
        for grade in reversed(self.earlier):
            if (
                grade.number is None
                and not grade.is_correct
                and (mistake_rule := to_mistake_rule(grade))
            ):
                steps = range(
                    max(self.source_step - compute_max_lookback(self.result), 0),
                    self.source_step + 1,
                )
                simulation = SimulatedRun(self.result, (mistake_rule,), steps, self.valid_values)
                if self.number.matches_significantly(simulation.compute_value(quantity), 2):
                    return self._make_grade("carried", source=grade, simulation=simulation)
        previous_grade = self.earlier[-1] if self.answer.is_continuation and self.earlier else None
        if previous_grade and previous_grade.number is not None and _is_incorrect(previous_grade):
            is_repeated = previous_grade.quantity == quantity and self.number.matches(
                previous_grade.number
            )
            return self._make_grade("carried", source=previous_grade) if is_repeated else None
        return None

    def _iter_incorrect_histories(self) -> Iterator[dict[QuantityId, Any]]:
        """Yield the earlier values as submitted, then the incorrect ones at full precision."""
        if len(self.valid_values) < len(self.typed_values):
            yield from iter_value_subsets(self.typed_values)
            yield {
                quantity: _get_unrounded_value(grade)
                for quantity, grade in self.grade_by_quantity.items()
                if _is_incorrect(grade)
            }

    def _find_source_grade(
        self, simulation: SimulatedRun, is_source: Callable[[Grade], bool] | None = None
    ) -> Grade | None:
        """Return the latest grade that affects the value and satisfies `is_source`, or None.

        By default, `is_source` selects incorrect grades.
        """
        is_source = is_source or _is_incorrect
        typed_values, value = dict(simulation.typed_values), simulation.compute_value(self.quantity)
        for quantity in reversed(
            [quantity for quantity in typed_values if is_source(self.grade_by_quantity[quantity])]
        ):
            typed_values[quantity] = get_quantity_value(self.result, quantity)
            if is_different(
                replace(simulation, typed_values=typed_values).compute_value(self.quantity), value
            ):
                return self.grade_by_quantity[quantity]
        return None


def get_roundable_stages(result: TrainingResult, quantity: QuantityId) -> frozenset[str]:
    """Return the rounding stages that precede `quantity`."""
    prepared, kind = result.prepared, quantity.kind
    if kind in NODE_KINDS:
        return frozenset({"row", "gradient"} if kind == "node-gradient" else {"row"})
    stages = set(DEFAULT_ROUNDED_STAGES if quantity.step else {"parameter"})
    if len(prepared.train or ()) <= _MAX_MANUAL_ROWS:
        stages |= {"row", "error", "term"} | (
            {"statistic", "input"} if prepared.scaling.scalers else set()
        )
    return frozenset(stages - {"input" if kind == "data" else kind})


def _hides_update(number: RoundedNumber, previous: float, expected: float) -> bool:
    """Return whether `number` fits `previous` too, and is not far closer to `expected`."""
    if abs(expected - number.value) < abs(expected - previous) / 1000:
        return False
    return number.matches(previous) if number.tolerance else number.matches_exactly(previous)


def iter_value_subsets(typed_values: dict[QuantityId, Any]) -> Iterator[dict[QuantityId, Any]]:
    """Yield shrinking subsets of `typed_values`, as a student may continue from unrounded ones."""
    previous_subset = None
    for kinds in (None, ("parameter", "state", "gradient"), ("parameter",)):
        subset = {
            quantity: number
            for quantity, number in typed_values.items()
            if kinds is None or quantity.kind in kinds
        }
        if subset and subset != previous_subset:
            yield subset
        previous_subset = subset


def _is_incorrect(grade: Grade) -> bool:
    return grade.verdict not in ("right", "coarse")


def _is_coarse(grade: Grade) -> bool:
    return grade.verdict == "coarse" or grade.remark == "from-coarse"


def _get_unrounded_bounds(grade: Grade) -> tuple[Any, ...]:
    """Return the bounds of the unrounded value behind the number of `grade`."""
    if not _is_incorrect(grade):
        return (get_quantity_value(grade.result, grade.quantity),)
    number = grade.answer.number
    if number is None or number.digit_count < MIN_SIGNIFICANT_DIGITS:
        return ()
    return number.value - number.tolerance, number.value + number.tolerance


def _get_unrounded_value(grade: Grade) -> Any:
    if grade.matches:
        return grade.matches[0].value
    return grade.simulation.compute_value(grade.quantity) if grade.simulation else grade.number
