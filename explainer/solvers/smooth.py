"""Local minimization of a smooth cost with SciPy, independent of the parameters' units."""

import warnings
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
from numpy.linalg import norm

from explainer.array_types import FloatArray
from explainer.numeric.linalg import add_to_diagonal, has_eigenvalues_above, scale_to_unit_diagonal
from explainer.numeric.objective import Objective
from explainer.numeric.parallel import limit_blas_threads
from explainer.numeric.work import record_work

UNBOUNDED_THRESHOLD = 1e100
NULL_EIGENVALUE = 1e-10  # of a Hessian scaled to a unit diagonal
_EIGENVALUE_ROUNDING = 1e-14  # relative to the largest eigenvalue
_COST_ROUNDING = 1e-14  # relative
_ITERATIONS_PER_SCALING = 12
_MAX_STALLS = 3
_STEP_FRACTIONS = (1, 1 / 4, 1 / 16, 1 / 64)
_PRECONDITIONER_SHIFT = 1e-3  # regularizes a singular Hessian estimate


class SmoothObjective(Protocol):
    """A cost with its first and second derivatives."""

    @property
    def hessian_operations(self) -> int: ...
    def compute_cost(self, parameters: FloatArray, /) -> float: ...
    def compute_gradient(self, parameters: FloatArray, /) -> FloatArray: ...
    def compute_hessian(self, parameters: FloatArray, /) -> FloatArray: ...


class SolverResult(NamedTuple):
    """The last point of a local minimization."""

    parameters: FloatArray
    cost: float
    has_converged: bool
    scales: FloatArray  # multiplying by these makes the parameters comparable
    hessian: FloatArray  # of the scaled parameters
    null_space: FloatArray  # its orthonormal eigenvectors with eigenvalues below NULL_EIGENVALUE

    @property
    def is_unbounded(self) -> bool:
        """Whether the cost or a parameter has passed UNBOUNDED_THRESHOLD."""
        return max(-self.cost, float(np.abs(self.parameters).max())) > UNBOUNDED_THRESHOLD


def minimize_smooth(
    objective: SmoothObjective,
    initial_parameters: FloatArray,
    max_iterations: int,
    tolerance: float = 1e-11,
    is_nonsmooth: bool = False,
    max_curvature: FloatArray | float = 0,
    is_convex: bool = False,
) -> SolverResult:
    """Return the point where a Newton step changes parameters and cost by less than `tolerance`.

    SciPy's trust region is a sphere, so it is restarted every few iterations with each parameter
    rescaled by the largest curvature seen along it, initially `max_curvature`. With
    `is_nonsmooth`, a stall counts as convergence, because a kink can stop the search anywhere.
    With `is_convex` no step can leave the basin, so a Newton step that is too long is shortened.
    """
    size, initial_cost = len(initial_parameters), objective.compute_cost(initial_parameters)
    result = SolverResult(
        initial_parameters, initial_cost, False, np.ones(size), np.eye(size), np.empty((size, 0))
    )
    iteration_count, stall_count, displacement = 0, 0, np.full(size, np.inf)
    while (
        iteration_count < max_iterations and stall_count < _MAX_STALLS and not result.has_converged
    ):
        parameters, cost = result.parameters, result.cost
        gradient = objective.compute_gradient(parameters)
        hessian = objective.compute_hessian(parameters)
        record_work(objective.hessian_operations)
        if result.is_unbounded or not np.isfinite(gradient.sum() + hessian.sum()):
            break
        max_curvature = np.maximum(max_curvature, np.abs(hessian.diagonal()))
        scales = np.sqrt(np.where(max_curvature > 0, max_curvature, 1))
        gradient, hessian = gradient / scales, hessian / scales / scales[:, None]
        magnitude = float(max(norm(parameters * scales), 1e-3 * norm(initial_parameters * scales)))
        step, null_space = _compute_newton_step(hessian, gradient, magnitude)
        relative_step = float(norm(step)) / (magnitude or 1)
        relative_gain = float(-gradient @ step) / (max(abs(cost), initial_cost - cost) or 1)
        has_converged = max(relative_step, relative_gain) <= tolerance
        result = SolverResult(parameters, cost, has_converged, scales, hessian, null_space)

        iteration_count += 1
        gain, can_shorten = float(-gradient @ step) / 2, is_convex and not is_nonsmooth
        attempts = (
            _try_newton_step(objective, result, fraction * step / scales, fraction * gain)
            for fraction in _STEP_FRACTIONS[: None if can_shorten else 1]
        )
        if next_result := next(filter(None, attempts), None):
            result, displacement = next_result, next_result.parameters - parameters
        elif not has_converged and -gradient @ step > _COST_ROUNDING * abs(cost):
            max_radius = 4 * norm(displacement * scales), max(magnitude, abs(cost) ** 0.5) or 1
            radius = float(min(norm(step), *max_radius))
            result, used_iterations = _run_trust_region(objective, result, gradient, radius)
            iteration_count += used_iterations // 2
            record_work(used_iterations * objective.hessian_operations)
            displacement = result.parameters - parameters
            if not displacement.any():
                displacement = np.full(size, radius / 4**used_iterations) / scales

        stall_count = 0 if result.cost < cost - _COST_ROUNDING * abs(cost) else stall_count + 1
        if stall_count == _MAX_STALLS and (
            is_nonsmooth or min(relative_step, relative_gain) < 1e-7
        ):
            result = result._replace(has_converged=True)
    return result


