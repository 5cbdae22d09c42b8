"""A training run, stored as sparse checkpoints from which any step is replayed exactly."""

import math
import threading
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.numeric.objective import Objective
from explainer.numeric.parallel import limit_blas_threads
from explainer.numeric.work import WORK_BUDGET
from explainer.symbolic.expressions import Variable
from explainer.training.algorithms.base import Stage, UpdatePath
from explainer.training.config import TrainingConfig
from explainer.training.loop.base import Checkpoint
from explainer.training.loop.stepper import Stepper

StopReason = Literal["steps", "tolerance", "until", "not-finite", "stopped"]

_CHECKPOINT_DENSITY = 64  # after step k, the next checkpoint is k/64 steps later
_MAX_STORED_VALUES = 12_000_000  # in the checkpoints; a large model has fewer of them
_CHECKPOINTS_PER_DENSITY = 12  # a run of n steps has about density · ln n checkpoints
_HISTORY_OPERATIONS = WORK_BUDGET // 375  # for the costs of the first, consecutive steps
_PROGRESS_OPERATIONS = WORK_BUDGET // 50  # between two calls of `on_progress`
_SCAN_OPERATIONS = WORK_BUDGET // 15  # for the step-by-step search for the last finite step
_REPLAY_OPERATIONS = 50_000  # the overhead of one step of that search
_NEAR_OVERFLOW_THRESHOLD = 1e250
_RECENT_STEP_COUNT = 8
_REPLAY_WINDOW = 32


@dataclass(frozen=True, eq=False)
class LossHistory:
    """The cost and parameters at every early step, at widening intervals, and at the last steps."""

    steps: IntArray
    costs: FloatArray
    parameters: FloatArray


@dataclass(frozen=True, eq=False)
class StepRecord:
    """The values at one step, and the update from it."""

    step: int
    parameters: FloatArray
    cost: float  # over all the training rows
    gradient: FloatArray  # over the batch
    batch: IntArray | None  # indices of the training rows
    learning_rate: float  # the one that the update used
    optimizer_state: dict[Variable, FloatArray]
    next_parameters: FloatArray
    next_optimizer_state: dict[Variable, FloatArray]
    stages: tuple[Stage, ...]
    path: UpdatePath | None  # if the rate was searched for


@limit_blas_threads()
def run_training(
    objective: Objective,
    config: TrainingConfig,
    *,
    should_stop: Callable[[int, FloatArray], bool] | None = None,
    on_progress: Callable[[int, int], bool | None] | None = None,
) -> TrainingRun:
    """Return the run that `config` specifies on `objective`.

    `should_stop(step, parameters)` is called at each history sample, and
    `on_progress(step, max_steps)` periodically. The run stops if either returns True.
    """
    recorder = _RunRecorder(objective, config)
    last_step, stop_reason = recorder.record(
        should_stop or (lambda *_: False), on_progress or (lambda *_: False)
    )
    return TrainingRun(recorder, last_step, stop_reason)


class TrainingRun:
    """A finished run: its loss history, why it stopped, and a record of any step on demand."""

    def __init__(self, recorder: _RunRecorder, last_step: int, stop_reason: StopReason) -> None:
        self.config = recorder.config
        self.last_step = last_step  # the last finite step, or 0 if there is none
        self.stop_reason = stop_reason
        self.history = recorder.build_history(last_step)
        self._recorder = recorder
        self._lock = threading.Lock()
        self._records: dict[int, StepRecord] = {}  # a screen requests one step repeatedly

    def get_record(self, step: int) -> StepRecord:
        """Return the record of `step`. Its arrays are shared, and must not be modified."""
        if not 0 <= step <= self.last_step:
            raise IndexError(f"step {step} is outside the run's steps 0 to {self.last_step}")
        with self._lock:
            if step not in self._records:
                if len(self._records) == _RECENT_STEP_COUNT:
                    del self._records[next(iter(self._records))]
                self._records[step] = self._build_record(int(step))
            return self._records[step]

    def get_learning_rate(self, step: int) -> float:
        """Return the rate of the update that leaves `step`, replaying it only for a line search."""
        is_selected = self.config.algorithm.traits.selects_learning_rate
        return (
            self.get_record(step).learning_rate
            if is_selected
            else self.config.compute_learning_rate(step)
        )

    def _build_record(self, step: int) -> StepRecord:
        recorder = self._recorder
        checkpoint, batches = recorder.replay(step), recorder.stepper.batches
        inputs, iteration = recorder.stepper.compute_iteration(checkpoint)
        # The loop's own result, which a compiled loop rounds differently from `iteration`.
        next_parameters, *next_state = recorder.replay(step + 1).values.copy()
        return StepRecord(
            step=step,
            parameters=inputs.parameters,
            cost=recorder.compute_cost(checkpoint),
            gradient=inputs.gradient,
            batch=batches.get_batch(step).copy() if batches else None,
            learning_rate=iteration.learning_rate,
            optimizer_state=inputs.state,
            next_parameters=next_parameters,
            next_optimizer_state=dict(zip(inputs.state, next_state, strict=True)),
            stages=iteration.stages,
            path=iteration.path,
        )


