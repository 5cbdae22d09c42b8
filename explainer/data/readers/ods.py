"""The structure of each sheet of an ods file, from a streaming pass over its XML."""

from dataclasses import dataclass
from itertools import product
from xml.parsers import expat
from zipfile import ZipFile

from explainer.data.limits import check_byte_count
from explainer.data.readers.cell_formats import UNCALCULATED
from explainer.data.readers.sheet_structure import SheetStructure, check_extent

CONTENT_PART = "content.xml"
_CELL_TAGS = ("table:table-cell", "table:covered-table-cell")
_VALUE_KEYS = frozenset(
    f"office:{kind}value" for kind in ("", "string-", "date-", "time-", "boolean-")
) | {"office:value-type"}
_FAILURE_PREFIXES = ("#", "Err:", UNCALCULATED)


@dataclass(slots=True)
class _FormulaCell:
    sheet: SheetStructure
    rows: range
    columns: range
    text: str  # as displayed, which is the only place where an error is stored


def scan_ods(archive: ZipFile, source: str) -> dict[str, SheetStructure]:
    """Return each sheet's structure by name, or raise InputError if they are too large to load.

    Calamine expands the repeated cells of every sheet on opening, so all sheets count together.
    """
    scanner = _ContentScanner(source)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = scanner.start_element
    parser.CharacterDataHandler = scanner.add_text
    with archive.open(CONTENT_PART) as stream:
        parser.ParseFile(stream)
    scanner.check_limits()
    for cell in scanner.formula_cells:
        if cell.text.startswith(_FAILURE_PREFIXES):
            cell.sheet.cell_texts |= dict.fromkeys(product(cell.rows, cell.columns), cell.text)
    return scanner.sheets


class _ContentScanner:
    def __init__(self, source: str) -> None:
        self.sheets: dict[str, SheetStructure] = {}
        self.formula_cells: list[_FormulaCell] = []
        self._formula_cell: _FormulaCell | None = None  # the current cell, if it has a formula
        self._source = source
        self._sheet = SheetStructure()
        self._rows = self._columns = range(0)  # the range that the current element covers
        self._shapes = [(0, 0)]
        self._stored_count = self._text_length = 0

    def start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELL_TAGS:
            self._columns = _advance_range(self._columns, attributes, "columns")
            self._add_cell(attributes)
        elif tag == "table:table-row":
            self._rows, self._columns = _advance_range(self._rows, attributes, "rows"), range(0)
            if _is_hidden(attributes):
                self._sheet.hidden_rows.append(self._rows)
        elif tag == "table:table-column":
            self._columns = _advance_range(self._columns, attributes, "columns")
            if _is_hidden(attributes):
                self._sheet.hidden_columns.append(self._columns)
        elif tag == "table:table":
            self._sheet = self.sheets[attributes.get("table:name", "")] = SheetStructure()
            self._rows = self._columns = range(0)
            self._shapes.append((0, 0))
        elif tag == "text:p" and self._formula_cell:
            self._formula_cell.text = ""
        elif tag == "text:s":
            self._count_characters(max(1, int(attributes.get("text:c", 1))))

    def add_text(self, text: str) -> None:
        self._count_characters(len(text.strip()))
        if self._formula_cell and not self._formula_cell.text:
            self._formula_cell.text = text.strip()

    def check_limits(self) -> None:
        areas = [height * width for height, width in self._shapes]
        largest_shape = self._shapes[areas.index(max(areas))]
        check_extent(sum(areas), self._stored_count, largest_shape, self._source)
        check_byte_count(self._text_length, f"{self._source} once it is unpacked")

    def _count_characters(self, count: int) -> None:
        repeat_count = (self._rows.stop - self._rows.start) * (
            self._columns.stop - self._columns.start
        )
        self._text_length += count * repeat_count

    def _add_cell(self, attributes: dict[str, str]) -> None:
        row, column = self._rows.start, self._columns.start
        row_span = int(attributes.get("table:number-rows-spanned", 1))
        column_span = int(attributes.get("table:number-columns-spanned", 1))
        if row_span > 1 or column_span > 1:
            last_position = row + row_span - 1, column + column_span - 1
            self._sheet.merged_ranges.append(((row, column), last_position))
        formula = attributes.get("table:formula", "")
        has_value = not _VALUE_KEYS.isdisjoint(attributes)
        if has_value or formula:
            self._stored_count += 1
            self._shapes[-1] = self._rows.stop, max(self._shapes[-1][1], self._columns.stop)
            self._count_characters(len(formula) + len(attributes.get("office:string-value", "")))
        self._formula_cell = None
        if formula:
            text = "" if has_value else UNCALCULATED
            self._formula_cell = _FormulaCell(self._sheet, self._rows, self._columns, text)
            self.formula_cells.append(self._formula_cell)


def _advance_range(previous: range, attributes: dict[str, str], axis: str) -> range:
    count = max(1, int(attributes.get(f"table:number-{axis}-repeated", 1)))
    return range(previous.stop, previous.stop + count)


def _is_hidden(attributes: dict[str, str]) -> bool:
    return attributes.get("table:visibility") in ("collapse", "filter")
