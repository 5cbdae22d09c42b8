"""Selects the rows of each mini-batch."""

import numpy as np
from numpy.typing import NDArray

from explainer.array_types import IntArray

_ROWS_PER_SHUFFLE = 8192  # a small dataset is shuffled for many epochs in one call


def count_epochs_per_shuffle(row_count: int) -> int:
    """Return the number of permutations that shuffle k draws from `default_rng([seed, k])`."""
    return max(1, _ROWS_PER_SHUFFLE // row_count)


class BatchSampler:
    """Consecutive batches of `size` rows in each epoch. An epoch's last batch may be short."""

    def __init__(self, row_count: int, size: int, should_shuffle: bool, seed: int) -> None:
        self.row_count = row_count
        self.size = size
        self.should_shuffle = should_shuffle
        self.seed = seed
        self.batches_per_epoch = -(-row_count // size)
        self.sizes = [size, row_count % size] if row_count % size else [size]
        self._epochs_per_shuffle = count_epochs_per_shuffle(row_count)
        self.batches_per_shuffle = self._epochs_per_shuffle * self.batches_per_epoch
        self._cached_order: tuple[int, IntArray] | None = None

    def get_batch(self, step: int) -> IntArray:
        """Return the row indices of the update from `step`."""
        return self.get_batches(step, 1)[0]

    def get_batches(self, step: int, max_count: int) -> tuple[IntArray, IntArray]:
        """Return the row indices of up to `max_count` batches from `step`, and their bounds."""
        shuffle_index, first_batch_index = divmod(step, self.batches_per_shuffle)
        epoch_indices, batch_indices = np.divmod(
            np.arange(
                first_batch_index, min(first_batch_index + max_count, self.batches_per_shuffle) + 1
            ),
            self.batches_per_epoch,
        )
        bounds = epoch_indices * self.row_count + batch_indices * self.size
        return self._get_row_order(shuffle_index)[bounds[0] : bounds[-1]], bounds - bounds[0]

    def get_padded_batches(self, step: int, max_count: int) -> tuple[IntArray, NDArray[np.bool_]]:
        """Return the batches of `get_batches` as padded matrix rows, and whether each is full."""
        row_indices, bounds = self.get_batches(step, max_count)
        is_full = bounds[1:] - bounds[:-1] == self.size
        if len(row_indices) < len(is_full) * self.size:
            row_indices = row_indices.take(bounds[:-1, None] + np.arange(self.size), mode="clip")
        return row_indices.reshape(-1, self.size), is_full

    def _get_row_order(self, shuffle_index: int) -> IntArray:
        cached_order = self._cached_order
        if cached_order is None or (self.should_shuffle and cached_order[0] != shuffle_index):
            order = np.tile(np.arange(self.row_count), (self._epochs_per_shuffle, 1))
            if self.should_shuffle:
                np.random.default_rng([self.seed, shuffle_index]).permuted(order, axis=1, out=order)
            cached_order = self._cached_order = shuffle_index, order.ravel()
        return cached_order[1]
