"""A random search for the parameters of a nonlinear curve, on many points at once.

SciPy fits one point at a time, and most random points lead nowhere. Here each row of an array is
a point, so a whole population takes about as long as one point would.
"""

from collections.abc import Callable

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.reparameterization import find_linear_parameters
from explainer.dataset.sampling import sample_rows
from explainer.numeric.objective import Objective
from explainer.solvers.cost_terms import CostTerms

_MAX_SAMPLE_ROWS = 200
_POPULATION_SIZE, _ELITE_SIZE = 600, 16
_MAX_ITERATIONS = 40  # of the Levenberg–Marquardt method
_MIN_DAMPING, _MAX_DAMPING = 1e-14, 1e4
_MIN_GAIN = 1e-10  # a smaller relative decrease of the cost ends a point's refinement


def subsample_objective(objective: Objective, dataset: Dataset) -> Objective:
    """Return `objective` on at most `_MAX_SAMPLE_ROWS` rows of `dataset`."""
    subset = sample_rows(dataset, _MAX_SAMPLE_ROWS)
    return (
        objective if subset is dataset else Objective(objective.model, objective.derivation, subset)
    )


def draw_points(
    objective: Objective, dataset: Dataset, count: int, generator: np.random.Generator
) -> FloatArray:
    """Return `count` rows of parameters at the magnitudes of the targets and inputs."""
    model = objective.model
    target_scales, input_scales = (
        [float(np.abs(dataset.values[variable]).max()) or 1.0 for variable in variables]
        for variables in (model.targets, model.inputs)
    )
    inverse_scales = [1 / scale for scale in input_scales]
    scales = [1.0, 1.0, *target_scales, *target_scales, *input_scales, *inverse_scales]
    shape = (count, model.layout.size)
    signs = generator.choice([1, 1, -1], shape)
    return signs * generator.choice(scales, shape) * generator.lognormal(-0.3, 1.2, shape)


