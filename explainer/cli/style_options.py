"""The options for detail level and number format, shared by the UI and printed output."""

from collections.abc import Callable
from typing import get_args

import click

from explainer.cli.command import Decorator
from explainer.document import DIGITS_RANGE, Detail, Style


def build_style_options(make_option: Callable[..., Decorator]) -> tuple[Decorator, ...]:
    """Return one option decorator per field of `Style`, created with `make_option`."""
    return (
        make_option(
            "--detail",
            type=click.Choice(get_args(Detail), case_sensitive=False),
            default="normal",
            help="How much is unfolded.",
        ),
        make_option(
            "--digits",
            type=click.IntRange(DIGITS_RANGE[0], DIGITS_RANGE[-1]),
            default=Style.digits,
            metavar="N",
            help="Show at least this many digits.",
        ),
        make_option("--exact", is_flag=True, help="Work small problems in fractions."),
    )
