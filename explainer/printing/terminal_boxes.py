"""The glyphs and spacing of formulas in a terminal: symbols, brackets, fractions and matrices."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sympy import Expr, Mul

from explainer.printing.array_notation import (
    format_entry_subscript,
)
from explainer.printing.box_layout import (
    PLAIN_STYLE,
    Box,
    Breakpoint,
    TextStyle,
    compute_vertical_extent,
    get_baseline_text,
    join_horizontally,
    make_space_box,
    make_text_box,
    pad_to_width,
    stack_vertically,
    wrap_boxes,
)
from explainer.printing.characters import sanitize_text, to_ascii, to_subscript
from explainer.symbolic import expressions as nodes
from explainer.symbolic.arrays import MatrixProduct
from explainer.symbolic.expressions import NumberLiteral, SymbolStyle
from explainer.symbolic.functions import Call
from explainer.symbolic.precedence import (
    has_function_name,
    needs_dot,
    unwrap_highlight,
)
lazy from explainer.printing.matrix_layout import COLUMN_GAP, align_column, find_highlighted_lines

_ACCENTS = {"": "", "hat": "\u0302", "bar": "\u0304", "prime": "′"}
# Glyphs of each bracket: single-row, top, middle and bottom.
_BRACKETS = {
    "(": ("(⎛⎜⎝", ")⎞⎟⎠"),
    "[": ("[⎡⎢⎣", "]⎤⎥⎦"),
    "|": ("|│││", "|│││"),
    "‖": ("‖‖‖‖", "‖‖‖‖"),
}
_BRACKET_PENALTY = 1000  # for a line break directly after an opening bracket


@lru_cache(maxsize=8192)
def format_symbol(style: SymbolStyle, show_row_index: bool = False, is_ascii: bool = False) -> str:
    """Return a symbol as Unicode text, such as θ₁, ŷᵢ, x₁ᵢ, w_size, W₂₁ or W₁[2,1].

    With `is_ascii`, an entry always has square brackets, because W21 would be a name.
    """
    text = unicodedata.normalize("NFC", sanitize_text(style.base) + _ACCENTS[style.accent])
    if style.subscript:
        text += to_subscript(style.subscript) or f"_{sanitize_text(style.subscript)}"
    row_index = "ᵢ" * show_row_index
    if not style.entry:
        return text + row_index
    if not is_ascii and (subscript := to_subscript(format_entry_subscript(style) or "?")):
        return text + subscript + "," * (show_row_index and not subscript.isdigit()) + row_index
    return f"{text}{row_index}[{sanitize_text(style.entry)}]"


class TerminalBoxBuilder(NamedTuple):
    """Combines boxes that are already printed. It does not traverse expressions."""

    is_inline: bool = False  # on one row, with a/b for a fraction
    show_row_index: bool = True  # print the subscript i on per-row variables
    is_ascii: bool = False
    max_width: int = 10_000  # a numerator or a matrix wider than this is broken
    style: TextStyle = PLAIN_STYLE

    def make_text_box(self, text: str, style: TextStyle | None = None) -> Box:
        """Return a box of `text`, in ASCII if `is_ascii`. `style` defaults to `self.style`."""
        return make_text_box(to_ascii(text) if self.is_ascii else text, style or self.style)

    def _make_breakpoint(
        self, width: int, penalty: int, continuation: Box | None = None
    ) -> Breakpoint:
        return Breakpoint(width, penalty, self.style, continuation)

    def _add_brackets(self, content: list[Box], kind: str = "(") -> list[Box]:
        ascent, descent = compute_vertical_extent(content)
        left, right = (
            self._make_bracket_box(glyphs, ascent, descent) for glyphs in _BRACKETS[kind]
        )
        if ascent or descent:
            return [
                left,
                make_space_box(1, self.style),
                *content,
                make_space_box(1, self.style),
                right,
            ]
        return [left, self._make_breakpoint(0, _BRACKET_PENALTY), *content, right]

    def _make_bracket_box(self, glyphs: str, ascent: int, descent: int) -> Box:
        if not ascent and not descent:
            return self.make_text_box(glyphs[0])
        column = glyphs[1] + glyphs[2] * (ascent + descent - 1) + glyphs[3]
        return stack_vertically([self.make_text_box(glyph) for glyph in column], ascent)

    def _join_items(
        self, items: Sequence[list[Box]], penalty: int, separator: str = ","
    ) -> list[Box]:
        boxes = list(items[0]) if items else []
        for item in items[1:]:
            boxes += [self.make_text_box(separator), self._make_breakpoint(1, penalty + 1), *item]
        return boxes

    def _build_factor_separator(
        self,
        left_factor: Expr,
        left_boxes: list[Box],
        right_factor: Expr,
        right_boxes: list[Box],
        penalty: int,
    ) -> list[Box]:
        """Return the breakpoint between two factors, with a dot or a space if one is needed."""
        is_multirow = left_boxes[-1].is_multirow or right_boxes[0].is_multirow
        left_text, right_text = get_baseline_text(left_boxes), get_baseline_text(right_boxes[:1])
        has_operator = _has_leading_operator(right_factor)
        # A letter directly after e^z, w_size or 1e-7 would be read as part of it.
        has_open_suffix = (
            "^" in left_text or "_" in left_text or (is_number(left_factor) and "e" in left_text)
        )
        has_adjacent_bars = left_text[-1] == right_text[:1] == "─"
        if (
            needs_dot(left_factor, right_factor)
            or has_adjacent_bars
            or ((self.is_ascii or has_open_suffix) and not has_operator)
        ):
            return [
                self._make_breakpoint(is_multirow, penalty),
                self.make_text_box("· " if is_multirow else "·"),
            ]
        right_node = unwrap_highlight(right_factor)
        is_named_call = has_function_name(right_node) or (
            isinstance(right_node, Call) and right_text not in ("σ", "√", "|")
        )
        needs_space = (
            is_multirow
            or has_operator
            or is_named_call
            or (left_text[-1] in ")|" and right_text not in ("(", "|"))
        )
        return [self._make_breakpoint(needs_space, penalty, continuation=self.make_text_box("· "))]

    def _make_fraction_box(self, numerator: list[Box], denominator: list[Box]) -> Box:
        upper, lower = (
            stack_vertically(wrap_boxes(boxes, self.max_width - 2, hanging_indent=2))
            for boxes in (numerator, denominator)
        )
        overhang = 2 * (upper.is_multirow or lower.is_multirow)
        bar = self.make_text_box("─" * max(upper.width + overhang, lower.width + overhang, 3))
        return stack_vertically([upper, bar, lower], 1, 0.5, self.style)

    def _attach_superscript(self, base: list[Box], superscript: Box) -> list[Box]:
        """Return `base` with `superscript` at its top right."""
        ascent = base[-1].baseline
        return [
            *base,
            stack_vertically(
                [superscript, *[make_space_box(0)] * ascent], ascent, style=self.style
            ),
        ]

    def _attach_subscript(self, base: list[Box], text: str) -> list[Box]:
        if not text:
            return base
        subscript = None if self.is_ascii else to_subscript(text)
        return [*base, self.make_text_box(subscript or f"_{text}")]

    def _layout_matrix(self, matrix: Expr, cells: list[list[list[Box]]], label: Box | None) -> Box:
        """Return `cells` in brackets, with `label` above and arrows at the highlighted cells."""
        columns = [
            align_column([join_horizontally(cell) for cell in column], self.style)
            for column in zip(*cells, strict=True)
        ]
        gap = make_space_box(COLUMN_GAP, self.style)
        grid = join_horizontally([box for column in columns for box in (gap, column)][1:])
        left, right = (
            self._make_bracket_box(glyphs, grid.baseline, grid.descent) for glyphs in _BRACKETS["["]
        )
        marked_rows, marked_columns = find_highlighted_lines(matrix)
        boxes = [*([label] if label else []), join_horizontally([left, grid, right])]
        body_index = len(boxes) - 1
        if marked_columns:
            arrows = [
                pad_to_width(self.make_text_box("↑" * (index in marked_columns)), column.width, 0.5)
                for index, column in enumerate(columns)
            ]
            boxes.append(join_horizontally([box for arrow in arrows for box in (gap, arrow)][1:]))
        box = stack_vertically(boxes, body_index, 0.5, self.style)
        if not marked_rows:
            return box
        arrows = [self.make_text_box("←" * (index in marked_rows)) for index in range(len(cells))]
        return join_horizontally([box, stack_vertically(arrows, grid.baseline)])


def is_number(expr: Expr) -> bool:
    """Return whether `expr` is a number literal, highlighted or not."""
    return isinstance(unwrap_highlight(expr), NumberLiteral)


def _has_leading_operator(expr: Expr) -> bool:
    if isinstance(expr := unwrap_highlight(expr), Mul | MatrixProduct):
        return _has_leading_operator(expr.args[0])
    return isinstance(expr, nodes.RowSum | nodes.IndexSum | nodes.Diff)
