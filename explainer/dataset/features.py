"""The dataset: a model's input features and targets, computed from a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.data.table import Table
from explainer.dataset.scaling import Scaling
from explainer.document import Role
from explainer.errors import InputError
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Variable, find_variables
from explainer.symbolic.model.definition import Feature, Model
from explainer.text_format import format_truncated_list


@dataclass(frozen=True, eq=False)
class Dataset:
    """Input and target arrays by variable. They may alias the table's, so are read-only."""

    values: dict[Variable, FloatArray]  # scaled inputs, and targets; one-hot targets are m×K
    raw_values: dict[Variable, FloatArray]  # the same before scaling
    row_numbers: IntArray  # one-based positions in the table, ascending

    def __len__(self) -> int:
        return len(self.row_numbers)

    def select(self, indices: Any) -> Dataset:
        """Return the rows at `indices`: a slice, a mask or an index array."""
        raw_values = {variable: column[indices] for variable, column in self.raw_values.items()}
        values = {
            variable: raw_values[variable]
            if column is self.raw_values[variable]
            else column[indices]
            for variable, column in self.values.items()
        }
        return Dataset(values, raw_values, self.row_numbers[indices])

    def find_row_index(self, row_number: int) -> int | None:
        """Return the index of the table row `row_number`, or None if it is not in this dataset."""
        index = int(self.row_numbers.searchsorted(row_number))
        return index if index < len(self) and self.row_numbers[index] == row_number else None


def build_scaled_dataset(
    model: Model, scaling: Scaling, raw_values: Mapping[Variable, FloatArray], row_numbers: IntArray
) -> Dataset:
    """Return the dataset of `raw_values` under `scaling`, keyed by the variables of `model`.

    The keys of `raw_values` are matched by name and role, so they may be primed or unprimed.
    """
    model_variables = {
        (variable.name, variable.role): variable for variable in (*model.inputs, *model.targets)
    }
    model_values = {
        model_variables[variable.name, variable.role]: values
        for variable, values in raw_values.items()
    }
    scaled_values = {
        variable: scaling.scalers[variable.name].apply(values)
        for variable, values in model_values.items()
        if variable in model.inputs and variable.name in scaling.scalers
    }
    return Dataset(model_values | scaled_values, model_values, row_numbers)


@lru_cache(maxsize=8)
def find_predictors(model: Model) -> dict[Variable, Feature]:
    """Return the inputs that predictions use, excluding cost-only inputs such as weights."""
    used_variables = {*find_variables(formula) for formula in model.definitions.values()}
    return {x: feature for x, feature in model.inputs.items() if x in used_variables}


def find_feature_columns(feature: Feature) -> list[Variable]:
    """Return the column variables in the formula of `feature`."""
    return [variable for variable in find_variables(feature.formula) if variable.role is Role.INPUT]


def list_input_columns(inputs: Mapping[Variable, Feature]) -> list[str]:
    """Return the names of the table columns that `inputs` are computed from."""
    names = (
        variable.name for feature in inputs.values() for variable in find_feature_columns(feature)
    )
    return list(dict.fromkeys(names))


def compute_features(
    inputs: Mapping[Variable, Feature], columns: Mapping[str, FloatArray]
) -> dict[Variable, FloatArray]:
    """Return the unscaled values of each of `inputs`. A plain column is not copied."""
    return {variable: _compute_feature(feature, columns) for variable, feature in inputs.items()}


def _compute_feature(feature: Feature, columns: Mapping[str, FloatArray]) -> FloatArray:
    bindings = {variable: columns[variable.name] for variable in find_feature_columns(feature)}
    values = evaluate_expression(feature.formula, bindings)
    return np.asarray(values if feature.level is None else values == feature.level, dtype=float)


def build_dataset(model: Model, table: Table) -> tuple[Dataset, list[str]]:
    """Return the unscaled rows with no missing value in a used column, and conversion notes."""
    used_names = dict.fromkeys([*list_input_columns(model.inputs), *model.targets.values()])
    columns_by_name = {column.name: column for column in table.columns}
    columns = {name: columns_by_name[name].values for name in used_names}
    notes = [*columns_by_name[name].notes for name in used_names]
    direct_inputs = list_input_columns(
        {x: feature for x, feature in model.inputs.items() if feature.level is None}
    )
    is_relabelled = model.classes or model.cost_preset == "hinge"
    notes += [
        f"In {name}, {levels[0]} is read as 0 and {levels[1]} as 1."
        for name in dict.fromkeys(
            [*direct_inputs, *(() if is_relabelled else model.targets.values())]
        )
        if len(levels := columns_by_name[name].levels) == 2
    ]
    row_numbers = np.arange(1, len(table) + 1)
    if incomplete_names := [name for name in used_names if not np.isfinite(columns[name]).all()]:
        is_present = {name: np.isfinite(columns[name]) for name in incomplete_names}
        is_complete = np.logical_and.reduce([is_present[name] for name in incomplete_names])
        if not is_complete.any():
            sparsest_name = min(incomplete_names, key=lambda name: is_present[name].sum())
            raise InputError(
                f"No row of {table.source} has a value in every column that is used; "
                f"{sparsest_name} has the most missing values. Fill them in, or choose other "
                "columns with --features."
            )
        notes.append(_describe_dropped_rows(table.line_numbers[~is_complete], incomplete_names))
        columns = {name: values[is_complete] for name, values in columns.items()}
        row_numbers = row_numbers[is_complete]
    raw_values = compute_features(model.inputs, columns)
    for variable, feature in model.inputs.items():
        if (
            not isinstance(feature.formula, Variable)
            and not (is_finite := np.isfinite(raw_values[variable])).all()
        ):
            raise _build_undefined_feature_error(
                feature, columns, int(is_finite.argmin()), table.line_numbers[row_numbers - 1]
            )
    raw_values |= {target: columns[name] for target, name in model.targets.items()}
    return Dataset(raw_values, raw_values, row_numbers), notes


def _describe_dropped_rows(line_numbers: IntArray, column_names: list[str]) -> str:
    template = (
        "Left out 1 row with gaps in {columns}: line {lines}."
        if len(line_numbers) == 1
        else "Left out {row_count:,} rows with gaps in {columns}: lines {lines}."
    )
    return template.format(
        row_count=len(line_numbers),
        columns=format_truncated_list(column_names, 6),
        lines=format_truncated_list(line_numbers, 20),
    )


def _build_undefined_feature_error(
    feature: Feature, columns: Mapping[str, FloatArray], index: int, line_numbers: IntArray
) -> InputError:
    cells = [
        f"{variable.name} is {columns[variable.name][index]:.10g}"
        for variable in find_feature_columns(feature)
    ]
    return InputError(
        f"The feature {feature.label} has no finite value on line {line_numbers[index]}, where "
        f"{format_truncated_list(cells)}. "
        "Change the formula so that it suits every row, or remove that row."
    )
