"""Builders of the plots that a `Show:` directive can name."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from explainer.course.directives.resolved_show import ResolvedShow
from explainer.course.value_resolution import find_column
from explainer.dataset.features import list_input_columns
from explainer.document import (
    Block,
    Plot,
    Role,
    Series,
)
from explainer.errors import InputError
from explainer.prepared_problem import PreparedProblem
from explainer.reports import figures
from explainer.reports.table.summary import build_scatter_plot
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.parameter_lookup import resolve_parameter_names


def build_scatter_plots(show: ResolvedShow) -> Iterable[Block]:
    """Yield a plot of the target against each named column, or against the first input."""
    prepared = show.main_result.prepared
    assert prepared.table is not None
    target = next(iter(prepared.model.targets.values()))
    for column_name in show.arguments or list_input_columns(prepared.model.inputs)[:1]:
        yield build_scatter_plot(find_column(prepared.table, column_name), prepared.table[target])


def build_show_fit_plot(show: ResolvedShow) -> Plot:
    """Return the fit plot. If all runs have ended, its axes cover only the final models."""
    prepared, runs = show.main_result.prepared, [result.run for result in show.results]
    is_comparable = all(_has_same_units(prepared, result.prepared) for result in show.results[1:])
    if prepared.train and is_comparable and all(show.step >= run.last_step for run in runs):
        labels = show.labels if len(runs) > 1 else ["model"]
        return figures.build_guess_plot(
            prepared, [run.get_record(run.last_step).parameters for run in runs], labels=labels
        )
    return figures.build_fit_plot(show.results, show.step, labels=show.labels)


def build_labeled_fit_plot(show: ResolvedShow) -> list[Plot]:
    """Return the fit plot. The argument `validation` labels the held-out rows as such."""
    if show.arguments not in ((), ("validation",)):
        raise InputError(
            f"Unknown argument {show.arguments[-1]}. Write: Show: fit of PROBLEM at step 3"
        )
    plot = build_show_fit_plot(show)
    if not show.arguments:
        return [plot]
    series = tuple(
        replace(series, label=series.label.replace("test rows", "validation rows"))
        for series in plot.series
    )
    return [replace(plot, series=series)]


def _has_same_units(first: PreparedProblem, second: PreparedProblem) -> bool:
    is_unscaled = not (first.scaling.scalers or second.scaling.scalers)
    return is_unscaled and first.model.definitions == second.model.definitions


def build_model_curves_plot(show: ResolvedShow) -> Iterable[Block]:
    """Yield the fit plot without error segments or the previous step's curve."""
    plot = build_show_fit_plot(show)
    visible_series = (
        series
        for series in plot.series
        if series.kind != "segments" and series.label != "step before"
    )
    title = f"{plot.y.label} against {plot.x.label}" if len(show.results) > 1 else plot.title
    yield replace(
        plot,
        title=title,
        series=tuple(sorted(visible_series, key=lambda series: series.branch or math.inf)),
    )


def _remove_future_steps(plot: Plot) -> list[Plot]:
    """Return `plot` without zero-length paths or later steps, which reveal predictions."""

    def is_visible(series: Series) -> bool:
        is_future = series.is_faint and not series.label
        is_empty_path = series.label == "path" and np.size(series.x) < 2
        return series.kind != "curve" or not (is_future or is_empty_path)

    return [replace(plot, series=tuple(filter(is_visible, plot.series)))]


def build_cost_history_plot(show: ResolvedShow) -> list[Plot]:
    """Return the plot of each run's cost by step."""
    return _remove_future_steps(
        figures.build_cost_plot(
            show.results, show.step, show.has_log_axis or None, labels=show.labels
        )
    )


def build_cost_map_plot(show: ResolvedShow) -> list[Plot]:
    """Return the contour plot of the cost, with each run's path."""
    return _remove_future_steps(figures.build_cost_map(show.results, show.step, labels=show.labels))


def build_tangent_plot(show: ResolvedShow) -> list[Plot]:
    """Return the plot of the cost along one parameter, with its tangent."""
    return _remove_future_steps(
        figures.build_slice_plot(show.main_result, show.step, *_resolve_parameters(show)[:1])
    )


def build_cost_slice_plot(show: ResolvedShow) -> Iterable[Block]:
    """Yield the plot of the cost along one parameter, without its tangent."""
    (plot,) = build_tangent_plot(show)
    yield replace(
        plot, series=tuple(series for series in plot.series if series.role is not Role.GRADIENT)
    )


def _resolve_parameters(show: ResolvedShow) -> list[Variable]:
    return resolve_parameter_names(
        show.main_result.prepared.model.layout.entries, show.arguments, "This"
    )
