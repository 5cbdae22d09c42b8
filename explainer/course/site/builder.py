"""The pages of a site: an index, and one page for each lesson or problem."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from explainer.course.catalog import LessonEntry, group_into_parts, list_lessons, read_lesson_entry
from explainer.course.parser import load_lesson
from explainer.course.site.lesson_document import (
    build_lesson_document,
    get_progress_key,
    list_question_keys,
)
from explainer.data.table import Table
from explainer.document import Block, Document, Heading, Style
from explainer.interactive_document import InteractiveDocument, Link, Section
from explainer.numeric.parallel import limit_blas_threads
from explainer.pipeline.solve import solve_problem
from explainer.printing.inline import format_inline
from explainer.problem.problem_file import load_problem
from explainer.problem.schema import Problem
from explainer.rendering.formats import render_document
from explainer.rendering.html_interactive import to_slug
from explainer.rendering.options import PrintOptions
lazy from explainer.reports.run_report import build_run_document

INDEX_NAME = "index.html"
_DEFAULT_TITLE = "How a model learns"
_SUBTITLE = (
    "Read a little, answer a question, and watch what happens. Your progress stays in this browser."
)
_MAX_STEM_LENGTH = 50  # characters, of up to 4 bytes each


class ProblemSource(NamedTuple):
    """A problem to publish under `name`, with its `table` if that is loaded already."""

    name: str
    problem: Problem
    table: Table | None = None


type Source = str | Path | ProblemSource


def _load_source(source: Source) -> LessonEntry | ProblemSource:
    if isinstance(source, ProblemSource):
        return source
    path = Path(source)
    if path.suffix.lower() == ".md":
        return read_lesson_entry(path)
    return ProblemSource(path.stem, load_problem(source))


def _build_link(url: str, item: LessonEntry | ProblemSource) -> Link:
    if isinstance(item, ProblemSource):
        title = item.problem.title or item.name
        return Link(url, title, "A worked run.", progress_key=f"problem:{item.name}:{title}")
    question_keys = tuple(list_question_keys(item).values())
    return Link(url, item.title, item.summary, item.number, get_progress_key(item), question_keys)


def _split_into_sections(document: Document) -> tuple[Section, ...]:
    """Return a section for each top-level heading of `document`."""
    titles, groups = list[str](), [list[Block]()]
    for block in document:
        if isinstance(block, Heading) and block.level == 1:
            groups += [[]] if titles else []
            titles.append(format_inline(block.text))
        else:
            groups[-1].append(block)
    return tuple(map(Section, titles or [document.title], map(tuple, groups), strict=True))


class Site(Mapping[str, bytes]):
    """HTML pages by file name. Each access builds the page.

    `sources` are lesson files, problem files or example names; by default, the bundled course.
    """

    def __init__(
        self, sources: Sequence[Source] = (), style: Style | None = None, title: str | None = None
    ) -> None:
        self._style, self._title = style or Style(), title or _DEFAULT_TITLE
        self._items: dict[str, LessonEntry | ProblemSource] = {}
        self.links: dict[str, Link] = {}  # by file name, in reading order
        for item in map(_load_source, sources) if sources else list_lessons():
            stem, suffix_number = to_slug(item.name)[:_MAX_STEM_LENGTH], 1
            name = f"{stem}.html"
            while name == INDEX_NAME or name in self._items:
                suffix_number += 1
                name = f"{stem}_{suffix_number}.html"
            link = _build_link(name, item)
            if any(other.progress_key == link.progress_key for other in self.links.values()):
                link = link._replace(progress_key=f"{link.progress_key}:{suffix_number}")
            self._items[name], self.links[name] = item, link

    def __iter__(self) -> Iterator[str]:
        return iter([*self._items, INDEX_NAME])

    def __len__(self) -> int:
        return len(self._items) + 1

    def __contains__(self, name: object) -> bool:
        return name == INDEX_NAME or name in self._items

    @limit_blas_threads()
    def __getitem__(self, name: str) -> bytes:
        document = self._build_index() if name == INDEX_NAME else self._build_page(name)
        return render_document(document, "html", PrintOptions(detail=self._style.detail))

    def _build_index(self) -> InteractiveDocument:
        links = {
            item.path: self.links[name]
            for name, item in self._items.items()
            if isinstance(item, LessonEntry)
        }
        entries = [item for item in self._items.values() if isinstance(item, LessonEntry)]
        groups = [("", (*self.links.values(),))]
        if len(links) == len(self._items) and all(entry.is_bundled for entry in entries):
            groups = [
                (title, tuple(links[entry.path] for entry in part))
                for title, part in group_into_parts(entries).items()
            ]
        return InteractiveDocument(self._title, (), (_SUBTITLE,), link_groups=tuple(groups))

    def _build_page(self, name: str) -> InteractiveDocument:
        item, links = self._items[name], [*self.links.values(), None]
        if isinstance(item, ProblemSource):
            report = build_run_document(solve_problem(item.problem, item.table), self._style)
            document = InteractiveDocument(report.title, (), sections=_split_into_sections(report))
        else:
            document = build_lesson_document(load_lesson(item), self._style)
        return replace(
            document,
            progress_key=self.links[name].progress_key,
            home_link=Link(INDEX_NAME, self._title),
            next_link=links[links.index(self.links[name]) + 1],
        )
