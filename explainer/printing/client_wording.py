"""Rewording of command-line advice for a client of `serve`, who has forms but no shell or files."""

import re
from dataclasses import fields, is_dataclass, replace
from itertools import groupby
from typing import Any

from explainer import document as doc
from explainer.document import Inline, Span, Text
from explainer.problem.option_types import OPTION_TYPES

_FORM_KEYS = "|".join([*OPTION_TYPES, "folds"])
_SHELL_ONLY = (
    r"(?:(?<![\w-])--(?:detail|fold|format|guess|order|sections|vary)\b"
    r"|\bexplainer (?:data|derive|learn|lessons|run|serve|sweep|walk)\b)"
)
_IN_SENTENCE = r"(?:[^.;!?\n]|[.;!?](?=\S))"
_TRIGGER = re.compile(rf"(?<![\w-])--(?:{_FORM_KEYS})\b|{_SHELL_ONLY}|[Ss]ave [\w ]+ as CSV")
_REPLACEMENTS = {
    rf"(?:;|, which|, or) {_IN_SENTENCE}*?{_SHELL_ONLY}{_IN_SENTENCE}*": "",  # a clause
    rf"(?:^|(?<=[.!?]) ){_IN_SENTENCE}*?{_SHELL_ONLY}{_IN_SENTENCE}*\.?": "",  # a sentence
    r", or save them as CSV": "",
    r"Save (?:it|the table) as CSV\.": "Paste its cells from a spreadsheet.",
}
# An option, with any determiner before it and any word after it, which may be its value.
_OPTION = re.compile(
    r"(?P<determiner>\b(?:another|smaller|two-valued) )?"
    rf"(?<![\w-])--(?P<key>{_FORM_KEYS})\b"
    r"""(?: (?!--)(?P<word>"[^"]*"|[^\s"]*[^\s".,;:)]))?(?P<next_option> (?=--))?"""
)


def reword_message(message: str) -> str:
    """Return `message` with its options as settings, and without advice that needs a shell."""
    if not _TRIGGER.search(message):
        return message
    for pattern, replacement in _REPLACEMENTS.items():
        message = re.sub(pattern, replacement, message)
    return _OPTION.sub(_reword_option, message)


def reword_text(text: Text | Inline) -> Text:
    """Return `text` with `reword_message` applied to each run of prose."""
    inlines = (
        inline.text if isinstance(inline, Span) and _TRIGGER.search(inline.text) else inline
        for inline in (text if isinstance(text, tuple) else (text,))
    )
    reworded: list[Inline] = []
    for is_prose, group in groupby(inlines, lambda inline: isinstance(inline, str)):
        run = list(group)
        reworded += [reword_message("".join(map(str, run)))] if is_prose else run
    return tuple(reworded)


def reword_code(code: str) -> str | None:
    """Return a sentence to display instead of the shell commands `code`, or None to keep them."""
    is_for_own_table = re.match(r"explainer \w+ my-file\.csv", code)
    return (
        "Copy its cells on a computer, and paste them on the home screen."
        if is_for_own_table
        else None
    )


def reword_document(node: Any) -> Any:
    """Return the document `node`, or a part of one, with its prose and its code reworded."""
    match node:
        case doc.CodeBlock(text) if sentence := reword_code(text):
            return doc.Paragraph((sentence,))
        case doc.Heading() | doc.Paragraph():
            return replace(node, text=reword_text(node.text))
        case doc.BulletList(items):
            return replace(node, items=tuple(map(reword_text, items)))
        case doc.DefinitionList(rows):
            return replace(node, rows=tuple((label, reword_text(text)) for label, text in rows))
        case doc.EquationLine(reason=reason, substeps=substeps):
            return replace(node, reason=reword_text(reason), substeps=reword_document(substeps))
        case doc.TableBlock(caption=caption):
            return replace(node, caption=reword_text(caption))
        case tuple() if type(node) is tuple:
            return tuple(map(reword_document, node))
        case _ if is_dataclass(node) and not isinstance(node, type):
            children = {field.name: getattr(node, field.name) for field in fields(node)}
            return replace(
                node, **{name: reword_document(child) for name, child in children.items()}
            )
    return node


def _reword_option(match: re.Match[str]) -> str:
    key, word, separator = match["key"], match["word"] or "", ", " if match["next_option"] else ""
    keywords = OPTION_TYPES[key].keywords if key in OPTION_TYPES else ()
    if word in keywords or re.search(r'[\d=,"]', word):
        return f"{match['determiner'] or ''}{key} = {word}{separator}"
    is_sentence_start = match.string[: match.start()].rstrip()[-1:] in ("", ".") and bool(word)
    determiner = match["determiner"] or ("The " if is_sentence_start else "the ")
    name = key if match["determiner"] else f"{key} setting"
    return f"{determiner}{name} {word}".rstrip() + (" " * bool(separator) if word else separator)
