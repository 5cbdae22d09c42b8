"""Defines every quantity of one step and its update by a formula and its operands."""

from functools import cached_property

import numpy as np
from sympy import Expr

from explainer.quantities import data_definitions, likelihood
from explainer.quantities.arithmetic import evaluate_with_operands
from explainer.quantities.data_definitions import MAX_EXPANDED_TERMS, REMAINDER, Definition
from explainer.quantities.registry import (
    LIKELIHOOD_KINDS,
    QuantityId,
)
from explainer.quantities.step_symbols import DECAY, INITIAL_RATE, build_slot_quantity
from explainer.quantities.step_values import Number, StepValues
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    RowSum,
    Variable,
    add,
    find_outermost,
    find_variables,
    mul,
    substitute_nodes,
    subtract,
)
from explainer.training.optimizers import DIRECTION, RATE, SHRINKAGE, THETA, G, T
lazy from explainer.quantities.entry_expansion import EntryExpander

# In a model with arrays, `EntryExpander` defines the quantities of these kinds.
EXPANDED_KINDS = ("cost", "gradient", "prediction", "value", "error", "term", "part", "adjoint")


class StepEvaluator(StepValues):
    """Adds each quantity's definition: its formula and operands without overrides, for display."""

    @cached_property
    def _definitions(self) -> dict[QuantityId, Definition | None]:
        return {}

    def get_operand_values(self, definition: Definition) -> dict[Expr, Number]:
        """Return the value of each operand of `definition`."""
        return {
            node: self.get_value(operand) if isinstance(operand, QuantityId) else operand
            for node, operand in definition.operands.items()
        }

    def evaluate_subexpression(self, quantity: QuantityId, formula: Expr) -> Number:
        """Return the value of `formula`, a subexpression of the definition of `quantity`."""
        if quantity.kind in ("prediction", "value", "adjoint") and quantity.row is not None:
            return float(self.row_sums.evaluate_rows(formula, [quantity.row])[0])
        definition = self.get_definition(quantity)
        assert definition is not None
        return evaluate_with_operands(formula, self.get_operand_values(definition))

    def get_definition(self, quantity: QuantityId) -> Definition | None:
        """Return the definition of `quantity`, or None for an input of the step."""
        if quantity not in self._definitions:
            self._definitions[quantity] = self._define(quantity)
        return self._definitions[quantity]

    def _is_single_row(self, quantity: QuantityId) -> bool:
        return self.row_sums.count_rows(quantity.kind == "gradient") == 1

    def _build_single_row_formula(self, owner: Variable) -> Expr:
        terms = {
            total: named_sum.term for total, named_sum in self.registry.sums_by_owner[owner].items()
        }
        return substitute_nodes(self.registry.formulas[owner], terms)

    def _define(self, quantity: QuantityId) -> Definition | None:
        kind, registry = quantity.kind, self.registry
        match kind:
            case _ if self.model.has_arrays and kind in EXPANDED_KINDS:
                return self.define_in_array_model(quantity)
            case "cost" | "gradient":
                return self._define_by_sums(quantity)
            case "parameter" | "state" if quantity.step != self.step:
                return self._define_update(quantity)
            case "sum":
                return self._define_sum(quantity)
            case "shrinkage" if self.compute(quantity):
                assert self.model.l1_penalty is not None
                formula = self.model.l1_penalty.formula.args[0]
                return self._define_in_row(formula, None, batched=False)
            case "learning-rate" if self.config.decay:
                formula = Frac(INITIAL_RATE, add(ONE, mul(DECAY, subtract(T, ONE))))
                return Definition(formula, {}, resolve_operand=self._run_quantities.get)
            case "prediction" | "value":
                return self._define_in_row(
                    registry.definitions[self.get_symbol(quantity)], quantity.row
                )
            case "adjoint":
                return self._define_in_row(registry.get_row_expr(quantity), quantity.row)
            case "error":
                error = self.get_symbol(quantity)
                sides = (side for side in find_variables(error) if side in registry.keys_by_expr)
                row, step = quantity.row, self.step
                return Definition(
                    error, {side: registry.get_quantity(side, row, step) for side in sides}
                )
            case "term":
                named_sum = registry.sums[quantity.name]
                return self._define_in_row(named_sum.term, quantity.row, named_sum.is_batched)
            case _ if kind in LIKELIHOOD_KINDS:
                return likelihood.define_likelihood(self.row_sums, quantity)
            case _ if kind in data_definitions.DATA_KINDS:
                return data_definitions.define_data_quantity(self.prepared, quantity)
        return None

    def get_array_formula(self, quantity: QuantityId) -> tuple[Expr, int | None]:
        """Return the formula of the array of a computed `quantity`, and the row it refers to."""
        registry = self.registry
        if quantity.kind in ("prediction", "value"):
            return registry.definitions[registry.get_row_expr(quantity)], quantity.row
        if quantity.kind not in ("cost", "gradient"):
            return registry.get_row_expr(quantity), quantity.row
        owner = registry.get_owner(quantity)
        totals = registry.sums_by_owner[owner]
        if self._is_single_row(quantity) and all(isinstance(total, RowSum) for total in totals):
            (row,) = self.row_sums.get_row_numbers(quantity.kind == "gradient").tolist()
            return self._build_single_row_formula(owner), row
        return registry.formulas[owner], None

    def define_in_array_model(
        self,
        quantity: QuantityId,
        max_term_count: int = MAX_EXPANDED_TERMS,
        inlines_row_sums: bool = False,
    ) -> Definition:
        """Return a scalar's definition in entries, or an array's in whole arrays.

        See `EntryExpander` for `max_term_count` and `inlines_row_sums`.
        """
        formula, row = self.get_array_formula(quantity)
        batched, is_own_formula = self.is_batched(quantity), quantity.kind in ("error", "part")
        if self.get_shape(quantity):

            def resolve_operand(node: Expr) -> QuantityId | None:
                is_itself = is_own_formula and node == formula
                return None if is_itself else self.find_quantity(node, row, batched)

            return Definition(formula, {**find_outermost(formula, resolve_operand)})
        expander = EntryExpander(self, row, batched, max_term_count, inlines_row_sums)
        return expander.define(formula, self.registry.split_entry(quantity)[1], is_own_formula)

    def _define_in_row(self, formula: Expr, row: int | None, batched: bool = True) -> Definition:
        return Definition(formula, {}, resolve_operand=self._build_resolver(row, batched))

    def _define_by_sums(self, quantity: QuantityId) -> Definition:
        owner, batched = self.registry.get_owner(quantity), quantity.kind == "gradient"
        if self._is_single_row(quantity):
            (row,) = self.row_sums.get_row_numbers(batched).tolist()
            return self._define_in_row(self._build_single_row_formula(owner), row, batched)
        formula = self.registry.formulas[owner]
        resolve_operand = self._build_resolver(None, batched)
        sums = {
            total: self.build_quantity("sum", named_sum.name)
            for total, named_sum in self.registry.sums_by_owner[owner].items()
        }
        return Definition(
            formula, {}, resolve_operand=lambda node: sums.get(node) or resolve_operand(node)
        )

    def _define_sum(self, quantity: QuantityId) -> Definition:
        """Return the definition of a sum: up to `MAX_EXPANDED_TERMS` terms, and a remainder."""
        named_sum = self.registry.sums[self.registry.split_entry(quantity)[0].name]
        row_numbers = self.row_sums.get_row_numbers(named_sum.is_batched)
        first_index = 0 if quantity.row is None else int(np.argmax(row_numbers == quantity.row))
        rows = row_numbers[first_index : first_index + MAX_EXPANDED_TERMS + 1].tolist()
        operands: dict[Expr, QuantityId | float] = {
            Variable(f"row {row}"): self.get_term_quantity(quantity.name, row)
            for row in rows[:MAX_EXPANDED_TERMS]
        }
        if len(rows) > MAX_EXPANDED_TERMS:
            operands[REMAINDER] = quantity._replace(row=rows[-1])
        return Definition(add(*operands), operands, self.get_symbol(quantity))

    @cached_property
    def _run_quantities(self) -> dict[Expr, QuantityId]:
        constants = {
            variable: QuantityId("constant", key) for key, (variable, _) in self.constants.items()
        }
        return constants | {
            RATE: self.build_quantity("learning-rate"),
            T: self.build_quantity("update"),
        }

    def _define_update(self, quantity: QuantityId) -> Definition:
        parameter, target_slot = quantity.name, quantity.slot or THETA.name
        quantities = self._run_quantities | {G: self.build_quantity("gradient", parameter)}
        quantities[DIRECTION] = self.build_quantity("direction", parameter)
        array_name = self.registry.split_entry(quantity)[0].name
        quantities[SHRINKAGE] = self.build_quantity("shrinkage", array_name)
        for variable in (THETA, *self.config.optimizer.state):
            quantities[variable] = build_slot_quantity(variable.name, parameter, self.step)
        for slot, (variable, _) in self.slots.items():
            if slot == target_slot:
                break
            quantities[variable] = build_slot_quantity(slot, parameter, quantity.step)
        formula = self.slots[target_slot][1]
        compact_formula = substitute_nodes(
            formula,
            {variable: self.get_symbol(quantities[variable]) for variable in (THETA, G, DIRECTION)},
        )
        vectors = self._get_stage_values(parameter).items()
        unnamed = {variable: value for variable, value in vectors if variable not in quantities}
        return Definition(formula, {**unnamed}, compact_formula, quantities.get)
