"""Detection of the table's rows among titles, comments, summary rows and unrelated cells."""

from dataclasses import dataclass

import numpy as np

from explainer.array_types import BoolArray, IntArray
from explainer.data.readers.cell_formats import BLANK, DATE, MISSING, NUMBER, TEXT
from explainer.data.readers.cell_grid import CellGrid, select_subgrid
from explainer.data.readers.summary_rows import find_summary_rows

_MAX_PREAMBLE_ROWS = 500
_MIN_TABLE_ROWS = 4  # numeric rows that form a table, even if a larger one follows


@dataclass(frozen=True, eq=False)
class Layout:
    """The position of the table, as row and column indices into the grid."""

    rows: IntArray
    core_columns: IntArray  # the numeric columns that located the table
    columns: IntArray  # the core columns and their neighbours, up to a blank column
    skipped_rows: dict[str, IntArray]  # rows within or below the table, by reason


@dataclass(frozen=True, eq=False)
class _RowProfile:
    """Features of each non-blank row, measured over the table's columns."""

    rows: IntArray
    number_counts: IntArray  # in the core columns
    text_counts: IntArray  # in the core columns
    filled_counts: IntArray
    is_complete: BoolArray  # at least the median number count, and no text
    is_likely_data: BoolArray  # complete, or has missing values or some text
    is_partial: BoolArray  # starts like the data rows directly above it
    follows_blank: BoolArray
    is_header: BoolArray
    is_caption: BoolArray  # a single text cell
    is_repeated_header: BoolArray


def find_layout(grid: CellGrid) -> Layout:
    """Return the position of the first table in `grid`."""
    is_comment = _find_comment_rows(grid)
    is_number = (grid.kinds == NUMBER) & ~is_comment[:, None]
    content_rows = np.flatnonzero((grid.kinds != BLANK).any(axis=1) & ~is_comment)
    if not is_number.any():
        return _find_text_layout(grid, content_rows)
    number_counts = is_number.sum(axis=1)[content_rows]
    preamble_count = _count_preamble_rows(
        grid.kinds[content_rows[:_MAX_PREAMBLE_ROWS]], number_counts
    )
    number_counts[:preamble_count] = 0
    seed_rows = content_rows[
        _find_leading_run(
            number_counts, number_counts > 0, number_counts >= 2, min_full_count=_MIN_TABLE_ROWS
        )
    ]
    core_columns, table_columns = _find_core_columns(grid, seed_rows)
    profile = _profile_rows(grid, content_rows, seed_rows, core_columns, table_columns)
    first_index, stop_index = _find_bounds(
        profile, int(np.searchsorted(profile.rows, seed_rows[0])), len(core_columns)
    )
    is_summary = np.zeros(len(profile.rows), bool)
    table_slice = slice(first_index, stop_index)
    is_summary[table_slice] = find_summary_rows(
        grid,
        profile.rows[table_slice],
        core_columns,
        table_columns,
        profile.is_complete[table_slice],
        profile.follows_blank[table_slice],
    )
    end_index = _find_table_end(profile, first_index, stop_index, is_summary)
    indices = np.arange(len(profile.rows))
    is_in_table = (indices >= _find_table_start(profile, first_index)) & (indices < end_index)
    rows = profile.rows[
        is_in_table & ~is_summary & ~profile.is_repeated_header & ~profile.is_caption
    ]
    skipped_rows = {
        "totals": profile.rows[is_summary],
        "repeated": profile.rows[is_in_table & profile.is_repeated_header],
        "comments": np.union1d(
            profile.rows[is_in_table & profile.is_caption & ~is_summary],
            np.flatnonzero(is_comment & (np.arange(len(is_comment)) > profile.rows[first_index])),
        ),
        "below": profile.rows[(indices >= end_index) & ~is_summary],
    }
    return Layout(rows, core_columns, table_columns, skipped_rows)


def _find_comment_rows(grid: CellGrid) -> BoolArray:
    """Return a mask of the rows with a comment prefix, unless all numeric rows have one."""
    is_comment_format = grid.match_formats(lambda cell_format: cell_format.subtype == "comment")
    has_comment_prefix = is_comment_format[grid.format_codes[:, 0]]
    if has_comment_prefix.any():
        has_numbers = (grid.kinds == NUMBER).any(axis=1)
        if not (has_numbers & ~has_comment_prefix).any():
            return has_comment_prefix & ~has_numbers
    return has_comment_prefix


