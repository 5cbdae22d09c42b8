"""Interval arithmetic: bounds on every entry of a formula, wherever it is defined."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import ArrayCall, DesignMatrix, FeatureVector, MatrixProduct, Ones
from explainer.symbolic.evaluation import CONSTANT_VALUES, apply_function
from explainer.symbolic.expressions import (
    Frac,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.numpy_printer import to_float

_OPEN_ZERO = math.ulp(0)  # as a lower bound, it stands for "greater than 0"
_INCREASING_FUNCTIONS = ("exp", "atan", "tanh", "sigmoid", "softplus", "relu", "sign", "step")


class Interval(NamedTuple):
    """A lower and an upper bound."""

    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def from_values(cls, values: Any) -> Interval:
        """Return the smallest interval that contains the number or array `values`."""
        low, high = float(np.min(values)), float(np.max(values))
        return cls(low, high) if low <= high else cls()  # nan

    @property
    def sign(self) -> int:
        """1 if no value is negative, else −1 if none is positive, else 0."""
        return 1 if self.low >= 0 else -1 if self.high <= 0 else 0


POSITIVE, NON_NEGATIVE, UNIT_INTERVAL = Interval(_OPEN_ZERO), Interval(0), Interval(0, 1)


def _multiply_intervals(left: Interval, right: Interval) -> Interval:
    products = [a * b if a and b else 0.0 for a in left for b in right]
    is_positive = left.low > 0 and right.low > 0
    return Interval(max(min(products), _OPEN_ZERO) if is_positive else min(products), max(products))


def _compute_magnitude(bounds: Interval) -> Interval:
    return Interval(max(bounds.low, -bounds.high, 0), max(-bounds.low, bounds.high))


def _raise_to_power(base: Interval, exponent: float) -> Interval:
    if exponent % 2 == 0:
        base = _compute_magnitude(base)
    elif exponent % 1:
        base = Interval(max(base.low, 0), max(base.high, 0))
    elif exponent < 0 and base.low < 0 <= base.high:
        return Interval()
    bounds = Interval.from_values(np.power(np.array(base, float) + 0.0, exponent))
    return bounds._replace(low=max(bounds.low, _OPEN_ZERO)) if base.low > 0 else bounds


def _apply_function(function: str, bounds: Interval, *others: Interval) -> Interval:
    if function in ("max", "min"):
        return Interval(*map(max if function == "max" else min, bounds, *others, strict=True))
    if function in ("abs", "huber"):
        bounds = _compute_magnitude(bounds)
        return bounds if function == "abs" else NON_NEGATIVE
    if function in ("log", "sqrt"):
        bounds = Interval(max(bounds.low, 0), max(bounds.high, 0))
    elif function not in _INCREASING_FUNCTIONS:
        return Interval(-1, 1) if function in ("sin", "cos") else Interval()
    result = Interval.from_values(apply_function(function, np.array(bounds, float)))
    is_positive = function in ("exp", "sigmoid", "softplus")
    return result._replace(low=max(result.low, _OPEN_ZERO)) if is_positive else result


class IntervalEvaluator:
    """Bounds formulas, given `definitions` and the `known_bounds` of other variables."""

    def __init__(
        self, definitions: Mapping[Variable, Expr], known_bounds: Mapping[Variable, Interval]
    ) -> None:
        self.definitions = definitions
        self._cache: dict[Expr, Interval] = {
            **{variable: Interval(value, value) for variable, value in CONSTANT_VALUES.items()},
            **known_bounds,
        }

    def compute_bounds(self, expr: Expr) -> Interval:
        """Return an interval that contains every entry of `expr`."""
        if expr not in self._cache:
            with np.errstate(all="ignore"):
                bounds = self._evaluate_node(expr)
            self._cache[expr] = bounds if bounds.low <= bounds.high else Interval()
        return self._cache[expr]

    def _evaluate_node(self, expr: Expr) -> Interval:
        bound = self.compute_bounds
        match expr:
            case NumberLiteral():
                return Interval(to_float(expr), to_float(expr))
            case Variable() if expr in self.definitions:
                return bound(self.definitions[expr])
            case Ones():
                return Interval(1, 1)
            case Neg(args=(operand,)):
                return Interval(-bound(operand).high, -bound(operand).low)
            case MatrixTranspose(args=(operand,)):
                return bound(operand)
            case FeatureVector() | DesignMatrix():
                return Interval.from_values([*map(bound, expr.args)])
            case Add():
                return Interval(*map(sum, zip(*map(bound, expr.args), strict=True)))
            case Mul():
                return reduce(_multiply_intervals, map(bound, expr.args))
            case Frac(args=(numerator, denominator)):
                return _multiply_intervals(
                    bound(numerator), _raise_to_power(bound(denominator), -1)
                )
            case Pow(args=(base, exponent)) if bound(exponent).low == bound(exponent).high:
                return _raise_to_power(bound(base), bound(exponent).low)
            case Pow(args=(base, _)) if bound(base).sign > 0:
                return POSITIVE if bound(base).low > 0 else NON_NEGATIVE
            case Call():
                return _apply_function(expr.function, *map(bound, expr.operands))
            case MatrixProduct():
                return reduce(_multiply_intervals, map(bound, expr.args), Interval(1))
            case RowSum(args=(term, _)) | ArrayCall(function="sum" | "trace", operand=term):
                return _multiply_intervals(bound(term), Interval(1))
            case ArrayCall(function="diag"):
                return _multiply_intervals(bound(expr.operand), UNIT_INTERVAL)
            case ArrayCall(function="norm" | "norm1"):
                return NON_NEGATIVE
            case ArrayCall(function="softmax"):
                return Interval(_OPEN_ZERO, 1)
        return Interval()
