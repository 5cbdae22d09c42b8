"""The base of the practice and review screens, which ask a round of exercises in turn."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.events import Resize

from explainer.document import Block, Paragraph, Span, Text
from explainer.errors import InputError
from explainer.tui.screens.tutor.answer_screen import MIN_WIDE_WIDTH, AnswerInput, AnswerScreen
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.workers import run_in_background
from explainer.tutor.exercises.practice_round import (
    ExerciseRound,
    build_attempt_blocks,
    build_given_blocks,
)

_MIN_PANE_HEIGHT = 6  # lines; fits a hint, so that the input rarely moves


class RoundScreen[R: ExerciseRound](AnswerScreen):
    """Subclasses call `load_round`, and implement `heading` and `build_ending`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "answer", "check", priority=True, tooltip="Check the typed answer"),
        Binding("enter", "proceed", "next", priority=True, tooltip="Go on to the next question"),
        Binding("tab", "hint", "hint", priority=True, tooltip="Give the next hint"),
        Binding("tab", "reveal_solution", "answer", priority=True, tooltip="Show the answer"),
        *AnswerScreen.BINDINGS,  # before the skip bindings, so that the page keys scroll first
        Binding(
            "down,pagedown", "skip(1)", "skip", priority=True, tooltip="Skip to the next question"
        ),
        Binding(
            "up,pageup", "skip(-1)", "back", priority=True, tooltip="Go back to the question before"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.round: R | None = None
        self._is_busy = False

    @property
    def heading(self) -> str:
        """The text of the title bar."""
        raise NotImplementedError

    def build_ending(self, round: R) -> tuple[list[Block], Text, str]:
        """Return the blocks, the prompt and the placeholder that follow the last exercise."""
        raise NotImplementedError

    def record_response(self, round: R) -> None:
        """Store the mistakes in the response that was just graded."""
        if round.attempt and round.attempt.feedback:
            self.app.record_mistakes(round.attempt.feedback.mistakes)

    def compose(self) -> ComposeResult:
        yield TitleBar(self.heading)
        yield from self.compose_panes()
        yield DocumentView(id="prompt")
        yield from self.compose_input()
        yield KeyHints()

    def compose_panes(self) -> ComposeResult:
        """Yield the panes for the givens and for the feedback."""
        with Container(id="panes"):
            yield DocumentView(id="givens", classes="pane")
            yield DocumentView(id="main", classes="pane")

    def on_resize(self, event: Resize) -> None:
        self.call_after_refresh(self._redraw)

    def load_round(self, build_round: Callable[[], R]) -> None:
        """Call `build_round` in a worker, and display its first exercise."""

        def create_round() -> None:
            self.round = build_round()

        self._run_job(create_round)

    def _run_job(self, job: Callable[[], None], is_grading: bool = False) -> None:
        """Run `job` in a worker, unless another job is modifying the round."""

        def finish_job(error: InputError | None) -> None:
            self._is_busy = False
            if not is_grading:
                self.answer_input.value = ""
            elif error is None and self.round is not None:
                self.record_response(self.round)
            self.set_error(error)
            self._redraw()

        if not self._is_busy:
            self._is_busy = True
            run_in_background(
                self,
                job,
                finish_job,
                finish_job,
                blocks_input=True,
                status="Marking" if is_grading else "Working",
            )

    def _redraw(self) -> None:
        if (round := self.round) is None or self._is_busy:
            return
        if attempt := round.attempt:
            status = f"{round.topic}   question {round.index + 1} of {len(round)}".lstrip()
            given_blocks = build_given_blocks(attempt.exercise)
            feedback_blocks: Sequence[Block] = build_attempt_blocks(attempt)
            prompt, placeholder = attempt.exercise.prompt, attempt.exercise.placeholder
            if attempt.is_finished:
                placeholder = "Press enter for the next question"
        else:
            status, given_blocks = "done" * bool(len(round)), ()
            feedback_blocks, prompt, placeholder = self.build_ending(round)
        self.query_one(TitleBar).show(self.heading, status)
        self.show_panes(given_blocks, feedback_blocks)
        bold_prompt = tuple(
            Span(inline, "strong") if isinstance(inline, str) else inline for inline in prompt
        )
        self.query_one("#prompt", DocumentView).show([Paragraph(bold_prompt)])
        self.answer_input.placeholder = self.app.sanitize_text(placeholder)
        if attempt and attempt.is_finished:
            self.answer_input.value = ""
        self.schedule_hint_update()

    def show_panes(self, given_blocks: Sequence[Block], feedback_blocks: Sequence[Block]) -> None:
        """Display the givens and the feedback, side by side if the screen is wide."""
        is_wide = self.size.width >= MIN_WIDE_WIDTH
        givens_view = self.query_one("#givens", DocumentView)
        givens_view.border_title = "What you know"
        givens_view.show(given_blocks if is_wide else ())
        self.main_view.border_title = "Hints and feedback" if is_wide else None
        self.main_view.show(
            feedback_blocks if is_wide else (*given_blocks, *feedback_blocks),
            scroll_to_end=not is_wide and bool(feedback_blocks),
        )
        # Fit the panes to their content, which keeps the question adjacent to its givens.
        line_counts = (
            len(view.buffer.lines) for view in (givens_view, self.main_view) if view.buffer
        )
        self.query_one("#panes").styles.max_height = max([_MIN_PANE_HEIGHT, *line_counts]) + 2

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        round = self.round
        if action not in ("answer", "proceed", "hint", "reveal_solution", "skip"):
            return super().check_action(action, parameters)
        if round is None:
            return False
        if action == "skip":
            return bool(round.index if parameters == (-1,) else round.attempt)
        if round.attempt is None or round.attempt.is_finished:
            return action == "proceed"
        return action in ("answer", "hint" if round.attempt.has_next_hint else "reveal_solution")

    def get_unsaved_changes_message(self) -> str:
        round = self.round
        if round and round.attempt and 0 < (completed_count := len(round.outcomes)) < len(round):
            return (
                f"You have done {completed_count} of {len(round)} questions. "
                "This round will not be kept."
            )
        return ""

    def action_answer(self) -> None:
        if (round := self.round) is not None and (text := self.answer_input.value.strip()):
            self.answer_input.select_all()  # so that the next response replaces the text
            self._run_job(lambda: round.submit_response(text), is_grading=True)

    def on_answer_input_pasted(self, event: AnswerInput.Pasted) -> None:
        self.answer_input.insert_text_at_cursor(" ".join(event.lines))

    def action_hint(self) -> None:
        if self.round and not self._is_busy:
            self.round.advance_hint()
            self._redraw()

    action_reveal_solution = action_hint

    def action_proceed(self) -> None:
        assert self.round is not None
        if self.round.attempt:
            self.action_skip(1)
        else:
            self.dismiss()

    def action_skip(self, delta: int) -> None:
        if (round := self.round) is not None:
            self._run_job(lambda: round.open_exercise(round.index + delta))
