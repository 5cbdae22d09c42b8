"""The report of a computation graph, as Document blocks and as JSON."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import (
    Animation,
    AnimationFrame,
    Block,
    EquationLine,
    Equations,
    GraphDiagram,
    Heading,
    Paragraph,
    Style,
    Text,
    format_text,
    join_texts,
)
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.calculator import InexactError
from explainer.quantities.graph_values import GraphValues, Move, build_graph, evaluate_graph
from explainer.reports.graph.diagram import (
    Stage,
    build_graph_diagram,
    format_symbol,
    list_moves,
    reveal_move,
    split_operation,
)
from explainer.reports.graph.equations import build_move_line
from explainer.reports.graph.network import Shading, build_network_diagram
from explainer.symbolic.computation_graph import GraphSizeError
from explainer.symbolic.expressions import MatrixLiteral
from explainer.symbolic.shapes import ROW_AXIS
from explainer.symbolic.str_printer import to_source
from explainer.text_format import format_truncated_list
lazy from explainer.quantities.graph_fractions import convert_to_fractions

MAX_UNFOLDED_NODES = 16  # a larger graph is folded, if its model has definitions
_MAX_FOLDED_INPUTS = 12  # a node with more inputs does not fit a page
_MAX_EQUATION_COUNT = 40  # in each pass, below full detail
_CAPTIONS = {  # by whether the graph is that of a row, and whether the run has updates
    (False, False): "The graph of {root}.",
    (False, True): "The graph of {root} at step {step}.",
    (True, False): "The graph of row {row}'s loss {root}.",
    (True, True): "The graph of row {row}'s loss {root} at step {step}.",
}
_PASS_TEXTS = (
    ("Forward pass", "Each value is computed from earlier ones:"),
    ("Backward pass", "Each gradient is the gradient from above times the local derivative:"),
)


@dataclass(frozen=True, eq=False)
class GraphReport:
    """The graph of `prepared` at the flat `parameters` of `step`, in the table row `row`."""

    prepared: PreparedProblem
    parameters: FloatArray
    step: int = 0
    row: int | None = None  # None selects the first row
    fold: bool | None = None  # None folds a large graph in a Document, and never in JSON
    node: str | None = None  # the name of the node to trace
    shading: Shading = "value"
    has_updates: bool = True  # if not, the caption omits `step`
    result: TrainingResult | None = None  # gives exact parameters after step 0

    def _evaluate(self, is_folded: bool) -> GraphValues:
        graph = build_graph(self.prepared, is_folded)
        return evaluate_graph(graph, self.prepared, self.parameters, self.step, self.row)

    @cached_property
    def unfolded_values(self) -> GraphValues:
        """The graph with one node for each operation as typed."""
        return self._evaluate(False)

    @cached_property
    def folded_values(self) -> GraphValues:
        """The graph with one node for each definition."""
        return self._evaluate(True)

    @cached_property
    def displayed_values(self) -> GraphValues:
        """The graph that a Document shows."""
        if self.fold is not None:
            return self.folded_values if self.fold else self.unfolded_values
        with suppress(GraphSizeError):
            values = self.unfolded_values
            is_small = len(values.graph.nodes) <= MAX_UNFOLDED_NODES
            if is_small or not self.prepared.model.definitions or self.node is not None:
                return values
            if any(
                len(node.inputs) > _MAX_FOLDED_INPUTS for node in self.folded_values.graph.nodes
            ):
                return values
        return self.folded_values

    def select_values(self, style: Style) -> tuple[GraphValues, str]:
        """Return `displayed_values`, exact if `style.exact` is set, and why not if that fails."""
        try:
            if style.exact:
                return convert_to_fractions(self.displayed_values, self.result), ""
        except InexactError as error:
            return self.displayed_values, str(error)
        return self.displayed_values, ""

    def find_node_index(self) -> int | None:
        """Return the index of `node` in `displayed_values`. Raise InputError if there is none."""
        if self.node is None:
            return None
        variables = list(self.displayed_values.graph.indices)
        for names in ([variable.name for variable in variables], [*map(format_symbol, variables)]):
            if self.node in names:
                return names.index(self.node)
        name_list = format_truncated_list([variable.name for variable in variables])
        raise InputError(f"The graph has no node {self.node}. Its nodes are {name_list}.")

    def serialize(self) -> dict[str, Any]:
        """Return the nodes in evaluation order, as JSON data."""
        values = self.folded_values if self.fold else self.unfolded_values
        nodes = [
            {
                "name": variable.name,
                "operation": "input" if formula is None else split_operation(formula)[0],
                "formula": None if formula is None else to_source(formula),
                "inputs": [operand.name for operand in inputs],
                "shape": np.shape(values.values[variable]),
                "value": values.values[variable],
                "gradient": values.gradients[variable],
            }
            for variable, formula, inputs in values.graph.nodes
        ]
        return {"step": values.step, "row": values.row, "nodes": nodes}

    def iter_figure_blocks(self, style: Style, stage: Stage = "full") -> Iterator[Block]:
        """Yield the diagram of the graph, after the sentences that say how to read it."""
        values, inexact_reason = self.select_values(style)
        yield Paragraph(self._describe(stage, inexact_reason))
        diagram = build_graph_diagram(values, style, stage)
        yield replace(diagram, highlighted_index=self.find_node_index())

    def iter_network_blocks(self, style: Style) -> Iterator[Block]:
        """Yield the units and weights with their legend, if the model is a layered network."""
        with suppress(GraphSizeError):
            if diagram := build_network_diagram(self.unfolded_values, style, self.shading):
                legend = format_text(
                    "Each unit shows its {shading}. A unit or a weight is drawn more strongly "
                    "where its {shading} is larger in magnitude, and a weight is dashed where "
                    "its {shading} is negative. Biases are not drawn.",
                    shading=self.shading,
                )
                yield from (Heading((diagram.title,), 2), Paragraph(legend), diagram)

    def iter_blocks(self, style: Style) -> Iterator[Block]:
        """Yield the diagram, the equations of both passes, and any network."""
        description, diagram = self.iter_figure_blocks(style)
        assert isinstance(diagram, GraphDiagram)
        values, moves = self.select_values(style)[0], self._select_moves(style)
        passes = [[move for move in moves if move.is_backward == flag] for flag in (False, True)]
        max_count = None if style.detail == "full" else _MAX_EQUATION_COUNT
        lines = {
            move: build_move_line(values, move, style)
            for move in (*part[:max_count] for part in passes)
        }
        is_animated = lines and self.node is None and len(diagram.nodes) <= MAX_UNFOLDED_NODES
        yield description
        yield _build_animation(values, diagram, lines) if is_animated else diagram
        for (title, introduction), pass_moves in zip(_PASS_TEXTS, passes, strict=True):
            if pass_moves:
                yield from (Heading((title,), 2), Paragraph((introduction,)))
                yield Equations(tuple(lines[move] for move in pass_moves[:max_count]))
            if omitted_count := sum(move not in lines for move in pass_moves):
                template = "And {count} more in the same way. Full detail prints them all."
                yield Paragraph(format_text(template, count=f"{omitted_count:,}"), "note")
        yield from self.iter_network_blocks(style)

    def _select_moves(self, style: Style) -> list[Move]:
        """Return the moves that get an equation. An input array gets one, to show its entries."""
        graph = self.displayed_values.graph
        if (index := self.find_node_index()) is not None:
            return [Move(index, False), *(Move(other, True) for other in self._trace(index))]
        if style.detail == "brief":
            return []
        array_indices = [
            index for index in range(graph.input_count) if graph.nodes[index].variable.shape
        ]
        return [*(Move(index, False) for index in array_indices), *list_moves(graph)]

    def _trace(self, index: int) -> list[int]:
        """Return the indices of the nodes on the paths from the root back to node `index`."""
        graph = self.displayed_values.graph
        dependents = {graph.nodes[index].variable}
        for node in graph.nodes[index + 1 :]:
            if not dependents.isdisjoint(node.inputs):
                dependents.add(node.variable)
        return sorted(map(graph.indices.__getitem__, dependents), reverse=True)

    def _describe(self, stage: Stage, inexact_reason: str) -> Text:
        values, model = self.displayed_values, self.prepared.model
        templates = [
            _CAPTIONS[values.row is not None, self.has_updates],
            {
                "full": "Values go forward, above the line. Gradients of {root} come back below "
                "it, in brackets.",
                "forward": "Values go forward, above the line.",
                "blank": "Write each value above its line, and the gradient of {root} below it.",
            }[stage],
        ]
        if values.graph.is_folded:
            templates.append("It is folded to one node for each definition.")
        if model.has_arrays:
            templates.append("An array shows its shape.")
        if any(ROW_AXIS in variable.shape for variable in values.graph.indices):
            templates.append("The cost is taken on this row alone, so the row count is 1.")
        if model.penalty is not None:
            templates.append("The penalty belongs to no row, so it is not part of {root}.")
        if inexact_reason:
            templates.append("It is in decimals: {reason}.")
        fields = {"root": values.graph.root, "step": f"{self.step:,}", "row": str(values.row)}
        return join_texts(
            format_text(template, reason=inexact_reason, **fields) for template in templates
        )


def build_graph_section(prepared: PreparedProblem, style: Style) -> list[Block]:
    """Return the blocks of a run's graph at step 0.

    Unless `style` selects the section by name, only a small model has one, with its diagrams alone.
    """
    report = GraphReport(prepared, prepared.initial_parameters)
    if style.sections is not None:
        return list(report.iter_blocks(style))
    if style.detail == "brief" or len(prepared.model.parameters) >= MAX_UNFOLDED_NODES:
        return []
    with suppress(InputError):  # the graph is too large, or a row has no single loss
        if len(report.displayed_values.graph.nodes) <= MAX_UNFOLDED_NODES:
            if style.detail == "full":
                return list(report.iter_blocks(style))
            return [*report.iter_figure_blocks(style), *report.iter_network_blocks(style)]
    return []


def _build_animation(
    values: GraphValues, diagram: GraphDiagram, lines: Mapping[Move, EquationLine]
) -> Animation:
    """Return a frame for each move, captioned with its equation, and then the complete diagram."""
    frames = []
    for move in list_moves(values.graph):
        line = lines[move]
        assert line.left is not None
        has_matrices = any(side.has(MatrixLiteral) for side in line.sides)
        caption = join_texts([line.left, *line.sides[: 1 if has_matrices else None]], " = ")
        frames.append(AnimationFrame(caption, (), reveal_move(diagram, move)))
    return Animation([*frames, AnimationFrame((), (), diagram)])
