"""Rendering of plots as SVG with matplotlib. Labels remain text, in the font of the host page."""

import io
import re
import textwrap
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, PathPatch
from matplotlib.path import Path

from explainer.document import Plot, Series
from explainer.printing.characters import sanitize_text
from explainer.printing.palette import LIGHT_PALETTE
from explainer.rendering.plot_normalization import (
    NormalizedPlot,
    compute_contour_bands,
    get_series_color,
    normalize_plots,
)

Size = tuple[float, float]  # in inches

_MARKERS = {
    "dot": ("o", 4.2),
    "ring": ("o", 5.5),
    "cross": ("x", 5.5),
    "star": ("*", 9),
    "triangle": ("^", 5.2),
    "square": ("s", 4),
    "diamond": ("D", 3.8),
    "triangle-down": ("v", 5.2),
    "triangle-right": (">", 5.2),
}
_ARROW_STYLE: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkB": 0, "zorder": 4}
_CHARACTER_WIDTH = 0.058  # inches
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 8.5,
    "text.color": LIGHT_PALETTE.ink,
    "axes.edgecolor": LIGHT_PALETTE.faint,
    "axes.labelcolor": LIGHT_PALETTE.ink,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": LIGHT_PALETTE.faint,
    "ytick.color": LIGHT_PALETTE.faint,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
}


def render_svg(plot: Plot, size: Size, font: str) -> str:
    """Return `plot` as an SVG."""
    style: dict[Any, Any] = {**mpl.rcParamsDefault}  # ignores the user's matplotlibrc
    style |= _STYLE | {"svg.hashsalt": ""}
    del style["backend"]
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        output = io.StringIO()
        FigureCanvasSVG(_build_figure(normalize_plots([plot])[0], size)).print_svg(output)
    svg = output.getvalue()
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg, flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r"(?<=font-family: )'DejaVu Sans'[^;\"]*", font, svg)
    svg = re.sub(r' d="[^"<>]*"', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg)
    return re.sub(r"\s*\n\s*", " ", svg)


def _build_figure(plot: NormalizedPlot, size: Size) -> Figure:
    width, height = size
    figure = Figure(size, frameon=False)
    axes = figure.add_axes((0, 0, 1, 1), facecolor="none")
    for axis, normalized_axis in ((axes.xaxis, plot.x), (axes.yaxis, plot.y)):
        axis.set_ticks(
            [position for position, _ in normalized_axis.ticks],
            [label for _, label in normalized_axis.ticks],
        )
        axis.set_label_text(normalized_axis.label)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    left = 0.32 + _CHARACTER_WIDTH * max((len(label) for _, label in plot.y.ticks), default=0)
    if plot.heatmap:
        for color, outlines in compute_contour_bands(plot.heatmap):
            path = Path.make_compound_path(*(Path(outline, closed=True) for outline in outlines))
            axes.add_artist(PathPatch(path, fc=color, ec="#00000022", lw=0.4, zorder=0))
    for name, x, y in plot.list_region_labels():
        axes.text(x, y, name, ha="center", va="center", style="italic")
    for series in plot.series:
        _draw_series(axes, series)
    title = textwrap.fill(
        sanitize_text(plot.title), int(width / _CHARACTER_WIDTH / 1.1), max_lines=2
    )
    figure.text(0.5, 1 - 0.05 / height, title, ha="center", va="top", size=9.5)
    top, bottom = 0.27 + 0.15 * title.count("\n"), 0.42 + 0.15 * _add_legend(figure, plot)
    axes.set_position(
        (left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + top) / height)
    )
    axes.yaxis.set_label_coords(0.17 / width, (1 + (bottom - top) / height) / 2, figure.transFigure)
    return figure


def _build_line_artist(series: Series) -> Line2D:
    line = Line2D(
        series.x, series.y, color=get_series_color(series), alpha=0.4 if series.is_faint else 1
    )
    if series.kind != "points":
        line.set_linewidth(0.8 if series.kind == "segments" else 1.4)
        return line
    marker, size = _MARKERS[series.marker]
    is_dense = np.size(series.x) > 60
    line.set(linestyle="", marker=marker, markersize=size * (0.55 if is_dense else 1), zorder=3)
    is_hollow = series.is_hollow or series.marker == "ring"
    line.set(clip_on=False, markeredgewidth=1 if is_hollow or series.marker == "cross" else 0)
    line.set_fillstyle("none" if is_hollow else "full")
    return line


def _draw_series(axes: Axes, series: Series) -> None:
    if series.kind != "arrow":
        axes.add_artist(_build_line_artist(series))
        return
    points = [(x, y) for x, y in np.column_stack([series.x, series.y])]
    for start, end in zip(points[::3], points[1::3], strict=True):
        axes.add_artist(FancyArrowPatch(start, end, color=get_series_color(series), **_ARROW_STYLE))


def _add_legend(figure: Figure, plot: NormalizedPlot) -> int:
    """Add a legend below the axes, and return its row count."""
    width = figure.get_figwidth()
    entries = {series.label: _build_line_artist(series) for series in plot.series if series.label}
    if not entries:
        return 0
    entry_widths = sorted((0.36 + _CHARACTER_WIDTH * len(label) for label in entries), reverse=True)
    column_count = max(int((np.cumsum(entry_widths) <= width).sum()), 1)
    figure.legend(
        list(entries.values()),
        list(entries),
        loc="lower center",
        ncols=column_count,
        frameon=False,
        fontsize=8,
        borderpad=0,
        borderaxespad=0.2,
        labelspacing=0.25,
        columnspacing=0.5,
        handlelength=1.3,
        handletextpad=0.4,
    )
    return -(-len(entries) // column_count)
