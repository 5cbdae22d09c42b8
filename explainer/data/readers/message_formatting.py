"""Formatting of cell texts and line numbers for notes and error messages."""

import numpy as np

from explainer.array_types import IntArray
from explainer.data.readers.cell_grid import normalize_text
from explainer.text_format import format_list, truncate_text

_MAX_RANGES = 6


def quote_text(text: str, max_length: int = 40) -> str:
    """Return `text` normalized, truncated to `max_length` and in double quotes."""
    return f'"{truncate_text(normalize_text(text), max_length)}"'


def format_line_numbers(numbers: IntArray, noun: str = "line") -> str:
    """Return ascending `numbers` as text, such as "line 3" or "lines 3, 7 to 12 and 40"."""
    starts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 2) != 1)[: _MAX_RANGES + 1]
    stops = np.append(starts[1:], len(numbers))[:_MAX_RANGES]
    ranges: list[str] = []
    for start, stop in zip(starts, stops, strict=False):
        consecutive = numbers[start:stop]
        ranges += (
            [f"{consecutive[0]} to {consecutive[-1]}"]
            if len(consecutive) > 2
            else map(str, consecutive)
        )
    return f"{noun}{'s' * (len(numbers) > 1)} {format_list(ranges, len(numbers) - stops[-1])}"
