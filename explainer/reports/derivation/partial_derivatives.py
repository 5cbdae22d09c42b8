"""The report section and JSON output that derive the partial derivatives."""

from dataclasses import replace
from typing import Any

from sympy import Expr

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Style,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.derivation.rule_explanations import explain_step
from explainer.reports.derivation.shapes import (
    describe_product_shape,
    format_line_shape,
    get_row_count_name,
)
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.differentiation.scalar_gradient import ParameterGroup
from explainer.symbolic.differentiation.steps import (
    DerivationStep,
    PartialDerivation,
    flatten_highlights,
)
from explainer.symbolic.expressions import (
    Diff,
    add,
    rewrite_nodes,
)
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.shapes import format_shape
lazy from explainer.reports.derivation.matrix_form import build_matrix_form_blocks

_UNABRIDGED_COUNT = 2  # derivations shown in full before the remaining ones are abridged
_MIN_FOLDED_LINES = 4  # lines shared with an earlier derivation
_MAX_PARTIAL_COUNT = 24
_BACKPROPAGATION_INTRODUCTION = (
    "The parameters reach the cost only through other quantities. So start at the cost and work "
    "back, one link of the chain rule at a time. A gradient that is needed again gets a name, δ, "
    "and is reused. That is backpropagation."
)


def build_step_lines(
    steps: tuple[DerivationStep, ...], subject: Expr | None = None, row_count_name: str = "m"
) -> tuple[EquationLine, ...]:
    """Return a line per step, with `subject` as the left side of the first.

    Without `subject`, a step that does not continue the previous one shows its input on the left.
    """
    lines = []
    shape = subject.args[1].shape if isinstance(subject, Diff) else ()
    previous_expr = flatten_highlights(steps[0].before) if subject is not None and steps else None
    for index, step in enumerate(steps):
        is_continuation = flatten_highlights(step.before) == previous_expr
        left = subject if index == 0 and subject is not None else None
        lines.append(
            EquationLine(
                left if is_continuation or subject is not None else flatten_highlights(step.before),
                (elide_long_sums(step.after),),
                explain_step(step),
                substeps=build_step_lines(step.substeps)
                if len(step.substeps) > 1 or step.rule == "factors"
                else (),
                rule=step.rule,
                previous_expr=elide_long_sums(step.before) if index else None,
                shape=format_shape(shape, row_count_name) if shape else "",
            )
        )
        previous_expr = flatten_highlights(step.after)
    return tuple(lines)


def _fold_lines(
    partial: PartialDerivation, start: int, stop: int, explanation: Text, row_count_name: str = "m"
) -> tuple[EquationLine, ...]:
    """Return the lines of `partial`, with `[start:stop]` folded into the substeps of one line."""
    lines = build_step_lines(partial.steps, partial.derivative, row_count_name)
    if stop - start < 2:
        return lines
    last_expr = elide_long_sums(flatten_highlights(partial.steps[stop - 1].after))
    folded_line = EquationLine(
        lines[start].left,
        (last_expr,),
        explanation,
        substeps=lines[start:stop],
        shape=lines[start].shape,
    )
    return *lines[:start], folded_line, *lines[stop:]


def _normalize_steps(partial: PartialDerivation) -> list[Expr]:
    """Return the intermediate expressions without the penalty and the differentiation variable."""
    has_penalty = partial.steps[0].rule == "penalty"
    expressions = [flatten_highlights(step.after) for step in partial.steps[has_penalty:-1]]

    def erase_variable(expr: Expr) -> Expr | None:
        return Diff(expr.args[0], COST) if isinstance(expr, Diff) else None

    return [
        rewrite_nodes(
            formula.args[0] if has_penalty and formula.is_Add else formula, erase_variable
        )
        for formula in expressions
    ]


def _count_shared_lines(partial: PartialDerivation, other: PartialDerivation) -> int:
    matches = [
        expr == other_expr
        for expr, other_expr in zip(
            _normalize_steps(partial), _normalize_steps(other), strict=False
        )
    ]
    return [*matches, False].index(False)


