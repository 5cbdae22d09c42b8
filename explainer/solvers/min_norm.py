"""Selects the minimum of least norm where a piecewise linear cost has many."""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm

from explainer.array_types import FloatArray
from explainer.numeric.linalg import compress_columns
from explainer.numeric.parallel import limit_blas_threads
from explainer.solvers.least_squares import solve_linear_least_squares
from explainer.solvers.piecewise import PiecewiseCost, PiecewiseSolution, select_columns
from explainer.solvers.results import Optimum

_KINK_TOLERANCE = 1e-7  # relative


def select_min_norm_optimum(
    cost: PiecewiseCost, solution: PiecewiseSolution, compute_cost: Callable[[FloatArray], float]
) -> Optimum:
    """Return the minimum of `cost` with the least norm, and the directions to the other minima.

    By complementary slackness, every minimum has u = 0 where the multiplier is inside (−1, 1), and
    elsewhere a u of the multiplier's sign or 0.
    """
    parameters, signs = solution.parameters, np.sign(solution.multipliers)
    u, v = cost.compute_residuals(parameters), np.append(parameters, 1) @ cost.squares
    cost_at_zeros = np.abs(cost.kinks[-1]).sum() + np.square(cost.squares[-1]).sum() or 1
    magnitude = np.abs(u).sum() + v @ v + 1e-5 * cost_at_zeros
    rounding = cost.estimate_rounding(parameters)
    is_at_kink = np.abs(u) <= _KINK_TOLERANCE * magnitude / len(u) + rounding
    is_pinned = is_at_kink & (np.abs(solution.multipliers) < 1 - _KINK_TOLERANCE)
    point, null_space = _solve_pinned_terms(cost, parameters, is_pinned)
    if null_space.size and len(indices := np.flatnonzero(is_at_kink & ~is_pinned)):
        constraints = signs[indices, None] * (cost.kinks[:-1, indices].T @ null_space)
        is_pinned[indices] = _find_implicit_equalities(constraints)
        point, null_space = _solve_pinned_terms(cost, parameters, is_pinned)
    if null_space.size and not is_pinned.all():
        constraints = (signs[:, None] * (cost.kinks[:-1].T @ null_space))[~is_pinned]
        lower_bounds = -(signs * cost.compute_residuals(point))[~is_pinned]
        typical_norm = float(norm(null_space.T @ parameters)) or 1
        point += null_space @ _solve_least_distance(constraints, lower_bounds, typical_norm)
    min_cost, point_cost = compute_cost(parameters), compute_cost(point)
    if point_cost <= min_cost + (1e-9 * magnitude if null_space.size else 0) + len(u) * rounding:
        return Optimum(point, point_cost, False, null_space)
    return Optimum(parameters, min_cost, False, null_space[:, :0])


def _solve_pinned_terms(
    cost: PiecewiseCost, parameters: FloatArray, is_pinned: np.ndarray
) -> tuple[FloatArray, FloatArray]:
    """Return the least θ with each pinned u at 0 and each v as it is, and the null space."""
    pinned_kinks = compress_columns(select_columns(cost.kinks, is_pinned))
    matrix = np.column_stack([pinned_kinks[:-1], cost.squares[:-1], 0 * parameters]).T
    return solve_linear_least_squares(
        matrix, np.r_[-pinned_kinks[-1], parameters @ cost.squares[:-1], 0]
    )


def _find_implicit_equalities(constraints: FloatArray) -> np.ndarray:
    """Return a mask of the rows that are 0 for every z with constraints·z ≥ 0."""
    from scipy.optimize import linprog
    from scipy.sparse import eye_array, hstack

    constraints = constraints / norm(constraints, axis=0).clip(1e-300)
    constraints /= norm(constraints, axis=1, keepdims=True).clip(1e-9)
    rows, row_indices = np.unique(constraints.round(12), axis=0, return_inverse=True)
    row_count, size = rows.shape
    # The feasible z form a cone, so a slack that can be positive can be 1.
    solution = linprog(
        np.r_[np.zeros(size), -np.ones(row_count)],
        A_ub=hstack([-rows, eye_array(row_count)]),
        b_ub=np.zeros(row_count),
        bounds=[(None, None)] * size + [(0, 1)] * row_count,
        options={"maxiter": 1000 + 100 * size},
    )
    if not solution.success:
        return np.ones(len(constraints), dtype=bool)
    return np.asarray(solution.x[size:][row_indices] < 0.5)


def _solve_least_distance(
    constraints: FloatArray, lower_bounds: FloatArray, typical_norm: float
) -> FloatArray:
    """Return the z of least norm with constraints·z ≥ lower_bounds, by Lawson and Hanson's method.

    Few constraints are active, so only the most violated ones are added on each pass.
    """
    from scipy.optimize import nnls

    size = constraints.shape[1]
    point, is_added = np.zeros(size), np.zeros(len(lower_bounds), dtype=bool)
    while True:
        violations = lower_bounds - constraints @ point
        if not len(indices := np.flatnonzero((violations > 0) & ~is_added)):
            return point
        is_added[indices[np.argsort(-violations[indices])[: 50 + 10 * size]]] = True
        system = np.vstack([constraints[is_added].T, lower_bounds[is_added] / typical_norm])
        system /= norm(system, axis=0).clip(1e-300)
        with limit_blas_threads():
            active = np.flatnonzero(is_added)[nnls(system, np.eye(size + 1)[-1])[0] > 0]
        point = np.linalg.lstsq(constraints[active], lower_bounds[active])[0].astype(float)
