"""Computes the value of every quantity of one step and its update."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.quantities import data_definitions, likelihood
from explainer.quantities.array_structure import (
    get_row_term,
)
from explainer.quantities.forward_pass import Scope
from explainer.quantities.graph_values import GraphValues, Move, evaluate_graph
from explainer.quantities.newton_values import compute_step_hessian
from explainer.quantities.registry import (
    LIKELIHOOD_KINDS,
    NODE_KINDS,
    ROW_KINDS,
    QuantityId,
    QuantityKind,
)
from explainer.quantities.step_symbols import StepSymbols
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    Variable,
)
from explainer.training.algorithms.linear_solver import solve_system
from explainer.training.algorithms.newton_equations import NewtonSystem
from explainer.training.optimizers import DIRECTION, RATE, SHRINKAGE, THETA, G, T
lazy from explainer.quantities.graph_nodes import build_node_overrides, find_move

Number = float | Fraction
_CONVERGED_STEP_RATIO = 1e-5


class EvaluatedAssignment(NamedTuple):
    """One of the optimizer's assignments, for one parameter."""

    variable: Variable
    formula: Expr
    scope: Scope  # the values that `formula` was evaluated with
    value: Any  # a float, or an array of the parameter's shape
    operand: Any  # `value` as later assignments use it: typed or rounded


