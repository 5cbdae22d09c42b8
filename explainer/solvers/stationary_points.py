"""Classifies where a local search stopped: at a minimum, a saddle, a plateau or a boundary."""

import numpy as np
from numpy.linalg import norm

from explainer.array_types import FloatArray
from explainer.numeric.linalg import has_eigenvalues_above
from explainer.numeric.objective import Objective
from explainer.solvers.least_squares import unscale_basis
from explainer.solvers.probes import (
    compute_probe_radius,
    is_saturated,
    probe_kink,
    probe_plateau,
    probe_profile,
    probe_subspace,
)
from explainer.solvers.results import NoOptimum, Optimum
from explainer.solvers.smooth import SolverResult, minimize_smooth

_MAX_RESTARTS = 6
_MAX_PROFILES = 3
_MAX_PROFILE_PARAMETERS = 12
# On a large dataset, rounding hides one row's descent before an eigenvalue counts as null.
_SMALL_EIGENVALUE = 1e-6
_POLE_THRESHOLD = 1e50  # a cost that is still falling this far below 0 is falling into a pole


def find_local_minimum(
    objective: Objective,
    initial_parameters: FloatArray,
    max_iterations: int,
    is_convex: bool,
    tolerance: float = 1e-11,
    max_curvature: FloatArray | float = 0,
) -> Optimum | NoOptimum:
    """Return the minimum below `initial_parameters`, restarting beside each saddle or plateau."""
    is_nonsmooth = objective.model.is_nonsmooth
    result = minimize_smooth(
        objective,
        initial_parameters,
        max_iterations,
        tolerance,
        is_nonsmooth,
        max_curvature,
        is_convex,
    )
    for _ in range(_MAX_RESTARTS):
        if is_convex or not result.has_converged:
            break
        if (lower_point := find_lower_point(objective, result)) is None:
            break
        result = minimize_smooth(objective, lower_point, max_iterations, tolerance, is_nonsmooth)
    else:
        if not is_nonsmooth and find_lower_point(objective, result) is not None:
            result = result._replace(has_converged=False)
    return _classify_result(objective, result, is_convex)


def is_exact_fit(objective: Objective, cost: float) -> bool:
    """Return whether `cost`, on a dataset, differs from 0 by rounding alone."""
    return objective.row_count > 0 and abs(cost) <= 1e-20 * abs(_compute_cost_at_zeros(objective))


def find_infimum_along_ray(objective: Objective, parameters: FloatArray) -> float | None:
    """Return the limit that the cost falls to along the ray through `parameters`, if it has one.

    A smooth convex cost then has no minimum, as when `parameters` separate two classes.
    """
    limit = objective.compute_cost(1e30 * parameters)
    is_decreasing = (
        -np.inf
        < limit
        < objective.compute_cost(parameters)
        < objective.compute_cost(0 * parameters)
    )
    return limit if is_decreasing and objective.compute_cost(2e30 * parameters) == limit else None


def is_local_minimum(objective: Objective, stationary_point: FloatArray) -> bool:
    """Return whether no probe finds a descent from `stationary_point`."""
    with np.errstate(all="ignore"):
        return find_lower_point(objective, minimize_smooth(objective, stationary_point, 1)) is None


def find_lower_point(objective: Objective, result: SolverResult) -> FloatArray | None:
    """Return a point that shows the stationary point `result` to be no minimum, or None."""
    parameters, point = result.parameters, None
    if is_exact_fit(objective, result.cost) and has_eigenvalues_above(
        result.hessian, -_SMALL_EIGENVALUE
    ):
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(result.hessian)
    small_count = int((eigenvalues < _SMALL_EIGENVALUE).sum())
    # The flattest direction is always probed: from above, x³ at 0 looks like a minimum.
    basis = unscale_basis(eigenvectors[:, : max(small_count, 1)], result.scales)
    if result.null_space.size:
        point = probe_subspace(objective, parameters, basis[:, : result.null_space.shape[1]])
    if point is None and objective.model.is_nonsmooth:
        point = probe_kink(objective, parameters)
    if point is None:
        point = probe_plateau(objective, parameters, basis, bool(small_count))
    if point is None and 1 < len(parameters) <= _MAX_PROFILE_PARAMETERS:
        # Scaling to a unit diagonal hides a curvature that is 0 but for rounding.
        unscaled = result.hessian * result.scales * result.scales[:, None]
        directions = basis if small_count else find_degenerate_directions(unscaled)
        point = probe_profile(objective, parameters, directions[:, :_MAX_PROFILES])
    return point


