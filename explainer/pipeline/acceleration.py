"""Settings that make gradient descent converge where plain descent is too slow or stalls."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.diagnostics.fixes import ProblemChanges
from explainer.diagnostics.stopping import round_down
from explainer.numeric.linalg import compute_gram
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.reference_solver import Optimum, ReferenceSolver

SHORT_RUN_STEPS = 1000  # plain descent gets these even if it is expected to fail
MAX_STEPS = 20_000  # of a run that other settings could replace
_MAX_CONDITION_NUMBER = 100  # without momentum
_MAX_TUNED_CONDITION_NUMBER = 2e6  # more momentum than suits this would not settle in time
_MIN_MULTIPLIER_GAIN = 5  # the factor by which multipliers must lower the condition number
_LOG_ERROR_REDUCTION = 20  # from a distant start to `STOP_TOLERANCE`
_RATE_DIVISORS = (1, 5, 30)
_DECAY_FACTORS = (0.99, 0.998, 0.9995)  # β of the optimizer `exponential`


class Candidate(NamedTuple):
    """Changes to a problem, and the number of updates after which they count as failed."""

    changes: ProblemChanges
    max_steps: int | None  # None for plain descent, whose limit depends on its rate


def is_plain_descent_slow(solver: ReferenceSolver, learning_rate: float = math.inf) -> bool:
    """Return whether plain descent is predicted to need very many updates near the optimum."""
    if _has_absolute_errors(solver):
        return True
    if (curvature := solver.curvature) is None or _has_arbitrary_optimum(solver):
        return False
    learning_rate = min(learning_rate, curvature.max_stable_rate)
    return curvature.estimate_step_count(learning_rate) > MAX_STEPS / 2


def iter_candidates(prepared: PreparedProblem, solver: ReferenceSolver) -> Iterator[Candidate]:
    """Yield settings that may reach the optimum of `solver` from the start of `prepared`."""
    if not isinstance(optimum := solver.result, Optimum):
        return
    if _has_arbitrary_optimum(solver):
        yield Candidate({"optimizer": "momentum"}, MAX_STEPS)
        return
    points = optimum.parameters, prepared.initial_parameters
    with np.errstate(all="ignore"):
        hessian, initial_hessian = (_compute_hessian(solver, point) for point in points)
    if not (np.isfinite(hessian.sum() + initial_hessian.sum()) and hessian.diagonal().max() > 0):
        return

    # A weight that `l1` holds at 0 no longer moves, so its curvature cannot slow the run.
    is_free = (optimum.parameters != 0) | (prepared.model.l1_penalty is None)
    null_dimension = optimum.null_space.shape[1]
    if null_dimension >= is_free.sum():
        return

    def compute_condition_number(multipliers: FloatArray) -> float:
        max_eigenvalue = _compute_eigenvalues(hessian, multipliers)[-1]
        eigenvalues = _compute_eigenvalues(hessian[np.ix_(is_free, is_free)], multipliers[is_free])
        return float(max_eigenvalue / max(eigenvalues[null_dimension], 1e-16 * max_eigenvalue))

    # A classifier's cost is sharpest at the start, before its predictions are confident.
    curvatures = np.maximum(hessian.diagonal(), solver.is_convex * initial_hessian.diagonal())
    multipliers = np.array([float(f"{1 / h:.1g}") if h > 1e-300 else 1 for h in curvatures])
    changes: ProblemChanges = {"multipliers": prepared.model.layout.to_dict(multipliers)}
    ones = np.ones(len(multipliers))
    gain = compute_condition_number(ones) / compute_condition_number(multipliers)
    # The units of a network can swap roles, so its Hessian gives no per-parameter scale.
    if gain < _MIN_MULTIPLIER_GAIN or (solver.is_network and gain < _MAX_CONDITION_NUMBER):
        changes, multipliers = {}, ones
    max_eigenvalue = float(_compute_eigenvalues(hessian, multipliers)[-1])
    if _has_absolute_errors(solver):
        candidates = _iter_decaying_rates(prepared, optimum, multipliers)
    else:
        initial_eigenvalue = float(np.abs(_compute_eigenvalues(initial_hessian, multipliers)).max())
        candidates = _iter_momentum_rates(
            (1 + solver.is_network) / max(max_eigenvalue, initial_eigenvalue),
            max_eigenvalue
            / min(compute_condition_number(multipliers), _MAX_TUNED_CONDITION_NUMBER),
            solver.is_network,
        )
    yield from (Candidate(changes | other_changes, steps) for other_changes, steps in candidates)


def _has_arbitrary_optimum(solver: ReferenceSolver) -> bool:
    """Return whether a network has a continuum of minima, so that one's Hessian predicts little."""
    return solver.is_network and isinstance(solver.result, Optimum) and not solver.result.is_unique


def _has_absolute_errors(solver: ReferenceSolver) -> bool:
    return solver.has_kinks and solver.objective.model.has_nonsmooth_loss


def _compute_hessian(solver: ReferenceSolver, parameters: FloatArray) -> FloatArray:
    """Return the Hessian. An absolute error has none, so it counts as a squared error."""
    hessian = solver.objective.compute_hessian(parameters)
    if not _has_absolute_errors(solver):
        return hessian
    return compute_gram(solver.terms.compute_jacobian(parameters).T, np.abs(solver.terms.weights))


def _compute_eigenvalues(hessian: FloatArray, multipliers: FloatArray) -> FloatArray:
    """Return the eigenvalues that decide convergence when the rate has `multipliers`."""
    scales = np.sqrt(multipliers)
    return np.linalg.eigvalsh(hessian * scales * scales[:, None])


def _iter_momentum_rates(
    max_rate: float, min_eigenvalue: float, is_network: bool
) -> Iterator[Candidate]:
    """Yield falling rates, each with momentum if it would need many updates without."""
    for divisor in _RATE_DIVISORS[: 1 if is_network else None]:
        rate = round_down(min(max_rate, 0.35 / min_eigenvalue) / divisor)
        contraction, momentum = rate * min_eigenvalue, {}  # of the error, in each update
        if contraction < 1 / _MAX_CONDITION_NUMBER or is_network:
            # 1 − β = 2√(αλmin) damps the flattest direction critically. With that much momentum, a
            # network would overshoot into saturation.
            damping = 2 * math.sqrt(contraction)
            damping = round_down(min(max(damping, 0.02 * is_network), 0.1))
            contraction = min(damping / 2, contraction / damping)
            momentum = {"optimizer": "momentum", "beta": round(1 - damping, 12)}
        if (step_count := _LOG_ERROR_REDUCTION / contraction) < 3 * MAX_STEPS:
            yield Candidate(momentum | {"rate": rate}, min(int(3 * step_count) + 1000, MAX_STEPS))


def _iter_decaying_rates(
    prepared: PreparedProblem, optimum: Optimum, multipliers: FloatArray
) -> Iterator[Candidate]:
    """Yield exponential decays, which gain digits at a steady pace on a cost with kinks."""
    start, scales = prepared.initial_parameters, np.sqrt(multipliers)
    distance = np.linalg.norm((optimum.parameters - start) / scales)
    gradient_norm = np.linalg.norm(prepared.objective.compute_gradient(start) * scales)
    if not (distance > 0 and 0 < gradient_norm < math.inf):
        return
    rate = round_down(float(0.2 * distance / gradient_norm))
    for beta in _DECAY_FACTORS:
        changes = {"optimizer": "exponential", "beta": beta, "rate": rate}
        yield Candidate(changes, min(round(_LOG_ERROR_REDUCTION / (1 - beta)), MAX_STEPS))
