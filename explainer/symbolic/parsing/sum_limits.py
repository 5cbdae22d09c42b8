"""The limits of a Σ. A sum always runs over every row, so any other limits are rejected."""

import re
import unicodedata
from itertools import filterfalse
from typing import NamedTuple

from explainer.errors import FormulaError

UNQUOTED = r"(?=[^`]*(?:`[^`]*`[^`]*)*$)"
_GROUP = r"\s*(?:\{(?:[^{}]|\{[^{}]*\})*\}|\([^()]*\))"
_LOWER = rf"\s*_(?:{_GROUP}|[a-z](?: ?= ?\w+)?|\d+)|i(?= )|[ᵢⱼₖₙₜ₌₊₋₀-₉]+"
_UPPER = rf"\s*\^(?:{_GROUP}|\d+|\\?\w(?:-1\b)?)|[ᴺⁿᵐᴹᵏ⁻⁺⁰¹²³⁴-⁹]+"
_SUM_SIGN = r"(?:[Σ∑]|\bsum(?=_[{(]|_[ijknt](?![^\W\d])))"
SUM_WITH_LIMITS = re.compile(
    rf"{_SUM_SIGN}(?:(?P<lower>{_LOWER})(?P<upper>{_UPPER})?"
    rf"|(?P<leading_upper>{_UPPER})(?P<trailing_lower>{_LOWER})?){UNQUOTED}"
)
_ROW_COUNT_LETTERS = ("m", "n", "N")


class SumLimits(NamedTuple):
    """The limits of a sum over every row."""

    index_letter: str
    is_numeric: bool  # the row count was typed as a number


def _normalize_limit(limit: str | None) -> str:
    return re.sub(r"[\s_^{}()]", "", unicodedata.normalize("NFKC", limit or "")).replace("−", "-")


def find_class_index(match: re.Match[str]) -> str | None:
    """Return the index of a SUM_WITH_LIMITS match over the classes, as in Σ_{k=1}^K, or None."""
    lower = _normalize_limit(match["lower"] or match["trailing_lower"])
    upper = _normalize_limit(match["upper"] or match["leading_upper"])
    is_class_sum = re.fullmatch(r"[cjk](?:=1)?", lower) and upper in ("K", "C", "")
    return lower[0] if is_class_sum else None


def parse_sum_limits(match: re.Match[str], row_count: int | None) -> SumLimits:
    """Return the limits of a SUM_WITH_LIMITS match. Raise FormulaError if they omit or add rows."""
    lower = _normalize_limit(match["lower"] or match["trailing_lower"])
    upper = _normalize_limit(match["upper"] or match["leading_upper"])
    if lower_match := re.fullmatch(r"(?:([ijklnt])(?:=|$))?([01])?", lower):
        is_zero_based = lower_match[2] == "0"
        symbolic_limits = [letter + "-1" * is_zero_based for letter in _ROW_COUNT_LETTERS]
        if upper in symbolic_limits or not upper:
            return SumLimits(lower_match[1] or "i", is_numeric=False)
        if row_count is not None and upper == str(row_count - is_zero_based):
            return SumLimits(lower_match[1] or "i", is_numeric=True)
    reason = (
        "A sum runs over every row, so its limits must be i=1 and m, the row count. "
        "To leave rows out, remove them from the table or hold them out with --test."
    )
    raise FormulaError(reason, match.string, *match.span())


def has_numeric_limit(text: str, row_count: int | None) -> bool:
    """Return whether a sum in `text` has the number `row_count` in place of m."""
    matches = filterfalse(find_class_index, SUM_WITH_LIMITS.finditer(text))
    return any(parse_sum_limits(match, row_count).is_numeric for match in matches)
