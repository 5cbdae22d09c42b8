"""The output options shared by the printing commands, and writing to the chosen destination."""

import functools
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args

import click

from explainer.api.renderable import Renderable
from explainer.cli.command import Decorator, SectionOption, apply_decorators
from explainer.cli.console import write_stdout
from explainer.cli.style_options import build_style_options
from explainer.document import Detail, Style
from explainer.errors import InputError
from explainer.files import check_no_overwrite
from explainer.rendering.formats import FORMATS_BY_SUFFIX, infer_format
from explainer.rendering.options import Paper, PrintOptions
from explainer.reports.sections import SECTION_DESCRIPTIONS, parse_sections
from explainer.text_format import format_list

_MAX_TEXT_WIDTH = 120  # prose is hard to read in longer lines
_ARCHIVE_FORMATS = ("xlsx", "qti")


@dataclass(frozen=True)
class OutputOptions:
    """The output destination, format and style. Each field is a click parameter name."""

    format: str
    path: str | None
    detail: Detail
    digits: int
    exact: bool
    slides: bool
    paper: Paper
    fragment: bool
    ascii: bool
    width: int | None
    sections: frozenset[str] | None

    @property
    def style(self) -> Style:
        """The detail level, number format and selected sections."""
        return Style(self.detail, self.digits, self.exact, self.sections)

    @property
    def print_options(self) -> PrintOptions:
        """The renderer options, adapted to the encoding and width of stdout if `path` is None."""
        options = PrintOptions(
            paper=self.paper,
            slides=self.slides,
            fragment=self.fragment,
            detail=self.detail,
            ascii=self.ascii,
        )
        if self.path is None:
            supports_unicode = sys.stdout.encoding.lower().startswith("utf")
            options = replace(options, ascii=self.ascii or not supports_unicode)
        if self.path is None and sys.stdout.isatty():
            has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
            width = min(shutil.get_terminal_size().columns, _MAX_TEXT_WIDTH)
            options = replace(options, width=width, colour=has_colour)
        return replace(options, width=self.width or options.width)

    def reject_overwrite(self, source_paths: Iterable[str]) -> None:
        """Raise InputError if `path` is one of `source_paths`. Call it before computing."""
        if self.path is not None:
            check_no_overwrite(self.path, source_paths)

    def write(self, renderable: Renderable) -> None:
        """Write `renderable` to `path`, or to stdout if `path` is None."""
        if self.path is not None:
            renderable.write(self.path, self.format, self.style, self.print_options)
            if sys.stderr and sys.stderr.isatty():
                click.echo(f"Wrote {click.format_filename(self.path)}", err=True)
            return
        content = renderable.render(self.format, self.style, self.print_options)
        write_stdout(content, is_text_format=self.format == "text")


def _resolve_output(
    extra_formats: Mapping[str, str],
    format: str | None,
    path: str | None,
    slides: bool,
    **options: Any,
) -> OutputOptions:
    path = None if path == "-" else path
    if format is None and path is not None:
        format = extra_formats.get(Path(path).suffix.lower()) or infer_format(path)
    format = format or ("pdf" if slides else "text")
    if path is None and not sys.stdout:
        raise InputError("Standard output is closed. Name a file to write, with -o.")
    if path is None and format == "pdf" and sys.stdout.isatty():
        raise InputError("A PDF cannot be shown in a terminal. Name a file for it: -o notes.pdf")
    if path is None and format in _ARCHIVE_FORMATS and sys.stdout.isatty():
        raise InputError(f"--format {format} cannot be shown in a terminal. Name a file with -o.")
    return OutputOptions(format=format, path=path, slides=slides, **options)


def _build_choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


_make_option = functools.partial(click.option, cls=SectionOption, section="The printout")
_PATH_OPTION = _make_option(
    "-o",
    "--output",
    "path",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Write to this file. Its ending sets the format.",
)
_LAYOUT_OPTIONS = (
    *build_style_options(_make_option),
    _make_option(
        "--sections",
        metavar="NAME,...",
        callback=lambda context, parameter, value: parse_sections(value),
        help=f"Print only these: {', '.join(SECTION_DESCRIPTIONS)}.",
    ),
    _make_option("--slides", is_flag=True, help="A PDF with one idea a page."),
    _make_option(
        "--paper", type=_build_choice(*get_args(Paper)), default="a4", help="The size of a page."
    ),
    _make_option("--fragment", is_flag=True, help="LaTeX or HTML to paste into your own document."),
    _make_option("--ascii", is_flag=True, help="Text in plain ASCII."),
    _make_option("--width", type=click.IntRange(20, 1000), metavar="N", help="The width of text."),
)


def build_output_decorator(extra_formats: Mapping[str, str]) -> Decorator:
    """Return `add_output_options` for a command that also writes `extra_formats`, by suffix."""
    formats = list(dict.fromkeys([*FORMATS_BY_SUFFIX.values(), *extra_formats.values()]))
    format_option = _make_option(
        "--format",
        type=_build_choice(*formats),
        metavar="FORMAT",
        help=f"{format_list(formats, conjunction='or')}.",
    )

    def decorate_command(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call_with_output(**options: Any) -> Any:
            values = {field.name: options.pop(field.name) for field in fields(OutputOptions)}
            return function(output=_resolve_output(extra_formats, **values), **options)

        return apply_decorators(call_with_output, (_PATH_OPTION, format_option, *_LAYOUT_OPTIONS))

    return decorate_command


def add_output_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with -o, --format and the style options, passed to it as `output`."""
    return build_output_decorator({})(function)
