"""Rendering of a Document as a self-contained HTML file, or as a fragment for a notebook."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from explainer import document as doc
from explainer.document import Block, Document, EquationLine, Inline, Span, Text
from explainer.interactive_document import InteractiveFigure, Slider
from explainer.printing.inline import format_inline, insert_nonbreaking_spaces
from explainer.printing.markup_boxes import COLOURED_ROLES, BoxList, compute_total_width
from explainer.printing.mathml import MATHML, escape_html
from explainer.printing.palette import LIGHT_PALETTE, Palette
from explainer.printing.printer import MarkupPrinter
from explainer.rendering.image_files import to_data_url
from explainer.rendering.options import PrintOptions
from explainer.rendering.page_layout import (
    ColumnLayout,
    Gallery,
    get_document_name,
    group_plots,
    has_blank_cells,
    is_equation_system,
    split_table,
    typeset_sides,
)
from explainer.symbolic.expressions import Blank
lazy from explainer.rendering.html_diagram import render_diagram_frames
lazy from explainer.rendering.html_plot import render_plot_frames

_WIDTH = 46.0  # ems; the maximum on screen, and the width in print
# Formulas are split into boxes that fit a phone; the browser wraps between them.
_PRINTER = MarkupPrinter(MATHML, max_width=15, max_overflow=14)
_FOLD_PRINTER = MarkupPrinter(
    MATHML, max_width=12, max_overflow=14
)  # substeps are narrower by _FOLD_INDENT
_MAX_MOBILE_LEFT_WIDTH = 3.2  # ems; on a phone, a wider left side goes above its line
_MAX_LEFT_WIDTH = 8  # ems; a wider left side goes above its line on every screen
_FOLD_INDENT = 3  # ems
_MIN_EXPLANATION_WIDTH = 17  # ems; with less space, the explanation goes below its line
_SPAN_TAGS = {"strong": "strong", "emphasis": "em", "faint": "small"}
PAGE_TEMPLATE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>body {{ margin: 0 }} @page {{ size: {paper}; margin: 16mm }}</style>
</head>
<body>
{body}
</body>
</html>
"""


def render_document(document: Document, options: PrintOptions) -> bytes:
    """Return `document` as UTF-8 HTML: a page, or a fragment if `options.fragment`."""
    renderer = HtmlRenderer(options)
    elements = [f"<h1>{escape_html(document.title)}</h1>"] if document.title else []
    if document.subtitle:
        elements.append(f'<p class="ex-subtitle">{render_text(document.subtitle)}</p>')
    elements.append(renderer.render_blocks(document.blocks))
    if any(isinstance(block, doc.Animation) for block in document):
        elements.append(f"<script>\n{read_template('slider.js')}</script>")
    body = "\n".join(
        # The ignore classes stop a notebook's MathJax from parsing dollar signs.
        [
            '<article class="explainer tex2jax_ignore mathjax_ignore">',
            render_stylesheet(),
            *elements,
            "</article>",
        ]
    )
    if not options.fragment:
        body = PAGE_TEMPLATE.format(
            title=escape_html(get_document_name(document)), paper=options.paper, body=body
        )
    return body.encode()


def read_template(name: str) -> str:
    """Return the text of the stylesheet or script `name`."""
    return files(__package__).joinpath(f"templates/{name}").read_text("utf-8")


def format_color_variables(palette: Palette) -> str:
    """Return the CSS declarations of the colors of `palette`."""
    names = ("ink", "paper", "faint", "accent", "good", "warning", "highlight")
    colors = {name: getattr(palette, name) for name in names}
    colors |= {role.value: color for role, color in palette.role_colours.items()}
    colors |= {f"branch-{index}": color for index, color in enumerate(palette.branch_colours)}
    return " ".join(f"--{name}: {color};" for name, color in colors.items())


def render_stylesheet() -> str:
    """Return the style element that all blocks need."""
    role_rules = [
        f".explainer .ex-{role.value} {{ color: var(--{role.value}) }}" for role in COLOURED_ROLES
    ]
    return "\n".join(
        [
            "<style>",
            f".explainer {{ {format_color_variables(LIGHT_PALETTE)} }}",
            *role_rules,
            f"{read_template('notes.css')}</style>",
        ]
    )


def _render_math(run: BoxList, is_display: bool = False) -> str:
    opening_tag = '<math displaystyle="true">' if is_display else "<math>"
    return "<wbr>".join(f"{opening_tag}{box.source}</math>" for box in run)


def _render_inline(inline: Inline) -> str:
    if isinstance(inline, str):
        return escape_html(insert_nonbreaking_spaces(inline))
    if isinstance(inline, Span) and inline.style == "code":  # prevents a break inside --rate
        return " ".join(f"<code>{escape_html(word)}</code>" for word in inline.text.split(" "))
    if isinstance(inline, Span):
        return (
            f"<{_SPAN_TAGS[inline.style]}>{escape_html(inline.text)}</{_SPAN_TAGS[inline.style]}>"
        )
    run = _PRINTER.build_boxes(inline)
    return _render_math(
        [_PRINTER.merge_boxes(run)] if compute_total_width(run) <= _PRINTER.max_width else run
    )


