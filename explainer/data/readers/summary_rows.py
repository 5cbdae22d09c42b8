"""Detection of summary rows (totals and means) among data rows."""

from dataclasses import dataclass

import numpy as np

from explainer.array_types import BoolArray, FloatArray, IntArray
from explainer.data.readers.cell_formats import BLANK
from explainer.data.readers.cell_grid import CellGrid, select_subgrid

_FOOTER_RADIUS = 8  # rows around the last complete row that are searched for unlabelled totals
_MAX_LABEL_COUNT = 5_000  # a more frequent label is a category
_MIN_ODDS_AGAINST_CHANCE = 1_000  # against a data row equalling the means
_RESOLUTIONS = 10.0 ** np.arange(-15, 10)


@dataclass
class _RunningStatistics:
    """Per-column statistics of the data rows seen so far."""

    total: FloatArray
    subtotal: FloatArray
    count: FloatArray
    minimum: FloatArray
    maximum: FloatArray

    def add(self, values: FloatArray) -> None:
        sums = np.nansum(values, axis=0)
        self.total = self.total + sums
        self.subtotal = self.subtotal + sums
        self.count = self.count + np.isfinite(values).sum(axis=0)
        self.minimum = np.fmin(self.minimum, np.fmin.reduce(values, axis=0, initial=np.nan))
        self.maximum = np.fmax(self.maximum, np.fmax.reduce(values, axis=0, initial=np.nan))

    def matches_sums(self, row: FloatArray) -> BoolArray:
        is_close = [abs(row - total) <= 5e-4 * abs(total) for total in (self.total, self.subtotal)]
        return (is_close[0] | is_close[1]) & (row != 0) & (self.count >= 2)

    def matches_means(self, row: FloatArray) -> BoolArray:
        # Every year is within 0.5% of the mean year, so the range also bounds the tolerance.
        mean = self.total / self.count
        tolerance = np.minimum(5e-3 * abs(mean), (self.maximum - self.minimum) / 4)
        return (abs(row - mean) <= tolerance + 1e-12 * abs(mean)) & (self.count >= 3)


def find_summary_rows(
    grid: CellGrid,
    rows: IntArray,
    core_columns: IntArray,
    table_columns: IntArray,
    is_complete: BoolArray,
    follows_blank: BoolArray,
) -> BoolArray:
    """Return a mask of the `rows` that are totals or statistics of other rows.

    A label such as "Total" is sufficient only in one of the `core_columns`.
    """
    label_columns = np.setdiff1d(table_columns[table_columns < core_columns[-1]], core_columns)
    is_summary = _find_labelled_rows(grid, rows, core_columns, "total")
    is_summary |= _find_labelled_rows(grid, rows, core_columns, "statistic")
    has_total_label, has_statistic_label = (
        _discard_frequent_labels(_find_labelled_rows(grid, rows, label_columns, subtype))
        for subtype in ("total", "statistic")
    )
    last_complete_row = int(np.flatnonzero(is_complete)[-1])
    is_footer = abs(np.arange(len(rows)) - last_complete_row) <= _FOOTER_RADIUS
    values = _get_provisional_values(grid, rows, core_columns)
    filled_counts = (select_subgrid(grid.kinds, rows, table_columns) != BLANK).sum(axis=1)
    is_irregular = filled_counts != np.median(filled_counts)  # a blank cell or an extra label

    statistics = _RunningStatistics(
        *np.zeros((3, len(core_columns))), *np.full((2, len(core_columns)), np.nan)
    )
    start = 0
    with np.errstate(all="ignore"):
        for row in np.flatnonzero(
            _discard_frequent_labels(is_summary) | has_total_label | has_statistic_label | is_footer
        ).tolist():
            statistics.add(values[start:row])
            # A mean such as 4.125 is a decimal, even in a column with thousands separators.
            raw_values = grid.numbers[rows[row], core_columns]
            values[row] = np.where(statistics.matches_means(raw_values), raw_values, values[row])
            is_sum = statistics.matches_sums(values[row])
            is_mean = statistics.matches_means(values[row])
            value_count = np.isfinite(values[row]).sum()
            is_consistent = 2 * (is_sum | is_mean).sum() > value_count
            is_separated = (
                is_footer[row] and row > 0 and (follows_blank[row] or is_summary[row - 1])
            )
            if has_total_label[row]:
                is_summary[row] |= (
                    is_sum.any()
                    or is_separated
                    or (row >= last_complete_row and has_total_label.sum() == 1)
                )
            elif has_statistic_label[row]:
                is_summary[row] |= is_separated or (
                    is_consistent
                    and is_footer[row]
                    and (is_sum.any() or has_statistic_label.sum() < 4)
                )
            elif (is_separated and row >= last_complete_row - 2) or is_irregular[row]:
                is_summary[row] |= is_consistent and row >= 3 and (is_sum.any() or value_count > 1)
            elif row >= max(3, 6 - value_count, last_complete_row - 2) and is_sum.all():
                is_summary[row] |= _is_unlabelled_total(values, row, last_complete_row, statistics)
            if not is_summary[row] and row >= max(3, last_complete_row - 2):
                is_summary[row] = is_mean_row(
                    values, row, statistics.total / statistics.count, row >= last_complete_row
                )
            start = row + is_summary[row]
            if is_summary[row]:
                statistics.subtotal = np.zeros(len(core_columns))
        if len(rows) > 3 and has_total_label[0]:  # official statistics put the total first
            remaining_sum: FloatArray = np.nansum(values[~is_summary][1:], axis=0)
            is_summary[0] |= np.isclose(values[0], remaining_sum, 5e-4).any()
    return is_summary


