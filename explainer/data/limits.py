"""Size limits for tables and data files."""

from explainer.client_limits import check_client_limit
from explainer.errors import InputError

MAX_BYTES = 500_000_000  # of a file, and of an uncompressed workbook
MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 50_000_000
MAX_LINE_LENGTH = 1_000_000  # characters


def check_byte_count(byte_count: int, source: str) -> None:
    """Raise InputError if `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        raise InputError(
            f"Cannot read {source}: it is over the limit of {MAX_BYTES // 10**6} MB. "
            "Save a sample of its rows."
        )


def check_table_size(row_count: int, column_count: int, source: str) -> None:
    """Raise InputError if the row, column or cell count exceeds its limit."""
    check_client_limit("columns", column_count)
    check_client_limit("cells", row_count * column_count)
    limits = (
        (column_count, MAX_COLUMNS, "columns"),
        (row_count, MAX_ROWS, "rows"),
        (row_count * column_count, MAX_CELLS, "cells"),
    )
    for count, limit, unit in limits:
        if count > limit:
            raise InputError(
                f"Cannot read {source}: it is over the limit of {limit:,} {unit}. "
                "Save a copy with only the rows and columns that you need."
            )
