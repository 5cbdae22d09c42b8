"""Conversion of array formulas to SymPy's matrix expressions. A vector is a one-column matrix."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
from sympy import Add, Expr, MatrixExpr, Mul, Pow
from sympy.matrices.expressions import (
    DiagMatrix,
    HadamardPower,
    HadamardProduct,
    OneMatrix,
)

from explainer.symbolic.arrays import ArrayCall, MatrixProduct, Ones, get_shape
from explainer.symbolic.expressions import Frac, MatrixTranspose, Neg, RowSum, Variable
from explainer.symbolic.functions import FUNCTIONS, Call
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Dimension, Shape
from explainer.symbolic.sympy_conversion import to_sympy

_ENTRY = sympy.Dummy("u", real=True)


class MatrixSum(MatrixExpr):
    """`MatrixSum(term, (index, first, last))`: a `Sum` that is itself a matrix expression."""

    @property
    def shape(self) -> tuple[Expr, Expr]:
        """The shape of each term."""
        return self.args[0].rows, self.args[0].cols

    def _entry(self, row: Expr, column: Expr, **_: Any) -> Expr:
        return sympy.Sum(self.args[0][row, column], self.args[1])

    def _latex(self, printer: Any) -> str:
        return str(printer._print(sympy.Sum(*self.args)))


class MatrixConverter:
    """Converts formulas. `convert_variable` returns a matrix expression for each array variable."""

    def __init__(
        self, convert_variable: Callable[[Variable], Expr], row_index: Expr, row_count: Expr
    ) -> None:
        self.convert_variable = convert_variable
        self.row_index, self.row_count = row_index, row_count

    def convert_shape(self, shape: Shape) -> tuple[Expr, Expr]:
        """Return the numbers of rows and columns of a matrix of `shape`."""
        row_count, column_count = map(self._convert_size, (*shape, UNIT_AXIS, UNIT_AXIS)[:2])
        return row_count, column_count

    def _convert_size(self, size: Dimension) -> Expr:
        if size == ROW_AXIS:
            return self.row_count
        if isinstance(size, int) or size == UNIT_AXIS:
            return sympy.Integer(1 if size == UNIT_AXIS else size)
        return sympy.Symbol(size)

    def convert(self, expr: Expr) -> Expr:
        """Return `expr` as a matrix expression, or as an ordinary one if it is a scalar."""
        shape = get_shape(expr)
        match expr:
            case Ones():
                return OneMatrix(*self.convert_shape(shape))
            case MatrixTranspose(args=(operand,)):
                return sympy.Transpose(self.convert(operand)) if shape else self.convert(operand)
            case MatrixProduct():
                product = sympy.MatMul(*map(self.convert, expr.args))
                return product if shape else sympy.Trace(product)
            case RowSum(args=(term, _)):
                limits = sympy.Tuple(self.row_index, 1, self.row_count)
                return (MatrixSum if shape else sympy.Sum)(self.convert(term), limits)
            case ArrayCall():
                return self._convert_array_call(expr)
            case Neg(args=(operand,)):
                return -self.convert(operand)
        if not expr.args:
            return to_sympy(expr, self.convert_variable)
        operands = [*map(self.convert, expr.operands if isinstance(expr, Call) else expr.args)]
        if shape:
            return self._convert_elementwise(expr, operands)
        if isinstance(expr, Call):
            function = FUNCTIONS[expr.function]
            # SymPy's Max, Min and Abs raise TypeError when they simplify a matrix sum.
            with sympy.evaluate(not function.is_nonsmooth):
                return function.to_sympy(*operands)
        return operands[0] / operands[1] if isinstance(expr, Frac) else expr.func(*operands)

    def _convert_elementwise(self, expr: Expr, operands: list[Expr]) -> Expr:
        size = self.convert_shape(get_shape(expr))
        if isinstance(expr, Frac):
            numerator, denominator = operands
            is_array = isinstance(denominator, MatrixExpr)
            reciprocal = HadamardPower(denominator, -1) if is_array else 1 / denominator
            return _multiply_entries([numerator, reciprocal], size)
        if isinstance(expr, Mul):
            return _multiply_entries(operands, size)
        if isinstance(expr, Add):
            return sympy.MatAdd(*(_broadcast(operand, size) for operand in operands))
        function = Pow if isinstance(expr, Pow) else FUNCTIONS[expr.function].to_sympy
        arrays = [operand for operand in operands if isinstance(operand, MatrixExpr)]
        if len(arrays) == 1:
            arguments = (_ENTRY if operand is arrays[0] else operand for operand in operands)
            return _apply_to_entries(function(*arguments), arrays[0])
        left, right = (_broadcast(operand, size) for operand in operands)
        if isinstance(expr, Pow):
            return HadamardPower(left, right)
        return right + _apply_to_entries(function(_ENTRY, 0), left - right)  # max or min

    def _convert_array_call(self, call: ArrayCall) -> Expr:
        operand, shape = self.convert(call.operand), get_shape(call.operand)
        if not shape:
            return operand if call.function == "sum" else abs(operand)
        match call.function:
            case "trace" | "det" | "inv":
                functions = {"trace": sympy.Trace, "det": sympy.Determinant, "inv": sympy.Inverse}
                return functions[call.function](operand)
            case "diag" if isinstance(call.operand, Ones):
                return sympy.Identity(operand.rows)
            case "diag" if len(shape) == 1:
                return DiagMatrix(operand)
            case "diag":
                diagonal = HadamardProduct(operand, sympy.Identity(operand.rows))
                return diagonal * OneMatrix(operand.rows, 1)
            case "norm":
                return sympy.sqrt(sympy.Trace(sympy.MatMul(sympy.Transpose(operand), operand)))
            case "sum":
                return _sum_entries(operand)
            case "norm1":
                return _sum_entries(_apply_to_entries(abs(_ENTRY), operand))
        return _convert_normalization(call, _apply_to_entries(sympy.exp(_ENTRY), operand))


def _convert_normalization(call: ArrayCall, exponentials: Expr) -> Expr:
    """Return a softmax or a logsumexp in terms of the `exponentials` of its operand."""
    shape, column_count = get_shape(call.operand), exponentials.cols
    if len(shape) == 1 or shape[0] == UNIT_AXIS:
        total = _sum_entries(exponentials)
        return exponentials / total if call.function == "softmax" else sympy.log(total)
    if call.function == "logsumexp":
        return _apply_to_entries(sympy.log(_ENTRY), exponentials * OneMatrix(column_count, 1))
    totals = exponentials * OneMatrix(column_count, column_count)
    return HadamardProduct(exponentials, HadamardPower(totals, -1))


def _apply_to_entries(formula: Expr, matrix: Expr) -> Expr:
    return matrix.applyfunc(sympy.Lambda(_ENTRY, formula))


def _sum_entries(matrix: Expr) -> Expr:
    return sympy.Trace(sympy.MatMul(OneMatrix(1, matrix.rows), matrix, OneMatrix(matrix.cols, 1)))


def _broadcast(operand: Expr, size: tuple[Expr, Expr]) -> Expr:
    """Return `operand`, a scalar, a vector or a matrix, repeated to a matrix of `size`."""
    if not isinstance(operand, MatrixExpr):
        return operand * OneMatrix(*size)
    if operand.shape == size:
        return operand
    return OneMatrix(size[0], 1) * (operand if operand.rows == 1 else operand.T)


def _multiply_entries(factors: list[Expr], size: tuple[Expr, Expr]) -> Expr:
    arrays = [_broadcast(factor, size) for factor in factors if isinstance(factor, MatrixExpr)]
    scalars = [factor for factor in factors if not isinstance(factor, MatrixExpr)]
    return sympy.Mul(*scalars) * reduce(HadamardProduct, arrays)
