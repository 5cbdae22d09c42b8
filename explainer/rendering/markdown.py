"""Rendering of a Document as Markdown whose math displays on both GitHub and Jupyter.

GitHub parses Markdown inside formulas before typesetting them, so formulas avoid its syntax:
backslashes before punctuation, `|`, `*`, `<`, and any `_` that could open an emphasis.
"""

import os
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from explainer import document as doc
from explainer.document import Block, Detail, Document, Inline, Span, Text
from explainer.files import write_atomically
from explainer.printing.characters import sanitize_text
from explainer.printing.inline import format_inline
from explainer.printing.latex import LATEX, is_math_letter
from explainer.printing.number_format import format_literal
from explainer.printing.printer import MarkupPrinter
from explainer.rendering.image_files import ImageFormat, to_data_url, write_image
from explainer.rendering.options import PrintOptions
from explainer.rendering.page_layout import (
    ColumnLayout,
    EquationLayout,
    Gallery,
    flatten_substeps,
    group_plots,
    layout_equations,
    split_table,
)
from explainer.symbolic.expressions import Blank, NumberLiteral, Variable
lazy from explainer.rendering.diagram.scene import build_scenes
lazy from explainer.rendering.svg import render_svg
lazy from explainer.rendering.svg_diagram import render_scenes

_WIDTH = 52.0  # ems
# No escape inside \text works in every renderer, so these use their full-width forms.
_FULL_WIDTH_FORMS = {ord(char): ord(char) + 0xFEE0 for char in "\\{}$&#%^~<>|*`[]"}
_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "`*_|#~"}
    | {"<": "&lt;", ">": "&gt;", "&": "&amp;", "[": "&#91;", "]": "&#93;"}
    # Jupyter detects formulas after Markdown parsing, but not across elements.
    | {"$": "<span>&#36;</span>", "\\": "<span>&#92;</span>"}
)
_LIST_MARKER_PATTERN = re.compile(r"^\s*(\d*)([-+=.)])")


def _render_math_word(text: str) -> str:
    fragments = sanitize_text(text).translate(_FULL_WIDTH_FORMS).split("_")
    return r"\underline{\enspace}".join(rf"\text{{{fragment}}}" for fragment in fragments)


MATHJAX_PRINTER = MarkupPrinter(
    replace(
        LATEX,
        format_word=_render_math_word,
        format_letter=lambda letter: (
            LATEX.format_letter(letter) if is_math_letter(letter) else _render_math_word(letter)
        ),
        symbols={**LATEX.symbols, "<": r"\lt", ">": r"\gt"},
        templates={
            **LATEX.templates,
            "marked": r"\underline{%s}",
            "marked cell": "%s",
            "next row": r" \cr ",
        },
    )
)


def save_document(document: Document, options: PrintOptions, path: Path) -> None:
    """Write `document` to `path` and its images to a sibling directory; GitHub blocks data URLs."""
    image_directory = path.with_name(f"{path.stem}_files")

    def store_image(image: bytes, image_format: ImageFormat) -> str:
        return quote(os.fsencode(write_image(image_directory, image, image_format)))

    write_atomically(path, render_document(document, options, store_image))


def render_document(
    document: Document,
    options: PrintOptions,
    store_image: Callable[[bytes, ImageFormat], str] = to_data_url,
) -> bytes:
    """Return `document` as UTF-8 Markdown. `store_image` stores an image and returns its URL."""
    renderer = _MarkdownRenderer(options.detail, store_image, [])
    sections = [
        document.title and f"# {_escape_text(document.title)}",
        _render_paragraph(document.subtitle),
    ]
    sections += [*renderer.render_block(block) for block in group_plots(document.blocks)]
    sections += [f"[figure-{number}]: {url}" for number, url in enumerate(renderer.image_urls, 1)]
    return ("\n\n".join(filter(None, sections)) + "\n").encode()


def _escape_text(text: str) -> str:
    return sanitize_text(text).translate(_ESCAPES)


def _minimize_braces(source: str) -> str:
    """Return `source` without optional braces; GitHub typesets only about 2,000 per page."""
    source = re.sub(r"\\hat\{([A-Za-z])\}", r"\\hat \1", source)
    source = re.sub(r"(?<![A-Za-z0-9])_\{", " _ {", source)
    return re.sub(r"(\^|_ ?)\{([A-Za-z0-9])\}", r"\1\2", source)


def _make_code_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def _render_span(span: Span) -> str:
    text = sanitize_text(span.text)
    if span.style == "code" and text.strip() and not set(text) & set("`|$"):
        return f"`{text}`"
    if span.style == "faint":
        return _escape_text(text)
    tag, delimiter = {"strong": ("b", "**"), "emphasis": ("i", "*"), "code": ("code", "")}[
        span.style
    ]
    if delimiter and text[:1].isalnum() and text[-1:].isalnum():
        return f"{delimiter}{_escape_text(text)}{delimiter}"
    return f"<{tag}>{_escape_text(text)}</{tag}>"


def _render_inline(inline: Inline) -> str:
    match inline:
        case str():
            return _escape_text(inline)
        case Span():
            return _render_span(inline)
        case Blank():
            return r"\_" * 8
        case NumberLiteral() if not set(inline.text) & set("e/"):
            return format_literal(inline)
        case Variable() if (
            len(inline.style.base) > 1 and not any(inline.style[1:]) and not inline.is_per_row
        ):
            return _escape_text(inline.style.base)
    return f"${_minimize_braces(MATHJAX_PRINTER.to_source(inline))}$"


