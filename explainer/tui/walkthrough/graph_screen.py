"""The walk-through's view of the computation graph, which advances one node at a time."""

from dataclasses import dataclass, replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Resize

from explainer.api.renderable import Renderable
from explainer.document import (
    Block,
    Document,
    Equations,
    GraphDiagram,
    Paragraph,
    Style,
    format_text,
)
from explainer.errors import InputError
from explainer.quantities.graph_nodes import build_node_quantity
from explainer.quantities.graph_values import GraphValues, Move
from explainer.reports.graph.diagram import build_graph_diagram, list_moves, reveal_move
from explainer.reports.graph.equations import build_move_line
from explainer.reports.graph.network import Shading
from explainer.reports.graph.report import GraphReport
from explainer.symbolic.computation_graph import MAX_NODE_COUNT, GraphSizeError
from explainer.tui.walkthrough.error_rows import get_initial_row_index
from explainer.tui.walkthrough.navigation_actions import GraphPracticeRequested
from explainer.tui.walkthrough.prompts import build_row_prompt, build_step_prompt
from explainer.tui.walkthrough.session import Session
from explainer.tui.walkthrough.trace import TraceScreen
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.graph_view import GraphView
from explainer.tui.workers import run_in_background

_BAR_COUNT = 2
_NEXT_SHADING: dict[Shading | None, Shading | None] = {
    None: "value",
    "value": "gradient",
    "gradient": None,
}
_INTRODUCTION = (
    "The inputs are known. Values go forward, above the lines, and then the gradients of {root} "
    "come back below them, in brackets."
)


@dataclass(frozen=True)
class _GraphContent:
    """What the screen displays for one step, row, fold and shading."""

    report: GraphReport
    values: GraphValues
    diagram: GraphDiagram
    moves: list[Move]
    network_blocks: tuple[Block, ...]  # empty unless the model is a layered network


def _build_content(report: GraphReport, style: Style) -> _GraphContent:
    values, _ = report.select_values(style)
    network_blocks = tuple(report.iter_network_blocks(style))
    diagram = build_graph_diagram(values, style)
    return _GraphContent(report, values, diagram, list_moves(values.graph), network_blocks)


