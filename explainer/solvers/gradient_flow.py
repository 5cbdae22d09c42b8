"""The path that gradient descent takes as its learning rate tends to 0."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.work import record_work
from explainer.solvers.smooth import UNBOUNDED_THRESHOLD, SmoothObjective


def integrate_gradient_flow(
    objective: SmoothObjective, initial_parameters: FloatArray, max_steps: int
) -> FloatArray:
    """Return a point on the solution of dθ/dt = −∇J, in the basin of `initial_parameters`.

    Each step is exact for the local quadratic model, so a stiff cost needs few of them.
    """
    parameters, duration = initial_parameters, 0.0
    cost, gradient = objective.compute_cost(parameters), objective.compute_gradient(parameters)
    for _ in range(max_steps):
        hessian = objective.compute_hessian(parameters)
        record_work(objective.hessian_operations)
        if not (np.isfinite(gradient.sum() + hessian.sum()) and gradient.any()):
            break
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        duration = 2 * duration or 0.1 / max(np.abs(eigenvalues).max(), np.linalg.norm(gradient))
        for _ in range(40):
            factors = -np.expm1(-eigenvalues * duration) / eigenvalues
            factors[eigenvalues == 0] = duration
            step = -eigenvectors @ (factors * (eigenvectors.T @ gradient))
            next_cost = objective.compute_cost(parameters + step)
            next_gradient = objective.compute_gradient(parameters + step)
            model_error = np.linalg.norm(next_gradient - gradient - hessian @ step)
            if -np.inf < next_cost < cost and model_error <= 0.2 * np.linalg.norm(gradient):
                break
            duration /= 4
        else:
            break
        parameters, cost, gradient = parameters + step, next_cost, next_gradient
        is_unbounded = cost < -UNBOUNDED_THRESHOLD or np.abs(parameters).max() > 1e30
        if eigenvalues[0] * duration > 10 or is_unbounded:
            break
    return parameters
