"""Pagination of a Document into slides."""

import math
from collections.abc import Iterator
from itertools import pairwise

from explainer import document as doc
from explainer.document import Block, Document, Text, format_text
from explainer.rendering.page_layout import Gallery, group_plots, is_lead_in
from explainer.symbolic.expressions import RowSum, remove_highlights

Slide = tuple[Text, list[Block | Gallery]]

_LINES_PER_SLIDE = 5  # equation lines
_DERIVATION_LINES_PER_SLIDE = 3


def _estimate_slide_fraction(block: Block | Gallery) -> float:
    """Return the fraction of a slide that `block` fills. Text counts as 0."""
    match block:
        case doc.Equations(lines):
            return len(lines) / _LINES_PER_SLIDE
        case doc.TableBlock(rows=rows):
            return (len(rows) + 2) / (2 * _LINES_PER_SLIDE)
        case Gallery() | doc.Picture() | doc.GraphDiagram() | doc.NetworkDiagram():
            return 1
    return 0


def _split_equations(block: Block | Gallery) -> Iterator[Block | Gallery]:
    """Yield long equations in even chunks; a continuation repeats the previous result."""
    if not isinstance(block, doc.Equations) or not block.lines:
        yield block
        return
    lines, left = block.lines, None
    is_tall = any(side.has(RowSum) for line in lines for side in line.sides)
    max_line_count = (
        _DERIVATION_LINES_PER_SLIDE
        if any(line.left is None for line in lines)
        else _LINES_PER_SLIDE + (not is_tall)
    )
    chunk_count = math.ceil(len(lines) / max_line_count)
    for start, stop in pairwise(
        math.ceil(len(lines) * chunk_index / chunk_count) for chunk_index in range(chunk_count + 1)
    ):
        chunk = lines[start:stop]
        if start and chunk[0].left is None:
            previous_sides = tuple(map(remove_highlights, lines[start - 1].sides[-1:]))
            chunk = (doc.EquationLine(left, previous_sides), *chunk)
        left = next((line.left for line in reversed(chunk) if line.left is not None), None)
        yield doc.Equations(chunk)


def _paginate_blocks(blocks: list[Block | Gallery]) -> Iterator[list[Block | Gallery]]:
    slide_blocks: list[Block | Gallery] = []
    for block in (*_split_equations(source_block) for source_block in blocks):
        used_fraction = sum(map(_estimate_slide_fraction, slide_blocks))
        if (
            used_fraction
            and _estimate_slide_fraction(block)
            and used_fraction + _estimate_slide_fraction(block) > 1
        ):
            lead_in = [slide_blocks.pop()] if is_lead_in(slide_blocks[-1]) else []
            yield slide_blocks
            slide_blocks = lead_in
        slide_blocks.append(block)
    if slide_blocks:
        yield slide_blocks


def iter_slides(document: Document) -> Iterator[Slide]:
    """Yield the title and blocks of each slide. The title names the section and subsection."""
    headings: list[doc.Heading] = []
    sections: list[Slide] = [((document.title,), [])]
    for block in group_plots(document.blocks):
        if isinstance(block, doc.Heading):
            headings = [*(heading for heading in headings if heading.level < block.level), block]
            title = (
                format_text(
                    "{section}  ›  {subsection}", section=headings[-2].text, subsection=block.text
                )
                if len(headings) > 1
                else block.text
            )
            sections.append((title, []))
        elif not isinstance(block, doc.PageBreak):
            sections[-1][1].append(block)
    for title, blocks in sections:
        for slide_blocks in _paginate_blocks(blocks):
            yield title, slide_blocks
