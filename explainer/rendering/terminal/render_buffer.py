"""The target of terminal rendering: lines of rich segments and their selectable regions."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from rich.segment import Segment
from rich.style import Style

from explainer.document import Inline, Role, Text
from explainer.printing.box_layout import PLAIN_STYLE, Box, Row, TextStyle, wrap_boxes
from explainer.printing.characters import measure_cell_width
from explainer.printing.inline import build_inline_boxes
from explainer.printing.palette import ANSI_PALETTE, DARK_PALETTE, Palette
from explainer.printing.terminal import TerminalPrinter
lazy from explainer.printing.client_wording import reword_text

# Identifies an equation line: its block index, its line index, then an index per substep level.
LinePath = tuple[int, ...]

_TONE_ATTRIBUTES = {"strong": "bold", "heading": "bold", "emphasis": "italic", "code": "bold"}


@dataclass(frozen=True)
class RenderOptions:
    """Display settings, and the state that the user has expanded or highlighted."""

    palette: Palette | None = None  # None uses only bold, dim and reverse
    is_ascii: bool = False
    is_flat: bool = False  # prints every formula on one row
    should_expand_all: bool = False  # shows all substeps
    expanded_paths: Collection[LinePath] | None = None  # if set, adds ▸ or ▾ fold markers
    highlighted_quantity: str = ""
    highlighted_row: int | None = None  # a data row number, for tables and plots
    is_remote: bool = False  # rewords command-line advice, for a client in a browser

    def make_printer(
        self, text_style: TextStyle = PLAIN_STYLE, show_row_indices: bool = True
    ) -> TerminalPrinter:
        """Return a printer for single-row, inline formulas."""
        return TerminalPrinter(
            is_inline=True,
            show_row_index=show_row_indices,
            is_ascii=self.is_ascii,
            style=text_style,
        )

    def wrap_text(
        self, text: Text | Inline, width: int, text_style: TextStyle = PLAIN_STYLE
    ) -> list[Box]:
        """Return `text` wrapped into lines of at most `width` cells."""
        text = reword_text(text) if self.is_remote else text
        return wrap_boxes(build_inline_boxes(text, self.make_printer(text_style)), width)


class HitRegion(NamedTuple):
    """The cells of a quantity, table row or equation line ("fold" if it has substeps)."""

    kind: Literal["quantity", "row", "line", "fold"]
    key: str | int | LinePath
    x: int
    y: int
    width: int
    height: int = 1


@dataclass
class RenderBuffer:
    """Rendered lines of at most `width` cells, with their hit regions."""

    width: int
    options: RenderOptions
    lines: list[list[Segment]] = field(default_factory=list)
    hit_regions: list[HitRegion] = field(default_factory=list)
    block_offsets: dict[int, int] = field(default_factory=dict)  # first line of each block
    wrap_offsets: list[int] = field(default_factory=list)  # where a line of matrices continues

    def add_boxes(self, *boxes: Box) -> None:
        """Append the rows of `boxes`."""
        for box in boxes:
            self.add_rows(box.rows)

    def add_rows(self, rows: Iterable[Row]) -> None:
        """Append `rows`, recording a hit region for each quantity in them."""
        for row in rows:
            self.lines.append(self._render_row(row))

    def add_blank_line(self) -> None:
        """Append a blank line, unless the buffer is empty or already ends with one."""
        if self.lines and self.lines[-1]:
            self.lines.append([])

    def find_hit_region(self, x: int, y: int) -> HitRegion | None:
        """Return the narrowest region that contains the cell (`x`, `y`), or None."""
        regions = (
            region
            for region in self.hit_regions
            if 0 <= x - region.x < region.width and 0 <= y - region.y < region.height
        )
        return min(regions, key=lambda region: region.width, default=None)

    def _render_row(self, row: Row) -> list[Segment]:
        segments = []
        x = 0
        for text, text_style in _merge_runs(row):
            width = measure_cell_width(text)
            is_highlighted = False
            if text_style.quantity:
                self.hit_regions.append(
                    HitRegion("quantity", text_style.quantity, x, len(self.lines), width)
                )
                is_highlighted = text_style.quantity == self.options.highlighted_quantity
            style = get_rich_style(
                text_style.role,
                text_style.tone,
                text_style.is_highlighted,
                self.options.palette,
                is_highlighted,
            )
            segments.append(Segment(text, style))
            x += width
        return segments


def _merge_runs(row: Row) -> Row:
    """Return `row` with adjacent runs of equal style merged and trailing spaces removed."""
    runs: Row = []
    for text, text_style in row:
        if runs and runs[-1][1] == text_style:
            runs[-1] = (runs[-1][0] + text, text_style)
        elif text:
            runs.append((text, text_style))
    while runs and not runs[-1][1].is_highlighted and runs[-1][0].endswith(" "):
        text, text_style = runs.pop()
        if text := text.rstrip(" "):
            runs.append((text, text_style))
    return runs


def supports_true_color() -> bool:
    """Return whether COLORTERM declares support for 24-bit color."""
    return os.environ.get("COLORTERM", "").lower() in ("truecolor", "24bit")


def get_opaque_palette(palette: Palette) -> Palette:
    """Return the palette for cells with an explicit background, where ANSI colors may clash."""
    return DARK_PALETTE if palette is ANSI_PALETTE else palette


@lru_cache(maxsize=1024)
def get_rich_style(
    role: Role, tone: str, is_marked: bool, palette: Palette | None, is_highlighted: bool = False
) -> Style:
    """Return the rich style for `role` and `tone`; it has no colors if `palette` is None."""
    attributes = [_TONE_ATTRIBUTES.get(tone, ""), "bold reverse" * is_highlighted]
    if palette is None:
        attributes += ["dim" * (tone in ("faint", "note")), "bold underline" * is_marked]
        return Style.parse(" ".join(attributes).strip())
    if is_marked:
        palette = get_opaque_palette(palette)
        attributes += [palette.ink, f"bold on {palette.highlight}"]
    tone_colors = {
        "faint": palette.faint,
        "note": palette.faint,
        "heading": palette.accent,
        "good": palette.good,
        "warning": palette.warning,
    }
    attributes.append(palette.role_colours.get(role) or tone_colors.get(tone, ""))
    return Style.parse(" ".join(attributes).strip())
