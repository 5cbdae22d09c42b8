"""What the reference solver returns: a minimum, or the reason why it has none."""

from dataclasses import dataclass
from typing import Literal

from explainer.array_types import FloatArray


@dataclass(frozen=True, eq=False)
class Optimum:
    """A minimum of the cost."""

    parameters: FloatArray  # in the run's units
    cost: float
    is_local: bool  # a lower minimum may exist
    null_space: FloatArray  # orthonormal columns along which the cost is constant
    is_perfect_fit: bool = False  # a sum of squares is 0, so the minimum is global

    @property
    def is_unique(self) -> bool:
        """Whether the null space is empty."""
        return not self.null_space.size


@dataclass(frozen=True, eq=False)
class NoOptimum:
    """The cost is unbounded below, approaches an infimum that it does not attain, or falls to the
    boundary of its domain; or, for `unknown`, the search was inconclusive or skipped."""

    reason: Literal["unbounded", "infimum-not-attained", "edge", "unknown"]
    parameters: FloatArray  # the last point of the search
    cost: float
