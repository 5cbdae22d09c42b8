"""The options shared by the commands that open the terminal UI."""

import functools
from collections.abc import Callable
from typing import Any

import click

from explainer.cli.command import SectionOption, apply_decorators
from explainer.cli.style_options import build_style_options
from explainer.document import Detail, Style
from explainer.tui.settings import Settings

_make_option = functools.partial(click.option, cls=SectionOption, section="The screen")
_OPTIONS = (
    _make_option("--present", is_flag=True, help="For a projector: one thing at a time."),
    _make_option("--light", is_flag=True, help="Dark text on a light background."),
    _make_option("--ascii", is_flag=True, help="Draw with plain ASCII only."),
    *build_style_options(_make_option),
)


def add_screen_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with the UI and style options, passed to it as `settings`."""

    @functools.wraps(function)
    def call_with_settings(
        present: bool,
        light: bool,
        ascii: bool,
        detail: Detail,
        digits: int,
        exact: bool,
        **options: Any,
    ) -> Any:
        style = Style(detail, digits, exact)
        return function(settings=Settings(ascii, present, light, style), **options)

    return apply_decorators(call_with_settings, _OPTIONS)
