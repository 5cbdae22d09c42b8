"""The lesson parser. Every diagnostic has a line number."""

import math
import re
from collections.abc import Iterable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from explainer.course.catalog import LessonEntry, read_lesson_text
from explainer.course.lesson import (
    AnticipatedAnswer,
    Choice,
    Lesson,
    LessonDiagnostic,
    LessonError,
    LessonPage,
    ProblemBlock,
    Question,
    ShowDirective,
    SourceSpan,
    collect_diagnostics,
)
from explainer.names import NameIndex
lazy from explainer.tutor.worksheets.review_specs import REVIEWABLE_MISTAKES

PROBLEM_NAME = r"[^\W\d]\w*(?:-\w+)*"

_BLOCK_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "lheading"])
_DIRECTIVE = re.compile(r"(Show|Use|Check):\s*(.*)")
_PROBLEM_FENCE = re.compile(rf"problem\s+({PROBLEM_NAME})(?:\s+from\s+(.+))?")
_SHOW = re.compile(r"(\S+)(.*?)(?: of (.+?))?(?: at step ([0-9]{1,9}|last))?\.?")
_CHOICE = re.compile(r"\[([ xX]?)\]\s+(.+)", re.DOTALL)
_ANTICIPATED_ANSWER = re.compile(r"if\s+(.+?):\s+(.+)", re.DOTALL | re.IGNORECASE)
_FIELD = re.compile(r"(\w+):\s+(.+)", re.DOTALL)
_MISTAKE_TAG = re.compile(r"\s*<!--\s*mistake:\s*(.*?)\s*-->\Z", re.DOTALL)
_ANSWER_FIELDS = ("number", "formula", "goal")
_FIELDS = (*_ANSWER_FIELDS, "hint", "then", "watch", "change", "solution")
_MAX_CHOICES = 9  # one for each of the keys 1 to 9


def load_lesson(entry: LessonEntry) -> Lesson:
    """Return the parsed lesson of `entry`. Raise LessonError if it has syntax errors."""
    lesson, diagnostics = parse_lesson(entry)
    if diagnostics:
        raise LessonError(*diagnostics)
    return lesson


def parse_lesson(entry: LessonEntry) -> tuple[Lesson, list[LessonDiagnostic]]:
    """Return the valid parts of the lesson of `entry`, and the diagnostics for the rest."""
    parser = _LessonParser(entry)
    diagnostics: list[LessonDiagnostic] = []
    for node in SyntaxTreeNode(_BLOCK_PARSER.parse(read_lesson_text(entry.path))).children:
        with collect_diagnostics(diagnostics):
            parser.parse_node(node, diagnostics)
    pages = parser.lesson.pages
    end_lines = [*(page.title.line for page in pages[1:]), math.inf]
    for page, end_line in zip(pages, end_lines, strict=False):
        question, page.question = page.question, None  # a partial one causes spurious errors
        if question and not any(
            question.prompt.line <= diagnostic.line < end_line for diagnostic in diagnostics
        ):
            with collect_diagnostics(diagnostics):
                page.question = _finalize_question(question)
    if not parser.has_title:
        diagnostics.append(
            LessonDiagnostic(entry.path, 1, "Begin with the lesson's title: # A title")
        )
    if not parser.lesson.pages:
        diagnostics.append(
            LessonDiagnostic(entry.path, 1, "There are no pages. Begin each with: ## Its title")
        )
    return parser.lesson, diagnostics


def get_node_source(node: SyntaxTreeNode, entry: LessonEntry) -> SourceSpan:
    """Return the text of a paragraph, heading or table cell, or the content of a fence."""
    line = (node.map or (node.parent and node.parent.map) or (0, 0))[0] + 1
    text = node.children[0].content if node.children else node.content
    return SourceSpan(text, entry.path, line + (node.type == "fence"))


