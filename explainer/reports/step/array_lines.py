"""Formats an array quantity as matrices side by side, with one entry worked in full."""

from collections.abc import Iterator, Sequence

import numpy as np
from sympy import Expr

from explainer.document import EquationLine, Role, Text
from explainer.printing.matrices import MatrixOptions, build_matrix
from explainer.quantities.array_structure import Index, has_row_axis, split_product
from explainer.quantities.data_definitions import Definition
from explainer.quantities.registry import UPDATED_KINDS, QuantityId
from explainer.reports.formatting import format_number_or_array
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
)
from explainer.symbolic.expressions import ONE, ZERO, MatrixTranspose, Variable, rewrite_nodes
from explainer.symbolic.functions import Call
from explainer.symbolic.matrix_algebra import is_identity_matrix
from explainer.symbolic.shapes import ROW_AXIS


def select_worked_index(formatter: EquationFormatter, quantity: QuantityId) -> Index:
    """Return the index of the entry to work in full: the first nonzero one, if there is one."""
    evaluator = formatter.evaluator
    if not (shape := evaluator.get_shape(quantity)):
        return ()
    if quantity.kind in UPDATED_KINDS:
        quantity = evaluator.build_quantity("gradient", quantity.name)
    if quantity.row is None and evaluator.spans_rows(quantity):
        rows = evaluator.row_sums.get_row_numbers(evaluator.is_batched(quantity))
        offset = int(np.argmax(rows == formatter.row))  # the selected row, or else the first
        return offset, *select_worked_index(formatter, quantity._replace(row=int(rows[offset])))
    flat_index = np.argmax(evaluator.get_value(quantity) != 0)
    return tuple(map(int, np.unravel_index(flat_index, shape)))


def select_worked_entry(formatter: EquationFormatter, quantity: QuantityId) -> QuantityId:
    """Return the entry of `quantity` to work in full, or `quantity` itself if it is a scalar."""
    return formatter.evaluator.get_entry(quantity, select_worked_index(formatter, quantity))


def is_worked_in_full(formatter: EquationFormatter, parameter: Variable) -> bool:
    """Return whether the gradient and update of `parameter` show the arithmetic of an entry.

    Below full detail, only scalars and the first array do.
    """
    arrays = [other for other in formatter.evaluator.model.parameters if other.shape]
    return formatter.style.detail == "full" or parameter not in arrays[1:]


def build_quantity_lines(
    formatter: EquationFormatter,
    quantity: QuantityId,
    explanation: Text = (),
    *,
    show_entry: bool = True,
) -> tuple[EquationLine, ...]:
    """Return the lines of any quantity, after those of its parts that are not yet shown.

    An array has a line of matrices and, with `show_entry`, one for an entry. `explanation` goes on
    the last line.
    """
    evaluator = formatter.evaluator
    part_lines = tuple(_iter_part_lines(formatter, quantity))
    if not evaluator.get_shape(quantity):
        return (*part_lines, formatter.build_line(quantity, explanation))
    if not show_entry or formatter.style.detail == "brief" or _is_copied(formatter, quantity):
        return (*part_lines, build_matrix_line(formatter, quantity, explanation=explanation))
    index = select_worked_index(formatter, quantity)
    entry_line = formatter.build_line(
        evaluator.get_entry(quantity, index), explanation, show_formula=False
    )
    return (*part_lines, build_matrix_line(formatter, quantity, index), entry_line)


def _iter_part_lines(formatter: EquationFormatter, quantity: QuantityId) -> Iterator[EquationLine]:
    evaluator = formatter.evaluator
    if not evaluator.registry.parts or quantity.kind in (*UPDATED_KINDS, "sum"):
        return
    if evaluator.get_definition(quantity) is None or quantity.kind == "data":
        return
    formula, row = evaluator.get_array_formula(quantity)
    for node in evaluator.registry.find_parts(formula):
        part = evaluator.find_quantity(node, row, evaluator.is_batched(quantity))
        if part is None or part.kind != "part" or part in formatter.shown_parts:
            continue
        if part.row is not None or evaluator.spans_rows(part) or not has_row_axis(node):
            formatter.shown_parts.add(part)
            yield from build_quantity_lines(formatter, part)


def _is_stored(formatter: EquationFormatter, quantity: QuantityId) -> bool:
    """Return whether the entries of `quantity` are inputs of the step, which need no arithmetic."""
    definition = formatter.evaluator.get_definition(quantity)
    return definition is None or isinstance(definition.formula, FeatureVector | DesignMatrix)


def _is_copied(formatter: EquationFormatter, quantity: QuantityId) -> bool:
    """Return whether `quantity` is stored, or equals another quantity, as in δ = ŷ − y."""
    definition = formatter.evaluator.get_definition(quantity)
    is_alias = definition is not None and definition.formula in definition.operands
    return is_alias or _is_stored(formatter, quantity)


