"""The error table, whose columns are the model's variables and the terms of its sums."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import Inline, Style, TableBlock, TableRow, Text, format_text, join_texts
from explainer.printing.number_format import (
    choose_literal_digits,
    compute_last_digit_exponent,
    compute_magnitude,
    format_rounded,
)
from explainer.quantities.arithmetic import DisplayValue
from explainer.quantities.array_structure import Index, get_row_shape
from explainer.quantities.rational_evaluator import build_guess_evaluator, get_step_evaluator
from explainer.quantities.registry import NamedSum, QuantityId
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.reports.step.equation_formatter import EquationFormatter, select_detailed_parameters
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.expressions import Diff, NumberLiteral, iter_subexpressions
from explainer.symbolic.model.definition import COST
from explainer.symbolic.shapes import ROW_AXIS
from explainer.text_format import format_count
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.prepared_problem import PreparedProblem

_MAX_ROWS = {"brief": 6, "normal": 10, "full": 40}
_MAX_COLUMNS_PER_KIND = {"brief": 2, "normal": 4, "full": 12}
_MAX_HEADING_NODES = 14  # subexpressions of a formula
_MAX_RECONCILED_ROWS = 40  # up to this row count, rounded cells must add up to their total
_MAX_EXTRA_DIGITS = 4  # added to a cell so that a sum or difference is reproducible


class ErrorColumn(NamedTuple):
    """A column of the error table, and the sums that have its formula as their term."""

    formula: Expr
    quantity: QuantityId  # of the cells, with `row` unset
    sums: tuple[NamedSum, ...] = ()
    entry_index: Index = ()  # set if one row's value of `formula` is an array

    @property
    def is_batch_only(self) -> bool:
        return self.quantity.kind == "term" and all(named_sum.is_batched for named_sum in self.sums)


def build_error_table(
    result: TrainingResult, step: int, style: Style, window: Sequence[int] | None = None
) -> TableBlock:
    """Return the error table of `step`, for the training row indices `window` or a selection."""
    return build_table(EquationFormatter(get_step_evaluator(result, step, style), style), window)


def build_guess_table(
    prepared: PreparedProblem, parameters: FloatArray, style: Style
) -> TableBlock:
    """Return the error table at `parameters`, without the columns of the gradient."""
    return build_table(
        EquationFormatter(build_guess_evaluator(prepared, parameters, style)[0], style)
    )


def build_table(formatter: EquationFormatter, window: Sequence[int] | None = None) -> TableBlock:
    """Return the error table of the step of `formatter`, which is empty without a dataset."""
    evaluator, row_sums = formatter.evaluator, formatter.evaluator.row_sums
    if not row_sums.count_rows():
        return TableBlock((), ())
    indices = select_row_indices(formatter) if window is None else list(window)
    rows = row_sums.get_row_numbers()[indices].tolist()
    columns, hidden_column_count = _select_columns(formatter)
    cell_formatter = _CellFormatter(formatter, rows)
    formatted_columns = [cell_formatter.format_column(column) for column in reversed(columns)][::-1]
    table_rows: list[TableRow | None] = []
    for offset, row in enumerate(rows):
        if window is None and indices[offset] > (indices[offset - 1] + 1 if offset else 0):
            table_rows.append(None)
        cells = (str(row), *(cells[row] for cells, _ in formatted_columns))
        table_rows.append(
            TableRow(cells, row, evaluator.registry.is_batched and row in cell_formatter.batch_rows)
        )
    total_rows = [
        TableRow(
            (label, *(totals.get(batched, "") for _, totals in formatted_columns)),
            is_highlighted=batched,
        )
        for label, batched in (("sum", False), ("batch", True))
        if any(batched in totals for _, totals in formatted_columns)
    ]
    header = (("row",), *(_build_heading(evaluator, column) for column in columns))
    has_omitted_rows = window is None and len(rows) < row_sums.count_rows()
    caption = _build_caption(evaluator, columns, has_omitted_rows, hidden_column_count)
    if cell_formatter.has_zeroed_total:
        caption = join_texts([caption, "A sum too small for its column's digits shows as 0."])
    return TableBlock(header, tuple(table_rows), tuple(total_rows), caption)


def select_row_indices(formatter: EquationFormatter) -> list[int]:
    """Return the indices of the rows to show: the first, the last, and the start of the batch."""
    row_sums, max_count = formatter.evaluator.row_sums, _MAX_ROWS[formatter.style.detail]
    row_count = row_sums.count_rows()
    if row_count <= max_count + 2:
        return list(range(row_count))
    if row_sums.batch is None:
        return [*range(max_count - 4), row_count - 2, row_count - 1]
    return sorted({0, *row_sums.batch[: max_count - 2].tolist(), row_count - 1})


def _select_columns(formatter: EquationFormatter) -> tuple[list[ErrorColumn], int]:
    """Return the visible columns and the number of hidden ones."""
    evaluator, max_count = formatter.evaluator, _MAX_COLUMNS_PER_KIND[formatter.style.detail]
    model, registry = evaluator.model, evaluator.registry
    sums: dict[Expr, list[NamedSum]] = {}
    for named_sum in registry.sums.values():
        if (named_sum.owner == COST or evaluator.record) and not get_row_shape(named_sum.term):
            sums.setdefault(named_sum.term, []).append(named_sum)
    row_variables = [
        variable
        for variable in registry.definitions
        if variable.has_row_axis and not variable.row_shape
    ]
    intermediates = [
        variable
        for variable in row_variables
        if variable in model.definitions and variable not in model.predictions
    ]
    adjoints = [
        variable
        for variable in row_variables
        if variable not in model.definitions and evaluator.record
    ]
    detailed_parameters = select_detailed_parameters(formatter)[: 2 * max_count]
    gradient_terms = [
        term for term, named_sums in sums.items() if named_sums[0].owner in detailed_parameters
    ]
    groups = [
        list(model.inputs) if not model.classes or len(model.inputs) <= 2 else [],
        list(model.targets),
        intermediates if len(intermediates) <= max_count else [],
        list(model.predictions),
        [error for error in registry.errors.values() if not get_row_shape(error)],
        [term for term, named_sums in sums.items() if named_sums[0].owner == COST],
        adjoints if len(adjoints) <= max_count else [],
    ]
    visible = [*_truncate_group(group, max_count) for group in groups]
    visible += gradient_terms
    all_formulas = {*model.inputs, *model.targets, *intermediates, *adjoints, *sums, *visible}

    def build_column(formula: Expr) -> ErrorColumn:
        named_sums = tuple(sums.get(formula, ()))
        if formula in registry.keys_by_expr:
            return ErrorColumn(
                formula, registry.get_quantity(formula, None, evaluator.step), named_sums
            )
        return ErrorColumn(
            formula, evaluator.build_quantity("term", named_sums[0].name), named_sums
        )

    columns = list(map(build_column, dict.fromkeys(visible)))
    hidden_count = len(all_formulas) - len(columns)
    if model.classes:
        class_count = min(len(model.classes), max_count + 1)
        hidden_count += len(model.classes) - class_count
        columns = [*_split_by_class(column, class_count) for column in columns]
    return columns, hidden_count


def _split_by_class(column: ErrorColumn, class_count: int) -> list[ErrorColumn]:
    """Return one column for each class if `column` is the prediction, or else `column`."""
    if column.quantity.kind != "prediction":
        return [column]
    return [
        column._replace(quantity=column.quantity.with_index((index,)), entry_index=(index,))
        for index in range(class_count)
    ]


def _is_class_label(evaluator: StepEvaluator, column: ErrorColumn) -> bool:
    return bool(evaluator.model.classes) and column.formula in evaluator.model.targets


def _truncate_group(group: list[Expr], max_count: int) -> list[Expr]:
    return group if len(group) <= max_count else group[: max_count - 1]


def _has_long_formula(column: ErrorColumn) -> bool:
    return len(list(iter_subexpressions(column.formula))) > _MAX_HEADING_NODES


def _get_column_formula(evaluator: StepEvaluator, column: ErrorColumn) -> Expr:
    """Return the formula of a cell, which has the row index i even if the model has none."""
    if get_shape(column.formula)[:1] != (ROW_AXIS,):
        return column.formula
    return evaluator.get_row_symbol(column.quantity, "i")


def _build_heading(evaluator: StepEvaluator, column: ErrorColumn) -> Text:
    """Return the column's formula, or "term of …" if the formula is too long."""
    if column.entry_index:
        return (evaluator.model.classes[column.entry_index[0]],)
    if _is_class_label(evaluator, column):
        return ("true class",)
    if not _has_long_formula(column):
        return (_get_column_formula(evaluator, column),)
    named_sum = column.sums[0]
    owner_symbol = COST if named_sum.owner == COST else Diff(COST, named_sum.owner)
    _, _, sum_number = named_sum.name.partition(":")
    template = "term {number} of {owner}" if sum_number else "term of {owner}"
    return format_text(template, number=sum_number, owner=owner_symbol)


