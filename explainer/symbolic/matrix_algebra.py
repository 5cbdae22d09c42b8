"""Simplification of array formulas. It extends `simplify` and preserves the shape of a formula."""

from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from sympy import Add, Expr, Mul

from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    Ones,
    get_shape,
    is_array_call,
    make_array_call,
)
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    add,
    find_variables,
    mul,
    rebuild_node,
    subtract,
)
from explainer.symbolic.simplify import Product, combine_like_terms


def transpose(expr: Expr) -> Expr:
    """Return the transpose of `expr`, using (Aᵀ)ᵀ = A and (AB)ᵀ = BᵀAᵀ."""
    if isinstance(expr, MatrixTranspose):
        return expr.args[0]
    shape = get_shape(expr)
    if not shape or (is_array_call(expr, "diag") and len(shape) == 2):
        return expr
    if isinstance(expr, MatrixProduct):
        return multiply_matrices(*map(transpose, reversed(expr.args)))
    return MatrixTranspose(expr)


def multiply_matrices(*factors: Expr) -> Expr:
    """Return the flattened matrix product of `factors`, with each scalar moved to the front."""
    scalars: list[Expr] = []
    arrays: list[Expr] = []
    pending_factors = list(reversed(factors))
    while pending_factors:
        factor = pending_factors.pop()
        if not get_shape(factor):
            scalars.append(factor)
        elif isinstance(factor, MatrixProduct):
            pending_factors += reversed(factor.args)
        else:
            arrays.append(factor)
            for start in reversed(range(len(arrays) - 1)):
                if not get_shape(inner_product := MatrixProduct(*arrays[start:])):
                    scalars.append(inner_product)
                    del arrays[start:]
                    break
    arrays = [array for array in arrays if not is_identity_matrix(array)] or arrays[:1]
    return mul(*scalars, *([MatrixProduct(*arrays)] if arrays[1:] else arrays))


def is_identity_matrix(expr: Expr) -> bool:
    """Return whether `expr` is diag(1)."""
    return is_array_call(expr, "diag") and isinstance(expr.operand, Ones)


def _is_all_ones(expr: Expr) -> bool:
    match expr:
        case MatrixTranspose(args=(operand,)):
            return _is_all_ones(operand)
        case MatrixProduct(args=(Ones(), MatrixTranspose(args=(Ones(),)))):
            return True
    return isinstance(expr, Ones)


