"""A round of practice that fills in a computation graph, one value or gradient at a time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from explainer.document import Block, GraphDiagram, Style
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.graph_nodes import build_node_quantity, list_operand_quantities
from explainer.quantities.graph_values import Move
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.reports.graph.diagram import (
    build_graph_diagram,
    hide_move_result,
    list_moves,
    reveal_move,
    round_to_label_digits,
)
from explainer.reports.graph.report import GraphReport
from explainer.tutor.exercises.exercise import Feedback
from explainer.tutor.exercises.practice_round import PracticeRound, RoundItem
from explainer.tutor.exercises.quantity import NumberExercise
from explainer.tutor.exercises.quantity_selection import MAX_ENTRY_COUNT


@dataclass(frozen=True, eq=False)
class NodeExercise(NumberExercise):
    """Asks for the value or the gradient of a node, beside a diagram of its graph."""

    @cached_property
    def givens(self) -> tuple[Block, ...]:
        """The operands, and the model's formulas where the diagram does not show them."""
        summary, *blocks = self._given_values.blocks
        return (summary, *blocks) if self.quantity.slot else tuple(blocks)

    def grade(self, response: str) -> Feedback:
        """Return the feedback on `response`, which may be computed from the diagram's labels."""
        if (feedback := super().grade(response)).is_correct:
            return feedback
        evaluator = get_step_evaluator(self.result, self.quantity.step or 0, Style())
        labels = {
            operand: round_to_label_digits(value, self.style)
            for operand in list_operand_quantities(*evaluator.evaluate_node(self.quantity))
            if not np.ndim(value := evaluator.get_value(operand))
        }
        if labels.items() <= self._given_values.numbers.items():
            return feedback
        feedback_from_labels = self.grade_from_givens(response, labels)
        return feedback_from_labels if feedback_from_labels.is_correct else feedback


class GraphRound(PracticeRound):
    """The moves of the graph at `step`. `row` and `fold` are those of `GraphReport`."""

    def __init__(
        self, result: TrainingResult, step: int, style: Style, row: int | None, fold: bool | None
    ) -> None:
        parameters = result.run.get_record(step).parameters
        self.values = GraphReport(result.prepared, parameters, step, row, fold).displayed_values
        self._diagram = build_graph_diagram(self.values, style, "blank")
        self._moves = [
            move
            for move in list_moves(self.values.graph)
            if np.isfinite(self.values.results[move]).all()
        ]
        super().__init__(result, step, style)

    def _list_step_items(self, step: int) -> list[RoundItem]:
        return [
            RoundItem(
                "Backward pass" if move.is_backward else "Forward pass",
                partial(self._build_exercise, move),
            )
            for move in self._moves
        ]

    def _build_exercise(self, move: Move) -> NodeExercise:
        quantity = build_node_quantity(self.values.graph, move, self.values.row, self.step)
        if math.prod(shape := np.shape(self.values.results[move])) > MAX_ENTRY_COUNT:
            quantity = quantity.with_index((0,) * len(shape))
        return NodeExercise(self.result, quantity, self.style)

    @property
    def diagram(self) -> GraphDiagram:
        """The diagram, filled in up to the current exercise, and including it once finished."""
        if self.attempt is None:
            return replace(self._diagram, value_count=None, gradient_count=None)
        fill_diagram = reveal_move if self.attempt.is_finished else hide_move_result
        return fill_diagram(self._diagram, self._moves[self.index])
