"""Rendering of a complete walk-through frame, with its click targets and plots."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from explainer.document import DefinitionList, Paragraph, Span, format_text
from explainer.printing.inline import format_inline
from explainer.rendering.terminal.plot import RenderedPlot
from explainer.rendering.terminal.render_buffer import HitRegion
from explainer.rendering.text import render_blocks
from explainer.reports.step.quantity_lookup import format_quantity_label
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.tui.walkthrough.chrome import (
    ClickTarget,
    PaneContent,
    SegmentFactory,
    Segments,
    render_pane,
    render_stage_line,
    render_status_line,
)
from explainer.tui.walkthrough.layout import GUIDE_PANE, Layout, Slot
from explainer.tui.walkthrough.plots import get_captioned_plot, render_cached_plot
from explainer.tui.walkthrough.scrollback import render_scrollback
from explainer.tui.walkthrough.session import RESULT_STAGE
from explainer.tui.walkthrough.view_state import PLAYBACK_PANE, ViewState
from explainer.tui.widgets.line_view import apply_style_to_range

_SELECTED_STYLE = Style(reverse=True, bold=True)
_OCCURRENCE_STYLE = Style(underline=True, bold=True)
_MIN_CAPTIONED_PLOT_HEIGHT = 17
_GRAPH_STAGES = ("model", "cost", "derive", "predict", "measure", "slopes")
_OPENING_TITLE = "This is what we will explain: a model learning, one update at a time."
_FIRST_PAGE_NOTES = ("n", "first update"), ("t", "practise"), ("c", "check my answers")
_NEXT_PANE_PROMPTS = {
    "errors": "→ every row",
    "fit": "→ the picture",
    "map": "→ the map",
    "slope": "→ the tangent, drawn",
    PLAYBACK_PANE: "→ the pictures",
}
_GUIDE_BLOCKS = (
    Paragraph(
        format_text(
            "Press {} to go on. The story sets out the problem, derives the gradient, and then "
            "goes through every update in numbers.",
            Span("→", "strong"),
        )
    ),
    DefinitionList(
        (
            ("←", format_text("goes back")),
            ("n", format_text("skips to the updates, then takes a step")),
            ("p", format_text("plays the whole run")),
            ("g", format_text("goes to any step")),
            ("end", format_text("jumps to the result")),
            ("enter", format_text("asks where a number comes from")),
            ("t", format_text("lets you practise, with hints")),
            ("c", format_text("checks your own answers")),
            ("?", format_text("lists every key")),
        )
    ),
)


class PlotPoint(NamedTuple):
    """A position in the plot of `pane`, in data coordinates."""

    pane: str
    values: tuple[float, float]
    row: int | None  # the row number of a nearby data point


@dataclass
class Frame:
    """The lines of one screen, with the data for hit testing."""

    lines: list[Segments]
    targets: list[ClickTarget] = field(default_factory=list)
    plots: dict[Slot, RenderedPlot] = field(default_factory=dict)

    def find_target(self, x: int, y: int) -> ClickTarget | None:
        """Return the narrowest target at the cell (`x`, `y`), or None."""
        candidates = (
            target
            for target in self.targets
            if 0 <= x - target.x < target.width and 0 <= y - target.y < target.height
        )
        return min(candidates, key=lambda target: target.width, default=None)

    def find_point(self, x: int, y: int) -> PlotPoint | None:
        """Return the plot position at the cell (`x`, `y`), or None outside every plot's axes."""
        for slot, rendered_plot in self.plots.items():
            cell = x - slot.x - 2, y - slot.y - 1
            if values := rendered_plot.get_coordinates_at(*cell):
                return PlotPoint(slot.pane, values, rendered_plot.find_data_row_at(*cell))
        return None

    @property
    def selectable_targets(self) -> list[ClickTarget]:
        """The quantities and foldable lines, in reading order."""
        targets = (target for target in self.targets if target.kind in ("quantity", "fold"))
        return sorted(targets, key=lambda target: (target.y, target.x))


def render_frame(layout: Layout, view_state: ViewState) -> Frame:
    """Return the frame for `view_state`, without the selection highlight."""
    return _render_cached_frame(layout, replace(view_state, selected_cell=None))


