"""Classifies the outcome of a finished run against the reference optimum."""

import math
from functools import cached_property
from typing import Literal

import numpy as np

from explainer.dataset.reparameterization import is_linear
from explainer.diagnostics.convergence import CONVERGENCE_TOLERANCE, ConvergenceCriterion
from explainer.diagnostics.newton_diagnosis import RestingPoint, find_resting_point
from explainer.diagnostics.separability import find_zero_infimum, is_separated_by_network
from explainer.diagnostics.stability import compute_rate_limit
from explainer.diagnostics.stopping import (
    compute_max_steps,
    count_updates_per_epoch,
    get_requested_steps,
)
from explainer.diagnostics.trend import Trend, compute_trend
from explainer.numeric.curvature import Curvature, compute_curvature, compute_max_stable_rate
from explainer.numeric.work import WORK_BUDGET
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.cost_structure import is_staircase
from explainer.solvers.reference_solver import NoOptimum, Optimum, ReferenceSolver
from explainer.solvers.stationary_points import is_on_plateau
from explainer.training.history import TrainingRun
lazy from explainer.diagnostics.domain_violations import DomainViolation, find_domain_violation

Outcome = Literal[
    "undefined",
    "diverged",
    "no-minimum",
    "converged",
    "stuck",
    "bouncing",
    "crawling",
    "unfinished",
]
FAILED_OUTCOMES = ("diverged", "undefined")  # the run has no usable final parameters

_PROXIMITY_TOLERANCE = 0.01  # a relative error of the parameters
_LONG_RUN_STEPS = 1000


