"""A training run replayed with mistake rules, rounding and a student's own values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from explainer.document import Style
from explainer.quantities.overrides import Rounding
from explainer.quantities.registry import COMPUTED_KINDS, UPDATED_KINDS, QuantityId
from explainer.quantities.step_inputs import StepInputs
from explainer.reports.step.quantity_lookup import get_quantity_evaluator, get_quantity_value
from explainer.tutor.mistakes.faulty_formulas import MistakeRule, get_faulty_formulas
from explainer.tutor.mistakes.simulated_step import (
    SimulatedStep,
    override_parameter,
    round_parameters,
)

if TYPE_CHECKING:  # as a field's type, a lazy import would be loaded at once
    from explainer.pipeline.solve import TrainingResult

_MAX_LOOKBACK_STEPS = 12  # more steps are not computed by hand
_MAX_SIMULATED_CELLS = 20_000  # rows × parameters × steps that one simulation may recompute


def get_source_step(quantity: QuantityId) -> int:
    """Return the step that computes `quantity`: the previous one for the result of an update."""
    step = quantity.step or 0
    return max(step - 1, 0) if quantity.kind in UPDATED_KINDS else step


def is_computed(quantity: QuantityId) -> bool:
    """Return whether a formula computes `quantity`, unlike a data cell or an initial value."""
    if quantity.kind in UPDATED_KINDS:
        return bool(quantity.step)
    if quantity.kind == "learning-rate":  # a line search may have computed it
        return True
    return quantity.kind in COMPUTED_KINDS and not (quantity.kind == "sum" and quantity.row)


def compute_max_lookback(result: TrainingResult) -> int:
    """Return the number of earlier steps that a simulation may recompute."""
    prepared = result.prepared
    cells_per_entry = len(prepared.train or ()) + 10 * len(prepared.model.parameters)
    return min(
        _MAX_LOOKBACK_STEPS, _MAX_SIMULATED_CELLS // (prepared.model.layout.size * cells_per_entry)
    )


@lru_cache(maxsize=64)
def list_entry_quantities(result: TrainingResult, quantity: QuantityId) -> list[QuantityId]:
    """Return the entries of the array `quantity` in row-major order."""
    return get_quantity_evaluator(result, quantity, Style()).list_entries(quantity)


@lru_cache(maxsize=64)
def _get_true_inputs(result: TrainingResult, step: int) -> StepInputs:
    """Return the run's inputs at `step`, with the batch in table order as on paper."""
    inputs = StepInputs.from_record(result.run.get_record(step), result.prepared.train)
    return inputs._replace(
        batch=None if inputs.batch is None else np.sort(inputs.batch), record=None
    )


@dataclass(frozen=True, eq=False)
class SimulatedRun:
    """A replay of `result` that applies `mistake_rules` during `steps`, with `rounding`.

    `typed_values` override the computed ones. Steps before the first affected one are exact.
    """

    result: TrainingResult
    mistake_rules: tuple[MistakeRule, ...] = ()
    steps: range = range(0)
    typed_values: Mapping[QuantityId, Any] = field(default_factory=dict)
    rounding: Rounding = field(default_factory=Rounding)

    def compute_value(self, quantity: QuantityId) -> Any:
        """Return the simulated value of `quantity`: a float, or an array of its shape."""
        if not is_computed(quantity):
            return get_quantity_value(self.result, quantity)
        reads_gradient = quantity.kind in UPDATED_KINDS
        simulated_step = self.simulate_step(get_source_step(quantity), reads_gradient)
        value = simulated_step.compute_value(quantity)
        return value if getattr(value, "ndim", 0) else float(value)

    def simulate_step(self, step: int, reads_gradient: bool = True) -> SimulatedStep:
        """Return the simulated `step`, replayed from the first step that can affect it.

        Without `reads_gradient`, the step ignores the gradient typed for it, so that the searches
        for all the parameters share it.
        """
        max_lookback = compute_max_lookback(self.result)
        typed_steps = (
            max(get_source_step(quantity), step - max(max_lookback, 1))
            for quantity in self.typed_values
        )
        first_step = min([step, *self.steps[:1], *typed_steps])
        rules_by_step = tuple(
            self.mistake_rules if index in self.steps else ()
            for index in range(first_step, step + 1)
        )
        # The steps of a large table use too much memory to cache.
        simulate = _simulate_step_cached if max_lookback else _simulate_step
        typed_entries = tuple(
            (quantity, value)
            for quantity, value in self._typed_entries
            if reads_gradient or quantity.kind != "gradient" or quantity.step != step
        )
        return simulate(self.result, first_step, rules_by_step, typed_entries, self.rounding)

    @cached_property
    def _typed_entries(self) -> tuple[tuple[QuantityId, float], ...]:
        """The items of `typed_values`, with one item for each entry of an array."""
        return tuple(
            *zip(list_entry_quantities(self.result, quantity), value.ravel().tolist(), strict=True)
            if isinstance(value, np.ndarray) and value.ndim
            else [(quantity, float(value))]
            for quantity, value in self.typed_values.items()
        )


def _simulate_step(
    result: TrainingResult,
    first_step: int,
    rules_by_step: tuple[tuple[MistakeRule, ...], ...],
    typed_items: tuple[tuple[QuantityId, float], ...],
    rounding: Rounding,
) -> SimulatedStep:
    """Return the last of the steps from `first_step` on, each with its entry of `rules_by_step`."""
    step = first_step + len(rules_by_step) - 1
    if any((quantity.kind, quantity.step) == ("adjoint", step) for quantity, _ in typed_items):
        formulas = get_faulty_formulas(result.prepared, rules_by_step[-1], is_chained=True)
    else:
        formulas = get_faulty_formulas(result.prepared, rules_by_step[-1])
    *earlier_rules, mistake_rules = rules_by_step
    if mistake_rules and compute_max_lookback(result):
        return _simulate_step_cached(
            result, first_step, (*earlier_rules, ()), typed_items, rounding
        ).with_formulas(formulas)
    inputs = _get_true_inputs(result, step)
    if step > first_step:
        simulate = _simulate_step_cached if compute_max_lookback(result) else _simulate_step
        return simulate(result, first_step, rules_by_step[:-1], typed_items, rounding).advance(
            formulas, inputs
        )
    typed_values, layout = dict(typed_items), result.prepared.model.layout
    previous = _get_true_inputs(result, step - 1).parameters if step and rounding.stages else None
    rounded = layout.unflatten(round_parameters(rounding, inputs.parameters, previous))
    parameters = {
        parameter: override_parameter(typed_values, parameter, step, value)
        for parameter, value in rounded.items()
    }
    inputs = inputs._replace(parameters=layout.flatten(parameters))
    return SimulatedStep(formulas, result.run.config, inputs, typed_values, rounding)


_simulate_step_cached = lru_cache(maxsize=256)(_simulate_step)
