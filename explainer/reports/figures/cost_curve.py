"""The plot of the cost by step."""

from collections.abc import Sequence

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.sampling import estimate_costs
from explainer.document import Axis, Plot, Role, Series
from explainer.quantities.cache import memoize_weakly
from explainer.reports.figures.plot_data import (
    Limits,
    compute_limits,
    get_last_visible_step,
    get_parameters_and_cost,
    mask_undrawable,
    sample_plotted_rows,
    subsample_indices,
)
lazy from explainer.pipeline.solve import TrainingResult

_MAX_POINT_COUNT = 240


@memoize_weakly
def _sample_cost_history(
    result: TrainingResult,
) -> tuple[FloatArray, FloatArray, FloatArray | None]:
    """Return subsampled steps, with the training and test costs at each."""
    prepared, history = result.prepared, result.run.history
    indices, test_costs = subsample_indices(len(history.steps), _MAX_POINT_COUNT), None
    if prepared.test and (test_sample := sample_plotted_rows(prepared)[1]):
        model = prepared.model
        test_costs = estimate_costs(
            model, model.loss, history.parameters[indices], test_sample, len(prepared.test)
        )
    return history.steps[indices].astype(float), history.costs[indices], test_costs


def _should_use_log_scale(costs: FloatArray, is_requested: bool | None) -> bool:
    """Return whether to use a log axis: never for negative costs, by default if they diverge."""
    costs = costs[np.isfinite(costs)]
    if is_requested is False or not costs.any() or costs.min() < 0:
        return False
    return bool(is_requested or costs.max() / 1000 > costs[0] > 0)


def _compute_log_limits(costs: FloatArray) -> Limits:
    exponents = np.log10(np.clip(costs[costs > 0], 1e-180, 1e180))
    low, high = (
        compute_limits(exponents)
        if np.ptp(exponents) > 1e-6
        else (exponents[0] - 1, exponents[0] + 1)
    )
    return 10.0 ** max(low, -199), 10.0 ** min(high, 199)


def draw_costs(
    results: Sequence[TrainingResult],
    current_steps: Sequence[int],
    offsets: Sequence[int],
    use_log_scale: bool | None,
    labels: Sequence[str],
    active_index: int,
) -> Plot:
    """Return the cost curve of each result up to its current step, shifted by its offset."""
    all_costs = np.concatenate([_sample_cost_history(result)[1] for result in results])
    use_log_scale = (
        _should_use_log_scale(all_costs, True)
        if use_log_scale
        else _should_use_log_scale(_sample_cost_history(results[active_index])[1], use_log_scale)
    )
    series: list[Series] = []
    visible_costs: list[FloatArray] = []
    end_steps = [1]
    for index, result in enumerate(results):
        branch, label = (index + 1, labels[index]) if len(results) > 1 else (0, "")
        step, offset = current_steps[index], offsets[index]
        last_step = result.run.last_step if use_log_scale else get_last_visible_step(result, step)
        end_steps.append(offset + last_step)
        steps, costs, test_costs = _sample_cost_history(result)
        # An inactive diverged run must not set the limits: it would flatten the active curve.
        if index == active_index or result.outcome != "diverged":
            visible_costs += [
                costs[steps <= last_step],
                np.array([get_parameters_and_cost(result.run, last_step)[1]]),
            ]
        else:
            # Include its initial rise, so that the curve visibly leaves the plot.
            visible_costs.append(np.minimum(costs[:2], costs[0] + abs(costs[0])))
            end_steps.pop()
        if test_costs is not None and not branch:
            label = "training rows"
            visible_costs.append(test_costs[steps <= last_step])
            prototype = Series("curve", (), (), Role.TEST, "test rows")
            series += _split_curve(steps + offset, test_costs, step + offset, prototype)
        current_step = min(step, result.run.last_step)
        cost = get_parameters_and_cost(result.run, step)[1]
        insertion_index = int(np.searchsorted(steps, current_step))
        prototype = Series("curve", (), (), Role.COST, label, branch=branch)
        steps = np.insert(steps, insertion_index, current_step) + offset
        current_step = current_step + offset
        series += _split_curve(
            steps, np.insert(costs, insertion_index, cost), current_step, prototype
        )
        series.append(
            Series("points", [current_step], mask_undrawable(cost), Role.COST, branch=branch)
        )
    values, last_step = np.concatenate(visible_costs), max(end_steps)
    optimum = results[0].optimum if len(results) == 1 else None
    if optimum and not (use_log_scale and optimum.cost <= values[np.isfinite(values)].min() / 1000):
        values = np.append(values, optimum.cost)
        optimum_label = "local minimum" if optimum.is_local else "minimum"
        series.insert(
            0,
            Series("curve", [0, last_step], [optimum.cost] * 2, Role.OPTIMUM, optimum_label, True),
        )
    return Plot(
        "The cost, step by step",
        Axis("step", (-0.02 * last_step, 1.02 * last_step), has_integer_ticks=True),
        Axis(
            "cost J",
            _compute_log_limits(values) if use_log_scale else compute_limits(values),
            use_log_scale,
        ),
        tuple(series),
    )


def _split_curve(
    steps: FloatArray, costs: FloatArray, step: int, prototype: Series
) -> list[Series]:
    """Return the curve up to `step`, and its remainder as a faint series."""
    past_count, costs = int(np.searchsorted(steps, step, side="right")), mask_undrawable(costs)
    past_series = Series(
        "curve",
        steps[:past_count],
        costs[:past_count],
        prototype.role,
        prototype.label,
        branch=prototype.branch,
    )
    if past_count == len(steps):
        return [past_series]
    future = slice(past_count - 1, None)
    return [
        Series(
            "curve",
            steps[future],
            costs[future],
            prototype.role,
            is_faint=True,
            branch=prototype.branch,
        ),
        past_series,
    ]
