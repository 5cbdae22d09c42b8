"""Boxes of markup in a `Dialect`: symbols, numbers, brackets, scripts and fractions."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from explainer.document import Role
from explainer.printing.array_notation import (
    format_entry_subscript,
)
from explainer.printing.number_format import format_literal
from explainer.symbolic.expressions import NumberLiteral, Variable

# The roles that are coloured in print. Data and intermediate values are black.
COLOURED_ROLES = (Role.PARAMETER, Role.PREDICTION, Role.GRADIENT, Role.COST)
_SCRIPT_SCALE = 0.75  # relative size of a subscript or an exponent
_SYMBOL_WIDTHS = {"·": 0.75, "thin": 0.17, "∂": 0.6}


@dataclass(frozen=True, eq=False)
class Dialect:
    """The symbols and templates of one markup language. Templates have a `%s` for each operand.

    A template may have a "tall" variant, which is used around a fraction or a summation.
    """

    format_letter: Callable[[str], str]
    format_word: Callable[[str], str]  # user-supplied text, in upright type
    format_digits: Callable[[str], str]
    symbols: Mapping[str, str]
    templates: Mapping[str, str]
    separator: str = " "  # between adjacent boxes in the source


class Box(NamedTuple):
    """An unbreakable fragment of markup."""

    source: str
    width: float  # an estimate, in ems
    is_tall: bool = False  # enclosing brackets must stretch


BoxList = list[Box]


def estimate_text_width(text: str) -> float:
    """Return the approximate width of `text`, in ems."""
    if text.isascii():
        return 0.5 * len(text) + 0.22 * sum(map(str.isupper, text))
    return sum(1.0 if unicodedata.east_asian_width(char) == "W" else 0.55 for char in text)


def compute_total_width(boxes: Iterable[Box]) -> float:
    """Return the sum of the widths of `boxes`, in ems."""
    return sum([box.width for box in boxes])


@dataclass(frozen=True, eq=False)
class MarkupBoxBuilder:
    """Prints atoms and combines boxes. It does not traverse expressions."""

    dialect: Dialect
    show_row_index: bool = True  # print the subscript i on per-row variables
    max_width: float = math.inf  # in ems; brackets and fractions that are wider may be broken
    max_overflow: float = 0  # ems by which a fraction or a root may exceed `max_width` unbroken

    def merge_boxes(self, boxes: BoxList) -> Box:
        """Return the nonempty list `boxes` concatenated into one box."""
        if len(boxes) == 1:
            return boxes[0]
        sources, widths, tall_flags = zip(*boxes, strict=True)
        return Box(self.dialect.separator.join(sources), sum(widths), any(tall_flags))

    def make_symbol_box(self, symbol: str) -> Box:
        """Return the box of `symbol`, a key of `dialect.symbols`."""
        return Box(self.dialect.symbols[symbol], _SYMBOL_WIDTHS.get(symbol, 1.3))

    def join_unbreakable(self, left: BoxList, right: BoxList) -> BoxList:
        """Return `left` followed by `right`, with the two adjacent boxes merged."""
        last, first = left[-1], right[0]
        merged = Box(
            last.source + self.dialect.separator + first.source,
            last.width + first.width,
            last.is_tall or first.is_tall,
        )
        return [*left[:-1], merged, *right[1:]]

    def _apply_template(
        self, template_name: str, *boxes: Box, width: float | None = None, is_tall: bool = False
    ) -> Box:
        templates = self.dialect.templates
        sources, widths, tall_flags = zip(*boxes, strict=True)
        template = (
            templates.get(f"tall {template_name}", templates[template_name])
            if tall_flags[0]
            else templates[template_name]
        )
        return Box(
            template % sources, sum(widths) if width is None else width, is_tall or any(tall_flags)
        )

    def _print_text(self, text: str) -> Box:
        if text.isascii() and text.isdigit():
            return Box(self.dialect.format_digits(text), estimate_text_width(text))
        if len(text) == 1:
            return Box(self.dialect.format_letter(text), estimate_text_width(text) + 0.1)
        return Box(self.dialect.format_word(text), estimate_text_width(text))

    def _print_variable(self, variable: Variable, indices: str = "") -> Box:
        """Return `variable`, or its entry at `indices`, which follow any other subscript."""
        style, role = variable.style, variable.role
        box = _print_text_cached(self, style.base)
        if style.is_bold and not indices:
            box = self._apply_template("bold", box)
        if style.accent:
            is_wide = style.accent != "prime" and len(style.base) > 1
            box = self._apply_template(f"wide {style.accent}" if is_wide else style.accent, box)
        subscripts = [_print_text_cached(self, style.subscript)] if style.subscript else []
        entry_subscript = style.entry and format_entry_subscript(style)
        if entry_subscript:
            subscripts = [self._print_indices(entry_subscript)]
        if variable.is_per_row and self.show_row_index:
            subscripts = [*map(self._append_comma, subscripts), _print_text_cached(self, "i")]
        if indices:
            subscripts = [
                *subscripts[:-1],
                *map(self._append_comma, subscripts[-1:]),
                self._print_indices(indices),
            ]
        if subscripts:
            subscript = self.merge_boxes(subscripts)
            box = self._apply_template(
                "sub", box, subscript, width=box.width + _SCRIPT_SCALE * subscript.width
            )
        if style.accent == "prime":
            box = self._apply_template("group", box, width=box.width + 0.2)
        if entry_subscript is None:
            suffix = self._apply_template("[", self._print_indices(style.entry))
            box = self.merge_boxes([box, suffix._replace(width=suffix.width + 0.6)])
            box = self._apply_template("group", box)
        if role in COLOURED_ROLES and "tint" in self.dialect.templates:
            box = self._apply_template("tint", Box(role.value, 0), box)
        return box

    def _print_indices(self, indices: str) -> Box:
        """Return the comma-separated `indices`, with each letter in italics."""
        *leading, last = (
            self.merge_boxes([*map(self._print_text, re.findall(r"\d+|.", index))])
            for index in indices.split(",")
        )
        return self.merge_boxes([*map(self._append_comma, leading), last])

    def _print_number(self, number: NumberLiteral) -> Box:
        text = format_literal(number)
        mantissa, _, exponent = text.removeprefix("−").partition("e")
        digit_boxes = [
            Box(self.dialect.format_digits(digits), 0.5 * len(digits) - 0.2 * digits.count(","))
            for digits in mantissa.split("/")
        ]
        boxes = [self._make_fraction_box(*digit_boxes)] if len(digit_boxes) == 2 else digit_boxes
        if exponent:
            power_of_ten = self._attach_superscript(
                [self._print_text("10")], self._print_number(NumberLiteral(int(exponent)))
            )
            boxes += [self.make_symbol_box("×"), *power_of_ten]
        return (
            self._prepend_minus(self.merge_boxes(boxes))
            if text[0] == "−"
            else self.merge_boxes(boxes)
        )

    def _prepend_minus(self, box: Box) -> Box:
        return self._apply_template("negative", box, width=box.width + 0.8)

    def _append_comma(self, box: Box) -> Box:
        return self._apply_template("comma", box, width=box.width + 0.4)

    def _add_brackets(self, boxes: BoxList, left: str = "(", right: str = ")") -> BoxList:
        if (content := self.merge_boxes(boxes)).width > self.max_width:
            opening = self._apply_template(
                "opening", Box(self.dialect.symbols[left], 0.6, content.is_tall)
            )
            closing = self._apply_template(
                "closing", Box(self.dialect.symbols[right], 0.6, content.is_tall)
            )
            return self.join_unbreakable(self.join_unbreakable([opening], boxes), [closing])
        return [
            self._apply_template(
                left, content, width=content.width + (1.7 if content.is_tall else 0.8)
            )
        ]

    def _attach_subscript(self, base: BoxList, subscript: Box) -> BoxList:
        width = base[-1].width + _SCRIPT_SCALE * subscript.width
        atom = self._apply_template("atom", base[-1])  # MathML needs a single element as the base
        return [*base[:-1], self._apply_template("sub", atom, subscript, width=width)]

    def _attach_superscript(self, base: BoxList, exponent: Box) -> BoxList:
        width = base[-1].width + _SCRIPT_SCALE * exponent.width
        return [*base[:-1], self._apply_template("sup", base[-1], exponent, width=width)]

    def _make_fraction_box(self, numerator: Box, denominator: Box) -> Box:
        return self._apply_template(
            "frac",
            numerator,
            denominator,
            width=max(numerator.width, denominator.width) + 0.3,
            is_tall=True,
        )

    def _highlight_boxes(self, boxes: BoxList) -> BoxList:
        if "marked" not in self.dialect.templates:
            return boxes
        segments = (
            [self.merge_boxes(boxes)] if compute_total_width(boxes) <= self.max_width else boxes
        )
        return [self._apply_template("marked", box, width=box.width + 0.3) for box in segments]


_print_text_cached = lru_cache(maxsize=1024)(MarkupBoxBuilder._print_text)
