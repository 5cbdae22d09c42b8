"""The state of an open lesson."""

import threading

from explainer.course.catalog import LessonEntry
from explainer.course.exercises.exercise import LessonExercise
from explainer.course.lesson import LessonError
from explainer.course.page_resolution import PageContent, ResolvedPage, resolve_page
from explainer.course.parser import load_lesson
from explainer.course.progress import LessonProgress
from explainer.course.value_resolution import ValueResolver
from explainer.document import Paragraph, Span, Style, format_text
from explainer.tutor.exercises.attempt import ExerciseAttempt

LessonAttempt = ExerciseAttempt[LessonExercise]


class LessonSession:
    """An open lesson, with a lazy cache of resolved pages and their exercise attempts."""

    def __init__(self, entry: LessonEntry, style: Style) -> None:
        self.lesson, self._style = load_lesson(entry), style
        self.titles = [page.title.text for page in self.lesson.pages]
        self._resolver, self._lock = ValueResolver(self.lesson), threading.Lock()
        self._pages: dict[int, tuple[ResolvedPage, LessonAttempt | None]] = {}

    def find_resume_index(self, lesson_progress: LessonProgress) -> int:
        """Return the index of the saved page, or 0 if the lesson was left at its end."""
        titles = (
            page.title for page in self.lesson.entry.pages if lesson_progress.page in page.keys
        )
        title = next(titles, lesson_progress.page)
        index = self.titles.index(title) if title in self.titles else 0
        return 0 if lesson_progress.finished and index == len(self.titles) - 1 else index

    def is_page_cached(self, index: int) -> bool:
        """Return whether `get_page(index)` would return without computing."""
        return index in self._pages

    def get_page(self, index: int) -> tuple[ResolvedPage, LessonAttempt | None]:
        """Return page `index` and its attempt. The first call trains the page's problems."""
        if not self.is_page_cached(index):
            with self._lock:
                self._pages[index] = self._pages.get(index) or self._build_page(index)
        return self._pages[index]

    def reset_revealed_attempt(self, index: int) -> None:
        """Start a new attempt on page `index` if its solution was revealed, not solved."""
        page, attempt = self.get_page(index)
        if attempt and attempt.is_revealed and not attempt.is_solved:
            self._pages[index] = page, ExerciseAttempt(attempt.exercise)

    def _build_page(self, index: int) -> tuple[ResolvedPage, LessonAttempt | None]:
        """Return page `index` and a new attempt. An invalid page displays its diagnostics."""
        page = self.lesson.pages[index]
        try:
            resolved = resolve_page(page, self._resolver, self._style)
        except LessonError as error:
            content = PageContent(
                [Paragraph((str(diagnostic),), "warning") for diagnostic in error.diagnostics]
            )
            command = Span("explainer lessons check", "code")
            advice = format_text(
                "This page has an error. Its author can list all errors with {}.", command
            )
            content.blocks.append(Paragraph(advice))
            return ResolvedPage(page, page.title.text, self._resolver, self._style, content), None
        return resolved, ExerciseAttempt(resolved.exercise) if resolved.exercise else None
