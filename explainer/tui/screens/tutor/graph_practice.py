"""The practice screen that fills in a computation graph."""

from collections.abc import Sequence

from textual.app import ComposeResult

from explainer.document import Block, Style
from explainer.pipeline.solve import TrainingResult
from explainer.tui.screens.tutor.practice import PracticeScreen
from explainer.tui.walkthrough.prompts import build_step_prompt
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.graph_view import GraphView
from explainer.tutor.exercises.graph_round import GraphRound

_FIXED_LINE_COUNT = 8  # the bars, the prompt, the input and the border of the feedback pane


class GraphPracticeScreen(PracticeScreen):
    """Asks for each value and gradient of the graph at `step`, in `row`."""

    ABOUT = (
        "Work out each value going forward, then each gradient coming back, and the graph fills "
        "in. Hints come in three stages, and after them the answer."
    )
    DEFAULT_CSS = "GraphPracticeScreen GraphView { padding: 0 0 0 1; }"

    def __init__(
        self, result: TrainingResult, step: int, row: int | None, fold: bool | None
    ) -> None:
        super().__init__(result, step)
        self._row, self._fold = row, fold

    def compose_panes(self) -> ComposeResult:
        """Yield the diagram, above the pane for the givens and the feedback."""
        yield GraphView()
        yield DocumentView(id="main", classes="pane")

    def create_round(self, step: int | None, style: Style) -> GraphRound:
        """Return the round on the graph at `step`."""
        return GraphRound(self.training_result, step or 0, style, self._row, self._fold)

    def show_panes(self, given_blocks: Sequence[Block], feedback_blocks: Sequence[Block]) -> None:
        """Display the diagram, and below it the givens or the feedback."""
        assert isinstance(self.round, GraphRound)
        graph_view, main_view = self.query_one(GraphView), self.main_view
        graph_view.show_diagram(self.round.diagram)
        # The diagram has the operands of a scalar, but only the shapes of arrays.
        if feedback_blocks and not self.training_result.prepared.model.has_arrays:
            given_blocks = ()
        main_view.show((*given_blocks, *feedback_blocks), scroll_to_end=bool(feedback_blocks))
        free_height = self.size.height - _FIXED_LINE_COUNT
        line_count = max(len(main_view.buffer.lines) if main_view.buffer else 0, 1)
        graph_view.fit_height(free_height - min(line_count, free_height // 2))
        main_view.styles.max_height = line_count + 2

    def action_go(self) -> None:
        self.app.push_screen(
            build_step_prompt(self.training_result),
            lambda step: None if step is None else self._start_round(step),
        )