class ArrayProduct(Product):
    """A `Product` whose factors may be arrays, which are multiplied entry by entry."""

    def multiply(self, expr: Expr, exponent: int) -> None:
        """Multiply this product in place by `expr` raised to `exponent`."""
        match expr:
            case Add():
                self._multiply_by_sum(expr, exponent)
            case MatrixTranspose(args=(operand,)):
                self._multiply_by_result(transpose(self._move_scalars(operand, exponent)), exponent)
            case MatrixProduct():
                factors = [self._move_scalars(factor, exponent) for factor in expr.args]
                self._multiply_by_result(multiply_matrices(*factors), exponent)
            case ArrayCall(function="sum" | "trace" | "diag") if get_shape(expr.operand):
                operand = self._move_scalars(expr.operand, exponent)
                self._insert_factor(make_array_call(expr.function, operand), exponent)
            case RowSum(args=(term, row_count)):
                product = decompose_product(term)
                constants = product.extract_scalars(should_keep_row_factors=True)
                self.multiply(constants.to_expression(), exponent)
                self._insert_factor(RowSum(product.to_expression(), row_count), exponent)
            case _:
                super().multiply(expr, exponent)

    def _multiply_by_result(self, expr: Expr, exponent: int) -> None:
        for factor in expr.args if isinstance(expr, Mul) else [expr]:
            self._insert_factor(factor, exponent)

    def _move_scalars(self, expr: Expr, exponent: int) -> Expr:
        """Multiply this product by the scalar factors of `expr`, and return its other factors."""
        product = decompose_product(expr)
        scalars = product.extract_scalars()
        if not get_shape(expr) or get_shape(array := product.to_expression()) != get_shape(expr):
            return expr
        self.multiply(scalars.to_expression(), exponent)
        return array

    def _multiply_by_sum(self, expr: Add, exponent: int) -> None:
        terms = combine_like_terms(_flatten_terms(expr))
        if len(terms) > 1 and all(any(map(get_shape, term.powers)) for term in terms):
            self._move_common_factor(terms, exponent)
        if len(terms) == 2 and terms[0].coefficient < 0 < terms[1].coefficient:
            terms.reverse()
        total = add(*(term.to_expression() for term in terms))
        if get_shape(total) != get_shape(expr):
            self._insert_factor(expr, exponent)
        elif len(terms) > 1:
            self._insert_factor(total, exponent)
        else:
            self.multiply(total, exponent)

    def _move_common_factor(self, terms: list[ArrayProduct], exponent: int) -> None:
        """If `terms` have the same scalar factor up to sign, move it into this product."""
        scalars = [replace(term).extract_scalars() for term in terms]
        first = replace(scalars[0], coefficient=abs(scalars[0].coefficient))
        if all(
            (abs(other.coefficient), other.powers) == (first.coefficient, first.powers)
            for other in scalars
        ):
            self.multiply(first.to_expression(), exponent)
            for term in terms:
                term.coefficient = term.extract_scalars().coefficient / first.coefficient

    def extract_scalars(self, should_keep_row_factors: bool = False) -> Product:
        """Remove the coefficient and the scalar factors, and return their product."""
        scalar_powers = {
            factor: exponent
            for factor, exponent in self.powers.items()
            if not get_shape(factor)
            and not (
                should_keep_row_factors
                and any(variable.is_per_row for variable in find_variables(factor))
            )
        }
        scalars = Product(self.coefficient, scalar_powers, self.is_decimal)
        self.coefficient, self.is_decimal = Fraction(1), False
        self.powers = {
            factor: exponent
            for factor, exponent in self.powers.items()
            if factor not in scalar_powers
        }
        return scalars

    def to_expression(self) -> Expr:
        """Return the product as an expression, with its scalar factors before its arrays."""
        arrays = replace(self)
        scalars = arrays.extract_scalars()
        if not arrays.powers:  # (2/m)·sum(r), like a sum over the rows
            arrays.powers = {
                factor: scalars.powers.pop(factor)
                for factor, exponent in list(scalars.powers.items())
                if exponent > 0 and isinstance(factor, ArrayCall | MatrixProduct)
            }
        if not arrays.powers or not scalars.coefficient:
            return scalars.to_expression()
        shapes = {get_shape(factor) for factor in arrays.powers if not _is_all_ones(factor)}
        factors = {
            factor: exponent
            for factor, exponent in arrays.powers.items()
            if not (_is_all_ones(factor) and get_shape(factor) in shapes)
        }
        numerator, denominator = (
            [
                Product(powers={factor: sign * exponent}).to_expression()
                for factor, exponent in factors.items()
                if sign * exponent > 0
            ]
            for sign in (1, -1)
        )
        array_factors = [Frac(mul(*numerator), mul(*denominator))] if denominator else numerator
        scale = replace(scalars, coefficient=abs(scalars.coefficient)).to_expression()
        scale_factors = scale.args if isinstance(scale, Mul) else [scale] * (scale != ONE)
        magnitude = mul(*scale_factors, *array_factors)
        return Neg(magnitude) if self.coefficient < 0 else magnitude


def decompose_product(expr: Expr) -> ArrayProduct:
    """Return `expr` as a coefficient and simplified factors."""
    product = ArrayProduct()
    product.multiply(expr, 1)
    return product


def _flatten_terms(expr: Expr, sign: int = 1) -> list[ArrayProduct]:
    if isinstance(expr, Add):
        return [*_flatten_terms(term, sign) for term in expr.args]
    if isinstance(expr, Neg):
        return _flatten_terms(expr.args[0], -sign)
    product = decompose_product(expr)
    product.coefficient *= sign
    return [product]


@lru_cache(maxsize=1024)
def simplify_array_expression(expr: Expr) -> Expr:
    """Return `expr` simplified, or unchanged if the simplified form would have another shape."""
    result = decompose_product(expr).to_expression()
    return result if get_shape(result) == get_shape(expr) else expr


def absorb_negation(expr: Expr) -> Expr:
    """Return `expr` with each term such as −Xᵀ(y − Xw) rewritten as Xᵀ(Xw − y)."""
    if isinstance(expr, Add):
        first, *other_terms = expr.args
        return add(absorb_negation(first), *other_terms)
    negation = _negate_difference(expr.args[0]) if isinstance(expr, Neg) else None
    return expr if negation is None else negation


def _negate_difference(expr: Expr) -> Expr | None:
    """Return −`expr`, written by reversing a factor a − b, or None if it has no such factor."""
    match expr:
        case Add(args=(left, Neg(args=(right,)))) if not isinstance(left, Neg | NumberLiteral):
            return subtract(right, left)
        case Mul() | MatrixProduct() | MatrixTranspose() | RowSum():
            for index, factor in enumerate(expr.args):
                if (negation := _negate_difference(factor)) is not None:
                    return rebuild_node(
                        expr, [*expr.args[:index], negation, *expr.args[index + 1 :]]
                    )
    return None
