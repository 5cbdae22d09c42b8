"""The grid of all cells in a file or sheet, with the format and numeric value of each."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explainer.array_types import FloatArray, IntArray
from explainer.data.limits import check_table_size
from explainer.data.readers.cell_formats import (
    AMBIGUOUS_SUFFIX_EXPONENTS,
    BLANK,
    MISSING,
    NUMBER,
    STORED_NUMBER_MARKER,
    TEXT,
    CellFormat,
    classify_shape,
)
from explainer.numerals import MINUS_SIGNS, MULTIPLICATION_SIGNS, SUPERSCRIPT_DIGITS

CELL_TERMINATOR = "\0"
_ROW_CACHE_SIZE, _MAX_EXACT_DIGITS = 4096, 15
_POWERS_OF_TEN = np.array([10**power for power in range(_MAX_EXACT_DIGITS + 1)], float)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_MAX_HEADER_ROWS = 30
_HEADER_UNIT = re.compile(r"[(\[] ?([^][()]{1,15}?) ?[)\]]\s*$")  # as in Length (cm)
_NON_ASCII_DIGIT = re.compile(r"[^\D0-9]")
_TIMES_TEN = re.compile(
    rf"(?:(?<=\d) ?(?:[{MULTIPLICATION_SIGNS}]|times) ?|(?<![^\0])())10"
    rf"(?:(?:\^|\*\*)[({{]?([-+{MINUS_SIGNS}]?\d{{1,3}})[)}}]?|(⁻?[{SUPERSCRIPT_DIGITS}]{{1,3}}))"
    r"(?=[ \0])"
)
_POWER_PREFIXES = ("10^", "10**")
_INVISIBLE = re.compile(
    r"^'(?=[-+=@])"  # the apostrophe with which a spreadsheet escapes a formula
    r"|\x1b\[[0-9;]*[A-Za-z]"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)


def select_subgrid(grid: NDArray[Any], rows: IntArray, columns: IntArray) -> NDArray[Any]:
    """Return `grid` restricted to `rows` and `columns`, in column-major order."""
    return grid.T[columns].take(rows, axis=1).T


def normalize_text(text: str) -> str:
    """Return `text` in NFC on one line, with single spaces and no control characters."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


