"""The geometry of computation graphs and networks, in the terminal and in vector formats."""

import random
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from matplotlib.textpath import TextPath

from explainer import explain
from explainer.document import DiagramNode, Document, GraphDiagram, Style
from explainer.printing.characters import measure_cell_width
from explainer.quantities.graph_values import Move
from explainer.rendering.diagram.scene import BASELINE_OFFSET, FONT_SIZE, build_scenes
from explainer.rendering.text import render_text
from explainer.reports.graph.diagram import reveal_move
from explainer.reports.graph.report import GraphReport

SIGMOID = {
    "objective": "1/(1 + exp(-(w0*x0 + w1*x1 + w2)))",
    "start": {"w0": 2, "x0": -1, "w1": -3, "x1": -2, "w2": -3},
}
# The directions, as (dx, dy), in which each character continues a wire.
LEFT, RIGHT, UP, DOWN = (-1, 0), (1, 0), (0, -1), (0, 1)
EXITS = {
    "─": {LEFT, RIGHT},
    "│": {UP, DOWN},
    "╮": {LEFT, DOWN},
    "╯": {LEFT, UP},
    "╭": {RIGHT, DOWN},
    "╰": {RIGHT, UP},
    "├": {UP, DOWN, RIGHT},
    "┤": {UP, DOWN, LEFT},
    "┬": {LEFT, RIGHT, DOWN},
    "┴": {LEFT, RIGHT, UP},
    "┼": {LEFT, RIGHT, UP, DOWN},
}


def build_report(*problem, shading="value", **keys):
    prepared = explain(*problem, steps=0, **keys)._prepared
    return GraphReport(prepared, prepared.initial_parameters, shading=shading)


def build_random_diagram(seed):
    generator, nodes, unused = random.Random(seed), [], []
    for index in range(4 + seed):
        inputs = () if index < 3 else {unused.pop(0), generator.randrange(index)}
        if index == 3 + seed:
            inputs = {*inputs, *unused}
        value = f"{generator.uniform(-1, 1) * 10 ** generator.randrange(4):.2f}"
        operation = generator.choice(["+", "×", "softplus"]) if inputs else ""
        nodes.append(DiagramNode(f"n{index}", operation, tuple(inputs), value, value[::-1]))
        unused.append(index)
    return GraphDiagram("", tuple(nodes))


def render_lines(diagram, width=80, **options):
    return render_text(Document("", (diagram,)), width, **options).splitlines()


@cache
def measure_ink(text):
    vertices = TextPath((0, 0), text, FONT_SIZE).vertices
    return vertices[:, 0].max(), -vertices[:, 1].max(), -vertices[:, 1].min()


def get_label_box(label):
    (x, y), (width, top, bottom) = label.center, measure_ink(label.text)
    return x - width / 2, y + BASELINE_OFFSET + top, x + width / 2, y + BASELINE_OFFSET + bottom


def get_shape_box(shape, margin=0):
    (x, y), dx, dy = shape.center, shape.width / 2 - margin, shape.height / 2 - margin
    return x - dx, y - dy, x + dx, y + dy


def sample_wire(wire):
    t, points = np.linspace(0, 1, 60)[:, None], np.array(wire.points)
    if len(points) == 2:
        return points[0] + t * (points[1] - points[0])
    start, curve_start, curve_end, end = points
    first, second = np.array(wire.control_points)
    curve = (1 - t) ** 3 * curve_start + 3 * t * (1 - t) * ((1 - t) * first + t * second)
    leads = start + t * (curve_start - start), curve_end + t * (end - curve_end)
    return np.vstack([curve + t**3 * curve_end, *leads])


def assert_no_overlap(scene):
    label_boxes = list(map(get_label_box, scene.labels))
    for boxes in label_boxes, list(map(get_shape_box, scene.shapes)):
        for a, b in combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (a, b)
    x, y = np.vstack(list(map(sample_wire, scene.wires))).T
    for left, top, right, bottom in [*label_boxes, *(get_shape_box(s, 3) for s in scene.shapes)]:
        assert not ((left < x) & (x < right) & (top < y) & (y < bottom)).any()
        assert left >= 0 and top >= 0 and right <= scene.width and bottom <= scene.height