def _count_preamble_rows(kinds: np.ndarray, number_counts: IntArray) -> int:
    """Return the number of name-value rows, such as logger settings, before the table."""
    is_setting = (kinds[:, 0] == TEXT) & (number_counts[: len(kinds)] <= 3)
    end_index, first_index = int(np.argmin(is_setting)), int(np.argmax(number_counts > 0))
    has_header = (
        first_index and ((kinds[first_index - 1] >= DATE) == (kinds[first_index] != BLANK)).all()
    )
    setting_count, data_row_count = (
        int((section >= 2).sum()) for section in np.split(number_counts, [end_index])
    )
    is_followed_by_table = (
        end_index and not number_counts[end_index - 1] and data_row_count >= max(3, setting_count)
    )
    return end_index if is_followed_by_table and not has_header else 0


def _find_text_layout(grid: CellGrid, content_rows: IntArray) -> Layout:
    """Return the layout of a grid without numbers: data starts below the first full row."""
    is_filled = grid.kinds[content_rows] != BLANK
    filled_counts = is_filled.sum(axis=1)
    header_index = (
        int(np.argmax(filled_counts >= np.median(filled_counts))) if len(content_rows) else 0
    )
    columns = np.flatnonzero(is_filled.any(axis=0))
    return Layout(content_rows[header_index + 1 :], columns, columns, {})


def _find_leading_run(
    counts: IntArray, is_member: BoolArray, is_full: BoolArray, min_full_count: int
) -> slice:
    """Return the first run of `is_member` entries that is large enough to be the table.

    A run qualifies with `min_full_count` entries that are `is_full`, if they are at least two
    thirds of its non-empty entries, or with over half the largest sum of `counts`.
    """
    starts, stops = np.flatnonzero(np.diff(is_member, prepend=False, append=False)).reshape(-1, 2).T
    run_totals, full_counts, nonempty_counts = (
        np.add.reduceat(values, starts) for values in (counts, is_full, counts > 0)
    )
    is_acceptable = ((full_counts >= min_full_count) & (3 * full_counts >= 2 * nonempty_counts)) | (
        2 * run_totals > run_totals.max()
    )
    return slice(starts[is_acceptable.argmax()], stops[is_acceptable.argmax()])


