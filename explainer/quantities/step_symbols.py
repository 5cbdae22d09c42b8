"""The identifiers, symbols and shapes of the quantities of one step."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Expr
from sympy.core.symbol import Str

from explainer.document import Role
from explainer.quantities import data_definitions, likelihood
from explainer.quantities.array_structure import (
    Index,
    get_row_shape,
    get_summand,
    has_row_axis,
    list_contracted_operands,
)
from explainer.quantities.data_definitions import REMAINDER
from explainer.quantities.newton_values import get_direction_symbol
from explainer.quantities.overrides import Overrides, Slots
from explainer.quantities.registry import (
    LIKELIHOOD_KINDS,
    NODE_KINDS,
    QuantityId,
    QuantityKind,
    get_quantity_registry,
    may_be_array,
)
from explainer.quantities.row_sums import RowSumEvaluator
from explainer.quantities.step_inputs import StepInputs
from explainer.symbolic.arrays import DesignMatrix, FeatureVector, get_shape
from explainer.symbolic.expressions import (
    ArrayEntry,
    Diff,
    IndexSum,
    SymbolStyle,
    Variable,
    rewrite_nodes,
)
from explainer.symbolic.model.definition import COST
from explainer.symbolic.model.layout import make_entry_variable
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS
from explainer.training.algorithms.newton import HESSIAN
from explainer.training.optimizers import RATE, SHRINKAGE, THETA, T
lazy from explainer.prepared_problem import PreparedProblem
lazy from explainer.quantities.graph_nodes import find_move, get_node_shape, get_node_symbol
lazy from explainer.training.config import TrainingConfig

INITIAL_RATE = Variable("rate", Role.RATE, SymbolStyle("α", "0"))
DECAY = Variable("decay", style=SymbolStyle("d"))


class StepSymbols:
    """Maps between the quantities of a step and the subexpressions that denote them."""

    def __init__(
        self,
        prepared: PreparedProblem,
        inputs: StepInputs,
        config: TrainingConfig | None = None,
        overrides: Overrides | None = None,
    ) -> None:
        self.prepared, self.model = prepared, prepared.model
        self.inputs, self._config = inputs, config
        self.step, self.record = inputs.step, inputs.record
        self.registry = get_quantity_registry(prepared)
        self.row_sums = RowSumEvaluator(prepared, inputs, overrides)
        self._overrides = self.row_sums.overrides

    @property
    def config(self) -> TrainingConfig:
        assert self._config is not None, "a guess has no update"
        return self._config

    def build_quantity(
        self, kind: QuantityKind, name: str = "", row: int | None = None
    ) -> QuantityId:
        """Return the identifier of a quantity at this step."""
        return QuantityId(kind, name, row, self.step)

    def list_updated_quantities(self, parameter: str) -> list[QuantityId]:
        """Return the quantities that the optimizer assigns for `parameter`, in order."""
        next_step = (self.step or 0) + 1
        return [build_slot_quantity(slot, parameter, next_step) for slot in self.slots]

    @property
    def slots(self) -> Slots:
        return self._overrides.formulas.slots

    @cached_property
    def constants(self) -> dict[str, tuple[Variable, Any]]:
        """The constants by name. A run's constant is prefixed `run:` if the model has its name."""
        constants = {
            variable.name: (variable, value) for variable, value in self.model.fixed.items()
        }
        if self._config is not None:
            run_constants = self.config.optimizer.constants | {INITIAL_RATE: self.config.rate}
            for variable, value in (run_constants | {DECAY: self.config.decay}).items():
                key = f"run:{variable.name}" if variable.name in constants else variable.name
                constants[key] = variable, value
        return constants

    def get_symbol(self, quantity: QuantityId) -> Expr:
        """Return the expression that denotes `quantity` in formulas."""
        if not may_be_array(self.model, quantity):
            return self.get_array_symbol(quantity)
        array, index = self.registry.split_entry(quantity)
        symbol = self.get_array_symbol(array)
        if (
            quantity.row is not None
            and get_shape(symbol)[:1] == (ROW_AXIS,)
            and array.kind not in NODE_KINDS
        ):
            if index:
                return self.get_entry_symbol(symbol, (quantity.row - 1, *index))
            return self.get_row_symbol(array, str(quantity.row))
        return self.get_entry_symbol(symbol, index)

    def get_entry_symbol(self, array: Expr, index: Index) -> Expr:
        """Return the symbol for the entry of the formula `array` at the 0-based `index`."""
        if not index:
            return array
        if isinstance(array, Variable):
            return array if array is REMAINDER else make_entry_variable(array, index)
        if isinstance(array, Diff):
            return Diff(array.args[0], make_entry_variable(array.args[1], index))
        return ArrayEntry(array, Str(",".join(str(coordinate + 1) for coordinate in index)))

    def get_row_symbol(self, array: QuantityId, row_index: str) -> Expr:
        """Return the symbol for the row `row_index`, a number or a letter, of a ROW_AXIS array."""
        symbol = self.get_array_symbol(array)
        if array.kind == "term":
            summand = get_summand(self.registry.sums[array.name].total)
            if summand is not None and get_row_shape(summand):
                return IndexSum(_index_operands(summand, f"{row_index},k"), Variable("k"))
        if get_row_shape(symbol):
            return ArrayEntry(symbol, Str(row_index))
        return _index_operands(symbol, row_index)

    def get_array_symbol(self, quantity: QuantityId) -> Expr:
        """Return the symbol of `quantity`, which is not an entry, regardless of its row."""
        name, registry = quantity.name, self.registry
        match quantity.kind:
            case "cost":
                return COST
            case "parameter":
                return registry.parameters[name]
            case "gradient":
                return Diff(COST, registry.parameters[name])
            case "adjoint":
                return Diff(registry.adjoints.root, registry.adjoints.variables[name])
            case "node" | "node-gradient":
                return get_node_symbol(*find_move(self.prepared, quantity))
            case "sum":
                return registry.sums[name].total if quantity.row is None else REMAINDER
            case "state":
                variable = self.slots[quantity.slot][0]
                parameter = registry.parameters[name]
                if variable == THETA:
                    return parameter
                return variable.with_shape(parameter.shape) if parameter.shape else variable
            case "hessian":
                return HESSIAN.with_shape((self.model.layout.size,) * 2)
            case "direction":
                return get_direction_symbol(self.model, registry.parameters[name])
            case "shrinkage":
                return SHRINKAGE
            case "part":
                return registry.part_symbols[name]
            case "learning-rate":
                return RATE
            case "update":
                return T
            case "rows" | "batch-rows":
                return self.model.row_count_symbol or Variable("m")
            case "constant":
                return self.constants[name][0]
            case kind if kind in LIKELIHOOD_KINDS:
                return likelihood.get_likelihood_symbol(self.model, quantity)
            case kind if kind in data_definitions.DATA_KINDS:
                return data_definitions.get_data_symbol(self.prepared, quantity)
        return registry.get_row_expr(quantity)

    def get_shape(self, quantity: QuantityId) -> tuple[int, ...]:
        """Return the shape of the value of `quantity`: () for a scalar or an entry."""
        if not may_be_array(self.model, quantity) or self.registry.split_entry(quantity)[1]:
            return ()
        if quantity.kind in NODE_KINDS:
            return get_node_shape(self.prepared, quantity)
        symbol = self.get_array_symbol(
            quantity._replace(row=None) if quantity.kind == "sum" else quantity
        )
        shape = get_shape(symbol) if quantity.row is None else get_row_shape(symbol)
        sizes = {ROW_AXIS: self.row_sums.count_rows(self.is_batched(quantity)), UNIT_AXIS: 1}
        return tuple(sizes[size] if isinstance(size, str) else size for size in shape)

    def get_entry(self, quantity: QuantityId, index: Index) -> QuantityId:
        """Return the entry at the 0-based `index` of the value of `quantity`."""
        if index and quantity.row is None and self.spans_rows(quantity):
            row = self.row_sums.get_row_numbers(self.is_batched(quantity))[index[0]]
            return quantity._replace(row=int(row)).with_index(index[1:])
        return quantity.with_index(index)

    def list_entries(self, quantity: QuantityId) -> list[QuantityId]:
        """Return every entry of `quantity` in row-major order, or itself if it is a scalar."""
        return [self.get_entry(quantity, index) for index in np.ndindex(self.get_shape(quantity))]

    def spans_rows(self, quantity: QuantityId) -> bool:
        """Return whether the first axis of the array of `quantity` is ROW_AXIS."""
        array = self.registry.split_entry(quantity)[0]
        shape = () if array.kind in NODE_KINDS else get_shape(self.get_array_symbol(array))
        return shape[:1] == (ROW_AXIS,)

    def is_batched(self, quantity: QuantityId) -> bool:
        """Return whether `quantity` belongs to the gradient, whose rows are those of the batch."""
        registry = self.registry
        name = registry.split_entry(quantity)[0].name
        match quantity.kind:
            case "sum" | "term":
                return registry.sums[name].is_batched
            case "part":
                return registry.parts[name].is_batched
            case "value":
                return registry.is_backward(registry.defined_variables[name])
        return quantity.kind in ("gradient", "adjoint")

    def find_quantity(self, node: Expr, row: int | None, batched: bool) -> QuantityId | None:
        """Return the quantity that the subexpression `node` denotes in `row`, or None."""
        registry = self.registry
        if (named_sum := registry.find_sum(node, batched)) is not None:
            return self.build_quantity("sum", named_sum.name)
        if (name := registry.find_part_name(node, batched)) is not None:
            return self.build_quantity("part", name, row if has_row_axis(node) else None)
        return self._build_resolver(row, batched)(node)

    def list_forward_parts(self) -> list[QuantityId]:
        """Return the parts of the model's definitions and of its cost, without a row."""
        formulas = (
            (*self.model.definitions.values(), self.model.cost) if self.registry.parts else ()
        )
        nodes = (*self.registry.find_parts(formula) for formula in formulas)
        return [part for node in nodes if (part := self.find_quantity(node, None, False))]

    def resolve_feature(self, entry: QuantityId) -> QuantityId:
        """Return the input that an entry of x or X holds, or `entry` for any other quantity."""
        array, index = self.registry.split_entry(entry)
        if entry.kind == "value" and index:
            formula = self.registry.definitions[self.registry.defined_variables[array.name]]
            if isinstance(formula, FeatureVector | DesignMatrix):
                return self.find_quantity(formula.args[index[-1]], entry.row, False) or entry
        return entry

    def _build_resolver(
        self, row: int | None, batched: bool
    ) -> Callable[[Expr], QuantityId | None]:
        # The evaluator caches the closure; capturing `self` would keep the table alive in a cycle.
        registry, model, step = self.registry, self.model, self.step
        batch_size = self.build_quantity("batch-rows")

        def resolve_operand(node: Expr) -> QuantityId | None:
            if node in registry.keys_by_expr:
                return registry.get_quantity(node, row, step)
            if node is model.row_count_symbol and batched and registry.is_batched:
                return batch_size
            is_row_count = node is model.row_count_symbol or node is model.total_count_symbol
            return QuantityId("rows") if is_row_count else None

        return resolve_operand

    def get_term_quantity(self, name: str, row: int) -> QuantityId:
        """Return the term of the sum `name` in `row`, as its own quantity if it is one."""
        quantity = self.build_quantity("term", name, row)
        if (term := self.registry.get_row_expr(quantity)) in self.registry.keys_by_expr:
            index = self.registry.split_entry(quantity)[1]
            return self.registry.get_quantity(term, row, self.step).with_index(index)
        return quantity


def build_slot_quantity(slot: str, parameter: str, step: int | None) -> QuantityId:
    """Return the quantity that the optimizer's `slot` holds for `parameter` at `step`."""
    if slot == THETA.name:
        return QuantityId("parameter", parameter, step=step)
    return QuantityId("state", parameter, step=step, slot=slot)


def _index_operands(formula: Expr, position: str) -> Expr:
    """Return the entry of `formula` at `position`, with the index inside elementwise operations."""
    shape = get_shape(formula)

    def add_index(node: Expr) -> Expr | None:
        if isinstance(node, Variable) and node.shape == shape:
            return Variable(
                node.name, node.role, node.style._replace(is_bold=False, entry=position)
            )
        if isinstance(node, Variable) or list_contracted_operands(node):
            return ArrayEntry(node, Str(position)) if get_shape(node) == shape else node
        return None

    return rewrite_nodes(formula, add_index)
