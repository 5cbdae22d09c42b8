"""Marking of each row of a table of answers, with follow-through credit."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from explainer.data.table import ProgressCallback
from explainer.errors import InputError
from explainer.text_format import format_truncated_list, truncate_text
from explainer.tutor.answers.parser import MAX_ANSWER_COUNT, Entry, UnparsedAnswer
from explainer.tutor.answers.rounded_number import MIN_SIGNIFICANT_DIGITS
from explainer.tutor.classroom.answer_table import (
    PARENTHESIZED_NUMBER,
    AnswerTable,
    Cell,
    RowIssue,
    StudentRow,
    find_variant_in_text,
)
from explainer.tutor.classroom.keyed_answers import KeyedAnswer
from explainer.tutor.classroom.questions import ColumnResolver, Sheet, Target
from explainer.tutor.classroom.responses import (
    is_blank,
    match_named_responses,
    parse_response,
    split_responses,
)
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.grader import grade_entries

CREDITED_VERDICTS = ("right", "carried")
_AMBIGUOUS_SIGN_REASON = "Parentheses may stand for a minus sign. Write the sign instead."
_MISMATCH_NOTE = (
    "Few answers fit their sheets. Check that the problem, --kind, --seed and the other options "
    "are those that made the sheets."
)
_VARIANT_NUMBER = re.compile(r"(?:variant|version|sheet|v|no\.?|#)? ?(\d{1,9})(?:[.,]0*)?", re.I)


class AnswerMark(NamedTuple):
    """The verdict on one answer: that of a Grade, or else "blank" or "unreadable"."""

    target: Target
    text: str
    verdict: str
    entry: Grade | UnparsedAnswer | None = None  # None if blank, or a readable KeyedAnswer

    @property
    def is_credited(self) -> bool:
        """Whether the answer counts towards the score."""
        return self.verdict in CREDITED_VERDICTS


class StudentMarks(NamedTuple):
    """The marked answers of one student."""

    row: StudentRow
    variant_number: int | None
    answers: tuple[AnswerMark, ...]
    repeats: tuple[StudentMarks, ...] = ()  # later rows with the same id, which do not count

    @property
    def score(self) -> int:
        """The number of answers that are right or carried."""
        return sum(answer.is_credited for answer in self.answers)

    @property
    def mistakes(self) -> list[str]:
        """The distinct mistakes of the answers whose verdict is "mistake"."""
        grades = [answer.entry for answer in self.answers if answer.verdict == "mistake"]
        mistakes = (grade.mistake for grade in grades if isinstance(grade, Grade))
        return list(dict.fromkeys(filter(None, mistakes)))


@dataclass(frozen=True)
class MarkedClass:
    """The marks of a class, with what could not be marked."""

    title: str
    students: tuple[StudentMarks, ...]
    issues: tuple[RowIssue, ...]
    notes: tuple[str, ...]

    def list_questions(self) -> list[str]:
        """Return the names of the answers that any student was asked for, in column order."""
        targets = (*(mark.target for mark in student.answers) for student in self.students)
        return list(dict.fromkeys(map(str, targets)))

    def count_mistakes(self) -> dict[str, int]:
        """Return the number of students who made each mistake, the commonest first."""
        return dict(Counter(*student.mistakes for student in self.students).most_common())


def parse_variant_number(text: str) -> int | None:
    """Return the number in "17" or "Variant 17", or None for other text."""
    return int(match[1]) if (match := _VARIANT_NUMBER.fullmatch(text)) else None


class _SheetMarker:
    """Marks rows against one sheet. Students who typed the same cells share one grading."""

    def __init__(self, sheet: Sheet, number: int | None, table: AnswerTable) -> None:
        self.sheet, self.resolver = sheet, ColumnResolver(sheet, table.headers)
        self._number, self._quiz_columns = number, table.quiz_columns
        self.targets_by_column = {
            column: targets
            for column, header in enumerate(table.headers)
            if find_variant_in_text(header) in ("", str(number))
            and (targets := self._resolve_column(column, header))
        }
        if len({*targets for targets in self.targets_by_column.values()}) > MAX_ANSWER_COUNT:
            raise InputError(f"At most {MAX_ANSWER_COUNT} answers a student can be marked.")
        self._marks_by_cells: dict[tuple[tuple[int, Cell], ...], tuple[AnswerMark, ...]] = {}

    def _resolve_column(self, column: int, header: str) -> tuple[Target, ...]:
        if column in self._quiz_columns and self.sheet.variant:
            return tuple(target for target, _ in self.resolver.quiz_boxes)
        return self.resolver.resolve_header(header)

    def mark_row(self, row: StudentRow) -> tuple[AnswerMark, ...]:
        """Return the mark of each answer to this sheet that `row` holds or leaves blank."""
        variant_text = str(self._number) if row.drawn_variants else ""
        cells = tuple(
            (column, row.cells[column])
            for column in self.targets_by_column
            if row.cells[column].variant_text == variant_text
        )
        if cells not in self._marks_by_cells:
            responses = list(self._iter_responses(cells))
            marks = self._mark_responses(responses)
            padded_responses = [
                (target, _restore_trailing_zeros(cell) if mark.verdict == "coarse" else cell, error)
                for (target, cell, error), mark in zip(responses, marks, strict=True)
            ]
            if padded_responses != responses:
                marks = max(marks, self._mark_responses(padded_responses), key=_count_credited)
            self._marks_by_cells[cells] = marks
        return self._marks_by_cells[cells]

    def _iter_responses(
        self, cells: Sequence[tuple[int, Cell]]
    ) -> Iterator[tuple[Target, Cell, str]]:
        """Yield each target with its text, and the error if its cell is not a list that fits."""
        for column, cell in cells:
            targets = self.targets_by_column[column]
            try:
                named = targets[1:] and match_named_responses(self.sheet.result, targets, cell.text)
                texts, reason = named or split_responses(cell.text, len(targets)), ""
            except InputError as error:
                texts, reason = [cell.text] * len(targets), str(error)
            for target, text in zip(targets, texts, strict=True):
                yield target, cell._replace(text=text), reason

    def _mark_responses(
        self, responses: Sequence[tuple[Target, Cell, str]]
    ) -> tuple[AnswerMark, ...]:
        result, marks = self.sheet.result, {}
        entries: dict[int, Entry] = {}
        for index, (target, (text, *_), reason) in enumerate(responses):
            if is_blank(text):
                marks[index] = AnswerMark(target, "", "blank")
            elif reason:
                entries[index] = UnparsedAnswer(f"{target} = {text}", reason)
            elif isinstance(target, KeyedAnswer):
                marks[index] = _mark_keyed_answer(target, text)
            elif PARENTHESIZED_NUMBER.fullmatch(text):
                entries[index] = UnparsedAnswer(f"{target} = {text}", _AMBIGUOUS_SIGN_REASON)
            else:
                entries[index] = parse_response(result, target, text)
        grades = grade_entries(result, list(entries.values()))
        for index, grade in zip(entries, grades, strict=True):
            target, cell, _ = responses[index]
            verdict = grade.verdict if isinstance(grade, Grade) else "unreadable"
            marks[index] = AnswerMark(target, cell.text, verdict, grade)
        return tuple(marks[index] for index in range(len(responses)))


def _count_credited(marks: Sequence[AnswerMark]) -> int:
    return sum(mark.is_credited for mark in marks)


def _restore_trailing_zeros(cell: Cell) -> Cell:
    """Return a workbook's 2.5 as the 2.50 that may have been typed, and other cells unchanged."""
    if not cell.is_stored_number or not re.fullmatch(r"-?\d+(?:\.\d+)?", cell.text):
        return cell
    number = Decimal(cell.text)
    decimal_count = MIN_SIGNIFICANT_DIGITS - 1 - number.adjusted()
    is_short = decimal_count > len(cell.text.partition(".")[2])
    return cell._replace(text=f"{number:.{decimal_count}f}") if is_short else cell


