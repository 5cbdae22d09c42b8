"""Per-row values and their sums at fixed parameters, with few passes over the dataset."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sympy import Add, Expr, Mul

from explainer.array_types import FloatArray, IntArray
from explainer.dataset.features import Dataset
from explainer.errors import InputError
from explainer.quantities.array_structure import (
    get_row_shape,
    get_row_term,
    has_row_axis,
    is_row_sum,
)
from explainer.quantities.forward_pass import Scope, evaluate_forward_pass, replace_in_row
from explainer.quantities.overrides import Overrides, StepFormulas
from explainer.quantities.registry import NamedSum, QuantityId, get_quantity_registry
from explainer.quantities.step_inputs import StepInputs
from explainer.symbolic.arrays import MatrixProduct, get_shape
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    Frac,
    Neg,
    Variable,
    find_outermost,
    find_variables,
    rebuild_node,
    substitute_nodes,
)
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import COST
lazy from explainer.prepared_problem import PreparedProblem

_MAX_WINDOW_COUNT = 64
MAX_DIRECT_SUM_ROWS = 2000  # up to this row count, a direct sum is cheap
CANCELLATION_TOLERANCE = 1e-13  # a smaller sum, relative to its terms, is rounding error


class RowSumEvaluator:
    """Evaluates per-row formulas and their sums for `inputs`.

    Without `overrides`, a sum over many rows is recovered from the recorded cost or gradient.
    """

    def __init__(
        self, prepared: PreparedProblem, inputs: StepInputs, overrides: Overrides | None
    ) -> None:
        self.prepared, self.inputs = prepared, inputs
        self.registry = get_quantity_registry(prepared)
        self.parameters, self.batch = inputs.parameters, inputs.batch
        self.is_overridden = overrides is not None
        self.overrides = overrides or Overrides(StepFormulas(prepared))
        self._sums: dict[tuple[Expr, bool], Any] = {}
        self._windows: dict[tuple[int, ...], Scope] = {}
        self._scopes: dict[bool | None, Scope] = {}
        self._totals: dict[tuple[Expr, Variable], Any] = {}

    def share_caches(self, other: RowSumEvaluator) -> None:
        """Use the caches of `other`, which must differ only in the cost and its derivatives."""
        self._sums, self._totals = other._sums, other._totals
        self._scopes, self._windows = other._scopes, other._windows

    def get_row_numbers(self, batched: bool = False) -> IntArray:
        """Return the table row numbers of the training set, or of the batch if `batched`."""
        row_numbers = (
            np.arange(0) if self.inputs.dataset is None else self.inputs.dataset.row_numbers
        )
        return row_numbers[self.batch] if batched and self.batch is not None else row_numbers

    def count_rows(self, batched: bool = False) -> int:
        """Return the size of the training set, or of the batch if `batched`."""
        batch = self.batch if batched else None
        return len(self.inputs.dataset or ()) if batch is None else len(batch)

    def get_scope(self, batched: bool = False) -> Scope:
        """Return every variable's values on the training set, or on the batch if `batched`."""
        dataset, batched = self.inputs.dataset, self._is_batch(batched)
        if (scope := self._scopes.get(batched)) is None:
            scope = self._evaluate_scope(
                dataset.select(self.batch) if dataset and batched else dataset
            )
            scope |= self._build_count_scope(batched)
            if self.is_overridden or self.count_rows(batched) <= MAX_DIRECT_SUM_ROWS:
                self._scopes[batched] = scope
        return scope

    def get_window_scope(self, row_numbers: tuple[int, ...], batched: bool = True) -> Scope:
        """Return every variable's values in `row_numbers`, which may be test rows."""
        if row_numbers not in self._windows:
            if len(self._windows) > _MAX_WINDOW_COUNT:
                self._windows.clear()
            self._windows[row_numbers] = self._evaluate_scope(self._select_rows(row_numbers))
        return self._windows[row_numbers] | self._build_count_scope(batched)

    def evaluate_rows(
        self, formula: Expr, row_numbers: Sequence[int], batched: bool = True
    ) -> FloatArray:
        """Return the values of `formula` in `row_numbers`, or one value if there is no dataset."""
        if self.prepared.model.has_arrays:
            return self._evaluate_array_rows(formula, row_numbers, batched)
        if (indices := self._find_indices(row_numbers)) is not None:
            cells = evaluate_expression(
                formula, self.get_scope() | self._build_count_scope(batched)
            )
            return np.full(len(indices), cells) if isinstance(cells, float) else cells[indices]
        cells = evaluate_expression(formula, self.get_window_scope(tuple(row_numbers), batched))
        return np.broadcast_to(cells, len(row_numbers) if self.inputs.dataset else 1)

    def _evaluate_array_rows(
        self, formula: Expr, row_numbers: Sequence[int], batched: bool
    ) -> FloatArray:
        """Return `evaluate_rows` for a model with arrays, where a row may depend on the others."""
        if self.registry.couples_rows(formula):
            batched = batched and bool(np.isin(row_numbers, self.get_row_numbers(True)).all())
            scope_rows = self.get_row_numbers(batched)
            if not np.isin(row_numbers, scope_rows).all():
                raise InputError("This value combines the training rows, so a test row has none.")
            indices = [int(np.argmax(scope_rows == row)) for row in row_numbers]
            scope = self.get_scope(batched)
        elif (  # a matrix for every row could be too large
            len(get_row_shape(formula)) < 2
            and (found_indices := self._find_indices(row_numbers)) is not None
        ):
            indices = found_indices.tolist()
            scope = self.get_scope() | self._build_count_scope(batched)
        else:
            indices = list(range(len(row_numbers) if self.inputs.dataset else 1))
            scope = self.get_window_scope(tuple(row_numbers), batched)
        if not has_row_axis(formula):
            value = evaluate_expression(formula, scope)
            return np.broadcast_to(value, (len(indices), *np.shape(value)))
        return np.asarray(evaluate_expression(formula, scope))[indices]

    def compute_terms(self, total: Expr, owner: Variable) -> FloatArray:
        """Return the terms of the sum `total` in the formula of `owner`, one for each row."""
        batched, (_, typed_values, rounding) = owner != COST, self.overrides
        terms = rounding("term", evaluate_expression(get_row_term(total), self.get_scope(batched)))
        if np.ndim(terms) == len(get_shape(total)):
            terms = np.full((self.count_rows(batched), *np.shape(terms)), terms)
        if typed_values and (named_sum := self.registry.sums_by_owner[owner].get(total)):
            for (kind, name, row, step, _), index, value in self.overrides.iter_typed_values():
                if (kind, name, step) == ("term", named_sum.name, self.inputs.step):
                    terms = replace_in_row(
                        terms, self.get_row_numbers(batched) == row, index, value
                    )
        return terms

    def compute_sum(self, total: Expr, owner: Variable) -> Any:
        """Return the sum `total` in the formula of `owner`, or the value typed for it."""
        key = total, self._is_batch(owner != COST)
        if (value := self._sums.get(key)) is None:
            value = math.nan
            if named_sum := self.registry.sums_by_owner[owner].get(total):
                quantity = QuantityId("sum", named_sum.name, step=self.inputs.step)
                value = self.overrides.values.get(quantity, math.nan)
                if (
                    not self.is_overridden
                    and self.count_rows(named_sum.is_batched) > MAX_DIRECT_SUM_ROWS
                ):
                    value = self._recover_sum(named_sum)
            if not is_finite(value):
                value = self._add_rows(total, owner)
                if named_sum and np.ndim(value):
                    value = self.overrides.apply_typed_values(quantity, value)
            self._sums[key] = value
        return value

    def _add_rows(self, total: Expr, owner: Variable) -> Any:
        """Return the sum `total`, without storing a matrix for each row if that is avoidable."""
        _, typed_values, rounding = self.overrides
        has_typed_terms = any(quantity.kind == "term" for quantity in typed_values)
        if len(get_shape(total)) == 2 and not has_typed_terms and "term" not in rounding.stages:
            value = _add_outer_products(get_row_term(total), self.get_scope(owner != COST))
            if value is not None:
                return value
        return _add_terms(self.compute_terms(total, owner))

    def compute_total(self, owner: Variable) -> Any:
        """Return the cost, or the partial derivative for the parameter `owner`."""
        key = self.overrides.formulas.get_total(owner), owner
        if (value := self._totals.get(key)) is None:
            value = self._totals[key] = self._evaluate_total(*key)
        return value

    def _evaluate_total(self, total_formula: Expr, owner: Variable) -> Any:
        formula, variables_by_sum = _replace_sums_with_variables(total_formula)
        batched, scope = owner != COST, self.scalar_scope
        if self.prepared.model.has_arrays and not self.registry.data_dependents.isdisjoint(
            find_variables(formula)
        ):  # a matrix product sums over the rows
            if not self.is_overridden and self.count_rows(batched) > MAX_DIRECT_SUM_ROWS:
                return self._get_recorded(owner)
            scope = self.get_scope(batched)
        sums = {
            variable: self.compute_sum(total, owner) for total, variable in variables_by_sum.items()
        }
        value = evaluate_expression(formula, scope | self._build_count_scope(batched) | sums)
        if owner.shape:
            value = np.broadcast_to(value, self.prepared.model.layout.shapes[owner])
            if self.inputs.record and not sums:  # a matrix product does not detect cancellation
                value = remove_rounding_noise(value, self.inputs.record.gradient)
        # The training loop evaluates logarithms in a numerically stable form.
        is_usable = self.is_overridden or is_finite(value)
        return value if is_usable else self._get_recorded(owner)

    @property
    def scalar_scope(self) -> Scope:
        """The value of every variable that is the same in all rows."""
        if None not in self._scopes:
            self._scopes[None] = self._evaluate_scope(None)
        return self._scopes[None]

    def _is_batch(self, batched: bool) -> bool:
        return batched and self.batch is not None

    def _get_recorded(self, owner: Variable) -> Any:
        """Return the cost, or a partial derivative, as the training loop computes it."""
        record = self.inputs.record
        if owner == COST:
            return record.cost if record else self._cost
        gradient = record.gradient if record else self._gradient
        return self.registry.get_parameter_value(gradient, owner.name)

    def compute_batch_cost(self, parameters: FloatArray) -> float:
        """Return the cost at `parameters` on the rows that this step's update uses."""
        objective, train = self.prepared.objective, self.prepared.train
        if self.batch is None or train is None:
            return float(objective.compute_cost(parameters))
        return evaluate_expression(
            self.prepared.model.cost, objective.compute_values(parameters, train.select(self.batch))
        )

    @cached_property
    def _cost(self) -> float:
        return float(self.prepared.objective.compute_cost(self.parameters))

    @cached_property
    def _gradient(self) -> FloatArray:
        return self.prepared.objective.compute_gradient(self.parameters)

    @cached_property
    def _scalars(self) -> dict[Variable, Any]:
        model = self.prepared.model
        return {
            **model.layout.unflatten(self.parameters),
            **model.fixed,
            **self.inputs.extra_values,
        }

    def _find_indices(self, row_numbers: Sequence[int]) -> IntArray | None:
        """Return the indices of `row_numbers` in a small training set that has them, or None."""
        if not 0 < self.count_rows() <= MAX_DIRECT_SUM_ROWS:
            return None
        indices = self.get_row_numbers().searchsorted(row_numbers)
        return (
            indices
            if (self.get_row_numbers().take(indices, mode="clip") == row_numbers).all()
            else None
        )

    def _select_rows(self, row_numbers: tuple[int, ...]) -> Dataset | None:
        dataset = (
            find_dataset_with_row(self.prepared, row_numbers[0])
            if row_numbers
            else self.prepared.train
        )
        return dataset and dataset.select(np.searchsorted(dataset.row_numbers, row_numbers))

    def _build_count_scope(self, batched: bool) -> dict[Variable, Any]:
        model = self.prepared.model
        counts = (
            (model.total_count_symbol, self.count_rows()),
            (model.row_count_symbol, self.count_rows(batched)),
        )
        return {variable: float(count) for variable, count in counts if variable is not None}

    def _evaluate_scope(self, dataset: Dataset | None) -> Scope:
        scalars = self._scalars | self._build_count_scope(batched=True)
        return evaluate_forward_pass(scalars, dataset, self.inputs.step, self.overrides)

    def _recover_sum(self, named_sum: NamedSum) -> Any:
        """Return `named_sum` solved from the recorded cost or gradient, or nan if that fails."""
        others = [
            other
            for other in self.registry.sums_by_owner[named_sum.owner].values()
            if other != named_sum
        ]
        if any(
            other.owner == named_sum.owner and (other.total, other.is_batched) not in self._sums
            for other in others
        ):
            return math.nan
        variables_by_sum = {
            other.total: Variable(f"sum {other.name}", shape=get_shape(other.total))
            for other in others
        }
        scope = {
            variables_by_sum[other.total]: self.compute_sum(other.total, other.owner)
            for other in others
        }
        formula = substitute_nodes(self.registry.formulas[named_sum.owner], variables_by_sum)
        try:
            scope |= self._scalars | self._build_count_scope(named_sum.is_batched)
            return _solve_for(named_sum.total, formula, self._get_recorded(named_sum.owner), scope)
        except ArithmeticError, KeyError:  # a factor is 0, or is a definition
            return math.nan


