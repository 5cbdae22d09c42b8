"""The other values that a run's result prints for a final parameter or cost."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.unscaling import to_original_units
from explainer.quantities.registry import QuantityId, get_quantity_registry
from explainer.tutor.answers.rounded_array import RoundedValue
lazy from explainer.pipeline.solve import TrainingResult

_MAX_OPTIMUM_DISTANCE = 1e-3  # relative to the largest final parameter


class FinalValue(NamedTuple):
    """A right value of a final parameter or cost, and how it differs from the last step's."""

    value: Any
    remark: Literal["original-units", "optimum"]


def match_final_value(
    result: TrainingResult, quantity: QuantityId, number: RoundedValue
) -> FinalValue | None:
    """Return the value that `number` gives for `quantity` at the last step, or None.

    It is the last step's in the data's units, or the optimum of a converged run in either units.
    """
    if quantity.kind not in ("parameter", "cost") or quantity.step != result.run.last_step:
        return None
    if quantity.kind == "cost":
        return _match_minimum_cost(result, number)
    registry = get_quantity_registry(result.prepared)
    array, index = registry.split_entry(quantity)

    def select_value(parameters: FloatArray) -> Any:
        value = registry.get_parameter_value(parameters, array.name)
        return float(value[index]) if index else value

    for is_unscaled in (False, True) if result.prepared.scaling.scalers else (False,):
        if (final := _get_parameters(result, is_unscaled, is_optimum=False)) is None:
            continue
        value = select_value(final)
        if is_unscaled and number.matches_significantly(value):
            return FinalValue(value, "original-units")
        # The distance is tested first, since the optimum may need a search.
        if np.max(np.abs(number.value - value)) <= _MAX_OPTIMUM_DISTANCE * np.abs(final).max():
            optimum = _get_parameters(result, is_unscaled, is_optimum=True)
            if optimum is not None and number.matches_significantly(select_value(optimum)):
                remark: Any = "original-units" if is_unscaled else "optimum"
                return FinalValue(select_value(optimum), remark)
    return None


def _match_minimum_cost(result: TrainingResult, number: RoundedValue) -> FinalValue | None:
    initial_cost, cost = (result.run.get_record(step).cost for step in (0, result.run.last_step))
    distance = np.max(np.abs(number.value - cost))
    is_near = distance <= _MAX_OPTIMUM_DISTANCE**2 * abs(initial_cost - cost)
    optimum = result.optimum if is_near and result.outcome == "converged" else None
    is_match = optimum and number.matches_significantly(optimum.cost)
    return FinalValue(optimum.cost, "optimum") if optimum and is_match else None


@lru_cache(maxsize=8)
def _get_parameters(
    result: TrainingResult, is_unscaled: bool, is_optimum: bool
) -> FloatArray | None:
    """Return the final parameters or the optimum that they converged to, or None."""
    if not is_optimum:
        parameters = result.run.get_record(result.run.last_step).parameters
    elif result.outcome == "converged" and result.optimum:
        parameters = result.optimum.parameters
    else:
        return None
    return to_original_units(result.prepared, parameters) if is_unscaled else parameters
