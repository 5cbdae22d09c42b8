"""Construction of a Table from a cell grid, with notes on what was skipped or assumed."""

import re
from dataclasses import replace
from string import ascii_uppercase, digits

import numpy as np

from explainer.array_types import IntArray
from explainer.data.readers.cell_formats import BLANK, NUMBER, TEXT
from explainer.data.readers.cell_grid import CellGrid, RowBatch, build_grid, normalize_text
from explainer.data.readers.header import (
    Header,
    deduplicate_names,
    find_header,
    is_year,
    select_columns,
)
from explainer.data.readers.layout import Layout, find_layout
from explainer.data.readers.message_formatting import format_line_numbers, quote_text
from explainer.data.readers.table_notes import (
    describe_detached_rows,
    describe_generated_names,
    describe_numeric_header,
    describe_possible_mean_row,
    describe_skipped_columns,
    describe_skipped_rows,
    describe_unusual_shape,
)
from explainer.data.readers.type_inference import is_consecutive, is_index, parse_columns
from explainer.data.table import Column, Table
from explainer.errors import InputError
from explainer.problem.schema import Problem

_EMPTY_MESSAGE = "Cannot read {source}: it is empty."
_NO_ROWS_MESSAGE = "Cannot read {source}: it has no rows of data."
_TABLE_FORMAT_HINT = (
    "A table needs a line for each row, "
    "with its values separated by commas, semicolons, tabs or spaces."
)
_MAX_TITLE_ROWS = 30
_YEAR_NAME = re.compile(r"|years?|jahr|año|ano|anno|année|jaar|rok|год", re.IGNORECASE)
_R_INDEX = re.compile(r"X(\.\d+)?|[XV]1")


class NoTableError(InputError):
    """The file or sheet has no rows of data."""


def build_table(grid: CellGrid, problem: Problem, delimiter: str = "") -> Table:
    """Return the table in `grid`, or raise NoTableError if it has no data rows.

    `delimiter` is the one that split the cells, or "" for a workbook.
    """
    if delimiter:
        grid = _insert_corner_cell(grid)
    layout = find_layout(grid)
    if not len(layout.rows):
        template = _NO_ROWS_MESSAGE if grid.kinds.any() else _EMPTY_MESSAGE
        raise NoTableError(f"{template.format(source=grid.source)} {_TABLE_FORMAT_HINT}")
    header = find_header(grid, layout)
    rows = layout.rows[layout.rows != header.row]
    if _is_transposed(grid, layout, header, problem):
        return _build_transposed_table(
            grid, layout, rows if _has_enumerated_header(header, layout) else layout.rows, problem
        )
    short_rows = rows[:0]
    if delimiter:
        header = _align_header_to_row_names(grid, header, rows, delimiter)
    if delimiter == " ":  # a blank or multi-word cell shifts the later cells undetectably
        median_length = np.median(grid.row_lengths[rows])
        is_short = grid.row_lengths[rows] < median_length
        rows, short_rows = rows[~is_short], rows[is_short]
        if (
            header.row is not None
            and header.names[0]
            and grid.row_lengths[header.row] != median_length
        ):
            header = Header(None, [""] * len(header.names))
    if delimiter:
        _check_row_lengths(grid, layout, header, rows, delimiter)
    skipped_rows = {
        "above": _find_rows_above(grid, header, layout.rows),
        "short": short_rows,
        **layout.skipped_rows,
    }
    if header.row is not None and header.secondary_row == header.row + 1:
        skipped_rows["units"] = np.array([header.secondary_row])

    column_indices = select_columns(grid, layout, header, rows)
    header_names = [header.names[column] for column in column_indices]
    names = resolve_column_names(
        header_names if header.row is not None else None, len(column_indices), problem
    )
    columns = parse_columns(grid, rows, column_indices.tolist(), names, problem.decimal, delimiter)
    if header.row is None and not problem.columns:
        first_values = columns[0].values
        is_row_counter = (
            len(columns) > 2 and first_values[0] in (0, 1) and is_consecutive(first_values)
        )
        columns[0] = replace(columns[0], is_index=is_row_counter and columns[0].kind == "number")
    else:
        columns = flag_index_columns(columns, list(problem.columns or header_names))
    notes = [
        *describe_skipped_rows(grid, skipped_rows),
        *describe_skipped_columns(grid, header, rows, column_indices),
        *describe_detached_rows(grid, rows),
        *describe_possible_mean_row(columns, grid.line_numbers[rows]),
        *describe_unusual_shape(header_names, len(rows)),
        *describe_numeric_header(grid, layout, header),
        *describe_generated_names(header, header_names, columns, problem),
    ]
    return Table(grid.source, tuple(columns), grid.line_numbers[rows], tuple(notes))


