"""The mistake rules of a computation graph. Each replaces the formula of one move."""

from collections.abc import Iterator
from functools import lru_cache

from sympy import Add, Expr, Mul, Pow

from explainer.document import Text, format_text
from explainer.quantities.graph_nodes import find_move
from explainer.quantities.graph_values import Move
from explainer.quantities.registry import NODE_KINDS, QuantityId
from explainer.symbolic.arrays import is_array_call
from explainer.symbolic.computation_graph import ComputationGraph, GraphEdge
from explainer.symbolic.expressions import (
    TWO,
    Diff,
    Frac,
    Neg,
    Variable,
    add,
    mul,
    substitute_nodes,
)
from explainer.symbolic.functions import is_call
from explainer.tutor.mistakes.backward_rules import ACTIVATIONS, MAX_USE_COUNT
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
lazy from explainer.prepared_problem import PreparedProblem

_MAX_EVALUATED_NODES = 300  # searched moves × nodes, since each rule evaluates the whole graph

type _Variant = tuple[str, Text, Expr]  # mistake id, description, faulty formula


def list_graph_rules(prepared: PreparedProblem, quantity: QuantityId) -> tuple[MistakeRule, ...]:
    """Return the rules of the move of `quantity`, then those of earlier moves of its pass."""
    graph, move = find_move(prepared, quantity)
    node_count = len(graph.nodes)
    indices = range(node_count)[move.node_index :: 1 if move.is_backward else -1]
    return tuple(
        *list_move_rules(graph, Move(index, move.is_backward))
        for index in indices[: max(_MAX_EVALUATED_NODES // node_count, 1)]
    )


@lru_cache(maxsize=256)
def list_move_rules(graph: ComputationGraph, move: Move) -> tuple[MistakeRule, ...]:
    """Return the rules that replace the formula of `move`."""
    variable, formula, _ = graph.nodes[move.node_index]

    def make_rule(mistake: str, description: Text, faulty_formula: Expr) -> MistakeRule:
        return MistakeRule(
            mistake,
            description,
            (NODE_KINDS[move.is_backward],),
            lambda formula, owner: faulty_formula if owner == variable else formula,
            is_marking_only=True,
        )

    if move.is_backward:
        return tuple(make_rule(*variant) for variant in _iter_backward_variants(graph, variable))
    if formula is None:
        return ()
    if is_call(formula, *ACTIVATIONS) or is_array_call(formula, "softmax"):
        description = format_text("The activation function in {} was left out.", formula)
        return (make_rule("missed-activation", description, formula.args[1]),)
    if isinstance(formula, Add | Mul | Frac | Neg):
        description = format_text("{} has the wrong sign.", variable)
        return (make_rule("lost-minus", description, Neg(formula)),)
    return ()


def _iter_backward_variants(graph: ComputationGraph, variable: Variable) -> Iterator[_Variant]:
    edges = graph.edges[variable]
    terms = [edge.term for edge in edges]
    for index, edge in enumerate(edges[:MAX_USE_COUNT]):
        before, after = terms[:index], terms[index + 1 :]
        fields = {"variable": variable, "consumer": edge.consumer}
        if len(edges) > 1:
            template = "{variable} is used more than once, but the term from {consumer} is missing."
            yield "missed-path", format_text(template, **fields), add(*before, *after)
        if len(edges) > 2:
            template = "{variable} is used more than once, but only {consumer} was counted."
            yield "missed-path", format_text(template, **fields), edge.term
        for mistake, template, term in _iter_faulty_terms(graph, variable, edge):
            yield mistake, format_text(template, **fields), add(*before, term, *after)


def _iter_faulty_terms(
    graph: ComputationGraph, variable: Variable, edge: GraphEdge
) -> Iterator[tuple[str, str, Expr]]:
    """Yield a mistake id, a description template and the faulty term, for one use of `variable`."""
    consumer, term, local_derivative = edge
    operation, adjoint = graph.nodes[graph.indices[consumer]].formula, Diff(graph.root, consumer)
    assert operation is not None
    yield "lost-minus", "The term from {consumer} to {variable} has the wrong sign.", Neg(term)
    if isinstance(operation, Pow) and operation.exp == TWO:
        template = "{consumer} is a square, so its derivative by {variable} has a factor 2."
        yield "factor-of-two", template, Frac(term, TWO)
    if local_derivative is not None:
        template = (
            "The derivative of {consumer} by {variable} was not multiplied by the gradient from "
            "above."
        )
        yield "missed-chain-factor", template, local_derivative
    is_activation = is_call(operation, *ACTIVATIONS)
    if local_derivative is not None or is_activation:
        template = (
            "The gradient from above was not multiplied by the derivative of {consumer} by "
            "{variable}."
        )
        yield "missed-chain-factor", template, adjoint
    if is_activation and not is_call(operation, "relu") and operation.args[1] == variable:
        template = "The derivative of {consumer} by {variable} was applied twice."
        repeated_term = (
            substitute_nodes(term, {adjoint: term})
            if local_derivative is None
            else mul(term, local_derivative)
        )
        yield "extra-chain-factor", template, repeated_term
        for template, argument in {
            "The local derivative has the input {variable} where the output {consumer} belongs.": (
                variable
            ),
            "The local derivative was taken at the output {consumer}, not at {variable}.": (
                substitute_nodes(operation, {variable: consumer})
            ),
        }.items():
            faulty_term = substitute_nodes(term, {adjoint: adjoint, consumer: argument})
            yield "wrong-derivative-argument", template, faulty_term