def find_degenerate_directions(hessian: FloatArray) -> FloatArray:
    """Return the eigenvectors, as columns, whose eigenvalues are negligible or negative."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(hessian, posinf=0, neginf=0))
    return eigenvectors[:, eigenvalues <= _SMALL_EIGENVALUE * eigenvalues[-1]]


def is_on_plateau(objective: Objective, parameters: FloatArray, gap: float) -> bool:
    """Return whether saturation hides nearly all of the `gap` in cost from the derivatives."""
    hessian = np.nan_to_num(objective.compute_hessian(parameters), posinf=0, neginf=0)
    directions = find_degenerate_directions(hessian)
    if not (directions.size and is_saturated(objective, parameters, directions)):
        return False
    gradient = objective.compute_gradient(parameters)
    return bool(abs(gradient @ np.linalg.pinv(hessian) @ gradient) < 1e-2 * gap)


def _classify_result(
    objective: Objective, result: SolverResult, is_convex: bool
) -> Optimum | NoOptimum:
    parameters, cost = result.parameters, result.cost
    if result.is_unbounded or (cost < -_POLE_THRESHOLD and not result.has_converged):
        return NoOptimum("unbounded" if cost < -1e3 else "infimum-not-attained", parameters, cost)
    null_space = unscale_basis(result.null_space, result.scales)
    if (
        result.has_converged
        and is_convex
        and has_eigenvalues_above(result.hessian, _SMALL_EIGENVALUE)
    ):
        return Optimum(parameters, cost, False, null_space)
    cost_at_zeros = _compute_cost_at_zeros(objective)
    max_equal_cost = cost + 1e-10 * abs(cost) + 1e-20 * abs(cost_at_zeros)
    if _is_infimum_unattained(objective, result, max_equal_cost):
        return NoOptimum("infimum-not-attained", parameters, cost)
    if not result.has_converged:
        return _classify_unconverged(objective, result, is_convex)
    if not null_space.size:
        return Optimum(parameters, cost, not is_convex, null_space)
    if not is_convex:
        # Large parameters that cancel, as when a·exp(b·x) + c mimics a line, hide a descent too.
        has_cancellation = (
            np.square(parameters * result.scales).max() > 1e7 * abs(cost_at_zeros) > 0
        )
        # An exact fit keeps some curvature, unlike a log-loss that has only underflowed.
        can_improve = not is_exact_fit(objective, cost) or null_space.shape[1] == len(parameters)
        if has_cancellation or (can_improve and is_saturated(objective, parameters, null_space)):
            return NoOptimum("unknown", parameters, cost)
    if not _is_cost_constant_along(objective, result, null_space[:, 0], max_equal_cost):
        return Optimum(parameters, cost, not is_convex, null_space[:, :0])
    min_norm_point = parameters - null_space @ (null_space.T @ parameters)
    if is_convex and objective.compute_cost(min_norm_point) <= max_equal_cost:
        parameters = min_norm_point
    return Optimum(parameters, cost, not is_convex, null_space)


def _compute_cost_at_zeros(objective: Objective) -> float:
    cost = objective.compute_cost(np.zeros(objective.model.layout.size))
    return cost if np.isfinite(cost) else 0.0


def _classify_unconverged(
    objective: Objective, result: SolverResult, is_convex: bool
) -> Optimum | NoOptimum:
    """The boundary of the domain and the apex of a cone also stop a second-order method."""
    parameters, cost = result.parameters, result.cost
    offsets = np.random.default_rng(0).normal(size=(6, len(parameters)))
    flattest_direction = np.linalg.eigh(result.hessian)[1][:, 0] / result.scales
    offsets[0] = flattest_direction / norm(flattest_direction)
    offsets = 1e-7 * compute_probe_radius(parameters) * np.vstack([offsets, -offsets])
    increases = objective.compute_costs(parameters + offsets) - cost
    if np.isnan(increases).any():
        return NoOptimum("edge", parameters, cost)
    # On a cone a tenth of the offset gives a tenth of the increase; on a quadratic, a hundredth.
    ratios = (objective.compute_costs(parameters + offsets / 10) - cost) / increases
    if increases.min() > 0 and np.allclose(ratios, 0.1, atol=0.02):
        return Optimum(parameters, cost, not is_convex, result.null_space[:, :0])
    return NoOptimum("unknown", parameters, cost)


def _is_infimum_unattained(
    objective: Objective, result: SolverResult, max_equal_cost: float
) -> bool:
    """A smooth cost that is constant outwards, but not inwards, is still falling below rounding."""
    if objective.model.is_nonsmooth:
        return False
    parameters, scales = result.parameters, result.scales
    eigenvalues, eigenvectors = np.linalg.eigh(result.hessian)
    bases = (result.null_space, eigenvectors[:, eigenvalues < _SMALL_EIGENVALUE])
    # A projection stops short of the origin, where a/b would be a ratio of rounding errors.
    rays = [(basis @ (basis.T @ (parameters * scales)) / scales, -0.99) for basis in bases]
    for outward, min_multiple in (*rays, (parameters, -1)):
        if norm(outward) > 1e-3 * compute_probe_radius(parameters):
            costs = objective.compute_costs(
                parameters + np.outer([min_multiple, -0.9, 0.5, 2], outward)
            )
            if (costs[:2] > max_equal_cost).any() and (costs[2:] <= max_equal_cost).all():
                return True
    return False


def _is_cost_constant_along(
    objective: Objective, result: SolverResult, direction: FloatArray, max_equal_cost: float
) -> bool:
    """Return whether minimizing does not undo a step along `direction`, as it does for x⁴."""
    model, cost_at_zeros = objective.model, abs(_compute_cost_at_zeros(objective))
    is_underdetermined = 0 < objective.row_count * len(model.predictions) < len(direction)
    if is_underdetermined and model.penalty is None and abs(result.cost) < 1e-24 * cost_at_zeros:
        return True
    distance = 1e-2 * compute_probe_radius(result.parameters)
    rounding = 1e-13 * abs(result.cost) + 1e-27 * cost_at_zeros
    for sign in (1, -1):
        point = result.parameters + sign * distance * direction
        if objective.compute_cost(point) <= result.cost + rounding:
            return True
    second_result = minimize_smooth(objective, point, 12)
    is_displaced = norm(second_result.parameters - result.parameters) > distance / 2
    return second_result.cost <= max_equal_cost and bool(is_displaced)
