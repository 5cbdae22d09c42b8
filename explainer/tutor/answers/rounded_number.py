"""A student's number, with the tolerance implied by its digits."""

import math
from decimal import Decimal
from typing import NamedTuple

from explainer.errors import InputError
from explainer.problem.number_parser import Numeral, parse_mixed_number, parse_numerals

MIN_SIGNIFICANT_DIGITS = 3
_FLOAT_DIGITS = 17
_FLOAT_TOLERANCE = 1e-11  # relative floating-point error
_EPSILON_TOLERANCE = 1e-6  # relative; bounds the effect of omitting an optimizer's ε


class RoundedNumber(NamedTuple):
    """A number that represents the interval `value` ± `tolerance`."""

    value: float
    tolerance: float = 0.0
    digit_count: int = _FLOAT_DIGITS  # significant digits
    coarse_tolerance: float = 0.0  # of a calculation, if its short operands are rounded too

    @property
    def is_calculated(self) -> bool:
        """Whether the value comes from evaluating a calculation or a fraction."""
        return self.digit_count == _FLOAT_DIGITS

    def multiply(self, factor: float) -> RoundedNumber:
        """Return this number and its tolerances times the exact, positive `factor`."""
        return self._replace(
            value=self.value * factor,
            tolerance=self.tolerance * factor,
            coarse_tolerance=self.coarse_tolerance * factor,
        )

    def matches_exactly(self, expected: float) -> bool:
        """Return whether `value` equals `expected` up to floating-point error."""
        return abs(self.value - expected) <= self._compute_float_tolerance(expected)

    def matches(self, expected: float) -> bool:
        """Return whether `expected` is within `tolerance` of `value`."""
        float_tolerance = self._compute_float_tolerance(expected)
        return abs(self.value - expected) <= self.tolerance + float_tolerance

    def _compute_float_tolerance(self, expected: float) -> float:
        """Return a relative tolerance, or an absolute one at 0, where cancellation leaves 5e-17."""
        return _FLOAT_TOLERANCE * (abs(self.value) if self.value and expected else 0.1)

    def matches_significantly(
        self, expected: float, min_digits: int = MIN_SIGNIFICANT_DIGITS
    ) -> bool:
        """Return whether `expected` matches, either to `min_digits` digits or almost exactly."""
        is_within_epsilon = abs(self.value - expected) <= _EPSILON_TOLERANCE * abs(expected)
        is_nearly_exact = is_within_epsilon or self.matches_exactly(expected)
        return self.matches(expected) and (self.digit_count >= min_digits or is_nearly_exact)

    def matches_coarsely(self, expected: float) -> bool:
        """Return whether `expected` matches if trailing zeros or short operands are inexact."""
        if self.is_calculated:
            return abs(self.value - expected) <= self.coarse_tolerance
        integer_text = f"{self.value:.0f}"
        zero_count = len(integer_text) - len(integer_text.rstrip("0"))
        is_round = self.tolerance >= 0.5 and self.value != 0 and zero_count > 0
        unit = 10.0**zero_count
        # Rounding keeps at least one significant digit: 9.6 rounds to 10, but 6 does not.
        return is_round and abs(self.value - expected) <= unit / 2 and abs(expected) >= 0.95 * unit


def parse_rounded_numbers(text: str) -> list[RoundedNumber]:
    """Return the interpretations of numeral `text`, most likely first, or [] for other text."""
    if (mixed_value := parse_mixed_number(text)) is not None:
        return [RoundedNumber(mixed_value)]
    is_truncated = text.strip(" )").endswith(("...", "…"))
    return [_convert_numeral(numeral, is_truncated) for numeral in parse_numerals(text)]


def _convert_numeral(numeral: Numeral, is_truncated: bool) -> RoundedNumber:
    number = Decimal(str(numeral))
    if not math.isfinite(value := float(number)):
        raise InputError("That number is too large to hold. Numbers go up to 1e308.")
    significant_digits = numeral.digits.lstrip("+-").replace(".", "").lstrip("0")
    # The trailing zeros of an integer such as 546,000 may not be significant.
    padding_zero_count = (
        0
        if "." in numeral.digits
        else len(significant_digits)
        - max(len(significant_digits.rstrip("0")), MIN_SIGNIFICANT_DIGITS)
    )
    exponent = int(number.as_tuple().exponent) + max(padding_zero_count, 0)
    return RoundedNumber(
        value, 10.0 ** min(exponent, 308) / (1 if is_truncated else 2), len(significant_digits)
    )
