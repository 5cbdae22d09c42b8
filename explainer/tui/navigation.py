"""Opens screens on behalf of modules that cannot import them. Each is imported on first use."""

from explainer.tui.context import AppContext
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.workers import wait_for_engine
lazy from explainer.tui.screens.data.open_actions import open_file, open_pasted_text
lazy from explainer.tui.screens.data.screen import DataScreen
lazy from explainer.tui.screens.edit.branches import BranchesScreen
lazy from explainer.tui.screens.edit.predict import PredictScreen
lazy from explainer.tui.screens.edit.save import save_branch
lazy from explainer.tui.screens.edit.screen import EditScreen
lazy from explainer.tui.screens.edit.sweep import SweepScreen
lazy from explainer.tui.screens.guess.screen import GuessScreen
lazy from explainer.tui.screens.help.command_palette import open_command_palette
lazy from explainer.tui.screens.help.screen import HelpScreen
lazy from explainer.tui.screens.tutor.check import CheckScreen
lazy from explainer.tui.screens.tutor.graph_practice import GraphPracticeScreen
lazy from explainer.tui.screens.tutor.practice import PracticeScreen
lazy from explainer.tui.walkthrough.graph_screen import GraphScreen
lazy from explainer.tui.walkthrough.navigation_actions import (
    DataRequested,
    FileRequested,
    GraphPracticeRequested,
    ScreenRequested,
    TextPasted,
)
lazy from explainer.tui.walkthrough.session import INTRO_STAGES


class NavigationMixin(AppContext):
    """The actions and message handlers of the application that push a screen."""

    async def action_help(self, show_glossary: bool = False) -> None:
        if isinstance(screen := self.screen, FullScreen):
            await wait_for_engine(self)
            self.push_screen(HelpScreen(screen, show_glossary))

    def action_palette(self) -> None:
        if isinstance(screen := self.screen, FullScreen):
            open_command_palette(screen)

    def on_screen_requested(self, request: ScreenRequested) -> None:
        session = request.session
        match request.destination:
            case "edit":
                self.push_screen(EditScreen(session), request.on_branch)
            case "graph":
                self.push_screen(GraphScreen(session))
            case "guess":
                self.push_screen(GuessScreen(session), request.on_branch)
            case "branches":
                self.push_screen(BranchesScreen(session))
            case "predict":
                self.push_screen(PredictScreen(session))
            case "sweep":
                self.push_screen(SweepScreen(session))
            case "practise":
                step = None if session.stage in INTRO_STAGES else session.origin_step
                self.push_screen(PracticeScreen(session.result, step))
            case "check":
                self.push_screen(CheckScreen(session.result, session.answers[session.branch]))
            case "save":
                save_branch(self, session, session.branch)

    def on_graph_practice_requested(self, request: GraphPracticeRequested) -> None:
        self.push_screen(
            GraphPracticeScreen(request.result, request.step, request.row, request.fold)
        )

    def on_data_requested(self, request: DataRequested) -> None:
        self.push_screen(DataScreen(request.problem, request.table), request.on_branch)

    def on_file_requested(self, request: FileRequested) -> None:
        open_file(self)

    def on_text_pasted(self, message: TextPasted) -> None:
        open_pasted_text(self, message.text)