class RowBatch(NamedTuple):
    """Consecutive rows of a file, split into cells."""

    texts: list[str]  # cells joined by CELL_TERMINATOR; one list per row would be slow
    line_numbers: IntArray

    @classmethod
    def from_rows(cls, rows: Iterable[Iterable[str]], line_numbers: IntArray) -> RowBatch:
        """Return a batch of `rows`, each an iterable of cell texts."""
        return cls(list(map(CELL_TERMINATOR.join, rows)), line_numbers)


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Per-cell arrays with one row per file row, padded with blanks to the longest row."""

    source: str
    line_numbers: IntArray
    row_lengths: IntArray  # cell counts before padding
    formats: tuple[CellFormat, ...]
    format_codes: NDArray[np.int32]  # indices into `formats`
    kinds: NDArray[np.int8]
    numbers: FloatArray
    buffer: bytes
    offsets: NDArray[np.uint32]  # into `buffer`
    column_numbers: IntArray | None = None  # one-based sheet columns, if some are omitted

    def get_texts(self, rows: Any, columns: Any) -> list[str]:
        """Return the original texts of a one-dimensional selection of cells."""
        buffer = self.buffer
        offsets = self.offsets[rows, columns].tolist()
        return [buffer[offset : buffer.index(0, offset)].decode() for offset in offsets]

    def get_normalized_row(self, row: int) -> list[str]:
        """Return the texts of `row`, normalized for display."""
        return [normalize_text(text) for text in self.get_texts(row, slice(None))]

    def match_formats(self, predicate: Callable[[CellFormat], object]) -> NDArray[np.bool_]:
        """Return a mask of the `formats` that satisfy `predicate`; index it with format codes."""
        return np.array([bool(predicate(cell_format)) for cell_format in self.formats])


class _FormatCodes(dict[bytes, int]):
    """A memoizing map from cell shape to format code."""

    def __init__(self) -> None:
        self.codes_by_format = {CellFormat(BLANK): 0}
        self._get_row_codes = lru_cache(_ROW_CACHE_SIZE)(self._pack_row_codes)

    def classify_rows(self, buffer: bytes, row_ends: IntArray) -> NDArray[np.int32]:
        """Return the format code of each cell in `buffer`. Row shapes repeat, so are cached."""
        shapes = np.frombuffer(buffer.translate(_DIGITS_TO_ZERO), np.uint8).copy()
        shapes[row_ends] = 0xFF  # this byte never occurs in UTF-8
        rows = shapes.tobytes().split(b"\xff")[:-1]
        return np.frombuffer(b"".join(map(self._get_row_codes, rows)), np.int32)

    def _pack_row_codes(self, row: bytes) -> bytes:
        return array("i", map(self.__getitem__, row.split(b"\0"))).tobytes()

    def __missing__(self, shape: bytes) -> int:
        code = self[shape] = self.codes_by_format.setdefault(
            classify_shape(shape.decode()), len(self.codes_by_format)
        )
        return code


def to_cell_text(value: object) -> str:
    """Return a workbook or Python `value` as cell text; None and NaN give ""."""
    if isinstance(value, float):
        return str(value).removesuffix(".0") + STORED_NUMBER_MARKER if value == value else ""
    return "" if value is None else str(value).replace(CELL_TERMINATOR, "")


def build_grid(batches: Iterable[RowBatch], source: str) -> CellGrid:
    """Return the classified and parsed cells of `batches`, checking the size limits."""
    format_codes = _FormatCodes()
    buffers = [CELL_TERMINATOR.encode()]  # padding refers to this empty cell
    line_chunks, length_chunks, offset_chunks, code_chunks, number_chunks = [], [], [], [], []
    row_count, column_count, buffer_offset = 0, 1, 1
    for batch in batches:
        line_chunks.append(batch.line_numbers)
        terminator_counts = np.fromiter(
            map(str.count, batch.texts, repeat(CELL_TERMINATOR)), np.int64
        )
        length_chunks.append(terminator_counts + np.fromiter(map(bool, batch.texts), bool))
        row_count += len(terminator_counts)
        column_count = int(length_chunks[-1].max(initial=column_count))
        check_table_size(row_count, column_count, source)
        buffer = _encode_rows(batch.texts)
        data = np.frombuffer(buffer, np.uint8)
        cell_ends = np.flatnonzero(data == 0)
        row_ends = cell_ends[np.cumsum(length_chunks[-1][length_chunks[-1] > 0]) - 1]
        code_chunks.append(format_codes.classify_rows(buffer, row_ends))
        cell_starts = np.append(0, cell_ends + 1)[:-1]
        number_chunks.append(
            _parse_numbers(data, cell_starts, code_chunks[-1], list(format_codes.codes_by_format))
        )
        offset_chunks.append((cell_starts + buffer_offset).astype(np.uint32))
        buffers.append(buffer)
        buffer_offset += len(buffer)

    row_lengths = _concatenate_and_clear(length_chunks, np.int64)
    is_present = np.arange(column_count) < row_lengths[:, None]

    def build_padded_grid(chunks: list[Any], fill_value: Any) -> Any:
        grid = np.full(is_present.shape, fill_value, order="F")  # column-major reduces faster
        grid[is_present] = _concatenate_and_clear(chunks, grid.dtype)
        return grid

    grid_codes = build_padded_grid(code_chunks, np.int32(0))
    grid_numbers = build_padded_grid(number_chunks, np.nan)
    formats = _resolve_multipliers(list(format_codes.codes_by_format), grid_codes, grid_numbers)
    buffer, offsets = b"".join(buffers), build_padded_grid(offset_chunks, np.uint32(0))

    def list_header_units(column: int) -> list[str]:
        is_text = [formats[code].kind == TEXT for code in grid_codes[:_MAX_HEADER_ROWS, column]]
        starts = offsets[:_MAX_HEADER_ROWS, column][is_text].tolist()
        texts = (buffer[start : buffer.index(0, start)].decode() for start in starts)
        return [match[1] for text in texts if (match := _HEADER_UNIT.search(text))]

    kinds = _classify_cells(formats, grid_codes, grid_numbers, list_header_units)
    grid_numbers[kinds != NUMBER] = np.nan
    return CellGrid(
        source=source,
        line_numbers=_concatenate_and_clear(line_chunks, np.int64),
        row_lengths=row_lengths,
        formats=formats,
        format_codes=grid_codes,
        kinds=kinds,
        numbers=grid_numbers,
        buffer=buffer,
        offsets=offsets,
    )


def _concatenate_and_clear(chunks: list[Any], dtype: Any) -> Any:
    """Return `chunks` concatenated, and empty the list to reduce peak memory."""
    concatenated = np.concatenate([np.empty(0, dtype), *chunks])
    chunks.clear()
    return concatenated


def _encode_rows(rows: list[str]) -> bytes:
    text = CELL_TERMINATOR.join([*filter(None, rows), ""])
    if not text.isascii():
        text = _NON_ASCII_DIGIT.sub(lambda match: str(int(match[0])), text)
    if not text.isascii() or any(prefix in text for prefix in _POWER_PREFIXES):
        text = _TIMES_TEN.sub(_to_e_notation, text)
    return text.encode(errors="replace")


def _to_e_notation(match: re.Match[str]) -> str:
    lacks_mantissa = match[1] is not None
    return f"{'1' * lacks_mantissa}e{unicodedata.normalize('NFKC', match[2] or match[3])}"


def _parse_numbers(
    data: NDArray[np.uint8], starts: IntArray, codes: NDArray[np.int32], formats: list[CellFormat]
) -> FloatArray:
    """Return each cell's value or NaN, vectorized over the cells of each format."""
    numbers = np.full(len(codes), np.nan)
    order = np.argsort(codes.astype(np.min_scalar_type(len(formats))), kind="stable")
    counts = np.bincount(codes)
    group_ends = np.cumsum(counts)
    for code in np.flatnonzero(counts):
        cell_format = formats[code]
        cell_indices = order[group_ends[code] - counts[code] : group_ends[code]]
        if cell_format.kind == NUMBER and not cell_format.digit_offsets:
            numbers[cell_indices] = 0
        elif cell_format.kind == NUMBER:
            digits = data[np.add.outer(cell_format.digit_offsets, starts[cell_indices])]
            numbers[cell_indices] = _evaluate_template(cell_format.template, digits)
    return numbers


