"""Rendering of a Document as terminal text, for the command line and the terminal UI."""

from collections.abc import Iterable, Sequence
from itertools import batched, groupby

from rich.color import ColorSystem
from rich.segment import Segment

from explainer.document import (
    Animation,
    AnswerSpace,
    Block,
    BulletList,
    CodeBlock,
    DefinitionList,
    Document,
    Equations,
    GraphDiagram,
    Heading,
    NetworkDiagram,
    Paragraph,
    Picture,
    Plot,
    TableBlock,
    format_text,
)
from explainer.printing.box_layout import (
    FAINT_STYLE,
    Box,
    TextStyle,
    join_horizontally,
    make_space_box,
    pad_to_width,
    stack_vertically,
    wrap_boxes,
)
from explainer.printing.inline import build_inline_boxes
from explainer.printing.palette import ANSI_PALETTE
from explainer.rendering.terminal.equations import add_equations
from explainer.rendering.terminal.plot import draw_plot
from explainer.rendering.terminal.render_buffer import (
    RenderBuffer,
    RenderOptions,
    supports_true_color,
)
from explainer.rendering.terminal.table import add_table
lazy from explainer.printing.client_wording import reword_code
lazy from explainer.rendering.terminal.diagram import add_graph_diagram
lazy from explainer.rendering.terminal.network import add_network_diagram

MIN_WIDTH = 20
_MAX_PROSE_WIDTH = 100
_SUBHEADING_RULE_WIDTH = 60
_PLOT_WIDTHS = range(48, 81)
_PLOT_HEIGHT = 18
_PLOT_GAP = 3
_HEADING_STYLE = TextStyle(tone="heading")
_TONE_PREFIXES = {"good": "✓ ", "warning": "! "}


def render_text(
    document: Document,
    width: int = 100,
    colour: bool = False,
    ascii: bool = False,
    unfold: bool = False,
) -> str:
    """Return `document` as text, which contains escape sequences only if `colour` is true."""
    options = RenderOptions(ANSI_PALETTE if colour else None, ascii, should_expand_all=unfold)
    buffer = RenderBuffer(max(width, MIN_WIDTH), options)
    if document.title:
        _add_underlined(
            buffer, options.wrap_text(document.title, buffer.width, _HEADING_STYLE), "═"
        )
    if document.subtitle:
        buffer.add_boxes(*options.wrap_text(document.subtitle, buffer.width, FAINT_STYLE))
    _add_blocks(buffer, document.blocks)
    return "".join(
        f"{_to_ansi_text(line) if colour else _to_plain_text(line)}\n" for line in buffer.lines
    )


def render_blocks(
    blocks: Iterable[Block], width: int, options: RenderOptions | None = None
) -> RenderBuffer:
    """Return a buffer with the lines of `blocks` and their hit regions."""
    buffer = RenderBuffer(max(width, MIN_WIDTH), options or RenderOptions())
    _add_blocks(buffer, blocks)
    return buffer


def _to_plain_text(line: list[Segment]) -> str:
    return "".join(segment.text for segment in line).rstrip()


def _to_ansi_text(line: list[Segment]) -> str:
    system = ColorSystem.TRUECOLOR if supports_true_color() else ColorSystem.EIGHT_BIT
    return "".join(
        style.render(text, color_system=system) if style else text for text, style, _ in line
    )


def _add_blocks(buffer: RenderBuffer, blocks: Iterable[Block]) -> None:
    follows_minor_heading = False
    for is_plot_group, group in groupby(enumerate(blocks), lambda pair: isinstance(pair[1], Plot)):
        if is_plot_group:
            _add_plots(buffer, [block for _, block in group if isinstance(block, Plot)])
            follows_minor_heading = False
            continue
        for index, block in group:
            if not (
                follows_minor_heading and isinstance(block, Paragraph | BulletList | DefinitionList)
            ):
                buffer.add_blank_line()
            buffer.block_offsets[index] = len(buffer.lines)
            _add_block(buffer, block, index)
            follows_minor_heading = isinstance(block, Heading) and block.level > 2


