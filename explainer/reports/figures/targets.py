"""The target axis and the error segments that fit plots share."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.diagnostics.metrics import get_binary_classes
from explainer.document import Axis, Role, Series
from explainer.prepared_problem import PreparedProblem
from explainer.reports.figures.plot_data import (
    Limits,
    compute_limits,
    filter_near_limits,
    format_axis_label,
    interleave_endpoints,
    sample_plotted_rows,
)
from explainer.reports.figures.scene import (
    Scene,
)

MAX_ERROR_SEGMENTS = 100  # more segments would hide the points


def get_target_values(prepared: PreparedProblem, dataset: Dataset) -> FloatArray:
    """Return the target values of `dataset`, concatenated over the targets."""
    return np.concatenate([dataset.values[target] for target in prepared.model.targets])


def build_error_series(
    dataset: Dataset, x: FloatArray, actual: FloatArray, predicted: FloatArray, y_limits: Limits
) -> Series:
    """Return vertical segments from `actual` to `predicted`, clipped to `y_limits`."""
    subsample = slice(
        None, None, 1 if len(x) <= MAX_ERROR_SEGMENTS else 2 * len(x) // MAX_ERROR_SEGMENTS
    )
    endpoints = interleave_endpoints(actual[subsample], np.clip(predicted[subsample], *y_limits))
    row_numbers = np.resize(dataset.row_numbers, len(x))[subsample]
    return Series(
        "segments",
        interleave_endpoints(x[subsample], x[subsample]),
        endpoints,
        Role.ERROR,
        "errors",
        rows=row_numbers,
    )


def build_target_axis(scene: Scene) -> Axis:
    """Return an axis that spans the targets, and those anchor predictions that are near them."""
    prepared = scene.prepared
    actual = np.concatenate(
        [
            get_target_values(prepared, dataset)
            for dataset in sample_plotted_rows(prepared)
            if dataset
        ]
    )
    predicted = [fit.predict(sample_plotted_rows(prepared)[0]) for fit in scene.build_anchor_fits()]
    nearby_predictions = [
        filter_near_limits(values, compute_limits(actual), 2.0) for values in predicted
    ]
    label = ", ".join(list(prepared.model.targets.values())[:4])
    classes = get_binary_classes(prepared)
    if classes and classes.values == (0, 1):
        label = format_axis_label(label, classes.labels)
    elif classes and classes.labels != ("-1", "1"):
        label = f"{label} (−1 = {classes.labels[0]}, 1 = {classes.labels[1]})"
    return Axis(label, compute_limits(actual, *nearby_predictions))
