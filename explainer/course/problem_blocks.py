"""Conversion of a lesson's problem blocks to `Problem` objects."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from explainer.course.lesson import Lesson, LessonError, SourceSpan
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.problem.examples import load_examples
from explainer.problem.options import update_problem
from explainer.problem.problem_file import load_problem, parse_problem
from explainer.problem.schema import Problem


def build_problem(lesson: Lesson, name: str) -> Problem:
    """Return the problem of the block `name`, with its keys applied over its base."""
    (base, source), directory = lesson.problems[name], lesson.entry.path.parent
    names = list(lesson.problems)
    with source._replace(line=source.line - 1).locate_errors():
        if base in names[: names.index(name)]:
            problem = build_problem(lesson, base)
        else:
            problem = load_problem(
                base if base in load_examples() else directory / base if base else None
            )
    with _locate_key_errors(source):
        data = parse_problem(source.text, directory).data
        problem = update_problem(
            problem, msgspec.toml.decode(source.text) | ({"data": data} if data else {})
        )
        if problem.data == "-":
            raise InputError("A lesson's data cannot be standard input. Name a file.")
    return problem


def solve_problem_block(lesson: Lesson, name: str) -> TrainingResult:
    """Return the training result of the block `name`."""
    problem = build_problem(lesson, name)
    with _locate_key_errors(lesson.problems[name].source):
        return solve_problem(problem)


def list_lesson_sources(lesson: Lesson) -> list[str]:
    """Return the paths of the input files of `lesson`, which exports must not overwrite."""
    directory = lesson.entry.path.parent
    base_paths = [directory / block.base for block in lesson.problems.values()]
    data_paths = [build_problem(lesson, name).data for name in lesson.problems]
    return [str(path) for path in (lesson.entry.path, *base_paths, *data_paths) if path]


@contextmanager
def _locate_key_errors(source: SourceSpan) -> Iterator[None]:
    """Convert an InputError to a LessonError at the relevant line of `source`.

    That is the line whose number, key or value is in the message, or else the opening fence.
    """
    try:
        yield
    except LessonError:
        raise
    except InputError as error:
        message = str(error)
        if position := re.search(r" \(at line (\d+), column \d+\)", message):
            error_source = source._replace(line=source.line + int(position[1]) - 1)
            raise error_source.build_error(message.replace(position[0], "")) from None
        mentions = [
            (match.start(), line.line)
            for line in source.split_lines()
            if "=" in line.text
            for side in line.text.split("=", 1)
            if len(token := side.strip(" \"'")) > 1
            and (match := re.search(rf"(?<!\w){re.escape(token)}(?!\w)", message))
        ]
        line = min(mentions)[1] if mentions else source.line - 1
        raise source._replace(line=line).build_error(message) from None
