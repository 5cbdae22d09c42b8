"""Parsing of a Table from a workbook: xlsx, xlsb, xls or ods."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from explainer.data.limits import check_byte_count
from explainer.data.readers.cell_grid import CellGrid, normalize_text
from explainer.data.readers.message_formatting import quote_text
from explainer.data.readers.ods import CONTENT_PART, scan_ods
from explainer.data.readers.sheet_cells import read_visible_cells
from explainer.data.readers.sheet_structure import SheetStructure
from explainer.data.readers.table_builder import NoTableError, build_table
from explainer.data.readers.text import extract_embedded_csv, read_text, read_text_grid
from explainer.data.readers.xls import scan_xls_sheet
from explainer.data.readers.xlsx import WORKBOOK_PART, scan_xlsx_sheet
from explainer.data.table import ProgressCallback, Table
from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.problem.schema import Problem
from explainer.text_format import format_count, format_truncated_list

_CORRUPTION_ERRORS = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, ParseError),
    *(OSError, EOFError, ValueError, LookupError, RuntimeError),
)


class _Workbook:
    """Calamine's values, with the structure of each sheet from the scanner for its format."""

    def __init__(self, data: bytes, source: str) -> None:
        self.source, self._data = source, data
        self._archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        parts = self._archive.infolist() if self._archive else []
        check_byte_count(sum(part.file_size for part in parts), f"{source} once it is unpacked")
        names = {part.filename.lower().replace("\\", "/") for part in parts}
        self._is_xlsx = WORKBOOK_PART in names
        is_ods = CONTENT_PART in names
        self._ods_sheets = scan_ods(self._archive, source) if self._archive and is_ods else {}
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]
        self.visible_names = [
            sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible
        ]
        self.hidden_names = [
            sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible
        ]

    def load_sheet(self, name: str) -> tuple[CalamineSheet, SheetStructure]:
        if self._archive and self._is_xlsx:
            structure = scan_xlsx_sheet(self._archive, name, self.source)
        elif self._ods_sheets:
            structure = self._ods_sheets[name]
        else:
            structure = SheetStructure() if self._archive else scan_xls_sheet(self._data, name)
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
            return sheet, replace(structure, merged_ranges=sheet.merged_cell_ranges)
        return self._book.get_sheet_by_name(name, load_merged_cells=False), structure


def read_workbook(
    data: bytes, source: str, problem: Problem, progress: ProgressCallback | None
) -> Table:
    """Return the table in the sheet `problem.sheet`, or in the first visible one that has one."""
    with _translate_read_errors(source):
        book = _Workbook(data, source)
    notes = []
    if problem.sheet is not None:
        name = _find_sheet(book, str(problem.sheet))
        table = _read_sheet(book, name, problem, progress)
    else:
        name, table = _read_best_sheet(book, problem, progress)
        if other_names := [quote_text(other) for other in book.visible_names if other != name]:
            notes.append(
                f"Read the sheet {quote_text(name)}. The workbook also has "
                f"{format_truncated_list(other_names, 4)}; --sheet chooses."
            )
    if hidden_names := [quote_text(other) for other in book.hidden_names if other != name]:
        sheets = (
            f"{format_count(len(hidden_names), 'sheet')}, {format_truncated_list(hidden_names, 4)}"
        )
        notes.append(f"Left out what is hidden in the workbook: {sheets}.")
    return replace(table, notes=(*notes, *table.notes))


def iter_workbook_grids(data: bytes, source: str) -> Iterator[tuple[str, CellGrid, list[str]]]:
    """Yield the name and cells of each visible sheet, with a note on its hidden cells."""
    with _translate_read_errors(source):
        book = _Workbook(data, source)
    for name in book.visible_names:
        with _translate_read_errors(source):
            grid, notes = read_visible_cells(*book.load_sheet(name), source, 0, None)
        embedded_csv = extract_embedded_csv(grid)
        yield name, read_text_grid(embedded_csv, source) if embedded_csv else grid, notes


def _read_best_sheet(
    book: _Workbook, problem: Problem, progress: ProgressCallback | None
) -> tuple[str, Table]:
    best: tuple[str, Table] | None = None
    for name in book.visible_names:
        try:
            table = _read_sheet(book, name, problem, progress)
        except NoTableError:
            continue
        if best is None or _score_table(table) > _score_table(best[1]):
            best = name, table
        if _score_table(table) == 3:
            break
    if best is None:
        raise InputError(
            f"No visible sheet of {book.source} has rows of data. "
            "If they are hidden, unhide them, or name their sheet with --sheet."
        )
    return best


def _score_table(table: Table) -> int:
    """Return a score from 0, for a sheet of text, to 3, for a table that can be fitted."""
    numeric_count = sum(
        column.kind in ("number", "yes-no") or bool(column.error) for column in table.columns
    )
    return min(numeric_count, 2) + (numeric_count > 0 and len(table) >= 3)


@contextmanager
def _translate_read_errors(source: str) -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise InputError(f"{source} has a password. Save a copy without one.") from None
    except InputError:
        raise
    except BaseException as error:
        # A Rust panic in calamine raises an exception class that cannot be imported.
        if not isinstance(error, _CORRUPTION_ERRORS) and "Panic" not in type(error).__name__:
            raise
        raise InputError(
            f"{source} is not a workbook, or is damaged. If it is an archive, unpack it; "
            "otherwise save the table again as xlsx or CSV."
        ) from None


def _find_sheet(book: _Workbook, requested: str) -> str:
    """Return the sheet name for `requested`: a name, or a one-based visible sheet number."""
    names_by_number = {str(number): name for number, name in enumerate(book.visible_names, 1)}
    index = NameIndex(book.visible_names)
    name = index.find(requested) or names_by_number.get(requested)
    if name := name or NameIndex(book.hidden_names).find(requested):
        return name
    hint = normalize_text(index.format_advice(requested, "sheets"))
    raise InputError(f"{book.source} has no sheet {quote_text(requested)}. {hint}")


def _read_sheet(
    book: _Workbook, name: str, problem: Problem, progress: ProgressCallback | None
) -> Table:
    with _translate_read_errors(book.source):
        sheet, structure = book.load_sheet(name)
        grid, notes = read_visible_cells(sheet, structure, book.source, problem.skip or 0, progress)
    del sheet
    embedded_csv = extract_embedded_csv(grid)
    table = (
        read_text(embedded_csv, book.source, problem)
        if embedded_csv
        else build_table(grid, problem)
    )
    return replace(
        table,
        notes=(*notes, *table.notes),
        format_description=f"the sheet {quote_text(name)} of a workbook",
    )
