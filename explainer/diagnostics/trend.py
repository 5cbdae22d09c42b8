"""Statistics of the cost and the parameters over the last part of a run."""

from dataclasses import dataclass

import numpy as np

from explainer.array_types import FloatArray
from explainer.training.history import TrainingRun

_RELATIVE_COST_NOISE = 1e-12


@dataclass(frozen=True)
class Trend:
    """The behavior of the cost in an early and a late window of a run."""

    early_mean: float  # the mean cost over the third quarter, or the second with decay
    late_mean: float  # the mean cost over the last quarter
    decrease_per_step: float  # between the two means
    late_range: float  # the maximum minus the minimum cost in the last quarter
    late_max: float
    is_decreasing: bool  # the cost never increased in the second half
    is_growing: bool
    is_oscillating: bool  # successive updates mostly cancel


def compute_trend(run: TrainingRun) -> Trend:
    """Return the trend of `run`, computed from its sampled history."""
    steps, costs, last_step = run.history.steps, run.history.costs, run.last_step
    if last_step == 0:
        return Trend(costs[0], costs[0], 0.0, 0.0, costs[0], True, False, False)
    late_mask = steps > 0.75 * last_step
    start_fraction, end_fraction = (
        (0.25, 0.5) if run.config.decay and last_step >= 8 else (0.5, 0.75)
    )
    early_mask = (steps >= int(start_fraction * last_step)) & (steps <= end_fraction * last_step)
    if not early_mask.any():
        early_mask = ~late_mask
    with np.errstate(all="ignore"):
        early_mean, late_mean = (
            float((costs[mask] / mask.sum()).sum()) for mask in (early_mask, late_mask)
        )
        second_half = costs[steps >= last_step // 2]
        return Trend(
            early_mean,
            late_mean,
            decrease_per_step=(early_mean - late_mean)
            / float(steps[late_mask].mean() - steps[early_mask].mean()),
            late_range=float(np.ptp(costs[late_mask])),
            late_max=float(costs[late_mask].max()),
            is_decreasing=bool(
                (np.diff(second_half) <= _RELATIVE_COST_NOISE * np.abs(second_half[1:])).all()
            ),
            is_growing=_is_growing(costs, late_mask),
            is_oscillating=_is_oscillating(run),
        )


def _is_growing(costs: FloatArray, late_mask: np.ndarray) -> bool:
    """Return whether the late cost exceeds all earlier costs, monotonically or by a wide margin."""
    late_max, early_max = costs[late_mask].max(), costs[~late_mask].max()
    noise = _RELATIVE_COST_NOISE * abs(early_max)
    if late_max - early_max <= 1e-6 * (early_max - costs.min()) + noise:
        return False
    is_monotonic = (np.diff(costs[len(costs) // 2 - 1 :]) > 0).all()
    return bool(is_monotonic or late_max - costs.min() > 2 * (early_max - costs.min()))


def _is_oscillating(run: TrainingRun) -> bool:
    """Return whether the second half's path is more than twice as long as its displacement."""
    steps, trajectory = run.history.steps, run.history.parameters
    first_index = min(int(np.searchsorted(steps, run.last_step // 2)), max(len(steps) - 3, 0))
    distances = np.linalg.norm(np.diff(trajectory[first_index:], axis=0), axis=1)
    is_single_step = np.diff(steps[first_index:]) == 1
    path_length = max(
        distances.sum(),
        distances[is_single_step][-8:].mean() * (run.last_step - steps[first_index])
        if is_single_step.any()
        else 0,
    )
    has_moved = distances.max() > 1e-13 * np.linalg.norm(trajectory[-1])
    return bool(
        has_moved and path_length > 2 * np.linalg.norm(trajectory[-1] - trajectory[first_index])
    )
