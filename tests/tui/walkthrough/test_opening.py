import pytest

from explainer.problem.examples import load_examples
from explainer.problem.problem_file import read_problem
from explainer.tui.walkthrough import opening
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.ui import run_app

TITLE = "This is what we will explain"


def open_example(name, **settings):
    problem = read_problem(load_examples()[name].path)
    return run_app(lambda: WalkthroughScreen(problem, has_opening=True), **settings)


async def test_opening_plays_to_last_step_then_sequence_starts_at_data(monkeypatch):
    monkeypatch.setattr(opening, "_MAX_SECONDS", 0.1)
    async with open_example("houses") as user:
        await user.wait_for_text("explains it from the start")
        assert TITLE in user.text
        assert "converged" in user.lines[0]
        await user.press("right")
        assert "The data" in user.text
        assert "t practise  c check my answers" in user.text
        assert "Result" in user.lines[1]


@pytest.mark.parametrize("key", ["right", "escape", "enter", "j", None])
async def test_any_key_or_click_skips_opening_and_n_reaches_first_update(monkeypatch, key):
    monkeypatch.setattr(opening, "_MAX_SECONDS", 1000)
    async with open_example(next(iter(load_examples()))) as user:
        await user.wait_for_text(TITLE)
        await (user.press(key) if key else user.click((60, 10)))
        assert "The data" in user.text
        await user.press("n")
        assert "step 0 of" in user.lines[0]
        assert "J = 5.5" in user.lines[0]


async def test_presenter_starts_opening_with_first_press():
    async with open_example("houses", is_presenting=True) as user:
        await user.wait_for_text("→ plays the whole run")
        assert user.app.screen.walkthrough.view_state.step == 0
        await user.press("pagedown")
        assert TITLE in user.text
        assert "→ plays the whole run" not in user.text


async def test_scaled_fit_is_titled_in_units_of_working_with_conversion():
    async with open_example("houses") as user:
        await user.press("n", "]", "]", "]")
        assert "= 149,520" in user.text
        await user.press("right")
        assert "ŷ = 149,520 + 57,169x′" in user.text
        assert "size = 931.5 + 419.49·x′" in user.text
