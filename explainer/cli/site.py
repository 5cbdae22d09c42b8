"""`explainer site`."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from explainer.cli.command import define_command
from explainer.course.catalog import find_lesson, list_lesson_files
from explainer.errors import InputError
from explainer.printing.characters import sanitize_text
from explainer.problem.problem_file import find_problem_file
from explainer.text_format import format_count
lazy from explainer.course.site.builder import INDEX_NAME, Site
lazy from explainer.course.site.output_directory import write_site


@define_command("site -o course", 'site my-lessons/ week3.toml -o public --title "ML 101"')
@click.argument("locations", nargs=-1, metavar="[LESSONS]...", type=click.Path(readable=False))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(readable=False),
    metavar="DIRECTORY",
    help="Where to write the pages. Other files in it are left alone.",
)
@click.option("--title", metavar="TEXT", help="The heading of index.html.")
@click.option(
    "--format",
    type=click.Choice(["text", "html", "json"], case_sensitive=False),
    default="text",
    help="The pages are always HTML. json lists them, for programs to read.",
)
def site(locations: tuple[str, ...], output: str, title: str | None, format: str) -> None:
    """Write the course as web pages that need no server, and work on a phone.

    LESSONS are directories of lessons, lesson files, problem files, or the names of lessons and
    examples. With none, it is the whole course.
    """
    if output.strip() in ("", "-"):
        raise InputError("A site is several files. Name a directory for them: -o course")
    directory = Path(os.path.expanduser(output))
    sources = dict.fromkeys([*_iter_source_paths(location) for location in locations])
    pages = Site([*sources], title=title)
    write_site(directory, pages)
    if format == "json":
        records = [{"file": link.url, "title": link.title} for link in pages.links.values()]
        print(json.dumps({"index": str(directory / INDEX_NAME), "pages": records}, indent=2))
    else:
        count = format_count(len(pages), "page")
        click.echo(sanitize_text(f"Wrote {count}. Open {directory / INDEX_NAME}"))


def _iter_source_paths(location: str) -> Iterator[Path]:
    """Yield the lesson files or problem files that `location` names."""
    path = Path(os.path.expanduser(location))
    if location.strip() and path.is_dir():
        yield from _list_directory_sources(path)
    elif path.is_file():
        if path.suffix.lower() not in (".md", ".toml"):
            raise InputError(f"{path} is neither a lesson (.md) nor a problem file (.toml).")
        yield path
    else:
        yield _find_named_source(location)


def _find_named_source(name: str) -> Path:
    with suppress(InputError):
        return find_lesson(name).path
    with suppress(InputError):
        if path := find_problem_file(name):
            return path
    raise InputError(
        f"There is no directory, file, lesson or example called {name}. "
        "For the lessons and examples, run: explainer lessons"
    )


def _list_directory_sources(directory: Path) -> list[Path]:
    """Return the lessons in `directory`, or else its problem files."""
    problem_paths = sorted(directory.glob("[!.]*.toml", case_sensitive=False))
    try:
        lesson_paths = list_lesson_files(directory)
    except InputError:
        if problem_paths:
            return problem_paths
        raise
    if problem_paths:  # they may be a lesson's data, or homework whose page would solve it
        message = f"The problem files in {directory} get no page unless you name them."
        click.echo(sanitize_text(message), err=True)
    return lesson_paths
