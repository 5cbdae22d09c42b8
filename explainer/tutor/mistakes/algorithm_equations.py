"""Equation lines for the Hessian, Newton's direction and the learning rate of a simulated step."""

from collections.abc import Iterator

from explainer.document import EquationLine, Role, Style
from explainer.printing.matrices import build_number_matrix
from explainer.quantities.registry import QuantityId
from explainer.reports.formatting import format_number_or_array
from explainer.symbolic.arrays import MatrixProduct, make_array_call
from explainer.training.algorithms.newton import HESSIAN
from explainer.training.optimizers import DIRECTION, G
from explainer.tutor.mistakes.simulated_step import SimulatedStep

ALGORITHM_KINDS = ("hessian", "direction", "learning-rate")


def iter_algorithm_lines(
    simulated_step: SimulatedStep, quantity: QuantityId, style: Style
) -> Iterator[EquationLine]:
    """Yield the values behind `quantity`, whose kind is in `ALGORITHM_KINDS`, and its own."""
    evaluator = simulated_step.evaluator
    quantity = quantity._replace(step=simulated_step.step)
    if quantity.kind == "direction":
        yield from iter_system_lines(simulated_step, style)
    yield EquationLine(
        evaluator.get_symbol(quantity),
        (format_number_or_array(evaluator.get_value(quantity), Role.PLAIN, style),),
    )


def iter_system_lines(simulated_step: SimulatedStep, style: Style) -> Iterator[EquationLine]:
    """Yield H, g and d as the simulated step has them."""
    evaluator, digits = simulated_step.evaluator, style.digits
    system = evaluator.newton_system
    reason = ("With damping on its diagonal.",) * bool(system.damping)
    yield EquationLine(HESSIAN, (build_number_matrix(system.matrix, digits=digits),), reason)
    yield EquationLine(G, (build_number_matrix(system.gradient, digits=digits, role=G.role),))
    direction = build_number_matrix(evaluator.newton_direction, digits=digits, role=G.role)
    if any("direction" in rule.stages for rule in simulated_step.formulas.mistake_rules):
        yield EquationLine(DIRECTION, (direction,))
    else:
        size = len(system.gradient)
        inverse = make_array_call("inv", HESSIAN.with_shape((size, size)))
        yield EquationLine(DIRECTION, (MatrixProduct(inverse, G.with_shape((size,))), direction))
