import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explainer.document import Role
from explainer.printing.number_format import (
    compute_distinguishing_digits,
    format_literal,
    format_number,
    make_number,
)
from tests.support.calculator import assert_rounded


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (546039388, "546,039,388"),
        (1 / 3, "0.33333"),
        (0.1 + 0.2, "0.3"),
        (-2458.0000000000005, "−2,458"),
        (2.00001, "2.0000"),
        (0.999999, "1.0000"),
        (99999.7, "100,000"),
        (1.00125, "1.0013"),
        (1e-7, "1e-7"),
        (-1.916123e-6, "−1.9161e-6"),
        (1.234567e20, "1.2346e20"),
        (1.7976931348623157e308, "1.7977e308"),
        (-0.0, "0"),
        (math.nan, "undefined"),
        (math.inf, "too large to hold"),
    ],
)
def test_format_number_rounds_and_groups_digits(value, expected):
    assert format_number(value) == expected


def test_format_literal_preserves_years_and_fractions():
    assert format_literal(make_number(2007, role=Role.INPUT)) == "2007"
    assert format_literal(make_number(50000, role=Role.INPUT)) == "50,000"
    assert format_literal(make_number(Fraction(-23, 3))) == "−23/3"


def test_distinguishing_digits_separate_close_values():
    assert (
        make_number(467.9874268, compute_distinguishing_digits(468, 467.9874268)).text == "467.987"
    )


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(-1e300, 1e300, allow_subnormal=False), st.integers(1, 20))
def test_make_number_rounds_correctly(value, digits):
    assert_rounded(make_number(value, digits).text, value)
