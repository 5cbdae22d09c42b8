"""Conversion of arrays, lists of rows and a separate `y` to named columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explainer.data.readers.cell_grid import normalize_text
from explainer.data.readers.dataframe import get_columns
from explainer.data.readers.index_alignment import align_columns, get_index, get_index_levels
from explainer.errors import InputError
from explainer.text_format import format_truncated_list


def to_named_columns(data: Any, y: Any = None) -> Any:
    """Return `data`, and `y` if given, as named columns. Other types are returned unchanged."""
    if getattr(data, "ndim", 0) == 1 and get_index(data) is not None:
        data = {"y" if y is None else "x": data}
    elif isinstance(data, list | tuple | range | np.ndarray) or len(_get_shape(data)) == 1:
        data = _convert_rows_to_columns(data, has_target=y is None)
    if y is None:
        return data
    columns = get_columns(data) if is_table(data) else None
    if columns is None or "y" in dict(columns):
        raise InputError(
            "With y as the second argument, the first must be the inputs alone: an array, a "
            "mapping of columns or a data frame. Pass other arguments by keyword, as in model=..."
        )
    if len(dict(columns)) < len(columns):
        raise InputError("Two columns of the inputs have the same name. Rename one of them.")
    if _get_shape(y)[1:] == (1,):
        y = get_columns(y)[0][1] if is_table(y) else np.asarray(y)[:, 0]
    return {**dict(columns), "y": y}


def is_table(data: Any) -> bool:
    """Return whether `data` is a mapping or a data frame of any library."""
    return isinstance(data, Mapping) or hasattr(data, "columns")


def _is_sequence(values: Any) -> bool:
    return isinstance(values, list | tuple) or bool(_get_shape(values))


def _get_shape(data: Any) -> tuple[int, ...]:
    return getattr(data, "shape", ())


def select_inputs(inputs: Any, names: Sequence[str]) -> dict[Any, Any]:
    """Return the prediction `inputs` by name, omitting data frame columns not in `names`."""
    if not is_table(inputs) and get_index(inputs) is not None and set(names) <= set(inputs.index):
        return {name: inputs[name] for name in names}  # one row of a data frame
    if not is_table(inputs):
        return map_positional_inputs(inputs, names)
    if isinstance(inputs, Mapping):
        return dict(inputs)
    columns = get_columns(inputs)
    if [label for label, _ in columns] == list(range(len(columns))):
        return map_positional_inputs(inputs, names)
    columns_by_name = {
        normalize_text(str(label)): values
        for label, values in [*get_index_levels(columns), *columns]
    }
    return (
        {name: columns_by_name[name] for name in names}
        if set(names) <= set(columns_by_name)
        else dict(columns)
    )


def _convert_rows_to_columns(rows: Any, has_target: bool) -> dict[str, Any]:
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(*row for row in rows)
        return {name: [row.get(name) for row in rows] for name in names}
    try:
        array = np.asarray(rows, dtype=float)
    except TypeError, ValueError:
        raise InputError(
            "The rows must be numeric and of equal length. For other data, pass a mapping of "
            'columns, such as {"x": [1, 2, 3], "y": [2, 3, 5]}.'
        ) from None
    columns = list(array.T) if array.ndim == 2 else [array]
    input_count = len(columns) - has_target
    input_names = ["x"] if input_count == 1 else [f"x{j + 1}" for j in range(input_count)]
    return dict(zip([*input_names, "y"], columns, strict=False))


def map_positional_inputs(values: Any, names: Sequence[str]) -> dict[str, Any]:
    """Return unnamed `values` (a scalar, a row, or a list of either) keyed by `names`."""
    array = np.asarray(values, dtype=object)
    if len(names) == 1 and array.ndim < 2:
        return {names[0]: values}
    if array.ndim not in (1, 2) or array.shape[-1] != len(names):
        raise InputError(
            f"A prediction needs a value for each of {format_truncated_list(names)}, in order."
        )
    return dict(zip(names, array.T, strict=True))


def broadcast_to_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return one dictionary per row of `columns`, with scalars broadcast to every row."""
    sequences = [(name, values) for name, values in columns.items() if _is_sequence(values)]
    aligned = {**columns, **dict(align_columns(sequences))}
    arrays = [np.array(column, dtype=object, ndmin=1) for column in aligned.values()]
    try:
        rows = zip(*np.broadcast_arrays(*arrays), strict=True) if arrays else [()]
    except ValueError:
        raise InputError(
            "The input lists differ in length. Pass the same number of values for each input."
        ) from None
    return [dict(zip(columns, row, strict=True)) for row in rows]