class RunAnalysis:
    """The outcome of `run`, and the lazily computed measurements that determine it."""

    def __init__(
        self, prepared: PreparedProblem, run: TrainingRun, solver: ReferenceSolver
    ) -> None:
        self.prepared, self.run, self.solver = prepared, run, solver
        self.final_parameters = run.history.parameters[-1]
        self.final_cost = float(run.history.costs[-1])
        self.initial_cost = float(run.history.costs[0])
        self.is_batched = count_updates_per_epoch(prepared) > 1

    @cached_property
    def outcome(self) -> Outcome:
        if (
            self.criterion
            and math.isfinite(self.final_cost)
            and self.criterion.is_satisfied(self.final_parameters, CONVERGENCE_TOLERANCE)
        ):
            # An undefined gradient at the minimum is not a failure, but an unstable rate is.
            is_cost_defined = self.violation is None or self.violation.stage != "cost"
            is_piecewise_constant = is_staircase(self.prepared.model) and self.final_cost != 0
            if (
                is_cost_defined
                and not (self.is_unstable and self._has_cost_increased)
                and not is_piecewise_constant
            ):
                return "converged"
        if self.violation and self.violation.operation != "overflow":
            return "undefined"
        if (
            self.resting_point == "unsolvable"
            and self.final_cost > 1e3 * abs(self.initial_cost) > 0
        ):
            return "diverged"  # so far that the Hessian has rounded to 0
        if self.resting_point not in (None, "minimum"):
            return "stuck"
        if self._has_diverged():
            return "diverged"
        if self._has_no_minimum():
            return "no-minimum"
        if self.has_vanishing_gradient:
            return "stuck"
        if self._is_bouncing():
            return "bouncing"
        return "crawling" if self._is_crawling() else "unfinished"

    @cached_property
    def reference(self) -> Optimum | NoOptimum:
        """The reference solver's result, or the local result if the run is in another basin."""
        if self.is_solved_by_network and (
            infimum := find_zero_infimum(self.prepared, self.final_parameters)
        ):
            return infimum
        reference = self.solver.result
        if (
            self.solver.is_convex
            or not math.isfinite(self.final_cost)
            or self._is_near(reference, CONVERGENCE_TOLERANCE)
        ):
            return reference
        is_run_lower = (
            self.final_cost < reference.cost - 1e-9 * abs(reference.cost) and self.violation is None
        )
        cost_change = abs(self.initial_cost - self.final_cost)
        is_stalled = self.run.last_step and abs(self.trend.decrease_per_step) <= 1e-6 * cost_change
        has_stopped = self.run.stop_reason == "until" or self.resting_point == "minimum"
        # A network has many minima of one cost, and the solver may have found another of them.
        is_equally_low = abs(self.final_cost - reference.cost) <= 1e-9 * cost_change
        if not (is_run_lower or is_equally_low or is_stalled or has_stopped):
            return reference
        local_result = self.solver.find_nearby_minimum(self.final_parameters)
        if isinstance(local_result, NoOptimum):
            return local_result if is_run_lower else reference
        is_at_least_as_low = (
            local_result.cost <= reference.cost + 1e-9 * abs(reference.cost) + 1e-18 * cost_change
        )
        if isinstance(reference, Optimum) and is_at_least_as_low:
            return (
                local_result
                if is_run_lower or self._is_near(local_result, _PROXIMITY_TOLERANCE)
                else reference
            )
        is_isolated = local_result.is_unique and not self.solver.find_inactive_parameters(
            local_result.parameters
        )
        return (
            local_result
            if is_run_lower or (is_isolated and self._is_near(local_result, _PROXIMITY_TOLERANCE))
            else reference
        )

    @cached_property
    def resting_point(self) -> RestingPoint | None:
        """The kind of point at which Newton's method has stopped; None for other runs."""
        return find_resting_point(self.run)

    @cached_property
    def is_solved_by_network(self) -> bool:
        """Whether the model is a network that ends with every training row in the right class."""
        return self.run.stop_reason != "not-finite" and is_separated_by_network(
            self.prepared, self.final_parameters
        )

    @cached_property
    def criterion(self) -> ConvergenceCriterion | None:
        """The convergence test against `reference`, or None if there is no optimum."""
        return (
            ConvergenceCriterion(self.prepared, self.reference)
            if isinstance(self.reference, Optimum)
            else None
        )

    @cached_property
    def trend(self) -> Trend:
        return compute_trend(self.run)

    @cached_property
    def violation(self) -> DomainViolation | None:
        """The domain violation that ended the run, or None."""
        return (
            find_domain_violation(self.prepared, self.run)
            if self.run.stop_reason == "not-finite"
            else None
        )

    @cached_property
    def initial_curvature(self) -> Curvature | None:
        """The curvature at the initial parameters, or None if it is undefined or too expensive."""
        if not math.isfinite(self.initial_cost) or self.solver.is_skipped:
            return None
        return compute_curvature(self.prepared.objective, self.prepared.initial_parameters)

    @cached_property
    def stable_rate(self) -> float | None:
        """2/λmax at the initial parameters, or None if it is undefined."""
        if not math.isfinite(self.initial_cost):
            return None
        return compute_max_stable_rate(self.prepared.objective, self.prepared.initial_parameters)

    @property
    def rate_limit(self) -> float | None:
        """`stable_rate` adjusted for the run's algorithm, or None if it has no known limit."""
        return compute_rate_limit(self.run.config, self.stable_rate)

    @property
    def is_limit_exact(self) -> bool:
        """Whether every rate below `rate_limit` converges, and no rate above it does."""
        return self.solver.structure.is_quadratic and not (self.is_batched or self.run.config.decay)

    @property
    def is_optimum_undetermined(self) -> bool:
        """Whether the solver found no minimum, though the cost may have one."""
        if isinstance(self.reference, Optimum):
            return False
        is_proven = self.solver.is_convex or self.outcome == "no-minimum"
        return self.reference.reason == "unknown" or not (
            is_proven or self.reference.reason == "unbounded"
        )

    @property
    def optimality_gap(self) -> float:
        """The final cost minus the reference cost."""
        return self.final_cost - self.reference.cost

    @property
    def remaining_steps(self) -> float:
        """The steps to the optimum at the latest decrease per step; an optimistic estimate."""
        return (
            self.optimality_gap / self.trend.decrease_per_step
            if self.trend.decrease_per_step > 0
            else math.inf
        )

    @cached_property
    def has_vanishing_gradient(self) -> bool:
        """Whether the gradient is far smaller than convexity allows for `optimality_gap`."""
        if self.solver.is_convex and not self.prepared.model.is_nonsmooth:
            return False
        gradient = self.prepared.objective.compute_gradient(self.final_parameters)
        if not gradient.any():
            return True
        if self.solver.is_skipped:
            initial = self.prepared.objective.compute_gradient(self.prepared.initial_parameters)
            is_lower = self.final_cost < 1e-6 * self.initial_cost  # so it is near a perfect fit
            return not is_lower and bool(np.abs(gradient).max() < 1e-9 * np.abs(initial).max())
        distances = (
            np.abs(self.reference.parameters - self.final_parameters)
            if self.criterion
            else np.abs(self.final_parameters).clip(1)
        )
        is_stalled = (
            abs(self.trend.decrease_per_step) * min(self.run.last_step, _LONG_RUN_STEPS)
            <= 1e-3 * self.optimality_gap
        )
        if not (math.isfinite(self.optimality_gap) and is_stalled):
            return False
        return bool(np.abs(gradient) @ distances < 1e-4 * self.optimality_gap) or is_on_plateau(
            self.prepared.objective, self.final_parameters, self.optimality_gap
        )

    def _is_near(self, reference: Optimum | NoOptimum, tolerance: float) -> bool:
        if not isinstance(reference, Optimum):
            return False
        criterion = ConvergenceCriterion(self.prepared, reference)
        return criterion.is_satisfied(self.final_parameters, tolerance)

    @property
    def _has_cost_increased(self) -> bool:
        costs = self.run.history.costs
        return len(costs) > 1 and costs[-1] - costs[-2] > 1e-9 * abs(costs[-2])

    @property
    def _exact_rate_limit(self) -> float:
        """`rate_limit` for a full-batch quadratic cost; otherwise nan, which compares false."""
        return (
            self.solver.structure.is_quadratic and not self.is_batched and self.rate_limit
        ) or math.nan

    @property
    def is_unstable(self) -> bool:
        """Whether the final learning rate exceeds the exact stability limit."""
        final_rate = self.run.config.compute_learning_rate(self.run.last_step)
        return final_rate > self._exact_rate_limit * (1 + 1e-9)

    @property
    def _is_provably_convergent(self) -> bool:
        """Whether the rate is below the exact limit, so that oscillations are transient."""
        return self.criterion is not None and self.run.config.rate < 0.99 * self._exact_rate_limit

    def _has_diverged(self) -> bool:
        if self.violation is not None:
            is_decreasing = (
                self.trend.is_decreasing and self.final_cost < self.initial_cost
            ) or self._has_negative_infinite_cost()
            return not (is_decreasing and isinstance(self.reference, NoOptimum))
        is_growing = self.trend.is_growing and not (
            self._is_provably_convergent or self._is_in_two_cycle()
        )
        return is_growing or (self.is_unstable and self._has_cost_increased)

    def _is_in_two_cycle(self) -> bool:
        """Return whether the parameters alternate between two points."""
        if self.run.last_step < 3:
            return False
        second_previous, previous = (
            self.run.get_record(self.run.last_step - offset).parameters for offset in (2, 1)
        )
        return bool(
            np.abs(self.final_parameters - second_previous).max()
            < 1e-6 * np.abs(self.final_parameters - previous).max()
        )

    def _has_negative_infinite_cost(self) -> bool:
        return (
            self.violation is not None
            and self.prepared.objective.compute_cost(self.violation.parameters) == -math.inf
        )

    def _has_no_minimum(self) -> bool:
        if isinstance(self.reference, Optimum) or self.reference.reason == "unknown":
            return self.violation is not None
        if (
            self.solver.is_convex
            or self.reference.reason != "infimum-not-attained"
            or self.prepared.train is None
        ):
            return True
        if self.is_solved_by_network and self.reference.cost == 0:
            return True
        if self.prepared.classes and is_linear(self.prepared.model) and self.has_zero_infimum:
            return not self.has_vanishing_gradient
        # Another basin may have a minimum, so the run must be close to this infimum.
        return (
            self.optimality_gap <= 0.01 * (self.initial_cost - self.reference.cost)
            and not self.has_vanishing_gradient
        )

    @property
    def has_zero_infimum(self) -> bool:
        """Whether the reference cost is 0, relative to the initial cost."""
        return abs(self.reference.cost) < 1e-9 * abs(self.initial_cost)

    def _is_bouncing(self) -> bool:
        trend = self.trend
        if self.run.last_step == 1 and not self.is_batched:
            gradient_before, gradient_after = map(
                self.prepared.objective.compute_gradient, self.run.history.parameters
            )
            return bool(
                gradient_before @ gradient_after < 0 and self.final_cost >= self.initial_cost
            )
        config = self.run.config
        # Oscillations decay with the learning rate.
        is_decaying = (
            config.decay * self.run.last_step > 10 or config.optimizer.name == "exponential"
        )
        if not trend.is_oscillating or self._is_provably_convergent or is_decaying:
            return False
        if trend.is_decreasing:
            return self.remaining_steps > max(_LONG_RUN_STEPS, 10 * self.run.last_step)
        min_cost = self.reference.cost if self.criterion else float(self.run.history.costs.min())
        is_gap_shrinking = trend.late_mean - min_cost < 0.8 * (trend.early_mean - min_cost)
        if is_gap_shrinking and (
            self.run.config.optimizer.state or trend.late_max < self.initial_cost
        ):
            return False
        # Batch noise limits progress only if it is comparable to the optimality gap.
        return not self.is_batched or trend.late_range > 0.3 * (trend.late_mean - min_cost)

    def _has_exhausted_budget(self) -> bool:
        """Return whether a long open-ended run reached the step limit of the full work budget."""
        run = self.run
        if (
            run.stop_reason != "steps"
            or run.last_step < _LONG_RUN_STEPS
            or get_requested_steps(self.prepared) is not None
        ):
            return False
        return run.last_step >= compute_max_steps(
            self.prepared, run.config, self.solver, WORK_BUDGET
        )

    def _is_crawling(self) -> bool:
        if self.criterion is not None and not self.is_batched and self._has_exhausted_budget():
            return True
        if (
            self.criterion is None
            or self.run.last_step == 0
            or self.criterion.compute_error(self.final_parameters) < _PROXIMITY_TOLERANCE
        ):
            return False
        if self.run.stop_reason == "tolerance":
            return True
        is_flat = (
            self.trend.late_range < 0.1 * self.optimality_gap
            and self.trend.decrease_per_step > -1e-4 * self.optimality_gap
        )
        return is_flat and self.remaining_steps > max(_LONG_RUN_STEPS, self.run.last_step)
