"""The rules for brackets and multiplication signs, shared by all printers.

`is_inline` means that the formula is printed on one line, with a/b for a fraction.
"""

from enum import IntEnum
from functools import lru_cache
from itertools import repeat

from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
    is_array_call,
)
from explainer.symbolic.expressions import (
    ArrayEntry,
    Diff,
    Frac,
    Highlighted,
    IndexSum,
    LabeledMatrix,
    MatrixLiteral,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
)
from explainer.symbolic.functions import Call, is_call
from explainer.symbolic.shapes import Shape, ShapeError


class OperandPosition(IntEnum):
    """The position of an operand in its parent expression."""

    FIRST_TERM = 0
    TERM = 1  # after a plus; a Neg here is printed as a minus and its NEGATED operand
    NEGATED = 2
    FACTOR = 3
    LAST_FACTOR = 4
    OPERAND = 5  # of Σ
    NUMERATOR = 6
    DENOMINATOR = 7
    BASE = 8
    EXPONENT = 9
    DIFFERENTIATED = 10  # after ∂/∂w
    GROUPED = 11  # a factor that would otherwise merge with its neighbours, as in (Wx) ⊙ b


_MATRIX_NODES = MatrixLiteral | LabeledMatrix | FeatureVector | DesignMatrix
_PRODUCT_NODES = Mul | MatrixProduct
_SELF_DELIMITING_POSITIONS = (
    OperandPosition.NUMERATOR,
    OperandPosition.DENOMINATOR,
    OperandPosition.EXPONENT,
)


def unwrap_highlight(expr: Expr) -> Expr:
    """Return `expr` without the `Highlighted` nodes at its root."""
    while type(expr) is Highlighted:
        expr = expr.args[0]
    return expr


def get_display_shape(expr: Expr) -> Shape:
    """Return the shape of `expr`. If its operands do not match, return that of some vector.

    Error messages print such formulas, and abbreviated matrices need not match.
    """
    if not _may_be_array(expr):
        return ()
    try:
        return get_shape(expr)
    except ShapeError:
        return ("unknown",)


@lru_cache(maxsize=4096)
def _may_be_array(expr: Expr) -> bool:
    if type(expr) is Variable:
        return bool(expr.shape)
    return isinstance(expr, _MATRIX_NODES | Ones) or any(map(_may_be_array, expr.args))


def has_function_name(expr: Expr) -> bool:
    """Return whether `expr` is an array function that prints as its name and a bracket."""
    if not isinstance(expr, ArrayCall) or expr.function in ("norm", "norm1", "inv"):
        return False
    return not (expr.function == "diag" and isinstance(expr.operand, Ones))  # which prints as I


def _is_fraction(expr: Expr) -> bool:
    if isinstance(expr, Diff):
        return isinstance(unwrap_highlight(expr.args[0]), Variable | ArrayEntry)
    return isinstance(expr, Frac) or (isinstance(expr, NumberLiteral) and "/" in expr.text)


def _has_leading_minus(expr: Expr, is_inline: bool) -> bool:
    node_type = type(expr)
    if node_type is Highlighted or (is_inline and node_type is Frac):
        return _has_leading_minus(expr.args[0], is_inline)
    return node_type is Neg or (node_type is NumberLiteral and expr.text.startswith("-"))


def _has_trailing_operator(expr: Expr) -> bool:
    """Return whether `expr` ends in a Σ or ∂/∂w that would apply to a following factor."""
    expr = unwrap_highlight(expr)
    if isinstance(expr, _PRODUCT_NODES):
        return _has_trailing_operator(expr.args[-1])
    return isinstance(expr, RowSum | IndexSum | Diff) and not _is_fraction(expr)


def needs_brackets(expr: Expr, position: OperandPosition, is_inline: bool = False) -> bool:
    """Return whether `expr` must be printed in brackets at `position`."""
    expr = unwrap_highlight(expr)
    if type(expr) is Variable or (not is_inline and position in _SELF_DELIMITING_POSITIONS):
        return False
    if type(expr) is Add or position is OperandPosition.GROUPED:
        return True
    if _has_leading_minus(expr, is_inline):
        return position not in (OperandPosition.FIRST_TERM, OperandPosition.NUMERATOR)
    if position <= OperandPosition.NEGATED:
        return False
    if position is OperandPosition.DIFFERENTIATED and isinstance(expr, _PRODUCT_NODES | Frac):
        return True
    if _is_fraction(expr):
        return is_inline or position is OperandPosition.BASE
    if _has_trailing_operator(expr):
        return position not in (
            OperandPosition.LAST_FACTOR,
            OperandPosition.OPERAND,
            OperandPosition.DIFFERENTIATED,
        )
    if position is OperandPosition.OPERAND:
        return False
    if position is OperandPosition.BASE:
        is_scientific = isinstance(expr, NumberLiteral) and "e" in expr.text
        has_superscript = isinstance(expr, Pow | MatrixTranspose) or is_array_call(expr, "inv")
        return (
            is_scientific
            or has_superscript
            or isinstance(expr, _PRODUCT_NODES)
            or is_call(expr, "exp", "sqrt")
        )
    if position is OperandPosition.EXPONENT:
        return isinstance(expr, _PRODUCT_NODES | Pow | MatrixTranspose) or is_array_call(
            expr, "inv"
        )
    return position is OperandPosition.DENOMINATOR and isinstance(expr, _PRODUCT_NODES)


