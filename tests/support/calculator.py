"""An mpmath evaluator that is independent of the program, for checking printed arithmetic."""

import re
from decimal import Decimal

import mpmath

from explainer.document import DefinitionList, Equations, Heading, Paragraph, TableBlock
from explainer.symbolic.expressions import NumberLiteral

_NAMESPACE = {
    **vars(mpmath),
    "sigmoid": lambda u: 1 / (1 + mpmath.exp(-u)),
    "softplus": lambda u: mpmath.log1p(mpmath.exp(u)),
    "relu": lambda u: max(u, 0),
    "step": lambda u: int(u > 0),
    "huber": lambda u: u * u / 2 if abs(u) <= 1 else abs(u) - 0.5,
    "number": mpmath.mpf,
}
_NUMBER_PATTERN = r"\d+(?:\.\d+)?(?:e-?\d+)?"


def evaluate_source(text):
    """Return the value of the formula-language expression `text`, to 40 digits."""
    with mpmath.workdps(40):
        return eval(
            re.sub(_NUMBER_PATTERN, r'number("\g<0>")', text).replace("^", "**"), dict(_NAMESPACE)
        )


def get_last_digit_unit(text):
    """Return the unit of the last digit of `text`; effectively 0 for an exact fraction."""
    return 1e-25 if "/" in text else mpmath.mpf(10) ** Decimal(text).as_tuple().exponent


def assert_equation_holds(left, right):
    """Assert that `left` equals `right` to one unit in the last digit of `right`."""
    with mpmath.workdps(40):
        difference = abs(evaluate_source(left) - evaluate_source(right))
    assert float(difference / get_last_digit_unit(right)) <= 1 + 1e-12, f"{left} = {right}"


def assert_rounded(text, value):
    """Assert that `text` is `value` correctly rounded."""
    tolerance = 0.5 * get_last_digit_unit(text) + 1e-12 * abs(value)
    assert abs(float(evaluate_source(text)) - value) <= tolerance


def collect_lines(blocks):
    """Return the equation lines of `blocks`."""
    return [line for block in blocks if isinstance(block, Equations) for line in block.lines]


def collect_quantity_numbers(blocks):
    """Return the number literals in `blocks` that have a quantity id."""
    items = [item for line in collect_lines(blocks) for item in (*line.sides, *line.reason)]
    for block in blocks:
        if isinstance(block, Paragraph | Heading):
            items += block.text
        elif isinstance(block, DefinitionList):
            items += [item for _, text in block.rows for item in text]
        elif isinstance(block, TableBlock):
            items += [cell for row in (*block.rows, *block.totals) if row for cell in row.cells]
    numbers = (
        number for item in items if hasattr(item, "atoms") for number in item.atoms(NumberLiteral)
    )
    return [number for number in numbers if number.quantity]
