"""Simplification that preserves the order of terms and factors and does not expand brackets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, Pow

from explainer.document import Role
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Diff,
    Frac,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
    add,
    find_variables,
    iter_subexpressions,
    mul,
    power,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.sympy_conversion import from_sympy, to_sympy

_MAX_EXPANDED_NODES = 40  # expanding a larger sum does not make it more readable


def count_nodes(expr: Expr) -> int:
    """Return the number of nodes in the tree of `expr`."""
    return len([*iter_subexpressions(expr)])


@dataclass
class Product:
    """A term decomposed into a rational coefficient and factors with integer exponents."""

    coefficient: Fraction = Fraction(1)
    powers: dict[Expr, int] = field(default_factory=dict)
    is_decimal: bool = False  # the coefficient was typed with a decimal point

    @classmethod
    def from_expression(cls, expr: Expr) -> Product:
        """Return the decomposition of `expr`."""
        product = cls()
        product.multiply(expr, 1)
        return product

    def multiply(self, expr: Expr, exponent: int) -> None:
        """Multiply this product in place by `expr` raised to `exponent`."""
        match expr:
            case NumberLiteral() if expr.value or exponent > 0:
                self.coefficient *= expr.value**exponent
                self.is_decimal |= not expr.text.isdigit()
            case Neg():
                self.coefficient *= -1
                self.multiply(expr.args[0], exponent)
            case Mul():
                for factor in expr.args:
                    self.multiply(factor, exponent)
            case Frac():
                self.multiply(expr.args[0], exponent)
                self.multiply(expr.args[1], -exponent)
            case Pow() if isinstance(expr.exp, NumberLiteral) and expr.exp.text.isdigit():
                self._insert_factor(expr.base, exponent * int(expr.exp.text))
            case RowSum():
                term = Product.from_expression(expr.args[0])
                if term.coefficient or exponent > 0:
                    self.coefficient *= term.coefficient**exponent
                self.is_decimal |= term.is_decimal
                term.coefficient = Fraction(bool(term.coefficient))
                self._insert_factor(RowSum(term.to_expression(), expr.args[1]), exponent)
            case Add():
                simplified_sum = _simplify_sum(expr)
                if isinstance(simplified_sum, Add):
                    self._insert_factor(simplified_sum, exponent)
                else:
                    self.multiply(simplified_sum, exponent)
            case _:
                self._insert_factor(expr, exponent)

    def _insert_factor(self, factor: Expr, exponent: int) -> None:
        self.powers[factor] = self.powers.get(factor, 0) + exponent
        if not self.powers[factor]:
            del self.powers[factor]

    def to_expression(self) -> Expr:
        """Return the product as an expression, with negative exponents in a denominator."""
        if not self.coefficient:
            return ZERO
        factors = list(self.powers)
        if not any(
            variable.is_per_row for factor in factors for variable in find_variables(factor)
        ):
            factors.sort(key=lambda factor: not isinstance(factor, Variable))  # 12x(x² − y)
        numerator_factors, denominator_factors = self._split_coefficient()
        trailing_factors = []
        for factor in factors:
            exponent = self.powers[factor]
            factor_power = (
                factor if abs(exponent) == 1 else power(factor, NumberLiteral(abs(exponent)))
            )
            if exponent > 0 and isinstance(factor, RowSum | Diff):
                trailing_factors.append(factor_power)
            else:
                (numerator_factors if exponent > 0 else denominator_factors).append(factor_power)
        denominator_factors.sort(key=lambda factor: not factor.is_Atom)
        if not denominator_factors:
            magnitude = mul(*numerator_factors, *trailing_factors)
        else:
            if _is_penalty_term(numerator_factors, denominator_factors):
                trailing_factors.insert(0, numerator_factors.pop())
            fraction = Frac(mul(*numerator_factors), mul(*denominator_factors))
            magnitude = mul(fraction, *trailing_factors)
        return Neg(magnitude) if self.coefficient < 0 else magnitude

    def _split_coefficient(self) -> tuple[list[Expr], list[Expr]]:
        """Return the coefficient's unsigned numerator and denominator literals, omitting 1."""
        magnitude = abs(self.coefficient)
        numerator, denominator = magnitude.as_integer_ratio()
        if self.is_decimal:
            text = str(Decimal(numerator) / denominator).lower().replace("+", "")
            if Fraction(text) == magnitude:
                return [NumberLiteral(text)] * (magnitude != 1), []
        return (
            [NumberLiteral(numerator)] * (numerator != 1),
            [NumberLiteral(denominator)] * (denominator != 1),
        )


def _is_penalty_term(numerator_factors: list[Expr], denominator_factors: list[Expr]) -> bool:
    """Return whether the factors have the form λθ/m, which is printed as (λ/m)·θ."""
    roles = [getattr(factor, "role", None) for factor in (*numerator_factors, *denominator_factors)]
    return len(numerator_factors) == 2 and roles == [Role.PLAIN, Role.PARAMETER, Role.PLAIN]


