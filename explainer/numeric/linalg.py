"""Gram matrices, QR compression and extreme eigenvalues, for large matrices."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.parallel import limit_blas_threads, map_in_parallel, split_in_half

_MIN_SYMMETRIC_PRODUCT_SIZE, MIN_WIDE_SIZE = 10, 32  # matrix rows
_BLOCK_VALUES = 300_000
_LANCZOS_VECTOR_COUNT, _MAX_LANCZOS_RESTARTS = 8, 150
_MAX_ASYMMETRY = 1e-6  # relative difference between uᵀAv and vᵀAu
_MIN_CHOLESKY_EIGENVALUE = 1e-5  # XᵀX then loses at most five of the sixteen digits


def compute_weighted_gram(matrix: FloatArray, weights: FloatArray) -> FloatArray:
    """Return X·diag(`weights`)·Xᵀ for X = `matrix`.

    Non-negative weights are folded into X, because a symmetric product takes half the operations.
    If X is large, its columns of weight 0 are skipped.
    """
    if len(matrix) < _MIN_SYMMETRIC_PRODUCT_SIZE or not (min_weight := weights.min()) >= 0:
        return (matrix * weights) @ matrix.T
    if len(matrix) >= MIN_WIDE_SIZE and min_weight == weights.max():
        return matrix @ matrix.T * min_weight
    if len(matrix) < MIN_WIDE_SIZE or min_weight > 0:
        scaled = matrix * np.sqrt(weights)
    else:
        is_positive, is_column_major = weights > 0, matrix.strides[0] < matrix.strides[1]
        scaled = matrix[:, is_positive] if is_column_major else matrix.compress(is_positive, axis=1)
        scaled *= np.sqrt(weights[is_positive])
    return scaled.dot(scaled.T)  # `@` holds the GIL if the result is small


def compute_gram(matrix: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Return X·diag(`weights`)·Xᵀ for X = `matrix`, computed by blocks on two threads."""

    def compute_block_gram(span: slice) -> FloatArray:
        block = matrix[:, span]
        return block @ block.T if weights is None else compute_weighted_gram(block, weights[span])

    return _sum_in_parallel(
        lambda column_spans: map(compute_block_gram, column_spans), _split_columns(matrix)
    )


def _sum_in_parallel(
    iter_terms: Callable[[list[slice]], Iterable[FloatArray]], column_spans: list[slice]
) -> FloatArray:
    """Return the sum of the terms that `iter_terms` yields for each half of `column_spans`."""
    return reduce(
        np.add,
        map_in_parallel(lambda half: reduce(np.add, iter_terms(half)), split_in_half(column_spans)),
    )


