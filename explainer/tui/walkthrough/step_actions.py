"""Transitions between the stages, steps and fragments of a run.

Each returns the next ViewState, which equals its argument at either end of the run.
"""

from dataclasses import replace

from explainer.tui.walkthrough.frame import get_scroll_offset
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.session import INTRO_STAGES, RESULT_STAGE
from explainer.tui.walkthrough.view_state import PLAYBACK_PANE, PLOT_PANES, ViewState


def clamp_state(layout: Layout, view_state: ViewState) -> ViewState:
    """Return `view_state` with its stage, step, row and parameter indices valid for `layout`."""
    prepared, stage = layout.result.prepared, view_state.stage
    if stage not in layout.stages:
        stage = layout.stages[0] if stage in INTRO_STAGES else _get_first_phase(layout)
    last_step, parameter_count = layout.result.run.last_step, len(prepared.initial_parameters)
    step = (
        0
        if stage in INTRO_STAGES
        else last_step
        if stage == RESULT_STAGE
        else min(view_state.step, last_step)
    )
    is_training_row = (
        prepared.train
        and view_state.row
        and prepared.train.find_row_index(view_state.row) is not None
    )
    return replace(
        view_state,
        stage=stage,
        step=step,
        row=view_state.row if is_training_row else None,
        map_parameter_indices=view_state.map_parameter_indices
        if view_state.map_parameter_indices
        and max(view_state.map_parameter_indices) < parameter_count
        else None,
        slice_parameter_index=view_state.slice_parameter_index
        if (view_state.slice_parameter_index or 0) < parameter_count
        else None,
    )


def _get_first_phase(layout: Layout) -> str:
    return next((stage for stage in layout.stages if stage in layout.phases), layout.stages[-1])


def go_to_fragment(
    layout: Layout, view_state: ViewState, stage: str, step: int, fragment_index: int = 0
) -> ViewState:
    """Return the state at the start of a fragment of `stage` and `step`, with the same pane."""
    reset_state = replace(
        view_state,
        scroll_offset=None,
        is_revealed=False,
        expanded_paths=frozenset(),
        selected_cell=None,
    )
    return clamp_state(
        layout, replace(reset_state, stage=stage, step=step, fragment_index=fragment_index)
    )


def go_to_stage(
    layout: Layout, view_state: ViewState, stage: str, step: int | None = None
) -> ViewState:
    """Return the state at the start of `stage`, with the equation pane active.

    The "slopes" stage opens the error table's last panel, whose columns sum to the gradient.
    """
    equation_state = replace(
        view_state, pane="working", is_zoomed=False, panel_index=-(stage == "slopes")
    )
    return go_to_fragment(layout, equation_state, stage, view_state.step if step is None else step)


def go_to_step(layout: Layout, view_state: ViewState, step: int) -> ViewState:
    """Return the state at `step`, in the current phase or else the first one."""
    stage = view_state.stage if view_state.stage in layout.phases else _get_first_phase(layout)
    return go_to_fragment(
        layout,
        view_state,
        stage,
        max(step, 0),
        view_state.fragment_index if stage == view_state.stage else 0,
    )


