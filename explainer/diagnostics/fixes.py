"""Candidate changes to a problem whose run did not converge, in order of priority."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.reparameterization import is_linear
from explainer.dataset.scaling_selection import choose_scaling
from explainer.diagnostics.causes import Cause
from explainer.diagnostics.outcome import RunAnalysis
from explainer.diagnostics.stopping import get_requested_steps
from explainer.problem.options import update_problem
from explainer.solvers.cost_structure import is_staircase
from explainer.solvers.local_solver import MAX_SMALL_PARAMETERS
from explainer.solvers.reference_solver import NoOptimum

ProblemChanges = dict[str, Any]

_AUTO_RATE: ProblemChanges = {"rate": "auto", "decay": None}
AUTO_METHOD: ProblemChanges = _AUTO_RATE | dict.fromkeys(("optimizer", "beta", "multipliers"))


def propose_fixes(analysis: RunAnalysis, cause: Cause) -> Iterator[ProblemChanges]:
    """Yield candidate fixes for `cause`, the smallest change first."""
    problem, config = analysis.prepared.problem, analysis.run.config
    if cause in ("bad-row", "one-class", "absent-class", "staircase"):
        return
    if analysis.solver.is_skipped and analysis.outcome in ("unfinished", "no-minimum"):
        return  # with no optimum, a trial could verify nothing
    if cause == "separable":
        # A strong penalty would shrink the weights of a network to 0.
        l2 = 1.0 if is_linear(analysis.prepared.model) else 0.001
        is_solved = analysis.is_solved_by_network and analysis.prepared.model.has_arrays
        if is_solved and analysis.prepared.model.is_nonsmooth:
            return  # a penalty puts the minimum on a kink, where descent does not converge
        yield {"l2": l2}
        if is_solved:
            return  # another start cannot improve on a perfect classifier
        yield from ({"l2": l2} | _AUTO_RATE, {"l2": l2 / 100} | _AUTO_RATE)
    if analysis.violation and analysis.violation.stage == "update" and not problem.eps:
        yield {"eps": 1e-8}
    if cause == "not-probabilities" and analysis.prepared.model.preset == "linear":
        yield {"model": "logistic"} | _AUTO_RATE
    if cause == "uphill":
        yield {"optimizer": "gd"}
    if config.algorithm.traits.uses_hessian and problem.rate != "auto" and cause != "too-few-steps":
        yield _AUTO_RATE  # which damps Newton's method
    if cause == "labels":
        yield {"cost": "log-loss"} | _AUTO_RATE
    if (
        isinstance(analysis.reference, NoOptimum)
        and analysis.solver.is_convex
        and not analysis.solver.is_skipped
        and cause != "bad-start"
    ):
        return
    full_batch = {"batch": analysis.prepared.objective.row_count} | _AUTO_RATE
    if cause == "short-batch":
        yield from ({"shuffle": True} | _AUTO_RATE, full_batch)
    if cause in ("nonsmooth", "constant-step-size") and not config.decay:
        yield {"rate": config.rate, "decay": 0.01}
    if analysis.outcome == "no-minimum" and analysis.solver.is_network and _is_large(analysis):
        return  # from any start, one of its many units saturates
    if analysis.outcome in ("stuck", "no-minimum") or cause in ("bad-start", "symmetry"):
        yield from _propose_restarts(analysis)
        return
    scaling = _propose_scaling(analysis)
    if scaling and cause == "ill-conditioned":
        yield scaling | _AUTO_RATE
    if analysis.run.stop_reason in ("tolerance", "stopped") or (
        analysis.outcome == "unfinished" and get_requested_steps(analysis.prepared) is not None
    ):
        yield {}
    if problem.rate != "auto" or problem.decay is not None:
        yield _AUTO_RATE
    if scaling and cause != "ill-conditioned":
        yield scaling | _AUTO_RATE
    if analysis.is_batched:
        yield scaling | full_batch
    if problem.optimizer != "auto" or problem.multipliers:
        yield scaling | AUTO_METHOD
    if analysis.outcome == "undefined":
        yield from _propose_restarts(analysis)
    elif analysis.criterion:
        if problem.scale == "none" or analysis.prepared.train is None:
            yield AUTO_METHOD
        if problem.start and not analysis.solver.is_convex:
            yield {"start": "random"} | AUTO_METHOD
        if not (analysis.criterion.is_nonsmooth or analysis.is_batched or problem.l1):
            yield AUTO_METHOD | {"optimizer": "newton"}


def _is_large(analysis: RunAnalysis) -> bool:
    return len(analysis.final_parameters) > MAX_SMALL_PARAMETERS


def _propose_restarts(analysis: RunAnalysis) -> Iterator[ProblemChanges]:
    problem = analysis.prepared.problem
    # The seed also selects a random test set, which must not change.
    can_reseed = not isinstance(problem.test, float)
    first_seed = problem.seed + (can_reseed and analysis.prepared.is_randomly_initialized)
    yield {"start": "random", "seed": first_seed}
    if scaling := _propose_scaling(analysis):
        yield scaling | {"start": "random", "seed": first_seed} | _AUTO_RATE
    seeds = range(first_seed + (problem.rate == "auto"), first_seed + 1 + can_reseed)
    yield from ({"start": "random", "seed": seed} | _AUTO_RATE for seed in seeds)


def propose_warm_starts(analysis: RunAnalysis) -> Iterator[ProblemChanges]:
    """Yield starts at the optimum rounded to more and more digits, as a last resort."""
    if analysis.criterion is None or is_staircase(analysis.prepared.model):
        return
    prepared, optimum = analysis.prepared, analysis.criterion.optimum
    full_batch = {"batch": prepared.objective.row_count} if analysis.is_batched else {}
    # Each trial on a large or nonsmooth network repeats a slow search, and rounding rarely keeps
    # it at a minimum.
    is_slow = _is_large(analysis) or analysis.solver.has_kinks
    for digits in (8,) if analysis.solver.is_network and is_slow else (2, 4, 8):
        start = prepared.model.layout.to_dict(round_significant(optimum.parameters, digits))
        yield {"start": start} | AUTO_METHOD | full_batch


def round_significant(values: FloatArray, digits: int) -> FloatArray:
    """Return `values`, each rounded to `digits` significant digits."""
    return np.reshape([float(f"{value:.{digits}g}") for value in values.flat], values.shape)


def _propose_scaling(analysis: RunAnalysis) -> ProblemChanges:
    """Return the scaling that `auto` would choose without constraints, or {} if it is in use."""
    prepared = analysis.prepared
    if prepared.train is None or prepared.scaling.method.startswith("zscore"):
        return {}
    auto_problem = update_problem(
        prepared.problem, {"scale": "auto", "rate": "auto", "start": None}
    )
    method = choose_scaling(auto_problem, prepared.model, prepared.train).method
    return {} if method in ("none", prepared.scaling.method) else {"scale": method}
