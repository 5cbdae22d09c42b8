"""Number formatting: half-up rounding to significant digits, without redundant zeros."""

import math
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from explainer.document import Role
from explainer.symbolic.expressions import NumberLiteral

MAX_DIGITS = 15  # further digits of a float are rounding error
_RELATIVE_TOLERANCE = 1e-12  # a value this close to its rounding is treated as exact
_MAX_LITERAL_DIGITS = 10  # a value with more digits is assumed to be computed
_FIXED_POINT_EXPONENTS = range(-4, 13)  # magnitudes printed without scientific notation
_LONG_INTEGER_PART = re.compile(r"(?<![\d.e-])\d{4,}")
_HALF_UP_CONTEXT = Context(prec=700, rounding=ROUND_HALF_UP)


def compute_magnitude(value: float, digits: int = MAX_DIGITS) -> int:
    """Return the decimal exponent of the leading digit of `value` rounded to `digits` digits."""
    if value and 1e-9 < (log := math.log10(abs(value))) % 1 < 0.97:  # far from a power of ten
        return math.floor(log)
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def compute_last_digit_exponent(value: float, digits: int = 5) -> int:
    """Return the decimal exponent of the last digit displayed for `digits` significant digits.

    In fixed-point notation it is at most 0, so that no integer digit is rounded.
    """
    digits = min(digits, MAX_DIGITS)
    magnitude = compute_magnitude(value, digits)
    exponent = magnitude - digits + 1
    return min(exponent, 0) if magnitude in _FIXED_POINT_EXPONENTS else exponent


@lru_cache(maxsize=1024)
def format_rounded(value: float, exponent: int) -> str:
    """Return finite `value` rounded at 10^`exponent`, with trailing zeros only if it is inexact."""
    number = _HALF_UP_CONTEXT.quantize(Decimal(f"{value:.15g}"), Decimal(f"1e{exponent}"))
    if not number:
        return "0"
    if abs(float(number) - value) <= _RELATIVE_TOLERANCE * abs(value):
        number = _HALF_UP_CONTEXT.normalize(number)
    if number.adjusted() in _FIXED_POINT_EXPONENTS and exponent <= 0:
        return f"{number:f}"
    return f"{number:e}".replace("+", "")


@lru_cache(maxsize=1024)
def format_decimal(value: float, digits: int = 5) -> str:
    """Return finite `value` as ASCII text with at least `digits` significant digits."""
    return format_rounded(value, compute_last_digit_exponent(value, digits))


def make_number(
    value: float | Fraction, digits: int = 5, role: Role = Role.PLAIN, quantity: str = ""
) -> NumberLiteral:
    """Return a literal for finite `value` with at least `digits` digits. A Fraction stays exact."""
    text = str(value) if isinstance(value, Fraction) else format_decimal(float(value), digits)
    return NumberLiteral(text, role, quantity)


def is_short_decimal(value: float) -> bool:
    """Return whether `value` has few enough significant digits to have been typed."""
    return float(f"{value:.{_MAX_LITERAL_DIGITS}g}") == value


def choose_literal_digits(value: float, digits: int = 5) -> int:
    """Return a digit count that displays `value` in full if it is short, and `digits` otherwise."""
    return max(digits, _MAX_LITERAL_DIGITS) if is_short_decimal(value) else digits


def is_indistinguishable(first: float, second: float) -> bool:
    """Return whether `first` and `second` are finite and equal up to floating-point error."""
    return abs(first - second) <= 10.0 ** (1 - MAX_DIGITS) * max(abs(first), abs(second)) < math.inf


def compute_distinguishing_digits(first: float, second: float, digits: int = 5) -> int:
    """Return the digit count, at least `digits`, that shows two digits of `first` − `second`."""
    difference = abs(first - second)
    if is_indistinguishable(first, second) or not math.isfinite(difference):
        return digits
    magnitude = compute_magnitude(max(abs(first), abs(second)))
    return max(digits, min(magnitude - compute_magnitude(difference) + 2, MAX_DIGITS))


def count_significant_digits(number: NumberLiteral) -> int:
    """Return the number of significant digits in the text of `number`."""
    return len(re.sub(r"\D", "", number.text.partition("e")[0]).lstrip("0"))


def format_literal(number: NumberLiteral) -> str:
    """Return `number` with thousands separators and a Unicode minus sign.

    A four-digit input gets no separator, because it may be a year.
    """
    text = number.text.removeprefix("-")
    if not (number.role is Role.INPUT and len(text.partition(".")[0]) <= 4):
        text = _LONG_INTEGER_PART.sub(lambda match: f"{int(match[0]):,}", text)
    return "−" + text if number.text.startswith("-") else text


def format_number(value: float, digits: int = 5) -> str:
    """Return `value` formatted for prose and labels, or a phrase if it is not finite."""
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "too large to hold" if value > 0 else "too far below 0 to hold"
    return format_literal(make_number(value, digits))
