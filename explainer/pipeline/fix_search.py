"""Searches for a fix for a run that did not converge, and verifies it with a trial run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Protocol

from explainer.diagnostics.causes import Cause, diagnose_cause
from explainer.diagnostics.fixes import (
    AUTO_METHOD,
    ProblemChanges,
    propose_fixes,
    propose_warm_starts,
)
from explainer.diagnostics.outcome import RunAnalysis
from explainer.errors import InputError
from explainer.numeric.work import WORK_BUDGET, WorkMeter
from explainer.problem.options import FIELDS
from explainer.problem.schema import Problem

_MAX_TRIALS = 5
_SEARCH_BUDGET_FRACTION = 1 / 4  # for all the trials together
_TRIAL_BUDGET = WORK_BUDGET // 8
# A trial chooses these keys automatically, and the chosen values become part of the fix.
UNSET_STOPPING_KEYS: ProblemChanges = {"steps": None, "epochs": None, "tolerance": None}


class AnalyzedRun(Protocol):
    """The attributes of a trial's result that the search reads."""

    @property
    def analysis(self) -> RunAnalysis: ...
    @property
    def automatic_settings(self) -> ProblemChanges: ...
    @property
    def resolved_problem(self) -> Problem: ...


@dataclass(frozen=True, eq=False)
class VerifiedFix[Result: AnalyzedRun]:
    """Changes to a problem, with the result of a trial run that applied them."""

    changes: ProblemChanges  # by problem key; None removes the key
    result: Result


class Diagnosis[Result: AnalyzedRun]:
    """The cause of an outcome, and the search for a fix through `rerun(changes, budget)`."""

    def __init__(
        self, analysis: RunAnalysis, rerun: Callable[[ProblemChanges, float], Result]
    ) -> None:
        self.analysis, self._rerun = analysis, rerun

    @cached_property
    def cause(self) -> Cause:
        return diagnose_cause(self.analysis)

    @property
    def fix_changes(self) -> ProblemChanges:
        """The changes of `verified_fix`, for `update_problem`; empty if there is no fix."""
        return self.verified_fix.changes if self.verified_fix else {}

    @cached_property
    def verified_fix(self) -> VerifiedFix[Result] | None:
        """The first fix that converges, or None.

        A model too large for the solver has no optimum to reach, so a lower cost suffices there.
        """
        if self.analysis.outcome == "converged":
            return None
        analysis = self.analysis
        _ = analysis.solver.result  # shared by the trials, so never counted as their work
        meter = WorkMeter(_SEARCH_BUDGET_FRACTION, analysis.prepared.objective.gradient_operations)
        for proposal in self._iter_proposals(meter):
            with meter.measure():
                if (fix := self._try_fix(proposal)) and self._is_verified(fix.result.analysis):
                    return fix
        return None

    def _iter_proposals(self, meter: WorkMeter) -> Iterator[ProblemChanges]:
        """Yield proposals until `meter` is exhausted, and then only the most reliable ones."""
        problem = self.analysis.prepared.problem
        current = {key: getattr(problem, key) for key in AUTO_METHOD}
        defaults = {key: FIELDS[key].default for key in AUTO_METHOD}
        tried: list[ProblemChanges] = []
        for proposal in islice(propose_fixes(self.analysis, self.cause), _MAX_TRIALS):
            settings = current | {
                key: defaults.get(key) if value is None else value
                for key, value in proposal.items()
            }
            is_first_auto_method = defaults.items() <= settings.items() and not any(
                defaults.items() <= earlier.items() for earlier in tried
            )
            if settings not in tried and (is_first_auto_method or not meter.is_exhausted):
                tried.append(settings)
                yield proposal
        warm_starts = list(propose_warm_starts(self.analysis))
        for proposal in warm_starts:
            if not meter.is_exhausted or proposal is warm_starts[-1]:
                yield proposal

    def _is_verified(self, candidate: RunAnalysis) -> bool:
        analysis = self.analysis
        is_worse = analysis.criterion and self._is_in_worse_basin(
            candidate, analysis.reference.cost
        )
        if is_worse and not candidate.is_solved_by_network:
            return False  # whatever the outcome, which may need a search for a local minimum
        if candidate.outcome == "converged":
            is_no_lower = candidate.final_cost >= analysis.final_cost
            return not (is_worse or (analysis.outcome == "stuck" and is_no_lower))
        if self._is_newly_solved(candidate):
            return True
        if not analysis.solver.is_skipped or candidate.outcome != "unfinished":
            return False
        has_failed = analysis.outcome in ("undefined", "diverged")
        return candidate.final_cost < (
            candidate.initial_cost if has_failed else analysis.final_cost / 2
        )

    def _is_newly_solved(self, candidate: RunAnalysis) -> bool:
        """Return whether only `candidate` is an array network that classifies every row."""
        return (
            candidate.prepared.model.has_arrays
            and candidate.outcome == "no-minimum"
            and candidate.is_solved_by_network
            and not self.analysis.is_solved_by_network
        )

    def _is_in_worse_basin(self, candidate: RunAnalysis, cost: float) -> bool:
        """Return whether `candidate` ends above `cost` on the same non-convex objective."""
        before, after = self.analysis.prepared.problem, candidate.prepared.problem
        is_same_cost = (before.model, before.cost) == (after.model, after.cost)
        is_same_objective = is_same_cost and not after.l2
        tolerance = 1e-3 * abs(cost) + 1e-6 * abs(candidate.initial_cost - candidate.final_cost)
        return (
            is_same_objective
            and not candidate.solver.is_convex
            and candidate.final_cost > cost + tolerance
        )

    def _try_fix(self, proposal: ProblemChanges) -> VerifiedFix[Result] | None:
        prepared = self.analysis.prepared
        current_scaling = {"scale": prepared.scaling.method}
        if proposal.get("start") == "random":
            proposal = proposal | prepared.shape_changes
        try:
            result = self._rerun(current_scaling | UNSET_STOPPING_KEYS | proposal, _TRIAL_BUDGET)
        except InputError:
            return None
        before, after = prepared.problem, result.resolved_problem
        keys = dict.fromkeys([*proposal, *result.automatic_settings, *UNSET_STOPPING_KEYS])
        changes = {key: getattr(after, key) for key in keys}
        changes = {key: value for key, value in changes.items() if value != getattr(before, key)}
        if changes.get("optimizer") == "auto":  # which is plain descent at an explicit rate
            changes["optimizer"] = "gd"
        # An explicit rate disables automatic scaling, so the fix must set `scale`. Newton's method
        # keeps the rate `auto`, which would enable that scaling, and a search for a start.
        is_newly_automatic = after.rate == "auto" and prepared.train is not None
        is_newly_automatic &= not isinstance(before.rate, str)
        if is_newly_automatic and after.start is None and not self.analysis.solver.is_convex:
            changes["start"] = "zeros"
        if before.scale == "auto" and (after.scale != "none" or is_newly_automatic):
            changes = {"scale": after.scale} | changes
        elif before.scale == "auto":
            changes.pop("scale", None)
        changes.pop("epochs", None)
        # It can also restore a start at zeros, so `start` stays unless the rate was explicit
        # before.
        is_default_start = "start" not in proposal and after.start == "random"
        if is_default_start and before.rate != "auto" and prepared.is_randomly_initialized:
            changes.pop("start", None)
        if "decay" in changes and not changes["decay"]:
            changes.pop("decay")
            changes |= {"decay": 0.0} if before.decay else {}
        return VerifiedFix(changes, result)
