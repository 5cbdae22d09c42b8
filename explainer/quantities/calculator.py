"""Evaluates formulas in rational arithmetic, on printed decimals or on exact fractions."""

import math
from collections.abc import Mapping
from fractions import Fraction

from mpmath import MPContext
from sympy import Add, Expr, Mul, Pow, Rational

from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Frac, Neg, NumberLiteral, Variable, rebuild_node
from explainer.symbolic.functions import FUNCTIONS, Call, make_call

_MAX_EXPONENT = 64  # a larger exponent gives fractions with thousands of digits
_PLACEHOLDERS = (Variable("u"), Variable("v"))
_MP_CONTEXT = MPContext()
_MP_CONTEXT.dps = 40
_MP_FUNCTIONS = {
    name: getattr(_MP_CONTEXT, name)
    for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "tanh", "atan", "sigmoid", "power")
}


class InexactError(ArithmeticError):
    """A value cannot be represented as a short fraction. The message gives the reason."""


def evaluate_rational(
    formula: Expr, values: Mapping[Expr, Fraction], exact: bool = False
) -> Fraction:
    """Return the value of `formula`, with irrational operations computed to 40 digits.

    Raises ArithmeticError if the value is not finite, and InexactError if `exact` is set and the
    value is not rational.
    """
    if (value := values.get(formula)) is not None:
        return value
    if isinstance(formula, NumberLiteral):
        return formula.value
    arguments = formula.operands if isinstance(formula, Call) else formula.args
    operands = [evaluate_rational(argument, values, exact) for argument in arguments]
    match formula:
        case Add():
            return sum(operands[1:], operands[0])
        case Mul():
            return math.prod(operands[1:], start=operands[0])
        case Neg():
            return -operands[0]
        case Frac():
            return operands[0] / operands[1]
        case Pow() if operands[1].denominator == 1 and abs(operands[1]) <= _MAX_EXPONENT:
            return operands[0] ** operands[1].numerator
    return (
        _evaluate_exact(formula, operands) if exact else _evaluate_high_precision(formula, operands)
    )


def _evaluate_high_precision(operation: Expr, operands: list[Fraction]) -> Fraction:
    placeholders = list(_PLACEHOLDERS[: len(operands)])
    if isinstance(operation, Call):
        operation = make_call(operation.function, *placeholders)
    elif placeholders:
        operation = rebuild_node(operation, placeholders)
    value = float(
        evaluate_expression(operation, dict(zip(placeholders, map(float, operands), strict=True)))
    )
    if not math.isfinite(value):
        raise ArithmeticError
    name = "power" if isinstance(operation, Pow) else getattr(operation, "function", "")
    if not value or name not in _MP_FUNCTIONS:
        return Fraction(value)
    # A float is too imprecise for a large angle, or for a result that later cancels.
    precise = _MP_FUNCTIONS[name](
        *(_MP_CONTEXT.mpf(operand.numerator) / operand.denominator for operand in operands)
    )
    if not (_MP_CONTEXT.isfinite(precise) and precise.imag == 0):
        raise ArithmeticError
    mantissa, exponent = abs(precise).man_exp
    return int(_MP_CONTEXT.sign(precise)) * int(mantissa) * Fraction(2) ** exponent


def _evaluate_exact(operation: Expr, operands: list[Fraction]) -> Fraction:
    rationals = [Rational(operand) for operand in operands]
    if isinstance(operation, Call):
        description, value = operation.function, FUNCTIONS[operation.function].to_sympy(*rationals)
    elif isinstance(operation, Pow) and abs(operands[1]) <= _MAX_EXPONENT:
        description, value = "a root", Pow(*rationals)
    else:
        description, value = "a power" if operands else operation.name, None
    if not isinstance(value, Rational):
        raise InexactError(f"{description} gives a number that is no short fraction")
    return Fraction(value.p, value.q)
