"""The equation pane: the rendered lines of a fragment, and its scroll positions."""

from dataclasses import dataclass, replace

from rich.segment import Segment
from rich.style import Style

from explainer.document import Equations
from explainer.rendering.terminal.render_buffer import (
    HitRegion,
    LinePath,
    RenderBuffer,
    RenderOptions,
)
from explainer.rendering.text import render_blocks
from explainer.symbolic.expressions import Blank, NumberLiteral
from explainer.tui.walkthrough.sequence import Fragment

Lines = list[list[Segment]]


@dataclass(frozen=True)
class EquationPane:
    """The rendered lines of a fragment. Rows are indices into `lines`."""

    lines: Lines
    regions: list[HitRegion]
    break_rows: list[int]  # rows at which the viewport can start without splitting a formula
    first_new_row: int  # the first row that the previous fragment did not include
    page_height: int  # the line count of the page with all its fragments revealed
    current_rows: range  # the rows of the fragment's `current_line`

    def list_scroll_stops(self, height: int) -> list[int]:
        """Return the top row of each successive viewport of `height` rows.

        The first viewport includes `first_new_row`, below as many earlier rows as fit.
        """
        max_top = max(0, len(self.lines) - height)
        scroll_stops = [
            min([self.first_new_row, *(row for row in self.break_rows if row >= max_top)])
        ]
        while self.find_end_row(scroll_stops[-1], height) < len(self.lines):
            scroll_stops.append(self.find_next_top(scroll_stops[-1], height))
        return scroll_stops

    def get_marked_rows(self, top: int, height: int) -> range:
        """Return the rows to mark: `current_rows`, or those revealed by scrolling to `top`."""
        scroll_stops = self.list_scroll_stops(height)
        if self.current_rows or top not in scroll_stops[1:]:
            return self.current_rows
        return range(
            self.find_end_row(scroll_stops[scroll_stops.index(top) - 1], height), len(self.lines)
        )

    def find_end_row(self, top: int, height: int) -> int:
        """Return the exclusive end row of the viewport at `top`, at a break row if possible."""
        if top + height >= len(self.lines):
            return len(self.lines)
        candidate_rows = [row for row in self.break_rows if top + height // 2 < row <= top + height]
        return max(candidate_rows, default=top + height)

    def find_next_top(self, top: int, height: int) -> int:
        """Return the top row of the viewport after the one at `top`; the last may overlap it."""
        end, max_top = self.find_end_row(top, height), len(self.lines) - height
        return min([end, *(row for row in self.break_rows if row >= max_top and row > top)])


def render_equation_pane(fragment: Fragment, width: int, options: RenderOptions) -> EquationPane:
    """Return `fragment` rendered at `width` cells, up to its `end_path`."""
    buffer = render_blocks(fragment.blocks, width, options)
    rows_by_path = _map_paths_to_rows(buffer)
    lines = buffer.lines[: rows_by_path.get(fragment.end_path or (), len(buffer.lines))]
    while lines and not lines[-1]:
        lines.pop()
    current_region = next(
        (
            region
            for region in buffer.hit_regions
            if region.kind != "row" and region.key == fragment.line_path
        ),
        None,
    )
    wrap_rows = [row for row in buffer.wrap_offsets if row < len(lines)]
    return EquationPane(
        lines,
        [region for region in buffer.hit_regions if region.y < len(lines)],
        sorted({0, *rows_by_path.values(), *wrap_rows}),
        rows_by_path.get(fragment.start_path, 0),
        len(buffer.lines),
        range(current_region.y, current_region.y + current_region.height)
        if current_region
        else range(0),
    )


def _map_paths_to_rows(buffer: RenderBuffer) -> dict[LinePath, int]:
    block_rows: dict[LinePath, int] = {(index,): top for index, top in buffer.block_offsets.items()}
    return block_rows | {
        region.key: region.y for region in buffer.hit_regions if isinstance(region.key, tuple)
    }


def dim_lines(lines: Lines) -> Lines:
    """Return a copy of `lines` in the dim style."""
    return [list(Segment.apply_style(line, post_style=Style(dim=True))) for line in lines]


def get_result_number(fragment: Fragment) -> NumberLiteral | None:
    """Return the number that ends the current line of `fragment`, or None."""
    line = fragment.current_line
    return (
        line.sides[-1]
        if line and line.sides and isinstance(line.sides[-1], NumberLiteral)
        else None
    )


def hide_result(fragment: Fragment) -> Fragment:
    """Return `fragment` with the result of its current line replaced by a blank.

    A rule's reason is kept as a hint. A numeric line's reason is removed, as it reveals the result.
    """
    line, block = fragment.current_line, fragment.blocks[0]
    assert line is not None and isinstance(block, Equations)
    explanation = () if get_result_number(fragment) is not None else line.reason
    blanked_line = replace(line, sides=(*line.sides[:-1], Blank()), reason=explanation, substeps=())
    return fragment._replace(blocks=(Equations((*block.lines[:-1], blanked_line)),))
