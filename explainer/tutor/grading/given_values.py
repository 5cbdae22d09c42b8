"""The givens of an exercise: the problem summary and the operands of the requested quantity."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from sympy import Expr, Tuple

from explainer.document import (
    Block,
    DefinitionList,
    EquationLine,
    Equations,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.printing.inline import format_equation
from explainer.quantities.graph_nodes import list_operand_quantities
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.registry import NODE_KINDS, NamedSum, QuantityId
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.step.equation_formatter import (
    EquationFormatter,
    select_first_and_last,
    strip_row_index,
)
from explainer.reports.step.quantity_lookup import get_quantity_evaluator
from explainer.symbolic.expressions import (
    EquationList,
    NumberLiteral,
    Variable,
    find_variables,
    iter_nodes_of_type,
    rewrite_nodes,
)
from explainer.symbolic.model.definition import COST
lazy from explainer.pipeline.solve import TrainingResult

MAX_ROW_COUNT = 8  # rows that a student is asked to sum
_MAX_LISTED_VARIABLES = 6
_MAX_ARRAY_ROWS = 4  # of vectors or matrices that a student is asked to sum
_MAX_GIVEN_ENTRIES = 100


class GivenValues(NamedTuple):
    """The blocks that state an exercise's operands, and the values of those operands."""

    blocks: tuple[Block, ...]
    numbers: dict[QuantityId, Any]  # rounded as displayed, since answers are computed from them


def build_problem_summary(result: TrainingResult, *extra_rows: tuple[str, Text]) -> DefinitionList:
    """Return the model and the cost as a definition list, followed by `extra_rows`."""
    model = result.prepared.model
    variables = select_first_and_last(list(model.definitions), _MAX_LISTED_VARIABLES)
    rows = [
        (
            "Model",
            _format_definitions({variable: model.definitions[variable] for variable in variables}),
        )
    ] * bool(variables)
    return DefinitionList((*rows, ("Cost", _format_definitions({COST: model.cost})), *extra_rows))


def build_initial_summary(result: TrainingResult, style: Style) -> DefinitionList:
    """Return the problem summary with the initial parameters, learning rate and scaling method."""
    formatter = EquationFormatter(get_step_evaluator(result, 0, style), style)
    variables = select_first_and_last(list(result.prepared.model.parameters), _MAX_LISTED_VARIABLES)
    initial_parameters = [
        formatter.evaluator.build_quantity("parameter", variable.name) for variable in variables
    ]
    values = _format_values(formatter, initial_parameters)
    if omitted_count := len(result.prepared.model.parameters) - len(variables):
        values = format_text(
            "{values}, and {count} more", values=values, count=f"{omitted_count:,}"
        )
    rows = [("Start", values)]
    rate_text = _format_values(formatter, [formatter.evaluator.build_quantity("learning-rate")])
    if result.run.config.algorithm.traits.selects_learning_rate:
        rate_text = format_text("{} for the first update; a line search picks each one", rate_text)
    rows.append(("Rate", rate_text))
    if result.prepared.scaling.scalers:
        rows.append(("Scaling", (result.prepared.scaling.method,)))
    return build_problem_summary(result, *rows)


def build_given_values(result: TrainingResult, quantity: QuantityId, style: Style) -> GivenValues:
    """Return the formulas and operand values from which `quantity` is computed."""
    formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
    evaluator, rows = formatter.evaluator, list(build_problem_summary(result).rows)
    if evaluator.model.has_arrays or quantity.kind in NODE_KINDS:
        return _build_array_givens(result, formatter, quantity)
    operands = list(dict.fromkeys(_iter_operands(formatter, quantity)))
    sums = [evaluator.registry.sums[operand.name] for operand in operands if operand.kind == "sum"]
    tables: list[TableBlock] = []
    cells: list[QuantityId] = []
    if sums and evaluator.row_sums.count_rows(sums[0].is_batched) <= MAX_ROW_COUNT:
        table, cells, scalar_operands = _build_operand_table(formatter, sums)
        tables = [table]
        operands = [*(operand for operand in operands if operand.kind != "sum"), *scalar_operands]
    if quantity.kind == "gradient":
        formula = evaluator.registry.formulas[evaluator.registry.get_owner(quantity)]
        rows[-1] = ("Gradient", _format_definitions({evaluator.get_symbol(quantity): formula}))
    elif quantity.kind == "parameter":
        optimizer = result.run.config.optimizer
        is_plain_descent = result.run.config.algorithm.traits.is_plain_descent
        rule = () if is_plain_descent else _format_definitions(dict(optimizer.assignments))
        rows = [("Update", rule or format_text("Plain gradient descent"))]
    elif quantity.kind != "cost":
        rows.pop()
    if quantity.kind == "error":
        rows.append(("Error", (strip_row_index(evaluator.get_symbol(quantity)),)))
    rows += [("Given", _format_values(formatter, operands))] * bool(operands)
    displayed = {operand: formatter.format_value(operand) for operand in (*operands, *cells)}
    numbers = {
        operand: float(number.value)
        for operand, number in displayed.items()
        if isinstance(number, NumberLiteral)
    }
    return GivenValues((DefinitionList(tuple(rows)), *tables), numbers)


