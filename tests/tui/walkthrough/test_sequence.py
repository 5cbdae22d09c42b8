"""The sequence of frames that `go_forward` produces, and the other view state transitions."""

from dataclasses import replace

import numpy as np
import pytest

from explainer.pipeline.solve import solve_problem
from explainer.printing.palette import DARK_PALETTE
from explainer.problem.schema import Problem
from explainer.rendering.terminal.render_buffer import RenderOptions
from explainer.tui.walkthrough import selection, step_actions, view_actions
from explainer.tui.walkthrough.frame import render_frame
from explainer.tui.walkthrough.presenter import render_large_text
from explainer.tui.walkthrough.view_state import ViewState
from tests.support.lines import get_line_text
from tests.support.runs import HOUSES, PROBLEMS, solve_named_problem, solve_options
from tests.support.walkthroughs import (
    LARGE_SIZE,
    SMALL_SIZE,
    build_layout,
    collect_states,
    get_initial_state,
    render_screen_text,
)


def solve_one_step(name):
    return solve_options(**PROBLEMS[name] | {"steps": 1})


@pytest.mark.parametrize(
    ("name", "size", "is_presenting"),
    [
        ("houses", SMALL_SIZE, False),
        ("houses", SMALL_SIZE, True),
        ("logistic", LARGE_SIZE, False),
        ("networks", SMALL_SIZE, False),
        ("objective", (120, 23), False),
    ],
)
@pytest.mark.usefixtures("no_fix_search")
def test_go_forward_shows_every_line_and_go_back_reverses_it(name, size, is_presenting):
    layout = build_layout(solve_one_step(name), size, is_presenting=is_presenting)
    view_states = collect_states(step_actions.go_forward, layout, get_initial_state(layout))
    assert list(dict.fromkeys(view_state.stage for view_state in view_states)) == list(
        layout.stages
    )
    screens_by_fragment, panes = {}, {}
    for view_state in view_states:
        screens_by_fragment.setdefault(
            (view_state.stage, view_state.step, view_state.fragment_index), []
        ).append(render_screen_text(layout, view_state))
        panes.setdefault(view_state.stage, set()).update(
            slot.pane for slot in layout.compute_slots(view_state)
        )
    for view_state in view_states:
        if slot := layout.find_slot(view_state, "working"):
            screens = "\n".join(
                screens_by_fragment[view_state.stage, view_state.step, view_state.fragment_index]
            )
            equation_pane = layout.get_equation_pane(view_state, slot.content_size[0])
            for line in equation_pane.lines[equation_pane.first_new_row :]:
                assert get_line_text(line).strip() in screens
    if layout.result.prepared.train:
        assert "errors" in panes["measure"] and "fit" in panes["predict"] & panes["adjust"]
    reverse_states = collect_states(step_actions.go_back, layout, view_states[-1])
    assert [render_screen_text(layout, state) for state in reverse_states[-3:]] == [
        render_screen_text(layout, state) for state in view_states[2::-1]
    ]
    assert [
        (state.stage, state.step, state.fragment_index, state.pane)
        for state in reverse_states[::-1]
    ] == [(state.stage, state.step, state.fragment_index, state.pane) for state in view_states]


def test_rule_highlight_covers_only_its_two_lines():
    layout, view_state = (
        build_layout(solve_named_problem("line"), LARGE_SIZE),
        ViewState("derive", fragment_index=2),
    )
    highlighted_texts = [
        get_line_text(
            segment for segment in line if segment.style and segment.style.bgcolor
        ).strip()
        for line in layout.get_equation_pane(view_state, 80).lines
    ]
    assert [text for text in highlighted_texts if "(" in text] == [
        "─── (ŷᵢ − yᵢ)",
        "─── (θ₀ + θ₁xᵢ)",
    ]
    assert "2s cancel" not in render_screen_text(layout, view_state)


def test_enter_expands_current_line():
    layout, view_state = (
        build_layout(solve_named_problem("line")),
        ViewState("derive", fragment_index=3),
    )
    expanded_state = selection.activate_selection(layout, view_state)
    assert "▾" in render_screen_text(layout, expanded_state) and "▾" not in render_screen_text(
        layout, view_state
    )
    assert selection.activate_selection(layout, expanded_state).expanded_paths == frozenset()


def test_hidden_result_is_absent_until_revealed():
    layout = build_layout(solve_named_problem("line"), is_presenting=True, hides_results=True)
    view_state = ViewState("measure", fragment_index=2)
    assert "38" in render_screen_text(layout, view_state) and "6.3333" not in render_screen_text(
        layout, view_state
    )
    assert "6.3333" in render_screen_text(layout, step_actions.go_forward(layout, view_state))


def test_large_text_scales_down_to_fit():
    assert render_large_text("1.7", 40, 5, ascii_only=True) == [
        "  ##        ######",
        "####            ##",
        "  ##            ##",
        "  ##            ##",
        "######  ##      ##",
    ]
    assert len(render_large_text("142,884,655,000", 76, 10, ascii_only=False)) == 3
    assert render_large_text("142,884,655,000", 20, 10, ascii_only=False) == []


def test_error_pane_shows_any_row_with_totals():
    x = np.arange(200_000.0) % 1000
    layout = build_layout(
        solve_problem(Problem(data={"x": x, "y": x + 1}, rate=1e-9, steps=1)), LARGE_SIZE
    )
    view_state = view_actions.go_to_row(layout, ViewState("measure"), 123_457)
    screen = render_screen_text(layout, view_state)
    row = next(line for line in screen.split("\n") if "▸" in line).replace(",", "").split()
    assert row[1:4] == ["123457", "456", "457"]
    assert "−100,100,000" in screen and "◉" in screen
    assert view_actions.move_row_cursor(layout, view_state, 10**9).row == 200_000


