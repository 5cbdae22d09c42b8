"""The extreme eigenvalues of the Hessian, and the learning rates that they allow."""

import math
from dataclasses import dataclass

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective

_LOG_ERROR_REDUCTION = math.log(1e6)  # reduces the distance to the minimum by a factor of 10⁶


@dataclass(frozen=True)
class Curvature:
    """The extreme eigenvalues of the Hessian, excluding its null space.

    Each index is that of the parameter with the largest component in the corresponding eigenvector.
    """

    max_eigenvalue: float
    min_eigenvalue: float
    steepest_parameter_index: int
    flattest_parameter_index: int

    @property
    def max_stable_rate(self) -> float:
        """The learning rate above which plain gradient descent diverges: 2 / λmax."""
        return 2 / self.max_eigenvalue

    @property
    def condition_number(self) -> float:
        """λmax / λmin, or inf if λmin is not positive."""
        return self.max_eigenvalue / self.min_eigenvalue if self.min_eigenvalue > 0 else math.inf

    def estimate_step_count(self, learning_rate: float) -> float:
        """Return the steps that plain gradient descent needs along the eigenvector of λmin."""
        return (
            _LOG_ERROR_REDUCTION / (learning_rate * self.min_eigenvalue)
            if self.min_eigenvalue > 0
            else math.inf
        )


def compute_max_stable_rate(objective: Objective, parameters: FloatArray) -> float | None:
    """Return 2 / λmax of the Hessian at `parameters`, or None if λmax is not positive.

    This is faster than `compute_curvature`, because it computes no eigenvectors.
    """
    min_eigenvalue, max_eigenvalue = objective.compute_extreme_eigenvalues(parameters)
    return 2 / max_eigenvalue if _has_positive_curvature(min_eigenvalue, max_eigenvalue) else None


def _has_positive_curvature(min_eigenvalue: float, max_eigenvalue: float) -> bool:
    return bool(max_eigenvalue > max(1e-12 * -min_eigenvalue, 1e-300))


def compute_curvature(
    objective: Objective, parameters: FloatArray, null_dimension: int = 0
) -> Curvature | None:
    """Return the curvature at `parameters`, skipping the `null_dimension` least eigenvalues.

    Return None if the Hessian is not finite or has no positive eigenvalue.
    """
    hessian = objective.compute_hessian(parameters)
    if not (np.isfinite(hessian).all() and hessian.any()):
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    if not _has_positive_curvature(eigenvalues[0], eigenvalues[-1]):
        return None
    min_index = min(null_dimension, len(eigenvalues) - 1)
    steepest_index, flattest_index = np.abs(eigenvectors[:, [-1, min_index]]).argmax(axis=0)
    min_eigenvalue = eigenvalues[min_index]
    if not null_dimension and min_eigenvalue < 1e-10 * eigenvalues[-1]:
        min_eigenvalue = _compute_min_eigenvalue(hessian)
    return Curvature(
        float(eigenvalues[-1]), float(min_eigenvalue), int(steepest_index), int(flattest_index)
    )


def _compute_min_eigenvalue(hessian: FloatArray) -> float:
    """Return λmin as 1 / λmax of the inverse, which is accurate despite ill-conditioning."""
    scales = np.sqrt(hessian.diagonal().clip(0))
    if not scales.all():
        return 0.0
    eigenvalues, eigenvectors = np.linalg.eigh(hessian / scales / scales[:, None])
    if eigenvalues[0] < 1e-15:
        return 0.0
    inverse_root: FloatArray = eigenvectors / np.sqrt(eigenvalues) / scales[:, None]
    return float(np.linalg.norm(inverse_root, 2) ** -2)
