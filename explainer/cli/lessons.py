"""`explainer lessons`."""

import json
import os
import sys
from pathlib import Path

import click

from explainer.cli.command import define_command
from explainer.course import catalog
from explainer.course.progress import open_progress
from explainer.errors import InputError
from explainer.printing.characters import sanitize_text, to_ascii
from explainer.problem.examples import LESSONS_DIRECTORY, load_examples
from explainer.text_format import format_count
lazy from explainer.course.validation import validate_lesson


@define_command("lessons", "lessons --format json", "lessons check", "lessons check my-course/")
@click.argument("arguments", nargs=-1, metavar="[check] [FOLDER]", type=click.Path(readable=False))
@click.option(
    "--format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="json is for programs to read.",
)
def lessons(arguments: tuple[str, ...], format: str) -> int:
    """List the lessons and the examples, or check lessons for errors.

    check loads each lesson, works out each number, answers each question and reaches each goal.
    It reports errors by file and line, and then ends with status 1.
    FOLDER holds your own lessons. It may also be a single lesson's file.
    """
    is_check = bool(arguments) and arguments[0].casefold() == "check"
    if len(locations := arguments[is_check:]) > 1:
        raise InputError("Name one directory or lesson, as in: explainer lessons check my-course")
    files = (
        _find_lesson_files(locations[0])
        if locations
        else catalog.list_lesson_files(LESSONS_DIRECTORY)
    )
    return (
        _check_lessons(files, format)
        if is_check
        else _list_lessons(files, format, is_custom_course=bool(locations))
    )


def _find_lesson_files(location: str) -> list[Path]:
    if os.path.isdir(path := os.path.expanduser(location)):
        return catalog.list_lesson_files(Path(path))
    if os.path.isfile(path):
        return [Path(path)]
    try:
        return [catalog.find_lesson(location).path]
    except InputError:
        raise InputError(
            f"There is no directory or lesson called {location}. "
            "Type: explainer lessons [FOLDER], or: explainer lessons check [FOLDER]"
        ) from None


def _check_lessons(files: list[Path], format: str) -> int:
    diagnostics = [*validate_lesson(path) for path in files]
    if format == "json":
        records = [
            {"file": str(diagnostic.path), "line": diagnostic.line, "message": diagnostic.message}
            for diagnostic in diagnostics
        ]
        print(json.dumps({"lessons": len(files), "faults": records}, indent=2))
    else:
        summary = format_count(len(diagnostics), "fault") if diagnostics else "no faults"
        _print_sanitized(
            *map(str, diagnostics), f"Checked {format_count(len(files), 'lesson')}: {summary}."
        )
    return int(bool(diagnostics))


def _list_lessons(files: list[Path], format: str, is_custom_course: bool) -> int:
    entries, progress = [catalog.read_lesson_entry(path) for path in files], open_progress()
    for warning in progress.pop_warnings():
        click.echo(sanitize_text(warning), err=True)
    if format == "json":
        records = [
            {
                "name": entry.name,
                "number": entry.number,
                "title": entry.title,
                "summary": entry.summary,
                "questions": entry.question_count,
            }
            for entry in entries
        ]
        print(json.dumps({"lessons": records, "examples": list(load_examples())}, indent=2))
        return 0
    labels = [str(entry.path) if is_custom_course else entry.name for entry in entries]
    label_width, title_width = max(map(len, labels)), max(len(entry.title) for entry in entries)
    _print_sanitized(
        f"Lessons (open one with: explainer learn {'FILE' if is_custom_course else 'NAME'})"
    )
    for label, entry in zip(labels, entries, strict=True):
        status = (
            "done" if progress.is_complete(entry) else "begun" if progress.get(entry).page else ""
        )
        count, noun = format_count(entry.question_count, "question").split()
        _print_sanitized(
            f"  {entry.number or '':>2}  {label:<{label_width}}  {entry.title:<{title_width}}  "
            f"{count:>2} {noun:<9}  {status}".rstrip()
        )
    if not is_custom_course:
        _print_sanitized("", "Examples (open one with: explainer walk NAME)")
        examples = load_examples()
        name_width = max(map(len, examples))
        for name, description, _ in examples.values():
            _print_sanitized(f"  {name:<{name_width}}  {description}")
    return 0


def _print_sanitized(*texts: str) -> None:
    """Print `texts` without control characters, because they may quote lesson files."""
    text = "\n".join(sanitize_text(line) for text in texts for line in text.split("\n"))
    print(text if sys.stdout.encoding.lower().startswith("utf") else to_ascii(text))
