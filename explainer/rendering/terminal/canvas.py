"""The plot area of a terminal plot: braille dots and markers on a grid of cells.

Positions range from 0 to 1, with y upward. Cell and dot indices start at the top left.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from rich.segment import Segment
from rich.style import Style

from explainer.array_types import FloatArray, IntArray
from explainer.rendering.clipping import is_inside_plot

_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])  # braille, by row
_DEDUPLICATION_THRESHOLD = 2000


def _approximate_in_ascii(bits: int) -> str:
    """Return the ASCII character that best approximates the braille pattern `bits`."""
    dots = [(row, side) for row in range(4) for side in range(2) if bits & _DOT_BITS[row, side]]
    if not dots:
        return " "
    (top, top_side), (bottom, bottom_side) = dots[0], dots[-1]
    if bottom - top < 2:
        return "''---._"[top + bottom]
    return "|" if top_side == bottom_side or len(dots) > 4 else "/" if top_side else "\\"


_BRAILLE_GLYPHS = np.arange(0x2800, 0x2900)
_ASCII_GLYPHS = np.array([ord(_approximate_in_ascii(bits)) for bits in range(256)])
BRAILLE_TO_ASCII = dict(zip(_BRAILLE_GLYPHS.tolist(), _ASCII_GLYPHS.tolist(), strict=True))


class Canvas:
    """A grid of styled cells. Each drawing operation overwrites the cells that it touches."""

    def __init__(self, column_count: int, row_count: int, is_ascii: bool) -> None:
        self.column_count, self.row_count = column_count, row_count
        self._glyphs = _ASCII_GLYPHS if is_ascii else _BRAILLE_GLYPHS
        self.characters = np.full((row_count, column_count), ord(" "), "<u4")
        self._style_indices = np.zeros((row_count, column_count), np.intp)
        self._styles = [Style.null()]
        self._bands = np.zeros((row_count, column_count), np.intp)
        self._backgrounds = [Style.null()]

    def to_cells(self, x: FloatArray, y: FloatArray) -> tuple[IntArray, IntArray]:
        """Return the column and row indices of the positions (`x`, `y`) inside the plot."""
        dot_x, dot_y = self._to_dots(x, y)
        return dot_x // 2, dot_y // 4

    def fill_background(self, bands: IntArray, backgrounds: list[Style]) -> None:
        """Color each half cell with the style in `backgrounds` that `bands` indexes."""
        upper_bands, self._bands, self._backgrounds = bands[::2], bands[1::2], backgrounds
        is_split = (upper_bands != self._bands) & (upper_bands > 0)
        self.characters[is_split] = ord("▀")
        self._style_indices[is_split] = upper_bands[is_split] + len(self._styles)
        self._styles += map(_to_foreground_style, backgrounds)

    def draw_markers(self, x: FloatArray, y: FloatArray, character: str, style: Style) -> None:
        """Draw `character` at each position (`x`, `y`) inside the plot."""
        is_visible = is_inside_plot(x, y)
        columns, rows = self.to_cells(x[is_visible], y[is_visible])
        self.characters[rows, columns] = ord(character)
        self._style_indices[rows, columns] = self._register_style(style)

    def draw_dots(self, x: FloatArray, y: FloatArray, style: Style) -> None:
        """Draw a braille dot at each position (`x`, `y`) inside the plot."""
        is_visible = is_inside_plot(x, y)
        self._set_dots(*self._to_dots(x[is_visible], y[is_visible]), style)

    def draw_lines(
        self, endpoints: FloatArray, style: Style, dash: tuple[int, int] = (1, 1)
    ) -> None:
        """Draw clipped `endpoints`, with rows x0, y0, x1, y1. `dash` is (dots drawn, period)."""
        dots = np.array(
            [*self._to_dots(endpoints[0], endpoints[1]), *self._to_dots(endpoints[2], endpoints[3])]
        )
        if dots.shape[1] > _DEDUPLICATION_THRESHOLD:
            shape = (2 * self.column_count, 4 * self.row_count) * 2
            dots = np.array(np.unravel_index(np.unique(np.ravel_multi_index(dots, shape)), shape))
        x0, y0, x1, y1 = dots
        lengths = abs(dots[2:] - dots[:2]).max(axis=0, initial=1)
        segment_indices = np.repeat(np.arange(len(lengths)), lengths + 1)
        starts = np.cumsum(lengths + 1) - (lengths + 1)
        fractions = (np.arange(len(segment_indices)) - starts[segment_indices]) / lengths[
            segment_indices
        ]
        dot_x = np.rint(x0[segment_indices] + fractions * (x1 - x0)[segment_indices]).astype(
            np.intp
        )
        dot_y = np.rint(y0[segment_indices] + fractions * (y1 - y0)[segment_indices]).astype(
            np.intp
        )
        if dash != (1, 1):
            is_steep = abs(y1 - y0) > abs(x1 - x0)
            is_visible = np.where(is_steep[segment_indices], dot_y, dot_x) % dash[1] < dash[0]
            dot_x, dot_y = dot_x[is_visible], dot_y[is_visible]
        self._set_dots(dot_x, dot_y, style)

    def to_segments(self) -> list[list[Segment]]:
        """Return the segments of each row, with adjacent cells of equal style merged."""
        background_count = len(self._backgrounds)
        keys = (self._style_indices * background_count + self._bands).ravel()
        is_run_start = np.ones(len(keys), bool)
        is_run_start[1:] = keys[1:] != keys[:-1]
        is_run_start[:: self.column_count] = True
        run_starts = np.flatnonzero(is_run_start)
        run_keys = keys[run_starts].tolist()
        styles = {
            key: self._backgrounds[key % background_count] + self._styles[key // background_count]
            for key in set(run_keys)
        }
        text = self.characters.tobytes().decode("utf-32-le")
        rows: list[list[Segment]] = [[] for _ in range(self.row_count)]
        for (start, end), key in zip(
            pairwise([*run_starts.tolist(), len(keys)]), run_keys, strict=True
        ):
            rows[start // self.column_count].append(Segment(text[start:end], styles[key]))
        return rows

    def _to_dots(self, x: FloatArray, y: FloatArray) -> tuple[IntArray, IntArray]:
        max_x, max_y = 2 * self.column_count - 1, 4 * self.row_count - 1
        return np.rint(x * max_x).astype(np.intp), np.rint((1 - y) * max_y).astype(np.intp)

    def _register_style(self, style: Style) -> int:
        self._styles.append(style)
        return len(self._styles) - 1

    def _set_dots(self, dot_x: IntArray, dot_y: IntArray, style: Style) -> None:
        bits = np.zeros((self.row_count, self.column_count), np.intp)
        np.bitwise_or.at(bits, (dot_y // 4, dot_x // 2), _DOT_BITS[dot_y % 4, dot_x % 2])
        has_dots = bits > 0
        self.characters[has_dots] = self._glyphs[bits[has_dots]]
        self._style_indices[has_dots] = self._register_style(style)


@lru_cache(maxsize=64)
def _to_foreground_style(background: Style) -> Style:
    return Style(color=background.bgcolor)
