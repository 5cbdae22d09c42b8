"""Delimiter detection, and splitting of text into rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import add

import numpy as np

from explainer.data.limits import MAX_LINE_LENGTH
from explainer.data.readers.cell_formats import DATE, NUMBER, classify_shape
from explainer.data.readers.cell_grid import CELL_TERMINATOR, RowBatch
from explainer.data.readers.fixed_width import build_aligned_splitter
from explainer.data.table import ProgressCallback
from explainer.errors import InputError

DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_CHUNK_LENGTH = 200_000  # characters
_SAMPLE_LENGTH = 8_000  # characters from each end, for delimiter detection
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")


def iter_line_chunks(
    text: str, source: str, progress: ProgressCallback | None, start: int = 0
) -> Iterator[list[str]]:
    """Yield the lines of `text` from offset `start`, in chunks of about `_CHUNK_LENGTH`."""
    while start < len(text):
        end = text.find("\n", start + _CHUNK_LENGTH) + 1 or len(text)
        if end - start > _CHUNK_LENGTH + MAX_LINE_LENGTH:
            raise InputError(
                f"Cannot read {source}: it has a line of over {MAX_LINE_LENGTH:,} characters, "
                "which is past the limit. A table needs a line for each row."
            )
        yield text[start:end].removesuffix("\n").split("\n")
        start = end
        if progress:
            progress(end, len(text))


def _sample_lines(text: str) -> list[str]:
    """Return lines from both ends of `text`, preferring those that contain digits."""
    head_end = text.find("\n", _SAMPLE_LENGTH) + 1 or len(text)
    tail_start = max(head_end, text.rfind("\n", 0, max(len(text) - _SAMPLE_LENGTH, 0)))
    lines = (text[:head_end][:MAX_LINE_LENGTH] + text[tail_start:][:MAX_LINE_LENGTH]).split("\n")
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return lines[:1] + ([line for line in lines[1:] if re.search(r"\d", line)] or lines[1:])


def detect_delimiter(text: str) -> str:
    """Return the best-scoring delimiter for `text`, or "," if none splits its lines."""
    lines = _sample_lines(text)
    candidates = [
        delimiter
        for delimiter in DELIMITER_NAMES
        if delimiter in ", " or any(delimiter in line for line in lines)
    ]
    scores = {delimiter: _score_delimiter(lines, delimiter) for delimiter in candidates}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def detect_header_delimiter(text: str) -> str:
    """Return the delimiter of a table that has a header, and whose cells may hold lists.

    In a row such as `7,1.5; 2; 3` the semicolons score best, but they do not split the header.
    """
    lines, best_delimiter = _sample_lines(text), detect_delimiter(text)
    for delimiter in (best_delimiter, *"\t;,"):
        rows = list(map(_build_splitter(lines, delimiter), lines))
        [(length, count)] = Counter(map(len, rows)).most_common(1) or [(0, 0)]
        if length > 1 and 2 * count > len(rows):
            header = next(row for row in rows if len(row) == length)
            if not any(_is_number_or_date(cell.translate(_DIGITS_TO_ZERO)) for cell in header):
                return delimiter
    return best_delimiter


def _build_splitter(lines: list[str], delimiter: str) -> Callable[[str], list[str]]:
    if delimiter == " ":
        return build_aligned_splitter(lines, should_use_positions=False)
    return lambda line: next(
        csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
    )


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Return a score that is high if rows have equal lengths and their numbers parse."""
    rows = list(map(_build_splitter(lines, delimiter), lines))
    length_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not length_counts:
        return 0
    regularity = (length_counts.most_common(1)[0][1] + length_counts.total()) / len(rows)
    shape_counts = Counter(cell.translate(_DIGITS_TO_ZERO) for row in rows for cell in row)
    digit_count = sum(count * shape.count("0") for shape, count in shape_counts.items())
    parsed_digit_count = sum(
        count * shape.count("0")
        for shape, count in shape_counts.items()
        if _is_number_or_date(shape)
    )
    score = regularity * (0.1 + parsed_digit_count / max(digit_count, 1))
    if delimiter == " ":  # spaces also occur inside the cells of delimited tables
        score *= 1 - 0.9 * sum(map(_contains_delimiter, rows)) / len(rows)
    return score


def _contains_delimiter(row: list[str]) -> bool:
    return any(
        re.search("[,;|]", cell) and not _is_number_or_date(cell.translate(_DIGITS_TO_ZERO))
        for cell in row
    )


@lru_cache(maxsize=1024)
def _is_number_or_date(shape: str) -> bool:
    return classify_shape(shape).kind in (NUMBER, DATE)


def iter_row_batches(
    text: str,
    delimiter: str,
    source: str,
    first_line: int,
    progress: ProgressCallback | None = None,
) -> Iterator[RowBatch]:
    """Yield the rows of `text` split at `delimiter`, numbered from `first_line`."""
    if delimiter != " ":
        yield from _iter_csv_batches(text, delimiter, source, first_line, progress)
        return
    split_line = build_aligned_splitter(_sample_lines(text), should_use_positions=True)
    for lines in iter_line_chunks(text, source, progress):
        yield RowBatch.from_rows(
            map(split_line, lines), np.arange(first_line, first_line + len(lines))
        )
        first_line += len(lines)


def _iter_csv_batches(
    text: str, delimiter: str, source: str, first_line: int, progress: ProgressCallback | None
) -> Iterator[RowBatch]:
    lines = map(add, chain.from_iterable(iter_line_chunks(text, source, progress)), repeat("\n"))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    batch_size = 50
    while True:
        line_number = first_line + reader.line_num
        rows: list[str] = []
        try:
            rows.extend(map(CELL_TERMINATOR.join, islice(reader, batch_size)))
        except csv.Error:
            raise InputError(
                f"Cannot read {source}: it has a cell of over {csv.field_size_limit():,} "
                f"characters, near line {line_number + len(rows):,}. "
                'If a quote (") is left open there, close it.'
            ) from None
        if not rows:
            return
        line_counts = np.ones(len(rows), np.int64)
        if first_line + reader.line_num - line_number > len(rows):
            line_counts += [row.count("\n") for row in rows]
        line_numbers = line_number + np.cumsum(line_counts) - line_counts
        for multiline_index in np.flatnonzero(line_counts > 1):
            _check_quotes(
                rows[multiline_index].split(CELL_TERMINATOR),
                delimiter,
                source,
                int(line_numbers[multiline_index]),
            )
        yield RowBatch(rows, line_numbers)
        batch_size = max(50, 40_000 // (1 + max(row.count(CELL_TERMINATOR) for row in rows[-50:])))


def _check_quotes(row: list[str], delimiter: str, source: str, line_number: int) -> None:
    """Raise InputError if an unclosed quote has merged later rows into a cell of `row`."""
    for cell in row:
        continuation_lines = cell.rstrip("\n").split("\n")[1:]
        if continuation_lines and all(
            re.search(rf"\d\s*[{delimiter}]\d|[{delimiter}]\s*[\d.]+$", line)
            for line in continuation_lines
        ):
            raise InputError(
                f'Line {line_number:,} of {source} opens a quote (") that continues into the rows '
                "below. Close it or remove it."
            )
