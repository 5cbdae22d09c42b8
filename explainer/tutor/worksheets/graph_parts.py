"""The parts of kind `graph`: a computation graph with blanks, its forward and its backward pass."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
from sympy import Tuple

from explainer.document import (
    AnswerSpace,
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Style,
    format_inline_list,
    format_text,
)
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.graph_nodes import build_node_quantity, get_node_symbol
from explainer.quantities.graph_values import GraphValues, Move
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.registry import QuantityId
from explainer.quantities.row_sums import is_finite
from explainer.reports.graph.diagram import build_graph_diagram, list_moves
from explainer.reports.graph.report import GraphReport
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.computation_graph import select_root
from explainer.symbolic.expressions import EquationList
from explainer.tutor.mistakes.graph_rules import list_move_rules
from explainer.tutor.mistakes.search import WrongValue, is_different
from explainer.tutor.mistakes.simulated_run import SimulatedRun
from explainer.tutor.worksheets.step_parts import make_step_formatter
from explainer.tutor.worksheets.variant import Part, QuizContent

MAX_SHEET_NODES = 24
_MAX_ANSWER_LINES = 7
# Each uses a value twice: an input, or a result that has a name.
_OBJECTIVES = (
    "(x + y)*(y - z)",
    "(x*y + z)*x",
    "(x - y)*z + x*y",
    "(x*y - z)^2 + {k}*x",
    "q = x + y; J = q*z + q^2",
    "q = x*y; J = (q + z)*(q - {k})",
    "q = x - y; J = q*(q*z + {k})",
    "(x + y)*max(y, z)",
    "relu(x*y + z)*y",
    "x^2*y + (y - z)*{k}",
)
_INPUT_VALUES = (-4, -3, -2, 2, 3, 4, 5)


def generate_graph_problem(rng: Random) -> dict[str, Any]:
    """Return a small objective in x, y and z, at distinct small integers."""
    objective = rng.choice(_OBJECTIVES).format(k=rng.randint(2, 5))
    start = dict(zip("xyz", rng.sample(_INPUT_VALUES, 3), strict=True))
    return {"objective": objective, "start": start, "steps": 0}


def _evaluate_graph(result: TrainingResult) -> GraphValues:
    return GraphReport(result.prepared, result.prepared.initial_parameters).displayed_values


def has_sheet_graph(result: TrainingResult) -> bool:
    """Return whether `result` has a graph of at most `MAX_SHEET_NODES` nodes, perhaps folded."""
    try:
        return len(_evaluate_graph(result).graph.nodes) <= MAX_SHEET_NODES
    except InputError:
        return False


def iter_blank_graph_blocks(result: TrainingResult, style: Style) -> Iterator[Block]:
    """Yield the values of the inputs, and the diagram with a blank for every other number."""
    values, formatter = _evaluate_graph(result), make_step_formatter(result, 0, style)
    graph = values.graph
    template = (
        "This is the graph of {root}, with these inputs."
        if values.row is None
        else "This is the graph of one row's loss {root} = {loss}, with these inputs."
    )
    loss = strip_row_index(select_root(result.prepared.model)[1])
    yield Paragraph(format_text(template, root=graph.root, loss=loss))
    inputs = (
        Tuple(
            node.variable,
            formatter.format_value(build_node_quantity(graph, Move(index, False), values.row, 0)),
        )
        for index, node in enumerate(graph.nodes[: graph.input_count])
    )
    yield Equations((EquationLine(None, (EquationList(*inputs),)),))
    if any(variable.shape for variable in graph.indices):
        yield Paragraph(("For an array, write its shape in the box, and its entries below.",))
    yield build_graph_diagram(values, style, "blank")


def iter_graph_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    """Yield the part that asks for each value, and the part that asks for each gradient."""
    values, formatter = _evaluate_graph(result), make_step_formatter(result, 0, style)
    graph = values.graph
    for is_backward, template, instructions in (
        (False, "Forward pass: find {}.", "Write each value in the box above its line."),
        (True, "Backward pass: find {}.", "Write each gradient in the box below its line."),
    ):
        moves = [move for move in list_moves(graph) if move.is_backward == is_backward]
        symbols = [get_node_symbol(graph, move) for move in moves]
        quantities = tuple(build_node_quantity(graph, move, values.row, 0) for move in moves)
        prompt = format_text(template, format_inline_list(symbols))
        diagrams = [build_graph_diagram(values, style)] if is_backward else []
        yield Part(
            format_text("{} {}", prompt, instructions),
            (AnswerSpace(min(len(moves), _MAX_ANSWER_LINES)),),
            (*diagrams, Equations(tuple(map(formatter.build_line, quantities)))),
            quantities,
            tuple(
                ((symbol,), formatter.format_value(quantity))
                for symbol, quantity in zip(symbols, quantities, strict=True)
            ),
            quiz=QuizContent(quantities=quantities, prompt=prompt),
        )


def iter_wrong_node_values(
    result: TrainingResult, quantities: Sequence[QuantityId]
) -> Iterator[WrongValue]:
    """Yield the wrong values that one mistake in the move of each of `quantities` gives."""
    evaluator = get_step_evaluator(result, 0, Style())
    for quantity in quantities:
        values, move = evaluator.evaluate_node(quantity)
        variable = values.graph.nodes[move.node_index].variable
        for mistake_rule in list_move_rules(values.graph, move):
            value = values.evaluate_move(
                move, mistake_rule.rewrite(values.formulas[move], variable)
            )
            if is_finite(value) and is_different(value, values.results[move]):
                simulation = SimulatedRun(result, (mistake_rule,), range(1))
                yield WrongValue(quantity, simulation, value if np.ndim(value) else float(value))
