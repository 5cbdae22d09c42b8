"""The scaling of an input as a formula, and the display names of its statistics."""

from functools import lru_cache
from typing import NamedTuple

from sympy import Expr

from explainer.document import Style
from explainer.prepared_problem import PreparedProblem
from explainer.printing.number_format import choose_literal_digits, compute_magnitude
from explainer.quantities.arithmetic import DisplayValue
from explainer.symbolic.expressions import (
    Frac,
    SymbolStyle,
    Variable,
    iter_subexpressions,
    remove_prime,
    subtract,
)
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import Model


class ScalingDescription(NamedTuple):
    """The display names of a scaling method's statistics, and its effect on an input."""

    center: str  # empty if the method subtracts nothing
    scale: str
    effect: str


SCALING_DESCRIPTIONS = {
    "zscore": ScalingDescription(
        "mean", "standard deviation", "has mean 0 and standard deviation 1"
    ),
    "zscore-sample": ScalingDescription(
        "mean", "sample standard deviation", "has mean 0 and a spread of 1"
    ),
    "minmax": ScalingDescription("minimum", "range", "runs from 0 to 1"),
    "mean-range": ScalingDescription("mean", "range", "has mean 0 and a range of 1"),
    "max": ScalingDescription("", "largest size", "lies between −1 and 1"),
}
_GREEK_SYMBOLS = {"mean": "μ", "standard deviation": "σ", "sample standard deviation": "σ"}
_WORD_SYMBOLS = {"mean": "mean", "minimum": "min", "range": "range", "largest size": "max"}


class ScaledInput(NamedTuple):
    """The scaling formula of one input, with the values of its center and scale."""

    raw: Variable
    center: Variable | None
    scale: Variable
    values: dict[Expr, DisplayValue]

    @property
    def formula(self) -> Expr:
        return Frac(
            self.raw if self.center is None else subtract(self.raw, self.center), self.scale
        )


def build_scaled_input(prepared: PreparedProblem, x: Variable, style: Style) -> ScaledInput:
    """Return the scaling formula of the input `x`, with its statistics rounded for `style`."""
    description = SCALING_DESCRIPTIONS[prepared.scaling.method]
    scaler = prepared.scaling.get_scaler(x.name)
    subscript = (x.style.subscript or x.style.base) if len(prepared.scaling.scalers) > 1 else ""
    symbols = (
        _WORD_SYMBOLS | _GREEK_SYMBOLS if _can_use_greek_symbols(prepared.model) else _WORD_SYMBOLS
    )
    center, scale = (
        Variable(
            f"{statistic} of {x.name}", x.role, SymbolStyle(symbols.get(statistic, "sd"), subscript)
        )
        for statistic in (description.center, description.scale)
    )
    # A center far from 0, such as the mean of years, needs as many decimal places as the scale.
    extra_digits = max(0, compute_magnitude(scaler.center) - compute_magnitude(scaler.scale))
    values = {
        center: DisplayValue(
            scaler.center,
            x.role,
            min_digits=choose_literal_digits(scaler.center, style.digits + extra_digits),
        ),
        scale: DisplayValue(
            scaler.scale,
            x.role,
            min_digits=choose_literal_digits(scaler.scale, style.digits),
        ),
    }
    return ScaledInput(remove_prime(x), center if description.center else None, scale, values)


@lru_cache(maxsize=8)
def _can_use_greek_symbols(model: Model) -> bool:
    """Return whether `model` uses neither μ nor σ, which also denotes the sigmoid."""
    nodes = (*iter_subexpressions(formula) for formula in (model.loss, *model.definitions.values()))
    return not any(
        is_call(node, "sigmoid") or (isinstance(node, Variable) and node.style.base in ("μ", "σ"))
        for node in nodes
    )
