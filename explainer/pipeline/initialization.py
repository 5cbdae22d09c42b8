"""Parameter initialization: as requested, else zeros, or random if descent from zeros fails."""

from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.dataset.features import Dataset
from explainer.dataset.reparameterization import is_linear
from explainer.dataset.weighted_sums import has_hidden_units
from explainer.numeric.objective import Objective
from explainer.problem.schema import Problem
from explainer.solvers.cost_structure import is_staircase
from explainer.solvers.reference_solver import ReferenceSolver
from explainer.solvers.stationary_points import is_local_minimum
from explainer.symbolic.arrays import is_array_call
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Frac, find_variables, iter_subexpressions
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.parameter_lookup import resolve_parameter_values
from explainer.symbolic.model.structure import find_linear_form
from explainer.text_format import format_truncated_list
lazy from explainer.pipeline.random_initialization import (
    draw_small_parameters,
    search_random_parameters,
)
lazy from explainer.solvers.gradient_flow import integrate_gradient_flow
lazy from explainer.solvers.random_search import subsample_objective

_ZEROS_ARE_MINIMUM_NOTE = (
    "The start, all zeros, is already a minimum. To watch a descent, try --start random."
)
# Keyed by whether a random search was used, and whether the user requested a random start.
_RANDOM_START_NOTES = {
    (False, False): "The start was drawn at random (--start random --seed {seed}): {obstacle}.",
    (False, True): "The start was drawn at random, with seed {seed}.",
    (True, False): (
        "The start is the best of many drawn at random (--start random --seed {seed}): {obstacle}."
    ),
    (True, True): "The start is the best of many drawn at random, with seed {seed}.",
}
_MAX_PROBE_ROWS = 1000
_PROBE_STEPS = 6
_MAX_CURVE_PARAMETERS = 6
_GRADIENT_FLOW_STEPS = 40
_MIN_DENOMINATOR_RATIO = 0.02  # relative to the denominator's magnitude at zeros


class Initialization(NamedTuple):
    """Initial parameters, with a note for the user on how they were chosen."""

    parameters: FloatArray
    is_random: bool = False
    note: str = ""


def initialize_parameters(
    problem: Problem, model: Model, objective: Objective, dataset: Dataset | None
) -> Initialization:
    """Return the initial parameters for `problem.start`; `dataset` is the training set."""
    zeros = np.zeros(model.layout.size)
    if isinstance(problem.start, dict):
        requested = resolve_parameter_values(model, problem.start, key="start")
        return Initialization(
            model.layout.flatten(dict.fromkeys(model.parameters, 0.0) | requested)
        )
    if problem.start == "zeros" or (
        problem.start is None and (_is_convex_preset(model) or is_staircase(model))
    ):
        return Initialization(zeros)
    batch = _sample_probe_batch(dataset)
    curve_dataset = dataset if _is_nonlinear_curve(model) else None
    obstacle = (
        _find_zero_start_obstacle(model, objective, batch)
        if problem.start is None or curve_dataset
        else ""
    )
    # A run with an explicit rate may be checked by hand, so it keeps zeros if they can move.
    if curve_dataset and not obstacle and (problem.start or problem.rate == "auto"):
        obstacle = _find_pole_obstacle(objective, curve_dataset)
    if not (obstacle or problem.start):
        return Initialization(
            zeros,
            note="" if objective.compute_gradient(zeros, batch).any() else _ZEROS_ARE_MINIMUM_NOTE,
        )
    parameters = None
    if curve_dataset and obstacle:
        parameters = search_random_parameters(objective, curve_dataset, problem.seed)
    template = _RANDOM_START_NOTES[parameters is not None, bool(problem.start)]
    if parameters is None:
        parameters = draw_small_parameters(objective, problem.seed, batch)
    return Initialization(parameters, True, template.format(seed=problem.seed, obstacle=obstacle))


def _is_convex_preset(model: Model) -> bool:
    """Return whether `model` is linear, logistic or softmax regression with a preset cost."""
    if model.classes:
        is_softmax = is_array_call(model.definitions[model.predictions[0]], "softmax")
        return is_softmax and model.cost_preset is not None and is_linear(model)
    form = find_linear_form(model)
    if form is None or len(model.predictions) != 1:
        return False
    output_formula = model.definitions[model.predictions[0]]
    if is_call(output_formula, "sigmoid") and output_formula.operands == (form.variable,):
        return model.cost_preset is not None
    if is_call(output_formula, "exp") and output_formula.operands == (form.variable,):
        return model.cost_preset == "poisson" or model.target_transform is not None
    is_logarithmic = model.cost_preset in (None, "log-loss", "poisson")
    return form.variable == model.predictions[0] and not is_logarithmic


