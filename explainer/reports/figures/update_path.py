"""The cost along one update's direction: a line search's trials, and Newton's parabola."""

from dataclasses import replace

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import Axis, Plot, Role, Series, Text
from explainer.numeric.objective import BatchObjective, Objective
from explainer.reports.figures.plot_data import CURVE_POINT_COUNT, compute_limits, mask_undrawable
from explainer.training.algorithms.backtracking import MAX_COST
from explainer.training.algorithms.line_search import TRIAL_COST
from explainer.training.algorithms.linear_solver import solve_system
from explainer.training.algorithms.newton import find_newton_system
from explainer.training.history import StepRecord
from explainer.training.optimizers import RATE
lazy from explainer.pipeline.solve import TrainingResult

_MAX_LINEAR_RANGE = 20  # the ratio of trial rates, or of costs, above which an axis is logarithmic
_MAX_PLOT_OPERATIONS = 200_000_000
_MIN_POINT_COUNT = 12
_MIN_RELATIVE_CHANGE = 1e-9  # a cost that varies less is rounding noise
_RATE_LABEL = "learning rate α"

PARABOLA_CAPTION: Text = (
    "The parabola matches the cost's value, gradient and curvature at this step. Newton's move "
    "goes to where the parabola is level.",
)
SEARCH_CAPTION: Text = ("The cost that each α would give. Each mark is one trial.",)


def _get_objective(result: TrainingResult, record: StepRecord) -> Objective | BatchObjective:
    objective = result.prepared.objective
    return objective if record.batch is None else objective.select_batch(record.batch)


def _count_points(objective: Objective | BatchObjective) -> int:
    affordable_count = _MAX_PLOT_OPERATIONS // objective.cost_operations
    return min(max(affordable_count, _MIN_POINT_COUNT), CURVE_POINT_COUNT)


def _is_visible(costs: FloatArray) -> bool:
    finite_costs = costs[np.isfinite(costs)]
    return len(finite_costs) > 1 and bool(
        np.ptp(finite_costs) > _MIN_RELATIVE_CHANGE * abs(finite_costs).max()
    )


def build_parabola_plot(result: TrainingResult, step: int) -> Plot | None:
    """Return the cost and Newton's parabola along the move from `step`; None if there is none."""
    record = result.run.get_record(step)
    if (system := find_newton_system(record.stages)) is None:
        return None
    objective, direction = (
        _get_objective(result, record),
        solve_system(system.matrix, system.gradient),
    )
    rate = record.learning_rate
    rates = np.linspace(-0.4, 1.7, _count_points(objective)) * max(rate, 1)
    rates = np.append(rates, [0, rate])  # this step and the next
    with np.errstate(all="ignore"):
        points = record.parameters - rates[:, None] * direction
        costs = mask_undrawable(objective.compute_costs(points))
        derivative, curvature = -system.gradient @ direction, direction @ system.matrix @ direction
        parabola = mask_undrawable(costs[-2] + rates * (derivative + rates * curvature / 2))
    if not _is_visible(parabola):
        return None
    is_univariate = len(direction) == 1
    x = mask_undrawable(points[:, 0]) if is_univariate else rates
    name = result.prepared.model.layout.get_entry(0).name
    label = "damped parabola" if system.damping else "parabola"
    series = (
        Series("curve", x[:-2], costs[:-2], Role.COST, "cost"),
        Series("curve", x[:-2], parabola[:-2], Role.PREDICTION, label, is_faint=True),
        Series("points", x[-2:-1], costs[-2:-1], Role.PARAMETER, "now"),
        Series("points", x[-1:], costs[-1:], Role.RATE, "next", marker="star"),
    )
    return Plot(
        f"The parabola at step {step:,}",
        Axis(name if is_univariate else f"{_RATE_LABEL} along Newton's move", compute_limits(x)),
        Axis("cost", compute_limits(parabola, costs[-2:], margin=0.15)),
        series,
    )


def list_trials(record: StepRecord) -> list[dict[object, float]]:
    """Return the values of each trial of the line search in `record`, by symbol."""
    stages = ({entry.quantity: entry.value for entry in stage.entries} for stage in record.stages)
    return [
        {symbol: float(value) for symbol, value in values.items()}
        for values in stages
        if TRIAL_COST in values
    ]


def build_search_plot(result: TrainingResult, step: int) -> Plot | None:
    """Return the cost by learning rate at `step`, with each trial; None if there is no trial."""
    record = result.run.get_record(step)
    if record.path is None or not (trials := list_trials(record)):
        return None
    objective, chosen_rate = _get_objective(result, record), record.learning_rate
    trial_rates = np.array([trial[RATE] for trial in trials])
    trial_costs = mask_undrawable([trial[TRIAL_COST] for trial in trials])
    is_log = bool(trial_rates.max() > _MAX_LINEAR_RANGE * trial_rates.min())
    count, max_rate = _count_points(objective), max(1.1 * trial_rates.max(), 1.5 * chosen_rate)
    rates = (
        np.geomspace(trial_rates.min() / 4, max_rate, count)
        if is_log
        else np.linspace(0, max_rate, count)
    )
    with np.errstate(all="ignore"):
        points = [record.path(rate).next_parameters for rate in (*rates, chosen_rate)]
        costs = mask_undrawable(objective.compute_costs(np.array(points)))
    if not _is_visible(costs):
        return None
    initial_cost = objective.compute_cost(record.parameters)
    series = [Series("curve", rates, costs[:-1], Role.COST, "cost")]
    if MAX_COST in trials[0]:
        limits = initial_cost + (trials[0][MAX_COST] - initial_cost) * rates / trials[0][RATE]
        series.append(Series("curve", rates, limits, Role.GRADIENT, "accepted below", True))
    series += [
        Series("points", trial_rates, trial_costs, Role.ERROR, "trial", marker="ring"),
        Series("points", [chosen_rate], costs[-1:], Role.RATE, "chosen", marker="star"),
    ]
    shown_costs = np.concatenate([costs, trial_costs, [initial_cost]])
    cost_axis = Axis("cost", compute_limits(shown_costs))
    low, high = float(np.nanmin(shown_costs)), float(np.nanmax(shown_costs))
    if low > 0 and high > _MAX_LINEAR_RANGE * initial_cost:
        cost_axis = replace(
            cost_axis, limits=(max(low, initial_cost / 1e4) / 2, 2 * high), is_log=True
        )
    rate_axis = Axis(_RATE_LABEL, (float(rates[0]), float(rates[-1])), is_log)
    return Plot(f"The line search at step {step:,}", rate_axis, cost_axis, tuple(series))


def build_update_plots(result: TrainingResult, step: int) -> list[tuple[Plot, Text]]:
    """Return the plots that explain the update from `step`, each with its caption."""
    parabola = build_parabola_plot(result, step)
    is_trivial = parabola is not None and len(list_trials(result.run.get_record(step))) < 2
    search = None if is_trivial else build_search_plot(result, step)
    plots = ((parabola, PARABOLA_CAPTION), (search, SEARCH_CAPTION))
    return [(plot, caption) for plot, caption in plots if plot]
