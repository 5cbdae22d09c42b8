"""Copies of a problem or of lessons that hold only the data that clients may see."""

import os
import re
from collections.abc import Iterable, Iterator
from copy import replace
from pathlib import Path
from typing import Any

import msgspec

from explainer.api.problem_export import embed_table
from explainer.course.catalog import LessonEntry, find_next_lesson, read_lesson_text
from explainer.course.lesson import Lesson, ShowDirective
from explainer.course.markdown_renderer import list_picture_paths
from explainer.course.parser import load_lesson
from explainer.course.problem_blocks import build_problem
from explainer.data.csv_writer import format_csv
from explainer.data.table import Table
from explainer.dataset.features import list_input_columns
from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.pipeline.branching import attach_table
from explainer.pipeline.prepare import prepare_problem
from explainer.prepared_problem import PreparedProblem
from explainer.problem.examples import LESSONS_DIRECTORY, load_examples
from explainer.problem.options import TABLE_KEYS, get_nondefault_options
from explainer.problem.problem_file import read_problem
from explainer.problem.schema import Problem

_CELL_REFERENCE = re.compile(r"\b(?:cell|new)\.(?:`([^`]+)`|(\w+))")


def redact_problem(prepared: PreparedProblem, extra_columns: Iterable[str] = ()) -> PreparedProblem:
    """Return `prepared` rebuilt from only the columns that it uses and `extra_columns`.

    The reader's notes, which quote skipped text, and the keys that describe the file are dropped.
    """
    if (table := prepared.table) is None:
        return prepared
    name_index = NameIndex(column.name for column in table.columns)
    names = {*list_input_columns(prepared.model.inputs), *prepared.model.targets.values()}
    names.update(filter(None, map(name_index.find, extra_columns)))
    columns = tuple(replace(column, notes=()) for column in table.columns if column.name in names)
    redacted = Table(
        table.source, columns, table.line_numbers, format_description="the columns that are served"
    )
    keys: dict[str, Any] = dict.fromkeys(TABLE_KEYS)
    if prepared.problem.data is None:
        keys["table"] = format_csv(redacted)
    else:
        keys["data"] = os.path.basename(prepared.problem.data)
    return prepare_problem(replace(prepared.problem, **keys), redacted)


def redact_lessons(first_lesson: LessonEntry) -> tuple[dict[str, bytes], list[PreparedProblem]]:
    """Return redacted files of `first_lesson` and its successors, and their prepared problems.

    The files are by relative path. Each problem block refers to a problem file among them.
    """
    files: dict[str, str] = {}
    pictures: dict[str, bytes] = {}
    prepared_problems: list[PreparedProblem] = []
    entry: LessonEntry | None = first_lesson
    while entry:
        lesson = load_lesson(entry)
        lines = read_lesson_text(entry.path).split("\n")
        named_columns = [*_iter_named_columns(lesson)]
        for name, block in lesson.problems.items():
            directory = f"problem-{len(prepared_problems)}"
            problem = build_problem(lesson, name)
            with block.source.locate_errors():
                prepared = prepare_problem(problem)
                if _has_bundled_data(problem) or prepared.table is None:
                    files[f"{directory}/problem.toml"] = _format_problem(problem)
                else:
                    prepared = redact_problem(prepared, named_columns)
                    files |= _build_problem_files(prepared, directory)
            prepared_problems.append(prepared)
            start_index, line_count = block.source.line - 1, block.source.text.count("\n")
            fence = lines[start_index - 1].partition("problem")[0]
            lines[start_index - 1] = f"{fence}problem {name} from {directory}/problem.toml"
            # Blank lines preserve the line numbers of the rest of the lesson.
            lines[start_index : start_index + line_count] = [""] * line_count
        files[entry.path.name] = "\n".join(lines)
        pictures |= _read_pictures(lesson)
        entry = find_next_lesson(entry)
    contents = {name: text.encode(errors="replace") for name, text in files.items()}
    return contents | pictures, prepared_problems


def _read_pictures(lesson: Lesson) -> dict[str, bytes]:
    """Return the picture files that `lesson` displays, by relative path."""
    directory = os.path.realpath(lesson.entry.path.parent)
    return {
        os.path.relpath(path, directory): Path(path).read_bytes()
        for path in list_picture_paths(lesson)
    }


def _iter_named_columns(lesson: Lesson) -> Iterator[str]:
    """Yield the column names that `lesson` displays, as in `Show: table town`."""
    for page in lesson.pages:
        for item in (*page.body, page.question and page.question.watch):
            if isinstance(item, ShowDirective) and item.kind in ("table", "scatter"):
                yield from item.arguments
        if (question := page.question) and question.change and question.solution:
            yield from re.findall(r"\w+", question.solution.text)
    for quoted, bare in _CELL_REFERENCE.findall(read_lesson_text(lesson.entry.path)):
        yield quoted or bare


def _has_bundled_data(problem: Problem) -> bool:
    if problem.table is None:
        return problem.data is not None and Path(problem.data).resolve().is_relative_to(
            LESSONS_DIRECTORY.resolve()
        )
    return any(
        problem.table == read_problem(example.path).table for example in load_examples().values()
    )


def _format_problem(problem: Problem) -> str:
    """Return `problem` as TOML with `data` verbatim, not made relative as in a saved file."""
    return msgspec.toml.encode(get_nondefault_options(problem)).decode()


def _build_problem_files(prepared: PreparedProblem, directory: str) -> dict[str, str]:
    assert prepared.table is not None
    try:
        problem = embed_table(attach_table(prepared.problem, prepared.table), prepared)
    except InputError:
        raise InputError(
            f"The columns that are used from {prepared.table.source} change when "
            "they are copied for visitors. Save them as a plain CSV file, without empty rows."
        ) from None
    assert problem.table is not None
    data_name = f"{Path(prepared.table.source).stem}.csv"
    return {
        f"{directory}/{data_name}": problem.table,
        f"{directory}/problem.toml": _format_problem(replace(problem, table=None, data=data_name)),
    }
