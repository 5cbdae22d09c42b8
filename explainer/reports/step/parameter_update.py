"""The update of a step: the optimizer's assignments, and their effect on the cost."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
)
from explainer.printing.number_format import (
    compute_distinguishing_digits,
    format_number,
    is_indistinguishable,
)
from explainer.quantities.arithmetic import DisplayValue
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.registry import QuantityId
from explainer.quantities.step_symbols import DECAY, INITIAL_RATE
from explainer.reports.step.array_lines import (
    build_matrix_line,
    build_quantity_lines,
    is_worked_in_full,
    select_worked_entry,
    select_worked_index,
)
from explainer.reports.step.equation_formatter import EquationFormatter, select_detailed_parameters
from explainer.symbolic.expressions import Diff, Variable, substitute_nodes
from explainer.symbolic.model.definition import COST
from explainer.training.algorithms.base import Stage
from explainer.training.optimizers import RATE, SHRINKAGE, THETA, G, T
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.reports.step.linear_solve import build_solve_blocks
lazy from explainer.reports.step.stages import build_stage_blocks

_MAX_STATEFUL_PARAMETERS = 4  # the parameters whose optimizer state is shown
_MAX_TABLE_ROWS = 12


def build_update_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield the blocks of each stage of the update, for any algorithm."""
    evaluator = formatter.evaluator
    assert evaluator.record is not None
    if evaluator.config.decay:
        explanation = format_text(
            "The first rate {rate} shrinks by the decay {decay}, as {t} counts the updates.",
            rate=INITIAL_RATE,
            decay=DECAY,
            t=T,
        )
        yield Equations(
            (formatter.build_line(evaluator.build_quantity("learning-rate"), explanation),)
        )
    stages = evaluator.record.stages
    if formatter.style.detail != "full":
        stages = _collapse_full_newton_move(stages)
    for _, (stage, *repetitions) in groupby(stages, attrgetter("name")):
        if stage.is_elementwise:
            yield from _build_elementwise_blocks(formatter, stage)
        elif stage.system:
            yield from build_solve_blocks(formatter)
        else:
            yield from build_stage_blocks(
                [stage, *repetitions], evaluator.model.layout, formatter.style
            )


