"""The layered layout of a GraphDiagram, split into panels that each fit the available width."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fast_sugiyama import from_edges

from explainer.document import GraphDiagram

NODE_HEIGHT = 3  # lines: the value, the node and the gradient
_MAX_PANEL_OPERATIONS = 24


class Vertex(NamedTuple):
    """A node, or a point where an edge from that node crosses a column."""

    node_index: int
    column: int
    line: int
    is_waypoint: bool = False


class Panel(NamedTuple):
    """Consecutive operations with their operands. Each edge joins adjacent columns."""

    operations: range  # node indices; any other operation is repeated from an earlier panel
    columns: tuple[tuple[Vertex, ...], ...]
    edges: tuple[tuple[Vertex, Vertex], ...]
    is_connected: bool

    @property
    def line_count(self) -> int:
        """The height of the panel."""
        return max(vertex.line for column in self.columns for vertex in column) + 2


def split_into_panels(diagram: GraphDiagram, fits: Callable[[Panel], bool]) -> list[Panel]:
    """Return the panels of `diagram`, each as large as `fits` allows but with an operation."""
    inputs = tuple(node.inputs for node in diagram.nodes)
    start = next(index for index, node in enumerate(diagram.nodes) if node.operation)
    panels: list[Panel] = []
    while start < len(inputs):
        max_size = min(_MAX_PANEL_OPERATIONS, len(inputs) - start)

        def build_panel(size: int, start: int = start) -> Panel:
            return _layout_panel(inputs[start : start + size], start)

        size = min(len(panels[-1].operations), max_size) if panels else max_size
        while size > 1 and not fits(build_panel(size)):
            size -= 1
        while size < max_size and fits(build_panel(size + 1)):
            size += 1
        connected_sizes = (
            smaller
            for smaller in range(size, size // 2, -1)
            if build_panel(smaller).is_connected and fits(build_panel(smaller))
        )
        size = next(connected_sizes, size)
        if len(inputs) - start - size == 1 and size > 3 and fits(build_panel(size - 2)):
            size -= 2  # the root is not left alone in the last panel
        panels.append(build_panel(size))
        start += size
    return panels


@lru_cache(maxsize=256)
def _layout_panel(inputs: Sequence[tuple[int, ...]], start: int) -> Panel:
    """Return the panel of the operations from index `start` on, whose operands are `inputs`."""
    operations = range(start, start + len(inputs))
    edges = [
        (source, target)
        for target, sources in zip(operations, inputs, strict=True)
        for source in dict.fromkeys(sources)
    ]
    # The layout keeps the order of ids where it can, so they follow the order of the operands.
    node_indices = list(dict.fromkeys([*(index for edge in edges for index in edge), *operations]))
    ids = {node_index: vertex_id for vertex_id, node_index in enumerate(node_indices)}
    components = from_edges(
        [(ids[source], ids[target]) for source, target in edges],
        vertex_spacing=1,
        dummy_vertices=True,
    )
    connected_indices = {index for edge in edges for index in edge}
    layouts: list[tuple[Any, Any]]  # the library types ids as int | str
    layouts = [(positions, segments or []) for positions, _, _, segments in components]
    layouts += [
        ([(ids[index], (0, 0))], []) for index in operations if index not in connected_indices
    ]

    vertices: list[Vertex] = []
    panel_edges: list[tuple[Vertex, Vertex]] = []
    for positions, segments in sorted(layouts, key=lambda layout: min(layout[0])):
        first_line = max((vertex.line + NODE_HEIGHT for vertex in vertices), default=1)
        by_id = _place_vertices(dict(positions), segments, node_indices, first_line)
        vertices += by_id.values()
        panel_edges += [(by_id[source], by_id[target]) for source, target in segments]
    columns = tuple(
        tuple(vertex for vertex in vertices if vertex.column == column)
        for column in range(max(vertex.column for vertex in vertices) + 1)
    )
    return Panel(operations, columns, tuple(sorted(panel_edges)), len(layouts) == 1)


def _place_vertices(
    positions: dict[int, tuple[float, float]],
    segments: list[tuple[int, int]],
    node_indices: list[int],
    first_line: int,
) -> dict[int, Vertex]:
    """Return a connected component's vertices by id, snapped to columns and lines."""
    ranks = sorted({rank for _, rank in positions.values()}, reverse=True)
    min_offset = min(offset for offset, _ in positions.values())
    predecessors = {target: source for source, target in segments}
    vertices: dict[int, Vertex] = {}
    previous = None
    for vertex_id in sorted(
        positions, key=lambda key: (-positions[key][1], positions[key][0], key)
    ):
        offset, rank = positions[vertex_id]
        column, line = (
            ranks.index(rank),
            first_line + int((offset - min_offset) * NODE_HEIGHT + 0.5),
        )
        if previous is not None and previous.column == column:
            line = max(line, previous.line + NODE_HEIGHT)
        is_waypoint = vertex_id >= len(node_indices)
        node_index = (
            vertices[predecessors[vertex_id]].node_index if is_waypoint else node_indices[vertex_id]
        )
        previous = vertices[vertex_id] = Vertex(node_index, column, line, is_waypoint)
    return vertices
