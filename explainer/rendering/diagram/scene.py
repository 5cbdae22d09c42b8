"""Diagrams as shapes, wires and labels, which SVG and TikZ draw alike.

Lengths are in points, and y runs downward.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from explainer.document import GraphDiagram, NetworkDiagram, Role
from explainer.printing.characters import measure_cell_width, sanitize_text
from explainer.printing.palette import LIGHT_PALETTE
from explainer.rendering.diagram.layout import Panel, Vertex, split_into_panels

type Point = tuple[float, float]

FONT_SIZE = 9.5
BASELINE_OFFSET = 0.3 * FONT_SIZE  # from the center of a label
_MAX_WIDTH, _MAX_HEIGHT = 660.0, 560.0  # a page scales the widest panel to about 70%
_MAX_WIDTH_WITH_BLANKS = 520.0  # the blanks must stay large enough for handwriting
_LINE_HEIGHT = 15.0
_RADIUS = 10.5
_BLANK_SIZE = 38.0, 17.0
_PORT_SPACING = 7.0
_UNIT_RADIUS, _UNIT_SPACING, _LAYER_SPACING = 17.0, 54.0, 120.0
_NARROW_CHARACTERS = frozenset("().,:fijlrt₀₁₂₃₄₅₆₇₈₉")
_WIDE_CHARACTERS = frozenset("−+×÷⊙=^√…mwMW")


class Shape(NamedTuple):
    """A rounded rectangle around `center`. It is a circle if `radius` is half of each side."""

    center: Point
    width: float
    height: float
    radius: float
    fill: str
    stroke: str


class Label(NamedTuple):
    """One line of text around `center`."""

    center: Point
    text: str
    color: str
    is_italic: bool = False


class Wire(NamedTuple):
    """A straight line of two `points`, or four with an S-curve between the middle two."""

    points: tuple[Point, ...]
    color: str = LIGHT_PALETTE.faint
    width: float = 0.8
    has_arrow: bool = False
    is_dashed: bool = False

    @property
    def control_points(self) -> tuple[Point, Point]:
        """The control points of the cubic Bézier curve between the middle two points."""
        (x0, y0), (x1, y1) = self.points[1:3]
        return ((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1)


@dataclass
class Scene:
    """One picture. Wires are drawn first, and labels last."""

    width: float
    height: float
    wires: list[Wire] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def add_label(self, center: Point, text: str, color: str, is_italic: bool = False) -> None:
        """Add the sanitized `text`."""
        self.labels.append(Label(center, sanitize_text(text), color, is_italic))


def estimate_label_width(text: str) -> float:
    """Return a width that `text` does not exceed in the usual text fonts."""
    return FONT_SIZE * sum(
        0.4
        if char in _NARROW_CHARACTERS
        else 0.85
        if char in _WIDE_CHARACTERS
        else 0.62 * measure_cell_width(char)
        for char in text
    )


def _lighten_color(color: str, strength: float) -> str:
    """Return `color` mixed with white. A `strength` of 1 leaves it unchanged."""
    channels = (round(255 + strength * (channel - 255)) for channel in bytes.fromhex(color[1:]))
    return f"#{bytes(channels).hex()}"


def build_scenes(diagram: GraphDiagram | NetworkDiagram) -> list[Scene]:
    """Return the pictures of `diagram`: one, or several for a graph too large for a page."""
    if isinstance(diagram, NetworkDiagram):
        return [_build_network_scene(diagram)]

    max_width = _MAX_WIDTH_WITH_BLANKS if diagram.has_blanks else _MAX_WIDTH

    def fits(panel: Panel) -> bool:
        width = _PanelGeometry(diagram, panel).width
        return width <= max_width and panel.line_count * _LINE_HEIGHT <= _MAX_HEIGHT

    return [_PanelGeometry(diagram, panel).draw() for panel in split_into_panels(diagram, fits)]


class _PanelGeometry:
    """Each column has its shapes, then their labels, then a gap for the curves of the wires."""

    def __init__(self, diagram: GraphDiagram, panel: Panel) -> None:
        self.diagram, self.panel = diagram, panel
        self.bounds: list[tuple[float, float, float]] = []  # left, start of the labels, right
        rises = [0] * len(panel.columns)
        for source, target in panel.edges:
            rises[source.column] = max(rises[source.column], abs(source.line - target.line))
        x = 2.0
        for column, rise in zip(panel.columns, rises, strict=True):
            indices = [vertex.node_index for vertex in column if not vertex.is_waypoint]
            widths = [
                max(self._measure_shape(index), estimate_label_width(diagram.nodes[index].symbol))
                for index in indices
            ]
            label_x = x + max(widths, default=0)
            right = label_x + max(map(self._measure_labels, indices), default=0)
            self.bounds.append((x, label_x, right))
            x = right + (min(14 + 3 * rise, 60) if rise else 6)
        self.width = self.bounds[-1][2] + 2

    def _is_repeated(self, index: int) -> bool:
        return bool(self.diagram.nodes[index].operation) and index not in self.panel.operations

    def _is_operation_visible(self, index: int) -> bool:
        return index in self.panel.operations and self.diagram.nodes[index].operation != "="

    def _measure_shape(self, index: int) -> float:
        node = self.diagram.nodes[index]
        text = node.operation if self._is_operation_visible(index) else node.symbol
        return max(2 * _RADIUS, estimate_label_width(text) + 5)

    def _measure_labels(self, index: int) -> float:
        node = self.diagram.nodes[index]
        width = max(map(estimate_label_width, (node.value, f"({node.gradient})"))) + 3
        if not self.diagram.has_blanks:
            return width
        visible_texts = [f"({text})" for text in self.diagram.get_labels(index) if text]
        return max([_BLANK_SIZE[0] + 6, *map(estimate_label_width, visible_texts)])

    def _locate(self, vertex: Vertex) -> tuple[float, float, float]:
        """Return the x of the left and right side of `vertex`, and the y of its center."""
        left, label_x, _ = self.bounds[vertex.column]
        half_width = 0 if vertex.is_waypoint else self._measure_shape(vertex.node_index) / 2
        center = (left + label_x) / 2
        return center - half_width, center + half_width, (vertex.line + 0.7) * _LINE_HEIGHT

    def draw(self) -> Scene:
        """Return the scene of the panel."""
        scene = Scene(self.width, (self.panel.line_count + 0.1) * _LINE_HEIGHT)
        sources: dict[Vertex, list[Vertex]] = defaultdict(list)
        for source, target in sorted(self.panel.edges, key=lambda edge: edge[0].line):
            inputs = self.diagram.nodes[target.node_index].inputs
            sources[target] += [source] * (
                1 if target.is_waypoint else inputs.count(source.node_index)
            )
        for target, vertices in sources.items():
            scene.wires += [
                self._route_wire(
                    source, target, index - (len(vertices) - 1) / 2 if len(vertices) < 4 else 0
                )
                for index, source in enumerate(vertices)
            ]
        if any(self._is_repeated(source.node_index) for source, _ in self.panel.edges):
            scene.height += _LINE_HEIGHT
            center = self.width / 2, scene.height - _LINE_HEIGHT / 2
            scene.add_label(center, "(continued)", LIGHT_PALETTE.faint)
        used_vertices = {source for source, _ in self.panel.edges}
        for vertex in (*column for column in self.panel.columns):
            if not vertex.is_waypoint:
                self._draw_node(scene, vertex)
            if vertex not in used_vertices:
                _, x, y = self._locate(vertex)
                scene.wires.append(Wire(((x, y), (self.bounds[vertex.column][2], y))))
        return scene

    def _route_wire(self, source: Vertex, target: Vertex, port: float) -> Wire:
        (_, x0, y0), (x1, _, y1) = self._locate(source), self._locate(target)
        offset = port * _PORT_SPACING
        x1 += _RADIUS - math.sqrt(_RADIUS**2 - offset**2)
        curve_start, curve_end = self.bounds[source.column][2], self.bounds[target.column][0] - 4
        points = (x0, y0), (curve_start, y0), (curve_end, y1 + offset), (x1, y1 + offset)
        return Wire(points, has_arrow=not target.is_waypoint)

    def _draw_node(self, scene: Scene, vertex: Vertex) -> None:
        diagram, index, palette = self.diagram, vertex.node_index, LIGHT_PALETTE
        node, (left, right, y) = diagram.nodes[index], self._locate(vertex)
        x, color = (left + right) / 2, palette.get_colour(node.role)
        is_operation = index in self.panel.operations
        if is_operation:
            shape = Shape((x, y), right - left, 2 * _RADIUS, _RADIUS, palette.paper, palette.ink)
        else:
            shape = Shape((x, y), right - left, 1.8 * _RADIUS, 3, _lighten_color(color, 0.1), color)
        is_highlighted = index == diagram.highlighted_index
        scene.shapes.append(shape._replace(fill=palette.highlight) if is_highlighted else shape)
        if shows_operation := self._is_operation_visible(index):
            scene.add_label((x, y), node.operation, palette.ink)
        scene.add_label(
            (x, y - (_RADIUS + 8) * shows_operation), node.symbol, color, is_italic=True
        )

        value, gradient = diagram.get_labels(index)
        label_x = sum(self.bounds[vertex.column][1:]) / 2
        for side, text, color in (
            (-1, value, palette.good),
            (1, gradient and f"({gradient})", palette.get_colour(Role.GRADIENT)),
        ):
            if text is not None:
                scene.add_label((label_x, y + 7.5 * side), text, color)
            elif diagram.has_blanks and not self._is_repeated(index):
                center = label_x, y + side * (_BLANK_SIZE[1] / 2 + 2.5)
                scene.shapes.append(
                    Shape(center, *_BLANK_SIZE, 1, palette.paper, _lighten_color(color, 0.5))
                )


def _build_network_scene(diagram: NetworkDiagram) -> Scene:
    layers, color = diagram.layers, LIGHT_PALETTE.get_colour(diagram.role)
    units = [unit for layer in layers for unit in layer if unit]
    width = max(2 * _UNIT_RADIUS, *(estimate_label_width(unit.number) + 4 for unit in units))
    column_width = max(width, *(estimate_label_width(unit.symbol) for unit in units))
    spacing = max(min(_LAYER_SPACING, _MAX_WIDTH / len(layers)), column_width + 30)
    height = max(map(len, layers)) * _UNIT_SPACING
    scene = Scene(spacing * (len(layers) - 1) + column_width + 4, height + 4)

    def locate_unit(layer: int, index: int, side: int = 0) -> Point:
        x = 2 + column_width / 2 + layer * spacing + side * width / 2
        return x, height / 2 + (index - (len(layers[layer]) - 1) / 2) * _UNIT_SPACING + 8

    for weight in sorted(diagram.weights, key=lambda weight: abs(weight.intensity)):
        start, end = (
            locate_unit(weight.layer, weight.source, 1),
            locate_unit(weight.layer + 1, weight.target, -1),
        )
        margin = (column_width - width) / 2  # keeps the wire clear of a long symbol
        points = (start[0] + margin, start[1]), (end[0] - margin, end[1])
        strength = abs(weight.intensity)
        scene.wires.append(
            Wire(
                points,
                _lighten_color(color, 0.2 + 0.8 * strength),
                0.4 + 1.4 * strength,
                is_dashed=weight.intensity < 0,
            )
        )
    for layer_index, layer in enumerate(layers):
        for index, unit in enumerate(layer):
            x, y = locate_unit(layer_index, index)
            if unit is None:
                scene.add_label((x, y - 6), "⋮", LIGHT_PALETTE.ink)
                continue
            fill = _lighten_color(color, 0.5 * unit.intensity)
            scene.shapes.append(
                Shape((x, y), width, 2 * _UNIT_RADIUS, _UNIT_RADIUS, fill, LIGHT_PALETTE.ink)
            )
            scene.add_label((x, y), unit.number, LIGHT_PALETTE.ink)
            scene.add_label(
                (x, y - _UNIT_RADIUS - 7.5), unit.symbol, LIGHT_PALETTE.ink, is_italic=True
            )
    return scene
