"""The walk-through's session: its branches, and the current position in the active one."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

lazy from explainer.pipeline.branching import has_same_start

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved immediately
    from explainer.data.table import Table
    from explainer.pipeline.guesses import GuessSession
    from explainer.pipeline.solve import TrainingResult
    from explainer.prepared_problem import PreparedProblem
    from explainer.problem.schema import Problem
    from explainer.tutor.answers.parser import Entry

INTRO_STAGES = ("data", "scaling", "model", "cost", "derive", "plan")
RESULT_STAGE = "result"


@dataclass(frozen=True, eq=False)
class BranchRequest:
    """A request to train a new branch of the active run."""

    problem: Problem
    table: Table | None  # None: load the table that `problem` specifies
    label: str
    step: int = 0  # the step of the active run to continue from; 0 for a new start


@dataclass(frozen=True, eq=False)
class Branch:
    """A run in a session. Its steps are numbered from 0, whatever its `origin_step`."""

    label: str
    result: TrainingResult
    parent: Branch | None = None
    origin_step: int = 0  # the step of `parent` that this run continues from

    @property
    def offset(self) -> int:
        """The number of ancestor updates before this branch's step 0."""
        return self.parent.offset + self.origin_step if self.parent and self.origin_step else 0


class Session:
    """The state that the walk-through shares with the screens that it opens."""

    def __init__(self, result: TrainingResult, label: str = "first run") -> None:
        self.branches = [Branch(label, result)]
        self.active_index = 0
        self.is_analyzing = False  # whether a worker is computing an outcome and an optimum
        self.step = 0
        self.stage = "data"  # one of INTRO_STAGES, a phase of the update, or RESULT_STAGE
        self.row: int | None = None  # the number of the data row under the cursor
        self.unsaved_branches: set[Branch] = set()  # defined in the UI and not written to a file
        self.answers: dict[Branch, list[Entry]] = defaultdict(list)  # entered in the check screen
        self.guesses: dict[Branch, GuessSession] = {}  # only for branches with saved guesses

    @property
    def branch(self) -> Branch:
        """The active branch."""
        return self.branches[self.active_index]

    @property
    def result(self) -> TrainingResult:
        """The training result of the active branch."""
        return self.branch.result

    @property
    def prepared(self) -> PreparedProblem:
        """The prepared problem of the active branch."""
        return self.result.prepared

    @property
    def problem(self) -> Problem:
        """The problem as specified; `result.resolved_problem` adds the automatic settings."""
        return self.prepared.problem

    @property
    def table(self) -> Table | None:
        """The data of the active branch, or None for an objective without data."""
        return self.prepared.table

    @property
    def origin_step(self) -> int:
        """The step from which edit, guess and practice start: 0 in the result stage."""
        return 0 if self.stage == RESULT_STAGE else self.step

    def seek(self, step: int, stage: str | None = None) -> None:
        """Move to `step`, clamped to the run, in `stage` or else the current or first phase."""
        self.step = max(0, min(step, self.result.run.last_step))
        if stage or self.stage in (*INTRO_STAGES, RESULT_STAGE):
            self.stage = stage or "predict"

    def add(self, result: TrainingResult, label: str, origin_step: int = 0) -> None:
        """Add `result` as a branch from `origin_step` of the active one, and activate it."""
        parent: Branch | None = self.branch
        if (
            not origin_step
            and self.branch.origin_step
            and has_same_start(result.prepared, self.prepared)
        ):
            # The same initial parameters make the new run a sibling of the active one.
            parent, origin_step = self.branch.parent, self.branch.origin_step
        self.branches.append(Branch(label, result, parent, origin_step))
        self.active_index = len(self.branches) - 1
        self.seek(0, "predict")

    def activate(self, index: int) -> None:
        """Activate the branch at `index`, at the same absolute step if that run has it."""
        absolute_step = self.branch.offset + self.step
        self.active_index = index
        self.seek(absolute_step - self.branch.offset, self.stage)

    def remove(self, index: int) -> None:
        """Remove the branch at `index`, unless it is the only one."""
        if len(self.branches) == 1:
            return
        if index == self.active_index:
            self.activate(index - 1 if index else 1)
        active_branch = self.branch
        removed_branch = self.branches.pop(index)
        self.unsaved_branches.discard(removed_branch)
        self.answers.pop(removed_branch, None)
        self.guesses.pop(removed_branch, None)
        self.active_index = self.branches.index(active_branch)
