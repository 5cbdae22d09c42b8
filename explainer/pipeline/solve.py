"""Solves a problem: the entry point of every interface."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.table import Table
from explainer.diagnostics.identifiability import build_optimum_notes
from explainer.diagnostics.learning_rate import (
    LearningRateChoice,
    choose_learning_rate,
)
from explainer.diagnostics.outcome import Outcome, RunAnalysis
from explainer.diagnostics.stopping import (
    StoppingCriterion,
    compute_max_steps,
    get_requested_steps,
    round_down,
)
from explainer.numeric.compiler.design_matrix import select_access_pattern
from explainer.numeric.parallel import limit_blas_threads
from explainer.numeric.work import WORK_BUDGET
from explainer.pipeline.acceleration import MAX_STEPS, SHORT_RUN_STEPS, is_plain_descent_slow
from explainer.pipeline.fix_search import UNSET_STOPPING_KEYS, Diagnosis
from explainer.pipeline.method_search import (
    apply_changes,
    search_method,
    should_search_method,
)
from explainer.pipeline.prepare import prepare_problem
from explainer.prepared_problem import PreparedProblem
from explainer.problem.options import update_problem
from explainer.problem.schema import Problem
from explainer.solvers.reference_solver import Optimum, ReferenceSolver
from explainer.training.config import create_training_config
from explainer.training.history import TrainingRun, run_training

ProgressCallback = Callable[[int, int], bool | None]

_MAX_RETRIES = 3
# Keys that change neither the objective nor the initial parameters, if the scaling is the same.
_TRAINING_KEYS = {
    "scale",
    "rate",
    "decay",
    "steps",
    "epochs",
    "tolerance",
    "optimizer",
    "beta",
    "multipliers",
    "batch",
    "shuffle",
}


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A training run and its analysis. Expensive properties are computed lazily."""

    prepared: PreparedProblem
    run: TrainingRun
    rate_choice: LearningRateChoice
    analysis: RunAnalysis
    # Keys of `prepared.problem` that were set automatically, because plain descent fails.
    method_changes: dict[str, Any] = field(default_factory=dict)

    @property
    def stable_rate(self) -> float | None:
        """2/λmax of the initial Hessian, or None. It is exact only if `is_quadratic`."""
        is_unbounded = self.is_quadratic and self.optimum is None  # no rate converges on a saddle
        return None if is_unbounded else self.analysis.stable_rate

    @property
    def is_quadratic(self) -> bool:
        return self.analysis.solver.structure.is_quadratic

    @property
    def optimum(self) -> Optimum | None:
        """The reference optimum, or None if the solver found none."""
        return self.analysis.reference if isinstance(self.analysis.reference, Optimum) else None

    @property
    def outcome(self) -> Outcome:
        return self.analysis.outcome

    @property
    def is_analyzed(self) -> bool:
        """Whether `outcome` and `optimum` can be read without a search."""
        return {"outcome", "reference"} <= vars(self.analysis).keys()

    @cached_property
    def preview(self) -> TrainingResult:
        """This run with no optimum and the outcome `unfinished`, to plot until it is analyzed."""
        return _UnanalyzedResult(self.prepared, self.run, self.rate_choice, self.analysis)

    @cached_property
    def diagnosis(self) -> Diagnosis[TrainingResult]:
        solvers = {_get_solver_key(self.prepared, self.analysis.solver): self.analysis.solver}
        return Diagnosis(self.analysis, partial(self._rerun_training, solvers))

    @cached_property
    def automatic_settings(self) -> dict[str, Any]:
        """The automatically chosen settings, by problem key."""
        prepared, config = self.prepared, self.run.config
        settings: dict[str, Any] = {}
        if prepared.scaling.is_automatic and prepared.scaling.method != "none":
            settings["scale"] = prepared.scaling.method
        if prepared.is_randomly_initialized and prepared.problem.start is None:
            settings["start"] = "random"
        settings |= self.method_changes
        if self.rate_choice.is_automatic:
            settings["rate"] = config.rate
        if self.rate_choice.decay_reason:
            settings["decay"] = config.decay
        if get_requested_steps(prepared) is None or self.run.stop_reason == "stopped":
            settings["steps"] = self.run.last_step + (self.run.stop_reason == "not-finite")
        return settings

    @cached_property
    def resolved_problem(self) -> Problem:
        """The problem with `automatic_settings` made explicit, which reproduces the run."""
        return update_problem(
            self.prepared.problem, {"scale": self.prepared.scaling.method} | self.automatic_settings
        )

    @cached_property
    def report_steps(self) -> list[int]:
        """The steps in the problem's `show` that the run reached, in ascending order."""
        last_step = self.run.last_step
        requested = {last_step if step == "last" else step for step in self.prepared.problem.show}
        return sorted(step for step in requested if step <= last_step)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (*self.prepared.notes, *build_optimum_notes(self.analysis))

    def _rerun_training(
        self, solvers: dict[Hashable, ReferenceSolver], changes: dict[str, Any], budget: float
    ) -> TrainingResult:
        """Return the run with `changes`. Reruns that need the same search share it in `solvers`."""
        prepared = self.prepared
        problem = update_problem(prepared.problem, changes)
        # Batching determines the memory layout, and the layout affects rounding.
        old_pattern, new_pattern = (
            select_access_pattern(prepared.objective.row_count, candidate.batch, candidate.shuffle)
            for candidate in (prepared.problem, problem)
        )
        has_same_data = old_pattern == new_pattern and problem.scale == prepared.scaling.method
        if has_same_data and changes.keys() <= _TRAINING_KEYS:
            reused = replace(
                prepared, problem=problem, scaling=replace(prepared.scaling, is_automatic=False)
            )
            return _train_model(reused, budget, solver=self.analysis.solver)
        changed = prepare_problem(problem, prepared.table)
        solver = _create_solver(changed)
        return _train_model(
            changed, budget, solver=solvers.setdefault(_get_solver_key(changed, solver), solver)
        )


