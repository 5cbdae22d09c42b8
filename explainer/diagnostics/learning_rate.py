"""Automatic learning rate selection, from the Hessian or from short trial runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.diagnostics.convergence import STOP_TOLERANCE, ConvergenceCriterion
from explainer.diagnostics.stability import compute_rate_limit
from explainer.diagnostics.stopping import (
    count_affordable_steps,
    count_updates_per_epoch,
    get_requested_steps,
    round_down,
)
from explainer.numeric.curvature import Curvature, compute_curvature, compute_max_stable_rate
from explainer.numeric.objective import Objective
from explainer.numeric.work import WORK_BUDGET
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.reference_solver import Optimum, ReferenceSolver
from explainer.training.config import TrainingConfig
from explainer.training.history import run_training
from explainer.training.loop.stepper import Stepper

# The maximum fraction of the distance to the optimum per update, so that a run has steps to show.
_MAX_STEP_FRACTION = 0.35
_MIN_RUN_STEPS = 20
_LONG_RUN_STEPS = 500  # in a longer run, speed matters more than a monotonic path
_VERY_LONG_RUN_STEPS = 50_000
_TRIAL_BUDGET_FRACTION = 1 / 200  # of the run's work budget, for each trial
_MIN_TRIAL_STEPS = 12
_FINAL_TRIAL_FACTOR = 10  # the length of a final trial, relative to a short trial
_AVERAGING_STEPS = 6  # the cost of a noisy trial is averaged over this many final steps
_MAX_COST_GROWTH = 30  # relative to the initial cost
_COST_ROUNDING = 1e-14  # relative
_HIGH_MOMENTUM = 0.95  # β
_DECAY_CANDIDATES = (0.001, 0.01, 0.1)


@dataclass(frozen=True)
class LearningRateChoice:
    """A learning rate and decay, and how they were selected."""

    learning_rate: float
    decay: float
    source: Literal["given", "curvature", "trials", "zero-gradient"]
    # for an automatic decay
    decay_reason: Literal["nonsmooth", "batches", "optimizer"] | None = None
    curvature: Curvature | None = None

    @property
    def is_automatic(self) -> bool:
        return self.source != "given"


class _RateTrial(NamedTuple):
    """The result of a trial run. Tuple order ranks trials, the best first."""

    is_rejected: bool  # the cost increased or oscillated, or the run converged too soon
    convergence_step: float
    cost: float
    learning_rate: float
    decay: float


def choose_learning_rate(
    prepared: PreparedProblem,
    config: TrainingConfig,
    solver: ReferenceSolver,
    is_open_ended: bool,
    budget: float,
    is_replaceable: bool = False,
) -> LearningRateChoice:
    """Return the learning rate and decay for `config`, ignoring its `rate` and `steps`.

    `is_open_ended` means that the problem sets no step count. `budget` is the run's work budget.
    `is_replaceable` means that only a short run is of use on a cost with kinks.
    """
    tuner = _RateTuner(prepared, config, solver, budget)
    if tuner.is_plain_descent and solver.structure.is_quadratic and (curvature := tuner.curvature):
        return LearningRateChoice(
            _compute_rate_from_curvature(curvature), config.decay, "curvature", curvature=curvature
        )
    has_high_momentum = (config.algorithm.traits.momentum or 0) >= _HIGH_MOMENTUM
    if (
        has_high_momentum
        and is_open_ended
        and (curvature := tuner.curvature)
        and curvature.condition_number > _LONG_RUN_STEPS
    ):
        # With high momentum, oscillations decay too slowly for a short trial to measure.
        learning_rate = min(
            curvature.max_stable_rate,
            compute_max_stable_rate(prepared.objective, config.start) or math.inf,
        )
        return LearningRateChoice(
            round_down(learning_rate), config.decay, "curvature", curvature=curvature
        )
    if (max_rate := tuner.estimate_max_rate()) is None:
        curvature = (
            None if solver.is_skipped else compute_curvature(prepared.objective, config.start)
        )
        return LearningRateChoice(
            _compute_rate_from_curvature(curvature) if curvature else 0.1,
            config.decay,
            "zero-gradient",
        )
    # A decay serves to settle at an optimum, which a large model does not have.
    decay_reason = None if solver.is_skipped else _find_decay_reason(prepared, tuner, is_open_ended)
    decays: tuple[float, ...] = (config.decay,)
    if decay_reason is not None:
        decays = _DECAY_CANDIDATES if decay_reason == "nonsmooth" else (0.0, *_DECAY_CANDIDATES)
    is_provisional = is_replaceable or prepared.problem.steps == 0
    # Among a network's kinks, no decay converges reliably enough to repay long trials.
    is_short = prepared.model.is_nonsmooth and (
        solver.is_network or (is_provisional and (solver.has_kinks or not solver.is_convex))
    )
    best_trial = tuner.find_best_trial(max_rate, decays, is_short)
    return LearningRateChoice(
        best_trial.learning_rate,
        best_trial.decay,
        "trials",
        decay_reason if best_trial.decay else None,
    )


def _compute_rate_from_curvature(curvature: Curvature) -> float:
    """Return at most 1/λmax, which never overshoots, unless the run would then be long."""
    if curvature.estimate_step_count(1 / curvature.max_eigenvalue) < _LONG_RUN_STEPS:
        return round_down(
            min(1 / curvature.max_eigenvalue, _MAX_STEP_FRACTION / curvature.min_eigenvalue)
        )
    if curvature.min_eigenvalue < 0:
        return round_down(
            _MAX_STEP_FRACTION / max(curvature.max_eigenvalue, -curvature.min_eigenvalue)
        )
    return _compute_near_limit_rate(curvature)


def _compute_near_limit_rate(curvature: Curvature) -> float:
    """Return a rate just below 2/λmax, with two significant digits for a very long run."""
    step_count = curvature.estimate_step_count(curvature.max_stable_rate)
    mantissa_tenths = range(10, 100, 10 if step_count < _VERY_LONG_RUN_STEPS else 1)
    return round_down(
        0.95 * curvature.max_stable_rate, tuple(tenths / 10 for tenths in mantissa_tenths)
    )


def _find_decay_reason(
    prepared: PreparedProblem, tuner: _RateTuner, is_open_ended: bool
) -> Literal["nonsmooth", "batches", "optimizer"] | None:
    """Return why a constant learning rate would not converge, or None if no decay is needed."""
    if prepared.problem.decay is not None:
        return None
    if tuner.is_nonsmooth:
        return "nonsmooth"
    if not (is_open_ended and tuner.criterion):
        return None
    if count_updates_per_epoch(prepared) > 1:
        return "batches"
    return "optimizer" if tuner.config.algorithm.traits.needs_decay else None


def _iter_candidate_rates(max_rate: float, rate_count: int) -> Iterator[float]:
    """Yield `rate_count` rates of the series …, 1, 0.3, 0.1, 0.03, …, from `max_rate` down."""
    for _ in range(rate_count):
        yield (learning_rate := round_down(max_rate, (1, 3)))
        max_rate = 0.9 * learning_rate


class _RateTuner:
    """Ranks candidate learning rates by short trial runs."""

    def __init__(
        self,
        prepared: PreparedProblem,
        config: TrainingConfig,
        solver: ReferenceSolver,
        budget: float,
    ) -> None:
        self.objective, self.config = prepared.objective, replace(config, tolerance=None)
        self._is_large_model = solver.is_skipped
        self.initial_cost = self.objective.compute_cost(config.start)
        self.criterion = (
            ConvergenceCriterion(prepared, solver.result)
            if isinstance(solver.result, Optimum)
            else None
        )
        cost_scale = max(abs(self.initial_cost), abs(solver.result.cost) if self.criterion else 1)
        self._max_cost = self.initial_cost + _MAX_COST_GROWTH * cost_scale
        self.is_nonsmooth = (
            self.criterion.is_nonsmooth if self.criterion else prepared.model.is_nonsmooth
        )
        is_smooth_full_batch = count_updates_per_epoch(prepared) == 1 and not self.is_nonsmooth
        self.is_plain_descent = is_smooth_full_batch and config.algorithm.traits.is_plain_descent
        self.curvature = solver.curvature if is_smooth_full_batch else None
        self.max_trial_steps = count_affordable_steps(
            prepared.objective, config, budget * _TRIAL_BUDGET_FRACTION
        )
        self._min_trial_steps = _MIN_TRIAL_STEPS
        requested_steps = get_requested_steps(prepared)
        # If one trial would exceed a whole run's budget, it is no longer than the requested run.
        is_expensive = (
            count_affordable_steps(self.objective, config, WORK_BUDGET) < _MIN_TRIAL_STEPS
        )
        if is_expensive and requested_steps is not None:
            self._min_trial_steps = min(max(requested_steps, 1), _MIN_TRIAL_STEPS)

    def estimate_max_rate(self) -> float | None:
        """Return the largest learning rate to try, or None if the first update is 0 or infinite."""
        initial_parameters = self.config.start
        full_batch_config = replace(self.config, batch=None, rate=1.0, steps=0)
        first_record = run_training(self.objective, full_batch_config).get_record(0)
        first_update = first_record.next_parameters - initial_parameters
        step_norm = np.linalg.norm(first_update) or np.linalg.norm(first_record.gradient)
        if not 0 < step_norm < math.inf or not math.isfinite(self.initial_cost):
            return None
        distance = 0.1 * max(float(np.linalg.norm(initial_parameters)), 1.0)
        if self.criterion is not None:
            distance = (
                float(np.linalg.norm(self.criterion.optimum.parameters - initial_parameters))
                or distance
            )
        elif self.objective.row_count or self._is_large_model:
            distance *= 30
        max_rate = float(distance / step_norm)
        direction = first_update if first_update.any() else -first_record.gradient
        descending_rates = (
            learning_rate
            for learning_rate in _iter_candidate_rates(max_rate, 60)
            if self.objective.compute_cost(initial_parameters + learning_rate * direction)
            < self.initial_cost
        )
        descending_rate = next(descending_rates, None)
        max_cost_change = distance * np.linalg.norm(first_record.gradient)
        if descending_rate is None and max_cost_change < _COST_ROUNDING * abs(self.initial_cost):
            return None  # the gradient is rounding error
        max_rate = (descending_rate or max_rate / 100) * (3.5 if self.criterion else 1)
        limit = (
            compute_rate_limit(self.config, self.curvature.max_stable_rate)
            if self.curvature
            else None
        )
        return min(max_rate, 0.95 * limit) if limit else max_rate

    def find_best_trial(
        self, max_rate: float, decays: tuple[float, ...], is_short: bool
    ) -> _RateTrial:
        """Return the best trial: short trials pick a rate per decay, and long ones the decay."""
        max_steps = 300 if len(decays) == 1 or is_short else 2000
        step_count = int(np.clip(self.max_trial_steps, self._min_trial_steps, max_steps))
        finalists = [self._search_rates(max_rate, decay, step_count) for decay in decays]
        if min(finalists).convergence_step < math.inf or is_short:
            return min(finalists)
        if len(finalists) == 1:
            return min([*finalists, *self._try_larger_rates(finalists[0], step_count)])
        return min(
            self._run_trial(trial.learning_rate, trial.decay, _FINAL_TRIAL_FACTOR * step_count)
            for trial in finalists
        )

    def _try_larger_rates(self, best_trial: _RateTrial, step_count: int) -> list[_RateTrial]:
        """Return trials at 2 and 3 times the best rate, which shorten an ill-conditioned run."""
        if (
            not (self.is_plain_descent and self.curvature)
            or self.curvature.estimate_step_count(best_trial.learning_rate) < _VERY_LONG_RUN_STEPS
        ):
            return []
        rates = {
            min(
                _compute_near_limit_rate(self.curvature),
                float(f"{factor * best_trial.learning_rate:.1g}"),
            )
            for factor in (2, 3)
        }
        return [
            self._run_trial(learning_rate, best_trial.decay, step_count) for learning_rate in rates
        ]

    def _search_rates(self, max_rate: float, decay: float, step_count: int) -> _RateTrial:
        trials: list[_RateTrial] = []
        max_steps = math.inf
        for learning_rate in _iter_candidate_rates(max_rate, 16):
            trials.append(self._run_trial(learning_rate, decay, step_count, max_steps))
            if (best_trial := min(trials)).is_rejected:
                continue
            if best_trial in trials[: -1 if self.is_plain_descent else -2]:
                break
            max_steps = best_trial.convergence_step  # a slower trial cannot rank first
        return min(trials)

    def _run_trial(
        self, learning_rate: float, decay: float, step_count: int, max_steps: float = math.inf
    ) -> _RateTrial:
        costs: list[float] = []
        convergence_step = math.inf
        config = replace(self.config, rate=learning_rate, decay=decay)
        density = 12 if self.is_plain_descent else 4  # only its oscillations need close samples
        for step, parameters in _sample_trajectory(self.objective, config, step_count, density):
            costs.append(self.objective.compute_cost(parameters))
            # A decay can recover from any cost growth, but such a run is a poor default.
            if not -math.inf < costs[-1] < self._max_cost or step > max_steps:
                return _RateTrial(True, math.inf, math.inf, learning_rate, decay)
            if self.criterion and self.criterion.is_satisfied(parameters, STOP_TOLERANCE):
                convergence_step = step
                break
        cost_changes = np.diff([self.initial_cost, *costs])
        is_oscillating = self.is_plain_descent and bool(
            (cost_changes > 1e-12 * np.abs(costs).max()).any()
        )
        is_noise_free = self.is_plain_descent or convergence_step < math.inf
        cost = float(np.mean(costs[-1 if is_noise_free else -_AVERAGING_STEPS :]))
        is_rejected = (
            cost >= self.initial_cost
            or is_oscillating
            or convergence_step < min(_MIN_RUN_STEPS, step_count)
        )
        return _RateTrial(is_rejected, convergence_step, cost, learning_rate, decay)


def _sample_trajectory(
    objective: Objective, config: TrainingConfig, step_count: int, density: int
) -> Iterator[tuple[int, FloatArray]]:
    """Yield (step, parameters) at intervals of step/`density`, and at the last steps."""
    stepper = Stepper(objective, config)
    checkpoint = stepper.initial_checkpoint
    while (step := checkpoint.step) < step_count:
        checkpoint = stepper.advance(
            checkpoint, max(step + 1, min(step + step // density, step_count - _AVERAGING_STEPS))
        )
        yield checkpoint.step, checkpoint.values[0]