class StepValues(StepSymbols):
    """Computes each quantity of a step on demand, applying any `overrides`."""

    is_exact = False

    def share_caches(self, other: StepValues) -> None:
        """Reuse the sums and the Hessian of `other`, which has the same inputs and forward pass."""
        self.row_sums.share_caches(other.row_sums)
        self._compute_hessian = other._compute_hessian

    @cached_property
    def _compute_hessian(self) -> Callable[[], FloatArray]:
        return cache(partial(compute_step_hessian, self.prepared, self.inputs))

    @cached_property
    def _values(self) -> dict[QuantityId, Any]:
        return {}

    @cached_property
    def _updates(self) -> dict[Variable, dict[str, EvaluatedAssignment]]:
        return {}

    @cached_property
    def is_converged(self) -> bool:
        """Whether the next update is negligible relative to the distance from the start."""
        if self.record is None or self.is_exact:
            return False
        with np.errstate(all="ignore"):
            distance = np.abs(self.record.parameters - self.prepared.initial_parameters).max()
            return bool(
                np.abs(self.record.next_parameters - self.record.parameters).max()
                < _CONVERGED_STEP_RATIO * distance
            )

    @cached_property
    def _graph_values(self) -> dict[tuple[bool, int | None], GraphValues]:
        return {}

    def evaluate_node(self, quantity: QuantityId) -> tuple[GraphValues, Move]:
        """Return the evaluated graph of the node `quantity`, and the move that computes it."""
        graph, move = find_move(self.prepared, quantity)
        if (key := (graph.is_folded, quantity.row)) not in self._graph_values:
            overrides = build_node_overrides(self._overrides, graph, quantity.row, self.step)
            self._graph_values[key] = evaluate_graph(
                graph,
                self.prepared,
                self.inputs.parameters,
                self.step or 0,
                quantity.row,
                overrides,
            )
        return self._graph_values[key], move

    def get_class_label(self, row: int) -> str:
        """Return the true class of the table row `row`, for a model with classes."""
        (target,) = self.model.targets
        one_hot = self.get_value(QuantityId("data", target.name, row))
        return self.model.classes[int(one_hot.argmax())]

    def get_value(self, quantity: QuantityId) -> Any:
        """Return the cached value of `quantity`: a Number, or a float array for a whole array."""
        if quantity not in self._values:
            is_float = self.get_shape(quantity) or quantity.kind in (*LIKELIHOOD_KINDS, *NODE_KINDS)
            compute = self.compute if is_float else self._compute_scalar
            self._values[quantity] = compute(quantity)
        return self._values[quantity]

    def _compute_scalar(self, quantity: QuantityId) -> Number:
        return float(self.compute(quantity))

    def compute(self, quantity: QuantityId) -> Any:
        """Return the quantity as a float, or as an array if it has axes or spans the rows."""
        array, index = self.registry.split_entry(quantity)
        if index:
            is_one_row = array.row is not None or self.prepared.train is None
            is_cacheable = is_one_row or array.kind not in (*ROW_KINDS, "part")
            values = self.get_value(array) if is_cacheable else self.compute(array)
            return values[(..., *index)][()]
        kind, name, row, step, slot = quantity
        registry, row_sums, formulas = self.registry, self.row_sums, self._overrides.formulas
        match kind:
            case "parameter" if step == self.step:
                return registry.get_parameter_value(self.inputs.parameters, name)
            case "state" if step == self.step:
                state = self.inputs.optimizer_state[self.slots[slot][0]]
                return registry.get_parameter_value(state, name)
            case "parameter" | "state":
                return self.compute_update(registry.parameters[name])[slot or THETA.name].value
            case "cost" | "gradient":
                return row_sums.compute_total(registry.get_owner(quantity))
            case "sum":
                return self._compute_sum(quantity)
            case "node" | "node-gradient":
                values, move = self.evaluate_node(quantity)
                return values.results[move]
            case "hessian":
                return formulas.rewrite_value("hessian", self._compute_hessian(), self)
            case "direction":
                return registry.get_parameter_value(self.newton_direction, name)
            case "shrinkage":
                return self.config.vector_constants[SHRINKAGE][
                    self.model.layout.slices[registry.parameters[name]].start
                ]
            case "learning-rate":
                return formulas.rewrite_value("rate", self.inputs.learning_rate, self)
            case "update":
                return (step or 0) + 1
            case "rows" | "batch-rows":
                return row_sums.count_rows(kind == "batch-rows")
            case "constant":
                return self.constants[name][1]
            case _ if kind in LIKELIHOOD_KINDS:
                return likelihood.compute_likelihood(row_sums, self._overrides, quantity)
            case _ if kind not in (*ROW_KINDS, "part"):
                return data_definitions.get_data_value(self.prepared, quantity)
        formula = formulas.get_formula(quantity)
        if row is not None:
            is_forward = kind == "term" or self.model.has_arrays
            return row_sums.evaluate_rows(
                formula, [row], not is_forward or self.is_batched(quantity)
            )[0]
        if self.model.has_arrays:
            is_batched = self.is_batched(quantity) and kind != "term"
            return evaluate_expression(formula, row_sums.get_scope(is_batched))
        is_scalar = kind == "value" and not registry.defined_variables[name].is_per_row
        return evaluate_expression(
            formula, row_sums.scalar_scope if is_scalar else row_sums.get_scope()
        )

    def _compute_sum(self, quantity: QuantityId) -> Any:
        """Return a sum over the rows, from `quantity.row` on if that is given."""
        named_sum, row_sums = self.registry.sums[quantity.name], self.row_sums
        total = self._overrides.formulas.get_formula(quantity)
        value = row_sums.compute_sum(total, named_sum.owner)
        if quantity.row is None:
            return value
        row_numbers = row_sums.get_row_numbers(named_sum.is_batched)
        skipped = row_numbers[: int(np.argmax(row_numbers == quantity.row))].tolist()
        terms = row_sums.evaluate_rows(get_row_term(total), skipped, named_sum.is_batched)
        return value - terms.sum(0)

    def _get_operand(self, kind: QuantityKind, name: str = "") -> Any:
        """Return a derivative, or Newton's direction, as later formulas use it."""
        quantity = self.build_quantity(kind, name)
        if (operand := self._overrides.values.get(quantity)) is not None:
            return operand
        value = self.get_value(quantity)
        return self._overrides.get_operand(
            quantity, "gradient", value if getattr(value, "ndim", 0) else float(value)
        )

    @cached_property
    def newton_system(self) -> NewtonSystem:
        """The equations of Newton's method, from this step's Hessian and gradient."""
        gradient = {
            item: self._get_operand("gradient", item.name) for item in self.model.parameters
        }
        hessian, is_damped = self._get_operand("hessian"), bool(self.config.line_search)
        return NewtonSystem(hessian, self.model.layout.flatten(gradient), is_damped)

    @cached_property
    def newton_direction(self) -> FloatArray:
        """The solution of `newton_system`."""
        with np.errstate(all="ignore"):
            direction = solve_system(self.newton_system.matrix, self.newton_system.gradient)
            return np.asarray(
                self._overrides.formulas.rewrite_value("direction", direction + 0.0, self)
            )

    def build_update_scope(self, parameter: Variable) -> Scope:
        """Return the values that the optimizer's first assignment starts from."""
        inputs, overrides = self.inputs, self._overrides
        get_parameter_value = self.registry.get_parameter_value
        # A constant rate is never rounded.
        rate_stage = "state" if self.config.decay or self.config.line_search else ""
        rate = self.build_quantity("learning-rate")
        return {
            **self.config.optimizer.constants,
            **self._get_stage_values(parameter.name),
            **{
                variable: get_parameter_value(values, parameter.name)
                for variable, values in inputs.optimizer_state.items()
            },
            THETA: get_parameter_value(inputs.parameters, parameter.name),
            G: self._get_operand("gradient", parameter.name),
            DIRECTION: self._get_operand("direction", parameter.name)
            if self.config.optimizer.uses_hessian
            else 0.0,
            RATE: overrides.get_operand(rate, rate_stage, self.compute(rate)),
            T: (self.step or 0) + 1.0,
        }

    def compute_update(self, parameter: Variable) -> dict[str, EvaluatedAssignment]:
        """Return the optimizer's assignments for `parameter`, by slot and in order."""
        if parameter not in self._updates:
            scope, assignments = self.build_update_scope(parameter), {}
            for slot, (variable, formula) in self.slots.items():
                value = evaluate_expression(formula, scope)
                if parameter.shape:
                    value = np.broadcast_to(value, scope[THETA].shape)
                quantity = QuantityId("state", parameter.name, step=(self.step or 0) + 1, slot=slot)
                stage = "" if variable == THETA else "state"
                operand = self._overrides.get_operand(quantity, stage, value)
                assignments[slot] = EvaluatedAssignment(variable, formula, scope, value, operand)
                scope = scope | {variable: operand}
            self._updates[parameter] = assignments
        return self._updates[parameter]

    def _get_stage_values(self, parameter_name: str) -> dict[Variable, Any]:
        """Return this parameter's elements of each vector that a stage gives the assignments."""
        stages = self.record.stages if self.record else ()
        entries = (*stage.entries for stage in stages if not stage.is_elementwise)
        vectors = [(entry.quantity, np.asarray(entry.value)) for entry in entries]
        vectors += self.config.vector_constants.items()  # a simulated step has no record
        return {
            variable: self.registry.get_parameter_value(vector, parameter_name)
            for variable, vector in vectors
            if vector.ndim == 1
        }
