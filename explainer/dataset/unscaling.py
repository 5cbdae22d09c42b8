"""Conversion of parameters between scaled and original input units."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.reparameterization import Scalers, reparameterize, scale_inputs
from explainer.dataset.scaling import Scaler
from explainer.dataset.weighted_sums import can_absorb_scaling, unscale_weighted_sums
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import bind_mean_values
lazy from explainer.dataset.scaled_problem import ScaledProblem

_RANGE_SAMPLE_SIZE = 2000


def to_original_units(prepared: ScaledProblem, parameters: FloatArray) -> FloatArray | None:
    """Return the equivalent of `parameters` for unscaled inputs, or None if there is none."""
    if prepared.train is None or not prepared.scaling.scalers:
        return np.array(parameters, dtype=float)
    return unscale_parameters(
        prepared.model, parameters, prepared.scaling.scalers, prepared.train.raw_values
    )


def to_scaled_units(prepared: ScaledProblem, parameters: FloatArray) -> FloatArray | None:
    """Return the equivalent of `parameters` for scaled inputs, or None if there is none."""
    if prepared.train is None or not prepared.scaling.scalers:
        return np.array(parameters, dtype=float)
    inverse_scalers = {name: scaler.inverse for name, scaler in prepared.scaling.scalers.items()}
    return unscale_parameters(prepared.model, parameters, inverse_scalers, prepared.train.values)


def unscale_parameters(
    model: Model, parameters: FloatArray, scalers: Scalers, inputs: dict[Variable, FloatArray]
) -> FloatArray | None:
    """Return parameters that predict from `inputs` as `parameters` do from scaled inputs.

    Return None if no finite equivalent is found.
    """
    parameters = np.asarray(parameters, dtype=float)
    with np.errstate(all="ignore"):
        if can_absorb_scaling(model, scalers):
            unscaled: FloatArray | None = unscale_weighted_sums(model, parameters, scalers)
        else:
            ranges = {x: _estimate_range(inputs[x], scalers.get(x.name)) for x in model.inputs}
            scaled_model = model
            if model.means:  # the mean of an input depends on its units
                scaled_model = bind_mean_values(model, scale_inputs(inputs, scalers))
            unscaled = reparameterize(
                bind_mean_values(model, inputs), scaled_model, parameters, scalers, ranges
            )
    return unscaled if unscaled is not None and np.isfinite(unscaled).all() else None


def _estimate_range(values: FloatArray, scaler: Scaler | None) -> tuple[float, float]:
    """Return the range of a sample of `values`; never a single point if `scaler` is given."""
    sample = values[:: 1 + len(values) // _RANGE_SAMPLE_SIZE]
    if scaler is not None and sample.min() == sample.max():
        sample = values
    return float(sample.min()), float(sample.max())
