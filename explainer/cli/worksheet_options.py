"""The options that define a worksheet's variants, for the commands that make or mark them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from explainer.cli.command import apply_decorators
from explainer.cli.problem_options import add_problem_options
from explainer.problem.options import FIELDS
from explainer.tutor.worksheets.kinds import (
    ARRAY_KINDS,
    KIND_TITLES,
    MAX_VARIANT_COUNT,
    MIXED_KIND,
    MIXED_KINDS,
    parse_kinds,
)

_OTHER_KINDS = [kind for kind in KIND_TITLES if kind not in (*MIXED_KINDS, *ARRAY_KINDS)]

_EXCLUDED_KEYS = ("seed", "epochs", "tolerance", "shuffle", "test", "predict", "show")


class WorksheetOptions(NamedTuple):
    """The values of --kind, --variants and --seed. Each is None if its option was not passed."""

    kind: str | None
    variant_count: int | None
    explicit_seed: int | None

    @property
    def kinds(self) -> list[str]:
        """The kinds that --kind names, by default `update`."""
        return parse_kinds("update" if self.kind is None else self.kind)

    @property
    def seed(self) -> int:
        """The value of --seed, by default 0."""
        return self.explicit_seed or 0


_OPTIONS = (
    click.option(
        "--kind",
        metavar="KIND",
        help=f"{', '.join(MIXED_KINDS)}, or {MIXED_KIND} for each of those in turn. With vectors "
        f"and matrices: {', '.join(ARRAY_KINDS)}. Also {', '.join(_OTHER_KINDS)}. "
        "The default is update.",
    ),
    click.option(
        "--variants",
        type=click.IntRange(1, MAX_VARIANT_COUNT),
        metavar="N",
        help="How many different sheets. The default is one of each kind.",
    ),
    click.option("--seed", type=int, metavar="N", help="The same seed gives the same sheets."),
)


def add_worksheet_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with --kind, --variants and --seed, passed to it as `worksheet_options`."""

    @functools.wraps(function)
    def call_with_options(
        kind: str | None, variants: int | None, seed: int | None, **options: Any
    ) -> Any:
        return function(worksheet_options=WorksheetOptions(kind, variants, seed), **options)

    return apply_decorators(call_with_options, _OPTIONS)


def add_worksheet_problem_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with PROBLEM and the options that apply to a sheet, as `arguments`."""
    return add_problem_options(*(key for key in FIELDS if key not in _EXCLUDED_KEYS))(function)
