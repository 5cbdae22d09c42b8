"""Defines input quantities from table cells, feature formulas and scaling statistics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.dataset.features import find_feature_columns
from explainer.document import Role, Style
from explainer.quantities.array_structure import Index
from explainer.quantities.registry import QuantityId, get_quantity_registry
from explainer.quantities.row_sums import find_dataset_with_row
from explainer.quantities.scaling_formulas import build_scaled_input
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    RowSum,
    Variable,
    add,
    find_outermost,
    power,
    remove_prime,
    subtract,
)
from explainer.symbolic.functions import make_call
lazy from explainer.prepared_problem import PreparedProblem

DATA_KINDS = ("data", "unscaled", "cell", "shift", "spread")
MAX_EXPANDED_TERMS = 12  # of a sum over rows
REMAINDER = Variable("rest")


class Remainder(NamedTuple):
    """A number that replaces the trailing terms of a long sum."""

    omitted_count: int
    term_number: int | None = None  # its 1-based position in the sum, if other terms can follow


@dataclass(frozen=True)
class Definition:
    """The formula of a quantity, and its operands: other quantities or unnamed floats."""

    formula: Expr
    explicit_operands: dict[Expr, QuantityId | float]
    compact_formula: Expr | None = None  # a shorter form for display, such as Σ for its terms
    resolve_operand: Callable[[Expr], QuantityId | None] | None = None  # for the other operands
    # For an entry: the indices that it reads in each array.
    used_indices: Mapping[Expr, list[Index]] = field(default_factory=dict)
    remainders: tuple[Remainder, ...] = ()

    @cached_property
    def operands(self) -> dict[Expr, QuantityId | float]:
        return (
            {**find_outermost(self.formula, self.resolve_operand), **self.explicit_operands}
            if self.resolve_operand
            else self.explicit_operands
        )

    @property
    def display_formula(self) -> Expr:
        return self.formula if self.compact_formula is None else self.compact_formula


def _get_raw_column(prepared: PreparedProblem, quantity: QuantityId) -> FloatArray:
    assert prepared.train is not None
    return prepared.train.raw_values[get_quantity_registry(prepared).data_variables[quantity.name]]


def get_data_symbol(prepared: PreparedProblem, quantity: QuantityId) -> Expr:
    """Return the symbol of a quantity whose kind is in `DATA_KINDS`."""
    if quantity.kind == "cell":
        return Variable(quantity.name, Role.INPUT)
    if quantity.kind in ("shift", "spread"):
        scaled = build_scaled_input(
            prepared, get_quantity_registry(prepared).data_variables[quantity.name], Style()
        )
        return scaled.scale if quantity.kind == "spread" else scaled.center or Variable("shift")
    variable = get_quantity_registry(prepared).data_variables[quantity.name]
    return variable if quantity.kind == "data" or variable.shape else remove_prime(variable)


def get_data_value(prepared: PreparedProblem, quantity: QuantityId) -> Any:
    """Return the value of a quantity whose kind is in `DATA_KINDS`: a vector if it is one-hot."""
    if quantity.row is None:
        scaler = prepared.scaling.get_scaler(quantity.name)
        return scaler.center if quantity.kind == "shift" else scaler.scale
    if quantity.kind == "cell":
        assert prepared.table is not None
        return float(prepared.table[quantity.name].values[quantity.row - 1])
    dataset = find_dataset_with_row(prepared, quantity.row)
    columns = dataset.values if quantity.kind == "data" else dataset.raw_values
    variable = get_quantity_registry(prepared).data_variables[quantity.name]
    value = columns[variable][dataset.find_row_index(quantity.row)]
    return value if value.ndim else float(value)


def define_data_quantity(prepared: PreparedProblem, quantity: QuantityId) -> Definition | None:
    """Return the definition of a data quantity, or None if it is read from the table."""
    if quantity.kind in ("shift", "spread"):
        return _define_scaling_statistic(prepared, quantity)
    if quantity.kind == "data" and quantity.name in prepared.scaling.scalers:
        return _define_scaled_input(prepared, quantity)
    variable = get_quantity_registry(prepared).data_variables.get(quantity.name)
    feature = (
        None if variable is None or quantity.kind == "cell" else prepared.model.inputs.get(variable)
    )
    if feature is None or isinstance(feature.formula, Variable):
        return None
    columns = find_feature_columns(feature)
    return Definition(
        feature.formula,
        {column: QuantityId("cell", column.name, quantity.row) for column in columns},
    )


def _define_scaled_input(prepared: PreparedProblem, quantity: QuantityId) -> Definition:
    scaled = build_scaled_input(
        prepared, get_quantity_registry(prepared).data_variables[quantity.name], Style()
    )
    operands: dict[Expr, QuantityId | float] = {scaled.raw: quantity._replace(kind="unscaled")}
    if scaled.center is not None:
        operands[scaled.center] = QuantityId("shift", quantity.name)
    operands[scaled.scale] = QuantityId("spread", quantity.name)
    return Definition(scaled.formula, operands)


def _define_scaling_statistic(prepared: PreparedProblem, quantity: QuantityId) -> Definition | None:
    """Return the definition of an input's center or scale, or None for a center of 0."""
    assert prepared.train is not None
    column, row_numbers = _get_raw_column(prepared, quantity), prepared.train.row_numbers

    def get_cell(index: np.intp) -> QuantityId:
        return QuantityId("unscaled", quantity.name, int(row_numbers[index]))

    minimum, maximum = Variable("smallest"), Variable("largest")
    match quantity.kind, prepared.scaling.method:
        case "shift", "max":
            return None
        case "shift", "minmax":
            return Definition(minimum, {minimum: get_cell(column.argmin())})
        case "spread", "minmax" | "mean-range":
            extremes = (get_cell(column.argmax()), get_cell(column.argmin()))
            return Definition(
                subtract(maximum, minimum), {maximum: extremes[0], minimum: extremes[1]}
            )
        case "spread", "max":
            return Definition(
                make_call("abs", maximum), {maximum: get_cell(np.abs(column).argmax())}
            )
    return _define_moment(prepared, quantity)


