"""The gradient of a step: the backward pass, the partial derivatives and their checks."""

import math
from collections.abc import Iterator

import numpy as np

from explainer.document import Block, EquationLine, Equations, Paragraph, Role, Text, format_text
from explainer.numeric.work import WORK_BUDGET
from explainer.quantities.array_structure import get_row_shape, has_row_axis
from explainer.quantities.row_sums import MAX_DIRECT_SUM_ROWS
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.reports.step.array_lines import (
    build_quantity_lines,
    is_worked_in_full,
    select_worked_entry,
)
from explainer.reports.step.equation_formatter import EquationFormatter, select_detailed_parameters
from explainer.reports.step.finite_difference import build_difference_line
from explainer.reports.step.forward_pass import (
    build_definition_lines,
    is_written_for_all_rows,
    select_detailed_rows,
)
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.expressions import Diff, Variable
from explainer.symbolic.model.definition import COST
from explainer.text_format import format_truncated_list

# With a more expensive cost, the finite-difference check is made only on request.
_MAX_CHECK_COST_OPERATIONS = WORK_BUDGET // 7500
_NEAR_ZERO_DERIVATIVE = 1e-4


def build_gradient_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield the blocks of the gradient phase."""
    evaluator, parameters = formatter.evaluator, select_detailed_parameters(formatter)
    yield from _build_batch_blocks(formatter)
    yield from _build_backward_pass_blocks(formatter)
    yield from _build_outer_product_blocks(formatter, parameters)
    yield Equations(tuple(*_build_derivative_lines(formatter, variable) for variable in parameters))
    shapes = evaluator.model.layout.shapes
    shown_count = sum(math.prod(shapes[parameter]) for parameter in parameters)
    if omitted_count := evaluator.model.layout.size - shown_count:
        yield Paragraph(
            format_text(
                "The other {} partial derivatives are found in the same way.", f"{omitted_count:,}"
            ),
            "note",
        )
    yield from _build_kink_blocks(formatter)
    yield from _build_gradient_check_blocks(formatter, parameters)


def _build_batch_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    evaluator = formatter.evaluator
    if evaluator.row_sums.batch is None:
        return
    rows = evaluator.row_sums.get_row_numbers(batched=True)
    batch_size = formatter.format_value(evaluator.build_quantity("batch-rows"))
    template = (
        "This update uses only its batch, row {rows}, so here {symbol} = {size}."
        if len(rows) == 1
        else "This update uses only its batch, rows {rows}, so here {symbol} = {size}."
    )
    row_list, symbol = format_truncated_list(rows.tolist(), 8), evaluator.model.row_count_symbol
    yield Paragraph(format_text(template, rows=row_list, symbol=symbol, size=batch_size))


def _build_backward_pass_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    evaluator = formatter.evaluator
    if not (adjoints := list(evaluator.prepared.derivation.definitions)):
        return
    explanation = (
        "Each δ is the derivative for one of the named values, found from those before it:"
    )
    if evaluator.model.has_arrays:
        yield from _build_intermediate_blocks(formatter, adjoints)
        if not (adjoints := [variable for variable in adjoints if variable.role is Role.GRADIENT]):
            return
        explanation = "Each line gives the gradient for one named value, from the lines before it:"
    if not evaluator.model.targets or is_written_for_all_rows(evaluator.model):
        yield Paragraph(format_text("The backward pass. {}", explanation))
        yield Equations(build_definition_lines(formatter, adjoints, None))
        return
    batch = evaluator.row_sums.get_row_numbers(batched=True)
    for row in [
        row for row in select_detailed_rows(formatter) if row in batch[:MAX_DIRECT_SUM_ROWS]
    ]:
        template = "The backward pass for row {row}. {explanation}"
        yield Paragraph(format_text(template, row=str(row), explanation=explanation))
        yield Equations(build_definition_lines(formatter, adjoints, row))


def _build_intermediate_blocks(
    formatter: EquationFormatter, variables: list[Variable]
) -> Iterator[Block]:
    """Yield those `variables` that the derivation introduced as names for forward values."""
    if not (forward := [variable for variable in variables if variable.role is not Role.GRADIENT]):
        return
    row, text = None, format_text("The gradient uses these values from the forward pass:")
    if any(variable.is_per_row for variable in forward):
        row = _select_batch_row(formatter)
        text = format_text(
            "The gradient uses these values from the forward pass of row {}:", str(row)
        )
    yield Paragraph(text)
    yield Equations(build_definition_lines(formatter, forward, row))


def _select_batch_row(formatter: EquationFormatter) -> int:
    """Return the selected row if it is in the batch, or else the first row of the batch."""
    batch = formatter.evaluator.row_sums.get_row_numbers(batched=True)
    return formatter.row if formatter.row and formatter.row in batch else int(batch[0])


def _build_outer_product_blocks(
    formatter: EquationFormatter, parameters: list[Variable]
) -> Iterator[Block]:
    """Yield one row's term in the gradient of the first matrix, or of each at full detail."""
    evaluator, detail = formatter.evaluator, formatter.style.detail
    if detail == "brief" or evaluator.row_sums.count_rows(batched=True) < 2:
        return
    sums = [
        named_sum
        for named_sum in evaluator.registry.sums.values()
        if named_sum.owner in parameters and len(get_shape(named_sum.total)) == 2
    ]
    for named_sum in sums if detail == "full" else sums[:1]:
        row = _select_batch_row(formatter)
        template = "Each row adds one matrix to the sum in {gradient}. That of row {row} is:"
        yield Paragraph(format_text(template, gradient=Diff(COST, named_sum.owner), row=str(row)))
        term = evaluator.get_term_quantity(named_sum.name, row)
        yield Equations(build_quantity_lines(formatter, term))
    if sums:
        yield Paragraph(format_text("Over the rows, the gradient is:"))