def _flatten_terms(expr: Expr, sign: int = 1) -> list[Product]:
    if isinstance(expr, Add):
        return [*_flatten_terms(arg, sign) for arg in expr.args]
    product = Product.from_expression(expr)
    product.coefficient *= sign
    first_factor = next(iter(product.powers), None)
    if (
        isinstance(first_factor, Add)
        and product.powers == {first_factor: 1}
        and abs(product.coefficient) == 1
    ):
        return _flatten_terms(first_factor, int(product.coefficient))
    return [product]


def combine_like_terms[P: Product](terms: Iterable[P]) -> list[P]:
    """Return the nonzero sums of the `terms` that differ only in their coefficients."""
    like_terms: dict[frozenset[tuple[Expr, int]], P] = {}
    for term in terms:
        combined_term = like_terms.setdefault(frozenset(term.powers.items()), term)
        if combined_term is not term:
            combined_term.coefficient += term.coefficient
            combined_term.is_decimal |= term.is_decimal
    return [term for term in like_terms.values() if term.coefficient]


@lru_cache(maxsize=1024)
def _simplify_sum(expr: Add) -> Expr:
    return add(*(term.to_expression() for term in combine_like_terms(_flatten_terms(expr))))


@lru_cache(maxsize=1024)
def simplify_expression(expr: Expr) -> Expr:
    """Return `expr` with constants folded, like terms combined and equal factors cancelled."""
    return Product.from_expression(expr).to_expression()


def _clear_term_denominators(term: Expr) -> Expr | None:
    product = Product.from_expression(term)
    for sum_factor in [
        factor
        for factor, exponent in product.powers.items()
        if isinstance(factor, Add) and exponent == 1
    ]:
        summands = _flatten_terms(sum_factor)
        denominator_factors = {
            factor
            for summand in summands
            for factor, exponent in summand.powers.items()
            if exponent < 0
        }
        if denominator_factors and all(
            product.powers.get(factor) == 1 for factor in denominator_factors
        ):
            multipliers = [factor for factor in product.powers if factor in denominator_factors]
            cleared_sum = add(
                *(
                    simplify_expression(mul(summand.to_expression(), *multipliers))
                    for summand in summands
                )
            )
            product.powers = {
                cleared_sum if factor == sum_factor else factor: exponent
                for factor, exponent in product.powers.items()
                if factor not in denominator_factors
            }
            return product.to_expression()
    return None


def clear_denominators(expr: Expr) -> Expr:
    """Return `expr` with each product such as (a/u − b/v)·u·v rewritten as av − bu."""
    return rewrite_nodes(
        expr, lambda node: _clear_term_denominators(node) if isinstance(node, Mul) else None
    )


def _expand_sum(expr: Expr) -> Expr | None:
    if isinstance(expr, Call | Diff | Pow):
        return expr
    if not isinstance(expr, Add) or count_nodes(expr) > _MAX_EXPANDED_NODES:
        return None
    opaque_nodes = (
        node for node in iter_subexpressions(expr) if isinstance(node, Call | Diff | Pow | RowSum)
    )
    placeholders = {
        node: Variable(f"#{index}") for index, node in enumerate(dict.fromkeys(opaque_nodes))
    }
    if not any(
        isinstance(node, Add)
        for term in substitute_nodes(expr, placeholders).args
        for node in iter_subexpressions(term)
    ):
        return None
    expanded = sympy.expand(to_sympy(substitute_nodes(expr, placeholders)))
    if expanded.has(sympy.zoo, sympy.nan):
        return expr
    result = substitute_nodes(
        from_sympy(expanded), {variable: node for node, variable in placeholders.items()}
    )
    return result if 2 * count_nodes(result) <= count_nodes(expr) else None


def expand_sums(expr: Expr) -> Expr:
    """Return `expr` with each sum expanded whose node count is at least halved by that."""
    return rewrite_nodes(expr, _expand_sum)


def distribute_negation(expr: Expr) -> Expr:
    """Return `expr` with each term such as −(y − ŷ)·x rewritten as (ŷ − y)·x."""
    if not isinstance(expr, Neg):
        return add(*map(distribute_negation, expr.args)) if isinstance(expr, Add) else expr
    for node in iter_subexpressions(expr):
        if isinstance(node, Add) and [isinstance(term, Neg) for term in node.args] == [False, True]:
            reversed_difference = add(node.args[1].args[0], Neg(node.args[0]))
            result = simplify_expression(substitute_nodes(expr, {node: Neg(reversed_difference)}))
            return expr if isinstance(result, Neg) else result
    return expr


def _factor_sum(term: Expr, factor: Expr) -> Expr | None:
    if not isinstance(term, Add) or any(
        isinstance(node, RowSum) for node in iter_subexpressions(term)
    ):
        return None
    is_repeated = sum(node == factor for node in iter_subexpressions(term)) > 1
    if is_repeated and simplify_expression(substitute_nodes(term, {factor: ZERO})) == ZERO:
        return mul(simplify_expression(substitute_nodes(term, {factor: ONE})), factor)
    return None


def extract_factor(expr: Expr, factor: Expr) -> Expr:
    """Return `expr` with a·d + b·d rewritten as (a + b)·d. It must be linear in `factor`, d."""
    return rewrite_nodes(expr, lambda node: _factor_sum(node, factor))
