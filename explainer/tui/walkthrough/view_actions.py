"""Transitions that change the visible panes, rows or plots, but not the stage or step."""

from dataclasses import replace

from explainer.tui.walkthrough.error_rows import get_initial_row_index
from explainer.tui.walkthrough.frame import get_scroll_offset
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.plots import get_captioned_plot, get_slice_parameter_index
from explainer.tui.walkthrough.step_actions import clamp_state
from explainer.tui.walkthrough.view_state import PLAYBACK_PANE, PLOT_PANES, ViewState


def scroll_equations(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state with the equation pane scrolled by `delta` rows, if it is visible."""
    if (slot := layout.find_slot(view_state, "working")) is None:
        return view_state
    scrolled_state = replace(
        view_state,
        scroll_offset=get_scroll_offset(layout, view_state, slot) + delta,
        selected_cell=None,
    )
    return replace(scrolled_state, scroll_offset=get_scroll_offset(layout, scrolled_state, slot))


def go_to_row(layout: Layout, view_state: ViewState, row: int) -> ViewState:
    """Return the state with the cursor on `row`, showing the table unless the fit is visible."""
    view_state = clamp_state(layout, replace(view_state, row=row, selected_cell=None))
    row_slot = layout.find_slot(view_state, "errors") or layout.find_slot(view_state, "fit")
    return (
        view_state
        if row_slot or "errors" not in layout.get_panes(view_state.stage)
        else show_pane(layout, view_state, "errors")
    )


def move_row_cursor(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state with the cursor moved by `delta` training rows, clamped to the data."""
    if (train := layout.result.prepared.train) is None:
        return view_state
    if view_state.row is None:
        row_index = get_initial_row_index(layout.result, view_state.step) + delta - (delta > 0)
    else:
        row_index = (train.find_row_index(view_state.row) or 0) + delta
    return replace(
        view_state,
        row=int(train.row_numbers[max(0, min(row_index, len(train) - 1))]),
        selected_cell=None,
    )


def move_row_page(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state with the cursor moved by `delta` pages of the error table."""
    slot = layout.find_slot(view_state, "errors")
    page_size = len(layout.get_error_pane(view_state, slot.content_size).window) if slot else 10
    return move_row_cursor(layout, view_state, delta * page_size)


def move_line(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state after an up (`delta` -1) or down (1) key.

    It moves the row cursor, unless the error table is hidden and the equation pane overflows or the
    stage has no rows; then it scrolls.
    """
    slot = layout.find_slot(view_state, "working")
    if slot and not layout.find_slot(view_state, "errors"):
        is_scrollable = (
            len(layout.get_equation_pane(view_state, slot.content_size[0]).lines)
            > slot.content_size[1]
        )
        if is_scrollable or view_state.stage not in ("data", "predict", "measure"):
            return scroll_equations(layout, view_state, delta)
    return move_row_cursor(layout, view_state, delta)


def cycle_panel(layout: Layout, view_state: ViewState, delta: int) -> ViewState:
    """Return the state with the error table advanced by `delta` panels, wrapping around."""
    if (slot := layout.find_slot(view_state, "errors")) is None:
        return view_state
    error_pane = layout.get_error_pane(view_state, slot.content_size)
    return replace(
        view_state,
        panel_index=(error_pane.panel_index + delta) % error_pane.panel_count,
        selected_cell=None,
    )


def show_pane(layout: Layout, view_state: ViewState, pane: str) -> ViewState:
    """Return the state with `pane` visible, in the switchable plot slot or as the active tab."""
    view_state = replace(view_state, selected_cell=None)
    if layout.find_slot(view_state, pane) and pane != "working":
        return view_state
    plot_state = replace(view_state, plot_pane=pane)
    return (
        plot_state
        if pane in PLOT_PANES and layout.find_slot(plot_state, pane)
        else replace(view_state, pane=pane)
    )


def cycle_tab(layout: Layout, view_state: ViewState, delta: int = 1) -> ViewState:
    """Return the state with the tabbed slot advanced by `delta` tabs, wrapping around."""
    panes, slots = layout.get_panes(view_state.stage), layout.compute_slots(view_state)
    tabbed_slot = next((slot for slot in slots if len(slot.tabs) > 1), None)
    if (
        view_state.pane == PLAYBACK_PANE
        and not layout.is_two_column(view_state)
        and "working" in panes
    ):
        is_last_tab = (
            tabbed_slot is None
            or tabbed_slot.pane == tabbed_slot.tabs[-(delta > 0)]
            or len(slots) == 1
        )
        if is_last_tab:
            return replace(view_state, pane="working", plot_pane="", selected_cell=None)
    if tabbed_slot is None:
        return view_state
    pane = tabbed_slot.tabs[
        (tabbed_slot.tabs.index(tabbed_slot.pane) + delta) % len(tabbed_slot.tabs)
    ]
    view_state = replace(view_state, selected_cell=None)
    return (
        replace(view_state, pane=pane)
        if tabbed_slot.tabs == panes
        else replace(view_state, plot_pane=pane)
    )


def toggle_zoom(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state with a visible plot maximized, or else with the equation pane active."""
    plots = [slot.pane for slot in layout.compute_slots(view_state) if slot.pane in PLOT_PANES]
    if view_state.is_zoomed or not plots:
        return replace(view_state, is_zoomed=False, pane="working", selected_cell=None)
    return replace(
        view_state,
        is_zoomed=True,
        pane=view_state.plot_pane if view_state.plot_pane in plots else plots[0],
        selected_cell=None,
    )


def _show_pane_if_available(layout: Layout, view_state: ViewState, pane: str) -> ViewState:
    return (
        show_pane(layout, view_state, pane)
        if pane in layout.get_panes(view_state.stage)
        else view_state
    )


def toggle_log_axis(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state with the cost plot visible and its y axis toggled between log and linear."""
    is_log = get_captioned_plot(layout, view_state, "cost")[0].y.is_log
    return _show_pane_if_available(layout, replace(view_state, is_log_scale=not is_log), "cost")


def cycle_slice_parameter(layout: Layout, view_state: ViewState) -> ViewState:
    """Return the state with the slice plot on the next parameter, or first made visible."""
    if layout.find_slot(view_state, "slope") is None:
        return _show_pane_if_available(layout, view_state, "slope")
    parameter_count = len(layout.result.prepared.initial_parameters)
    return replace(
        view_state,
        slice_parameter_index=(get_slice_parameter_index(layout, view_state) + 1) % parameter_count,
    )


def set_map_parameters(
    layout: Layout, view_state: ViewState, parameter_indices: tuple[int, ...]
) -> ViewState:
    """Return the state with the cost map visible, with `parameter_indices` as its axes."""
    return _show_pane_if_available(
        layout,
        clamp_state(
            layout,
            replace(
                view_state,
                map_parameter_indices=parameter_indices,
                slice_parameter_index=parameter_indices[-1],
            ),
        ),
        "map",
    )
