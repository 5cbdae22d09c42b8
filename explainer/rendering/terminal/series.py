"""Drawing of series and heatmaps on a canvas, and their legend samples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rich.color import Color, blend_rgb
from rich.style import Style

from explainer.array_types import FloatArray
from explainer.document import Heatmap, Role, Series
from explainer.printing.characters import measure_cell_width, to_ascii
from explainer.printing.palette import Palette
from explainer.rendering.axis import AxisScale
from explainer.rendering.clipping import clip_segments
from explainer.rendering.terminal.canvas import Canvas
from explainer.rendering.terminal.render_buffer import (
    RenderOptions,
    get_opaque_palette,
    supports_true_color,
)
lazy from explainer.rendering.regions import compute_region_tint, iter_region_labels

# Each pair is (Unicode, ASCII).
_MARKERS = {
    "dot": "●o",
    "ring": "○O",
    "cross": "×x",
    "star": "★*",
    "small": "•o",
    "lit": "◉@",
    "triangle": "▲a",
    "square": "■b",
    "diamond": "◆c",
    "triangle-down": "▼d",
    "triangle-right": "▶e",
}
_HOLLOW_MARKERS = str.maketrans("●•▲■◆▼▶oabcde", "○○△□◇▽▷OABCDE")
_ARROWHEADS = ("→↗↑↖←↙↓↘", ">>^<<<v>")
_SHADES = ("  ··░░▒▒", "  ..::##")
_SOLID, _DASHED, _DOTTED = (1, 1), (3, 6), (1, 3)
_LEGEND_SAMPLES = {_SOLID: ("⠒⠒⠒", "---"), _DASHED: ("⠒ ⠒", "- -"), _DOTTED: ("⠂⠐ ", "' '")}
_BAND_COUNT = 12
_SMALL_MARKER_THRESHOLD = 60  # a series with more points uses small markers
_BRAILLE_THRESHOLD = 600  # a series with more points uses braille dots


class StyledSeries(NamedTuple):
    """A series with its normalized positions, style and dash pattern."""

    series: Series
    x: FloatArray
    y: FloatArray
    style: Style
    dash: tuple[int, int]

    @property
    def is_dense(self) -> bool:
        """Whether there are so many points that they are drawn as braille dots."""
        return (
            self.series.kind == "points"
            and self.series.marker == "dot"
            and len(self.x) > _BRAILLE_THRESHOLD
        )

    @property
    def z_order(self) -> int:
        """The drawing order: faint series and dense points below lines, sparse points above."""
        if self.series.is_faint:
            return 0
        if self.series.kind == "points":
            return 2 if len(self.x) > _SMALL_MARKER_THRESHOLD else 5
        return {"segments": 1, "curve": 3, "arrow": 4}[self.series.kind]

    def get_marker(self, is_ascii: bool) -> str:
        """Return the character that marks each point."""
        is_small = self.series.marker == "dot" and len(self.x) > _SMALL_MARKER_THRESHOLD
        marker = _MARKERS["small" if is_small else self.series.marker][is_ascii]
        return marker.translate(_HOLLOW_MARKERS) if self.series.is_hollow else marker

    def format_legend_sample(self, is_ascii: bool) -> str:
        """Return the characters that represent the series in the legend."""
        match self.series.kind:
            case "points":
                return "⠢⠔" if self.is_dense and not is_ascii else self.get_marker(is_ascii)
            case "segments":
                return "|" if is_ascii else "⡇"
            case "arrow":
                return _ARROWHEADS[is_ascii][0]
        return _LEGEND_SAMPLES[self.dash][is_ascii] + _format_branch_digit(self.series)


def _format_branch_digit(series: Series) -> str:
    """Return the digit that ends a branch's curve and identifies it without color, or ""."""
    return str(series.branch % 10) if series.branch and not series.is_faint else ""


