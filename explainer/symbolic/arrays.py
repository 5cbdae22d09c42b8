"""The array operations of the formula language, and the shape of any formula.

`Add`, `Mul`, `Frac`, `Pow`, `Neg` and `Call` act entry by entry, so a `Mul` of two arrays is ⊙.
"""

from functools import lru_cache

from sympy import Expr, Pow
from sympy.core.symbol import Str

from explainer.symbolic.expressions import (
    TWO,
    ArrayEntry,
    Diff,
    LabeledMatrix,
    MatrixLiteral,
    MatrixTranspose,
    Node,
    NumberLiteral,
    RowSum,
    Variable,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.shapes import (
    ROW_AXIS,
    UNIT_AXIS,
    Dimension,
    Shape,
    ShapeError,
    broadcast_shapes,
    format_shape,
    multiply_shapes,
    transpose_shape,
)

# `norm` is the Euclidean or Frobenius norm, and `norm1` and `sum` run over all entries.
REDUCTIONS = ("norm", "norm1", "sum")
SQUARE_MATRIX_FUNCTIONS = ("trace", "det", "inv")
ARRAY_FUNCTIONS = (*REDUCTIONS, *SQUARE_MATRIX_FUNCTIONS, "diag", "softmax", "logsumexp")


class MatrixProduct(Node):
    """The matrix product of two or more arrays, from left to right. No factor is a scalar."""


class ArrayCall(Node):
    """One of `ARRAY_FUNCTIONS`, applied: build it with `make_array_call`."""

    @property
    def function(self) -> str:
        """The name of the function."""
        return str(self.args[0].name)

    @property
    def operand(self) -> Expr:
        """The array that the function is applied to."""
        return self.args[1]


class FeatureVector(Node):
    """One row's scalar inputs as a vector: the definition of x."""


class DesignMatrix(Node):
    """Scalar inputs as the columns of a matrix with one row for each data row: X's definition."""


class Ones(Node):
    """A vector of ones, so that Aᵀ1 sums the rows of A: build it with `make_ones`."""

    @property
    def size(self) -> Expr:
        """A number, or the symbol of a size."""
        return self.args[0]

    @property
    def dimension(self) -> Dimension:
        """The size as an element of a shape."""
        name = str(self.args[1].name)
        return int(name) if name.isdigit() else name


def make_array_call(function: str, operand: Expr) -> Expr:
    """Return `function`, one of `ARRAY_FUNCTIONS`, applied to `operand`."""
    return ArrayCall(Str(function), operand)


def is_array_call(expr: Expr, *functions: str) -> bool:
    """Return whether `expr` applies one of `functions`."""
    return isinstance(expr, ArrayCall) and expr.function in functions


def make_ones(dimension: Dimension, row_count: Variable | None = None) -> Expr:
    """Return a vector of ones. `row_count` is its size if `dimension` is ROW_AXIS."""
    if isinstance(dimension, int):
        return Ones(NumberLiteral(dimension), Str(str(dimension)))
    return Ones(row_count if dimension == ROW_AXIS else Variable(dimension), Str(dimension))


@lru_cache(maxsize=1 << 15)
def get_shape(expr: Expr) -> Shape:
    """Return the shape of `expr`, or of one row's value if it is written for one row.

    Raise `ShapeError` if an operation's operands do not match.
    """
    match expr:
        case Variable():
            return expr.shape
        case FeatureVector():
            return (len(expr.args),)
        case DesignMatrix():
            return ROW_AXIS, len(expr.args)
        case Ones():
            return (expr.dimension,)
        case MatrixTranspose() | RowSum():
            shape = get_shape(expr.args[0])
            return shape if isinstance(expr, RowSum) else transpose_shape(shape)
        case Diff():  # of a scalar, so it has the shape of the variable
            return get_shape(expr.args[1])
        case ArrayEntry():
            return ()
        case LabeledMatrix():
            return get_shape(expr.args[0])
        case MatrixLiteral():  # as displayed, so an abbreviated matrix counts its visible cells
            row_count, column_count = len(expr.args), len(expr.args[0])
            if column_count == 1:
                return (row_count,)
            return UNIT_AXIS if row_count == 1 else row_count, column_count
        case ArrayCall():
            return _get_call_shape(expr.function, get_shape(expr.operand))
    operands = expr.operands if isinstance(expr, Call) else expr.args
    if not operands:
        return ()
    combine = multiply_shapes if isinstance(expr, MatrixProduct) else broadcast_shapes
    shape, *other_shapes = map(get_shape, operands)
    for other_shape in other_shapes:
        if (combined := combine(shape, other_shape)) is None:
            raise ShapeError(
                f"The shapes {format_shape(shape)} and {format_shape(other_shape)} do not match."
            )
        shape = combined
    return shape


def _get_call_shape(function: str, shape: Shape) -> Shape:
    if function in REDUCTIONS:
        return ()
    if shape and function == "softmax":
        return shape
    if shape and function == "logsumexp":
        return () if shape[0] == UNIT_AXIS else shape[:-1]
    if function == "diag" and len(shape) == 1:
        return shape * 2
    if len(shape) == 2 and shape[0] == shape[1]:
        return {"inv": shape, "diag": shape[:1]}.get(function, ())
    raise ShapeError(f"{function} cannot take an operand of shape {format_shape(shape)}.")


def is_squared_norm(expr: Expr) -> bool:
    """Return whether `expr` is ‖u‖²."""
    return isinstance(expr, Pow) and expr.exp == TWO and is_array_call(expr.base, "norm")


def count_axes(expr: Expr) -> int:
    """Return the number of indices that select one entry of `expr`."""
    return sum(size != UNIT_AXIS for size in get_shape(expr))
