"""Stopping rules for open-ended runs, which have no `steps` or `epochs`."""

import math

import numpy as np

from explainer.array_types import FloatArray
from explainer.diagnostics.convergence import STOP_TOLERANCE, ConvergenceCriterion
from explainer.diagnostics.separability import find_zero_infimum, is_separated_by_network
from explainer.numeric.objective import Objective
from explainer.numeric.work import WORK_BUDGET, WorkMeter
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.reference_solver import NoOptimum, Optimum, ReferenceSolver
from explainer.solvers.stationary_points import is_on_plateau
from explainer.training.config import LINE_SEARCHES, TrainingConfig
from explainer.training.loop.stepper import Stepper

_MIN_STEP_CAP, _MAX_STEP_CAP = 200, 2_000_000
_MAX_CRAWLING_STEPS = 100_000  # for a run that is predicted not to converge
_MAX_NEWTON_STEPS = 500
_NEWTON_STEPS_WITHOUT_MINIMUM = 20  # after many more, a sigmoid's Hessian is rounding error
_KINK_SEARCH_FACTOR = 8  # a line search needs this many times its usual trials at a kink
_LONG_RUN_STEPS = 30_000
_MIN_PLATEAU_STEPS = 30_000  # a network can escape a plateau after many steps
_MIN_REPLACEABLE_STEPS = 512  # after these, another start is faster than waiting on a plateau
_SETTLING_TIME_CONSTANTS = 10  # each of 1/(1 − β) updates
_MAX_LOCAL_SOLVES = 4  # searches for a minimum other than the reference optimum
_LOCAL_SOLVES_BUDGET_FRACTION = 1 / 30
_SOLVED_COST_RATIO = 0.01  # of the initial cost
_MIN_STALL_EPOCHS = 256  # before a run can be stopped as stalled


def round_down(value: float, mantissas: tuple[float, ...] = (1, 2, 3, 5)) -> float:
    """Return the largest number not above `value` with a mantissa in `mantissas`, as in 5e-7."""
    mantissa, exponent = f"{min(max(value, 1e-300), 1e300):.9e}".split("e")
    return float(
        f"{max(candidate for candidate in mantissas if candidate <= float(mantissa))}e{exponent}"
    )


def count_updates_per_epoch(prepared: PreparedProblem) -> int:
    """Return the number of batches in the training set, which is 1 without `batch`."""
    batch_size, row_count = prepared.problem.batch, prepared.objective.row_count
    return math.ceil(row_count / batch_size) if batch_size and row_count else 1


def get_requested_steps(prepared: PreparedProblem) -> int | None:
    """Return the step count that `steps` or `epochs` requests, or None if neither is set."""
    problem = prepared.problem
    return (
        problem.steps
        if problem.epochs is None
        else problem.epochs * count_updates_per_epoch(prepared)
    )


def count_affordable_steps(objective: Objective, config: TrainingConfig, budget: float) -> float:
    """Return the number of updates that fit in `budget` operations."""
    return budget / Stepper(objective, config).step_operations