def _compute_newton_step(
    hessian: FloatArray, gradient: FloatArray, magnitude: float
) -> tuple[FloatArray, FloatArray]:
    """Return −|H|⁻¹g, which descends whatever the eigenvalues' signs, and H's null space."""
    if has_eigenvalues_above(hessian, NULL_EIGENVALUE):
        return np.linalg.solve(hessian, -gradient).astype(float), hessian[:, :0]
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    null_space = eigenvectors[:, eigenvalues < NULL_EIGENVALUE]
    if not (max_eigenvalue := np.abs(eigenvalues).max()):
        return -gradient * (magnitude or 1) / (norm(gradient) or 1), null_space
    components, floor = eigenvectors.T @ gradient, _EIGENVALUE_ROUNDING * max_eigenvalue
    # Without curvature, a rounding error in the gradient would give a very long step.
    rounding = 1e-12 * max(np.abs(components).max(), max_eigenvalue * magnitude)
    components[(np.abs(eigenvalues) < floor) & (np.abs(components) <= rounding)] = 0
    return eigenvectors @ (-components / np.abs(eigenvalues).clip(floor)), null_space


def _try_newton_step(
    objective: SmoothObjective, result: SolverResult, step: FloatArray, predicted_gain: float
) -> SolverResult | None:
    """Return the result of `step` if it needs no trust region, else None.

    SciPy would reject the last steps, whose gain is below the rounding of the cost, and would be
    slow where a multiple of `step` is better, as for x⁴ and eˣ.
    """
    rounding = _COST_ROUNDING * abs(result.cost)
    is_final = result.has_converged or predicted_gain < 1e-9 * abs(result.cost)
    cost = objective.compute_cost(result.parameters + step)
    if not result.cost - cost >= (-rounding if is_final else predicted_gain / 4):
        return None
    multiple = 1
    while not result.has_converged and multiple < 32:
        next_cost = objective.compute_cost(result.parameters + 2 * multiple * step)
        if not next_cost < cost - rounding:
            break
        multiple, cost = 2 * multiple, next_cost
    return result._replace(parameters=result.parameters + multiple * step, cost=cost)


