"""The worksheet parts for one training step: its table, cost, gradient and update."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from sympy import Expr

from explainer.document import (
    AnswerSpace,
    Block,
    Equations,
    Inline,
    Paragraph,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.pipeline.solve import TrainingResult
from explainer.printing.inline import format_equation
from explainer.quantities.rational_evaluator import build_guess_evaluator, get_step_evaluator
from explainer.quantities.registry import QuantityId
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.reports.step.error_table import build_table
from explainer.reports.step.forward_pass import build_definition_lines
from explainer.reports.step.gradient import build_gradient_blocks
from explainer.reports.step.parameter_update import build_update_blocks
from explainer.symbolic.expressions import Blank, iter_nodes_of_type
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import COST
from explainer.text_format import format_truncated_list
from explainer.tutor.worksheets.variant import Part

_NONSMOOTH_FUNCTION_NOTES = {
    "step": "step(u) is 1 where u is positive, and otherwise 0.",
    "sign": "sign(u) is 1 where u is positive, −1 where it is negative, and otherwise 0.",
}


def make_step_formatter(result: TrainingResult, step: int, style: Style) -> EquationFormatter:
    """Return a formatter for `step` at the key's detail: brief, or normal if `style` is full."""
    style = replace(style, detail="normal" if style.detail == "full" else "brief")
    return EquationFormatter(get_step_evaluator(result, step, style), style)


def build_answer_boxes(labels: Iterable[Inline | Text]) -> Paragraph:
    """Return a paragraph with an empty answer box for each of `labels`."""
    pairs = [format_equation(label, Blank()) for label in labels]
    return Paragraph(join_texts(pairs, "\u2003\u2003"))


def build_labelled_answers(
    formatter: EquationFormatter, quantities: Iterable[QuantityId]
) -> tuple[tuple[Text, Expr], ...]:
    """Return the label and the formatted value of each of `quantities`."""
    return tuple(
        (format_answer_label(formatter, quantity), formatter.format_value(quantity))
        for quantity in quantities
    )


def format_answer_label(formatter: EquationFormatter, quantity: QuantityId) -> Text:
    """Return the symbol of `quantity`, with its row if it has one and its step unless that is 0."""
    if quantity.row:
        template = (
            "{symbol} in row {row} at step {step}" if quantity.step else "{symbol} in row {row}"
        )
    else:
        template = "{symbol} at step {step}" if quantity.step else "{symbol}"
    symbol = strip_row_index(formatter.evaluator.get_symbol(quantity))
    return format_text(template, symbol=symbol, row=str(quantity.row), step=str(quantity.step))


def build_full_table(formatter: EquationFormatter) -> TableBlock:
    """Return the step's error table with all rows and columns."""
    return _build_table_cached(formatter.evaluator, formatter.style)


@lru_cache(maxsize=4)  # the sheet and the key share it
def _build_table_cached(evaluator: StepEvaluator, style: Style) -> TableBlock:
    return build_table(EquationFormatter(evaluator, replace(style, detail="full")))


def build_blank_table(formatter: EquationFormatter) -> TableBlock:
    """Return the step's error table with every cell blank except for data that is not scaled."""
    table, prepared = build_full_table(formatter), formatter.evaluator.prepared
    columns = (*prepared.model.inputs, *prepared.model.targets)
    is_given = [True, *(variable.name not in prepared.scaling.scalers for variable in columns)]

    def clear_row(row: TableRow) -> TableRow:
        cells = (
            cell if cell == "" or (index < len(is_given) and is_given[index]) else Blank()
            for index, cell in enumerate(row.cells)
        )
        return replace(row, cells=tuple(cells))

    rows = tuple(row and clear_row(row) for row in table.rows)
    table = replace(table, rows=rows, totals=tuple(map(clear_row, table.totals)))
    if formatter.evaluator.row_sums.batch is None:
        return table
    return replace(table, caption=describe_batch(formatter))


def describe_batch(formatter: EquationFormatter) -> Text:
    """Return the sentences that name the rows of the batch at the step of `formatter`."""
    batch = formatter.evaluator.row_sums.get_row_numbers(batched=True).tolist()
    return format_text(
        "The gradient uses only the batch: rows {rows}. In them, {symbol} = {count}."
        if len(batch) > 1
        else "The gradient uses only the batch: row {rows}. In them, {symbol} = {count}.",
        rows=format_truncated_list(batch),
        symbol=formatter.evaluator.model.row_count_symbol,
        count=str(len(batch)),
    )


