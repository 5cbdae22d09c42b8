"""Minimizes a convex sum of absolute values and squares of linear terms.

Without squares this is a linear program, whose dual has one constraint for each parameter. On a
large dataset only a working set of terms near their kinks is kept, as Portnoy and Koenker proposed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from explainer.array_types import FloatArray
from explainer.numeric.linalg import add_to_diagonal, compress_columns, compute_gram
from explainer.numeric.parallel import limit_blas_threads
from explainer.numeric.work import WORK_BUDGET
from explainer.solvers.cost_terms import CostTerms
from explainer.solvers.least_squares import RANK_TOLERANCE

_MIN_WORKING_SET = 300  # terms
_MAX_LP_PARAMETERS = 120  # HiGHS is a sparse solver, and slow on wider dense matrices
_MAX_MULTIPLIER_UPDATES, _MAX_NEWTON_STEPS = 40, 200


class PiecewiseCost(NamedTuple):
    """Σ|u| + Σv² + w, where u, v and w are (θ, 1) times the columns of these matrices."""

    kinks: FloatArray
    squares: FloatArray
    linear: FloatArray

    @staticmethod
    def from_terms(terms: CostTerms) -> PiecewiseCost:
        """Return the cost of `terms`, which must be linear in the parameters."""
        coefficients = terms.compute_coefficients()
        return PiecewiseCost(
            select_columns(coefficients, terms.get_kind_mask("kink")),
            compress_columns(select_columns(coefficients, terms.get_kind_mask("square"))),
            select_columns(coefficients, terms.get_kind_mask("identity")).sum(
                axis=1, keepdims=True
            ),
        )

    def compute_residuals(self, parameters: FloatArray) -> FloatArray:
        """Return each u."""
        return np.append(parameters, 1) @ self.kinks

    def estimate_rounding(self, parameters: FloatArray) -> float:
        """Return a likely upper bound on the rounding error of a u."""
        sample = np.abs(self.kinks[:, :: 1 + self.kinks.shape[1] // 100])
        return 1e-13 * float(np.abs(np.append(parameters, 1)) @ sample.mean(axis=1))


class PiecewiseSolution(NamedTuple):
    """A minimum, and the subgradient of each |u| that proves it."""

    parameters: FloatArray
    multipliers: FloatArray  # between −1 and 1


def select_columns(matrix: FloatArray, mask: np.ndarray) -> FloatArray:
    """Return the columns where `mask` is true, as a view if they are contiguous."""
    first_index, column_count = int(mask.argmax()), np.count_nonzero(mask)
    columns = slice(first_index, first_index + column_count)
    return matrix[:, columns] if mask[columns].all() else matrix.compress(mask, axis=1)


def minimize_piecewise(cost: PiecewiseCost) -> PiecewiseSolution | None:
    """Return a minimum of `cost`, or None if it is unbounded or exceeds the work budget."""
    factor = np.hstack([compress_columns(cost.kinks), cost.squares])
    if not np.isfinite(np.square(factor).sum() + np.square(cost.linear).sum()):
        return None
    term_count = cost.kinks.shape[1]
    basis = _compute_whitening_basis(np.hstack([factor, cost.linear / term_count])[:-1])
    estimate = np.linalg.lstsq((basis @ factor[:-1]).T, -factor[-1])[0] @ basis
    is_exact = np.abs(cost.compute_residuals(estimate)).max() <= cost.estimate_rounding(estimate)
    if not len(basis) or (is_exact and not (cost.squares.any() or cost.linear.any())):
        residuals = cost.compute_residuals(estimate)
        return PiecewiseSolution(estimate, np.sign(residuals) * (not is_exact))

    # A larger working set saves passes over the dataset, but HiGHS is slow on dense matrices.
    terms_per_parameter = np.clip(term_count / len(basis) / 100, 5, 10)
    working_count = _MIN_WORKING_SET + int(terms_per_parameter * len(basis))
    if term_count > working_count:
        estimate = _refine_estimate(cost, basis, estimate, working_count / term_count)
    residuals = cost.compute_residuals(estimate)
    # A term of high leverage moves further for the same error in the estimate.
    weights = 1 / np.square(factor[:-1]).sum(axis=1).clip(1e-300)
    leverages = np.einsum("j,ji,ji->i", weights, cost.kinks[:-1], cost.kinks[:-1])
    distances = np.abs(residuals) / (np.sqrt(leverages) + 1e-150)
    signs = np.where(residuals < 0, -1, 1).astype(np.int8)  # 0 marks the working set
    while True:  # each pass enlarges the working set
        last_index = min(working_count, term_count) - 1
        signs[np.argpartition(distances, last_index)[: last_index + 1]] = 0
        if np.count_nonzero(signs == 0) * len(basis) ** 2 > 2 * WORK_BUDGET:
            return None
        solution = _solve_working_set(cost, signs, basis, estimate)
        if not signs.any():
            return solution
        if solution is not None:
            rounding = cost.estimate_rounding(solution.parameters)
            is_violated = cost.compute_residuals(solution.parameters) * signs < -rounding
            if not is_violated.any():
                return solution
            if is_violated.sum() <= working_count:
                signs[is_violated], working_count = 0, int(1.3 * working_count)
                continue
        working_count *= 3


def _compute_whitening_basis(coefficients: FloatArray) -> FloatArray:
    """Return directions, as rows, that have orthonormal effects on the terms."""
    lengths = norm(coefficients, axis=1)
    lengths[lengths == 0] = 1
    vectors, singular_values, _ = np.linalg.svd(coefficients / lengths[:, None], False)
    is_significant = singular_values > RANK_TOLERANCE * singular_values[0]
    return (vectors[:, is_significant] / singular_values[is_significant]).T / lengths


@dataclass(frozen=True)
class _SmoothedCost:
    """The augmented Lagrangian: `cost` with a Huber function of u + width·multiplier for |u|."""

    exact: PiecewiseCost
    width: float
    multipliers: FloatArray | float = 0.0

    def compute_multipliers(self, parameters: FloatArray) -> FloatArray:
        return (self.multipliers + self.exact.compute_residuals(parameters) / self.width).clip(
            -1, 1
        )

    def compute_cost_and_gradient(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        kinks, squares, linear = self.exact
        point = np.append(parameters, 1)
        u, v = point @ kinks, point @ squares
        derivatives = (self.multipliers + u / self.width).clip(-1, 1)
        change = derivatives - self.multipliers
        cost = derivatives @ u - self.width / 2 * (change @ change) + v @ v + point @ linear[:, 0]
        return float(cost), (kinks @ derivatives + 2 * squares @ v + linear[:, 0])[:-1]

    def compute_step(self, parameters: FloatArray, gradient: FloatArray) -> FloatArray | None:
        """Return a damped Newton step of the best length, or None if the cost is unbounded."""
        from scipy.linalg import cho_factor, cho_solve
        from scipy.optimize import brentq

        kinks, squares, _ = (matrix[:-1] for matrix in self.exact)
        derivatives = self.multipliers + self.exact.compute_residuals(parameters) / self.width
        hessian = compute_gram(kinks, (np.abs(derivatives) < 1) / self.width) + 2 * compute_gram(
            squares
        )
        term_curvature = np.square(kinks[:, :-2]).sum() / kinks.shape[1] / self.width or 1
        damping = term_curvature * min(norm(gradient), 1) / 30 + 1e-12 * hessian.max()
        with limit_blas_threads():
            direction = cho_solve(cho_factor(add_to_diagonal(hessian, damping)), -gradient)
        du, square_curvature = direction @ kinks, 2 * np.square(direction @ squares).sum()

        def compute_derivative(length: float) -> float:
            change = (derivatives + length * du / self.width).clip(-1, 1) - derivatives.clip(-1, 1)
            return float(gradient @ direction + change @ du + length * square_curvature)

        if not compute_derivative(0) < 0:
            return 0 * direction
        for max_length in np.logspace(0, 12, 13):
            if compute_derivative(max_length) >= 0:
                return brentq(compute_derivative, 0, max_length, disp=False) * direction
        return None if norm(gradient) > 1e-9 else 0 * direction


def _refine_estimate(
    cost: PiecewiseCost, basis: FloatArray, estimate: FloatArray, working_fraction: float
) -> FloatArray:
    """Return a point near the minimum, by L-BFGS on ever narrower smoothings of `cost`."""
    from scipy.optimize import minimize

    def compute_cost_and_gradient(offset: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = smoothed.compute_cost_and_gradient(estimate + length * offset @ basis)
        return value / length, basis @ gradient

    for fraction in np.geomspace(0.5, min(working_fraction, 0.3), 3):
        residuals = np.abs(cost.compute_residuals(estimate))
        smoothed = _SmoothedCost(
            cost, max(np.quantile(residuals, fraction), 1e-6 * residuals.mean())
        )
        # The first step of L-BFGS has length 1. This makes it an estimate of the Newton step.
        _, gradient = smoothed.compute_cost_and_gradient(estimate)
        length = norm(basis @ gradient) * smoothed.width / fraction
        if not length > 0:
            break
        # This gradient displaces the terms by a small part of the working set's width.
        tolerance = 0.1 * working_fraction * (len(residuals) / len(basis)) ** 0.5
        with limit_blas_threads():
            solution = minimize(
                compute_cost_and_gradient,
                np.zeros(len(basis)),
                jac=True,
                method="L-BFGS-B",
                options={"maxfun": 20, "gtol": tolerance, "ftol": 0},
            )
        estimate = estimate + length * solution.x @ basis
    return estimate


def _solve_working_set(
    cost: PiecewiseCost, signs: np.ndarray, basis: FloatArray, estimate: FloatArray
) -> PiecewiseSolution | None:
    """Minimize with the terms of each nonzero sign summed into one.

    That cost is nowhere higher than `cost`, and equal to it wherever the terms keep their signs.
    """
    sums = [cost.kinks @ (signs == sign) for sign in (1, -1)]
    kinks = np.column_stack([select_columns(cost.kinks, signs == 0), *sums])
    # The subproblem's variables are offsets from `estimate` along `basis`.
    transform = np.block([[basis, np.zeros((len(basis), 1))], [estimate, np.ones(1)]])
    subproblem = PiecewiseCost(transform @ kinks, transform @ cost.squares, transform @ cost.linear)
    if cost.squares.any() or len(basis) > _MAX_LP_PARAMETERS:
        solution = _solve_by_multipliers(subproblem)
    else:
        solution = _solve_dual_program(subproblem)
    if solution is None:
        return None
    multipliers = np.where(signs > 0, solution.multipliers[-2], solution.multipliers[-1])
    multipliers[signs == 0] = solution.multipliers[:-2]
    return PiecewiseSolution(estimate + solution.parameters @ basis, multipliers)


def _solve_dual_program(cost: PiecewiseCost) -> PiecewiseSolution | None:
    """Maximize Σ sᵢ·uᵢ(0) over multipliers s in [−1, 1] for which the gradient is 0."""
    from scipy.optimize import linprog

    # HiGHS has absolute tolerances, so the columns and the objective are scaled to about 1.
    lengths = norm(cost.kinks[:-1], axis=0)
    typical_length = lengths[:-2].mean() or 1
    lengths = lengths.clip(1e-6 * typical_length)
    offsets = cost.kinks[-1] / lengths
    unit = np.median(np.abs(offsets[offsets != 0])) if offsets.any() else 1
    bounds = lengths / typical_length
    solution = linprog(
        -offsets / unit,
        A_eq=cost.kinks[:-1] / lengths,
        b_eq=-cost.linear[:-1, 0] / typical_length,
        bounds=np.column_stack([-bounds, bounds]),
        method="highs-ds",
        options={
            "presolve": False,
            "maxiter": 1000 + 100 * len(cost.kinks),
            "primal_feasibility_tolerance": 1e-9,
            "dual_feasibility_tolerance": 1e-9,
        },
    )
    if not solution.success:
        return None
    return PiecewiseSolution(solution.eqlin.marginals * unit, solution.x / bounds)


def _solve_by_multipliers(cost: PiecewiseCost) -> PiecewiseSolution | None:
    """The method of multipliers, for quadratic programs and for large dense linear ones."""
    parameters, multipliers = np.zeros(len(cost.kinks) - 1), np.zeros(cost.kinks.shape[1])
    mean_residual, square_norm = np.abs(cost.kinks[-1, :-2]).mean(), norm(cost.squares[-1])
    square_effect = square_norm * norm(cost.kinks[:-1, :-2], axis=0).mean()
    width = scale = float(mean_residual + norm(cost.linear[:-1]) + square_effect) or 1.0
    for _ in range(_MAX_MULTIPLIER_UPDATES):
        smoothed, previous = _SmoothedCost(cost, width, multipliers), multipliers
        for _ in range(_MAX_NEWTON_STEPS):
            multipliers = smoothed.compute_multipliers(parameters)
            _, gradient = smoothed.compute_cost_and_gradient(parameters)
            # Far from the solution, each subproblem need only be solved roughly.
            rounding = 1e-14 * (square_norm + (scale + norm(parameters)) / width + len(previous))
            if norm(gradient) <= 1e-2 * norm(multipliers - previous) + rounding:
                break
            if (step := smoothed.compute_step(parameters, gradient)) is None:
                return None
            parameters = parameters + step
            if norm(step) <= 1e-13 * (scale + norm(parameters)):
                break
        else:
            return None
        if width * np.abs(multipliers - previous).max() < 1e-12 * (scale + norm(parameters)):
            return PiecewiseSolution(parameters, multipliers)
        width = max(width / 2, 1e-6 * scale)
    return None
