"""Traversals of definitions, which are mappings from variable to formula in evaluation order."""

from collections.abc import Iterable, Mapping
from functools import cache

from sympy import Expr

from explainer.symbolic.expressions import Variable, find_variables, rewrite_nodes


def find_dependencies(
    definitions: Mapping[Variable, Expr], roots: Iterable[Variable]
) -> dict[Variable, None]:
    """Return `roots` and the variables that they read through `definitions`, as an ordered set."""
    variables = dict.fromkeys(roots)
    for variable, formula in reversed([*definitions.items()]):
        if variable in variables:
            variables |= dict.fromkeys(find_variables(formula))
    return variables


def select_definitions(
    definitions: Mapping[Variable, Expr], roots: Iterable[Variable]
) -> dict[Variable, Expr]:
    """Return the `definitions` that are needed to evaluate `roots`."""
    required_variables = find_dependencies(definitions, roots)
    return {
        variable: formula
        for variable, formula in definitions.items()
        if variable in required_variables
    }


def find_consumers(
    definitions: Mapping[Variable, Expr], root: Variable
) -> dict[Variable, list[Variable]]:
    """Return, for each variable that `root` depends on, the definitions that read it."""
    consumers: dict[Variable, list[Variable]] = {}
    for consumer, formula in select_definitions(definitions, [root]).items():
        for variable in find_variables(formula):
            consumers.setdefault(variable, []).append(consumer)
    return consumers


def expand_definitions(formula: Expr, definitions: Mapping[Variable, Expr]) -> Expr:
    """Return `formula` with `definitions` substituted recursively."""

    @cache
    def expand_node(node: Expr) -> Expr | None:
        return rewrite_nodes(definitions[node], expand_node) if node in definitions else None

    return rewrite_nodes(formula, expand_node)
