"""Column scaling: x′ = (x − center) / scale."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.problem.schema import ScaleMethod


class Scaler(NamedTuple):
    """The affine map x′ = (x − center) / scale; the identity by default."""

    center: float = 0.0
    scale: float = 1.0

    def apply(self, values: FloatArray) -> FloatArray:
        """Return `values` scaled, as a new array."""
        scaled = values - self.center
        scaled /= self.scale
        return scaled

    @property
    def inverse(self) -> Scaler:
        """The scaler that maps x′ back to x."""
        return Scaler(-self.center / self.scale, 1 / self.scale)


@dataclass(frozen=True)
class Scaling:
    """The scaling of a problem. `scalers` is keyed by input name and omits constant inputs."""

    method: ScaleMethod = "none"
    is_automatic: bool = False
    scalers: dict[str, Scaler] = field(default_factory=dict)
    reason: str = ""  # why `auto` chose this method

    def get_scaler(self, name: str) -> Scaler:
        """Return the scaler of input `name`, or the identity if it is not scaled."""
        return self.scalers.get(name, Scaler())


def fit_scaler(values: FloatArray, method: ScaleMethod) -> Scaler | None:
    """Return the scaler of `method` for `values`, or None for "none" or constant `values`."""
    if method == "none":
        return None
    minimum, maximum = float(values.min()), float(values.max())
    if minimum == maximum:
        return None
    if method == "max":
        return Scaler(0.0, max(-minimum, maximum))
    if method == "minmax":
        return Scaler(minimum, maximum - minimum)
    mean = float(values.mean())
    if method == "mean-range":
        return Scaler(mean, maximum - minimum)
    divisor = len(values) - (method == "zscore-sample")
    return Scaler(mean, _compute_rms(values - mean, divisor, maximum - minimum))


def _compute_rms(values: FloatArray, divisor: int, magnitude: float) -> float:
    if 1e-100 < magnitude < 1e100:
        return float(np.sqrt(np.einsum("i,i", values, values) / divisor))
    # Normalize first, because the squares would overflow or underflow.
    return magnitude * _compute_rms(values / magnitude, divisor, 1.0)
