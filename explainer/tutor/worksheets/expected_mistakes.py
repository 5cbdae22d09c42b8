"""The wrong answers that common mistakes produce on a worksheet."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from random import Random
from typing import Any

import numpy as np

from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.problem.options import update_problem
from explainer.quantities.registry import QuantityId
from explainer.quantities.row_sums import is_finite
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
from explainer.tutor.mistakes.mistake_rules import build_mistake_rules
from explainer.tutor.mistakes.search import WrongValue, can_affect, is_different
from explainer.tutor.mistakes.simulated_run import SimulatedRun, get_source_step, is_computed

_MIN_RELATIVE_DIFFERENCE = 0.005  # visible in three significant digits
_DEFECT_TEMPLATE = "the mistake {mistake} gives the right {quantity}"


class ExpectedMistakes:
    """The common mistakes in the first step of a model, shared by all variants of that model."""

    def __init__(self, result: TrainingResult) -> None:
        prepared = result.prepared
        # Include a sequential update only in parameter order, and only if the run has an update.
        first_group = prepared.model.parameters[:1] if result.run.last_step else ()
        self.mistake_rules = tuple(
            replace(mistake_rule, rewrite=cache(mistake_rule.rewrite))
            for mistake_rule in build_mistake_rules(prepared)
            if not (mistake_rule.is_rare or mistake_rule.is_marking_only)
            and (not mistake_rule.update_groups or mistake_rule.update_groups[0] == first_group)
        )
        self._first_result = result
        self._reference_differences: dict[tuple[MistakeRule, QuantityId], float] = {}
        # How often each mistake gave a difference below its minimum, which is the key's last item.
        self._coincidence_counts: Counter[tuple[MistakeRule, QuantityId, float]] = Counter()

    @cached_property
    def _perturbed_result(self) -> TrainingResult:
        """The first problem with perturbed initial parameters, where no values coincide."""
        prepared, rng = self._first_result.prepared, Random(0)
        factors = [rng.uniform(1.01, 1.1) for _ in prepared.initial_parameters]
        initial_parameters = prepared.model.layout.to_dict(prepared.initial_parameters * factors)
        return solve_problem(
            update_problem(prepared.problem, {"start": initial_parameters}), prepared.table
        )

    def _list_affected_quantities(
        self, quantities: tuple[QuantityId, ...]
    ) -> list[tuple[MistakeRule, list[QuantityId]]]:
        """Return each mistake rule with those `quantities` of step 0 that it can affect."""
        computed = [item for item in quantities if is_computed(item) and not get_source_step(item)]
        return [
            (rule, affected)
            for rule in self.mistake_rules
            if (affected := [quantity for quantity in computed if can_affect(rule, quantity)])
        ]

    def compute_wrong_values(
        self, result: TrainingResult, quantities: tuple[QuantityId, ...]
    ) -> list[WrongValue]:
        """Return the wrong values of those `quantities` that step 0 computes, most likely first."""
        get_expected = cache(partial(get_quantity_value, result))
        wrong_values = []
        for mistake_rule, affected_quantities in self._list_affected_quantities(quantities):
            simulation = SimulatedRun(result, (mistake_rule,), range(1))
            simulated_step = simulation.simulate_step(0)
            for quantity in affected_quantities:
                value = simulated_step.compute_value(quantity)
                if is_finite(value) and is_different(value, get_expected(quantity)):
                    value = value if getattr(value, "ndim", 0) else float(value)
                    wrong_values.append(WrongValue(quantity, simulation, value))
        return sorted(
            wrong_values,
            key=lambda wrong_value: (
                wrong_value.mistake != wrong_value.simulation.mistake_rules[0].mistake
            ),
        )

    def iter_undetectable_mistakes(
        self,
        result: TrainingResult,
        quantities: tuple[QuantityId, ...],
        wrong_values: Sequence[WrongValue],
    ) -> Iterator[str]:
        """Yield a description of each mistake that gives a nearly correct answer by coincidence."""
        get_expected = cache(partial(get_quantity_value, result))
        differences = {
            (simulation.mistake_rules[0], quantity): _compute_relative_difference(
                value, get_expected(quantity)
            )
            for quantity, simulation, value in wrong_values
        }
        for mistake_rule, affected_quantities in self._list_affected_quantities(quantities):
            for quantity in affected_quantities:
                difference = differences.get((mistake_rule, quantity), 0)
                if difference >= _MIN_RELATIVE_DIFFERENCE:
                    continue
                reference_difference = self._get_reference_difference(mistake_rule, quantity)
                min_difference = min(_MIN_RELATIVE_DIFFERENCE, reference_difference / 10)
                if difference < min_difference:
                    if quantity.kind in ("gradient", "parameter"):  # which every variant has
                        self._coincidence_counts[mistake_rule, quantity, min_difference] += 1
                    yield _DEFECT_TEMPLATE.format(mistake=mistake_rule.mistake, quantity=quantity)

    def _get_reference_difference(self, mistake_rule: MistakeRule, quantity: QuantityId) -> float:
        """Return the relative difference that the mistake makes without coincidences, or 0."""
        if (key := (mistake_rule, quantity)) not in self._reference_differences:
            value, expected = _simulate_mistake(self._perturbed_result, *key)
            has_effect = is_finite(value) and is_different(value, expected)
            self._reference_differences[key] = (
                _compute_relative_difference(value, expected) if has_effect else 0
            )
        return self._reference_differences[key]

    def iter_repeated_coincidences(self, result: TrainingResult) -> Iterator[str]:
        """Yield the undetectable mistakes of `result` that earlier variants had, commonest first.

        Each is simulated on demand, so most unsuitable variants are rejected at little cost.
        """
        for key, _ in self._coincidence_counts.most_common():
            mistake_rule, quantity, min_difference = key
            value, expected = _simulate_mistake(result, mistake_rule, quantity)
            if _compute_relative_difference(value, expected) < min_difference:
                self._coincidence_counts[key] += 1
                yield _DEFECT_TEMPLATE.format(mistake=mistake_rule.mistake, quantity=quantity)


def _simulate_mistake(
    result: TrainingResult, mistake_rule: MistakeRule, quantity: QuantityId
) -> tuple[Any, Any]:
    """Return the value of `quantity` with `mistake_rule` in step 0, and its expected value."""
    simulation = SimulatedRun(result, (mistake_rule,), range(1))
    return simulation.compute_value(quantity), get_quantity_value(result, quantity)


def _compute_relative_difference(value: Any, expected: Any) -> float:
    difference, magnitude = abs(value - expected), abs(expected)
    if not isinstance(difference, float):
        difference, magnitude = difference.max(), np.max(magnitude)
    return difference / magnitude if magnitude else math.inf


def index_by_mistake(
    wrong_values: Sequence[WrongValue], quantity: QuantityId
) -> dict[str, WrongValue]:
    """Return the first of `wrong_values` for `quantity`, by mistake id."""
    return {
        wrong_value.mistake: wrong_value
        for wrong_value in reversed(wrong_values)
        if wrong_value.quantity == quantity
    }
