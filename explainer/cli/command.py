"""The base command class: help with sections and examples, and boolean flags with values."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from explainer.names import format_suggestion
from explainer.problem.options import suggest_key

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class SectionOption(click.Option):
    """An option that --help lists under the heading `section`."""

    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, self._normalize_boolean_flags(args))
        except click.NoSuchOption as error:
            suggestion = f"--{suggest_key(error.option_name.lstrip('-'))}"
            if not any(suggestion in param.opts for param in self.params):
                raise
            message = f"No such option '{error.option_name}'. {format_suggestion(repr(suggestion))}"
            raise click.UsageError(message, ctx) from None

    def _normalize_boolean_flags(self, args: list[str]) -> list[str]:
        """Return `args` with `--shuffle true` or `--shuffle=false` rewritten as plain flags."""
        flags = {
            param.opts[0]: {"true": param.opts[0], "false": param.secondary_opts[0]}
            for param in self.params
            if param.secondary_opts
        }
        normalized: list[str] = []
        for arg in args:
            option, _, value = arg.partition("=")
            if normalized and arg.casefold() in flags.get(normalized[-1], ()):
                option, value = normalized.pop(), arg
            normalized.append(flags.get(option, {}).get(value.casefold(), arg))
        return normalized

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.params:
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(getattr(param, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        with formatter.section("Examples"):
            for example in (self.epilog or "").splitlines():
                formatter.write(f"  explainer {example}\n")

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Print nothing: `format_help_text` prints the epilog's examples above the options."""


def define_command(*examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Return a command decorator whose help lists `examples`, each prefixed by `explainer`."""
    return click.command(cls=_Command, epilog="\n".join(examples))


def apply_decorators(
    function: Callable[..., Any], decorators: Sequence[Decorator]
) -> Callable[..., Any]:
    """Return `function` wrapped in `decorators`, the first outermost."""
    for decorator in reversed(decorators):
        function = decorator(function)
    return function
