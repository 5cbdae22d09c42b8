"""The one-page summary of a marked class."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from explainer.document import (
    Axis,
    Block,
    Document,
    Heading,
    Paragraph,
    Plot,
    Role,
    Series,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
)
from explainer.reports.sections import SectionBuilder, build_sections
from explainer.text_format import format_count, format_truncated_list, truncate_text
from explainer.tutor.classroom.marking import MarkedClass
from explainer.tutor.mistakes.search import MISTAKES

SUMMARY_SECTIONS = ("scores", "result", "figures")
LESSONS_BY_MISTAKE = {
    "lost-minus": "gradient",
    "added-gradient": "update",
    "missed-chain-factor": "gradient",
    "factor-of-two": "gradient",
    "missed-average": "update",
    "missed-rate": "update",
    "not-simultaneous": "update",
    "dropped-constant": "gradient",
    "squared-the-sum": "squares",
    "unscaled-input": "scaling",
    "wrong-transpose": "vectors",
    "elementwise-product": "vectors",
    "wrong-broadcast": "vectors",
    "softmax-diagonal": "softmax",
    "missed-path": "graphs",
    "extra-chain-factor": "logistic",
    "wrong-derivative-argument": "network",
    "missed-activation": "network",
    "diagonal-hessian": "newton",
    "missed-hessian": "newton",
    "wrong-inverse": "newton",
    "root-finding": "newton",
    "wrong-line-search": "newton",
    "missed-threshold": "regularization",
    "wrong-threshold": "regularization",
    "log-of-difference": "logistic",
    "penalized-bias": "regularization",
    "missed-penalty": "regularization",
}
# These keep the summary on one page.
_MAX_MISTAKE_COUNT = 5
_MAX_QUESTION_ROWS = 10
_MAX_LISTED_ROWS = 12


def _get_mistake_title(mistake: str) -> str:
    return MISTAKES[mistake].title if mistake in MISTAKES else mistake


def _format_lesson_command(mistake: str) -> Span:
    return Span(f"explainer learn {LESSONS_BY_MISTAKE.get(mistake, '')}".rstrip(), "code")


def describe_lesson(mistake: str) -> Text:
    """Return the title of `mistake`, with the command that opens the lesson on it."""
    return format_text(
        "{title}: {command}",
        title=_get_mistake_title(mistake),
        command=_format_lesson_command(mistake),
    )


def count_verdicts(marked: MarkedClass) -> dict[str, Counter[str]]:
    """Return the number of answers with each verdict, by question."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for student in marked.students:
        for mark in student.answers:
            counts[str(mark.target)][mark.verdict] += 1
    return counts


def _iter_question_blocks(marked: MarkedClass) -> Iterator[Block]:
    counts = count_verdicts(marked)
    hardest = sorted(counts, key=lambda name: counts[name]["right"] / counts[name].total())
    rows = [
        (
            truncate_text(name, 24),
            *(f"{count[key] / count.total():.0%}" for key in ("right", "carried")),
        )
        for name, count in counts.items()
        if name in hardest[: 2 * _MAX_QUESTION_ROWS]
    ]
    header: tuple[Text, ...] = (("question",), ("right",), ("carried",))
    if len(rows) > _MAX_QUESTION_ROWS // 2:  # two tables side by side
        half = -(-len(rows) // 2)
        pairs = zip_longest(rows[:half], rows[half:], fillvalue=("",) * len(header))
        rows, header = [left + right for left, right in pairs], header * 2
    yield Heading(("The questions",), 2)
    yield TableBlock(header, tuple(map(TableRow, rows)))
    note = "A carried answer follows rightly from an earlier wrong one, and scores."
    if len(counts) > 2 * _MAX_QUESTION_ROWS:
        note += f" These are the {2 * _MAX_QUESTION_ROWS} hardest; --format json has all."
    yield Paragraph((note,), "note")


def _iter_mistake_blocks(mistake_counts: dict[str, int]) -> Iterator[Block]:
    yield Heading(("The commonest mistakes",), 2)
    if not mistake_counts:
        yield Paragraph(("No answer matches a known mistake.",))
        return
    rows = tuple(
        TableRow(
            (
                f"{rank}. {_get_mistake_title(mistake)}",
                f"{count:,}",
                _format_lesson_command(mistake),
            )
        )
        for rank, (mistake, count) in enumerate(mistake_counts.items(), 1)
    )
    yield TableBlock((("mistake",), ("students",), ("the lesson that teaches it",)), rows)


def _iter_chart_blocks(mistake_counts: dict[str, int]) -> Iterator[Block]:
    """Yield a stem chart of the students who made each mistake, if there is any."""
    if not mistake_counts:
        return
    series = []
    for rank, (mistake, count) in enumerate(mistake_counts.items(), 1):
        label = f"{rank}. {_get_mistake_title(mistake)}"
        series.append(Series("segments", [rank, rank], [0, count], Role.ERROR, branch=rank))
        series.append(Series("points", [rank], [count], Role.ERROR, label, branch=rank))
    yield Plot(
        "Students who made each mistake",
        Axis("mistake", (0.5, len(mistake_counts) + 0.5), has_integer_ticks=True),
        Axis("students", (0, 1.15 * max(mistake_counts.values())), has_integer_ticks=True),
        tuple(series),
    )


def _build_marks_table(marked: MarkedClass) -> TableBlock:
    rows = tuple(
        TableRow(
            (
                student.row.id,
                f"{student.score} of {len(student.answers)}",
                ", ".join(map(_get_mistake_title, student.mistakes)),
            )
        )
        for student in marked.students
    )
    return TableBlock((("student",), ("score",), ("mistakes",)), rows)


def _iter_issue_blocks(marked: MarkedClass, is_complete: bool) -> Iterator[Block]:
    if is_complete:
        yield from (Paragraph((str(issue),), "warning") for issue in marked.issues)
        yield from (Paragraph((note,), "note") for note in marked.notes)
    elif row_numbers := sorted({issue.row_number for issue in marked.issues}):
        template = "Rows of the table that were not marked in full: {}."
        yield Paragraph(
            format_text(template, format_truncated_list(row_numbers, _MAX_LISTED_ROWS)), "note"
        )


def build_summary_document(marked: MarkedClass, style: Style, lists_students: bool) -> Document:
    """Return the summary. Only with `lists_students` does it name anyone, or exceed a page."""
    mistake_counts = dict(list(marked.count_mistakes().items())[:_MAX_MISTAKE_COUNT])
    builders: dict[str, SectionBuilder] = {
        "scores": lambda: _iter_question_blocks(marked),
        "result": lambda: _iter_mistake_blocks(mistake_counts),
        "figures": lambda: _iter_chart_blocks(mistake_counts),
    }
    blocks = list(build_sections(builders, style))
    if lists_students and style.includes_section("scores"):
        blocks += [Heading(("The marks",), 2), _build_marks_table(marked)]
    blocks += _iter_issue_blocks(marked, lists_students)
    scores = [student.score for student in marked.students]
    subtitle = format_text(
        "{students} marked. The mean score is {mean} of {maximum}, and the median {median}.",
        students=format_count(len(scores), "student"),
        mean=f"{statistics.fmean(scores):.3g}",
        maximum=f"{statistics.fmean(len(student.answers) for student in marked.students):.3g}",
        median=f"{statistics.median(scores):g}",
    )
    title = f"The class's marks: {marked.title}" if marked.title else "The class's marks"
    return Document(title, tuple(blocks), subtitle)
