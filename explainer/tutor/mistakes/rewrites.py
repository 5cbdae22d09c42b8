"""Rewrites of formulas that several kinds of mistake rule share."""

from collections.abc import Callable

from sympy import Expr, Mul

from explainer.symbolic.expressions import (
    Variable,
    add,
    mul,
    rewrite_nodes,
    substitute_nodes,
)

MAX_SINGLE_VARIANTS = 6  # variables or chain-rule factors that get a rule of their own
FormulaRewrite = Callable[[Expr, Variable], Expr]


def make_substitution(replacements: dict[Expr, Expr]) -> FormulaRewrite:
    """Return a rewrite that applies `replacements` to the formula of any owner."""
    return lambda formula, _: substitute_nodes(formula, replacements)


def remove_operands(
    formula: Expr, should_remove: Callable[[Expr], bool], node_type: type[Expr] = Mul
) -> Expr:
    """Return `formula` without the operands of `node_type` nodes that satisfy `should_remove`."""

    def filter_operands(node: Expr) -> Expr | None:
        if not isinstance(node, node_type):
            return None
        operands = [
            rewrite_nodes(arg, filter_operands) for arg in node.args if not should_remove(arg)
        ]
        return (mul if node_type is Mul else add)(*operands or node.args)

    return rewrite_nodes(formula, filter_operands)
