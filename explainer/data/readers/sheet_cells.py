"""The cells of a sheet as a spreadsheet program displays them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, compress
from operator import itemgetter

import numpy as np
from python_calamine import CalamineSheet, CellError

from explainer.array_types import BoolArray
from explainer.data.limits import check_table_size
from explainer.data.readers.cell_formats import STORED_NUMBER_MARKER
from explainer.data.readers.cell_grid import CellGrid, RowBatch, build_grid, to_cell_text
from explainer.data.readers.message_formatting import format_line_numbers
from explainer.data.readers.sheet_structure import Position, SheetStructure
from explainer.data.table import ProgressCallback
from explainer.text_format import format_list

_BATCH_CELL_COUNT = 40_000


def read_visible_cells(
    sheet: CalamineSheet,
    structure: SheetStructure,
    source: str,
    skip_count: int,
    progress: ProgressCallback | None,
) -> tuple[CellGrid, list[str]]:
    """Return the visible cells after `skip_count` rows, and a note on what was hidden."""
    corners = [*structure.cell_texts, sheet.end or (-1, 0)]
    row_count, column_count = (max(map(itemgetter(axis), corners)) + 1 for axis in (0, 1))
    check_table_size(row_count, column_count, source)
    rows: Iterable[list[str]] = _iter_texts(sheet, structure, row_count, column_count)
    if structure.merged_ranges:
        rows = _fill_merged_ranges(list(rows), structure.merged_ranges)
    is_row_hidden = _build_mask(structure.hidden_rows, row_count).tolist()
    is_column_visible = (~_build_mask(structure.hidden_columns, column_count)).tolist()
    hidden_columns = [index for index in range(column_count) if not is_column_visible[index]]
    omitted: dict[str, set[int]] = {"row": set(), "column": set()}  # hidden and not empty

    def iter_visible_rows() -> Iterator[tuple[int, Iterable[str]]]:
        for line_number, row in enumerate(rows, 1):
            if line_number > skip_count and not is_row_hidden[line_number - 1]:
                if hidden_columns:
                    omitted["column"].update(index + 1 for index in hidden_columns if row[index])
                yield line_number, compress(row, is_column_visible)
            elif line_number > skip_count and any(row):
                omitted["row"].add(line_number)

    def iter_batches() -> Iterator[RowBatch]:
        for batch in batched(iter_visible_rows(), _BATCH_CELL_COUNT // column_count, strict=False):
            line_numbers, texts = zip(*batch, strict=True)
            yield RowBatch.from_rows(texts, np.array(line_numbers))
            if progress:
                progress(line_numbers[-1], row_count)

    grid = build_grid(iter_batches(), source)
    grid = replace(grid, column_numbers=np.flatnonzero(is_column_visible) + 1)
    descriptions = [
        format_line_numbers(np.sort([*numbers]), noun)
        for noun, numbers in omitted.items()
        if numbers
    ]
    note = "Left out what is hidden in the sheet: {parts}. To use it, unhide it and save the file."
    return grid, [note.format(parts=format_list(descriptions))] if descriptions else []


def _build_mask(ranges: list[range], length: int) -> BoolArray:
    mask = np.zeros(length, bool)
    for index_range in ranges:
        mask[index_range.start : index_range.stop] = True
    return mask


def _iter_texts(
    sheet: CalamineSheet, structure: SheetStructure, row_count: int, column_count: int
) -> Iterator[list[str]]:
    """Yield `row_count` rows of `column_count` texts, starting at cell A1."""
    replacements: dict[int, dict[int, str]] = {}
    for (row, column), text in structure.cell_texts.items():
        replacements.setdefault(row, {})[column] = text
    left_padding = [""] * (sheet.start or (0, 0))[1]  # calamine starts at the first column in use
    rows = sheet.iter_rows(preserve_errors=True) if sheet.end else iter([])
    for row in range(row_count):
        values: Iterable[object] = next(rows, [])
        texts = left_padding + [
            value.value if isinstance(value, CellError) else to_cell_text(value) for value in values
        ]
        texts += [""] * (column_count - len(texts))
        if row in replacements:
            for column, text in replacements[row].items():
                texts[column] = text
        yield texts


def _fill_merged_ranges(
    rows: list[list[str]], merged_ranges: list[tuple[Position, Position]]
) -> list[list[str]]:
    """Return `rows` with each merged value repeated down its range, and a number also across.

    A row or column with no value of its own stays blank: it only makes its neighbour larger.
    """
    grid = np.array(rows, dtype=object, ndmin=2)
    anchors = []
    for (top, left), (bottom, right) in merged_ranges:
        if (block := grid[top : bottom + 1, left : right + 1]).size:
            text, block[:] = block[0, 0], ""
            block[0, 0] = text
            anchors.append((top, left, block))
    is_filled = grid != ""
    is_row_used, is_column_used = is_filled.any(axis=1), is_filled.any(axis=0)
    for top, left, block in anchors:
        text = block[0, 0]
        width = block.shape[1] if text.endswith(STORED_NUMBER_MARKER) else 1
        used_rows = is_row_used[top : top + len(block)]
        block[np.ix_(used_rows, is_column_used[left : left + width].nonzero()[0])] = text
    return grid.tolist()
