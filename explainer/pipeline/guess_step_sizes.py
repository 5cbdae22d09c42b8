"""The step size of each manually adjusted parameter, from its effect on the predictions."""

import math
from collections.abc import Sequence

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.sampling import sample_rows
from explainer.prepared_problem import PreparedProblem
from explainer.symbolic.prediction import compute_predictions, run_forward_pass

STEPS_PER_RANGE = 20  # steps that move the predictions across the typical range of the target
MAX_MAGNITUDE = 1e100


def to_step_level(size: float) -> int:
    """Return the index of the value nearest `size` in the series …, 0.5, 1, 2, 5, 10, …"""
    return round(3 * math.log10(min(max(size, 1 / MAX_MAGNITUDE), MAX_MAGNITUDE)))


def to_step_size(level: int) -> float:
    """Return the value at index `level` of the series …, 0.5, 1, 2, 5, 10, …"""
    return float(f"{(1, 2, 5)[level % 3]}e{level // 3}")


def round_up_to_step_size(size: float) -> float:
    """Return the smallest step size that is at least `size`."""
    level = to_step_level(size)
    return to_step_size(level + (to_step_size(level) < size))


def compute_step_sizes(
    prepared: PreparedProblem, reference_points: Sequence[FloatArray], directions: FloatArray
) -> FloatArray:
    """Return step sizes that each change the predictions by the same visible amount."""
    magnitudes = np.abs(reference_points).max(axis=0)
    default_sizes = np.where(magnitudes > 1e-9, magnitudes, 2.0) / STEPS_PER_RANGE
    if prepared.train is None:
        return default_sizes
    dataset = sample_rows(prepared.train, 100)
    actual = np.concatenate([dataset.values[target] for target in prepared.model.targets])
    with np.errstate(all="ignore"):
        target_range = min(np.ptp(actual), 4 * actual.std()) or np.abs(actual).max() or 1.0
        sensitivities = np.fmax.reduce(
            [
                _compute_sensitivities(prepared, dataset, parameters, directions)
                for parameters in reference_points
            ]
        )
        step_sizes = target_range / STEPS_PER_RANGE / sensitivities
    return np.where(np.isfinite(step_sizes) & (step_sizes > 0), step_sizes, default_sizes)


def predict_broadcast(
    prepared: PreparedProblem, parameter_batch: FloatArray, dataset: Dataset, shape: tuple[int, ...]
) -> list[FloatArray]:
    """Return each target's predictions for a batch of parameter vectors, broadcast to `shape`."""
    if prepared.model.has_arrays:  # the axes of an array leave none for the batch
        points = parameter_batch.reshape(len(parameter_batch), -1).T
        predictions = [
            compute_predictions(prepared.model, point, dataset.values, len(dataset))
            for point in points
        ]
        return [np.reshape(values, (*shape[:-1], -1)) for values in zip(*predictions, strict=True)]
    values = run_forward_pass(prepared.model, parameter_batch, dataset.values)
    return [np.broadcast_to(values[variable], shape) for variable in prepared.model.predictions]


def _compute_sensitivities(
    prepared: PreparedProblem, dataset: Dataset, parameters: FloatArray, directions: FloatArray
) -> FloatArray:
    """Return the root mean square derivative of the predictions along each of `directions`."""
    perturbations = 1e-6 * np.where(parameters == 0, 1.0, np.abs(parameters))
    parameter_batch = parameters + np.vstack(
        [np.zeros(len(parameters)), perturbations[:, None] * directions]
    )
    shape = len(parameter_batch), len(dataset)
    predicted = np.hstack(predict_broadcast(prepared, parameter_batch.T[..., None], dataset, shape))
    return np.sqrt(np.mean((predicted[1:] - predicted[0]) ** 2, axis=1)) / perturbations