def _evaluate_template(template: str, digits: NDArray[np.uint8]) -> FloatArray:
    """Return the value of `template` with each column of `digits` substituted for its zeros."""
    if "e" not in template and len(digits) <= _MAX_EXACT_DIGITS:
        # The quotient of two exact floats is correctly rounded, like `float(text)`.
        mantissas = _POWERS_OF_TEN[len(digits) - 1 :: -1] @ (digits - ord("0"))
        sign = -1 if "-" in template else 1
        return mantissas / _POWERS_OF_TEN[len(template.partition(".")[2])] * sign
    pattern = np.frombuffer(template.encode(), np.uint8)
    literals = np.tile(pattern, (digits.shape[1], 1))
    literals[:, pattern == ord("0")] = digits.T
    with np.errstate(over="ignore"):
        return literals.view(f"S{len(pattern)}").ravel().astype(float)


def _resolve_multipliers(
    formats: list[CellFormat], codes: NDArray[np.int32], numbers: FloatArray
) -> tuple[CellFormat, ...]:
    """Return `formats` extended for K and M suffixes that are multipliers and not units.

    In a column with 900 K or 900,000, 1.2 M is 1.2 million. `codes` and `numbers` are updated in
    place.
    """
    exponents = np.array(
        [AMBIGUOUS_SUFFIX_EXPONENTS.get(cell_format.unit, 0) for cell_format in formats]
    )
    for column_codes, values in zip(codes.T, numbers.T, strict=True) if exponents.any() else ():
        if not (has_suffix := exponents[column_codes] > 0).any():
            continue
        is_large = abs(values[~has_suffix]) >= max(1000, 100 * abs(values[has_suffix]).max())
        if is_large.any() or np.ptp(exponents[column_codes[has_suffix]]):
            values[has_suffix] = np.round(
                values[has_suffix] * 10.0 ** exponents[column_codes[has_suffix]], 6
            )
            for code in np.unique(column_codes[has_suffix]):
                column_codes[column_codes == code] = len(formats)
                formats.append(formats[code]._replace(unit="", exponent=int(exponents[code])))
    return tuple(formats)


