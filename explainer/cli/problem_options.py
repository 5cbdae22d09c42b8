"""The PROBLEM argument, and one option generated for each field of `Problem`."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from explainer.cli.command import Decorator, SectionOption, apply_decorators
from explainer.errors import InputError
from explainer.host import quote_argument
from explainer.problem.examples import load_examples
from explainer.problem.option_types import OPTION_TYPES
from explainer.problem.options import FIELDS, describe_key, format_shell_options, parse_option
from explainer.problem.problem_file import list_source_files, load_problem
from explainer.problem.schema import Problem

# The --help section headings, by the first key of each section.
_SECTIONS = {
    "title": "The data",
    "model": "The model",
    "start": "The descent",
    "test": "The result",
}


class ProblemArguments(NamedTuple):
    """The command-line arguments that define the problem."""

    source: str | None  # the PROBLEM argument
    overrides: dict[str, Any]  # the options that were passed, by problem key

    def __str__(self) -> str:
        """Return the arguments as shell text, for use in a suggested command."""
        source = [] if self.source is None else [quote_argument(self.source)]
        values = {key: parse_option(key, text) for key, text in self.overrides.items()}
        return " ".join([*source, format_shell_options(values)]).strip()

    def load(self) -> Problem:
        """Return the problem in `source`, with `overrides` applied."""
        return load_problem(self.source, self.overrides)

    def load_trainable(self) -> Problem:
        """Return the problem, or raise InputError if it has neither data nor an objective."""
        problem = self.load()
        if problem.data is None and problem.table is None and problem.objective is None:
            raise InputError(
                "There is no data to learn from. Name a data file, a problem file or an example "
                f"({', '.join(load_examples())}), or give a plain function with --objective."
            )
        return problem

    def get_source_paths(self, problem: Problem) -> list[str]:
        """Return the paths of the input files, which output must never overwrite."""
        return list_source_files(self.source, problem)


def _complete_problem(
    ctx: click.Context, param: click.Parameter, prefix: str
) -> list[CompletionItem]:
    """Return the example and file names that start with `prefix`.

    A shell discards other items when one has type "file", so that type is only the fallback.
    """
    matching_examples = [
        example for example in load_examples().values() if example.name.startswith(prefix)
    ]
    if not matching_examples:
        return [CompletionItem(prefix, type="file")]
    file_names = [
        name for name in sorted(os.listdir()) if name.startswith(prefix) and name[0] != "."
    ]
    return [
        CompletionItem(name, help=description) for name, description, _ in matching_examples
    ] + [CompletionItem(name) for name in file_names]


def _build_option(key: str, section: str) -> Decorator:
    option_type = OPTION_TYPES[key]
    attributes: dict[str, Any] = {
        "cls": SectionOption,
        "section": section,
        "help": describe_key(key),
    }
    if FIELDS[key].default is False:
        return click.option(f"--{key}/--no-{key}", default=None, **attributes)

    def complete_value(
        ctx: click.Context, param: click.Parameter, prefix: str
    ) -> list[CompletionItem]:
        if key == "data":
            return [CompletionItem(prefix, type="file")]
        return [
            CompletionItem(choice) for choice in option_type.keywords if choice.startswith(prefix)
        ]

    return click.option(
        f"--{key}",
        metavar=option_type.metavar,
        multiple=bool(option_type.separator),
        shell_complete=complete_value,
        **attributes,
    )


def _normalize_option_value(key: str, value: Any) -> Any:
    if isinstance(value, tuple):
        value = OPTION_TYPES[key].separator.join(value)
    return decode_argument(value) if key != "data" and isinstance(value, str) else value


def decode_argument(argument: str) -> str:
    """Return `argument` decoded as UTF-8; an ASCII locale delivers surrogate escapes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def add_problem_options(*keys: str, metavar: str = "[PROBLEM]") -> Decorator:
    """Return a decorator that adds PROBLEM and an option for each of `keys` (default: all).

    The command receives them as `arguments`.
    """

    def decorate_command(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call_with_problem(source: str | None, **options: Any) -> Any:
            raw_values = {key: options.pop(key) for key in keys or FIELDS}
            overrides = {
                key: _normalize_option_value(key, value)
                for key, value in raw_values.items()
                if value not in (None, ())
            }
            return function(arguments=ProblemArguments(source, overrides), **options)

        decorators: list[Decorator] = [
            click.argument(
                "source", metavar=metavar, required=False, shell_complete=_complete_problem
            )
        ]
        section = ""
        for key in FIELDS:
            section = _SECTIONS.get(key, section)
            if not keys or key in keys:
                decorators.append(_build_option(key, section))
        return apply_decorators(call_with_problem, decorators)

    return decorate_command