def build_table_solution(formatter: EquationFormatter) -> tuple[Block, ...]:
    """Return the calculation of the last row, followed by the completed table."""
    evaluator = formatter.evaluator
    variables = [*evaluator.model.definitions]
    row = evaluator.row_sums.get_row_numbers().tolist()[-1]
    first, *rest = build_definition_lines(formatter, variables, row)
    return Equations((replace(first, reason=(f"Row {row}.",)), *rest)), build_full_table(formatter)


def list_prediction_quantities(formatter: EquationFormatter) -> tuple[QuantityId, ...]:
    """Return the prediction quantity of each row and output at the step of `formatter`."""
    evaluator = formatter.evaluator
    rows, outputs = evaluator.row_sums.get_row_numbers().tolist(), evaluator.registry.predictions
    return tuple(
        evaluator.build_quantity("prediction", output, row) for row in rows for output in outputs
    )


def list_gradient_quantities(formatter: EquationFormatter) -> tuple[QuantityId, ...]:
    """Return the partial derivative quantity of each parameter at the step of `formatter`."""
    return tuple(
        formatter.evaluator.build_quantity("gradient", parameter.name)
        for parameter in formatter.evaluator.model.parameters
    )


def list_updated_parameters(formatter: EquationFormatter) -> tuple[QuantityId, ...]:
    """Return the quantity of each parameter after the update of the step of `formatter`."""
    return tuple(
        formatter.evaluator.list_updated_quantities(parameter.name)[-1]
        for parameter in formatter.evaluator.model.parameters
    )


def _build_table_part(formatter: EquationFormatter, prompt: Text, instructions: Text) -> Part:
    return Part(
        prompt,
        (build_blank_table(formatter),),
        build_table_solution(formatter),
        list_prediction_quantities(formatter),
        instructions=instructions,
    )


def build_cost_equations(formatter: EquationFormatter) -> Equations:
    """Return the calculation of the cost, preceded by the definitions if there is no data."""
    evaluator = formatter.evaluator
    variables = [] if evaluator.model.targets else list(evaluator.model.definitions)
    return Equations(
        (
            *build_definition_lines(formatter, variables, None),
            formatter.build_line(evaluator.build_quantity("cost")),
        )
    )


def _build_gradient_part(formatter: EquationFormatter, instructions: Text) -> Part:
    quantities = (formatter.evaluator.build_quantity("cost"), *list_gradient_quantities(formatter))
    return Part(
        format_text("Find the cost and the gradient at step {}.", str(formatter.evaluator.step)),
        (
            AnswerSpace(3 if formatter.evaluator.model.targets else 6),
            build_answer_boxes(map(formatter.evaluator.get_symbol, quantities)),
        ),
        (build_cost_equations(formatter), *build_gradient_solution(formatter)),
        quantities,
        build_labelled_answers(formatter, quantities),
        instructions,
    )


def build_gradient_solution(formatter: EquationFormatter) -> Iterable[Block]:
    """Return the calculation of the gradient, at the detail level of `formatter`."""
    if formatter.style.detail != "brief":
        return build_gradient_blocks(formatter)
    evaluator = formatter.evaluator
    row = next(reversed(evaluator.row_sums.get_row_numbers(batched=True).tolist()), None)
    delta_lines = build_definition_lines(
        formatter, list(evaluator.prepared.derivation.definitions), row
    )
    backward_lines = [replace(line, reason=(f"Row {row}.",) * bool(row)) for line in delta_lines]
    return [
        Equations(
            (*backward_lines, *map(formatter.build_line, list_gradient_quantities(formatter)))
        )
    ]


def format_gradient_formulas(formatter: EquationFormatter) -> Text:
    """Return the derivative formulas that the sheet provides, or empty text if there are none."""
    derivation, evaluator = formatter.evaluator.prepared.derivation, formatter.evaluator
    formulas: dict[Expr, Expr] = dict(derivation.definitions)
    if not formulas and evaluator.model.targets:
        formulas = {
            evaluator.get_symbol(quantity): evaluator.registry.formulas[
                evaluator.registry.get_owner(quantity)
            ]
            for quantity in list_gradient_quantities(formatter)
        }
    equations = [
        format_equation(strip_row_index(symbol), strip_row_index(formula))
        for symbol, formula in formulas.items()
    ]
    if not equations:
        return ()
    notes = format_function_notes(formulas.values())
    return join_texts([format_text("Use {}.", format_inline_list(equations)), notes])


