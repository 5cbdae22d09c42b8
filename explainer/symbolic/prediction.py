"""The forward pass from inputs to predictions. It needs no targets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.symbolic.arrays import is_array_call
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import RowSum, Variable, iter_nodes_of_type
from explainer.symbolic.model.definition import Model

_ROUNDING_ERROR = 1e-14  # of a mean, relative to the mean magnitude of its terms


def run_forward_pass(
    model: Model, parameter_values: Any, inputs: Mapping[Variable, Any]
) -> dict[Variable, Any]:
    """Return the value of every variable. Each parameter value is a scalar or a per-row array."""
    parameters = model.layout.unflatten(parameter_values)
    return evaluate_definitions(model.definitions, {**model.fixed, **inputs, **parameters})


def bind_mean_values(model: Model, columns: Mapping[Variable, FloatArray]) -> Model:
    """Return `model` with the value of each of its means over `columns` added to `fixed`."""
    if not model.means or model.row_count_symbol is None:
        return model
    values: dict[Any, Any] = {
        **model.fixed,
        **columns,
        model.row_count_symbol: len(next(iter(columns.values()))),
    }
    for variable, formula in model.definitions_and_means.items():
        if variable in model.mean_dependencies:
            values[variable] = evaluate_expression(formula, values)
        if variable in model.means:  # a centred input's mean is 0, and not a rounding error
            row_sum = next(iter_nodes_of_type([formula], RowSum))
            magnitude = np.mean(np.abs(evaluate_expression(row_sum.args[0], values)))
            if abs(values[variable]) < _ROUNDING_ERROR * magnitude:
                values[variable] = 0.0
    return replace(
        model, fixed=model.fixed | {variable: values[variable] for variable in model.means}
    )


def compute_predictions(
    model: Model, parameters: FloatArray, inputs: Mapping[Variable, FloatArray], row_count: int
) -> list[FloatArray]:
    """Return an array of `row_count` predictions for each target. `inputs` are already scaled."""
    values = run_forward_pass(model, parameters, inputs)
    return [
        np.broadcast_to(values[variable], (row_count, *map(int, variable.row_shape)))
        for variable in model.predictions
    ]


def has_softmax_output(model: Model) -> bool:
    """Return whether the first prediction is a softmax, so that its entries are probabilities."""
    formula = model.predictions[0]
    while formula in model.definitions:
        formula = model.definitions[formula]
    return is_array_call(formula, "softmax")