def go_to_start(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state at the first stage."""
    return go_to_stage(layout, view_state, layout.stages[0], 0)


def go_to_end(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state at the last stage of the last step."""
    return go_to_stage(layout, view_state, layout.stages[-1], layout.result.run.last_step)


def go_to_next_step(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state at the next step: step 0 from the intro, the result after the last step."""
    if view_state.stage in INTRO_STAGES:
        return go_to_stage(layout, view_state, _get_first_phase(layout))
    if view_state.step < layout.result.run.last_step:
        return go_to_step(layout, view_state, view_state.step + 1)
    return (
        go_to_end(layout, view_state)
        if layout.stages[-1] == RESULT_STAGE != view_state.stage
        else view_state
    )


def go_to_previous_step(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state at the previous step, or at the last step from the result stage."""
    if view_state.stage in INTRO_STAGES:
        return view_state
    return go_to_step(layout, view_state, view_state.step - (view_state.stage != RESULT_STAGE))


def advance_playback(layout: Layout, view_state: ViewState, stride: int) -> ViewState:
    """Return the state `stride` steps later.

    A `stride` of 0 starts playback: it displays the plots, and rewinds a finished run.
    """
    last_step, is_in_update = layout.result.run.last_step, view_state.stage in layout.phases
    step = (
        min(view_state.step + stride, last_step)
        if is_in_update and (stride or view_state.step < last_step)
        else 0
    )
    view_state = go_to_step(layout, replace(view_state, stage=_get_first_phase(layout)), step)
    are_plots_hidden = view_state.pane not in PLOT_PANES and not layout.is_two_column(view_state)
    return (
        replace(view_state, pane=PLAYBACK_PANE) if are_plots_hidden and not stride else view_state
    )


def go_to_adjacent_stage(layout: Layout, view_state: ViewState, delta: int = 1) -> ViewState:
    """Return the state at the next (`delta` 1) or previous (-1) stage, crossing between steps."""
    phases = [stage for stage in layout.stages if stage in layout.phases]
    step, stage_index = view_state.step + delta, layout.stages.index(view_state.stage) + delta
    if (
        phases
        and view_state.stage == phases[-(delta > 0)]
        and 0 <= step <= layout.result.run.last_step
    ):
        return go_to_stage(layout, view_state, phases[-(delta < 0)], step)
    return (
        go_to_stage(layout, view_state, layout.stages[stage_index])
        if 0 <= stage_index < len(layout.stages)
        else view_state
    )


def _get_scroll_position(layout: Layout, view_state: ViewState) -> tuple[list[int], int]:
    """Return the equation pane's scroll stops and its current scroll offset."""
    equation_state = replace(view_state, pane="working", is_zoomed=False)
    slot = layout.find_slot(equation_state, "working")
    assert slot is not None
    width, height = slot.content_size
    scroll_stops = layout.get_equation_pane(equation_state, width).list_scroll_stops(height)
    return scroll_stops, get_scroll_offset(layout, equation_state, slot)


def _is_equation_pane_hidden(layout: Layout, view_state: ViewState) -> bool:
    return view_state.is_zoomed or layout.find_slot(view_state, "working") is None


def go_forward(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state that reveals the next unseen content.

    The order is: a hidden result, further rows, the follow-up pane, the next fragment or stage.
    """
    if "working" not in layout.context.panes:
        return go_to_next_step(layout, view_state)
    view_state = replace(view_state, selected_cell=None)
    scroll_stops, top = _get_scroll_position(layout, view_state)
    follow_up_pane = layout.get_follow_up_pane(view_state)
    has_unread = layout.is_result_hidden(view_state) or top < scroll_stops[-1]
    if _is_equation_pane_hidden(layout, view_state):
        if has_unread or view_state.pane != follow_up_pane or view_state.is_zoomed:
            return replace(view_state, pane="working", is_zoomed=False)
        slot = layout.find_slot(view_state, "errors")
        if (
            slot
            and (error_pane := layout.get_error_pane(view_state, slot.content_size)).panel_index + 1
            < error_pane.panel_count
        ):
            return replace(view_state, panel_index=error_pane.panel_index + 1)
    elif layout.is_result_hidden(view_state):
        return replace(view_state, is_revealed=True)
    elif has_unread:
        slot = layout.find_slot(view_state, "working")
        assert slot is not None
        width, height = slot.content_size
        return replace(
            view_state,
            scroll_offset=min(
                layout.get_equation_pane(view_state, width).find_next_top(top, height),
                scroll_stops[-1],
            ),
        )
    elif follow_up_pane:
        return replace(view_state, pane=follow_up_pane, panel_index=0)
    if view_state.fragment_index + 1 < len(layout.get_fragments(view_state)):
        next_state = replace(
            go_to_stage(layout, view_state, view_state.stage),
            fragment_index=view_state.fragment_index + 1,
        )
        return _copy_expanded_lines(layout, view_state, next_state)
    return go_to_adjacent_stage(layout, view_state)


def go_back(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the previous state in the sequence of `go_forward`."""
    if "working" not in layout.context.panes:
        return go_to_previous_step(layout, view_state)
    view_state = replace(view_state, selected_cell=None)
    if _is_equation_pane_hidden(layout, view_state):
        slot = layout.find_slot(view_state, "errors")
        if slot and (
            panel_index := layout.get_error_pane(view_state, slot.content_size).panel_index
        ):
            return replace(view_state, panel_index=panel_index - 1)
        return replace(view_state, pane="working", is_zoomed=False)
    scroll_stops, top = _get_scroll_position(layout, view_state)
    if earlier_stops := [row for row in scroll_stops if row < top]:
        return replace(
            view_state, scroll_offset=earlier_stops[-1] if len(earlier_stops) > 1 else None
        )
    if fragment_index := min(view_state.fragment_index, len(layout.get_fragments(view_state)) - 1):
        previous_state = _copy_expanded_lines(
            layout,
            view_state,
            go_to_fragment(
                layout, view_state, view_state.stage, view_state.step, fragment_index - 1
            ),
        )
    elif (previous_state := go_to_adjacent_stage(layout, view_state, -1)) is view_state:
        return view_state
    else:
        previous_state = replace(
            previous_state, fragment_index=len(layout.get_fragments(previous_state)) - 1
        )
    previous_state = replace(previous_state, is_revealed=layout.context.hides_results)
    scroll_stops, _ = _get_scroll_position(layout, previous_state)
    scroll_offset = scroll_stops[-1] if len(scroll_stops) > 1 else None
    pane = layout.get_follow_up_pane(previous_state) or "working"
    return replace(
        previous_state,
        scroll_offset=scroll_offset,
        pane=pane,
        panel_index=-1 if pane == "errors" else previous_state.panel_index,
    )


def _copy_expanded_lines(
    layout: Layout, view_state: ViewState, target_state: ViewState
) -> ViewState:
    """Return `target_state` with the expanded lines of `view_state`, if they share a page."""
    is_same_page = (
        layout.get_fragment(view_state).title == layout.get_fragment(target_state).title
        and not layout.context.is_presenting
    )
    return (
        replace(target_state, expanded_paths=view_state.expanded_paths)
        if is_same_page
        else target_state
    )
