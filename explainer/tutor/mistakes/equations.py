"""Equation lines for a simulated step, arithmetically valid even if its formulas are faulty."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import EquationLine, Role, Style, format_text
from explainer.printing.number_format import choose_literal_digits, compute_distinguishing_digits
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.registry import (
    LIKELIHOOD_KINDS,
    NODE_KINDS,
    UPDATED_KINDS,
    QuantityId,
    find_row_sums,
)
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.graph.equations import build_move_line
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.expressions import (
    Diff,
    NumberLiteral,
    RowSum,
    Variable,
    add,
    find_variables,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST
from explainer.symbolic.simplify import count_nodes
from explainer.training.optimizers import THETA, G
from explainer.tutor.mistakes.algorithm_equations import (
    ALGORITHM_KINDS,
    iter_algorithm_lines,
    iter_system_lines,
)
from explainer.tutor.mistakes.array_equations import iter_array_lines, iter_faulty_definition_lines
from explainer.tutor.mistakes.simulated_step import SimulatedStep

_MAX_TERM_COUNT = 8  # of a sum that is printed term by term
_MAX_NODE_COUNT = 60  # of a formula that is printed with substituted values
_MAX_DEFINITION_COUNT = 4


def build_equation_lines(
    simulated_step: SimulatedStep,
    quantity: QuantityId,
    style: Style,
    include_gradient: bool = False,
) -> list[EquationLine]:
    """Return the lines that compute `quantity`.

    If `include_gradient`, the lines of an update are preceded by those of its partial derivative.
    """
    if (node := simulated_step.resolve_quantity(quantity)).kind in NODE_KINDS:
        line = build_move_line(*simulated_step.evaluator.evaluate_node(node), style)
        return [replace(line, reason=()) if simulated_step.formulas.mistake_rules else line]
    if quantity.kind in LIKELIHOOD_KINDS:
        return [_build_likelihood_line(simulated_step, quantity, style)]
    if quantity.kind in ALGORITHM_KINDS:
        return list(iter_algorithm_lines(simulated_step, quantity, style))
    lines = _build_lines(simulated_step, quantity, style, include_gradient)
    if quantity.kind == "parameter" and simulated_step.config.optimizer.uses_hessian:
        owner_step = simulated_step.get_gradient_step(
            simulated_step.formulas.registry.get_owner(quantity)
        )
        index = next(index for index, line in enumerate(lines) if line.relation == "←")
        lines[index:index] = iter_system_lines(owner_step, style)
    return write_adjoints_as_derivatives(simulated_step, lines)


def write_adjoints_as_derivatives(
    simulated_step: SimulatedStep, lines: list[EquationLine]
) -> list[EquationLine]:
    """Return `lines` with the symbol of each adjoint written as ∂ℓ/∂v."""
    rewrite = simulated_step.formulas.registry.adjoints.to_derivative_notation
    return [
        replace(
            line,
            left=None if line.left is None else rewrite(line.left),
            sides=tuple(map(rewrite, line.sides)),
        )
        for line in lines
    ]


def _build_lines(
    simulated_step: SimulatedStep, quantity: QuantityId, style: Style, include_gradient: bool
) -> list[EquationLine]:
    if simulated_step.formulas.prepared.model.has_arrays:
        return list(iter_array_lines(simulated_step, quantity, style, include_gradient))
    if quantity.kind in ("cost", "gradient"):
        return list(
            _iter_total_lines(
                simulated_step, simulated_step.formulas.registry.get_owner(quantity), style
            )
        )
    if quantity.kind in UPDATED_KINDS:
        owner = simulated_step.formulas.registry.get_owner(quantity)
        gradient_lines = (
            list(_iter_total_lines(simulated_step, owner, style)) if include_gradient else []
        )
        return [
            *gradient_lines,
            *_iter_update_lines(
                simulated_step.get_gradient_step(owner), owner, quantity.slot or THETA.name, style
            ),
        ]
    if quantity.kind == "sum":
        return [
            _build_sum_line(
                simulated_step,
                simulated_step.formulas.get_formula(quantity),
                simulated_step.formulas.registry.get_owner(quantity),
                style,
            )
        ]
    return list(_iter_row_lines(simulated_step, quantity, style))


def get_display_formula(simulated_step: SimulatedStep, owner: Variable) -> Expr:
    """Return the cost or partial derivative formula of `owner`, simplified if it is faulty."""
    formula = simulated_step.formulas.get_total(owner)
    if formula == simulated_step.formulas.registry.formulas[owner]:
        return formula
    return simulated_step.formulas.prepared.model.simplify_formula(formula)


def get_total_symbol(owner: Variable) -> Expr:
    """Return J if `owner` is the cost, and otherwise ∂J/∂`owner`."""
    return COST if owner == COST else Diff(COST, owner)


def _build_substitution_line(
    left: Expr, formula: Expr, values: Mapping[Any, Any], result: DisplayValue, style: Style
) -> EquationLine:
    display_formula = strip_row_index(elide_long_sums(formula))
    skeleton = substitute_nodes(formula, dict.fromkeys(find_row_sums(formula), NumberLiteral(0)))
    if count_nodes(skeleton) > _MAX_NODE_COUNT:
        return EquationLine(left, (display_formula, result.to_expr(style)))
    equation = substitute_values(formula, values, style, result)
    is_redundant = display_formula in (left, equation.substituted) or isinstance(
        display_formula, NumberLiteral
    )
    return equation.to_line(left, None if is_redundant else display_formula)


def _extract_scalars(scope: Mapping[Variable, Any]) -> dict[Expr, Any]:
    scalars = {
        variable: float(np.ravel(value)[0])
        for variable, value in scope.items()
        if np.size(value) == 1
    }
    return {
        variable: DisplayValue(value, variable.role, min_digits=choose_literal_digits(value, 0))
        if variable.role is Role.PARAMETER
        else value
        for variable, value in scalars.items()
    }


def _iter_total_lines(
    simulated_step: SimulatedStep, owner: Variable, style: Style
) -> Iterator[EquationLine]:
    owner_step = simulated_step.get_gradient_step(owner)
    updated_variables = [
        variable
        for variable in simulated_step.parameters
        if owner_step.parameters[variable] != simulated_step.parameters[variable]
    ]
    for variable in updated_variables[:_MAX_DEFINITION_COUNT]:
        digits = compute_distinguishing_digits(
            simulated_step.parameters[variable], owner_step.parameters[variable], style.digits
        )
        updated_value = DisplayValue(
            owner_step.parameters[variable], Role.PARAMETER, min_digits=digits
        ).to_expr(style)
        yield EquationLine(variable, (updated_value,), format_text("Already updated."))
    row_sums = owner_step.evaluator.row_sums
    formula = get_display_formula(simulated_step, owner)
    if simulated_step.formulas.is_chained or owner == COST:
        yield from islice(iter_faulty_definition_lines(owner_step, formula), _MAX_DEFINITION_COUNT)
    scope = row_sums.get_scope(batched=owner != COST)
    values, role = _extract_scalars(scope), Role.COST if owner == COST else Role.GRADIENT
    result = DisplayValue(row_sums.compute_total(owner), role)
    row_count = simulated_step.formulas.prepared.model.row_count_symbol
    if row_count and scope[row_count] == 1:
        formula = substitute_nodes(
            formula, {row_sum: row_sum.args[0] for row_sum in find_row_sums(formula)}
        )
    elif isinstance(formula, RowSum):
        line = _build_sum_line(owner_step, formula, owner, style)
        yield EquationLine(get_total_symbol(owner), (line.left, *line.sides))
        return
    for row_sum in find_row_sums(formula):
        yield _build_sum_line(owner_step, row_sum, owner, style)
        values[row_sum] = row_sums.compute_sum(row_sum, owner)
    yield _build_substitution_line(get_total_symbol(owner), formula, values, result, style)


def _build_sum_line(
    simulated_step: SimulatedStep, row_sum: Expr, owner: Variable, style: Style
) -> EquationLine:
    row_sums = simulated_step.evaluator.row_sums
    terms, value = row_sums.compute_terms(row_sum, owner), row_sums.compute_sum(row_sum, owner)
    result = DisplayValue(value)
    if len(terms) > _MAX_TERM_COUNT or not np.isclose(terms.sum(), value, 1e-12, 0):
        return EquationLine(elide_long_sums(row_sum), (result.to_expr(style),))
    cells = {
        Variable(f"row {index}"): DisplayValue(term) for index, term in enumerate(terms.tolist())
    }
    return substitute_values(add(*cells), cells, style, result).to_line(elide_long_sums(row_sum))


def _iter_update_lines(
    simulated_step: SimulatedStep, parameter: Variable, last_slot: str, style: Style
) -> Iterator[EquationLine]:
    substitutions = {THETA: parameter, G: Diff(COST, parameter)}
    update = simulated_step.evaluator.compute_update(parameter)
    for slot, (variable, formula, scope, value, _) in update.items():
        previous_value = float(scope[THETA])
        digits = (
            compute_distinguishing_digits(previous_value, value, style.digits)
            if variable == THETA
            else 0
        )
        values = _extract_scalars(scope) | {
            THETA: DisplayValue(previous_value, Role.PARAMETER, min_digits=digits)
        }
        equation = substitute_values(
            formula, values, style, DisplayValue(value, variable.role, min_digits=digits)
        )
        is_assignment = variable == THETA or variable in simulated_step.config.optimizer.state
        display_formula = substitute_nodes(formula, substitutions)
        yield equation.to_line(
            substitutions.get(variable, variable),
            display_formula,
            relation="←" if is_assignment else "=",
        )
        if slot == last_slot:
            return


def _build_likelihood_line(
    simulated_step: SimulatedStep, quantity: QuantityId, style: Style
) -> EquationLine:
    evaluator, typed_values = simulated_step.evaluator, simulated_step.typed_values
    definition = evaluator.get_definition(quantity)
    assert definition is not None
    values = evaluator.get_operand_values(definition) | {
        node: typed_values[operand]
        for node, operand in definition.operands.items()
        if isinstance(operand, QuantityId) and operand in typed_values
    }
    result = DisplayValue(float(simulated_step.compute_value(quantity)), Role.COST)
    equation = substitute_values(definition.formula, values, style, result)
    return equation.to_line(strip_row_index(evaluator.get_symbol(quantity)))


def _iter_row_lines(
    simulated_step: SimulatedStep, quantity: QuantityId, style: Style
) -> Iterator[EquationLine]:
    definitions, row_sums = simulated_step.formulas.definitions, simulated_step.evaluator.row_sums
    scope = (
        row_sums.get_scope() if quantity.row is None else row_sums.get_window_scope((quantity.row,))
    )
    row_formula, values = simulated_step.formulas.get_formula(quantity), _extract_scalars(scope)
    left = simulated_step.evaluator.get_array_symbol(quantity)
    formula = definitions.get(row_formula, row_formula)
    if quantity.kind == "adjoint":
        yield from islice(
            iter_faulty_definition_lines(simulated_step, formula), _MAX_DEFINITION_COUNT
        )
        result = DisplayValue(float(simulated_step.compute_value(quantity)), Role.GRADIENT)
        yield _build_substitution_line(strip_row_index(left), row_formula, values, result, style)
        return
    true_definitions = simulated_step.formulas.registry.definitions
    has_faulty_definitions = not definitions.items() >= true_definitions.items()
    dependencies = (
        set(find_variables(formula))
        if has_faulty_definitions or quantity.kind == "prediction"
        else set()
    )
    intermediates = [variable for variable in definitions if variable in dependencies]
    for variable in intermediates[:_MAX_DEFINITION_COUNT]:
        result = DisplayValue(float(np.ravel(scope[variable])[0]), variable.role)
        yield _build_substitution_line(
            strip_row_index(variable), definitions[variable], values, result, style
        )
    result = DisplayValue(
        float(simulated_step.compute_value(quantity)), getattr(left, "role", Role.ERROR)
    )
    symbol = Variable("error", Role.ERROR) if quantity.kind == "error" else strip_row_index(left)
    yield _build_substitution_line(symbol, formula, values, result, style)
