"""Plots of runs and guesses on the cost surface."""

import operator
from collections.abc import Sequence
from weakref import ref

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.unscaling import to_original_units, to_scaled_units
from explainer.document import Plot, Role, Series
from explainer.pipeline.guesses import get_best_parameters
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.cache import memoize_weakly
from explainer.reports.figures.cost_surface import (
    Trajectory,
    Viewport,
    compute_viewport,
    draw_map,
    draw_slice,
)
from explainer.reports.figures.plot_data import (
    get_last_visible_step,
    get_parameters_and_cost,
    has_converged_by,
    mask_undrawable,
    normalize_branches,
    subsample_indices,
    synchronize_steps,
)
from explainer.symbolic.expressions import Variable
lazy from explainer.pipeline.solve import TrainingResult

Results = TrainingResult | Sequence[TrainingResult]
PlottedRun = tuple[TrainingResult, str, int, int]  # result, label, branch number, step

Parameter = Variable | int  # a symbol or its index


_MAX_PATH_POINTS = 150


def build_cost_map(
    results: Results,
    step: int,
    parameter_pair: Sequence[Parameter] | None = None,
    *,
    active_index: int = 0,
    labels: Sequence[str] = (),
    offsets: Sequence[int] = (),
) -> Plot:
    """Return the cost over `parameter_pair`, with the trajectories, descent arrow and optimum."""
    result_list, labels = normalize_branches(results, labels)
    active_result = result_list[active_index]
    current_steps = synchronize_steps(len(result_list), step, active_index, offsets)
    plotted_runs: list[PlottedRun] = [
        (result, label, number, current_step)
        if len(result_list) > 1
        else (result, "path", 0, current_step)
        for number, (result, label, current_step) in enumerate(
            zip(result_list, labels, current_steps, strict=True), 1
        )
        if _get_parameter_shapes(result) == _get_parameter_shapes(active_result)
    ]
    if len(active_result.prepared.initial_parameters) == 1:
        compatible_runs = [
            plotted_run
            for plotted_run in plotted_runs
            if _has_same_scaling(plotted_run[0].prepared, active_result.prepared)
        ]
        return _draw_run_slice(active_result, step, (0,), compatible_runs)
    parameter_indices = _get_parameter_indices(
        active_result.prepared, parameter_pair or choose_default_parameters(active_result.prepared)
    )
    trajectories, visited_points = [], []
    for result, label, branch, current_step in plotted_runs:
        steps = _sample_trajectory(result)[0]
        parameter_vectors = _convert_trajectory(result, ref(active_result.prepared))
        current_point, last_visible_point = (
            _convert_step_parameters(active_result.prepared, result, run_step)
            for run_step in (current_step, get_last_visible_step(result, current_step))
        )
        past = np.vstack([parameter_vectors[steps < current_step], current_point])
        future = np.vstack([current_point, parameter_vectors[steps > current_step]])
        trajectories.append(Trajectory(past, future, label, branch))
        if result is active_result or result.outcome != "diverged":
            visited_points += [
                parameter_vectors[steps <= get_last_visible_step(result, current_step)],
                last_visible_point,
            ]
    viewport = _compute_run_viewport(
        active_result, parameter_indices, _encode_bounding_box(np.vstack(visited_points))
    )
    record = active_result.run.get_record(min(step, active_result.run.last_step))
    point_and_gradient = (
        None if has_converged_by(active_result, step) else (record.parameters, record.gradient)
    )
    return draw_map(
        active_result.prepared,
        viewport,
        trajectories,
        _build_optimum_series(active_result, parameter_indices),
        point_and_gradient,
    )


def build_slice_plot(result: TrainingResult, step: int, parameter: Parameter | None = None) -> Plot:
    """Return the cost along `parameter` at `step`, with the partial derivative as its tangent."""
    selection = choose_default_parameters(result.prepared)[-1] if parameter is None else parameter
    return _draw_run_slice(
        result,
        step,
        _get_parameter_indices(result.prepared, [selection]),
        [(result, "path", 0, step)],
    )


