import numpy as np
import pytest

from explainer.training.batches import BatchSampler, count_epochs_per_shuffle


def test_batches_wrap_at_epoch_end():
    batches = BatchSampler(5, 2, should_shuffle=False, seed=0)
    assert [batches.get_batch(step).tolist() for step in range(4)] == [[0, 1], [2, 3], [4], [0, 1]]
    assert batches.get_batch(3_000_002).tolist() == [4]


@pytest.mark.parametrize("row_count", [5, 3000, 10_000])
def test_shuffled_epoch_matches_seeded_permutation(row_count):
    batches = BatchSampler(row_count, row_count - 2, should_shuffle=True, seed=7)
    epochs_per_shuffle = count_epochs_per_shuffle(row_count)
    for epoch in range(5):
        if epoch % epochs_per_shuffle == 0:
            rng = np.random.default_rng([7, epoch // epochs_per_shuffle])
        row_indices = [*batches.get_batch(2 * epoch), *batches.get_batch(2 * epoch + 1)]
        assert row_indices == rng.permutation(row_count).tolist()
