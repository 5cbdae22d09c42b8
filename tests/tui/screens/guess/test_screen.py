import re

import pytest

from explainer.pipeline.solve import solve_problem
from explainer.problem.problem_file import load_problem
from explainer.tui.screens.guess.screen import GuessScreen
from explainer.tui.walkthrough.screen import WalkthroughScreen
from explainer.tui.walkthrough.session import Session
from tests.support.runs import LINE, YEARS, solve_named_problem, solve_options
from tests.support.sessions import create_session, open_screen
from tests.support.ui import run_app


async def test_saved_guesses_are_ranked_and_best_initializes_descent():
    async with open_screen(lambda: GuessScreen(create_session("houses"))) as user:
        await user.type_keys("60,000")
        await user.press("down", *"468", "space", "right", "space", "v")
        assert "ŷ = 60,000 + 488·size" in user.text
        assert "↑ worse" in user.text
        assert "186,880" in user.text  # the first row's prediction
        assert [line.split()[1:4] for line in user.lines if "60,000  " in line] == [
            ["1", "60,000", "468"],
            ["2", "60,000", "488"],
        ]
        await user.press("d")
    (request,) = user.results
    assert solve_problem(request.problem).run.get_record(0).cost == pytest.approx(546_039_388)


async def test_click_on_slider_or_plot_updates_parameters():
    async with open_screen(lambda: GuessScreen(create_session("houses"))) as user:
        guess_state = user.app.screen.guess_view.guess_state
        await user.click("▶")
        assert guess_state.parameters.tolist() == [20_000, 0]
        await user.press("down")
        await user.pilot.click(offset=(70, 6))
        await user.wait_until_idle()
        assert guess_state.parameters[0] == 20_000 and 300 < guess_state.parameters[1] < 700


def read_cost(user):
    return float(re.search(r"Cost J = ([\d,.]+)", user.text)[1].replace(",", ""))


async def test_typed_value_is_compared_with_the_cost_before_typing():
    session = Session(solve_options(**LINE | {"start": {"theta0": 900}}))
    async with open_screen(lambda: GuessScreen(session)) as user:
        await user.type_keys("100")
        assert "↓ better" in user.text
        await user.press("backspace", "backspace", "backspace")
        assert user.app.screen.guess_view.guess_state.parameters.tolist() == [900, 0]
        await user.press(*"100", "enter", *"100")
        assert "the same" in user.text


@pytest.mark.parametrize(("text", "expected"), [("4a+3b", 900), ("1e", 900), ("3/4", 0.75)])
async def test_typed_text_sets_parameter_only_if_it_is_a_number(text, expected):
    session = Session(solve_options(**LINE | {"start": {"theta0": 900}}))
    async with open_screen(lambda: GuessScreen(session)) as user:
        await user.type_keys(text)
        assert f"{text}_" in user.text
        await user.press("enter")
        assert user.app.screen.guess_view.guess_state.parameters.tolist() == [expected, 0]


@pytest.mark.parametrize("model", ["linear", "sales = b - w*Year"])
async def test_arrow_keys_rotate_line_for_uncentered_feature(model):
    session = Session(solve_options(**YEARS, model=model))
    async with open_screen(lambda: GuessScreen(session)) as user:
        await user.press(*"140", "down")
        horizontal_line_cost = read_cost(user)
        assert "tilt" in user.text
        await user.press(*["right" if model == "linear" else "left"] * 10)
        assert read_cost(user) < horizontal_line_cost / 10


async def test_click_rotates_line_and_typing_sets_one_parameter_for_uncentered_feature():
    async with open_screen(lambda: GuessScreen(Session(solve_options(**YEARS)))) as user:
        await user.press(*"140", "down")
        horizontal_line_cost = read_cost(user)
        await user.click((72, 5))
        assert read_cost(user) < horizontal_line_cost / 3
        await user.type_keys(["up", *"-20050", "down", *"10"])
        assert user.app.screen.guess_view.guess_state.parameters.tolist() == [-20050, 10]


async def test_guess_at_late_step_matches_run_cost_for_uncentered_feature():
    session = Session(solve_options(**YEARS, scale="zscore", rate=0.3, steps=9))
    session.seek(8)
    async with open_screen(lambda: GuessScreen(session)) as user:
        assert read_cost(user) == pytest.approx(session.result.run.get_record(8).cost, rel=0.05)


@pytest.mark.parametrize("phase", ["predict", "result"])
async def test_guess_after_a_diverged_run_starts_from_step_zero(phase):
    session = Session(solve_named_problem("diverged"))
    session.seek(session.result.run.last_step, phase)
    async with open_screen(lambda: GuessScreen(session)) as user:
        assert user.app.screen.guess_view.guess_state.parameters.tolist() == [0, 0]


async def test_guess_opened_at_the_result_starts_from_step_zero():
    async with run_app(lambda: WalkthroughScreen(load_problem("houses"))) as user:
        await user.press("end", "u")
        assert user.app.screen.guess_view.guess_state.parameters.tolist() == [0, 0]
