"""What line searches share: another algorithm gives the direction, and they select the rate."""

import math
from abc import ABC, abstractmethod
from functools import cache, cached_property

from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import Role
from explainer.numeric.work import NUMPY_CALL_OPERATIONS
from explainer.symbolic.expressions import SymbolStyle, Variable, add, mul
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
from explainer.training.optimizers import RATE

DERIVATIVE = Variable("D", Role.GRADIENT)
TRIAL_COST = Variable("J_trial", Role.COST, SymbolStyle("J", "trial"))
_MAX_WORKED_TERMS = 4
_TRIAL_OVERHEAD_CALLS = 35

_DIRECTION_TEXT = "A line search picks the learning rate for this update."
_DERIVATIVE_TEXT = (
    "The change in the cost that the gradient predicts for α = 1: "
    "each partial derivative g times its parameter's move Δ, added up."
)
_NO_DECREASE_TEXT = "No trial can lower the cost along this direction."


@cache
def _build_derivative_formula(size: int) -> tuple[Expr | None, list[Variable]]:
    """Return g₁Δ₁ + g₂Δ₂ + … and its symbols, the g first; None if it has too many terms."""
    if size > _MAX_WORKED_TERMS:
        return None, []
    gradient, move = (
        [
            Variable(f"{base}{index}", Role.GRADIENT, SymbolStyle(base, str(index)))
            for index in range(1, size + 1)
        ]
        for base in "gΔ"
    )
    return add(*map(mul, gradient, move, strict=True)), [*gradient, *move]


class LineSearch(ABC):
    """Selects the learning rate of another algorithm, which supplies the direction."""

    typical_trial_count: int
    constants: tuple[StageEntry, ...] = ()  # shown before the trials

    def __init__(self, inner: DirectionAlgorithm) -> None:
        self._inner = inner

    @cached_property
    def traits(self) -> AlgorithmTraits:
        """The inner algorithm's traits that do not assume a scheduled rate."""
        inner = self._inner.traits
        return AlgorithmTraits(
            inner.title,
            selects_learning_rate=True,
            uses_hessian=inner.uses_hessian,
            is_proximal=inner.is_proximal,
        )

    def init_state(self, parameters: FloatArray) -> OptimizerState:
        """Return the initial state of the inner algorithm."""
        return self._inner.init_state(parameters)

    @abstractmethod
    def search(
        self, inputs: UpdateInputs, path: UpdatePath, derivative: float
    ) -> tuple[float | None, list[Stage]]:
        """Return the selected rate, or None if none lowers the cost, and the search's stages."""

    def compute_update(self, inputs: UpdateInputs) -> Iteration:
        """Return the inner update at the selected rate, or at rate 0 if there is none."""
        path = cache(self._inner.prepare_update(inputs))
        move = path(1.0).next_parameters - inputs.parameters
        derivative = float(inputs.gradient @ move)
        formula, symbols = _build_derivative_formula(len(move))
        operands = dict(
            zip(
                symbols,
                [*inputs.gradient[:_MAX_WORKED_TERMS], *move[:_MAX_WORKED_TERMS]],
                strict=False,
            )
        )
        entry = StageEntry(DERIVATIVE, formula, derivative, _DERIVATIVE_TEXT, operands)
        entries = (entry, *self.constants)
        is_descent = -math.inf < derivative <= 0
        rate, stages = self.search(inputs, path, derivative) if is_descent else (None, [])
        if rate is None:
            stages.append(Stage("no decrease", (StageEntry(RATE, None, 0.0, _NO_DECREASE_TEXT),)))
        iteration = path(rate or 0.0)
        *preparation, update = iteration.stages
        direction = Stage("direction", entries, _DIRECTION_TEXT)
        return iteration._replace(stages=(*preparation, direction, *stages, update), path=path)

    def count_operations(self, objective: CostFunction) -> int:
        """Return the operations of the inner update and a typical number of trials."""
        trial_operations = objective.cost_operations + _TRIAL_OVERHEAD_CALLS * NUMPY_CALL_OPERATIONS
        inner_operations = self._inner.count_operations(objective)
        return inner_operations + (1 + self.typical_trial_count) * trial_operations
