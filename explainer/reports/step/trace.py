"""Traces a quantity to its formula and operands, each of which can be traced in turn."""

from collections.abc import Iterator
from typing import NamedTuple

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
    join_texts,
)
from explainer.pipeline.branching import InMemoryColumns
from explainer.printing.inline import format_inline
from explainer.printing.number_format import make_number
from explainer.quantities.arithmetic import DisplayValue
from explainer.quantities.data_definitions import Definition
from explainer.quantities.graph_nodes import find_input_quantity, list_operand_quantities
from explainer.quantities.registry import NODE_KINDS, QuantityId, get_quantity_registry
from explainer.reports.derivation.model import MEAN_EXPLANATION
from explainer.reports.step.array_lines import (
    build_matrix_line,
    select_worked_entry,
    select_worked_index,
)
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.finite_difference import FINITE_DIFFERENCE_KINDS, build_difference_line
from explainer.reports.step.quantity_lookup import (
    format_quantity_label,
    get_quantity_evaluator,
    get_quantity_symbol,
    get_quantity_value,
)
from explainer.reports.step.quantity_parser import parse_quantity
lazy from explainer.pipeline.solve import TrainingResult

_MAX_LISTED_OPERANDS = 16
_ORIGINS = {
    "hessian": "Entry i, j is the partial derivative for parameter i, differentiated by parameter "
    "j. explainer derive --order 2 derives its formula.",
    "direction": "Newton's method solves Hd = g for it, with the Hessian H and the gradient g.",
    "shrinkage": "The lasso penalty spares a bias.",
    "state": "The optimizer's memory starts at 0.",
    "update": "Updates are counted from 1.",
    "rows": "A count of the rows that the model learns from.",
    "batch-rows": "A count of the rows that this update uses. Set batch in the edit form.",
    "constant": "A setting of the problem, which descent never changes.",
    "shift": "This way of scaling takes nothing away.",
}


class Trace(NamedTuple):
    """The explanation of one quantity."""

    quantity: QuantityId
    title: Text
    blocks: tuple[Block, ...]
    sources: tuple[QuantityId, ...]  # the operands; empty for an input of the run


def trace_quantity(
    result: TrainingResult, quantity: QuantityId | str, style: Style | None = None
) -> Trace:
    """Return the trace of `quantity`. Raises InputError if the run has no such quantity."""
    style = style or Style()
    if isinstance(quantity, str):
        quantity = parse_quantity(result.prepared, quantity, result.run.last_step)
    formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
    title = format_quantity_label(result, quantity)
    if quantity.kind in FINITE_DIFFERENCE_KINDS:
        return Trace(
            quantity, title, tuple(_build_difference_blocks(result, formatter, quantity)), ()
        )
    if quantity.kind in NODE_KINDS:
        return _trace_node(result, formatter, quantity, title)
    if formatter.evaluator.get_shape(quantity):
        return _trace_array(result, formatter, quantity, title)
    blocks: list[Block] = [Equations((formatter.build_line(quantity, expand_sums=True),))]
    definition = formatter.evaluator.get_definition(quantity)
    if definition is None:
        return Trace(quantity, title, (*blocks, Paragraph(_describe_origin(result, quantity))), ())
    sources = _list_sources(definition)
    if sources:
        blocks.append(_build_sources_table(result, formatter, sources))
    if quantity.kind == "gradient":
        intro = Paragraph(format_text("A check without calculus, by a nudge each way:"))
        blocks += [intro, Equations((build_difference_line(formatter, quantity.name),))]
    return Trace(quantity, title, tuple(blocks), sources)


def _trace_node(
    result: TrainingResult, formatter: EquationFormatter, quantity: QuantityId, title: Text
) -> Trace:
    """Return the trace of a node's value or gradient, or of the quantity that an input holds."""
    if input_quantity := find_input_quantity(result.prepared, quantity):
        return trace_quantity(result, input_quantity, formatter.style)
    operands = list_operand_quantities(*formatter.evaluator.evaluate_node(quantity))
    sources = tuple(find_input_quantity(result.prepared, item) or item for item in operands)
    tables = [_build_sources_table(result, formatter, sources)] if sources else []
    return Trace(quantity, title, (Equations((formatter.build_line(quantity),)), *tables), sources)


