"""Selects and draws the plot of the data, and the plot of the fit that suits a problem."""

from dataclasses import replace
from typing import Literal

import numpy as np

from explainer.diagnostics.metrics import get_binary_classes
from explainer.document import Axis, Plot
from explainer.prepared_problem import PreparedProblem
from explainer.reports.figures.binary_classes import (
    build_class_series,
    draw_decision_boundary,
    draw_sigmoid,
    find_logit,
)
from explainer.reports.figures.classes import (
    ClassFitKind,
    choose_class_fit_kind,
    draw_class_data,
    draw_class_fit,
)
from explainer.reports.figures.plot_data import (
    sample_plotted_rows,
)
from explainer.reports.figures.regression import draw_fitted_curve, draw_predicted_against_actual
from explainer.reports.figures.scene import (
    Scene,
    build_column_axis,
    build_point_series,
    get_column_values,
    get_input_column_names,
)
from explainer.reports.figures.targets import (
    build_target_axis,
    get_target_values,
)


def choose_fit_kind(
    prepared: PreparedProblem,
) -> Literal["curve", "boundary", "sigmoid", "diagonal"] | ClassFitKind:
    """Return the kind of fit plot that suits the inputs and targets of `prepared`."""
    if prepared.model.classes:
        return choose_class_fit_kind(prepared)
    columns = get_input_column_names(prepared)
    if len(columns) == 1 == len(prepared.model.targets):
        return "curve"
    if len(columns) == 2 and get_binary_classes(prepared):
        return "boundary"
    return "sigmoid" if get_binary_classes(prepared) and find_logit(prepared) else "diagonal"


def draw_fit(scene: Scene) -> Plot:
    """Return the plot of the fits of `scene` against the data."""
    draw = {
        "curve": draw_fitted_curve,
        "boundary": draw_decision_boundary,
        "sigmoid": draw_sigmoid,
        "diagonal": draw_predicted_against_actual,
    }.get(choose_fit_kind(scene.prepared), draw_class_fit)
    return _append_sample_size(scene.prepared, draw(scene))


def draw_data(scene: Scene) -> Plot:
    """Return a plot of the classes over two columns, or else of the target by the first column."""
    prepared, columns = scene.prepared, get_input_column_names(scene.prepared)
    if prepared.model.classes:
        return _append_sample_size(prepared, draw_class_data(scene))
    if choose_fit_kind(prepared) == "boundary":
        axes = [build_column_axis(prepared, column) for column in columns]
        points = [
            *build_class_series(prepared, dataset, prototype)
            for dataset, prototype in scene.build_row_groups()
        ]
        return _append_sample_size(prepared, Plot("The data", axes[0], axes[1], tuple(points)))
    points = []
    for dataset, prototype in scene.build_row_groups():
        x = get_column_values(prepared, columns[0], dataset) if columns else dataset.row_numbers
        y = get_target_values(prepared, dataset)
        points.append(build_point_series(prototype, dataset, np.resize(x, len(y)), y))
    x_axis = (
        build_column_axis(prepared, columns[0]) if columns else Axis("row", has_integer_ticks=True)
    )
    return _append_sample_size(
        prepared, Plot("The data", x_axis, build_target_axis(scene), tuple(points))
    )


def _append_sample_size(prepared: PreparedProblem, plot: Plot) -> Plot:
    sample_count, row_count = len(sample_plotted_rows(prepared)[0]), len(prepared.train or ())
    return (
        plot
        if sample_count == row_count
        else replace(plot, title=f"{plot.title} ({sample_count} of {row_count:,} rows)")
    )
