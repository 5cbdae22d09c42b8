"""What calamine does not report about a sheet: hidden and merged cells, formulas and extent."""

from dataclasses import dataclass, field

from explainer.data.limits import check_table_size
from explainer.errors import InputError

type Position = tuple[int, int]  # row and column, from 0

_MIN_SPARSE_AREA = 2_000_000  # cells; a smaller rectangle is read even if it is sparse
_MAX_AREA_PER_CELL = 50


@dataclass
class SheetStructure:
    """The hidden ranges, merged ranges and failed formulas of a sheet, with zero-based indices."""

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    merged_ranges: list[tuple[Position, Position]] = field(default_factory=list)  # inclusive
    cell_texts: dict[Position, str] = field(default_factory=dict)  # where calamine misses a failure


def check_extent(area: int, stored_count: int, shape: tuple[int, int], source: str) -> None:
    """Raise InputError if a sheet's `area` is disproportionate to its `stored_count` cells.

    Calamine allocates the whole rectangle, so this must run before it loads the sheet.
    """
    check_table_size(*shape, f"{source} as far as its last filled cell")
    if area > max(_MIN_SPARSE_AREA, _MAX_AREA_PER_CELL * stored_count):
        raise InputError(
            f"Cannot read {source}: it stores {stored_count:,} cells, but they reach to row "
            f"{shape[0]:,} and column {shape[1]:,}. Delete what lies far from the table, or copy "
            "the table to a new workbook."
        )
