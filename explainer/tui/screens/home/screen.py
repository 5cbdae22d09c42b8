"""The home screen."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import Paste, Resize
from textual.widgets import Static

from explainer.course.catalog import LessonEntry, group_into_parts, list_lessons
from explainer.course.progress import ProgressStore
from explainer.problem.examples import load_examples
from explainer.problem.problem_file import read_problem
from explainer.problem.schema import Problem
from explainer.tui.screens.home.banner import Banner
from explainer.tui.screens.home.example_menu import ExampleMenu
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.menu import Menu, MenuItem
from explainer.tui.workers import load_engine, wait_for_engine
lazy from explainer.tui.screens.course.screen import LessonScreen
lazy from explainer.tui.screens.data.open_actions import open_file, open_pasted_text, paste_table
lazy from explainer.tui.screens.home.objective_prompt import build_objective_prompt
lazy from explainer.tui.screens.tutor.review import ReviewScreen
lazy from explainer.tui.walkthrough.screen import WalkthroughScreen

_MIN_LARGE_SIZE = 100, 36  # columns and lines that the banner's plot needs
_MIN_SPACED_HEIGHT = 27  # below this, the banner is hidden
_LEFT_PART_COUNT = 3


class HomeScreen(FullScreen[None]):
    """The initial screen. The value of each menu item is a (description, callback) pair."""

    CSS_PATH = "home.tcss"
    ABOUT = (
        "New to this? Press enter on the first line, and the course starts from the beginning. "
        "An example goes straight to a model that is learning, one step at a time. "
        "From either, escape brings you back here."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "open", priority=True, tooltip="Open the line that is lit"),
        Binding("up", "focus_vertical(-1)", show=False),
        Binding("down", "focus_vertical(1)", show=False),
        Binding(
            "right", "focus_horizontal(1)", "other lists", key_display="←→", tooltip="Change lists"
        ),
        Binding("left", "focus_horizontal(-1)", show=False),
        Binding("r", "review", "review", tooltip="Answer new questions on your earlier mistakes"),
        Binding("o", "open_file", "my file", tooltip="Open a table or a problem file of your own"),
        Binding("p", "paste", "paste", False, tooltip="Paste a table from a spreadsheet"),
        Binding("f", "prompt_objective", "function", False, tooltip="Type a function to minimise"),
    ]

    def __init__(
        self, should_focus_examples: bool = False, progress: ProgressStore | None = None
    ) -> None:
        super().__init__()
        self.AUTO_FOCUS = "#examples" if should_focus_examples else "#next"  # type: ignore[misc]
        self._lessons = list_lessons()
        self._parts = group_into_parts(self._lessons)
        self._progress = self.app.progress = progress or self.app.progress

    def compose(self) -> ComposeResult:
        self._update_size_class()
        yield TitleBar()
        yield Banner()
        yield Menu(id="next")
        part_menus = [
            _add_border(Menu(map(self._build_lesson_item, lessons), classes="part"), title)
            for title, lessons in self._parts.items()
        ]
        with Horizontal():
            with Vertical(id="left"):
                yield Vertical(*part_menus[:_LEFT_PART_COUNT])
                yield Menu([self._build_review_item()], id="review")
            yield Vertical(
                *part_menus[_LEFT_PART_COUNT:],
                _add_border(
                    ExampleMenu(self._build_example_items(), id="examples"), "Watch an example"
                ),
                _add_border(Menu(self._build_custom_problem_items(), id="custom"), "Try your own"),
            )
        yield Static(id="about", markup=False)
        yield KeyHints()

    def on_mount(self) -> None:
        self.on_screen_resume()
        # Preload the engine while the user reads the menus.
        self.call_after_refresh(load_engine, self)

    @on(Resize)
    def _update_size_class(self) -> None:
        width, height = self.app.size
        self.set_class(width >= _MIN_LARGE_SIZE[0] and height >= _MIN_LARGE_SIZE[1], "-large")
        self.set_class(height < _MIN_SPACED_HEIGHT, "-short")

    def on_screen_resume(self) -> None:
        completed_count = sum(map(self._progress.is_complete, self._lessons))
        status = (
            f"{completed_count} of {len(self._lessons)} lessons done" if completed_count else ""
        )
        self.query_one(TitleBar).show("explainer: see how a model learns", status)
        resume_lesson = self._progress.find_lesson_to_resume(self._lessons)
        self.query_one("#next", Menu).show([self._build_resume_item(resume_lesson)])
        self.query_one("#review", Menu).show([self._build_review_item()])
        for menu, lessons in zip(
            self.query(".part").results(Menu), self._parts.values(), strict=True
        ):
            resume_index = lessons.index(resume_lesson) if resume_lesson in lessons else 0
            items = map(self._build_lesson_item, lessons)
            menu.show(items, menu.index if menu.has_focus else resume_index)
        if warnings := self._progress.pop_warnings():
            self.notify("\n".join(warnings), severity="warning")

    def _build_resume_item(self, lesson: LessonEntry | None) -> MenuItem:
        if lesson is None:
            custom_item = self._build_custom_problem_items()[0]
            return MenuItem(
                f"You have finished the course. Next: {custom_item.label.lower()}",
                "",
                custom_item.value,
            )
        has_started = any(self._progress.get(entry).page for entry in self._lessons)
        prefix = "Continue where you left off" if has_started else "Start here"
        if self._progress.get(lesson).finished:
            prefix = "Solve what you skipped"
        label = f"{prefix}: lesson {lesson.number}, {lesson.title}"
        return MenuItem(label, "", self._build_lesson_item(lesson).value)

    def _build_review_item(self) -> MenuItem:
        mistake_count = len(self._progress.list_mistakes())
        description = "New questions on the mistakes that you made in lessons, practice and checks."
        return MenuItem(
            " r  Review my mistakes",
            f"{mistake_count} to do" if mistake_count else "none",
            (description, lambda: self.app.call_next(self.action_review)),
        )

    def _build_lesson_item(self, lesson: LessonEntry) -> MenuItem:
        lesson_progress = self._progress.get(lesson)
        solved_count = len(self._progress.get_solved_titles(lesson))
        description = lesson.summary
        if lesson_progress.page:
            description += (
                f" You have solved {solved_count} of its {lesson.question_count} questions."
            )
        marker = "✓" if self._progress.is_complete(lesson) else "•" if lesson_progress.page else ""
        return MenuItem(
            f"{lesson.number:>2}  {lesson.title}",
            f"{solved_count}/{lesson.question_count}" if lesson_progress.page else "",
            (description, partial(self._open_lesson, lesson)),
            short_description=" ",  # a count that does not fit is omitted, not truncated
            marker=marker,
        )

    def _build_example_items(self) -> list[MenuItem]:
        items = []
        for name, description, path in load_examples().values():
            problem = read_problem(path)
            value = description, partial(self._open_walkthrough, problem)
            title, _, _ = (problem.title or "").removeprefix("The ").partition(" (")
            items.append(MenuItem(name, description, value, title[:1].upper() + title[1:]))
        return items

    def _build_custom_problem_items(self) -> list[MenuItem]:
        entries: list[tuple[str, str, str, Callable[[], object]]] = [
            (
                "Open my file",
                "CSV or Excel",
                "Pick a table or a problem file, choose what to predict, and watch.",
                self.action_open_file,
            ),
            (
                "Paste a table",
                "copied cells",
                "Copy cells from a spreadsheet or a web page, and fit a model to them.",
                self.action_paste,
            ),
            (
                "Type a function",
                "such as (x - 3)^2",
                "No data needed: write any function, and follow its gradient downhill.",
                lambda: self.app.call_next(self.action_prompt_objective),
            ),
        ]
        available_entries = entries[1:] if self.app.settings.is_remote else entries
        return [
            MenuItem(label, detail, (description, callback))
            for label, detail, description, callback in available_entries
        ]

    def on_menu_highlighted(self) -> None:
        if isinstance(menu := self.focused, Menu) and menu.item:
            description, _ = menu.item.value
            self.query_one("#about", Static).update(
                self.app.sanitize_text(description), layout=False
            )

    def on_menu_chosen(self, event: Menu.Chosen) -> None:
        _, callback = event.value
        if self.app.screen is self:
            callback()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "open_file":
            return not self.app.settings.is_remote
        return super().check_action(action, parameters)

    def action_choose(self) -> None:
        if isinstance(self.focused, Menu):
            self.focused.action_choose()

    def action_focus_vertical(self, delta: int) -> None:
        """Focus the next menu if `delta` is positive, or else the previous one."""
        menus = list(self.query(Menu))
        if isinstance(self.focused, Menu):
            index = menus.index(self.focused) + delta
            if 0 <= index < len(menus):
                menus[index].focus().action_go(0 if delta > 0 else -1)

    def action_focus_horizontal(self, delta: int) -> None:
        is_in_examples = isinstance(self.focused, ExampleMenu)
        self.query(
            ".part" if delta < 0 else "#custom" if is_in_examples else "#examples"
        ).first().focus()

    def _open_lesson(self, lesson: LessonEntry) -> None:
        self.app.push_screen(LessonScreen(lesson, self._progress))

    def _open_walkthrough(self, problem: Problem | None, is_user_defined: bool = False) -> None:
        if problem:
            self.app.push_screen(
                WalkthroughScreen(problem, None, is_user_defined, has_opening=True)
            )

    async def action_review(self) -> None:
        await wait_for_engine(self)
        if self.app.screen is self:
            self.app.push_screen(ReviewScreen())

    def action_open_file(self) -> None:
        open_file(self.app)

    def action_paste(self) -> None:
        paste_table(self.app)

    def on_paste(self, event: Paste) -> None:
        open_pasted_text(self.app, event.text)

    async def action_prompt_objective(self) -> None:
        await wait_for_engine(self)
        self.app.push_screen(
            build_objective_prompt(), partial(self._open_walkthrough, is_user_defined=True)
        )


def _add_border(menu: Menu, title: str) -> Menu:
    menu.border_title = title
    return menu.add_class("pane")