def resolve_column_names(
    header_names: list[str] | None, column_count: int, problem: Problem
) -> list[str]:
    """Return unique names from `problem.columns`, `header_names`, or else x1, x2, ..., y."""
    if problem.columns:
        if len(problem.columns) != column_count:
            raise InputError(
                f"--columns gives {len(problem.columns)} names, but the table has "
                f"{column_count} columns. Give one name for each, in order."
            )
        return deduplicate_names([normalize_text(name) for name in problem.columns])
    if header_names is not None:
        return deduplicate_names(header_names)
    return (
        ["x", "y"][-column_count:]
        if column_count <= 2
        else [*(f"x{number}" for number in range(1, column_count)), "y"]
    )


def flag_index_columns(columns: list[Column], header_names: list[str]) -> list[Column]:
    """Return `columns` with `is_index` set on row identifiers; unnamed ones have name ""."""
    flagged_columns: list[Column] = []
    for index, (column, name) in enumerate(zip(columns, header_names, strict=True)):
        is_candidate = name or not index or (len(columns) > 2 and is_consecutive(column.values))
        if len(columns) == 2 and index:  # a second column named Id may be a drain current
            is_candidate = is_candidate and is_consecutive(column.values)
        if column.kind == "number" and is_candidate and is_index(name, column.values):
            label = column.name if name or index or "row" in header_names else "row"
            column = replace(column, name=label, is_index=True)
        elif column.kind == "number" and all(previous.is_index for previous in flagged_columns):
            column = _flag_r_index(
                column, columns[index + 1 :], follows_index=bool(flagged_columns)
            )
        flagged_columns.append(column)
    return flagged_columns


def _flag_r_index(column: Column, later_columns: list[Column], follows_index: bool) -> Column:
    """Return `column`, flagged or with a note if it looks like row numbers saved by R.

    R reads a file's row numbers as X (or X.1, X1 or V1), and saves them under that name.
    """
    name = column.name
    if not _R_INDEX.fullmatch(name) or not is_index("", column.values):
        return column
    other_names = {other.name for other in later_columns if other.kind in ("number", "yes-no")}
    if len(other_names) < 2 or (name[1:] == "1" and f"{name[0]}2" in other_names):
        return column
    # X = 1, 2, 3 is also a common input, so further evidence is required.
    input_names = other_names & {"x", "X", "x1", "X1"}
    is_xy_pair = other_names & {"y", "Y"} and not input_names
    if (
        (input_names or (follows_index and not is_xy_pair))
        and column.values[0] == 1
        and is_consecutive(column.values)
    ):
        return replace(column, is_index=True)
    if is_xy_pair and max(map(len, other_names)) <= 3:
        return column
    note = f"{name} may only number the rows, as R saves them. If so, leave it out with --features."
    return replace(column, notes=(*column.notes, note))


def _insert_corner_cell(grid: CellGrid) -> CellGrid:
    """Return `grid`, with a year header shifted right if it has no cell above the row names."""
    row = int(np.argmax(grid.kinds[:_MAX_TITLE_ROWS, 0] == NUMBER)) if len(grid.line_numbers) else 0
    if row + 1 >= len(grid.line_numbers) or grid.kinds[row + 1, 0] != TEXT:
        return grid
    year_count = np.count_nonzero(grid.kinds[row])
    if not (
        2 <= year_count == np.count_nonzero(grid.kinds[row + 1]) - 1
        and is_year(grid.numbers[row, :year_count]).all()
    ):
        return grid
    texts = [grid.get_texts(index, slice(length)) for index, length in enumerate(grid.row_lengths)]
    texts[row].insert(0, "")
    return build_grid([RowBatch.from_rows(texts, grid.line_numbers)], grid.source)


def _has_year_header(grid: CellGrid, layout: Layout, row: int) -> bool:
    """Return whether `row` holds years, with no name for them or with one such as "year"."""
    corner_text = grid.get_normalized_row(row)[layout.columns[0]]
    years = grid.numbers[row, layout.columns[1:]]
    return bool(_YEAR_NAME.fullmatch(corner_text) and is_year(years).all())


