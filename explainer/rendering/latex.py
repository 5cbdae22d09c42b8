"""Rendering of a Document as pdflatex source: a complete file, or a fragment to include."""

import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from explainer import document as doc
from explainer.document import Block, Detail, Document, Inline, Span, Text
from explainer.files import write_atomically
from explainer.printing.inline import insert_nonbreaking_spaces
from explainer.printing.latex import LATEX, escape_latex
from explainer.printing.markup_boxes import estimate_text_width
from explainer.printing.printer import MarkupPrinter
from explainer.rendering.image_files import write_image
from explainer.rendering.options import PrintOptions
from explainer.rendering.page_layout import (
    BLANK_CELL_WIDTH,
    INDENT,
    ColumnLayout,
    EquationLayout,
    Gallery,
    flatten_substeps,
    group_plots,
    has_blank_cells,
    iter_with_keep_flags,
    layout_equations,
    split_long_words,
    split_table,
)
from explainer.rendering.pgfplots import wrap_source
from explainer.symbolic.expressions import Blank
lazy from explainer.rendering.diagram.scene import build_scenes
lazy from explainer.rendering.pgfplots import render_scene_tikz, render_tikz

_PAGE_WIDTH, _FRAGMENT_WIDTH = 46.0, 34.0  # ems; a fragment must fit a plain article
_POINTS_PER_EM, _POINTS_PER_PIXEL = 10, 0.75
_MAX_UNBROKEN_ROWS = 14  # a table with more rows may span pages
_PRINTER = MarkupPrinter(
    replace(LATEX, templates={**LATEX.templates, "marked": r"\changed{%s}"}), max_width=24
)
_SPAN_COMMANDS = {"strong": "textbf", "emphasis": "emph", "code": "texttt", "faint": "aside"}
_SECTION_COMMANDS = {1: "section", 2: "subsection", 3: "subsubsection"}

# Prevents a page break before the next block, even if that is a list.
_KEEP_WITH_NEXT = r"\nopagebreak\csname @afterheading\endcsname"

