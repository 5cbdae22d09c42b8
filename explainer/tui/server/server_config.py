"""The content that the server passes to every client process."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from explainer.client_limits import DEFAULT_CLIENT_LIMITS, ClientLimits
from explainer.course.catalog import LessonEntry
from explainer.problem.schema import Problem
from explainer.tui.settings import Settings

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved immediately
    from explainer.data.table import Table

LESSON_DIRECTORY = Path("..", "lessons")  # relative to a client's working directory


@dataclass(frozen=True)
class ServedContent:
    """A problem with its redacted table, a lesson, or neither (the home screen).

    It is a client process's only input, so it must contain no host path and no unpublished data.
    """

    settings: Settings
    problem: Problem | None = None
    table: Table | None = None
    lesson: LessonEntry | None = None  # the path of a teacher's lesson is within LESSON_DIRECTORY
    lesson_files: dict[str, bytes] = field(default_factory=dict)  # by relative path
    limits: ClientLimits = field(default_factory=lambda: DEFAULT_CLIENT_LIMITS)

    @property
    def title(self) -> str:
        """The title of the web page."""
        subject = self.lesson or self.problem
        return (subject.title if subject else None) or "explainer"
