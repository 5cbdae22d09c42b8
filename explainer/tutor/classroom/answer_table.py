"""Loading of a class's answers from a spreadsheet, with each cell as it was typed."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from explainer.data.loader import iter_cell_grids
from explainer.data.readers.cell_formats import STORED_NUMBER_MARKER
from explainer.data.readers.cell_grid import CellGrid, normalize_text
from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.tutor.classroom.column_roles import (
    ColumnRoles,
    assign_column_roles,
    is_answer_header,
)
from explainer.tutor.classroom.responses import is_moodle_response

MAX_STUDENT_COUNT = 10_000
MAX_COLUMN_COUNT = 5_000
_MAX_TITLE_ROWS = 30
_SUMMARY_LABEL = re.compile(
    r"(?:(?:overall|class|group) )?(?:average|mean|total|sum):?|(?:#|```).*", re.I
)
_VARIANT_IN_TEXT = re.compile(r"\bVariant (\d+)")
PARENTHESIZED_NUMBER = re.compile(r"\( ?([\d.,]*\d) ?\)")
_ACCOUNTING_NOTE = "A number in parentheses is read as negative, as spreadsheets write it."
_TABLE_HINT = (
    "It needs a header, a row for each student, an id first, and a column for each answer."
)


class Cell(NamedTuple):
    """The text of one answer."""

    text: str
    is_stored_number: bool = False  # a workbook drops a number's trailing zeros
    variant_text: str = ""  # the variant that a quiz drew for this answer, if it drew one


class StudentRow(NamedTuple):
    """One student's row. `cells` has an entry for each of `AnswerTable.headers`."""

    row_number: int  # as a spreadsheet shows it
    id: str
    name: str
    variant_text: str
    cells: tuple[Cell, ...]

    @property
    def drawn_variants(self) -> list[str]:
        """The distinct variants that a quiz drew for the cells."""
        return list(dict.fromkeys(cell.variant_text for cell in self.cells if cell.variant_text))


class RowIssue(NamedTuple):
    """A row or an answer that could not be marked."""

    row_number: int
    student_id: str
    kind: Literal["unreadable-answer", "unreadable-row", "unknown-variant", "repeated-student"]
    reason: str

    def __str__(self) -> str:
        student = f" ({self.student_id})" if self.student_id else ""
        return f"Row {self.row_number}{student}: {self.reason}"


class AnswerTable(NamedTuple):
    """The answers of a class."""

    source: str
    headers: tuple[str, ...]  # of the answer columns
    rows: tuple[StudentRow, ...]
    has_variants: bool
    issues: tuple[RowIssue, ...]
    notes: tuple[str, ...]
    quiz_columns: frozenset[int]  # those in which a cell holds every box of a Moodle question
    missing_variant_reason: str = "it names no variant"


def load_answer_table(path: str, sheet_name: str | None = None) -> AnswerTable:
    """Return the answers in the file `path`; in a workbook, those of the likeliest sheet."""
    sheets = {name: (grid, notes) for name, grid, notes in iter_cell_grids(path)}
    if sheet_name is not None:
        index = NameIndex(sheets)
        if (name := index.find(sheet_name)) is None:
            advice = index.format_advice(sheet_name, "sheets") if all(sheets) else ""
            raise InputError(f"{path} has no sheet “{sheet_name}”. {advice}".strip())
        sheets = {name: sheets[name]}
    header_rows = {
        name: header_row
        for name, (grid, _) in sheets.items()
        if (header_row := _find_header_row(grid)) is not None
    }
    if not header_rows:
        raise InputError(f"{path} has no table of answers. {_TABLE_HINT}")
    name = max(
        header_rows,
        key=lambda name: is_answer_header(sheets[name][0].get_normalized_row(header_rows[name])),
    )
    grid, notes = sheets[name]
    if len(header_rows) > 1:
        notes = [f"Read the sheet “{name}”; --answers-sheet chooses another.", *notes]
    return _build_answer_table(grid, header_rows[name], notes)


def _find_header_row(grid: CellGrid) -> int | None:
    """Return the index of the header, which may follow a title, or None if there is no table."""
    row_count = min(len(grid.line_numbers), _MAX_TITLE_ROWS)
    rows = [grid.get_normalized_row(index) for index in range(row_count)]
    widths = [len(set(row) - {""}) for row in rows]
    candidates = [index for index, width in enumerate(widths) if width >= 2]
    candidates = [index for index in candidates if not rows[index][0].startswith("# ")]
    wide_rows = [index for index in candidates if widths[index] > 0.6 * max(widths)]
    named_rows = [index for index in candidates if is_answer_header(rows[index])]
    # A title such as "Variant, 3" is narrower than the header below it.
    return next(iter([i for i in named_rows if i in wide_rows] or named_rows or wide_rows), None)


