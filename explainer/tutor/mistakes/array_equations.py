"""Equation lines for a simulated step of a problem with vectors and matrices."""

from collections.abc import Iterator

from sympy import Expr

from explainer.document import EquationLine, Role, Style
from explainer.quantities.registry import UPDATED_KINDS, QuantityId
from explainer.reports.formatting import format_number_or_array
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.dependencies import (
    select_definitions,
)
from explainer.symbolic.expressions import Diff, find_variables, substitute_nodes
from explainer.symbolic.model.definition import COST
from explainer.training.optimizers import THETA, G
from explainer.tutor.mistakes.faulty_formulas import get_faulty_formulas
from explainer.tutor.mistakes.simulated_step import SimulatedStep


def iter_array_lines(
    simulated_step: SimulatedStep, quantity: QuantityId, style: Style, include_gradient: bool
) -> Iterator[EquationLine]:
    """Yield the formulas that give `quantity`, faulty ones included, and their values."""
    formulas, registry = simulated_step.formulas, simulated_step.formulas.registry
    array, index = registry.split_entry(quantity)
    if array.kind in UPDATED_KINDS:
        parameter = registry.get_owner(array)
        if include_gradient:
            gradient = QuantityId("gradient", parameter.name)
            yield from iter_array_lines(simulated_step, gradient, style, include_gradient=False)
        evaluator = simulated_step.get_gradient_step(parameter).evaluator
        substitutions = {THETA: parameter, G: Diff(COST, parameter)}
        for slot, assignment in evaluator.compute_update(parameter).items():
            left = substitutions.get(assignment.variable, assignment.variable)
            sides = (
                substitute_nodes(assignment.formula, substitutions),
                format_number_or_array(assignment.value, parameter.role, style),
            )
            yield EquationLine(left, sides, relation="←")
            if slot == (array.slot or THETA.name):
                break
    else:
        left = strip_row_index(simulated_step.evaluator.get_symbol(array))
        formula = formulas.get_formula(array)
        formula = formulas.definitions.get(formula, formula)
        yield from iter_faulty_definition_lines(simulated_step, formula)
        value = format_number_or_array(simulated_step.compute_value(array), Role.PLAIN, style)
        formula = formula if array.row is None else strip_row_index(formula)
        yield EquationLine(left, (value,) if formula == left else (formula, value))
    if index:
        symbol = strip_row_index(simulated_step.evaluator.get_symbol(quantity))
        value = format_number_or_array(simulated_step.compute_value(quantity), Role.PLAIN, style)
        yield EquationLine(symbol, (value,))


def iter_faulty_definition_lines(
    simulated_step: SimulatedStep, formula: Expr
) -> Iterator[EquationLine]:
    """Yield a line for each definition that `formula` depends on and that a mistake changed."""
    formulas = simulated_step.formulas
    definitions = select_definitions(formulas.definitions, find_variables(formula))
    true_definitions = get_faulty_formulas(formulas.prepared, (), formulas.is_chained).definitions
    for variable, definition in definitions.items():
        if definition != true_definitions[variable]:
            yield EquationLine(strip_row_index(variable), (strip_row_index(definition),))