def _is_unlabelled_total(
    values: FloatArray, row: int, last_complete_row: int, statistics: _RunningStatistics
) -> bool:
    """Return whether an unlabelled `row` that equals the column sums is a total.

    For y = 2x with x = 1, 2, 3, 4, 10 it is not: proportional columns match their sums together.
    """
    ratios = np.nan_to_num(values[max(row - 50, 0) : row] / values[row])
    is_proportional = np.allclose(ratios, ratios[:, :1], rtol=1e-3)
    precedes_data = row < last_complete_row and not statistics.matches_means(values[row + 1]).all()
    max_magnitudes = np.fmax(-statistics.minimum, statistics.maximum)
    return not (is_proportional or precedes_data) and bool(
        (abs(values[row]) > max_magnitudes).all()
    )


def is_mean_row(values: FloatArray, row: int, means: FloatArray, is_last: bool) -> bool:
    """Return whether an unlabelled `row` equals the rounded `means` other than by chance.

    That holds if it has more decimal places than the data, or if it `is_last` and a chance match is
    improbable.
    """
    preceding_rows = values[max(row - 50, 0) : row]
    preceding_rows = preceding_rows[np.isfinite(preceding_rows).all(axis=1)]
    if len(preceding_rows) < 3:
        return False
    row_resolution = _compute_resolution(values[row : row + 1])
    data_resolution = _compute_resolution(preceding_rows)
    resolution = np.minimum(row_resolution, data_resolution)
    if not (abs(values[row] - means) <= 0.501 * resolution + 1e-12 * abs(means)).all():
        return False
    max_column_count = min(len(preceding_rows) - 2, 8)
    varying_columns = np.flatnonzero(np.ptp(preceding_rows, axis=0))[:max_column_count]
    # Correlated columns match their means together, so the odds use the covariance.
    covariance = np.atleast_2d(
        np.cov(preceding_rows[:, varying_columns] / resolution[varying_columns], rowvar=False)
    )
    odds = np.sqrt(np.linalg.det(2 * np.pi * covariance)) if len(varying_columns) > 1 else 1
    return bool(
        (row_resolution < data_resolution.clip(max=1)).any()
        or (is_last and odds > _MIN_ODDS_AGAINST_CHANCE)
    )


def _compute_resolution(values: FloatArray) -> FloatArray:
    """Return, for each column, the largest power of ten that divides all its `values`."""
    multiples = values / _RESOLUTIONS[:, None, None]
    is_integer = (abs(multiples - multiples.round()) <= 1e-13 * abs(multiples)).all(axis=1)
    return np.where(is_integer, _RESOLUTIONS[:, None], _RESOLUTIONS[0]).max(axis=0)


def _find_labelled_rows(
    grid: CellGrid, rows: IntArray, columns: IntArray, subtype: str
) -> BoolArray:
    has_subtype = grid.match_formats(lambda cell_format: cell_format.subtype == subtype)
    if not has_subtype.any():
        return np.zeros(len(rows), bool)
    return np.asarray(has_subtype[grid.format_codes[:, columns]].any(axis=1))[rows]


def _discard_frequent_labels(is_labelled: BoolArray) -> BoolArray:
    return is_labelled & (is_labelled.sum() <= _MAX_LABEL_COUNT)


def _get_provisional_values(grid: CellGrid, rows: IntArray, core_columns: IntArray) -> FloatArray:
    """Return the values, reading 1,186 as 1186 unless its column has decimal commas."""
    values = select_subgrid(grid.numbers, rows, core_columns)
    is_ambiguous = grid.match_formats(lambda cell_format: cell_format.is_ambiguous)
    for index, column in enumerate(core_columns if is_ambiguous.any() else ()):
        codes = grid.format_codes[rows, column]
        formats = [grid.formats[code] for code in np.flatnonzero(np.bincount(codes))]
        ambiguous_separators = {
            cell_format.decimal_separator for cell_format in formats if cell_format.is_ambiguous
        }
        if not any(
            cell_format.decimal_separator in ambiguous_separators and not cell_format.is_ambiguous
            for cell_format in formats
        ):
            values[is_ambiguous[codes], index] *= 1000
    return values
