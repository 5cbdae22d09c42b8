"""Formatting shared by reports: table cells, previews of long tables, and option names."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import Role, Span, Style, TableRow, Text
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import choose_literal_digits
from explainer.quantities.arithmetic import DisplayValue

MAX_COLUMN_COUNT = 8
_OPTION_PATTERN = re.compile(
    r"((?<![\w-])--[a-z]+(?:(?: [\w-]+(?:\.\d+)?)(?: --[a-z]+ \w+)*(?![ \w-]))?)"
)


def format_cell(value: float, style: Style, role: Role = Role.PLAIN) -> Expr:
    """Return `value` in full if it has few digits, else rounded; as a word if not finite."""
    return DisplayValue(
        float(value), role, min_digits=choose_literal_digits(float(value), style.digits)
    ).to_expr(style)


def highlight_options(text: str) -> Text:
    """Return `text` with each command-line option and its value in a code span."""
    fragments = enumerate(_OPTION_PATTERN.split(text))
    return tuple(
        Span(fragment, "code") if index % 2 else fragment
        for index, fragment in fragments
        if fragment
    )


def build_preview_rows(
    row_count: int, style: Style, build_row: Callable[[int], TableRow]
) -> tuple[TableRow | None, ...]:
    """Return the rows at `select_preview_indices`, with None for the elided range."""
    return tuple(
        None if index is None else build_row(index)
        for index in select_preview_indices(row_count, style)
    )


def select_preview_indices(row_count: int, style: Style) -> list[int | None]:
    """Return the indices of the first and last rows to show, with None for the elided range."""
    max_count = 40 if style.detail == "full" else 10
    return (
        [*range(row_count)]
        if row_count <= max_count + 2
        else [*range(max_count - 4), None, row_count - 2, row_count - 1]
    )


def format_number_or_array(value: Any, role: Role, style: Style) -> Expr:
    """Return the number or the array `value` as an expression, rounded for display."""
    if np.ndim(value):
        return build_number_matrix(value, digits=style.digits, role=role)
    return DisplayValue(value if isinstance(value, Fraction) else float(value), role).to_expr(style)
