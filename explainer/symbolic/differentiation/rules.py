"""The rules of differentiation. Each rewrites one derivative by a single step."""

from collections.abc import Callable
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

from sympy import Add, Expr, Mul, Pow, Tuple

from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ZERO,
    Diff,
    Frac,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
    add,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import FUNCTIONS, Call, make_base_log, make_call
from explainer.symbolic.simplify import simplify_expression

# Consecutive applications of these rules are merged into one step.
MINOR_RULES = {"constant", "identity", "sum", "constant-term", "constant-factor", "rows"}
_TERMS_PER_BLOCK = 40

DependencyPredicate = Callable[[Expr], bool]


class RuleApplication(NamedTuple):
    """The id of a differentiation rule and the expression that it produced."""

    rule: str
    result: Expr
    operands: tuple[Expr, ...] = ()  # the expressions that the rule's explanation refers to


def _apply_chain_rule(outer_derivative: Expr, inner: Expr, variable: Variable) -> Expr:
    """Return `outer_derivative`·∂inner/∂variable, omitting the second factor if it is 1."""
    if inner == variable:
        return outer_derivative
    factors = outer_derivative.args if isinstance(outer_derivative, Mul) else [outer_derivative]
    return mul(*factors, Diff(inner, variable))


def _apply_sum_rule(
    expr: Add, variable: Variable, is_dependent: DependencyPredicate
) -> RuleApplication:
    """Apply (u + v)′ = u′ + v′."""
    dependent_terms: list[Expr] = []
    constant_terms: list[Expr] = []
    for block, unsigned_terms in _split_into_blocks(expr):
        if not is_dependent(block):
            constant_terms += unsigned_terms
            continue
        for term, unsigned_term in zip(block.args, unsigned_terms, strict=True):
            if is_dependent(term):
                dependent_terms.append(term)
            else:
                constant_terms.append(unsigned_term)
    derivatives = [
        Neg(Diff(term.args[0], variable)) if isinstance(term, Neg) else Diff(term, variable)
        for term in dependent_terms
    ]
    rule = "sum" if len(dependent_terms) > 1 else "constant-term"
    return RuleApplication(rule, add(*derivatives), tuple(constant_terms))


@lru_cache(maxsize=256)
def _split_into_blocks(expr: Add) -> list[tuple[Tuple, list[Expr]]]:
    """Return each block of consecutive terms of `expr`, with those terms without their signs.

    One dependency test skips a constant block, so each partial of a long sum reads few terms.
    """
    return [
        (Tuple(*terms), [term.args[0] if isinstance(term, Neg) else term for term in terms])
        for terms in batched(expr.args, _TERMS_PER_BLOCK, strict=False)
    ]


def _apply_product_rule(
    expr: Mul, variable: Variable, is_dependent: DependencyPredicate
) -> RuleApplication:
    """Apply (cu)′ = cu′ or (uv)′ = u′v + uv′."""
    dependent_factors = [factor for factor in expr.args if is_dependent(factor)]
    if constant_factors := [factor for factor in expr.args if not is_dependent(factor)]:
        return RuleApplication(
            "constant-factor",
            mul(*constant_factors, Diff(mul(*dependent_factors), variable)),
            (mul(*constant_factors),),
        )
    u, v = dependent_factors[0], mul(*dependent_factors[1:])
    return RuleApplication(
        "product", add(mul(v, Diff(u, variable)), mul(u, Diff(v, variable))), (u, v)
    )


def _apply_quotient_rule(
    expr: Frac, variable: Variable, is_dependent: DependencyPredicate
) -> RuleApplication:
    """Apply (u/v)′ = (u′v − uv′)/v², or its special case for a constant u or v."""
    u, v = expr.args
    if not is_dependent(v):
        return RuleApplication(
            "constant-factor", mul(Frac(ONE, v), Diff(u, variable)), (Frac(ONE, v),)
        )
    if not is_dependent(u):
        return RuleApplication(
            "reciprocal", _apply_chain_rule(Neg(Frac(u, power(v, TWO))), v, variable), (u, v)
        )
    numerator = subtract(mul(v, Diff(u, variable)), mul(u, Diff(v, variable)))
    return RuleApplication("quotient", Frac(numerator, power(v, TWO)), (u, v))


def _apply_power_rule(
    expr: Pow, variable: Variable, is_dependent: DependencyPredicate
) -> RuleApplication:
    """Apply (uⁿ)′ = n·uⁿ⁻¹·u′, (aᵘ)′ = aᵘ·log a·u′ or (uᵛ)′ = uᵛ·(v·log u)′."""
    u, n = expr.args
    if not is_dependent(n):
        reduced_exponent = simplify_expression(subtract(n, ONE))
        if isinstance(n, NumberLiteral) and n.value == 0:
            return RuleApplication("constant", ZERO, (expr,))
        outer_derivative = (
            n
            if reduced_exponent == ZERO
            else mul(n, u if reduced_exponent == ONE else power(u, reduced_exponent))
        )
        return RuleApplication(
            "power" if u == variable else "chain",
            _apply_chain_rule(outer_derivative, u, variable),
            (u, n, reduced_exponent),
        )
    if not is_dependent(u):
        return RuleApplication(
            "exponential", _apply_chain_rule(mul(expr, make_base_log(u)), n, variable), (u, n)
        )
    return RuleApplication(
        "general-power", mul(expr, Diff(mul(n, make_call("log", u)), variable)), (u, n)
    )


def _apply_function_rule(
    expr: Call, variable: Variable, is_dependent: DependencyPredicate
) -> RuleApplication:
    """Apply f(u)′ = f′(u)·u′."""
    derivatives = zip(
        FUNCTIONS[expr.function].differentiate(*expr.operands), expr.operands, strict=True
    )
    terms = [
        _apply_chain_rule(derivative, u, variable)
        for derivative, u in derivatives
        if is_dependent(u)
    ]
    return RuleApplication(
        "function" if expr.operands == (variable,) else "chain", add(*terms), (expr,)
    )


def apply_next_rule(derivative: Diff, is_dependent: DependencyPredicate) -> RuleApplication | None:
    """Return the application of the matching rule, or None if a definition must be inlined."""
    expr, variable = derivative.args
    if expr == variable:
        return RuleApplication("identity", ONE)
    if not is_dependent(expr):
        return RuleApplication("constant", ZERO, (expr,))
    match expr:
        case Neg():
            return RuleApplication(
                "constant-factor", Neg(Diff(expr.args[0], variable)), (Neg(ONE),)
            )
        case RowSum():
            return RuleApplication("rows", RowSum(Diff(expr.args[0], variable), expr.args[1]))
        case Add():
            return _apply_sum_rule(expr, variable, is_dependent)
        case Mul():
            return _apply_product_rule(expr, variable, is_dependent)
        case Frac():
            return _apply_quotient_rule(expr, variable, is_dependent)
        case Pow():
            return _apply_power_rule(expr, variable, is_dependent)
        case Call():
            return _apply_function_rule(expr, variable, is_dependent)
    return None
