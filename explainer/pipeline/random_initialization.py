"""Random initialization: small values, or a random search for nonlinear curves."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.dataset.features import Dataset
from explainer.dataset.weighted_sums import find_weighted_sums
from explainer.diagnostics.fixes import round_significant
from explainer.numeric.objective import Objective
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.random_search import CurveSearch, draw_points, subsample_objective
from explainer.solvers.reference_solver import ReferenceSolver
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import compute_predictions

_MAX_SMALL_DRAWS = 40
_MAX_REDRAWN_ENTRIES = 100
_ROUND_COUNT, _POPULATION_SIZE, _ELITE_SIZE = 6, 1000, 30


def draw_small_parameters(objective: Objective, seed: int, batch: IntArray | None) -> FloatArray:
    """Return short decimals in (−1, 1), redrawn until no partial derivative is 0.

    The entries of a large array are smaller, and are redrawn only if the cost is undefined.
    """
    model = objective.model
    generator, parameter_count = np.random.default_rng(seed), model.layout.size
    limits = model.layout.flatten(
        {variable: _compute_entry_limit(shape) for variable, shape in model.layout.shapes.items()}
    )
    is_large = model.has_arrays and parameter_count > _MAX_REDRAWN_ENTRIES
    # Mixed signs help hidden units to differ. Positive values keep other models away from poles.
    should_start_positive = not model.has_arrays and len(find_weighted_sums(model)) < 2
    best_parameters, max_nonzero_count = np.zeros(parameter_count), -2
    for attempt in range(_MAX_SMALL_DRAWS):
        signs = (
            1
            if attempt % 2 != should_start_positive
            else generator.choice([-1, 1], parameter_count)
        )
        magnitudes = limits * generator.integers(10, 100, parameter_count) / 100
        parameters = signs * magnitudes.round(4 if is_large else 2)
        gradient = objective.compute_gradient(parameters, batch)
        is_finite = np.isfinite(np.append(gradient, objective.compute_cost(parameters))).all()
        nonzero_count = int(np.count_nonzero(gradient)) if is_finite else -1
        if nonzero_count > max_nonzero_count:
            best_parameters, max_nonzero_count = parameters, nonzero_count
        if max_nonzero_count == parameter_count or (is_large and is_finite):
            break
    return best_parameters


def _compute_entry_limit(shape: tuple[int, ...]) -> float:
    """Return Glorot's bound on the entries of `shape`, which keeps layer outputs at unit scale."""
    rows, columns = (*shape, 1, 1)[:2]
    return min(1.0, math.sqrt(6 / (rows + columns)))


def search_random_parameters(
    objective: Objective, dataset: Dataset, seed: int
) -> FloatArray | None:
    """Return the best point of a random search, rounded to two digits, or None if none is usable.

    The cost of a nonlinear curve has many local minima, and plateaus where the curve misses the
    data. Samples are drawn at the scales of `dataset`. Each round redraws some parameters of the
    best points, because one wrong value can mask the correct others.
    """
    objective = subsample_objective(objective, dataset)
    model, generator = objective.model, np.random.default_rng(seed)
    if _has_redundant_parameters(model):
        return None
    shape = (_POPULATION_SIZE, len(model.parameters))
    elite = np.empty((0, shape[1]))
    for _ in range(_ROUND_COUNT):
        samples = draw_points(objective, dataset, _POPULATION_SIZE, generator)
        if len(elite):
            mutations = generator.choice(elite, _POPULATION_SIZE) * generator.lognormal(
                0, 0.1, shape
            )
            samples = np.where(generator.random(shape) < 1 / shape[1], samples, mutations)
        population = np.vstack([elite, samples])
        elite = population[
            np.argsort(objective.compute_costs(population), kind="stable")[:_ELITE_SIZE]
        ]
    for candidate in elite:
        parameters = round_significant(candidate, 2)
        gradient = objective.compute_gradient(parameters)
        if gradient.all() and np.isfinite([objective.compute_cost(parameters), *gradient]).all():
            return parameters
    return None


def iter_alternative_starts(
    prepared: PreparedProblem, solver: ReferenceSolver
) -> Iterator[FloatArray]:
    """Yield other starts: the best of many random points for a curve, else small random values."""
    for seed in count(prepared.problem.seed + 1):
        if solver.is_searchable and not solver.is_network:
            round_values = partial(round_significant, digits=2)
            yield CurveSearch(solver.terms, seed).sample_points(round_values)[0]
        else:
            yield draw_small_parameters(prepared.objective, seed, None)


def _has_redundant_parameters(model: Model) -> bool:
    """Return whether the Jacobian is rank-deficient, as for a·b·x.

    There a large a and a small b fit well, but make the cost too steep for a typical learning rate.
    """
    generator, parameter_count = np.random.default_rng(0), len(model.parameters)
    inputs = {x: generator.uniform(0.5, 1.5, 4 * parameter_count) for x in model.inputs}
    parameters = generator.uniform(0.5, 1.5, parameter_count)

    def predict_sample(point: FloatArray) -> FloatArray:
        return np.concatenate(compute_predictions(model, point, inputs, 4 * parameter_count))

    with np.errstate(all="ignore"):
        jacobian = [
            predict_sample(parameters + h) - predict_sample(parameters - h)
            for h in 1e-5 * np.eye(parameter_count)
        ]
    return bool(
        np.linalg.matrix_rank(np.nan_to_num(jacobian, posinf=0, neginf=0), rtol=1e-8)
        < parameter_count
    )