def format_function_notes(formulas: Iterable[Expr]) -> Text:
    """Return the definition of each of step and sign that `formulas` call."""
    function_names = {node.function for node in iter_nodes_of_type(formulas, Call)}
    return join_texts(
        (note,) for name, note in _NONSMOOTH_FUNCTION_NOTES.items() if name in function_names
    )


def _build_update_part(formatter: EquationFormatter) -> Part:
    quantities, variables = list_updated_parameters(formatter), formatter.evaluator.model.parameters
    step = quantities[0].step
    template = (
        "Update every parameter at once, to reach step {step}."
        if len(variables) > 1
        else "Update {parameter}, to reach step {step}."
    )
    evaluator = formatter.evaluator
    lines = (formatter.build_line(quantity, show_formula=False) for quantity in quantities)
    is_brief = (
        formatter.style.detail == "brief" and evaluator.config.algorithm.traits.is_plain_descent
    )
    is_brief = is_brief and not evaluator.config.decay
    line_count = min(len(variables), 2) * min(len(formatter.evaluator.slots), 3)
    return Part(
        format_text(template, parameter=variables[0], step=str(step)),
        (AnswerSpace(line_count), build_answer_boxes(variables)),
        (Equations(tuple(lines)),) if is_brief else tuple(build_update_blocks(formatter)),
        quantities,
        build_labelled_answers(formatter, quantities),
    )


def build_outcome_part(before: EquationFormatter, after: EquationFormatter) -> Part:
    """Return the part that asks for the cost `after` an update and compares it with `before`."""
    evaluator, cost = after.evaluator, after.evaluator.build_quantity("cost")
    previous_cost = before.evaluator.build_quantity("cost")
    has_decreased = evaluator.get_value(cost) < before.evaluator.get_value(previous_cost)
    verdict = format_text(
        "The cost fell from {}." if has_decreased else "The cost did not fall from {}.",
        before.format_value(previous_cost),
    )
    tables: list[Block] = []
    if evaluator.model.targets:
        tables.append(_build_cost_table(after))
    *lines, last_line = build_cost_equations(after).lines
    return Part(
        format_text("Find the cost at step {}. Did the update lower it?", str(evaluator.step)),
        (AnswerSpace(3), build_answer_boxes([COST])),
        (*tables, Equations((*lines, replace(last_line, reason=verdict)))),
        (cost,),
        build_labelled_answers(after, [cost]),
    )


def make_cost_formatter(formatter: EquationFormatter) -> EquationFormatter:
    """Return a formatter at the same parameters whose table has no gradient columns."""
    evaluator = formatter.evaluator
    return replace(
        formatter,
        evaluator=build_guess_evaluator(
            evaluator.prepared, evaluator.row_sums.parameters, formatter.style
        )[0],
    )


def _build_cost_table(formatter: EquationFormatter) -> TableBlock:
    table = build_full_table(make_cost_formatter(formatter))
    return replace(
        table, rows=tuple(row and replace(row, is_highlighted=False) for row in table.rows)
    )


def build_step_parts(result: TrainingResult, style: Style) -> list[Part]:
    """Return the parts for every update of `result`. Only the first states the formulas."""
    parts = []
    for step in range(result.run.last_step):
        formatter = make_step_formatter(result, step, style)
        formulas = () if step else format_gradient_formulas(formatter)
        has_backward_pass = bool(result.prepared.derivation.definitions)
        if result.prepared.train:
            template = (
                "Fill in the table for step {}, forwards to the error and then backwards."
                if has_backward_pass
                else "Fill in the table for step {}."
            )
            prompt = format_text(template, str(step))
            parts.append(_build_table_part(formatter, prompt, formulas * has_backward_pass))
            formulas *= not has_backward_pass
        parts += [_build_gradient_part(formatter, formulas), _build_update_part(formatter)]
    return parts