@lru_cache(maxsize=4096)
def _replace_sums_with_variables(formula: Expr) -> tuple[Expr, dict[Expr, Variable]]:
    """Return `formula` with a variable for each outermost sum, and those variables by sum."""
    totals = find_outermost(formula, lambda node: is_row_sum(node) or None)
    variables_by_sum = {
        total: Variable(f"sum {index}", shape=get_shape(total))
        for index, total in enumerate(totals)
    }
    return substitute_nodes(formula, variables_by_sum), variables_by_sum


def is_finite(value: Any) -> bool:
    """Return whether the float `value`, or every entry of the array `value`, is finite."""
    return math.isfinite(value) if isinstance(value, float) else bool(np.isfinite(value).all())


@np.errstate(all="ignore")
def _add_terms(terms: FloatArray) -> Any:
    return _remove_cancellation_error(terms.sum(0), np.abs(terms).max(0))


def _remove_cancellation_error(total: Any, term_magnitude: Any) -> Any:
    is_negligible = abs(total) < CANCELLATION_TOLERANCE * term_magnitude
    if is_negligible.ndim:
        return np.where(is_negligible, 0.0, total)
    return 0.0 if is_negligible else float(total)


def remove_rounding_noise(values: FloatArray, reference: FloatArray) -> FloatArray:
    """Return `values` with 0 for each one that is negligible beside the largest of `reference`."""
    magnitude = np.abs(reference).max()
    return _remove_cancellation_error(values, magnitude) if np.isfinite(magnitude) else values