@lru_cache(maxsize=8)
def _render_cached_frame(layout: Layout, view_state: ViewState) -> Frame:
    factory = SegmentFactory(layout.context.options)
    frame = Frame([[] for _ in range(layout.context.height)])
    if layout.header_height:
        frame.lines[0] = render_status_line(layout, view_state, factory)
    if layout.header_height > 1:
        frame.lines[1], frame.targets = render_stage_line(layout, view_state, factory)
    if view_state.is_opening and layout.header_height:
        frame.targets = []
        frame.lines[layout.header_height - 1] = [Segment(" "), factory(_OPENING_TITLE, "heading")]
    slots = layout.compute_slots(view_state)
    for slot in slots:
        build_content = {
            "working": _build_equation_content,
            "errors": _build_error_content,
            GUIDE_PANE: _build_guide_content,
        }.get(slot.pane, _build_plot_content)
        content = build_content(layout, view_state, slot, frame)
        if view_state.is_opening:
            slot, content = slot._replace(tabs=()), content._replace(notes=())
        elif layout.context.is_presenting:
            slot = slot._replace(tabs=())
        elif slot is slots[-1] and any(len(other_slot.tabs) > 1 for other_slot in slots):
            content = content._replace(notes=[*content.notes, ("tab", "next view")])
        if slot.pane == "working" and _offers_graph(layout, view_state):
            content = content._replace(notes=[*content.notes, ("G", "graph")])
        lines, border_targets = render_pane(slot, content, factory)
        frame.targets += border_targets
        for y, line in enumerate(lines, slot.y):
            frame.lines[y] = frame.lines[y] + line if slot.x else line
    return frame


def _offers_graph(layout: Layout, view_state: ViewState) -> bool:
    """Return whether to name the graph's key. A lesson's walk-through has no such key."""
    is_whole_screen = layout.context.stages is None and not layout.context.is_presenting
    return is_whole_screen and view_state.stage in _GRAPH_STAGES and not view_state.is_opening


def _to_click_targets(
    regions: Iterable[HitRegion], x: int, y: int, rows: range
) -> list[ClickTarget]:
    """Return targets for the `regions` within `rows`, whose first row is drawn at (`x`, `y`)."""
    return [
        ClickTarget(kind, key, x + left, y + top - rows.start, width, min(height, rows.stop - top))
        for kind, key, left, top, width, height in regions
        if top in rows and kind != "line"
    ]


def get_scroll_offset(layout: Layout, view_state: ViewState, slot: Slot) -> int:
    """Return the first visible row of the equation pane in `slot`."""
    width, height = slot.content_size
    scroll_stops = layout.get_equation_pane(view_state, width).list_scroll_stops(height)
    return (
        scroll_stops[0]
        if view_state.scroll_offset is None
        else max(0, min(view_state.scroll_offset, scroll_stops[-1]))
    )


def _build_equation_content(
    layout: Layout, view_state: ViewState, slot: Slot, frame: Frame
) -> PaneContent:
    (width, height), factory = slot.content_size, SegmentFactory(layout.context.options)
    equation_pane = layout.get_equation_pane(view_state, width)
    top = get_scroll_offset(layout, view_state, slot)
    rows = range(top, equation_pane.find_end_row(top, height))
    marker = factory("|" if factory.options.is_ascii else "▌", "heading")
    marked_rows = equation_pane.get_marked_rows(top, height)
    body = [[marker if y in marked_rows else Segment(" "), *equation_pane.lines[y]] for y in rows]
    fragment = layout.get_fragment(view_state)
    fragment_count = len(layout.get_fragments(view_state))
    scrollback, has_heading = render_scrollback(layout, view_state, width, height)
    generic_title = f"Step {view_state.step:,}" if view_state.stage in layout.phases else "Working"
    title = generic_title if has_heading else format_inline(fragment.title)
    body = [*([Segment(" "), *line] for line in scrollback.lines), *body]
    frame.targets += _to_click_targets(
        scrollback.hit_regions, slot.x + 2, slot.y + 1, range(len(scrollback.lines))
    )
    frame.targets += _to_click_targets(
        equation_pane.regions, slot.x + 2, slot.y + 1 + len(scrollback.lines), rows
    )
    fragment_number = min(view_state.fragment_index + 1, fragment_count)
    notes = [("", f"{fragment_number} of {fragment_count}")] if fragment_count > 1 else []
    notes += [("↑", "more above")] * (top > 0)
    if (
        fragment.current_line
        and fragment.current_line.substeps
        and not layout.is_result_hidden(view_state)
    ):
        is_expanded = fragment.line_path in view_state.expanded_paths
        notes.append(("enter", "folds it" if is_expanded else "shows the working"))
    if view_state.stage == layout.stages[0] and layout.context.stages is None:
        notes += _FIRST_PAGE_NOTES * (not layout.context.is_presenting)
    is_mid_run = view_state.stage == "adjust" and 0 < view_state.step < layout.result.run.last_step
    if is_mid_run and layout.context.stages is None:
        notes += [("p", "plays the rest"), ("end", "skips it")]
    if layout.context.is_presenting:
        notes.append(("h", "shows results" if layout.context.hides_results else "hides results"))
    has_more_rows = rows.stop < len(equation_pane.lines)
    return PaneContent(
        title, body, notes, "→ more below" if has_more_rows else _choose_prompt(layout, view_state)
    )


