"""Applies a run's updates with the fastest loop for the size of the problem.

The loop that takes an update depends only on the configuration and the step number, never on
where a call starts or stops. A replay therefore matches the run bit for bit.
"""

import math
from functools import cached_property

import numpy as np

from explainer.numeric.objective import Objective
from explainer.numeric.work import WORK_BUDGET, record_work
from explainer.training.algorithms.assignments import AssignmentAlgorithm
from explainer.training.algorithms.base import Iteration, UpdateInputs
from explainer.training.batches import BatchSampler
from explainer.training.config import TrainingConfig
from explainer.training.loop.algorithm_loop import AlgorithmLoop
from explainer.training.loop.array_loop import ArrayLoop
from explainer.training.loop.base import Checkpoint, Loop, LoopContext
from explainer.training.loop.scalar_loop import ScalarLoop

FIRST_SCALAR_STEP = 256  # for a shorter run, generating a function costs more than it saves
_MAX_CHECKED_COST_OPERATIONS = WORK_BUDGET // 50_000
_ADVANCE_OPERATIONS = 100_000  # the overhead of one `advance`, and of the caller's checks after it


class Stepper:
    """Advances checkpoints, selecting the loop for each step."""

    def __init__(self, objective: Objective, config: TrainingConfig) -> None:
        self.batches: BatchSampler | None = None
        if config.batch is not None and config.batch < objective.row_count:
            self.batches = BatchSampler(
                objective.row_count, config.batch, config.shuffle, config.seed
            )
        is_cheap = not self.batches or objective.cost_operations < _MAX_CHECKED_COST_OPERATIONS
        should_check_cost = bool(config.tolerance) or (
            is_cheap and objective.compiled.can_fail_silently(bool(self.batches))
        )
        self._tolerance = (config.tolerance or 0.0) if should_check_cost else None
        context = LoopContext(objective, config, self.batches, should_check_cost)
        self._algorithm_loop = AlgorithmLoop(context)
        initial_values = [config.start, *self._algorithm_loop.initial_state.values()]
        self.initial_checkpoint = Checkpoint(0, np.array(initial_values, dtype=float), math.nan)
        self._loops: list[Loop] = [self._algorithm_loop]
        if isinstance(algorithm := config.algorithm, AssignmentAlgorithm):
            self._loops = [ArrayLoop(context, algorithm.graph)]
            if ScalarLoop.supports(context):
                self._loops.append(ScalarLoop(context, algorithm.graph))

    @cached_property
    def step_operations(self) -> int:
        """The operation count of one update of a long run."""
        return self._fastest_loop.step_operations

    def advance(
        self, checkpoint: Checkpoint, stop_step: int, check_cost: bool = False
    ) -> Checkpoint:
        """Return the checkpoint at step `stop`.

        With `check_cost`, return an earlier one if the cost changes by less than the tolerance,
        or leaves its domain while the gradient stays finite.
        """
        tolerance, is_halted = self._tolerance if check_cost else None, False
        first_step = checkpoint.step
        with np.errstate(all="ignore"):
            while checkpoint.step < stop_step and not is_halted:
                if checkpoint.step < FIRST_SCALAR_STEP:
                    loop, last_step = self._loops[0], min(stop_step, FIRST_SCALAR_STEP)
                else:
                    loop, last_step = self._fastest_loop, stop_step
                checkpoint, is_halted = loop.run_steps(
                    checkpoint, last_step - checkpoint.step, tolerance
                )
        record_work((checkpoint.step - first_step) * self.step_operations + _ADVANCE_OPERATIONS)
        return checkpoint

    def compute_iteration(self, checkpoint: Checkpoint) -> tuple[UpdateInputs, Iteration]:
        """Return the inputs of the update that leaves `checkpoint`, and its stages."""
        with np.errstate(all="ignore"):
            return self._algorithm_loop.compute_iteration(checkpoint)

    @cached_property
    def _fastest_loop(self) -> Loop:
        return min(self._loops, key=lambda loop: loop.step_operations)
