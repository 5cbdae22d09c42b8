"""Rendering of a Plot as terminal lines of an exact size: title, legend, axes and canvas."""

from dataclasses import dataclass

import numpy as np
from rich.cells import set_cell_size
from rich.segment import Segment
from rich.style import Style

from explainer.document import Plot, Role
from explainer.printing.characters import measure_cell_width, sanitize_text, to_ascii
from explainer.rendering.axis import AxisScale, compute_scales
from explainer.rendering.clipping import is_inside_plot
from explainer.rendering.terminal.canvas import Canvas
from explainer.rendering.terminal.render_buffer import (
    RenderOptions,
    get_opaque_palette,
    get_rich_style,
)
from explainer.rendering.terminal.series import (
    StyledSeries,
    build_heatmap_legend,
    build_styled_series,
    draw_heatmap,
    draw_regions,
    draw_series,
)

Segments = list[Segment]

_MIN_CANVAS_ROWS = 4  # labels are dropped before the canvas gets smaller
_MIN_WIDTH_WITH_AXES = 16
_MAX_CLICK_DISTANCE = 6  # in columns, from a click to the point that it selects


@dataclass(frozen=True)
class RenderedPlot:
    """The lines of a plot, with the mapping from their cells to data coordinates."""

    lines: list[Segments]
    left: int
    top: int
    canvas: Canvas
    x_scale: AxisScale
    y_scale: AxisScale
    series: list[StyledSeries]

    def get_coordinates_at(self, column: int, row: int) -> tuple[float, float] | None:
        """Return the values at a cell, rounded to the cell's size, or None outside the axes."""
        x = (column - self.left + 0.5) / self.canvas.column_count
        y = 1 - (row - self.top + 0.5) / self.canvas.row_count
        if not (0 < x < 1 and 0 < y < 1):
            return None
        column_count, row_count = self.canvas.column_count, self.canvas.row_count
        return _round_to_cell(self.x_scale, x, column_count), _round_to_cell(
            self.y_scale, y, row_count
        )

    def find_data_row_at(self, column: int, row: int) -> int | None:
        """Return the row number of the point nearest to a cell, or None if none is close."""
        candidates = []
        for styled in self.series:
            is_visible = is_inside_plot(styled.x, styled.y)
            if (
                styled.series.kind == "points"
                and styled.series.rows is not None
                and is_visible.any()
            ):
                columns, rows = self.canvas.to_cells(styled.x[is_visible], styled.y[is_visible])
                distances = np.hypot(self.left + columns - column, 2 * (self.top + rows - row))
                candidates.append(
                    (
                        distances.min(),
                        int(np.ravel(styled.series.rows)[is_visible][distances.argmin()]),
                    )
                )
        return (
            min(candidates)[1] if candidates and min(candidates)[0] <= _MAX_CLICK_DISTANCE else None
        )


def _round_to_cell(scale: AxisScale, position: float, cell_count: int) -> float:
    """Return the value at `position`, from 0 to 1, rounded by at most a quarter of a cell."""
    value = float(scale.denormalize(position))
    half_cell = abs(scale.denormalize(position + 0.5 / cell_count) - value)
    return round(value, -int(np.floor(np.log10(half_cell)))) + 0.0 if half_cell else value


def draw_plot(
    plot: Plot, width: int, height: int, options: RenderOptions, has_title: bool = True
) -> RenderedPlot:
    """Return `plot` as exactly `height` lines of `width` cells, titled if `has_title`."""
    width, height = max(width, 1), max(height, 1)
    x_scale, y_scale = compute_scales([plot])
    palette = (
        get_opaque_palette(options.palette) if options.palette and plot.heatmap else options.palette
    )
    styled_series = build_styled_series(plot.series, x_scale, y_scale, palette)
    frame = _PlotFrame(width, options)
    has_axes = width >= _MIN_WIDTH_WITH_AXES and height >= _MIN_CANVAS_ROWS + 2
    spare_rows = height - _MIN_CANVAS_ROWS - 2 if has_axes else 0
    top_lines, bottom_lines = frame.render_captions(plot, styled_series, has_title, spare_rows)
    row_count = height - len(top_lines) - len(bottom_lines) - 2 * has_axes
    labels = frame.render_y_axis(y_scale, row_count) if has_axes else [[] for _ in range(row_count)]
    left = sum(len(segment.text) for segment in labels[0])
    canvas = Canvas(width - left, row_count, options.is_ascii)
    if plot.heatmap and plot.heatmap.regions:
        draw_regions(canvas, plot.heatmap, (x_scale, y_scale), styled_series, options)
    elif plot.heatmap:
        draw_heatmap(canvas, plot.heatmap, x_scale, y_scale, options)
    draw_series(canvas, styled_series, options)
    body = [label + row for label, row in zip(labels, canvas.to_segments(), strict=True)]
    lines = (
        top_lines + body + (frame.render_x_axis(x_scale, left) if has_axes else []) + bottom_lines
    )
    return RenderedPlot(lines, left, len(top_lines), canvas, x_scale, y_scale, styled_series)


