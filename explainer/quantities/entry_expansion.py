"""Expands one entry of an array formula into a scalar formula over entries of its operands."""

import math
from collections.abc import Callable, Iterable
from itertools import islice, product
from typing import Any, Protocol

import numpy as np
from sympy import Add, Expr, Mul

from explainer.document import Role
from explainer.quantities.arithmetic import evaluate_with_operands
from explainer.quantities.array_structure import (
    Index,
    get_summand,
    has_row_axis,
    is_row_sum,
    split_product,
)
from explainer.quantities.data_definitions import (
    MAX_EXPANDED_TERMS,
    REMAINDER,
    Definition,
    Remainder,
)
from explainer.quantities.registry import QuantityId
from explainer.quantities.row_sums import CANCELLATION_TOLERANCE, RowSumEvaluator
from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
    make_array_call,
)
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ZERO,
    Frac,
    MatrixTranspose,
    Neg,
    RowSum,
    Variable,
    add,
    find_variables,
    mul,
    power,
    rebuild_node,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, make_call
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Dimension, Shape
lazy from explainer.symbolic.model.definition import Model

_MAX_COFACTOR_SIZE = 3  # a larger determinant or inverse is computed numerically
_MAX_UNSHIFTED_SCORE = 20  # beyond this magnitude, softmax subtracts the largest score
_LEADING_COUNT = 3


class QuantitySource(Protocol):
    """The members of `StepEvaluator` that an expansion reads; they are documented there."""

    model: Model
    row_sums: RowSumEvaluator

    def find_quantity(self, node: Expr, row: int | None, batched: bool) -> QuantityId | None: ...
    def resolve_feature(self, entry: QuantityId) -> QuantityId: ...
    def get_symbol(self, quantity: QuantityId) -> Expr: ...
    def get_entry_symbol(self, array: Expr, index: Index) -> Expr: ...
    def get_operand_values(self, definition: Definition) -> dict[Expr, Any]: ...
    def compute(self, quantity: QuantityId) -> Any: ...


