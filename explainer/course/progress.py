"""Persistent lesson progress. File errors become warnings and never interrupt a lesson."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec
from platformdirs import user_data_path
lazy from filelock import FileLock

from explainer.course.catalog import LessonEntry
from explainer.errors import InputError
from explainer.files import write_atomically

FORMAT_VERSION = 1

_LOCK_TIMEOUT_SECONDS = 3
# The question counts of the lessons, by number, when files had no `completed` field.
_ORIGINAL_QUESTION_COUNTS = dict(enumerate((8, 7, 6, 8, 6, 8, 7, 7, 6, 8, 6, 6, 7, 7), 1))


class LessonProgress(msgspec.Struct, frozen=True):
    """Progress in one lesson. `page` and `solved` are titles, as they were when recorded."""

    page: str = ""
    solved: frozenset[str] = frozenset()
    finished: bool = False  # whether the last page was reached, even with questions skipped
    solved_keys: frozenset[str] = frozenset()  # all `PageIdentity.keys` of solved pages, ever
    completed: bool | None = None  # whether it was ever finished with all questions solved

    def merge(self, newer: LessonProgress) -> LessonProgress:
        """Return the union of both records, positioned at the page of `newer`."""
        return LessonProgress(
            newer.page,
            self.solved | newer.solved,
            self.finished or newer.finished,
            self.solved_keys | newer.solved_keys,
            self.completed if newer.completed is None else self.completed or newer.completed,
        )


class _MistakeStatus(NamedTuple):
    """The status of one mistake. Of two, the greater is the later."""

    timestamp_ms: int = 0
    is_pending: bool = False


class _FileHeader(msgspec.Struct):
    version: int


class _ProgressFile(_FileHeader):
    latest: str = ""
    lessons: dict[str, LessonProgress] = {}
    mistakes: dict[str, _MistakeStatus] = {}


def open_progress(is_remote: bool = False) -> ProgressStore:
    """Return the user's progress store, or an in-memory store if `is_remote`."""
    if is_remote:
        return ProgressStore(None)
    directory = os.environ.get("EXPLAINER_HOME") or user_data_path("explainer", appauthor=False)
    return ProgressStore(Path(os.path.expanduser(directory), "progress.json"))