def _build_partial_lines(
    partial: PartialDerivation, previous_partials: list[PartialDerivation], style: Style
) -> tuple[EquationLine, ...]:
    if style.detail == "brief":
        return _fold_lines(partial, 0, len(partial.steps), ())
    most_similar = max(
        previous_partials[:3],
        key=lambda other: _count_shared_lines(partial, other),
        default=partial,
    )
    shared_count = (
        _count_shared_lines(partial, most_similar)
        if previous_partials and style.detail != "full"
        else 0
    )
    if len(previous_partials) < _UNABRIDGED_COUNT and shared_count < _MIN_FOLDED_LINES:
        shared_count = 0
    start = int(partial.steps[0].rule == "penalty")
    explanation = format_text(
        "The same steps as for {}, up to here.", most_similar.derivative.args[1]
    )
    return _fold_lines(partial, start, start + shared_count, explanation)


def _build_summary_line(partial: PartialDerivation) -> EquationLine:
    """Return one line with the chain rule product and the result, and the steps as substeps."""
    chain_rule_products = [
        flatten_highlights(step.after) for step in partial.steps if step.rule.endswith("path")
    ]
    sides = tuple(map(elide_long_sums, (*chain_rule_products[:1], partial.result)))
    return EquationLine(
        partial.derivative, sides, substeps=build_step_lines(partial.steps, partial.derivative)
    )


def _build_array_lines(
    model: Model, partial: PartialDerivation, style: Style
) -> tuple[EquationLine, ...]:
    """Return the lines of `partial`, each with its shape, and the line that names the result."""
    stop = len(partial.steps) if style.detail == "brief" else 0
    lines = _fold_lines(partial, 0, stop, (), get_row_count_name(model))
    return lines + _build_naming_lines(partial)


def _build_naming_lines(partial: PartialDerivation) -> tuple[EquationLine, ...]:
    if partial.result_variable is None:
        return ()
    explanation = format_text("Name it, to use it again.")
    return (EquationLine(None, (partial.result_variable,), explanation),)


def _build_row_cost_lines(derivation: Derivation) -> list[EquationLine]:
    """Return the definition of each row cost ℓ and the loss in terms of them, if there are any."""
    lines = [
        EquationLine(variable, (formula,), format_text("What one row adds to the cost."))
        for variable, formula in derivation.row_costs.items()
        if variable != COST
    ]
    if not lines or derivation.loss is None:
        return []
    return [*lines, EquationLine(COST, (derivation.loss,))]


def _build_array_blocks(model: Model, derivation: Derivation, style: Style) -> list[Block]:
    """Return the backward pass of a model with arrays, and the gradient of each parameter."""
    introduction = (
        "A gradient holds one partial derivative for each entry of a parameter: how fast {} "
        "changes if that entry grows a little. So it has its parameter's shape."
    )
    blocks: list[Block] = [Paragraph(format_text(introduction, COST))]
    lines = [
        EquationLine(
            variable,
            (formula,),
            () if index else format_text("Name the parts, to take one at a time."),
            shape=format_line_shape(variable, model),
        )
        for index, (variable, formula) in enumerate(derivation.restated_formulas.items())
        if variable == COST or variable not in derivation.row_costs
    ]
    row_costs = {
        variable: derivation.restated_formulas.get(variable, formula)
        for variable, formula in derivation.row_costs.items()
    }
    lines += _build_row_cost_lines(replace(derivation, row_costs=row_costs))
    if model.penalty is not None and COST not in row_costs:
        lines[-1] = replace(lines[-1], sides=(add(*lines[-1].sides, model.penalty),))
    if derivation.backward_partials:
        blocks.append(Heading(format_text("Backwards from the cost"), 2))
        if any(partial.result_variable for partial in derivation.backward_partials):
            blocks.append(Paragraph((_BACKPROPAGATION_INTRODUCTION,)))
    blocks += [Equations(tuple(lines))] if lines else []
    blocks += [
        Equations(_build_array_lines(model, partial, style))
        for partial in derivation.backward_partials
    ]
    shape_check: Text = ()  # shown once
    for parameter in model.parameters:
        *lines, last_line = _build_array_lines(model, derivation.get_partial(parameter), style)
        if not shape_check and style.detail != "brief":
            shape_check = describe_product_shape(derivation.gradient[parameter], model)
            last_line = replace(last_line, reason=join_texts([last_line.reason, shape_check]))
        template = "The gradient for {}" if parameter.shape else "The partial derivative for {}"
        blocks += [Heading(format_text(template, parameter), 2), Equations((*lines, last_line))]
    return blocks


