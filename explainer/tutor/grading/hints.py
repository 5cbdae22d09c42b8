"""Hints for a quantity in three stages: the concept, the formula and the substituted values."""

from dataclasses import replace
from typing import NamedTuple

from sympy import Expr

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Style,
    format_inline_list,
    format_text,
)
from explainer.quantities.registry import (
    NODE_KINDS,
    UPDATED_KINDS,
    QuantityId,
    get_quantity_registry,
)
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.derivation.partial_derivatives import build_step_lines
from explainer.reports.step.array_lines import build_quantity_lines, select_worked_entry
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.reports.step.finite_difference import FINITE_DIFFERENCE_KINDS
from explainer.reports.step.quantity_lookup import (
    format_quantity_label,
    get_quantity_evaluator,
    get_quantity_formula,
    get_quantity_symbol,
)
from explainer.reports.step.quantity_parser import is_formula
from explainer.reports.step.trace import trace_quantity
from explainer.symbolic.dependencies import (
    select_definitions,
)
from explainer.symbolic.expressions import Blank, Diff, Variable, find_variables, rewrite_nodes
from explainer.symbolic.model.definition import COST
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.tutor.grading.algorithm_hints import (
    SECOND_ORDER_KINDS,
    build_second_order_hints,
    build_second_order_solution,
)
lazy from explainer.tutor.mistakes.equations import build_equation_lines
lazy from explainer.tutor.mistakes.simulated_run import SimulatedRun, get_source_step, is_computed

HINT_TITLES = ("The idea", "The formula", "The numbers")
_CONCEPT_HINTS = {
    "prediction": "Put this row's inputs, and the parameters as they stand, into the model.",
    "error": "The error is how far this row's prediction lies from its actual value. "
    "Its sign matters.",
    "value": "Put the values that you already have into its definition.",
    "term": "Work the formula inside the sum for this row alone.",
    "sum": "Work the formula inside the sum for each row, and add the results.",
    "likelihood": "One row's likelihood is the probability that the model gives to its target. "
    "For all the rows, multiply.",
    "log-likelihood": "Take the natural logarithm. That of a product is the sum of the logarithms.",
    "cost": "The cost is one number for how wrong the model is with these parameters.",
    "gradient": "The partial derivative says how fast the cost changes as this parameter grows. "
    "Put the numbers as they stand, before any update, into the derivative.",
    "adjoint": "Multiply the gradient from above by the local derivative. If the value is used "
    "more than once, add the results.",
    "parameter": "Step downhill: against the gradient, by an amount that the learning rate sets.",
    "state": "The optimizer mixes the new gradient into what it remembers of the earlier ones.",
    "data": "The model sees each input as it is after any scaling.",
    "shift": "Scaling first takes one figure of the column away from every value.",
    "spread": "Scaling divides by a figure for how widely the column's values vary.",
    "learning-rate": "The learning rate is a setting of the run. With decay it shrinks each step, "
    "and a line search picks it anew for each update.",
}
_CONCEPT_HINTS |= {
    "node": "Apply this node's operation to the values that flow into it.",
    "node-gradient": _CONCEPT_HINTS["adjoint"],
}
_DERIVATION_HINT = (
    "Hold the other parameters still, and work from the outside in: each layer's derivative is "
    "multiplied by the derivative of what is inside it."
)


class Hint(NamedTuple):
    """One titled stage of help for an exercise."""

    title: str
    blocks: tuple[Block, ...]


def build_hints(
    result: TrainingResult, quantity: QuantityId, style: Style | None = None
) -> tuple[Hint, ...]:
    """Return three hints that omit the answer, which is a formula if `quantity` has no step."""
    if is_formula(quantity):
        titles = ("The idea", "A start", "Nearly there")
        return tuple(map(Hint, titles, _build_formula_hints(result, quantity), strict=True))
    if quantity.kind in SECOND_ORDER_KINDS:
        blocks = build_second_order_hints(result, quantity, style or Style())
        return tuple(map(Hint, HINT_TITLES, blocks, strict=True))
    concept_hint = _build_concept_hint(quantity)
    if (
        quantity.kind in FINITE_DIFFERENCE_KINDS
        or (formula := get_quantity_formula(result, quantity)) is None
    ):
        lookup_hint = (
            Paragraph(
                format_text(
                    "Look up {}: there is no sum to do.", format_quantity_label(result, quantity)
                )
            ),
        )
        return tuple(map(Hint, HINT_TITLES, (concept_hint, lookup_hint, lookup_hint), strict=True))
    if result.prepared.model.has_arrays and quantity.kind not in NODE_KINDS:
        array_hints = _build_array_hints(result, quantity, formula, style or Style())
        return tuple(map(Hint, HINT_TITLES, (concept_hint, *array_hints), strict=True))
    lines = _build_solution_lines(result, quantity, style or Style())
    formula_line = replace(lines[-1], sides=(strip_row_index(elide_long_sums(formula)),), reason=())
    formula_lines = [formula_line]
    if quantity.kind == "parameter":
        formula_lines = [replace(line, sides=line.sides[:1]) for line in lines]
    # A row sum that equals the answer is blanked too.
    final_value = lines[-1].sides[-1]
    numeric_lines = [
        _replace_result_with_blank(line) if line.sides[-1] == final_value else line
        for line in lines[:-1]
    ]
    hint_blocks = (
        concept_hint,
        (Equations(tuple(formula_lines)),),
        (Equations((*numeric_lines, _replace_result_with_blank(lines[-1]))),),
    )
    return tuple(map(Hint, HINT_TITLES, hint_blocks, strict=True))