def _build_derivative_lines(
    formatter: EquationFormatter, parameter: Variable
) -> Iterator[EquationLine]:
    evaluator, detail = formatter.evaluator, formatter.style.detail
    if detail == "full" and evaluator.row_sums.count_rows(batched=True) > 1:
        for named_sum in evaluator.registry.sums_by_owner[parameter].values():
            if named_sum.owner == parameter:
                total = evaluator.build_quantity("sum", named_sum.name)
                yield from build_quantity_lines(formatter, total)
    gradient = evaluator.build_quantity("gradient", parameter.name)
    entry = select_worked_entry(formatter, gradient)
    variable, derivative = evaluator.registry.parameters[entry.name], evaluator.get_value(entry)
    show_entry = is_worked_in_full(formatter, parameter)
    is_described = detail != "brief" and show_entry
    explanation = (
        _describe_derivative(evaluator, variable, float(derivative)) if is_described else ()
    )
    yield from build_quantity_lines(formatter, gradient, explanation, show_entry=show_entry)


def _get_cost_label(evaluator: StepEvaluator) -> str:
    return "the cost" if evaluator.row_sums.batch is None else "the batch's cost"


def _is_at_lasso_kink(evaluator: StepEvaluator, parameter: Variable) -> bool:
    if evaluator.model.l1_penalty is None:
        return False
    index = evaluator.registry.get_flat_index(parameter.name)
    return (
        bool(evaluator.prepared.objective.shrinkage[index])
        and not evaluator.inputs.parameters[index]
    )


def _describe_derivative(evaluator: StepEvaluator, parameter: Variable, derivative: float) -> Text:
    if not math.isfinite(derivative):
        template = "There is no finite derivative for {parameter} here."
    elif _is_at_lasso_kink(evaluator, parameter):
        template = "At 0 the penalty has a corner, so this leaves the penalty out."
    elif derivative == 0:
        template = "Zero: {cost} is level along {parameter}."
    elif evaluator.is_converged and abs(derivative) < _NEAR_ZERO_DERIVATIVE:
        template = "Almost 0: {cost} is nearly level along {parameter}."
    elif derivative < 0:
        template = "Negative: raising {parameter} lowers {cost}."
    else:
        template = "Positive: lowering {parameter} lowers {cost}."
    return format_text(template, cost=_get_cost_label(evaluator), parameter=parameter)


def _build_kink_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield a note if the gradient is evaluated at a non-differentiable point."""
    evaluator = formatter.evaluator
    if not evaluator.model.is_nonsmooth:
        return
    rows = evaluator.row_sums.get_row_numbers(batched=True)[:MAX_DIRECT_SUM_ROWS].tolist()
    for argument in evaluator.registry.kink_arguments:
        zero_indices, *_ = np.nonzero(evaluator.row_sums.evaluate_rows(argument, rows) == 0)
        if len(zero_indices):
            subject = (
                format_text("an entry of {}", argument) if get_row_shape(argument) else argument
            )
            if rows and has_row_axis(argument):
                template = "In row {row}, {argument} is exactly 0."
                location = format_text(template, row=str(rows[zero_indices[0]]), argument=subject)
            else:
                location = format_text("Here {argument} is exactly 0.", argument=subject)
            convention = " That is a corner, which has no derivative, so we use 0."
            yield Paragraph((*location, convention), "note")
            return


def _build_gradient_check_blocks(
    formatter: EquationFormatter, parameters: list[Variable]
) -> Iterator[Block]:
    evaluator, detail = formatter.evaluator, formatter.style.detail
    is_cheap = evaluator.prepared.objective.cost_operations <= _MAX_CHECK_COST_OPERATIONS
    is_affordable = is_cheap or evaluator.row_sums.count_rows() <= MAX_DIRECT_SUM_ROWS
    is_handout = not formatter.style.includes_section("result")
    is_default = detail == "normal" and evaluator.step == 0 and is_affordable and not is_handout
    if detail == "full" or is_default:
        template = (
            "A check without calculus. Nudge a parameter a little each way, and see how {} changes:"
        )
        yield Paragraph(format_text(template, _get_cost_label(evaluator)))
        checked_parameters = (
            parameters if detail == "full" or len(parameters) <= 3 else parameters[:2]
        )
        if evaluator.model.has_arrays and detail != "full":
            checked_parameters = parameters[:1]
        entries = (
            select_worked_entry(formatter, evaluator.build_quantity("gradient", variable.name))
            for variable in checked_parameters
        )
        yield Equations(tuple(build_difference_line(formatter, entry.name) for entry in entries))
