"""Rendering of a Document as PDF notes or slides, through Typst."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.resources import files
from io import BytesIO
from itertools import batched

import typst
lazy from pypdf import PdfWriter

from explainer import document as doc
from explainer.document import Block, Document, Inline
from explainer.printing.inline import format_inline
from explainer.printing.palette import LIGHT_PALETTE
from explainer.printing.typst import quote_string
from explainer.rendering.fonts import load_fonts
from explainer.rendering.image_files import to_data_url
from explainer.rendering.options import PrintOptions
from explainer.rendering.page_layout import (
    INDENT,
    Gallery,
    WrappedLine,
    flatten_substeps,
    get_document_name,
    group_plots,
    has_blank_cells,
    iter_with_keep_flags,
    layout_equations,
    split_handouts,
    split_table,
)
from explainer.rendering.slides import iter_slides
from explainer.rendering.typst_tables import render_form, render_table
from explainer.rendering.typst_text import (
    PRINTER,
    format_array,
    format_boolean,
    quote_breakable,
    render_text,
)
from explainer.symbolic.expressions import Blank
lazy from explainer.rendering.diagram.scene import build_scenes
lazy from explainer.rendering.svg import render_svg
lazy from explainer.rendering.svg_diagram import render_scenes

_PAGE_WIDTH, _SLIDE_WIDTH = 45.0, 37.0  # ems
_PAGE_DIAGRAM_SIZE, _SLIDE_DIAGRAM_SIZE = (470.0, 600.0), (400.0, 135.0)  # in units of a scene
_PAGE_PICTURE_SIZE, _POINTS_PER_PIXEL = (470.0, 330.0), 0.75
_TABLE_FONT_SCALE = 0.88  # slightly below the actual scale, since widths are overestimated
# Narrower formulas skip Typst's fit check, which takes as long as typesetting them.
_SAFE_WIDTH_FRACTION = 0.65
_MAX_UNSPLIT_HANDOUTS = 120
_HANDOUTS_PER_PART = 20  # Typst keeps the cache of its last ten compilations
_MISSING_FONT_WARNING = (
    "Some letters show as boxes, because this computer has no font for them. Install one that "
    "has them (Noto Sans CJK covers Chinese, Japanese and Korean) and print again, or save as HTML."
)


def render_document(document: Document, options: PrintOptions) -> bytes:
    """Return `document` as a PDF, with a warning appended if no font covers some letters."""
    parts = _split_document(document, options)
    sources = [render_typst(part, options) for part in parts]
    fonts, missing_letters = load_fonts("".join(sources))
    if missing_letters:
        notice = doc.Paragraph((_MISSING_FONT_WARNING,), "warning")
        sources[-1] = render_typst(replace(parts[-1], blocks=(*parts[-1].blocks, notice)), options)
    if len(sources) == 1:
        return typst.compile(sources[0].encode(), font_paths=fonts, format="pdf")
    writer, output = PdfWriter(), BytesIO()
    for source in sources:  # merging would drop the accessibility tags
        content = typst.compile(source.encode(), font_paths=fonts, format="pdf", pdf_tags=False)
        writer.append(BytesIO(content))
    writer.metadata = {"/Title": get_document_name(document)}
    writer.write(output)
    return output.getvalue()


def _split_document(document: Document, options: PrintOptions) -> list[Document]:
    """Return the parts of `document` to compile separately: Typst needs about 2 MB per page."""
    handouts = [] if document.title or options.slides else split_handouts(document)
    if len(handouts) <= _MAX_UNSPLIT_HANDOUTS:
        return [document]
    return [
        Document("", tuple([*(doc.PageBreak(), *handout.blocks) for handout in batch]))
        for batch in batched(handouts, _HANDOUTS_PER_PART, strict=False)
    ]


def render_typst(document: Document, options: PrintOptions) -> str:
    """Return the Typst source of `document`."""
    colors = {role.value: color for role, color in LIGHT_PALETTE.role_colours.items()} | {
        name: getattr(LIGHT_PALETTE, name)
        for name in ("ink", "faint", "accent", "good", "warning", "highlight")
    }
    settings = {
        "colors": format_array(f'{name}: rgb("{color}")' for name, color in colors.items()),
        "title": quote_string(document.title),
        "name": quote_string(get_document_name(document)),
        "paper": quote_string(options.paper),
        "slides": format_boolean(options.slides),
    }
    renderer = _TypstRenderer(options, _SLIDE_WIDTH if options.slides else _PAGE_WIDTH)
    if options.slides:
        body = [
            f"slide({render_text(name)}, {renderer.render_blocks(blocks)})"
            for name, blocks in iter_slides(document)
        ]
    elif not document.title:
        body = [
            f"handout({quote_string(get_document_name(section))}, "
            f"{renderer.render_blocks(group_plots(section.blocks))})"
            for section in split_handouts(document)
        ]
    else:
        body = [renderer.render_blocks(group_plots(document.blocks))]
    if document.title:
        subtitle = () if options.slides and document.subtitle_reveals_outcome else document.subtitle
        body.insert(0, f"title-block({render_text(subtitle)})")
    return "\n".join(
        [
            *(f"#let {name} = {value}" for name, value in settings.items()),
            files(__package__).joinpath("templates/notes.typ").read_text("utf-8"),
            *(f"#{section}" for section in body),
        ]
    )


def _is_answer_blank(inline: Inline) -> bool:
    return isinstance(inline, Blank) or (isinstance(inline, str) and "_" * 8 in inline)


def _format_display_math(source: str) -> str:
    return f"$display({source})$"


@dataclass(frozen=True)
class _TypstRenderer:
    options: PrintOptions
    width: float

    def render_blocks(self, blocks: Iterable[Block | Gallery]) -> str:
        """Return a Typst code block that typesets `blocks`."""
        calls = [
            self._render_block(block, should_keep_with_next)
            for block, should_keep_with_next in iter_with_keep_flags(blocks)
        ]
        return "{\n" + "\n".join(calls) + "\n}"

    def _render_block(self, block: Block | Gallery, should_keep_with_next: bool) -> str:
        match block:
            case doc.Paragraph(text) if any(map(_is_answer_blank, text)):
                return f"answer-paragraph({render_text(text)})"
            case doc.Heading(text, level):
                return f"heading(level: {level}, {render_text(text)})"
            case doc.Paragraph(text, "plain"):
                return f"{'lead-in' if should_keep_with_next else 'par'}({render_text(text)})"
            case doc.Paragraph(text, "note"):
                return (
                    f"{'lead-in' if should_keep_with_next else 'par'}(faint({render_text(text)}))"
                )
            case doc.Paragraph(text, tone):
                keep_flag = format_boolean(should_keep_with_next)
                return f'callout("{tone}", {render_text(text)}, {keep_flag})'
            case doc.BulletList(items, is_numbered):
                return ("enum" if is_numbered else "list") + format_array(map(render_text, items))
            case doc.DefinitionList(rows):
                return "definition-list" + format_array(
                    f"strong({quote_string(term)}), {render_text(definition)}"
                    for term, definition in rows
                )
            case doc.CodeBlock(text, language):
                lines = format_array(
                    quote_breakable(line) for line in text.expandtabs().split("\n")
                )
                return f'code({lines}.join("\\n"), {quote_string(language)})'
            case doc.Equations(lines):
                line_groups = flatten_substeps(lines, self.options.detail)
                return "\n".join(self._render_equations(*line_group) for line_group in line_groups)
            case doc.TableBlock():
                table_splits = split_table(block, PRINTER, self.width / _TABLE_FONT_SCALE)
                return "\n".join(
                    render_form(*table_split)
                    if has_blank_cells(block)
                    else render_table(*table_split, self.width / _TABLE_FONT_SCALE)
                    for table_split in table_splits
                )
            case Gallery():
                return self._render_gallery(block)
            case doc.GraphDiagram() | doc.NetworkDiagram():
                return self._render_diagram(block)
            case doc.Picture():
                return self._render_picture(block)
            case doc.AnswerSpace(line_count):
                return f"answer-space({line_count})"
        return "pagebreak(weak: true)"

    def _render_equations(self, depth: int, lines: list[doc.EquationLine]) -> str:
        layout = layout_equations(lines, PRINTER, self.width - 1.5 - INDENT * depth)
        left_width = max((line.left.width for line in layout.lines if line.left), default=0)
        arguments = (
            _render_line(line, _SAFE_WIDTH_FRACTION * self.width - left_width)
            for line in layout.lines
        )
        call = f"equations({depth}, {', '.join(arguments)})"
        return f"substeps({depth}, {call})" if depth else call

    def _render_diagram(self, diagram: doc.GraphDiagram | doc.NetworkDiagram) -> str:
        """Return each scene as an image, scaled down if it exceeds the page."""
        max_width, max_height = _SLIDE_DIAGRAM_SIZE if self.options.slides else _PAGE_DIAGRAM_SIZE
        calls = []
        for scene in build_scenes(diagram):
            fraction = (
                scene.width / max_width * min(1, max_width / scene.width, max_height / scene.height)
            )
            svg = quote_string(render_scenes([scene], "Libertinus Serif"))
            image = (
                f"image(bytes({svg}), width: {fraction:.1%}, alt: {quote_string(diagram.title)})"
            )
            calls.append(f"gallery(none, false, {image})")
        return "\n".join(calls)

    def _render_picture(self, picture: doc.Picture) -> str:
        """Return `picture` with its caption, scaled down if it exceeds the page."""
        max_width, max_height = _SLIDE_DIAGRAM_SIZE if self.options.slides else _PAGE_PICTURE_SIZE
        scale = min(_POINTS_PER_PIXEL, max_width / picture.width, max_height / picture.height)
        # Typst source has no compact literal for bytes, so an SVG wraps the bitmap.
        size = f"width='{picture.width}' height='{picture.height}'"
        url = to_data_url(picture.content, picture.image_format)
        svg = f"<svg xmlns='http://www.w3.org/2000/svg' {size}><image {size} href='{url}'/></svg>"
        image = (
            f'image(bytes("{svg}"), width: {scale * picture.width / max_width:.2%}, '
            f"alt: {quote_string(format_inline(picture.caption))})"
        )
        return f"gallery({render_text(picture.caption)}, false, {image})"

    def _render_gallery(self, gallery: Gallery) -> str:
        """Return the plots in rows of two. An unpaired plot comes first, and is larger."""
        plots = gallery.plots
        unpaired_count = len(plots) % 2
        rows = [
            *batched(plots[:unpaired_count], 1, strict=True),
            *batched(plots[unpaired_count:], 2, strict=True),
        ]
        calls = []
        for row in rows:
            size = (4.6, 2.6) if len(row) == 1 else (3.34, 2.6)
            caption = gallery.caption if row is rows[-1] else ()
            width_percent = (
                50 if len(row) > 1 else 80 if self.options.slides and not caption else 69
            )
            images = [
                f"image(bytes({quote_string(render_svg(plot, size, 'Libertinus Serif'))}), "
                f"width: {width_percent}%, alt: {quote_string(plot.title)})"
                for plot in row
            ]
            should_keep_with_next = format_boolean(
                bool(gallery.caption) and not caption and not self.options.slides
            )
            calls.append(
                f"gallery({render_text(caption)}, {should_keep_with_next}, {', '.join(images)})"
            )
        return "\n".join(calls)


def _render_line(line: WrappedLine, max_width: float) -> str:
    rows = format_array(
        f"({format_boolean(is_indented)}, "
        f"{_format_display_math(('#box()/**/' if is_indented else '') + row.source)})"
        for row, is_indented in zip(line.rows, line.indent_flags, strict=True)
    )
    left = _format_display_math(line.left.source) if line.left else "none"
    placement = (
        "beside"
        if line.has_side_explanation
        else "wide"
        if max(row.width for row in line.rows) > max_width
        else "alone"
    )
    return f'({left}, {rows}, {render_text(line.explanation)}, "{placement}")\n'
