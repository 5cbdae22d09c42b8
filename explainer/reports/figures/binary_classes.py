"""Fit plots for two classes: the sigmoid, or the decision boundary."""

from dataclasses import replace

import numpy as np
lazy from contourpy import contour_generator

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.prediction_inputs import build_input_dataset
from explainer.diagnostics.metrics import get_binary_classes
from explainer.document import Axis, Heatmap, Plot, Role, Series
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.reports.figures.plot_data import (
    CURVE_POINT_COUNT,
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
from explainer.reports.figures.targets import (
    build_error_series,
    build_target_axis,
    get_target_values,
)
from explainer.symbolic.expressions import Variable
from explainer.symbolic.functions import is_call
from explainer.symbolic.prediction import run_forward_pass


def find_logit(prepared: PreparedProblem) -> Variable | None:
    """Return z if the prediction is sigmoid(z) of a defined variable z, or else None."""
    formula = prepared.model.definitions[prepared.model.predictions[0]]
    is_named = is_call(formula, "sigmoid") and formula.operands[0] in prepared.model.definitions
    return formula.operands[0] if is_named else None


def draw_sigmoid(scene: Scene) -> Plot:
    """Return the plot of each row's class against its logit, with the sigmoid."""
    prepared = scene.prepared
    main_fit = scene.fits[0]
    train = sample_plotted_rows(scene.prepared)[0]
    logit = find_logit(prepared)
    assert logit is not None

    def compute_logits(fit: Fit, dataset: Dataset) -> FloatArray:
        return np.broadcast_to(
            run_forward_pass(prepared.model, fit.parameters, dataset.values)[logit], len(dataset)
        )

    anchor_logits = np.concatenate(
        [mask_undrawable(compute_logits(fit, train)) for fit in scene.build_anchor_fits()]
    )
    max_logit = float(np.clip(np.nanmax(np.abs(anchor_logits), initial=0), 4, 12)) * 1.06
    y_axis, x = build_target_axis(scene), np.linspace(-max_logit, max_logit, CURVE_POINT_COUNT)
    assert y_axis.limits

    def compute_clipped_logits(dataset: Dataset) -> FloatArray:
        # The sigmoid is saturated beyond `max_logit`, so clipping does not distort the errors.
        return np.clip(compute_logits(main_fit, dataset), -0.98 * max_logit, 0.98 * max_logit)

    errors = build_error_series(
        train,
        compute_clipped_logits(train),
        get_target_values(prepared, train),
        main_fit.predict(train),
        y_axis.limits,
    )
    curve = main_fit._replace(label="probability").to_series(x, 1 / (1 + np.exp(-x)))
    points = [
        build_point_series(
            prototype,
            dataset,
            compute_clipped_logits(dataset),
            get_target_values(prepared, dataset),
        )
        for dataset, prototype in scene.build_row_groups()
    ]
    x_axis = Axis(format_inline(logit, show_row_index=False), (-max_logit, max_logit))
    return Plot("Each row on the sigmoid", x_axis, y_axis, (errors, curve, *points))


def draw_decision_boundary(scene: Scene) -> Plot:
    """Return the plot of each fit's decision boundary over the two input columns."""
    prepared = scene.prepared
    classes = get_binary_classes(scene.prepared)
    (x_column, y_column) = get_input_column_names(scene.prepared)
    x_axis, y_axis = build_column_axis(prepared, x_column), build_column_axis(prepared, y_column)
    assert classes and x_axis.limits and y_axis.limits
    x, y = np.linspace(*x_axis.limits, GRID_SIZE), np.linspace(*y_axis.limits, GRID_SIZE)
    grid = {x_column: np.tile(x, GRID_SIZE), y_column: np.repeat(y, GRID_SIZE)}
    series = []
    for fit in scene.select_comparable_fits():
        predicted = fit.predict(
            build_input_dataset(fit.prepared, snap_to_levels(prepared, grid))
        ).reshape(GRID_SIZE, GRID_SIZE)
        contours = contour_generator(x, y, predicted, line_type="ChunkCombinedNan")
        if (boundary := contours.lines(classes.threshold)[0][0]) is not None:
            label = "boundary" if fit.label == "model" else fit.label
            series.append(fit._replace(label=label).to_series(*np.asarray(boundary).T))
    for dataset, prototype in scene.build_row_groups():
        series += build_class_series(prepared, dataset, prototype)
    low, high = classes.values
    levels = np.clip(np.nan_to_num((predicted - low) / (high - low), nan=0.5), 0, 1)
    heatmap = Heatmap(x, y, levels, f"how sure of {classes.labels[1]}")
    return Plot("The boundary between the classes", x_axis, y_axis, tuple(series), heatmap)


def build_class_series(
    prepared: PreparedProblem, dataset: Dataset, prototype: Series
) -> list[Series]:
    """Return a series per class: crosses for the positive class, `prototype` for the negative."""
    classes = get_binary_classes(prepared)
    assert classes
    x, y = (
        get_column_values(prepared, column, dataset) for column in get_input_column_names(prepared)
    )
    if prototype.marker == "star":
        return [build_point_series(prototype, dataset, x, y)]
    is_positive = get_target_values(prepared, dataset) >= classes.threshold
    is_test = prototype.role is Role.TEST
    prefix = "test:" if is_test else f"{next(iter(prepared.model.targets.values()))} ="
    prototypes = (
        prototype,
        replace(prototype, marker="cross", role=Role.TEST if is_test else Role.COST),
    )
    return [
        build_point_series(
            replace(class_prototype, label=f"{prefix} {class_label}"),
            dataset.select(mask),
            x[mask],
            y[mask],
        )
        for class_prototype, class_label, mask in zip(
            prototypes, classes.labels, (~is_positive, is_positive), strict=True
        )
    ]