def build_styled_series(
    all_series: Sequence[Series], x_scale: AxisScale, y_scale: AxisScale, palette: Palette | None
) -> list[StyledSeries]:
    """Return `all_series` normalized to the scales, with colors and dash patterns assigned."""
    # Secondary curves are dashed, except tangents, which are recognizable as straight lines.
    solid_curves = [
        series
        for series in all_series
        if series.kind == "curve" and not series.is_faint and not series.branch
    ]
    curve_roles = [series.role for series in solid_curves if series.role is not Role.GRADIENT]
    styled_series = []
    for series in all_series:
        is_secondary = (
            series in solid_curves and series.role in curve_roles and series.role != curve_roles[0]
        )
        dash = _DOTTED if series.is_faint else _DASHED if is_secondary else _SOLID
        color = palette.get_colour(series.role, series.branch) if palette else None
        style = _get_series_style(color, series.is_faint)
        styled_series.append(
            StyledSeries(
                series,
                x_scale.normalize(np.ravel(series.x)),
                y_scale.normalize(np.ravel(series.y)),
                style,
                dash,
            )
        )
    return styled_series


@lru_cache(maxsize=256)
def _get_series_style(color: str | None, is_faint: bool) -> Style:
    return Style(color=color, dim=is_faint or None)


def draw_series(canvas: Canvas, styled_series: list[StyledSeries], options: RenderOptions) -> None:
    """Draw `styled_series` on `canvas` in z-order, then the highlighted row."""
    layers = sorted(styled_series, key=lambda styled: styled.z_order)
    for styled in layers:
        _draw_single_series(canvas, styled, options.is_ascii)
    for styled in layers if options.highlighted_row is not None else ():
        if styled.series.rows is not None:
            _highlight_row(canvas, styled, options)


def _get_segment_endpoints(styled: StyledSeries) -> FloatArray:
    step = 1 if styled.series.kind == "curve" else 2
    x, y = styled.x, styled.y
    return np.array([x[:-1:step], y[:-1:step], x[1::step], y[1::step]])


def _draw_single_series(canvas: Canvas, styled: StyledSeries, is_ascii: bool) -> None:
    kind = styled.series.kind
    if kind == "points" and not (styled.is_dense and not is_ascii):
        canvas.draw_markers(styled.x, styled.y, styled.get_marker(is_ascii), styled.style)
    elif kind == "points" or len(styled.x) == 1:
        canvas.draw_dots(styled.x, styled.y, styled.style)
    else:
        endpoints = clip_segments(_get_segment_endpoints(styled))
        canvas.draw_lines(endpoints, styled.style, styled.dash)
        if kind == "arrow":
            for x0, y0, x1, y1 in endpoints.T:
                angle = math.atan2(
                    (y1 - y0) * 2 * canvas.row_count, (x1 - x0) * canvas.column_count
                )
                arrowhead = _ARROWHEADS[is_ascii][round(angle / (math.pi / 4)) % 8]
                canvas.draw_markers(
                    np.array([x1]), np.array([y1]), arrowhead, styled.style + Style(bold=True)
                )
        elif kind == "curve" and (branch_digit := _format_branch_digit(styled.series)):
            canvas.draw_markers(endpoints[2, -1:], endpoints[3, -1:], branch_digit, styled.style)