def _find_core_columns(grid: CellGrid, seed_rows: IntArray) -> tuple[IntArray, IntArray]:
    kinds = select_subgrid(grid.kinds, seed_rows, np.arange(grid.kinds.shape[1]))
    is_number = kinds == NUMBER
    header_kinds = grid.kinds[seed_rows[0] - 1] if seed_rows[0] else np.zeros_like(kinds[0])
    number_counts, text_counts = is_number.sum(axis=0), (kinds >= DATE).sum(axis=0)
    is_used = (kinds != BLANK).any(axis=0) | (header_kinds != BLANK)
    is_in_group = np.zeros(len(number_counts), bool)
    group_slice = _find_leading_run(
        number_counts, is_used, number_counts >= _MIN_TABLE_ROWS, min_full_count=2
    )
    is_in_group[group_slice] = True

    number_counts = np.where(is_in_group, number_counts, 0)
    for is_preferred in (text_counts <= 3 + number_counts // 5, header_kinds >= DATE):
        if np.count_nonzero(number_counts * is_preferred) >= 2:
            number_counts = number_counts * is_preferred
    is_core = 2 * number_counts > number_counts.max()
    # A column beyond a blank column is in the table if it has numbers in the same rows.
    other_columns = np.flatnonzero(is_used & ~is_in_group)
    is_core[other_columns] = (
        is_number[:, other_columns] == is_number[:, [np.argmax(number_counts)]]
    ).mean(axis=0) >= 0.9
    return np.flatnonzero(is_core), np.flatnonzero(is_core | is_in_group)


def _profile_rows(
    grid: CellGrid,
    content_rows: IntArray,
    seed_rows: IntArray,
    core_columns: IntArray,
    table_columns: IntArray,
) -> _RowProfile:
    all_filled_counts = (grid.kinds[:, table_columns] != BLANK).sum(axis=1)
    rows = content_rows[all_filled_counts[content_rows] > 0]
    kinds, filled_counts = select_subgrid(grid.kinds, rows, core_columns), all_filled_counts[rows]
    number_counts, text_counts = (kinds == NUMBER).sum(axis=1), (kinds >= DATE).sum(axis=1)
    median_count = max(
        1, np.median(number_counts[(rows >= seed_rows[0]) & (rows <= seed_rows[-1])])
    )
    is_complete = (number_counts >= median_count) & (text_counts == 0)
    if not is_complete[rows >= seed_rows[0]].any():
        is_complete = number_counts >= median_count
    has_missing = (text_counts == 0) & ((kinds == MISSING).any(axis=1) | (filled_counts >= 2))
    blank_counts = np.diff(np.cumsum(all_filled_counts == 0)[rows], prepend=0)
    # Compare with the median, because some files have a blank line after every row.
    follows_blank = blank_counts > np.median(blank_counts)
    # A row that starts like a data row is data, even if its other cells are text.
    is_labelled = table_columns[0] != core_columns[0] and (number_counts > 0) & (
        filled_counts == len(table_columns)
    )
    is_partial = ((kinds[:, 0] == NUMBER) | is_labelled) & ~follows_blank
    is_partial &= np.cumsum(is_complete & (rows >= seed_rows[0])) > 1
    is_header = (text_counts > number_counts) & (filled_counts >= 2) & ~is_partial
    is_mostly_numeric = (number_counts > 0) & (number_counts >= text_counts)
    is_single_text = (number_counts == 0) & (filled_counts == 1) & ~has_missing
    return _RowProfile(
        rows=rows,
        number_counts=number_counts,
        text_counts=text_counts,
        filled_counts=filled_counts,
        is_complete=is_complete,
        is_likely_data=is_complete | has_missing | is_partial | is_mostly_numeric,
        is_partial=is_partial,
        follows_blank=follows_blank,
        is_header=is_header,
        is_caption=is_single_text & (len(table_columns) > 1),
        is_repeated_header=_find_repeated_headers(
            grid, rows, is_header | (text_counts == len(table_columns)), table_columns
        ),
    )


def _find_repeated_headers(
    grid: CellGrid, rows: IntArray, is_header: BoolArray, table_columns: IntArray
) -> BoolArray:
    is_repeated = np.zeros(len(rows), bool)
    seen_headers = set()
    for index in np.flatnonzero(is_header):
        texts = tuple(text.strip().lower() for text in grid.get_texts(rows[index], table_columns))
        is_repeated[index] = texts in seen_headers
        seen_headers.add(texts)
    return is_repeated


def _find_bounds(profile: _RowProfile, seed_index: int, core_column_count: int) -> tuple[int, int]:
    """Return the profile indices of the first complete row and of the next section's start."""
    complete_indices = np.flatnonzero(profile.is_complete)
    cumulative_counts = np.cumsum(profile.is_complete)
    anchor_index = complete_indices[np.searchsorted(complete_indices, seed_index)]
    # A text row between data rows is a bad row, unless it follows text or is near an end.
    follows_text = ~np.append(False, profile.is_likely_data[:-1])
    is_at_edge = (cumulative_counts <= 1) | (len(complete_indices) - cumulative_counts <= 1)
    starts_table = (
        profile.is_header
        & ~profile.is_repeated_header
        & (profile.follows_blank | ((follows_text | is_at_edge) & (core_column_count > 1)))
    )
    precedes_data = np.append(
        (profile.is_likely_data & (profile.text_counts == 0) | profile.is_repeated_header)[1:],
        False,
    )
    break_indices = np.flatnonzero(
        starts_table | (profile.is_caption & profile.follows_blank & ~precedes_data)
    )
    start_index = break_indices[break_indices < anchor_index].max(initial=0)
    stop_index = break_indices[break_indices > anchor_index].min(initial=len(profile.rows))
    return int(complete_indices[np.searchsorted(complete_indices, start_index)]), int(stop_index)


def _find_table_start(profile: _RowProfile, first_index: int) -> int:
    """Return `first_index` extended upward over adjacent rows with missing values."""
    while (
        first_index
        and profile.is_likely_data[first_index - 1]
        and not profile.follows_blank[first_index]
    ):
        first_index -= 1
    return first_index


def _find_table_end(
    profile: _RowProfile, first_index: int, stop_index: int, is_summary: BoolArray
) -> int:
    """Return the index after the last complete row and any adjacent partial rows."""
    complete_indices = first_index + np.flatnonzero(
        (profile.is_complete & ~is_summary)[first_index:stop_index]
    )
    end_index = int(complete_indices[-1]) + 1 if len(complete_indices) else first_index
    for summary_index in np.flatnonzero(is_summary[:end_index]):
        trailing_count = len(complete_indices) - np.searchsorted(complete_indices, summary_index)
        if trailing_count <= 2 < len(complete_indices) - 2:
            return int(summary_index)  # one or two rows below a summary row are not data
    is_data = profile.is_partial | (
        profile.is_likely_data & (profile.text_counts < profile.number_counts.clip(min=1))
    )
    is_continuation = is_data & ~profile.follows_blank & ~is_summary
    return end_index + int(np.argmin(np.append(is_continuation[end_index:stop_index], False)))
