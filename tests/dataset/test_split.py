import numpy as np
import pytest

from explainer.dataset.split import build_test_mask
from explainer.errors import InputError


@pytest.mark.parametrize(
    ("fraction", "row_count", "expected_count"), [(0.2, 10, 2), (0.01, 5, 1), (0.99, 5, 4)]
)
def test_mask_from_fraction_leaves_both_sets_nonempty(fraction, row_count, expected_count):
    assert (
        build_test_mask(np.arange(1, row_count + 1), fraction, 0, row_count).sum() == expected_count
    )


def test_mask_is_determined_by_seed():
    first, repeated, other = (
        build_test_mask(np.arange(1, 101), 0.3, seed, 100) for seed in (1, 1, 2)
    )
    assert (first == repeated).all() and (first != other).any()


def test_mask_uses_original_row_numbers():
    assert build_test_mask(np.array([1, 3, 4]), (4,), 0, 4).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("test", "message"), [((5,), "1 to 4"), ((2,), "missing value"), ((1, 3, 4), "none is left")]
)
def test_mask_rejects_invalid_row_numbers(test, message):
    with pytest.raises(InputError, match=message):
        build_test_mask(np.array([1, 3, 4]), test, 0, 4)
