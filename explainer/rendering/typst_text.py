"""Inline text and literals as Typst source."""

from collections.abc import Iterable

from explainer.document import Inline, Span, Text
from explainer.printing.inline import insert_nonbreaking_spaces
from explainer.printing.printer import MarkupPrinter
from explainer.printing.typst import TYPST, quote_string
from explainer.rendering.page_layout import split_long_words

_SPAN_FUNCTIONS = {"strong": "strong", "emphasis": "emph", "code": "raw", "faint": "faint"}
PRINTER = MarkupPrinter(TYPST, max_width=30)


def format_boolean(value: bool) -> str:
    """Return `value` as a Typst literal."""
    return str(value).lower()


def format_array(items: Iterable[str]) -> str:
    """Return a Typst array of the expressions `items`."""
    return "(" + "".join(f"{item}, " for item in items) + ")"


def quote_breakable(text: str) -> str:
    """Return `text` as a string literal, with a break opportunity inside each long word."""
    return quote_string("\u200b".join(split_long_words(text)))


def _render_inline(inline: Inline) -> str:
    if isinstance(inline, str):
        return f"#{quote_breakable(insert_nonbreaking_spaces(inline))};"
    if isinstance(inline, Span):
        return f"#{_SPAN_FUNCTIONS[inline.style]}({quote_breakable(inline.text)});"
    return f"${PRINTER.to_source(inline)}$"


def render_text(text: Text) -> str:
    """Return `text` as Typst content, or `none` if it is empty."""
    return "[" + "".join(_render_inline(inline) for inline in text) + "]" if text else "none"
