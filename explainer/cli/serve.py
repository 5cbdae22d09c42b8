"""`explainer serve`."""

import functools
import math
import os

import click

from explainer.cli.command import SectionOption, define_command
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.cli.screen_options import add_screen_options
from explainer.client_limits import DEFAULT_CLIENT_LIMITS, ClientLimits
from explainer.course.catalog import LessonEntry, find_lesson
from explainer.errors import InputError
from explainer.problem.problem_file import find_problem_file
from explainer.tui.server.server_config import LESSON_DIRECTORY, ServedContent
from explainer.tui.settings import Settings
lazy from explainer.pipeline.prepare import (
    count_largest_array,
    count_requested_steps,
    prepare_problem,
)
lazy from explainer.prepared_problem import PreparedProblem
lazy from explainer.tui.server.http_server import ServerOptions, run_server
lazy from explainer.tui.server.redaction import redact_lessons, redact_problem

_make_option = functools.partial(
    click.option, cls=SectionOption, section="The server", show_default=True
)


@define_command("serve", "serve houses --present", "serve 3 --host 0.0.0.0 --visitors 60")
@_make_option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. With 0.0.0.0, others on your network can join.",
)
@_make_option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="The port. 0 takes any free one.",
)
@_make_option(
    "--visitors",
    type=click.IntRange(1, 500),
    default=40,
    metavar="N",
    help="How many can visit at once.",
)
@_make_option(
    "--public-url",
    metavar="URL",
    help="The address that the class opens, if it is a proxy's or a host name.",
)
@_make_option(
    "--idle-timeout",
    type=click.FloatRange(0, 10_000, min_open=True),
    default=60,
    metavar="MINUTES",
    help="End a visit after this long without a key or a click.",
)
@add_screen_options
@add_problem_options(metavar="[PROBLEM or LESSON]")
def serve(
    arguments: ProblemArguments,
    settings: Settings,
    host: str,
    port: int,
    visitors: int,
    public_url: str | None,
    idle_timeout: float,
) -> None:
    """Offer the course, one lesson or one problem in a browser.

    Each visitor has a state of their own, and sees only the columns that the problem uses.
    None can read, list or write this computer's files.
    """
    if not host.strip():
        raise InputError("--host needs an address. To let others join, use: --host 0.0.0.0")
    if math.isnan(idle_timeout):
        raise InputError("--idle-timeout needs a number of minutes, such as 60.")
    content, notes = _build_served_content(arguments, settings)
    run_server(
        content, ServerOptions(host.strip(), port, public_url, visitors, idle_timeout), notes
    )


def _build_served_content(
    arguments: ProblemArguments, settings: Settings
) -> tuple[ServedContent, list[str]]:
    """Return the content to serve and notes for the teacher; validate it before clients join."""
    if arguments.source is None and not arguments.overrides:
        return ServedContent(settings), []
    if arguments.source and (lesson := _resolve_lesson(arguments.source)):
        if arguments.overrides:
            raise InputError(
                f"A lesson sets its own problem. Leave out --{next(iter(arguments.overrides))}."
            )
        if lesson.is_bundled:
            return ServedContent(settings, lesson=lesson), []
        files, prepared_problems = redact_lessons(lesson)
        lesson = lesson._replace(path=LESSON_DIRECTORY / lesson.path.name)
        content = ServedContent(
            settings, lesson=lesson, lesson_files=files, limits=_compute_limits(prepared_problems)
        )
        return content, _describe_columns(prepared_problems)

    original = prepare_problem(arguments.load_trainable())
    prepared = redact_problem(original)
    content = ServedContent(
        settings, prepared.problem, prepared.table, limits=_compute_limits([prepared])
    )
    withheld_notes = [note for note in original.data_notes if note not in prepared.data_notes]
    return content, [*withheld_notes, *_describe_columns([prepared])]


def _compute_limits(prepared_problems: list[PreparedProblem]) -> ClientLimits:
    """Return the default limits, raised where the teacher's own problems exceed them."""
    limits = dict(DEFAULT_CLIENT_LIMITS)
    for prepared in prepared_problems:
        column_count = len(prepared.table.columns) if prepared.table else 0
        required: ClientLimits = {
            "columns": column_count,
            "cells": column_count * (len(prepared.table or ()) + 1),  # including the header row
            "parameters": prepared.model.layout.size,
            "array entries": count_largest_array(prepared.model, len(prepared.table or ())),
            "steps": count_requested_steps(prepared.problem, len(prepared.train or ())),
        }
        limits = {resource: max(limit, required[resource]) for resource, limit in limits.items()}
    return limits


def _describe_columns(prepared_problems: list[PreparedProblem]) -> list[str]:
    notes = []
    for table in filter(None, (prepared.table for prepared in prepared_problems)):
        column_names = ", ".join(column.name for column in table.columns)
        notes.append(f"Of {table.source}, visitors see these columns: {column_names}.")
    return list(dict.fromkeys(notes))


def _resolve_lesson(source: str) -> LessonEntry | None:
    """Return the lesson named by `source`, or None if `source` names a problem."""
    if source.lower().endswith(".md") or source.isdigit() or os.path.isdir(source):
        lesson = find_lesson(source)
    else:
        try:
            find_problem_file(source)
            return None
        except InputError as problem_error:
            try:
                lesson = find_lesson(source)
            except InputError:
                raise InputError(
                    f"{problem_error} For the lessons, run: explainer lessons"
                ) from None
    return lesson._replace(path=lesson.path.absolute())
