"""The named cost functions."""

from collections.abc import Iterable
from functools import cache

from sympy import Expr, Pow

from explainer.symbolic.arrays import is_array_call, make_array_call
from explainer.symbolic.expressions import (
    TWO,
    Variable,
    add,
    power,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.row_sums import RowSumResolver
from explainer.symbolic.parsing.parser import FormulaParser, parse_single_formula

_DEFAULT_COSTS = {"logistic": "log-loss", "softmax": "cross-entropy", "poisson": "poisson"}
COST_PRESETS = {
    "half-mse": "1/(2*m) * sum((yhat - y)^2)",
    "mse": "mean((yhat - y)^2)",
    "sse": "sum((yhat - y)^2)",
    "half-sse": "1/2 * sum((yhat - y)^2)",
    "mae": "mean(abs(yhat - y))",
    "sae": "sum(abs(yhat - y))",
    "rmse": "sqrt(mean((yhat - y)^2))",
    "huber": "mean(huber(yhat - y))",
    "log-loss": "-mean(y*log(yhat) + (1 - y)*log(1 - yhat))",
    "cross-entropy": "-mean(y*log(yhat))",
    "hinge": "mean(max(0, 1 - y*yhat))",
    "poisson": "mean(yhat - y*log(yhat))",
}
CLASSIFICATION_COSTS = ("log-loss", "cross-entropy", "hinge")
_PRESET_ALIASES = {name.replace("-", ""): name for name in COST_PRESETS} | {
    "rss": "sse",
    "meansquarederror": "mse",
    "meanabsoluteerror": "mae",
    "rootmeansquarederror": "rmse",
    "bce": "log-loss",
    "categoricalcrossentropy": "cross-entropy",
    "binarycrossentropy": "log-loss",
}


def find_cost_preset(text: str) -> str | None:
    """Return the key in COST_PRESETS that `text` names, ignoring case and separators, or None."""
    return _PRESET_ALIASES.get(
        "".join(character for character in text.lower() if character not in " -_")
    )


@cache
def _parse_preset(preset: str) -> Expr:
    return parse_single_formula(FormulaParser(COST_PRESETS[preset], row_count_symbol=Variable("m")))


def build_preset_cost(
    preset: str, output_pairs: Iterable[tuple[Variable, Variable]], row_count_symbol: Variable
) -> Expr:
    """Return the formula of `preset`, summed over the (prediction, target) `output_pairs`."""
    return add(*(_build_output_cost(preset, yhat, y, row_count_symbol) for yhat, y in output_pairs))


def _build_output_cost(
    preset: str, yhat: Variable, y: Variable, row_count_symbol: Variable
) -> Expr:
    substitution = {Variable("yhat"): yhat, Variable("y"): y, Variable("m"): row_count_symbol}
    cost = substitute_nodes(_parse_preset(preset), substitution)
    if not yhat.shape:
        return cost
    shapes = {variable: variable.shape for variable in substitution.values()}
    resolver = RowSumResolver(shapes, row_count_symbol=row_count_symbol)
    return rewrite_nodes(resolver.resolve(cost).expr, _rewrite_sum_of_squares)


def _rewrite_sum_of_squares(node: Expr) -> Expr | None:
    is_sum_of_powers = is_array_call(node, "sum") and isinstance(node.operand, Pow)
    if is_sum_of_powers and node.operand.exp == TWO:
        return power(make_array_call("norm", node.operand.base), TWO)
    return None


def get_default_cost(model_preset: str | None) -> str:
    """Return the name of the cost for a problem that gives none."""
    return _DEFAULT_COSTS.get(model_preset or "", "half-mse")