def _build_backpropagation_blocks(derivation: Derivation, style: Style) -> list[Block]:
    blocks: list[Block] = [
        Heading(format_text("Backwards from the cost"), 2),
        Paragraph((_BACKPROPAGATION_INTRODUCTION,)),
    ]
    if row_cost_lines := _build_row_cost_lines(derivation):
        blocks.append(Equations(tuple(row_cost_lines)))
    return blocks + [
        Equations(_build_partial_lines(partial, [], style) + _build_naming_lines(partial))
        for partial in derivation.backward_partials
    ]


def _describe_parameter_group(group: ParameterGroup) -> Paragraph:
    variables: list[Any] = list(group.members)
    members = (
        format_inline_list(variables)
        if len(variables) <= 4
        else join_texts([*variables[:2], "…", variables[-1]], ", ")
    )
    return Paragraph(
        format_text(
            "{members} each multiply one input, so one derivation serves them all. Let "
            "{parameter} be any one of them, and {input} its input.",
            members=members,
            parameter=group.parameter,
            input=group.input,
        )
    )


def build_derivation_blocks(model: Model, derivation: Derivation, style: Style) -> list[Block]:
    """Return the blocks that derive the partial derivatives of the cost of `model`."""
    if model.has_arrays:
        return _build_array_blocks(model, derivation, style)
    blocks: list[Block] = []
    if len(model.parameters) > 1:
        introduction = (
            "Each partial derivative asks one question: if this parameter grows a little while "
            "the others are held still, how fast does {} change?"
        )
    else:
        introduction = (
            "The derivative asks: if the parameter grows a little, how fast does {} change?"
        )
    blocks.append(Paragraph(format_text(introduction, COST)))
    if derivation.backward_partials:
        blocks += _build_backpropagation_blocks(derivation, style)
    group = derivation.generic_group
    ungrouped_parameters = [
        variable for variable in model.parameters if not (group and variable in group.members)
    ]
    max_count = (
        len(ungrouped_parameters) if style.detail == "full" else _MAX_PARTIAL_COUNT - bool(group)
    )
    partials = [
        *([group.partial] if group else []),
        *map(derivation.get_partial, ungrouped_parameters[:max_count]),
    ]
    detailed_partials = (
        partials[:_UNABRIDGED_COUNT]
        if derivation.backward_partials and style.detail != "full"
        else partials
    )
    for index, partial in enumerate(detailed_partials):
        blocks.append(
            Heading(format_text("The partial derivative for {}", partial.derivative.args[1]), 2)
        )
        if group and partial is group.partial:
            blocks.append(_describe_parameter_group(group))
        blocks.append(Equations(_build_partial_lines(partial, partials[:index], style)))
    if remaining_partials := partials[len(detailed_partials) :]:
        blocks += [
            Heading(format_text("The other partial derivatives"), 2),
            Equations(tuple(map(_build_summary_line, remaining_partials))),
        ]
    if max_count < len(ungrouped_parameters):
        omitted_count = len(ungrouped_parameters) - max_count
        note = f"The other {omitted_count} go the same way; --detail full shows them."
        blocks.append(Paragraph((note,), "note"))
    return blocks + (build_matrix_form_blocks(model, group) if group else [])
