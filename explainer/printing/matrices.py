"""Matrices of numbers for display: labeled, highlighted, and abbreviated if they are large."""

import math
from collections.abc import Callable
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sympy import Expr, Tuple
from sympy.core.symbol import Str

from explainer.document import Role
from explainer.printing.number_format import make_number
from explainer.symbolic.expressions import (
    DiagonalDots,
    Dots,
    Highlighted,
    LabeledMatrix,
    MatrixLiteral,
    SymbolStyle,
    Variable,
    VerticalDots,
)
from explainer.symbolic.shapes import format_shape

type Index = tuple[int, ...]


class MatrixOptions(TypedDict, total=False):
    """The 0-based indices to highlight, and the size above which a matrix is abbreviated."""

    highlighted_row: int | None
    highlighted_column: int | None
    highlighted_entry: Index | None
    max_rows: int
    max_columns: int


def select_visible_indices(size: int, max_count: int, *required: int | None) -> list[int | None]:
    """Return the first, last and `required` indices of an axis, with None for each omitted run."""
    if size <= max_count:
        return list(range(size))
    visible = {0, size - 1, *(index for index in required if index is not None)}
    for index in (1, size - 2):
        if len(visible) < max_count - 1:
            visible.add(index)
    indices: list[int | None] = []
    for index in sorted(visible):
        indices += [index] if index == 0 or index - 1 in visible else [None, index]
    return indices


def build_matrix(
    shape: tuple[int, ...],
    make_cell: Callable[[Index], Expr],
    label: Expr | None = None,
    **options: Unpack[MatrixOptions],
) -> Expr:
    """Return a column vector or a matrix of `shape`, with `label` above it.

    `make_cell` is called with the 0-based index of each visible cell. An abbreviated matrix shows
    its corners, its highlighted cells and its shape.
    """
    row_count, column_count = (*shape, 1)[:2]
    marked_row, marked_column = options.get("highlighted_row"), options.get("highlighted_column")
    entry = options.get("highlighted_entry")
    entry_row, entry_column = (*entry, 0)[:2] if entry else (None, None)
    rows = select_visible_indices(row_count, options.get("max_rows", 6), marked_row, entry_row)
    columns = select_visible_indices(
        column_count, options.get("max_columns", 5), marked_column, entry_column
    )

    def build_cell(row: int | None, column: int | None) -> Expr:
        if row is None:
            return DiagonalDots() if column is None else VerticalDots()
        if column is None:
            return Dots()
        cell = make_cell((row, column)[: len(shape)])
        is_entry = (row, column) == (entry_row, entry_column)
        return (
            Highlighted(cell) if row == marked_row or column == marked_column or is_entry else cell
        )

    matrix = MatrixLiteral(
        *(Tuple(*(build_cell(row, column) for column in columns)) for row in rows)
    )
    shape_text = format_shape(shape) if None in rows or None in columns else ""
    if label is None and not shape_text:
        return matrix
    return LabeledMatrix(matrix, Str(shape_text), *([] if label is None else [label]))


def build_number_matrix(
    values: ArrayLike,
    label: Expr | None = None,
    *,
    digits: int = 5,
    role: Role = Role.PLAIN,
    get_quantity: Callable[[Index], str] | None = None,
    **options: Unpack[MatrixOptions],
) -> Expr:
    """Return `values` as `build_matrix` does. `get_quantity` gives the quantity id of an index."""
    array = np.asarray(values, float)

    def make_cell(index: Index) -> Expr:
        if math.isfinite(value := float(array[index])):
            return make_number(value, digits, role, get_quantity(index) if get_quantity else "")
        text = "undefined" if math.isnan(value) else "∞" if value > 0 else "−∞"
        return Variable(text, role, SymbolStyle(text))

    return build_matrix(array.shape, make_cell, label, **options)