def _render_text(text: Text) -> str:
    """Return `text` with spaces around its formulas where GitHub needs them to detect `$`."""
    markdown = ""
    for fragment in filter(None, map(_render_inline, text)):
        opens_formula = fragment[0] == "$" and markdown[-1:] not in ("", " ", "(")
        closes_formula = markdown.endswith("$") and unicodedata.category(fragment[0])[0] in "LN"
        markdown += " " * (opens_formula or closes_formula) + fragment
    return markdown


def _render_paragraph(text: Text) -> str:
    """Return `text` with any leading list marker escaped."""
    return _LIST_MARKER_PATTERN.sub(r"\1\\\2", _render_text(text).strip())


def _format_table_rows(rows: list[list[str]], alignments: list[str]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], alignments, *rows[1:]])


@dataclass(frozen=True)
class _MarkdownRenderer:
    detail: Detail
    store_image: Callable[[bytes, ImageFormat], str]
    image_urls: list[str]

    def render_block(self, block: Block | Gallery) -> Iterator[str]:
        """Yield the Markdown paragraphs of `block`."""
        match block:
            case doc.Heading(text, level):
                yield f"{'#' * (level + 1)} {_render_text(text)}"
            case doc.Paragraph(text, tone):
                yield ("> " if tone in ("good", "warning") else "") + _render_paragraph(text)
            case doc.BulletList(items, is_numbered):
                markers = (
                    f"{number}." if is_numbered else "-" for number in range(1, len(items) + 1)
                )
                yield "\n".join(
                    f"{marker} {_render_paragraph(item)}"
                    for marker, item in zip(markers, items, strict=True)
                )
            case doc.DefinitionList(rows):
                yield "\n".join(
                    f"- {_render_text((Span(term, 'strong'), ': ', *definition))}"
                    for term, definition in rows
                )
            case doc.CodeBlock(text, language):
                fence = _make_code_fence(text, 3)
                lines = map(sanitize_text, text.expandtabs().split("\n"))
                yield "\n".join([fence + language, *lines, fence])
            case doc.Equations(lines):
                for depth, line_group in flatten_substeps(lines, self.detail):
                    yield textwrap.indent(
                        _render_equations(layout_equations(line_group, MATHJAX_PRINTER, _WIDTH)),
                        "> " * depth,
                    )
            case doc.TableBlock():
                yield _render_paragraph(block.caption)
                yield from (
                    _render_table(*table_split)
                    for table_split in split_table(block, MATHJAX_PRINTER, _WIDTH)
                )
            case Gallery(plots, caption):
                yield "\n".join(map(self._render_figure, plots))
                yield _render_paragraph(caption)
            case doc.GraphDiagram() | doc.NetworkDiagram():
                for scene in build_scenes(block):
                    yield self._link_svg(render_scenes([scene], "sans-serif"), block.title)
            case doc.Picture(caption, content):
                yield self._link_image(content, block.image_format, format_inline(caption))
                yield _render_paragraph(caption)
            case doc.AnswerSpace(line_count):
                yield "<br>" * line_count
            case doc.PageBreak():
                yield "---"

    def _render_figure(self, plot: doc.Plot) -> str:
        return self._link_svg(render_svg(plot, (4.2, 3.0), "sans-serif"), plot.title)

    def _link_svg(self, svg: str, title: str) -> str:
        opaque_svg = svg.replace("<svg ", '<svg style="background: white" ', 1)
        return self._link_image(opaque_svg.encode(), "svg", title)

    def _link_image(self, image: bytes, image_format: ImageFormat, title: str) -> str:
        self.image_urls.append(self.store_image(image, image_format))
        alt_text = re.sub(r"[^\w ,.=-]", " ", title)
        return f"![{_escape_text(alt_text)}][figure-{len(self.image_urls)}]"


def _render_equations(layout: EquationLayout) -> str:
    """Return display math, or a table if there are explanations, because they must wrap."""
    rows = [
        (
            line.left.source if line.left and not row_index else "",
            r"\qquad {} " * is_indented + row.source,
            "" if row_index else _render_text(line.explanation),
        )
        for line in layout.lines
        for row_index, (row, is_indented) in enumerate(
            zip(line.rows, line.indent_flags, strict=True)
        )
    ]
    if not any(explanation for _, _, explanation in rows):
        body = " \\cr\n".join(_minimize_braces(f"{{{left}}} & {right}") for left, right, _ in rows)
        return f"$$\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n$$"

    def render_cell(source: str) -> str:
        return rf"$\displaystyle {_minimize_braces(source)}$" if source else ""

    cells = [
        [render_cell(left), render_cell(right), explanation] for left, right, explanation in rows
    ]
    return _format_table_rows([["", "", "Why"], *cells], ["--:", ":--", ":--"])


def _render_table(table: doc.TableBlock, columns: list[ColumnLayout]) -> str:
    def render_row(row: doc.TableRow | None) -> list[str]:
        if row is None:
            return ["⋮"] * len(columns)
        first_cell, *other_cells = map(_render_inline, row.cells)
        return [f"▸ {first_cell}" if row.is_highlighted else first_cell, *other_cells]

    rows = [list(map(_render_text, table.header)), *map(render_row, (*table.rows, *table.totals))]
    return _format_table_rows(rows, [":--" if column.is_text else "--:" for column in columns])
