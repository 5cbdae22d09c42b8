"""Symbolic differentiation without recorded steps, optionally omitting a chain-rule factor."""

from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple

from sympy import Expr, Mul, Pow

from explainer.symbolic.differentiation.rules import apply_next_rule
from explainer.symbolic.expressions import (
    ONE,
    Diff,
    Variable,
    find_variables,
    iter_subexpressions,
    mul,
    rewrite_nodes,
)
from explainer.symbolic.functions import Call

Definitions = Mapping[Variable, Expr]


class OmittedFactor(NamedTuple):
    """A chain-rule factor to omit at each of `subexpressions`.

    With `kind` "total", their whole derivative is replaced by 1. With "local", only their local
    derivative is.
    """

    kind: Literal["total", "local"]
    subexpressions: tuple[Expr, ...]


def compute_derivative(
    formula: Expr,
    variable: Variable,
    definitions: Definitions,
    omitted: OmittedFactor | None = None,
) -> Expr:
    """Return ∂`formula`/∂`variable` through `definitions`, unsimplified and without `omitted`."""

    @cache
    def is_dependent(node: Expr) -> bool:
        variables = find_variables(node)
        return variable in variables or any(
            is_dependent(definitions[other]) for other in variables if other in definitions
        )

    @cache
    def evaluate_node(node: Expr) -> Expr | None:
        if not isinstance(node, Diff):
            return None
        operand = node.args[0]
        if operand == variable:
            return ONE
        if omitted and operand in omitted.subexpressions and is_dependent(operand):
            if omitted.kind == "total":
                return ONE
            dependent_args = [
                arg
                for arg in (operand.operands if isinstance(operand, Call) else operand.args)
                if is_dependent(arg)
            ]
            return evaluate_node(Diff(mul(*dependent_args), variable))
        application = apply_next_rule(node, is_dependent)
        return rewrite_nodes(
            application.result if application else Diff(definitions[operand], variable),
            evaluate_node,
        )

    return rewrite_nodes(Diff(formula, variable), evaluate_node)


def evaluate_derivatives(formula: Expr, definitions: Definitions) -> Expr:
    """Return `formula` with each Diff node evaluated."""

    def evaluate_node(node: Expr) -> Expr | None:
        if not isinstance(node, Diff):
            return None
        return compute_derivative(
            rewrite_nodes(node.args[0], evaluate_node), node.args[1], definitions
        )

    return rewrite_nodes(formula, evaluate_node)


def find_inner_expressions(formula: Expr) -> list[Expr]:
    """Return the non-atomic function operands and power bases of `formula`."""
    operands = (
        operand
        for node in iter_subexpressions(formula)
        if isinstance(node, Call | Pow)
        for operand in (node.operands if isinstance(node, Call) else node.args[:1])
    )
    return list(dict.fromkeys(operand for operand in operands if not operand.is_Atom))


def find_weighted_products(formula: Expr, definitions: Definitions) -> tuple[Expr, ...]:
    """Return the products in `formula` that have a variable of `definitions` as a factor."""
    products = (node for node in iter_subexpressions(formula) if isinstance(node, Mul))
    return tuple(node for node in products if any(factor in definitions for factor in node.args))
