"""Resolves the parameter names in an option such as `start` or `fixed`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.problem.schema import ParameterValue
from explainer.problem.value_parsers import UNNAMED, get_positional_values
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.layout import require_numeric_shape
from explainer.symbolic.model.symbol_table import SymbolTable
from explainer.symbolic.shapes import format_shape
from explainer.text_format import format_truncated_list


def resolve_parameter_names(
    parameters: Iterable[Variable], names: Iterable[str], key: str
) -> list[Variable]:
    """Return the parameter for each of `names`. `key` names the option in error messages."""
    parameters = list(parameters)
    symbol_table = SymbolTable(parameters)
    resolved_parameters: list[Variable] = []
    for name in names:
        if (parameter := symbol_table.find(name)) is None:
            advice = NameIndex(parameter.name for parameter in parameters).format_advice(
                name, "parameters"
            )
            advice += symbol_table.format_notation_advice(name)
            if key == "start":  # a problem file's start may belong to a model that was overridden
                advice += " To replace the whole start, add --start random."
            raise InputError(f"{key} names {name}, which is not a parameter. {advice}")
        resolved_parameters.append(parameter)
    if len(set(resolved_parameters)) < len(resolved_parameters):
        raise InputError(f"{key} names a parameter twice. Keep one of the two.")
    return resolved_parameters


def convert_parameter_value(parameter: Variable, value: ParameterValue, key: str) -> Any:
    """Return `value` as a float, or as an array of the parameter's shape, which a number fills."""
    if (shape := np.shape(value)) not in ((), parameter.shape):
        raise InputError(
            f"{key} gives {parameter.name} a value of shape {format_shape(shape)}, but its shape "
            f"is {format_shape(parameter.shape)}."
        )
    if not parameter.shape:
        return value
    return np.full(require_numeric_shape(parameter), value, dtype=float)


def resolve_parameter_values(
    model: Model, values: Mapping[str, ParameterValue], key: str
) -> dict[Variable, Any]:
    """Return the named, positional or unnamed `values` of the option `key`, by parameter."""
    if positional_values := get_positional_values(values):
        if len(positional_values) != model.layout.size:
            parameter_names = [entry.name for entry in model.layout.entries]
            raise InputError(
                f"{key} lists {len(positional_values)} values, but the parameters are "
                f"{format_truncated_list(parameter_names)}. Give one for each, "
                "and write decimals with a point."
            )
        return model.layout.unflatten(positional_values)
    fixed_symbols = SymbolTable(model.fixed)
    if name := next((name for name in values if fixed_symbols.find(name)), None):
        raise InputError(f"{key} names {name}, which is held by fixed. Remove it from one of them.")
    named_values = {name: value for name, value in values.items() if name != UNNAMED}
    default_values = dict.fromkeys(model.parameters, values[UNNAMED]) if UNNAMED in values else {}
    parameters = resolve_parameter_names(model.parameters, named_values, key)
    requested = default_values | dict(zip(parameters, named_values.values(), strict=True))
    return {
        parameter: convert_parameter_value(parameter, value, key)
        for parameter, value in requested.items()
    }
