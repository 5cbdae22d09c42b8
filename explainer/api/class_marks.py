"""The API object for the marks of a whole class."""

import os
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from explainer.api.renderable import Renderable
from explainer.data.table import ProgressCallback
from explainer.document import Style
from explainer.errors import InputError
from explainer.files import check_no_overwrite, write_atomically
from explainer.numeric.parallel import limit_blas_threads
from explainer.problem.schema import Problem
from explainer.rendering import formats
from explainer.rendering.options import PrintOptions
from explainer.reports.sections import check_sections
from explainer.text_format import format_count
from explainer.tutor.classroom import feedback_pages, gradebook, summary
from explainer.tutor.classroom.answer_table import load_answer_table
from explainer.tutor.classroom.marking import MarkedClass, StudentMarks
from explainer.tutor.classroom.sheet_selection import (
    SheetOptions,
    apply_roster,
    mark_table,
    rename_columns,
)
from explainer.tutor.worksheets.roster import list_file_stems

_GRADEBOOK_ENCODERS = {"csv": gradebook.encode_csv, "xlsx": gradebook.encode_xlsx}


class StudentScore(NamedTuple):
    """One student's result. `verdicts` has the verdict of each answer, by question."""

    id: str
    score: int
    verdicts: dict[str, str]


class ClassMarks(Renderable):
    """A marked class. Save it as .csv or .xlsx for a gradebook, or as a page for its summary."""

    def __init__(self, marked: MarkedClass, source_paths: Iterable[str] = ()) -> None:
        super().__init__(
            lambda style: summary.build_summary_document(marked, style, style.detail == "full"),
            partial(_serialize_class, marked),
            source_paths=source_paths,
            section_names=summary.SUMMARY_SECTIONS,
        )
        self._marked = marked

    @classmethod
    @limit_blas_threads()
    def from_file(
        cls,
        problem: Problem,
        path: str | os.PathLike[str],
        options: SheetOptions,
        source_paths: Iterable[str] = (),
        *,
        questions: str | Sequence[str] | None = None,
        sheet_name: str | None = None,
        roster: str | os.PathLike[str] | None = None,
        style: Style | None = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Return the marks of the answers in the spreadsheet `path`."""
        if not isinstance(path, str | os.PathLike):
            raise InputError("answers must be the path of a CSV file or a workbook.")
        table = load_answer_table(os.fspath(path), sheet_name)
        table = table if questions is None else rename_columns(table, questions)
        if roster is not None:
            table = apply_roster(table, os.fspath(roster), options.variant_count)
            source_paths = [*source_paths, os.path.expanduser(roster)]
        marked = mark_table(problem, table, options, style or Style(), progress)
        return cls(marked, [*source_paths, os.path.expanduser(path)])

    @property
    def students(self) -> list[StudentScore]:
        """The result of each student, in the table's order."""
        return [
            StudentScore(
                student.row.id,
                student.score,
                {str(mark.target): mark.verdict for mark in student.answers},
            )
            for student in self._marked.students
        ]

    @property
    def mistakes(self) -> dict[str, int]:
        """The number of students who made each mistake, the commonest first."""
        return self._marked.count_mistakes()

    @property
    def warnings(self) -> list[str]:
        """A sentence for each row, answer or column that could not be marked."""
        return [*map(str, self._marked.issues), *self._marked.notes]

    @property
    def formats(self) -> tuple[str, ...]:
        """The names of the supported output formats."""
        return (*super().formats, *_GRADEBOOK_ENCODERS)

    def save(self, path: str | os.PathLike[str], format: str | None = None, **options: Any) -> None:
        """Write the marks to a .csv or .xlsx `path`, or the summary as `Renderable.save` does."""
        suffix = Path(path).suffix.lower().lstrip(".")
        super().save(path, format or (suffix if suffix in _GRADEBOOK_ENCODERS else None), **options)

    def render(self, format: str, style: Style, options: PrintOptions) -> bytes:
        """Return the marks encoded in `format`."""
        if format in _GRADEBOOK_ENCODERS:
            return _GRADEBOOK_ENCODERS[format](self._marked)
        if format == "text":  # on a terminal, the marks themselves are expected too
            check_sections(style, self.section_names)
            document = summary.build_summary_document(self._marked, style, lists_students=True)
            return formats.render_document(document, format, options)
        return super().render(format, style, options)

    def save_feedback(self, directory: str | os.PathLike[str], format: str = "html") -> list[Path]:
        """Write a page for each student into `directory`, and return the paths."""
        return self.write_feedback(Path(directory).expanduser(), format, Style(), PrintOptions())

    @limit_blas_threads()
    def write_feedback(
        self,
        directory: Path,
        format: str,
        style: Style,
        options: PrintOptions,
        progress: ProgressCallback | None = None,
    ) -> list[Path]:
        """Write each student's page in `format`, creating `directory`, and return the paths."""
        if format not in formats.DOCUMENT_FORMATS:
            choices = ", ".join(formats.DOCUMENT_FORMATS)
            raise InputError(f"Feedback has no format {format}. Choose from {choices}.")
        suffix = next(key for key, name in formats.FORMATS_BY_SUFFIX.items() if name == format)
        students = self._marked.students
        stems = list_file_stems([student.row.id for student in students])
        paths = [directory / (stem + suffix) for stem in stems]
        for path in paths:
            check_no_overwrite(path, self.source_paths)
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create the directory {directory}: {error.strerror}."
            ) from None
        for index, (student, path) in enumerate(zip(students, paths, strict=True)):
            document = feedback_pages.build_feedback_document(student, self._marked.title, style)
            write_atomically(path, formats.render_document(document, format, options))
            if progress:
                progress(index + 1, len(paths))
        return paths

    def __repr__(self) -> str:
        return f"<ClassMarks of {format_count(len(self._marked.students), 'student')}>"


def _serialize_class(marked: MarkedClass, style: Style) -> dict[str, Any]:
    serialize_answers = cache(partial(feedback_pages.serialize_answers, style=style))

    def serialize_student(student: StudentMarks) -> dict[str, Any]:
        return {
            "id": student.row.id,
            "name": student.row.name or None,
            "row": student.row.row_number,
            "variant": student.variant_number,
            "score": student.score,
            "answers": serialize_answers(student.answers),
        } | ({"repeats": list(map(serialize_student, student.repeats))} if student.repeats else {})

    return {
        "students": list(map(serialize_student, marked.students)),
        "mistakes": marked.count_mistakes(),
        "questions": dict(summary.count_verdicts(marked)),
        "problems": [
            {
                "row": issue.row_number,
                "id": issue.student_id,
                "kind": issue.kind,
                "message": str(issue),
            }
            for issue in marked.issues
        ],
        "notes": marked.notes,
    }