def _build_answer_table(grid: CellGrid, header_row: int, notes: list[str]) -> AnswerTable:
    headers = grid.get_normalized_row(header_row)
    if (
        len(grid.line_numbers) - header_row - 1 > MAX_STUDENT_COUNT
        or len(headers) > MAX_COLUMN_COUNT
    ):
        raise InputError(
            f"{grid.source} is past the limit of {MAX_STUDENT_COUNT:,} rows and "
            f"{MAX_COLUMN_COUNT:,} columns. Split it."
        )
    rows = {
        index: row
        for index in range(header_row + 1, len(grid.line_numbers))
        if any(row := grid.get_normalized_row(index)) and row != headers
    }
    if not rows:
        raise InputError(f"{grid.source} has a header and no students. {_TABLE_HINT}")
    roles = assign_column_roles(headers, list(rows.values()))
    if not roles.id_columns:
        raise InputError(f"{grid.source} has no column of student ids. {_TABLE_HINT}")
    entries = list(_iter_rows(grid, header_row, rows, roles, notes))
    students = _resolve_accounting_signs([e for e in entries if isinstance(e, StudentRow)], notes)
    return AnswerTable(
        grid.source,
        tuple(headers[index] for index in roles.answer_columns),
        tuple(students),
        roles.variant_column is not None or any(row.drawn_variants for row in students),
        tuple(entry for entry in entries if isinstance(entry, RowIssue)),
        tuple(notes),
        frozenset(
            column
            for row in students
            for column, cell in enumerate(row.cells)
            if is_moodle_response(cell.text)
        ),
    )


def _iter_rows(
    grid: CellGrid,
    header_row: int,
    rows: dict[int, list[str]],
    roles: ColumnRoles,
    notes: list[str],
) -> Iterator[StudentRow | RowIssue]:
    """Yield a student or an issue for each of `rows`. Skipped rows are appended to `notes`."""
    headers, header_length = grid.get_normalized_row(header_row), grid.row_lengths[header_row]
    header_variants = list(map(find_variant_in_text, headers))
    row_numbers = _list_row_numbers(grid)
    for index, row in rows.items():
        row_number = row_numbers[index]
        student_id = _join_cells(row, roles.id_columns)
        texts = grid.get_texts(index, list(roles.answer_columns))
        drawn_variants = _list_drawn_variants(row, header_variants, roles)
        cells = tuple(
            Cell(normalize_text(text), STORED_NUMBER_MARKER in text, variant_text)
            for text, variant_text in zip(texts, drawn_variants, strict=True)
        )
        label = next(filter(None, row))
        is_summary = _SUMMARY_LABEL.fullmatch(label) and not label[1:].isdigit()
        if is_summary and student_id in ("", label):  # Sum is also a last name
            notes.append(f"Row {row_number} is not a student, and is left out.")
        elif any(row[header_length:]):
            reason = (
                "it has more cells than the header, so it is not marked. "
                "Put quotes around an answer that has a comma."
            )
            yield RowIssue(row_number, student_id, "unreadable-row", reason)
        elif not student_id:
            yield RowIssue(row_number, "", "unreadable-row", "it has no id, so it is not marked.")
        else:
            name = _join_cells(row, roles.name_columns)
            variant_text = "" if roles.variant_column is None else row[roles.variant_column]
            yield StudentRow(row_number, student_id, name, variant_text, cells)


def _list_row_numbers(grid: CellGrid) -> list[int]:
    """Return each row's number in a spreadsheet, where a line break in a cell starts no row."""
    line_numbers = grid.line_numbers.tolist()
    row_numbers = line_numbers[:1]
    for index, (line_number, next_line_number) in enumerate(pairwise(line_numbers)):
        gap = next_line_number - line_number
        break_count = "".join(grid.get_texts(index, slice(None))).count("\n") if gap > 1 else 0
        row_numbers.append(row_numbers[-1] + max(gap - break_count, 1))
    return row_numbers


def _list_drawn_variants(
    row: Sequence[str], header_variants: Sequence[str], roles: ColumnRoles
) -> list[str]:
    """Return the variant of each answer column's question, or "" if `row` was not asked it."""
    if roles.question_text_columns:
        return [
            find_variant_in_text(row[column - 1]) * (column - 1 in roles.question_text_columns)
            for column in roles.answer_columns
        ]
    if roles.has_points_columns:
        return [header_variants[i] * any(row[i : i + 2]) for i in roles.answer_columns]
    answered = {header_variants[column] for column in roles.answer_columns if row[column]}
    return [header_variants[i] * (header_variants[i] in answered) for i in roles.answer_columns]


def _join_cells(row: Sequence[str], columns: Sequence[int]) -> str:
    return " ".join(filter(None, (row[index] for index in columns)))


def find_variant_in_text(text: str) -> str:
    """Return the number N of "Variant N" in the text of a quiz question, or ""."""
    return match[1] if (match := _VARIANT_IN_TEXT.search(text)) else ""


def _resolve_accounting_signs(rows: Sequence[StudentRow], notes: list[str]) -> list[StudentRow]:
    """Return `rows` with (7.67) as -7.67 in each column whose format evidently has no minus."""
    columns = []
    for cells in zip(*(row.cells for row in rows), strict=True):
        is_accounting = not any(cell.text[:1] in ("-", "−") and cell.text[1:] for cell in cells)
        matches = [is_accounting and PARENTHESIZED_NUMBER.fullmatch(cell.text) for cell in cells]
        if any(matches) and _ACCOUNTING_NOTE not in notes:
            notes.append(_ACCOUNTING_NOTE)
        columns.append(
            [
                cell._replace(text=f"-{match[1]}") if match else cell
                for cell, match in zip(cells, matches, strict=True)
            ]
        )
    return [
        row._replace(cells=tuple(column[index] for column in columns))
        for index, row in enumerate(rows)
    ]
