"""The practice screen, which asks for each derivation line or value of a step in turn."""

from typing import ClassVar, Literal

from textual.binding import Binding, BindingType

from explainer.document import Block, Heading, Paragraph, Style, Text, format_text
from explainer.errors import InputError
from explainer.problem import value_parsers
from explainer.tui.screens.tutor.round_screen import RoundScreen
from explainer.tui.walkthrough.navigation_actions import GraphPracticeRequested
from explainer.tui.widgets.dialogs import PromptDialog
from explainer.tutor.exercises.practice_round import PracticeRound
lazy from explainer.pipeline.solve import TrainingResult


class PracticeScreen(RoundScreen[PracticeRound]):
    """Starts with the values of `step`, or with the derivation if `step` is None."""

    ABOUT = (
        "Work the problem yourself, a line at a time: which rule applies, the derivative, then "
        "each number of an update. Hints come in three stages, and after them the answer."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        *RoundScreen.BINDINGS,  # first in the key bar
        Binding("ctrl+g", "go", "go to", tooltip="Practise the derivation, the graph or any step"),
    ]

    def __init__(self, result: TrainingResult, step: int | None = None) -> None:
        super().__init__()
        self.training_result, self._initial_step = result, step

    def on_mount(self) -> None:
        self._start_round(self._initial_step)

    def _start_round(self, step: int | None) -> None:
        style = self.app.settings.style
        self.load_round(lambda: self.create_round(step, style))

    def create_round(self, step: int | None, style: Style) -> PracticeRound:
        """Return the round on `step`. This runs in a worker."""
        return PracticeRound(self.training_result, step, style)

    @property
    def _section(self) -> str:
        step = self._initial_step if self.round is None else self.round.step
        return "the derivation" if step is None else f"step {step:,}"

    @property
    def heading(self) -> str:
        return f"Practice: {self._section}"

    def build_ending(self, round: PracticeRound) -> tuple[list[Block], Text, str]:
        blocks: list[Block] = [
            Heading(format_text("That is the end of {}", self._section), 3),
            Paragraph((round.score,)),
        ]
        if round.next_step is None:
            return blocks, ("The run ends here.",), "Press enter to return"
        return blocks, (f"Next: step {round.next_step:,}.",), "Press enter to go on"

    def action_proceed(self) -> None:
        assert self.round is not None
        if self.round.attempt or self.round.next_step is None:
            super().action_proceed()
        else:
            self._start_round(self.round.next_step)

    def action_go(self) -> None:
        last_step = self.training_result.run.last_step
        question = f"Type d for the derivation, g for the graph, or a step from 0 to {last_step:,}."

        def parse_target(text: str) -> tuple[int | Literal["graph"] | None]:
            normalized = text.strip().casefold()
            if normalized and "derivation".startswith(normalized):
                return (None,)
            if normalized and "graph".startswith(normalized):
                return ("graph",)
            if (step := value_parsers.parse_index(normalized, last_step)) is not None:
                return (step,)
            raise InputError("There is no such step." if normalized else "Nothing is typed yet.")

        def open_target(target: tuple[int | Literal["graph"] | None] | None) -> None:
            match target:
                case ("graph",):
                    step = self.round.step if self.round else None
                    self.app.post_message(GraphPracticeRequested(self.training_result, step or 0))
                case (int() | None as step,):
                    self._start_round(step)

        self.app.push_screen(PromptDialog("Practise", question, parse_target), open_target)
