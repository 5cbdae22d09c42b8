"""Parsing of a Table from text: CSV, TSV or space-aligned columns."""

import re
import warnings
from dataclasses import replace

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.limits import check_table_size
from explainer.data.readers.cell_formats import TEXT
from explainer.data.readers.cell_grid import CellGrid, build_grid
from explainer.data.readers.delimited import (
    DELIMITER_NAMES,
    detect_delimiter,
    detect_header_delimiter,
    iter_line_chunks,
    iter_row_batches,
)
from explainer.data.readers.pasted_text import (
    convert_bracketed_rows,
    convert_column_lists,
    convert_log,
    strip_decoration,
)
from explainer.data.readers.summary_rows import is_mean_row
from explainer.data.readers.table_builder import build_table
from explainer.data.readers.type_inference import build_numeric_column, is_consecutive, is_index
from explainer.data.table import ProgressCallback, Table
from explainer.errors import InputError
from explainer.problem.schema import Problem

_FAST_PATH_MIN_LINES = 1_000  # longer all-numeric tables are read by `np.loadtxt`
_HEAD_LINE_COUNT = 50  # leading lines that the fast path reads with the general parser
_DELIMITER_DECLARATION = re.compile(r'"?sep=([\t;|,])"?[;,]*\n', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(\[?\s*\{\s*"|<[!?a-z][^>]*>\s*<|\{\\rtf)', re.IGNORECASE)


def read_text(
    text: str, source: str, problem: Problem, progress: ProgressCallback | None = None
) -> Table:
    """Return the table in `text`. `source` names it in notes and error messages."""
    text = _normalize_table_text(text, source)
    if transposed_text := convert_column_lists(text):
        converted_table = read_text(transposed_text, source, problem)
        return replace(
            converted_table, notes=("Each line is read as one column.", *converted_table.notes)
        )
    if log_text := convert_log(text):
        converted_table = read_text(log_text, source, problem, progress)
        return replace(converted_table, line_numbers=converted_table.line_numbers - 1)
    text = convert_bracketed_rows(text)
    line_count = text.count("\n")
    declaration = _DELIMITER_DECLARATION.match(text)
    skip_count = min(problem.skip or bool(declaration), line_count + 1)
    text = text[_find_line_offset(text, skip_count) :]
    delimiter = declaration[1] if declaration else detect_delimiter(text)

    table = None
    if line_count > _FAST_PATH_MIN_LINES:
        table = _read_numeric_table(text, delimiter, source, problem, skip_count + 1, progress)
    if table is None:
        grid = build_grid(
            iter_row_batches(text, delimiter, source, skip_count + 1, progress), source
        )
        if '"' in text and (embedded_csv := extract_embedded_csv(grid)):
            return read_text(embedded_csv, source, problem)
        table = build_table(grid, problem, delimiter)
    return replace(table, format_description=f"text separated by {DELIMITER_NAMES[delimiter]}")


def _normalize_table_text(text: str, source: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "").replace("\u2028", "\n").lstrip("\ufeff")
    if _MARKUP.match(text[:1000]):
        raise InputError(f"Cannot read {source}: it is JSON, XML, HTML or RTF. Save it as CSV.")
    check_table_size(text.count("\n"), 1, source)
    return strip_decoration(text, source)


def read_text_grid(text: str, source: str) -> CellGrid:
    """Return the cells of `text`, without inferring a header or column types."""
    text = _normalize_table_text(text, source)
    declaration = _DELIMITER_DECLARATION.match(text)
    text = text[declaration.end() :] if declaration else text
    delimiter = declaration[1] if declaration else detect_header_delimiter(text)
    if delimiter == " " and re.match(r"\s*[^\s,]+,\S+\n", text):
        delimiter = ","  # the header decides: "Student 1,0071" is not a name and a decimal comma
    grid = build_grid(iter_row_batches(text, delimiter, source, 2 if declaration else 1), source)
    embedded_csv = '"' in text and extract_embedded_csv(grid)
    return read_text_grid(embedded_csv, source) if embedded_csv else grid


def extract_embedded_csv(grid: CellGrid) -> str:
    """Return the CSV text if `grid` holds CSV lines in a single column, or else ""."""
    if grid.kinds[:, 1:].any() or not (grid.kinds[:1, 0] == TEXT).any():
        return ""
    lines = grid.get_texts(slice(None), 0)
    if not any(re.search("[,;\t]", line) for line in lines[:1]):
        return ""
    text = "\n" * (grid.line_numbers[0] - 1) + "\n".join(lines)
    return text if '"' not in text and any(map(str.isdigit, text[:5000])) else ""


def _find_line_offset(text: str, line_index: int) -> int:
    offset = 0
    for _ in range(line_index):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _read_numeric_table(
    text: str,
    delimiter: str,
    source: str,
    problem: Problem,
    first_line: int,
    progress: ProgressCallback | None,
) -> Table | None:
    """Return the table by the fast path, or None unless all data rows are plain numbers."""
    head_text = text[: _find_line_offset(text, _HEAD_LINE_COUNT)]
    try:
        grid = build_grid(iter_row_batches(head_text, delimiter, source, first_line), source)
        head_table = build_table(grid, problem, delimiter)
    except InputError:
        return None
    is_contiguous = (
        head_table.line_numbers[-1] - head_table.line_numbers[0] + 1
        == len(head_table)
        > _HEAD_LINE_COUNT // 2
    )
    is_numeric = all(column.kind == "number" and not column.notes for column in head_table.columns)
    if (
        not (is_contiguous and is_numeric and head_table.line_numbers[-1] == grid.line_numbers[-1])
        or problem.decimal == "comma"
    ):
        return None
    start = _find_line_offset(text, head_table.line_numbers[0] - first_line)
    values = _load_numeric_columns(
        text, start, delimiter, source, len(head_table.columns), progress
    )
    if values is None or _has_possible_summary_row(values):
        return None
    columns = tuple(
        replace(
            build_numeric_column(column.name, numbers),
            is_index=column.is_index
            and (is_consecutive(numbers) or is_index(column.name, numbers)),
        )
        for column, numbers in zip(head_table.columns, values, strict=True)
    )
    if any(
        head_column.is_index != column.is_index
        for head_column, column in zip(head_table.columns, columns, strict=True)
    ):
        return None
    return replace(
        head_table,
        columns=columns,
        line_numbers=head_table.line_numbers[0] + np.arange(values.shape[1]),
    )


def _load_numeric_columns(
    text: str,
    start: int,
    delimiter: str,
    source: str,
    column_count: int,
    progress: ProgressCallback | None,
) -> FloatArray | None:
    """Return an array with one row per column, parsed from offset `start` of `text`.

    Return None unless every line has `column_count` numbers, none of them infinite.
    """
    chunks, row_count, has_blank_tail = [], 0, False
    for lines in iter_line_chunks(text, source, progress, start):
        line_count = len(lines)
        while lines and not lines[-1].strip():
            lines.pop()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # `loadtxt` warns on empty input
                chunk = np.loadtxt(
                    lines, delimiter=delimiter.strip(" ") or None, comments=None, ndmin=2
                )
        except ValueError:
            return None
        if lines and (
            has_blank_tail or chunk.shape != (len(lines), column_count) or np.isinf(chunk).any()
        ):
            return None
        row_count, has_blank_tail = row_count + len(lines), len(lines) < line_count
        check_table_size(row_count, column_count, source)
        chunks += [chunk.T] if lines else []
    return np.concatenate(chunks, axis=1, out=np.empty((column_count, row_count)))


def _has_possible_summary_row(values: FloatArray) -> bool:
    with np.errstate(all="ignore"):
        cumulative_sums = values[:, :-3].sum(axis=1, keepdims=True) + values[:, -3:].cumsum(axis=1)
        is_sum = np.isclose(cumulative_sums, 2 * values[:, -3:], rtol=1e-3) & (cumulative_sums != 0)
        last_row = values.shape[1] - 1
        return bool(is_sum.all(axis=0).any()) or any(
            is_mean_row(values.T, row, (sums - values[:, row]) / row, row == last_row)
            for row, sums in enumerate(cumulative_sums.T, last_row - 2)
        )