def _is_transposed(grid: CellGrid, layout: Layout, header: Header, problem: Problem) -> bool:
    """Return whether each line is a name followed by its values, as in textbook tables."""
    is_enumerated = _has_enumerated_header(header, layout)
    rows = (layout.rows[layout.rows != header.row] if is_enumerated else layout.rows)[:10]
    kinds = grid.kinds[rows][:, layout.columns]
    row_count, column_count = kinds.shape
    is_headerless = (
        is_enumerated or header.row is None or (header.row == layout.rows[0] and row_count == 2)
    )
    has_year_header = problem.target not in header.names and _has_year_header(grid, layout, rows[0])
    is_headerless |= has_year_header
    has_row_names = (kinds[int(has_year_header) :, 0] == TEXT).all() and (
        kinds[:, 1:] <= NUMBER
    ).all()
    has_unique_names = len(set(grid.get_texts(rows, layout.columns[0]))) == row_count
    return bool(
        is_headerless
        and has_row_names
        and has_unique_names
        and 2 <= row_count <= 6
        and column_count > row_count + 1
    )


def _has_enumerated_header(header: Header, layout: Layout) -> bool:
    """Return whether the header only enumerates samples, as A, B, C, D or 0, 1, 2, 3."""
    names = "".join(header.names[column] for column in layout.columns[1:])
    has_multiple_rows = len(layout.rows[layout.rows != header.row]) > 1
    return (
        has_multiple_rows
        and len(names) > 3
        and (ascii_uppercase.startswith(names) or digits.startswith(names))
    )


def _build_transposed_table(
    grid: CellGrid, layout: Layout, rows: IntArray, problem: Problem
) -> Table:
    transposed_rows = [grid.get_texts(rows, column) for column in layout.columns]
    # Only a row of years can be unnamed.
    transposed_rows[0][0] = transposed_rows[0][0].strip() or "year"
    table = build_table(
        build_grid([RowBatch.from_rows(transposed_rows, layout.columns + 1)], grid.source), problem
    )
    lines = format_line_numbers(grid.line_numbers[rows])
    note = f"The table runs across, so {lines} became its columns."
    return replace(table, notes=(note, *table.notes))


def _find_rows_above(grid: CellGrid, header: Header, rows: IntArray) -> IntArray:
    filled_rows = np.flatnonzero(grid.kinds[: rows[0]].any(axis=1))
    return filled_rows[(filled_rows != header.row) & (filled_rows != header.secondary_row)]


def _align_header_to_row_names(
    grid: CellGrid, header: Header, rows: IntArray, delimiter: str
) -> Header:
    """Return `header` shifted right if it lacks a cell for row names, as in R and Jupyter."""
    if header.row is None or not header.names[0] or grid.kinds[: header.row][-1:].any():
        return header
    header_length = grid.row_lengths[header.row]
    is_one_longer = grid.row_lengths[rows] == header_length + 1
    if not is_one_longer.all() or not grid.kinds[rows, header_length].all():
        return header
    first_values = grid.numbers[rows, 0]
    has_row_labels = (grid.kinds[rows, 0] == TEXT).all() and (
        grid.kinds[rows, header_length] == NUMBER
    ).all()
    has_row_numbers = (first_values[0] in (0, 1) and is_consecutive(first_values)) or (
        delimiter == "\t" and is_index("", first_values)
    )
    if has_row_labels or (has_row_numbers and not is_index(header.names[0], first_values)):
        return replace(header, names=["", *header.names[:-1]])
    return header


def _check_row_lengths(
    grid: CellGrid, layout: Layout, header: Header, rows: IntArray, delimiter: str
) -> None:
    """Raise InputError if an unquoted `delimiter` inside a value has lengthened a row."""
    median_length = int(np.median(grid.row_lengths[rows]))
    expected_length = median_length
    if header.row is not None and (
        delimiter == "," or grid.row_lengths[header.row] >= median_length
    ):
        expected_length = int(grid.row_lengths[header.row])
    if not header.names[0] and header.row is not None and expected_length + 1 == median_length:
        expected_length = median_length
    if expected_length >= grid.kinds.shape[1]:
        return
    extra_kinds = grid.kinds[rows, expected_length]
    is_displaced = (grid.kinds[rows][:, layout.core_columns] == TEXT).any(axis=1)
    long_rows = rows[(extra_kinds == NUMBER) | ((extra_kinds != BLANK) & is_displaced)]
    if len(long_rows):
        row = long_rows[0]
        length = grid.row_lengths[row]
        row_text = quote_text(delimiter.join(grid.get_normalized_row(row)[:length]), 60)
        raise InputError(
            f"Line {grid.line_numbers[row]:,} of {grid.source} has {length} values for "
            f"{expected_length} columns: {row_text}. If a value contains the separator, put it in "
            'quotes, as in "179,900" or "1,5". If a column has no name, add one to the header.'
        )
