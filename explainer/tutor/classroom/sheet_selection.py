"""The choice of the sheet that each row of a table of answers is marked against."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from explainer.data.table import ProgressCallback
from explainer.document import Style
from explainer.errors import InputError
from explainer.pipeline.solve import solve_problem
from explainer.problem.schema import Problem
from explainer.text_format import format_truncated_list, truncate_text
from explainer.tutor.classroom.answer_table import AnswerTable, StudentRow
from explainer.tutor.classroom.marking import MarkedClass, mark_class, parse_variant_number
from explainer.tutor.classroom.questions import Sheet
from explainer.tutor.worksheets.kinds import MAX_VARIANT_COUNT, parse_kinds
from explainer.tutor.worksheets.roster import Student, assign_variants, load_roster
lazy from explainer.tutor.worksheets.variant_generation import iter_variants


class SheetOptions(NamedTuple):
    """The options that made a worksheet. Each is None if it was not passed."""

    kind: str | None = None
    variant_count: int | None = None
    seed: int | None = None


def rename_columns(table: AnswerTable, questions: str | Sequence[str]) -> AnswerTable:
    """Return `table` with `questions` as the headers of its answer columns; - skips a column."""
    names = re.split(r"[,;](?![^\[]*\])", questions) if isinstance(questions, str) else questions
    if len(names) != len(table.headers):
        headers = [f"“{truncate_text(header, 30)}”" for header in table.headers]
        raise InputError(
            f"--questions has {len(names)} names, and {table.source} has {len(headers)} columns "
            f"of answers: {format_truncated_list(headers) if headers else 'none'}. "
            "Give a name for each, or - to skip it."
        )
    retained_columns = [index for index, name in enumerate(names) if name.strip() != "-"]
    return table._replace(
        quiz_columns=frozenset(
            index for index, column in enumerate(retained_columns) if column in table.quiz_columns
        ),
        headers=tuple(names[index].strip() for index in retained_columns),
        rows=tuple(
            row._replace(cells=tuple(row.cells[index] for index in retained_columns))
            for row in table.rows
        ),
    )


def apply_roster(table: AnswerTable, path: str, variant_count: int | None) -> AnswerTable:
    """Return `table` with each missing variant and name taken from the roster `path`."""
    students = assign_variants(load_roster(path), variant_count)
    students_by_key: dict[str, set[Student]] = defaultdict(set)
    for student in students:
        for key in filter(None, (student.id, student.name, student.label)):
            students_by_key[key.casefold()].add(student)
    # A spreadsheet drops the leading zeros of an id. An exact match takes precedence.
    students_by_number: dict[str, set[Student]] = defaultdict(set)
    for student in students:
        if student.id.isdecimal():
            students_by_number[student.id.lstrip("0")].add(student)
    absent_students = dict.fromkeys(students)

    def complete_row(row: StudentRow) -> StudentRow:
        id_digits = row.id.removesuffix(".0").lstrip("0")  # pandas saves ids with gaps as floats
        matches = (
            students_by_key.get(row.id.casefold())
            or students_by_number.get(id_digits)
            or students_by_key.get(row.name.casefold(), set())
        )
        numbers = sorted({student.variant for student in matches})  # namesakes are ambiguous
        row = row._replace(variant_text=row.variant_text or " or ".join(map(str, numbers)))
        if len(matches) != 1:
            return row
        (student,) = matches
        absent_students.pop(student, None)
        if student.id.isdecimal() and id_digits == student.id.lstrip("0"):
            row = row._replace(id=student.id)
        return row._replace(name=row.name or ("" if student.name == row.id else student.name))

    rows, notes = tuple(map(complete_row, table.rows)), table.notes
    if labels := [student.label for student in absent_students]:
        notes += (f"On the roster, but with no row: {format_truncated_list(labels, 10)}.",)
    return table._replace(
        rows=rows,
        notes=notes,
        has_variants=True,
        missing_variant_reason="it names no variant and no student of the roster",
    )


def _generate_sheets(
    problem: Problem,
    options: SheetOptions,
    numbers: set[int],
    style: Style,
    progress: ProgressCallback,
) -> dict[int | None, Sheet]:
    """Return the sheets with `numbers`, except those that the worksheet cannot have had."""
    sheets: dict[int | None, Sheet] = {}
    kinds = parse_kinds(options.kind or "update")
    variants = iter_variants(problem, kinds, options.seed or 0, style)
    try:
        for number, variant in zip(range(1, max(numbers, default=0) + 1), variants, strict=False):
            progress(number, max(numbers))
            if number in numbers:
                sheets[number] = Sheet(variant.result, variant)
    except InputError:
        if not sheets:
            raise
    return sheets


def mark_table(
    problem: Problem,
    table: AnswerTable,
    options: SheetOptions,
    style: Style,
    progress: ProgressCallback | None = None,
) -> MarkedClass:
    """Return `table` marked against its variants, or against `problem` if it has no worksheet."""
    if options.variant_count not in (None, *range(1, MAX_VARIANT_COUNT + 1)):
        raise InputError(
            f"variants must be from 1 to {MAX_VARIANT_COUNT}, not {options.variant_count!r}."
        )
    has_data = not (problem.data is None and problem.table is None and problem.objective is None)
    if not table.has_variants and options == SheetOptions() and has_data:
        return mark_class(table, {None: Sheet(solve_problem(problem))}, None, progress)
    has_one_kind = parse_kinds(options.kind or "update")[1:] == [] and options.kind != "mixed"
    if not table.has_variants and (options.variant_count or 2 - has_one_kind) > 1:
        raise InputError(
            f"{table.source} does not say which sheet each student had. Add a column variant."
        )
    if not table.has_variants and options == SheetOptions():
        raise InputError(
            f"Name the PROBLEM that {table.source} answers. For a worksheet, add a column variant."
        )

    def list_variant_texts(row: StudentRow) -> list[str]:
        return row.drawn_variants or [row.variant_text if table.has_variants else "1"]

    def report_progress(offset: int, completed: int, total: int) -> None:
        if progress:  # generating and marking are half of the bar each
            progress(offset * total + completed, 2 * total)

    valid_numbers = range(1, (options.variant_count or MAX_VARIANT_COUNT) + 1)
    numbers = {
        parse_variant_number(text) or 0 for row in table.rows for text in list_variant_texts(row)
    }
    numbers.intersection_update(valid_numbers)
    sheets = _generate_sheets(problem, options, numbers, style, partial(report_progress, 0))
    return mark_class(table, sheets, list_variant_texts, partial(report_progress, 1))
