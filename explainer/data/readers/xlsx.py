"""The structure of an xlsx sheet, from a streaming pass over its XML."""

import posixpath
from functools import lru_cache
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from explainer.data.readers.cell_formats import UNCALCULATED
from explainer.data.readers.sheet_structure import Position, SheetStructure, check_extent

WORKBOOK_PART = "xl/workbook.xml"
_TRUE = ("1", "true")


def scan_xlsx_sheet(archive: ZipFile, sheet_name: str, source: str) -> SheetStructure:
    """Return the structure of the sheet, or raise InputError if it is too large to load."""
    parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    workbook = ElementTree.fromstring(archive.read(parts[WORKBOOK_PART]))
    relations = ElementTree.fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    sheets = {sheet.get("name"): sheet.attrib for sheet in workbook.iterfind(".//{*}sheet")}
    identifiers = {key.rpartition("}")[2]: value for key, value in sheets[sheet_name].items()}
    path = posixpath.normpath(posixpath.join("/xl", targets[identifiers["id"]]))[1:].lower()

    scanner = _SheetScanner()
    with archive.open(parts.get(path) or parts[path.removeprefix("xl/")]) as stream:
        scanner.parser.ParseFile(stream)
    shape = scanner.height, scanner.width
    check_extent(shape[0] * shape[1], scanner.stored_count, shape, source)

    # Libraries that cannot calculate store 0 for every formula, and ask for a recalculation.
    calculation_settings = workbook.find(".//{*}calcPr")
    is_stale = (
        calculation_settings is not None and calculation_settings.get("fullCalcOnLoad") in _TRUE
    )
    results = scanner.formula_results
    has_placeholders = is_stale and set(results.values()) <= {"", "0"}
    scanner.structure.cell_texts = {
        position: UNCALCULATED for position, text in results.items() if has_placeholders or not text
    }
    return scanner.structure


class _SheetScanner:
    def __init__(self) -> None:
        self.structure = SheetStructure()
        self.formula_results: dict[Position, str] = {}
        self.height = self.width = self.stored_count = 0
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start_element
        self._row = self._column = -1
        self._cell_type = ""

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                if reference := attributes.get("r"):
                    self._row, self._column = _parse_reference(reference)
                else:
                    self._column += 1
                self._cell_type = attributes.get("t", "")
            case "v" | "is":
                self._count_cell()
                if self.formula_results and (self._row, self._column) in self.formula_results:
                    self.parser.CharacterDataHandler = self._store_result
                    self.parser.EndElementHandler = self._finish_result
                    if self._cell_type in ("str", "inlineStr"):  # an empty text is a result
                        self._store_result("text")
            case "f" if tag != "xm:f":  # xm:f belongs to a chart or a validation rule
                self._count_cell()
                self.formula_results[self._row, self._column] = ""
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
                if _is_hidden(attributes, "ht"):
                    self.structure.hidden_rows.append(range(self._row, self._row + 1))
            case "col" if _is_hidden(attributes, "width"):
                first_column, last_column = int(attributes["min"]), int(attributes["max"])
                self.structure.hidden_columns.append(range(first_column - 1, last_column))
            case "mergeCell":
                corners = [_parse_reference(corner) for corner in attributes["ref"].split(":")]
                self.structure.merged_ranges.append((corners[0], corners[-1]))

    def _count_cell(self) -> None:
        self.stored_count += 1
        if self._row >= self.height:
            self.height = self._row + 1
        if self._column >= self.width:
            self.width = self._column + 1

    def _store_result(self, text: str) -> None:
        self.formula_results[self._row, self._column] = text

    def _finish_result(self, tag: str) -> None:
        self.parser.CharacterDataHandler = self.parser.EndElementHandler = None


def _is_hidden(attributes: dict[str, str], size_key: str) -> bool:
    return attributes.get("hidden") in _TRUE or attributes.get(size_key) == "0"


def _parse_reference(reference: str) -> Position:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, _parse_column(letters)


@lru_cache(maxsize=1 << 14)
def _parse_column(letters: str) -> int:
    digits = reversed(letters.strip("$").upper().encode()[:9])
    return sum((digit - ord("A") + 1) * 26**power for power, digit in enumerate(digits)) - 1
