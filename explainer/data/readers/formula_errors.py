"""Cells whose spreadsheet formula failed, or was never calculated."""

from dataclasses import replace

import numpy as np

from explainer.array_types import IntArray
from explainer.data.readers.cell_grid import CellGrid, normalize_text
from explainer.data.readers.message_formatting import format_line_numbers
from explainer.data.table import Column

_UNCALCULATED = (
    "The column {name} has formulas that were never calculated ({lines}). "
    "Open {source} in a spreadsheet program and save it, so that it stores their values."
)
_BROKEN = (
    "The column {name} has the formula error {text} ({lines}). "
    "Repair or clear those cells in {source}, or leave the column out with --features."
)
_MISSING = "In {name}, the formula error {text} ({lines}) counts as missing."


def report_formula_errors(
    column: Column, grid: CellGrid, rows: IntArray, column_index: int
) -> Column:
    """Return `column`, read from `grid` at `column_index`, with its failed formulas reported.

    An error that depends on the row, such as #DIV/0!, is a missing value with a note. Any other
    failure, or an error in every row, sets `error`, so that the column cannot be fitted.
    """
    for subtype, template in (
        ("uncalculated", _UNCALCULATED),
        ("broken", _BROKEN),
        ("error", _BROKEN if column.kind == "empty" else _MISSING),
    ):
        has_subtype: np.ndarray = np.array(
            [cell_format.subtype == subtype for cell_format in grid.formats]
        )
        if not has_subtype.any():
            continue
        codes: IntArray = grid.format_codes[rows, column_index]
        failed_rows: IntArray = rows[has_subtype[codes]]
        if len(failed_rows):
            message = template.format(
                name=column.name,
                source=grid.source,
                text=normalize_text(grid.get_texts(failed_rows[:1], column_index)[0]),
                lines=format_line_numbers(grid.line_numbers[failed_rows]),
            )
            error = "" if template is _MISSING else message
            return replace(column, notes=(*column.notes, message), error=error)
    return column
