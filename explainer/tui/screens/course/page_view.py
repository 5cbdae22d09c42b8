"""The widget for one lesson page."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.message import Message
from textual.widgets import Static

from explainer.document import Block, Paragraph
from explainer.errors import InputError
from explainer.tui.context import get_app
from explainer.tui.screens.course.figure_pane import FigurePane
from explainer.tui.screens.course.question_widgets import (
    LessonAnswerInput,
    build_attempt_blocks,
    render_question,
)
from explainer.tui.screens.guess.view import GuessView
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.workers import run_in_background
lazy from explainer.course.exercises.exercise import LessonFeedback
lazy from explainer.course.instructions import build_terminal_instruction
lazy from explainer.course.page_resolution import PageContent, ResolvedPage
lazy from explainer.course.session import LessonAttempt

_INSTRUCTIONS = {
    "choice": "Press its number.",
    "choice-with-hint": "Press its number. Tab gives a hint.",
    "predict": "Press a number, and then watch.",
    "sliders": "↑ ↓ choose a parameter, and ← → move it (faster with shift). Or type a value.",
}
_MIN_TALL_HEIGHT = 30  # rows


class PageView(Container):
    """Displays a page's text, figures and question, and grades responses."""

    class Changed(Message):
        """Posted when a block, a hint, feedback or the solution is displayed."""

    def __init__(
        self,
        page: ResolvedPage,
        attempt: LessonAttempt | None,
        closing_blocks: Sequence[Block],
        should_show_all: bool,
    ):
        """Unless `should_show_all`, reveal the blocks one at a time, and then the question."""
        super().__init__()
        self.page, self.attempt, self.resolver = page, attempt, page.resolver
        instruction = [] if attempt else build_terminal_instruction(page.content.interactive)
        self._blocks = [*page.content.blocks, *instruction, *closing_blocks]
        self.hidden_count = 0 if should_show_all else max(len(self._blocks) + bool(attempt) - 1, 0)
        self.selected_choice: int | None = None
        self._input_error: str | None = None  # displayed instead of the attempt's last event
        self.text_column, self.figure_pane = Vertical(id="text"), FigurePane()
        self._body_view, self._feedback_view = DocumentView(), DocumentView(id="feedback")
        self._question_view = DocumentView(clickable_kinds=("line",), id="question")
        self.answer_input: LessonAnswerInput | None = None
        if attempt and not attempt.exercise.choices and not self._is_slider_goal:
            last_response = attempt.responses[-1] if attempt.responses else ""
            self.answer_input = LessonAnswerInput(last_response, attempt.exercise.placeholder)

    @property
    def _is_slider_goal(self) -> bool:
        question = self.attempt and self.attempt.exercise.question
        return bool(question and question.kind == "goal" and not question.change)

    @property
    def is_awaiting_answer(self) -> bool:
        """Whether the question is visible and its attempt is unfinished."""
        return bool(self.attempt and not self.attempt.is_finished and not self.hidden_count)

    def compose(self) -> ComposeResult:
        follow_up = self.page.follow_up if self.attempt and self.attempt.is_finished else None
        self._show_figures(follow_up if follow_up and follow_up.plots else self.page.content)
        with self.text_column:
            yield self._body_view
            yield self._question_view
            if self.answer_input and self.attempt:
                with Horizontal(id="answer"):
                    label = get_app(self).sanitize_text(self.attempt.exercise.label)
                    yield Static(label, markup=False)
                    yield self.answer_input
            yield self._feedback_view
        yield self.figure_pane

    def on_mount(self) -> None:
        self._redraw()

    def on_resize(self) -> None:
        self.set_class(self.size.height >= _MIN_TALL_HEIGHT, "-tall")

    def _show_figures(self, content: PageContent, should_play: bool = False) -> None:
        self.figure_pane.show(content, should_play)
        self.set_class(self.figure_pane.needs_full_width, "-stacked")
        self.set_class(self.figure_pane.display, "-has-figure")

    def _redraw(self) -> None:
        attempt = None if self.hidden_count else self.attempt
        visible_count = len(self._blocks) + bool(self.attempt) - self.hidden_count
        # A full-width follow-up figure leaves space only for the question and its feedback.
        should_hide_body = (
            attempt
            and attempt.is_finished
            and self.figure_pane.needs_full_width
            and self.page.follow_up
        )
        self._body_view.show(self._blocks[:visible_count])
        self._body_view.display = bool(self._blocks) and not should_hide_body
        self._question_view.display = self._feedback_view.display = attempt is not None
        if attempt:
            self._question_view.set_renderer(
                partial(render_question, attempt, self.selected_choice)
            )
            self._feedback_view.show(self._build_feedback_blocks(attempt))
        if self.answer_input:
            self.answer_input.disabled = not self.is_awaiting_answer and not (
                attempt and attempt.exercise.is_open_ended
            )
            is_input_visible = bool(
                attempt and (self.answer_input.value or not self.answer_input.disabled)
            )
            self.query("#answer").set(display=is_input_visible)
        self._update_focus()

    def _build_feedback_blocks(self, attempt: LessonAttempt) -> Sequence[Block]:
        kind: str = "sliders" if self._is_slider_goal else attempt.exercise.kind
        if kind == "choice" and attempt.has_next_hint:  # otherwise tab shows the answer
            kind = "choice-with-hint"
        instruction = _INSTRUCTIONS.get(kind)
        follow_up = (
            self.page.follow_up.blocks if self.page.follow_up and attempt.is_finished else []
        )
        blocks = build_attempt_blocks(attempt)
        if self._input_error:
            blocks = (Paragraph((self._input_error,), "note"),)
        return [*blocks, *follow_up] or ([Paragraph((instruction,), "note")] if instruction else [])

    def _update_focus(self) -> None:
        if self.answer_input and not self.answer_input.disabled:
            self.screen.set_focus(self.answer_input, scroll_visible=False)
        elif self.figure_pane.guess_view and not self.hidden_count:
            self.screen.set_focus(self.figure_pane.guess_view.sliders, scroll_visible=False)
        elif (
            self.figure_pane.walkthrough
            and self.figure_pane.walkthrough.is_attached
            and not (self.hidden_count or self.is_awaiting_answer)
        ):
            self.figure_pane.walkthrough.focus()
        self.refresh_bindings()

    def _publish_change(self, input_error: str | None = None) -> None:
        self._input_error = input_error
        if not self.is_attached:
            return
        self._redraw()
        self.text_column.scroll_end(animate=False)
        self.post_message(self.Changed())

    def show_more(self) -> bool:
        """Reveal the next block or scroll down. Return False if there is no more content."""
        if self.hidden_count:
            self.hidden_count -= 1
            self._publish_change()
        elif self.text_column.scroll_y < self.text_column.max_scroll_y:
            self.text_column.scroll_page_down(animate=False)
        else:
            return False
        return True

    def move_selection(self, delta: int) -> None:
        """Move the selected choice by `delta`, or scroll if there is none to select."""
        if (
            self.is_awaiting_answer
            and self.attempt
            and (choice_count := len(self.attempt.exercise.choices))
        ):
            current = self.selected_choice or int(delta < 0)
            self.selected_choice = (current + delta - 1) % choice_count + 1
            self._redraw()
        else:
            self.text_column.scroll_relative(y=delta, animate=False)

    @property
    def pending_response(self) -> str:
        """The response that Enter would submit, or "" if there is none."""
        if self.answer_input and self.attempt and not self.answer_input.disabled:
            response = self.answer_input.value.strip()
            return (
                ""
                if self.attempt.is_finished and [response] == self.attempt.responses[-1:]
                else response
            )
        return str(self.selected_choice or "") if self.is_awaiting_answer else ""

    def submit(self, response: str) -> None:
        """Grade `response` in a worker and display the feedback."""
        assert self.attempt is not None
        self.selected_choice = None
        grade = partial(self.attempt.exercise.grade, response)
        self._grade_in_background(grade, partial(self.attempt.record_response, response))

    def request_hint(self) -> None:
        """Display the next hint, or the solution if no hint remains."""
        assert self.attempt is not None
        if self.attempt.has_next_hint:
            self.attempt.advance_hint()
            self._publish_change()
        else:
            self.reveal_solution()

    def reveal_solution(self) -> None:
        """Display the solution and finish the attempt."""
        attempt = self.attempt
        assert attempt is not None
        if self.answer_input:
            self.answer_input.value = ""
        self._grade_in_background(
            lambda: attempt.exercise.solution_feedback, lambda _: attempt.reveal_solution()
        )

    def _grade_in_background(
        self, grade: Callable[[], LessonFeedback], record: Callable[[LessonFeedback], None]
    ) -> None:
        """Call `grade` in a worker, pass its feedback to `record`, and update the figures."""

        def compute_feedback() -> tuple[LessonFeedback, PageContent | None]:
            feedback = grade()
            if feedback.resolver:
                return feedback, self.page.rebuild_figures(feedback.resolver)
            return feedback, self.page.follow_up

        def show_feedback(result: tuple[LessonFeedback, PageContent | None]) -> None:
            feedback, content = result
            record(feedback)
            get_app(self).record_mistakes(feedback.mistakes)
            self.resolver = feedback.resolver or self.resolver
            if (
                self._is_slider_goal
                and (guess_view := self.figure_pane.guess_view)
                and guess_view.guess_state
            ):
                guess_view.guess_state.set_parameters(
                    self.resolver.get_result().prepared.initial_parameters
                )
                guess_view.redraw()
            elif content and content.plots:
                self._show_figures(content, should_play=True)
            self._publish_change()

        def show_error(error: InputError) -> None:
            self._publish_change(str(error).partition("\n")[0])

        if self.answer_input:
            self.answer_input.select_all()  # so that the next response replaces the text
        run_in_background(
            self,
            compute_feedback,
            show_feedback,
            show_error,
            group="grading",
            blocks_input=True,
            status="Marking",
        )

    def on_guess_view_changed(self, event: GuessView.Changed) -> None:
        """Grade a slider goal on every change, and give feedback only once it is met."""
        attempt = self.attempt
        # A prefix of a typed number may meet the goal although the number does not.
        if (
            not (attempt and self._is_slider_goal and self.is_awaiting_answer)
            or event.snapshot.guess_state.is_typing
        ):
            return
        response = attempt.exercise.format_response(event.parameters)  # type: ignore[attr-defined]

        def record_if_correct(feedback: LessonFeedback) -> None:
            if feedback.is_correct and self.is_awaiting_answer:
                attempt.record_response(response, feedback)
                self._publish_change()

        job = partial(attempt.exercise.grade, response)
        run_in_background(self, job, record_if_correct, lambda _: None, group="goal", status="")

    def on_document_view_picked(self, event: DocumentView.Picked) -> None:
        if self.is_awaiting_answer:
            self.submit(str(event.region.key))

    def on_input_changed(self) -> None:
        self.refresh_bindings()
