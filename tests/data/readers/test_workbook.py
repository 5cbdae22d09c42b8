"""A workbook is fitted as a spreadsheet program displays it, in each format."""

import sys
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import pytest
import xlwt

from tests.support.commands import run_command, start_process

HEADER = ["hours", "score"]
ROWS = [[1, 52], [2, 61], [4, 70], [5, 83], [3, 66], [6, 90]]


def write_xlsx(path, rows, hidden_row=None, hidden_column=None, merged=(), hidden_sheet=None):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append(row)
    if hidden_row is not None:
        sheet.row_dimensions[hidden_row + 1].hidden = True
    if hidden_column is not None:
        sheet.column_dimensions["ABCD"[hidden_column]].hidden = True
    for top, bottom, left, right in merged:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    if hidden_sheet:
        other = book.create_sheet("old", 0)
        for row in hidden_sheet:
            other.append(row)
        other.sheet_state, book.active = "hidden", 1
    book.save(path)


def write_xls(path, rows, hidden_row=None, hidden_column=None, merged=(), hidden_sheet=None):
    book = xlwt.Workbook()
    for name, contents in (("old", hidden_sheet), ("Sheet", rows)):
        if contents:
            sheet = book.add_sheet(name)
            sheet.visibility = int(name == "old")
            for row, values in enumerate(contents):
                for column, value in enumerate(values):
                    if value is not None:
                        sheet.write(row, column, value)
    if hidden_row is not None:
        sheet.row(hidden_row).hidden = True
    if hidden_column is not None:
        sheet.col(hidden_column).hidden = True
    sheet.merged_ranges.extend(merged)
    book.save(path)


def format_ods_cell(value, attributes=""):
    if value is None:
        content = ">"
    elif not isinstance(value, str):
        content = f'office:value-type="float" office:value="{value}">'
    elif value.startswith("="):
        content = f'table:formula="of:{value}">'
    elif value.startswith("#"):  # as LibreOffice stores an error
        content = (
            'table:formula="of:=1" office:value-type="string" office:string-value="">'
            f"<text:p>{value}</text:p>"
        )
    else:
        content = f'office:value-type="string"><text:p>{escape(value)}</text:p>'
    return f"<table:table-cell {attributes} {content}</table:table-cell>"


def format_ods_rows(rows, hidden_row=None, merged=()):
    spans = {
        (top, left): f'table:number-rows-spanned="{bottom - top + 1}" '
        f'table:number-columns-spanned="{right - left + 1}"'
        for top, bottom, left, right in merged
    }
    return "".join(
        f'<table:table-row table:visibility="{"filter" if row == hidden_row else "visible"}">'
        + "".join(format_ods_cell(value, spans.get((row, i), "")) for i, value in enumerate(values))
        + "</table:table-row>"
        for row, values in enumerate(rows)
    )


def save_ods(path, body, preceding_sheets=""):
    prefixes = ("office", "table", "text", "style")
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:automatic-styles>"
            '<style:style style:name="hidden" style:family="table">'
            '<style:table-properties table:display="false"/></style:style>'
            f"</office:automatic-styles><office:body><office:spreadsheet>{preceding_sheets}"
            f'<table:table table:name="Sheet">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def write_ods(path, rows, hidden_row=None, hidden_column=None, merged=(), hidden_sheet=None):
    columns = preceding_sheets = ""
    if hidden_column is not None:
        columns = "<table:table-column/>" * hidden_column
        columns += '<table:table-column table:visibility="collapse"/>'
    if hidden_sheet:
        preceding_sheets = '<table:table table:name="old" table:style-name="hidden">'
        preceding_sheets += f"{format_ods_rows(hidden_sheet)}</table:table>"
    save_ods(path, columns + format_ods_rows(rows, hidden_row, merged), preceding_sheets)


WRITERS = {"xlsx": write_xlsx, "ods": write_ods, "xls": write_xls}
xml_formats = pytest.mark.parametrize("run_workbook", ["xlsx", "ods"], indirect=True)


def run_file(path, *options):
    return run_command("run --format json --steps 0", path, *options)


@pytest.fixture(params=WRITERS)
def run_workbook(request, tmp_path):
    def write_and_run(rows, *options, **structure):
        path = tmp_path / f"book.{request.param}"
        WRITERS[request.param](path, rows, **structure)
        return run_file(path, *options)

    return write_and_run


def assert_fits(completed, rows, note=""):
    assert completed.json["rows"] == len(rows)
    parameters = list(completed.json["optimum"]["parameters"].values())
    assert parameters == pytest.approx(np.polyfit(*zip(*rows, strict=True), 1)[::-1], rel=1e-6)
    assert note in " ".join(completed.json["notes"])


def test_hidden_row_is_excluded(run_workbook):
    completed = run_workbook([HEADER, *ROWS[:2], [3, 600], *ROWS[2:]], hidden_row=3)
    assert_fits(completed, ROWS, "hidden in the sheet: row 4.")


@pytest.mark.parametrize("index", [0, 1, 2])
def test_hidden_column_is_excluded(run_workbook, index):
    extra = ["grade", 3.1, 1.7, 2.2, 3.9, 2.8, 1.1]
    rows = [
        [*row[:index], value, *row[index:]]
        for row, value in zip([HEADER, *ROWS], extra, strict=True)
    ]
    assert_fits(run_workbook(rows, hidden_column=index), ROWS, f"sheet: column {index + 1}.")


