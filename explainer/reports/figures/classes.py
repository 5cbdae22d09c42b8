"""Fit plots for a one-hot target: class regions, or class probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
lazy from contourpy import contour_generator

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.prediction_inputs import build_input_dataset
from explainer.document import CLASS_MARKERS, Axis, Heatmap, Plot, Role, Series
from explainer.prepared_problem import PreparedProblem
from explainer.reports.figures.plot_data import (
    CURVE_POINT_COUNT,
    compute_limits,
    mask_undrawable,
    sample_plotted_rows,
)
from explainer.reports.figures.scene import (
    GRID_SIZE,
    Fit,
    Scene,
    build_column_axis,
    build_point_series,
    get_column_values,
    get_input_column_names,
    snap_to_levels,
)
from explainer.symbolic.prediction import has_softmax_output

type ClassFitKind = Literal["regions", "score-regions", "class-curves", "true-class"]
type _Projection = Callable[[Dataset], Sequence[FloatArray]]

_MIN_PROBABILITY = 1e-300  # keeps the logarithm of an underflowed probability finite
_MIN_SCORE_RANGE = -1.0, 1.0


def choose_class_fit_kind(prepared: PreparedProblem) -> ClassFitKind:
    """Return the kind of plot that suits the numbers of input columns and of classes."""
    column_count, class_count = len(get_input_column_names(prepared)), len(prepared.model.classes)
    if class_count <= len(CLASS_MARKERS) and column_count in (1, 2):
        return "regions" if column_count == 2 else "class-curves"
    return "score-regions" if class_count == 3 else "true-class"


def draw_class_fit(scene: Scene) -> Plot:
    """Return the plot of the fits of `scene` against rows that are marked by class."""
    return {
        "regions": _draw_input_regions,
        "score-regions": _draw_score_regions,
        "class-curves": _draw_class_curves,
        "true-class": _draw_true_class_outputs,
    }[choose_class_fit_kind(scene.prepared)](scene)


def draw_class_data(scene: Scene) -> Plot:
    """Return the rows over the first two input columns, or else each row's class number."""
    prepared, columns = scene.prepared, get_input_column_names(scene.prepared)[:2]
    if len(prepared.model.classes) > len(CLASS_MARKERS):
        columns = columns[:1]
    axes = [build_column_axis(prepared, column) for column in columns]
    axes = axes or [Axis("row", has_integer_ticks=True)]
    class_limits = 0.5, len(prepared.model.classes) + 0.5
    axes.append(Axis("class number", class_limits, has_integer_ticks=True))

    def project_dataset(dataset: Dataset) -> list[FloatArray]:
        values = [get_column_values(prepared, column, dataset) for column in columns]
        return [
            *(values or [mask_undrawable(dataset.row_numbers)]),
            _get_class_indices(prepared, dataset) + 1,
        ][:2]

    return Plot("The data", axes[0], axes[1], _build_class_points(scene, project_dataset))


def _get_class_indices(prepared: PreparedProblem, dataset: Dataset) -> np.ndarray:
    (target,) = prepared.model.targets
    return np.asarray(dataset.values[target].argmax(axis=1))


def _compute_scores(fit: Fit, dataset: Dataset) -> FloatArray:
    """Return one score per row and class. Those of a softmax are its inputs, up to a constant."""
    outputs = fit.predict(dataset)
    if has_softmax_output(fit.prepared.model):
        return np.log(np.maximum(outputs, _MIN_PROBABILITY))
    return outputs


def _compute_true_class_outputs(fit: Fit, dataset: Dataset) -> FloatArray:
    return fit.predict(dataset)[np.arange(len(dataset)), _get_class_indices(fit.prepared, dataset)]


def _build_class_points(scene: Scene, project_dataset: _Projection) -> tuple[Series, ...]:
    """Return the rows at their projection, with a marker per class if there are enough."""
    classes, series = scene.prepared.model.classes, []
    for dataset, prototype in scene.build_row_groups():
        x, y = project_dataset(dataset)
        if prototype.marker == "star" or len(classes) > len(CLASS_MARKERS):
            series.append(build_point_series(prototype, dataset, x, y))
            continue
        is_test = prototype.role is Role.TEST
        class_indices = _get_class_indices(scene.prepared, dataset)
        for index, label in enumerate(classes):
            mask = class_indices == index
            class_prototype = replace(
                prototype,
                label="" if is_test else label,
                marker=CLASS_MARKERS[index],
                is_hollow=is_test,
                branch=index + 1,
            )
            series.append(
                build_point_series(class_prototype, dataset.select(mask), x[mask], y[mask])
            )
        if is_test:
            series.append(replace(prototype, label="hollow: test rows", role=Role.PLAIN))
    return tuple(series)


def _build_grid(x_axis: Axis, y_axis: Axis) -> tuple[FloatArray, FloatArray]:
    assert x_axis.limits and y_axis.limits
    return np.linspace(*x_axis.limits, GRID_SIZE), np.linspace(*y_axis.limits, GRID_SIZE)


