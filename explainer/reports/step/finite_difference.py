"""Checks a partial derivative against a central finite difference."""

import math
from typing import NamedTuple

from sympy import Expr

from explainer.document import EquationLine, Role, format_text
from explainer.printing.number_format import compute_magnitude
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.registry import QuantityKind
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.expressions import (
    TWO,
    Application,
    Frac,
    SymbolStyle,
    Variable,
    add,
    mul,
    subtract,
)
from explainer.symbolic.model.definition import COST, Model

FINITE_DIFFERENCE_KINDS: tuple[QuantityKind, ...] = ("nudge", "nudge-size", "raised", "lowered")
_RELATIVE_TOLERANCE = 1e-4
_RELATIVE_COST_NOISE = 1e-13


class FiniteDifferenceCheck(NamedTuple):
    """The costs at a parameter plus and minus `step_size`."""

    step_size: float
    forward_cost: float
    backward_cost: float

    @property
    def derivative(self) -> float:
        return (self.forward_cost - self.backward_cost) / (2 * self.step_size)

    @property
    def noise(self) -> float:
        """The rounding error of `derivative`."""
        return _RELATIVE_COST_NOISE * abs(self.forward_cost) / self.step_size

    def compute_error(self, derivative: float) -> float:
        """Return the absolute difference from the analytic `derivative`, or inf if undefined."""
        error = abs(self.derivative - derivative)
        return error if math.isfinite(error) else math.inf

    def matches(self, derivative: float) -> bool:
        """Return whether the estimate equals `derivative` within the tolerance and `noise`."""
        return (
            self.compute_error(derivative)
            <= _RELATIVE_TOLERANCE * abs(derivative) + self.noise
            < math.inf
        )


def compute_finite_difference(evaluator: StepEvaluator, parameter: str) -> FiniteDifferenceCheck:
    """Return the check for `parameter`, reducing the step size until it matches the gradient."""
    index = evaluator.registry.get_flat_index(parameter)
    derivative = float(evaluator.get_value(evaluator.build_quantity("gradient", parameter)))
    max_exponent = compute_magnitude(max(abs(evaluator.row_sums.parameters[index]), 1))
    checks = []
    for exponent in range(max_exponent - 2, max_exponent - 11, -2):
        step_size = float(f"1e{exponent}")
        forward = evaluator.row_sums.parameters.copy()
        backward = forward.copy()
        forward[index] += step_size
        backward[index] -= step_size
        checks.append(
            FiniteDifferenceCheck(
                step_size,
                evaluator.row_sums.compute_batch_cost(forward),
                evaluator.row_sums.compute_batch_cost(backward),
            )
        )
        if checks[-1].matches(derivative):
            return checks[-1]
    return min(checks[:3], key=lambda check: check.compute_error(derivative))


def build_difference_symbols(model: Model, parameter: Variable) -> tuple[Expr, Expr, Expr, Expr]:
    """Return the symbols of `FINITE_DIFFERENCE_KINDS`. The step is h, or Δ if `model` uses h.

    With arrays it is ε, because Δ denotes a matrix of the backward pass.
    """
    used_letters = {
        variable.style.base for variable in (*model.parameters, *model.definitions, *model.inputs)
    }
    letter = "ε" if model.has_arrays else "Δ" if "h" in used_letters else "h"
    h = Variable("nudge", style=SymbolStyle(letter))
    forward_cost = Application(COST, add(parameter, h))
    backward_cost = Application(COST, subtract(parameter, h))
    return Frac(subtract(forward_cost, backward_cost), mul(TWO, h)), h, forward_cost, backward_cost


def build_difference_line(formatter: EquationFormatter, parameter: str) -> EquationLine:
    """Return the difference quotient for `parameter`, compared with its partial derivative."""
    evaluator = formatter.evaluator
    check = compute_finite_difference(evaluator, parameter)
    quotient, h, *_ = symbols = build_difference_symbols(
        evaluator.model, evaluator.registry.parameters[parameter]
    )
    roles = (Role.GRADIENT, Role.PLAIN, Role.COST, Role.COST)
    values = {
        symbol: DisplayValue(number, role, str(evaluator.build_quantity(kind, parameter)))
        for symbol, number, role, kind in zip(
            symbols, (check.derivative, *check), roles, FINITE_DIFFERENCE_KINDS, strict=True
        )
    }
    estimate = values.pop(quotient)
    gradient = evaluator.build_quantity("gradient", parameter)
    derivative = float(evaluator.get_value(gradient))
    is_close = check.compute_error(derivative) <= 100 * _RELATIVE_TOLERANCE * abs(derivative)
    if not math.isfinite(check.derivative):
        template = (
            "A nudge leads to where the cost has no value, so it cannot check this derivative."
        )
    elif check.matches(derivative) and is_close:
        template = "It agrees with the formula's {derivative}."
    elif evaluator.model.is_nonsmooth and not check.matches(derivative):
        template = (
            "The formula gave {derivative}. At a corner the two sides differ: "
            "a nudge averages them."
        )
    else:
        template = "The formula gave {derivative}: too flat here for a nudge to measure."
    explanation = format_text(
        "With {h} = {step_size}. {comparison}",
        h=h,
        step_size=values[h].to_expr(formatter.style),
        comparison=format_text(template, derivative=formatter.format_value(gradient)),
    )
    return substitute_values(quotient, values, formatter.style, estimate).to_line(
        quotient, explanation=explanation
    )