def _draw_run_slice(
    active_result: TrainingResult,
    step: int,
    parameter_indices: tuple[int, ...],
    plotted_runs: list[PlottedRun],
) -> Plot:
    # With one parameter the slice is the whole cost surface, so the trajectories lie on it.
    is_univariate = len(active_result.prepared.initial_parameters) == 1
    visited_points = []
    extra_series = _build_optimum_series(active_result, parameter_indices) if is_univariate else []
    run_costs = [active_result.optimum.cost] if active_result.optimum else []
    for result, label, branch, current_step in plotted_runs:
        steps, parameter_vectors, costs = _sample_trajectory(result)
        last_visible_step = get_last_visible_step(result, current_step)
        is_visible = steps <= last_visible_step
        if result is active_result or result.outcome != "diverged":
            last_visible_point, _ = get_parameters_and_cost(result.run, last_visible_step)
            visited_points += [parameter_vectors[is_visible], last_visible_point[None]]
            run_costs += costs[is_visible].tolist()
        if is_univariate:
            x = mask_undrawable(parameter_vectors[steps <= current_step, 0])
            y = mask_undrawable(costs[steps <= current_step])
            extra_series.append(Series("curve", x, y, Role.PARAMETER, label, True, branch=branch))
            extra_series.append(
                Series("points", x, y, Role.PARAMETER, marker="ring", branch=branch)
            )
    viewport = _compute_run_viewport(
        active_result, parameter_indices, _encode_bounding_box(np.concatenate(visited_points))
    )
    record = active_result.run.get_record(min(step, active_result.run.last_step))
    point = record.parameters, record.cost, record.gradient if record.batch is None else None
    return draw_slice(active_result.prepared, viewport, point, np.array(run_costs), extra_series)


def build_guess_map(
    source: TrainingResult | PreparedProblem, guesses: Sequence[FloatArray]
) -> Plot:
    """Return the cost map with `guesses` as points; the first is the current guess."""
    prepared = source if isinstance(source, PreparedProblem) else source.prepared
    if len(prepared.initial_parameters) == 1:
        return _draw_guess_slice(source, guesses[0])
    x_index, y_index = parameter_indices = _get_parameter_indices(
        prepared, choose_default_parameters(prepared)
    )
    points = np.array(guesses, dtype=float)
    other_points, current_point = mask_undrawable(points[1:]), mask_undrawable(points[:1])
    extra_series = [
        Series(
            "points",
            other_points[:, x_index],
            other_points[:, y_index],
            Role.PLAIN,
            "other guesses",
            marker="ring",
        )
    ]
    extra_series.append(
        Series(
            "points", current_point[:, x_index], current_point[:, y_index], Role.PARAMETER, "guess"
        )
    )
    return draw_map(
        prepared, _compute_guess_viewport(source, parameter_indices, points), [], extra_series
    )


def _draw_guess_slice(source: TrainingResult | PreparedProblem, parameters: FloatArray) -> Plot:
    prepared = source if isinstance(source, PreparedProblem) else source.prepared
    parameter_indices = _get_parameter_indices(prepared, choose_default_parameters(prepared)[-1:])
    parameters = np.asarray(parameters, dtype=float)
    viewport = _compute_guess_viewport(source, parameter_indices, parameters[None])
    point = (
        parameters,
        prepared.objective.compute_cost(parameters),
        prepared.objective.compute_gradient(parameters),
    )
    return draw_slice(prepared, viewport, point)


def choose_default_parameters(prepared: PreparedProblem) -> tuple[Variable, ...]:
    """Return the default axes of the cost map: the first two weights, or else parameters."""
    model = prepared.model
    entries = [model.layout.get_entry(index) for index in range(min(model.layout.size, 3))]
    weights = [variable for variable in entries if variable != model.intercept]
    return tuple((weights if len(weights) > 1 else entries)[:2])


def _get_parameter_indices(
    prepared: PreparedProblem, selection: Sequence[Parameter]
) -> tuple[int, ...]:
    layout = prepared.model.layout

    def find_index(entry: Variable) -> int:  # builds no entry past the one that is sought
        return operator.indexOf(map(layout.get_entry, range(layout.size)), entry)

    return tuple(
        parameter if isinstance(parameter, int) else find_index(parameter)
        for parameter in selection
    )


