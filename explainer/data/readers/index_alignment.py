"""Columns with row labels, such as pandas Series, paired by label and not by position."""

from collections.abc import Mapping
from typing import Any

from explainer.errors import InputError


def get_index(values: Any) -> Any:
    """Return the index of a pandas Series, or None for any other sequence."""
    return getattr(values, "index", None) if hasattr(values, "reindex") else None


def get_index_levels(columns: list[tuple[object, Any]]) -> list[tuple[object, Any]]:
    """Return the name and values of each named level in the index of the aligned `columns`."""
    index = next(
        (column_index for _, values in columns if (column_index := get_index(values)) is not None),
        None,
    )
    if index is None:
        return []
    levels = enumerate(index.names)
    return [(name, index.get_level_values(level)) for level, name in levels if name is not None]


def align_columns[Label](columns: list[tuple[Label, Any]]) -> list[tuple[Label, Any]]:
    """Return the named `columns` aligned by label, with a missing value for each absent label.

    Raise InputError if the labels differ but do not determine which rows belong together.
    """
    labelled = [(name, values) for name, values in columns if _has_labels(values)]
    other_name = next(
        (name for name, values in labelled[1:] if _has_different_labels(labelled[0][1], values)),
        None,
    )
    if other_name is None:
        return columns
    label_lists = [list(values.keys()) for _, values in labelled]
    label_sets = [set(labels) for labels in label_lists]
    union = list(dict.fromkeys(*labels for labels in label_lists))
    lengths = set(map(len, label_lists))
    # Labels 0, 1, 2, ... on an equally long column are probably positions, not the same labels.
    may_be_positions = len(lengths) == 1 and len(union) not in lengths
    if (
        len(labelled) < len(columns)
        or list(map(len, label_sets)) != list(map(len, label_lists))
        or not set.intersection(*label_sets)
        or (may_be_positions and list(range(max(lengths))) in label_lists)
    ):
        raise InputError(
            f"The columns {labelled[0][0]} and {other_name} have different indexes, so their rows "
            "cannot be paired with certainty. Give every column the same index, or pair them by "
            "position with .to_numpy()."
        )
    return [(name, _reindex_values(values, union)) for name, values in columns]


def _has_labels(values: Any) -> bool:
    return isinstance(values, Mapping) or get_index(values) is not None


def _has_different_labels(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) or isinstance(second, Mapping):
        return list(first.keys()) != list(second.keys())
    return not first.index.equals(second.index)


def _reindex_values(values: Any, labels: list[Any]) -> Any:
    return list(map(values.get, labels)) if isinstance(values, Mapping) else values.reindex(labels)
