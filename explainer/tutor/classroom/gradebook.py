"""A class's marks as CSV or xlsx for a gradebook. No cell can run as a formula."""

import csv
import io
import re
from datetime import datetime

lazy import xlsxwriter

from explainer.tutor.classroom.marking import MarkedClass

type GradebookRow = list[str | int | None]

# A spreadsheet that splits at semicolons starts a cell after each one.
_FORMULA_START = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")
_CREATION_DATE = datetime(2000, 1, 1)  # fixed, so that the same marks give the same bytes


def build_gradebook_rows(marked: MarkedClass) -> list[GradebookRow]:
    """Return a header, and for each student the id, the score and 1 or 0 for each answer."""
    questions, students = marked.list_questions(), marked.students
    columns: dict[str, GradebookRow] = {
        "id": [student.row.id for student in students],
        "name": [student.row.name or None for student in students],
        "variant": [student.variant_number for student in students],
        "score": [student.score for student in students],
        "out of": [len(student.answers) for student in students],
        "repeated rows, not counted": [
            ", ".join(f"row {item.row.row_number} scores {item.score}" for item in student.repeats)
            or None
            for student in students
        ],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    rows: list[GradebookRow] = [[*columns, *questions]]
    for student, *cells in zip(students, *columns.values(), strict=True):
        points = dict.fromkeys((str(mark.target) for mark in student.answers), 0)
        for mark in student.answers:
            points[str(mark.target)] += mark.is_credited
        rows.append([*cells, *map(points.get, questions)])
    return rows


def encode_csv(marked: MarkedClass) -> bytes:
    """Return the gradebook as UTF-8 CSV, with a byte order mark if Excel needs one."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [_FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell for cell in row]
        for row in build_gradebook_rows(marked)
    )
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def encode_xlsx(marked: MarkedClass) -> bytes:
    """Return the gradebook as a workbook in which text stays text, also after an edit."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATION_DATE})
        sheet = workbook.add_worksheet("Marks")
        text_format = workbook.add_format({"num_format": "@", "quote_prefix": True})
        for row_index, row in enumerate(build_gradebook_rows(marked)):
            for column_index, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(row_index, column_index, cell, text_format)
                elif cell is not None:
                    sheet.write_number(row_index, column_index, cell)
        sheet.freeze_panes(1, 1)
        sheet.autofit()
    return buffer.getvalue()