class GraphScreen(FullScreen[None]):
    """Displays the graph at the step and row of `session`, and moves those too."""

    ABOUT = (
        "The computation graph: values go forward and gradients come back, a node at a time. "
        "Each gradient is the gradient from above times the local derivative."
    )
    DEFAULT_CSS = """
    GraphScreen DocumentView { padding: 0 0 0 1; }
    GraphScreen GraphView { margin-bottom: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "select(1)", "node", key_display="←→", tooltip="Pick another node"),
        Binding("left", "select(-1)", show=False),
        Binding("up", "select_pass(False)", "value", tooltip="Pick the node's value"),
        Binding("down", "select_pass(True)", "gradient", tooltip="Pick the node's gradient"),
        Binding("enter", "trace", "where is it from?", tooltip="Trace the picked number"),
        Binding("escape", "deselect", "done", tooltip="Stop picking"),
        Binding("right,space,pagedown", "move(1)", "next", tooltip="Work the next node"),
        Binding("left,pageup", "move(-1)", "back", tooltip="Go back a node"),
        Binding("enter", "pick", "why?", tooltip="Pick a node to trace"),
        Binding("tab", "shade", "units", tooltip="Show units and weights, by value or gradient"),
        Binding("t", "practise", "practise", tooltip="Fill in the graph yourself, with hints"),
        Binding("f", "fold(True)", "fold", tooltip="Show one node for each definition"),
        Binding("f", "fold(False)", "unfold", tooltip="Show one node for each operation"),
        Binding("n", "step(1)", "step", tooltip="Go to the next step"),
        Binding("down", "row(1)", "row", key_display="↑↓", tooltip="Go to another row"),
        Binding("up", "row(-1)", show=False),
        Binding("end", "jump(True)", "fill in", tooltip="Show every value and gradient"),
        Binding("home", "jump(False)", "start", False, tooltip="Show the inputs alone"),
        Binding("N", "step(-1)", "step back", False, tooltip="Go to the step before"),
        Binding("g", "go_to", "go to", False, tooltip="Go to a step by its number"),
        Binding("r", "find_row", "find row", False, tooltip="Go to a row by its number"),
        Binding("shift+down,down", "scroll(1)", "scroll down", False, tooltip="Scroll down"),
        Binding("shift+up,up", "scroll(-1)", "scroll up", False, tooltip="Scroll up"),
    ]
    _ACTIONS = frozenset(
        binding.action.partition("(")[0] for binding in Binding.make_bindings(BINDINGS)
    )

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._content: _GraphContent | None = None
        self._fold: bool | None = None  # None folds a large graph
        self._shading: Shading | None = None  # None displays the graph, not the units
        self._move_count = 0  # of the moves that are done
        self._selected_move: Move | None = None
        self._graph_view, self._equation_view = GraphView(), DocumentView()

    def compose(self) -> ComposeResult:
        yield from (TitleBar("Graph"), self._graph_view, self._equation_view, KeyHints())

    def on_mount(self) -> None:
        self._load_content()

    def on_resize(self, event: Resize) -> None:
        self.call_after_refresh(self._redraw)

    def _load_content(self) -> None:
        """Evaluate the graph at the session's step and row in a thread, and then display it."""
        session, style = self._session, self.app.settings.style
        result, step, row = session.result, session.step, session.row
        fold, shading = self._fold, self._shading or "value"
        if row is None and (train := result.prepared.train) is not None:
            row = int(train.row_numbers[get_initial_row_index(result, step)])

        def build_content() -> _GraphContent:
            parameters = result.run.get_record(step).parameters
            report = GraphReport(
                result.prepared, parameters, step, row, fold, shading=shading, result=result
            )
            return _build_content(report, style)

        run_in_background(
            self,
            build_content,
            self._set_content,
            self._show_error,
            group="graph",
            blocks_input=True,
            status="Drawing the graph",
        )

    def _set_content(self, content: _GraphContent) -> None:
        if self._content and len(self._content.moves) != len(content.moves):
            is_complete = self._move_count == len(self._content.moves)
            self._move_count, self._selected_move = is_complete * len(content.moves), None
        self._content = content
        self._redraw()

    def _show_error(self, error: InputError) -> None:
        is_too_large = isinstance(error, GraphSizeError)
        if self._content and is_too_large:
            self._fold = True
            message = f"Unfolded, the graph has more than {MAX_NODE_COUNT:,} nodes."
            self.notify(message, severity="warning")
        else:
            self._graph_view.show([Paragraph((f"This graph cannot be drawn. {error}",))])

    def _redraw(self) -> None:
        if (content := self._content) is None:
            return
        values = content.values
        row_text = "" if values.row is None else f", row {values.row:,}"
        title = f"Graph at step {values.step:,}{row_text}" + ", folded" * values.graph.is_folded
        if self._shading:
            _heading, legend, network = content.network_blocks
            status, blocks = f"Units and weights, by {self._shading}", [legend]
            self._graph_view.show([network], keep_position=True)
        else:
            status, diagram, blocks = self._build_frame(content)
            self._graph_view.show_diagram(diagram, self._selected_move)
        self.query_one(TitleBar).show(title, status)
        self._equation_view.show(blocks)
        free_height, buffer = self.size.height - _BAR_COUNT, self._equation_view.buffer
        line_count = min(len(buffer.lines) if buffer else 0, free_height * 2 // 3)
        self._graph_view.fit_height(free_height - line_count - 1)
        self.refresh_bindings()

    def _build_frame(self, content: _GraphContent) -> tuple[str, GraphDiagram, list[Block]]:
        """Return the status, the diagram and the blocks below it, for the current move."""
        values, moves = content.values, content.moves
        if move := self._selected_move:
            status = "Pick a number to trace"
            diagram = replace(content.diagram, highlighted_index=move.node_index)
        elif self._move_count:
            move = moves[self._move_count - 1]
            pass_moves = [other for other in moves if other.is_backward == move.is_backward]
            name = "Backward" if move.is_backward else "Forward"
            status = f"{name} pass, {pass_moves.index(move) + 1} of {len(pass_moves)}"
            diagram = reveal_move(content.diagram, move)
        else:
            graph = values.graph
            diagram = replace(content.diagram, value_count=graph.input_count, gradient_count=0)
            return "Inputs", diagram, [Paragraph(format_text(_INTRODUCTION, root=graph.root))]
        line = build_move_line(values, move, self.app.settings.style)
        return status, diagram, [Equations((line,))]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action not in self._ACTIONS:
            return super().check_action(action, parameters)
        if (content := self._content) is None:
            return False
        if action in ("select", "select_pass", "trace", "deselect"):
            return self._selected_move is not None
        is_folded = content.values.graph.is_folded
        availability = {
            "shade": bool(content.network_blocks),
            "fold": parameters != (is_folded,) and not self._shading,
            "pick": not self._shading,
            "jump": not self._shading,
            "row": self._session.prepared.train is not None,
            "find_row": self._session.prepared.train is not None,
        }
        return self._selected_move is None and availability.get(action, True)

    def action_move(self, delta: int) -> None:
        assert self._content is not None
        total_count, move_count = len(self._content.moves), self._move_count + delta
        if 0 <= move_count <= total_count and not self._shading:
            self._move_count = move_count
            self._redraw()
        elif 0 <= self._session.step + delta <= self._session.result.run.last_step:
            self._move_count = 0 if delta > 0 else total_count
            self.action_step(delta)

    def action_jump(self, is_end: bool) -> None:
        assert self._content is not None
        self._move_count = is_end * len(self._content.moves)
        self._redraw()

    def action_step(self, delta: int) -> None:
        self._set_step(self._session.step + delta)

    def action_go_to(self) -> None:
        self.app.push_screen(build_step_prompt(self._session.result), self._set_step)

    def _set_step(self, step: int | None) -> None:
        if step is not None:
            self._session.seek(step)
            self._load_content()

    def action_row(self, delta: int) -> None:
        train = self._session.prepared.train
        assert self._content is not None and train is not None
        index = (train.find_row_index(self._content.report.row or 0) or 0) + delta
        self._set_row(int(train.row_numbers[max(0, min(index, len(train) - 1))]))

    def action_find_row(self) -> None:
        self.app.push_screen(build_row_prompt(self._session.prepared), self._set_row)

    def _set_row(self, row: int | None) -> None:
        if row is not None:
            self._session.row = row
            self._load_content()

    def action_fold(self, is_folded: bool) -> None:
        self._fold = is_folded
        self._load_content()

    def action_shade(self) -> None:
        self._shading = _NEXT_SHADING[self._shading]
        self._load_content()

    def action_scroll(self, page_count: int) -> None:
        self._graph_view.scroll_pages(page_count)
        self._equation_view.scroll_pages(page_count)

    def action_pick(self) -> None:
        assert self._content is not None
        self._select_move([Move(0, False), *self._content.moves][self._move_count])

    def action_select(self, delta: int) -> None:
        assert self._content is not None and self._selected_move is not None
        index, is_backward = self._selected_move
        self._select_move(Move((index + delta) % len(self._content.diagram.nodes), is_backward))

    def action_select_pass(self, is_backward: bool) -> None:
        assert self._selected_move is not None
        self._select_move(self._selected_move._replace(is_backward=is_backward))

    def action_deselect(self) -> None:
        self._select_move(None)

    def _select_move(self, move: Move | None) -> None:
        self._selected_move = move
        self._redraw()

    def on_document_view_picked(self, event: DocumentView.Picked) -> None:
        if (move := self._graph_view.find_clicked_move(event.region)) == self._selected_move:
            self.action_trace()
        else:
            self._select_move(move)

    def action_trace(self) -> None:
        assert self._content is not None and self._selected_move is not None
        values = self._content.values
        quantity = build_node_quantity(values.graph, self._selected_move, values.row, values.step)
        self.app.push_screen(TraceScreen(self._session.result, str(quantity)))

    def action_practise(self) -> None:
        assert self._content is not None
        report = self._content.report
        self.app.post_message(
            GraphPracticeRequested(self._session.result, report.step, report.row, report.fold)
        )

    def build_printout(self) -> Renderable | None:
        """Return the graph on screen with both passes, or None if there is no graph."""
        if self._content is None:
            return None
        report = self._content.report
        return Renderable(
            lambda style: Document("The computation graph", tuple(report.iter_blocks(style)))
        )