def _trace_array(
    result: TrainingResult, formatter: EquationFormatter, quantity: QuantityId, title: Text
) -> Trace:
    """Return the trace of a whole array: its matrices, and one entry worked in full."""
    if formatter.evaluator.get_definition(quantity) is None:
        blocks: list[Block] = [Equations((build_matrix_line(formatter, quantity),))]
        is_target = quantity.kind == "data" and quantity.row is None
        origin = ("The targets of the rows.",) if is_target else _describe_origin(result, quantity)
        return Trace(quantity, title, (*blocks, Paragraph(origin)), ())
    entry = select_worked_entry(formatter, quantity)
    matrix_line = build_matrix_line(formatter, quantity, select_worked_index(formatter, quantity))
    lines = Equations((matrix_line, formatter.build_line(entry, show_formula=False)))
    advice = format_text("Each entry can be traced in turn, as {}.", Span(str(entry), "code"))
    return Trace(quantity, title, (lines, Paragraph(advice, "note")), (entry,))


def _list_sources(definition: Definition) -> tuple[QuantityId, ...]:
    return tuple(
        operand for operand in definition.operands.values() if isinstance(operand, QuantityId)
    )


def _build_sources_table(
    result: TrainingResult, formatter: EquationFormatter, sources: tuple[QuantityId, ...]
) -> TableBlock:
    rows: list[TableRow | None] = [
        TableRow(
            (format_inline(format_quantity_label(result, source)), formatter.format_value(source)),
            source.row,
        )
        for source in sources[:_MAX_LISTED_OPERANDS]
    ]
    ellipsis_rows = [None] if len(sources) > _MAX_LISTED_OPERANDS else []
    return TableBlock((("It comes from",), ("value",)), (*rows, *ellipsis_rows))


def _build_difference_blocks(
    result: TrainingResult, formatter: EquationFormatter, quantity: QuantityId
) -> Iterator[Block]:
    if quantity.kind != "nudge":
        is_step_size = quantity.kind == "nudge-size"
        explanation = (
            "A small round number."
            if is_step_size
            else "The cost, with only this parameter nudged."
        )
        value = DisplayValue(get_quantity_value(result, quantity), quantity=str(quantity)).to_expr(
            formatter.style
        )
        yield Equations(
            (EquationLine(get_quantity_symbol(result, quantity), (value,), (explanation,)),)
        )
    yield Equations((build_difference_line(formatter, quantity.name),))


def _describe_origin(result: TrainingResult, quantity: QuantityId) -> Text:
    """Return the source of a quantity that has no definition."""
    prepared, kind = result.prepared, quantity.kind
    if quantity.row is not None and prepared.table is not None:
        is_target = any(quantity.name.startswith(f"{y.name}[") for y in prepared.model.targets)
        one_hot_note = "The entry of the true class is 1, and the others are 0."
        return join_texts([_describe_cell(result, quantity), one_hot_note if is_target else ()])
    if kind == "parameter":
        if prepared.is_randomly_initialized:
            return format_text(
                "A starting value, drawn at random with seed {}.", str(prepared.problem.seed)
            )
        return format_text("A starting value. Set start in the edit form; otherwise it is 0.")
    if kind == "learning-rate" and (line_search := result.run.config.line_search):
        return format_text(
            "A line search ({}) picked this learning rate for this update.", line_search
        )
    if kind == "learning-rate":
        source = (
            "It was chosen automatically." if result.rate_choice.is_automatic else "It was given."
        )
        return format_text(
            "The learning rate sets the length of each step. {source} Set rate in the edit form.",
            source=source,
        )
    is_mean = kind == "constant" and any(
        quantity.name == variable.name for variable in prepared.model.means
    )
    return (MEAN_EXPLANATION if is_mean else _ORIGINS[kind],)


def _describe_cell(result: TrainingResult, quantity: QuantityId) -> Text:
    table, model = result.prepared.table, result.prepared.model
    assert table is not None and quantity.row is not None
    columns_by_name = {variable.name: column for variable, column in model.targets.items()}
    columns_by_name |= {x.name: str(feature.formula) for x, feature in model.inputs.items()}
    name = get_quantity_registry(result.prepared).split_entry(quantity)[0].name
    column = table[name if quantity.kind == "cell" else columns_by_name[name]]
    cell = column.values[quantity.row - 1]
    content = column.levels[int(cell)] if column.levels else make_number(cell, 15)
    if isinstance(result.prepared.problem.data, InMemoryColumns):  # the file may be outdated
        template = "From the edited table: row {row} has {content} in the column {column}."
        return format_text(template, row=str(quantity.row), content=content, column=column.name)
    return format_text(
        "From {source}: line {line} has {content} in the column {column}.",
        source=str(table.source),
        line=str(table.line_numbers[quantity.row - 1]),
        content=content,
        column=column.name,
    )