def _mark_keyed_answer(target: KeyedAnswer, text: str) -> AnswerMark:
    try:
        return AnswerMark(target, text, "right" if target.is_correct(text) else "unexplained")
    except InputError as error:
        unparsed = UnparsedAnswer(f"{target} = {text}", str(error))
        return AnswerMark(target, text, "unreadable", unparsed)


def _iter_unreadable_issues(student: StudentMarks) -> Iterator[RowIssue]:
    for mark in student.answers:
        if isinstance(mark.entry, UnparsedAnswer):
            text, cause = truncate_text(mark.text, 40), mark.entry.reason.splitlines()[0]
            reason = f"“{text}” for {mark.target} is unreadable, and scores 0. {cause}"
            yield RowIssue(student.row.row_number, student.row.id, "unreadable-answer", reason)


def mark_class(
    table: AnswerTable,
    sheets: Mapping[int | None, Sheet],
    list_variant_texts: Callable[[StudentRow], list[str]] | None,
    progress: ProgressCallback | None = None,
) -> MarkedClass:
    """Return the marks of `table`. Without `list_variant_texts`, all rows have `sheets[None]`."""
    markers = {number: _SheetMarker(sheet, number, table) for number, sheet in sheets.items()}
    notes = [*table.notes, *_describe_unused_columns(table, list(markers.values()))]
    is_mixed = len({sheet.variant and sheet.variant.kind for sheet in sheets.values()}) > 1
    students: dict[str, StudentMarks] = {}
    issues = list(table.issues)
    for row_index, row in enumerate(table.rows):
        if progress:
            progress(row_index, len(table.rows))
        variant_texts = list_variant_texts(row) if list_variant_texts else [""]
        numbers = list(map(parse_variant_number, variant_texts))
        if unknown := [text for text in variant_texts if parse_variant_number(text) not in markers]:
            template = "there is no variant “{}”" if unknown[0] else table.missing_variant_reason
            reason = f"{template.format(truncate_text(unknown[0], 40))}, so it is not marked."
            issues.append(RowIssue(row.row_number, row.id, "unknown-variant", reason))
            continue
        marks = tuple(*markers[number].mark_row(row) for number in numbers)
        if is_mixed and not row.drawn_variants:  # a blank may be in a column for another kind
            resolver = markers[numbers[0]].resolver
            asked = {*resolver.targets, *(target for target, _ in resolver.quiz_boxes)}
            marks = tuple(mark for mark in marks if mark.text or mark.target in asked)
        student = StudentMarks(row, None if numbers[1:] else numbers[0], marks)
        if (first := students.setdefault(row.id.casefold(), student)) is student:
            issues += _iter_unreadable_issues(student)
        else:
            students[row.id.casefold()] = first._replace(repeats=(*first.repeats, student))
            reason = (
                f"it repeats the student of row {first.row.row_number}, which is the one that "
                f"counts. This row would score {student.score}."
            )
            issues.append(RowIssue(row.row_number, row.id, "repeated-student", reason))
    issues.sort(key=lambda issue: issue.row_number)
    if not students:
        raise InputError(f"No row of {table.source} can be marked. {issues[0] if issues else ''}")
    verdicts = Counter(*(mark.verdict for mark in item.answers) for item in students.values())
    if list_variant_texts and verdicts["unexplained"] > max(5, 5 * verdicts["right"]):
        notes.append(_MISMATCH_NOTE)
    title = next(iter(sheets.values())).result.prepared.problem.title or ""
    return MarkedClass(title, tuple(students.values()), tuple(issues), tuple(notes))


def _describe_unused_columns(table: AnswerTable, markers: Sequence[_SheetMarker]) -> list[str]:
    """Return a note on the columns that hold no answer. Raise InputError if none holds one."""
    used_columns = {*marker.targets_by_column for marker in markers}
    unused_headers = [
        f"“{truncate_text(header, 40)}”"
        for column, header in enumerate(table.headers)
        if column not in used_columns and any(row.cells[column].text for row in table.rows)
    ]
    if markers and not used_columns:
        raise InputError(
            f"No column of {table.source} names an answer. Use headers such as cost@0, or say "
            'what the columns hold, in order: --questions "cost@0,theta1@1".'
        )
    note = (
        "These columns are not marked, as they name no number of the problem: {headers}. "
        "--questions says what each column holds."
    )
    return [note.format(headers=format_truncated_list(unused_headers, 6))] if unused_headers else []
