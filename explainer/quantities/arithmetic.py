"""Substitutes values into a formula, with the fewest digits that reproduce the result."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from sympy import Expr, Mul

from explainer.document import EquationLine, Role, Style, Text
from explainer.printing.number_format import (
    MAX_DIGITS,
    choose_literal_digits,
    compute_last_digit_exponent,
    compute_magnitude,
    format_decimal,
    format_number,
    format_rounded,
    make_number,
)
from explainer.quantities.calculator import evaluate_rational
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    Neg,
    NumberLiteral,
    Variable,
    find_outermost,
    find_variables,
    mul,
    parse_fraction,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.str_printer import to_source

# Values with these roles are shown with all their digits, if they are short.
_USER_INPUT_ROLES = (Role.INPUT, Role.TARGET, Role.RATE, Role.PLAIN)
# In units of the last digit. The margin allows for rounding in the user's calculator.
_LAST_DIGIT_TOLERANCE = 0.99
_MIN_DECIMAL_PLACE = -307  # smaller floats are subnormal and lose digits


class DisplayValue(NamedTuple):
    """A number with its display attributes. A Fraction is shown as a fraction."""

    number: float | Fraction
    role: Role = Role.PLAIN
    quantity: str = ""
    min_digits: int = 0  # overrides a smaller `Style.digits`

    def to_expr(self, style: Style) -> Expr:
        """Return the rounded literal, or a text symbol if the number is not finite."""
        if not math.isfinite(self.number):
            return Variable(format_number(float(self.number)))
        return make_number(
            self.number, max(style.digits, self.min_digits), self.role, self.quantity
        )


@dataclass(frozen=True)
class SubstitutedEquation:
    """`substituted = result`; `substituted` is None if no rounding reproduces the result."""

    substituted: Expr | None
    result: Expr  # a NumberLiteral, or a text symbol if `value` is not finite
    value: float

    @property
    def sides(self) -> tuple[Expr, ...]:
        if self.substituted is None or isinstance(self.substituted, NumberLiteral):
            return (self.result,)
        return self.substituted, self.result

    def to_line(
        self,
        left: Expr | None,
        formula: Expr | None = None,
        explanation: Text = (),
        relation: Literal["=", "←"] = "=",
    ) -> EquationLine:
        """Return the line `left = formula = substituted = result`."""
        sides = self.sides if formula is None else (formula, *self.sides)
        return EquationLine(left, sides, explanation, relation)


def substitute_values(
    formula: Expr,
    values: Mapping[Expr, float | Fraction | DisplayValue],
    style: Style,
    result: float | Fraction | DisplayValue | None = None,
) -> SubstitutedEquation:
    """Return the equation of `formula` with `values` in place of its subexpressions.

    `result` is the true value of `formula`. By default it is computed from `values`.
    """
    operands = {
        node: _to_display_value(node, value, style)
        for node, value in find_outermost(formula, values.get).items()
    }
    if result is None:
        result = evaluate_with_operands(
            formula, {node: operand.number for node, operand in operands.items()}
        )
    result_value = result if isinstance(result, DisplayValue) else DisplayValue(result)
    numbers = [result_value.number, *(operand.number for operand in operands.values())]
    if not all(map(math.isfinite, numbers)):
        return SubstitutedEquation(None, result_value.to_expr(style), float(result_value.number))
    if isinstance(result_value.number, Fraction):
        literals = {node: operand.to_expr(style) for node, operand in operands.items()}
        return SubstitutedEquation(
            substitute_nodes(formula, literals),
            result_value.to_expr(style),
            float(result_value.number),
        )
    return _PrecisionSearch(formula, operands, style).build_equation(result_value)


def serialize_arithmetic(lines: list[EquationLine]) -> list[dict[str, str]]:
    """Return both sides of each purely numeric equation in `lines`, in the formula language."""
    return [
        {"left": to_source(line.sides[-2]), "right": to_source(line.sides[-1])}
        for line in lines
        if len(line.sides) > 1
        and isinstance(line.sides[-1], NumberLiteral)
        and _is_numeric(line.sides[-2])
    ]


def _is_numeric(side: Expr) -> bool:
    return all(
        variable.name in ("e", "pi") and variable.role is Role.PLAIN
        for variable in find_variables(side)
    )


def _to_display_value(
    node: Expr, value: float | Fraction | DisplayValue, style: Style
) -> DisplayValue:
    if isinstance(value, DisplayValue):
        return value
    role = getattr(node, "role", Role.PLAIN)
    return DisplayValue(
        value,
        role,
        "",
        choose_literal_digits(float(value), style.digits) if role in _USER_INPUT_ROLES else 0,
    )


def evaluate_with_operands(
    formula: Expr, values: Mapping[Expr, float | Fraction]
) -> float | Fraction:
    """Return the value of `formula`, as a Fraction if all `values` and the result are rational."""
    fractions = {node: value for node, value in values.items() if type(value) is Fraction}
    if fractions and len(fractions) == len(values):
        with suppress(ArithmeticError):
            return evaluate_rational(formula, fractions, exact=True)
    variables = {
        node: node if isinstance(node, Variable) else Variable(f"part {index}")
        for index, node in enumerate(values)
    }
    numbers = {variables[node]: float(value) for node, value in values.items()}
    are_all_variables = all(variable is node for node, variable in variables.items())
    return float(
        evaluate_expression(
            formula if are_all_variables else substitute_nodes(formula, variables), numbers
        )
    )


def _insert_literals(formula: Expr, literals: Mapping[Expr, Expr]) -> Expr:
    """Return `formula` with `literals` substituted, and 1/3 · 38 rewritten as 38/3."""

    def replace_node(node: Expr) -> Expr | None:
        if node in literals:
            return literals[node]
        if not isinstance(node, Mul):
            return None
        first, *rest = node.args
        coefficient = first.args[0] if isinstance(first, Neg) else first
        if not (isinstance(coefficient, Frac) and coefficient.args[0] == ONE):
            return None
        quotient = Frac(
            rewrite_nodes(mul(*rest), replace_node),
            rewrite_nodes(coefficient.args[1], replace_node),
        )
        return quotient if coefficient is first else Neg(quotient)

    return rewrite_nodes(formula, replace_node)


class _PrecisionSearch:
    """Finds the shortest operands that reproduce the result within one unit of its last digit."""

    def __init__(self, formula: Expr, operands: dict[Expr, DisplayValue], style: Style) -> None:
        self.formula = formula
        self.operands = operands
        self.style = style

    def build_equation(self, result_value: DisplayValue) -> SubstitutedEquation:
        value = float(result_value.number)
        for decimal_place in self._iter_decimal_places(
            value, max(self.style.digits, result_value.min_digits)
        ):
            if decimal_place < _MIN_DECIMAL_PLACE:
                continue
            result_text = format_rounded(value, decimal_place)
            substituted = self._find_substitution(
                parse_fraction(result_text), _LAST_DIGIT_TOLERANCE * 10.0**decimal_place
            )
            if substituted is not None:
                return SubstitutedEquation(
                    substituted,
                    NumberLiteral(result_text, result_value.role, result_value.quantity),
                    value,
                )
        return SubstitutedEquation(None, result_value.to_expr(self.style), value)

    def _iter_decimal_places(self, value: float, digits: int) -> Iterator[int]:
        """Yield exponents at which to round `value`; cancellation can require a coarser one."""
        if value:
            yield from range(
                compute_last_digit_exponent(value, digits), compute_magnitude(value) + 1
            )
        magnitudes = [abs(float(operand.number)) for operand in self.operands.values()]
        max_exponent = compute_magnitude(max(magnitudes, default=1))
        noise_exponent = min(max_exponent - MAX_DIGITS + 2, 0)
        if not value:
            yield min(max_exponent, 0) - digits + 1
        if not value or noise_exponent > compute_magnitude(value):
            yield noise_exponent

    def _format_operands(self, digits: int) -> dict[Expr, str]:
        return {
            node: format_decimal(float(operand.number), max(digits, operand.min_digits))
            for node, operand in self.operands.items()
        }

    def _reproduces_result(
        self, texts: dict[Expr, str], result: Fraction, tolerance: float
    ) -> bool:
        fractions = {node: parse_fraction(text) for node, text in texts.items()}
        try:
            return abs(float(evaluate_rational(self.formula, fractions) - result)) <= tolerance
        except ArithmeticError:
            return False

    def _find_substitution(self, result: Fraction, tolerance: float) -> Expr | None:
        shortest = self._format_operands(self.style.digits)
        for texts in self._iter_candidates(shortest, result, tolerance):
            substituted = self._substitute_texts(
                self._shorten_operands(texts, shortest, result, tolerance)
            )
            # The equation must also hold in floats, which are less precise than a calculator.
            if abs(float(evaluate_expression(substituted, {})) - float(result)) <= tolerance:
                return substituted
        return None

    def _iter_candidates(
        self, shortest: dict[Expr, str], result: Fraction, tolerance: float
    ) -> Iterator[dict[Expr, str]]:
        if self._reproduces_result(shortest, result, tolerance):
            yield shortest
        if self._reproduces_result(self._format_operands(MAX_DIGITS), result, tolerance):
            longer = map(self._format_operands, range(self.style.digits + 1, MAX_DIGITS + 1))
            yield from (
                texts for texts in longer if self._reproduces_result(texts, result, tolerance)
            )

    def _shorten_operands(
        self, texts: dict[Expr, str], shortest: dict[Expr, str], result: Fraction, tolerance: float
    ) -> dict[Expr, str]:
        """Return `texts` with each operand in its `shortest` form if the result allows it."""
        for node, short_text in shortest.items():
            if short_text != texts[node] and self._reproduces_result(
                texts | {node: short_text}, result, tolerance
            ):
                texts = texts | {node: short_text}
        return texts

    def _substitute_texts(self, texts: dict[Expr, str]) -> Expr:
        literals = {
            node: NumberLiteral(texts[node], operand.role, operand.quantity)
            for node, operand in self.operands.items()
        }
        return _insert_literals(self.formula, literals)
