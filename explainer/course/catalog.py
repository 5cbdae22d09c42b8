"""Lesson discovery. Listing scans only the headings, so it does not load the engine."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from explainer.client_limits import is_client_process
from explainer.course.page_identity import PageIdentity, scan_pages
from explainer.errors import InputError
from explainer.files import decode_text, read_limited_bytes
from explainer.names import NameIndex, format_suggestion
from explainer.problem.examples import LESSONS_DIRECTORY

MAX_LESSON_BYTES = 200_000
_PARTS_BY_FIRST_LESSON = {
    1: "Fitting a line",
    5: "Gradient descent",
    10: "Beyond the line",
    15: "Matrices and probability",
    18: "Networks and better methods",
}

_FENCE_OR_COMMENT = re.compile(
    r"^ {0,3}(```+|~~~+).*?^ {0,3}\1|<!--(?!\s*was:).*?-->", re.MULTILINE | re.DOTALL
)
_TITLE_AND_SUMMARY = re.compile(r"^ {0,3}# +(.+?)[ #]*$\s*((?:^[^#\s].*\n?)*)", re.MULTILINE)
_NUMBERED_STEM = re.compile(r"(?:([0-9]{1,6})[-_ .]+)?(.+)", re.DOTALL)


class LessonEntry(NamedTuple):
    """A lesson's metadata. The file 02-line.md has `number` 2 and `name` "line"."""

    name: str
    number: int | None
    title: str
    summary: str
    pages: tuple[PageIdentity, ...]
    path: Path

    @property
    def question_count(self) -> int:
        """The number of pages that have a question."""
        return sum(page.has_question for page in self.pages)

    @property
    def is_bundled(self) -> bool:
        """Whether the lesson ships with the package."""
        return self.path.parent == LESSONS_DIRECTORY

    @property
    def progress_key(self) -> str:
        """The key in progress.json. A custom lesson uses its path, as names may collide."""
        if is_client_process() and not self.is_bundled:  # the path is a temporary one of the host
            return f"{self.path.name}: {self.title}"
        return self.name if self.is_bundled else os.path.realpath(self.path)


def list_lesson_files(directory: Path) -> list[Path]:
    """Return the lesson files in `directory`, sorted by number and then by name."""
    paths = [
        path
        for path in directory.iterdir()
        if path.suffix.lower() == ".md" and path.stem.lower() != "readme" and path.name[0] != "."
    ]
    if not paths:
        raise InputError(f"There is no lesson in {directory}. A lesson is a file ending in .md.")
    numbers = {path: _parse_lesson_number(path) for path in paths}
    return sorted(paths, key=lambda path: (numbers[path] is None, numbers[path], path.name))


def list_lessons(directory: Path = LESSONS_DIRECTORY) -> list[LessonEntry]:
    """Return the entries of the lessons in `directory`, in course order."""
    return [read_lesson_entry(path) for path in list_lesson_files(directory)]


def group_into_parts(lessons: Iterable[LessonEntry]) -> dict[str, list[LessonEntry]]:
    """Return the bundled `lessons` by the title of their part of the course, in order."""
    parts: dict[str, list[LessonEntry]] = {}
    for lesson in lessons:
        part_number = bisect_right([*_PARTS_BY_FIRST_LESSON], lesson.number or 1)
        name = [*_PARTS_BY_FIRST_LESSON.values()][part_number - 1]
        parts.setdefault(f"Part {part_number}: {name}", []).append(lesson)
    return parts


def _parse_lesson_number(path: Path) -> int | None:
    digits = _NUMBERED_STEM.findall(path.stem)[0][0]
    return int(digits) if digits else None


def read_lesson_entry(path: Path) -> LessonEntry:
    """Return the metadata of the lesson file at `path`."""
    text = _FENCE_OR_COMMENT.sub("", read_lesson_text(path))
    name = _NUMBERED_STEM.findall(path.stem)[0][1]
    title, summary = match.groups() if (match := _TITLE_AND_SUMMARY.search(text)) else (name, "")
    return LessonEntry(
        name, _parse_lesson_number(path), title, " ".join(summary.split()), scan_pages(text), path
    )


def read_lesson_text(path: Path) -> str:
    """Return the text of the lesson file at `path`, with newlines normalized to LF."""
    size_limit_message = (
        f"{path} is larger than {MAX_LESSON_BYTES // 1000} kB, the limit for a lesson. "
        "Split it, or keep its tables in files of their own."
    )
    content = read_limited_bytes(path, MAX_LESSON_BYTES, size_limit_message)
    text = content.decode() if path.parent == LESSONS_DIRECTORY else decode_text(content)
    return re.sub(r"\r\n?", "\n", text)


def find_lesson(query: str) -> LessonEntry:
    """Return the lesson whose number, name, title or path is `query`.

    For a directory, return its first lesson. Raise InputError if nothing matches.
    """
    path = Path(os.path.expanduser(query))
    entries_by_alias = {
        alias: entry
        for entry in list_lessons()
        for alias in (entry.name, entry.path.stem, entry.title, str(entry.number))
    }
    alias = re.sub(r"^(lesson[ -]*)?0*", "", query.strip(), flags=re.IGNORECASE)
    is_path = os.sep in query or path.suffix.lower() == ".md"
    name_index = NameIndex(entries_by_alias)
    if not is_path and (match := name_index.find(alias) or name_index.find(query)):
        return entries_by_alias[match]
    if query.strip() and os.path.isdir(path):
        return read_lesson_entry(list_lesson_files(path)[0])
    for candidate in (f"{path}.md", path):
        if os.path.isfile(candidate):
            return read_lesson_entry(Path(candidate))
    close_match = None if is_path else name_index.find_close_match(alias, 0.6)
    advice = f"Give a number from 1 to {len(list_lessons())}, a name or the path of a lesson file."
    advice = format_suggestion(close_match and entries_by_alias[close_match].name, advice)
    raise InputError(
        f"There is no lesson called {query}. {advice} For the list, run: explainer lessons"
    )


def find_next_lesson(entry: LessonEntry) -> LessonEntry | None:
    """Return the next numbered lesson in the directory of `entry`, or None."""
    if entry.number is None:
        return None
    with suppress(OSError, InputError):  # an unreadable lesson is not offered
        for path in list_lesson_files(entry.path.parent):
            if (_parse_lesson_number(path) or 0) > entry.number:
                return read_lesson_entry(path)
    return None
