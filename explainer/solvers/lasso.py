"""Minimizes a smooth convex loss plus the penalty of `l1`, with its zeros exact."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.linalg import scale_to_unit_diagonal
from explainer.numeric.objective import Objective
from explainer.solvers.results import Optimum

_MAX_LBFGS_ITERATIONS = 500
_MAX_NEWTON_ITERATIONS = 25
_NULL_THRESHOLD = 1e-11  # of the Hessian's eigenvalues, after scaling to a unit diagonal


def minimize_lasso(objective: Objective) -> Optimum | None:
    """Return the minimum, or None if the optimality conditions cannot be confirmed."""
    shrinkage = objective.shrinkage
    parameters = _minimize_split_cost(objective)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        # With these signs fixed the cost is smooth, so Newton's method finds the last digits.
        gradient = _compute_smooth_gradient(objective, parameters)
        hessian = objective.compute_hessian(parameters)
        if not np.isfinite(hessian).all():
            return None
        is_entering = (parameters == 0) & (abs(gradient) > shrinkage * (1 + 1e-9))
        signs = np.where(is_entering, -np.sign(gradient), np.sign(parameters))
        is_free = (signs != 0) | (shrinkage == 0)
        inverse_root, _ = _factor_block(hessian, is_free)
        residual = (gradient + shrinkage * signs) * is_free
        step = inverse_root @ (inverse_root.T @ residual)
        moved = parameters - step
        moved[(moved * signs < 0) & (shrinkage > 0)] = 0
        parameters = moved
        is_stationary = abs(residual).max() <= 1e-7 * shrinkage.max()
        is_settled = abs(step).max() <= 1e-10 * abs(parameters).max()
        # At a minimum of all zeros, the parameters give no scale for the step.
        if is_stationary and (is_settled or residual @ step <= 1e-28 * objective.cost_at_zeros):
            is_tied = abs(abs(gradient) - shrinkage) <= 1e-7 * shrinkage
            _, null_space = _factor_block(hessian, is_free | is_tied)
            if not is_tied[~is_free].any() and not null_space[shrinkage > 0].round(8).any():
                parameters -= null_space @ (null_space.T @ parameters) * (shrinkage == 0)
            return Optimum(parameters, objective.compute_cost(parameters), False, null_space)
    return None


def _compute_smooth_gradient(objective: Objective, parameters: FloatArray) -> FloatArray:
    return objective.compute_gradient(parameters) - objective.shrinkage * np.sign(parameters)


def _factor_block(hessian: FloatArray, is_included: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """Return R, where RRᵀ inverts a block of `hessian`, and the block's orthonormal null space."""
    block, scales = scale_to_unit_diagonal(hessian[np.ix_(is_included, is_included)])
    eigenvalues, block_vectors = np.linalg.eigh(block)
    vectors = np.zeros((len(hessian), len(block)))
    vectors[is_included] = block_vectors / scales[:, None]
    is_null = eigenvalues <= _NULL_THRESHOLD
    inverse_root = vectors[:, ~is_null] / np.sqrt(eigenvalues[~is_null])
    return inverse_root, np.linalg.qr(vectors[:, is_null])[0]


def _minimize_split_cost(objective: Objective) -> FloatArray:
    """Return an approximate minimum. Writing θ = p − q with p, q ≥ 0 makes |θ| = p + q linear."""
    from scipy.optimize import Bounds, minimize

    shrinkage, size = objective.shrinkage, objective.layout.size
    _, scales = scale_to_unit_diagonal(objective.compute_hessian(np.zeros(size)))

    def evaluate_split_cost(halves: FloatArray) -> tuple[float, FloatArray]:
        positive, negative = halves.reshape(2, size) / scales
        parameters = positive - negative
        excess = shrinkage @ (positive + negative - abs(parameters))
        gradient = _compute_smooth_gradient(objective, parameters)
        halves_gradient = np.array([shrinkage + gradient, shrinkage - gradient]) / scales
        return objective.compute_cost(parameters) + float(excess), halves_gradient.ravel()

    options = {"maxiter": _MAX_LBFGS_ITERATIONS, "ftol": 1e-15, "gtol": 0}
    halves = minimize(
        evaluate_split_cost,
        np.zeros(2 * size),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0),
        options=options,
    ).x
    return (halves[:size] - halves[size:]) / scales
