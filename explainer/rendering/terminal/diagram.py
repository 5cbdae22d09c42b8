"""Computation graphs in box-drawing characters."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from explainer.document import GraphDiagram, Role
from explainer.printing.box_layout import FAINT_STYLE, PLAIN_STYLE, Row, TextStyle
from explainer.printing.characters import measure_cell_width, sanitize_text, to_ascii
from explainer.rendering.diagram.layout import Panel, Vertex, split_into_panels
from explainer.rendering.terminal.render_buffer import RenderBuffer

_MAX_PANEL_LINES = 22
_CONTINUATION = "continued, with … before a node from above:"
_BLANK = "_" * 6
_LEFT, _RIGHT, _UP, _DOWN = 1, 2, 4, 8
_GLYPHS = " ───│╯╰┴│╮╭┬│┤├┼"  # indexed by the directions that meet in a cell
_ASCII_GLYPHS = " ---|+++|+++|+++"

type _Lanes = dict[Vertex, list[Vertex]]  # the sources of each target, in the order of its lanes


class CellGrid:
    """Styled text at cell positions. Texts must not overlap."""

    def __init__(self) -> None:
        self._lines: dict[int, dict[int, tuple[str, TextStyle]]] = defaultdict(dict)

    def put(self, x: int, y: int, text: str, style: TextStyle) -> int:
        """Write `text` from the cell (`x`, `y`) on, and return the x after it."""
        if text:
            self._lines[y][x] = text, style
        return x + measure_cell_width(text)

    def to_rows(self) -> list[Row]:
        """Return the rows from the first to the last that has text."""
        rows: list[Row] = []
        for y in range(min(self._lines), max(self._lines) + 1):
            row: Row = []
            end = 0
            for x, (text, style) in sorted(self._lines[y].items()):
                row += [(" " * (x - end), PLAIN_STYLE), (text, style)]
                end = x + measure_cell_width(text)
            rows.append(row)
        return rows


def add_graph_diagram(buffer: RenderBuffer, diagram: GraphDiagram) -> None:
    """Add `diagram` to `buffer`, in several panels if it is too large for one."""
    painter = _GraphPainter(diagram, buffer.options.is_ascii)

    def fits(panel: Panel) -> bool:
        return panel.line_count <= _MAX_PANEL_LINES and painter.measure(panel) <= buffer.width

    for index, panel in enumerate(split_into_panels(diagram, fits)):
        if index:
            buffer.add_blank_line()
            buffer.add_boxes(*buffer.options.wrap_text(_CONTINUATION, buffer.width, FAINT_STYLE))
        buffer.add_rows(painter.draw(panel, buffer.width))


def _assign_lanes(panel: Panel) -> tuple[list[list[Vertex]], list[_Lanes]]:
    """Return the columns, and a vertical lane for each target in the gap before each column.

    A column moves down if no order of the lanes keeps two edges from sharing a line.
    """
    sources: dict[Vertex, list[Vertex]] = defaultdict(list)
    for source, target in panel.edges:
        sources[target].append(source)
    moved = {vertex: vertex for vertex in panel.columns[0]}
    columns, gaps = [list(panel.columns[0])], []
    for column in panel.columns[1:]:
        shift, lanes = 0, None
        while lanes is None:
            moved |= {vertex: vertex._replace(line=vertex.line + shift) for vertex in column}
            lanes = _order_lanes(
                {moved[target]: [moved[source] for source in sources[target]] for target in column}
            )
            shift += 1
        columns.append([moved[vertex] for vertex in column])
        gaps.append(lanes)
    return columns, gaps


def _order_lanes(sources: _Lanes) -> _Lanes | None:
    """Return `sources` ordered so that no source's line runs into a target's, or else None."""
    predecessors = {
        target: [
            other
            for other in sources
            if other != target and any(source.line == target.line for source in sources[other])
        ]
        for target in sources
    }
    try:
        order = list(TopologicalSorter(predecessors).static_order())
    except CycleError:
        return None
    return {target: sources[target] for target in order if sources[target]}


def _pack_lanes(lanes: _Lanes) -> dict[Vertex, int]:
    """Return the x offset of each lane. Lanes share one where their lines do not overlap."""
    offsets: dict[Vertex, int] = {}
    spans: list[tuple[int, int, int]] = []
    for target, sources in lanes.items():
        lines = [vertex.line for vertex in (target, *sources)]
        top, bottom = min(lines), max(lines)
        offsets[target] = max(
            (x + 2 for low, high, x in spans if low <= bottom and top <= high), default=0
        )
        spans.append((top, bottom, offsets[target]))
    return offsets


class _GraphPainter:
    def __init__(self, diagram: GraphDiagram, is_ascii: bool) -> None:
        self.diagram, self.is_ascii = diagram, is_ascii
        self.label_widths = [
            max(
                measure_cell_width(self._encode(node.value)),
                measure_cell_width(self._encode(node.gradient)) + 2,
                len(_BLANK) + 2 if diagram.has_blanks else 0,
            )
            for node in diagram.nodes
        ]

    def _encode(self, text: str) -> str:
        return to_ascii(sanitize_text(text)) if self.is_ascii else sanitize_text(text)

    def _format_node(self, panel: Panel, index: int) -> tuple[str, str]:
        """Return the texts of the operation and of the symbol of node `index`."""
        node = self.diagram.nodes[index]
        if node.operation == "=" and index in panel.operations:
            return "", self._encode(f"[{node.symbol}]")
        operation = node.operation.replace("×", "*") if self.is_ascii else node.operation
        box = f"[{operation}]" if index in panel.operations else "…" * bool(operation)
        return self._encode(box), self._encode(node.symbol)

    def _measure_column(self, panel: Panel, column: list[Vertex]) -> int:
        widths = (
            max(
                self.label_widths[index],
                measure_cell_width("".join(self._format_node(panel, index))) + 1,
            )
            for index, _, _, is_waypoint in column
            if not is_waypoint
        )
        return max(widths, default=1)

    def measure(self, panel: Panel) -> int:
        """Return the width of `panel` in cells, without padding."""
        columns, gaps = _assign_lanes(panel)
        gap_widths = (max(_pack_lanes(lanes).values()) + 2 for lanes in gaps)
        return sum(self._measure_column(panel, column) for column in columns) + sum(gap_widths)

    def draw(self, panel: Panel, max_width: int) -> list[Row]:
        """Return the rows of `panel`, padded as far as `max_width` allows."""
        columns, gaps = _assign_lanes(panel)
        padding = min(max(max_width - self.measure(panel), 0) // len(columns), 3)
        grid, x = CellGrid(), 0
        wires: dict[tuple[int, int], int] = defaultdict(int)
        for column, lanes in zip(columns, [*gaps, {}], strict=True):
            starts = {
                vertex: x if vertex.is_waypoint else self._draw_node(grid, panel, vertex, x)
                for vertex in column
            }
            lane_x = x + self._measure_column(panel, column) + (padding + 1) // 2
            offsets = _pack_lanes(lanes)
            x = lane_x + max(offsets.values(), default=0) + 2 + padding // 2
            _route_edges(wires, lanes, starts, {key: lane_x + offsets[key] for key in lanes}, x)
        glyphs = _ASCII_GLYPHS if self.is_ascii else _GLYPHS
        for (wire_x, y), directions in wires.items():
            grid.put(wire_x, y, glyphs[directions], FAINT_STYLE)
        return grid.to_rows()

    def _draw_node(self, grid: CellGrid, panel: Panel, vertex: Vertex, x: int) -> int:
        """Draw the node and its labels at `x`, and return the x at which its edges start."""
        diagram, index = self.diagram, vertex.node_index
        node, blank = diagram.nodes[index], _BLANK * diagram.has_blanks
        style = TextStyle(node.role, "", index == diagram.highlighted_index, node.quantity)
        value, gradient = diagram.get_labels(index)
        if diagram.has_blanks and node.operation and index not in panel.operations:
            blank = ""  # the blanks of this node are in an earlier panel
        value_text = self._encode(value or blank)
        indent = measure_cell_width(value_text) < self.label_widths[index]
        grid.put(x + indent, vertex.line - 1, value_text, style._replace(role=Role.PLAIN))
        if gradient := gradient or blank:
            gradient_text = self._encode(f"({gradient})")
            grid.put(x, vertex.line + 1, gradient_text, style._replace(role=Role.GRADIENT))
        box, symbol = self._format_node(panel, index)
        x = grid.put(x, vertex.line, box, style._replace(role=Role.PLAIN, tone="strong"))
        return grid.put(x, vertex.line, symbol, style)


def _route_edges(
    wires: dict[tuple[int, int], int],
    lanes: _Lanes,
    starts: dict[Vertex, int],
    lane_positions: dict[Vertex, int],
    end: int,
) -> None:
    """Add the directions of each cell on the edges of one gap. A lane hides what it crosses."""
    for target, sources in lanes.items():
        lane_x = lane_positions[target]
        runs = [(source.line, starts[source], lane_x) for source in sources]
        for y, first_x, last_x in (*runs, (target.line, lane_x + 1, end)):
            for x in range(first_x, last_x):
                wires[x, y] |= _LEFT | _RIGHT
    for target, sources in lanes.items():
        x, source_lines = lane_positions[target], {source.line for source in sources}
        lines = range(min(target.line, *source_lines), max(target.line, *source_lines) + 1)
        for y in lines:
            is_joined = y in source_lines
            wires[x, y] = (wires[x, y] | _LEFT if is_joined else 0) | _RIGHT * (y == target.line)
        for upper, lower in pairwise(lines):
            wires[x, upper] |= _DOWN
            wires[x, lower] |= _UP
