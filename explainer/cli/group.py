"""Command dispatch. Only the module of the requested command is imported."""

import difflib
import os
import sys
from importlib import import_module

import click
from click.shell_completion import shell_complete

from explainer.cli.registry import COMMANDS, format_overview
from explainer.errors import InputError
from explainer.names import NameIndex, format_suggestion
lazy from explainer.problem.examples import load_examples
lazy from explainer.tui.launcher import launch_home
lazy from explainer.tui.settings import Settings

_COMPLETION_VARIABLE = "_EXPLAINER_COMPLETE"


class _LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.casefold()
        if name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise InputError(f"There is no command called {cmd_name}. {_suggest_command(cmd_name)}")
        command: click.Command = getattr(import_module(f"explainer.cli.{name}"), name)
        command.short_help = COMMANDS[name]
        return command

    def get_help(self, ctx: click.Context) -> str:
        return format_overview()


def _suggest_command(unknown_name: str) -> str:
    if unknown_name in load_examples() or os.path.isfile(unknown_name):
        return f"Try: explainer walk {unknown_name}, or: explainer run {unknown_name}"
    matches = difflib.get_close_matches(unknown_name.casefold(), COMMANDS, n=1, cutoff=0.65)
    return format_suggestion(
        next(iter(matches), None), NameIndex(COMMANDS).format_advice(unknown_name, "commands")
    )


@click.group(
    cls=_LazyCommandGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="explainer", message="%(prog)s %(version)s")
@click.option("--present", is_flag=True)
@click.option("--light", is_flag=True)
@click.option("--ascii", is_flag=True)
@click.pass_context
def explainer(ctx: click.Context, present: bool, light: bool, ascii: bool) -> int:
    if command := ctx.invoked_subcommand:
        if misplaced_flags := [name for name, is_set in ctx.params.items() if is_set]:
            raise InputError(
                f"Put options after the command: explainer {command} --{misplaced_flags[0]}"
            )
    elif all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        return launch_home(Settings(ascii, present, light))
    else:
        click.echo(format_overview())
    return 0


def invoke_command(arguments: list[str]) -> int:
    """Run the command in `arguments` and return its exit status.

    Usage errors are raised as InputError; all exceptions are left to the caller.
    """
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    if instruction := os.environ.get(_COMPLETION_VARIABLE):
        return shell_complete(explainer, {}, "explainer", _COMPLETION_VARIABLE, instruction)
    try:
        with explainer.make_context("explainer", list(arguments)) as ctx:
            return explainer.invoke(ctx) or 0
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else "explainer"
        hint = f"For the options, see: {command_path} --help"
        if "extra argument" in error.message:
            hint = 'Put quotes around a value with spaces in it: --model "y = w*x + b"'
        raise InputError(f"{error.format_message()}\n{hint}") from None
