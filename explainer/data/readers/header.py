"""Detection of the header row, the column names and the columns that belong to the table."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from explainer.array_types import BoolArray, IntArray
from explainer.data.readers.cell_formats import BLANK, DATE, NUMBER
from explainer.data.readers.cell_grid import CellGrid
from explainer.data.readers.layout import Layout

_MAX_HEADER_DISTANCE = 30  # rows searched above the first data row
_MAX_NAME_LENGTH = 200  # characters
_UNIT = re.compile(
    r"[(\[].*[)\]]|in .*|.*[°%$€£²³].*|\w{1,4}/\w{1,3}(\^?\d)?|[-–—]|dB|ppm|rpm"
    r"|[GMkhcmµμun]?(?:[mgslLAVNJWKΩ]|[AW]h|Nm|Hz|Pa|bar|mol|eV)(\^?[23])?"
    r"|(?i:units?|sec|min|hrs?|h|hours|days|years|yrs?|ft|sq\.? ?ft|lbs?|mph|usd|eur|gbp"
    r"|hz|k?pa|ohms?|volts?|counts|deg ?[cf]?|float\d*|int\d*|numeric|continuous"
    r"|avg|smp|\{.*|.* .* .*\?"
    r"|seconds?|minutes?|(centi|kilo)?(met(re|er)s|grams)|dollars|euros|percent)"
)


@dataclass(frozen=True, eq=False)
class Header:
    """The position and column names of a table's header."""

    row: int | None  # None if the table has no header
    names: list[str]  # one per grid column; "" if unnamed
    secondary_row: int | None = None  # a unit row below, or a group row above


def find_header(grid: CellGrid, layout: Layout) -> Header:
    """Return the header of the table at `layout`; its `row` is None if there is none."""
    first_data_row = int(layout.rows[0])
    dense_columns = layout.columns[
        (grid.kinds[layout.rows[:1000]][:, layout.columns] != BLANK).mean(axis=0) > 0.5
    ]
    preceding_rows = [
        row
        for row in range(max(first_data_row - _MAX_HEADER_DISTANCE, 0), first_data_row)
        if grid.kinds[row].any()
    ]
    candidates = [
        row
        for row in preceding_rows
        if _is_header_row(grid, row, layout.core_columns, dense_columns)
    ]
    uncommented_rows = [
        row for row in candidates if grid.formats[grid.format_codes[row, 0]].subtype != "comment"
    ]
    candidates = uncommented_rows or [row for row in candidates if row == preceding_rows[-1]]
    covers_core = candidates and (grid.kinds[candidates[-1], layout.core_columns] != BLANK).all()
    if not covers_core and _has_numeric_header(grid, layout, bool(candidates)):
        return Header(first_data_row, _parse_names(grid, first_data_row))
    if not candidates:
        return Header(None, [""] * grid.kinds.shape[1])

    row = candidates[-1]
    names = _parse_names(grid, row)
    while row - 1 in candidates and _is_unit_row(
        _parse_names(grid, row), _parse_names(grid, row - 1), layout.core_columns
    ):
        row -= 1
    if row != candidates[-1]:
        return Header(row, _parse_names(grid, row), secondary_row=row + 1)
    if (
        row - 1 in preceding_rows
        and (merged_names := _merge_group_names(names, _parse_names(grid, row - 1), dense_columns))
        != names
    ):
        return Header(row, merged_names, secondary_row=row - 1)
    return Header(row, names)


def _parse_names(grid: CellGrid, row: int) -> list[str]:
    names = [
        re.sub(r"^(?:['‘“]|\*\*)(.+?)(?:['’”]|\*\*)$", r"\1", name[:_MAX_NAME_LENGTH].rstrip(",;:"))
        for name in grid.get_normalized_row(row)
    ]
    names[0] = re.sub(r"^(#+|//)\s*(?!of\b)(?=\w)", "", names[0])
    return ["" if re.fullmatch(r"Unnamed: [\d.]+|\.\.\.\d+", name) else name for name in names]


def _is_header_row(
    grid: CellGrid, row: int, core_columns: IntArray, dense_columns: IntArray
) -> bool:
    kinds = grid.kinds[row]
    text_count = (kinds[core_columns] >= DATE).sum()
    number_count = (kinds[core_columns] == NUMBER).sum()
    is_filled = kinds[dense_columns] != BLANK
    return bool(text_count > number_count and (is_filled.sum() >= 2 or is_filled[1:].all()))


