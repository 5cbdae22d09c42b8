"""The lesson screen."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from explainer.course.catalog import LessonEntry, find_next_lesson
from explainer.course.progress import LessonProgress, ProgressStore
from explainer.document import Block, Paragraph, Span
from explainer.errors import InputError
from explainer.tui.screens.course.page_view import PageView
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.dialogs import ChoiceDialog
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.menu import Menu
from explainer.tui.workers import run_in_background
lazy from explainer.api.renderable import Renderable
lazy from explainer.course.handout import build_lesson_printout
lazy from explainer.course.session import LessonSession
lazy from explainer.problem.options import update_problem
lazy from explainer.tui.screens.data.open_actions import open_file
lazy from explainer.tui.walkthrough.screen import WalkthroughScreen
lazy from explainer.tui.walkthrough.widget import WalkthroughView

_PAGING_KEYS = ("right", "left", "pagedown", "pageup")


def _make_binding(keys: str, action: str, hint: str, tooltip: str, **options: bool) -> Binding:
    return Binding(keys, action, hint, tooltip=tooltip, **options)  # type: ignore[arg-type]


class _ContentsDialog(ChoiceDialog[int]):
    def __init__(self, title: str, pages: list[tuple[str, str, int]], page_index: int) -> None:
        super().__init__(title, pages)
        self._page_index = page_index

    def on_mount(self) -> None:
        self.query_one(Menu).action_go(self._page_index)


class LessonScreen(FullScreen[None]):
    """Navigates the pages of `lesson` and records progress in `progress`."""

    ABOUT = (
        "A lesson is a few short pages. Answer a choice with its number, and type any other "
        "answer. A wrong answer costs nothing, and you can always skip a question or go back."
    )
    CSS_PATH = "course.tcss"
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        _make_binding("enter", "check", "check", "Check the answer", priority=True),
        _make_binding("enter", "more", "more", "Show more of this page", priority=True),
        _make_binding("enter", "proceed", "next page", "Turn the page", priority=True),
        _make_binding("enter", "finish", "go on", "Go on from this lesson", priority=True),
        _make_binding("tab", "hint", "hint", "Take a hint", priority=True),
        _make_binding("tab", "answer", "show answer", "Show the answer", priority=True),
        _make_binding("p", "play", "play/pause", "Play the run, or pause it"),
        _make_binding("space", "step", "step", "Take the run a little further"),
        _make_binding(
            "backspace", "step_back", "step back", "Take the run back a little", show=False
        ),
        _make_binding("right,pagedown", "skip", "skip", "Skip the question"),
        _make_binding(
            "right,pagedown,space", "forward", "next page", "Go to the next page", show=False
        ),
        _make_binding("left,pageup", "back", "back", "Go back a page"),
        _make_binding(
            "w,ctrl+o",
            "open_walkthrough",
            "walk-through",
            "Open this problem in the full walk-through",
        ),
        _make_binding("g,ctrl+g", "contents", "contents", "Go to any page of the lesson"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("question_mark", "app.help", "help", tooltip="Show the keys", priority=True),
        *(Binding(str(number), f"choose({number})", show=False) for number in range(1, 10)),
    ]

    def __init__(self, lesson: LessonEntry, progress: ProgressStore) -> None:
        super().__init__()
        self.entry, self.progress = lesson, progress
        self.session: LessonSession | None = None
        self.page_view: PageView | None = None
        self.page_index = 0  # of the page that is displayed or loading
        self._is_loading_page = True

    def compose(self) -> ComposeResult:
        yield TitleBar(self.entry.title)
        yield KeyHints()

    def on_mount(self) -> None:
        self.app.progress = self.progress
        self.call_after_refresh(self._open_lesson, self.entry)

    def _open_lesson(self, entry: LessonEntry) -> None:
        settings = self.app.settings

        def load_session() -> LessonSession:
            return LessonSession(entry, settings.style)

        def start_session(session: LessonSession) -> None:
            self.entry, self.session = entry, session
            self._open_page(
                0 if settings.is_presenting else session.find_resume_index(self.progress.get(entry))
            )

        self._is_loading_page = True
        run_in_background(
            self,
            load_session,
            start_session,
            self._handle_load_error,
            group="page",
            status="Getting ready",
        )

    def _handle_load_error(self, error: InputError) -> None:
        """Exit with `error` if the initial lesson failed to load, or else display it."""
        self._is_loading_page = False
        if self.session is None and self.app.screen_stack == [self]:
            self.app.exit(error)
        else:
            self.notify(str(error), severity="error")

    def _open_page(self, page_index: int, should_show_all: bool = False) -> None:
        session = self.session
        assert session is not None
        self.page_index, self._is_loading_page = page_index, True
        should_show_all = should_show_all or not self.app.settings.is_presenting

        def schedule_mount(_: object = None) -> None:
            self.call_later(self._mount_page, session, page_index, should_show_all)

        if session.is_page_cached(page_index):
            schedule_mount()
        else:
            run_in_background(
                self,
                lambda: session.get_page(page_index),
                schedule_mount,
                self._handle_load_error,
                group="page",
            )

    async def _mount_page(
        self, session: LessonSession, page_index: int, should_show_all: bool
    ) -> None:
        if (session, page_index) != (self.session, self.page_index):
            return
        if not self.app.settings.is_presenting:  # a revisited question can still be solved
            session.reset_revealed_attempt(page_index)
        with self.app.batch_update():
            self.set_focus(None)
            await self.query(PageView).remove()
            await self.mount(
                view := PageView(
                    *session.get_page(page_index), self._build_closing_blocks(), should_show_all
                )
            )
        self.page_view, self._is_loading_page = view, page_index != self.page_index
        self.on_page_view_changed()
        if page_index + 1 < len(session.titles):  # prefetch the next page
            run_in_background(
                self,
                lambda: session.get_page(page_index + 1),
                lambda _: None,
                group="prefetch",
                status="",
            )

    @property
    def _is_last_page(self) -> bool:
        return self.session is not None and self.page_index == len(self.session.titles) - 1

    def _get_next_action(self) -> tuple[str, Callable[[], object]]:
        """Return the instruction and the callback for Enter on the last page."""
        if next_entry := find_next_lesson(self.entry):
            instruction = f"Press enter for lesson {next_entry.number}: {next_entry.title}"
            return instruction, lambda: self._open_lesson(next_entry)
        if not self.entry.is_bundled:
            return "Press enter to close the lesson.", self.dismiss
        if self.app.settings.is_remote:
            return "Press enter to paste a table of your own.", lambda: open_file(self.app)
        return "Press enter to open a file of your own.", lambda: open_file(self.app)

    def _build_closing_blocks(self) -> list[Block]:
        assert self.session is not None
        if not self._is_last_page or self.session.get_page(self.page_index)[1] is not None:
            return []
        question_titles = {page.title.text for page in self.session.lesson.pages if page.question}
        unsolved_count = (
            0
            if self.app.settings.is_presenting
            else len(question_titles - self.progress.get_solved_titles(self.entry))
        )
        reminder = (
            f" (Unsolved: {unsolved_count} of {len(question_titles)}. Press g to go back.)"
            if unsolved_count
            else ""
        )
        return [Paragraph((Span(self._get_next_action()[0], "strong"), reminder))]

    def _record_progress(self, is_finished: bool = False) -> None:
        """Save the progress, except in presenter mode, and update the title bar."""
        session, view, entry = self.session, self.page_view, self.entry
        if session is None or view is None or not self.is_attached:
            return
        title = session.titles[self.page_index]
        if not self.app.settings.is_presenting:
            solved = frozenset([title] if view.attempt and view.attempt.is_solved else [])
            is_finished = is_finished or (self._is_last_page and not view.is_awaiting_answer)
            self.progress.record(entry, LessonProgress(title, solved, is_finished))
        if warnings := self.progress.pop_warnings():
            self.notify("\n".join(warnings), severity="warning")
        solved_marker = " ✓" * (title in self.progress.get_solved_titles(entry))
        lesson_title = entry.title if entry.number is None else f"{entry.number}. {entry.title}"
        status = f"page {self.page_index + 1} of {len(session.titles)}"
        self.query_one(TitleBar).show(
            f"{lesson_title}  /  {view.page.title}{solved_marker}", status
        )
        self.refresh_bindings()

    def on_page_view_changed(self) -> None:
        if not self._is_loading_page:
            self._record_progress()

    def should_defer_key(self, key: str) -> bool:
        is_paging_key = self.page_view is not None and key in _PAGING_KEYS
        return not is_paging_key if self._is_loading_page else super().should_defer_key(key)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        view = None if self._is_loading_page else self.page_view
        attempt = view.attempt if view and view.is_awaiting_answer else None
        walkthrough = view and view.figure_pane.walkthrough
        can_proceed = view and not view.is_awaiting_answer and not view.pending_response
        availability = {
            "check": view and (view.pending_response or (attempt and view.answer_input)),
            "more": view and view.hidden_count,
            "proceed": can_proceed and not self._is_last_page,
            "finish": can_proceed and self._is_last_page,
            "hint": attempt and attempt.has_next_hint,
            "answer": attempt and not attempt.has_next_hint,
            "choose": attempt and attempt.exercise.choices,
            "skip": attempt,
            "forward": self.session and not attempt,
            "back": self.page_index > 0,
            "open_walkthrough": view and view.resolver.problem_name,
            "leave": True,
            **dict.fromkeys(("play", "step", "step_back"), walkthrough),
            **dict.fromkeys(("move", "contents", "export"), view),
        }
        return (
            bool(availability[action])
            if action in availability
            else super().check_action(action, parameters)
        )

    def action_check(self) -> None:
        if self.page_view and self.page_view.pending_response:
            self.page_view.submit(self.page_view.pending_response)

    def action_choose(self, number: int) -> None:
        if (
            self.page_view
            and self.page_view.attempt
            and number <= len(self.page_view.attempt.exercise.choices)
        ):
            self.page_view.submit(str(number))

    def action_hint(self) -> None:
        if self.page_view:
            self.page_view.request_hint()

    action_answer = action_hint

    def action_move(self, delta: int) -> None:
        if self.page_view:
            self.page_view.move_selection(delta)

    def action_skip(self) -> None:
        """Skip the question. Presenter mode reveals the solution first, for one-button remotes."""
        if self.page_view and self.app.settings.is_presenting:
            self.page_view.reveal_solution()
        else:
            self.action_forward()

    def action_forward(self) -> None:
        if not self._is_loading_page and self.page_view and self.page_view.show_more():
            return
        if not self._is_last_page:
            self._open_page(self.page_index + 1)
        elif not self._is_loading_page and self.page_view and self.page_view.is_awaiting_answer:
            self.action_finish()

    action_more = action_proceed = action_forward

    def action_finish(self) -> None:
        if not self._is_loading_page and self.page_view and not self.page_view.show_more():
            self._record_progress(is_finished=True)
            self._get_next_action()[1]()

    def on_walkthrough_view_ended(self, event: WalkthroughView.Ended) -> None:
        if self.focused:  # only a focused walk-through receives the arrow keys
            self.call_later(self.app.run_action, "forward" if event.is_forward else "back", self)

    def action_back(self) -> None:
        self._open_page(self.page_index - 1, should_show_all=True)

    def action_contents(self) -> None:
        assert self.session is not None
        solved = self.progress.get_solved_titles(self.entry)
        pages = [
            (f"{page_index + 1:>2}  {page.title.text}", status if page.question else "", page_index)
            for page_index, page in enumerate(self.session.lesson.pages)
            for status in ["✓ solved" if page.title.text in solved else "a question"]
        ]
        contents = _ContentsDialog(self.entry.title, pages, self.page_index)
        self.app.push_screen(
            contents,
            lambda page_index: None if page_index is None else self._open_page(page_index),
        )

    def action_play(self) -> None:
        if self.page_view:
            self.page_view.figure_pane.toggle_playback()

    def action_step(self) -> None:
        if self.page_view and self.page_view.figure_pane.walkthrough:
            self.page_view.figure_pane.walkthrough.action_move("forward")

    def action_step_back(self) -> None:
        if self.page_view and self.page_view.figure_pane.walkthrough:
            self.page_view.figure_pane.walkthrough.action_move("back")

    def action_open_walkthrough(self) -> None:
        """Open the walk-through. A problem with `steps = 0` gets the default step limit."""
        if self.page_view:
            prepared = self.page_view.resolver.get_result().prepared
            problem = update_problem(prepared.problem, {"steps": prepared.problem.steps or None})
            self.app.push_screen(WalkthroughScreen(problem, prepared.table))

    def build_printout(self) -> Renderable | None:
        return build_lesson_printout(self.session.lesson) if self.session else None