def _classify_cells(
    formats: tuple[CellFormat, ...],
    codes: NDArray[np.int32],
    numbers: FloatArray,
    list_header_units: Callable[[int], list[str]],
) -> NDArray[np.int8]:
    """Return each cell's kind. A number is TEXT if infinite or not in its column's unit."""
    kinds = np.array([cell_format.kind for cell_format in formats], np.int8)[codes]
    kinds[np.isinf(numbers)] = TEXT
    is_missing_format = np.array([cell_format.subtype == "missing-word" for cell_format in formats])
    if is_missing_format.any():
        is_missing_word = is_missing_format[codes]
        text_counts = ((kinds == TEXT) & ~is_missing_word).sum(axis=0)
        is_numeric_column = (kinds == NUMBER).sum(axis=0) > text_counts
        kinds[is_missing_word & is_numeric_column] = MISSING
    if (
        any(cell_format.unit for cell_format in formats)
        or len({cell_format.currency for cell_format in formats}) > 2
    ):
        for column in range(codes.shape[1]):
            mismatched_codes = _find_mismatched_formats(
                formats, codes[:, column], list_header_units(column)
            )
            is_mismatched = np.isin(codes[:, column], mismatched_codes)
            kinds[is_mismatched & (numbers[:, column] != 0), column] = TEXT
    return kinds


def _find_mismatched_formats(
    formats: tuple[CellFormat, ...], codes: NDArray[np.int32], header_units: list[str]
) -> list[int]:
    counts = np.bincount(codes).tolist()
    used_formats = {code: formats[code] for code, count in enumerate(counts) if count}
    unit_counts: Counter[str] = Counter()
    currency_counts = Counter({"": 0})
    for code, cell_format in used_formats.items():
        unit_counts[_normalize_unit(cell_format.unit)] += counts[code] * (
            cell_format.kind == NUMBER
        )
        currency_counts[cell_format.currency] += counts[code] * bool(cell_format.currency)
    dominant_unit = max(unit_counts, key=lambda name: (unit_counts[name], not name), default="")
    # Among percentages, a bare 7 is ambiguous: 7% or 700%.
    allowed_units = {dominant_unit} if dominant_unit == "%" else {dominant_unit, ""}
    if not dominant_unit:  # bare numbers are in the header's unit
        allowed_units.update(map(_normalize_unit, header_units[-1:]))
    dominant_currency = currency_counts.most_common(1)[0][0]
    return [
        code
        for code, cell_format in used_formats.items()
        if cell_format.kind == NUMBER
        and (
            _normalize_unit(cell_format.unit) not in allowed_units
            or cell_format.currency not in (dominant_currency, "")
        )
    ]


def _normalize_unit(unit: str) -> str:
    return unit.lower().rstrip(".").removesuffix("s") if len(unit) > 2 else unit
