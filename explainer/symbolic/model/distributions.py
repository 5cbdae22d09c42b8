"""The distributions of the key `likelihood`, each with the cost that it leads to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from sympy import Expr

from explainer.array_types import BoolArray, FloatArray
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import Factorial, Variable, substitute_nodes
from explainer.symbolic.model.columns import ColumnLike
from explainer.symbolic.model.cost_presets import find_cost_preset
from explainer.symbolic.parsing.parser import parse_formula

PREDICTED, OBSERVED = Variable("yhat"), Variable("y")
_OBSERVED_FACTORIAL = Variable("f")  # y!, which the formula language lacks


@dataclass(frozen=True)
class Distribution:
    """A distribution of the target y, given the prediction ŷ.

    The logarithm of `density` is `kernel` − `constant`, and only `kernel` depends on ŷ.
    """

    title: str
    model_preset: str  # the default model
    cost_preset: str  # the mean of −`kernel`
    cost_title: str
    density: str
    kernel: str
    constant: str
    assumption: str  # a template with the fields prediction and target
    density_explanation: str
    support: str = ""  # completes "the target must be ..."; empty if it is continuous
    is_in_support: Callable[[FloatArray], BoolArray] = np.isfinite

    @property
    def is_continuous(self) -> bool:
        """Whether the target is any number, so that `density` is not a probability."""
        return not self.support


def _is_bernoulli_label(values: FloatArray) -> BoolArray:
    """Return where `values` are 0 or 1, or one of only two integers, which are relabelled."""
    has_two_values = len(np.unique(values[np.isfinite(values)])) == 2
    return values % 1 == 0 if has_two_values else np.isin(values, (0, 1))


DISTRIBUTIONS = {
    "normal": Distribution(
        "normal",
        "linear",
        "half-mse",
        "half the mean squared error",
        density="1/sqrt(2*pi) * exp(-(yhat - y)^2/2)",
        kernel="-(1/2*(yhat - y)^2)",
        constant="1/2*log(2*pi)",
        assumption="Assume that each target is its prediction plus noise, and that the noise is "
        "normal, with mean 0 and σ = 1.",
        density_explanation="One row's probability density: a bell curve around {prediction}.",
    ),
    "laplace": Distribution(
        "Laplace",
        "linear",
        "mae",
        "the mean absolute error",
        density="1/2 * exp(-abs(yhat - y))",
        kernel="-abs(yhat - y)",
        constant="log(2)",
        assumption="Assume that each target is its prediction plus Laplace noise, with mean 0 and "
        "scale 1. Outliers are less rare than under normal noise.",
        density_explanation="One row's probability density: a sharp peak at {prediction}.",
    ),
    "bernoulli": Distribution(
        "Bernoulli",
        "logistic",
        "log-loss",
        "the log-loss, or binary cross-entropy",
        density="yhat^y * (1 - yhat)^(1 - y)",
        kernel="y*log(yhat) + (1 - y)*log(1 - yhat)",
        constant="0",
        assumption="Assume that each label is a Bernoulli draw, like the toss of a bent coin: 1 "
        "with probability {prediction}, and otherwise 0.",
        density_explanation="One row's probability: {prediction} if its label is 1, and "
        "1 − {prediction} if it is 0, since a power of 0 is 1.",
        support="0 or 1, or one of two labels",
        is_in_support=_is_bernoulli_label,
    ),
    "categorical": Distribution(
        "categorical",
        "softmax",
        "cross-entropy",
        "the cross-entropy",
        density="yhat^y",
        kernel="y*log(yhat)",
        constant="0",
        assumption="Assume that each row's class is a categorical draw, like the roll of a loaded "
        "die, with the predicted probabilities.",
        density_explanation="One row's probability: that of its true class. Every other class has "
        "the exponent 0, which makes its factor 1.",
        support="a class: a name or a whole number",
        is_in_support=lambda values: values % 1 == 0,
    ),
    "poisson": Distribution(
        "Poisson",
        "poisson",
        "poisson",
        "the Poisson loss",
        density="yhat^y * exp(-yhat)/f",
        kernel="y*log(yhat) - yhat",
        constant="log(f)",
        assumption="Assume that each target is a count from a Poisson distribution, whose mean is "
        "the prediction.",
        density_explanation="One row's probability: that of exactly {target} events, when "
        "{prediction} are expected.",
        support="a count: 0, 1, 2 and so on",
        is_in_support=lambda values: (values % 1 == 0) & (values >= 0),
    ),
}


@cache
def _parse_distribution_formula(text: str) -> Expr:
    return substitute_nodes(parse_formula(text), {_OBSERVED_FACTORIAL: Factorial(OBSERVED)})


def bind_formula(text: str, predicted: Expr = PREDICTED, observed: Expr = OBSERVED) -> Expr:
    """Return the formula `text` of a Distribution, for `predicted` and `observed`."""
    formula = _parse_distribution_formula(text)
    return substitute_nodes(formula, {PREDICTED: predicted, OBSERVED: observed})


def check_cost_agrees(problem: Problem) -> None:
    """Raise InputError if `problem` has a cost other than the one that its likelihood gives."""
    if problem.likelihood is None or problem.cost is None:
        return
    expected = DISTRIBUTIONS[problem.likelihood].cost_preset
    if find_cost_preset(problem.cost) != expected:
        raise InputError(
            f"The likelihood {problem.likelihood} gives the cost {expected}, but cost is "
            f"{problem.cost}. Remove either likelihood or cost."
        )


def check_support(likelihood: str, columns: Sequence[ColumnLike]) -> None:
    """Raise InputError for the first row in which the target `columns` have probability 0."""
    distribution = DISTRIBUTIONS[likelihood]
    for column in columns:
        if len(column.levels) > 2 and likelihood != "categorical":
            index = int(np.argmax(np.asarray(column.values) == 2))
            raise InputError(
                f"In row {index + 1:,}, {column.name} is {column.levels[2]}, a third category, "
                f"which the likelihood {likelihood} cannot give. Use --likelihood categorical."
            )
        values = np.asarray(column.values, float)
        with np.errstate(invalid="ignore"):
            invalid_indices = np.flatnonzero(
                np.isfinite(values) & ~distribution.is_in_support(values)
            )
        if len(invalid_indices):
            index = int(invalid_indices[0])
            raise InputError(
                f"In row {index + 1:,}, {column.name} is {values[index]:.10g}, but under the "
                f"likelihood {likelihood} it must be {distribution.support}. Correct the table, "
                "or choose another --likelihood or --target."
            )
    if likelihood == "categorical" and len(columns) > 1:
        _check_one_hot(columns)


def _check_one_hot(columns: Sequence[ColumnLike]) -> None:
    values = np.column_stack([column.values for column in columns])
    is_one_hot = np.isin(values, (0, 1)).all(axis=1) & (values.sum(axis=1) == 1)
    if len(invalid_indices := np.flatnonzero(np.isfinite(values).all(axis=1) & ~is_one_hot)):
        raise InputError(
            f"In row {invalid_indices[0] + 1:,}, the targets name no single class. Under the "
            "likelihood categorical, one of them must be 1 and the others 0."
        )
