import numpy as np
import pytest
from numpy.testing import assert_allclose

from explainer.numeric.linalg import (
    compress_columns,
    compute_extreme_eigenvalues,
    compute_gram,
    has_eigenvalues_above,
)


def sample_normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize("shape", [(3, 5), (40, 9000)])
@pytest.mark.parametrize(
    "make_weights", [np.abs, np.negative, np.ones_like, np.zeros_like, np.floor]
)
def test_gram_matches_direct_weighted_product(shape, make_weights):
    matrix = sample_normal(*shape)
    for weights in (make_weights(matrix[0]), make_weights(matrix[0]).clip(0)):
        assert_allclose(compute_gram(matrix, weights), matrix * weights @ matrix.T, atol=1e-9)


def test_gram_propagates_nan_and_is_not_positive_definite():
    gram_matrix = compute_gram(sample_normal(40, 50), np.r_[np.nan, 0, np.ones(48)])
    assert np.isnan(gram_matrix).all()
    assert not has_eigenvalues_above(gram_matrix, 0)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_compress_columns_preserves_singular_values(offset):
    matrix = sample_normal(4, 100_000) + offset
    singular_values = [
        np.linalg.svd(array, compute_uv=False) for array in (compress_columns(matrix), matrix)
    ]
    assert_allclose(*singular_values, rtol=1e-7)


@pytest.mark.parametrize(
    "eigenvalues",
    [
        np.linspace(1, 2, 200),
        np.logspace(-100, 200, 200),
        np.r_[np.linspace(-50, 1, 199), 1 + 1e-7],
        np.r_[np.zeros(199), 3],
        np.full(200, 1e-200),
        np.zeros(200),
        np.linspace(-2, -1, 200),
    ],
)
def test_extreme_eigenvalues_finds_max_eigenvalue(eigenvalues):
    eigenvectors = np.linalg.qr(sample_normal(200, 200))[0]
    max_eigenvalue = compute_extreme_eigenvalues(
        (eigenvectors * eigenvalues @ eigenvectors.T).dot, np.zeros(200)
    ).max_eigenvalue
    assert max_eigenvalue == pytest.approx(eigenvalues[-1], rel=1e-11, abs=0)
