"""Decomposition of identifiers that have a leading coefficient, a row index or a bar."""

import re

from explainer.names import GREEK_LETTERS, normalize_name

_LEADING_LETTER = re.compile(rf"((?:{'|'.join(GREEK_LETTERS)}|[^\W\d_])(?:_?\d+|_\{{\d+\}})?)(.+)")
_SYMBOL = re.compile(rf"(?:{'|'.join(GREEK_LETTERS)}|[^\W\d_])(?:_?\d+)?")
_ROW_INDEXED_NAME = re.compile(r"([xyŷXY])_?\{?(?:i(\d+)|(\d*)i)\}?")


def split_product(word: str) -> tuple[str, str] | None:
    """Return the leading symbol and the rest of `word`, as (w1, x) for w_1x, or None.

    The rest of w_x is _x, which is a subscript and not a factor.
    """
    match = _LEADING_LETTER.fullmatch(normalize_name(word))
    return (normalize_name(match[1]), match[2]) if match else None


def split_array_product(word: str) -> list[str]:
    """Return the two or three symbols joined in `word`, as X and theta for Xtheta, or []."""
    name = normalize_name(word)
    factors = _SYMBOL.findall(name)
    is_product = "".join(factors) == name and 2 <= len(factors) <= 3
    # Only the last factor may be a vector, so Max and lam are names.
    is_word = len(factors) == 3 and not factors[1][0].isupper()
    return factors if is_product and not is_word and not name.endswith("hat") else []


def strip_row_index(word: str) -> str:
    """Return `word` without its row index: x for x_i or xi, and x1 for x_i1."""
    match = _ROW_INDEXED_NAME.fullmatch(word)
    return "".join(match.groups("")) if match else word.removesuffix("_i")


def find_barred_name(word: str) -> str | None:
    """Return x1 for x̄₁, xbar1 or x1_bar, or None if `word` has no bar."""
    match = re.fullmatch(r"(.+?)_?bar(\d*)", normalize_name(word).removesuffix("_i"))
    return match and match[1] + match[2]
