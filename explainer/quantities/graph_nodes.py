"""The values and gradients of a computation graph's nodes, as quantities of the kinds "node" and
"node-gradient". Their slot is `FOLDED_SLOT` in the folded graph."""

from dataclasses import dataclass
from typing import Any

from sympy import Expr

from explainer.errors import InputError
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.graph_values import GraphValues, Move, PassOverrides, build_graph
from explainer.quantities.overrides import Overrides
from explainer.quantities.registry import (
    NODE_KINDS,
    QuantityId,
    get_quantity_registry,
    split_entry_name,
)
from explainer.symbolic.computation_graph import ComputationGraph
from explainer.symbolic.expressions import Diff, Variable, find_outermost

FOLDED_SLOT = "folded"


def find_move(prepared: PreparedProblem, quantity: QuantityId) -> tuple[ComputationGraph, Move]:
    """Return the graph of the node `quantity`, and the move that computes it or its array."""
    graph = build_graph(prepared, quantity.slot == FOLDED_SLOT)
    index = graph.indices_by_name[split_entry_name(quantity.name)[0]]
    return graph, Move(index, quantity.kind == "node-gradient")


def get_node_symbol(graph: ComputationGraph, move: Move) -> Expr:
    """Return the variable of the node of `move`, or the derivative of the root by it."""
    variable = graph.nodes[move.node_index].variable
    return Diff(graph.root, variable) if move.is_backward else variable


def get_node_shape(prepared: PreparedProblem, quantity: QuantityId) -> tuple[int, ...]:
    """Return the shape of the node of `quantity`. An axis over the rows has length 1."""
    graph, move = find_move(prepared, quantity)
    shape = graph.nodes[move.node_index].variable.shape
    return tuple(1 if isinstance(size, str) else size for size in shape)


def build_node_quantity(
    graph: ComputationGraph, move: Move, row: int | None, step: int | None
) -> QuantityId:
    """Return the quantity that `move` computes."""
    name = graph.nodes[move.node_index].variable.name
    kind = NODE_KINDS[move.is_backward]
    return QuantityId(kind, name, row, step, FOLDED_SLOT * graph.is_folded)


def list_operand_quantities(values: GraphValues, move: Move) -> list[QuantityId]:
    """Return the values and gradients that the formula of `move` reads, in reading order."""
    graph = values.graph

    def find_operand(expr: Expr) -> Move | None:
        index = graph.indices.get(expr.args[1] if isinstance(expr, Diff) else expr)
        return None if index is None else Move(index, isinstance(expr, Diff))

    formula = values.formulas[move]
    operands = () if formula is None else find_outermost(formula, find_operand).values()
    return [build_node_quantity(graph, operand, values.row, values.step) for operand in operands]


def find_input_quantity(prepared: PreparedProblem, quantity: QuantityId) -> QuantityId | None:
    """Return the parameter, constant or data that the node `quantity` holds, or None."""
    graph, move = find_move(prepared, quantity)
    node, registry = graph.nodes[move.node_index], get_quantity_registry(prepared)
    if move.is_backward or node.formula is not None:
        return None
    for expr in registry.keys_by_expr:
        if isinstance(expr, Variable) and expr.name == node.variable.name:
            return registry.get_quantity(expr, quantity.row, quantity.step)
    return None


def to_node_quantity(prepared: PreparedProblem, quantity: QuantityId) -> QuantityId | None:
    """Return the node quantity that equals `quantity`, or None if there is none."""
    if quantity.kind in NODE_KINDS:
        return quantity
    registry, kind, name = get_quantity_registry(prepared), quantity.kind, quantity.name
    is_objective = prepared.train is None
    kinds = ("cost", "gradient") if is_objective else ("prediction",)
    if kind not in ("value", "adjoint", *kinds) or (quantity.row is None) != is_objective:
        return None
    if prepared.model.has_arrays or (is_objective and prepared.model.penalty is not None):
        return None
    try:
        graph = build_graph(prepared)
    except InputError:
        return None
    if kind in ("cost", "prediction"):
        name = (graph.root if kind == "cost" else registry.predictions[name]).name
    if name not in graph.indices_by_name:
        return None
    return quantity._replace(kind=NODE_KINDS[kind in ("adjoint", "gradient")], name=name)


@dataclass(frozen=True)
class NodeOverrides(PassOverrides):
    """Applies a step's `overrides` to the nodes of `graph` in `row`."""

    overrides: Overrides
    graph: ComputationGraph
    row: int | None
    step: int | None

    def rewrite_formula(self, move: Move, formula: Expr) -> Expr:
        variable = self.graph.nodes[move.node_index].variable
        return self.overrides.formulas.apply_mistakes(
            NODE_KINDS[move.is_backward], formula, variable
        )

    def get_operand(self, move: Move, value: Any) -> Any:
        quantity = build_node_quantity(self.graph, move, self.row, self.step)
        return self.overrides.get_operand(
            quantity, "gradient" if move.is_backward else "row", value
        )


def build_node_overrides(
    overrides: Overrides, graph: ComputationGraph, row: int | None, step: int | None
) -> NodeOverrides:
    """Return `overrides` for `graph`, where a value typed under any name applies to its node."""
    prepared = overrides.formulas.prepared
    typed_values = {
        to_node_quantity(prepared, quantity) or quantity: value
        for quantity, value in overrides.values.items()
    }
    return NodeOverrides(overrides._replace(values=typed_values), graph, row, step)
