"""Sampling, step selection and finite axis limits shared by all plots."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.sampling import sample_rows
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.cache import memoize_weakly
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.training.history import TrainingRun

Limits = tuple[float, float]

CURVE_POINT_COUNT = 160
_MAX_COORDINATE = 1e200  # renderers multiply coordinates by sizes, which must not overflow
_MAX_COST_RISE_FACTOR = 30


@memoize_weakly
def sample_plotted_rows(prepared: PreparedProblem) -> tuple[Dataset, Dataset | None]:
    """Return the samples of the training and test sets that plots show."""
    assert prepared.train is not None
    return sample_rows(prepared.train), prepared.test and sample_rows(prepared.test, 200)


def normalize_branches(
    results: TrainingResult | Sequence[TrainingResult], labels: Sequence[str]
) -> tuple[list[TrainingResult], Sequence[str]]:
    """Return `results` as a list, and `labels` or default labels."""
    result_list = list(results) if isinstance(results, Sequence) else [results]
    return result_list, labels or [f"run {number}" for number in range(1, len(result_list) + 1)]


def synchronize_steps(
    run_count: int, step: int, active_index: int, offsets: Sequence[int]
) -> list[int]:
    """Return each run's step when the active run is at `step`; 0 for a run that starts later."""
    if not offsets:
        return [step] * run_count
    return [max(0, step + offsets[active_index] - offset) for offset in offsets]


def mask_undrawable(values: ArrayLike) -> FloatArray:
    """Return `values` with NaN for each magnitude above `_MAX_COORDINATE`."""
    numbers = np.atleast_1d(np.asarray(values, dtype=float))
    return np.where(np.abs(numbers) <= _MAX_COORDINATE, numbers, np.nan)


def compute_limits(*arrays: ArrayLike, margin: float = 0.06) -> Limits:
    """Return a padded range around `arrays`, nonempty even for equal or missing values."""
    values = np.concatenate([mask_undrawable(array).ravel() for array in arrays])
    if np.isnan(values).all():
        return -1.0, 1.0
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    magnitude = max(abs(low), abs(high))
    if high - low <= 1e-9 * magnitude or magnitude < 1 / _MAX_COORDINATE:
        padding = magnitude / 10 if magnitude > 1 / _MAX_COORDINATE else 1.0
    else:
        padding = margin * (high - low)
    return low - padding, high + padding


def filter_near_limits(values: ArrayLike, limits: Limits, max_distance: float = 1.0) -> FloatArray:
    """Return the `values` that are at most `max_distance` axis widths outside `limits`."""
    numbers, padding = mask_undrawable(values), max_distance * (limits[1] - limits[0])
    return numbers[(numbers >= limits[0] - padding) & (numbers <= limits[1] + padding)]


def format_axis_label(column: str, levels: Sequence[str]) -> str:
    """Return `column`, followed by the codes of its `levels` if there are at most four."""
    codes = [f"{code} = {level}" for code, level in enumerate(levels[:12]) if level != str(code)]
    return f"{column} ({', '.join(codes)})" if 0 < len(codes) <= 4 else column


def interleave_endpoints(starts: ArrayLike, ends: ArrayLike) -> FloatArray:
    """Return one coordinate of a segment series: start, end, start, end, ..."""
    return np.column_stack([mask_undrawable(starts), mask_undrawable(ends)]).ravel()


def subsample_indices(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` indices below `count`: first consecutive, then evenly spaced."""
    if count <= max_count:
        return np.arange(count)
    dense_count = max_count // 3
    sparse_indices = (
        np.linspace(dense_count, count - 1, max_count - dense_count).round().astype(int)
    )
    return np.concatenate([np.arange(dense_count), sparse_indices])


def get_parameters_and_cost(run: TrainingRun, step: int) -> tuple[FloatArray, float]:
    """Return the parameters and cost at `step`, or at the last step if `run` is shorter."""
    step, history = min(step, run.last_step), run.history
    index = int(np.searchsorted(history.steps, step))
    if index < len(history.steps) and history.steps[index] == step:
        return history.parameters[index], float(history.costs[index])
    record = run.get_record(step)
    return record.parameters, record.cost


@memoize_weakly
def _find_last_stable_step(result: TrainingResult) -> int:
    """Return the last step whose cost has not risen far above the initial cost."""
    history = result.run.history
    if np.isfinite(history.costs).all() and history.costs[-1] <= history.costs[0]:
        return int(history.steps[-1])  # whatever the optimum is, so it is not searched for
    min_cost = min(history.costs.min(), result.optimum.cost if result.optimum else np.inf)
    max_rise = _MAX_COST_RISE_FACTOR * (history.costs[0] - min_cost or abs(min_cost) or 1)
    stable_indices = np.flatnonzero(history.costs <= history.costs[0] + max_rise)
    return int(history.steps[stable_indices[-1]]) if len(stable_indices) else 0


def has_converged_by(result: TrainingResult, step: int) -> bool:
    """Return whether the run has converged at or before `step`, after at least one update."""
    return 0 < result.run.last_step <= step and result.outcome == "converged"


def get_last_visible_step(result: TrainingResult, step: int) -> int:
    """Return the last step that the axes must cover; for a diverging run it follows `step`."""
    return min(result.run.last_step, max(step, _find_last_stable_step(result), 1))
