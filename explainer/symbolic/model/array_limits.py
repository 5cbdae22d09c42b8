"""Limits on the sizes of arrays, which are checked before any is allocated."""

import math

from explainer.errors import InputError
from explainer.symbolic.shapes import ROW_AXIS, Shape

MAX_ARRAY_ENTRIES = 1_000_000  # in one array for one data row, and in all parameters together
MAX_ENTRIES_OVER_ROWS = 50_000_000  # in one computed array, over all the data rows
MAX_CLASSES = 100


def count_entries(shape: Shape) -> int:
    """Return the number of entries of one row's value. A symbolic size counts as 1."""
    return math.prod(size for size in shape if isinstance(size, int))


def count_total_entries(shape: Shape, row_count: int, is_per_row: bool) -> int:
    """Return the number of entries of a value over all `row_count` rows."""
    return count_entries(shape) * int(row_count ** (shape.count(ROW_AXIS) or is_per_row))


def describe_size_excess(shape: Shape, row_count: int, is_per_row: bool) -> str | None:
    """Return a message with the field `array` if `shape` is beyond a limit, else None."""
    entry_count = count_entries(shape)
    total_count = count_total_entries(shape, row_count, is_per_row)
    if entry_count > MAX_ARRAY_ENTRIES:
        return (
            f"{{array}} has {entry_count:,} entries, and the limit for an array is "
            f"{MAX_ARRAY_ENTRIES:,}. Choose smaller sizes in shapes."
        )
    if total_count > MAX_ENTRIES_OVER_ROWS:
        return (
            f"{{array}} has {total_count:,} entries over the {row_count:,} rows, and the limit "
            f"is {MAX_ENTRIES_OVER_ROWS:,}. Choose smaller sizes in shapes, or use fewer rows."
        )
    return None


def check_parameter_count(entry_count: int) -> None:
    """Raise InputError if the parameters have too many entries together."""
    if entry_count > MAX_ARRAY_ENTRIES:
        raise InputError(
            f"The parameters have {entry_count:,} entries together, and the limit is "
            f"{MAX_ARRAY_ENTRIES:,}. Choose smaller sizes in shapes."
        )
