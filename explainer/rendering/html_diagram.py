"""Diagrams for HTML, as inline SVG in which the frames of an animation share their elements."""

from collections.abc import Mapping

from explainer.document import GraphDiagram, NetworkDiagram
from explainer.printing.mathml import escape_html
from explainer.rendering.diagram.scene import build_scenes
from explainer.rendering.html_plot import merge_frames
from explainer.rendering.svg_diagram import FONT_PIXELS, LAYER_ITERATORS, to_pixels


def render_diagram_frames(diagrams: Mapping[int, GraphDiagram | NetworkDiagram]) -> str:
    """Return a figure for each scene of `diagrams`, which have one layout, by frame index."""
    title, figures = escape_html(next(iter(diagrams.values())).title), []
    for scenes in zip(*map(build_scenes, diagrams.values()), strict=True):
        elements = "".join(
            merge_frames(dict(zip(diagrams, map(iter_layer, scenes), strict=True)))
            for iter_layer in LAYER_ITERATORS
        )
        width, height = to_pixels(scenes[0].width), to_pixels(scenes[0].height)
        figures.append(
            f'<figure class="ex-diagram"><svg role="group" aria-label="{title}" '
            f'viewBox="0 0 {width} {height}" style="--width:{width / FONT_PIXELS:.2f}em">'
            f'<g font-size="{FONT_PIXELS}" text-anchor="middle">{elements}</g></svg></figure>'
        )
    return "".join(figures)
