"""The structure of a cost formula: a weighted sum of terms of known kinds."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import MatrixProduct, get_shape, is_array_call
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
    find_variables,
    iter_subexpressions,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import is_call, make_call
from explainer.symbolic.model.definition import Model


class Term(NamedTuple):
    """One of weight·u², weight·|u| and weight·u, where u is `argument` and weight is constant."""

    kind: Literal["square", "kink", "identity"]
    argument: Expr
    weight: Expr
    is_summed: bool  # by a RowSum; the entries of an array `argument` are always added


class CostStructure:
    """The non-constant terms of a cost.

    A square root or logarithm around a sum of squares is dropped, because it does not move the
    minimum.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._degrees: dict[Expr, float] = dict.fromkeys(model.parameters, 1)
        for variable, formula in model.definitions.items():
            self._degrees[variable] = self.compute_degree(formula)

    def compute_degree(self, expr: Expr) -> float:
        """Return the degree of `expr` in the parameters, or inf if it is not a polynomial."""
        if expr.args and expr not in self._degrees:
            self._degrees[expr] = self._compute_degree_from_args(expr)
        return self._degrees.get(expr, 0)

    def _compute_degree_from_args(self, expr: Expr) -> float:
        degrees = [self.compute_degree(arg) for arg in expr.args]
        if isinstance(expr, Mul | MatrixProduct):
            return sum(degrees)
        if isinstance(expr, MatrixTranspose) or is_array_call(expr, "sum", "trace", "diag"):
            return degrees[-1]
        if (operand := self._match_squared_norm(expr)) is not None:
            return 2 * self.compute_degree(operand)
        if isinstance(expr, Add | Neg | RowSum) or (isinstance(expr, Frac) and not degrees[1]):
            return max(degrees)
        if isinstance(expr, Pow) and (exponent := _get_natural_exponent(expr)):
            return degrees[0] * exponent
        return math.inf if any(degrees) else 0

    def _match_squared_norm(self, expr: Expr) -> Expr | None:
        """Return u if `expr` is ‖u‖² or uᵀu, else None."""
        if isinstance(expr, Pow) and _get_natural_exponent(expr) == 2:
            base = self._resolve_definition(expr.base)
            return base.operand if is_array_call(base, "norm") else None
        left, right = _match_dot_product(expr) or (None, None)
        return left if left == right else None

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the cost has degree 2 or less in the parameters."""
        return self.compute_degree(self.model.cost) <= 2

    @cached_property
    def terms(self) -> list[Term]:
        """The terms that depend on the parameters."""
        cost = self._resolve_definition(self.model.cost)
        if is_call(cost, "sqrt", "log") and isinstance(cost.operands[0], Mul | Frac | RowSum):
            inner_terms = list(self._iter_terms(cost.operands[0], ONE, False))
            if all(term.kind == "square" and term.is_summed for term in inner_terms):
                return inner_terms
        return list(self._iter_terms(cost, ONE, False))

    @cached_property
    def is_separable(self) -> bool:
        """Whether no term's argument contains a sum over the rows."""
        return not any(
            isinstance(subexpression, RowSum)
            for term in self.terms
            for subexpression in iter_subexpressions(term.argument)
        )

    def is_linear(self, term: Term) -> bool:
        """Return whether the argument of `term` is linear in the parameters."""
        return self.compute_degree(term.argument) <= 1

    def get_convexity_sign(self, term: Term) -> int | None:
        """Return 1 if the unweighted `term` is convex, −1 if concave, 0 if linear, else None."""
        if self.is_linear(term):
            return 0 if term.kind == "identity" else 1
        if term.kind != "identity":
            return None
        u = term.argument
        if (
            isinstance(u, Pow)
            and _get_natural_exponent(u) % 2 == 0
            and self.compute_degree(u.base) <= 1
        ):
            return 1 if _get_natural_exponent(u) else None
        if is_call(u, "exp", "softplus", "huber") and self.compute_degree(u.operands[0]) <= 1:
            return 1
        if is_array_call(u, "norm", "logsumexp") and self.compute_degree(u.operand) <= 1:
            return 1
        if is_call(u, "log") and self._is_log_concave(u.operands[0]):
            return -1
        return None

    def _is_log_concave(self, expr: Expr) -> bool:
        """Return whether `expr` is z, exp(z), sigmoid(z), 1 minus one of them, or softmax(z).

        In each of them, z is linear.
        """
        if self.compute_degree(expr) <= 1:
            return True
        if is_array_call(definition := self._resolve_definition(expr), "softmax"):
            return self.compute_degree(definition.operand) <= 1
        if isinstance(expr, Add) and len(expr.args) == 2 and expr.args[0] == ONE:
            expr = expr.args[1].args[0] if isinstance(expr.args[1], Neg) else expr
        expr = self._resolve_definition(expr)
        return is_call(expr, "sigmoid", "exp") and self.compute_degree(expr.operands[0]) <= 1

    def _resolve_definition(self, expr: Expr) -> Expr:
        while isinstance(expr, Variable) and expr in self.model.definitions:
            expr = self.model.definitions[expr]
        return expr

    def _iter_terms(self, expr: Expr, weight: Expr, is_summed: bool) -> Iterator[Term]:
        degree = self.compute_degree(expr)
        if degree == 0:
            return
        if degree == 1 and not expr.has(RowSum):
            yield Term("identity", expr, weight, is_summed)
            return
        expr = self._resolve_definition(expr)
        dependent_args = [arg for arg in expr.args if self.compute_degree(arg)]
        if self.model.has_arrays and any(
            get_shape(arg) != get_shape(expr) for arg in dependent_args
        ):
            yield from self._iter_reduction_terms(expr, weight, is_summed)
        elif (operand := self._match_squared_norm(expr)) is not None:
            yield from self._iter_terms(power(operand, TWO), weight, is_summed)
        elif isinstance(expr, Add):
            for arg in dependent_args:
                yield from self._iter_terms(arg, weight, is_summed)
        elif isinstance(expr, Neg):
            yield from self._iter_terms(expr.args[0], Neg(weight), is_summed)
        elif isinstance(expr, RowSum) and not is_summed:
            yield from self._iter_terms(expr.args[0], weight, True)
        elif isinstance(expr, Frac) and not self.compute_degree(expr.args[1]):
            yield from self._iter_terms(expr.args[0], Frac(weight, expr.args[1]), is_summed)
        elif isinstance(expr, Mul) and len(dependent_args) == 1:
            constant_factors = [arg for arg in expr.args if arg is not dependent_args[0]]
            yield from self._iter_terms(
                dependent_args[0], mul(weight, *constant_factors), is_summed
            )
        elif isinstance(expr, Pow) and _get_natural_exponent(expr) == 2:
            base = expr.base.operands[0] if is_call(expr.base, "abs") else expr.base
            yield Term("square", base, weight, is_summed)
        elif is_call(expr, "abs"):
            yield Term("kink", expr.operands[0], weight, is_summed)
        elif is_call(expr, "relu", "max", "min"):
            # max(u, v) = (u + v + |u − v|)/2, and min(u, v) = (u + v − |u − v|)/2.
            u, v = (*expr.operands, NumberLiteral(0))[:2]
            half_weight = Frac(weight, TWO)
            kink_weight = Neg(half_weight) if expr.function == "min" else half_weight
            yield from self._iter_terms(make_call("abs", subtract(u, v)), kink_weight, is_summed)
            yield from self._iter_terms(u, half_weight, is_summed)
            yield from self._iter_terms(v, half_weight, is_summed)
        else:
            yield Term("identity", expr, weight, is_summed)

    def _iter_reduction_terms(self, expr: Expr, weight: Expr, is_summed: bool) -> Iterator[Term]:
        """Yield the terms of an operation whose shape differs from that of an operand."""
        if is_array_call(expr, "sum"):
            yield from self._iter_terms(expr.operand, weight, is_summed)
        elif is_array_call(expr, "norm1"):
            yield Term("kink", expr.operand, weight, is_summed)
        elif (operand := self._match_squared_norm(expr)) is not None:
            yield Term("square", operand, weight, is_summed)
        elif factors := _match_dot_product(expr):
            yield from self._iter_terms(mul(*factors), weight, is_summed)
        else:
            yield Term("identity", expr, weight, is_summed)


def _match_dot_product(expr: Expr) -> tuple[Expr, Expr] | None:
    """Return (a, b) if `expr` is the scalar aᵀb, else None."""
    match expr:
        case MatrixProduct(args=(MatrixTranspose(args=(left,)), right)) if not get_shape(expr):
            return left, right
    return None


def is_staircase(model: Model) -> bool:
    """Return whether the parameters reach the predictions only through sign() or step()."""
    if not (model.is_nonsmooth and model.predictions and model.penalty is None):
        return False
    differentiable: set[Expr] = set(model.parameters)

    def has_gradient(expr: Expr) -> bool:
        is_constant = is_call(expr, "sign") or is_call(expr, "step")
        return expr in differentiable or (not is_constant and any(map(has_gradient, expr.args)))

    for variable, formula in model.definitions.items():
        if has_gradient(formula):
            differentiable.add(variable)
    return not differentiable.intersection([*model.predictions, *find_variables(model.loss)])


def _get_natural_exponent(expr: Pow) -> int:
    """Return the exponent of `expr` if it is a positive integer, else 0."""
    is_integer = isinstance(expr.exp, NumberLiteral) and expr.exp.value.denominator == 1
    return max(int(expr.exp.value), 0) if is_integer else 0
