"""The HTML renderer's extension for an InteractiveDocument. `templates/site.js` operates it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from explainer import numerals
from explainer.document import Equations, Text
from explainer.interactive_document import (
    ArrayInput,
    ChoiceInput,
    Figure,
    Input,
    InteractiveDocument,
    InteractiveFigure,
    Link,
    NumberInput,
    QuestionBlock,
    Reply,
    Section,
    SliderInput,
)
from explainer.printing.inline import format_inline
from explainer.printing.mathml import escape_html
from explainer.printing.palette import DARK_PALETTE
from explainer.rendering.html import (
    PAGE_TEMPLATE,
    HtmlRenderer,
    format_color_variables,
    read_template,
    render_stylesheet,
    render_text,
)
from explainer.rendering.options import PrintOptions

_MIN_UNFOLDING_LINES = 3
# Hides the other sections and the answer key while the rest of the page loads.
_START_SCRIPT = '<script>document.currentScript.parentElement.classList.add("ex-live")</script>'
_NOTATION = {
    "minusSigns": numerals.MINUS_SIGNS,
    "ignored": numerals.GROUP_SEPARATORS + numerals.CURRENCY_SYMBOLS,
    "exponents": numerals.MAGNITUDE_EXPONENTS | {"%": -2, "percent": -2},
}


def render_document(document: InteractiveDocument, options: PrintOptions) -> bytes:
    """Return `document` as one UTF-8 HTML page that makes no request."""
    renderer = _InteractiveRenderer(options)
    ids = _list_section_ids(document.sections)
    elements = [
        _START_SCRIPT,
        _render_header(document, ids),
        "<main>",
        renderer.render_figures(document.blocks),
        *(_render_link_group(*group) for group in document.link_groups),
        *map(renderer.render_section, document.sections, ids, strict=True),
        *renderer.iter_printed_solutions(document),
        "</main>",
        _render_navigation(document) if document.sections else "",
    ]
    scripts = "".join(map(read_template, ("slider.js", "progress.js", "question.js", "site.js")))
    dark_rule = f".explainer {{ {format_color_variables(DARK_PALETTE)} }}"
    body = (
        f"{render_stylesheet()}\n<style>\n{read_template('site.css')}"
        f"@media screen and (prefers-color-scheme: dark) {{ {dark_rule} }}\n</style>\n"
        f'<article class="explainer ex-site" data-progress="{escape_html(document.progress_key)}" '
        f'data-notation="{_to_json_attribute(_NOTATION)}">\n'
        + "\n".join(elements)
        + f"\n</article>\n<script>\n{{\n{scripts}}}\n</script>"
    )
    title = escape_html(document.title)
    return PAGE_TEMPLATE.format(title=title, paper=options.paper, body=body).encode()


def to_slug(text: str) -> str:
    """Return the words of `text` in lowercase, joined by hyphens, for use in an address."""
    return "-".join(re.findall(r"[^\W_]+", text.casefold())) or "page"


def _list_section_ids(sections: Sequence[Section]) -> list[str]:
    counts, ids = Counter[str](), []
    for section in sections:
        slug = to_slug(section.key or section.title)
        counts[slug] += 1
        ids.append(slug if counts[slug] == 1 else f"{slug}_{counts[slug]}")
    return ids


def _to_json_attribute(value: object) -> str:
    return escape_html(json.dumps(value))


def _render_anchor(link: Link, css_class: str, label: str) -> str:
    return f'<a class="{css_class}" href="{escape_html(link.url)}">{escape_html(label)}</a>'


def _render_header(document: InteractiveDocument, section_ids: Sequence[str]) -> str:
    heading = f"<h1>{escape_html(document.title)}</h1>"
    if not document.sections:
        return f'<header class="ex-cover">{heading}<p>{render_text(document.subtitle)}</p></header>'
    home = _render_anchor(document.home_link, "ex-home", "‹ All") if document.home_link else ""
    items = "".join(
        f'<li><a href="#{section_id}">{escape_html(section.title)}</a></li>'
        for section, section_id in zip(document.sections, section_ids, strict=True)
    )
    return (
        f'<header class="ex-bar">{home}{heading}<details class="ex-menu">'
        f'<summary>Pages</summary><nav aria-label="Pages"><ol>{items}</ol></nav></details>'
        f'<div class="ex-track" aria-hidden="true">{"<i></i>" * len(section_ids)}</div></header>'
    )


def _render_navigation(document: InteractiveDocument) -> str:
    exit_anchor = ""
    if link := document.next_link or document.home_link:
        label = f"Next: {link.title}" if document.next_link else "Back to the list"
        exit_anchor = _render_anchor(link, "ex-button ex-primary ex-exit", label)
    return (
        '<footer hidden><p class="ex-score" role="status"></p><nav aria-label="Page turning">'
        '<a class="ex-button ex-previous" href="#">Back</a>'
        f'<a class="ex-button ex-next" href="#">Next</a>{exit_anchor}</nav></footer>'
    )


def _render_link_group(title: str, links: Sequence[Link]) -> str:
    items = "".join(
        f'<li><a href="{escape_html(link.url)}" data-progress="{escape_html(link.progress_key)}" '
        f'data-question-keys="{_to_json_attribute(link.question_keys)}">'
        f'<span class="ex-number">{"•" if link.number is None else link.number}</span>'
        f"<strong>{escape_html(link.title)}</strong><span>{escape_html(link.summary)}</span>"
        '<span class="ex-status"></span></a></li>'
        for link in links
    )
    heading = f"<h2>{escape_html(title)}</h2>" if title else ""
    return f'{heading}<ul class="ex-cards">{items}</ul>'


def _is_derivation(figure: Figure) -> bool:
    lines = figure.lines if isinstance(figure, Equations) else ()
    return sum(bool(line.rule) for line in lines) >= _MIN_UNFOLDING_LINES


@dataclass
class _ReplyTable:
    """The distinct replies of one question, which its inputs refer to by index."""

    indices: dict[Reply, int] = field(default_factory=dict)

    def register_reply(self, reply: Reply) -> int:
        """Return the index of `reply`, which is added if it is new."""
        return self.indices.setdefault(reply, len(self.indices))


class _InteractiveRenderer(HtmlRenderer):
    def render_figures(self, figures: Iterable[Figure]) -> str:
        """Return the HTML of `figures`. A derivation is marked to unfold line by line."""
        elements = []
        for is_static, group in groupby(
            figures, lambda item: not (isinstance(item, InteractiveFigure) or _is_derivation(item))
        ):
            if is_static:
                blocks = [item for item in group if not isinstance(item, InteractiveFigure)]
                elements.append(self.render_blocks(blocks))
                continue
            elements += [
                self.render_figure(item)
                if isinstance(item, InteractiveFigure)
                else f'<div class="ex-derivation">{self.render_blocks([item])}</div>'
                for item in group
            ]
        return "\n".join(elements)

    def render_section(self, section: Section, section_id: str) -> str:
        """Return `section` as an element that the address `#section_id` selects."""
        figures = self.render_figures(section.figures)
        return "\n".join(
            [
                f'<section id="{section_id}"><h2 tabindex="-1">{escape_html(section.title)}</h2>',
                f'<div class="ex-prose">{self.render_figures(section.blocks)}</div>',
                f'<div class="ex-figures">{figures}</div>' if figures else "",
                *map(self._render_question, section.questions),
                "</section>",
            ]
        )

    def iter_printed_solutions(self, document: InteractiveDocument) -> Iterator[str]:
        """Yield the answer key, which is displayed on paper and where scripts do not run."""
        items = [
            f"<h3>{escape_html(section.title)}</h3>{self.render_blocks(question.solution)}"
            for section in document.sections
            for question in section.questions
            if document.prints_solutions
        ]
        if items:
            yield f'<div class="ex-answer-key"><h2>Answers</h2>{"".join(items)}</div>'

    def _render_question(self, question: QuestionBlock) -> str:
        table = _ReplyTable()
        inputs = "".join(self._render_input(item, table) for item in question.inputs)
        replies = "".join(
            f'<template data-verdict="{reply.verdict}">'
            f"{self.render_blocks(reply.blocks)}</template>"
            for reply in table.indices
        )
        hints = "".join(
            f'<div class="ex-hint" hidden>{self.render_blocks(hint)}</div>'
            for hint in question.hints
        )
        outcomes = [
            f'<div data-reply="{index}" hidden>{self.render_blocks(reply.figures)}</div>'
            for reply, index in table.indices.items()
            if reply.figures
        ]
        if question.follow_up:
            follow_up = self.render_figures(question.follow_up)
            outcomes.append(f'<div class="ex-follow-up" hidden>{follow_up}</div>')
        # One choice is marked as soon as it is selected.
        is_immediate = [type(item) for item in question.inputs] in ([], [ChoiceInput])
        check_button = '<button type="button" class="ex-check ex-primary">Check</button>'
        return (
            f'<div class="ex-question" data-keys="{_to_json_attribute(question.keys)}"'
            f"{' data-prediction' * question.is_prediction}>"
            f'<div class="ex-prompt">{self.render_blocks(question.prompt)}</div>{inputs}{replies}'
            f'<div class="ex-feedback" role="status"></div><div aria-live="polite">{hints}'
            f'<div class="ex-solution" hidden>{self.render_blocks(question.solution)}</div></div>'
            f'<div class="ex-actions" hidden>{"" if is_immediate else check_button}'
            '<button type="button" class="ex-help">Hint</button>'
            '<button type="button" class="ex-retry">Try again</button></div></div>'
            f'<div class="ex-outcome">{"".join(outcomes)}</div>'
        )

    def _render_input(self, item: Input, table: _ReplyTable) -> str:
        match item:
            case ChoiceInput(label, choices, replies, is_setting):
                buttons = "".join(
                    f'<button type="button" aria-pressed="false" '
                    f'data-reply="{table.register_reply(reply)}">{render_text(choice)}</button>'
                    for choice, reply in zip(choices, replies, strict=True)
                )
                return (
                    f'<div class="ex-input ex-choices{" ex-setting" * is_setting}" role="group" '
                    f'aria-label="{_describe_label(label, "Choices")}">'
                    f"{_render_label(label)}{buttons}</div>"
                )
            case NumberInput(label, intervals, default_reply):
                bounds = [
                    [low, high, table.register_reply(reply)] for low, high, reply in intervals
                ]
                # A numeric inputmode would give some phones a keyboard without a minus sign.
                return (
                    f'<label class="ex-input ex-number-input" '
                    f'data-intervals="{json.dumps(bounds)}" '
                    f'data-reply="{table.register_reply(default_reply)}">{_render_label(label)}'
                    f'<input type="text" aria-label="{_describe_label(label, "Your answer")}" '
                    f"{'' if label else 'placeholder="Type a number" '}"
                    'autocomplete="off" autocapitalize="off" autocorrect="off" spellcheck="false" '
                    'enterkeyhint="done" maxlength="60"></label>'
                )
            case ArrayInput(entries, column_count):
                cells = "".join(self._render_input(entry, table) for entry in entries)
                return f'<div class="ex-array" style="--columns:{column_count}">{cells}</div>'
            case SliderInput(figure, replies):
                indices = json.dumps([table.register_reply(reply) for reply in replies])
                return (
                    f'<div class="ex-input ex-slider-input" data-replies="{indices}">'
                    f"{self.render_figure(figure)}</div>"
                )


def _render_label(label: Text) -> str:
    return f'<span class="ex-label">{render_text(label)}</span>' if label else ""


def _describe_label(label: Text, default: str) -> str:
    return escape_html(format_inline(label) or default)
