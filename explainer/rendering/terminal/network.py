"""A network's units in text, joined by weights in braille dots."""

import numpy as np
from rich.segment import Segment
from rich.style import Style

from explainer.document import NetworkDiagram, NetworkUnit, Role
from explainer.printing.characters import measure_cell_width, sanitize_text, to_ascii
from explainer.rendering.terminal.canvas import Canvas
from explainer.rendering.terminal.render_buffer import RenderBuffer, get_rich_style

_GAP_WIDTHS = range(3, 23)
_MAX_LINE_COUNT = 22
_UNIT_GLYPHS, _ASCII_UNIT_GLYPHS = "○◔◑◕●", ".oO0@"  # by intensity
_STRONG_INTENSITY = 0.5


def add_network_diagram(buffer: RenderBuffer, diagram: NetworkDiagram) -> None:
    """Add `diagram` to `buffer`. Layers that do not fit its width continue below."""
    options, layers = buffer.options, diagram.layers
    max_unit_count = max(map(len, layers))
    pitch = 4 if 4 * max_unit_count - 2 <= _MAX_LINE_COUNT else 3
    line_count = pitch * (max_unit_count - 1) + 2
    unit_lines = [
        [pitch * (max_unit_count - len(layer)) // 2 + pitch * index for index in range(len(layer))]
        for layer in layers
    ]
    columns = [
        _format_column(dict(zip(lines, layer, strict=True)), line_count, options.is_ascii)
        for lines, layer in zip(unit_lines, layers, strict=True)
    ]
    column_width = max(measure_cell_width(column[0]) for column in columns)
    gap_count = min(max((buffer.width - column_width) // (column_width + 8), 1), len(layers) - 1)
    gap_width = (buffer.width - column_width) // gap_count - column_width
    gap_width = min(max(gap_width, _GAP_WIDTHS[0]), _GAP_WIDTHS[-1])
    unit_style = get_rich_style(diagram.role, "strong", False, options.palette)

    def draw_weights(layer: int) -> list[list[Segment]]:
        canvas = Canvas(gap_width, line_count, options.is_ascii)
        for is_strong, role, tone in ((False, Role.PLAIN, "faint"), (True, diagram.role, "strong")):
            for is_negative in (False, True):
                lines = [
                    (unit_lines[layer][weight.source], unit_lines[layer + 1][weight.target])
                    for weight in diagram.weights
                    if weight.layer == layer
                    and (abs(weight.intensity) >= _STRONG_INTENSITY) == is_strong
                    and (weight.intensity < 0) == is_negative
                ]
                if lines:
                    y0, y1 = 1 - (4 * np.transpose(lines) + 2) / (4 * line_count - 1)
                    canvas.draw_lines(
                        np.array([np.zeros_like(y0), y0, np.ones_like(y1), y1]),
                        get_rich_style(role, tone, False, options.palette),
                        (2, 4) if is_negative else (1, 1),
                    )
        return canvas.to_segments()

    for first_layer in range(0, len(layers) - 1, gap_count):
        buffer.add_blank_line()
        lines = [[Segment(text, unit_style)] for text in columns[first_layer]]
        for layer in range(first_layer, min(first_layer + gap_count, len(layers) - 1)):
            for line, wires, text in zip(
                lines, draw_weights(layer), columns[layer + 1], strict=True
            ):
                line += [*wires, Segment(text, unit_style)]
        buffer.lines += [
            Segment.adjust_line_length(line, buffer.width, Style.null(), pad=False)
            for line in lines
        ]


def _format_column(
    units: dict[int, NetworkUnit | None], line_count: int, is_ascii: bool
) -> list[str]:
    """Return the lines of one layer, padded to one width. `units` are keyed by line index."""
    glyphs, texts = _ASCII_UNIT_GLYPHS if is_ascii else _UNIT_GLYPHS, [""] * line_count
    for line, unit in units.items():
        if unit is None:
            texts[line] = " ⋮"
        else:
            glyph = glyphs[round(unit.intensity * (len(glyphs) - 1))]
            texts[line : line + 2] = f" {glyph} {sanitize_text(unit.symbol)}", f" {unit.number}"
    texts = [to_ascii(text) if is_ascii else text for text in texts]
    width = max(map(measure_cell_width, texts)) + 1
    return [text + " " * (width - measure_cell_width(text)) for text in texts]
