"""The record of the equations that one update of Newton's method solves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from explainer.array_types import FloatArray
from explainer.training.algorithms import linear_solver

Definiteness = Literal["positive", "negative", "indefinite", "singular", "not-finite"]


@dataclass(frozen=True, eq=False)
class NewtonSystem:
    """The equations (H + μI)d = g of one update."""

    hessian: FloatArray
    gradient: FloatArray
    is_damped: bool  # μ may be positive

    @cached_property
    def damping(self) -> float:
        """μ, which is 0 unless H alone gives no direction of descent."""
        return linear_solver.choose_damping(self.hessian, self.gradient) if self.is_damped else 0.0

    @property
    def matrix(self) -> FloatArray:
        """H + μI."""
        return self.hessian + self.damping * np.eye(len(self.gradient))

    @cached_property
    def _nonzero_eigenvalues(self) -> FloatArray:
        return linear_solver.factor_hessian(self.hessian)[0]

    @property
    def definiteness(self) -> Definiteness:
        """The signs of the eigenvalues of H; "singular" if any is 0."""
        if not np.isfinite(self.hessian).all():
            return "not-finite"
        if len(eigenvalues := self._nonzero_eigenvalues) < len(self.gradient):
            return "singular"
        if (eigenvalues > 0).all():
            return "positive"
        return "negative" if (eigenvalues < 0).all() else "indefinite"

    @property
    def has_negative_curvature(self) -> bool:
        """Whether H has a negative eigenvalue."""
        return self.definiteness != "not-finite" and bool((self._nonzero_eigenvalues < 0).any())

    @property
    def is_solvable(self) -> bool:
        """Whether Hd = g has a solution."""
        return linear_solver.is_solvable(self.hessian, self.gradient)
