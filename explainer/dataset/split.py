"""The train/test split."""

import numpy as np
from numpy.typing import NDArray

from explainer.array_types import IntArray
from explainer.errors import InputError


def build_test_mask(
    row_numbers: IntArray, test: float | tuple[int, ...], seed: int, row_count: int
) -> NDArray[np.bool_]:
    """Return a mask of the `row_numbers` that are test rows.

    `test` is a fraction, or one-based row numbers of a table with `row_count` rows.
    """
    if isinstance(test, tuple):
        is_test = _mask_listed_rows(row_numbers, test, row_count)
    else:
        is_test = np.zeros(len(row_numbers), dtype=bool)
        test_count = max(1, min(int(test * len(row_numbers) + 0.5), len(row_numbers) - 1))
        test_indices = np.random.default_rng(seed).choice(
            len(row_numbers), test_count, replace=False
        )
        is_test[test_indices] = True
    if is_test.all():
        raise InputError("--test holds out every row, so none is left to train on. Hold out fewer.")
    return is_test


def _mask_listed_rows(
    row_numbers: IntArray, test: tuple[int, ...], row_count: int
) -> NDArray[np.bool_]:
    if (max_row_number := max(test)) > row_count:
        raise InputError(
            f"--test names row {max_row_number:,}, but the table's rows are numbered 1 to "
            f"{row_count:,}. Give row numbers in that range, or a fraction such as 0.2."
        )
    is_test = np.isin(row_numbers, test)
    if not is_test.any():
        raise InputError("Every row that --test names has a missing value. Hold out other rows.")
    return is_test
