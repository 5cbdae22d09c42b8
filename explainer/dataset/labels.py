"""Encoding of class labels in target columns: as 0 and 1, as −1 and 1, or one-hot."""

from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.table import Column, Table
from explainer.dataset.features import Dataset
from explainer.errors import InputError
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model
from explainer.text_format import format_truncated_list

MAX_ONE_HOT_ENTRIES = 50_000_000
_REQUIRED_LABELS = {"log-loss": (0.0, 1.0), "hinge": (-1.0, 1.0)}  # by cost preset
_RELABELLING_NOTES = {
    "log-loss": "Log-loss needs the labels 0 and 1, so in {name}, {0} became 0 and {1} became 1.",
    "hinge": "The hinge loss needs the labels −1 and 1, so in {name}, {0} became −1 and {1} "
    "became 1.",
}


class BinaryClasses(NamedTuple):
    """The two classes of a target: their numeric `values` and their `labels` in the file."""

    values: tuple[float, float]
    labels: tuple[str, str]

    @property
    def threshold(self) -> float:
        """The smallest prediction that is assigned to the second class."""
        return sum(self.values) / 2


def encode_labels(
    model: Model, table: Table, dataset: Dataset
) -> tuple[Dataset, dict[Variable, BinaryClasses], list[str]]:
    """Return `dataset` with labels encoded for the cost, each target's classes, and notes."""
    if model.classes:
        return _encode_one_hot(model, table, dataset), {}, []
    cost_preset = model.cost_preset or ""
    required_values = _REQUIRED_LABELS.get(cost_preset)
    raw_values, classes, notes = dict(dataset.raw_values), {}, []
    for target, name in model.targets.items():
        column, class_values = table[name], _find_binary_values(raw_values[target])
        if class_values is None:
            if cost_preset == "log-loss":
                notes += _check_probabilities(column, raw_values[target])
            elif cost_preset == "hinge" and not np.isin(raw_values[target], (-1, 1)).all():
                cause = _describe_values(column, raw_values[target])
                raise InputError(
                    f"The hinge loss needs two classes, but {cause}. "
                    "Choose a two-valued column with --target, or another --cost."
                )
            continue
        labels = (_format_label(column, class_values[0]), _format_label(column, class_values[1]))
        if required_values and class_values != required_values:
            raw_values[target] = np.where(raw_values[target] == class_values[0], *required_values)
            class_values = required_values
            notes.append(_RELABELLING_NOTES[cost_preset].format(*labels, name=name))
        is_amount = cost_preset == "poisson" or model.target_transform is not None
        if (
            class_values in ((0, 1), (-1, 1))
            and (required_values or len(dataset) > 2)
            and not is_amount
        ):
            classes[target] = BinaryClasses(class_values, labels)
    return Dataset(raw_values, raw_values, dataset.row_numbers), classes, notes


def _encode_one_hot(model: Model, table: Table, dataset: Dataset) -> Dataset:
    """Return `dataset` with one target column for each of `model.classes`."""
    ((target, name),) = model.targets.items()
    column, values, class_count = table[name], dataset.raw_values[target], len(model.classes)
    if len(dataset) * class_count > MAX_ONE_HOT_ENTRIES:
        raise InputError(
            f"{len(dataset):,} rows with {class_count:,} classes of {name} need more than the "
            f"limit of {MAX_ONE_HOT_ENTRIES:,} probabilities. Use fewer rows or fewer classes."
        )
    if column.levels:
        class_values = np.array([column.levels.index(label) for label in model.classes])
    else:
        class_values = np.unique(column.values[np.isfinite(column.values)])
    raw_values = dataset.raw_values | {target: (values[:, None] == class_values).astype(float)}
    return Dataset(raw_values, raw_values, dataset.row_numbers)


def _find_binary_values(values: FloatArray) -> tuple[float, float] | None:
    if len(set(values[:16].tolist())) > 2:
        return None
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high and ((values == low) | (values == high)).all() else None


def _format_label(column: Column, value: float) -> str:
    return column.levels[int(value)] if column.levels else f"{value:.10g}"


def _check_probabilities(column: Column, values: FloatArray) -> list[str]:
    """Return notes if `values` are probabilities, or raise InputError if outside [0, 1]."""
    unique_values = np.unique(values)
    if unique_values[0] >= 0 and unique_values[-1] <= 1:
        has_fractions = len(unique_values) > 1 or unique_values[0] not in (0, 1)
        return [f"The values of {column.name} are read as probabilities."] if has_fractions else []
    raise InputError(
        f"Log-loss needs two classes, labelled 0 and 1, but {_describe_values(column, values)}. "
        "Choose a two-valued column with --target, or predict an amount with --model linear "
        "--cost half-mse."
    )


def _describe_values(column: Column, values: FloatArray) -> str:
    """Return a clause that counts the distinct `values`, with examples."""
    unique_values = np.unique(values)
    if len(unique_values) == 1:
        template = "{name} has only one value ({examples})"
    elif len(unique_values) <= 1000:
        template = "{name} has {count:,} different values ({examples})"
    else:
        template = "{name} has {count:,} different values"
    examples = format_truncated_list(
        [_format_label(column, value) for value in unique_values[:1000]], 5
    )
    return template.format(name=column.name, count=len(unique_values), examples=examples)
