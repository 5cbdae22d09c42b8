"""Per-column inference of whether the separator in 1.186 or 1,186 is decimal or thousands."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.data.readers.cell_formats import NUMBER, CellFormat
from explainer.data.readers.cell_grid import CellGrid, normalize_text
from explainer.errors import AmbiguousDecimalError

_SEPARATORS_BY_NAME = {"point": ".", "comma": ","}
_OPPOSITE_SEPARATOR = {".": ",", ",": "."}
_OPTIONS_BY_SEPARATOR = {".": "--decimal point", ",": "--decimal comma"}
_CONVERSION_NOTE = "In {name}, {text} is read as {value:.12g}."
_UNCERTAIN_CONVERSION_NOTE = (
    "In {name}, {text} is read as {value:.12g}; if that is wrong, use {option}."
)


@dataclass(frozen=True, eq=False)
class NumericCells:
    """The numeric cells of one column, before ambiguous separators are resolved."""

    grid: CellGrid
    rows: IntArray
    column: int
    values: FloatArray
    format_codes: IntArray
    formats: dict[int, CellFormat]  # by code, for numeric cells only
    separator_counts: Counter[str]  # cells that are valid with only that decimal separator

    def find_example(self, codes: list[int]) -> tuple[str, int]:
        """Return the text and index of the first number whose format code is in `codes`."""
        index = int(np.argmax(np.isin(self.format_codes, codes) & ~np.isnan(self.values)))
        return normalize_text(self.grid.get_texts(self.rows[[index]], self.column)[0]), index


def collect_numeric_cells(grid: CellGrid, rows: IntArray, column: int) -> NumericCells:
    """Return the numeric cells of `column` in `rows`, with the evidence for each separator."""
    values, codes = grid.numbers[rows, column], grid.format_codes[rows, column]
    counts = np.bincount(codes[~np.isnan(values)])
    formats = {code: grid.formats[code] for code in np.flatnonzero(counts).tolist()}
    separator_counts: Counter[str] = Counter()
    for code, cell_format in formats.items():
        if cell_format.is_ambiguous:  # a value below 1 is decimal: 480 is never written 0.480
            separator_counts[cell_format.decimal_separator] += int(
                (abs(values[codes == code]) < 10.0**cell_format.exponent).sum()
            )
        elif cell_format.kind == NUMBER and cell_format.decimal_separator:
            separator_counts[cell_format.decimal_separator] += int(counts[code])
    return NumericCells(grid, rows, column, values, codes, formats, +separator_counts)


def infer_file_separator(columns: list[NumericCells]) -> str:
    """Return the decimal separator evident in most `columns`, or "" if there is none."""
    votes = Counter(
        column.separator_counts.most_common(1)[0][0]
        for column in columns
        if column.separator_counts
    )
    return "" if not votes else "," if votes[","] >= votes["."] else "."


def resolve_separators(
    numeric_cells: NumericCells,
    name: str,
    decimal_option: str | None,
    file_separator: str,
    delimiter: str,
) -> tuple[FloatArray, list[str]]:
    """Return the column's values, and a note for each separator with another reading.

    Raise AmbiguousDecimalError if neither `decimal_option` nor the data determines the separator.
    """
    values, notes = numeric_cells.values.copy(), []
    known_separator = _SEPARATORS_BY_NAME.get(decimal_option or "") or max(
        numeric_cells.separator_counts, key=numeric_cells.separator_counts.__getitem__, default=""
    )
    if len(numeric_cells.separator_counts) > 1:
        notes.append(f"{name} has both decimal points and decimal commas; each is read as typed.")
    for separator in ".,":
        codes = [
            code
            for code, cell_format in numeric_cells.formats.items()
            if cell_format.is_ambiguous and cell_format.decimal_separator == separator
        ]
        if not codes:
            continue
        decimal_separator = known_separator or _infer_column_separator(
            numeric_cells, name, codes, file_separator, delimiter
        )
        if decimal_separator != separator:
            is_thousands = np.isin(numeric_cells.format_codes, codes)
            is_thousands &= abs(values) >= 10.0 ** numeric_cells.formats[codes[0]].exponent
            values[is_thousands] = np.round(values[is_thousands] * 1000, 6)
        # Reading 1.186 as a decimal needs a note only among integers, without `file_separator`.
        is_among_integers = not file_separator and any(
            not cell_format.decimal_separator for cell_format in numeric_cells.formats.values()
        )
        if decimal_separator != separator or (
            not known_separator and (separator == "," or is_among_integers)
        ):
            text, index = numeric_cells.find_example(codes)
            is_certain = known_separator or (
                decimal_separator == "." and numeric_cells.formats[codes[0]].currency
            )
            template = _CONVERSION_NOTE if is_certain else _UNCERTAIN_CONVERSION_NOTE
            option = _OPTIONS_BY_SEPARATOR[_OPPOSITE_SEPARATOR[decimal_separator]]
            notes.append(template.format(name=name, text=text, value=values[index], option=option))
    return values, notes


def _infer_column_separator(
    numeric_cells: NumericCells, name: str, codes: list[int], file_separator: str, delimiter: str
) -> str:
    """Return the decimal separator of a column in which every separator is ambiguous."""
    formats = numeric_cells.formats.values()
    separator = numeric_cells.formats[codes[0]].decimal_separator
    has_currency = any(cell_format.currency for cell_format in formats)
    if file_separator:
        return file_separator
    if separator == "." and not has_currency:
        return "."
    if separator == "," and (has_currency or delimiter != ";"):
        return "."
    if separator == "," and all(cell_format.decimal_separator for cell_format in formats):
        return ","  # a semicolon delimiter implies decimal commas
    text, index = numeric_cells.find_example(codes)
    decimal_value = numeric_cells.values[index]
    separator_names = {
        symbol: separator_name for separator_name, symbol in _SEPARATORS_BY_NAME.items()
    }
    grid = numeric_cells.grid
    line_number = grid.line_numbers[numeric_cells.rows[index]]
    raise AmbiguousDecimalError(
        f"In {name}, {text} (line {line_number:,}) may be {decimal_value * 1000:.12g} or "
        f"{decimal_value:.12g}, and nothing in {grid.source} shows which.",
        {
            separator_names[_OPPOSITE_SEPARATOR[separator]]: decimal_value * 1000,
            separator_names[separator]: decimal_value,
        },
    )
