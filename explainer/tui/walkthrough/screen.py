"""The walk-through screen. It renders immediately, then loads data and trains in a thread."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
lazy import numpy as np

from explainer.errors import InputError
from explainer.text_format import format_count
from explainer.tui.themes import get_theme_name
from explainer.tui.walkthrough.navigation_actions import DataRequested, NavigationActions
from explainer.tui.walkthrough.session import BranchRequest, Session
from explainer.tui.widgets.bars import KeyHints
from explainer.tui.widgets.loading_indicator import LoadingView
from explainer.tui.workers import run_in_background
lazy from explainer.data.loader import load_table
lazy from explainer.data.table import Table
lazy from explainer.pipeline.branching import freeze_scaling, to_parameter_dict
lazy from explainer.pipeline.fix_search import VerifiedFix
lazy from explainer.pipeline.solve import TrainingResult, solve_problem
lazy from explainer.printing.number_format import format_number
lazy from explainer.problem.options import update_problem
lazy from explainer.problem.schema import Problem
lazy from explainer.reports.comparison.branch_summary import format_branch_label
lazy from explainer.tui.walkthrough.widget import WalkthroughView
lazy from explainer.tui.widgets.read_options_dialog import is_ambiguous


class WalkthroughScreen(NavigationActions):
    """Trains `problem` and displays its runs.

    `is_user_defined` is True if the problem was entered in the UI, so that no file contains it.
    If `has_opening`, the whole run is played once before the first page.
    """

    ABOUT = (
        "The whole story of a run: the data, the cost and its gradient, then each update in four "
        "phases. Pressing → is enough to see all of it."
    )
    AUTO_FOCUS = ""  # auto-focus would select the hidden walk-through while a branch trains
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", "stop here", tooltip="Stop the run, and walk what there is"),
        Binding(
            "enter",
            "configure_data",
            "look at the data",
            tooltip="Choose how the data is read and used",
        ),
    ]

    def __init__(
        self,
        problem: Problem,
        table: Table | None = None,
        is_user_defined: bool = False,
        has_opening: bool = False,
    ) -> None:
        super().__init__()
        self._is_user_defined = is_user_defined  # applies to the run that is being trained
        self._problem, self._table, self._has_opening = problem, table, has_opening
        self._loading: LoadingView | None = LoadingView()
        self._has_failed = False
        self.walkthrough: WalkthroughView | None = None

    def compose(self) -> ComposeResult:
        assert self._loading is not None
        yield self._loading
        yield KeyHints()

    def on_mount(self) -> None:
        # Textual evaluates a callback's annotations; those of `add_branch` would import NumPy.
        self.call_after_refresh(lambda: self.add_branch(self._problem, self._table, "first run"))

    def on_screen_resume(self) -> None:
        if self.walkthrough:
            self.walkthrough.sync()

    def start_branch(self, request: BranchRequest | None) -> None:
        """Train the run that `request` describes as an unsaved branch; ignore None."""
        if request:
            self._is_user_defined = True
            self.add_branch(request.problem, request.table, request.label, request.step)

    def add_branch(self, problem: Problem, table: Table | None, label: str, step: int = 0) -> None:
        """Train `problem` in a thread, and activate it as a branch from the active `step`."""
        if self._loading is None or self._has_failed:
            self._replace_loading(LoadingView())
        loading, self._has_failed = self._loading, False
        assert loading is not None
        self.refresh_bindings()
        run_in_background(
            self,
            lambda: _load_and_train(problem, table, loading),
            lambda result: self._add_result(result, label, step),
            self._handle_error,
            group="solve",
            status="",
        )

    def on_walkthrough_view_start_selected(self, event: WalkthroughView.StartSelected) -> None:
        prepared, values = self._session.prepared, np.array(event.parameters, float)
        initial_parameters = to_parameter_dict(prepared, values)
        label = "from " + " and ".join(map(format_number, values))
        self.add_branch(
            update_problem(freeze_scaling(prepared), {"start": initial_parameters}),
            prepared.table,
            label,
        )

    def _replace_loading(self, loading: LoadingView | None) -> None:
        if self._loading:
            self._loading.remove()
        self._loading = loading
        if loading:
            self.mount(loading)
        if self.walkthrough:
            self.walkthrough.action_pause()
            self.walkthrough.display = loading is None
            self.set_focus(None if loading else self.walkthrough)
        self.refresh_bindings()

    def _add_result(self, result: TrainingResult, label: str, step: int = 0) -> None:
        is_analyzed = result.is_analyzed
        if self.session is None or self.walkthrough is None:
            self.session = Session(result)
            self.session.is_analyzing = not is_analyzed
            self.walkthrough = WalkthroughView(self.session)
            self.mount(self.walkthrough)
            if self._has_opening and result.run.last_step:
                self.walkthrough.start_opening(should_wait=self.app.settings.is_presenting)
        else:
            self.session.add(result, label, step)
            self.session.is_analyzing |= not is_analyzed
            self.walkthrough.sync()
            self.notify(
                f"Run {len(self.session.branches)}: {label}. Press p to watch, v to switch."
            )
        if self._is_user_defined:
            self.session.unsaved_branches.add(self.session.branch)
        self._is_user_defined = False
        self._replace_loading(None)
        if not is_analyzed:
            self._start_analysis()

    def _start_analysis(self) -> None:
        """Compute each branch's outcome and optimum in a thread, and then add them to the frame."""
        session = self._session
        results, session.is_analyzing = [branch.result for branch in session.branches], True
        run_in_background(
            self,
            lambda: [(result.outcome, result.optimum) for result in results],
            self._show_analysis,
            group="analyze",
            status="",
        )

    def _show_analysis(self, _: object) -> None:
        assert self.walkthrough is not None
        self._session.is_analyzing = False
        self.walkthrough.on_resize()
        self.refresh_bindings()

    def get_unsaved_changes_message(self) -> str:
        """Return sentences about unsaved runs, guesses and answers, or "" if there are none."""
        session = self.session
        unsaved_count = self._is_user_defined + (len(session.unsaved_branches) if session else 0)
        sentences = []
        if unsaved_count:
            sentences.append(f"You have {format_count(unsaved_count, 'unsaved run')}.")
        if session and session.unsaved_branches and not self.app.settings.is_remote:
            sentences.append("In the walk-through, s saves the run on screen.")
        if session and session.guesses:
            sentences.append("Your guesses will not be kept.")
        if session and any(session.answers.values()):
            sentences.append("The answers that you checked will not be kept.")
        return " ".join(sentences)

    def _handle_error(self, error: InputError) -> None:
        is_root_screen = self.app.screen_stack[0] is self and not self.app.settings.is_remote
        if self.walkthrough:
            self._is_user_defined = False
            self._replace_loading(None)
            self.notify(str(error), severity="error")
        elif is_root_screen and not is_ambiguous(error):
            self.app.exit(error)
        elif self._loading:
            self._has_failed = True
            self._loading.show_error(str(error))
            self.refresh_bindings()
            if is_ambiguous(error):
                self.action_configure_data()

    @property
    def _is_training(self) -> bool:
        return self._loading is not None and not self._has_failed

    def should_defer_key(self, key: str) -> bool:
        """Return True while training, or while the walk-through defers `key`."""
        return self._is_training or bool(
            self.walkthrough and self.walkthrough.should_defer_key(key)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "stop":
            return self._is_training
        if action == "configure_data":
            return self._has_failed and self._problem.objective is None
        if action in self._ACTIONS and self._loading:
            return False
        return super().check_action(action, parameters)

    def action_stop(self) -> None:
        if (
            self._loading
            and self._loading.is_stop_requested
            and self.app.screen_stack[0] is not self
        ):
            self.action_leave()
        elif self._loading:
            self._loading.is_stop_requested = True

    def action_configure_data(self) -> None:
        self.app.post_message(DataRequested(self._problem, self._table, self.start_branch))

    def action_next_run(self) -> None:
        session = self._session
        session.activate((session.active_index + 1) % len(session.branches))
        self.on_screen_resume()
        self.refresh_bindings()

    def action_fix(self) -> None:
        result, loading = self._session.result, LoadingView()
        loading.start_stage("Trying fixes")
        self._replace_loading(loading)
        run_in_background(
            self,
            lambda: result.diagnosis.verified_fix,
            self._apply_fix,
            self._handle_error,
            "solve",
            status="",
        )

    def _apply_fix(self, fix: VerifiedFix[TrainingResult] | None) -> None:
        if fix is None:
            self._handle_error(
                InputError("No fix that was tried helps. Press end to read why, or e to edit.")
            )
            return
        changes = {key: value for key, value in fix.changes.items() if key != "steps"}
        self._add_result(fix.result, format_branch_label(changes) if changes else "more steps")

    def action_hide(self) -> None:
        assert self.walkthrough is not None
        self.walkthrough.hides_results = not (
            self.walkthrough.hides_results and self.app.settings.is_presenting
        )
        if not self.app.settings.is_presenting:
            self.action_present()
        self.walkthrough.sync()

    def action_present(self) -> None:
        app = self.app
        app.settings = replace(app.settings, is_presenting=not app.settings.is_presenting)
        app.theme = get_theme_name(not app.current_theme.dark, app.settings.is_presenting)


def _load_and_train(problem: Problem, table: Table | None, loading: LoadingView) -> TrainingResult:
    """Return the training result, analyzed only if that needs no iterative search."""
    if table is None and problem.objective is None:
        loading.start_stage("Reading the data")
        table = load_table(problem, loading.report_progress)
    loading.start_stage("Deriving the gradient and choosing the learning rate")
    result = solve_problem(problem, table, loading.report_training_progress)
    if result.is_quadratic:
        _ = result.outcome, result.optimum
    return result