def _build_array_givens(
    result: TrainingResult, formatter: EquationFormatter, quantity: QuantityId
) -> GivenValues:
    """Return the formula of `quantity` and its operands, with those of small sums row by row."""
    evaluator = formatter.evaluator
    if quantity.kind in NODE_KINDS:
        graph_values, move = evaluator.evaluate_node(quantity)
        operands = list_operand_quantities(graph_values, move)
        # The local derivative is for the student to find.
        formula = (
            evaluator.get_symbol(quantity) if move.is_backward else graph_values.formulas[move]
        )
    else:
        operands = list(dict.fromkeys(_iter_array_operands(formatter, quantity)))
        definition = evaluator.get_definition(quantity)
        formula = definition and definition.display_formula
    if formula is None:
        return GivenValues((build_problem_summary(result),), {})
    symbol = strip_row_index(evaluator.get_symbol(quantity))
    formula = formula if quantity.row is None else strip_row_index(formula)
    formula_line = EquationLine(symbol, (formula,), relation=formatter.get_relation(quantity))
    blocks: list[Block] = [build_problem_summary(result)]
    if formula != symbol and quantity.kind != "cost":
        blocks.append(Equations((formula_line,)))
    numbers: dict[QuantityId, float] = {}
    for row, group in groupby(sorted(operands, key=lambda item: item.row or 0), attrgetter("row")):
        values = {operand: formatter.format_value(operand) for operand in group}
        pairs = (
            Tuple(strip_row_index(evaluator.get_symbol(operand)), value)
            for operand, value in values.items()
        )
        reason = format_text("Row {}.", str(row)) if row and quantity.kind not in NODE_KINDS else ()
        blocks.append(Equations((EquationLine(None, (EquationList(*pairs),), reason),)))
        for operand, value in values.items():
            literals = {item.quantity: item for item in iter_nodes_of_type([value], NumberLiteral)}
            numbers |= {
                entry: float(literals[str(entry)].value)
                for entry in evaluator.list_entries(operand)[:_MAX_GIVEN_ENTRIES]
                if str(entry) in literals
            }
    return GivenValues(tuple(blocks), numbers)


def _iter_array_operands(
    formatter: EquationFormatter, quantity: QuantityId
) -> Iterator[QuantityId]:
    """Yield the operands of `quantity`, expanding small sums, their terms and new state."""
    evaluator = formatter.evaluator
    definition = evaluator.get_definition(quantity)
    for operand in definition.operands.values() if definition else ():
        if not isinstance(operand, QuantityId):
            continue
        is_entry = bool(evaluator.registry.split_entry(operand)[1])
        row_count = evaluator.row_sums.count_rows(evaluator.is_batched(operand))
        is_small_sum = operand.kind == "sum" and row_count <= (
            MAX_ROW_COUNT if is_entry else _MAX_ARRAY_ROWS
        )
        is_new_state = operand.kind == "state" and operand.step == quantity.step
        if is_small_sum or is_new_state or operand.kind == "term":
            yield from _iter_array_operands(formatter, operand)
        else:
            yield operand


def _iter_operands(formatter: EquationFormatter, quantity: QuantityId) -> Iterator[QuantityId]:
    """Yield the operands of `quantity`, expanding intermediate values and new optimizer state."""
    definition = formatter.evaluator.get_definition(quantity)
    for operand in definition.operands.values() if definition else ():
        if not isinstance(operand, QuantityId):
            continue
        is_intermediate = operand.kind == "value" and quantity.kind in ("prediction", "value")
        is_small_model = len(formatter.evaluator.model.definitions) <= 2
        if (is_intermediate and is_small_model) or (
            operand.kind == "state" and operand.step == quantity.step
        ):
            yield from _iter_operands(formatter, operand)
        else:
            yield operand


def _build_operand_table(
    formatter: EquationFormatter, sums: list[NamedSum]
) -> tuple[TableBlock, list[QuantityId], list[QuantityId]]:
    """Return the table of the per-row operands of `sums`, its cells, and the scalar operands."""
    evaluator, is_per_row = formatter.evaluator, {}

    def record_operand(node: Expr) -> Expr | None:
        if node not in evaluator.registry.keys_by_expr:
            return None
        is_per_row[node] = any(variable.is_per_row for variable in find_variables(node))
        return node

    for row_sum in sums:
        rewrite_nodes(row_sum.term, record_operand)
    columns = [node for node in is_per_row if is_per_row[node]]
    get_quantity = evaluator.registry.get_quantity
    cells = {
        row: [get_quantity(column, row, evaluator.step) for column in columns]
        for row in sorted(evaluator.row_sums.get_row_numbers(sums[0].is_batched).tolist())
    }
    rows = (
        TableRow((str(row), *map(formatter.format_value, row_cells)))
        for row, row_cells in cells.items()
    )
    header = (("row",), *((strip_row_index(column),) for column in columns))
    scalar_operands = [
        get_quantity(node, None, evaluator.step) for node in is_per_row if not is_per_row[node]
    ]
    return (
        TableBlock(header, tuple(rows)),
        [*row_cells for row_cells in cells.values()],
        scalar_operands,
    )


def _format_definitions(formulas: dict[Variable, Expr]) -> Text:
    equations = [
        format_equation(strip_row_index(variable), strip_row_index(elide_long_sums(formula)))
        for variable, formula in formulas.items()
    ]
    return join_texts(equations, ";  ")


def _format_values(formatter: EquationFormatter, quantities: list[QuantityId]) -> Text:
    evaluator, all_rows = formatter.evaluator, formatter.evaluator.model.total_count_symbol
    symbol_overrides = (
        {QuantityId("rows"): all_rows}
        if all_rows and evaluator.build_quantity("batch-rows") in quantities
        else {}
    )
    symbols = (
        symbol_overrides.get(quantity) or strip_row_index(evaluator.get_symbol(quantity))
        for quantity in quantities
    )
    equations = zip(symbols, map(formatter.format_value, quantities), strict=True)
    return format_inline_list([format_equation(*pair) for pair in equations], ", ")
