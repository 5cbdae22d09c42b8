"""Limits on a formula's depth, size and constants, which keep parsing and derivation fast."""

import math
from itertools import islice

from sympy import Expr, Pow

from explainer.errors import InputError
from explainer.symbolic.expressions import EULER, PI, Frac, Neg, NumberLiteral, rebuild_node
from explainer.symbolic.functions import Call
from explainer.symbolic.sympy_conversion import to_sympy

MAX_NESTING = 30  # brackets, powers, signs and divisions inside one another
MAX_CHAIN_LENGTH = (
    12  # of the chain rule, whose printout grows as about the fourth power of its length
)
MAX_EXPONENT = 1000
_MAX_TREE_DEPTH = 5 * MAX_NESTING  # |a - b*u/c| has depth five
_NESTING_TEMPLATE = (
    "The formula nests more than {limit} deep. Name its inner parts in definitions of their own."
)
TOO_DEEP_MESSAGE = _NESTING_TEMPLATE.format(limit=f"{MAX_NESTING} levels")
_CHAIN_TOO_LONG_MESSAGE = _NESTING_TEMPLATE.format(
    limit=f"{MAX_CHAIN_LENGTH} functions, powers and divisions"
)


def check_expanded_size(formula: Expr, max_node_count: int) -> None:
    """Raise InputError if `formula`, with its functions and definitions inlined, is too large."""
    level = [(formula, 0)]
    for _ in range(_MAX_TREE_DEPTH):
        arguments = (
            (argument, chain_length + isinstance(node, Call | Frac | Pow))
            for node, chain_length in level
            for argument in node.args
        )
        level = list(islice(arguments, max_node_count + 1))
        if not level:
            return
        if any(chain_length > MAX_CHAIN_LENGTH for _, chain_length in level):
            raise InputError(_CHAIN_TOO_LONG_MESSAGE)
        if (max_node_count := max_node_count - len(level)) < 0:
            break
    raise InputError(TOO_DEEP_MESSAGE)


class ConstantChecker:
    """Evaluates constant subexpressions as floats, so that 9^9^9 is rejected, not expanded."""

    def __init__(self) -> None:
        self._values: dict[Expr, float] = {EULER: math.e, PI: math.pi}

    def _get_value(self, formula: Expr) -> float | None:
        if isinstance(formula, Neg) and (value := self._get_value(formula.args[0])) is not None:
            return -value
        return (
            float(formula.text) if isinstance(formula, NumberLiteral) else self._values.get(formula)
        )

    def check_exponent(self, exponent: Expr) -> None:
        """Raise InputError if `exponent` is a constant beyond MAX_EXPONENT."""
        if abs(self._get_value(exponent) or 0) > MAX_EXPONENT:
            raise InputError(f"An exponent may be at most {MAX_EXPONENT} in magnitude.")

    def check_finite(self, formula: Expr) -> None:
        """Raise InputError if `formula` is a non-finite constant. Check its operands first."""
        if isinstance(formula, Frac) and self._get_value(formula.args[1]) == 0:
            raise InputError("This divides by zero. Check the denominator.")
        operands = formula.operands if isinstance(formula, Call) else formula.args
        values = [value for operand in operands if (value := self._get_value(operand)) is not None]
        if not values or len(values) < len(operands):
            return
        literals = [
            *formula.args[: -len(values)],
            *(NumberLiteral(repr(value)) for value in values),
        ]
        try:
            is_power = isinstance(formula, Pow)
            value = (
                math.pow(*values) if is_power else float(to_sympy(rebuild_node(formula, literals)))
            )
        except ArithmeticError, TypeError, ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError("This number is too large or has no value. Check it.")
        self._values[formula] = value
