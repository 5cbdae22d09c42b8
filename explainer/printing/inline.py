"""Inline text whose formulas are printed on a single row."""

import re

from explainer.document import Inline, Span, Text, format_text
from explainer.printing.box_layout import Box, Breakpoint, TextStyle, get_baseline_text
from explainer.printing.characters import sanitize_text
from explainer.printing.terminal import TerminalPrinter

_SPACES = re.compile("( +)")
_UNIT_PATTERN = r"(?:[kcm]?m[²³]?|k?g|km/h|°[CF]?|%)"
_UNIT = re.compile(rf"{_UNIT_PATTERN}\W*")
_NONBREAKING_POSITION = re.compile(rf" (?=[=<>] )|(?<= [=<>]) |(?<=\d) (?={_UNIT_PATTERN}(?!\w))")
_OPERATORS = frozenset("=+−·×/←→≈<>≤≥")


def format_inline(text: Text | Inline, show_row_index: bool = True) -> str:
    """Return `text` as one line of plain Unicode, with the subscript i if `show_row_index`."""
    printer = TerminalPrinter(is_inline=True, show_row_index=show_row_index)
    return "".join(
        sanitize_text(element)
        if isinstance(element, str)
        else get_baseline_text(build_inline_boxes(element, printer))
        for element in (text if isinstance(text, tuple) else (text,))
    )


def format_equation(left: Text | Inline, right: Text | Inline) -> Text:
    """Return the inline text `left` = `right`."""
    return format_text("{left} = {right}", left=left, right=right)


def insert_nonbreaking_spaces(text: str) -> str:
    """Return `text` with non-breaking spaces at relations and units, as in α = 0.1 and 13 m²."""
    return _NONBREAKING_POSITION.sub("\xa0", text)


def build_inline_boxes(text: Text | Inline, printer: TerminalPrinter) -> list[Box]:
    """Return the boxes of `text`. `printer.is_inline` must be True.

    Breakpoints between words have a lower penalty than those inside formulas.
    """
    boxes: list[Box] = []
    for element in text if isinstance(text, tuple) else (text,):
        if isinstance(element, str):
            boxes += _build_word_boxes(element, printer, printer.style, penalty=0)
        elif isinstance(element, Span):
            style = printer.style._replace(tone=element.style)
            boxes += _build_word_boxes(
                element.text, printer, style, penalty=int(element.style == "code")
            )
        else:
            boxes += printer.build_boxes(element)
    return boxes


def _build_word_boxes(
    text: str, printer: TerminalPrinter, style: TextStyle, penalty: int
) -> list[Box]:
    """Return words and breakpoints, with a higher penalty next to an operator or before a unit."""
    tokens = _SPACES.split(sanitize_text(text))
    boxes: list[Box] = []
    for index, token in enumerate(tokens):
        if index % 2:
            is_next_to_operator = tokens[index - 1] in _OPERATORS or tokens[index + 1] in _OPERATORS
            is_bound = is_next_to_operator or bool(_UNIT.fullmatch(tokens[index + 1]))
            boxes.append(Breakpoint(len(token), penalty + is_bound, style))
        elif token:
            boxes.append(printer.make_text_box(token, style))
    return boxes
