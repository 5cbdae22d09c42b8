"""Lists of numbers and of named values, in running text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import Style, Text, format_text, join_texts
from explainer.printing.matrices import select_visible_indices
from explainer.reports.formatting import format_cell
from explainer.symbolic.expressions import Variable, remove_row_index


def format_numbers(values: FloatArray, style: Style) -> Text:
    """Return `values` separated by commas, with the middle of a long list omitted."""
    indices = select_visible_indices(len(values), 6)
    return join_texts(("…" if i is None else format_cell(values[i], style) for i in indices), ", ")


def format_values(values: Mapping[Variable, Any], style: Style) -> Text:
    """Return text such as "x = 1, w = (1, 2)" for the first few of `values`."""
    items = [
        format_text(
            "{} = ({})" if np.ndim(value) else "{} = {}",
            remove_row_index(variable),
            format_numbers(np.ravel(value), style),
        )
        for variable, value in list(values.items())[:8]
    ]
    return join_texts([*items, *["…"] * (len(values) > len(items))], ", ")
