"""Plots for HTML. The series are SVG paths; all labels are page text, which is never scaled down.

Colors are CSS variables, so a plot follows the page's color scheme.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import Plot, Role, Series
from explainer.printing.mathml import escape_html
from explainer.printing.palette import LIGHT_PALETTE
from explainer.rendering.plot_normalization import (
    NormalizedAxis,
    NormalizedPlot,
    compute_contour_bands,
    normalize_plots,
)

_WIDTH, _HEIGHT = 1000, 700  # SVG units
_MAX_TICK_CHARACTERS = 30  # along the x axis of a phone
_MAX_SKIPPED_TURN = 0.03  # radians; a curve loses the points between turns of this size
_MAX_SPARSE_POINT_COUNT = 60
_ARROW_HEAD = np.array([-30 + 11j, 0, -30 - 11j])
# Relative path data from a marker's center. Each length is a field, so that markers scale.
_MARKER_PATHS = {
    "dot": ("m-{0} 0a{0} {0} 0 1 0 {1} 0a{0} {0} 0 1 0-{1} 0", 12),
    "ring": ("m-{0} 0a{0} {0} 0 1 0 {1} 0a{0} {0} 0 1 0-{1} 0", 15),
    "cross": ("m-{0}-{0}l{1} {1}m0-{1}l-{1} {1}", 13),
    "star": ("m0-{1}q0 {1} {1} {1}q-{1} 0-{1} {1}q0-{1}-{1}-{1}q{1} 0 {1}-{1}", 15),
    "triangle": ("m0-{0}l{0} {1}h-{1}z", 13),
    "square": ("m-{0}-{0}h{1}v{1}h-{1}z", 11),
    "diamond": ("m0-{0}l{0} {0}l-{0} {0}l-{0}-{0}z", 15),
    "triangle-down": ("m0 {0}l{0}-{1}h-{1}z", 13),
    "triangle-right": ("m{0} 0l-{1} {0}v-{1}z", 13),
}


def render_plot_frames(plots: Mapping[int, Plot], frame_count: int = 1) -> str:
    """Return `plots`, given by frame index, as one element for each distinct pair of axes."""
    groups: dict[object, dict[int, Plot]] = defaultdict(dict)
    for index, plot in plots.items():
        heatmap_key = plot.heatmap and np.asarray(plot.heatmap.level).tobytes()
        groups[plot.x, plot.y, heatmap_key][index] = plot
    return "".join(
        mark_frames(
            _render_plot(dict(zip(group, normalize_plots([*group.values()]), strict=True))),
            [*group],
            frame_count,
        )
        for group in groups.values()
    )


def mark_frames(element: str, indices: Sequence[int], frame_count: int) -> str:
    """Return `element`, restricted to the frames `indices` unless those are all frames."""
    if len(indices) == frame_count:
        return element
    return element.replace(" ", f' data-frame="{" ".join(map(str, indices))}" ', 1)


def merge_frames(elements_by_frame: Mapping[int, Iterable[str]]) -> str:
    """Return each distinct element once, marked with the frames that contain it."""
    indices_by_element: dict[str, list[int]] = defaultdict(list)
    for index, elements in elements_by_frame.items():
        for element in dict.fromkeys(elements):
            indices_by_element[element].append(index)
    return "".join(
        mark_frames(element, indices, len(elements_by_frame))
        for element, indices in indices_by_element.items()
    )


def _render_plot(plots: Mapping[int, NormalizedPlot]) -> str:
    first = next(iter(plots.values()))
    titles = merge_frames(
        {
            index: [f'<div class="ex-plot-title">{escape_html(plot.title)}</div>']
            for index, plot in plots.items()
        }
    )
    paths = "".join(
        merge_frames(
            {
                index: [_render_series(series) for series in plot.series if series.kind in kinds]
                for index, plot in plots.items()
            }
        )
        for kinds in (("segments", "curve"), ("points",), ("arrow",))
    )
    legend = merge_frames({index: _iter_legend_entries(plot) for index, plot in plots.items()})
    description = escape_html(f"A plot of {first.y.label} against {first.x.label}")
    y_tick_width = max((len(label) for _, label in first.y.ticks), default=0)
    return (
        f'<div class="ex-plot">{titles}<div class="ex-y-label">{escape_html(first.y.label)}</div>'
        f'<div class="ex-y-ticks" style="width:{y_tick_width}ch" aria-hidden="true">'
        f"{_render_ticks(first.y.ticks, 'bottom')}</div>"
        f'<div class="ex-canvas">{"".join(_iter_background_elements(first))}'
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{description}">{paths}</svg>'
        f'</div><div class="ex-x-ticks" aria-hidden="true">'
        f"{_render_ticks(_subsample_ticks(first.x), 'left')}</div>"
        f'<div class="ex-x-label">{escape_html(first.x.label)}</div>'
        f'<div class="ex-legend">{legend}</div></div>'
    )


def _subsample_ticks(axis: NormalizedAxis) -> list[tuple[float, str]]:
    label_width = max((len(label) + 1 for _, label in axis.ticks), default=0)
    return axis.ticks[:: 1 + (label_width * len(axis.ticks) > _MAX_TICK_CHARACTERS)]


def _render_ticks(ticks: Iterable[tuple[float, str]], edge: str) -> str:
    return "".join(
        f'<span style="{edge}:{position:.1%}">{escape_html(label)}</span>'
        for position, label in ticks
    )


def _iter_background_elements(plot: NormalizedPlot) -> Iterator[str]:
    if plot.heatmap:
        bands = "".join(
            f'<path fill="{color}" d="{"z".join(_format_curve(*line.T) for line in outlines)}z"/>'
            for color, outlines in compute_contour_bands(plot.heatmap)
        )
        view_box = f"0 0 {_WIDTH} {_HEIGHT}"
        yield f'<svg class="ex-heatmap" viewBox="{view_box}" aria-hidden="true">{bands}</svg>'
    for name, x, y in plot.list_region_labels():
        yield f'<i style="left:{x:.1%};bottom:{y:.1%}">{escape_html(name)}</i>'


def _iter_legend_entries(plot: NormalizedPlot) -> Iterator[str]:
    for label, series in {series.label: series for series in plot.series if series.label}.items():
        data = "M0 0" + _format_marker(series, 1) if series.kind == "points" else "M-24 0h48"
        symbol = (
            f'<svg viewBox="-24 -20 48 40" aria-hidden="true">{_render_path(series, data)}</svg>'
        )
        yield f'<span class="ex-key">{symbol}{escape_html(label)}</span>'


def _to_svg_points(x: FloatArray, y: FloatArray) -> np.ndarray:
    """Return normalized coordinates in SVG units, as complex numbers."""
    return x * _WIDTH + 1j * (1 - y) * _HEIGHT


def _format_points(points: np.ndarray) -> str:
    """Return path data that joins `points`, with a gap at each NaN."""
    coordinates = (f"{point.real:.0f} {point.imag:.0f}" for point in points.tolist())
    return "M" + " ".join(coordinates).replace(" nan nan ", "M") if len(points) else ""


def _format_curve(x: FloatArray, y: FloatArray) -> str:
    """Return the path data of a polyline, without the points at which it barely turns."""
    points = _to_svg_points(x, y)
    if len(points) > 2:
        steps = np.diff(points)
        turns = np.abs(np.angle(steps[1:] * steps[:-1].conj()))
        turns[np.isnan(turns) | (steps[1:] == 0)] = np.pi
        is_selected = np.diff(np.cumsum(turns) // _MAX_SKIPPED_TURN, prepend=0) > 0
        points = points[np.concatenate([[True], is_selected, [True]])]
    return _format_points(points)


def _format_marker(series: Series, scale: float) -> str:
    template, radius = _MARKER_PATHS[series.marker]
    return template.format(round(radius * scale), 2 * round(radius * scale))


def _render_series(series: Series) -> str:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.kind == "curve":
        return _render_path(series, _format_curve(x, y))
    points = _to_svg_points(x, y)
    if series.kind == "points":
        marker = _format_marker(series, 0.55 if len(points) > _MAX_SPARSE_POINT_COUNT else 1)
        centers = (f"M{point.real:.0f} {point.imag:.0f}" for point in points.tolist())
        return _render_path(series, "".join(center + marker for center in centers))
    data = _format_points(points)
    if series.kind == "arrow":
        for start, end in zip(points[::3], points[1::3], strict=True):
            if length := abs(end - start):
                data += _format_points(end + _ARROW_HEAD * (end - start) / length)
    return _render_path(series, data)


def _render_path(series: Series, data: str) -> str:
    if series.branch:
        color = f"branch-{(series.branch - 1) % len(LIGHT_PALETTE.branch_colours)}"
    else:
        color = "faint" if series.role is Role.PLAIN else series.role.value
    is_outline = series.is_hollow or series.marker in ("ring", "cross")
    kind = "outline" if series.kind == "points" and is_outline else series.kind
    css_class = f"ex-{kind}" + " ex-pale" * series.is_faint
    return f'<path class="{css_class}" style="color:var(--{color})" d="{data}"/>'