class ProgressStore:
    """The progress in all lessons, merged with the file at `path` on every change.

    `on_change` receives the serialized progress after every change, to store it elsewhere.
    """

    def __init__(
        self, path: Path | None, on_change: Callable[[bytes], object] | None = None
    ) -> None:
        self._path = path  # None disables saving
        self._on_change = on_change
        self._state = _ProgressFile(FORMAT_VERSION)
        self._warnings: list[str] = []
        self._has_reported_failure = False
        self._sync({})

    def get(self, lesson: LessonEntry) -> LessonProgress:
        """Return the progress in `lesson`, which is empty if it was never opened."""
        return self._state.lessons.get(lesson.progress_key, LessonProgress())

    def is_complete(self, lesson: LessonEntry) -> bool:
        """Return whether `lesson` was ever finished with all of its questions solved."""
        record = self.get(lesson)
        if record.completed or not record.finished:
            return bool(record.completed)
        if record.completed is None:
            counts = _ORIGINAL_QUESTION_COUNTS if lesson.is_bundled else {}
            if len(record.solved) >= counts.get(lesson.number or 0, lesson.question_count):
                return True
        return len(self.get_solved_titles(lesson)) >= lesson.question_count

    def get_solved_titles(self, lesson: LessonEntry) -> set[str]:
        """Return the current titles of the pages of `lesson` whose question is solved."""
        keys = self.get(lesson).solved | self.get(lesson).solved_keys
        return {page.title for page in lesson.pages if page.has_question and page.keys & keys}

    def find_lesson_to_resume(self, lessons: Sequence[LessonEntry]) -> LessonEntry | None:
        """Return the first unfinished lesson, searching cyclically from the latest one.

        If all are finished, return the first with unsolved questions, or None.
        """
        keys = [lesson.progress_key for lesson in lessons]
        start_index = keys.index(self._state.latest) if self._state.latest in keys else 0
        rotated = [*lessons[start_index:], *lessons[:start_index]]
        unfinished = [lesson for lesson in rotated if not self.get(lesson).finished]
        return next(
            iter(unfinished or [lesson for lesson in lessons if not self.is_complete(lesson)]), None
        )

    def record(self, lesson: LessonEntry, lesson_progress: LessonProgress) -> None:
        """Merge `lesson_progress` into the progress of `lesson`, and save any change."""
        previous = self._state.latest, self.get(lesson)
        self._state.latest = lesson.progress_key
        self._state.lessons[lesson.progress_key] = self.get(lesson).merge(lesson_progress)
        solved_titles = self.get_solved_titles(lesson)
        keys = frozenset({*page.keys for page in lesson.pages if page.title in solved_titles})
        self._state.lessons[lesson.progress_key] = self.get(lesson).merge(
            LessonProgress(
                lesson_progress.page, solved_keys=keys, completed=self.is_complete(lesson)
            )
        )
        if previous != (lesson.progress_key, self.get(lesson)):
            self._sync({lesson.progress_key: lesson_progress}, should_save=True)

    def list_mistakes(self) -> list[str]:
        """Return the ids of the mistakes to review, the least recently made first."""
        statuses = self._state.mistakes
        pending = (mistake for mistake, status in statuses.items() if status.is_pending)
        return sorted(pending, key=statuses.__getitem__)

    def record_mistakes(self, mistakes: Iterable[str]) -> None:
        """Add the ids `mistakes` to those to review, and save them."""
        for mistake in mistakes:
            self._set_mistake_status(mistake, is_pending=True)

    def resolve_mistake(self, mistake: str) -> None:
        """Remove the id `mistake` from those to review, and save that."""
        self._set_mistake_status(mistake, is_pending=False)

    def _set_mistake_status(self, mistake: str, is_pending: bool) -> None:
        previous = self._state.mistakes.get(mistake, _MistakeStatus())
        timestamp_ms = max(time.time_ns() // 10**6, previous.timestamp_ms + 1)  # clocks may differ
        self._state.mistakes[mistake] = _MistakeStatus(timestamp_ms, is_pending)
        self._sync({}, should_save=True)

    def pop_warnings(self) -> list[str]:
        """Return and clear the pending warnings about the progress file."""
        warnings, self._warnings = self._warnings, []
        return warnings

    def serialize(self) -> bytes:
        """Return the progress in the format of the progress file."""
        return msgspec.json.encode(self._state, order="deterministic")

    def merge_serialized(self, content: bytes) -> None:
        """Merge `content`, a result of `serialize`. Ignore invalid content."""
        try:
            stored = msgspec.json.decode(content, type=_ProgressFile)
        except ValueError, RecursionError:
            return
        if stored.version <= FORMAT_VERSION:
            self._merge_stored(stored, {})

    def _sync(self, changes: dict[str, LessonProgress], should_save: bool = False) -> None:
        if should_save and self._on_change:
            self._on_change(self.serialize())
        path = self._path
        if path is None:
            return
        try:
            if should_save:
                self._store(path, changes, should_save)
            elif os.path.exists(path):
                self._load(path)
        except (OSError, InputError) as error:
            cause = error.__context__ if isinstance(error, InputError) else error
            reason = (
                getattr(cause, "strerror", None) or "another explainer process has locked it"
            ).lower()
            if not self._has_reported_failure:
                self._warnings.append(
                    f"Your progress cannot be kept in {path}: {reason}. The lessons still work. "
                    "To keep it in another directory, set EXPLAINER_HOME."
                )
            self._has_reported_failure = True

    def _load(self, path: Path) -> None:
        try:
            self._state = self._decode_file(path) or self._state
        except ValueError, RecursionError:
            self._store(path, {}, False)  # backs up the corrupt file while holding the lock

    def _store(self, path: Path, changes: dict[str, LessonProgress], should_save: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_TIMEOUT_SECONDS):
            try:
                stored = self._decode_file(path) if path.exists() else _ProgressFile(FORMAT_VERSION)
            except ValueError, RecursionError:
                self._rename_corrupt_file(path)
                stored = _ProgressFile(FORMAT_VERSION)
            if stored is None:
                return
            self._merge_stored(stored, changes)
            if should_save:
                write_atomically(path, self.serialize())

    def _merge_stored(self, stored: _ProgressFile, changes: dict[str, LessonProgress]) -> None:
        """Merge the state into `stored`, and adopt it. The lessons in `changes` keep their page."""
        for key, in_memory in self._state.lessons.items():
            on_disk = stored.lessons.get(key, in_memory)
            stored.lessons[key] = (
                on_disk.merge(in_memory) if key in changes else in_memory.merge(on_disk)
            )
        for mistake, status in self._state.mistakes.items():
            stored.mistakes[mistake] = max(status, stored.mistakes.get(mistake, status))
        stored.latest = next(iter(changes), stored.latest)
        self._state = stored

    def _decode_file(self, path: Path) -> _ProgressFile | None:
        """Return the decoded file, or None, with saving disabled, if its version is newer."""
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_FileHeader).version <= FORMAT_VERSION:
            return msgspec.json.decode(content, type=_ProgressFile)
        self._path = None
        self._warnings.append(
            f"{path} was written by a newer explainer, so it is left as it is and today's progress "
            "is not kept. Upgrade explainer to use it."
        )
        return None

    def _rename_corrupt_file(self, path: Path) -> None:
        candidates = (path.with_name(f"progress.damaged-{number}.json") for number in count(1))
        backup_path = path.rename(
            next(candidate for candidate in candidates if not os.path.lexists(candidate))
        )
        self._warnings.append(
            "Your progress file was damaged, so a new one is started. "
            f"The old one is now {backup_path}."
        )
