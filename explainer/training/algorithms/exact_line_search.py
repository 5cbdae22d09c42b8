"""Exact line search: take the learning rate that minimizes the cost along the direction."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import Role
from explainer.symbolic.expressions import Diff, Frac, Neg, Variable
from explainer.symbolic.model.definition import COST
from explainer.training.algorithms.base import Stage, StageEntry, UpdateInputs, UpdatePath
from explainer.training.algorithms.line_search import DERIVATIVE, TRIAL_COST, LineSearch
from explainer.training.optimizers import RATE
lazy from explainer.training.algorithms.line_minimization import make_path, minimize_along_path

_MAX_CLOSED_FORM_PARAMETERS = 100
_TRIAL_DERIVATIVE = Diff(COST, RATE)
_CURVATURE = Variable("C", Role.GRADIENT)

_TRIAL_TEXT = (
    "Seek the α at which the cost stops falling. Try α = 1, scale it by 4 until the minimum lies "
    "between two trials, and then close in on it."
)
_PARABOLA_TEXT = (
    "Along this direction the cost is exactly the parabola J + Dα + ½Cα², so a formula gives the "
    "same α."
)
_CURVATURE_TEXT = "The second derivative of the cost along the direction."
_VERTEX_TEXT = "Where the parabola's derivative, D + Cα, is 0."
_MINIMUM_TEXT = "The trial with the least cost."
_UNBOUNDED_TEXT = "The cost falls without end along this direction, so no α is best. Take 1."

type _Trial = tuple[float, float, float]  # the rate, the cost and its derivative by the rate


class ExactLineSearch(LineSearch):
    """Minimizes the cost over the learning rate of another algorithm."""

    typical_trial_count = 30

    def search(
        self, inputs: UpdateInputs, path: UpdatePath, derivative: float
    ) -> tuple[float | None, list[Stage]]:
        """Return the rate with the least cost, and a stage for each trial."""
        objective, parameters = inputs.objective, inputs.parameters
        move, get_tangent = make_path(lambda rate: path(rate).next_parameters, parameters)
        trials: list[_Trial] = []

        def evaluate_trial(rate: float) -> _Trial:
            point = move(rate)
            trial_derivative = float(objective.compute_gradient(point) @ get_tangent(rate))
            trials.append((float(rate), objective.compute_cost(point), trial_derivative))
            return trials[-1]

        def compute_costs(rates: FloatArray) -> FloatArray:
            if objective.is_quadratic:  # it has no second minimum to look for
                return np.zeros_like(rates)
            return objective.compute_costs(np.array([move(rate) for rate in rates]))

        cost = objective.compute_cost(parameters)
        best = minimize_along_path(evaluate_trial, compute_costs, cost) if derivative < 0 else None
        stages = [_build_trial_stage(trial, trial is best, derivative) for trial in trials]
        if best is None:
            return None, stages
        if trials[-1][0] > 1e30 or trials[-1][1] == -np.inf:
            return best[0], [Stage("minimum", (StageEntry(RATE, None, best[0], _UNBOUNDED_TEXT),))]
        direction, entry = get_tangent(1.0), StageEntry(RATE, None, best[0], _MINIMUM_TEXT)
        if objective.is_quadratic and len(parameters) <= _MAX_CLOSED_FORM_PARAMETERS:
            curvature = float(direction @ objective.compute_hessian(parameters) @ direction)
            if abs(derivative + curvature * best[0]) <= 1e-6 * abs(derivative):
                return best[0], [*stages, _build_vertex_stage(best[0], derivative, curvature)]
        return best[0], [*stages, Stage("minimum", (entry,))]


def _build_trial_stage(trial: _Trial, is_best: bool, initial_derivative: float) -> Stage:
    if abs(trial[2]) < 1e-13 * abs(initial_derivative):  # rounding error
        trial = (*trial[:2], 0.0)
    quantities = (RATE, TRIAL_COST, _TRIAL_DERIVATIVE)
    entries = (StageEntry(name, None, value) for name, value in zip(quantities, trial, strict=True))
    result = (
        "falling"
        if trial[2] < 0
        else "rising"
        if trial[2] > 0
        else "level"
        if trial[2] == 0
        else ""
    )
    return Stage("trial", tuple(entries), _TRIAL_TEXT, "lowest" if is_best else result)


def _build_vertex_stage(rate: float, derivative: float, curvature: float) -> Stage:
    operands = {DERIVATIVE: derivative, _CURVATURE: curvature}
    entries = (
        StageEntry(_CURVATURE, None, curvature, _CURVATURE_TEXT),
        StageEntry(RATE, Neg(Frac(DERIVATIVE, _CURVATURE)), rate, _VERTEX_TEXT, operands),
    )
    return Stage("minimum", entries, _PARABOLA_TEXT)
