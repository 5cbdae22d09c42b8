"""Summary statistics and anomaly detection for the columns of a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.data.table import Column, Table

_OUTLIER_GAP_RATIO = 3.0  # an outlier's distance to the other values, over their range
_MIN_VALUE_COUNT = 6  # shorter columns are not checked for outliers
_MISSING_CODES = (-1, -9, -99, -999, -9999, -99999, 99, 999, 9999, 99999, 999999)


@dataclass(frozen=True)
class ColumnSummary:
    """Statistics of one column. The field names are JSON keys."""

    count: int
    missing: int
    minimum: float | None = None  # this and the next two: number and yes-no columns only
    mean: float | None = None
    maximum: float | None = None


@dataclass(frozen=True, eq=False)
class Anomaly:
    """Outliers, a probable missing-value code, or a constant column."""

    column_name: str
    reason: Literal["far", "code", "constant"]
    row_indices: IntArray  # zero-based
    inlier_range: tuple[float, float]  # minimum and maximum of the other values


def summarize_column(column: Column) -> ColumnSummary:
    """Return the value counts of `column`, and its range and mean if it is numeric."""
    present_values = column.values[~np.isnan(column.values)]
    missing_count = len(column.values) - len(present_values)
    if column.kind not in ("number", "yes-no") or not len(present_values):
        return ColumnSummary(len(present_values), missing_count)
    with np.errstate(all="ignore"):
        mean = (
            present_values.mean()
            if np.isfinite(present_values.sum())
            else (present_values / len(present_values)).sum()
        )
    return ColumnSummary(
        len(present_values),
        missing_count,
        float(present_values.min()),
        float(mean),
        float(present_values.max()),
    )


def count_levels(column: Column) -> dict[str, int]:
    """Return the number of rows with each level of `column`."""
    codes = column.values[~np.isnan(column.values)].astype(int)
    counts = np.bincount(codes, minlength=len(column.levels))
    return dict(zip(column.levels, counts.tolist(), strict=True))


def iter_anomalies(table: Table) -> Iterator[Anomaly]:
    """Yield at most one anomaly for each numeric column of `table` that is not an index."""
    for column in table.columns:
        if column.kind == "number" and not column.is_index:
            with np.errstate(all="ignore"):
                anomaly = _find_anomaly(column)
            if anomaly:
                yield anomaly


def _find_anomaly(column: Column) -> Anomaly | None:
    values = column.values
    present_values = np.sort(values[~np.isnan(values)])
    if len(present_values) > 1 and present_values[0] == present_values[-1]:
        return Anomaly(
            column.name, "constant", np.empty(0, np.int64), (present_values[0], present_values[0])
        )
    if len(present_values) < _MIN_VALUE_COUNT:
        return None
    for extreme in (present_values[0], present_values[-1]):
        other_values = present_values[present_values != extreme]
        if _is_missing_code(extreme, other_values):
            return Anomaly(
                column.name,
                "code",
                np.flatnonzero(values == extreme),
                (other_values[0], other_values[-1]),
            )
    low = -_find_upper_inlier_bound(-present_values[::-1])
    high = _find_upper_inlier_bound(present_values)
    outlier_indices = np.flatnonzero((values < low) | (values > high))
    return (
        Anomaly(column.name, "far", outlier_indices, (low, high)) if len(outlier_indices) else None
    )


def _is_missing_code(value: float, other_values: FloatArray) -> bool:
    if len(np.unique(other_values[:: 1 + len(other_values) // 1000])) < _MIN_VALUE_COUNT - 1:
        return False
    gap = max(other_values[0] - value, value - other_values[-1])
    spread = other_values[-1] - other_values[0]
    if value == 0:  # such as a weight or a blood pressure of 0
        return bool(
            other_values[0] > 0 and len(other_values) >= 30 and 3 * gap > np.median(other_values)
        )
    return value in _MISSING_CODES and bool(gap > spread or (value < 0 < 10 <= other_values[0]))


def _find_upper_inlier_bound(sorted_values: FloatArray) -> float:
    """Return the largest value below a wide gap in the upper tail, or else the maximum."""
    tail_count = max(1, len(sorted_values) // 20)
    tail = sorted_values[-tail_count - 1 :]
    spreads = tail[:-1] - sorted_values[tail_count]
    is_wide_gap = (np.diff(tail) > _OUTLIER_GAP_RATIO * spreads) & (spreads > 0)
    return float(tail[np.argmax(is_wide_gap)] if is_wide_gap.any() else tail[-1])
