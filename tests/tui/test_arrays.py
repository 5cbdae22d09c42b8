"""The screens with array parameters and class targets, driven by keys."""

import numpy as np
import pytest
from scipy.special import log_softmax

from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem, update_problem
from explainer.problem.problem_file import load_problem
from explainer.tui.screens.data.screen import DataScreen
from explainer.tui.screens.edit.predict import PredictScreen
from explainer.tui.screens.edit.screen import EditScreen
from explainer.tui.screens.guess.screen import GuessScreen
from explainer.tui.walkthrough import step_actions
from explainer.tui.walkthrough.screen import WalkthroughScreen
from explainer.tui.widgets.plot_view import PlotView
from tests.support.runs import solve_options
from tests.support.sessions import create_session, open_screen
from tests.support.ui import run_app
from tests.support.walkthroughs import (
    ARRAY_PROBLEMS,
    build_layout,
    collect_states,
    get_initial_state,
    render_screen_text,
)

FLOWER_INPUTS = np.array([[1, 4, 3, 3, 0, 0, 2, 1, 0, 0], [2, 1, 1, 0, 2, 4, 4, 0, 1, 3]]).T
FLOWER_CLASSES = [0, 0, 0, 0, 1, 1, 1, 2, 2, 2]


def open_example(name, **changes):
    problem = update_problem(load_problem(name), changes)
    return run_app(lambda: WalkthroughScreen(problem))


@pytest.mark.parametrize("name", ARRAY_PROBLEMS)
def test_forward_key_reaches_every_stage_within_80x24(name):
    layout = build_layout(solve_options(**ARRAY_PROBLEMS[name]))

    def skip_later_steps(layout, view_state):
        next_state = step_actions.go_forward(layout, view_state)
        is_second_step = (view_state.step, next_state.step) == (0, 1)
        return step_actions.go_to_end(layout, next_state) if is_second_step else next_state

    view_states = collect_states(skip_later_steps, layout, get_initial_state(layout))
    assert {view_state.stage for view_state in view_states} == set(layout.stages)
    text = "\n".join(render_screen_text(layout, view_state) for view_state in view_states)
    assert "⎡" in text and "∂J" in text


def test_scrolling_never_splits_a_matrix():
    table = "a,b,c,d,kind\n" + "\n".join(
        f"{k / 7},{k % 5 / 3},{k % 4 / 9},{k % 7 / 11},{'xyz'[k % 3]}" for k in range(20)
    )
    options = ARRAY_PROBLEMS["layers by row"] | {"table": table, "scale": "zscore"}
    layout = build_layout(solve_options(**options), stages=("predict", "slopes", "adjust"))
    view_state = get_initial_state(layout)
    while view_state.step == 0:
        text = render_screen_text(layout, view_state)
        assert text.count("⎡") == text.count("⎣"), text
        view_state = step_actions.go_forward(layout, view_state)


async def test_picked_entry_is_traced_to_the_data():
    async with open_example("flowers", steps=2) as user:
        await user.type_keys(["g", "0", "enter"])
        assert "z₁ = 1·1 + 0·2 + 0 = 1" in user.text
        await user.press("enter", "enter")
        assert "This is the prediction for daisy in row 1 at step 0" in user.text
        await user.press("enter")
        assert "stripes in row 1" in user.text


async def test_map_prompt_accepts_entries_with_commas():
    async with open_example("flowers", steps=2) as user:
        await user.type_keys(["g", "0", "enter"])
        await user.press("m")
        await user.type_keys([*"W[2, 1],b[3]", "enter"])
        assert "The cost map" in user.text and "W₂₁" in user.text and "b₃" in user.text


async def test_click_on_map_starts_branch_with_vector_start():
    async with open_example("least-squares", steps=2) as user:
        await user.type_keys(["g", "0", "enter"])
        await user.click("Map")
        await user.click((40, 10))
        session = user.app.screen.session
        assert len(session.branches) == 2
        assert np.shape(session.problem.start["w"]) == (2,)


@pytest.mark.parametrize("keys", [[*"0.1"], ["down", *"random"], ["down", *"b2=1"]])
async def test_edit_keeps_shapes_that_only_the_start_gave(keys):
    async with open_screen(lambda: EditScreen(create_session("xor", 2))) as user:
        await user.type_keys(keys)
        await user.press("enter")
    (request,) = user.results
    assert solve_problem(request.problem).prepared.model.layout.size == 9


async def test_edit_resizes_a_layer_through_shapes():
    async with open_screen(lambda: EditScreen(create_session("xor", 2))) as user:
        while "▸ shapes" not in user.text:
            await user.press("down")
        await user.type_keys("h=4")
        await user.press("enter")
    (request,) = user.results
    assert np.shape(request.problem.start["W1"]) == (4, 2)


async def test_edit_reads_vector_start():
    async with open_screen(lambda: EditScreen(create_session("least-squares"))) as user:
        await user.type_keys(["down", *"w=[2,3]"])
        assert "w = [2, 3], where J = 3" in user.text


async def test_guess_by_entry_shows_its_cost():
    async with open_screen(lambda: GuessScreen(create_session("flowers"))) as user:
        await user.type_keys(["down", "2", "enter"])
        scores = FLOWER_INPUTS @ np.array([[1, 2], [0, 1], [1, -1]]).T
        expected = -log_softmax(scores, axis=1)[range(10), FLOWER_CLASSES].mean()
        assert f"Cost J = {expected:.5g}" in user.text


async def test_guess_refuses_large_network_and_stays_on_walkthrough():
    options = ARRAY_PROBLEMS["layers by column"] | {"shapes": {"h": 60}}
    async with run_app(lambda: WalkthroughScreen(make_problem(options))) as user:
        await user.press("u")
        assert isinstance(user.app.screen, WalkthroughScreen)
        assert "363 numbers" in user.notifications[0]


async def test_predict_shows_class_and_its_point_among_the_regions():
    async with open_screen(lambda: PredictScreen(create_session("flowers")), (140, 45)) as user:
        assert "kind = lily" in user.text and "lily 0.733" in user.text
        point = user.app.screen.query_one(PlotView).plot.series[-1]
        assert (point.x, point.y) == (1, 3)


async def test_data_screen_selects_class_target():
    problem = make_problem({"table": ARRAY_PROBLEMS["layers by row"]["table"], "target": "dose"})
    async with open_screen(lambda: DataScreen(problem)) as user:
        await user.press("end", "p")
        assert "Predict tree from age, with softmax regression." in user.text
        await user.press("enter")
    model = solve_problem(update_problem(user.results[0].problem, {"steps": 1})).prepared.model
    assert model.classes == ("ash", "birch", "cedar")


async def test_saved_branch_repeats_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with open_example("xor") as user:
        session = user.app.screen.session
        await user.press("g", "1", "enter", "e", *"0.1", "enter", "s", "enter")
        expected = session.result.run.history.costs
    (path,) = tmp_path.glob("*.toml")
    assert solve_problem(load_problem(str(path))).run.history.costs == pytest.approx(expected)


async def test_check_screen_accepts_a_vector():
    async with open_example("least-squares", steps=2) as user:
        await user.press("c")
        await user.type_keys([*"gradient.w@0 = [-30, -48]", "enter"])
        assert "1 of 1 right" in user.text
