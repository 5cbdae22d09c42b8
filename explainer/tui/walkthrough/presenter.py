"""Presenter mode: a fragment centred on the screen, above its result in large digits."""

from collections.abc import Iterable

from rich.segment import Segment

from explainer.document import Role
from explainer.printing.number_format import format_literal
from explainer.rendering.terminal.render_buffer import RenderOptions, get_rich_style
from explainer.symbolic.expressions import Blank
from explainer.tui.walkthrough.equation_pane import (
    EquationPane,
    Lines,
    dim_lines,
    get_result_number,
)
from explainer.tui.walkthrough.sequence import Fragment

_GLYPHS = {
    "0": "### #.# #.# #.# ###",
    "1": ".#. ##. .#. .#. ###",
    "2": "### ..# ### #.. ###",
    "3": "### ..# .## ..# ###",
    "4": "#.# #.# ### ..# ..#",
    "5": "### #.. ### ..# ###",
    "6": "### #.. ### #.# ###",
    "7": "### ..# ..# ..# ..#",
    "8": "### #.# ### #.# ###",
    "9": "### #.# ### ..# ###",
    "−": "... ... ### ... ...",
    "e": "### #.. ##. #.. ###",
    "/": "..# ..# .#. #.. #..",
    "?": "### ..# .## ... .#.",
    ".": ". . . . #",
    ",": ". . . . .",  # blank, as a comma at this resolution would look like a point
}
_HALF_BLOCKS = {"##": "█", "#.": "▀", ".#": "▄", "..": " "}
_GAP_HEIGHT = 2


def render_large_text(text: str, width: int, height: int, ascii_only: bool) -> list[str]:
    """Return `text` in block characters at the largest scale that fits, or [] if none fits."""
    if not text or not _GLYPHS.keys() >= set(text):
        return []
    glyphs = [_GLYPHS[char].split() for char in text]
    bitmap = [".".join(row) for row in zip(*glyphs, strict=True)]
    for scale in (4, 2) if ascii_only else (4, 3, 2, 1):
        rows = ["".join(pixel * scale for pixel in row) for row in bitmap for _ in range(scale)]
        rows.append("." * len(rows[0]))
        if len(rows[0]) <= width and len(rows) // 2 <= height:
            row_pairs = zip(rows[::2], rows[1::2], strict=False)
            lines = [
                "".join(_HALF_BLOCKS[upper + lower] for upper, lower in zip(*row_pair, strict=True))
                for row_pair in row_pairs
            ]
            return [line.replace("█", "#") for line in lines] if ascii_only else lines
    return []


def layout_slide(
    equation_pane: EquationPane,
    preceding_lines: Iterable[Lines],
    fragment: Fragment,
    size: tuple[int, int],
    options: RenderOptions,
) -> EquationPane:
    """Return `equation_pane` centred in `size`, with the result of `fragment` enlarged below.

    As many of `preceding_lines` (nearest first) as fit are added above it, dimmed.
    """
    (width, height), result, line = size, get_result_number(fragment), fragment.current_line
    if len(equation_pane.lines) > height:
        return equation_pane
    is_blank = bool(line and line.sides and isinstance(line.sides[-1], Blank))
    text = format_literal(result) if result is not None else "?" * is_blank
    large_rows = render_large_text(
        text,
        width,
        min(height - len(equation_pane.lines) - _GAP_HEIGHT, height // 3),
        options.is_ascii,
    )
    style = get_rich_style(
        Role.PLAIN if result is None else result.role, "strong", False, options.palette
    )
    result_lines = [[Segment(row.center(width), style)] for row in large_rows]
    lines = equation_pane.lines
    free_height = height - len(lines) - len(result_lines) - _GAP_HEIGHT * bool(result_lines)
    for fragment_lines in preceding_lines:
        if len(fragment_lines) + 1 > free_height:
            break
        lines = [*dim_lines(fragment_lines), [], *lines]
        free_height -= len(fragment_lines) + 1
    x = max(0, width - max(map(Segment.get_line_length, lines), default=0)) // 2
    y = free_height // 2
    top = y + len(lines) - len(equation_pane.lines)
    lines = [[Segment(" " * x), *segments] for segments in lines]
    regions = [
        region._replace(x=region.x + x, y=region.y + top) for region in equation_pane.regions
    ]
    lines = [*[[]] * y, *lines, *[[]] * _GAP_HEIGHT * bool(result_lines), *result_lines]
    return EquationPane(lines, regions, [0], 0, len(lines), range(0))
