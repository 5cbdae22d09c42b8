"""The guess screen: parameter sliders and a ranking of saved guesses."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from explainer.api.renderable import Renderable
from explainer.document import Paragraph
from explainer.errors import InputError
from explainer.reports.comparison.interactive_guess import (
    build_guess_document,
    build_guess_model_blocks,
    build_guess_ranking,
)
from explainer.tui.screens.guess.view import GuessView
from explainer.tui.walkthrough.session import BranchRequest, Session
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.responsive_table import build_responsive_renderer, select_row

_INSTRUCTIONS = (
    "How low can you get the cost?",
    "↑ and ↓ choose a parameter, and ← and → move it. You can also type a number, or drag.",
    "Space keeps a guess here.",
)


class GuessScreen(FullScreen[BranchRequest | None]):
    """Dismisses with a request to train from the best guess, or with None if cancelled."""

    ABOUT = (
        "Try to beat the computer. Move a parameter with the arrows, type a number for it, or "
        "drag its slider or the line. Keep the guesses that you like, then let gradient descent "
        "go on from the best. For an input far from 0, such as a year, the intercept follows the "
        "weight, so that the line tilts about the data."
    )
    DEFAULT_CSS = """
    GuessScreen #below { height: 10; }
    GuessScreen #model { display: none; }
    GuessScreen.-tall #below { height: 40%; }
    GuessScreen.-tall.-wide #model { display: block; width: 56; }
    GuessScreen.-short #below, GuessScreen.-tall.-swapped #below { display: none; }
    GuessScreen.-short.-swapped #below { display: block; }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    AUTO_FOCUS = "Sliders"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "save_guess", "keep", tooltip="Keep this guess in the ranking"),
        Binding(
            "d",
            "descend",
            "descend from best",
            tooltip="Start gradient descent from the best guess",
        ),
        Binding("v", "toggle_errors", "errors", tooltip="Show or hide the table of errors"),
        Binding("n", "load_next_guess", "next kept", tooltip="Go to the next guess in the ranking"),
        Binding(
            "delete", "delete_guess", "drop", False, tooltip="Take this guess out of the ranking"
        ),
        Binding("pagedown", "scroll(1)", "more", False, tooltip="Scroll the table of errors"),
        Binding("pageup", "scroll(-1)", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._ranking_view = DocumentView(clickable_kinds=("row",), classes="pane")
        self._calculation_view = DocumentView(classes="pane")
        self._model_view = DocumentView(id="model", classes="pane")
        self.guess_view = GuessView(
            session.result,
            session.guesses.get(session.branch),
            step=session.origin_step,
            extra_widgets=(self._ranking_view,),
            has_calculation=True,
        )

    def compose(self) -> ComposeResult:
        self._ranking_view.border_title = "Kept guesses, best first"
        self._model_view.border_title = "The model"
        self._calculation_view.border_title = "Errors" if self._session.table else "The cost"
        yield TitleBar("Guess first", self._session.problem.title or "")
        yield self.guess_view
        with Horizontal(id="below"):
            yield self._model_view
            yield self._calculation_view
        yield KeyHints()

    def on_guess_view_changed(self, event: GuessView.Changed) -> None:
        guess_state, style = event.snapshot.guess_state, self.app.settings.style
        if not self._model_view.blocks:
            self._model_view.show(build_guess_model_blocks(guess_state), is_flat=True)
        self._calculation_view.show(
            event.snapshot.calculation_blocks, keep_position=True, is_flat=self.has_class("-short")
        )
        if not guess_state.saved_guesses:
            self._ranking_view.show(
                Paragraph((instruction,), "note") for instruction in _INSTRUCTIONS
            )
            return
        self._ranking_view.set_renderer(
            build_responsive_renderer(build_guess_ranking(guess_state, style)), keep_position=True
        )
        select_row(
            self._ranking_view, (current := guess_state.current_saved_guess) and current.number
        )

    def on_document_view_picked(self, event: DocumentView.Picked) -> None:
        if guess_state := self.guess_view.guess_state:
            for saved_guess in guess_state.saved_guesses:
                if saved_guess.number == event.region.key:
                    guess_state.set_parameters(saved_guess.parameters)
            self.guess_view.focus().redraw()

    def action_save_guess(self) -> None:
        if self.guess_view.guess_state:
            self.guess_view.guess_state.save_guess()
            self._session.guesses[self._session.branch] = self.guess_view.guess_state
            self.guess_view.sliders.action_finish()
            self.guess_view.redraw()

    def action_load_next_guess(self) -> None:
        if self.guess_view.guess_state:
            self.guess_view.guess_state.load_next_guess()
            self.guess_view.redraw()

    def action_delete_guess(self) -> None:
        if self.guess_view.guess_state:
            self.guess_view.guess_state.delete_guess()
            self.guess_view.redraw()

    def action_toggle_errors(self) -> None:
        self.toggle_class("-swapped")

    def action_scroll(self, page_count: int) -> None:
        self._calculation_view.scroll_pages(page_count)

    def action_descend(self) -> None:
        if (guess_state := self.guess_view.guess_state) is None:
            return
        try:
            problem = guess_state.build_problem(guess_state.select_best_guess())
        except InputError as error:
            self.notify(str(error), severity="error")
            self.guess_view.redraw()
        else:
            self.dismiss(BranchRequest(problem, self._session.table, "from your guess"))

    def build_printout(self) -> Renderable | None:
        if (guess_state := self.guess_view.guess_state) is None:
            return None
        return Renderable(lambda style: build_guess_document(guess_state, style))
