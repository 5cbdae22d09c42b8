"""Edits of an array formula that add or remove a transpose, or change the kind of a product.

Each edit is the inverse of another, so they both inject a mistake and undo one.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sympy import Expr, Mul

from explainer.symbolic.arrays import MatrixProduct, get_shape
from explainer.symbolic.expressions import MatrixTranspose, mul, rebuild_node
from explainer.symbolic.shapes import Shape, ShapeError

WRONG_TRANSPOSE, ELEMENTWISE_PRODUCT = "wrong-transpose", "elementwise-product"


class Edit(NamedTuple):
    """The replacement of the subexpression `before` by `after`, and the id of that mistake."""

    mistake: str
    before: Expr
    after: Expr


def find_shape(formula: Expr) -> Shape | None:
    """Return the shape of `formula`, or None if the shapes of its operands do not match."""
    try:
        return get_shape(formula)
    except ShapeError:
        return None


def toggle_transpose(formula: Expr) -> Expr:
    """Return A for Aᵀ, and the transpose of any other `formula`."""
    return formula.args[0] if isinstance(formula, MatrixTranspose) else MatrixTranspose(formula)


def join_factors(*factors: Expr) -> Expr:
    """Return the matrix product of `factors`, or the only factor."""
    return MatrixProduct(*factors) if factors[1:] else factors[0]


def iter_node_edits(node: Expr) -> Iterator[Edit]:
    """Yield the edits of the outermost operation of `node`, whatever shapes they give."""
    factors = node.args
    if isinstance(node, MatrixProduct):
        for index, factor in enumerate(factors):
            toggled = (*factors[:index], toggle_transpose(factor), *factors[index + 1 :])
            yield Edit(WRONG_TRANSPOSE, node, MatrixProduct(*toggled))
        for index in range(1, len(factors)):
            for left, right in _iter_operand_pairs(
                join_factors(*factors[:index]), join_factors(*factors[index:])
            ):
                yield Edit(ELEMENTWISE_PRODUCT, node, mul(left, right))
    elif isinstance(node, Mul):
        factors = [*(factor.args if isinstance(factor, Mul) else [factor]) for factor in factors]
        scalars = [factor for factor in factors if find_shape(factor) == ()]
        arrays = [factor for factor in factors if factor not in scalars]
        for index in range(len(arrays) - 1):
            for pair in _iter_operand_pairs(arrays[index], arrays[index + 1], adds_transposes=True):
                merged = (*arrays[:index], MatrixProduct(*pair), *arrays[index + 2 :])
                yield Edit(ELEMENTWISE_PRODUCT, node, mul(*scalars, *merged))


def _iter_operand_pairs(
    left: Expr, right: Expr, adds_transposes: bool = False
) -> Iterator[tuple[Expr, Expr]]:
    """Yield the operands unchanged, then without the transpose that only a matrix product needs."""
    yield left, right
    if adds_transposes != isinstance(left, MatrixTranspose):
        yield toggle_transpose(left), right
    if adds_transposes != isinstance(right, MatrixTranspose):
        yield left, toggle_transpose(right)


def iter_edited_formulas(formula: Expr) -> Iterator[tuple[Edit, Expr]]:
    """Yield each edit of one subexpression of `formula`, with the formula that results."""
    yield from ((edit, edit.after) for edit in iter_node_edits(formula))
    for index, operand in enumerate(formula.args):
        for edit, edited in iter_edited_formulas(operand):
            operands = [*formula.args[:index], edited, *formula.args[index + 1 :]]
            yield edit, rebuild_node(formula, operands)
