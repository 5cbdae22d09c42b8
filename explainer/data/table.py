"""A parsed table: named columns of floats, with notes on the reader's assumptions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from explainer.array_types import FloatArray, IntArray

ProgressCallback = Callable[[int, int], object]  # (completed, total)


@dataclass(frozen=True, eq=False)
class Column:
    """A named column. `values` is NaN where missing, and indexes `levels` if there are any."""

    name: str
    kind: Literal["number", "yes-no", "category", "text", "date", "empty"]
    values: FloatArray
    levels: tuple[str, ...] = ()  # for yes-no, the labels of 0 and 1
    is_index: bool = False  # only numbers or identifies the rows
    notes: tuple[str, ...] = ()  # conversions; reported when the column is used
    error: str = ""  # why it cannot be fitted; raised when the column is used


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, indexed by name."""

    source: str  # the file name, or "the table"
    columns: tuple[Column, ...]
    line_numbers: IntArray  # of each row in the file, one-based
    notes: tuple[str, ...] = ()  # what was skipped or assumed
    format_description: str = ""  # such as "text separated by commas"

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]
