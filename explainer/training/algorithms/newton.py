"""Newton's method: step to the stationary point of the parabola that fits the cost."""

from collections.abc import Sequence

from explainer.array_types import FloatArray
from explainer.numeric.work import NUMPY_CALL_OPERATIONS
from explainer.symbolic.expressions import Variable
from explainer.training.algorithms import linear_solver
from explainer.training.algorithms.base import (
    AlgorithmTraits,
    CostFunction,
    DirectionAlgorithm,
    Iteration,
    OptimizerState,
    Stage,
    StageEntry,
    UpdateInputs,
    UpdatePath,
)
from explainer.training.algorithms.newton_equations import NewtonSystem
from explainer.training.optimizers import DIRECTION

MAX_PARAMETER_COUNT = 500
HESSIAN = Variable("H")
_OVERHEAD_CALLS = 1000
_FACTORIZATION_OPERATIONS = 10  # times the cube of the parameter count


def find_newton_system(stages: Sequence[Stage]) -> NewtonSystem | None:
    """Return the system that one of `stages` solves, or None."""
    return next((stage.system for stage in stages if stage.system), None)


class NewtonMethod:
    """Solves for the direction d, and leaves θ ← θ − αd to `rule`."""

    def __init__(self, rule: DirectionAlgorithm, is_damped: bool) -> None:
        self._rule, self._is_damped = rule, is_damped

    @property
    def traits(self) -> AlgorithmTraits:
        """The traits of the rule."""
        return self._rule.traits

    def init_state(self, parameters: FloatArray) -> OptimizerState:
        """Return no state."""
        return {}

    def prepare_update(self, inputs: UpdateInputs) -> UpdatePath:
        """Return the update as a function of the learning rate. The system is solved once."""
        hessian = inputs.objective.compute_hessian(inputs.parameters)
        system = NewtonSystem(hessian, inputs.gradient, self._is_damped)
        direction = linear_solver.solve_system(system.matrix, inputs.gradient)
        entries = StageEntry(HESSIAN, None, hessian), StageEntry(DIRECTION, None, direction)
        stage = Stage("solve", entries, system=system)
        return self._rule.prepare_update(inputs._replace(stages=(stage,)))

    def compute_update(self, inputs: UpdateInputs) -> Iteration:
        """Return an Iteration with the stages `solve` and `update`."""
        return self.prepare_update(inputs)(inputs.learning_rate)

    def count_operations(self, objective: CostFunction) -> int:
        """Return the operations of one Hessian and its factorization."""
        size = objective.layout.size
        hessian_operations = min(size, 20) * objective.gradient_operations
        overhead = _OVERHEAD_CALLS * NUMPY_CALL_OPERATIONS
        return hessian_operations + _FACTORIZATION_OPERATIONS * size**3 + overhead