def _encode_bounding_box(points: FloatArray) -> bytes:
    """Return the bounding box of `points` as bytes, for use as a cache key."""
    drawable_points = mask_undrawable(points)
    return np.array([np.fmin.reduce(drawable_points), np.fmax.reduce(drawable_points)]).tobytes()


@memoize_weakly
def _compute_run_viewport(
    result: TrainingResult, parameter_indices: tuple[int, ...], bounding_box: bytes
) -> Viewport:
    points = np.frombuffer(bounding_box).reshape(2, -1)
    return compute_viewport(result.prepared, parameter_indices, points, get_best_parameters(result))


def _compute_guess_viewport(
    source: TrainingResult | PreparedProblem,
    parameter_indices: tuple[int, ...],
    guesses: FloatArray,
) -> Viewport:
    """Return the run's viewport, expanded only if `guesses` lie outside it."""
    if isinstance(source, PreparedProblem):
        return compute_viewport(source, parameter_indices, guesses, guesses.mean(axis=0))
    history = source.run.history
    stable_points = history.parameters[history.steps <= get_last_visible_step(source, 0)]
    viewport = _compute_run_viewport(source, parameter_indices, _encode_bounding_box(stable_points))
    low, high = np.array(viewport.ranges).T
    if not ((low <= guesses[:, parameter_indices]) & (guesses[:, parameter_indices] <= high)).all():
        viewport = _compute_run_viewport(
            source,
            parameter_indices,
            _encode_bounding_box(np.concatenate([stable_points, guesses])),
        )
    if len(parameter_indices) == 1:
        return viewport
    center = guesses[0].copy()
    center[list(parameter_indices)] = np.array(viewport.center)[list(parameter_indices)]
    return viewport._replace(center=tuple(center.tolist()))


def _get_parameter_shapes(result: TrainingResult) -> list[tuple[str, tuple[int, ...]]]:
    shapes = result.prepared.model.layout.shapes
    return [(variable.name, shape) for variable, shape in shapes.items()]


def _has_same_scaling(prepared: PreparedProblem, other: PreparedProblem) -> bool:
    return prepared.scaling.scalers == other.scaling.scalers


def _convert_parameters(
    destination: PreparedProblem, prepared: PreparedProblem, parameters: FloatArray
) -> FloatArray:
    """Return `parameters` in the scaling of `destination`, or NaN if they cannot be converted."""
    if _has_same_scaling(destination, prepared):
        return parameters
    unscaled_parameters = to_original_units(prepared, parameters)
    rescaled_parameters = (
        None if unscaled_parameters is None else to_scaled_units(destination, unscaled_parameters)
    )
    return np.full(len(parameters), np.nan) if rescaled_parameters is None else rescaled_parameters


def _convert_step_parameters(
    destination: PreparedProblem, result: TrainingResult, step: int
) -> FloatArray:
    return _convert_parameters(
        destination, result.prepared, get_parameters_and_cost(result.run, step)[0]
    )


@memoize_weakly
def _sample_trajectory(result: TrainingResult) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return subsampled steps, with the parameters and cost at each."""
    history = result.run.history
    indices = subsample_indices(len(history.steps), _MAX_PATH_POINTS)
    return history.steps[indices].astype(float), history.parameters[indices], history.costs[indices]


@memoize_weakly
def _convert_trajectory(result: TrainingResult, destination: ref[PreparedProblem]) -> FloatArray:
    prepared = destination()
    assert prepared is not None
    return np.array(
        [
            _convert_parameters(prepared, result.prepared, parameters)
            for parameters in _sample_trajectory(result)[1]
        ]
    )


def _build_optimum_series(
    result: TrainingResult, parameter_indices: tuple[int, ...]
) -> list[Series]:
    if (optimum := result.optimum) is None:
        return []
    x, y = [*optimum.parameters[list(parameter_indices)], optimum.cost][:2]
    label = "local minimum" if optimum.is_local else "minimum"
    return [
        Series("points", mask_undrawable(x), mask_undrawable(y), Role.OPTIMUM, label, marker="star")
    ]