def render_text(text: Text) -> str:
    """Return `text` as inline HTML, with formulas in MathML."""
    return "".join(map(_render_inline, text))


@dataclass(frozen=True)
class HtmlRenderer:
    """Renders blocks as HTML elements."""

    options: PrintOptions

    def render_blocks(self, blocks: Sequence[Block]) -> str:
        """Return the HTML of `blocks`."""
        groups = group_plots(blocks, keep_animations=True)
        return "\n".join([*self._iter_elements(block) for block in groups])

    def _iter_elements(self, block: Block | Gallery) -> Iterator[str]:
        match block:
            case doc.Heading(text, level):
                yield f"<h{level + 1}>{render_text(text)}</h{level + 1}>"
            case doc.Paragraph(text, tone):
                yield f'<p class="ex-{tone}">{render_text(text)}</p>'
            case doc.BulletList(items, is_numbered):
                tag = "ol" if is_numbered else "ul"
                list_items = "".join(f"<li>{render_text(item)}</li>" for item in items)
                yield f"<{tag}>{list_items}</{tag}>"
            case doc.DefinitionList(rows):
                definitions = "".join(
                    f"<dt>{escape_html(term)}</dt><dd>{render_text(definition)}</dd>"
                    for term, definition in rows
                )
                yield f"<dl>{definitions}</dl>"
            case doc.CodeBlock(text):
                yield (
                    "<pre>" + "\n".join(map(escape_html, text.expandtabs().split("\n"))) + "</pre>"
                )
            case doc.Equations(lines):
                yield self._render_equations(lines)
            case doc.TableBlock():
                yield from (
                    _render_table(*table_split)
                    for table_split in split_table(block, _PRINTER, _WIDTH)
                )
            case Gallery(plots, caption):
                images = "".join(render_plot_frames({0: plot}) for plot in plots)
                caption_element = (
                    f"<figcaption>{render_text(caption)}</figcaption>" if caption else ""
                )
                yield f'<figure><div class="ex-plots">{images}</div>{caption_element}</figure>'
            case doc.Animation(frames):
                yield self.render_figure(InteractiveFigure(tuple(frames), len(frames) - 1))
            case doc.GraphDiagram() | doc.NetworkDiagram():
                yield render_diagram_frames({0: block})
            case doc.Picture(caption, content, width):
                yield (
                    f'<figure class="ex-picture"><img width="{width}" '
                    f'alt="{escape_html(format_inline(caption))}" '
                    f'src="{to_data_url(content, block.image_format)}">'
                    f"<figcaption>{render_text(caption)}</figcaption></figure>"
                )
            case doc.AnswerSpace(line_count):
                yield '<div class="ex-room"></div>' * line_count
            case doc.PageBreak():
                yield '<hr class="ex-page">'

    def _render_equations(self, lines: Sequence[EquationLine], width: float = _WIDTH) -> str:
        """Return `lines` as a grid of left sides, right sides and reasons, `width` ems wide."""
        rows = []
        printer = _PRINTER if width == _WIDTH else _FOLD_PRINTER
        left_sides = [[] if line.left is None else printer.build_boxes(line.left) for line in lines]
        max_left_width = width if is_equation_system(lines) else _MAX_LEFT_WIDTH
        left_column_width = max(
            (
                left_width
                for left_width in map(compute_total_width, left_sides)
                if left_width <= max_left_width
            ),
            default=0,
        )
        for line, left in zip(lines, left_sides, strict=True):
            css_class = "ex-left" + " ex-long" * (
                compute_total_width(left) > _MAX_MOBILE_LEFT_WIDTH
            )
            css_class += " ex-above" * (compute_total_width(left) > max_left_width)
            runs = typeset_sides(line, printer)
            right = "".join(f"<span>{_render_math(run, True)}</span>" for run in runs)
            wide_class = " ex-wide" * (
                left_column_width + sum(map(compute_total_width, runs))
                > width - _MIN_EXPLANATION_WIDTH
            )
            rows.append(f'<div class="{css_class}">{_render_math(left, True)}</div>')
            rows.append(f'<div class="ex-right{wide_class}">{right}</div>')
            if line.explanation:
                rows.append(f'<div class="ex-why">{render_text(line.explanation)}</div>')
            if line.substeps:
                open_attribute = " open" if self.options.detail == "full" else ""
                substeps_html = self._render_equations(line.substeps, width - _FOLD_INDENT)
                rows.append(
                    f"<details{open_attribute}><summary>In smaller steps</summary>"
                    f"{substeps_html}</details>"
                )
        css_class = (
            "ex-lines ex-reasoned" if any(line.explanation for line in lines) else "ex-lines"
        )
        return f'<div class="{css_class}">\n' + "\n".join(rows) + "\n</div>"

    def render_figure(self, figure: InteractiveFigure) -> str:
        """Return `figure` with its controls. `data-frame` lists the frames that show an element."""
        frames = dict(enumerate(figure.frames))
        diagrams = {index: frame.diagram for index, frame in frames.items() if frame.diagram}
        layers = [f"<div>{render_diagram_frames(diagrams)}</div>"] if diagrams else []
        for plot_index in range(max(len(frame.plots) for frame in figure.frames)):
            plots = {
                index: frame.plots[plot_index]
                for index, frame in frames.items()
                if plot_index < len(frame.plots)
            }
            layers.append(render_plot_frames(plots, len(frames)))
        captions = "".join(
            f'<span data-frame="{index}">{render_text(frame.caption)}</span>'
            for index, frame in frames.items()
        )
        frame_blocks = "".join(
            f'<div data-frame="{index}">{self.render_blocks(blocks)}</div>'
            for index, blocks in enumerate(figure.frame_blocks)
        )
        css_class = "ex-film" + " ex-tall" * (len(layers) > 1 or bool(diagrams))
        figure_html = (
            f'<figure class="{css_class}"><div class="ex-plots">{"".join(layers)}</div>'
            f'<div class="ex-panel"><figcaption>{captions}</figcaption>{_render_controls(figure)}'
            f"</div>{frame_blocks}</figure>"
        )
        initial_frame_pattern = rf'(<\w+) (data-frame="(?:[\d ]* )?{figure.initial_index}[ "])'
        return re.sub(initial_frame_pattern, r"\1 data-current \2", figure_html)


