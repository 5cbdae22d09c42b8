"""The protocol of a training loop, its inputs and its checkpoints."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from explainer.array_types import FloatArray
from explainer.numeric.compiler.program import Program
from explainer.numeric.objective import Objective
from explainer.training.batches import BatchSampler
from explainer.training.config import TrainingConfig


class Checkpoint(NamedTuple):
    """Everything from which a run can resume."""

    step: int
    values: FloatArray  # row 0 holds the parameters, and each further row one state variable
    previous_cost: float  # if costs are checked: that of the step before, or the one that halted


@dataclass(frozen=True)
class LoopContext:
    """What a loop is compiled for."""

    objective: Objective
    config: TrainingConfig
    batches: BatchSampler | None
    should_check_cost: bool  # the cost at each step may halt the run

    @property
    def program(self) -> Program:
        """The gradient, followed by the cost if that is checked and is over the same rows."""
        compiled = self.objective.compiled
        is_joint = self.should_check_cost and not self.batches
        return compiled.joint_program if is_joint else compiled.gradient_program


class Loop(Protocol):
    """Applies consecutive updates from a checkpoint."""

    @property
    def step_operations(self) -> int:
        """The operation count of one update."""

    def run_steps(
        self, checkpoint: Checkpoint, max_count: int, tolerance: float | None
    ) -> tuple[Checkpoint, bool]:
        """Return the checkpoint from 1 to `max_count` updates later, and False.

        With a `tolerance`, return earlier, and True, at the first step whose cost is not finite
        or differs from the previous cost by less than `tolerance`.
        """