def _split_columns(matrix: FloatArray) -> list[slice]:
    return split_range(matrix.shape[1], max(_BLOCK_VALUES // (len(matrix) + 1), 2 * len(matrix)))


def split_range(length: int, max_length: int) -> list[slice]:
    """Return near-equal slices of at most `max_length`: one, or an even number for two threads."""
    span_count = 1 if length <= max_length else 2 * -(-length // (2 * max_length))
    return [
        slice(length * k // span_count, length * (k + 1) // span_count) for k in range(span_count)
    ]


def scale_to_unit_diagonal(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return D⁻¹·`matrix`·D⁻¹, whose positive diagonal entries are 1, and the diagonal of D."""
    scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    return matrix / scales / scales[:, None], scales


def add_to_diagonal(matrix: FloatArray, shift: float) -> FloatArray:
    """Return a copy of `matrix` with `shift` added to its diagonal, and so to each eigenvalue."""
    matrix = matrix.copy()
    matrix.flat[:: len(matrix) + 1] += shift
    return matrix


def has_eigenvalues_above(matrix: FloatArray, lower_bound: float) -> bool:
    """Return whether all eigenvalues exceed `lower_bound`, by a fast Cholesky factorization."""
    try:
        return bool(np.isfinite(np.linalg.cholesky(add_to_diagonal(matrix, -lower_bound))[-1, -1]))
    except np.linalg.LinAlgError:
        return False


def compute_r_factor(
    iter_blocks: Callable[[list[slice]], Iterable[FloatArray]], column_spans: list[slice]
) -> FloatArray:
    """Return a triangular R with RᵀR = X·Xᵀ, where `iter_blocks` yields column blocks of X.

    Cholesky factorization is several times faster than QR, so it is used if X is well conditioned.
    """
    gram_matrix = _sum_in_parallel(
        lambda half: (block.dot(block.T) for block in iter_blocks(half)), column_spans
    )
    scaled_gram, scales = scale_to_unit_diagonal(gram_matrix)
    if np.all((scales > 1e-140) & (scales < 1e140)) and has_eigenvalues_above(
        scaled_gram, _MIN_CHOLESKY_EIGENVALUE
    ):
        return np.linalg.cholesky(scaled_gram).T * scales
    r_factor = gram_matrix[:0]
    for block in iter_blocks(column_spans):
        r_factor = np.asarray(np.linalg.qr(np.hstack([r_factor.T, block]).T, mode="r"))
    return r_factor


def compress_columns(matrix: FloatArray) -> FloatArray:
    """Return a matrix with the same Gram matrix as `matrix`, and no more columns than rows."""
    if matrix.shape[1] <= len(matrix):
        return matrix
    return compute_r_factor(
        lambda column_spans: (matrix[:, span] for span in column_spans), _split_columns(matrix)
    ).T


class ExtremeEigenvalues(NamedTuple):
    """An estimate of a symmetric matrix's least eigenvalue, and its largest eigenpair."""

    min_eigenvalue: float
    max_eigenvalue: float
    max_eigenvector: FloatArray


def compute_extreme_eigenvalues(
    multiply: Callable[[FloatArray], FloatArray],
    initial_guess: FloatArray,
    tolerance: float = 1e-10,
) -> ExtremeEigenvalues:
    """Return the largest eigenpair of the matrix that `multiply` applies, by ARPACK.

    `initial_guess` is near the eigenvector, or 0. `min_eigenvalue` is an upper bound: the least
    Rayleigh quotient evaluated. Both are nan if `multiply` is not finite and symmetric.
    """
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    size, failure = len(initial_guess), ExtremeEigenvalues(np.nan, np.nan, initial_guess)
    # The noise gives a component along every eigenvector that the guess lacks.
    noise = np.random.default_rng(0).normal(size=size) / (30 * np.sqrt(size))
    initial_vector = initial_guess + noise
    initial_vector /= np.linalg.norm(initial_vector)
    initial_product = multiply(initial_vector)
    if not np.isfinite(scale := np.abs(initial_product).max()):
        return failure
    if not scale:
        return ExtremeEigenvalues(0.0, 0.0, initial_vector)
    initial_product, rayleigh_quotients = initial_product / scale, []

    def multiply_scaled(vector: FloatArray) -> FloatArray:
        product = multiply(vector) / scale
        asymmetry = abs(initial_vector @ product - vector @ initial_product)
        if not asymmetry <= _MAX_ASYMMETRY * (
            np.linalg.norm(product) + np.linalg.norm(initial_product)
        ):
            raise FloatingPointError("the operator is not finite and symmetric")
        rayleigh_quotients.append(vector @ product / (vector @ vector))
        # ARPACK's tolerance is relative, so an eigenvalue of 0 needs a shift.
        return product + vector

    try:
        with limit_blas_threads():
            eigenvalues, eigenvectors = eigsh(
                LinearOperator((size, size), multiply_scaled, dtype=float),
                k=1,
                which="LA",
                v0=initial_vector,
                ncv=min(size, _LANCZOS_VECTOR_COUNT if tolerance > 1e-6 else 40),
                maxiter=_MAX_LANCZOS_RESTARTS,
                tol=max(tolerance, 1e-10),
                rng=0,
            )
    except ArpackError, FloatingPointError:
        return failure
    return ExtremeEigenvalues(
        float(min(rayleigh_quotients) * scale),
        float((eigenvalues[0] - 1) * scale),
        eigenvectors[:, 0],
    )
