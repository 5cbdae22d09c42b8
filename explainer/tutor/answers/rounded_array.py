"""A student's vector or matrix, with the tolerance implied by the digits of each entry."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.tutor.answers.rounded_number import MIN_SIGNIFICANT_DIGITS, RoundedNumber


class RoundedArray(NamedTuple):
    """Has the interface of `RoundedNumber`. It matches an array of `shape` if every entry does."""

    entries: tuple[RoundedNumber, ...]  # in row-major order
    shape: tuple[int, ...]

    @property
    def value(self) -> FloatArray:
        """The values of the entries."""
        return np.reshape([entry.value for entry in self.entries], self.shape)

    @property
    def tolerance(self) -> FloatArray:
        """The tolerances of the entries."""
        return np.reshape([entry.tolerance for entry in self.entries], self.shape)

    @property
    def digit_count(self) -> int:
        """The significant digits of the most precise entry. A shorter entry may be exact."""
        return max(entry.digit_count for entry in self.entries)

    @property
    def is_calculated(self) -> bool:
        """Whether any entry comes from evaluating a calculation or a fraction."""
        return any(entry.is_calculated for entry in self.entries)

    def transpose(self) -> RoundedArray:
        """Return the transposed matrix. A vector is unchanged, as in NumPy."""
        indices = np.arange(len(self.entries)).reshape(self.shape).T
        return RoundedArray(tuple(self.entries[index] for index in indices.flat), indices.shape)

    def multiply(self, factor: float) -> RoundedArray:
        """Return this array and its tolerances times the exact, positive `factor`."""
        return self._replace(entries=tuple(entry.multiply(factor) for entry in self.entries))

    def matches_exactly(self, expected: Any) -> bool:
        """Return whether each entry equals that of `expected` up to floating-point error."""
        return self._all_match(expected, RoundedNumber.matches_exactly)

    def matches(self, expected: Any) -> bool:
        """Return whether each entry of `expected` is within the tolerance of this one's.

        A typed 0 has no significant digit, so it matches only 0.
        """
        return self._all_match(
            expected,
            lambda entry, value: (
                entry.matches(value) if entry.digit_count else entry.matches_exactly(value)
            ),
        )

    def matches_significantly(
        self, expected: Any, min_digits: int = MIN_SIGNIFICANT_DIGITS
    ) -> bool:
        """Return whether each entry matches, either to `min_digits` digits or almost exactly."""
        return self._all_match(
            expected, lambda entry, value: entry.matches_significantly(value, min_digits)
        )

    def matches_coarsely(self, expected: Any) -> bool:
        """Return whether each entry matches if zeros or short operands are inexact."""
        return self._all_match(
            expected, lambda entry, value: entry.matches(value) or entry.matches_coarsely(value)
        )

    def _all_match(self, expected: Any, matches: Callable[[RoundedNumber, float], bool]) -> bool:
        return np.shape(expected) == self.shape and all(
            matches(*pair) for pair in zip_entries(self, expected)
        )


RoundedValue = RoundedNumber | RoundedArray


def zip_entries(number: RoundedValue, *values: Any) -> Iterator[tuple[Any, ...]]:
    """Return each entry of `number` with the same entry of each of `values`, in row-major order."""
    entries = number.entries if isinstance(number, RoundedArray) else (number,)
    return zip(entries, *(np.ravel(value).tolist() for value in values), strict=True)
