"""Minimizes a cost with kinks: exactly if it is convex with linear terms, else by smoothing."""

import numpy as np
from numpy.linalg import norm

from explainer.array_types import FloatArray
from explainer.numeric.linalg import compute_gram
from explainer.numeric.objective import Objective
from explainer.numeric.work import WorkMeter
from explainer.solvers.cost_terms import CostTerms
from explainer.solvers.least_squares import solve_linear_least_squares
from explainer.solvers.min_norm import select_min_norm_optimum
from explainer.solvers.piecewise import PiecewiseCost, minimize_piecewise
from explainer.solvers.probes import (
    compute_probe_radius,
    is_saturated,
    probe_kink,
    probe_plateau,
)
from explainer.solvers.results import NoOptimum, Optimum
from explainer.solvers.smooth import minimize_smooth
from explainer.solvers.stationary_points import is_exact_fit

_RELATIVE_WIDTHS = np.logspace(0, -10, 9)  # of the smoothing, against a typical |u|
_MAX_ATTEMPTS = 3
_ATTEMPTS_BUDGET_FRACTION = 1 / 6


class _SmoothedObjective:
    """The cost with √(u² + width²) for each |u|. A small proximal term, proportional to the width,
    keeps the search from drifting where the exact cost is constant."""

    def __init__(self, terms: CostTerms, center: FloatArray) -> None:
        self.terms, self.center = terms, center
        self.is_kink, self.is_square = terms.get_kind_mask("kink"), terms.get_kind_mask("square")
        u, jacobian = terms.evaluate_arguments(center), terms.compute_jacobian(center)
        # A NumPy scalar, whose square overflows to infinity where that of a float would raise.
        self.width = self.typical_residual = np.abs(u[self.is_kink]).mean() or 1.0
        weights = np.abs(terms.weights * self.is_kink) / self.typical_residual**2 / 100
        self._proximal_weights = np.einsum("i,ij,ij->j", weights, jacobian, jacobian)
        self.hessian_operations = terms.objective.hessian_operations + terms.jacobian_operations
        self._latest_arguments = {center.tobytes(): u}

    def compute_cost(self, parameters: FloatArray) -> float:
        u = self._evaluate_arguments(parameters)
        proximal = self.width * self._proximal_weights @ (parameters - self.center) ** 2 / 2
        return float(
            self._apply_weights_by_kind(self._compute_smoothed_abs(u), u * u, u).sum() + proximal
        )

    def compute_gradient(self, parameters: FloatArray) -> FloatArray:
        u = self._evaluate_arguments(parameters)
        proximal = self.width * self._proximal_weights * (parameters - self.center)
        derivatives = self._apply_weights_by_kind(u / self._compute_smoothed_abs(u), 2 * u, 1)
        return derivatives @ self.terms.compute_jacobian(parameters) + proximal

    def compute_hessian(self, parameters: FloatArray) -> FloatArray:
        smoothed_abs = self._compute_smoothed_abs(self._evaluate_arguments(parameters))
        curvatures = self._apply_weights_by_kind(
            np.square(self.width / smoothed_abs) / smoothed_abs, 0, 0
        )
        hessian = compute_gram(self.terms.compute_jacobian(parameters).T, curvatures)
        hessian += np.diag(self.width * self._proximal_weights)
        return hessian + self.terms.objective.compute_hessian(parameters)

    def _evaluate_arguments(self, parameters: FloatArray) -> FloatArray:
        if (key := parameters.tobytes()) not in self._latest_arguments:
            self._latest_arguments = {key: self.terms.evaluate_arguments(parameters)}
        return self._latest_arguments[key]

    def _compute_smoothed_abs(self, u: FloatArray) -> FloatArray:
        return np.sqrt(u * u + self.width**2)

    def _apply_weights_by_kind(
        self, kink: FloatArray, square: FloatArray | int, other: FloatArray | int
    ) -> FloatArray:
        if self.is_kink.all():
            return self.terms.weights * kink
        smooth = np.where(self.is_square, square, other)
        return self.terms.weights * np.where(self.is_kink, kink, smooth)