def _define_moment(prepared: PreparedProblem, quantity: QuantityId) -> Definition:
    """Return the definition of the mean or standard deviation, with its first terms expanded."""
    assert prepared.train is not None
    column, count_symbol = _get_raw_column(prepared, quantity), prepared.model.row_count_symbol
    center, is_deviation = QuantityId("shift", quantity.name), quantity.kind == "spread"
    mean = get_data_symbol(prepared, center)

    def build_term(x: Expr) -> Expr:
        return power(subtract(x, mean), TWO) if is_deviation else x

    def build_average(total: Expr) -> Expr:
        is_sample = is_deviation and prepared.scaling.method == "zscore-sample"
        quotient = Frac(total, subtract(count_symbol, ONE) if is_sample else count_symbol)
        return make_call("sqrt", quotient) if is_deviation else quotient

    cells: dict[Expr, QuantityId | float] = {
        Variable(f"row {row}"): QuantityId("unscaled", quantity.name, row)
        for row in prepared.train.row_numbers[:MAX_EXPANDED_TERMS].tolist()
    }
    terms = list(map(build_term, cells))
    if len(remaining_values := column[MAX_EXPANDED_TERMS:]):
        if is_deviation:
            remaining_values = (remaining_values - get_data_value(prepared, center)) ** 2
        cells[REMAINDER] = float(remaining_values.sum())
        terms.append(REMAINDER)
    raw = get_data_symbol(prepared, quantity._replace(kind="unscaled"))
    x = Variable(raw.name, raw.role, raw.style, is_per_row=True)
    operands = cells | {count_symbol: QuantityId("rows")} | ({mean: center} if is_deviation else {})
    return Definition(
        build_average(add(*terms)), operands, build_average(RowSum(build_term(x), count_symbol))
    )