@pytest.mark.parametrize("seed", range(0, 40, 6))
def test_scene_has_no_wire_through_a_node_and_no_overlapping_labels(seed):
    diagram = build_random_diagram(seed)
    blank_diagram = replace(diagram, value_count=3, gradient_count=0, has_blanks=True)
    for scene in (*build_scenes(diagram), *build_scenes(blank_diagram)):
        assert_no_overlap(scene)


@pytest.mark.parametrize("example", ["houses", "exam", "flowers", "network", "xor"])
def test_scenes_of_examples_have_no_overlap(example):
    report = build_report(example)
    _, graph_diagram = report.iter_figure_blocks(Style())
    for diagram in (graph_diagram, *list(report.iter_network_blocks(Style()))[-1:]):
        for scene in build_scenes(diagram):
            assert_no_overlap(scene)


@pytest.mark.parametrize("seed", range(0, 40, 3))
def test_text_has_every_label_intact_and_no_broken_wire(seed):
    diagram = build_random_diagram(seed)
    lines = render_lines(diagram)
    text = "\n".join(lines)
    assert max(map(measure_cell_width, lines)) <= 80
    for node in diagram.nodes:
        assert node.value in text and f"({node.gradient})" in text
        assert not node.operation or f"[{node.operation}]{node.symbol}" in text
    for y, line in enumerate(lines):
        for x, character in enumerate(line):
            for dx, dy in EXITS.get(character, ()):
                neighbor = lines[y + dy][x + dx]
                is_node = not dy and (neighbor == "[" if dx > 0 else neighbor.isdigit())
                is_crossing = not dy and neighbor == "│"
                assert is_node or is_crossing or (-dx, -dy) in EXITS[neighbor], (x, y)


def test_text_of_thirteen_nodes_fits_one_screen():
    _, diagram = build_report(**SIGMOID).iter_figure_blocks(Style())
    lines = render_lines(diagram)
    assert len(diagram.nodes) == 13 and len(lines) <= 20 and "continued" not in "".join(lines)
    assert "".join(render_lines(diagram, ascii=True)).isascii()


def test_move_reveals_labels_without_moving_a_node():
    report = build_report(objective="(x + y)*z", start={"x": -2, "y": 5, "z": -4})
    _, diagram = report.iter_figure_blocks(Style())
    forward, backward = (
        "\n".join(render_lines(reveal_move(diagram, Move(3, is_backward))))
        for is_backward in (False, True)
    )
    assert "−12" not in forward and "(" not in forward
    assert "−12" in backward and backward.count("(") == 2
    assert all(
        text.splitlines()[3].startswith(" 5    ├──[+]v₁───╮") for text in (forward, backward)
    )


def test_blank_diagram_shows_only_the_inputs():
    _, diagram = build_report(**SIGMOID).iter_figure_blocks(Style(), "blank")
    text = "\n".join(render_lines(diagram, 120))
    assert text.count("______") == 8 + 13 and "−3" in text and "0." not in text


def test_network_has_the_weights_of_each_layer_by_value_and_by_gradient():
    keys = {
        "model": "h = relu(W1 x); y = w2^T h",
        "start": {"W1": [[1, 2], [-4, 3], [0.5, 0]], "w2": [1, -2, 2]},
        "scale": "none",
    }
    table = {"x1": [1, 2], "x2": [2, 1], "y": [0, 1]}
    *_, diagram = build_report(table, **keys).iter_network_blocks(Style())
    assert [[unit.number for unit in layer] for layer in diagram.layers] == [
        ["1", "2"],
        ["5", "2", "0.5"],
        ["2"],
    ]
    weights = {(w.layer, w.source, w.target): 4 * w.intensity for w in diagram.weights}
    assert (len(weights), weights[0, 0, 1], weights[0, 1, 0], weights[1, 1, 0]) == (9, -4, 2, -2)
    *_, diagram = build_report(table, shading="gradient", **keys).iter_network_blocks(Style())
    assert [unit.number for unit in diagram.layers[1]] == ["2", "−4", "4"]
