"""Shapes of values, and the rules that combine them. A scalar has the shape ()."""

from typing import Final

from explainer.errors import InputError

# A size, the name of a symbolic size, or one of the two constants below.
type Dimension = int | str
type Shape = tuple[Dimension, ...]

ROW_AXIS: Final = "rows"  # the first axis of the design matrix X, and of what is computed from it
UNIT_AXIS: Final = "unit"  # the first axis of a transposed vector, which a matrix product removes


class ShapeError(InputError):
    """The operands of an operation have incompatible shapes."""


def format_shape(shape: Shape, row_count_name: str = "m") -> str:
    """Return `shape` as users read it: `4×3`, `m×n`, `3` or `scalar`."""
    names: dict[Dimension, str] = {ROW_AXIS: row_count_name, UNIT_AXIS: "1"}
    return "×".join(names.get(size, str(size)) for size in shape) or "scalar"


def broadcast_shapes(left: Shape, right: Shape) -> Shape | None:
    """Return the shape of an elementwise operation, or None if the operands do not match.

    A scalar broadcasts to any shape, and a vector to each row of a matrix.
    """
    for full, partial in ((left, right), (right, left)):
        is_matrix = len(full) == 2 and full[0] != UNIT_AXIS
        if partial in ((), full) or (is_matrix and partial in (full[1:], (UNIT_AXIS, full[1]))):
            return full
    return None


def multiply_shapes(left: Shape, right: Shape) -> Shape | None:
    """Return the shape of a matrix product of two arrays, or None if the inner sizes differ."""
    if not (left and right):
        return None
    row_count, left_inner = (*left, UNIT_AXIS)[:2]
    right_inner, column_count = (*right, UNIT_AXIS)[:2]
    return _remove_unit_axes(row_count, column_count) if left_inner == right_inner else None


def transpose_shape(shape: Shape) -> Shape:
    """Return the shape of the transpose. That of a vector of size n is (UNIT_AXIS, n)."""
    row_count, column_count = (*shape, UNIT_AXIS, UNIT_AXIS)[:2]
    return _remove_unit_axes(column_count, row_count)


def _remove_unit_axes(row_count: Dimension, column_count: Dimension) -> Shape:
    if column_count != UNIT_AXIS:
        return row_count, column_count
    return () if row_count == UNIT_AXIS else (row_count,)