_PACKAGES = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern, mathtools, amssymb, array, booktabs, longtable, xcolor}"""
_PLOT_PACKAGES = r"\usepackage{pgfplots}"
_MACROS = r"""% The part that a rule changes; a remark; the reason for a line, in a given width.
\providecommand{\changed}[1]{{\fboxsep=1pt\colorbox{yellow!25}{$\displaystyle #1$}}}
\providecommand{\aside}[1]{\textcolor{black!65}{#1}}
\providecommand{\why}[2]{\parbox{#1\linewidth}{\raggedright\small\aside{#2}}}"""
_PREAMBLE = r"""\documentclass[%spaper]{article}
%s
\usepackage[textwidth=170mm, vmargin=22mm]{geometry}
\usepackage{parskip}
\allowdisplaybreaks
\setlength{\jot}{5pt}
\setlength{\emergencystretch}{3em}
"""


def save_document(document: Document, options: PrintOptions, path: Path) -> None:
    """Write `document` to `path`, and its pictures to a sibling directory."""
    directory_name = re.sub(r"[^\w-]", "-", f"{path.stem}_files", flags=re.ASCII)  # safe in TeX

    def store_picture(picture: doc.Picture) -> str:
        return write_image(path.with_name(directory_name), picture.content, picture.image_format)

    write_atomically(path, render_document(document, options, store_picture))


def render_document(
    document: Document,
    options: PrintOptions,
    store_picture: Callable[[doc.Picture], str] | None = None,
) -> bytes:
    """Return `document` as LaTeX source: a file, or a fragment if `options.fragment`.

    `store_picture` returns the path of a picture's file. Without it, only captions are printed.
    """
    blocks = list(group_plots(document.blocks))
    width = _FRAGMENT_WIDTH if options.fragment else _PAGE_WIDTH
    body: list[str] = []
    for block, should_keep_with_next in iter_with_keep_flags(blocks):
        if isinstance(block, doc.Picture):
            body.append(_render_picture(block, store_picture and store_picture(block), width))
        body += [
            *_render_block(block, width, options.detail),
            *[_KEEP_WITH_NEXT] * should_keep_with_next,
        ]
    packages, macros = _PACKAGES, _MACROS
    if any(isinstance(block, Gallery | doc.GraphDiagram | doc.NetworkDiagram) for block in blocks):
        packages += "\n" + _PLOT_PACKAGES
        macros += "\n\\pgfplotsset{compat=1.16}"
    if any(isinstance(block, doc.Picture) for block in blocks):
        packages += "\n\\usepackage{graphicx}"
    if options.fragment:
        package_comment = textwrap.indent(f"The preamble needs:\n{packages}", "% ")
        sections = [package_comment, macros, r"\begingroup\allowdisplaybreaks", *body, r"\endgroup"]
    else:
        title = rf"{{\LARGE\bfseries\raggedright {escape_latex(document.title)}\par}}"
        subtitle = [rf"\aside{{{_render_text(document.subtitle)}}}"] if document.subtitle else []
        preamble = _PREAMBLE % (options.paper, packages) + macros
        head = [title, *subtitle] if document.title else [r"\pagestyle{empty}"]
        sections = [preamble, r"\begin{document}", *head, *body, r"\end{document}"]
    # A blank line before a display would add vertical space above it.
    source = re.sub(
        rf"(\n\n{re.escape(_KEEP_WITH_NEXT)})?\n(?=\n\\begin{{flalign)", "", "\n\n".join(sections)
    )
    return f"{source}\n".encode()


def _escape_breakable(text: str) -> str:
    return r"\allowbreak{}".join(map(escape_latex, split_long_words(text)))


def _render_inline(inline: Inline) -> str:
    if isinstance(inline, str):
        return _escape_breakable(insert_nonbreaking_spaces(inline))
    if isinstance(inline, Span):
        return rf"\{_SPAN_COMMANDS[inline.style]}{{{_escape_breakable(inline.text)}}}"
    return rf"\({_PRINTER.to_source(inline)}\)"


def _render_text(text: Text) -> str:
    return "".join(map(_render_inline, text))


def _render_environment(name: str, lines: list[str], arguments: str = "") -> str:
    body = textwrap.indent("\n".join(wrap_source(line, "    ") for line in lines), "  ")
    return f"\\begin{{{name}}}{arguments}\n{body}\n\\end{{{name}}}"


def _render_block(block: Block | Gallery, width: float, detail: Detail) -> Iterator[str]:
    match block:
        case doc.Heading(text, level):
            yield rf"\{_SECTION_COMMANDS[level]}*{{{_render_text(text)}}}"
        case doc.Paragraph(text, "plain"):
            yield wrap_source(_render_text(text))
        case doc.Paragraph(text, "note"):
            yield wrap_source(rf"\aside{{{_render_text(text)}}}")
        case doc.Paragraph(text):
            yield wrap_source(
                rf"\noindent\fbox{{\parbox{{0.97\linewidth}}{{{_render_text(text)}}}}}"
            )
        case doc.BulletList(items, is_numbered) if items:
            environment = "enumerate" if is_numbered else "itemize"
            yield _render_environment(
                environment, [rf"\item {_render_text(item)}" for item in items]
            )
        case doc.DefinitionList(rows) if rows:
            label_width = max(estimate_text_width(label) for label, _ in rows) * 1.2
            list_arguments = (
                rf"{{}}{{\labelwidth={label_width:.1f}em "
                rf"\leftmargin={label_width + 1:.1f}em \itemsep=0pt}}"
            )
            definitions = [
                rf"\item[\bfseries {escape_latex(term)}\hfill] {_render_text(definition)}"
                for term, definition in rows
            ]
            yield _render_environment("list", definitions, list_arguments)
        case doc.CodeBlock(text):
            lines = (
                _escape_breakable(line).replace("  ", "~~")
                for line in text.expandtabs().split("\n")
            )
            code = [rf"\mbox{{}}{line}" for line in lines]
            yield _render_environment(
                "flushleft",
                [*(rf"{code_line} \\" for code_line in code[:-1]), code[-1]],
                r"\ttfamily\small",
            )
        case doc.Equations(lines):
            for depth, line_group in flatten_substeps(lines, detail):
                yield _render_equations(line_group, width, depth)
        case doc.TableBlock() if has_blank_cells(block):
            yield wrap_source(_render_text(block.caption))
            yield from (
                _render_form(table_split) for table_split, _ in split_table(block, _PRINTER, width)
            )
        case doc.TableBlock():
            yield from (
                _render_table(*table_split) for table_split in split_table(block, _PRINTER, width)
            )
        case Gallery():
            yield _render_gallery(block)
        case doc.GraphDiagram() | doc.NetworkDiagram():
            for scene in build_scenes(block):
                tikz_source = render_scene_tikz(scene, width * _POINTS_PER_EM)
                yield f"\\begin{{center}}\n{tikz_source}\n\\end{{center}}"
        case doc.AnswerSpace(line_count):
            yield rf"\nopagebreak\vspace*{{{8 * line_count}mm}}"
        case doc.PageBreak():
            yield r"\clearpage"


def _render_equations(lines: list[doc.EquationLine], width: float, depth: int) -> str:
    margin = 1 + INDENT * depth
    layout = layout_equations(lines, _PRINTER, width - margin)
    rows = list(_iter_equation_rows(layout, width, margin))
    rows[0] = rf"\hspace{{{margin:g}em}} {rows[0]}" if depth else rows[0]
    rows[-1] = rows[-1].removesuffix(r" \\")
    return _render_environment("flalign*", rows)


def _iter_equation_rows(layout: EquationLayout, width: float, margin: float) -> Iterator[str]:
    width_fraction = min(1 - (layout.width + margin + 2.5) / width, 0.55)
    has_explanations = any(line.explanation for line in layout.lines)
    for line in layout.lines:
        rows = [
            r"\qquad {} " * is_indented + row.source
            for row, is_indented in zip(line.rows, line.indent_flags, strict=True)
        ]
        if (
            has_explanations and not line.has_side_explanation
        ):  # the formula may overlap the explanation column
            rows = [rf"\mathrlap{{{{}} {row}}}" for row in rows]
        rows = [f"& {row} &&" for row in rows]
        rows[0] = f"{line.left.source} {rows[0]}" if line.left else rows[0]
        explanation = rf"\why{{{width_fraction:.2f}}}{{{_render_text(line.explanation)}}}"
        if line.has_side_explanation:
            rows[0] += f" {explanation}"
        elif line.explanation:
            rows.append(f"&&& {explanation}")
        yield from (rf"{row} \\" + "*" * (len(rows) < 5) for row in rows[:-1])
        yield rf"{rows[-1]} \\"


def _render_form(table: doc.TableBlock) -> str:
    def render_cell(inline: Inline) -> str:
        return (
            rf"\hspace{{{BLANK_CELL_WIDTH:g}em}}"
            if isinstance(inline, Blank)
            else _render_inline(inline)
        )

    rows = [
        map(_render_text, table.header),
        *(map(render_cell, row.cells) for row in (*table.rows, *table.totals) if row),
    ]
    lines = [r"\hline", *(" & ".join(row) + r" \\ \hline" for row in rows)]
    tabular = _render_environment("tabular", lines, "{|" + "c|" * len(table.header) + "}")
    return f"\\begin{{center}}\\renewcommand{{\\arraystretch}}{{1.6}}\n{tabular}\n\\end{{center}}"


def _render_table(table: doc.TableBlock, columns: list[ColumnLayout]) -> str:
    def render_row(row: doc.TableRow | None) -> str:
        if row is None:
            return " & ".join([r"\(\vdots\)"] * len(columns)) + r" \\"
        texts = map(_render_inline, row.cells)
        return (
            " & ".join(
                rf"\textbf{{\boldmath {text}}}" if row.is_highlighted else text for text in texts
            )
            + r" \\"
        )

    column_spec = "".join(
        rf">{{\raggedright\arraybackslash}}p{{{column.width:.1f}em}}"
        if column.is_wrapped
        else "rl"[column.is_text]
        for column in columns
    )
    head = [r"\toprule", " & ".join(map(_render_text, table.header)) + r" \\", r"\midrule"]
    totals = [r"\midrule", *map(render_row, table.totals)] if table.totals else []
    body = [*map(render_row, table.rows), *totals, r"\bottomrule"]
    caption = (
        wrap_source(rf"\aside{{{_render_text(table.caption)}}}\par\nopagebreak") + "\n"
        if table.caption
        else ""
    )
    if len(table.rows) > _MAX_UNBROKEN_ROWS:
        return caption + _render_environment(
            "longtable", [*head, r"\endhead", *body], f"{{{column_spec}}}"
        )
    tabular = _render_environment("tabular", [*head, *body], f"{{{column_spec}}}")
    return f"\\begin{{center}}\n{caption}\\smallskip\n{tabular}\n\\end{{center}}"


def _render_picture(picture: doc.Picture, path: str | None, width: float) -> str:
    caption = rf"\aside{{{_render_text(picture.caption)}}}"
    fraction = min(picture.width * _POINTS_PER_PIXEL / (width * _POINTS_PER_EM), 1)
    size = rf"width={fraction:.3f}\linewidth, height=0.45\textheight, keepaspectratio"
    lines = [rf"\includegraphics[{size}]{{{path}}}\\*", caption]
    return _render_environment("center", lines if path else [rf"\aside{{Picture:}} {caption}"])


def _render_gallery(gallery: Gallery) -> str:
    width_fraction = 0.45 if len(gallery.plots) > 1 else 0.6
    tikz_source = "\n\\hfil\n".join(render_tikz(plot, width_fraction) for plot in gallery.plots)
    caption = (
        f"\n\n\\nopagebreak\\aside{{{_render_text(gallery.caption)}}}" if gallery.caption else ""
    )
    return f"\\begin{{center}}\\lineskip=1.5em\n{tikz_source}{caption}\n\\end{{center}}"
