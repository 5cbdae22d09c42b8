"""The loop for any `Algorithm`: one call of `compute_update` for each step."""

import math

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.work import NUMPY_CALL_OPERATIONS
from explainer.training.algorithms.base import CostFunction, Iteration, UpdateInputs
from explainer.training.loop.base import Checkpoint, LoopContext
from explainer.training.optimizers import T

_BATCH_SETUP_CALLS = 500  # compiling the objective for a batch takes as long as this many calls
_MAX_CACHED_UPDATES = 64


class AlgorithmLoop:
    """Applies updates through `Algorithm.compute_update`, without compiling them."""

    def __init__(self, context: LoopContext) -> None:
        self._context, self._algorithm = context, context.config.algorithm
        self.initial_state = self._algorithm.init_state(context.config.start)
        self._cached_updates: dict[tuple[bytes, float], FloatArray] = {}

    @property
    def step_operations(self) -> int:
        """The operation count of one gradient and one `compute_update`."""
        context = self._context
        objective = self._get_objective(0)
        operations = objective.gradient_operations + self._algorithm.count_operations(objective)
        if context.batches:
            operations += _BATCH_SETUP_CALLS * NUMPY_CALL_OPERATIONS
        return operations + context.should_check_cost * context.objective.cost_operations

    def compute_iteration(self, checkpoint: Checkpoint) -> tuple[UpdateInputs, Iteration]:
        """Return the inputs of the update that leaves `checkpoint`, and that update."""
        step, (parameters, *state_values) = checkpoint.step, checkpoint.values.copy()
        objective = self._get_objective(step)
        inputs = UpdateInputs(
            objective=objective,
            step=step,
            parameters=parameters,
            gradient=objective.compute_gradient(parameters),
            state=dict(zip(self.initial_state, state_values, strict=True)),
            learning_rate=self._context.config.compute_learning_rate(step),
        )
        return inputs, self._algorithm.compute_update(inputs)

    def run_steps(
        self, checkpoint: Checkpoint, max_count: int, tolerance: float | None
    ) -> tuple[Checkpoint, bool]:
        """Return the next checkpoint and whether the run halted; see `Loop.run_steps`."""
        cost = checkpoint.previous_cost
        if tolerance is not None:
            cost = self._context.objective.compute_cost(checkpoint.values[0])
            if abs(cost - checkpoint.previous_cost) < tolerance or not math.isfinite(cost):
                return checkpoint._replace(previous_cost=cost), True
        return Checkpoint(checkpoint.step + 1, self._compute_next_values(checkpoint), cost), False

    def _compute_next_values(self, checkpoint: Checkpoint) -> FloatArray:
        """Return the parameters and state after one update.

        A converged run cycles through a few values that differ by rounding, so updates are cached
        unless they depend on the batch or the step number.
        """
        config = self._context.config
        key = checkpoint.values.tobytes(), config.compute_learning_rate(checkpoint.step)
        if (values := self._cached_updates.get(key)) is None:
            _, iteration = self.compute_iteration(checkpoint)
            values = np.array([iteration.next_parameters, *iteration.next_state.values()])
            if len(self._cached_updates) >= _MAX_CACHED_UPDATES:
                self._cached_updates.clear()
            if not (self._context.batches or T in config.optimizer.used_variables):
                self._cached_updates[key] = values
        return values.copy()

    def _get_objective(self, step: int) -> CostFunction:
        objective, batches = self._context.objective, self._context.batches
        return objective.select_batch(batches.get_batch(step)) if batches else objective