class EntryExpander:
    """Builds the `Definition` of one entry. An instance expands one formula.

    An index has one coordinate for each axis of the shape. On ROW_AXIS it is a table row number.
    A sum of more than `max_term_count` terms ends in a remainder. With `inlines_row_sums`, a sum
    over rows is expanded into its products instead of being one operand.
    """

    def __init__(
        self,
        evaluator: QuantitySource,
        row: int | None,
        is_batched: bool,
        max_term_count: int = MAX_EXPANDED_TERMS,
        inlines_row_sums: bool = False,
    ) -> None:
        self._evaluator, self._row, self._is_batched = evaluator, row, is_batched
        self._max_term_count, self._inlines_row_sums = max_term_count, inlines_row_sums
        self._operands: dict[Expr, QuantityId | float] = {}
        self._symbols: dict[Expr, Expr] = {}
        self._used_indices: dict[Expr, list[Index]] = {}
        self._remainders: list[Remainder] = []

    def define(self, formula: Expr, index: Index, is_own_formula: bool = False) -> Definition:
        """Return the definition of the entry at `index` of the value of `formula` in the row.

        `is_own_formula` expands `formula` even though it is itself a quantity.
        """
        if get_shape(formula)[:1] == (ROW_AXIS,):
            assert self._row is not None
            index = (self._row, *index)
        expanded = (self._expand_operation if is_own_formula else self._expand)(formula, index)
        operands = {
            variable: self._operands[variable]
            for variable in find_variables(expanded)
            if variable in self._operands
        }
        return Definition(
            expanded,
            operands,
            substitute_nodes(expanded, self._symbols),
            used_indices=self._used_indices,
            remainders=tuple(self._remainders),
        )

    def _expand(self, node: Expr, index: Index) -> Expr:
        evaluator = self._evaluator
        is_on_row_axis = get_shape(node)[:1] == (ROW_AXIS,)
        row = index[0] if is_on_row_axis else self._row
        quantity = evaluator.find_quantity(node, row, self._is_batched)
        if quantity is None or (self._inlines_row_sums and isinstance(node, RowSum)):
            return self._expand_operation(node, index)
        self._used_indices.setdefault(node, []).append(index)
        entry = quantity.with_index(index[is_on_row_axis:])
        placeholder = Variable(f"value of {entry}")
        self._operands[placeholder] = evaluator.resolve_feature(entry)
        self._symbols[placeholder] = evaluator.get_symbol(entry)
        return placeholder

    def _expand_operation(self, node: Expr, index: Index) -> Expr:
        if (summand := get_summand(node)) is not None:
            return self._add_entries(summand, lambda: self._evaluate(node))
        match node:
            case MatrixTranspose(args=(operand,)):
                return self._expand(operand, _pad_index(index)[::-1][: len(get_shape(operand))])
            case MatrixProduct():
                return self._expand_product(node, index)
            case FeatureVector() | DesignMatrix():
                return self._expand(node.args[index[-1]], ())
            case Ones():
                return ONE
            case RowSum():
                return self._expand_row_sum(node, index)
            case ArrayCall():
                return self._expand_array_call(node, index)
            case Call():
                return make_call(node.function, *self._expand_operands(node.operands, index))
        if not node.args:
            return node
        operands = self._expand_operands(node.args, index)
        if isinstance(node, Add):  # W x + b is one sum
            return add(
                *(
                    term
                    for argument, operand in zip(node.args, operands, strict=True)
                    for term in (
                        operand.args
                        if isinstance(argument, MatrixProduct) and isinstance(operand, Add)
                        else (operand,)
                    )
                )
            )
        return rebuild_node(node, operands)

    def _expand_operands(self, operands: Iterable[Expr], index: Index) -> list[Expr]:
        return [
            self._expand(operand, _broadcast_index(index, get_shape(operand)))
            for operand in operands
        ]

    def _expand_product(self, node: Expr, index: Index) -> Expr:
        left, right = split_product(node)
        left_shape, right_shape = get_shape(left), get_shape(right)
        row, column = _pad_index(index)

        def build_term(inner: int) -> Expr | None:
            factors = (
                (left, (row, inner)[: len(left_shape)]),
                (right, (inner, column)[: len(right_shape)]),
            )
            if any(self._is_absent_class(*factor) for factor in factors):
                return None
            entries = (self._expand(*factor) for factor in factors)
            return mul(*(entry for entry in entries if entry != ONE))

        def compute_total() -> float:
            return self._evaluate_entry(node, index)

        is_one_hot = any(map(self._has_class_factor, (left, right)))
        coordinates = self._list_coordinates((*right_shape, UNIT_AXIS)[0])
        if is_one_hot and right_shape[:1] != (ROW_AXIS,):
            return add(*(term for term in map(build_term, coordinates) if term is not None))
        terms = (build_term(inner) or ZERO for inner in coordinates)
        return self._add_terms(terms, len(coordinates), compute_total)

    def _has_class_factor(self, node: Expr) -> bool:
        """Return whether `node` is the one-hot target, or a product with it."""
        if isinstance(node, MatrixTranspose | Mul):
            return any(map(self._has_class_factor, node.args))
        return bool(self._evaluator.model.classes) and node in self._evaluator.model.targets

    def _is_absent_class(self, node: Expr, index: Index) -> bool:
        """Return whether the entry has a factor that is a 0 of the one-hot target."""
        if not self._has_class_factor(node):
            return False
        if isinstance(node, MatrixTranspose):
            operand = node.args[0]
            return self._is_absent_class(
                operand, _pad_index(index)[::-1][: len(get_shape(operand))]
            )
        if isinstance(node, Mul):
            return any(
                self._is_absent_class(factor, _broadcast_index(index, get_shape(factor)))
                for factor in node.args
            )
        return not self._evaluate_entry(node, index)

    def _expand_row_sum(self, node: Expr, index: Index) -> Expr:
        outer_row = self._row

        def build_term(row: int) -> Expr:
            self._row = row
            term = self._expand(node.args[0], index)
            self._row = outer_row
            return term

        rows = self._list_coordinates(ROW_AXIS)
        return self._add_terms(
            map(build_term, rows), len(rows), lambda: self._evaluate_entry(node, index)
        )

    def _add_entries(self, array: Expr, compute_total: Callable[[], float]) -> Expr:
        axes = [self._list_coordinates(dimension) for dimension in get_shape(array)]
        terms = (self._expand(array, index) for index in product(*axes))
        return self._add_terms(terms, math.prod(map(len, axes)), compute_total)

    def _add_terms(
        self, terms: Iterable[Expr], term_count: int, compute_total: Callable[[], float]
    ) -> Expr:
        """Return the sum of `terms`. If it is long, one number replaces all but the first."""
        if term_count <= self._max_term_count:
            return add(*terms)
        is_abbreviated = self._max_term_count < MAX_EXPANDED_TERMS
        leading = list(islice(terms, _LEADING_COUNT if is_abbreviated else MAX_EXPANDED_TERMS))
        total, subtotal = compute_total(), self._evaluate_expansion(add(*leading))
        is_cancelled = abs(total - subtotal) <= CANCELLATION_TOLERANCE * abs(total)
        self._remainders.append(Remainder(term_count - len(leading), len(leading) + 1))
        return add(*leading, self._add_number(0.0 if is_cancelled else total - subtotal, REMAINDER))

    def _add_number(self, value: float, symbol: Expr) -> Expr:
        placeholder = Variable(f"number {len(self._operands)}", Role.INTERMEDIATE)
        self._operands[placeholder], self._symbols[placeholder] = value, symbol
        return placeholder

    def _expand_array_call(self, node: Expr, index: Index) -> Expr:
        operand, shape = node.operand, get_shape(node.operand)
        match node.function:
            case "norm":
                squares = self._add_entries(power(operand, TWO), lambda: self._evaluate(node) ** 2)
                return make_call("sqrt", squares)
            case "norm1":
                return self._add_entries(make_call("abs", operand), lambda: self._evaluate(node))
            case "softmax" | "logsumexp":
                return self._expand_exponentials(node, index)
            case "diag" if len(shape) == 1:
                return self._expand(operand, index[:1]) if index[0] == index[1] else ZERO
            case "diag":
                return self._expand(operand, index * 2)
        coordinates = self._list_coordinates(shape[0])
        if node.function == "trace":
            terms = (self._expand(operand, (position, position)) for position in coordinates)
            return self._add_terms(terms, len(coordinates), lambda: self._evaluate(node))
        if len(coordinates) > _MAX_COFACTOR_SIZE:
            symbol = self._evaluator.get_entry_symbol(node, index)
            return self._add_number(self._evaluate_entry(node, index), symbol)
        if node.function == "det":
            return self._expand_minor(operand, coordinates, coordinates)
        minor_columns, minor_rows = (
            [position for position in coordinates if position != removed] for removed in index
        )
        minor = self._expand_minor(operand, minor_rows, minor_columns)
        determinant = self._expand(make_array_call("det", operand), ())
        return Frac(Neg(minor) if sum(index) % 2 else minor, determinant)

    def _expand_minor(self, matrix: Expr, rows: list[int], columns: list[int]) -> Expr:
        """Return the determinant of a submatrix, by cofactor expansion along its first row."""
        if len(rows) < 2:
            return self._expand(matrix, (rows[0], columns[0])) if rows else ONE
        terms = []
        for offset, column in enumerate(columns):
            entry = self._expand(matrix, (rows[0], column))
            other_columns = [other for other in columns if other != column]
            term = mul(entry, self._expand_minor(matrix, rows[1:], other_columns))
            terms.append(Neg(term) if offset % 2 else term)
        return add(*terms)

    def _expand_exponentials(self, node: Expr, index: Index) -> Expr:
        """Return an entry of softmax or logsumexp, shifted if an exponential could overflow."""
        operand, shape = node.operand, get_shape(node.operand)
        prefix = _pad_index(index)[: len(shape) - 1]
        coordinates = self._list_coordinates(shape[-1])
        scores = self._evaluate_slice(operand, prefix)
        is_shifted = np.abs(scores).max() > _MAX_UNSHIFTED_SCORE
        largest = (*prefix, coordinates[int(scores.argmax())])

        def build_exponential(coordinate: int) -> Expr:
            score = self._expand(operand, (*prefix, coordinate))
            shifted = subtract(score, self._expand(operand, largest)) if is_shifted else score
            return make_call("exp", shifted)

        total = self._add_terms(
            map(build_exponential, coordinates),
            len(coordinates),
            lambda: float(np.exp(scores - (scores.max() if is_shifted else 0)).sum()),
        )
        if node.function == "softmax":
            return Frac(build_exponential(index[-1]), total)
        logarithm = make_call("log", total)
        return add(self._expand(operand, largest), logarithm) if is_shifted else logarithm

    def _list_coordinates(self, dimension: Dimension) -> list[int]:
        if dimension == ROW_AXIS:
            return list(self._evaluator.row_sums.get_row_numbers(self._is_batched).tolist())
        return list(range(1 if dimension == UNIT_AXIS else int(dimension)))

    def _evaluate(self, node: Expr) -> float:
        return self._evaluate_entry(node, ())

    def _evaluate_entry(self, node: Expr, index: Index) -> float:
        return float(self._evaluate_slice(node, index))

    def _evaluate_slice(self, node: Expr, index: Index) -> Any:
        """Return the value of `node` at `index`, which may omit trailing coordinates."""
        evaluator, row = self._evaluator, self._row
        if is_row_sum(node) and (total := evaluator.find_quantity(node, None, self._is_batched)):
            return np.asarray(evaluator.compute(total))[index]
        if index and get_shape(node)[0] == ROW_AXIS:
            row, index = index[0], index[1:]
        elif get_shape(node)[:1] == (ROW_AXIS,) or not has_row_axis(node):
            scope = evaluator.row_sums.get_scope(self._is_batched)
            return np.asarray(evaluate_expression(node, scope))[index]
        assert row is not None
        return evaluator.row_sums.evaluate_rows(node, [row], self._is_batched)[0][index]

    def _evaluate_expansion(self, formula: Expr) -> float:
        definition = Definition(formula, self._operands)
        return float(
            evaluate_with_operands(formula, self._evaluator.get_operand_values(definition))
        )


def _pad_index(index: Index) -> Index:
    """Return `index` as (row, column): a vector is one column, and a scalar one entry."""
    return (*index, 0, 0)[:2]


def _broadcast_index(index: Index, shape: Shape) -> Index:
    """Return the entry of an operand of `shape` that the elementwise result at `index` reads."""
    trailing = index[len(index) - len(shape) :]
    return tuple(
        0 if dimension == UNIT_AXIS else coordinate
        for coordinate, dimension in zip(trailing, shape, strict=True)
    )