def _build_array_hints(
    result: TrainingResult, quantity: QuantityId, formula: Expr, style: Style
) -> tuple[tuple[Block, ...], tuple[Block, ...]]:
    """Return the hint with `formula`, and the hint with the numbers of one entry."""
    formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
    relation = "←" if quantity.kind in UPDATED_KINDS else "="
    left = get_quantity_symbol(result, quantity)
    formula_line = EquationLine(left, (strip_row_index(formula),), (), relation)  # type: ignore[arg-type]
    entry_line = formatter.build_line(select_worked_entry(formatter, quantity))
    numeric_line = replace(_replace_result_with_blank(entry_line), reason=(), substeps=())
    return (Equations((formula_line,)),), (Equations((numeric_line,)),)


def _replace_result_with_blank(line: EquationLine) -> EquationLine:
    return replace(line, sides=(*line.sides[-2:-1], Blank()))


def build_solution_blocks(
    result: TrainingResult, quantity: QuantityId, style: Style | None = None
) -> tuple[Block, ...]:
    """Return the worked solution of `quantity`."""
    if quantity.kind in SECOND_ORDER_KINDS and not is_formula(quantity):
        return build_second_order_solution(result, quantity, style or Style())
    if not is_formula(quantity):
        return (Equations(tuple(_build_solution_lines(result, quantity, style or Style()))),)
    if quantity.kind == "gradient":
        lines = _build_derivation_lines(result, quantity)
        if result.prepared.model.has_arrays:
            lines += _build_delta_lines(result, lines[-1].sides[-1])
        return (Equations(lines),)
    left = get_quantity_symbol(result, quantity)
    formula = get_quantity_formula(result, quantity)
    return (
        Equations((EquationLine(left, (left if formula is None else strip_row_index(formula),)),)),
    )


def _build_solution_lines(
    result: TrainingResult, quantity: QuantityId, style: Style
) -> list[EquationLine]:
    if quantity.kind in NODE_KINDS:
        formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
        return [formatter.build_line(quantity)]
    if is_computed(quantity) and result.prepared.model.has_arrays:
        formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
        return list(build_quantity_lines(formatter, quantity))
    if is_computed(quantity) and quantity.kind not in ("data", "learning-rate") and not style.exact:
        return build_equation_lines(
            SimulatedRun(result).simulate_step(get_source_step(quantity)), quantity, style
        )
    equations = trace_quantity(result, quantity, style).blocks[0]
    assert isinstance(equations, Equations)
    return list(equations.lines)


def _build_derivation_lines(
    result: TrainingResult, quantity: QuantityId
) -> tuple[EquationLine, ...]:
    prepared = result.prepared
    registry = get_quantity_registry(prepared)
    parameter = registry.get_owner(registry.split_entry(quantity)[0])
    derivation = prepared.derivation.get_partial(parameter)
    return build_step_lines(derivation.steps, derivation.derivative)


def _build_delta_lines(result: TrainingResult, formula: Expr) -> tuple[EquationLine, ...]:
    """Return the definition of each δ that `formula` depends on, the last one computed first."""
    deltas = select_definitions(result.prepared.derivation.definitions, find_variables(formula))
    return tuple(EquationLine(delta, (deltas[delta],)) for delta in reversed(deltas))


def _build_formula_hints(result: TrainingResult, quantity: QuantityId) -> list[tuple[Block, ...]]:
    if quantity.kind != "gradient":
        left = get_quantity_symbol(result, quantity)
        formula = get_quantity_formula(result, quantity)
        formula = left if formula is None else strip_row_index(formula)
        variable_hint = format_text(
            "It is made from {}.", format_inline_list(find_variables(formula))
        )
        skeleton = rewrite_nodes(
            formula, lambda node: Blank() if isinstance(node, Variable) else None
        )
        return [
            _build_concept_hint(quantity),
            (Paragraph(variable_hint),),
            (Equations((EquationLine(left, (skeleton,)),)),),
        ]
    lines = _build_derivation_lines(result, quantity)
    unfinished_lines = [line for line in lines if line.sides[-1].has(Diff)]
    cost_line = EquationLine(COST, (elide_long_sums(result.prepared.model.cost),))
    last_lines = [replace(line, left=lines[0].left) for line in unfinished_lines[-1:]]
    last_lines = last_lines or [cost_line]
    next_lines = [
        EquationLine(None, (Blank(),), line.reason) for line in lines[len(unfinished_lines) :][:1]
    ]
    return [
        (Paragraph((_DERIVATION_HINT,)),),
        (Equations((cost_line, *unfinished_lines[:1])),),
        (Equations((*last_lines, *next_lines * bool(unfinished_lines))),),
    ]


def _build_concept_hint(quantity: QuantityId) -> tuple[Block, ...]:
    return (
        Paragraph((_CONCEPT_HINTS.get(quantity.kind, "It is part of the problem as it was set."),)),
    )
