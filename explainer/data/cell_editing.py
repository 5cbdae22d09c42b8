"""Formatting, parsing and replacing single cells of a Table."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from explainer.data.readers.cell_formats import DATE, MISSING, NUMBER
from explainer.data.readers.cell_grid import RowBatch, build_grid, normalize_text
from explainer.data.readers.message_formatting import quote_text
from explainer.data.table import Column, Table
from explainer.errors import InputError
from explainer.problem.value_parsers import parse_grouped_number
from explainer.text_format import format_truncated_list


def format_cell(column: Column, row_index: int) -> str:
    """Return the cell at `row_index` as text that `parse_cell` accepts, or "" if missing."""
    return format_cell_value(column, column.values[row_index])


def format_cell_value(column: Column, value: float) -> str:
    """Return `value` as a level of `column` or as a number, or "" if it is NaN."""
    if math.isnan(value := float(value)):
        return ""
    return column.levels[int(value)] if column.levels else repr(value).removesuffix(".0")


def replace_cell(table: Table, row_index: int, column_name: str, text: str) -> Table:
    """Return `table` with one cell parsed from `text`. The other columns are shared."""
    old_column = table[column_name]
    values = old_column.values.copy()
    values[row_index] = parse_cell(old_column, text)
    kind = "number" if old_column.kind == "empty" and text.strip() else old_column.kind
    new_column = replace(old_column, values=values, kind=kind)
    return replace(
        table,
        columns=tuple(new_column if column is old_column else column for column in table.columns),
    )


def parse_cell(column: Column, text: str) -> float:
    """Return `text` encoded as a value of `column`, or NaN if it denotes a missing value."""
    text = normalize_text(text)
    for normalize in (str, str.casefold):
        if normalize(text) in (levels := [*map(normalize, column.levels)]):
            return float(levels.index(normalize(text)))
    grid = build_grid([RowBatch.from_rows([[text]], np.ones(1, np.int64))], "the cell")
    kind, cell_format = grid.kinds[0, 0], grid.formats[grid.format_codes[0, 0]]
    if kind <= MISSING:
        return math.nan
    if len(column.levels) == 2 and text in ("0", "1"):
        return float(text)
    if column.levels:
        choices = format_truncated_list(column.levels, 8)
        raise InputError(f"{column.name} has no {quote_text(text)}. Its values are {choices}.")
    if kind == NUMBER and cell_format.unit in ("", "%"):
        value = float(grid.numbers[0, 0])
        # The UI displays 179,900, so an ambiguous comma is a thousands separator.
        is_thousands = (
            cell_format.is_ambiguous
            and cell_format.decimal_separator == ","
            and abs(value) >= 10.0**cell_format.exponent
        )
        return round(value * 1000, 6) if is_thousands else value
    with suppress(ValueError):
        if kind != DATE:
            return parse_grouped_number(text)
    raise InputError(
        f"{quote_text(text)} is not a number. For {column.name}, type one such as 1250.5."
    )
