"""Plots of the cost surface: a heatmap over two parameters, or a slice along one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.sampling import estimate_costs
from explainer.document import Axis, Heatmap, Plot, Role, Series
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.printing.number_format import format_number
from explainer.reports.figures.plot_data import (
    Limits,
    compute_limits,
    filter_near_limits,
    mask_undrawable,
    memoize_weakly,
    sample_plotted_rows,
)

_GRID_SIZE = 49
_MAX_HEATMAP_PARAMETER_COUNT = 1000  # each grid point evaluates a whole array model
_SLICE_POINT_COUNT = 101
_ROUNDING_ERROR = 1e-14  # relative to the cost
_ARROW_LENGTH_RANGE = 0.05, 0.16  # as fractions of the plot size
_CENTER_OVERSHOOT = 0.65  # the viewport extends past its center by this fraction of the radius

_PROBE_FRACTION = 0.1  # of a radius; further out, an exponential term would dwarf the other axis


class Trajectory(NamedTuple):
    """Parameter vectors of a run, one per row. The last row of `past` is the current step."""

    past: FloatArray
    future: FloatArray
    label: str = "path"
    branch: int = 0


class Viewport(NamedTuple):
    """The plotted region of parameter space. It is hashable, for use as a cache key."""

    parameter_indices: tuple[int, ...]  # the parameters on the axes
    ranges: tuple[Limits, ...]
    center: tuple[float, ...]  # supplies the values of the other parameters


def _is_estimated(prepared: PreparedProblem) -> bool:
    """Return whether plotted costs are estimated from a sample of the rows."""
    is_sampled = (
        prepared.train is not None and sample_plotted_rows(prepared)[0] is not prepared.train
    )
    return is_sampled and prepared.objective.least_squares_factor is None


def has_heatmap(prepared: PreparedProblem) -> bool:
    """Return whether the cost map has a background, which is too slow for a large array model."""
    model = prepared.model
    return not model.has_arrays or model.layout.size <= _MAX_HEATMAP_PARAMETER_COUNT


def _compute_costs(prepared: PreparedProblem, parameter_vectors: FloatArray) -> FloatArray:
    is_compiled_faster = prepared.model.has_arrays and not _is_estimated(prepared)
    if (
        prepared.train is None
        or prepared.objective.least_squares_factor is not None
        or is_compiled_faster
    ):
        return prepared.objective.compute_costs(parameter_vectors)
    train_sample, model = sample_plotted_rows(prepared)[0], prepared.model
    return estimate_costs(model, model.cost, parameter_vectors, train_sample, len(prepared.train))


def _vary_parameters(
    center: Sequence[float] | FloatArray, values: dict[int, FloatArray]
) -> FloatArray:
    """Return copies of `center`, one per row, with the columns in `values` replaced."""
    parameter_vectors = np.tile(
        np.asarray(center, dtype=float), (len(next(iter(values.values()))), 1)
    )
    for index, coordinates in values.items():
        parameter_vectors[:, index] = coordinates
    return parameter_vectors


def compute_viewport(
    prepared: PreparedProblem,
    parameter_indices: tuple[int, ...],
    points: FloatArray,
    center: FloatArray,
) -> Viewport:
    """Return a viewport that contains `points` and shows the basin around `center`."""
    center = np.nan_to_num(mask_undrawable(center))
    with np.errstate(all="ignore"):
        radii = np.nanmax(
            mask_undrawable(np.abs(points - center))[:, parameter_indices], axis=0, initial=0
        )
        magnitudes = np.abs(center[list(parameter_indices)])
        radii = np.where(
            radii > 1e-7 * magnitudes, radii, np.where(magnitudes > 0, magnitudes / 2, 1.0)
        )
        if len(parameter_indices) == 2 and has_heatmap(prepared):
            radii = _balance_radii(prepared, parameter_indices, radii, center)
    ranges = (
        compute_limits(
            points[:, index],
            center[index] + [-_CENTER_OVERSHOOT * radius, _CENTER_OVERSHOOT * radius],
            margin=0.08,
        )
        for index, radius in zip(parameter_indices, radii, strict=True)
    )
    return Viewport(parameter_indices, tuple(ranges), tuple(center.tolist()))


def _balance_radii(
    prepared: PreparedProblem,
    parameter_indices: tuple[int, ...],
    radii: FloatArray,
    center: FloatArray,
) -> FloatArray:
    """Return `radii`, widened along the flatter axis so that isotropic contours look circular."""
    factors = 1.25 ** np.arange(40)
    center_cost, cost_increases = _compute_costs(prepared, center[None])[0], []
    for index, radius in zip(parameter_indices, radii, strict=True):
        offsets = _PROBE_FRACTION * radius * np.concatenate([factors, -factors])
        coordinates = center[index] + offsets
        cost_increases.append(
            _compute_costs(prepared, _vary_parameters(center, {index: coordinates}))
            .reshape(2, -1)
            .mean(0)
            - center_cost
        )
    min_increase = 0.7 * max(increase[0] for increase in cost_increases)
    return radii * [factors[np.argmax(increase >= min_increase)] for increase in cost_increases]


@memoize_weakly
def _compute_heatmap(prepared: PreparedProblem, viewport: Viewport) -> Heatmap:
    x, y = (np.linspace(low, high, _GRID_SIZE) for low, high in viewport.ranges)
    grid = dict(
        zip(
            viewport.parameter_indices,
            (np.tile(x, _GRID_SIZE), np.repeat(y, _GRID_SIZE)),
            strict=True,
        )
    )
    costs = np.nan_to_num(
        _compute_costs(prepared, _vary_parameters(viewport.center, grid)), nan=np.inf, posinf=np.inf
    )
    # Ranks are independent of steepness; the square root spaces quadratic contours evenly.
    ranks = np.searchsorted(np.sort(costs), costs) / (len(costs) - 1)
    return Heatmap(x, y, np.sqrt(ranks).reshape(_GRID_SIZE, _GRID_SIZE), "cost")


def _build_parameter_axis(prepared: PreparedProblem, viewport: Viewport, axis_index: int) -> Axis:
    name = format_inline(prepared.model.layout.get_entry(viewport.parameter_indices[axis_index]))
    label = f"{name} (scaled)" if prepared.scaling.scalers else name
    return Axis(label, viewport.ranges[axis_index])


def _build_trajectory_series(trajectory: Trajectory, x_index: int, y_index: int) -> list[Series]:
    past = mask_undrawable(trajectory.past)
    future = mask_undrawable(trajectory.future)
    branch = trajectory.branch
    return [
        Series(
            "curve",
            future[:, x_index],
            future[:, y_index],
            Role.PARAMETER,
            is_faint=True,
            branch=branch,
        ),
        Series(
            "curve",
            past[:, x_index],
            past[:, y_index],
            Role.PARAMETER,
            trajectory.label,
            branch=branch,
        ),
        Series("points", past[-1:, x_index], past[-1:, y_index], Role.PARAMETER, branch=branch),
    ]


def draw_map(
    prepared: PreparedProblem,
    viewport: Viewport,
    trajectories: Sequence[Trajectory],
    extra_series: Sequence[Series],
    point_and_gradient: tuple[FloatArray, FloatArray] | None = None,
) -> Plot:
    """Return the cost heatmap with `trajectories`, and a descent arrow at `point_and_gradient`."""
    series = [
        *_build_trajectory_series(trajectory, *viewport.parameter_indices)
        for trajectory in trajectories
    ]
    series += _build_descent_arrow(viewport, *point_and_gradient) if point_and_gradient else []
    has_fixed_parameters = len(viewport.center) > 2
    title = "The cost map (other parameters held still)" if has_fixed_parameters else "The cost map"
    x_axis = _build_parameter_axis(prepared, viewport, 0)
    y_axis = _build_parameter_axis(prepared, viewport, 1)
    nonempty_series = tuple(
        candidate for candidate in (*series, *extra_series) if np.size(candidate.x)
    )
    if not has_heatmap(prepared):
        return Plot("The path of two parameter entries", x_axis, y_axis, nonempty_series)
    return Plot(title, x_axis, y_axis, nonempty_series, _compute_heatmap(prepared, viewport))


def _build_descent_arrow(
    viewport: Viewport, parameters: FloatArray, gradient: FloatArray
) -> list[Series]:
    """Return an arrow along -`gradient`. It is not to scale, so that it is always visible."""
    start = mask_undrawable(parameters[list(viewport.parameter_indices)])
    visible_gradient = mask_undrawable(gradient[list(viewport.parameter_indices)])
    if not np.isfinite(np.append(start, visible_gradient)).all() or not visible_gradient.any():
        return []
    direction = -visible_gradient / np.abs(visible_gradient).max()
    axis_widths = np.ptp(viewport.ranges, axis=1)
    length = np.clip(
        np.hypot(*((start - np.take(viewport.center, viewport.parameter_indices)) / axis_widths))
        / 2,
        *_ARROW_LENGTH_RANGE,
    )
    end = start + length * direction / np.hypot(*(direction / axis_widths))
    return [Series("arrow", [start[0], end[0]], [start[1], end[1]], Role.GRADIENT, "downhill")]


def draw_slice(
    prepared: PreparedProblem,
    viewport: Viewport,
    point: tuple[FloatArray, float, FloatArray | None],
    run_costs: FloatArray | None = None,
    extra_series: Sequence[Series] = (),
) -> Plot:
    """Return the cost along one parameter through `point`, with its tangent.

    `point` is (parameters, cost, gradient); a finite difference replaces a gradient of None.
    `run_costs` sets the limits of the cost axis.
    """
    (parameters, cost, gradient), (index,) = point, viewport.parameter_indices
    position, width = parameters[index], viewport.ranges[0][1] - viewport.ranges[0][0]
    with np.errstate(all="ignore"):
        x = np.linspace(*viewport.ranges[0], _SLICE_POINT_COUNT)
        costs = mask_undrawable(_compute_costs(prepared, _vary_parameters(parameters, {index: x})))
        step_size = 1e-6 * width
        left_cost, center_cost, right_cost = _compute_costs(
            prepared, _vary_parameters(parameters, {index: position + step_size * np.arange(-1, 2)})
        )
        numeric_derivative = (right_cost - left_cost) / (2 * step_size)
        derivative = numeric_derivative if gradient is None else gradient[index]
        if prepared.model.has_arrays and abs(derivative * width) < _ROUNDING_ERROR * abs(cost):
            derivative = 0.0  # as in a worked step, where the rows' terms cancel
        if _is_estimated(prepared):  # match the estimate to the exact cost and derivative
            costs = mask_undrawable(
                costs + (cost - center_cost) + (derivative - numeric_derivative) * (x - position)
            )
        tangent_x = position + 0.3 * width * np.array([-1, 1])
        tangent = (
            mask_undrawable(tangent_x),
            mask_undrawable(cost + derivative * (tangent_x - position)),
        )
    name = format_inline(prepared.model.layout.get_entry(index))
    series = (
        Series("curve", *tangent, Role.GRADIENT, f"derivative {format_number(float(derivative))}"),
        Series("curve", x, costs, Role.COST, "cost"),
        *extra_series,
        Series("points", mask_undrawable(position), mask_undrawable(cost), Role.PARAMETER),
    )
    low, high = _compute_cost_limits(costs, cost, run_costs, is_univariate=len(parameters) == 1)
    y_limits = low - 0.12 * (high - low), high  # the tangent passes below the curve
    title = (
        f"The cost along {name} (others held still)"
        if len(parameters) > 1
        else f"The cost along {name}"
    )
    return Plot(
        title, _build_parameter_axis(prepared, viewport, 0), Axis("cost J", y_limits), series
    )


def _compute_cost_limits(
    costs: FloatArray, cost: float, run_costs: FloatArray | None, is_univariate: bool
) -> Limits:
    """Return cost axis limits that exclude the steep ends of the slice.

    With several parameters the whole slice shifts between steps, so the limits follow `cost`.
    """
    if run_costs is None or not np.isfinite(run_costs).all() or run_costs.min() == run_costs.max():
        return compute_limits(costs, [cost])
    if is_univariate:
        return compute_limits(
            run_costs, [cost], filter_near_limits(costs, compute_limits(run_costs), 0.6)
        )
    return compute_limits(
        [cost], costs[costs <= cost + min(run_costs.max(), 1e300) - run_costs.min()]
    )