def _choose_prompt(layout: Layout, view_state: ViewState) -> str:
    result, shows_all_stages = layout.result, layout.context.stages is None
    if layout.is_result_hidden(view_state):
        return "→ shows the answer"
    if view_state.stage == RESULT_STAGE and shows_all_stages:
        if (
            not view_state.fragment_index
            and result.outcome != "converged"
            and result.diagnosis.verified_fix
        ):
            return "f applies the fix"
        is_last_fragment = view_state.fragment_index >= len(layout.get_fragments(view_state)) - 1
        if is_last_fragment and not layout.get_follow_up_pane(view_state):
            return "e tries a change: this is the end"
    return _NEXT_PANE_PROMPTS.get(layout.get_follow_up_pane(view_state), "")


def _build_error_content(
    layout: Layout, view_state: ViewState, slot: Slot, frame: Frame
) -> PaneContent:
    error_pane = layout.get_error_pane(view_state, slot.content_size)
    row_count = len(layout.result.prepared.train or ())
    frame.targets += _to_click_targets(
        error_pane.regions, slot.x + 1, slot.y + 1, range(slot.content_size[1])
    )
    notes = [("↑↓", "pick a row")] * (row_count > 1)
    if len(error_pane.window) < row_count:
        range_label = f"{error_pane.window[0] + 1:,}–{error_pane.window[-1] + 1:,} of {row_count:,}"
        notes = [("", range_label), *notes, ("r", "find one")]
    panel_number, panel_count = error_pane.panel_index + 1, error_pane.panel_count
    prompt = f"> columns {panel_number} of {panel_count}" if panel_count > 1 else ""
    return PaneContent(f"Errors at step {view_state.step:,}", error_pane.lines, notes, prompt)


def _build_plot_content(
    layout: Layout, view_state: ViewState, slot: Slot, frame: Frame
) -> PaneContent:
    (width, height), options = slot.content_size, layout.context.options
    plot, caption_text = get_captioned_plot(layout, view_state, slot.pane)
    caption = []
    needs_caption = view_state.step == 0 or slot.width == layout.context.width
    if needs_caption and height >= _MIN_CAPTIONED_PLOT_HEIGHT and layout.context.stages is None:
        caption = render_blocks([Paragraph(caption_text, "note")], width, options).lines
    if len(caption) > 2 and height - len(caption) < _MIN_CAPTIONED_PLOT_HEIGHT:
        caption = []  # a long caption would leave the plot too short
    tabs_width = 0 if layout.context.is_presenting else sum(len(tab) + 2 for tab in slot.tabs)
    title_space = width - 2 - tabs_width * (len(slot.tabs) > 1)
    title_width = SegmentFactory(options)(plot.title).cell_length
    is_title_inside = title_space < title_width <= width
    title = plot.title if title_width <= title_space else re.split(r": | \(", plot.title)[0]
    row = view_state.row if slot.pane == "fit" else None
    rendered_plot = render_cached_plot(
        plot, (width, height - len(caption)), options, row, is_title_inside
    )
    frame.plots[slot] = rendered_plot
    body = [[Segment(" "), *line] for line in (*rendered_plot.lines, *caption)]
    has_many_parameters = len(layout.result.prepared.initial_parameters) > 2
    notes = {
        "cost": [("l", "plain axis" if plot.y.is_log else "log axis")],
        "map": [("m", "other parameters") if has_many_parameters else ("", "click to start there")],
        "slope": [("a", "another parameter")],
    }.get(slot.pane, [])
    is_after_update = view_state.stage == "adjust" and view_state.step < layout.result.run.last_step
    notes = [("", "after the update")] * is_after_update + notes * (layout.context.stages is None)
    if slot.pane == "slope" and layout.result.run.get_record(view_state.step).batch is not None:
        notes.insert(0, ("", "all rows, not the batch"))
    return PaneContent("" if is_title_inside else title, body, notes)


def _build_guide_content(
    layout: Layout, view_state: ViewState, slot: Slot, frame: Frame
) -> PaneContent:
    lines = render_blocks(_GUIDE_BLOCKS, slot.content_size[0], layout.context.options).lines
    return PaneContent("How this works", [[], *([Segment(" "), *line] for line in lines)])


def highlight_selection(frame: Frame, layout: Layout, selected: ClickTarget) -> Frame:
    """Return `frame` with `selected` highlighted and named, and its duplicates underlined."""
    lines, factory = frame.lines.copy(), SegmentFactory(layout.context.options)
    for target in frame.targets:
        if target[:2] == selected[:2]:
            width = target.width if target.kind == "quantity" else 1
            style = _SELECTED_STYLE if target == selected else _OCCURRENCE_STYLE
            lines[target.y] = apply_style_to_range(lines[target.y], target.x, width, style)
    if layout.header_height:
        description = "This line: enter folds or unfolds it"
        if selected.kind == "quantity":
            result = layout.result
            quantity = parse_quantity(result.prepared, str(selected.key), result.run.last_step)
            description = f"This is {format_inline(format_quantity_label(result, quantity))}."
        lines[layout.header_height - 1] = [
            Segment(" "),
            factory.truncate(factory(description, "heading"), layout.context.width - 1),
        ]
    return replace(frame, lines=lines)
