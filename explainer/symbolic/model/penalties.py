"""The penalties of the keys `l2` and `l1`."""

from collections.abc import Sequence
from typing import Literal

from sympy import Expr

from explainer.problem.schema import Problem
from explainer.symbolic.arrays import make_array_call
from explainer.symbolic.expressions import TWO, Frac, SymbolStyle, Variable, add, mul, power
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import Penalty

_KEYS: tuple[Literal["l2", "l1"], ...] = ("l2", "l1")


def build_weight_term(key: str, weight: Variable) -> Expr:
    """Return what `weight` adds to the sum in the penalty `key`: w² for l2, and |w| for l1."""
    if key == "l1":
        return make_array_call("norm1", weight) if weight.shape else make_call("abs", weight)
    return power(make_array_call("norm", weight) if weight.shape else weight, TWO)


def build_penalties(
    problem: Problem, weights: Sequence[Variable], row_count_symbol: Variable, used_names: set[str]
) -> dict[Penalty, float]:
    """Return those of λ/(2m)·Σw² and λ/m·Σ|w| that `problem` sets, each with its value of λ."""
    keys = [key for key in _KEYS if getattr(problem, key)]
    penalties = {}
    for key in keys:
        subscript = key[1:] if len(keys) > 1 else ""
        name = choose_unused_name([f"lambda{subscript}", key], used_names)
        strength = Variable(name, style=SymbolStyle("λ", subscript))
        divisor = mul(TWO, row_count_symbol) if key == "l2" else row_count_symbol
        total = add(*(build_weight_term(key, weight) for weight in weights))
        formula = mul(Frac(strength, divisor), total)
        penalties[Penalty(key, strength, tuple(weights), formula)] = getattr(problem, key)
    return penalties
