"""Scrollback: the previous pages, dimmed, above the current page of the equation pane."""

from collections.abc import Iterator
from dataclasses import replace

from explainer.document import Heading, Text
from explainer.rendering.terminal.render_buffer import RenderBuffer
from explainer.rendering.text import render_blocks
from explainer.tui.walkthrough.equation_pane import Lines, dim_lines
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.session import INTRO_STAGES
from explainer.tui.walkthrough.view_state import ViewState


def render_scrollback(
    layout: Layout, view_state: ViewState, width: int, height: int
) -> tuple[RenderBuffer, bool]:
    """Return the previous pages that fit, and whether they end with the current page's heading."""
    options = layout.context.options
    available_height = (
        0
        if layout.context.is_presenting
        else height - layout.get_equation_pane(view_state, width).page_height
    )

    def render_heading(title: Text) -> Lines:
        return render_blocks([Heading(title, 2)], width, options).lines

    buffer = RenderBuffer(
        width, options, [[], *render_heading(layout.get_fragment(view_state).title)]
    )
    for page_state in (
        _iter_previous_pages(layout, view_state) if layout.is_two_column(view_state) else ()
    ):
        page_pane = layout.get_equation_pane(page_state, width, is_highlighted=False)
        title = render_heading(layout.get_fragment(page_state).title)
        lines = [[], *title, *page_pane.lines]
        if len(lines) + len(buffer.lines) - 1 > available_height:
            break
        quantity_regions = (region for region in page_pane.regions if region.kind == "quantity")
        buffer.hit_regions = [
            *(region._replace(y=region.y + 1 + len(title)) for region in quantity_regions),
            *(region._replace(y=region.y + len(lines)) for region in buffer.hit_regions),
        ]
        buffer.lines = dim_lines(lines) + buffer.lines
    if len(buffer.lines) > 1 + len(render_heading(layout.get_fragment(view_state).title)):
        regions = [region._replace(y=region.y - 1) for region in buffer.hit_regions]
        return RenderBuffer(width, options, buffer.lines[1:], regions), True
    return RenderBuffer(width, options, [[]] * (available_height > 0)), False


def _iter_previous_pages(layout: Layout, view_state: ViewState) -> Iterator[ViewState]:
    """Yield the final state of each previous page of the intro or step, nearest first."""
    stage_group = next(
        (group for group in (INTRO_STAGES, layout.phases) if view_state.stage in group),
        (view_state.stage,),
    )
    stages = layout.stages[: layout.stages.index(view_state.stage) + 1]
    title = layout.get_fragment(view_state).title
    for stage in reversed([stage for stage in stages if stage in stage_group]):
        stage_state = ViewState(stage, view_state.step, row=view_state.row)
        fragments = layout.get_fragments(stage_state)
        end_index = len(fragments)
        if stage == view_state.stage:
            end_index = min(view_state.fragment_index, end_index)
        for index in reversed(range(end_index)):
            if fragments[index].title != title:
                title = fragments[index].title
                yield replace(stage_state, fragment_index=index)