def _highlight_row(canvas: Canvas, styled: StyledSeries, options: RenderOptions) -> None:
    """Redraw the points or segments of `options.highlighted_row` on top."""
    style = Style(bold=True)
    if options.palette:
        palette = get_opaque_palette(options.palette)
        style += Style(color=palette.get_colour(styled.series.role), bgcolor=palette.highlight)
    row_numbers = np.asarray(styled.series.rows)
    indices = np.flatnonzero(row_numbers == options.highlighted_row)
    if styled.series.kind == "points":
        canvas.draw_markers(
            styled.x[indices], styled.y[indices], _MARKERS["lit"][options.is_ascii], style
        )
    else:
        endpoints = _get_segment_endpoints(styled)
        has_row_per_point = row_numbers.size > endpoints.shape[1]
        canvas.draw_lines(
            clip_segments(endpoints[:, indices // 2 if has_row_per_point else indices]), style
        )


def draw_heatmap(
    canvas: Canvas, heatmap: Heatmap, x_scale: AxisScale, y_scale: AxisScale, options: RenderOptions
) -> None:
    """Draw `heatmap` on `canvas` in discrete bands, whose edges form contour lines."""
    levels = np.asarray(heatmap.level, float)
    if not levels.size:
        return
    uses_half_blocks = options.palette is not None and not options.is_ascii
    levels = _resample_rows(
        levels, y_scale.normalize(heatmap.y), canvas.row_count * (1 + uses_half_blocks)
    )[::-1]
    levels = _resample_rows(levels.T, x_scale.normalize(heatmap.x), canvas.column_count).T
    is_finite = np.isfinite(levels)
    levels = np.clip(np.where(is_finite, levels, 0), 0, 0.999)
    if options.palette:
        bands = ((levels * _BAND_COUNT).astype(np.intp) + 1) * is_finite
        canvas.fill_background(
            bands if uses_half_blocks else bands.repeat(2, axis=0),
            [Style.null(), *build_heatmap_styles(options.palette)],
        )
    else:
        shades = np.array([ord(shade) for shade in _SHADES[options.is_ascii]])
        canvas.characters[:] = shades[(levels * len(shades)).astype(np.intp)]


def draw_regions(
    canvas: Canvas,
    heatmap: Heatmap,
    scales: tuple[AxisScale, AxisScale],
    styled_series: list[StyledSeries],
    options: RenderOptions,
) -> None:
    """Tint each region of `heatmap` on `canvas` if there are colors, and write its name in it."""
    x, y = scales[0].normalize(heatmap.x), scales[1].normalize(heatmap.y)
    if options.palette:
        bands = np.zeros((canvas.row_count, canvas.column_count), np.intp)
        palette, styles = get_opaque_palette(options.palette), [Style.null()]
        for index, level in enumerate(np.asarray(heatmap.level, float)):
            rows = _resample_rows(level, y, canvas.row_count)[::-1]
            bands[_resample_rows(rows.T, x, canvas.column_count).T > 0] = index + 1
            styles.append(Style(bgcolor=compute_region_tint(index, palette)))
        canvas.fill_background(bands.repeat(2, axis=0), styles)
    points = [np.column_stack([styled.x, styled.y]) for styled in styled_series]
    style = Style(
        italic=True, color=get_opaque_palette(options.palette).ink if options.palette else None
    )
    cell_size = 1 / canvas.column_count, 1.5 / canvas.row_count
    for name, label_x, label_y in iter_region_labels(replace(heatmap, x=x, y=y), points, cell_size):
        text = to_ascii(name) if options.is_ascii else name
        characters = [character for character in text if measure_cell_width(character) == 1]
        for index, character in enumerate(characters):
            offset = (index - len(characters) // 2 + 0.5) / canvas.column_count
            column_x = round(label_x * canvas.column_count) / canvas.column_count + offset
            canvas.draw_markers(np.array([column_x]), np.array([label_y]), character, style)


def _resample_rows(levels: FloatArray, positions: FloatArray, cell_count: int) -> FloatArray:
    """Return the rows of `levels`, at `positions`, interpolated at `cell_count` cell centers."""
    order = np.argsort(positions)
    fractional_indices = np.interp(
        (np.arange(cell_count) + 0.5) / cell_count, positions[order], order.astype(float)
    )
    fractional_indices = np.nan_to_num(fractional_indices)
    lower_indices = fractional_indices.astype(np.intp)
    weight = (fractional_indices - lower_indices)[:, None]
    with np.errstate(all="ignore"):
        return (
            levels[lower_indices] * (1 - weight)
            + levels[np.minimum(lower_indices + 1, len(levels) - 1)] * weight
        )


@lru_cache
def build_heatmap_styles(palette: Palette) -> list[Style]:
    """Return the background style of each heatmap band, from low to high."""
    stops = [
        Color.parse(color).get_truecolor() for color in get_opaque_palette(palette).heatmap_colours
    ]
    positions = np.linspace(0, len(stops) - 1.001, _BAND_COUNT).tolist()
    blends = [
        blend_rgb(stops[int(position)], stops[int(position) + 1], position % 1)
        for position in positions
    ]
    if not supports_true_color():  # in 256 colors, only the grays form an even scale
        return [Style(bgcolor=Color.from_rgb(*[sum(blend) // 3] * 3)) for blend in blends]
    return [Style(bgcolor=Color.from_triplet(blend)) for blend in blends]


def build_heatmap_legend(options: RenderOptions) -> list[tuple[str, Style]]:
    """Return the heatmap's color scale as (text, style) pairs, from low to high."""
    if options.palette:
        return [(" ", style) for style in build_heatmap_styles(options.palette)[1::2]]
    return [(_SHADES[options.is_ascii][::2], Style.null())]
