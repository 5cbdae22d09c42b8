"""Clipping and scaling of plots to the unit square, so that no backend overflows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from explainer.array_types import FloatArray
from explainer.document import Heatmap, Plot, Role, Series
from explainer.printing.characters import sanitize_text
from explainer.printing.palette import LIGHT_PALETTE
from explainer.rendering.axis import compute_scales
from explainer.rendering.clipping import clip_segments, is_inside_plot
from explainer.rendering.regions import compute_region_tint, iter_region_labels
from explainer.text_format import truncate_text

BAND_COUNT = 12  # color bands of a heatmap
_MAX_POINT_COUNT = 600  # more markers would overlap
_MAX_TICK_COUNT = 7
_X_AXIS_CHARACTER_COUNT = 48  # characters that fit along the x axis
_MAX_LABEL_LENGTH = 40
_CHARACTER_SIZE = 0.024, 0.09  # as fractions of the plot's width and height


def get_series_color(series: Series) -> str:
    """Return the hex color of `series` in the light palette."""
    is_plain = series.role is Role.PLAIN and not series.branch
    return LIGHT_PALETTE.faint if is_plain else LIGHT_PALETTE.get_colour(series.role, series.branch)


class NormalizedAxis(NamedTuple):
    """An axis label, and its ticks as (position, label) with positions from 0 to 1."""

    label: str
    ticks: list[tuple[float, str]]


class NormalizedPlot(NamedTuple):
    """A plot whose series, heatmap and ticks range from 0 to 1 on each axis."""

    title: str
    x: NormalizedAxis
    y: NormalizedAxis
    series: tuple[Series, ...]
    heatmap: Heatmap | None

    def list_region_labels(self) -> list[tuple[str, float, float]]:
        """Return the name and position of each labeled region of the heatmap."""
        if not (self.heatmap and self.heatmap.regions):
            return []
        points = [np.column_stack([series.x, series.y]) for series in self.series]
        return list(iter_region_labels(self.heatmap, points, _CHARACTER_SIZE))


def _format_label(label: str) -> str:
    return truncate_text(sanitize_text(label), _MAX_LABEL_LENGTH)


def normalize_plots(plots: Sequence[Plot]) -> list[NormalizedPlot]:
    """Return `plots` normalized to shared axes, with every series clipped to their limits."""
    first_plot, heatmap = plots[0], plots[0].heatmap
    x_scale, y_scale = compute_scales(plots)
    if heatmap:
        heatmap = replace(heatmap, x=x_scale.normalize(heatmap.x), y=y_scale.normalize(heatmap.y))

    def normalize_series(series: Series) -> Series:
        x, y = _clip_points(
            series.kind, np.column_stack([x_scale.normalize(series.x), y_scale.normalize(series.y)])
        ).T
        return replace(series, x=x, y=y, label=_format_label(series.label))

    max_label_length = max(
        (len(label) for _, label in x_scale.compute_ticks(_MAX_TICK_COUNT)), default=0
    )
    x = NormalizedAxis(
        _format_label(first_plot.x.label),
        x_scale.compute_ticks(
            min(_MAX_TICK_COUNT, _X_AXIS_CHARACTER_COUNT // (max_label_length + 1))
        ),
    )
    y = NormalizedAxis(_format_label(first_plot.y.label), y_scale.compute_ticks(_MAX_TICK_COUNT))
    return [
        NormalizedPlot(plot.title, x, y, tuple(map(normalize_series, plot.series)), heatmap)
        for plot in plots
    ]


def _clip_points(kind: str, points: FloatArray) -> FloatArray:
    """Return `points` clipped to the unit square, with NaN rows between disjoint segments."""
    if kind == "points":
        return _subsample_points(points[is_inside_plot(*points.T)])
    if kind == "curve":
        endpoints = points[:-1], points[1:]
    else:
        endpoints = _subsample_points(points[:-1:2]), _subsample_points(points[1::2])
    starts, ends = np.hsplit(clip_segments(np.hstack(endpoints).T).T, 2)
    is_disjoint = np.ones(len(starts), bool)
    if kind == "curve":
        is_disjoint[1:] = abs(ends[:-1] - starts[1:]).max(axis=1) > 1e-9
    rows = np.stack([np.full_like(starts, np.nan), starts, ends], axis=1)
    return rows[np.column_stack([is_disjoint, is_disjoint, np.ones_like(is_disjoint)])][1:]


def _subsample_points(points: FloatArray) -> FloatArray:
    if len(points) <= _MAX_POINT_COUNT:
        return points
    return points[np.linspace(0, len(points) - 1, _MAX_POINT_COUNT).astype(int)]


def compute_contour_bands(heatmap: Heatmap) -> list[tuple[str, list[FloatArray]]]:
    """Return each band's color and the outlines of its superlevel set, from low to high.

    For a heatmap with `regions`, each region is a band.
    """
    if heatmap.regions:
        return _compute_region_outlines(heatmap)
    levels = np.ma.masked_invalid(np.asarray(heatmap.level, dtype=float))
    contours = contour_generator(heatmap.x, heatmap.y, levels, fill_type="ChunkCombinedOffset")
    color_stops = np.array(
        [list(bytes.fromhex(color[1:])) for color in LIGHT_PALETTE.heatmap_colours]
    )
    bands = []
    for band_index in range(BAND_COUNT):
        (points,), (offsets,) = contours.filled(band_index / BAND_COUNT - 1e-9, 2)  # type: ignore[misc]
        if points is not None and offsets is not None:
            rgb = [
                np.interp(band_index, np.linspace(0, BAND_COUNT - 1, len(color_stops)), channel)
                for channel in color_stops.T
            ]
            outlines = np.split(points, offsets[1:-1])
            bands.append(("#" + bytes(map(round, rgb)).hex(), outlines))
    return bands


def _compute_region_outlines(heatmap: Heatmap) -> list[tuple[str, list[FloatArray]]]:
    regions = []
    for index, level in enumerate(np.asarray(heatmap.level, dtype=float)):
        contours = contour_generator(heatmap.x, heatmap.y, level, fill_type="ChunkCombinedOffset")
        (points,), (offsets,) = contours.filled(0, np.inf)  # type: ignore[misc]
        if points is not None and offsets is not None:
            outlines = np.split(points, offsets[1:-1])
            regions.append((compute_region_tint(index, LIGHT_PALETTE), outlines))
    return regions
