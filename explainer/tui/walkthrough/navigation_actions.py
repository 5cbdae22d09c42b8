"""The walk-through's keys that open other screens, and the messages that request them."""

from collections.abc import Callable
from copy import replace
from typing import ClassVar, Literal

from textual.binding import Binding, BindingType
from textual.events import Paste
from textual.message import Message

from explainer.errors import InputError
from explainer.tui.walkthrough.session import BranchRequest, Session
from explainer.tui.widgets.full_screen import FullScreen
lazy from explainer.api.renderable import Renderable
lazy from explainer.api.result import Result
lazy from explainer.data.table import Table
lazy from explainer.pipeline.guesses import require_guessable
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.problem.schema import Problem

Destination = Literal[
    "graph", "edit", "guess", "branches", "predict", "sweep", "practise", "check", "save"
]
BranchCallback = Callable[[BranchRequest | None], None]


class ScreenRequested(Message):
    """Requests a screen for `session`. One that can start a new run calls `on_branch`."""

    def __init__(
        self, destination: Destination, session: Session, on_branch: BranchCallback
    ) -> None:
        super().__init__()
        self.destination, self.session, self.on_branch = destination, session, on_branch


class GraphPracticeRequested(Message):
    """Requests practice on the graph of `result` at `step`, in `row`."""

    def __init__(
        self, result: TrainingResult, step: int, row: int | None = None, fold: bool | None = None
    ) -> None:
        super().__init__()
        self.result, self.step, self.row, self.fold = result, step, row, fold


class DataRequested(Message):
    """Requests the data screen, which reads the table of `problem` if `table` is None."""

    def __init__(self, problem: Problem, table: Table | None, on_branch: BranchCallback) -> None:
        super().__init__()
        self.problem, self.table, self.on_branch = problem, table, on_branch


class FileRequested(Message):
    """Requests the file picker."""


class TextPasted(Message):
    """Requests that `text` be opened, if it is a table or the path of a file."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class NavigationActions(FullScreen[None]):
    """The base of the walk-through screen, with the actions that open other screens."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", "fix it", tooltip="Apply the fix, as a run beside this one"),
        Binding(
            "e", "edit", "edit", tooltip="Change the rate, model or data, and branch from here"
        ),
        Binding("G", "graph", "graph", tooltip="Follow backpropagation on the computation graph"),
        Binding("v", "next_run", "other run", tooltip="Switch to the next run"),
        Binding("b", "branches", "runs", tooltip="Compare the runs in a table"),
        Binding("u", "guess", "guess", tooltip="Guess the parameters yourself"),
        Binding("t", "practise", "practise", tooltip="Work this step yourself, with hints"),
        Binding("i", "predict", "predict", tooltip="Predict for an input that you type"),
        Binding("d", "data", "data", tooltip="See the data, and choose target and features"),
        Binding("s", "save", "save", tooltip="Save this run as a problem file"),
        Binding("c", "check", "check", False, tooltip="Check your own answers"),
        Binding("S", "sweep", "sweep", False, tooltip="Try several values of a hyperparameter"),
        Binding("o", "open", "open", False, tooltip="Open another data file"),
        Binding(
            "h", "hide", "hide results", False, tooltip="Hide each result until it is asked for"
        ),
        Binding("P,f5", "present", "present", False, tooltip="Show one large thing at a time"),
    ]
    _ACTIONS = frozenset(binding.action for binding in Binding.make_bindings(BINDINGS))

    session: Session | None = None

    def start_branch(self, request: BranchRequest | None) -> None:
        """Train the run that `request` describes and add it to the session; ignore None."""
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action not in self._ACTIONS:
            return super().check_action(action, parameters)
        if (session := self.session) is None:
            return False
        has_several_branches, has_table = len(session.branches) > 1, session.table is not None
        availability = {
            "next_run": has_several_branches,
            "branches": has_several_branches,
            "predict": has_table,
            "data": has_table,
        }
        availability["fix"] = not session.is_analyzing and session.result.outcome != "converged"
        availability["open"] = availability["save"] = not self.app.settings.is_remote
        return availability.get(action, True)

    @property
    def _session(self) -> Session:
        assert self.session is not None
        return self.session

    def build_printout(self) -> Renderable | None:
        """Return the active run's report including the current step, or None while loading."""
        if self.session is None:
            return None
        result, problem = self.session.result, self.session.problem
        export_problem = replace(problem, show=(*problem.show, self.session.step))
        result = replace(result, prepared=replace(result.prepared, problem=export_problem))
        return Result(result, [problem.data] * isinstance(problem.data, str))

    def _request_screen(self, destination: Destination) -> None:
        self.app.post_message(ScreenRequested(destination, self._session, self.start_branch))

    def action_edit(self) -> None:
        self._request_screen("edit")

    def action_graph(self) -> None:
        self._request_screen("graph")

    def action_branches(self) -> None:
        self._request_screen("branches")

    def action_guess(self) -> None:
        try:
            require_guessable(self._session.prepared.model)
        except InputError as error:
            self.notify(str(error), severity="warning")
        else:
            self._request_screen("guess")

    def action_practise(self) -> None:
        self._request_screen("practise")

    def action_predict(self) -> None:
        self._request_screen("predict")

    def action_sweep(self) -> None:
        self._request_screen("sweep")

    def action_check(self) -> None:
        self._request_screen("check")

    def action_save(self) -> None:
        self._request_screen("save")

    def action_data(self) -> None:
        session = self._session
        self.app.post_message(DataRequested(session.problem, session.table, self.start_branch))

    def on_paste(self, event: Paste) -> None:
        self.app.post_message(TextPasted(event.text))

    def action_open(self) -> None:
        self.app.post_message(FileRequested())
