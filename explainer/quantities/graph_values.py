"""The values and gradients of a computation graph, at given parameters and in one data row."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.errors import InputError
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.cache import memoize_weakly
from explainer.quantities.forward_pass import Scope
from explainer.quantities.row_sums import RowSumEvaluator
from explainer.quantities.step_inputs import StepInputs
from explainer.symbolic.computation_graph import ComputationGraph, build_computation_graph
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    ONE,
    Diff,
    Neg,
    RowSum,
    Variable,
    add,
    iter_nodes_of_type,
    remove_row_index,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, is_call, make_call
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.definition import Model
from explainer.symbolic.parsing.patterns import RECOGNIZES_FUNCTIONS


class Move(NamedTuple):
    """The computation of the value of a node or, in the backward pass, of its gradient."""

    node_index: int
    is_backward: bool


class PassOverrides:
    """Deviations from the true forward and backward pass. This base class makes none."""

    def rewrite_formula(self, move: Move, formula: Expr) -> Expr:
        """Return the formula that `move` evaluates instead of `formula`."""
        return formula

    def get_operand(self, move: Move, value: Any) -> Any:
        """Return the result `value` of `move` as later moves use it."""
        return value


@dataclass(frozen=True, eq=False)
class GraphValues:
    """The value of each node of `graph`, and the derivative of the root by it."""

    graph: ComputationGraph
    step: int
    row: int | None  # the table row number; None for an objective
    values: Scope  # floats or arrays; includes the row count, if a formula has it
    gradients: Scope
    formulas: dict[Move, Expr | None]  # None for the value of an input
    results: dict[Move, Any]  # of `formulas`, before a typed or rounded value replaces one
    substitutions: dict[Expr, Expr]  # turn a formula into one in the variables of `scope`
    scope: Scope

    def evaluate_move(self, move: Move, formula: Expr) -> Any:
        """Return the result that `move` would have with `formula`, all other moves being kept."""
        value = evaluate_expression(substitute_nodes(formula, self.substitutions), self.scope)
        if not move.is_backward:
            return value
        variable = self.graph.nodes[move.node_index].variable
        return (np.zeros(np.shape(self.values[variable])) + value)[()]


def build_graph(prepared: PreparedProblem, is_folded: bool = False) -> ComputationGraph:
    """Return the graph of `prepared`. Unless `is_folded`, it has each operation as typed."""
    return _build_cached_graph(prepared, is_folded)


@memoize_weakly
def _build_cached_graph(prepared: PreparedProblem, is_folded: bool) -> ComputationGraph:
    model = prepared.model if is_folded else _parse_typed_model(prepared)
    return build_computation_graph(model, is_folded)


def _parse_typed_model(prepared: PreparedProblem) -> Model:
    """Return the model with any sigmoid or softplus that was typed in full left in its parts."""
    model = prepared.model
    calls = iter_nodes_of_type([model.loss, *model.definitions.values()], Call)
    if not any(is_call(call, "sigmoid", "softplus") for call in calls):
        return model
    with RECOGNIZES_FUNCTIONS.set(False):
        columns = None if prepared.table is None else prepared.table.columns
        typed_model = build_model(prepared.problem, columns)
    scaled_inputs = [x for x in typed_model.inputs if x.name in prepared.scaling.scalers]
    return typed_model.with_scaled_inputs(scaled_inputs)


def select_graph_row(prepared: PreparedProblem, row: int | None) -> int | None:
    """Return `row`, or the first usable row if it is None. Raise InputError if it is unusable."""
    row_numbers = [
        dataset.row_numbers for dataset in (prepared.train, prepared.test) if dataset is not None
    ]
    if not row_numbers:
        if row is not None:
            raise InputError(f"There is no row {row}: an objective has no data. Leave out the row.")
        return None
    usable_rows = np.concatenate(row_numbers)
    if row is not None and row not in usable_rows:
        first_row, last_row = usable_rows.min(), usable_rows.max()
        if first_row < row < last_row:
            raise InputError(f"Row {row} was skipped for a missing value. Choose another row.")
        raise InputError(f"There is no row {row}. The usable rows are {first_row} to {last_row}.")
    return int(usable_rows.min()) if row is None else row


def _load_inputs(prepared: PreparedProblem, parameters: FloatArray, row: int | None) -> Scope:
    """Return the value of every variable of the model in `row`, with no axis over the rows."""
    rows = RowSumEvaluator(prepared, StepInputs(parameters, prepared.train), None)
    scope = rows.get_scope() if row is None else rows.get_window_scope((row,))
    values = {
        remove_row_index(variable): value[0] if np.ndim(value) > len(variable.shape) else value
        for variable, value in reversed(scope.items())
    }
    model = prepared.model
    if model.row_count_symbol is not None and not any(iter_nodes_of_type([model.loss], RowSum)):
        values[model.row_count_symbol] = 1.0
    return values


def evaluate_graph(
    graph: ComputationGraph,
    prepared: PreparedProblem,
    parameters: FloatArray,
    step: int = 0,
    row: int | None = None,
    overrides: PassOverrides | None = None,
) -> GraphValues:
    """Return the forward and backward pass of `graph` at the flat `parameters` of `step`."""
    row, overrides = select_graph_row(prepared, row), overrides or PassOverrides()
    values = _load_inputs(prepared, parameters, row)
    formulas: dict[Move, Expr | None] = {}
    results: dict[Move, Any] = {}
    # 1 − σ(z) is evaluated as σ(−z), which does not cancel to 0 where σ(z) rounds to 1.
    substitutions: dict[Expr, Expr] = {}
    for index, (variable, formula, _) in enumerate(graph.nodes):
        move = Move(index, False)
        if formula is not None:
            formula = overrides.rewrite_formula(move, formula)
            values[variable] = evaluate_expression(substitute_nodes(formula, substitutions), values)
        formulas[move], results[move] = formula, values[variable]
        values[variable] = overrides.get_operand(move, results[move])
        is_unchanged = np.array_equal(values[variable], results[move])
        if formula is not None and is_unchanged and is_call(formula, "sigmoid"):
            substitutions[subtract(ONE, variable)] = make_call("sigmoid", Neg(*formula.operands))

    gradients: Scope = {}
    scope = dict(values)
    graph_values = GraphValues(
        graph, step, row, values, gradients, formulas, results, substitutions, scope
    )
    for index, (variable, _, _) in reversed(list(enumerate(graph.nodes))):
        move, edges = Move(index, True), graph.edges[variable]
        formula = add(*(edge.term for edge in edges)) if edges else ONE
        formulas[move] = formula = overrides.rewrite_formula(move, formula)
        results[move] = graph_values.evaluate_move(move, formula)
        adjoint = substitutions[Diff(graph.root, variable)] = _make_adjoint(variable)
        scope[adjoint] = gradients[variable] = overrides.get_operand(move, results[move])
    return graph_values


def _make_adjoint(variable: Variable) -> Variable:
    return Variable(f"#adjoint of {variable.name}", shape=variable.shape)