class _RunRecorder:
    """Stores checkpoints at widening intervals, and the cost at some of them."""

    def __init__(self, objective: Objective, config: TrainingConfig) -> None:
        self.objective, self.config = objective, config
        self.stepper = Stepper(objective, config)
        self.checkpoints = [self.stepper.initial_checkpoint]
        self.samples: dict[int, tuple[float, FloatArray]] = {}  # cost and parameters, by step
        self.replay_cache: dict[int, Checkpoint] = {}
        max_checkpoint_count = _MAX_STORED_VALUES // self.checkpoints[0].values.size
        self._checkpoint_density = int(
            np.clip(max_checkpoint_count // _CHECKPOINTS_PER_DENSITY, 1, _CHECKPOINT_DENSITY)
        )
        self._replay_cache_size = int(np.clip(max_checkpoint_count // 4, 4, 4 * _REPLAY_WINDOW))
        # The more expensive the cost, the fewer samples the history has.
        self.density = max(
            4, min(_HISTORY_OPERATIONS // objective.cost_operations, self._checkpoint_density)
        )

    def record(
        self,
        should_stop: Callable[[int, FloatArray], bool],
        on_progress: Callable[[int, int], bool | None],
    ) -> tuple[int, StopReason]:
        """Run the training, and return the last finite step and the reason for stopping."""
        config, checkpoint = self.config, self.checkpoints[0]
        stop_reason: StopReason | None = None
        while True:
            cost = self.compute_cost(checkpoint)
            if stop_reason == "not-finite" or not math.isfinite(cost):
                return self._find_last_finite_step(checkpoint.step), "not-finite"
            self.samples[checkpoint.step] = cost, checkpoint.values[0].copy()
            if stop_reason:
                return checkpoint.step, stop_reason
            if should_stop(checkpoint.step, checkpoint.values[0].copy()):
                return checkpoint.step, "until"
            if checkpoint.step == config.steps:
                is_within_tolerance = abs(cost - checkpoint.previous_cost) < (config.tolerance or 0)
                return checkpoint.step, "tolerance" if is_within_tolerance else "steps"
            target_step = checkpoint.step + self._compute_sample_interval(checkpoint.step)
            checkpoint, stop_reason = self._advance_to(
                checkpoint, min(config.steps, target_step), on_progress
            )

    def _compute_sample_interval(self, step: int) -> int:
        """Return the steps to the next sample, such that sampling takes less work than training."""
        cost_operations = self.objective.cost_operations
        is_expensive = cost_operations > _HISTORY_OPERATIONS / 4 and step >= 4
        min_interval = 2 * cost_operations // self.stepper.step_operations if is_expensive else 1
        return max(1, step // self.density, min(step, min_interval))

    def _advance_to(
        self,
        checkpoint: Checkpoint,
        target_step: int,
        on_progress: Callable[[int, int], bool | None],
    ) -> tuple[Checkpoint, StopReason | None]:
        """Return the checkpoint at `target_step`, or an earlier one and the reason for stopping."""
        stride = max(1, _PROGRESS_OPERATIONS // self.stepper.step_operations)
        while checkpoint.step < target_step:
            last_checkpoint_step = self.checkpoints[-1].step
            next_checkpoint_step = max(
                checkpoint.step + 1,
                last_checkpoint_step + last_checkpoint_step // self._checkpoint_density,
            )
            stop_step = min(target_step, next_checkpoint_step, checkpoint.step + stride)
            checkpoint = self.stepper.advance(checkpoint, stop_step, check_cost=True)
            if checkpoint.step < stop_step:
                is_finite = math.isfinite(checkpoint.previous_cost)
                return checkpoint, "tolerance" if is_finite else "not-finite"
            if not np.isfinite(checkpoint.values[0]).all():
                return checkpoint, "not-finite"
            if checkpoint.step >= next_checkpoint_step:
                self.checkpoints.append(checkpoint)
            if (
                on_progress(checkpoint.step, self.config.steps)
                and checkpoint.step < self.config.steps
            ):
                return checkpoint, "stopped"
        return checkpoint, None

    def _find_last_finite_step(self, nonfinite_step: int) -> int:
        """Return the step before the first non-finite one, which is at most `nonfinite_step`."""
        steps = [step for step in self.samples if step < nonfinite_step]
        if not steps:
            return 0
        max_scan_steps = max(
            4, _SCAN_OPERATIONS // (self.objective.cost_operations + _REPLAY_OPERATIONS)
        )
        # A cost near overflow may have overflowed and recovered between two samples.
        safe_steps = [
            step for step in steps if abs(self.samples[step][0]) < _NEAR_OVERFLOW_THRESHOLD
        ]
        finite_step = (
            safe_steps[-1]
            if safe_steps and nonfinite_step - safe_steps[-1] <= max_scan_steps
            else steps[-1]
        )
        while nonfinite_step - finite_step > max_scan_steps:
            middle_step = (finite_step + nonfinite_step) // 2
            finite_step, nonfinite_step = (
                (middle_step, nonfinite_step)
                if self._is_step_finite(middle_step)
                else (finite_step, middle_step)
            )
        for step in range(finite_step + 1, nonfinite_step):
            if not self._is_step_finite(step):
                return step - 1
        return nonfinite_step - 1

    def _is_step_finite(self, step: int) -> bool:
        return math.isfinite(self.compute_cost(self.replay(step)))

    def compute_cost(self, checkpoint: Checkpoint) -> float:
        """Return the cost at `checkpoint`, or nan if its parameters are not finite."""
        if checkpoint.step in self.samples:
            return self.samples[checkpoint.step][0]
        is_finite = np.isfinite(checkpoint.values[0]).all()
        return self.objective.compute_cost(checkpoint.values[0]) if is_finite else math.nan

    def build_history(self, last_step: int) -> LossHistory:
        """Return the samples up to `last_step`, including each of the last few steps."""
        for step in range(
            max(0, last_step + 1 - min(_RECENT_STEP_COUNT, self.density)), last_step + 1
        ):
            if step not in self.samples:
                checkpoint = self.replay(step)
                self.samples[step] = self.compute_cost(checkpoint), checkpoint.values[0]
        steps = sorted(step for step in self.samples if step <= last_step)
        costs, parameter_vectors = zip(*(self.samples[step] for step in steps), strict=True)
        return LossHistory(np.array(steps), np.array(costs), np.array(parameter_vectors))

    def replay(self, step: int) -> Checkpoint:
        """Return the checkpoint at `step`, recomputed from the nearest stored one before it."""
        checkpoint = self.checkpoints[
            bisect_right(self.checkpoints, step, key=lambda checkpoint: checkpoint.step) - 1
        ]
        if cached_steps := [
            cached_step
            for cached_step in self.replay_cache
            if checkpoint.step < cached_step <= step
        ]:
            checkpoint = self.replay_cache[max(cached_steps)]
        # An intermediate checkpoint makes the preceding steps fast to replay too.
        for stop_step in (step - _REPLAY_WINDOW, step):
            if stop_step > checkpoint.step:
                checkpoint = self.replay_cache[stop_step] = self.stepper.advance(
                    checkpoint, stop_step
                )
        while len(self.replay_cache) > self._replay_cache_size:
            del self.replay_cache[next(iter(self.replay_cache))]
        return checkpoint
