"""A class list: its students, their variants, and a file name for each."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

lazy from pathvalidate import sanitize_filename

from explainer.data.loader import iter_cell_grids
from explainer.errors import InputError
from explainer.tutor.worksheets.kinds import MAX_VARIANT_COUNT

MAX_STUDENT_COUNT = 2000
_MAX_TITLE_ROW_COUNT = 10  # above the header
_MAX_UNNAMED_COLUMN_COUNT = 5  # the words of a name may look like columns
_MAX_NAME_LENGTH = 120  # characters
_MAX_FILE_STEM_BYTES = 100
_PORTABLE_STEM = re.compile(r"\w+(?:[-.@+]\w+)*")  # such as an e-mail address
# By role: the headers of its column, in lower case and with spaces between words.
_HEADER_PATTERNS = {
    "name": r"((full|student|student s|display|sortable) ?)?names?|students?|pupils?|participants?",
    "first": r"(first|given|fore) ?names?|first|vorname|prénom|nombre|voornaam",
    "last": r"(last|family|sur) ?name|last|nachname|nom|apellidos?|achternaam",
    "id": r"((student|user|sis user) ?)?(id|id number|number|no)|matrikelnummer|matric\w*( n\w+)?",
    "login": r"user ?name|login|e ?mail( address)?",
    "variant": r"variant",
}
# Rows that a gradebook, a spreadsheet or Markdown adds.
_PLACEHOLDER_NAME = re.compile(
    r"points possible|student, test|(?:(?:overall|class|grand) )?(?:total|average):?|```.*|-", re.I
)


class Student(NamedTuple):
    """One row of a roster. `variant` counts from 1, and is 0 until one is assigned."""

    name: str
    id: str = ""
    variant: int = 0

    @property
    def label(self) -> str:
        """The name, followed by the id if there is one."""
        return f"{self.name} ({self.id})" if self.id else self.name


def _find_columns(cells: Sequence[str]) -> dict[str, int]:
    """Return the index of the first of `cells` that is a header of each role."""
    headers = [" ".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells]
    return {
        role: index
        for role, pattern in _HEADER_PATTERNS.items()
        for index, header in reversed(list(enumerate(headers)))
        if re.fullmatch(pattern, header)
    }


def _is_student_name(name: str) -> bool:
    return bool(name) and not _PLACEHOLDER_NAME.fullmatch(name)


def _parse_variant(text: str, location: str) -> int:
    """Return the variant number in `text`, or 0 if it is blank."""
    if text in ("", "-"):
        return 0
    with suppress(ValueError):
        if (number := float(text.replace(",", "."))) in range(1, MAX_VARIANT_COUNT + 1):
            return int(number)
    raise InputError(
        f'{location} has the variant "{text}". Give a number from 1 to {MAX_VARIANT_COUNT}.'
    )


def _parse_student(cells: Sequence[str], columns: dict[str, int], location: str) -> Student:
    values = dict.fromkeys(_HEADER_PATTERNS, "") | {role: cells[i] for role, i in columns.items()}
    first, last, name = values["first"], values["last"], values["name"]
    if first and last:
        name = f"{first} {last}"
    elif first not in name or last not in name:  # beside one part, Name is the other part
        name = " ".join(filter(None, (first, name, last)))
    name, student_id = (name, values["id"]) if name else (values["id"] or values["login"], "")
    variant = _parse_variant(values["variant"], location) if _is_student_name(name) else 0
    return Student(name, student_id, variant)


def _parse_rows(rows: dict[int, list[str]], source: str) -> list[Student]:
    """Return the students in `rows`, which maps line numbers to cells."""
    for header_line, header in list(rows.items())[:_MAX_TITLE_ROW_COUNT]:
        body = {line: cells for line, cells in rows.items() if line > header_line}
        # The spaces or commas in a single column of names look like separators.
        if _find_columns([" ".join(header)]).keys() & {"name", "id", "login"}:
            return [Student(" ".join(filter(None, cells))) for cells in body.values()]
        columns = _find_columns(header)
        is_first_row = header_line == min(rows)
        if columns.keys() - {"variant"} and (is_first_row or len(columns) > 1 or "name" in columns):
            return [
                _parse_student(cells, columns, f"Line {line} of {source}")
                for line, cells in body.items()
            ]
    lines = [" ".join(filter(None, cells)) for cells in rows.values()]
    is_wide = all(sum(map(bool, cells)) > _MAX_UNNAMED_COLUMN_COUNT for cells in rows.values())
    if is_wide or any(re.search(r";|,.*[,@]", line) for line in lines):  # columns were not split
        raise InputError(
            f"Cannot find the names in --roster {source}. Start with a header row that has a "
            "column called Name."
        )
    return list(map(Student, lines))


def load_roster(path: str) -> list[Student]:
    """Return the students in the first sheet of `path` that has any, in order."""
    for _, grid, _ in iter_cell_grids(path):
        if len(grid.line_numbers) > 10 * MAX_STUDENT_COUNT:
            break
        cells = map(grid.get_normalized_row, range(len(grid.line_numbers)))
        rows = {
            line: row
            for line, row in zip(grid.line_numbers.tolist(), cells, strict=True)
            if any(row)
        }
        students = [
            student._replace(name=student.name[:_MAX_NAME_LENGTH], id=student.id[:_MAX_NAME_LENGTH])
            for student in (_parse_rows(rows, grid.source) if rows else ())
            if _is_student_name(student.name)
        ]
        if len(students) > MAX_STUDENT_COUNT:
            break
        if students:
            return students
    else:
        raise InputError(f"--roster {path} has no students. Put one name on each line.")
    raise InputError(
        f"--roster {path} has more than {MAX_STUDENT_COUNT:,} students. Split it into groups."
    )


def assign_variants(students: Sequence[Student], variant_count: int | None) -> list[Student]:
    """Return `students` with variants from 1 to `variant_count` in turn, unless they have one."""
    cycle_length = variant_count or MAX_VARIANT_COUNT
    for student in students:
        if student.variant > cycle_length:
            raise InputError(
                f"--roster gives {student.label} variant {student.variant}, but --variants is "
                f"{cycle_length}. Raise --variants, or leave it out."
            )
    return [
        student._replace(variant=student.variant or index % cycle_length + 1)
        for index, student in enumerate(students)
    ]


def _make_portable_stem(label: str) -> str:
    if not _PORTABLE_STEM.fullmatch(label := unicodedata.normalize("NFC", label)):
        words = re.sub(r"[\s/\\.,()'\"$`;&#%!~-]+", "-", label)
        label = "".join(filter(str.isprintable, words))
    return sanitize_filename(label, max_len=_MAX_FILE_STEM_BYTES).strip("-") or "student"


def list_file_stems(labels: Sequence[str]) -> list[str]:
    """Return a portable file name for each of `labels`. No two differ only in case.

    A label that is portable keeps its name, so that no file has the name of another label.
    """
    stems: dict[str, str] = {}
    reserved_stems = {label.casefold() for label in labels}
    for label in labels:
        base = _make_portable_stem(label)
        stem, number = base, 1
        while stem.casefold() in stems or (stem != label and stem.casefold() in reserved_stems):
            number += 1
            stem = f"{base}-{number}"
        stems[stem.casefold()] = stem
    return list(stems.values())
