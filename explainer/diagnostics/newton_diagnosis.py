"""Diagnosis of a run of Newton's method from its Hessian, and notes on the run's algorithm."""

from typing import Literal

import numpy as np

from explainer.symbolic.model.definition import Model
from explainer.training.algorithms.linear_solver import solve_system
from explainer.training.algorithms.newton import find_newton_system
from explainer.training.algorithms.newton_equations import NewtonSystem
from explainer.training.history import TrainingRun

RestingPoint = Literal["minimum", "maximum", "saddle", "unsolvable"]

_MAX_INSPECTED_STEPS = 30
_REST_TOLERANCE = 1e-7  # of a move, relative to the parameters
_RESTING_NOTES = {
    "maximum": "Newton's method has reached a maximum: the gradient is 0, and every eigenvalue of "
    "the Hessian is negative.",
    "saddle": "Newton's method has reached a saddle point: the gradient is 0, but the Hessian has "
    "a negative eigenvalue, so the cost falls in some direction.",
}
_SUBGRADIENT_NOTE = (
    "This optimizer follows the penalty's sign(w), so weights come near 0 without reaching it. "
    "--optimizer gd applies the soft threshold, which makes them exactly 0."
)


def get_newton_system(run: TrainingRun, step: int) -> NewtonSystem | None:
    """Return the equations that the update from `step` solves, or None for another algorithm."""
    uses_hessian = run.config.algorithm.traits.uses_hessian
    return find_newton_system(run.get_record(step).stages) if uses_hessian else None


def find_resting_point(run: TrainingRun) -> RestingPoint | None:
    """Return the kind of point at which Newton's method has stopped moving, or None."""
    system = get_newton_system(run, run.last_step)
    if system is None or run.stop_reason == "not-finite" or system.definiteness == "not-finite":
        return None
    parameters, move = run.history.parameters[-1], solve_system(system.hessian, system.gradient)
    if not abs(move).max() <= _REST_TOLERANCE * np.abs([parameters, run.config.start]).max():
        return None
    if not system.is_solvable:
        return None if system.is_damped else "unsolvable"
    if system.has_negative_curvature:
        return "maximum" if system.definiteness == "negative" else "saddle"
    return "minimum" if system.definiteness == "positive" else None


def build_algorithm_notes(run: TrainingRun, model: Model, has_converged: bool) -> list[str]:
    """Return the notes on a Hessian that is not positive definite, or on `l1` without gd."""
    traits = run.config.algorithm.traits
    if not traits.uses_hessian:
        return [_SUBGRADIENT_NOTE] if model.l1_penalty and not traits.is_proximal else []
    notes: dict[str, str] = {}
    for step in range(min(max(run.last_step, 1), _MAX_INSPECTED_STEPS)):
        if (system := get_newton_system(run, step)) and system.definiteness != "positive":
            notes.setdefault(system.definiteness, _describe_system(system, step))
    if not has_converged and (note := _RESTING_NOTES.get(find_resting_point(run) or "")):
        notes["rest"] = note
    return list(notes.values())


def _describe_system(system: NewtonSystem, step: int) -> str:
    if system.definiteness == "not-finite":
        return f"At step {step} the Hessian has an entry with no finite value."
    finding = {
        "singular": "singular, so it has no inverse",
        "indefinite": "indefinite, so the fitted parabola has a saddle point and no minimum",
        "negative": "negative definite, so the fitted parabola has a maximum and no minimum",
    }[system.definiteness]
    if system.damping:
        action = f"The update is damped: {system.damping:g} is added to the diagonal."
    elif system.definiteness != "singular":
        action = "The update heads for that point. --rate auto would damp it."
    elif system.is_solvable:
        action = "Many moves solve Newton's equations, and the update takes the shortest."
    else:
        action = (
            "No move solves Newton's equations, and the update takes the one that comes closest."
        )
    return f"At step {step} the Hessian is {finding}. {action}"
