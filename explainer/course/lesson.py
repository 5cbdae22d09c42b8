"""The parsed form of a lesson: pages, directives and questions, with values unresolved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from markdown_it.tree import SyntaxTreeNode

from explainer.course.catalog import LessonEntry
from explainer.errors import InputError
from explainer.tutor.exercises.exercise import ExerciseKind

Medium = Literal["terminal", "web", "print"]


class LessonDiagnostic(NamedTuple):
    """An error message with its location in a lesson file."""

    path: Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class LessonError(InputError):
    """An InputError that carries one or more diagnostics."""

    def __init__(self, *diagnostics: LessonDiagnostic) -> None:
        self.diagnostics = diagnostics
        super().__init__("\n".join(map(str, diagnostics)))


class SourceSpan(NamedTuple):
    """Text from a lesson file, with the 1-based `line` on which it starts."""

    text: str
    path: Path
    line: int

    def build_error(self, message: str) -> LessonError:
        """Return a LessonError with `message` at this span's first line."""
        return LessonError(LessonDiagnostic(self.path, self.line, message))

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Convert an InputError raised in the context to a LessonError at this span."""
        try:
            yield
        except LessonError:
            raise
        except InputError as error:
            raise self.build_error(str(error)) from None

    def find_subspan(self, text: str) -> SourceSpan:
        """Return the span of the first occurrence of `text` in this span."""
        return SourceSpan(
            text, self.path, self.line + self.text.count("\n", 0, self.text.find(text))
        )

    def split_lines(self) -> list[SourceSpan]:
        """Return a stripped span for each non-blank line."""
        numbered_lines = enumerate(self.text.split("\n"), self.line)
        return [
            SourceSpan(text.strip(), self.path, line)
            for line, text in numbered_lines
            if text.strip()
        ]


@contextmanager
def collect_diagnostics(diagnostics: list[LessonDiagnostic]) -> Iterator[None]:
    """Suppress a LessonError and append its new diagnostics to `diagnostics`."""
    try:
        yield
    except LessonError as error:
        diagnostics.extend(
            diagnostic for diagnostic in error.diagnostics if diagnostic not in diagnostics
        )


class ProblemBlock(NamedTuple):
    """TOML keys in `source` that override `base`: an example, a file or an earlier problem."""

    base: str
    source: SourceSpan


class ShowDirective(NamedTuple):
    """A parsed line `Show: KIND ARGUMENTS of PROBLEM_NAMES at step STEP`."""

    kind: str
    arguments: tuple[str, ...]
    problem_names: tuple[str, ...]
    step: int | Literal["last"] | None  # None if the directive has no "at step"
    source: SourceSpan


class Choice(NamedTuple):
    """One choice of a question, with the author's `reply` to it."""

    text: SourceSpan
    is_correct: bool
    reply: SourceSpan | None
    mistakes: tuple[str, ...] = ()  # the ids that the author gives it


class AnticipatedAnswer(NamedTuple):
    """An incorrect answer, or a condition for a goal, with the author's `reply` to it."""

    answer: SourceSpan
    reply: SourceSpan
    mistakes: tuple[str, ...] = ()  # the ids that the author gives it


@dataclass
class Question:
    """A parsed question. `build_exercise` converts it to an `Exercise`."""

    prompt: SourceSpan
    kind: ExerciseKind = "choice"
    choices: list[Choice] = field(default_factory=list)
    answer: SourceSpan | None = None  # a value, a formula's quantity, or a goal's condition
    anticipated_answers: list[AnticipatedAnswer] = field(default_factory=list)
    hints: list[SourceSpan] = field(default_factory=list)
    then: SourceSpan | None = None  # displayed after the question is answered
    watch: ShowDirective | None = None
    change: SourceSpan | None = None  # the key that a goal sets; None for the parameters
    solution: SourceSpan | None = None


@dataclass
class LessonPage:
    """A parsed page, which starts at a level-2 heading."""

    title: SourceSpan
    problem_name: str  # the default for quantities with no problem prefix; "" if none
    body: list[SyntaxTreeNode | ShowDirective] = field(default_factory=list)
    assertions: list[SourceSpan] = field(default_factory=list)
    question: Question | None = None


@dataclass
class Lesson:
    """A parsed lesson file."""

    entry: LessonEntry
    problems: dict[str, ProblemBlock] = field(default_factory=dict)
    pages: list[LessonPage] = field(default_factory=list)
    medium: Medium = "terminal"  # selects the instructions in its text
