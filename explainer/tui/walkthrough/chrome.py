"""Rendering of the walk-through's status line, stage line and pane borders."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from explainer.document import Role
from explainer.printing.characters import sanitize_text, to_ascii
from explainer.printing.number_format import format_number
from explainer.rendering.terminal.render_buffer import RenderOptions, get_rich_style
from explainer.reports.derivation.report import get_report_title
from explainer.reports.figures.plot_data import get_parameters_and_cost
from explainer.text_format import format_count
from explainer.tui.walkthrough.layout import Layout, Slot
from explainer.tui.walkthrough.session import INTRO_STAGES, RESULT_STAGE
from explainer.tui.walkthrough.view_state import ViewState
from explainer.tui.widgets.line_view import Segments

_IN_PROGRESS_LABELS = {
    "converged": "converging",
    "diverged": "diverging",
    "unfinished": "descending",
}
_HIGHLIGHT_STYLE = Style(reverse=True, bold=True)
_MIN_TITLE_WIDTH = 12


class ClickTarget(NamedTuple):
    """A clickable rectangle of a frame, in cells."""

    kind: str  # quantity, row, fold, tab, stage or key
    key: object
    x: int
    y: int
    width: int
    height: int = 1


class PaneContent(NamedTuple):
    """The title, body lines and bottom-border labels of a pane."""

    title: str
    body: list[Segments]
    notes: Sequence[tuple[str, str]] = ()  # (key or "", label) pairs; omitted if they do not fit
    prompt: str = ""  # always displayed; its first word is a key


class SegmentFactory:
    """Creates sanitized segments in the palette of `options`."""

    def __init__(self, options: RenderOptions) -> None:
        self.options = options

    def __call__(self, text: str, tone: str = "", role: Role = Role.PLAIN) -> Segment:
        text = to_ascii(sanitize_text(text)) if self.options.is_ascii else sanitize_text(text)
        return Segment(text, get_rich_style(role, tone, False, self.options.palette))

    def make_highlight(self, text: str) -> Segment:
        """Return `text` in reverse video, and in brackets if there is no palette."""
        text, style, _ = self(f" {text} " if self.options.palette else f"[{text}]", "heading")
        return Segment(text, (style or Style()) + _HIGHLIGHT_STYLE)

    def make_tab(self, text: str, is_active: bool) -> Segment:
        """Return a tab label, in brackets if `is_active`."""
        return self(f"[{text}]", "heading") if is_active else self(f" {text} ", "faint")

    def make_border(self, text: str) -> Segment:
        """Return the box-drawing characters `text` in the border style."""
        if self.options.is_ascii:
            text = text.translate(str.maketrans("╭╮╰╯├┤─│", "++++++-|"))
        faint_style = get_rich_style(Role.PLAIN, "faint", False, self.options.palette)
        return Segment(text, faint_style + Style(dim=True))

    def truncate(self, segment: Segment, width: int) -> Segment:
        """Return `segment`, shortened with an ellipsis if it is wider than `width` cells."""
        if segment.cell_length <= width:
            return segment
        ellipsis = self("…").text
        return segment._replace(
            text=set_cell_size(segment.text, max(width - len(ellipsis), 0)) + ellipsis
        )


def measure_width(line: Sequence[Segment]) -> int:
    """Return the width of `line` in cells."""
    return sum(cell_len(segment.text) for segment in line)


def render_status_line(layout: Layout, view_state: ViewState, factory: SegmentFactory) -> Segments:
    """Return the status line: the title, and as many status fields as fit."""
    context, prepared = layout.context, layout.result.prepared
    title = factory(get_report_title(prepared.problem, prepared.model), "heading")
    available_width = (
        context.width - 2 - min(title.cell_length, _MIN_TITLE_WIDTH) * (context.stages is None)
    )
    visible_fields: dict[int, Segments] = {}
    for position, field in _build_status_fields(layout, view_state, factory):
        if measure_width(field) + 3 <= available_width:
            visible_fields[position] = [Segment("   "), *field]
            available_width -= measure_width(field) + 3
    fields = [*visible_fields[position] for position in sorted(visible_fields)]
    available_width = context.width - 2 - measure_width(fields)
    left_segments = Segment.adjust_line_length(
        [factory.truncate(title, available_width)] * (available_width >= _MIN_TITLE_WIDTH),
        available_width,
    )
    line = [Segment(" "), *left_segments, *fields, Segment(" ")]
    return list(Segment.apply_style(line, Style(bgcolor=context.header_color)))


def _build_status_fields(
    layout: Layout, view_state: ViewState, factory: SegmentFactory
) -> list[tuple[int, Segments]]:
    """Return (display position, segments) for each status field, in descending priority."""
    context, result = layout.context, layout.result
    prepared, run, branch = result.prepared, result.run, context.branches[context.active_index]
    branch_field: list[tuple[int, Segments]] = []
    if len(context.branches) > 1:
        origin_suffix = f", from step {branch.offset:,}" * bool(branch.offset)
        palette = context.options.palette
        color = palette.get_colour(Role.PLAIN, context.active_index + 1) if palette else None
        name = factory.truncate(
            factory(f"run {context.active_index + 1}: {branch.label}"), context.width // 4
        )
        branch_field = [(0, [Segment(name.text + origin_suffix, Style(color=color, bold=True))])]
    if view_state.stage in INTRO_STAGES:
        counts = {"row": len(prepared.train or ()), "parameter": len(prepared.initial_parameters)}
        count_labels = [format_count(count, noun) for noun, count in counts.items() if count]
        return [
            *branch_field,
            *(
                (position, [factory(label, "faint")])
                for position, label in enumerate(count_labels, 1)
            ),
        ]
    next_step_suffix = f" → {view_state.step + 1:,}" * (
        view_state.stage == "adjust" and view_state.step < run.last_step
    )
    step_field = [
        factory(f"step {view_state.step:,}{next_step_suffix}", "strong"),
        factory(f" of {run.last_step:,}", "faint"),
    ]
    rate_segment = factory(
        f"α = {format_number(run.get_learning_rate(view_state.step), 4)}", role=Role.RATE
    )
    if context.hides_results:
        return [(1, step_field), *branch_field, (3, [rate_segment])]
    cost_segment = factory(
        f"J = {format_number(get_parameters_and_cost(run, view_state.step)[1])}", role=Role.COST
    )
    if not context.is_analyzed:
        return [(1, step_field), (2, [cost_segment]), *branch_field, (3, [rate_segment])]
    outcome: str = result.outcome
    tone = {"converged": "good", "unfinished": "faint"}.get(outcome, "warning")
    if view_state.step < run.last_step:
        final_label = "no minimum" if outcome == "no-minimum" else f"ends {outcome}"
        outcome = _IN_PROGRESS_LABELS.get(outcome, final_label)
    return [
        (1, step_field),
        (2, [cost_segment]),
        *branch_field,
        (4, [factory(outcome.replace("-", " "), tone)]),
        (3, [rate_segment]),
    ]


def render_stage_line(
    layout: Layout, view_state: ViewState, factory: SegmentFactory
) -> tuple[Segments, list[ClickTarget]]:
    """Return the stage line and its click targets, omitting distant stages if it is too wide."""
    stages, current_index = layout.stages, layout.stages.index(view_state.stage)
    for radius in range(len(stages), -1, -1):
        for is_spaced, margin in ((True, 1), (False, 1), (False, 0)):
            visible_stages = stages[max(0, current_index - radius) : current_index + radius + 1]
            line, targets = _render_stages(
                visible_stages, view_state.stage, factory, is_spaced, margin
            )
            if measure_width(line) <= layout.context.width:
                return line, targets
    return [], []


def _render_stages(
    stages: Sequence[str], current_stage: str, factory: SegmentFactory, is_spaced: bool, margin: int
) -> tuple[Segments, list[ClickTarget]]:
    line, targets = [Segment(" " * margin)], []
    for previous_stage, stage in zip([None, *stages], stages, strict=False):
        if previous_stage and (
            stage == RESULT_STAGE or (previous_stage in INTRO_STAGES) != (stage in INTRO_STAGES)
        ):
            line.append(factory.make_border("  │  " if is_spaced else " │ "))
        elif previous_stage:
            arrow = " > " if factory.options.is_ascii else " › "
            line.append(factory.make_border(arrow if is_spaced else " "))
        name = _get_tab_title(stage)
        segment = factory.make_highlight(name) if stage == current_stage else factory(name, "faint")
        targets.append(ClickTarget("stage", stage, measure_width(line), 1, segment.cell_length))
        line.append(segment)
    return line, targets


def render_pane(
    slot: Slot, pane: PaneContent, factory: SegmentFactory
) -> tuple[list[Segments], list[ClickTarget]]:
    """Return the lines and click targets of `pane` in a border, with tabs above and notes below."""
    width, targets = slot.width - 2, []
    tabs = [factory.make_tab(_get_tab_title(name), name == slot.pane) for name in slot.tabs]
    if len(tabs) == 1 or measure_width(tabs) + 2 > width:
        tabs = []
    x = slot.x + slot.width - 2 - measure_width(tabs)
    for name, tab in zip(slot.tabs, tabs, strict=False):
        targets.append(ClickTarget("tab", name, x, slot.y, tab.cell_length))
        x += tab.cell_length
    side_border = factory.make_border("│")
    rows = [*pane.body, *[[]] * slot.height][: max(slot.height - 2, 0)]
    prompt = [factory(f" {pane.prompt} ", "heading")] * bool(pane.prompt)
    title = [
        factory.truncate(factory(f" {pane.title} ", "heading"), width - measure_width(tabs) - 2)
    ]
    notes: Segments = []
    bottom = slot.y + slot.height - 1
    for key, label in pane.notes:
        note = [factory(f" {key}", "heading")] * bool(key) + [factory(f" {label} ", "faint")]
        if measure_width([*notes, *note, *prompt]) + 2 <= width:
            targets.append(
                ClickTarget(
                    "key", key, slot.x + 2 + measure_width(notes), bottom, measure_width(note)
                )
            )
            notes += note
    x = slot.x + width - measure_width(prompt)
    targets += [
        ClickTarget("key", key, x, bottom, measure_width(prompt)) for key in pane.prompt.split()[:1]
    ]
    lines = [
        _render_border(slot.corners, title * bool(pane.title), tabs, width, factory),
        *(
            [side_border, *Segment.adjust_line_length(row, max(width, 0)), side_border]
            for row in rows
        ),
        _render_border("╰╯", notes, prompt, width, factory),
    ]
    return [Segment.adjust_line_length(line, slot.width) for line in lines[: slot.height]], targets


def _render_border(
    corners: str,
    left_segments: Segments,
    right_segments: Segments,
    width: int,
    factory: SegmentFactory,
) -> Segments:
    border = factory.make_border(
        "─" * (width - measure_width([*left_segments, *right_segments]) - 2)
    )
    return [
        factory.make_border(corners[0] + "─"),
        *left_segments,
        border,
        *right_segments,
        factory.make_border("─" + corners[1]),
    ]


def _get_tab_title(name: str) -> str:
    return {"slopes": "Gradient", "slope": "Tangent"}.get(name, name.capitalize())
