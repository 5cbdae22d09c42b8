"""Searches for a lower cost around a stationary point, where derivatives cannot decide."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.linalg import norm
from sympy import Expr, Pow

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective
from explainer.solvers.smooth import minimize_smooth
from explainer.symbolic.arrays import is_array_call
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import TWO, NumberLiteral, iter_subexpressions, mul
from explainer.symbolic.functions import is_call, make_call

_RANDOM_DIRECTION_COUNT = 6
_COST_TOLERANCE = 1e-11  # relative
_SATURATED_EXPONENT = 15  # beside 1, exp(−15) changes a cost by less than the solver can resolve


def compute_probe_radius(parameters: FloatArray) -> float:
    """Return the length that probe distances are fractions of."""
    return max(float(norm(parameters)), 1.0)


def probe_subspace(
    objective: Objective, parameters: FloatArray, basis: FloatArray
) -> FloatArray | None:
    """Return a lower point in a random combination of the columns of `basis`, or None."""
    weights = np.random.default_rng(0).normal(size=(_RANDOM_DIRECTION_COUNT, basis.shape[1]))
    directions = np.vstack([basis[:, 0], weights @ basis.T])
    return _probe_directions(objective, parameters, directions, (1e-4, 1e-2, 1e-1), _COST_TOLERANCE)


def probe_kink(objective: Objective, parameters: FloatArray) -> FloatArray | None:
    """Return a lower point nearby, or None. A subgradient can be 0 though one side descends."""
    shape = (3 * _RANDOM_DIRECTION_COUNT, len(parameters))
    directions = np.random.default_rng(0).normal(size=shape)
    return _probe_directions(objective, parameters, directions, (1e-6, 1e-4, 1e-2), 1e-8)


def _probe_directions(
    objective: Objective,
    parameters: FloatArray,
    directions: FloatArray,
    distances: tuple[float, ...],
    tolerance: float,
) -> FloatArray | None:
    cost = objective.compute_cost(parameters)
    directions = directions * compute_probe_radius(parameters) / norm(directions, axis=1)[:, None]
    for distance in distances:
        points = parameters + distance * np.vstack([directions, -directions])
        costs = np.nan_to_num(objective.compute_costs(points), nan=np.inf)
        if costs.min() < cost - tolerance * abs(cost):
            return points[costs.argmin()]
    return None


def probe_plateau(
    objective: Objective, parameters: FloatArray, basis: FloatArray, include_inward: bool = True
) -> FloatArray | None:
    """Return a lower point that a straight path reaches without a rise in cost, or None.

    The paths follow the orthonormal columns of `basis`. With `include_inward`, one more heads
    for the origin within their span, because saturated functions have a gradient there.
    """
    distances = np.logspace(-5, 2, 15 if objective.row_count else 150) * compute_probe_radius(
        parameters
    )
    inward = -basis @ (basis.T @ parameters)
    paths = [np.outer(np.linspace(0.05, 1, 20), inward)] if include_inward else []
    for direction in basis.T[:_RANDOM_DIRECTION_COUNT]:
        paths += [np.outer(distances, direction), np.outer(-distances, direction)]
    return _find_descent(objective, parameters, (parameters + path for path in paths))


def probe_profile(
    objective: Objective, parameters: FloatArray, directions: FloatArray
) -> FloatArray | None:
    """Return a lower point on a profile that starts along a column of `directions`, or None.

    A profile moves the parameter with the direction's largest component and minimizes over the
    others, so it can follow a curved path. Peano's saddle, (y − x²)(y − 2x²), rises along every
    straight line through the origin.
    """
    radius, generator = compute_probe_radius(parameters), np.random.default_rng(0)
    max_iterations = 4 if objective.row_count else 40

    def trace_profile(direction: FloatArray) -> Iterator[FloatArray]:
        is_free = np.arange(len(parameters)) != np.abs(direction).argmax()
        for distance in radius * np.array([1e-3, 5e-2]):
            point = parameters + distance * direction
            if not objective.row_count:  # the other parameters may be at a stationary point too
                point += distance * generator.normal(0, 0.1, len(parameters))
            restricted = _RestrictedObjective(objective, point, is_free)
            result = minimize_smooth(restricted, point[is_free], max_iterations, tolerance=1e-6)
            yield restricted.expand(result.parameters)

    paths = (trace_profile(sign * direction) for direction in directions.T for sign in (1, -1))
    return _find_descent(objective, parameters, paths)


def _find_descent(
    objective: Objective, parameters: FloatArray, paths: Iterable[Iterable[FloatArray]]
) -> FloatArray | None:
    """Return the first point of a path that is lower than `parameters` before any is higher."""
    cost, radius = objective.compute_cost(parameters), compute_probe_radius(parameters)
    for path in paths:
        for point in path:
            # Rounding errors grow with the parameters.
            tolerance = _COST_TOLERANCE * abs(cost) * max(1, float(norm(point)) / radius) ** 2
            if (change := objective.compute_cost(point) - cost) < -tolerance:
                return point
            if not change <= tolerance:
                break
    return None


@dataclass(frozen=True)
class _RestrictedObjective:
    """`objective` as a function of the free parameters, with the others fixed at `point`."""

    objective: Objective
    point: FloatArray
    is_free: np.ndarray

    @property
    def hessian_operations(self) -> int:
        return self.objective.hessian_operations

    def expand(self, free_parameters: FloatArray) -> FloatArray:
        parameters = self.point.copy()
        parameters[self.is_free] = free_parameters
        return parameters

    def compute_cost(self, free_parameters: FloatArray) -> float:
        return self.objective.compute_cost(self.expand(free_parameters))

    def compute_gradient(self, free_parameters: FloatArray) -> FloatArray:
        return self.objective.compute_gradient(self.expand(free_parameters))[self.is_free]

    def compute_hessian(self, free_parameters: FloatArray) -> FloatArray:
        hessian = self.objective.compute_hessian(self.expand(free_parameters))
        return hessian[np.ix_(self.is_free, self.is_free)]


def is_saturated(objective: Objective, parameters: FloatArray, null_space: FloatArray) -> bool:
    """Return whether a move within `null_space` changes the argument of a saturated function.

    The cost is then constant by rounding alone: the point is on a plateau, not at a minimum.
    """
    weights = np.random.default_rng(0).normal(size=(int(null_space.shape[1]),))
    offset = 1e-6 * compute_probe_radius(parameters) * (null_space @ weights)
    values = objective.compute_values(parameters)
    perturbed_values = objective.compute_values(parameters + offset)
    for exponent in _iter_exponents(objective):
        exponent_values = evaluate_expression(exponent, values)
        perturbed_exponents = evaluate_expression(exponent, perturbed_values)
        has_changed = np.abs(perturbed_exponents - exponent_values) > 1e-8 * np.abs(exponent_values)
        if np.any(has_changed & (np.abs(exponent_values) > _SATURATED_EXPONENT)):
            return True
    return False


def _iter_exponents(objective: Objective) -> Iterator[Expr]:
    """Yield each z such that the cost depends on exp(z)."""
    model = objective.model
    for formula in (*model.definitions.values(), model.cost):
        for subexpression in iter_subexpressions(formula):
            if is_call(subexpression, "exp", "sigmoid", "softplus"):
                yield subexpression.operands[0]
            elif is_array_call(subexpression, "softmax"):
                yield make_call("log", subexpression)
            elif is_call(subexpression, "tanh"):
                yield mul(TWO, subexpression.operands[0])
            elif isinstance(subexpression, Pow) and not isinstance(
                subexpression.exp, NumberLiteral
            ):
                yield mul(subexpression.exp, make_call("log", make_call("abs", subexpression.base)))
