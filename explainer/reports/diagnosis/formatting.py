"""Number and option formatting for the diagnosis reports."""

import math
from collections.abc import Mapping
from typing import Any

from explainer.document import Inline, Role, Span, Text, format_text
from explainer.printing.number_format import choose_literal_digits, format_number, make_number
from explainer.problem.options import format_shell_options


def format_estimate(value: float, digits: int = 2) -> str:
    """Return `value` to `digits` significant digits, as in "5,200" or "40 million"."""
    value = float(f"{value:.{digits}g}")
    for unit, unit_name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if unit <= value < 1000 * unit:
            return f"{format_number(value / unit, digits)} {unit_name}"
    return format_number(value, digits)


def format_cost(value: float, digits: int = 5) -> Inline:
    """Return the cost `value` as a literal, or as text if it is not finite."""
    return make_number(value, digits, Role.COST) if math.isfinite(value) else format_number(value)


def format_rate(learning_rate: float) -> Inline:
    """Return `learning_rate` as a literal, with all its digits if it is short."""
    return make_number(learning_rate, choose_literal_digits(learning_rate, 4), Role.RATE)


def format_rate_limit(learning_rate: float, digits: int = 4) -> Inline:
    """Return a stability limit as a literal without trailing zeros: 2, not 2.000."""
    return make_number(float(f"{learning_rate:.{digits}g}"), digits, Role.RATE)


def format_options(changes: Mapping[str, Any]) -> Text:
    """Return `changes` as command-line options, followed by the keys that they remove."""
    option_span = Span(format_shell_options(changes), "code")
    removed_keys = " and no ".join(key for key, value in changes.items() if value is None)
    return (
        format_text("{options}, with no {keys}", options=option_span, keys=removed_keys)
        if removed_keys
        else (option_span,)
    )
