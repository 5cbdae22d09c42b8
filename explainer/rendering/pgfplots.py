"""Rendering of plots as pgfplots code and of diagrams as TikZ, so that LaTeX is a single file."""

import textwrap

import numpy as np

from explainer.document import Plot, Series
from explainer.printing.latex import escape_latex
from explainer.rendering.diagram.scene import BASELINE_OFFSET, Point, Scene
from explainer.rendering.plot_normalization import (
    NormalizedAxis,
    compute_contour_bands,
    get_series_color,
    normalize_plots,
)

_MAX_SCENE_HEIGHT = 620  # points
_MARKERS = {
    "dot": "*",
    "ring": "o",
    "cross": "x",
    "star": "10-pointed star",
    "triangle": "triangle*",
    "square": "square*",
    "diamond": "diamond*",
    "triangle-down": "triangle*, mark options={rotate=180}",
    "triangle-right": "triangle*, mark options={rotate=270}",
}


def render_tikz(plot: Plot, width_fraction: float) -> str:
    """Return `plot` as a tikzpicture in normalized coordinates, `width_fraction` of a line wide."""
    (normalized_plot,) = normalize_plots([plot])
    settings = [
        rf"width={width_fraction}\linewidth, height=5.6cm, axis lines*=left, axis on top",
        rf"title={{{escape_latex(plot.title)}}}",
        rf"title style={{text width={width_fraction - 0.08:.2f}\linewidth, align=flush center}}",
        _format_axis_options("x", normalized_plot.x),
        _format_axis_options("y", normalized_plot.y),
        r"font=\footnotesize, unbounded coords=jump, legend columns=2, legend cell align=left",
        "legend style={at={(0.5,-0.3)}, anchor=north, draw=none, column sep=0.4em}",
    ]
    lines = [r"\begin{tikzpicture}[baseline]", "\\begin{axis}[\n  " + ",\n  ".join(settings) + "]"]
    for color, outlines in (
        compute_contour_bands(normalized_plot.heatmap) if normalized_plot.heatmap else []
    ):
        path = " ".join(
            " -- ".join(_format_points(_simplify_outline(outline))) + " -- cycle"
            for outline in outlines
        )
        lines.append(
            wrap_source(
                rf"\path[fill={_format_color(color)}, draw=black!15, even odd rule] {path};", "  "
            )
        )
    for name, x, y in normalized_plot.list_region_labels():
        lines.append(rf"\node at (axis cs:{x:.3f},{y:.3f}) {{\emph{{{escape_latex(name)}}}}};")
    for series in normalized_plot.series:
        lines += _render_series(series) if np.size(series.x) else []
    return "\n".join([*lines, r"\end{axis}", r"\end{tikzpicture}"])


def render_scene_tikz(scene: Scene, max_width: float) -> str:
    """Return `scene` as a tikzpicture, scaled down if it is wider than `max_width` points."""

    def format_point(point: Point) -> str:
        return "({:.1f},{:.1f})".format(*point)

    scale = min(1, max_width / scene.width, _MAX_SCENE_HEIGHT / scene.height)
    lines = [
        rf"\begin{{tikzpicture}}[x=1pt, y=-1pt, scale={scale:.3f}, transform shape, "
        r"font=\small, inner sep=0pt]"
    ]
    for wire in scene.wires:
        points = list(map(format_point, wire.points))
        if len(points) == 4:
            controls = " and ".join(map(format_point, wire.control_points))
            points[1:3] = [f"{points[1]} .. controls {controls} .. {points[2]}"]
        options = [f"draw={_format_color(wire.color)}", f"line width={wire.width * scale:.2f}pt"]
        options += ["-stealth"] * wire.has_arrow + ["dashed"] * wire.is_dashed
        lines.append(rf"\path[{', '.join(options)}] {' -- '.join(points)};")
    lines += [
        rf"\node[draw={_format_color(shape.stroke)}, fill={_format_color(shape.fill)}, "
        rf"minimum width={shape.width:.1f}pt, minimum height={shape.height:.1f}pt, "
        rf"rounded corners={shape.radius * scale:.1f}pt] at {format_point(shape.center)} {{}};"
        for shape in scene.shapes
    ]
    for (x, y), text, color, is_italic in scene.labels:
        source = rf"\textit{{{escape_latex(text)}}}" if is_italic else escape_latex(text)
        position = format_point((x, y + BASELINE_OFFSET))
        lines.append(
            rf"\node[anchor=base, text={_format_color(color)}] at {position} {{{source}}};"
        )
    return "\n".join([*(wrap_source(line, "  ") for line in lines), r"\end{tikzpicture}"])


def _simplify_outline(outline: np.ndarray) -> np.ndarray:
    """Return `outline` without the points that are nearly collinear with their neighbors."""
    edges = np.diff(outline, axis=0)
    incoming, outgoing = edges[:-1].T, edges[1:].T
    turn_angles = np.abs(
        np.arctan2(
            incoming[0] * outgoing[1] - incoming[1] * outgoing[0], (incoming * outgoing).sum(0)
        )
    )
    is_vertex = np.diff(np.cumsum([0, *turn_angles]) // 0.08) > 0
    return outline[[True, *is_vertex, True]]


def _format_axis_options(name: str, axis: NormalizedAxis) -> str:
    positions = ", ".join(f"{position:.3f}" for position, _ in axis.ticks) or r"\empty"
    labels = ", ".join(f"{{{escape_latex(label)}}}" for _, label in axis.ticks)
    return (
        f"{name}label={{{escape_latex(axis.label)}}}, {name}min=0, {name}max=1,\n"
        f"  {name}tick={{{positions}}}, {name}ticklabels={{{labels}}}"
    )


def _format_color(color: str) -> str:
    return "{{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(color[1:]))


def _format_points(points: np.ndarray) -> list[str]:
    return [f"({x:.3f},{y:.3f})" for x, y in points]


def wrap_source(source: str, indent: str = "") -> str:
    """Return `source` wrapped at 100 columns, with `indent` before continuation lines."""
    return textwrap.fill(
        source, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _render_series(series: Series) -> list[str]:
    points = _format_points(np.column_stack([series.x, series.y]))
    options = [
        f"color={_format_color(get_series_color(series))}",
        *["opacity=0.4"] * series.is_faint,
    ]
    if series.kind == "points":
        size = 0.9 if len(points) > 60 else 1.6 if series.marker == "dot" else 2.6
        marker = _MARKERS[series.marker]
        if series.is_hollow:
            marker = marker.replace("*", "") or "o"
        options += ["only marks", f"mark={marker}", f"mark size={size}pt"]
    else:
        options += {"curve": ["thick"], "segments": [], "arrow": ["thick", "-stealth"]}[series.kind]
    if not series.label:
        options.append("forget plot")
    code = wrap_source(rf"\addplot[{', '.join(options)}] coordinates {{{' '.join(points)}}};", "  ")
    return [code, rf"\addlegendentry{{{escape_latex(series.label)}}}"] if series.label else [code]
