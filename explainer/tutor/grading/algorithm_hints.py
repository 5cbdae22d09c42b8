"""Hints and solutions for the Hessian and Newton's direction, which no step formula defines."""

from explainer.document import Block, EquationLine, Equations, Paragraph, Style, format_text
from explainer.quantities.registry import QuantityId
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.linear_solve import iter_solution_blocks
from explainer.reports.step.quantity_lookup import get_quantity_evaluator
from explainer.symbolic.expressions import Diff
from explainer.symbolic.model.definition import COST
from explainer.training.algorithms.newton import HESSIAN
from explainer.training.optimizers import DIRECTION, G
from explainer.tutor.mistakes.algorithm_equations import iter_system_lines
from explainer.tutor.mistakes.simulated_run import SimulatedRun
lazy from explainer.pipeline.solve import TrainingResult

SECOND_ORDER_KINDS = ("hessian", "direction")
_MAX_LISTED_PARAMETERS = 4


def build_second_order_hints(
    result: TrainingResult, quantity: QuantityId, style: Style
) -> tuple[tuple[Block, ...], ...]:
    """Return the idea, the formula and the numbers for a Hessian or a direction."""
    formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
    evaluator = formatter.evaluator
    if quantity.kind == "direction":
        *givens, _ = iter_system_lines(
            SimulatedRun(result).simulate_step(quantity.step or 0), style
        )
        idea = "Newton's move goes to where the parabola that fits the cost is level."
        formula = format_text("Solve {}{} = {}.", HESSIAN, DIRECTION, G)
        return (Paragraph((idea,)),), (Paragraph(formula),), (Equations(tuple(givens)),)
    layout, (_, index) = evaluator.model.layout, evaluator.registry.split_entry(quantity)
    parameters = evaluator.model.parameters[:_MAX_LISTED_PARAMETERS]
    idea_text = format_text("Differentiate each partial derivative again, by each parameter.")
    owners = parameters
    if index:
        first, second = map(layout.get_entry, index)
        idea_text = format_text("Differentiate {} again, by {}.", Diff(COST, first), second)
        owners = (evaluator.registry.get_owner(QuantityId("gradient", first.name)),)
    formulas = (
        EquationLine(Diff(COST, owner), (elide_long_sums(evaluator.registry.formulas[owner]),))
        for owner in owners
    )
    values = (
        EquationLine(
            item, (formatter.format_value(evaluator.build_quantity("parameter", item.name)),)
        )
        for item in parameters
    )
    return (Paragraph(idea_text),), (Equations(tuple(formulas)),), (Equations(tuple(values)),)


def build_second_order_solution(
    result: TrainingResult, quantity: QuantityId, style: Style
) -> tuple[Block, ...]:
    """Return the linear solve for a direction, or the derivative to take for a Hessian."""
    formatter = EquationFormatter(get_quantity_evaluator(result, quantity, style), style)
    if quantity.kind == "direction":
        return tuple(iter_solution_blocks(formatter))
    idea, formulas, _ = build_second_order_hints(result, quantity, style)
    return *formulas, *idea, Equations((formatter.build_line(quantity),))
