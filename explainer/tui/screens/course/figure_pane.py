"""The figure pane of a lesson page."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from explainer.tui.screens.guess.view import GuessView
from explainer.tui.widgets.plot_view import PlotView
lazy from explainer.course.directives.resolved_show import ResolvedShow
lazy from explainer.course.page_resolution import PageContent
lazy from explainer.reports.step.phases import PHASES
lazy from explainer.tui.walkthrough.session import Session
lazy from explainer.tui.walkthrough.widget import WalkthroughView


class FigurePane(Vertical):
    """Displays a page's plots, parameter sliders or embedded walk-through."""

    walkthrough: WalkthroughView | None = None
    guess_view: GuessView | None = None
    needs_full_width = False

    def show(self, content: PageContent, should_play: bool = False) -> None:
        """Display the figures of `content`, and start playback if `should_play`."""
        self.walkthrough = self.guess_view = None
        interactive, figures = content.interactive, list[Widget]()
        if interactive is None:
            for plot in content.plots:
                figures.append(view := PlotView())
                view.show(plot)
        elif interactive.kind == "sliders":
            self.guess_view = GuessView(interactive.main_result, step=interactive.step)
            figures.append(self.guess_view)
        else:
            self.walkthrough = _build_walkthrough(interactive)
            figures.append(self.walkthrough)
        self.needs_full_width = bool(
            interactive
            and (self.guess_view or interactive.has_text_panes or len(interactive.panes) > 1)
        )
        self.display = bool(figures)
        self._figures, self._should_play = figures, should_play
        self._has_log_axis = bool(interactive and interactive.has_log_axis)
        if self.is_mounted:
            self.refresh(recompose=True)

    def compose(self) -> ComposeResult:
        yield from self._figures
        self.call_after_refresh(self._start_walkthrough, self.walkthrough)

    def _start_walkthrough(self, walkthrough: WalkthroughView | None) -> None:
        if walkthrough and walkthrough is self.walkthrough and walkthrough.is_attached:
            if self._has_log_axis:
                walkthrough.action_move("log")
            if self._should_play:
                self.toggle_playback()

    def toggle_playback(self) -> None:
        """Pause or play the walk-through, one speed level above the default."""
        if (walkthrough := self.walkthrough) and walkthrough.is_playing:
            walkthrough.action_pause()
        elif walkthrough:
            walkthrough.action_play()
            if not walkthrough.has_class("-fast"):
                walkthrough.add_class("-fast").action_speed(1)


def _build_walkthrough(show: ResolvedShow) -> WalkthroughView:
    phases = PHASES if show.has_text_panes else ("measure",)
    session = Session(show.main_result, show.labels[0])
    for result, label in zip(show.results[1:], show.labels[1:], strict=True):
        session.add(result, label)
    session.activate(0)
    session.seek(show.step, phases[0])
    walkthrough = WalkthroughView(session, show.panes, phases)
    walkthrough.can_focus = show.has_text_panes  # otherwise the arrow keys change page
    return walkthrough
