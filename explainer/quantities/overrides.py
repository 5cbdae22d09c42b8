"""Overrides of the true step: substitute formulas, user-typed values and rounding."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from explainer.quantities.array_structure import Index, get_row_term
from explainer.quantities.registry import QuantityId, find_row_sums, get_quantity_registry
from explainer.symbolic.expressions import Variable
from explainer.training.optimizers import Optimizer, create_optimizer
lazy from explainer.prepared_problem import PreparedProblem

_MIN_SIGNIFICANT_DIGITS = 2  # fixed-point rounding never turns 0.004 into 0.00

Slots = dict[str, tuple[Variable, Expr]]


def build_slots(optimizer: Optimizer) -> Slots:
    """Return the assignments by slot name: `name:index`, or `name` for a variable's last one."""
    variables = [variable for variable, _ in optimizer.assignments]
    return {
        f"{variable.name}:{index}" if variable in variables[index:] else variable.name: (
            variable,
            formula,
        )
        for index, (variable, formula) in enumerate(optimizer.assignments, 1)
    }


class StepFormulas:
    """The true formulas of a problem. A subclass may replace any of them."""

    def __init__(self, prepared: PreparedProblem) -> None:
        self.prepared, self.registry = prepared, get_quantity_registry(prepared)

    @cached_property
    def definitions(self) -> dict[Variable, Expr]:
        """The forward pass, then the backward pass, in order of evaluation."""
        return self.registry.definitions

    @cached_property
    def slots(self) -> Slots:
        """The optimizer's assignments, by `QuantityId.slot`."""
        return build_slots(create_optimizer(self.prepared.problem))

    def apply_mistakes(self, stage: Any, formula: Expr, owner: Variable) -> Expr:
        """Return the formula that replaces `formula`, which computes `owner` in `stage`."""
        return formula

    def rewrite_value(self, stage: str, value: Any, evaluator: Any) -> Any:
        """Return the "hessian", "direction" or "rate" of `evaluator`, which no formula gives."""
        return value

    def get_total(self, owner: Variable) -> Expr:
        """Return the cost's formula, or the partial derivative for the parameter `owner`."""
        return self.registry.formulas[owner]

    def get_row_formula(self, quantity: QuantityId) -> Expr:
        """Return the formula of a prediction, error, definition or input."""
        return self.registry.get_row_expr(quantity)

    def get_formula(self, quantity: QuantityId) -> Expr:
        """Return the formula of any quantity that comes before the update, or of its array."""
        registry = self.registry
        quantity = registry.split_entry(quantity)[0]
        if quantity.kind in ("cost", "gradient"):
            return self.get_total(registry.get_owner(quantity))
        if quantity.kind not in ("sum", "term"):
            return self.get_row_formula(quantity)
        named_sum = registry.sums[quantity.name]
        total = named_sum.total
        if (formula := self.get_total(named_sum.owner)) is not registry.formulas[named_sum.owner]:
            pairs = zip(
                registry.sums_by_owner[named_sum.owner], find_row_sums(formula), strict=False
            )
            total = dict(pairs).get(total, total)
        return total if quantity.kind == "sum" else get_row_term(total)


class Rounding(NamedTuple):
    """Rounds the values of `stages` to `digits` significant digits, or decimal places."""

    stages: frozenset[str] = frozenset()
    digits: int = 0
    is_fixed_point: bool = False

    def __call__(self, stage: str, value: Any) -> Any:
        if stage not in self.stages:
            return value
        with np.errstate(all="ignore"):
            exponent = np.floor(np.log10(np.abs(value)))
            decimal_places = self.digits - 1 - exponent
            if self.is_fixed_point:
                decimal_places = np.maximum(self.digits, _MIN_SIGNIFICANT_DIGITS - 1 - exponent)
            scale = 10.0**decimal_places
            rounded = np.sign(value) * np.floor(np.abs(value) * scale + 0.5 + 1e-9) / scale
        return np.where(np.isfinite(rounded), rounded, value)[()]

    def __str__(self) -> str:
        return f"{self.digits} {'decimal places' if self.is_fixed_point else 'significant digits'}"


class Overrides(NamedTuple):
    """A typed value or a rounding applies where a number is used, not where it is computed."""

    formulas: StepFormulas
    values: Mapping[QuantityId, float] = MappingProxyType({})
    rounding: Rounding = Rounding()

    def get_operand(self, quantity: QuantityId, stage: str, value: Any) -> Any:
        """Return `value` as later formulas use it: as typed, or else rounded for `stage`."""
        return self.apply_typed_values(quantity, self.rounding(stage, value))

    def apply_typed_values(self, quantity: QuantityId, value: Any) -> Any:
        """Return the value typed for `quantity`, or else `value` with its typed entries."""
        if quantity in self.values or not (self.values and np.ndim(value)):
            return self.values.get(quantity, value)
        value = np.array(value)
        for array, index, typed_value in self.iter_typed_values():
            if array == quantity:
                value[index] = typed_value
        return value

    def iter_typed_values(self) -> Iterator[tuple[QuantityId, Index, float]]:
        """Yield each typed value with its array and its index, which is () for a scalar."""
        for quantity, value in self.values.items():
            yield (*self.formulas.registry.split_entry(quantity), value)
