"""Fit plots for a numeric target: a curve, or predicted against actual."""

from dataclasses import replace

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.prediction_inputs import build_input_dataset
from explainer.document import Axis, Plot, Role, Series, Style, format_text
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.printing.number_format import format_number, make_number
from explainer.quantities.scaling_formulas import build_scaled_input
from explainer.reports.figures.plot_data import (
    CURVE_POINT_COUNT,
    compute_limits,
    filter_near_limits,
    mask_undrawable,
    sample_plotted_rows,
)
from explainer.reports.figures.scene import (
    Scene,
    build_column_axis,
    build_point_series,
    get_column_values,
    get_input_column_names,
)
from explainer.reports.figures.targets import (
    MAX_ERROR_SEGMENTS,
    build_error_series,
    build_target_axis,
    get_target_values,
)
from explainer.reports.preprocessing.unscaling import format_fitted_model, format_scaled_model
from explainer.symbolic.expressions import Variable, remove_row_index

_MAX_FORMULA_LENGTH = 40  # characters in a title


def _expand_axis(axis: Axis, predicted: FloatArray, *other_values: FloatArray) -> tuple[Axis, str]:
    """Return `axis`, expanded if it contains none of `predicted`, and a suffix for the title."""
    assert axis.limits
    if len(filter_near_limits(predicted, axis.limits, 0)):
        return axis, ""
    if np.isnan(predicted).all():
        return axis, " (off the chart)"
    expanded_limits = compute_limits(axis.limits, predicted, *other_values)
    zoom_factor = float(
        f"{(expanded_limits[1] - expanded_limits[0]) / (axis.limits[1] - axis.limits[0]):.2g}"
    )
    title_suffix = f" (zoomed out {format_number(zoom_factor)} times)"
    return replace(axis, limits=expanded_limits), title_suffix


def draw_fitted_curve(scene: Scene) -> Plot:
    """Return the plot of each fit's predictions against the only input column."""
    prepared = scene.prepared
    train = sample_plotted_rows(scene.prepared)[0]
    (column,) = get_input_column_names(scene.prepared)
    x_axis, y_axis = build_column_axis(prepared, column), build_target_axis(scene)
    assert x_axis.limits and prepared.table is not None
    level_count = len(prepared.table[column].levels)
    x = (
        np.arange(float(level_count))
        if level_count
        else np.linspace(*x_axis.limits, CURVE_POINT_COUNT)
    )
    curves = [
        fit.to_series(x, fit.predict(build_input_dataset(fit.prepared, {column: x})))
        for fit in scene.select_comparable_fits()
    ]
    previous_curves = (mask_undrawable(curve.y) for curve in curves if curve.is_faint)
    y_axis, title_suffix = _expand_axis(y_axis, mask_undrawable(curves[-1].y), *previous_curves)
    assert y_axis.limits
    predicted = scene.fits[0].predict(train)
    errors = build_error_series(
        train,
        get_column_values(prepared, column, train),
        get_target_values(prepared, train),
        predicted,
        y_axis.limits,
    )
    points = [
        build_point_series(
            prototype,
            dataset,
            get_column_values(prepared, column, dataset),
            get_target_values(prepared, dataset),
        )
        for dataset, prototype in scene.build_row_groups()
    ]
    formula, conversion = _describe_curve(prepared, scene.fits[0].parameters)
    if not title_suffix and 0 < len(formula) <= _MAX_FORMULA_LENGTH:
        title, x_axis = f"The fit: {formula}", replace(x_axis, label=conversion or x_axis.label)
    else:
        title = f"The fit{title_suffix}"
    return Plot(title, x_axis, y_axis, (errors, *curves, *points))


def _describe_curve(prepared: PreparedProblem, parameters: FloatArray) -> tuple[str, str]:
    """Return the curve's formula in the units of the working, and an axis label that converts it.

    The label is empty without scaling, and both are if several inputs would need a conversion.
    """
    style, inputs = Style(), prepared.model.inputs
    if not prepared.scaling.scalers:
        return format_inline(format_fitted_model(prepared, parameters, style)), ""
    (x, feature), *other_inputs = inputs.items()
    if other_inputs or not isinstance(feature.formula, Variable) or feature.level is not None:
        return "", ""
    scaler = prepared.scaling.get_scaler(x.name)
    scaled_input = build_scaled_input(prepared, x, style)
    center, scale = (
        make_number(value, scaled_input.values[symbol].min_digits if symbol else 1)
        for symbol, value in zip((scaled_input.center, scaled_input.scale), scaler, strict=True)
    )
    conversion = format_inline(
        format_text(
            "{column} = {center} + {scale}·{x}" if scaler.center else "{column} = {scale}·{x}",
            column=feature.label,
            center=center,
            scale=scale,
            x=remove_row_index(x),
        )
    )
    return format_inline(format_scaled_model(prepared, parameters, style)), conversion


def draw_predicted_against_actual(scene: Scene) -> Plot:
    """Return the plot of each row's prediction against its target."""
    prepared, train = scene.prepared, sample_plotted_rows(scene.prepared)[0]
    actual, predicted = get_target_values(prepared, train), scene.fits[0].predict(train)
    target_axis = build_target_axis(scene)
    previous_predictions = (fit.predict(train) for fit in scene.fits if fit.is_faint)
    axis, title_suffix = _expand_axis(target_axis, predicted, *previous_predictions)
    assert axis.limits and target_axis.limits
    diagonal = Series(
        "curve", target_axis.limits, target_axis.limits, Role.OPTIMUM, "perfect", is_faint=True
    )
    other_series = []
    for fit in reversed([fit for fit in scene.fits[1:] if not fit.prepared.model.classes]):
        dataset = sample_plotted_rows(fit.prepared)[0]
        prototype = replace(fit.to_series(actual, actual), kind="points")
        if fit.branch or len(actual) <= MAX_ERROR_SEGMENTS:
            other_series.append(
                replace(
                    prototype,
                    x=get_target_values(fit.prepared, dataset),
                    y=fit.predict(dataset),
                    marker="cross",
                )
            )
    points = [
        build_point_series(
            prototype,
            dataset,
            get_target_values(prepared, dataset),
            scene.fits[0].predict(dataset),
        )
        for dataset, prototype in scene.build_row_groups()
    ]
    if (main_fit := scene.fits[0]).branch:
        points[0] = replace(points[0], label=main_fit.label, branch=main_fit.branch)
    x_limits = compute_limits(
        *(
            get_target_values(prepared, dataset)
            for dataset in sample_plotted_rows(prepared)
            if dataset
        )
    )
    return Plot(
        "Predicted against actual" + title_suffix,
        Axis(f"actual {axis.label}", x_limits),
        Axis("predicted", axis.limits),
        (
            build_error_series(train, actual, actual, predicted, axis.limits),
            diagonal,
            *other_series,
            *points,
        ),
    )