def _sample_probe_batch(dataset: Dataset | None) -> IntArray | None:
    if dataset is None or len(dataset) <= _MAX_PROBE_ROWS:
        return None
    return np.sort(np.random.default_rng(0).choice(len(dataset), _MAX_PROBE_ROWS, replace=False))


def _find_zero_start_obstacle(model: Model, objective: Objective, batch: IntArray | None) -> str:
    """Return why gradient descent from zeros would fail, or "" if it would not."""
    parameters = np.zeros(model.layout.size)
    cost = objective.compute_cost(parameters)
    gradient = objective.compute_gradient(parameters, batch)
    if not np.isfinite(np.append(gradient, cost)).all():
        return "at zeros the cost or its gradient is undefined"
    parameters = _run_probe_steps(objective, gradient, batch)
    if not np.isfinite(objective.compute_cost(1e-30 * parameters)):
        return "however short, the first steps from zeros would leave the formula's domain"
    is_frozen, is_nonlinear = parameters == 0, bool(model.targets) and not is_linear(model)
    # A network's saddle point can be too flat to detect by perturbation.
    if is_frozen.any() and (
        cost != 0 if is_nonlinear else _can_decrease_cost(objective, parameters, is_frozen)
    ):
        if is_frozen.all():
            return "at zeros the gradient is 0, so nothing would move"
        names = [
            variable.name if is_frozen[span].all() else f"part of {variable.name}"
            for variable, span in model.layout.slices.items()
            if is_frozen[span].any()
        ]
        return f"from zeros, {format_truncated_list(names, 4)} would never move"
    nonzero_values = np.sort(parameters[~is_frozen])
    if (
        is_nonlinear
        and np.isclose(nonzero_values[1:], nonzero_values[:-1], rtol=1e-12, atol=0).any()
    ):
        return "from zeros, parts of the model would get the same updates and stay identical"
    return ""


def _run_probe_steps(
    objective: Objective, gradient: FloatArray, batch: IntArray | None
) -> FloatArray:
    """Return the parameters after enough small steps from zeros to move all that can move."""
    parameters = np.zeros(len(gradient))
    for step in range(1, _PROBE_STEPS + 1):
        if not gradient.any() or not np.isfinite(gradient).all():
            break
        parameters = parameters - 0.01 / step * gradient / np.abs(gradient).max()
        gradient = objective.compute_gradient(parameters, batch)
    return parameters


def _can_decrease_cost(objective: Objective, parameters: FloatArray, is_frozen: np.ndarray) -> bool:
    """Return whether perturbing the parameters in the mask `is_frozen` decreases the cost."""
    cost = objective.compute_cost(parameters)
    generator = np.random.default_rng(0)
    for _ in range(16):  # one direction at a time, since there may be a million parameters
        direction = generator.normal(size=len(parameters)) * is_frozen
        points = parameters + np.outer([1e-3, -1e-3, 0.1, -0.1], direction)
        if (objective.compute_costs(points) < cost - 1e-12 * abs(cost)).any():
            return True
    is_stationary_objective = is_frozen.all() and not objective.row_count
    if not is_stationary_objective or ReferenceSolver(objective, parameters).is_skipped:
        return False
    return not is_local_minimum(objective, parameters)


def _is_nonlinear_curve(model: Model) -> bool:
    """Return whether `model` is nonlinear in a few parameters and has no hidden units."""
    if model.has_arrays or model.layout.size > _MAX_CURVE_PARAMETERS:
        return False
    return bool(model.targets) and not (is_linear(model) or has_hidden_units(model))


def _find_pole_obstacle(objective: Objective, dataset: Dataset) -> str:
    """Return an obstacle if the gradient flow from zeros approaches a pole, otherwise ""."""
    model = objective.model
    nodes = (*iter_subexpressions(formula) for formula in model.definitions.values())
    denominators = [node.args[1] for node in nodes if isinstance(node, Frac)]
    if not any(
        variable not in model.inputs
        for denominator in denominators
        for variable in find_variables(denominator)
    ):
        return ""
    subsampled, zeros = subsample_objective(objective, dataset), np.zeros(model.layout.size)
    with np.errstate(all="ignore"):
        before, after = map(
            subsampled.compute_values,
            (zeros, integrate_gradient_flow(subsampled, zeros, _GRADIENT_FLOW_STEPS)),
        )
        ratios = [
            np.abs(
                evaluate_expression(denominator, after) / evaluate_expression(denominator, before)
            ).min()
            for denominator in denominators
        ]
    is_near_pole = min(ratios) < _MIN_DENOMINATOR_RATIO
    return "from zeros, descent would be caught against a division by 0" if is_near_pole else ""