def _compute_margins(scores: FloatArray) -> FloatArray:
    """Return a grid per class of its score minus the best other, positive for the top class."""
    ranked = np.sort(scores, axis=1)
    second, best = ranked[:, -2:-1], ranked[:, -1:]
    margins = scores - np.where(scores == best, second, best)
    return np.nan_to_num(margins.T, nan=-1.0).reshape(-1, GRID_SIZE, GRID_SIZE)


def _trace_boundaries(x: FloatArray, y: FloatArray, margins: FloatArray) -> FloatArray:
    """Return the points of the boundaries, with a NaN row between two curves."""
    curves = [np.empty((0, 2))]
    for margin in margins[:-1]:  # the last region borders only on the others
        (points,) = contour_generator(x, y, margin, line_type="ChunkCombinedNan").lines(0)[0]
        if points is not None:
            curves += [np.asarray(points), np.full((1, 2), np.nan)]
    return np.concatenate(curves)[:-1]


def _draw_input_regions(scene: Scene) -> Plot:
    prepared, columns = scene.prepared, get_input_column_names(scene.prepared)
    x_axis, y_axis = (build_column_axis(prepared, column) for column in columns)
    x, y = _build_grid(x_axis, y_axis)
    grid = dict(zip(columns, (np.tile(x, GRID_SIZE), np.repeat(y, GRID_SIZE)), strict=True))
    series = []
    for fit in scene.select_comparable_fits():
        if fit.label == "start":
            continue
        dataset = build_input_dataset(fit.prepared, snap_to_levels(prepared, grid))
        margins = _compute_margins(_compute_scores(fit, dataset))
        if len(boundaries := _trace_boundaries(x, y, margins)):
            label = "boundary" if fit.label == "model" else fit.label
            series.append(replace(fit.to_series(*boundaries.T), label=label, role=Role.PLAIN))
    series += _build_class_points(
        scene, lambda dataset: [get_column_values(prepared, column, dataset) for column in columns]
    )
    heatmap = Heatmap(x, y, margins, regions=prepared.model.classes)  # of the main fit, the last
    return Plot("The region of each class", x_axis, y_axis, tuple(series), heatmap)


def _draw_score_regions(scene: Scene) -> Plot:
    """Return the rows by two score differences, which decide among three classes exactly."""
    classes = scene.prepared.model.classes

    def compute_differences(fit: Fit, dataset: Dataset) -> list[FloatArray]:
        scores = _compute_scores(fit, dataset)
        return [scores[:, index] - scores[:, 0] for index in (1, 2)]

    differences = np.hstack(
        [
            compute_differences(scene.fits[0], dataset)
            for dataset in sample_plotted_rows(scene.prepared)
            if dataset
        ]
    )
    x_axis, y_axis = (
        Axis(f"score: {label} − {classes[0]}", compute_limits(values, _MIN_SCORE_RANGE))
        for label, values in zip(classes[1:], differences, strict=True)
    )
    x, y = _build_grid(x_axis, y_axis)
    scores = np.column_stack([np.zeros(GRID_SIZE**2), np.tile(x, GRID_SIZE), y.repeat(GRID_SIZE)])
    margins = _compute_margins(scores)
    boundary_x, boundary_y = _trace_boundaries(x, y, margins).T
    boundary = Series("curve", boundary_x, boundary_y, label="boundary")
    points = _build_class_points(scene, lambda dataset: compute_differences(scene.fits[0], dataset))
    heatmap = Heatmap(x, y, margins, regions=classes)
    return Plot("Each row by its class scores", x_axis, y_axis, (boundary, *points), heatmap)


def _build_output_axis(scene: Scene, probability_label: str, output_label: str) -> Axis:
    if has_softmax_output(scene.prepared.model):
        return Axis(probability_label, compute_limits([0, 1]))
    outputs = scene.fits[0].predict(sample_plotted_rows(scene.prepared)[0])
    return Axis(output_label, compute_limits([0, 1], outputs))


def _draw_class_curves(scene: Scene) -> Plot:
    prepared, fit = scene.prepared, scene.fits[0]
    (column,) = get_input_column_names(prepared)
    x_axis = build_column_axis(prepared, column)
    assert x_axis.limits
    grid = snap_to_levels(prepared, {column: np.linspace(*x_axis.limits, CURVE_POINT_COUNT)})
    outputs = fit.predict(build_input_dataset(prepared, grid))
    curves = [
        Series("curve", grid[column], values, branch=number)
        for number, values in enumerate(outputs.T, 1)
    ]
    points = _build_class_points(
        scene,
        lambda dataset: (
            get_column_values(prepared, column, dataset),
            _compute_true_class_outputs(fit, dataset),
        ),
    )
    y_axis = _build_output_axis(scene, "probability", "output")
    return Plot("A curve for each class", x_axis, y_axis, (*curves, *points))


def _draw_true_class_outputs(scene: Scene) -> Plot:
    points = _build_class_points(
        scene,
        lambda dataset: (
            mask_undrawable(dataset.row_numbers),
            _compute_true_class_outputs(scene.fits[0], dataset),
        ),
    )
    x_axis = Axis("row", compute_limits(*(series.x for series in points)), has_integer_ticks=True)
    y_axis = _build_output_axis(scene, "probability of its class", "output for its class")
    return Plot("Each row and its true class", x_axis, y_axis, points)
