"""Backtracking line search: halve the learning rate until the Armijo condition holds."""

from explainer.document import Role
from explainer.symbolic.expressions import SymbolStyle, Variable, add, mul
from explainer.symbolic.model.definition import COST
from explainer.training.algorithms.base import Stage, StageEntry, UpdateInputs, UpdatePath
from explainer.training.algorithms.line_search import DERIVATIVE, TRIAL_COST, LineSearch
from explainer.training.optimizers import RATE

ARMIJO_CONSTANT = 1e-4
MAX_TRIAL_COUNT = 200
# Newton's last updates change the cost by less than this fraction, which is rounding error.
COST_RESOLUTION = 1e-13

MAX_COST = Variable("J_max", Role.COST, SymbolStyle("J", "max"))
_ARMIJO = Variable("c")
_MAX_COST_FORMULA = add(COST, mul(_ARMIJO, RATE, DERIVATIVE))

_ARMIJO_TEXT = "The share of the predicted fall that a trial must achieve."
_TRIAL_TEXT = "Try α = 1, and halve it until the cost falls far enough (the Armijo condition)."
_TRIAL_COST_TEXT = "The cost after an update with this α."
_MAX_COST_TEXT = "The highest cost that is accepted."


class BacktrackingLineSearch(LineSearch):
    """Takes the first of the rates 1, 1/2, 1/4, … that lowers the cost far enough."""

    typical_trial_count = 4
    constants = (StageEntry(_ARMIJO, None, ARMIJO_CONSTANT, _ARMIJO_TEXT),)

    def search(
        self, inputs: UpdateInputs, path: UpdatePath, derivative: float
    ) -> tuple[float | None, list[Stage]]:
        """Return the first accepted rate, and a stage for each trial."""
        cost, stages = inputs.objective.compute_cost(inputs.parameters), []
        slack = COST_RESOLUTION * abs(cost) if self.traits.uses_hessian else 0
        for rate in (0.5**count for count in range(MAX_TRIAL_COUNT)):
            trial_cost = inputs.objective.compute_cost(path(rate).next_parameters)
            max_cost = cost + ARMIJO_CONSTANT * rate * derivative
            operands = {COST: cost, _ARMIJO: ARMIJO_CONSTANT, RATE: rate, DERIVATIVE: derivative}
            entries = (
                StageEntry(RATE, None, rate),
                StageEntry(TRIAL_COST, None, trial_cost, _TRIAL_COST_TEXT),
                StageEntry(MAX_COST, _MAX_COST_FORMULA, max_cost, _MAX_COST_TEXT, operands),
            )
            is_accepted = trial_cost <= max_cost + slack * (rate == 1)
            result = "accepted" if is_accepted else "rejected"
            stages.append(Stage("trial", entries, _TRIAL_TEXT, result))
            if is_accepted:
                return rate, stages
        return None, stages
