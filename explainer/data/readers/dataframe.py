"""Conversion of a mapping of columns, or a data frame of any library, to a Table."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.limits import check_table_size
from explainer.data.readers.cell_grid import RowBatch, build_grid, normalize_text, to_cell_text
from explainer.data.readers.index_alignment import align_columns, get_index_levels
from explainer.data.readers.message_formatting import format_line_numbers
from explainer.data.readers.table_builder import flag_index_columns, resolve_column_names
from explainer.data.readers.type_inference import build_numeric_column, parse_columns, to_categories
from explainer.data.table import Column, Table
from explainer.errors import InputError
from explainer.problem.schema import Problem

_SOURCE = "the data"
_CATEGORICAL_DTYPE = re.compile("category|Categorical|Enum")  # pandas and polars


def read_dataframe(data: Any, problem: Problem) -> Table:
    """Return `data` as a Table. A named index becomes a column with `is_index` set."""
    labelled_columns = get_columns(data)
    table = _read_labelled_columns(labelled_columns, problem)
    used_names = {column.name for column in table.columns}
    levels = [
        level
        for level in get_index_levels(labelled_columns)
        if normalize_text(str(level[0])) not in used_names
    ]
    if not levels:
        return table
    index_columns = _read_labelled_columns(levels, Problem(decimal=problem.decimal)).columns
    flagged_columns = (replace(column, is_index=True) for column in index_columns)
    return replace(table, columns=(*flagged_columns, *table.columns))


def _read_labelled_columns(labelled_columns: list[tuple[object, Any]], problem: Problem) -> Table:
    header_names = [normalize_text(str(label)) for label, _ in labelled_columns]
    arrays = [
        _to_flat_array(name, values)
        for name, (_, values) in zip(header_names, labelled_columns, strict=True)
    ]
    if not arrays or not len(arrays[0]):
        raise InputError("The data is empty. Give a table with at least one row.")
    row_count = len(arrays[0])
    for name, array in zip(header_names, arrays, strict=True):
        if len(array) != row_count:
            raise InputError(
                f"The column {name} has {len(array):,} values, but {header_names[0]} has "
                f"{row_count:,}. Give every column the same length, with None for a missing value."
            )
    check_table_size(row_count, len(arrays), _SOURCE)

    is_headerless = [label for label, _ in labelled_columns] == list(range(len(labelled_columns)))
    names = resolve_column_names(None if is_headerless else header_names, len(arrays), problem)
    line_numbers = np.arange(1, row_count + 1)
    arrays_by_name = dict(zip(names, arrays, strict=True))
    numeric_names = [name for name in names if arrays_by_name[name].dtype.kind in "fiu"]
    buffers = np.empty((len(numeric_names), row_count))  # one allocation is faster than many
    columns = {
        name: _copy_numeric_column(name, arrays_by_name[name], buffer)
        for name, buffer in zip(numeric_names, buffers, strict=True)
    }
    if other_names := [name for name in names if name not in columns]:
        texts = (map(to_cell_text, arrays_by_name[name]) for name in other_names)
        grid = build_grid([RowBatch.from_rows(zip(*texts, strict=True), line_numbers)], _SOURCE)
        parsed_columns = parse_columns(
            grid, line_numbers - 1, range(len(other_names)), other_names, problem.decimal
        )
        columns |= {column.name: column for column in parsed_columns}
    for name, (_, values) in zip(names, labelled_columns, strict=True):
        if _CATEGORICAL_DTYPE.match(str(getattr(values, "dtype", ""))):
            columns[name] = to_categories(columns[name])
    header_names = ["" if name == "Unnamed: 0" else name for name in names]
    flagged_columns = flag_index_columns([columns[name] for name in names], header_names)
    return Table(
        _SOURCE, tuple(flagged_columns), line_numbers, format_description="columns given in Python"
    )


def get_columns(data: Any) -> list[tuple[object, Any]]:
    """Return the label and values of each column of a mapping or a frame, aligned by index."""
    if isinstance(data, Mapping):
        return align_columns(list(data.items()))
    if type(data).__name__ == "LazyFrame":
        raise InputError("The data is a lazy frame, which holds no rows. Call .collect() on it.")
    if hasattr(data, "columns") and hasattr(data, "items"):
        return list(data.items())
    labels = getattr(data, "column_names", None) or getattr(data, "columns", None)
    if labels is None:
        raise InputError(
            f"The data cannot be a {type(data).__name__}. Give the path of a file, a data frame, "
            'or a mapping of columns such as {"x": [1, 2, 3], "y": [2, 3, 5]}.'
        )
    return [(label, data[label]) for label in labels]


def _to_flat_array(name: str, values: Any) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    if not hasattr(values, "__array__") and hasattr(values, "__iter__"):
        if isinstance(values, Mapping):  # as in a data frame's to_dict()
            values = values.values()
        if not isinstance(values, str | bytes | set):
            values = list(values)
    is_nested = isinstance(values, list) and any(
        isinstance(value, list | tuple | np.ndarray) for value in values
    )
    if is_nested or (array := np.asarray(values)).ndim != 1:
        raise InputError(f"The column {name} must be a flat list of values, one for each row.")
    # NumPy converts a mix of numbers and strings to strings, which loses the original types.
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array


def _copy_numeric_column(name: str, source_values: np.ndarray, buffer: FloatArray) -> Column:
    """Return a column copied into `buffer`, so that the caller's array is not aliased."""
    buffer[:] = source_values
    notes = []
    if len(infinite_indices := np.flatnonzero(np.isinf(buffer))):
        buffer[infinite_indices] = np.nan
        rows = format_line_numbers(infinite_indices + 1, "row")
        notes.append(f"In {name}, infinity ({rows}) counts as missing.")
    return build_numeric_column(name, buffer, notes)
