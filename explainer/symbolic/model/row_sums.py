"""The meaning of sum, mean and norm in a formula that has both arrays and data rows."""

from dataclasses import dataclass

from sympy import Expr, Mul

from explainer.symbolic.arrays import (
    MatrixProduct,
    is_array_call,
    is_squared_norm,
    make_array_call,
    make_ones,
)
from explainer.symbolic.expressions import (
    TWO,
    Frac,
    MatrixTranspose,
    RowSum,
    Variable,
    find_variables,
    mul,
    power,
)
from explainer.symbolic.functions import is_call, make_call
from explainer.symbolic.model.shape_guessing import Usage
from explainer.symbolic.model.shape_resolver import ShapedExpr, ShapeResolver
from explainer.symbolic.shapes import ROW_AXIS


def match_softmax(expr: Expr) -> Expr | None:
    """Return z if the unresolved `expr` is exp(z)/sum(exp(z)), else None."""
    if not (isinstance(expr, Frac) and is_call(numerator := expr.args[0], "exp")):
        return None
    total = expr.args[1]
    is_total = total == make_array_call("sum", numerator) or (
        isinstance(total, RowSum) and total.args[0] == numerator
    )
    return numerator.operands[0] if is_total else None


@dataclass
class RowSumResolver(ShapeResolver):
    """Also resolves sums over the rows. A sum inside another one adds the entries of one row."""

    row_count_symbol: Variable | None = None  # None while a model's definitions are resolved
    sums_entries: bool = True  # false in a gradient, whose sum over the rows keeps its shape
    _sum_depth: int = 0

    def _resolve_node(self, expr: Expr, usage: Usage) -> ShapedExpr:
        if (scores := match_softmax(expr)) is not None:
            operand = self.resolve(
                scores, Usage.ANY if isinstance(scores, Variable) else Usage.ARRAY
            )
            has_row_scores = len(operand.shape) == 1 or self._has_row_axis(operand)
            if has_row_scores and self.sizes.find_size(operand.shape[-1]) != ROW_AXIS:
                return ShapedExpr(make_array_call("softmax", operand.expr), operand.shape)
        is_outside_sums = self.row_count_symbol is not None and not self._sum_depth
        if is_outside_sums and (total := self._resolve_over_rows(expr)):
            return total
        return super()._resolve_node(expr, usage)

    def _has_row_axis(self, operand: ShapedExpr) -> bool:
        return self.sizes.find_shape(operand.shape[:1]) == (ROW_AXIS,)

    def _is_written_for_one_row(self, expr: Expr) -> bool:
        if isinstance(expr, Variable):
            shape = self.sizes.find_shape(self.shapes.get(expr, ()))
            return expr.is_per_row and ROW_AXIS not in shape
        return not isinstance(expr, RowSum) and any(map(self._is_written_for_one_row, expr.args))

    def _resolve_over_rows(self, expr: Expr) -> ShapedExpr | None:
        """Return a norm or a dot product of per-row values as a sum over the rows, else None."""
        if not self.sums_entries or not self._is_written_for_one_row(expr):
            return None
        if is_squared_norm(expr):
            operand = self.resolve(expr.base.operand)
            base = make_array_call("norm", operand.expr) if operand.shape else operand.expr
            return ShapedExpr(RowSum(power(base, TWO), self.row_count_symbol), ())
        if is_array_call(expr, "norm"):
            return ShapedExpr(make_call("sqrt", self.resolve(power(expr, TWO)).expr), ())
        if is_array_call(expr, "norm1"):
            return self.resolve(RowSum(make_call("abs", expr.operand), self.row_count_symbol))
        for index, factor in enumerate(expr.args[:-1] if isinstance(expr, Mul) else ()):
            is_transpose = isinstance(factor, MatrixTranspose)
            if is_transpose and self._is_written_for_one_row(factor):
                if self.resolve(factor.args[0]).shape:
                    return None
                total = RowSum(mul(factor.args[0], expr.args[index + 1]), self.row_count_symbol)
                return self.resolve(mul(*expr.args[:index], total, *expr.args[index + 2 :]))
        return None

    def _resolve_row_sum(self, node: Expr) -> ShapedExpr:
        is_nested, row_count = self._sum_depth > 0, node.args[1]
        self._sum_depth += 1
        term = self.resolve(node.args[0])
        self._sum_depth -= 1
        is_total_of_rows = not self._has_row_axis(term) and any(
            ROW_AXIS in self.shapes.get(variable, ()) for variable in find_variables(node.args[0])
        )
        if is_total_of_rows and not (term.shape and self.sums_entries):
            return term
        if is_total_of_rows and len(term.shape) == 2:
            template = "{term} pairs every entry of a row with every other. Write a ⊙ b for a^T b."
            self._reject(template, node, term=term)
        if not term.shape:
            return ShapedExpr(RowSum(term.expr, row_count), ())
        if self.row_count_symbol is None:
            template = "In a model, mean takes one number for each row, not {term}."
            self._reject(template, node, term=term)
        if self._has_row_axis(term) and len(term.shape) == 2:
            if is_nested:
                ones = make_ones(self.sizes.find_size(term.shape[1]))
                return ShapedExpr(MatrixProduct(term.expr, ones), term.shape[:1])
            if not self.sums_entries:
                ones = make_ones(ROW_AXIS, row_count)
                return ShapedExpr(MatrixProduct(MatrixTranspose(term.expr), ones), term.shape[1:])
        is_per_row = self._is_written_for_one_row(node.args[0])
        if is_per_row and not (is_nested or self.sums_entries):
            return ShapedExpr(RowSum(term.expr, row_count), term.shape)
        total = self._sum_entries(node.args[0], term) if is_per_row else None
        if total is not None and not is_nested:
            return ShapedExpr(RowSum(total, row_count), ())
        return ShapedExpr(make_array_call("sum", term.expr) if total is None else total, ())

    def _sum_entries(self, source: Expr, term: ShapedExpr) -> Expr:
        """Return the sum of the entries of one row's `term`, with that of a ⊙ b written as aᵀb."""
        if len(term.shape) == 1 and isinstance(term.expr, Mul) and len(source.args) == 2:
            factors = [self.resolve(factor) for factor in source.args]
            if all(len(factor.shape) == 1 for factor in factors):
                return MatrixProduct(MatrixTranspose(factors[0].expr), factors[1].expr)
        return make_array_call("sum", term.expr)
