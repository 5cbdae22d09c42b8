"""Rendering of blocks as HTML that survives a sanitizer, for an LMS or an untrusted notebook.

It has no MathML, SVG, script or stylesheet: formulas are LaTeX for the host's MathJax, figures are
PNG images, and styles are inline.
"""

import html
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sympy import Expr

from explainer import document as doc
from explainer.document import Block, Detail, EquationLine, Inline, Span, Text
from explainer.printing.mathml import escape_html
from explainer.printing.number_format import format_literal
from explainer.rendering.image_files import to_data_url
from explainer.rendering.markdown import MATHJAX_PRINTER
from explainer.rendering.page_layout import Gallery, flatten_substeps, group_plots, typeset_sides
from explainer.symbolic.expressions import Blank, NumberLiteral
lazy from explainer.rendering.png import render_png

# MathJax finds no delimiter across elements. Braces and @ start placeholders in Moodle.
_ESCAPES = str.maketrans(
    {character: f"<span>&#{ord(character)};</span>" for character in "$\\`"}
    | {character: f"&#{ord(character)};" for character in "{}@"}
)
_SPAN_TAGS = {"strong": "strong", "emphasis": "em", "faint": "small", "code": "code"}
_CELL_STYLE = "border: 1px solid #999999; padding: 4px 10px; text-align: right"


def escape_text(text: str) -> str:
    """Return `text` as HTML in which neither MathJax nor an LMS finds markup."""
    return escape_html(text).translate(_ESCAPES)


def _delimit_math(source: str) -> str:
    return rf"\({html.escape(source, quote=False)}\)"


@lru_cache(maxsize=4096)  # the variants of a quiz repeat their formulas
def _render_formula(formula: Expr) -> str:
    return _delimit_math(MATHJAX_PRINTER.to_source(formula))


def _render_inline(inline: Inline) -> str:
    match inline:
        case str():
            return escape_text(inline)
        case Span(text, style):
            return f"<{_SPAN_TAGS[style]}>{escape_text(text)}</{_SPAN_TAGS[style]}>"
        case Blank():
            return "?"
        case NumberLiteral() if not set(inline.text) & set("e/"):
            return format_literal(inline)
    return _render_formula(inline)


def render_text(text: Text) -> str:
    """Return `text` as inline HTML."""
    return "".join(map(_render_inline, text))


@lru_cache(maxsize=1024)
def _render_line(line: EquationLine, depth: int) -> str:
    """Return `line` with a formula for each side, so that a narrow screen wraps between them."""
    sides = [
        f"{{}}{MATHJAX_PRINTER.merge_boxes(boxes).source}"
        for boxes in typeset_sides(line, MATHJAX_PRINTER)
    ]
    if line.left is not None:
        sides[:1] = [" ".join([MATHJAX_PRINTER.to_source(line.left), *sides[:1]])]
    content = " ".join(_delimit_math(rf"\displaystyle {side}") for side in sides)
    if line.explanation:
        content += f" \u2003<small>{render_text(line.explanation)}</small>"
    indent = 20 * (1 + depth + (line.left is None))
    return f'<p style="margin-left: {indent}px; text-align: left">{content}</p>'


def _render_table(table: doc.TableBlock) -> str:
    def render_row(tag: str, cells: Iterable[str]) -> str:
        return (
            f"<tr>{''.join(f'<{tag} style="{_CELL_STYLE}">{cell}</{tag}>' for cell in cells)}</tr>"
        )

    rows = (
        render_row("td", map(_render_inline, row.cells) if row else "⋮" * len(table.header))
        for row in (*table.rows, *table.totals)
    )
    caption = f"<p>{render_text(table.caption)}</p>" if table.caption else ""
    return (
        f'{caption}<table style="border-collapse: collapse; margin-bottom: 12px">'
        f"<thead>{render_row('th', map(render_text, table.header))}</thead>"
        f"<tbody>{''.join(rows)}</tbody></table>"
    )


@dataclass(frozen=True)
class PortableRenderer:
    """Renders blocks. `store_image` stores a PNG and returns its URL."""

    detail: Detail = "normal"
    store_image: Callable[[bytes], str] = lambda image: to_data_url(image, "png")

    def render_blocks(self, blocks: Sequence[Block]) -> str:
        """Return `blocks` as HTML, without answer spaces and page breaks."""
        return "".join([*self._iter_elements(block) for block in group_plots(blocks)])

    def _iter_elements(self, block: Block | Gallery) -> Iterator[str]:
        match block:
            case doc.Heading(text, level):
                yield f"<h{level + 1}>{render_text(text)}</h{level + 1}>"
            case doc.Paragraph(text):
                yield f"<p>{render_text(text)}</p>"
            case doc.BulletList(items, is_numbered):
                tag = "ol" if is_numbered else "ul"
                yield f"<{tag}>{''.join(f'<li>{render_text(item)}</li>' for item in items)}</{tag}>"
            case doc.DefinitionList(rows):
                for term, definition in rows:
                    yield f"<p>{render_text((Span(term, 'strong'), '\u2003', *definition))}</p>"
            case doc.CodeBlock(text):
                yield f"<pre>{'\n'.join(map(escape_text, text.expandtabs().split('\n')))}</pre>"
            case doc.Equations(lines):
                for depth, line_group in flatten_substeps(lines, self.detail):
                    yield from (_render_line(line, depth) for line in line_group)
            case doc.TableBlock():
                yield _render_table(block)
            case Gallery(plots, caption):
                yield f"<p>{' '.join(map(self._render_figure, plots))}</p>"
                yield f"<p>{render_text(caption)}</p>" if caption else ""
            case doc.GraphDiagram() | doc.NetworkDiagram():
                yield f"<p>{self._render_figure(block)}</p>"

    def _render_figure(self, figure: doc.Plot | doc.GraphDiagram | doc.NetworkDiagram) -> str:
        image, width = render_png(figure)
        alt_text = escape_html(figure.title).replace("{", "&#123;")
        return (
            f'<img src="{self.store_image(image)}" alt="{alt_text}" width="{width}" '
            'style="max-width: 100%">'
        )