def test_hidden_sheet_is_read_only_by_name(run_workbook):
    hidden_rows = [[1, -1], [2, -3], [3, -4]]
    for options in (), ["--sheet=1"]:
        completed = run_workbook([HEADER, *ROWS], *options, hidden_sheet=[HEADER, *hidden_rows])
        assert_fits(completed, ROWS, 'hidden in the workbook: 1 sheet, "old"')
    assert_fits(
        run_workbook([HEADER, *ROWS], "--sheet=old", hidden_sheet=[HEADER, *hidden_rows]),
        hidden_rows,
    )


def test_merged_value_applies_to_each_of_its_rows(run_workbook):
    rows = [["Results", None], HEADER, [1, 52], [None, 61], [4, 70], [None, 83], [None, 66]]
    completed = run_workbook(rows, merged=[(0, 0, 0, 1), (2, 3, 0, 0), (4, 6, 0, 0)])
    assert_fits(completed, [[1, 52], [1, 61], [4, 70], [4, 83], [4, 66]])


def test_record_merged_over_two_rows_counts_once(run_workbook):
    rows = [HEADER, ROWS[0], [None, None], *ROWS[1:]]
    assert_fits(run_workbook(rows, merged=[(1, 2, 0, 0), (1, 2, 1, 1)]), ROWS)


@xml_formats
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["=2*A2"] * 6, "never calculated (lines 2 to 7)"),
        ([5, 6, 8, 9, "=2*A6", 7], "never calculated (line 6)"),
        ([5, 6, "#REF!", 9, 4, 7], "#REF! (line 4)"),
        (["#VALUE!"] * 6, "#VALUE!"),
    ],
)
def test_failed_formulas_are_refused_only_when_used(run_workbook, cells, message):
    rows = [[*row, cell] for row, cell in zip([HEADER, *ROWS], ["price", *cells], strict=True)]
    rejected = run_workbook(rows)
    assert rejected.status == 2
    assert "price" in rejected.stderr
    assert message in " ".join(rejected.stderr.split())
    assert_fits(run_workbook(rows, "--target=score", "--features=hours"), ROWS)


@xml_formats
def test_division_error_is_missing_with_note(run_workbook):
    completed = run_workbook([HEADER, *ROWS[:3], [7, "#DIV/0!"], *ROWS[3:]])
    assert_fits(completed, ROWS, "#DIV/0! (line 5) counts as missing")


@xml_formats
def test_uncalculated_totals_are_skipped(run_workbook):
    rows = [["name", *HEADER], *([name, *row] for name, row in zip("abcdef", ROWS, strict=True))]
    assert_fits(run_workbook([*rows, ["Total", "=SUM(B2:B7)", "=SUM(C2:C7)"]]), ROWS)


@pytest.mark.parametrize("is_placeholder", [True, False])
def test_stored_formula_results_are_fitted_unless_all_are_zero(tmp_path, is_placeholder):
    write_xlsx(tmp_path / "formulas.xlsx", [HEADER, *([x, "=A2"] for x, _ in ROWS)])
    with (
        zipfile.ZipFile(tmp_path / "formulas.xlsx") as original,
        zipfile.ZipFile(tmp_path / "results.xlsx", "w") as archive,
    ):
        for name in original.namelist():
            text = (
                original.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            )
            for _, y in ROWS:
                text = text.replace("<v></v>", f"<v>{0 if is_placeholder else y}</v>", 1)
            archive.writestr(name, text)
    completed = run_file(tmp_path / "results.xlsx")
    if is_placeholder:
        assert "never calculated" in " ".join(completed.stderr.split())
    else:
        assert_fits(completed, ROWS)


def format_repeated_row(row_count, column_count, value):
    cell = format_ods_cell(value, f'table:number-columns-repeated="{column_count}"')
    return f'<table:table-row table:number-rows-repeated="{row_count}">{cell}</table:table-row>'


def test_ods_padded_with_empty_cells_is_read(tmp_path):
    padding = format_repeated_row(1_048_000, 16_384, None)
    save_ods(tmp_path / "padded.ods", format_ods_rows([HEADER, *ROWS]) + padding)
    assert_fits(run_file(tmp_path / "padded.ods"), ROWS)


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux")
@pytest.mark.parametrize("name", ["far.xlsx", "far.ods", "repeated.ods"])
def test_tiny_workbook_with_huge_extent_is_refused_in_little_memory(tmp_path, name):
    path, table = tmp_path / name, format_ods_rows([HEADER, *ROWS])
    if name == "far.xlsx":
        book = openpyxl.Workbook()
        book.active["A1"] = book.active["AV1000000"] = 1
        book.save(path)
    elif name == "far.ods":
        far_row = format_ods_rows([[*[None] * 47, 1]])
        save_ods(path, table + format_repeated_row(999_000, 1, None) + far_row)
    else:
        save_ods(path, table + format_repeated_row(40_000, 1_000, 7))
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)); "
        "from explainer.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    with start_process(f"data {path}", {"OPENBLAS_NUM_THREADS": "1"}, ("-c", script)) as child:
        _, error = child.communicate(timeout=60)
    assert child.returncode == 2
    assert b"far from the table" in b" ".join(error.split())