class _PlotFrame:
    """Renders the title, axes and legend around the canvas."""

    def __init__(self, width: int, options: RenderOptions) -> None:
        self.width, self.options = width, options
        self.faint_style = get_rich_style(Role.PLAIN, "faint", False, options.palette)

    def _sanitize(self, text: str) -> str:
        return to_ascii(sanitize_text(text)) if self.options.is_ascii else sanitize_text(text)

    def _render_line(
        self, text: str, style: Style | None = None, align_right: bool = False
    ) -> Segments:
        """Return `text` padded or truncated to the full width."""
        text, ellipsis = self._sanitize(text), self._sanitize("…")
        if measure_cell_width(text) > self.width:
            text = set_cell_size(text, self.width - len(ellipsis)) + ellipsis
        padding = " " * (self.width - measure_cell_width(text))
        return [Segment(padding + text if align_right else text + padding, style)]

    def render_captions(
        self, plot: Plot, styled_series: list[StyledSeries], has_title: bool, spare_rows: int
    ) -> tuple[list[Segments], list[Segments]]:
        """Return the lines above and below the axes, by priority, up to `spare_rows` in total."""
        x_label, y_label = (
            axis.label + " (log scale)" * (axis.is_log and "log" not in axis.label)
            for axis in (plot.x, plot.y)
        )
        legend = self._render_legend(plot, styled_series)
        x_line = [self._render_line(x_label, align_right=True)] * bool(x_label)
        spare_width = self.width - measure_cell_width(self._sanitize(x_label))
        if (
            x_line
            and legend
            and Segment.get_line_length(legend[-1]) + 3 <= spare_width
            and len(legend) == 1
        ):
            x_line = [
                [
                    *Segment.adjust_line_length(legend[0], spare_width),
                    Segment(self._sanitize(x_label)),
                ]
            ]
            legend = []
        legend = [Segment.adjust_line_length(line, self.width) for line in legend]
        candidates = [
            (
                0,
                [self._render_line(plot.title, Style(bold=True))]
                if has_title and plot.title
                else [],
            ),
            (0, [self._render_line(y_label)] if y_label else []),
            (1, x_line),
            (1, legend[: max(spare_rows // 3, 1)]),
        ]
        sides: tuple[list[Segments], list[Segments]] = ([], [])
        for side, lines in candidates:
            sides[side].extend(lines[: max(spare_rows, 0)])
            spare_rows -= len(lines)
        return sides

    def _render_legend(self, plot: Plot, styled_series: list[StyledSeries]) -> list[Segments]:
        entries = {
            styled.series.label: [
                Segment(styled.format_legend_sample(self.options.is_ascii), styled.style),
                Segment(f" {self._sanitize(styled.series.label)}", self.faint_style),
            ]
            for styled in styled_series
            if styled.series.label
        }
        if plot.heatmap and not plot.heatmap.regions:
            entries[""] = [
                Segment(
                    f"{self._sanitize(plot.heatmap.label)}: low ".removeprefix(": "),
                    self.faint_style,
                ),
                *(Segment(text, style) for text, style in build_heatmap_legend(self.options)),
                Segment(" high", self.faint_style),
            ]
        lines: list[Segments] = []
        for entry in entries.values():
            if lines and Segment.get_line_length(lines[-1] + entry) + 3 <= self.width:
                lines[-1] += [Segment("   "), *entry]
            else:
                lines.append(entry)
        return lines

    def render_y_axis(self, scale: AxisScale, row_count: int) -> list[Segments]:
        """Return the tick label and axis character for each row of the canvas."""
        ticks = scale.compute_ticks(max(3, (row_count + 3) // 3))
        labels = {
            round((1 - position) * (4 * row_count - 1)) // 4: self._sanitize(text)
            for position, text in ticks
        }
        label_width = max(map(len, labels.values()), default=0)
        if label_width > self.width // 2:
            labels, label_width = {}, 0
        line, tick = "|+" if self.options.is_ascii else "│┤"
        return [
            [
                Segment(
                    f"{labels.get(row, ''):>{label_width}} {tick if row in labels else line}",
                    self.faint_style,
                )
            ]
            for row in range(row_count)
        ]

    def render_x_axis(self, scale: AxisScale, left: int) -> list[Segments]:
        """Return the axis line and a line with as many tick labels as fit."""
        column_count = self.width - left
        corner, line, tick = "+-+" if self.options.is_ascii else "└─┬"
        for max_tick_count in range(min(max(3, column_count // 7), 9), 0, -1):
            ticks = {
                round(position * (2 * column_count - 1)) // 2: text
                for position, text in scale.compute_ticks(max_tick_count)
            }
            if (labels := self._layout_tick_labels(ticks, left)) is not None:
                break
        else:
            ticks, labels = {}, ""
        axis = "".join(tick if column in ticks else line for column in range(column_count))
        return [
            self._render_line(corner.rjust(left) + axis, self.faint_style),
            self._render_line(labels, self.faint_style),
        ]

    def _layout_tick_labels(self, ticks: dict[int, str], left: int) -> str | None:
        """Return the labels centered under `ticks`, or None if two would overlap."""
        row = ""
        for column, label in ticks.items():
            start = min(left + column - len(label) // 2, self.width - len(label))
            if start < len(row) + 2 * bool(row):
                return None
            row = row.ljust(start) + label
        return row
