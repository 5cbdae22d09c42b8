"""Column type inference: number, yes-no, category, date or text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.data.readers.cell_formats import DATE, NUMBER
from explainer.data.readers.cell_grid import CellGrid, normalize_text
from explainer.data.readers.decimal_separators import (
    NumericCells,
    collect_numeric_cells,
    infer_file_separator,
    resolve_separators,
)
from explainer.data.readers.formula_errors import report_formula_errors
from explainer.data.readers.message_formatting import format_line_numbers, quote_text
from explainer.data.table import Column
from explainer.text_format import format_list

_MAX_LEVELS = 50
_FALSE_WORD = re.compile(
    "n|f|false|off|fail(ed|ure)?|neg(ative)?|absent|rejected|no[nt]?([ _-].+)?|nein|nee|nej|nie|não"
    "|hayır|нет|否|いいえ|falsch|faux|falso|falskt|onwaar|fałsz|ложь"
)
_TRUE_WORD = re.compile(
    "y|t|yes|true|on|pass(ed)?|success|pos(itive)?|present|accepted|admitted|ja?|oui|s[iíì]|sim|tak"
    "|evet|да|是|はい|wahr|vrai|vero|verdadei?ro|sant|waar|prawda|истина"
)
_BOOLEAN_ABBREVIATIONS = {"y": "yes", "n": "no"}
# These keep their codes even if only one word of the pair occurs.
_STANDARD_BOOLEAN_PAIRS = (("no", "yes"), ("false", "true"))
_INDEX_NAME = re.compile(
    r"(?i:#|i|ids|idx|index|nos?|nr|num|number|№|n[°º]|obs|observation|s/n|lp|record|level 0"
    r"|row ?(names?|no|num|number)?|(s|sl|sr) ?(no|num|number)|.* (no|index)"
    r"|(trial|run|sample|experiment|replicate) ?(#|nr|num|number)?)|.*[a-z]No"
)
# Identifier names; the values may be unordered, but `_UNIQUE_ID_NAME` requires unique ones.
_ID_NAME = re.compile(r"(?i:(.* )?(id|uid|identifier)|id (no|nr|num|number))|.*[a-z](Id|ID)")
_UNIQUE_ID_NAME = re.compile(
    r"student|subject|patient|participant|serial|(student|subject|patient|participant|serial|roll"
    r"|case|record|sample|account|customer|employee|invoice|order|ticket) ?(no|nr|num|number|#)",
    re.IGNORECASE,
)
# The whole name must denote a date: "sales per day" and "sales to date" are amounts.
_DATE_NAME = re.compile(
    r"(?!.*\b(to|per|by|on|at|since|until) date)"
    r"(.* )?(date|datum|fecha)( time| (of|de) .*| \w+ed)?",
    re.IGNORECASE,
)
_SERIAL_DATE_RANGE = (25_569, 55_000)  # 1970 to 2050 as spreadsheet serial dates


def parse_columns(
    grid: CellGrid,
    rows: IntArray,
    columns: Sequence[int],
    names: Sequence[str],
    decimal: str | None,
    delimiter: str = "",
) -> list[Column]:
    """Return a typed Column for each index in `columns`, from the cells in `rows`."""
    numeric_columns = {
        index: collect_numeric_cells(grid, rows, index)
        for index in columns
        if _is_numeric_column(grid, rows, index)
    }
    file_separator = infer_file_separator(list(numeric_columns.values()))
    parsed_columns = []
    for column, name in zip(columns, names, strict=True):
        if numeric_cells := numeric_columns.pop(column, None):
            values, notes = resolve_separators(
                numeric_cells, name, decimal, file_separator, delimiter
            )
            notes += _describe_conversions(numeric_cells, name, values, should_report_all=not notes)
            notes += _describe_non_numeric_cells(grid, rows, column, name)
            is_amount = any(
                cell_format.currency or cell_format.is_grouped
                for cell_format in numeric_cells.formats.values()
            )
            parsed = build_numeric_column(name, values, notes, may_be_dates=not is_amount)
        else:
            parsed = _build_text_column(grid, rows, column, name)
        parsed_columns.append(report_formula_errors(parsed, grid, rows, column))
    return parsed_columns


def build_numeric_column(
    name: str, values: FloatArray, notes: Sequence[str] = (), may_be_dates: bool = True
) -> Column:
    """Return a column of kind "number"; "date" if `values` encode dates, "empty" if all NaN."""
    if np.isnan(values).all():
        return Column(name, "empty", values)
    if may_be_dates and _is_date_column(name, values[:100]) and _is_date_column(name, values):
        days, codes = np.unique(values, return_inverse=True)
        levels = tuple(f"{day:.12g}" for day in days[~np.isnan(days)])
        note = f"{name} holds dates written as numbers, such as {levels[0]}."
        return Column(
            name, "date", np.where(np.isnan(values), np.nan, codes), levels, notes=(note,)
        )
    return Column(name, "number", values, notes=tuple(notes))


def to_categories(column: Column) -> Column:
    """Return a numeric `column` with its distinct values as levels, in ascending order."""
    if column.kind != "number":
        return column
    is_present = ~np.isnan(column.values)
    unique_values, codes = np.unique(column.values[is_present], return_inverse=True)
    values = np.full(len(is_present), np.nan)
    values[is_present] = codes
    levels = tuple(f"{value:.15g}" for value in unique_values)
    return Column(column.name, "yes-no" if levels == ("0", "1") else "category", values, levels)


def is_index(name: str, values: FloatArray) -> bool:
    """Return whether a column only identifies the rows. An unnamed one may be in any order."""
    if len(values) < 2:
        return False
    if not name:
        present_values = values[~np.isnan(values)]
        return (
            not (present_values % 1).any()
            and len(np.unique(present_values)) == len(present_values) >= len(values) - 1
        )
    name = _normalize_name(name)
    if _ID_NAME.fullmatch(name):
        return not (values % 1 > 0).any()
    if _UNIQUE_ID_NAME.fullmatch(name):
        return is_index("", values) or is_consecutive(values)
    return bool(_INDEX_NAME.fullmatch(name)) and is_consecutive(values)


def _normalize_name(name: str) -> str:
    return re.sub(r"[ ._-]+", " ", name).strip()


def is_consecutive(values: FloatArray) -> bool:
    """Return whether `values` increase by 1 per row, ignoring NaN."""
    offsets = (values - np.arange(len(values)))[~np.isnan(values)]
    return len(offsets) > 1 and bool((offsets == offsets[0]).all())


def _is_date_column(name: str, values: FloatArray) -> bool:
    present_values = values[~np.isnan(values)]
    if len(present_values) and present_values[0] < _SERIAL_DATE_RANGE[0]:
        return False
    month, day = present_values // 100 % 100, present_values % 100
    is_yyyymmdd = (
        (present_values > 19e6)
        & (present_values < 21e6)
        & (month >= 1)
        & (month <= 12)
        & (day >= 1)
        & (day < 32)
    )
    if _DATE_NAME.fullmatch(_normalize_name(name)):
        return bool(
            is_yyyymmdd.all()
            or (
                (present_values >= _SERIAL_DATE_RANGE[0]) & (present_values < _SERIAL_DATE_RANGE[1])
            ).all()
        )
    return len(present_values) >= 4 and bool(is_yyyymmdd.all()) and not (present_values % 1).any()


def _is_numeric_column(grid: CellGrid, rows: IntArray, column: int) -> bool:
    kinds = grid.kinds[rows, column]
    number_count, is_text = np.count_nonzero(kinds == NUMBER), kinds >= DATE
    if 4 * is_text.sum() <= number_count:
        return True
    return is_text.sum() <= number_count and len(set(grid.get_texts(rows[is_text], column))) <= 3


def _describe_conversions(
    numeric_cells: NumericCells, name: str, values: FloatArray, should_report_all: bool
) -> list[str]:
    """Return a note with an example of each notation converted, such as 30K, 5% or (5)."""
    codes_by_notation: dict[tuple[int, bool, str], list[int]] = {}
    formats = numeric_cells.formats
    for code, cell_format in formats.items():
        is_amount = cell_format.currency or cell_format.is_grouped
        if (
            cell_format.exponent
            or cell_format.is_accounting_negative
            or cell_format.unit
            or cell_format.subtype
            or (is_amount and should_report_all)
        ):
            codes_by_notation.setdefault(
                (cell_format.exponent, cell_format.is_accounting_negative, cell_format.subtype), []
            ).append(code)
    examples = [numeric_cells.find_example(codes) for codes in list(codes_by_notation.values())[:3]]
    if conversions := [f"{text} is read as {values[index]:.12g}" for text, index in examples]:
        return [f"In {name}, {format_list(conversions)}."]
    has_decimal_commas = any(
        cell_format.decimal_separator == "," and not cell_format.template.endswith(".")
        for cell_format in formats.values()
    )
    return (
        ["Commas in numbers are read as decimal marks."]
        if has_decimal_commas and should_report_all
        else []
    )


def _describe_non_numeric_cells(
    grid: CellGrid, rows: IntArray, column: int, name: str
) -> list[str]:
    text_rows = rows[grid.kinds[rows, column] >= DATE]
    if not len(text_rows):
        return []
    examples = dict.fromkeys(map(quote_text, grid.get_texts(text_rows[:3], column)))
    template = (
        "In {name}, {texts} ({lines}) is not a number like the rest, and counts as missing."
        if len(examples) == 1
        else "In {name}, {texts} ({lines}) count as missing."
    )
    lines = format_line_numbers(grid.line_numbers[text_rows])
    return [template.format(name=name, texts=", ".join(examples), lines=lines)]


def _find_boolean_pair(words: set[str]) -> tuple[str, ...]:
    """Return the words for 0 and 1 if `words` are opposites ("not sold", "sold"), or else ()."""
    for false_word, true_word in permutations(words) if len(words) == 2 else ():
        if _FALSE_WORD.fullmatch(false_word) and (
            _TRUE_WORD.fullmatch(true_word)
            or (len(false_word) > len(true_word) > 2 and false_word.endswith(true_word))
        ):
            return false_word, true_word
    return next((pair for pair in _STANDARD_BOOLEAN_PAIRS if words < set(pair)), ())


def _build_text_column(grid: CellGrid, rows: IntArray, column: int, name: str) -> Column:
    kinds = grid.kinds[rows, column]
    is_present = kinds >= NUMBER
    texts = grid.get_texts(rows[is_present], column)
    counts = Counter(texts)
    # Spellings that differ only in case or spacing are one level, named by the most frequent.
    spellings: dict[str, str] = {}
    keys = {}
    for text, _ in counts.most_common():
        spelling = normalize_text(text)
        keys[text] = spelling.casefold()
        spellings.setdefault(keys[text], spelling)
    if len(spellings) <= 4 and spellings.keys() & _BOOLEAN_ABBREVIATIONS.values():
        keys = {text: _BOOLEAN_ABBREVIATIONS.get(key, key) for text, key in keys.items()}
    unique_keys = set(keys.values())
    boolean_pair = _find_boolean_pair(unique_keys)
    ordered_keys = boolean_pair or sorted(unique_keys)
    codes_by_key = {key: index for index, key in enumerate(ordered_keys)}
    codes = {text: codes_by_key[key] for text, key in keys.items()}
    values = np.full(len(rows), np.nan)
    values[is_present] = np.fromiter(map(codes.__getitem__, texts), float, len(texts))
    levels = tuple(spellings.get(key, key) for key in ordered_keys)

    if boolean_pair:
        return Column(name, "yes-no", values, levels)
    if 2 * np.count_nonzero(kinds == DATE) > len(texts):
        return Column(name, "date", values, levels)
    notes: tuple[str, ...] = ()
    if 3 * np.count_nonzero(kinds == NUMBER) >= len(texts):
        text_rows = rows[kinds >= DATE][:1]
        example = quote_text(grid.get_texts(text_rows, column)[0])
        line = format_line_numbers(grid.line_numbers[text_rows])
        notes = (
            f"{name} is read as text: it mixes numbers with others, such as {example} on {line}.",
        )
    is_categorical = len(levels) <= _MAX_LEVELS and (len(levels) < len(texts) or len(levels) <= 2)
    return Column(name, "category" if is_categorical else "text", values, levels, notes=notes)
