"""Notes on what was skipped or assumed while a table was read."""

import numpy as np

from explainer.array_types import IntArray
from explainer.data.readers.cell_formats import NUMBER
from explainer.data.readers.cell_grid import CellGrid
from explainer.data.readers.header import (
    Header,
)
from explainer.data.readers.layout import Layout
from explainer.data.readers.message_formatting import format_line_numbers, quote_text
from explainer.data.table import Column
from explainer.problem.schema import Problem
from explainer.text_format import format_list, format_truncated_list

_SKIP_REASONS = {
    "above": "above the table",
    "units": "units",
    "repeated": "the header again",
    "comments": "not data",
    "short": "too few values to tell which is missing",
    "totals": "totals",
    "below": "below the table",
}


def describe_skipped_rows(grid: CellGrid, skipped_rows: dict[str, IntArray]) -> list[str]:
    """Return the notes that list `skipped_rows` by reason."""
    descriptions = []
    for kind, reason in _SKIP_REASONS.items():
        if len(rows := skipped_rows.get(kind, np.empty(0, np.int64))):
            text = quote_text(" ".join(grid.get_normalized_row(rows[0])), 30)
            descriptions.append(
                f"{format_line_numbers(grid.line_numbers[rows])} ({reason}: {text})"
            )
    if not descriptions:
        return []
    rows_below = skipped_rows.get("below", np.empty(0, np.int64))
    hint = ""
    if (grid.kinds[rows_below] == NUMBER).any(axis=1).sum() >= 4:
        hint = f" To read what is below instead, use --skip {grid.line_numbers[rows_below[0]] - 1}."
    return [f"Skipped {format_list(descriptions)}.{hint}"]


def describe_skipped_columns(
    grid: CellGrid, header: Header, rows: IntArray, column_indices: IntArray
) -> list[str]:
    """Return a note if filled columns other than `column_indices` were skipped."""
    first_row = rows[0] if header.row is None else header.row
    filled_columns = np.flatnonzero(grid.kinds[first_row : rows[-1] + 1].any(axis=0))
    if not len(skipped_columns := np.setdiff1d(filled_columns, column_indices)):
        return []
    column_numbers = (
        skipped_columns + 1 if grid.column_numbers is None else grid.column_numbers[skipped_columns]
    )
    columns = format_line_numbers(column_numbers, noun="column")
    return [f"Skipped what stands beside the table, in {columns}."]


def describe_detached_rows(grid: CellGrid, rows: IntArray) -> list[str]:
    """Return a note if one or two final rows follow a blank row, as results often do."""
    gaps = np.flatnonzero(np.diff(rows) > 1)
    if len(gaps) != 1 or not 4 <= gaps[0] + 1 >= len(rows) - 2:
        return []
    lines = format_line_numbers(grid.line_numbers[rows[gaps[0] + 1 :]])
    return [f"The table is taken to include {lines}, after a gap. If that is not data, delete it."]


def describe_possible_mean_row(columns: list[Column], line_numbers: IntArray) -> list[str]:
    """Return a note if the last row equals the means; small integers may do so by chance."""
    numeric_values = [
        column.values for column in columns if column.kind == "number" and not column.is_index
    ]
    with np.errstate(all="ignore"):
        matches_means = all(
            np.isclose(values[-1], values.mean(), 1e-9, 1e-12) for values in numeric_values
        )
        if (
            not matches_means
            or len(line_numbers) < 4
            or sum(np.ptp(values) > 0 for values in numeric_values) < 2
        ):
            return []
    return [
        f"Line {line_numbers[-1]} equals the means of the rows above. If it is not data, delete it."
    ]


def describe_unusual_shape(names: list[str], row_count: int) -> list[str]:
    """Return a note if the header repeats, or if the numbers of rows and columns look swapped."""
    midpoint = len(names) // 2
    if midpoint > 1 and all(names) and names[:midpoint] == names[midpoint:]:
        return ["The columns are there twice. If the second block has more rows, move it below."]
    if not any(names) and row_count == 2 and len(names) > 4:
        return ["The table has only 2 rows. If it runs across, start each line with its name."]
    return []


def describe_numeric_header(grid: CellGrid, layout: Layout, header: Header) -> list[str]:
    """Return a note if a first row of numbers was read as the header."""
    if header.row != layout.rows[0]:
        return []
    return [
        f"Line {grid.line_numbers[layout.rows[0]]} is taken as the header, though it has numbers."
    ]


def describe_generated_names(
    header: Header, header_names: list[str], columns: list[Column], problem: Problem
) -> list[str]:
    """Return notes on the column names that the file does not give as they are."""
    names = [column.name for column in columns]
    if problem.columns:
        return []
    if header.row is None:
        name_list = format_list(names if len(names) <= 4 else [f"x1 to {names[-2]}", "y"])
        return [f"There is no header, so the columns are called {name_list}; --columns names them."]
    generated_names = [
        column.name
        for column, name in zip(columns, header_names, strict=True)
        if column.name != name and not column.is_index
    ]
    if not generated_names:
        return []
    return [f"Blank or repeated column names became {format_truncated_list(generated_names, 6)}."]