def _shows_operands(formatter: EquationFormatter, quantity: QuantityId) -> bool:
    """Return whether the line of `quantity` shows its operands as matrices, or as symbols."""
    definition = formatter.evaluator.get_definition(quantity)
    assert definition is not None
    kinds = [getattr(operand, "kind", "") for operand in definition.operands.values()]
    if quantity.kind == "sum" or "sum" in kinds or _is_copied(formatter, quantity):
        return False
    # The operand of an activation is the result of the line above it.
    is_activation = isinstance(definition.formula, Call | ArrayCall) and kinds == ["value"]
    return formatter.style.detail == "full" or not is_activation


def build_matrix_line(
    formatter: EquationFormatter,
    quantity: QuantityId,
    index: Index = (),
    explanation: Text = (),
    *,
    show_operands: bool = True,
) -> EquationLine:
    """Return `symbol = operands = value` in matrices. The entry at `index` is highlighted.

    So are the rows, columns and entries of the operands that it reads.
    """
    evaluator = formatter.evaluator
    symbol = strip_row_index(evaluator.get_symbol(quantity))
    result = formatter.format_array(quantity, highlighted_entry=index or None)
    definition = evaluator.get_definition(quantity)
    if definition is None or _is_stored(formatter, quantity):
        return EquationLine(symbol, (result,), explanation)
    if show_operands and formatter.style.detail != "brief" and _shows_operands(formatter, quantity):
        formula = _substitute_matrices(formatter, quantity, definition, index)
    else:
        formula = strip_row_index(definition.display_formula)
    sides = (result,) if formula == symbol else (formula, result)
    return EquationLine(symbol, sides, explanation, formatter.get_relation(quantity))


def _substitute_matrices(
    formatter: EquationFormatter, quantity: QuantityId, definition: Definition, index: Index
) -> Expr:
    """Return the formula of `definition` with a labeled matrix or a number for each operand."""
    evaluator, is_batched = formatter.evaluator, formatter.evaluator.is_batched(quantity)
    entry_definition = evaluator.get_definition(evaluator.get_entry(quantity, index))
    used_indices = entry_definition.used_indices if index and entry_definition else {}
    rows = evaluator.row_sums.get_row_numbers(is_batched)

    def replace_node(node: Expr) -> Expr | None:
        is_transposed = isinstance(node, MatrixTranspose)
        array = node.args[0] if is_transposed else node
        if is_identity_matrix(array) and isinstance(dimension := array.operand.dimension, int):
            return build_matrix(
                (dimension, dimension), lambda entry: ONE if entry[0] == entry[1] else ZERO
            )
        if isinstance(array, Ones):
            size = len(rows) if array.dimension == ROW_AXIS else int(array.dimension)
            return build_matrix((1, size) if is_transposed else (size,), lambda _: ONE)
        operand = definition.operands.get(array)
        if (
            operand is None
            and array is not definition.formula
            and quantity.kind not in UPDATED_KINDS
        ):
            row = evaluator.get_array_formula(quantity)[1]
            operand = evaluator.find_quantity(array, row, is_batched)
        if operand is None:
            if isinstance(node, MatrixProduct):  # its first factors may form a part
                factors = split_product(node)
                return MatrixProduct(*(rewrite_nodes(factor, replace_node) for factor in factors))
            return None
        if not isinstance(operand, QuantityId):
            return format_number_or_array(operand, Role.PLAIN, formatter.style)
        if not evaluator.get_shape(operand):
            return formatter.format_value(operand)
        indices = [index] if quantity.kind in UPDATED_KINDS else used_indices.get(array, [])
        if get_shape(array)[:1] == (ROW_AXIS,):
            indices = [
                (int(np.argmax(rows == row)), *others) if operand.row is None else tuple(others)
                for row, *others in indices
            ]
        if is_transposed:
            indices = [(*used, 0)[1::-1] for used in indices]
        label = strip_row_index(evaluator.get_symbol(operand))
        return formatter.format_array(
            operand,
            MatrixTranspose(label) if is_transposed else label,
            is_transposed=is_transposed,
            is_batched=is_batched,
            **_choose_highlight([used for used in indices if used]),
        )

    return rewrite_nodes(definition.formula, replace_node)


def _choose_highlight(indices: Sequence[Index]) -> MatrixOptions:
    """Return the option that highlights `indices`, if they are one entry, row or column."""
    if len(set(indices)) == 1:
        return {"highlighted_entry": indices[0]}
    rows, columns = ({(*index, 0)[axis] for index in indices} for axis in range(2))
    if len(rows) == 1:
        return {"highlighted_row": rows.pop()}
    return {"highlighted_column": columns.pop()} if len(columns) == 1 else {}
