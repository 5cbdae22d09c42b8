"""The error pane: a window of the error table around the cursor, with header and totals."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment

from explainer.document import Style
from explainer.pipeline.solve import TrainingResult
from explainer.printing.box_layout import (
    FAINT_STYLE,
    join_horizontally,
    make_space_box,
    stack_vertically,
)
from explainer.rendering.terminal.render_buffer import HitRegion, RenderBuffer, RenderOptions
from explainer.rendering.terminal.table import render_table_panels
from explainer.reports.step.error_table import build_error_table

_MIN_HEADER_AND_TOTALS_HEIGHT = 4
_MIN_ROWS_WITH_CAPTION = 4  # the caption is omitted if fewer rows than this would fit

_build_cached_table = lru_cache(maxsize=8)(build_error_table)


class ErrorPane(NamedTuple):
    """The rendered lines and hit regions of one panel of the error table."""

    lines: list[list[Segment]]
    regions: list[HitRegion]
    window: range  # the indices of the visible training rows
    panel_count: int  # greater than 1 if the table is too wide for the pane
    panel_index: int
    height: int  # the line count of the tallest panel


def get_initial_row_index(result: TrainingResult, step: int) -> int:
    """Return the index of the first training row that `step` uses."""
    batch = result.run.get_record(step).batch
    return 0 if batch is None else int(batch.min())


def render_error_pane(
    result: TrainingResult,
    step: int,
    style: Style,
    size: tuple[int, int],
    options: RenderOptions,
    panel_index: int,
) -> ErrorPane:
    """Return the rows of the error table at `step` that fit in `size`, in panel `panel_index`.

    `options.highlighted_row` is the cursor. The window moves by whole pages, so that rows keep
    their screen position while the cursor moves.
    """
    (width, height), train = size, result.prepared.train
    assert train is not None
    cursor_index = train.find_row_index(options.highlighted_row or 0)
    initial_index = get_initial_row_index(result, step)
    cursor_options = replace(options, highlighted_row=options.highlighted_row or 0)
    row_count = max(1, min(len(train), height - _MIN_HEADER_AND_TOTALS_HEIGHT))
    while True:
        first_index = (
            initial_index
            if cursor_index is None
            else cursor_index - (cursor_index - initial_index) % row_count
        )
        first_index = max(0, min(first_index, len(train) - row_count))
        window = range(first_index, first_index + row_count)
        table = _build_cached_table(result, step, style, window)
        panels = render_table_panels(table, width, cursor_options, fill_last_panel=True)
        caption = RenderBuffer(width, options)
        if table.caption and row_count >= min(len(train), _MIN_ROWS_WITH_CAPTION):
            caption_box = stack_vertically(
                options.wrap_text(table.caption, max(width - 2, 1), FAINT_STYLE)
            )
            caption.add_boxes(join_horizontally([make_space_box(2), caption_box]))
        overflow = (
            max(sum(len(buffer.lines) for buffer in (*panel, caption)) for panel in panels) - height
        )
        if overflow <= 0 or row_count == 1:
            break
        row_count = max(1, row_count - overflow, min(row_count, _MIN_ROWS_WITH_CAPTION) - 1)
    line_count = sum(len(buffer.lines) for panel in panels for buffer in panel) + len(caption.lines)
    if line_count + len(panels) - 1 <= height:
        unfilled_panels = (
            render_table_panels(table, width, cursor_options) if len(panels) > 1 else panels
        )
        gap = RenderBuffer(width, options, [[]])
        stacked = [*(buffer for panel in unfilled_panels for buffer in (gap, *panel)), caption][1:]
        return ErrorPane(
            *_concatenate_buffers(stacked),
            window,
            1,
            0,
            sum(len(buffer.lines) for buffer in stacked),
        )
    panel_index %= len(panels)
    return ErrorPane(
        *_concatenate_buffers([*panels[panel_index], caption]),
        window,
        len(panels),
        panel_index,
        height + overflow,
    )


def _concatenate_buffers(
    buffers: list[RenderBuffer],
) -> tuple[list[list[Segment]], list[HitRegion]]:
    lines: list[list[Segment]] = []
    regions: list[HitRegion] = []
    for buffer in buffers:
        regions += [region._replace(y=region.y + len(lines)) for region in buffer.hit_regions]
        lines += buffer.lines
    return lines, regions
