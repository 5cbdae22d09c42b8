"""`explainer worksheet`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from explainer.api.renderable import Renderable
from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, build_output_decorator
from explainer.cli.problem_options import ProblemArguments
from explainer.cli.progress_bar import show_progress_bar
from explainer.cli.worksheet_options import (
    WorksheetOptions,
    add_worksheet_options,
    add_worksheet_problem_options,
)
from explainer.document import Document, Style
from explainer.errors import InputError
from explainer.rendering.formats import DOCUMENT_FORMATS, infer_format
lazy from explainer.api import quiz_export
lazy from explainer.tutor.quizzes.self_marking import build_self_marking_document
lazy from explainer.tutor.worksheets import documents, roster
lazy from explainer.tutor.worksheets.variant_generation import generate_variants

_QUIZ_FORMATS = {".xml": "moodle", ".zip": "qti"}
_NAME_FIELD = "{name}"


@define_command(
    "worksheet --kind update --variants 30 --seed 7 -o sheets.pdf --key key.pdf",
    "worksheet --kind mixed -o revision.pdf --key revision-key.pdf",
    "worksheet homework.toml --variants 12 -o sheets.pdf --key key.pdf",
    "worksheet homework.toml --roster class.csv -o sheets.pdf --key key.pdf",
    "worksheet homework.toml --variants 30 --format moodle -o quiz.xml",
)
@add_worksheet_options
@click.option(
    "--key",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Write the answers, the working and the wrong answers to expect to this file.",
)
@click.option(
    "--roster",
    "roster_path",
    metavar="FILE",
    help="A list or spreadsheet of students, who each get a named sheet. With {name} in -o, each "
    "gets a file.",
)
@click.option(
    "--self-marking",
    is_flag=True,
    help="An HTML page that takes answers and marks them. It holds the answers.",
)
@build_output_decorator(_QUIZ_FORMATS)
@add_worksheet_problem_options
def worksheet(
    arguments: ProblemArguments,
    output: OutputOptions,
    worksheet_options: WorksheetOptions,
    key: str | None,
    roster_path: str | None,
    self_marking: bool,
) -> None:
    """Make exercise sheets to work by hand, each with other numbers, and their key.

    Without PROBLEM the problems are made up. With a problem file, a data file or an example, each
    sheet is a variant of it.
    """
    if self_marking and (output.format != "html" or output.fragment):
        raise InputError("--self-marking needs a whole HTML page, as in: -o sheet.html")
    kinds, seed, problem = worksheet_options.kinds, worksheet_options.seed, arguments.load()
    variant_count, students = worksheet_options.variant_count, []
    if output.format in _QUIZ_FORMATS.values() and output.style.sections:
        raise InputError("A quiz has every question of a sheet. Leave out --sections.")
    if roster_path is not None:
        if output.format in _QUIZ_FORMATS.values():
            raise InputError("A quiz draws each student's variant itself. Leave out --roster.")
        students = roster.assign_variants(roster.load_roster(roster_path), variant_count)
        variant_count = variant_count or max(student.variant for student in students)
    student_paths = _list_student_paths(output, students)
    sheet_outputs = [replace(output, path=path) for path in student_paths] or [output]
    key_outputs = [] if key is None else [_resolve_key_output(output, key, student_paths)]
    source_paths = [*arguments.get_source_paths(problem), *filter(None, [roster_path])]
    for destination in (*sheet_outputs, *key_outputs):
        destination.reject_overwrite(source_paths)

    with show_progress_bar("Making sheets") as progress:
        variants = generate_variants(problem, kinds, variant_count, seed, output.style, progress)
    section_names = dict.fromkeys(
        *documents.list_part_sections(part) for variant in variants for part in variant.parts
    )
    printed_variants = [documents.select_sections(variant, output.style) for variant in variants]

    def make_renderable(build_document: Callable[[Style], Document]) -> Renderable:
        return Renderable(
            build_document,
            lambda _: documents.serialize_worksheet(variants, students),
            lambda script: script.generate_variants_script([item.result for item in variants]),
            section_names=section_names,
        )

    def make_sheets(recipients: Sequence[roster.Student]) -> Renderable:
        if output.format in _QUIZ_FORMATS.values():
            return quiz_export.QuizExport(variants)
        if self_marking:
            return Renderable(partial(build_self_marking_document, variants, recipients))
        return make_renderable(
            lambda _: documents.build_sheets_document(printed_variants, recipients)
        )

    groups = [[student] for student in students] if student_paths else [students]
    key_renderable = make_renderable(
        lambda style: documents.build_key_document(printed_variants, style, seed, students)
    )
    _create_directories(student_paths)
    outputs = [*sheet_outputs, *key_outputs]
    renderables = [*map(make_sheets, groups), key_renderable][: len(outputs)]
    with (
        show_progress_bar("Writing") as progress,
        ThreadPoolExecutor(2 if output.path and outputs[-1].path else 1) as pool,
    ):
        for index, _ in enumerate(pool.map(OutputOptions.write, outputs, renderables), 1):
            if progress and student_paths:
                progress(index, len(outputs))


def _list_student_paths(output: OutputOptions, students: Sequence[roster.Student]) -> list[str]:
    """Return the path of each student's own file, or [] if -o has no {name}."""
    if output.path is None or _NAME_FIELD not in output.path:
        return []
    if not students:
        raise InputError(f"{_NAME_FIELD} in -o stands for a student's name. Add --roster FILE.")
    if output.format not in DOCUMENT_FORMATS:
        raise InputError(
            f"--format {output.format} holds the answers, so it is not for a student's own file."
        )
    stems = roster.list_file_stems([student.label for student in students])
    return [output.path.replace(_NAME_FIELD, stem) for stem in stems]


def _create_directories(file_paths: Sequence[str]) -> None:
    for directory in {Path(path).parent for path in file_paths}:
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = str(error.strerror).lower()
            raise InputError(f"Cannot create the directory {directory}: {reason}.") from None


def _resolve_key_output(
    output: OutputOptions, key_path: str, student_paths: Sequence[str]
) -> OutputOptions:
    """Return the output options for --key; validate both paths before anything is written."""
    if key_path == "-":
        if output.path is None:
            raise InputError("The sheets and the key cannot share the output. Name a file with -o.")
        return replace(output, path=None, format="text", slides=False)
    sheet_paths = student_paths or list(filter(None, [output.path]))
    if os.path.realpath(key_path) in map(os.path.realpath, sheet_paths):
        raise InputError(
            f"The key would overwrite the sheets in {key_path}. Give each its own name."
        )
    for path in map(Path, [key_path] if student_paths else [*sheet_paths, key_path]):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a directory. Add a file name.")
        if not path.parent.is_dir():
            raise InputError(
                f"Cannot write {path}: there is no directory {path.parent}. "
                "Create it, or choose another path."
            )
    format = "text" if output.format in _QUIZ_FORMATS.values() else output.format
    format = infer_format(key_path) if Path(key_path).suffix else format
    return replace(output, path=key_path, format=format, slides=output.slides and format == "pdf")