def compute_max_steps(
    prepared: PreparedProblem, config: TrainingConfig, solver: ReferenceSolver, budget: float
) -> int:
    """Return the step limit of an open-ended run, within about `budget` operations."""
    max_steps = _MAX_STEP_CAP
    if isinstance(solver.result, NoOptimum):
        max_steps = 100 if solver.result.reason in ("unbounded", "edge") else 20_000
        if solver.result.reason == "infimum-not-attained" and solver.is_convex:
            max_steps = 1000
        if solver.is_skipped and not (prepared.classes or prepared.model.classes):
            max_steps = 5000  # nothing but this limit would end the run
        if count_updates_per_epoch(prepared) > 1 and solver.result.reason == "unknown":
            max_steps = _MAX_STEP_CAP
    if config.algorithm.traits.uses_hessian and config.rate == 1 and not config.batch:
        max_steps = (
            _MAX_NEWTON_STEPS if max_steps == _MAX_STEP_CAP else _NEWTON_STEPS_WITHOUT_MINIMUM
        )
    steps = count_affordable_steps(prepared.objective, config, budget)
    if config.line_search:
        steps /= _estimate_search_factor(prepared, config)
    steps = max(steps, _MIN_STEP_CAP * budget / WORK_BUDGET)
    is_batched = count_updates_per_epoch(prepared) > 1
    is_predictable = not (is_batched or config.decay or prepared.model.is_nonsmooth)
    required_steps = _estimate_required_steps(config, solver) if is_predictable else 0
    # A run that can converge gets more steps, and one that cannot gets fewer.
    if steps / 2 < required_steps < 4 * steps:
        steps *= 3
    elif required_steps > 30 * steps:
        steps /= 5
    if required_steps > 4 * steps:
        steps = min(steps, _MAX_CRAWLING_STEPS)
    return min(int(round_down(steps, (1, 2, 5))), max_steps // 4 if is_batched else max_steps)


def _estimate_search_factor(prepared: PreparedProblem, config: TrainingConfig) -> float:
    """Return the divisor of the step limit for a line search that needs unusually many trials."""
    stepper = Stepper(prepared.objective, config)
    _, iteration = stepper.compute_iteration(stepper.initial_checkpoint)
    trial_count = sum(stage.name == "trial" for stage in iteration.stages)
    allowed_count = 3 * LINE_SEARCHES[str(config.line_search)].typical_trial_count
    return max(trial_count / allowed_count, _KINK_SEARCH_FACTOR * prepared.model.is_nonsmooth, 1)


def _estimate_required_steps(config: TrainingConfig, solver: ReferenceSolver) -> float:
    """Return the steps that the curvature at the optimum predicts, or 0 if it predicts none."""
    traits = config.algorithm.traits
    if not (traits.is_plain_descent or traits.momentum is not None) or not solver.curvature:
        return 0
    if traits.momentum is None:
        return solver.curvature.estimate_step_count(config.rate)
    damping = 1 - traits.momentum
    oscillation_steps = -2 * math.log(STOP_TOLERANCE) / damping if damping > 0 else math.inf
    return max(damping * solver.curvature.estimate_step_count(config.rate), oscillation_steps)


class StoppingCriterion:
    """A callback that returns True when an open-ended run has converged or stalled."""

    def __init__(
        self, prepared: PreparedProblem, solver: ReferenceSolver, is_replaceable: bool = False
    ) -> None:
        self.prepared, self.solver = prepared, solver
        self._is_replaceable = is_replaceable  # by a run from another start
        self.criterion = (
            ConvergenceCriterion(prepared, solver.result)
            if isinstance(solver.result, Optimum)
            else None
        )
        # With high momentum the cost rises for long stretches, which is no stall.
        problem = prepared.problem
        is_momentum = problem.optimizer in ("momentum", "nesterov")
        self._settling_steps = is_momentum * _SETTLING_TIME_CONSTANTS / (1 - problem.beta)
        self._remaining_local_solves = _MAX_LOCAL_SOLVES
        self._solve_meter = WorkMeter(
            _LOCAL_SOLVES_BUDGET_FRACTION, prepared.objective.gradient_operations
        )
        self._recent_parameters: list[FloatArray] = []
        # Progress is checked each time that the step count doubles.
        self._next_check_step, self._window_costs = 16, [math.inf]
        self._previous_cost_range = (math.inf, math.inf)

    def __call__(self, step: int, parameters: FloatArray) -> bool:
        self._recent_parameters = [*self._recent_parameters[-2:], parameters]
        if (step and self._has_converged(step, parameters)) or self._is_fixed_point():
            return True
        self._window_costs.append(self.prepared.objective.compute_cost(parameters))
        if step < self._next_check_step:
            return False
        if self._is_solved(parameters):
            return True
        min_cost, max_cost = min(self._window_costs[1:]), max(self._window_costs[1:])
        is_stalled = (
            min_cost >= self._previous_cost_range[0] and max_cost >= self._previous_cost_range[1]
        )
        if max_cost - min_cost <= 1e-4 * abs(min_cost) or self._is_negligible(min_cost):
            self._switch_to_nearby_minimum(parameters)
        if self._is_stalled_on_plateau(step, parameters, min_cost, max_cost - min_cost):
            return True
        self._next_check_step, self._window_costs = 2 * step, [math.inf]
        self._previous_cost_range = (min_cost, max_cost)
        min_steps = _MIN_STALL_EPOCHS * count_updates_per_epoch(self.prepared)
        return is_stalled and step >= max(min_steps, self._settling_steps)

    def _has_converged(self, step: int, parameters: FloatArray) -> bool:
        """Return whether `parameters` match the optimum.

        With a decaying rate each digit takes ten times the steps, so a long nonsmooth run needs one
        digit less.
        """
        is_relaxed = self.criterion and step > _LONG_RUN_STEPS and self.criterion.is_nonsmooth
        return bool(
            self.criterion
            and self.criterion.is_satisfied(
                parameters, 10 * STOP_TOLERANCE if is_relaxed else STOP_TOLERANCE
            )
        )

    def _is_solved(self, parameters: FloatArray) -> bool:
        """Return whether an array network is sure of every row's class, and has no minimum."""
        prepared = self.prepared
        if not prepared.model.has_arrays:
            return False
        initial_cost = prepared.objective.compute_cost(prepared.initial_parameters)
        return (
            self._window_costs[-1] < _SOLVED_COST_RATIO * initial_cost
            and is_separated_by_network(prepared, parameters)
            and find_zero_infimum(prepared, parameters) is not None
        )

    def _is_fixed_point(self) -> bool:
        """Return whether the parameters are constant and no other batch can change them."""
        first, *later = self._recent_parameters
        is_unchanged = len(later) == 2 and all(
            np.array_equal(first, parameters) for parameters in later
        )
        return is_unchanged and (
            not self.prepared.problem.batch
            or not self.prepared.objective.compute_gradient(first).any()
        )

    def _is_stalled_on_plateau(
        self, step: int, parameters: FloatArray, cost: float, decrease: float
    ) -> bool:
        """Return whether the run is on a plateau; `decrease` is since the last check."""
        gap = cost - self.solver.result.cost
        if self.solver.is_convex or self.solver.is_skipped or not decrease < 1e-2 * gap:
            return False
        if (
            self._is_replaceable
            and step >= max(_MIN_REPLACEABLE_STEPS, self._settling_steps)
            and gap > 0.5 * abs(cost)
        ):
            return True
        return step >= _MIN_PLATEAU_STEPS and is_on_plateau(
            self.prepared.objective, parameters, gap
        )

    def _is_negligible(self, cost: float) -> bool:
        return (
            0
            <= cost
            < 1e-9 * self.prepared.objective.compute_cost(self.prepared.initial_parameters)
        )

    def _switch_to_nearby_minimum(self, parameters: FloatArray) -> None:
        """Switch to the minimum nearest `parameters`, which may be in another basin."""
        if (
            self.solver.is_convex
            or (self.criterion and self.criterion.compute_error(parameters) < 1e-3)
            or not self._remaining_local_solves
            or self._solve_meter.is_exhausted
        ):
            return
        self._remaining_local_solves -= 1
        with self._solve_meter.measure():
            local_result = self.solver.find_nearby_minimum(parameters)
        if isinstance(local_result, Optimum):
            self.criterion = ConvergenceCriterion(self.prepared, local_result)
