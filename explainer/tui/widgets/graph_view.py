"""A scrollable computation graph whose nodes can be clicked."""

from dataclasses import replace

from explainer.document import GraphDiagram
from explainer.quantities.graph_values import Move
from explainer.rendering.terminal.render_buffer import HitRegion, RenderBuffer
from explainer.tui.widgets.document_view import DocumentView

_NODE_HEIGHT = 3  # lines: the value, the symbol and the gradient


class GraphView(DocumentView):
    """Displays a diagram, and keeps its highlighted node in the viewport."""

    def __init__(self) -> None:
        super().__init__(clickable_kinds=("quantity",))
        self._highlighted_index: int | None = None
        self._selected_move: Move | None = None

    def show_diagram(self, diagram: GraphDiagram, selected_move: Move | None = None) -> None:
        """Display `diagram`, with the cursor on the label that `selected_move` computes."""
        nodes = (replace(node, quantity=str(index)) for index, node in enumerate(diagram.nodes))
        self.show([replace(diagram, nodes=tuple(nodes))], keep_position=True)
        self._highlighted_index, self._selected_move = diagram.highlighted_index, selected_move
        self.cursor = None
        self.call_after_refresh(self.call_with_buffer, self._reveal_highlighted_node)

    def _list_node_regions(self, index: int | None) -> list[HitRegion]:
        regions = self.buffer.hit_regions if self.buffer else []
        matches = (region for region in regions if region[:2] == ("quantity", str(index)))
        return sorted(matches, key=lambda region: region.y)

    def _reveal_highlighted_node(self, buffer: RenderBuffer) -> None:
        # A node that recurs in a later panel is computed in the first.
        if regions := self._list_node_regions(self._highlighted_index):
            top = regions[0].y
            self.reveal(max(top - 1, 0), _NODE_HEIGHT + 1)
            if self._selected_move:
                y = top + (_NODE_HEIGHT - 1) * self._selected_move.is_backward
                self.set_cursor(next((region for region in regions if region.y == y), None))

    def find_clicked_move(self, region: HitRegion) -> Move:
        """Return the move for a click on `region`: backward if that is a gradient's label."""
        index = int(str(region.key))
        node_lines = {other.y for other in self._list_node_regions(index)}
        return Move(index, {region.y - 1, region.y - 2} <= node_lines)

    def fit_height(self, max_height: int) -> None:
        """Set the height to that of the content, but to at most `max_height` lines."""
        line_count = len(self.buffer.lines) if self.buffer else 0
        self.styles.height = min(line_count, max(max_height, _NODE_HEIGHT))
