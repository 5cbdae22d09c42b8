"""Serialization of a Table as CSV."""

import csv
import io
from dataclasses import replace

import msgspec

from explainer.data.cell_editing import format_cell_value
from explainer.data.readers.table_builder import flag_index_columns
from explainer.data.table import Column, Table

_CHUNK_ROW_COUNT = 2000  # encoding all rows in one call would block other threads


def format_csv(table: Table) -> str:
    """Return `table` as CSV text that reads back as the same columns."""
    header = [escape_formula(column.name) for column in table.columns]
    first_column = table.columns[0]
    plain_columns = [replace(column, is_index=False) for column in table.columns]
    if first_column.is_index and not flag_index_columns(plain_columns, header)[0].is_index:
        header[0] = ""  # only a blank name makes the reader flag it as an index
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    for start in range(0, len(table), _CHUNK_ROW_COUNT):
        cells = (
            _format_cells(column, slice(start, start + _CHUNK_ROW_COUNT))
            for column in table.columns
        )
        writer.writerows(zip(*cells, strict=True))
    return buffer.getvalue()


def _format_cells(column: Column, rows: slice) -> list[str]:
    values = column.values[rows].tolist()
    if column.levels:
        return [escape_formula(format_cell_value(column, value) or "NA") for value in values]
    encoded = msgspec.json.encode(values).decode()[1:-1] + ","  # shortest digits, faster than repr
    return encoded.replace(".0,", ",").replace("null", "NA").split(",")[:-1]


def escape_formula(text: str) -> str:
    """Return `text` escaped so that a spreadsheet does not evaluate it as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text
