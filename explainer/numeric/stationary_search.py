"""The stationary points of an objective, each classified by the second derivative test."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import sympy
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective
from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.polynomial_systems import (
    evaluate_precisely,
    solve_exactly,
    to_exact_sympy,
    to_floats,
)

type PointKind = Literal["minimum", "maximum", "saddle", "degenerate"]

MAX_SEARCH_SIZE = 50  # entries of the parameters
_START_COUNT = 30
_MAX_NEWTON_STEPS = 400  # over all starts; a search that has begun is finished
_MAX_STEPS_PER_START = 120
_MAX_POINT_COUNT = 12  # of a numerical search
_SINGULAR_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class StationaryPoint:
    """A point where the gradient is 0."""

    parameters: FloatArray
    cost: float
    eigenvalues: FloatArray
    kind: PointKind
    exact_values: tuple[Expr, ...] = ()  # in SymPy, if the equations were solved exactly


class StationaryPoints(NamedTuple):
    """The points that were found, and whether there is provably no other."""

    points: list[StationaryPoint]
    is_complete: bool


def classify_hessian(hessian: FloatArray) -> PointKind:
    """Return the kind of a stationary point with the finite `hessian`."""
    scales = np.sqrt(np.abs(hessian.diagonal()))
    scales[scales == 0] = 1
    eigenvalues = np.linalg.eigvalsh(hessian / scales / scales[:, None])  # the same signs
    tolerance = _SINGULAR_TOLERANCE * np.abs(eigenvalues).max()
    if eigenvalues[0] < -tolerance and eigenvalues[-1] > tolerance:
        return "saddle"
    if eigenvalues[0] > tolerance:
        return "minimum"
    return "maximum" if eigenvalues[-1] < -tolerance else "degenerate"


def compute_eigenvalues(hessian: FloatArray) -> FloatArray:
    """Return the eigenvalues of `hessian` in ascending order, with rounding error as 0."""
    if (kind := classify_hessian(hessian)) == "minimum":  # accurate despite ill-conditioning
        return np.linalg.svd(np.linalg.cholesky(hessian), compute_uv=False)[::-1] ** 2
    eigenvalues = np.linalg.eigvalsh(hessian)
    if kind != "maximum":
        eigenvalues[np.abs(eigenvalues) < 1e-14 * np.abs(eigenvalues).max()] = 0
    return eigenvalues


def find_stationary_points(
    hessian: Hessian, objective: Objective, start: FloatArray, is_convex: bool
) -> StationaryPoints:
    """Return the stationary points, solved exactly if possible and else by Newton's method."""
    if (points := _solve_symbolically(hessian, objective)) is not None:
        is_complete = True
    else:
        has_unique_solution = is_convex or objective.is_quadratic
        points = _search_numerically(objective, start, has_unique_solution)
        is_complete = has_unique_solution and bool(points) and _is_isolated(points[0])
    return StationaryPoints(sorted(points, key=lambda p: p.parameters.tolist()), is_complete)


def _is_isolated(point: StationaryPoint) -> bool:
    return point.kind != "degenerate" and bool(point.eigenvalues.all())


def _solve_symbolically(hessian: Hessian, objective: Objective) -> list[StationaryPoint] | None:
    model = hessian.model
    if model.has_arrays or model.is_nonsmooth:
        return None
    gradient = [to_exact_sympy(entry, hessian) for entry in hessian.derivation.gradient.values()]
    if (solutions := solve_exactly(gradient, model.parameters)) is None:
        return None
    formulas = [to_exact_sympy(entry, hessian) for row in hessian.formulas for entry in row]
    formulas = [sympy.expand(formula, power_exp=False) for formula in formulas]
    points = []
    for solution in solutions:
        values = to_floats(solution)
        parameters = np.array([float(value) for value in values.values()])
        if not np.isfinite(cost := objective.compute_cost(parameters)):
            continue  # outside the domain
        entries = [float(evaluate_precisely(formula, values)) for formula in formulas]
        matrix = np.reshape(entries, (len(values), -1))
        if not np.isfinite(matrix).all():
            return None
        eigenvalues, kind = compute_eigenvalues(matrix), classify_hessian(matrix)
        points.append(StationaryPoint(parameters, cost, eigenvalues, kind, (*solution.values(),)))
    return points


def _search_numerically(
    objective: Objective, start: FloatArray, has_unique_solution: bool
) -> list[StationaryPoint]:
    if len(start) > MAX_SEARCH_SIZE:
        return []
    random_starts = np.random.default_rng(0).uniform(-4, 4, (_START_COUNT, len(start)))
    points: list[StationaryPoint] = []
    total_steps = 0
    with np.errstate(all="ignore"):
        for initial in (start, np.full(len(start), 0.5), *random_starts):
            parameters, step_count = _run_newton(objective, initial)
            point = None if parameters is None else _classify_point(objective, parameters)
            if point and not any(np.allclose(point.parameters, p.parameters) for p in points):
                points.append(point)
            total_steps += step_count
            is_finished = (has_unique_solution and points) or len(points) == _MAX_POINT_COUNT
            if is_finished or total_steps > _MAX_NEWTON_STEPS:
                break
    return points


def _run_newton(objective: Objective, parameters: FloatArray) -> tuple[FloatArray | None, int]:
    """Return the limit of Newton's method from `parameters` or None, and the step count."""
    for step_count in range(1, _MAX_STEPS_PER_START + 1):
        gradient, matrix = (
            objective.compute_gradient(parameters),
            objective.compute_hessian(parameters),
        )
        if not (np.isfinite(gradient).all() and np.isfinite(matrix).all()):
            break
        step = np.linalg.lstsq(matrix, gradient)[0]
        if not np.allclose(matrix @ step, gradient, 0, 1e-6 * np.abs(gradient).max() + 1e-14):
            break
        radius = 1 + np.abs(parameters).max()
        if (length := np.abs(step).max()) < 1e-13 * radius:
            return np.where(np.abs(parameters) < 1e-11, 0, parameters - step), step_count
        parameters = parameters - step * (1 if objective.is_quadratic else min(1, radius / length))
    return None, step_count


def _classify_point(objective: Objective, parameters: FloatArray) -> StationaryPoint | None:
    """Return the classified point, or None at a kink or where the gradient has underflowed."""
    matrix, cost = objective.compute_hessian(parameters), objective.compute_cost(parameters)
    if not (np.isfinite(matrix).all() and np.isfinite(cost)):
        return None
    eigenvalues, kind = compute_eigenvalues(matrix), classify_hessian(matrix)
    if objective.is_quadratic:
        return StationaryPoint(parameters, cost, eigenvalues, kind)
    offset = 1e-6 * np.sqrt(np.arange(2, len(parameters) + 2))
    for change in (offset, -offset):
        near, far = (
            np.abs(objective.compute_gradient(parameters + k * change)).max() for k in (1, 9)
        )
        if not 4 * near < far:  # the gradient must shrink towards the point
            return None
        nearby = np.linalg.eigvalsh(np.nan_to_num(objective.compute_hessian(parameters + change)))
        eigenvalues = np.where(np.isclose(nearby, eigenvalues, 0.1, 0), eigenvalues, 0)
    if not eigenvalues.all():  # an eigenvalue that is not stable is 0 at the exact point
        kind = "saddle" if eigenvalues.min() < 0 < eigenvalues.max() else "degenerate"
    return StationaryPoint(parameters, cost, eigenvalues, kind)
