"""Parsing of prediction inputs, which are encoded and scaled like the table's rows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.table import Column
from explainer.dataset.features import (
    Dataset,
    build_scaled_dataset,
    compute_features,
    find_predictors,
    list_input_columns,
)
from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.problem.value_parsers import UNNAMED
from explainer.symbolic.expressions import Variable
from explainer.text_format import format_truncated_list
lazy from explainer.data.cell_editing import parse_cell
lazy from explainer.dataset.scaled_problem import ScaledProblem


class PredictionInputs(NamedTuple):
    """The inputs of one prediction, before and after preprocessing."""

    cells: dict[str, float]  # by column name, encoded as in the table
    dataset: Dataset  # one row, without targets


def build_input_dataset(prepared: ScaledProblem, columns: Mapping[str, FloatArray]) -> Dataset:
    """Return the scaled features computed from `columns`, which are in original units."""
    features = compute_features(find_predictors(prepared.model), columns)
    row_count = len(next(iter(columns.values()), [0]))
    return build_scaled_dataset(
        prepared.model, prepared.scaling, features, np.arange(1, row_count + 1)
    )


def parse_prediction_inputs(
    prepared: ScaledProblem, inputs: Mapping[str, float | str]
) -> PredictionInputs:
    """Return `inputs` parsed and preprocessed; raise InputError if one is missing or invalid."""
    if prepared.table is None:
        raise InputError("An objective has no inputs, so there is nothing to predict.")
    required_names = list_input_columns(find_predictors(prepared.model))
    columns = {column.name: column for column in prepared.table.columns}
    aliases = _collect_aliases(prepared)
    name_index = NameIndex(aliases | columns)
    cells: dict[str, float] = {}
    example = ",".join(f"{name}=…" for name in required_names[:6]) + ",…" * (
        len(required_names) > 6
    )
    if UNNAMED in inputs and len(required_names) > 1:
        raise InputError(f"The model has {len(required_names)} inputs, so name each one: {example}")
    if UNNAMED in inputs:
        inputs = dict.fromkeys(required_names, inputs[UNNAMED])
    for key, value in inputs.items():
        if (matched_name := name_index.find(key)) is None:
            hint = NameIndex(required_names).format_advice(key, "inputs")
            raise InputError(f"Cannot predict from {key}: there is no such column. {hint}")
        if (name := matched_name if matched_name in columns else aliases[matched_name]) in cells:
            raise InputError(f"The prediction is given {name} twice. Keep one of the values.")
        if name in required_names:
            cells[name] = _parse_input_value(columns[name], value)
    if missing_names := [name for name in required_names if name not in cells]:
        raise InputError(
            f"A prediction needs {format_truncated_list(missing_names)} too. "
            f"Give each input: {example}"
        )
    dataset = build_input_dataset(
        prepared, {name: np.array([value]) for name, value in cells.items()}
    )
    for x, values in dataset.values.items():
        if not np.isfinite(values[0]):
            raise InputError(
                f"Cannot predict: {prepared.model.inputs[x].label} has no finite value for these "
                "inputs. Choose values like those in the table."
            )
    return PredictionInputs({name: cells[name] for name in required_names}, dataset)


def _collect_aliases(prepared: ScaledProblem) -> dict[str, str]:
    """Return the column name for each model name of a plain column, such as x or x2."""
    return {
        alias: feature.formula.name
        for x, feature in prepared.model.inputs.items()
        if isinstance(feature.formula, Variable) and feature.level is None
        for alias in (x.name, x.style.base + x.style.subscript)
    }


def _parse_input_value(column: Column, value: float | str) -> float:
    if not isinstance(value, str) and not column.levels:
        return float(value)
    if math.isnan(cell := parse_cell(column, value if isinstance(value, str) else f"{value:.15g}")):
        raise InputError(
            f"To predict, {column.name} needs a value, and {value} denotes a missing value."
        )
    return cell
