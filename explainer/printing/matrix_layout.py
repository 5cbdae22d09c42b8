"""The layout of a matrix in terminal cells: aligned columns, and arrows at highlighted cells."""

import re
from collections.abc import Sequence

from sympy import Expr

from explainer.printing.box_layout import (
    Box,
    TextStyle,
    get_baseline_text,
    join_horizontally,
    make_space_box,
    pad_to_width,
    stack_vertically,
)
from explainer.symbolic.expressions import Dots, Highlighted

COLUMN_GAP = 2
_INTEGER_PART = re.compile(r"[−-]?[\d,]+(?=$|[.e])")


def align_column(cells: Sequence[Box], style: TextStyle) -> Box:
    """Return `cells` stacked, with numbers aligned on the decimal point and the rest centred."""
    matches = [_INTEGER_PART.match(get_baseline_text([cell])) for cell in cells]
    point_column = max((match.end() for match in matches if match), default=0)
    aligned = [
        join_horizontally([make_space_box(point_column - match.end(), style), cell])
        if match
        else cell
        for cell, match in zip(cells, matches, strict=True)
    ]
    number_width = max(
        (cell.width for cell, match in zip(aligned, matches, strict=True) if match), default=0
    )
    padded = [
        pad_to_width(cell, number_width, 0, style) if match else cell
        for cell, match in zip(aligned, matches, strict=True)
    ]
    return stack_vertically(padded, len(cells) // 2, 0.5, style)


def find_highlighted_lines(matrix: Expr) -> tuple[set[int], set[int]]:
    """Return the indices of the rows and of the columns of `matrix` that get an arrow.

    These are the fully highlighted ones, and those of any other highlighted cell.
    """
    cells = {
        (row_index, column_index): isinstance(cell, Highlighted)
        for row_index, row in enumerate(matrix.args)
        for column_index, cell in enumerate(row)
        if not isinstance(cell, Dots)
    }
    highlighted = {index for index, is_highlighted in cells.items() if is_highlighted}
    sizes = len(matrix.args), len(matrix.args[0])
    rows, columns = (
        {index[axis] for index in highlighted}
        - {index[axis] for index in cells.keys() - highlighted}
        if sizes[1 - axis] > 1
        else set()
        for axis in (0, 1)
    )
    isolated = [
        (row, column) for row, column in highlighted if row not in rows and column not in columns
    ]
    return (
        rows | {row for row, _ in isolated if sizes[0] > 1},
        columns | {column for _, column in isolated if sizes[1] > 1},
    )
