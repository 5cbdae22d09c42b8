"""The inputs of a fit plot: parameter vectors, and the rows to plot them against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset, find_predictors, list_input_columns
from explainer.document import Axis, Role, Series
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.cache import memoize_weakly
from explainer.reports.figures.plot_data import (
    compute_limits,
    format_axis_label,
    mask_undrawable,
    sample_plotted_rows,
)
from explainer.symbolic.prediction import compute_predictions

GRID_SIZE = 48  # points along each axis of a plot's background


class Fit(NamedTuple):
    """A parameter vector to plot. Errors are drawn only for the first fit of a plot."""

    prepared: PreparedProblem
    parameters: FloatArray
    label: str = "model"
    is_faint: bool = False
    branch: int = 0

    def predict(self, dataset: Dataset) -> FloatArray:
        """Return the predictions for `dataset`, concatenated over the targets."""
        target_predictions = compute_predictions(
            self.prepared.model, self.parameters, dataset.values, len(dataset)
        )
        return mask_undrawable(np.concatenate(target_predictions))

    def to_series(self, x: FloatArray, y: FloatArray) -> Series:
        """Return the curve (`x`, `y`) with this fit's label and style."""
        return Series("curve", x, y, Role.PREDICTION, self.label, self.is_faint, branch=self.branch)


@dataclass(frozen=True)
class Scene:
    """The fits of one plot. The axes cover the parameters in `anchors`, so they stay fixed."""

    fits: Sequence[Fit]
    anchors: Sequence[FloatArray]
    cursor_row: int | None = None

    @property
    def prepared(self) -> PreparedProblem:
        """The problem of the first fit."""
        return self.fits[0].prepared

    def build_anchor_fits(self) -> list[Fit]:
        """Return a fit for each anchor."""
        return [Fit(self.prepared, parameters) for parameters in self.anchors]

    def select_comparable_fits(self) -> list[Fit]:
        """Return the fits that can share the axes, reversed so that the first is drawn on top."""
        columns = set(get_input_column_names(self.prepared))
        targets = list(self.prepared.model.targets.values())
        return [
            fit
            for fit in reversed(self.fits)
            if set(get_input_column_names(fit.prepared)) <= columns
            and list(fit.prepared.model.targets.values()) == targets
            and fit.prepared.model.classes == self.prepared.model.classes
        ]

    def build_row_groups(self) -> list[tuple[Dataset, Series]]:
        """Return the training, test and cursor rows, each with an empty series as its style."""
        train, test = sample_plotted_rows(self.prepared)
        label = "training rows" if test else "data"
        groups = [(train, Series("points", (), (), Role.TARGET, label))]
        if test:
            groups.append((test, Series("points", (), (), Role.TEST, "test rows", marker="ring")))
        for dataset in (self.prepared.train, self.prepared.test):
            if (
                dataset
                and self.cursor_row
                and (index := dataset.find_row_index(self.cursor_row)) is not None
            ):
                prototype = Series("points", (), (), Role.ERROR, marker="star")
                groups.append((dataset.select([index]), prototype))
        return groups


@memoize_weakly
def get_input_column_names(prepared: PreparedProblem) -> list[str]:
    """Return the names of the table columns that the predictions depend on."""
    return list_input_columns(find_predictors(prepared.model))


def get_column_values(prepared: PreparedProblem, column: str, dataset: Dataset) -> FloatArray:
    """Return the values of the table's `column` in the rows of `dataset`."""
    assert prepared.table is not None
    return prepared.table[column].values[dataset.row_numbers - 1]


def build_point_series(prototype: Series, dataset: Dataset, x: FloatArray, y: FloatArray) -> Series:
    """Return `prototype` with the points (`x`, `y`), linked to the rows of `dataset`."""
    return replace(
        prototype,
        x=mask_undrawable(x),
        y=mask_undrawable(y),
        rows=np.resize(dataset.row_numbers, len(x)),
    )


def build_column_axis(prepared: PreparedProblem, column: str) -> Axis:
    """Return an axis that spans the plotted values of `column`."""
    assert prepared.table is not None
    cells = [
        get_column_values(prepared, column, dataset)
        for dataset in sample_plotted_rows(prepared)
        if dataset
    ]
    levels = prepared.table[column].levels
    return Axis(
        format_axis_label(column, levels), compute_limits(*cells), has_integer_ticks=bool(levels)
    )


def snap_to_levels(prepared: PreparedProblem, grid: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Return `grid` with the values of categorical columns rounded to level codes."""
    assert prepared.table is not None
    return {
        name: values.round() if prepared.table[name].levels else values
        for name, values in grid.items()
    }
