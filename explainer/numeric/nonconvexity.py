"""The search for a counterexample to convexity: a chord that passes below the cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective
from explainer.numeric.work import WORK_BUDGET
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.layout import ParameterLayout
from explainer.symbolic.shapes import ROW_AXIS

_MAX_POINT_COUNT = 150
_MAX_EXAMPLE_POINT_COUNT = 60
_MAX_EIGENVECTOR_SIZE = 200
_MIN_RELATIVE_GAP = 1e-7
_EXAMPLE_SIZE = 2  # of each symbolic dimension
_SCALES = (1, 1, 0.1, 1, 10, 0.01, 100, 0.001)


@dataclass(frozen=True, eq=False)
class Counterexample:
    """The cost at `point` exceeds the mean of the costs at `point` ± `offset`."""

    layout: ParameterLayout
    point: FloatArray
    offset: FloatArray
    costs: tuple[float, ...]  # at point − offset, point and point + offset
    min_eigenvalue: float | None = None  # of the Hessian at `point`, if it is negative
    example_row: dict[Variable, Any] = field(default_factory=dict)  # if the problem has no data


def _iter_points(start: FloatArray, rng: np.random.Generator) -> Iterator[FloatArray]:
    """Yield points with few digits, so that a student can check the costs."""
    yield from (np.zeros_like(start), np.ones_like(start), -np.ones_like(start), start)
    while True:
        for scale in _SCALES:
            yield scale * rng.integers(-6, 7, len(start)) / 2
        yield start * rng.integers(-4, 9, len(start)) / 4


def _test_chord(
    compute_cost: Callable[[FloatArray], float], point: FloatArray, offset: FloatArray
) -> tuple[float, ...] | None:
    """Return the costs along the chord if the middle one is too high for a convex cost."""
    costs = tuple(compute_cost(point + sign * offset) for sign in (-1, 0, 1))
    gap = costs[1] - costs[0] / 2 - costs[2] / 2
    if not (np.isfinite(costs).all() and gap > _MIN_RELATIVE_GAP * max(map(abs, costs))):
        return None
    # A gap that is rounding error changes erratically when the chord is perturbed.
    for shift in (-0.0137, 0.0071, 0.0113):
        left, middle, right = (compute_cost(point + (s + shift) * offset) for s in (-1, 0, 1))
        if not abs((middle - left / 2 - right / 2) / gap - 1) < 0.2:
            return None
    return costs


def _iter_offsets(
    point: FloatArray, direction: FloatArray | None, rng: np.random.Generator
) -> Iterator[FloatArray]:
    scale = 10.0 ** np.floor(np.log10(np.abs(point).max() or 1))
    if direction is not None:
        for digits in (1, 3):
            rounded = np.array([float(f"{x:.{digits}g}") for x in direction / max(abs(direction))])
            yield from (scale * length * rounded for length in (1, 0.1, 0.01, 0.001))
    for length in (1, 3):
        yield scale * length * rng.integers(-2, 3, len(point)) / 2


def _find_negative_curvature(
    objective: Objective, point: FloatArray
) -> tuple[float, FloatArray] | tuple[None, None]:
    """Return the Hessian's least eigenvalue and a direction of negative curvature, if any."""
    if not np.isfinite(hessian := objective.compute_hessian(point)).all():
        return None, None
    scales = np.sqrt(np.abs(hessian.diagonal()))
    scales[scales < 1e-100] = 1
    eigenvalues, eigenvectors = np.linalg.eigh(hessian / scales / scales[:, None])
    if eigenvalues[0] >= -1e-9 * np.abs(eigenvalues).max():
        return None, None
    return float(np.linalg.eigvalsh(hessian)[0]), eigenvectors[:, 0] / scales


def find_counterexample(objective: Objective, start: FloatArray) -> Counterexample | None:
    """Return a counterexample to the convexity of `objective`, or None if none is found."""
    rng, budget = np.random.default_rng(0), WORK_BUDGET / 20
    uses_hessian = len(start) <= _MAX_EIGENVECTOR_SIZE and objective.hessian_operations < budget / 8
    operations = 6 * objective.cost_operations + uses_hessian * objective.hessian_operations
    point_count = int(np.clip(budget / max(operations, 1), 6, _MAX_POINT_COUNT))
    with np.errstate(all="ignore"):
        for point in islice(_iter_points(start, rng), point_count):
            eigenvalue, direction = (
                _find_negative_curvature(objective, point) if uses_hessian else (None, None)
            )
            for offset in _iter_offsets(point, direction, rng):
                if costs := _test_chord(objective.compute_cost, point, offset):
                    eigenvalue = eigenvalue if eigenvalue and eigenvalue < 0 else None
                    return Counterexample(objective.layout, point, offset, costs, eigenvalue)
    return None


def find_counterexample_without_data(model: Model) -> Counterexample | None:
    """Return a counterexample for a generated table of one row, or None if none is found."""

    def resolve_shape(variable: Variable) -> tuple[int, ...]:
        return tuple(
            1 if size == ROW_AXIS else _EXAMPLE_SIZE if isinstance(size, str) else size
            for size in variable.shape
        )

    parameters = {p.with_shape(resolve_shape(p)): p for p in model.parameters}
    layout, rng = ParameterLayout(parameters), np.random.default_rng(0)
    row = {x: np.ones(resolve_shape(x)) for x in model.inputs}
    for target in model.targets:  # 1, or one-hot
        row[target] = np.zeros(resolve_shape(target))
        row[target].flat[0] = 1
    sizes = {
        Variable(size): _EXAMPLE_SIZE
        for variable in model.variables
        for size in variable.shape
        if isinstance(size, str)
    }
    counts = dict.fromkeys(filter(None, (model.row_count_symbol, model.total_count_symbol)), 1.0)
    data = {x: value[None] if x.is_per_row else value for x, value in row.items()}
    constants = sizes | counts | model.fixed | data

    def compute_cost(vector: FloatArray) -> float:
        values = {parameters[p]: value for p, value in layout.unflatten(vector).items()}
        bindings = evaluate_definitions(model.definitions_and_means, constants | values)
        return float(evaluate_expression(model.cost, bindings))

    points = _iter_points(np.full(layout.size, 2.0), rng)
    for point in islice(points, _MAX_EXAMPLE_POINT_COUNT):
        for offset in _iter_offsets(point, None, rng):
            if costs := _test_chord(compute_cost, point, offset):
                return Counterexample(layout, point, offset, costs, example_row=row)
    return None
