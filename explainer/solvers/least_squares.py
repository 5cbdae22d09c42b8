"""Linear and nonlinear least squares."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.linalg import compute_gram, has_eigenvalues_above, scale_to_unit_diagonal
from explainer.numeric.parallel import limit_blas_threads
from explainer.solvers.cost_terms import CostTerms

RANK_TOLERANCE = 1e-12  # unit columns with a smaller relative singular value are dependent
_MIN_GRAM_EIGENVALUE = 1e-10  # with a unit diagonal
_MIN_NORMAL_EQUATIONS_SIZE = 100  # rows and columns


def solve_linear_least_squares(
    matrix: FloatArray, target: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the θ of least norm that minimizes |`matrix`·θ − `target`|, and the null space."""
    if min(matrix.shape) >= _MIN_NORMAL_EQUATIONS_SIZE and (
        solution := _solve_normal_equations(matrix, target)
    ):
        return solution
    column_norms = np.linalg.norm(matrix, axis=0)
    column_norms[column_norms == 0] = 1
    left_vectors, singular_values, right_vectors = np.linalg.svd(
        matrix / column_norms, full_matrices=len(matrix) < len(column_norms)
    )
    rank = int((singular_values > RANK_TOLERANCE * singular_values[0]).sum())
    pseudoinverse = (
        right_vectors[:rank].T
        / singular_values[:rank]
        / column_norms[:, None]
        @ left_vectors[:, :rank].T
    )
    parameters = pseudoinverse @ target
    parameters += pseudoinverse @ (target - matrix @ parameters)  # iterative refinement
    null_space = unscale_basis(right_vectors[rank:].T, column_norms)
    if null_space.size:
        parameters -= null_space @ (null_space.T @ parameters)
        parameters += pseudoinverse @ (target - matrix @ parameters)
    return parameters, null_space


def _solve_normal_equations(
    matrix: FloatArray, target: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return the solution much faster than an SVD does, or None if `matrix` is ill-conditioned."""
    from scipy.linalg import cho_factor, cho_solve

    is_underdetermined = len(matrix) < matrix.shape[1]
    gram_matrix, scales = scale_to_unit_diagonal(
        compute_gram(matrix if is_underdetermined else matrix.T)
    )
    if not has_eigenvalues_above(gram_matrix, _MIN_GRAM_EIGENVALUE):
        return None
    factor, parameters = limit_blas_threads()(cho_factor)(gram_matrix), np.zeros(matrix.shape[1])
    for _ in range(3):  # iterative refinement
        residuals = target - matrix @ parameters
        correction = (
            cho_solve(factor, (residuals if is_underdetermined else residuals @ matrix) / scales)
            / scales
        )
        parameters += correction @ matrix if is_underdetermined else correction
    if not is_underdetermined:
        return parameters, np.empty((len(parameters), 0))
    return parameters, np.linalg.qr(matrix.T, mode="complete")[0][:, len(matrix) :]


def unscale_basis(scaled_basis: FloatArray, scales: FloatArray) -> FloatArray:
    """Return orthonormal columns that span `scaled_basis` in the unscaled parameters."""
    return np.linalg.qr(np.where(np.abs(scaled_basis) < 1e-11, 0, scaled_basis) / scales[:, None])[
        0
    ]


def solve_nonlinear_least_squares(
    terms: CostTerms,
    initial_parameters: FloatArray,
    max_evaluations: int,
) -> FloatArray:
    """Return the last point of a Gauss–Newton search of at most `max_evaluations` evaluations."""
    from scipy.optimize import least_squares

    residual_weights = np.sqrt(terms.weights)
    # The solver's tolerances are absolute, so the residuals are scaled to an initial norm of 1.
    residual_weights = residual_weights / (
        np.linalg.norm(residual_weights * terms.evaluate_arguments(initial_parameters)) or 1
    )
    if not np.isfinite(residual_weights).all():
        return initial_parameters
    return limit_blas_threads()(least_squares)(
        lambda parameters: np.nan_to_num(
            residual_weights * terms.evaluate_arguments(parameters), nan=1e9
        ).clip(-1e9, 1e9),
        initial_parameters,
        lambda parameters: np.nan_to_num(
            residual_weights[:, None] * terms.compute_jacobian(parameters), posinf=0, neginf=0
        ),
        method="lm" if len(residual_weights) >= len(initial_parameters) else "trf",
        x_scale="jac",
        ftol=1e-13,
        xtol=1e-13,
        gtol=1e-15,
        max_nfev=max_evaluations,
    ).x
