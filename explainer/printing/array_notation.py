"""The notation for arrays that the terminal printer and the markup printer share."""

from sympy import Expr, Pow, Tuple

from explainer.symbolic.arrays import ArrayCall, FeatureVector, Ones
from explainer.symbolic.expressions import (
    Dots,
    MatrixLiteral,
    NumberLiteral,
    SymbolStyle,
    Variable,
    VerticalDots,
)
from explainer.symbolic.precedence import get_display_shape
from explainer.symbolic.shapes import UNIT_AXIS

FUNCTION_NAMES = {"trace": "tr"}  # where print differs from the formula language
_MAX_LISTED_INPUTS = 6


def format_entry_subscript(style: SymbolStyle) -> str | None:
    """Return the subscript of an entry, as 21 or 12,3, or None if it needs square brackets."""
    if style.subscript or len(style.base) > 1:
        return None
    return join_indices(style.entry)


def join_indices(indices: str) -> str:
    """Return comma-separated `indices` without the commas, if each index is one character."""
    parts = indices.split(",")
    return "".join(parts) if all(len(part) == 1 for part in parts) else indices


def get_norm_subscript(norm: ArrayCall) -> str:
    """Return 1 for the 1-norm, F for the Frobenius norm, and "" for the Euclidean norm."""
    if norm.function == "norm1":
        return "1"
    shape = get_display_shape(norm.operand)
    return "F" if len(shape) == 2 and shape[0] != UNIT_AXIS else ""


def is_square_matrix_power(expr: Pow) -> bool:
    """Return whether `expr` is an elementwise power that would be misread as a matrix power."""
    shape = get_display_shape(expr.base)
    return len(shape) == 2 and shape[0] == shape[1]


def expand_inputs(expr: Expr, is_inline: bool = False) -> MatrixLiteral:
    """Return a `FeatureVector` as a column, and a `DesignMatrix` as a matrix around its row i."""
    is_vector, inputs = isinstance(expr, FeatureVector), list(expr.args)
    if len(inputs) > _MAX_LISTED_INPUTS:
        inputs[2:-1] = [VerticalDots() if is_vector and not is_inline else Dots()]
    if is_vector:
        return MatrixLiteral(*map(Tuple, inputs))
    if is_inline:
        return MatrixLiteral(Tuple(*inputs))
    other_rows = Tuple(*[VerticalDots()] * len(inputs))
    return MatrixLiteral(other_rows, Tuple(*inputs), other_rows)


def get_identity_symbol(expr: ArrayCall) -> Variable | None:
    """Return a bold I if `expr` is the identity matrix diag(1), and otherwise None."""
    is_identity = expr.function == "diag" and isinstance(expr.operand, Ones)
    return Variable("I", style=SymbolStyle("I", is_bold=True)) if is_identity else None


def has_number_cells(matrix: Expr) -> bool:
    """Return whether a cell of `matrix` is a number, so that its columns align on the right."""
    return any(isinstance(cell, NumberLiteral) for row in matrix.args for cell in row)