def _add_block(buffer: RenderBuffer, block: Block, index: int) -> None:
    options, width = buffer.options, min(buffer.width, _MAX_PROSE_WIDTH)
    match block:
        case Heading(text, 1):
            _add_underlined(buffer, options.wrap_text(text, width, _HEADING_STYLE), "─")
        case Heading(text, 2):
            *lines, last_line = options.wrap_text(text, width, _HEADING_STYLE)
            rule = " ".ljust(min(width, _SUBHEADING_RULE_WIDTH) - last_line.width, "─")
            buffer.add_boxes(
                *lines,
                join_horizontally(
                    [last_line, options.make_printer(FAINT_STYLE).make_text_box(rule)]
                ),
            )
        case Heading(text):
            buffer.add_boxes(*options.wrap_text(text, width, TextStyle(tone="strong")))
        case Paragraph(text, tone):
            text_style = TextStyle(tone=tone)
            prefix = options.make_printer(text_style).make_text_box(_TONE_PREFIXES.get(tone, ""))
            buffer.add_boxes(
                join_horizontally(
                    [
                        prefix,
                        stack_vertically(options.wrap_text(text, width - prefix.width, text_style)),
                    ]
                )
            )
        case BulletList(items, is_numbered):
            labels = [f"{number}." if is_numbered else "•" for number in range(1, len(items) + 1)]
            _add_definition_list(
                buffer, DefinitionList(tuple(zip(labels, items, strict=True))), FAINT_STYLE, gap=1
            )
        case DefinitionList():
            _add_definition_list(buffer, block, TextStyle(tone="strong"), gap=2)
        case CodeBlock(text) if options.is_remote and (sentence := reword_code(text)):
            buffer.add_boxes(*options.wrap_text(sentence, width))
        case CodeBlock(text):
            for line in text.expandtabs(4).splitlines():
                boxes = build_inline_boxes(line, options.make_printer(TextStyle(tone="code")))
                buffer.add_boxes(
                    *wrap_boxes([make_space_box(2), *boxes], buffer.width, hanging_indent=6)
                )
        case Equations():
            add_equations(buffer, block.lines, (index,), [])
        case TableBlock():
            add_table(buffer, block)
        case GraphDiagram():
            add_graph_diagram(buffer, block)
        case NetworkDiagram():
            add_network_diagram(buffer, block)
        case Animation(frames) if frames and (diagram := frames[-1].diagram):
            add_graph_diagram(buffer, diagram)
        case Animation(frames) if frames:
            buffer.add_boxes(*options.wrap_text(frames[-1].caption, width, FAINT_STYLE))
            _add_plots(buffer, frames[-1].plots)
        case Picture(caption):
            text = format_text("Picture: {caption}", caption=caption)
            buffer.add_boxes(*options.wrap_text(text, width, FAINT_STYLE))
        case AnswerSpace():
            buffer.lines += [[] for _ in range(block.line_count)]


def _add_underlined(buffer: RenderBuffer, lines: list[Box], rule: str) -> None:
    buffer.add_boxes(
        *lines,
        buffer.options.make_printer(FAINT_STYLE).make_text_box(
            rule * max(line.width for line in lines)
        ),
    )


def _add_definition_list(
    buffer: RenderBuffer, definitions: DefinitionList, text_style: TextStyle, gap: int
) -> None:
    """Add each definition beside its label, or below a label that is too wide."""
    width = min(buffer.width, _MAX_PROSE_WIDTH)
    labels = [
        stack_vertically(buffer.options.wrap_text(label, width, text_style))
        for label, _ in definitions.rows
    ]
    indent = gap + max((label.width for label in labels if label.width <= width // 3), default=0)
    for label, (_, text) in zip(labels, definitions.rows, strict=True):
        if label.width + gap > indent:
            buffer.add_boxes(label)
            label = make_space_box(0)
        buffer.add_boxes(
            join_horizontally(
                [
                    pad_to_width(label, indent),
                    stack_vertically(buffer.options.wrap_text(text, width - indent)),
                ]
            )
        )


def _add_plots(buffer: RenderBuffer, plots: Sequence[Plot]) -> None:
    """Add `plots`, two per row if the width allows."""
    half_width = (buffer.width - _PLOT_GAP) // 2
    plots_per_row = 2 if half_width >= _PLOT_WIDTHS[0] and len(plots) > 1 else 1
    width = min(half_width if plots_per_row == 2 else buffer.width, _PLOT_WIDTHS[-1])
    gap = Segment(" " * _PLOT_GAP)
    for row_plots in batched(plots, plots_per_row, strict=False):
        buffer.add_blank_line()
        rendered_plots = [
            draw_plot(plot, width, _PLOT_HEIGHT, buffer.options) for plot in row_plots
        ]
        for lines in zip(*(rendered_plot.lines for rendered_plot in rendered_plots), strict=True):
            buffer.lines.append([segment for line in lines for segment in (gap, *line)][1:])
