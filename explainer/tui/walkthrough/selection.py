"""Transitions that select a quantity or a foldable line, by keyboard or mouse."""

from dataclasses import replace

from explainer.reports.step.quantity_parser import parse_quantity
from explainer.tui.walkthrough import step_actions, view_actions
from explainer.tui.walkthrough.chrome import ClickTarget
from explainer.tui.walkthrough.frame import Frame, PlotPoint, get_scroll_offset, render_frame
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.view_state import ViewState


def find_selected_target(frame: Frame, view_state: ViewState) -> ClickTarget | None:
    """Return the selectable target nearest `view_state.selected_cell`, or None if there is none.

    The match is approximate because numbers change width between frames.
    """
    if view_state.selected_cell is None:
        return None
    x, y = view_state.selected_cell
    return min(
        frame.selectable_targets,
        key=lambda target: (abs(target.y - y), abs(target.x - x)),
        default=None,
    )


def _select_target(layout: Layout, view_state: ViewState, target: ClickTarget) -> ViewState:
    """Return the state with `target` selected. Selecting a table cell also moves the row cursor."""
    table_slot = layout.find_slot(view_state, "errors")
    view_state = replace(view_state, selected_cell=(target.x, target.y))
    if (
        target.kind == "quantity"
        and table_slot
        and 0 <= target.y - table_slot.y < table_slot.height
    ):
        row = parse_quantity(
            layout.result.prepared, str(target.key), layout.result.run.last_step
        ).row
        moved_state = replace(view_state, row=row or view_state.row)
        if layout.compute_slots(moved_state) == layout.compute_slots(view_state):
            return moved_state
    return view_state


def _toggle_fold(layout: Layout, view_state: ViewState, path: object) -> ViewState:
    """Return the state with the line at `path` expanded or collapsed, scrolled into view."""
    slot = layout.find_slot(view_state, "working")
    assert isinstance(path, tuple) and slot is not None
    width, height = slot.content_size
    top = get_scroll_offset(layout, view_state, slot)
    view_state = replace(view_state, expanded_paths=view_state.expanded_paths ^ {path})
    equation_pane = layout.get_equation_pane(view_state, width)
    fold_regions = [
        region
        for region in equation_pane.regions
        if isinstance(region.key, tuple) and region.key[: len(path)] == path
    ]
    bottom = max(region.y + region.height for region in fold_regions)
    candidate_rows = (row for row in equation_pane.break_rows if row >= max(top, bottom - height))
    view_state = replace(view_state, scroll_offset=min([fold_regions[0].y, *candidate_rows]))
    y = slot.y + 1 + fold_regions[0].y - get_scroll_offset(layout, view_state, slot)
    return replace(
        view_state, selected_cell=view_state.selected_cell and (view_state.selected_cell[0], y)
    )


def activate_selection(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state with the selected or current line toggled, or the last result selected."""
    frame = render_frame(layout, view_state)
    if selected := find_selected_target(frame, view_state):
        return (
            _toggle_fold(layout, view_state, selected.key)
            if selected.kind == "fold"
            else view_state
        )
    targets, slot = frame.selectable_targets, layout.find_slot(view_state, "working")
    if (
        not (targets or slot)
        and (equation_state := replace(view_state, pane="working", is_zoomed=False)) != view_state
    ):
        # A plot has no selectable targets, so retry with the equation pane.
        return activate_selection(layout, equation_state)
    if slot and any(
        target[:2] == ("fold", layout.get_fragment(view_state).line_path) for target in targets
    ):
        return _toggle_fold(layout, view_state, layout.get_fragment(view_state).line_path)
    pane_targets = [
        target for target in targets if slot and target.y < slot.y + slot.height - 1
    ] or targets
    cursor_lines = [target.y for target in frame.targets if target[:2] == ("row", view_state.row)]
    candidates = [target for target in targets if target.y in cursor_lines] or [
        target for target in pane_targets if target.y >= pane_targets[-1].y - 1
    ]
    return (
        _select_target(layout, view_state, max(candidates, key=lambda target: target.x))
        if candidates
        else view_state
    )


def clear_selection(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state with no selection."""
    return replace(view_state, selected_cell=None)


def move_horizontally(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state with the selection moved by `delta` targets, wrapping around."""
    frame = render_frame(layout, view_state)
    if (selected := find_selected_target(frame, view_state)) is None:
        return activate_selection(layout, view_state)
    targets = frame.selectable_targets
    return _select_target(
        layout, view_state, targets[(targets.index(selected) + delta) % len(targets)]
    )


def move_vertically(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state with the nearest target in the direction `delta` selected, or scrolled."""
    frame = render_frame(layout, view_state)
    if (selected := find_selected_target(frame, view_state)) is None:
        return clear_selection(layout, view_state)
    candidates = [
        target for target in frame.selectable_targets if (target.y - selected.y) * delta > 0
    ]
    right_edge = selected.x + selected.width
    if candidates:
        target = min(
            candidates,
            key=lambda target: (
                abs(target.y - selected.y),
                abs(target.x + target.width - right_edge),
            ),
        )
        return _select_target(layout, view_state, target)
    return replace(
        view_actions.scroll_equations(layout, view_state, delta),
        selected_cell=view_state.selected_cell,
    )


def handle_click(layout: Layout, view_state: ViewState, x: int, y: int) -> ViewState:
    """Return the state after a click on the cell (`x`, `y`)."""
    frame, view_state = render_frame(layout, view_state), clear_selection(layout, view_state)
    match frame.find_target(x, y):
        case ClickTarget("stage", str(stage)):
            return step_actions.go_to_stage(layout, view_state, stage)
        case ClickTarget("tab", str(pane)):
            return view_actions.show_pane(layout, view_state, pane)
        case ClickTarget("row", int(row)):
            return step_actions.clamp_state(layout, replace(view_state, row=row))
        case ClickTarget("fold", path):
            return _toggle_fold(layout, view_state, path)
    context = layout.context
    match frame.find_point(x, y):
        case PlotPoint("cost", (absolute_step, _)):
            step = round(absolute_step) - context.branches[context.active_index].offset
            return step_actions.go_to_step(layout, replace(view_state, plot_pane="cost"), step)
        case PlotPoint("map" as pane):
            # Keep the map visible for the branch that this click starts.
            return replace(view_state, plot_pane=pane)
        case PlotPoint(row=int(row)):
            return step_actions.clamp_state(layout, replace(view_state, row=row))
    return step_actions.go_forward(layout, view_state) if context.is_presenting else view_state


def handle_wheel(layout: Layout, view_state: ViewState, x: int, y: int, delta: int) -> ViewState:
    """Return the state after scrolling the pane at the cell (`x`, `y`) by `delta` notches."""
    slot = next(
        (
            slot
            for slot in layout.compute_slots(view_state)
            if 0 <= x - slot.x < slot.width and y - slot.y < slot.height
        ),
        None,
    )
    if slot and slot.pane == "working":
        return view_actions.scroll_equations(layout, view_state, 2 * delta)
    return (
        view_actions.move_row_cursor(layout, view_state, delta)
        if slot and slot.pane == "errors"
        else view_state
    )