def test_wide_table_is_split_into_panels():
    layout = build_layout(solve_one_step("networks"), (60, 14), stages=("measure",))
    view_states = collect_states(step_actions.go_forward, layout, ViewState("measure"))
    panel_indices = [
        state.panel_index for state in view_states if state.pane == "errors" and state.step == 0
    ]
    assert len(panel_indices) > 1 and panel_indices == list(range(len(panel_indices)))


def test_selection_reaches_every_visible_number():
    layout = build_layout(solve_named_problem("line"), LARGE_SIZE)
    view_state = selection.activate_selection(layout, ViewState("measure"))
    assert (
        selection.find_selected_target(render_frame(layout, view_state), view_state).key == "cost@0"
    )
    selected_keys = set()
    for _ in render_frame(layout, view_state).selectable_targets:
        view_state = selection.move_horizontally(layout, view_state, 1)
        selected_keys.add(
            selection.find_selected_target(render_frame(layout, view_state), view_state).key
        )
    assert {"error.3@0", "prediction.2@0", "theta1@0", "cost@0"} <= selected_keys


def test_point_click_selects_its_row():
    layout, view_state = build_layout(solve_named_problem("line"), LARGE_SIZE), ViewState("measure")
    y, line = next(
        (y, line)
        for y, line in enumerate(render_screen_text(layout, view_state).split("\n"))
        if "●" in line
    )
    assert selection.handle_click(layout, view_state, line.index("●"), y).row == 3


@pytest.mark.parametrize("size", [(1, 1), (20, 6), (42, 19), (120, 16), (250, 70)])
def test_frame_fills_any_terminal_size(size):
    layout = build_layout(
        solve_options(**HOUSES, steps=1), size, RenderOptions(None, is_ascii=True)
    )
    for stage in layout.stages:
        view_state = step_actions.go_to_stage(layout, ViewState(), stage)
        for pane in ("working", "errors", "watch"):
            screen = render_screen_text(layout, replace(view_state, pane=pane))
            assert screen.isascii() and screen.count("\n") == size[1] - 1


def test_plot_only_layout_advances_by_whole_steps():
    layout = build_layout(
        solve_named_problem("line"),
        (80, 19),
        RenderOptions(DARK_PALETTE),
        panes=("fit", "cost"),
        stages=("predict",),
    )
    view_states = collect_states(step_actions.go_forward, layout, ViewState("predict"))
    assert [view_state.step for view_state in view_states] == [0, 1, 2, 3]
    assert [slot.pane for slot in layout.compute_slots(view_states[0])] == ["fit", "cost"]


def test_error_pane_and_cursor_start_at_batch():
    table = "x,y\n" + "\n".join(f"{index},{index % 7}" for index in range(60))
    layout = build_layout(solve_options(table=table, batch=5, steps=9), LARGE_SIZE)
    view_state = step_actions.go_to_stage(layout, get_initial_state(layout), "slopes", 7)
    assert "36–" in (screen := render_screen_text(layout, view_state))
    assert "•" in next(line for line in screen.split("\n") if " 36 " in line)
    assert "all rows, not the batch" in screen
    assert view_actions.move_line(layout, view_state, 1).row == 36
    first_step_state = step_actions.go_to_stage(layout, view_state, "slopes", 0)
    assert "gradient over all rows" in render_screen_text(layout, first_step_state)


def test_last_panel_is_filled_with_preceding_columns():
    layout = build_layout(solve_named_problem("houses"))
    view_state = step_actions.go_to_stage(layout, get_initial_state(layout), "slopes", 1)
    wide_pane, narrow_pane = (layout.get_error_pane(view_state, (width, 12)) for width in (200, 56))
    assert narrow_pane.panel_count > 1 and narrow_pane.panel_index == narrow_pane.panel_count - 1
    assert (
        get_line_text(narrow_pane.lines[2]).split()[-3:]
        == get_line_text(wide_pane.lines[2]).split()[-3:]
    )
    stacked_pane = layout.get_error_pane(view_state, (56, 40))
    quantities = [region.key for region in stacked_pane.regions if region.kind == "quantity"]
    assert len(set(quantities)) > 8
    assert len(quantities) == sum(region.kind == "quantity" for region in wide_pane.regions)


def test_small_plot_omits_long_caption():
    layout = build_layout(solve_named_problem("houses"))
    view_state = step_actions.advance_playback(layout, get_initial_state(layout), 0)
    assert "The line is what" not in render_screen_text(layout, view_state)
    assert "The line is what" in render_screen_text(layout, replace(view_state, pane="fit"))


def test_slide_keeps_footnote_with_table():
    layout = build_layout(solve_named_problem("houses"), is_presenting=True)
    view_states = collect_states(
        step_actions.go_forward, layout, step_actions.go_to_end(layout, get_initial_state(layout))
    )
    (footnote_screen,) = [
        screen
        for view_state in view_states
        if "A separate solver" in (screen := render_screen_text(layout, view_state))
    ]
    assert "θ₁" in footnote_screen


def test_slide_keeps_footnote_with_last_equation():
    layout = build_layout(solve_named_problem("logistic"), is_presenting=True)
    screens = (
        render_screen_text(layout, view_state)
        for view_state in collect_states(step_actions.go_forward, layout, get_initial_state(layout))
    )
    assert "ŷ =" in next(screen for screen in screens if "predicted in the same way" in screen)
