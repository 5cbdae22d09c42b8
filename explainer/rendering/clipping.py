"""Clipping to the plot area, whose normalized positions range from 0 to 1 on each axis."""

import numpy as np

from explainer.array_types import BoolArray, FloatArray

MAX_POSITION = 1e9  # in plot widths; positions are clamped to it to keep arithmetic finite


def is_inside_plot(x: FloatArray, y: FloatArray) -> BoolArray:
    """Return a mask of the positions (`x`, `y`) that lie in the plot area."""
    return (abs(x - 0.5) <= 0.500001) & (abs(y - 0.5) <= 0.500001)


def clip_segments(endpoints: FloatArray) -> FloatArray:
    """Return `endpoints`, with rows x0, y0, x1, y1, clipped by the Liang-Barsky algorithm."""
    if (abs(endpoints - 0.5) <= 0.5).all():
        return endpoints
    start, delta = endpoints[:2], endpoints[2:] - endpoints[:2]
    delta = np.where(abs(delta) < 1e-30, 1e-30, delta)
    t_low, t_high = (-1e-9 - start) / delta, (1 + 1e-9 - start) / delta
    t_enter = np.maximum(np.minimum(t_low, t_high).max(axis=0), 0)
    t_exit = np.minimum(np.maximum(t_low, t_high).min(axis=0), 1)
    clipped_endpoints = np.concatenate([start + t_enter * delta, start + t_exit * delta])
    # Clamping both endpoints of an oblique segment has changed its direction.
    is_distorted = (abs(endpoints) >= MAX_POSITION).reshape(2, 2, -1).any(axis=1).all(axis=0) & (
        abs(delta[0]) > 1
    )
    return np.clip(clipped_endpoints[:, (t_enter <= t_exit) & ~is_distorted], 0, 1)
