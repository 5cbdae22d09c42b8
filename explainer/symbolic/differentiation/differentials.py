"""Forward mode over array operations: the differential of a formula, and its Jacobian matrix."""

import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from sympy import Add, Expr, Mul

from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    get_shape,
    is_squared_norm,
    make_array_call,
)
from explainer.symbolic.differentiation.identities import Pullback, iter_elementwise_derivatives
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    MatrixTranspose,
    Neg,
    RowSum,
    Variable,
    add,
    mul,
    substitute_nodes,
)
from explainer.symbolic.matrix_algebra import (
    multiply_matrices,
    simplify_array_expression,
    transpose,
)
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.shapes import Shape


class _NoJacobianError(Exception):
    """The differential is not a matrix times the differential of the parameter."""


def make_differential(variable: Variable) -> Variable:
    """Return the variable for a small change in `variable`, such as dw."""
    style = variable.style
    accent = {"hat": "\N{COMBINING CIRCUMFLEX ACCENT}", "prime": "′"}.get(style.accent, "")
    base = unicodedata.normalize("NFC", f"d{style.base}{accent}")
    return Variable(
        f"d_{variable.name}",
        variable.role,
        style._replace(base=base, accent=""),
        variable.is_per_row,
        variable.shape,
    )


def _make_inner_product(left: Expr, right: Expr) -> Expr:
    if len(get_shape(left)) == 1:
        return multiply_matrices(transpose(left), right)
    return make_array_call("sum", mul(left, right))


@dataclass(frozen=True)
class Pushforward:
    """Computes differentials with respect to `parameter`, on which `dependents` depend."""

    parameter: Variable
    dependents: Collection[Variable]
    row_count_symbol: Variable | None

    def _is_dependent(self, expr: Expr) -> bool:
        return contains_symbol(expr, self.dependents)

    def _make_ones(self, shape: Shape) -> Expr:
        return Pullback(self.parameter, self.row_count_symbol).make_filled(shape)

    def _broadcast(self, expr: Expr, shape: Shape) -> Expr:
        return expr if get_shape(expr) == shape else mul(expr, self._make_ones(shape))

    def compute_differential(self, expr: Expr) -> Expr:
        """Return the differential of `expr`, in terms of those of its dependent variables."""
        terms = self._iter_terms(expr) if self._is_dependent(expr) else ()
        total = self._broadcast(add(*terms), get_shape(expr))
        return simplify_array_expression(total)

    def _iter_terms(self, expr: Expr) -> Iterator[Expr]:
        differentiate = self.compute_differential
        match expr:
            case Variable():
                yield make_differential(expr)
            case RowSum(args=(term, row_count)):
                yield RowSum(differentiate(term), row_count)
            case MatrixTranspose(args=(operand,)):
                yield transpose(differentiate(operand))
            case MatrixProduct(args=factors):
                for index, factor in enumerate(factors):
                    if self._is_dependent(factor):
                        left, right = factors[:index], factors[index + 1 :]
                        yield multiply_matrices(*left, differentiate(factor), *right)
            case ArrayCall():
                yield self._differentiate_call(expr, differentiate(expr.operand))
            case _ if is_squared_norm(expr):
                operand = expr.base.operand
                yield mul(TWO, _make_inner_product(operand, differentiate(operand)))
            case _:
                for operand, derivative in iter_elementwise_derivatives(expr, self._is_dependent):
                    yield mul(derivative, differentiate(operand))

    def _differentiate_call(self, call: ArrayCall, differential: Expr) -> Expr:
        operand, shape = call.operand, get_shape(call.operand)
        if call.function in ("sum", "trace", "diag"):
            return make_array_call(call.function, differential)
        if call.function == "inv":
            return Neg(multiply_matrices(call, differential, call))
        if call.function == "logsumexp" and get_shape(call):
            weighted = mul(make_array_call("softmax", operand), differential)
            return multiply_matrices(weighted, self._make_ones(shape[1:]))
        # The Jacobian of softmax is symmetric, and that of a scalar is its gradient, so the
        # identities of reverse mode apply.
        placeholder = Variable("#operand", shape=shape)
        is_softmax = call.function == "softmax"
        terms = Pullback(placeholder, self.row_count_symbol).iter_terms(
            make_array_call(call.function, placeholder), differential if is_softmax else ONE
        )
        result = substitute_nodes(add(*terms), {placeholder: operand})
        return result if is_softmax else _make_inner_product(result, differential)

    def extract_jacobian(self, differential: Expr) -> Expr | None:
        """Return the M for which `differential` is M times that of `parameter`, or None."""
        if not self.parameter.shape:
            unit_change = {make_differential(self.parameter): ONE}
            return simplify_array_expression(substitute_nodes(differential, unit_change))
        try:
            return simplify_array_expression(self._extract_matrix(differential))
        except _NoJacobianError:
            return None

    def _extract_matrix(self, expr: Expr) -> Expr:
        change, shape = make_differential(self.parameter), get_shape(expr)
        extract: Callable[[Expr], Expr] = self._extract_matrix
        if len(shape) > 1:
            raise _NoJacobianError
        if expr == change:
            return make_array_call("diag", self._make_ones(shape))
        indices = [index for index, arg in enumerate(expr.args) if contains_symbol(arg, {change})]
        match expr:
            case Add():
                return add(*(extract(self._broadcast(expr.args[i], shape)) for i in indices))
            case Neg() | RowSum():
                return expr.func(extract(expr.args[0]), *expr.args[1:])
            case Frac(args=(numerator, denominator)):
                return extract(mul(Frac(ONE, denominator), numerator))
            case Mul(args=factors) if indices:
                operand = factors[indices[0]]
                weight = mul(*factors[: indices[0]], *factors[indices[0] + 1 :])
                if isinstance(operand, Add) and not all(map(get_shape, operand.args)):
                    return extract(add(*(mul(weight, term) for term in operand.args)))
                if get_shape(weight) and get_shape(operand):
                    weight = make_array_call("diag", weight)
                return multiply_matrices(weight, extract(operand))
            case MatrixProduct(args=(*left, last)) if indices == [len(left)]:
                return multiply_matrices(*left, extract(last))
            case MatrixProduct(args=(first, *right)) if indices == [0] and not shape:
                return multiply_matrices(*map(transpose, right[::-1]), extract(transpose(first)))
            case ArrayCall(function="sum", operand=operand):
                matrix = extract(operand)
                return multiply_matrices(transpose(self._make_ones(get_shape(operand))), matrix)
        raise _NoJacobianError