def split_terms(expr: Add) -> list[tuple[str, Expr, OperandPosition]]:
    """Return each term's sign ("" for the first, then "+" or "-"), operand and position."""
    signed_terms = [("", expr.args[0], OperandPosition.FIRST_TERM)]
    for term in expr.args[1:]:
        if isinstance(unwrapped := unwrap_highlight(term), Neg):
            operand = unwrapped.args[0] if unwrapped is term else Highlighted(unwrapped.args[0])
            signed_terms.append(("-", operand, OperandPosition.NEGATED))
        else:
            signed_terms.append(("+", term, OperandPosition.TERM))
    return signed_terms


def split_factors(expr: Expr) -> list[tuple[Expr, OperandPosition]]:
    """Return each factor of a `Mul` or a `MatrixProduct` with its position."""
    *others, last = expr.args
    factors = [*zip(others, repeat(OperandPosition.FACTOR)), (last, OperandPosition.LAST_FACTOR)]
    if not _may_be_array(expr):
        return factors
    return [
        (factor, OperandPosition.GROUPED if _needs_grouping(expr, index) else position)
        for index, (factor, position) in enumerate(factors)
    ]


def find_elementwise_factors(expr: Expr) -> list[int]:
    """Return the indices of the factors that follow a ⊙: each array in a `Mul` but the first."""
    if type(expr) is not Mul or not _may_be_array(expr):
        return []
    return [index for index, factor in enumerate(expr.args) if get_display_shape(factor)][1:]


def _needs_grouping(product: Expr, index: int) -> bool:
    factor = unwrap_highlight(product.args[index])
    if not isinstance(factor, _PRODUCT_NODES):
        return False
    if isinstance(product, MatrixProduct):
        return index > 0 or _has_elementwise_operator(factor)
    if not _has_matrix_operator(factor):
        return False
    if find_elementwise_factors(product):
        return True
    # The scalar wᵀx would merge with an array or with another such scalar.
    return any(
        _has_matrix_operator(other) or get_display_shape(other)
        for other_index, other in enumerate(product.args)
        if other_index != index
    ) and not get_display_shape(factor)


def _has_elementwise_operator(expr: Expr) -> bool:
    return type(expr := unwrap_highlight(expr)) is Mul and bool(
        find_elementwise_factors(expr) or any(map(_has_elementwise_operator, expr.args))
    )


def _has_matrix_operator(expr: Expr) -> bool:
    if type(expr := unwrap_highlight(expr)) is Mul:
        return not find_elementwise_factors(expr) and any(map(_has_matrix_operator, expr.args))
    return isinstance(expr, MatrixProduct)


def _get_boundary_node(expr: Expr, side: int) -> Expr:
    """Return the node printed at the left (`side` 0) or right (`side` -1) end of a factor."""
    if type(expr := unwrap_highlight(expr)) is Variable:
        return expr
    if isinstance(expr, _PRODUCT_NODES):
        return _get_boundary_node(expr.args[side], side)
    if side == 0 and isinstance(expr, MatrixTranspose | ArrayEntry):
        operand = unwrap_highlight(expr.args[0])
        return operand if _is_word(operand) or isinstance(operand, Ones) else expr
    if isinstance(expr, Pow) and not needs_brackets(expr.base, OperandPosition.BASE):
        return _get_boundary_node(expr.base, side)
    return expr


def _is_word(expr: Expr) -> bool:
    return isinstance(expr, Variable) and len(expr.style.base) > 1


def needs_dot(left: Expr, right: Expr) -> bool:
    """Return whether two factors need a multiplication sign: 2·3 and w·size do, 2x does not."""
    left_node, right_node = _get_boundary_node(left, -1), _get_boundary_node(right, 0)
    if isinstance(right_node, NumberLiteral) or _is_word(left_node) or _is_word(right_node):
        return True
    if isinstance(right_node, _MATRIX_NODES) or isinstance(left_node, _MATRIX_NODES):
        return True
    if isinstance(right_node, Ones):
        return isinstance(left_node, Variable | NumberLiteral | Frac)  # X1 would be a name
    if isinstance(left_node, Variable) and isinstance(right_node, Variable):
        if left_node.shape or left_node.style.entry:
            return False
        return left_node.style[:2] == ("δ", "")  # δh₁ would be misread as δ with a subscript
    if isinstance(right_node, RowSum | IndexSum):
        return False
    if _is_fraction(right_node):
        return not get_display_shape(right_node) or not isinstance(right_node, Diff)
    if is_call(right_node, "exp") and isinstance(left_node, NumberLiteral):
        return True  # 1.8e³ would be misread as 1.8e3
    if isinstance(right_node, Call):
        is_self_delimiting = is_call(right_node, "exp", "sqrt", "abs", "sigmoid")
        return isinstance(left_node, Call) and not is_self_delimiting
    return isinstance(left_node, Call) and isinstance(right_node, Variable)
