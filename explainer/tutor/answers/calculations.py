"""Answers typed as arithmetic, and the error that their rounded operands allow."""

from collections.abc import Container, Mapping
from typing import Any

from sympy import Expr, Pow

from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import NumberLiteral, Variable, substitute_nodes
from explainer.tutor.answers.rounded_number import (
    MIN_SIGNIFICANT_DIGITS,
    RoundedNumber,
    parse_rounded_numbers,
)

# Relative errors. A printed operand drops its trailing zeros, so 0.23 may stand for 0.230004.
_MIN_ERROR = 2e-4
_MAX_ERROR = 0.02  # caps the tolerance where operands cancel
_MAX_COARSE_ERROR = 0.05


def find_operands(formula: Expr) -> set[NumberLiteral]:
    """Return the number literals of `formula`, except those that are only exponents."""
    if isinstance(formula, NumberLiteral):
        return {formula}
    is_literal_power = isinstance(formula, Pow) and isinstance(formula.exp, NumberLiteral)
    return {*find_operands(arg) for arg in formula.args[: 1 if is_literal_power else None]}


def compute_rounding_error(
    formula: Expr,
    scope: Mapping[Variable, Any],
    min_digits: int = MIN_SIGNIFICANT_DIGITS,
    exact_values: Container[float] = (),
) -> Any:
    """Return the first-order bound on the error of `formula` from its rounded operands.

    An operand counts as rounded if it has `min_digits` significant digits and is not among
    `exact_values`. A short integer never does.
    """
    error = 0.0
    for operand in sorted(find_operands(formula), key=str):
        number = parse_rounded_numbers(operand.text)[0]
        required_digits = min_digits if "." in operand.text else MIN_SIGNIFICANT_DIGITS
        if number.digit_count >= required_digits and abs(number.value) not in exact_values:
            perturbed = substitute_nodes(
                formula, {operand: NumberLiteral(repr(number.value + number.tolerance))}
            )
            error += abs(
                evaluate_expression(perturbed, scope) - evaluate_expression(formula, scope)
            )
    return error


def evaluate_calculation(
    formula: Expr,
    scope: Mapping[Variable, float],
    exact_values: Container[float],
    origin: float = 0.0,
) -> RoundedNumber:
    """Return the value of `formula`, with the tolerance that its operands allow.

    `origin` is the value before an update, since the update may be small relative to the parameter.
    """
    value = evaluate_expression(formula, scope)
    error, coarse_error = (
        compute_rounding_error(formula, scope, min_digits, exact_values)
        for min_digits in (MIN_SIGNIFICANT_DIGITS, MIN_SIGNIFICANT_DIGITS - 1)
    )
    min_error = _MIN_ERROR * min(abs(value), abs(value - origin))
    return RoundedNumber(
        value,
        min(_MAX_ERROR * abs(value), error + min_error),
        coarse_tolerance=min(_MAX_COARSE_ERROR * abs(value), coarse_error),
    )