def _render_controls(figure: InteractiveFigure) -> str:
    if figure.sliders:
        shape = [len(slider.values) for slider in figure.sliders]
        indices = map(int, np.unravel_index(figure.initial_index, shape))
        return "".join(map(_render_slider, figure.sliders, indices, strict=True))
    return (
        '<div class="ex-controls" hidden><button type="button" class="ex-play">Play</button>'
        f"{_render_range('Step', len(figure.frames), figure.initial_index, 'Previous', 'Next')}"
        "</div>"
    )


def _render_slider(slider: Slider, index: int) -> str:
    name = escape_html(format_inline(slider.label))
    return (
        f'<div class="ex-controls" data-values="{escape_html(json.dumps(slider.values))}" hidden>'
        f'<span class="ex-label">{render_text(slider.label)} = <span class="ex-value"></span>'
        f"</span>{_render_range(name, len(slider.values), index, 'Lower', 'Raise')}</div>"
    )


def _render_range(name: str, count: int, index: int, down_label: str, up_label: str) -> str:
    """Return a range input over `count` positions, between buttons that move it by one."""
    return (
        f'<button type="button" data-step="-1" aria-label="{down_label} {name}">‹</button>'
        f'<input type="range" max="{count - 1}" value="{index}" aria-label="{name}" '
        'autocomplete="off">'
        f'<button type="button" data-step="1" aria-label="{up_label} {name}">›</button>'
    )


def _render_cell(inline: Inline) -> str:
    return '<div class="ex-empty"></div>' if isinstance(inline, Blank) else _render_inline(inline)


def _render_table(table: doc.TableBlock, columns: list[ColumnLayout]) -> str:
    def render_cells(tag: str, texts: list[str]) -> str:
        css_classes = (
            " ".join(["ex-words"] * column.is_text + ["ex-wraps"] * column.is_wrapped)
            for column in columns
        )
        opening_tags = (
            f'<{tag} class="{css_class}">' if css_class else f"<{tag}>" for css_class in css_classes
        )
        return "".join(
            f"{opening_tag}{text}</{tag}>"
            for opening_tag, text in zip(opening_tags, texts, strict=True)
        )

    def render_rows(tag: str, rows: Sequence[doc.TableRow | None]) -> str:
        row_elements = [
            ('<tr class="ex-lit">' if row and row.is_highlighted else "<tr>")
            + render_cells(
                "td", list(map(_render_cell, row.cells)) if row else ["⋮"] * len(columns)
            )
            + "</tr>\n"
            for row in rows
        ]
        return f"<{tag}>\n{''.join(row_elements)}</{tag}>" if row_elements else ""

    caption = f'<p class="ex-caption">{render_text(table.caption)}</p>' if table.caption else ""
    head = f"<thead><tr>{render_cells('th', list(map(render_text, table.header)))}</tr></thead>"
    body = render_rows("tbody", table.rows) + render_rows("tbody", table.totals)
    css_class = "ex-table ex-form" if has_blank_cells(table) else "ex-table"
    return f'{caption}<div class="{css_class}"><table>{head}{body}</table></div>'
