"""Box layout on a grid of terminal cells: horizontal joins, vertical stacks and line breaking."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import chop_cells

from explainer.document import Role
from explainer.printing.characters import measure_cell_width


class TextStyle(NamedTuple):
    """The semantic attributes of a text run, which a renderer maps to colours and fonts."""

    role: Role = Role.PLAIN
    tone: str = ""  # a style of `Span`, a tone of `Paragraph`, or "heading"
    is_highlighted: bool = False
    quantity: str = ""


PLAIN_STYLE, FAINT_STYLE = TextStyle(), TextStyle(tone="faint")
TextRun = tuple[str, TextStyle]
Row = list[TextRun]


class Box:
    """A rectangle of `rows`, each `width` cells wide. Adjacent boxes align at row `baseline`."""

    __slots__ = ("baseline", "rows", "width")

    def __init__(self, rows: list[Row], width: int, baseline: int = 0) -> None:
        self.rows, self.width, self.baseline = rows, width, baseline

    @property
    def descent(self) -> int:
        """The number of rows below the baseline."""
        return len(self.rows) - self.baseline - 1

    @property
    def is_multirow(self) -> bool:
        """Whether the box has more than one row."""
        return len(self.rows) > 1


class Breakpoint(Box):
    """A space at which a line may break. Breaks with a lower `penalty` are preferred.

    After a break, the next line starts with `continuation`, such as an implicit multiplication dot.
    """

    __slots__ = ("continuation", "penalty")

    def __init__(
        self,
        width: int,
        penalty: int,
        style: TextStyle = PLAIN_STYLE,
        continuation: Box | None = None,
    ) -> None:
        super().__init__([[(" " * width, style)]], width)
        self.penalty, self.continuation = penalty, continuation


def make_text_box(text: str, style: TextStyle = PLAIN_STYLE) -> Box:
    """Return a single-row box that contains `text`."""
    return Box([[(text, style)]], measure_cell_width(text))


def make_space_box(width: int, style: TextStyle = PLAIN_STYLE) -> Box:
    """Return a single-row box of `width` spaces."""
    return Box([[(" " * width, style)]], max(width, 0))


def compute_total_width(boxes: Sequence[Box]) -> int:
    """Return the sum of the widths of `boxes`, in cells."""
    return sum([box.width for box in boxes])


def compute_max_unbreakable_width(boxes: Sequence[Box], max_penalty: float = math.inf) -> int:
    """Return the maximum width between breakpoints with a penalty of at most `max_penalty`."""
    max_width = current_width = 0
    for box in boxes:
        current_width = (
            0
            if isinstance(box, Breakpoint) and box.penalty <= max_penalty
            else current_width + box.width
        )
        max_width = max(max_width, current_width)
    return max_width


def compute_vertical_extent(boxes: Sequence[Box]) -> tuple[int, int]:
    """Return the maximum ascent and descent of `boxes`, in rows."""
    multirow_boxes = [box for box in boxes if len(box.rows) > 1]
    if not multirow_boxes:
        return 0, 0
    return max(box.baseline for box in multirow_boxes), max(box.descent for box in multirow_boxes)


def pad_rows(box: Box, ascent: int, descent: int, style: TextStyle = PLAIN_STYLE) -> list[Row]:
    """Return the rows of `box`, padded with blank rows to `ascent` and `descent`."""
    blank_rows = [[(" " * box.width, style)]]
    return blank_rows * (ascent - box.baseline) + box.rows + blank_rows * (descent - box.descent)


def join_horizontally(boxes: Sequence[Box]) -> Box:
    """Return `boxes` concatenated left to right, with their baselines aligned."""
    ascent, descent = compute_vertical_extent(boxes)
    if not ascent and not descent:
        return Box([[*box.rows[0] for box in boxes]], compute_total_width(boxes))
    columns = [pad_rows(box, ascent, descent) for box in boxes]
    rows = [[*segment for segment in segments] for segments in zip(*columns, strict=True)]
    return Box(rows, compute_total_width(boxes), ascent)


def pad_to_width(box: Box, width: int, alignment: float = 0, style: TextStyle = PLAIN_STYLE) -> Box:
    """Return `box` padded to `width`. `alignment` is 0 for left, 0.5 for centre and 1 for right."""
    padding = width - box.width
    if padding <= 0:
        return box
    left_padding = int(padding * alignment)
    left_run, right_run = (" " * left_padding, style), (" " * (padding - left_padding), style)
    return Box([[left_run, *row, right_run] for row in box.rows], width, box.baseline)


def stack_vertically(
    boxes: Sequence[Box],
    baseline_index: int = 0,
    alignment: float = 0,
    style: TextStyle = PLAIN_STYLE,
) -> Box:
    """Return `boxes` stacked top to bottom, with the baseline of `boxes[baseline_index]`."""
    if len(boxes) == 1:
        return boxes[0]
    width = max(box.width for box in boxes)
    rows = [*pad_to_width(box, width, alignment, style).rows for box in boxes]
    return Box(
        rows,
        width,
        sum(len(box.rows) for box in boxes[:baseline_index]) + boxes[baseline_index].baseline,
    )


def get_baseline_text(boxes: Sequence[Box]) -> str:
    """Return the concatenated text of the baseline rows of `boxes`."""
    return "".join([text for box in boxes for text, _ in box.rows[box.baseline]])


def wrap_boxes(boxes: Sequence[Box], width: int, hanging_indent: int = 0) -> list[Box]:
    """Return lines of at most `width` cells, all but the first indented by `hanging_indent`."""
    if compute_total_width(boxes) <= width:
        return [join_horizontally(boxes)]
    width = max(width, hanging_indent + 2)
    lines: list[Box] = []
    prefix: list[Box] = []
    start = 0
    while start < len(boxes):
        end = _find_line_end(boxes, start, width - compute_total_width(prefix))
        lines += split_box(join_horizontally([*prefix, *boxes[start:end]]), width)
        break_box = boxes[end] if end < len(boxes) else None
        prefix = (
            [make_space_box(hanging_indent), break_box.continuation]
            if isinstance(break_box, Breakpoint) and break_box.continuation
            else [make_space_box(hanging_indent)]
        )
        start = end + 1
    return lines


def _find_line_end(boxes: Sequence[Box], start: int, max_width: int) -> int:
    """Return the index of the last minimum-penalty breakpoint that fills a quarter of the line."""
    best_index, best_rank, used_width = None, (True, 0), 0
    for index in range(start, len(boxes)):
        box = boxes[index]
        if isinstance(box, Breakpoint) and used_width:
            is_underfull = 4 * used_width < max_width
            rank = (is_underfull, 0 if is_underfull else box.penalty)
            if rank <= best_rank:
                best_index, best_rank = index, rank
        used_width += box.width
        if used_width > max_width and best_index is not None:
            return best_index
    return len(boxes)


def split_box(box: Box, width: int) -> list[Box]:
    """Return `box` cut into slices of at most `width` cells, ignoring breakpoints."""
    if box.width <= width:
        return [box]
    slices = [list(_split_row(row, width)) for row in box.rows]
    return [
        stack_vertically(
            [row[index] if index < len(row) else make_space_box(0) for row in slices], box.baseline
        )
        for index in range(max(map(len, slices)))
    ]


def _split_row(row: Row, width: int) -> Iterator[Box]:
    line: list[Box] = []
    remaining_width = width
    for text, style in row:
        for character in (
            chop_cells(text, 1) if measure_cell_width(text) > remaining_width else [text]
        ):
            box = make_text_box(character, style)
            if box.width > remaining_width and line:
                yield join_horizontally(line)
                line, remaining_width = [], width
            line.append(box)
            remaining_width -= box.width
    yield join_horizontally(line)


def pad_box_height(box: Box, ascent: int, descent: int, style: TextStyle) -> Box:
    """Return `box` padded to `ascent` and `descent`, so that a highlight is rectangular."""
    padded = (
        Breakpoint(box.width, box.penalty, style, box.continuation)
        if isinstance(box, Breakpoint)
        else make_space_box(box.width)
    )
    padded.rows, padded.baseline = pad_rows(box, ascent, descent, style), ascent
    return padded
