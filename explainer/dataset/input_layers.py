"""Input layers W x + b and X W + b: the array formulas that absorb input scaling exactly."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.dataset.scaling import Scaler
from explainer.symbolic.arrays import DesignMatrix, FeatureVector, MatrixProduct
from explainer.symbolic.expressions import MatrixTranspose, Variable, count_variable_uses
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.structure import iter_signed_terms


class InputLayer(NamedTuple):
    """A product of weights and the features, plus a bias. Neither parameter occurs elsewhere."""

    weights: Variable
    features: Variable  # x or X
    inputs: tuple[Variable, ...]  # the entries of x, or the columns of X
    input_axis: int  # the axis of `weights` that runs over `inputs`
    bias: Variable | None = None  # it has one entry for each output
    sign: int = 1  # of the product, relative to the sign of the bias


@lru_cache(maxsize=8)
def find_input_layers(model: Model) -> tuple[InputLayer, ...]:
    """Return the input layers in the definitions of `model`."""
    if not model.has_arrays:
        return ()
    use_counts = count_variable_uses(model.definitions.values())
    parameters = {variable for variable in model.parameters if use_counts[variable] == 1}
    formulas = model.definitions.values()
    return tuple([*_iter_input_layers(formula, parameters, model) for formula in formulas])


def _iter_input_layers(expr: Expr, parameters: set[Variable], model: Model) -> Iterator[InputLayer]:
    terms = list(iter_signed_terms(expr))
    for sign, term in terms:
        if (layer := _match_product(term, parameters, model)) is None:
            for operand in term.args:
                yield from _iter_input_layers(operand, parameters, model)
            continue
        output_shape = tuple(
            size for axis, size in enumerate(layer.weights.shape) if axis != layer.input_axis
        )
        biased_layers = (
            layer._replace(bias=bias, sign=sign * bias_sign)
            for bias_sign, bias in terms
            if bias in parameters and bias.shape == output_shape
        )
        yield next(biased_layers, layer)


def _match_product(term: Expr, parameters: set[Variable], model: Model) -> InputLayer | None:
    """Return the layer without a bias if `term` multiplies one of `parameters` by x or X."""
    if not (isinstance(term, MatrixProduct) and len(term.args) == 2):
        return None
    is_transposed = [isinstance(factor, MatrixTranspose) for factor in term.args]
    operands = [
        factor.args[0] if isinstance(factor, MatrixTranspose) else factor for factor in term.args
    ]
    # The product contracts the last axis of its left factor with the first of its right factor.
    contracted_axes = [int(not is_transposed[0]), int(is_transposed[1])]
    for weights_index, features_index in ((0, 1), (1, 0)):
        weights, features = operands[weights_index], operands[features_index]
        formula = model.definitions.get(features)
        if (
            weights in parameters
            and isinstance(formula, FeatureVector | DesignMatrix)
            and all(column in model.inputs for column in formula.args)
            and contracted_axes[features_index] == len(features.shape) - 1
            and contracted_axes[weights_index] < len(weights.shape)
        ):
            return InputLayer(weights, features, formula.args, contracted_axes[weights_index])
    return None


def count_absorbed_inputs(model: Model, scalers: Mapping[str, Scaler]) -> Counter[Variable]:
    """Return how often each input occurs in an x or X that only absorbing layers read."""
    absorbing_layers = Counter(
        layer.features
        for layer in find_input_layers(model)
        if layer.bias is not None or not _stack_scalers(layer, scalers)[0].any()
    )
    if not absorbing_layers:
        return Counter()
    use_counts = count_variable_uses([*model.definitions.values(), model.loss])
    return count_variable_uses(
        model.definitions[features]
        for features, layer_count in absorbing_layers.items()
        if layer_count == use_counts[features]
    )


def unscale_input_layers(
    model: Model, values: dict[Variable, FloatArray], scalers: Mapping[str, Scaler]
) -> None:
    """Divide the weights in `values` by their inputs' scales, and re-center the biases."""
    for layer in find_input_layers(model):
        centers, scales = _stack_scalers(layer, scalers)
        weights = np.moveaxis(values[layer.weights], layer.input_axis, -1) / scales
        values[layer.weights] = np.moveaxis(weights, -1, layer.input_axis)
        if layer.bias is not None:
            values[layer.bias] = values[layer.bias] - layer.sign * (weights @ centers)


def _stack_scalers(layer: InputLayer, scalers: Mapping[str, Scaler]) -> FloatArray:
    """Return the centers and the scales of the inputs of `layer`, as two rows."""
    return np.array([scalers.get(x.name, Scaler()) for x in layer.inputs]).T
