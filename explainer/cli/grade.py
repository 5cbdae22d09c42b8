"""`explainer grade`."""

import os
from dataclasses import replace
from pathlib import Path

import click

from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, build_output_decorator
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.cli.progress_bar import show_progress_bar
from explainer.cli.worksheet_options import WorksheetOptions, add_worksheet_options
from explainer.errors import InputError
from explainer.problem.options import FIELDS
from explainer.rendering.formats import DOCUMENT_FORMATS, infer_format
lazy from explainer.api.class_marks import ClassMarks
lazy from explainer.tutor.classroom.sheet_selection import SheetOptions

_PATH_TYPE = click.Path(readable=False)


@define_command(
    "grade homework.toml --answers class.csv",
    "grade homework.toml --answers class.xlsx -o marks.csv --summary summary.pdf --feedback pages",
    "grade --kind update --seed 7 --variants 30 --answers class.csv -o marks.xlsx",
)
@click.option(
    "--answers",
    "answers_path",
    required=True,
    type=_PATH_TYPE,
    metavar="TABLE",
    help="A spreadsheet or the export of a form or an LMS: a row for each student, an id first, "
    "a column for each answer, and for a worksheet a column variant.",
)
@click.option("--answers-sheet", metavar="NAME", help="The sheet of a workbook that has them.")
@click.option(
    "--questions",
    metavar="QUANTITY,...",
    help="What the columns of answers hold, in order, if their headers do not say. - skips one.",
)
@click.option(
    "--summary",
    "summary_path",
    type=_PATH_TYPE,
    metavar="FILE",
    help="Also write the one-page summary to this file.",
)
@click.option(
    "--feedback",
    "feedback_directory",
    type=_PATH_TYPE,
    metavar="DIRECTORY",
    help="Also write a page for each student into this directory.",
)
@click.option(
    "--feedback-format",
    type=click.Choice(DOCUMENT_FORMATS, case_sensitive=False),
    default="html",
    metavar="FORMAT",
    help="The format of those pages: html (the default), pdf, text, markdown or latex.",
)
@click.option("--roster", metavar="FILE", help="The roster of the sheets, for each one's variant.")
@add_worksheet_options
@build_output_decorator({".csv": "csv", ".xlsx": "xlsx"})
@add_problem_options(*(key for key in FIELDS if key != "seed"))
def grade(
    arguments: ProblemArguments,
    output: OutputOptions,
    worksheet_options: WorksheetOptions,
    answers_path: str,
    answers_sheet: str | None,
    questions: str | None,
    roster: str | None,
    summary_path: str | None,
    feedback_directory: str | None,
    feedback_format: str,
) -> None:
    """Mark a whole class from a spreadsheet, with credit for follow-through.

    For a worksheet, give the PROBLEM, --kind, --seed and options that made it. With -o, a .csv or
    .xlsx file gets the marks, and any other the summary. A row that cannot be marked is reported,
    and the rest are marked.
    """
    problem = arguments.load()
    if answers_path == "-" and problem.data == "-":
        raise InputError("The data and the answers cannot both be piped in. Put one in a file.")
    outputs = [output]
    if summary_path is not None:
        if output.path and os.path.realpath(summary_path) == os.path.realpath(output.path):
            raise InputError(f"--summary and -o are both {summary_path}. Give each its own name.")
        outputs.append(replace(output, path=summary_path, format=infer_format(summary_path)))
    source_paths = [*arguments.get_source_paths(problem), os.path.expanduser(answers_path)]
    source_paths += filter(None, [roster])
    for destination in outputs:
        destination.reject_overwrite(source_paths)

    style = replace(output.style, sections=None)
    with show_progress_bar("Marking") as progress:
        marks = ClassMarks.from_file(
            problem,
            answers_path,
            SheetOptions(
                worksheet_options.kind,
                worksheet_options.variant_count,
                worksheet_options.explicit_seed,
            ),
            source_paths,
            questions=questions,
            sheet_name=answers_sheet,
            roster=roster,
            style=style,
            progress=progress,
        )
    if feedback_directory is not None:
        page_options = replace(output, path=feedback_directory, slides=False).print_options
        with show_progress_bar("Writing feedback") as progress:
            marks.write_feedback(
                Path(feedback_directory), feedback_format, style, page_options, progress
            )
    for destination in outputs:
        destination.write(marks)
    if output.path is not None or output.format not in ("text", "json"):  # those two list them
        for warning in marks.warnings:
            click.echo(warning, err=True)
