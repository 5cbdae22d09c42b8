"""The sliders, fit plot and cost display that the guess screen and lessons share."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from explainer.document import Block, Plot, Style
from explainer.errors import InputError
from explainer.numeric.work import WORK_BUDGET
from explainer.tui.coalescing_worker import CoalescingWorker
from explainer.tui.context import get_app
from explainer.tui.screens.guess.sliders import Sliders
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.plot_view import PlotView
from explainer.tui.workers import run_in_background
lazy from explainer.pipeline import guesses
lazy from explainer.reports.comparison.interactive_guess import (
    build_current_guess_plot,
    build_guess_cost_blocks,
    build_guess_error_blocks,
    format_slider_labels,
    move_guess_to_point,
)

if TYPE_CHECKING:  # a lazy import in a field annotation would load eagerly
    from explainer.array_types import FloatArray
    from explainer.pipeline.guesses import GuessSession
    from explainer.pipeline.solve import TrainingResult

_MAX_LIVE_COST_OPERATIONS = WORK_BUDGET // 750  # cheap enough to evaluate on the UI thread


class GuessSnapshot(NamedTuple):
    """A copy of the guess state, with the plot and blocks that were built from it."""

    guess_state: GuessSession
    plot: Plot
    cost_blocks: list[Block]
    calculation_blocks: list[Block]


class GuessView(Horizontal):
    """Edits parameters, starting from `previous_state` or else from `step` of `result`.

    `extra_widgets` are mounted below the sliders. If `has_calculation`, each snapshot includes the
    error table.
    """

    DEFAULT_CSS = """
    GuessView { height: 1fr; }
    GuessView > #controls { width: 38; }
    GuessView.-wide > #controls { width: 56; }
    GuessView #parameters { height: auto; }
    GuessView #score { height: 1; }
    """

    @dataclass
    class Changed(Message):
        """Posted on load and on each change, with `parameters` in original units."""

        parameters: FloatArray
        cost: float
        snapshot: GuessSnapshot

    def __init__(
        self,
        result: TrainingResult,
        previous_state: GuessSession | None = None,
        *,
        step: int = 0,
        extra_widgets: tuple[Widget, ...] = (),
        has_calculation: bool = False,
    ) -> None:
        super().__init__()
        self._origin, self._previous_state = (result, step), previous_state
        self._extra_widgets, self._has_calculation = extra_widgets, has_calculation
        self._snapshot_worker: CoalescingWorker[GuessSnapshot] = CoalescingWorker(
            self, self._show_snapshot, "Working out the cost"
        )
        self.guess_state: GuessSession | None = None
        self.sliders, self.plot_view = Sliders(), PlotView(has_title=False, classes="pane")
        self._cost_view = DocumentView(id="score")

    def compose(self) -> ComposeResult:
        with Vertical(id="controls"):
            with Vertical(id="parameters", classes="pane") as pane:
                pane.border_title = "Your guess"
                yield self.sliders
                yield self._cost_view
            yield from self._extra_widgets
        yield self.plot_view

    def focus(self, scroll_visible: bool = True) -> GuessView:
        self.sliders.focus(scroll_visible)
        return self

    def on_mount(self) -> None:
        def load_state() -> tuple[GuessSession, list[str], GuessSnapshot]:
            guess_state = self._previous_state or guesses.GuessSession(*self._origin)
            return (
                guess_state,
                format_slider_labels(guess_state),
                self._build_snapshot(guess_state, style),
            )

        style = get_app(self).settings.style
        self.on_resize()
        run_in_background(
            self, load_state, lambda loaded: self._finish_loading(*loaded), blocks_input=True
        )

    def on_resize(self) -> None:
        self.set_class(self.size.width >= 110, "-wide")
        available_height = self.size.height - (12 if self._extra_widgets else 4)
        self.sliders.styles.height = 1 + min(
            len(self._origin[0].prepared.initial_parameters), max(available_height, 2)
        )

    def _finish_loading(
        self, guess_state: GuessSession, names: list[str], snapshot: GuessSnapshot
    ) -> None:
        self.guess_state = guess_state
        self.sliders.show(guess_state, names)
        self._show_snapshot(snapshot)

    def redraw(self) -> None:
        """Update the display after a change to `guess_state`."""
        if self.guess_state is None:
            return
        self.sliders.refresh_lines()
        guess_state, style = copy(self.guess_state), get_app(self).settings.style
        is_cheap = guess_state.prepared.objective.cost_operations < _MAX_LIVE_COST_OPERATIONS
        if is_cheap and len(guess_state.parameters) <= 50:
            self._show_snapshot(self._build_snapshot(guess_state, style))
        else:
            self._snapshot_worker.submit(lambda: self._build_snapshot(guess_state, style))

    def _build_snapshot(self, guess_state: GuessSession, style: Style) -> GuessSnapshot:
        calculation_blocks = (
            build_guess_error_blocks(guess_state, style) if self._has_calculation else []
        )
        return GuessSnapshot(
            guess_state,
            build_current_guess_plot(guess_state),
            build_guess_cost_blocks(guess_state, style),
            calculation_blocks,
        )

    def _show_snapshot(self, snapshot: GuessSnapshot | InputError) -> None:
        if isinstance(snapshot, InputError):
            self.notify(str(snapshot), severity="error")
            return
        self.plot_view.border_title = Content(get_app(self).sanitize_text(snapshot.plot.title))
        self.plot_view.show(snapshot.plot)
        self._cost_view.show(snapshot.cost_blocks)
        self.post_message(
            self.Changed(snapshot.guess_state.parameters, snapshot.guess_state.cost, snapshot)
        )

    def on_sliders_moved(self, event: Sliders.Moved) -> None:
        event.stop()
        self.redraw()

    def on_plot_view_clicked(self, event: PlotView.Clicked) -> None:
        event.stop()
        if self.guess_state:
            move_guess_to_point(self.guess_state, event.x, event.y)
            self.sliders.focus()
            self.redraw()
