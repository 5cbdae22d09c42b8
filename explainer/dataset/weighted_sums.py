"""Weighted sums b + w₁x₁ + w₂x₂: the subexpressions that absorb input scaling exactly."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from sympy import Expr, Mul

from explainer.array_types import FloatArray
from explainer.dataset.input_layers import count_absorbed_inputs, unscale_input_layers
from explainer.dataset.scaling import Scaler
from explainer.symbolic.expressions import Neg, Variable, count_variable_uses, iter_subexpressions
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.structure import iter_signed_terms


class WeightedTerm(NamedTuple):
    """One term ±weight·input of a weighted sum."""

    weight: Variable
    input: Variable
    sign: int  # relative to the sign of the bias


class WeightedSum(NamedTuple):
    """A weighted sum whose weights and bias occur nowhere else in the model."""

    bias: Variable | None
    terms: tuple[WeightedTerm, ...]


@lru_cache(maxsize=8)
def _count_uses(model: Model) -> Counter[Expr]:
    formulas = model.definitions.values()
    return count_variable_uses(formulas)


@lru_cache(maxsize=8)
def find_weighted_sums(model: Model) -> tuple[WeightedSum, ...]:
    """Return the weighted sums of inputs in the definitions of `model`."""
    single_use_parameters = {
        variable
        for variable in model.parameters
        if _count_uses(model)[variable] == 1 and not variable.shape
    }
    formulas = model.definitions.values()
    return tuple(
        [*_iter_weighted_sums(formula, single_use_parameters, model.inputs) for formula in formulas]
    )


def _iter_weighted_sums(
    expr: Expr, single_use_parameters: set[Variable], inputs: Collection[Variable]
) -> Iterator[WeightedSum]:
    bias, bias_sign, terms = None, 1, []
    for sign, term in iter_signed_terms(expr):
        signed_factors = (
            [_split_sign(factor) for factor in term.args] if isinstance(term, Mul) else []
        )
        weights = [factor for _, factor in signed_factors if factor in single_use_parameters]
        input_factors = [factor for _, factor in signed_factors if factor in inputs]
        if len(signed_factors) == 2 and weights and input_factors:
            terms.append(
                WeightedTerm(
                    weights[0], input_factors[0], sign * signed_factors[0][0] * signed_factors[1][0]
                )
            )
        elif term in single_use_parameters and bias is None:
            bias, bias_sign = term, sign
        else:
            for operand in term.args:
                yield from _iter_weighted_sums(operand, single_use_parameters, inputs)
    if terms:
        yield WeightedSum(bias, tuple(term._replace(sign=term.sign * bias_sign) for term in terms))


def _split_sign(expr: Expr) -> tuple[int, Expr]:
    return (-1, expr.args[0]) if isinstance(expr, Neg) else (1, expr)


def can_absorb_scaling(model: Model, scalers: Mapping[str, Scaler]) -> bool:
    """Return whether scaled inputs occur only in weighted sums or layers, biased if centered."""
    if any(variable.name in scalers for variable in model.mean_dependencies):
        return False
    absorbed_counts = count_absorbed_inputs(model, scalers) + Counter(
        term.input
        for weighted_sum in find_weighted_sums(model)
        for term in weighted_sum.terms
        if weighted_sum.bias is not None or not scalers.get(term.input.name, Scaler()).center
    )
    return all(
        absorbed_counts[x] == _count_uses(model)[x] for x in model.inputs if x.name in scalers
    )


def unscale_weighted_sums(
    model: Model, parameters: FloatArray, scalers: Mapping[str, Scaler]
) -> FloatArray:
    """Return `parameters` with each weight divided by its scale and each bias re-centered."""
    values = model.layout.unflatten(parameters)
    unscale_input_layers(model, values, scalers)
    for bias, terms in find_weighted_sums(model):
        for weight, x, sign in terms:
            center, scale = scalers.get(x.name, Scaler())
            values[weight] = values[weight] / scale
            if bias is not None and center:
                values[bias] = values[bias] - sign * values[weight] * center
    return model.layout.flatten(values)


def has_hidden_units(model: Model) -> bool:
    """Return whether a nonlinear `model` is a network: arrays, or activations of weighted sums."""
    nodes = (*iter_subexpressions(formula) for formula in model.definitions.values())
    has_activation = any(is_call(node, "tanh", "sigmoid", "relu") for node in nodes)
    return model.has_arrays or len(find_weighted_sums(model)) >= 2 - has_activation
