"""Tries plain descent, then acceleration and other starts, until a run reaches the optimum."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice

from explainer.diagnostics.fixes import AUTO_METHOD, ProblemChanges
from explainer.diagnostics.outcome import RunAnalysis
from explainer.diagnostics.stopping import (
    count_updates_per_epoch,
    get_requested_steps,
)
from explainer.numeric.work import WORK_BUDGET, WorkMeter
from explainer.pipeline.acceleration import (
    MAX_STEPS,
    SHORT_RUN_STEPS,
    Candidate,
    is_plain_descent_slow,
    iter_candidates,
)
from explainer.pipeline.fix_search import UNSET_STOPPING_KEYS, AnalyzedRun
from explainer.pipeline.initialization import initialize_parameters
from explainer.prepared_problem import PreparedProblem
from explainer.problem.options import FIELDS, update_problem
from explainer.solvers.reference_solver import Optimum, ReferenceSolver
lazy from explainer.pipeline.random_initialization import iter_alternative_starts

_MAX_HAND_STEPS = 100  # a run of so few requested steps may be worked by hand, so it stays plain
_MAX_PLAIN_CONDITION_NUMBER = 300
_MAX_CURVE_STARTS, _MAX_NETWORK_STARTS = 3, 7
_NEW_START_NOTE = (
    "The start was picked from many drawn at random, because descent stalls from the usual one."
)


def should_search_method(prepared: PreparedProblem, solver: ReferenceSolver, is_fix: bool) -> bool:
    """Return whether the problem leaves the method open, and plain descent may fail.

    An `objective` and `scale = "none"` serve to show plain descent, so only a fix changes them.
    """
    problem, steps = prepared.problem, get_requested_steps(prepared)
    if (
        any(getattr(problem, key) != FIELDS[key].default for key in AUTO_METHOD)
        or count_updates_per_epoch(prepared) > 1
        or (not is_fix and (prepared.train is None or problem.scale == "none"))
        or (steps is not None and steps <= _MAX_HAND_STEPS)
        or solver.is_skipped
    ):
        return False
    if not solver.is_convex or solver.has_kinks:
        return True
    curvature = solver.curvature
    return curvature is not None and curvature.condition_number > _MAX_PLAIN_CONDITION_NUMBER


def search_method[Result: AnalyzedRun](
    prepared: PreparedProblem,
    solver: ReferenceSolver,
    budget: float,
    run_attempt: Callable[[PreparedProblem, ReferenceSolver, float, int | None], Result],
) -> tuple[ProblemChanges, Result | None]:
    """Return the first changes that succeed, else any that converge, and their run.

    If none does, return no changes, with the plain run unless it was cut short.
    `run_attempt(prepared, solver, budget, max_steps)` returns an open-ended run.
    """
    attempts: list[tuple[ProblemChanges, Result]] = []
    can_restart = not (solver.is_convex or prepared.problem.start)
    start_count = can_restart * (_MAX_NETWORK_STARTS if solver.is_network else _MAX_CURVE_STARTS)
    starts = islice(iter_alternative_starts(prepared, solver), start_count)
    _ = solver.result  # the work of the attempts excludes that of the search for the optimum
    # On many rows, a third of the budget would end with the first attempt.
    attempt_operations = MAX_STEPS * prepared.objective.gradient_operations
    meter = WorkMeter(min(max(budget / 3, 1.5 * attempt_operations), budget) / WORK_BUDGET)
    to_dict = prepared.model.layout.to_dict
    for start_changes in chain([{}], ({"start": to_dict(start)} for start in starts)):
        restarted = apply_changes(prepared, start_changes | UNSET_STOPPING_KEYS)
        candidates = iter_candidates(restarted, solver)
        if not (start_changes and is_plain_descent_slow(solver)):
            candidates = chain([Candidate({}, None)], candidates)
        for changes, max_steps in candidates:
            with meter.measure():
                result = run_attempt(apply_changes(restarted, changes), solver, budget, max_steps)
                attempts.append((start_changes | changes, result))
                stop_reason = result.analysis.run.stop_reason
                if stop_reason == "stopped" or _has_succeeded(result.analysis, solver):
                    return attempts[-1]
            if meter.is_exhausted or (can_restart and stop_reason == "until"):  # the wrong basin
                break
        if meter.is_exhausted:
            break
    stopped = (pair for pair in attempts if pair[1].analysis.run.stop_reason == "until")
    converged = (pair for pair in stopped if pair[1].analysis.outcome == "converged")
    plain_run = attempts[0][1].analysis.run
    is_full_length = plain_run.stop_reason == "steps" and plain_run.last_step > SHORT_RUN_STEPS
    return next(converged, attempts[0] if is_full_length else ({}, None))


def apply_changes(prepared: PreparedProblem, changes: ProblemChanges) -> PreparedProblem:
    """Return `prepared` with `changes`, which must keep its objective and its scaling."""
    prepared = replace(prepared, problem=update_problem(prepared.problem, changes))
    if "start" not in changes:
        return prepared
    start = initialize_parameters(prepared.problem, prepared.model, prepared.objective, None)
    return replace(
        prepared,
        initial_parameters=start.parameters,
        initialization_note=_NEW_START_NOTE,
        is_randomly_initialized=False,
    )


def _has_succeeded(analysis: RunAnalysis, solver: ReferenceSolver) -> bool:
    """Return whether other settings could end no better than `analysis`, as `solver` judges."""
    min_cost = solver.result.cost
    tolerance = 0.05 * abs(min_cost) + 1e-6 * abs(analysis.initial_cost - min_cost)
    is_near_min_cost = analysis.final_cost <= min_cost + tolerance
    if isinstance(solver.result, Optimum) and not is_near_min_cost:
        return False  # whatever the outcome, which may need a search for a local minimum
    if analysis.outcome == "converged":
        is_complete = (
            analysis.run.stop_reason == "until" or analysis.run.last_step > SHORT_RUN_STEPS
        )
        return is_complete and is_near_min_cost
    if isinstance(solver.result, Optimum):
        return False
    if solver.is_network and analysis.has_zero_infimum:
        return analysis.is_solved_by_network or analysis.final_cost < 0.01 * analysis.initial_cost
    return analysis.outcome != "stuck"
