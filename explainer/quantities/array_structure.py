"""Structural queries on array formulas: their row axis, their sums over rows and their products."""

from functools import lru_cache

from sympy import Expr

from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    get_shape,
    is_array_call,
    is_squared_norm,
    make_ones,
)
from explainer.symbolic.expressions import TWO, RowSum, depends_on_row, power
from explainer.symbolic.shapes import ROW_AXIS, Shape

type Index = tuple[int, ...]


@lru_cache(maxsize=4096)
def has_row_axis(formula: Expr) -> bool:
    """Return whether the first axis of the value of `formula` runs over the data rows."""
    return get_shape(formula)[:1] == (ROW_AXIS,) or depends_on_row(formula)


def get_row_shape(formula: Expr) -> Shape:
    """Return the shape of the value of `formula` in one data row."""
    shape = get_shape(formula)
    return shape[1:] if shape[:1] == (ROW_AXIS,) else shape


def get_summand(node: Expr) -> Expr | None:
    """Return the array whose entries add up to `node`, if `node` is sum(a) or ‖a‖²."""
    if is_squared_norm(node):
        return power(node.args[0].operand, TWO)
    return node.operand if is_array_call(node, "sum") else None


def is_row_sum(node: Expr) -> bool:
    """Return whether `node` has one term for each data row: a RowSum, or sum(A) or ‖A‖² of rows."""
    if isinstance(node, RowSum):
        return True
    summand = get_summand(node)
    return summand is not None and get_shape(summand)[:1] == (ROW_AXIS,)


def get_row_term(total: Expr) -> Expr:
    """Return the formula of the terms of `total`, for which `is_row_sum` holds."""
    if (summand := get_summand(total)) is None:
        return total.args[0]
    shape = get_row_shape(summand)
    return MatrixProduct(summand, make_ones(shape[0])) if shape else summand


def split_product(product: Expr) -> tuple[Expr, Expr]:
    """Return the two factors of the last multiplication in the MatrixProduct `product`.

    A product that ends in a vector associates to the right, so its intermediates are vectors.
    """
    first, *middle, last = product.args
    if not middle:
        return first, last
    right = MatrixProduct(*middle, last)
    if len(get_shape(last)) == len(get_shape(right)) == 1:
        return first, right
    return MatrixProduct(first, *middle), last


def list_contracted_operands(node: Expr) -> tuple[Expr, ...]:
    """Return the operands of which one entry of `node` reads several entries."""
    if isinstance(node, MatrixProduct):
        return split_product(node)
    return (node.operand,) if isinstance(node, ArrayCall) else ()


def contracts_rows(node: Expr) -> bool:
    """Return whether `node` combines different rows of an array that has the axis ROW_AXIS."""
    if isinstance(node, MatrixProduct):
        return any(get_shape(factor)[:1] == (ROW_AXIS,) for factor in node.args[1:])
    if not isinstance(node, ArrayCall):
        return False
    shape = get_shape(node.operand)
    is_rowwise = len(shape) == 2 and node.function in ("softmax", "logsumexp")
    return ROW_AXIS in shape and not is_rowwise