def _add_outer_products(term: Expr, scope: Scope) -> Any:
    """Return Σ `term` as matrix products if `term` is a sum of outer products, or else None."""
    if isinstance(term, Add):
        totals = [_add_outer_products(operand, scope) for operand in term.args]
        return None if any(total is None for total in totals) else sum(totals)
    if not (isinstance(term, MatrixProduct) and len(get_shape(term.args[0])) == 1):
        return None
    if len(term.args) > 2 or not all(map(has_row_axis, term.args)):
        return None
    left, right = (evaluate_expression(factor, scope) for factor in term.args)
    with np.errstate(all="ignore"):
        magnitudes = np.outer(np.abs(left).max(0), np.abs(right).max(0))
        return _remove_cancellation_error(left.T @ right[:, 0], magnitudes)


def _solve_for(unknown: Expr, formula: Expr, value: Any, scope: dict[Variable, Any]) -> Any:
    """Return the `unknown` for which `formula` equals `value`, or nan if it is not invertible."""
    if formula == unknown:
        return value
    inner, *other_occurrences = (argument for argument in formula.args if argument.has(unknown))
    if other_occurrences:
        return math.nan
    if isinstance(formula, Add | Mul):
        other_value = evaluate_expression(
            rebuild_node(formula, [argument for argument in formula.args if argument is not inner]),
            scope,
        )
        value = value - other_value if isinstance(formula, Add) else value / other_value
    elif isinstance(formula, Frac) and inner is formula.args[0]:
        value = value * evaluate_expression(formula.args[1], scope)
    elif isinstance(formula, Neg):
        value = -value
    elif is_call(formula, "sqrt"):
        value = value * value
    else:
        return math.nan
    return _solve_for(unknown, inner, value, scope)


def find_dataset_with_row(prepared: PreparedProblem, row_number: int) -> Dataset:
    """Return the training or the test set, whichever contains the table row `row_number`."""
    datasets = (prepared.train, prepared.test)
    return next(
        dataset
        for dataset in datasets
        if dataset and dataset.find_row_index(row_number) is not None
    )