def _has_numeric_header(grid: CellGrid, layout: Layout, has_text_header: bool) -> bool:
    """Return whether the first numeric row is a header: years, 0, 1, 2, ..., or half text."""
    if len(layout.rows) < 2:
        return False
    kinds = grid.kinds[layout.rows[0], layout.core_columns]
    first_values = grid.numbers[layout.rows[0], layout.core_columns][kinds == NUMBER]
    later_values = grid.numbers[layout.rows[1:50]][:, layout.core_columns][:, kinds == NUMBER]
    if not len(first_values) or (first_values % 1).any():
        return False
    if not has_text_header and 2 * (kinds >= DATE).sum() >= len(kinds):
        return True
    differences = np.diff(first_values)
    if len(first_values) < 2 or (differences != differences[0]).any():
        return False
    if is_year(first_values).all():
        return bool(0 < abs(differences[0]) <= 10 and is_year(later_values).mean() < 0.5)
    has_blank_corner = (
        grid.kinds[layout.rows[0], 0] == BLANK and grid.kinds[layout.rows[1], 0] != BLANK
    )
    differs_from_data = (
        len(first_values) >= 3 and (np.nan_to_num(later_values) % 1 > 0).mean() > 0.5
    )
    return bool(
        first_values[0] == 0
        and differences[0] == 1
        and (has_blank_corner or differs_from_data or len(first_values) >= 6)
    )


def is_year(values: np.ndarray) -> BoolArray:
    """Return a mask of the `values` that are in the range of calendar years."""
    return (values >= 1800) & (values <= 2100)


def _is_unit_row(lower_row: list[str], upper_row: list[str], core_columns: IntArray) -> bool:
    """Return whether `lower_row` holds units or types for the names in `upper_row`."""
    names = [upper_row[column] for column in core_columns]
    labels = [lower_row[column] for column in core_columns]
    if not all(names) or len(set(names)) < len(names):
        return False
    unit_count = sum(not label or bool(_UNIT.fullmatch(label)) for label in labels)
    return 2 * unit_count > len(labels) or len(set(labels)) < len(labels)


def _merge_group_names(names: list[str], groups: list[str], columns: IntArray) -> list[str]:
    """Return `names` with blank or duplicate entries completed from the `groups` row."""
    if sum(map(bool, groups)) < 2:
        return names
    counts = Counter(names[column] for column in columns)
    merged, group = list(names), ""
    for column in columns:
        group = groups[column] or group
        if not names[column]:
            merged[column] = groups[column]
        elif counts[names[column]] > 1:
            merged[column] = f"{group} {names[column]}".strip()
    return merged


def select_columns(grid: CellGrid, layout: Layout, header: Header, rows: IntArray) -> IntArray:
    """Return the indices of the table's columns, excluding blank and unrelated ones."""
    is_filled = (grid.kinds != BLANK)[rows]
    fill_fraction = is_filled.mean(axis=0)
    is_named = np.array(list(map(bool, header.names)))
    indices = np.arange(len(is_named))
    is_right_of_core = indices > layout.core_columns[-1]
    if header.row is None:
        is_selected = fill_fraction > np.where(is_right_of_core, 0.5, 0)
    else:
        is_sparse = is_right_of_core & (fill_fraction < 0.9)
        has_numeric_header = (grid.kinds[header.row] == NUMBER) & is_sparse
        precedes_numeric_header = np.append(has_numeric_header[1:], False) & is_sparse
        is_labelled_value = has_numeric_header | precedes_numeric_header
        is_isolated = (
            is_right_of_core
            & (fill_fraction > 0)
            & ~is_filled[2:].any(axis=0)
            & (len(rows) >= _MAX_HEADER_DISTANCE // 6)
        )
        is_selected = (is_named & ~is_labelled_value & ~is_isolated) | (
            fill_fraction >= np.where(is_right_of_core, 0.9, 0.5)
        )
    is_selected[layout.core_columns] = True

    # A group beyond a blank column needs a text header and the same row range as the table.
    is_used = is_named | (fill_fraction > 0)
    group_ids = np.cumsum(~is_used)
    for group_id in np.setdiff1d(group_ids[is_used], group_ids[layout.core_columns]):
        is_member = is_used & (group_ids == group_id)
        extends_below = (grid.kinds[rows[-1] + 1 : rows[-1] + 2, is_member] == NUMBER).any()
        has_text_header = (
            header.row is None or (is_named & (grid.kinds[header.row] != NUMBER))[is_member].all()
        )
        if (
            not has_text_header
            or fill_fraction[is_member].max() < 0.7
            or (extends_below and not len(layout.skipped_rows["totals"]))
        ):
            is_selected[is_member] = False
    return np.flatnonzero(is_selected)


def deduplicate_names(names: list[str]) -> list[str]:
    """Return `names` with blanks replaced by columnN and duplicates suffixed by _2, _3, ..."""
    original_names = set(names)
    unique_names: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        candidate, suffix_number = name or f"column{position}", 1
        while candidate in unique_names or (candidate != name and candidate in original_names):
            suffix_number += 1
            candidate = f"{name or f'column{position}'}_{suffix_number}"
        unique_names[candidate] = None
    return list(unique_names)