class _LessonParser:
    def __init__(self, entry: LessonEntry) -> None:
        self.lesson, self.has_title, self.problem_name = Lesson(entry), False, ""

    def parse_node(self, node: SyntaxTreeNode, diagnostics: list[LessonDiagnostic]) -> None:
        """Add the top-level `node` to the lesson, appending recoverable errors to `diagnostics`."""
        source = get_node_source(node, self.lesson.entry)
        page = self.lesson.pages[-1] if self.lesson.pages else None
        if node.type == "html_block" and node.content.startswith("<!--"):
            return
        if node.type == "heading":
            self._parse_heading(node.tag, source, page)
        elif node.type == "fence" and node.info.split()[:1] == ["problem"]:
            self._parse_problem_block(node.info.strip(), source)
        elif page is None and source.text.startswith("Use:"):
            self._select_problem(*self._validate_problem_names([source.text[4:].strip()], source))
        elif page is None:
            if node.type != "paragraph" or _DIRECTIVE.match(source.text):
                raise source.build_error(
                    "This content is before the first page. Begin one: ## Its title"
                )
        elif node.type == "paragraph" and any(map(_DIRECTIVE.match, source.text.split("\n"))):
            for line in source.split_lines():
                with collect_diagnostics(diagnostics):
                    self._parse_directive(line, page)
        elif page.question is None:
            page.body.append(node)
        elif node.type in ("bullet_list", "ordered_list"):
            for item in node.children:
                with collect_diagnostics(diagnostics):
                    self._parse_question_item(item, page.question)
        else:
            raise source.build_error(
                "Only its list of items may follow a question. Begin a new page: ## Title"
            )

    def _parse_heading(self, tag: str, title: SourceSpan, page: LessonPage | None) -> None:
        if not title.text:
            raise title.build_error("This heading is empty. Write its text after the #.")
        if tag == "h1" and not self.has_title and page is None:
            self.has_title = True
        elif tag == "h2":
            is_duplicate = any(
                title.text == other_page.title.text for other_page in self.lesson.pages
            )
            self.lesson.pages.append(LessonPage(title, self.problem_name))
            if is_duplicate:
                raise title.build_error("An earlier page has this title. Give each page its own.")
        elif tag == "h3" and page and page.question is None:
            page.question = Question(title)
        elif tag == "h3":
            self.lesson.pages.append(LessonPage(title, self.problem_name, question=Question(title)))
            raise title.build_error(
                "Each question needs a page of its own. Begin one: ## Its title"
            )
        else:
            raise title.build_error(
                "Use # once for the title, ## for a page and ### for a question."
            )

    def _parse_problem_block(self, info: str, source: SourceSpan) -> None:
        fence_line = source._replace(line=source.line - 1)
        if not (match := _PROBLEM_FENCE.fullmatch(info)):
            raise fence_line.build_error(
                "Name the problem: ```problem NAME, or ```problem NAME from houses"
            )
        if match[1] in self.lesson.problems:
            raise fence_line.build_error(
                f"There is already a problem called {match[1]}. Rename this one."
            )
        self.lesson.problems[match[1]] = ProblemBlock(match[2] or "", source)
        self._select_problem(match[1])

    def _select_problem(self, name: str) -> None:
        self.problem_name = name
        if self.lesson.pages:
            self.lesson.pages[-1].problem_name = name

    def _validate_problem_names(self, names: Iterable[str], source: SourceSpan) -> tuple[str, ...]:
        names = tuple(names)
        for name in names:
            if name not in self.lesson.problems:
                name_index = NameIndex(self.lesson.problems)
                advice = (
                    name_index.format_advice(name, "problems")
                    if name_index.names
                    else "Add a problem block."
                )
                raise source.build_error(f"No problem above this line is called {name}. {advice}")
        return names

    def _parse_directive(self, line: SourceSpan, page: LessonPage) -> None:
        if not (match := _DIRECTIVE.match(line.text)):
            raise line.build_error(
                "Leave a blank line between prose and a Show:, Use: or Check: line."
            )
        argument = line.find_subspan(match[2])
        if match[1] == "Use":
            self._select_problem(*self._validate_problem_names([argument.text], line))
        elif match[1] == "Check":
            page.assertions.append(argument)
        else:
            page.body.append(self._parse_show(argument))

    def _parse_show(self, source: SourceSpan) -> ShowDirective:
        if not (match := _SHOW.fullmatch(" ".join(source.text.split()))):
            raise source.build_error("Show: needs an argument, as in: Show: fit")
        kind, arguments, problems, step = match.groups("")
        names = self._validate_problem_names(_split_list(problems), source)
        parsed_step = "last" if step == "last" else int(step) if step else None
        return ShowDirective(kind.lower(), _split_list(arguments), names, parsed_step, source)  # type: ignore[arg-type]

    def _parse_question_item(self, item: SyntaxTreeNode, question: Question) -> None:
        entry = self.lesson.entry
        first, *remaining = [
            get_node_source(node, entry) for node in item.walk() if node.type == "paragraph"
        ] or [SourceSpan("", entry.path, (item.map or (0, 0))[0] + 1)]
        choice_match = _CHOICE.fullmatch(first.text)
        if len(remaining) > bool(choice_match):
            raise remaining[-1].build_error(
                "An item has one paragraph. Only a choice has a > reply under it."
            )
        if choice_match:
            text, is_correct = first.find_subspan(choice_match[2]), choice_match[1].lower() == "x"
            reply, mistakes = _split_mistake_tag(remaining[0]) if remaining else (None, ())
            question.choices.append(Choice(text, is_correct, reply, mistakes))
        elif anticipated := _ANTICIPATED_ANSWER.fullmatch(first.text):
            reply, mistakes = _split_mistake_tag(first.find_subspan(anticipated[2]))
            question.anticipated_answers.append(
                AnticipatedAnswer(first.find_subspan(anticipated[1]), reply, mistakes)
            )
        elif match := _FIELD.fullmatch(first.text):
            self._parse_question_field(match[1].lower(), first.find_subspan(match[2]), question)
        else:
            raise first.build_error(
                "Begin this item with [ ], [x], or a key such as number: or hint:"
            )

    def _parse_question_field(self, key: str, value: SourceSpan, question: Question) -> None:
        if key not in _FIELDS:
            advice = NameIndex(_FIELDS).format_advice(key, "items")
            raise value.build_error(f"A question has no item {key}. {advice}")
        if key == "hint":
            question.hints.append(value)
            return
        attribute = "answer" if key in _ANSWER_FIELDS else key
        if getattr(question, attribute):
            raise value.build_error(
                f"This question already has its {attribute}. Keep one of the two."
            )
        setattr(question, attribute, self._parse_show(value) if key == "watch" else value)
        if key in _ANSWER_FIELDS:
            question.kind = key  # type: ignore[assignment]