class CurveSearch:
    """Minimizes the sum of the squared arguments of `terms`, whose model has no arrays.

    Parameters in which the curve is linear, such as a in a·exp(b·x), are never searched for: each
    point gets their least-squares values (variable projection).
    """

    def __init__(self, terms: CostTerms, seed: int = 0) -> None:
        assert terms.objective.dataset is not None
        self._objective = subsample_objective(terms.objective, terms.objective.dataset)
        self._terms = CostTerms(terms.structure, self._objective)
        self._is_linear = find_linear_parameters(self._objective.model)
        self._generator = np.random.default_rng(seed)

    @np.errstate(all="ignore")
    def sample_points(self, round_values: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Return the best random points, the best first, rounded by `round_values`."""
        points = round_values(self._select_elite(self._draw_points()))
        return self._sort_points(round_values(self._fit_linear_parameters(points)))

    def find_best_point(self, initial_parameters: FloatArray) -> FloatArray:
        """Return the lowest point found. In a tie, it is the one from `initial_parameters`."""
        points = np.vstack([initial_parameters, self._select_elite(self._draw_points())])
        points = self.refine_points(points)
        local_point, points = points[0], self._sort_points(points)
        # One wrong value can mask the correct others, so each round redraws a few of them.
        nonlinear_count = int((~self._is_linear).sum())
        for _ in range(max(nonlinear_count - 1, 3 * (nonlinear_count - 2))):
            samples = self._draw_points()
            is_redrawn = self._generator.random(samples.shape) < 1.5 / nonlinear_count
            parents = self._generator.choice(points[: _ELITE_SIZE // 2], len(samples))
            children = np.where(is_redrawn, samples, parents)
            children = children[is_redrawn[:, ~self._is_linear].any(axis=1)]
            children = self.refine_points(self._select_elite(children))
            points = self._sort_points(np.vstack([points[:1], children]))
        local_cost, min_cost, zero_cost = self._compute_costs(
            np.array([local_point, points[0], 0 * local_point])
        )
        rounding = 1e-20 * np.nan_to_num(zero_cost, posinf=0)
        return local_point if local_cost <= (1 + 1e-6) * min_cost + rounding else points[0]

    def _draw_points(self) -> FloatArray:
        """Return random points. Some values are those of an input, as a peak's position is."""
        dataset, generator = self._objective.dataset, self._generator
        assert dataset is not None
        points = draw_points(self._objective, dataset, _POPULATION_SIZE, generator)
        points *= generator.choice([1, 1, 1, 0.1, 10], points.shape)
        inputs = np.concatenate([[1.0], *(dataset.values[x] for x in self._objective.model.inputs)])
        positions = generator.choice(inputs, points.shape) * generator.normal(1, 1e-3, points.shape)
        return np.where(generator.random(points.shape) < 0.2, positions, points)

    def _select_elite(self, points: FloatArray) -> FloatArray:
        return self._sort_points(self._fit_linear_parameters(points))[:_ELITE_SIZE]

    def _sort_points(self, points: FloatArray) -> FloatArray:
        return points[np.argsort(self._compute_costs(points), kind="stable")]

    def _compute_costs(self, points: FloatArray) -> FloatArray:
        costs = np.square(self._terms.compute_residuals(points)).sum(axis=-1)
        return np.where(np.isnan(costs), np.inf, costs)

    def _fit_linear_parameters(self, points: FloatArray) -> FloatArray:
        """Return `points` with least-squares values for the linear parameters, where those help."""
        if not self._is_linear.any():
            return points
        fitted = np.where(self._is_linear, 0.0, points)
        offsets = np.eye(points.shape[1])[self._is_linear]
        fitted[:, self._is_linear] = self._compute_steps(fitted, offsets[None], _MIN_DAMPING)
        is_lower = self._compute_costs(fitted) < self._compute_costs(points)
        return np.where(is_lower[:, None], fitted, points)

    def _compute_steps(
        self, points: FloatArray, offsets: FloatArray, damping: FloatArray | float
    ) -> FloatArray:
        """Return each point's damped Gauss–Newton step, in multiples of its rows of `offsets`."""
        residuals = self._terms.compute_residuals(points[:, None])
        differences = self._terms.compute_residuals(points[:, None] + offsets) - residuals
        norms = np.linalg.norm(differences, axis=-1, keepdims=True)
        columns = np.where((norms > 0) & (norms < np.inf), differences / norms, 0.0)
        diagonal = np.reshape(damping, (-1, 1, 1)) * np.eye(offsets.shape[1])
        steps = np.linalg.solve(columns @ columns.mT + diagonal, columns @ residuals.mT) / -norms
        return np.where(np.isfinite(steps), steps, 0.0)[..., 0]

    def refine_points(
        self, initial_points: FloatArray, max_iterations: int = _MAX_ITERATIONS
    ) -> FloatArray:
        """Return `initial_points` after the Levenberg–Marquardt method."""
        points, costs = initial_points.copy(), self._compute_costs(initial_points)
        damping, active = np.full(len(points), 1e-2), np.flatnonzero(np.isfinite(costs))
        for _ in range(max_iterations):
            if not len(active):
                break
            current = points[active]
            step_sizes = 1e-7 * np.where(current == 0, 1.0, np.abs(current))
            offsets = step_sizes[:, None] * np.eye(points.shape[1])
            steps = step_sizes * self._compute_steps(current, offsets, damping[active])
            trials = self._fit_linear_parameters(current + steps)
            trial_costs = self._compute_costs(trials)
            gains, is_lower = 1 - trial_costs / costs[active], trial_costs < costs[active]
            points[active[is_lower]], costs[active[is_lower]] = (
                trials[is_lower],
                trial_costs[is_lower],
            )
            damping[active] = (damping[active] * np.where(is_lower, 0.1, 8)).clip(_MIN_DAMPING)
            active = active[~(np.abs(gains) < _MIN_GAIN) & (damping[active] < _MAX_DAMPING)]
        return points