class _UnanalyzedResult(TrainingResult):
    optimum, outcome = None, "unfinished"


@limit_blas_threads()
def solve_problem(
    problem: Problem, table: Table | None = None, progress: ProgressCallback | None = None
) -> TrainingResult:
    """Prepare and train `problem`, and return the result.

    `progress(done, total)` is called during loading and training. Returning True stops training.
    """
    return _train_model(prepare_problem(problem, table, progress), WORK_BUDGET, progress)


def restart_training(result: TrainingResult, parameters: FloatArray) -> TrainingResult:
    """Return the run of the prepared problem of `result` from `parameters`, in its units."""
    prepared = replace(result.prepared, initial_parameters=parameters)
    return _train_model(prepared, WORK_BUDGET, solver=result.analysis.solver)


def _create_solver(prepared: PreparedProblem) -> ReferenceSolver:
    is_start_given = isinstance(prepared.problem.start, dict)
    return ReferenceSolver(prepared.objective, prepared.initial_parameters, None, is_start_given)


def _get_solver_key(prepared: PreparedProblem, solver: ReferenceSolver) -> Hashable:
    """Return the values that a fix can change, and that the result of `solver` depends on."""
    problem = prepared.problem
    cost_key = problem.model, problem.cost, problem.l2, prepared.scaling.method
    if solver.is_convex or (solver.is_searchable and not solver.is_network):
        return cost_key  # the search is global
    pattern = select_access_pattern(prepared.objective.row_count, problem.batch, problem.shuffle)
    return cost_key, pattern, prepared.initial_parameters.tobytes()


def _train_model(
    prepared: PreparedProblem,
    budget: float,
    progress: ProgressCallback | None = None,
    solver: ReferenceSolver | None = None,
) -> TrainingResult:
    """Return the run of `prepared`, or one with other automatic settings if that one fails."""
    solver = solver or _create_solver(prepared)
    if not should_search_method(prepared, solver, is_fix=budget < WORK_BUDGET):
        return _run_descent(prepared, solver, budget, progress=progress)
    run_attempt = partial(_run_descent, progress=progress, is_replaceable=True)
    changes, result = search_method(prepared, solver, budget, run_attempt)
    has_stopping_key = any(
        getattr(prepared.problem, key) is not None for key in UNSET_STOPPING_KEYS
    )
    if result is None or has_stopping_key:
        result = _run_descent(apply_changes(prepared, changes), solver, budget, MAX_STEPS, progress)
    return replace(result, method_changes=changes)


def _run_descent(
    prepared: PreparedProblem,
    solver: ReferenceSolver,
    budget: float,
    max_steps: float | None = None,
    progress: ProgressCallback | None = None,
    is_replaceable: bool = False,
) -> TrainingResult:
    """Return the run with the optimizer of `prepared`. `max_steps` limits an open-ended one."""
    problem, requested_steps = prepared.problem, get_requested_steps(prepared)
    config = create_training_config(problem, prepared.objective, prepared.initial_parameters)
    config = replace(config, multipliers=prepared.resolve_multipliers())
    choice = LearningRateChoice(config.rate, config.decay, "given")
    if problem.rate == "auto" and not config.line_search:
        with np.errstate(all="ignore"):
            choice = choose_learning_rate(
                prepared, config, solver, requested_steps is None, budget, is_replaceable
            )
    if max_steps is None and is_replaceable:
        is_slow = is_plain_descent_slow(solver, choice.learning_rate)
        max_steps = SHORT_RUN_STEPS if is_slow else MAX_STEPS
    for _ in range(1 + _MAX_RETRIES):
        config = replace(config, rate=choice.learning_rate, decay=choice.decay)
        config = replace(
            config,
            steps=int(
                min(compute_max_steps(prepared, config, solver, budget), max_steps or math.inf)
            )
            if requested_steps is None
            else requested_steps,
        )
        stopping_criterion = (
            StoppingCriterion(prepared, solver, is_replaceable)
            if requested_steps is None and not config.tolerance
            else None
        )
        run = run_training(
            prepared.objective, config, should_stop=stopping_criterion, on_progress=progress
        )
        result = TrainingResult(prepared, run, choice, RunAnalysis(prepared, run, solver))
        if not _needs_smaller_rate(result):
            break
        choice = replace(choice, learning_rate=round_down(choice.learning_rate / 2.9, (1, 3)))
    return result


def _needs_smaller_rate(result: TrainingResult) -> bool:
    """Return whether a rate that was chosen by short trials was unstable in the full run."""
    analysis = result.analysis
    if result.rate_choice.source != "trials" or result.run.stop_reason == "stopped":
        return False
    if analysis.is_batched or result.run.config.decay:
        return result.outcome in ("undefined", "diverged")
    return result.outcome in ("undefined", "diverged", "bouncing")
