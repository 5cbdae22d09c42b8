"""Rendering of diagrams as SVG elements, and of a Document's diagrams as an SVG file."""

from collections.abc import Iterator, Sequence

from explainer.document import Document, GraphDiagram, NetworkDiagram
from explainer.printing.mathml import escape_html
from explainer.rendering.diagram.scene import BASELINE_OFFSET, FONT_SIZE, Point, Scene, build_scenes

FONT_PIXELS = 16
_PIXELS_PER_POINT = FONT_PIXELS / FONT_SIZE
_ARROW_HEAD = "l-7.5-3.2v6.4z"
_SCENE_GAP = 18.0


def render_svg_file(document: Document) -> bytes:
    """Return an SVG file with the diagrams of `document`, one below the other."""
    diagrams = [block for block in document if isinstance(block, GraphDiagram | NetworkDiagram)]
    svg = render_scenes([*build_scenes(diagram) for diagram in diagrams], "sans-serif")
    return svg.replace("<svg ", '<svg style="background: white" ', 1).encode()


def render_scenes(scenes: Sequence[Scene], font: str) -> str:
    """Return one SVG with `scenes` one below the other."""
    width, top, groups = max(scene.width for scene in scenes), 0.0, []
    for scene in scenes:
        offset = _format_points(((width - scene.width) / 2, top))
        elements = "".join(*iter_layer(scene) for iter_layer in LAYER_ITERATORS)
        groups.append(f'<g transform="translate({offset})">{elements}</g>')
        top += scene.height + _SCENE_GAP
    height = top - _SCENE_GAP
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.2f}pt" height="{height:.2f}pt" '
        f'viewBox="0 0 {_format_points((width, height))}" font-family="{font}" '
        f'font-size="{FONT_PIXELS}" text-anchor="middle">{"".join(groups)}</svg>'
    )


def to_pixels(length: float) -> float:
    """Return `length`, given in points, in the user units of the SVG."""
    return round(length * _PIXELS_PER_POINT, 1)


def _format_points(*points: Point) -> str:
    return " ".join(f"{to_pixels(x)} {to_pixels(y)}" for x, y in points)


def _iter_wires(scene: Scene) -> Iterator[str]:
    for wire in scene.wires:
        data = _format_points(*wire.points[:2])
        if len(wire.points) > 2:
            data += f"C{_format_points(*wire.control_points, wire.points[2])}"
            data += f"L{_format_points(wire.points[3])}"
        dashes = ' stroke-dasharray="5 3"' * wire.is_dashed
        yield (
            f'<path d="M{data}" fill="none" stroke="{wire.color}" '
            f'stroke-width="{to_pixels(wire.width)}"{dashes}/>'
        )
        if wire.has_arrow:
            yield f'<path d="M{_format_points(wire.points[-1])}{_ARROW_HEAD}" fill="{wire.color}"/>'


def _iter_shapes(scene: Scene) -> Iterator[str]:
    for (x, y), width, height, radius, fill, stroke in scene.shapes:
        yield (
            f'<rect x="{to_pixels(x - width / 2)}" y="{to_pixels(y - height / 2)}" '
            f'width="{to_pixels(width)}" height="{to_pixels(height)}" rx="{to_pixels(radius)}" '
            f'fill="{fill}" stroke="{stroke}" stroke-width="1.3"/>'
        )


def _iter_labels(scene: Scene) -> Iterator[str]:
    for (x, y), text, color, is_italic in scene.labels:
        style = ' font-style="italic"' * is_italic
        yield (
            f'<text x="{to_pixels(x)}" y="{to_pixels(y + BASELINE_OFFSET)}" '
            f'fill="{color}"{style}>{escape_html(text)}</text>'
        )


LAYER_ITERATORS = _iter_wires, _iter_shapes, _iter_labels  # in drawing order
