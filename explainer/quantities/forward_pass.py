"""Evaluates every variable of a model on a dataset, with overrides."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from explainer.quantities.array_structure import Index
from explainer.quantities.overrides import Overrides
from explainer.quantities.registry import QuantityId
from explainer.symbolic.evaluation import evaluate_definitions
from explainer.symbolic.expressions import Variable, remove_prime
lazy from explainer.dataset.features import Dataset

Scope = dict[Variable, Any]  # floats or arrays, laid out as `array_kernels` describes


def evaluate_forward_pass(
    scalars: Scope, dataset: Dataset | None, step: int | None, overrides: Overrides
) -> Scope:
    """Return `scalars` extended with the inputs, targets and definitions on `dataset`.

    If `dataset` is None, only the definitions that are the same in every row are added.
    """
    definitions, scope = overrides.formulas.definitions, scalars
    if dataset is None:
        data_dependents = overrides.formulas.registry.data_dependents
        definitions = {
            variable: formula
            for variable, formula in definitions.items()
            if not (variable.has_row_axis or variable in data_dependents)
        }
    else:
        scope = scalars | dataset.values | _scale_inputs(dataset, overrides)
    if not overrides.values and not overrides.rounding.stages & {"row", "error"}:
        return evaluate_definitions(definitions, scope)
    typed_values = list(overrides.iter_typed_values())
    for variable, formula in definitions.items():
        scope = evaluate_definitions({variable: formula}, scope)
        scope[variable] = _round_definition(variable, scope, overrides)
        scope[variable] = _apply_typed_values(
            variable, scope, dataset, step, overrides, typed_values
        )
    return scope


def _scale_inputs(dataset: Dataset, overrides: Overrides) -> Scope:
    """Return the raw value of each scaled input, and its scaled value if that is overridden."""
    prepared, rounding, scope = overrides.formulas.prepared, overrides.rounding, {}
    for variable in prepared.scaled_inputs:
        scope[remove_prime(variable)] = dataset.raw_values[variable]
        if overrides.values or rounding.stages:
            scaler = prepared.scaling.get_scaler(variable.name)
            center = overrides.get_operand(
                QuantityId("shift", variable.name), "statistic", scaler.center
            )
            scale = overrides.get_operand(
                QuantityId("spread", variable.name), "statistic", scaler.scale
            )
            with np.errstate(all="ignore"):
                scope[variable] = rounding("input", (dataset.raw_values[variable] - center) / scale)
            scope[variable] = _apply_typed_values(
                variable, scope, dataset, None, overrides, overrides.iter_typed_values()
            )
    return scope


def _round_definition(variable: Variable, scope: Scope, overrides: Overrides) -> Any:
    """Return the rounded values of `variable`. Rounding an error also changes its prediction."""
    model, rounding = overrides.formulas.prepared.model, overrides.rounding
    if "error" not in rounding.stages or variable not in model.predictions:
        return rounding("row", scope[variable])
    target = scope[list(model.targets)[model.predictions.index(variable)]]
    return target + rounding("error", scope[variable] - target)


def _apply_typed_values(
    variable: Variable,
    scope: Scope,
    dataset: Dataset | None,
    step: int | None,
    overrides: Overrides,
    typed_values: Iterable[tuple[QuantityId, Index, float]],
) -> Any:
    """Return the values of `variable`, with those of `typed_values` in their rows."""
    registry, values = overrides.formulas.registry, scope[variable]
    kind, quantity_name = registry.keys_by_expr.get(variable) or (
        "adjoint",
        registry.adjoints.variable_by_symbol[variable].name,
    )
    for quantity, index, typed_value in typed_values:
        is_error = (quantity.kind, kind) == ("error", "prediction")
        is_error &= registry.model.target_transform is None  # else it is not in the target's units
        if quantity.name != quantity_name or quantity.step not in (None, step):
            continue
        if quantity.kind == kind and quantity.row is None:
            return overrides.apply_typed_values(quantity, values)
        if dataset is not None and (quantity.kind == kind or is_error):
            row_value = typed_value
            if is_error:
                minuend, negated = registry.errors[quantity_name].args
                target, sign = (negated.args[0], 1) if minuend == variable else (minuend, -1)
                row_value = scope[target] + sign * typed_value
            if variable.is_per_row and np.ndim(values) == len(variable.shape):  # a constant adjoint
                values = np.broadcast_to(values, (len(dataset), *np.shape(values)))
            values = replace_in_row(values, dataset.row_numbers == quantity.row, index, row_value)
    return values


def replace_in_row(values: Any, row_mask: Any, index: Index, replacement: Any) -> Any:
    """Return `values` with `replacement` at `index` in the rows that `row_mask` selects."""
    mask = np.zeros((len(row_mask), *np.shape(values)[1:]), bool)
    mask[(row_mask, *index)] = True
    return np.where(mask, replacement, values)
