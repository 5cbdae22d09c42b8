"""Axis ranges, normalized positions and ticks of a plot."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from explainer.array_types import FloatArray
from explainer.document import Axis, Plot
from explainer.printing.number_format import compute_magnitude, format_number
from explainer.rendering.clipping import MAX_POSITION

_MAX_FLOAT = sys.float_info.max
_MIN_RELATIVE_RANGE = 1e-10  # a range below this fraction of its magnitude counts as constant
_MARGIN = 0.03


@dataclass(frozen=True)
class AxisScale:
    """A finite, nonempty axis range. If `is_log`, `low` and `high` are base-10 exponents."""

    low: float
    high: float
    is_log: bool = False
    is_integer: bool = False

    @classmethod
    def from_axis(
        cls, axis: Axis, values: Sequence[FloatArray], has_margin: bool = True
    ) -> AxisScale:
        """Return the scale for the limits of `axis` if they are usable, or else around `values`."""
        limits = _transform_finite_values(np.array(axis.limits or (), float), axis.is_log)
        has_limits = len(limits) == 2
        coordinates = (
            limits
            if has_limits
            else _transform_finite_values(np.concatenate([[], *values]), axis.is_log)
        )
        low, high = (
            (float(coordinates.min()), float(coordinates.max())) if len(coordinates) else (0.0, 1.0)
        )
        max_magnitude = max(abs(low), abs(high), float(axis.is_log))
        if high - low <= max(max_magnitude * _MIN_RELATIVE_RANGE, 1e-300):
            padding = max_magnitude / 10 if max_magnitude > 1e-290 and not axis.is_log else 1.0
            padding = max(padding, float(axis.has_integer_ticks))
        else:
            padding = 0 if has_limits or not has_margin else high * _MARGIN - low * _MARGIN
        lower_bound = 0.0 if low == 0 < high and not axis.is_log else -_MAX_FLOAT
        return cls(
            max(low - padding, lower_bound),
            min(high + padding, _MAX_FLOAT),
            axis.is_log,
            axis.has_integer_ticks,
        )

    def normalize(self, values: ArrayLike) -> FloatArray:
        """Return the positions of `values`, from 0 at `low` to 1 at `high`; NaN if undrawable."""
        with np.errstate(all="ignore"):
            coordinates = np.asarray(values, float)
            coordinates = np.log10(coordinates) if self.is_log else coordinates
            positions = (coordinates / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
            clamped_positions: FloatArray = positions.clip(-MAX_POSITION, MAX_POSITION)
            return np.where(np.isfinite(coordinates), clamped_positions, np.nan)

    def denormalize(self, position: float) -> float:
        """Return the value at the normalized `position`."""
        coordinate = self.low * (1 - position) + self.high * position
        return 10 ** min(coordinate, 308.25) if self.is_log else coordinate

    def compute_ticks(self, max_count: int) -> list[tuple[float, str]]:
        """Return the position and label of at most `max_count` ticks at round values."""
        if self.is_log and math.floor(self.high) - math.ceil(self.low) >= 1:
            exponents = _compute_tick_values(
                max(self.low, -307), min(self.high, 308), max_count, is_integer=True
            )
            values = [float(f"1e{exponent:.0f}") for exponent in exponents]
        else:
            values = _compute_tick_values(
                self.denormalize(0), self.denormalize(1), max_count, self.is_integer
            )
        return list(zip(self.normalize(values).tolist(), _format_tick_labels(values), strict=True))


def compute_scales(plots: Sequence[Plot]) -> tuple[AxisScale, AxisScale]:
    """Return the x and y scales shared by `plots`. A heatmap sets the ranges, with no margin."""
    first_plot = plots[0]
    sources = [first_plot.heatmap] if first_plot.heatmap else [*plot.series for plot in plots]
    x_values = [np.asarray(source.x, float).ravel() for source in sources]
    y_values = [np.asarray(source.y, float).ravel() for source in sources]
    return AxisScale.from_axis(first_plot.x, x_values, not first_plot.heatmap), AxisScale.from_axis(
        first_plot.y, y_values, not first_plot.heatmap
    )


def _transform_finite_values(values: FloatArray, is_log: bool) -> FloatArray:
    finite_values = values[np.isfinite(values)]
    return np.log10(finite_values[finite_values > 0]) if is_log else finite_values


def _compute_tick_values(low: float, high: float, max_count: int, is_integer: bool) -> list[float]:
    """Return at most `max_count` multiples of the smallest step of 1, 2 or 5 times 10ⁿ."""
    min_step = (high / 2 - low / 2) / (max_count + 1)
    if min_step < 1e-305:
        return []
    exponent = max(compute_magnitude(min_step), 0) if is_integer else compute_magnitude(min_step)
    finer_values: list[float] = []
    for mantissa in (1, 2, 5, 10, 20, 50, 100):
        step = float(f"{mantissa}e{exponent}")
        multiples = range(math.ceil(low / step - 1e-4), math.floor(high / step + 1e-4) + 1)
        values = [float(f"{multiple * mantissa}e{exponent}") for multiple in multiples]
        if len(values) <= max_count:
            break
        finer_values = values
    return (
        [finer_values[0], finer_values[-1]]
        if finer_values and len(values) < 2 <= max_count
        else values
    )  # a single tick does not convey the scale


def _format_tick_labels(values: list[float]) -> list[str]:
    """Return labels that are all positional, or all scientific if that is much shorter."""
    positional_labels = [format_number(value, 14) for value in values]
    if all(1000 <= abs(value) < 10_000 for value in values):  # possibly years
        positional_labels = [label.replace(",", "") for label in positional_labels]
    scientific_labels = [_format_scientific(value) for value in values]
    max_length = max(map(len, positional_labels), default=0)
    saved_length = max_length - max(map(len, scientific_labels), default=0)
    has_exponent = any("e" in label for label in positional_labels)
    return (
        scientific_labels
        if has_exponent or (max_length > 9 and saved_length > 1)
        else positional_labels
    )


def _format_scientific(value: float) -> str:
    mantissa, exponent = f"{value:.13e}".split("e")
    digits = mantissa.rstrip("0").rstrip(".").replace("-", "−")
    return f"{digits}e{int(exponent)}" if int(exponent) else digits