def _build_caption(
    evaluator: StepEvaluator,
    columns: list[ErrorColumn],
    has_omitted_rows: bool,
    hidden_column_count: int,
) -> Text:
    sentences = [
        format_text(
            "The {heading} is {formula}.",
            heading=_build_heading(evaluator, column),
            formula=_get_column_formula(evaluator, column),
        )
        for column in filter(_has_long_formula, columns)
    ]
    if evaluator.model.classes:
        sentences.insert(0, format_text("Under each class is its predicted probability."))
    if has_omitted_rows:
        sentences.append(
            format_text("The sums are over all {} rows.", f"{evaluator.row_sums.count_rows():,}")
        )
    if evaluator.row_sums.batch is not None:
        sentences.append(
            format_text("The marked rows are the batch: the gradient uses these alone.")
        )
    if hidden_column_count:
        sentences.append(
            format_text("Not shown: {}.", format_count(hidden_column_count, "more column"))
        )
    return join_texts(sentences)


class _CellFormatter:
    """Formats the cells of `rows`, rounded so that a short column adds up to its total."""

    def __init__(self, formatter: EquationFormatter, rows: list[int]) -> None:
        self.formatter, self.evaluator = formatter, formatter.evaluator
        self.digits = formatter.style.digits
        row_sums = self.evaluator.row_sums
        # A short table is rounded as a whole, so that a cell is the same in every window.
        self.rows = (
            row_sums.get_row_numbers().tolist()
            if row_sums.count_rows() <= _MAX_RECONCILED_ROWS
            else rows
        )
        # The exponent of each cell's last digit, by column and row; filled from right to left.
        self.decimal_places: dict[QuantityId, dict[int, int]] = {}
        self.has_zeroed_total = False  # a total was rounded to 0
        self.batch_rows = set(self.rows)
        if row_sums.batch is not None:
            self.batch_rows = set(
                np.intersect1d(self.rows, row_sums.get_row_numbers(True)).tolist()
            )

    def format_column(self, column: ErrorColumn) -> tuple[dict[int, Inline], dict[bool, Inline]]:
        """Return the cells by row number, and the totals keyed by `is_batched`."""
        rows = [row for row in self.rows if row in self.batch_rows or not column.is_batch_only]
        cells: dict[int, Inline] = dict.fromkeys(self.rows, "")
        if _is_class_label(self.evaluator, column):
            return {row: self.evaluator.get_class_label(row) for row in self.rows}, {}
        totals = {
            named_sum.is_batched: self.formatter.get_display_value(
                self.evaluator.build_quantity("sum", named_sum.name)
            )
            for named_sum in column.sums
        }
        if self.evaluator.is_exact:
            cells |= {
                row: self.formatter.format_value(column.quantity._replace(row=row)) for row in rows
            }
            return cells, {
                key: total.to_expr(self.formatter.style) for key, total in totals.items()
            }
        values = self._evaluate_cells(column, rows)
        decimal_places = self.decimal_places[column.quantity] = self._choose_decimal_places(
            column, values
        )
        total_cells: dict[bool, Inline] = {}
        for batched, total in totals.items():
            summed_rows = [row for row in rows if row in self.batch_rows or not batched]
            is_complete = len(summed_rows) == self.evaluator.row_sums.count_rows(batched)
            decimal_place = (
                self._reconcile_total(
                    total, {row: values[row] for row in summed_rows}, decimal_places
                )
                if is_complete
                else None
            )
            total_cells[batched] = self._format_cell(total, decimal_place)
        role = self.formatter.get_role(column.quantity)
        is_traceable = self.evaluator.step is not None
        for row, number in values.items():
            name = str(column.quantity._replace(row=row)) if is_traceable else ""
            cells[row] = self._format_cell(
                DisplayValue(number, role, name), decimal_places.get(row)
            )
        return cells, total_cells

    def _evaluate_cells(self, column: ErrorColumn, rows: list[int]) -> dict[int, float]:
        row_sums = self.evaluator.row_sums
        values = row_sums.evaluate_rows(column.formula, self.rows, column.is_batch_only)
        cells = values.transpose()[column.entry_index].tolist()
        return {row: cell for row, cell in zip(self.rows, cells, strict=True) if row in rows}

    def _format_cell(self, value: DisplayValue, decimal_place: int | None) -> Inline:
        if decimal_place is None or not math.isfinite(value.number):
            return value.to_expr(self.formatter.style)
        return NumberLiteral(
            format_rounded(float(value.number), decimal_place), value.role, value.quantity
        )

    def _choose_decimal_places(
        self, column: ErrorColumn, values: dict[int, float]
    ) -> dict[int, int]:
        """Return each cell's rounding exponent. A prediction is as precise as its error."""
        finite = {row: value for row, value in values.items() if value and math.isfinite(value)}
        if column.quantity.kind == "data":
            return {
                row: compute_last_digit_exponent(value, choose_literal_digits(value, self.digits))
                for row, value in finite.items()
            }
        decimal_places = {
            row: compute_last_digit_exponent(number, self.digits) for row, number in finite.items()
        }
        if column.quantity.kind == "prediction":
            error_decimal_places = self.decimal_places.get(
                column.quantity._replace(kind="error"), {}
            )
            for row, decimal_place in decimal_places.items():
                decimal_places[row] = self._refine_decimal_places(
                    finite, {row: decimal_place}, error_decimal_places.get(row, decimal_place)
                )[row]
        return decimal_places

    def _refine_decimal_places(
        self, cells: dict[int, float], decimal_places: dict[int, int], target_exponent: int
    ) -> dict[int, int]:
        """Return `decimal_places` refined towards the target, by at most `_MAX_EXTRA_DIGITS`."""
        max_magnitude = max((abs(cells[row]) for row in decimal_places), default=1)
        common_exponent = max(
            target_exponent,
            compute_last_digit_exponent(max_magnitude, self.digits + _MAX_EXTRA_DIGITS),
        )
        return {
            row: min(decimal_place, common_exponent)
            for row, decimal_place in decimal_places.items()
        }

    def _reconcile_total(
        self, total: DisplayValue, cells: dict[int, float], decimal_places: dict[int, int]
    ) -> int | None:
        """Return the rounding exponent of `total`, or None if the cells cannot add up to it.

        `decimal_places` is refined in place until the rounded cells add up to the rounded total.
        """
        value = float(total.number)
        if not value or not all(map(math.isfinite, (value, *cells.values()))):
            return None
        rows = [row for row in cells if row in decimal_places]
        max_exponent = max((compute_magnitude(cells[row]) for row in rows), default=0)
        min_exponent = compute_last_digit_exponent(value, self.digits)
        if self.evaluator.is_converged:  # a nearly cancelled total does not justify long cells
            min_exponent = max(min_exponent, max_exponent - self.digits + 1)
        for decimal_place in range(min_exponent, max_exponent + 1):
            rounded_total = Fraction(format_rounded(value, decimal_place))
            for target_exponent in (
                max_exponent,
                decimal_place,
                decimal_place - 1,
                decimal_place - 2,
            ):
                refined = self._refine_decimal_places(
                    cells, {row: decimal_places[row] for row in rows}, target_exponent
                )
                cell_sum = sum(Fraction(format_rounded(cells[row], refined[row])) for row in rows)
                if abs(cell_sum - rounded_total) <= Fraction(10) ** decimal_place:
                    decimal_places |= refined
                    self.has_zeroed_total |= not rounded_total
                    return decimal_place
        return None
