"""The equation of each forward and backward move in a computation graph."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import EquationLine, Role, Style, Text, format_inline_list, format_text
from explainer.printing.inline import format_inline
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.graph_values import GraphValues, Move
from explainer.reports.formatting import format_number_or_array
from explainer.symbolic.expressions import (
    ONE,
    Diff,
    Variable,
    find_outermost,
    substitute_nodes,
)

_MAX_SUBSTITUTED_ENTRIES = 16  # with more entries in all, array operands stay symbols
_MAX_NAMED_USES = 4


def build_move_line(values: GraphValues, move: Move, style: Style) -> EquationLine:
    """Return the equation of `move`."""
    build_line = _build_backward_line if move.is_backward else _build_forward_line
    return build_line(values, move.node_index, style)


def _build_forward_line(values: GraphValues, index: int, style: Style) -> EquationLine:
    """Return `variable = formula = numbers = value` for node `index`."""
    variable, move = values.graph.nodes[index].variable, Move(index, False)
    formula, value = values.formulas[move], values.results[move]
    if formula is None:
        return EquationLine(variable, (format_number_or_array(value, variable.role, style),))
    return _build_line(variable, formula, value, variable.role, values.values, style)


def _build_backward_line(values: GraphValues, index: int, style: Style) -> EquationLine:
    """Return the gradient of node `index`: gradient from above × local derivative, for each use."""
    graph = values.graph
    variable = graph.nodes[index].variable
    left, edges = Diff(graph.root, variable), graph.edges[variable]
    if not edges:
        return EquationLine(left, (ONE,), ("the backward pass starts here",))
    move = Move(index, True)
    adjoints = {Diff(graph.root, edge.consumer): values.gradients[edge.consumer] for edge in edges}
    explanation: Text = ()
    if len(edges) > 1:
        consumers = list(dict.fromkeys(edge.consumer for edge in edges))
        explanation = format_text(
            "{variable} is used {count}, in {consumers}, so the terms add"
            if len(consumers) <= _MAX_NAMED_USES
            else "{variable} is used {count}, so the terms add",
            variable=variable,
            count="twice" if len(edges) == 2 else f"{len(edges):,} times",
            consumers=format_inline_list(consumers),
        )
    elif (consumer_formula := graph.nodes[graph.indices[edges[0].consumer]].formula) is not None:
        explanation = format_text(
            "from {consumer} = {formula}"
            if len(graph.nodes[graph.indices[edges[0].consumer]].inputs) <= _MAX_NAMED_USES
            else "from {consumer}",
            consumer=edges[0].consumer,
            formula=consumer_formula,
        )
    formula, gradient, scope = values.formulas[move], values.results[move], values.values | adjoints
    return _build_line(left, formula, gradient, Role.GRADIENT, scope, style, explanation)


def _make_display_value(value: Any, role: Role) -> DisplayValue:
    return DisplayValue(value if isinstance(value, Fraction) else float(value), role)


def _build_line(
    left: Expr,
    formula: Expr,
    result: Any,
    role: Role,
    scope: Mapping[Any, Any],
    style: Style,
    explanation: Text = (),
) -> EquationLine:
    sides: tuple[Expr, ...]
    operands = find_outermost(formula, scope.get)
    roles = {node: node.role if isinstance(node, Variable) else Role.GRADIENT for node in operands}
    if not any(map(np.ndim, (result, *operands.values()))):
        numbers = {
            node: _make_display_value(value, roles[node]) for node, value in operands.items()
        }
        equation = substitute_values(formula, numbers, style, _make_display_value(result, role))
        sides = (formula, *equation.sides) if operands else equation.sides
        is_repeated = len(sides) > 2 and format_inline(sides[1]) == format_inline(sides[2])  # −(1)
        return EquationLine(left, sides[::2] if is_repeated else sides, explanation)
    sides = (formula, format_number_or_array(result, role, style))
    is_small = sum(map(np.size, operands.values())) <= _MAX_SUBSTITUTED_ENTRIES
    if is_small and formula not in operands:
        matrices = {
            node: format_number_or_array(operands[node], roles[node], style) for node in operands
        }
        sides = (formula, substitute_nodes(formula, matrices), sides[1])
    return EquationLine(left, sides, explanation)