def minimize_nonsmooth(
    terms: CostTerms, initial_parameters: FloatArray, max_iterations: int
) -> Optimum | NoOptimum:
    """Return a minimum near `initial_parameters`, with `max_iterations` for each smoothing."""
    objective, parameters = terms.objective, initial_parameters
    meter = WorkMeter(_ATTEMPTS_BUDGET_FRACTION, objective.gradient_operations)
    for _ in range(_MAX_ATTEMPTS):
        with meter.measure():
            result = _minimize_smoothed(terms, parameters, max_iterations, meter)
        if _is_zero_minimum(terms, result):
            return Optimum(
                result.parameters, result.cost, False, np.empty((len(parameters), 0)), True
            )
        if terms.is_convex or isinstance(result, NoOptimum):
            return result
        lower_point = probe_kink(objective, result.parameters)
        if lower_point is None and not is_exact_fit(objective, result.cost):
            basis = _find_inactive_axes(objective, result)
            if basis.size:
                lower_point = probe_plateau(objective, result.parameters, basis)
                if lower_point is None and is_saturated(objective, result.parameters, basis):
                    return NoOptimum("unknown", result.parameters, result.cost)
        if lower_point is None:
            return result
        parameters = lower_point
    return NoOptimum("unknown", parameters, objective.compute_cost(parameters))


def _is_zero_minimum(terms: CostTerms, result: Optimum | NoOptimum) -> bool:
    """Return whether a data fit with no negative term is 0, to the smoothing's accuracy."""
    objective = terms.objective
    if (
        not objective.row_count
        or terms.get_kind_mask("identity").any()
        or (terms.weights < 0).any()
    ):
        return False
    is_zero = 0 <= result.cost <= 1e-11 * objective.compute_cost(0 * result.parameters) < np.inf
    return is_zero and not is_saturated(
        objective, result.parameters, np.eye(len(result.parameters))
    )


def _find_inactive_axes(objective: Objective, optimum: Optimum) -> FloatArray:
    """Return the coordinate axes, as columns, along which the cost is locally constant."""
    axes = np.eye(len(optimum.parameters))
    points = optimum.parameters + 1e-4 * compute_probe_radius(optimum.parameters) * axes
    changes = np.abs(objective.compute_costs(points) - optimum.cost)
    return axes[:, changes <= 1e-11 * abs(optimum.cost)]


def _minimize_smoothed(
    terms: CostTerms, initial_parameters: FloatArray, max_iterations: int, meter: WorkMeter
) -> Optimum | NoOptimum:
    smoothed, path = _SmoothedObjective(terms, initial_parameters), [initial_parameters]
    compute_cost = terms.objective.compute_cost
    # A wide smoothing would erase the basin of the initial parameters.
    for width in _RELATIVE_WIDTHS[0 if terms.is_convex else 2 :]:
        if meter.is_exhausted and not terms.is_convex:
            return NoOptimum("unknown", path[-1], compute_cost(path[-1]))
        smoothed.width = width * smoothed.typical_residual
        tolerance = max(width / 10, 1e-12)
        result = minimize_smooth(smoothed, path[-1], max_iterations, tolerance, is_nonsmooth=True)
        path.append(result.parameters)
        if not (result.has_converged or terms.is_convex or result.is_unbounded) and len(path) > 2:
            return NoOptimum("unknown", result.parameters, compute_cost(result.parameters))
    parameters, cost = result.parameters, compute_cost(result.parameters)
    is_cost_decreasing = compute_cost(2 * parameters) < cost - abs(cost) / 2
    is_norm_growing = norm(parameters) > 5 * norm(path[-2])
    if result.is_unbounded or (norm(parameters) > 1e6 and (is_cost_decreasing or is_norm_growing)):
        return NoOptimum("unbounded", parameters, cost)
    return Optimum(parameters, cost, not terms.is_convex, np.empty((len(parameters), 0)))


def minimize_piecewise_terms(terms: CostTerms) -> Optimum | None:
    """Return the minimum of least norm of a convex cost of linear terms, or None on failure."""
    if optimum := interpolate_kinks(terms):
        return optimum
    if (solution := minimize_piecewise(cost := PiecewiseCost.from_terms(terms))) is None:
        return None
    return select_min_norm_optimum(cost, solution, terms.objective.compute_cost)


def interpolate_kinks(terms: CostTerms) -> Optimum | None:
    """Return the point where every |u| is 0, if there are too few of them to prevent it."""
    is_kink = terms.get_kind_mask("kink")
    if len(is_kink) > terms.structure.model.layout.size or not is_kink.all():
        return None
    if not np.isfinite(np.square(coefficients := terms.compute_coefficients()).sum()):
        return None
    parameters, null_space = solve_linear_least_squares(coefficients[:-1].T, -coefficients[-1])
    if (
        np.abs(np.append(parameters, 1) @ coefficients).max()
        > 1e-13 * np.abs(coefficients[-1]).max()
    ):
        return None
    return Optimum(parameters, terms.objective.compute_cost(parameters), False, null_space)
