"""The "Check my work" screen."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.events import Resize
from textual.suggester import SuggestFromList

from explainer.api.renderable import Renderable
from explainer.document import Block, Paragraph, format_text
from explainer.errors import InputError
from explainer.text_format import truncate_text
from explainer.tui.screens.tutor.answer_screen import AnswerInput, AnswerScreen
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.menu import Menu, MenuItem
from explainer.tui.workers import run_in_background
from explainer.tutor.answers.name_resolution import format_quantity_name
from explainer.tutor.answers.parser import Entry, UnparsedAnswer, insert_entry, parse_entries
from explainer.tutor.exercises.answer_guide import build_guide_blocks, list_common_quantities
from explainer.tutor.grading.explanation import format_grade_title
from explainer.tutor.grading.feedback import (
    build_feedback_blocks,
    find_quantity_to_redo,
    replace_options_with_keys,
)
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.grader import find_first_incorrect, grade_entries
from explainer.tutor.grading.report import (
    build_check_document,
    build_unparsed_blocks,
    format_entry,
    serialize_grades,
)
lazy from explainer.pipeline.solve import TrainingResult

_VERDICT_MARKERS = {"right": ("✓", "good"), "coarse": ("≈", "accent"), "carried": ("→", "faint")}
_MAX_ANSWER_WIDTH = 40


def _build_menu_item(index: int, grade: Grade | UnparsedAnswer) -> MenuItem:
    marker, tone, title = "?", "warning", "could not be read"
    if isinstance(grade, Grade):
        marker, tone = _VERDICT_MARKERS.get(grade.verdict, ("✗", "warning"))
        title = (
            "carried forward" if grade.verdict == "carried" else format_grade_title(grade).lower()
        )
    return MenuItem(
        f"{marker} {truncate_text(format_entry(grade), _MAX_ANSWER_WIDTH)}", title, index, tone=tone
    )


class CheckScreen(AnswerScreen):
    """Grades the student's `answers` against `result` as they are entered."""

    ABOUT = (
        "Type your own numbers and formulas, one at a time, or paste a page of them. Each is "
        "marked, and where a usual mistake explains a wrong one, you see how it arises."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "check", priority=True, tooltip="Check the typed answer"),
        Binding(
            "up", "move(-1)", "pick", priority=True, key_display="↑↓", tooltip="Pick an answer"
        ),
        Binding("down", "move(1)", show=False, priority=True),
        Binding("tab", "complete", "complete", False, priority=True, tooltip="Complete the name"),
        Binding("ctrl+r", "reveal", "put right", tooltip="Show or hide the line put right"),
        Binding("ctrl+e", "edit", "edit", priority=True, tooltip="Change the picked answer"),
        Binding("ctrl+d", "remove", "remove", priority=True, tooltip="Remove the picked answer"),
        Binding("ctrl+s", "export", "export", False, tooltip="Export the marked page"),
    ]

    def __init__(self, result: TrainingResult, answers: list[Entry]) -> None:
        """`answers` is modified in place, so that it persists after the screen is closed."""
        super().__init__()
        self.training_result, self.answers = result, answers
        self.grades: list[Grade | UnparsedAnswer] = []
        self.selected_index, self.is_correction_visible = 0, False
        self.editing_index: int | None = None
        self._menu = Menu(classes="pane")
        self._menu.can_focus = False

    def compose(self) -> ComposeResult:
        guide = build_guide_blocks(self.training_result, self.app.settings.style)
        yield TitleBar()
        with Container(id="panes"):
            with Vertical(id="page"):
                yield self._menu
                yield DocumentView(guide, id="guide", classes="pane")
            yield DocumentView(id="main", classes="pane")
        yield from self.compose_input()
        yield KeyHints()

    def on_mount(self) -> None:
        self._menu.border_title = "Your answers"
        self.query_one("#guide").border_title = "How it works"
        completions = [
            f"{format_quantity_name(self.training_result, quantity)} = "
            for quantity in list_common_quantities(self.training_result)
        ]
        self.answer_input.suggester = SuggestFromList(completions)
        self.answer_input.placeholder = self.app.sanitize_text(
            "Type an answer, such as cost@0 = 6.33"
        )
        self._redraw()
        if self.answers:
            self._grade_answers(None)

    def on_resize(self, event: Resize) -> None:
        self.schedule_hint_update()

    def build_printout(self) -> Renderable | None:
        if not any(isinstance(grade, Grade) for grade in self.grades):
            return None
        return Renderable(
            partial(build_check_document, self.grades), partial(serialize_grades, self.grades)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "reveal":
            grade = self.grades[self.selected_index] if self.grades else None
            return isinstance(grade, Grade) and find_quantity_to_redo(grade) is not None
        if action in ("move", "edit", "remove"):
            return len(self.grades) > (action == "move")
        return super().check_action(action, parameters)

    def action_submit(self) -> None:
        self._submit_lines([self.answer_input.value])

    def on_answer_input_pasted(self, event: AnswerInput.Pasted) -> None:
        self.editing_index = None
        self._submit_lines(event.lines, is_pasted=True)

    def _submit_lines(self, lines: list[str], is_pasted: bool = False) -> None:
        """Parse `lines` into `answers` and regrade them.

        An unparsable typed line stays in the input. A paste keeps such lines as entries, unless all
        of its lines are unparsable.
        """
        try:
            entries = parse_entries(
                self.training_result, lines, earlier=self.answers[: self.editing_index]
            )
            unparsed = [entry for entry in entries if isinstance(entry, UnparsedAnswer)]
            if unparsed and (not is_pasted or unparsed == entries):
                raise InputError(unparsed[0].reason)
            indices = [
                insert_entry(self.answers, entry, None if offset else self.editing_index)
                for offset, entry in enumerate(entries)
            ]
        except InputError as error:
            self.set_error(error)
            return
        if indices:
            self.editing_index = None
            if not is_pasted:
                self.answer_input.value = ""
            self._grade_answers(None if is_pasted else indices[0], entries)

    def _grade_answers(self, index: int | None, new_answers: Sequence[Entry] = ()) -> None:
        """Grade all answers, then select `index`, or the first incorrect answer if it is None."""
        answers = list(self.answers)

        def show_grades(grades: list[Grade | UnparsedAnswer]) -> None:
            first_incorrect = find_first_incorrect(grades) or next(
                (grade for grade in grades if not grade.is_correct), None
            )
            # Answers are graded again on each change, and an old mistake is not made again.
            self.app.record_mistakes(
                {
                    *grade.likely_mistakes
                    for grade in grades
                    if isinstance(grade, Grade) and grade.answer in new_answers
                }
            )
            self.grades = grades
            default_index = grades.index(first_incorrect) if first_incorrect else 0
            self._select_answer(default_index if index is None else index)

        job = partial(grade_entries, self.training_result, answers)
        run_in_background(
            self, job, show_grades, group="grading", blocks_input=True, status="Marking"
        )

    def _select_answer(self, index: int) -> None:
        self.selected_index = max(min(index, len(self.grades) - 1), 0)
        self.is_correction_visible = False
        self._redraw()

    @property
    def _heading(self) -> str:
        return ": ".join(
            filter(None, ["Check my work", self.training_result.prepared.problem.title])
        )

    def _redraw(self, should_scroll_to_end: bool = False) -> None:
        grades = self.grades
        correct_count = sum(grade.is_correct for grade in grades)
        self.query_one(TitleBar).show(
            self._heading, f"{correct_count} of {len(grades)} right" * bool(grades)
        )
        self.query_one("#page").display = bool(grades)
        self._menu.show(
            (_build_menu_item(*indexed_grade) for indexed_grade in enumerate(grades)),
            self.selected_index,
        )
        self._menu.refresh(layout=True)
        title = format_entry(grades[self.selected_index]) if grades else "How it works"
        self.main_view.border_title = Content(self.app.sanitize_text(title))
        self.main_view.show(self._build_feedback_blocks(), scroll_to_end=should_scroll_to_end)
        self.schedule_hint_update()

    def _build_feedback_blocks(self) -> list[Block]:
        if not self.grades:
            return list(self.query_one("#guide", DocumentView).blocks)
        grade, first_incorrect = self.grades[self.selected_index], find_first_incorrect(self.grades)
        if isinstance(grade, UnparsedAnswer):
            return [
                *build_unparsed_blocks(
                    grade._replace(reason=replace_options_with_keys(grade.reason))
                ),
                Paragraph(("Press ctrl+e to change it.",), "note"),
            ]
        blocks = build_feedback_blocks(
            grade, self.app.settings.style, self.is_correction_visible, medium="screen"
        )
        if (
            first_incorrect
            and first_incorrect is not grade
            and first_incorrect is not grade.origin
            and not grade.is_correct
        ):
            name = format_quantity_name(self.training_result, first_incorrect.quantity)
            advice = format_text("Start with {}: it comes earlier in the working.", name)
            blocks.append(Paragraph(advice, "note"))
        return blocks

    def action_move(self, delta: int) -> None:
        self._select_answer(self.selected_index + delta)

    def on_menu_highlighted(self) -> None:
        if self._menu.index != self.selected_index:
            self._select_answer(self._menu.index)

    def action_complete(self) -> None:
        self.answer_input.action_end()
        self.answer_input.action_cursor_right()

    def action_reveal(self) -> None:
        self.is_correction_visible = not self.is_correction_visible
        self._redraw(should_scroll_to_end=self.is_correction_visible)

    def action_edit(self) -> None:
        grade, self.editing_index = self.grades[self.selected_index], self.selected_index
        self.answer_input.value = (
            grade.text if isinstance(grade, UnparsedAnswer) else format_entry(grade)
        )
        self.answer_input.action_end()

    def on_input_changed(self) -> None:
        if not self.answer_input.value:
            self.editing_index = None

    def action_remove(self) -> None:
        if len(self.answers) == len(self.grades):
            del self.answers[self.selected_index]
            self.editing_index = None
            self._grade_answers(self.selected_index)
