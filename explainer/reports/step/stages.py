"""The stages that precede an update's assignments, such as the trials of a line search."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from sympy import Expr

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Style,
    TableBlock,
    TableRow,
)
from explainer.printing.number_format import choose_literal_digits
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.reports.formatting import MAX_COLUMN_COUNT, build_preview_rows, format_cell
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.layout import ParameterLayout
from explainer.training.algorithms.base import Stage, StageEntry


def build_stage_blocks(
    repetitions: Sequence[Stage], layout: ParameterLayout, style: Style
) -> Iterator[Block]:
    """Yield a table of the `repetitions` of one stage, and the entries of the last of them."""
    last_stage = repetitions[-1]
    if last_stage.description:
        yield Paragraph((last_stage.description,))
    if len(repetitions) > 1 or last_stage.result:
        yield _build_table(repetitions, style)
    entries = (
        entry for entry in last_stage.entries if entry.description or entry.formula is not None
    )
    for dimension_count, group in groupby(entries, lambda entry: np.ndim(entry.value)):
        if dimension_count:
            yield from (_build_array_table(entry, layout, style) for entry in group)
        else:
            yield Equations(tuple(_build_line(entry, style) for entry in group))


def _build_array_table(entry: StageEntry, layout: ParameterLayout, style: Style) -> TableBlock:
    """Return a vector or a matrix as a table with a row for each parameter."""
    matrix = np.reshape(entry.value, (layout.size, -1))[:, :MAX_COLUMN_COUNT]

    def build_row(index: int) -> TableRow:
        values = (format_cell(value, style, entry.quantity.role) for value in matrix[index])
        return TableRow((layout.get_entry(index), *values))

    is_matrix = np.ndim(entry.value) == 2
    columns = (
        [entry.quantity, *map(layout.get_entry, range(matrix.shape[1]))]
        if is_matrix
        else ["", entry.quantity]
    )
    rows = build_preview_rows(layout.size, style, build_row)
    return TableBlock(tuple((column,) for column in columns), rows, caption=(entry.description,))


def _build_table(repetitions: Sequence[Stage], style: Style) -> TableBlock:
    def build_row(index: int) -> TableRow:
        stage = repetitions[index]
        values = (
            _to_value(entry.quantity, float(entry.value), style).to_expr(style)
            for entry in stage.entries
        )
        return TableRow((str(index + 1), *values, stage.result))

    quantities = ((entry.quantity,) for entry in repetitions[0].entries)
    header = ((repetitions[0].name,), *quantities, ("result",))
    return TableBlock(header, build_preview_rows(len(repetitions), style, build_row))


def _build_line(entry: StageEntry, style: Style) -> EquationLine:
    explanation = (entry.description,) if entry.description and style.detail != "brief" else ()
    result = _to_value(entry.quantity, float(entry.value), style)
    if entry.formula is None:
        return EquationLine(entry.quantity, (result.to_expr(style),), explanation)
    operands = {node: _to_value(node, number, style) for node, number in entry.operands.items()}
    return substitute_values(entry.formula, operands, style, result).to_line(
        entry.quantity, entry.formula, explanation
    )


def _to_value(symbol: Expr, number: float, style: Style) -> DisplayValue:
    value = DisplayValue(number, min_digits=choose_literal_digits(number, style.digits))
    return value._replace(role=symbol.role) if isinstance(symbol, Variable) else value
