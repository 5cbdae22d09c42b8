"""Conversion of a user's columns to units in which their numbers suit hand calculation."""

import math
from dataclasses import replace

import numpy as np

from explainer.data.table import Column, Table
from explainer.dataset.features import list_input_columns
from explainer.document import Text, format_text
from explainer.pipeline.solve import TrainingResult
from explainer.printing.number_format import compute_magnitude, make_number
from explainer.symbolic.expressions import NumberLiteral, iter_nodes_of_type

# Columns whose largest magnitude is in these ranges keep their unit. An input is squared in the
# curvature, so a large one forces a learning rate that hides the update of the bias.
_INPUT_RANGE, _TARGET_RANGE = (0.5, 20.0), (0.5, 100.0)
_MAX_UNITLESS_CONSTANT = 10
_MIN_OFFSET_RATIO = 10  # of the minimum to the range, as in a column of years
# By whether there is an offset, and whether there is a unit.
_NOTE_TEMPLATES = {
    (False, True): "“{name}” is given in units of {unit}.",
    (True, False): "“{name}” is counted from {offset}.",
    (True, True): "“{name}” is counted from {offset}, in units of {unit}.",
}


def is_categorical(column: Column) -> bool:
    """Return whether `column` holds text, or the labels of two classes."""
    finite_values = column.values[np.isfinite(column.values)]
    return column.kind != "number" or set(finite_values[:1000].tolist()) in ({0, 1}, {-1, 1})


def _convert_column(
    column: Column, size_range: tuple[float, float], allows_offset: bool
) -> tuple[Column, Text]:
    """Return `column` with magnitudes below 10 and a note, or unchanged if within `size_range`."""
    low, high = float(np.nanmin(column.values)), float(np.nanmax(column.values))
    size, offset = max(abs(low), abs(high)), 0.0
    if not size or size_range[0] <= size <= size_range[1]:
        return column, ()
    if allows_offset and low > _MIN_OFFSET_RATIO * (high - low) > 0:
        interval = 10.0 ** compute_magnitude(high - low)
        offset = float(f"{(math.ceil(low / interval) - 1) * interval:.12g}")
        size = high - offset
    unit = 10.0 ** compute_magnitude(size)
    note = format_text(
        _NOTE_TEMPLATES[bool(offset), unit != 1],
        name=column.name,
        unit=make_number(unit),
        offset=make_number(offset, 12),
    )
    return replace(column, values=np.round((column.values - offset) / unit, 12)), note


def _depends_on_units(result: TrainingResult) -> bool:
    """Return whether the user chose initial parameters or constants for the original units."""
    prepared, model = result.prepared, result.prepared.model
    has_start = prepared.problem.start not in (None, "random") and prepared.initial_parameters.any()
    literals = iter_nodes_of_type([*model.definitions.values(), model.cost], NumberLiteral)
    return bool(
        has_start
        or prepared.problem.fixed
        or any(abs(literal.value) > _MAX_UNITLESS_CONSTANT for literal in literals)
    )


def convert_to_small_units(result: TrainingResult) -> tuple[Table, list[Text]] | None:
    """Return the table of `result` in smaller numbers with a note on each change, or None.

    A column keeps its unit if the user's start, learning rate or constants rely on it.
    """
    prepared, model = result.prepared, result.prepared.model
    if prepared.table is None or _depends_on_units(result):
        return None
    is_rate_free = prepared.problem.rate == "auto"
    size_ranges: dict[str, tuple[float, float]] = {}
    if is_rate_free and not prepared.scaling.scalers:
        size_ranges |= dict.fromkeys(list_input_columns(model.inputs), _INPUT_RANGE)
    # Counts and classes have no unit. A quadratic cost's curvature does not depend on the target.
    has_target_unit = not model.classes and model.cost_preset not in (
        "poisson",
        "hinge",
        "log-loss",
    )
    if has_target_unit and (is_rate_free or result.is_quadratic):
        size_ranges |= dict.fromkeys(model.targets.values(), _TARGET_RANGE)
    allows_offset = bool(model.preset)  # a preset has a bias, which absorbs the offset
    converted = [
        _convert_column(column, size_ranges[column.name], allows_offset)
        if column.name in size_ranges and not is_categorical(column)
        else (column, ())
        for column in prepared.table.columns
    ]
    notes = [note for _, note in converted if note]
    columns = tuple(column for column, _ in converted)
    return (replace(prepared.table, columns=columns), notes) if notes else None