def _run_trust_region(
    objective: SmoothObjective, result: SolverResult, gradient: FloatArray, radius: float
) -> tuple[SolverResult, int]:
    """Return the result of a few `trust-exact` iterations from `result`, and their number.

    The problem is rescaled so that the initial radius and the gradient's norm are both 1.
    """
    from scipy.optimize import minimize

    units, cost_unit = radius / result.scales, radius * float(norm(gradient))
    if not 0 < cost_unit < np.inf:
        return result, 0

    costs: dict[bytes, float] = {}  # `compute_hessian` needs the same costs as SciPy

    def compute_cost(offset: FloatArray) -> float:
        if (key := offset.tobytes()) not in costs:
            cost = objective.compute_cost(result.parameters + units * offset)
            costs[key] = (cost - result.cost) / cost_unit if np.isfinite(cost) else np.inf
        return costs[key]

    def compute_gradient(offset: FloatArray) -> FloatArray:
        return _clip_to_finite(
            objective.compute_gradient(result.parameters + units * offset) * units / cost_unit
        )

    def compute_hessian(offset: FloatArray) -> FloatArray:
        if not offset.any():
            return _clip_to_finite(result.hessian * (radius / norm(gradient)))
        if not compute_cost(offset) < compute_cost(iterates[-1]):
            return np.eye(len(offset))  # SciPy will reject this point
        hessian = objective.compute_hessian(result.parameters + units * offset)
        return _clip_to_finite(hessian * units / cost_unit * units[:, None])

    iterates = [np.zeros(len(units))]
    options = {"maxiter": _ITERATIONS_PER_SCALING, "gtol": 1e-5, "max_trust_radius": np.inf}
    with (
        limit_blas_threads(),
        # SciPy's own matrix norm calls a function that NumPy has deprecated.
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        # SciPy raises this if no factorization of a nearly singular subproblem succeeds.
        suppress(UnboundLocalError),
    ):
        minimize(
            compute_cost,
            iterates[0],
            method="trust-exact",
            jac=compute_gradient,
            hess=compute_hessian,
            callback=iterates.append,
            options=options,
        )
    parameters = result.parameters + units * iterates[-1]
    return result._replace(parameters=parameters, cost=objective.compute_cost(parameters)), len(
        iterates
    ) - 1


def _clip_to_finite(values: FloatArray) -> FloatArray:
    """SciPy differentiates at rejected points too, and raises on values that are not finite."""
    return np.nan_to_num(values).clip(-1e50, 1e50)


def solve_stationary_point(
    objective: Objective,
    initial_parameters: FloatArray,
    hessian: FloatArray,
    max_evaluations: int = 40,
) -> tuple[FloatArray, bool]:
    """Return a root of the gradient near `initial_parameters`, and whether it was reached.

    One estimate of the Hessian, `hessian`, preconditions every step, which suits large datasets.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import root

    hessian, scales = scale_to_unit_diagonal(hessian)
    shift = 0 if has_eigenvalues_above(hessian, NULL_EIGENVALUE) else _PRECONDITIONER_SHIFT
    if shift and not has_eigenvalues_above(hessian, -shift / 2):
        return initial_parameters, False

    def to_parameters(offset: FloatArray) -> FloatArray:
        return initial_parameters + solve_triangular(factor, offset, check_finite=False) / scales

    def compute_gradient(offset: FloatArray) -> FloatArray:
        gradient = objective.compute_gradient(to_parameters(offset)) / scales
        return _clip_to_finite(solve_triangular(factor, gradient, "T", check_finite=False))

    with limit_blas_threads():
        factor = cholesky(add_to_diagonal(hessian, shift))
        options = {
            "ftol": 1e-11,
            "fatol": 1e-11 * norm(factor @ (initial_parameters * scales)),
            "maxfev": max_evaluations,
        }
        solution = root(compute_gradient, np.zeros(len(scales)), method="df-sane", options=options)
        parameters = to_parameters(solution.x)
    initial_cost = objective.compute_cost(initial_parameters)
    if not objective.compute_cost(parameters) <= initial_cost + _COST_ROUNDING * abs(initial_cost):
        return initial_parameters, False
    return parameters, bool(solution.success) and not shift


def count_lbfgs_operations(objective: Objective) -> int:
    """Return the operations of one evaluation in `minimize_lbfgs`, with SciPy's overhead."""
    return 3 * objective.cost_operations + 100_000


def minimize_lbfgs(
    objective: Objective, initial_parameters: FloatArray, max_evaluations: int
) -> tuple[FloatArray, bool]:
    """Return the last point of L-BFGS, and whether it stopped before `max_evaluations`."""
    from scipy.optimize import minimize

    cost_unit = abs(objective.compute_cost(initial_parameters)) or 1

    def compute_cost_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        values = objective.compute_gradient_and_cost(parameters) / cost_unit
        return (values[-1], values[:-1]) if np.isfinite(values.sum()) else (1e9, 0 * parameters)

    options = {"maxfun": max_evaluations, "maxiter": max_evaluations, "ftol": 1e-15, "gtol": 1e-12}
    with limit_blas_threads():
        solution = minimize(
            compute_cost_and_gradient,
            initial_parameters,
            jac=True,
            method="L-BFGS-B",
            options=options,
        )
    record_work(solution.nfev * count_lbfgs_operations(objective))
    return solution.x, solution.status != 1