def _collapse_full_newton_move(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
    """Return `stages` with one sentence for a line search that accepts a solved move at once."""
    solve_index = next((index for index, stage in enumerate(stages) if stage.system), None)
    if solve_index is None or [stage.result for stage in stages if stage.result] != ["accepted"]:
        return stages
    summary = Stage(
        "full move", (), "The full move, α = 1, does not raise the cost, so it is taken."
    )
    return (*stages[: solve_index + 1], summary, stages[-1])


def _build_elementwise_blocks(formatter: EquationFormatter, stage: Stage) -> Iterator[Block]:
    variables, rule = _select_parameters(formatter), tuple(_build_rule_lines(formatter, stage))
    if len(stage.entries) > 1:
        yield from _build_stateful_blocks(formatter, variables, rule)
    else:
        yield Equations(
            (*rule, *(*_build_assignment_lines(formatter, variable) for variable in variables))
        )


def _select_parameters(formatter: EquationFormatter) -> list[Variable]:
    if len(formatter.evaluator.slots) > 1 and not formatter.evaluator.model.has_arrays:
        return select_detailed_parameters(formatter, _MAX_STATEFUL_PARAMETERS)
    return select_detailed_parameters(formatter)


def _build_rule_lines(formatter: EquationFormatter, stage: Stage) -> Iterator[EquationLine]:
    """Yield the formula of each entry of `stage`, for any one parameter."""
    evaluator, parameters = formatter.evaluator, formatter.evaluator.model.parameters
    parameter = parameters[0] if len(parameters) == 1 else THETA
    is_one_line = len(stage.entries) == 1
    symbols = {THETA: parameter} | ({G: Diff(COST, parameter)} if is_one_line else {})
    for variable, formula, _, description, _ in stage.entries:
        explanation: Text = (
            (description,) if description and formatter.style.detail != "brief" else ()
        )
        if explanation and is_one_line:
            learning_rate = formatter.format_value(evaluator.build_quantity("learning-rate"))
            template = " The learning rate is {symbol} = {value}."
            explanation += format_text(template, symbol=RATE, value=learning_rate)
        is_persistent = variable == THETA or variable in evaluator.config.optimizer.state
        relation: Literal["←", "="] = "←" if is_persistent else "="
        yield EquationLine(
            substitute_nodes(variable, symbols),
            (substitute_nodes(formula, symbols),),
            explanation,
            relation,
        )


def _build_stateful_blocks(
    formatter: EquationFormatter, variables: list[Variable], rule: tuple[EquationLine, ...]
) -> Iterator[Block]:
    evaluator = formatter.evaluator
    optimizer = evaluator.config.optimizer
    used_variables = optimizer.used_variables
    quantities = {
        RATE: evaluator.build_quantity("learning-rate"),
        T: evaluator.build_quantity("update"),
    }
    quantities |= {
        variable: QuantityId("constant", key) for key, (variable, _) in evaluator.constants.items()
    }
    values = [
        format_text(
            "{symbol} = {value} (the update's number)" if symbol == T else "{symbol} = {value}",
            symbol=symbol,
            value=formatter.format_value(quantity),
        )
        for symbol, quantity in quantities.items()
        if symbol in used_variables
    ]
    template = (
        "The rule for a parameter with gradient {g}, where {values}:"
        if values
        else "The rule for a parameter with gradient {g}:"
    )
    yield Paragraph(format_text(template, g=G, values=format_inline_list(values)))
    yield Equations(rule)
    arrays = [variable for variable in variables if variable.shape]
    for variable in variables:
        if not is_worked_in_full(formatter, variable):
            continue
        gradient = select_worked_entry(
            formatter, evaluator.build_quantity("gradient", variable.name)
        )
        entry, derivative = (
            evaluator.registry.parameters[gradient.name],
            formatter.format_value(gradient),
        )
        template = "For {parameter}, {g} = {derivative}:"
        fields = {"parameter": entry, "g": G, "derivative": derivative}
        if optimizer.is_proximal:
            template = "For {parameter}, {g} = {derivative} and {k} = {shrinkage}:"
            shrinkage = evaluator.build_quantity("shrinkage", variable.name)
            fields |= {"k": SHRINKAGE, "shrinkage": formatter.format_value(shrinkage)}
        yield Paragraph(format_text(template, **fields))
        yield Equations(_build_assignment_lines(formatter, entry))
    if arrays:
        yield Paragraph(format_text("Every entry follows the same rule, on its own, which gives:"))
        yield Equations(tuple(_build_new_value_line(formatter, array) for array in arrays))


def _build_new_value_line(formatter: EquationFormatter, parameter: Variable) -> EquationLine:
    """Return the new value of the array `parameter`."""
    evaluator = formatter.evaluator
    quantities = evaluator.list_updated_quantities(parameter.name)
    after = next(quantity for quantity in quantities if not quantity.slot)
    entry = (
        select_worked_index(formatter, after) if is_worked_in_full(formatter, parameter) else None
    )
    return EquationLine(
        parameter, (formatter.format_array(after, highlighted_entry=entry),), (), "←"
    )


def _build_assignment_lines(
    formatter: EquationFormatter, parameter: Variable
) -> tuple[EquationLine, ...]:
    evaluator, should_explain = formatter.evaluator, formatter.style.detail != "brief"
    if parameter.shape:
        (after,) = evaluator.list_updated_quantities(parameter.name)
        if not (should_explain and is_worked_in_full(formatter, parameter)):
            return (build_matrix_line(formatter, after, show_operands=False),)
        explanation = _describe_parameter_change(formatter, select_worked_entry(formatter, after))
        return build_quantity_lines(formatter, after, explanation)
    return tuple(
        formatter.build_line(
            quantity,
            _describe_parameter_change(formatter, quantity)
            if should_explain and not quantity.slot
            else (),
            show_formula=False,
        )
        for quantity in formatter.evaluator.list_updated_quantities(parameter.name)
    )


def _describe_parameter_change(formatter: EquationFormatter, after: QuantityId) -> Text:
    evaluator = formatter.evaluator
    variable, new = evaluator.get_symbol(after), evaluator.get_value(after)
    old = evaluator.get_value(evaluator.build_quantity("parameter", after.name))
    derivative = evaluator.get_value(evaluator.build_quantity("gradient", after.name))
    if not math.isfinite(new):
        return format_text("{} has no finite value after this update.", variable)
    traits = evaluator.config.algorithm.traits
    if traits.is_proximal and new == 0 and (old or derivative):
        return format_text("The threshold takes all that is left, so {} is exactly 0.", variable)
    if traits.uses_hessian:  # the move follows Newton's direction, not the gradient
        derivative = evaluator.get_value(evaluator.build_quantity("direction", after.name))
    if new == old and not (derivative and evaluator.inputs.learning_rate):
        return format_text("{} stays where it is.", variable)
    if is_indistinguishable(float(old), float(new)):
        return format_text("The step is lost in the computer's rounding, so {} stays.", variable)
    has_state = len(evaluator.slots) > 1 or traits.uses_hessian
    if new > old and derivative < 0:
        template = "{} goes up." if has_state else "The derivative is negative, so {} goes up."
    elif new > old:
        template = "{} goes up, though its derivative does not point that way."
    elif derivative > 0:
        template = "{} goes down." if has_state else "The derivative is positive, so {} goes down."
    else:
        template = "{} goes down, though its derivative does not point that way."
    return format_text(template, variable)


def _build_summary_table(formatter: EquationFormatter) -> TableBlock:
    evaluator = formatter.evaluator
    layout = evaluator.model.layout

    def build_row(index: int) -> TableRow:
        variable = layout.get_entry(index)
        before = evaluator.build_quantity("parameter", variable.name)
        after = before._replace(step=(evaluator.step or 0) + 1)
        quantities = (before, evaluator.build_quantity("gradient", variable.name), after)
        return TableRow((variable, *map(formatter.format_value, quantities)))

    indices = range(layout.size)
    rows: tuple[TableRow | None, ...] = tuple(map(build_row, indices[:_MAX_TABLE_ROWS]))
    if layout.size > _MAX_TABLE_ROWS:
        rows = (*rows[: _MAX_TABLE_ROWS - 4], None, *map(build_row, indices[-2:]))
    header = (("parameter",), ("before",), ("gradient",), ("after",))
    return TableBlock(
        header, rows, caption=format_text("All {} are updated in this way.", f"{layout.size:,}")
    )


def build_update_effect_blocks(
    result: TrainingResult, formatter: EquationFormatter
) -> Iterator[Block]:
    """Yield the update's effect on the parameters without detailed lines, and on the cost."""
    evaluator, run = formatter.evaluator, result.run
    step, parameter_count = evaluator.step or 0, evaluator.model.layout.size
    if len(_select_parameters(formatter)) < len(evaluator.model.parameters):
        yield _build_summary_table(formatter)
    if step == 0 and parameter_count > 1 and formatter.style.detail != "brief":
        text = (
            "Both parameters move at once, using the gradient from before the update."
            if parameter_count == 2
            else "All the parameters move at once, using the gradient from before the update."
        )
        yield Paragraph((text,))
    if step == run.last_step:
        if run.stop_reason == "not-finite":
            yield Paragraph(
                format_text("After this update the cost has no finite value."), "warning"
            )
        return
    next_cost = QuantityId("cost", step=step + 1)
    yield _describe_cost_change(
        formatter,
        formatter.get_display_value(evaluator.build_quantity("cost")),
        _get_cost_value(result, formatter, next_cost),
    )


def _get_cost_value(
    result: TrainingResult, formatter: EquationFormatter, cost: QuantityId
) -> DisplayValue:
    step, history, style = cost.step or 0, result.run.history, formatter.style
    recorded_costs = history.costs[history.steps == step]
    if len(recorded_costs) and not formatter.evaluator.is_exact:
        return DisplayValue(float(recorded_costs[0]), Role.COST, str(cost))
    return EquationFormatter(get_step_evaluator(result, step, style), style).get_display_value(cost)


def _describe_cost_change(
    formatter: EquationFormatter, before: DisplayValue, after: DisplayValue
) -> Paragraph:
    old, new, style = float(before.number), float(after.number), formatter.style
    if is_indistinguishable(old, new):
        return Paragraph(format_text("The cost stayed at {}.", before.to_expr(style)))
    digits = compute_distinguishing_digits(old, new, style.digits)
    old_literal, new_literal = (
        value._replace(min_digits=digits).to_expr(style) for value in (before, after)
    )
    template = (
        "The cost fell from {old} to {new}{ratio}."
        if new < old
        else "The cost rose from {old} to {new}{ratio}."
    )
    ratio = _format_relative_change(old, new)
    text = format_text(template, old=old_literal, new=new_literal, ratio=ratio)
    return Paragraph(text, "good" if new < old else "warning")


def _format_relative_change(old: float, new: float) -> str:
    if old <= 0 or new <= 0 or not math.isfinite(new / old):
        return ""
    if new >= 10 * old:
        return f" ({format_number(new / old, 2)} times as much)"
    if new <= old / 100:
        return f" ({format_number(100 * new / old, 2)}% of what it was)"
    return f" ({'+' * (new > old)}{format_number(100 * (new - old) / old, 2)}%)"