def _split_mistake_tag(reply: SourceSpan) -> tuple[SourceSpan, tuple[str, ...]]:
    """Return `reply` without a final `<!-- mistake: ID -->`, and the id if there is one."""
    if not (match := _MISTAKE_TAG.search(reply.text)):
        return reply, ()
    if match[1] not in REVIEWABLE_MISTAKES:
        advice = NameIndex(REVIEWABLE_MISTAKES).format_advice(match[1], "mistakes")
        raise reply.build_error(f"The review has no mistake {match[1]}. {advice}")
    return reply._replace(text=reply.text[: match.start()]), (match[1],)


def _split_list(text: str) -> tuple[str, ...]:
    """Return the items of `text`. The comma in an entry such as W[2,1] separates none."""
    return tuple(item.strip() for item in re.split(r",(?! ?\d+\])| and ", text) if item.strip())


def _finalize_question(question: Question) -> Question:
    """Return `question` with its final kind. Raise LessonError if its items are incompatible."""
    prompt, choices = question.prompt, question.choices
    if bool(choices) == bool(question.answer):
        raise prompt.build_error(
            "Give this question either choices, or one of number:, formula:, goal:"
        )
    if choices and not 2 <= len(choices) <= _MAX_CHOICES:
        raise prompt.build_error(f"Give this question from 2 to {_MAX_CHOICES} choices.")
    if choices and sum(choice.is_correct for choice in choices) != 1:
        raise prompt.build_error("Mark exactly one choice as right, with [x].")
    if choices and question.anticipated_answers:
        raise question.anticipated_answers[0].answer.build_error(
            "To answer a choice, put a > reply under it."
        )
    if question.watch and not choices:
        raise question.watch.source.build_error("watch: follows a prediction, so it needs choices.")
    if question.kind != "goal" and (goal_field := question.change or question.solution):
        raise goal_field.build_error(
            "change: and solution: belong to a goal. Add goal:, or remove this."
        )
    if question.change and not question.solution:
        raise question.change.build_error("Add a solution: with a value that reaches the goal.")
    if question.watch:
        question.kind = "predict"
    return question
