"""Loading of files, workbooks, pipes and data frames, and the size limits."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from explainer.data import limits
from explainer.data.loader import load_table
from explainer.errors import InputError
from explainer.problem.schema import Problem
from tests.support.tables import get_cells, get_contents, join_notes, read_table

ROWS = [["x", "y"], [1, 2.5], [2, 1.186], [3, 5]]
EXPECTED = {"x": [1, 2, 3], "y": [2.5, 1.186, 5]}


@pytest.fixture
def read_bytes(tmp_path):
    def write_and_read(data, **options):
        (tmp_path / "table").write_bytes(data)
        return read_table(data=str(tmp_path / "table"), **options)

    return write_and_read


def build_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_load_table_returns_none_without_data():
    assert read_table() is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("row_count", [1, 2, 50])
def test_load_table_decodes_common_encodings(read_bytes, encoding, row_count):
    text = "Fläche;Miete €\r\n" + "1,5;2 €\r\n" * row_count
    assert get_contents(read_bytes(text.encode(encoding))) == {
        "Fläche": [1.5] * row_count,
        "Miete €": [2] * row_count,
    }


def test_load_table_reads_numbers_under_cp850_header(read_bytes):
    assert get_cells(read_bytes("Tür;y\n1;2\n".encode("cp850"))["y"]) == [2]


@pytest.mark.parametrize(
    "data", [b"x,y\n1,2.5\n2,1.186\n3,5\n", build_workbook(one=ROWS)], ids=["csv", "xlsx"]
)
def test_load_table_reads_standard_input(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert get_contents(read_table(data="-")) == EXPECTED


def test_workbook_defaults_to_first_sheet_with_table(read_bytes):
    other_rows = [["a", "b"], [1, 2], [3, 4], [5, 7]]
    notes = [["About"], ["Year", 2024], ["Made by", "me"]]
    data = build_workbook(hidden=other_rows, blank=[], notes=notes, Sales=ROWS, more=other_rows)
    table = read_bytes(data)
    assert get_contents(table) == EXPECTED
    assert '"Sales"' in join_notes(table)
    for sheet in ("MORE", 4, "4", "hidden"):
        assert list(get_contents(read_bytes(data, sheet=sheet))) == ["a", "b"]
    with pytest.raises(InputError, match="Did you mean Sales"):
        read_bytes(data, sheet="Sale")


def test_workbook_offset_table_retains_line_numbers(read_bytes):
    table = read_bytes(build_workbook(one=[[], [], *([None, None, *row] for row in ROWS)]))
    assert get_contents(table) == EXPECTED
    assert table.line_numbers.tolist() == [4, 5, 6]


def test_workbook_parses_every_cell_type(read_bytes):
    day = datetime.date(2024, 1, 5)
    rows = [["day", "ok", "typed", "stored", 2020], [day, True, "1,5", 1.186, "#DIV/0!"]]
    table = read_bytes(
        build_workbook(one=[*rows, [day, False, "1.250", 2.345, 7], [day, True, "2,5", 1, 8]])
    )
    assert [column.kind for column in table.columns[:2]] == ["date", "yes-no"]
    assert get_cells(table["typed"]) == [1.5, 1250, 2.5]
    assert get_cells(table["stored"]) == [1.186, 2.345, 1]
    assert get_cells(table["2020"]) == [None, 7, 8]


def test_workbook_parses_csv_embedded_in_one_column(read_bytes):
    assert get_contents(read_bytes(build_workbook(one=[[f"{x},{y}"] for x, y in ROWS]))) == EXPECTED


def test_workbook_rejects_distant_cell_before_loading(read_bytes):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    buffer = io.BytesIO()
    book.save(buffer)
    with pytest.raises(InputError, match="limit of 5,000 columns"):
        read_bytes(buffer.getvalue())


def test_workbook_limit_applies_to_uncompressed_size(read_bytes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10**6)
    buffer = io.BytesIO(build_workbook(one=ROWS))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 2 * 10**6)
    with pytest.raises(InputError, match=r"unpacked.*limit of 1 MB"):
        read_bytes(buffer.getvalue())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
        (build_workbook(one=ROWS)[:900], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (build_workbook(one=[]), "No visible sheet"),
        (b"1," * 6000, "5,000 columns"),
        (b"x,y\n" + b"1," * 10**6, "line of over"),
        (b"\n" * (limits.MAX_ROWS + 1), "10,000,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_load_table_rejects_invalid_files(read_bytes, data, message):
    with pytest.raises(InputError, match=message):
        read_bytes(data)


def test_load_table_rejects_directory_and_missing_file(tmp_path):
    (tmp_path / "houses.csv").touch()
    with pytest.raises(InputError, match="is a directory"):
        read_table(data=str(tmp_path))
    with pytest.raises(InputError, match=r"house\.csv\. Did you mean .*houses\.csv"):
        read_table(data=str(tmp_path / "house.csv"))


def test_load_table_reports_monotonic_progress():
    calls = []
    load_table(Problem(table="x,y\n" + "1.5,2.5\n" * 60_000), lambda *call: calls.append(call))
    assert len(calls) > 1
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[-1][1]


@pytest.mark.parametrize(
    "make_data", [dict, pd.DataFrame, lambda values: pd.DataFrame(values).convert_dtypes()]
)
def test_load_table_reads_python_columns(make_data):
    columns = {
        "id": range(3),
        "x": np.array([1.186, np.nan, 3]),
        "n": [1, None, 3],
        "price": ["$1,200", "$5", None],
        "ok": [True, False, True],
        "day": pd.to_datetime(["2024-01-05", None, "2024-03-01"]),
    }
    table = read_table(data=make_data(columns))
    assert [get_cells(column) for column in table.columns[1:5]] == [
        [1.186, None, 3],
        [1, None, 3],
        [1200, 5, None],
        ["True", "False", "True"],
    ]
    assert table["id"].is_index
    assert table["day"].kind == "date"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "y has 1 values"),
        ({"x": 3}, "flat list"),
        ({"x": "123"}, "flat list"),
        ({"x": [[1], [2, 3]]}, "flat list"),
        ({}, "empty"),
        ([1, 2], "mapping of columns"),
    ],
)
def test_load_table_rejects_invalid_python_data(data, message):
    with pytest.raises(InputError, match=message):
        read_table(data=data)
