import pytest
from textual.events import Paste

from explainer.problem.options import make_problem
from explainer.tui.screens.data.open_actions import open_file
from explainer.tui.screens.home.screen import HomeScreen
from explainer.tui.walkthrough.screen import WalkthroughScreen
from explainer.tui.widgets.dialogs import ChoiceDialog, PromptDialog
from explainer.tui.widgets.full_screen import FullScreen
from tests.support.pages import HostScreen
from tests.support.runs import LINE
from tests.support.ui import run_app


def run_walkthrough(size=(80, 24), **settings):
    return run_app(lambda: WalkthroughScreen(make_problem(LINE | {"steps": 20})), size, **settings)


def find_plot_cell(user, pane, x, y):
    """Return the cell of `pane` whose data coordinates are nearest (`x`, `y`)."""
    frame = user.app.screen.walkthrough.rendered.frame
    width, height = user.app.size
    cells = [(column, row) for column in range(width) for row in range(height)]
    points = {
        cell: point for cell in cells if (point := frame.find_point(*cell)) and point.pane == pane
    }
    return min(
        points, key=lambda cell: abs(points[cell].values[0] - x) + abs(points[cell].values[1] - y)
    )


async def test_key_hint_runs_only_on_left_click():
    async with run_app(HostScreen) as user:
        await user.click((55, 23))
        await user.click("record", button=3)
        assert user.app.screen_stack[-1].events == []
        await user.click("record", times=2)
        assert user.app.screen.events == ["record"] * 2


async def test_double_click_opens_one_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/a.csv").write_text("x,y\n1,2\n2,5\n3,6")
    async with run_app(FullScreen) as user:
        open_file(user.app)
        await user.wait_until_idle()
        await user.click("rows/", times=2)
        assert "Open a file" in user.text
        await user.click("a.csv", times=2)
        assert "Predict y from x" in user.text
        await user.click("esc close", times=2)
        assert "Open a file" in user.text and "a.csv" in user.text


async def test_dialog_scrolls_by_bar_and_keeps_input_on_outside_click():
    async with run_app(HostScreen) as user:
        screen = user.app.screen
        dialog = ChoiceDialog("Many", [(f"item {index}.", "", index) for index in range(60)])
        user.app.push_screen(dialog, screen.events.append)
        await user.wait_until_idle()
        menu_region = dialog.query_one("Menu").region
        await user.click((menu_region.right - 1, menu_region.bottom - 1))
        assert "item 59." in user.text and screen.events == []
        await user.click((0, 5))
        assert screen.events == [None]
        user.app.push_screen(PromptDialog("Name", "Who?", str, "half a na"))
        await user.wait_until_idle()
        await user.click((0, 5))
        assert "half a na" in user.text


async def test_pane_notes_are_clickable():
    async with run_walkthrough() as user:
        await user.click("→ the picture")
        assert "[Fit]" in user.text
        await user.click("tab next view")
        assert "[Working]" in user.text


async def test_plot_click_selects_step_or_initial_parameters():
    async with run_walkthrough((140, 45)) as user:
        session = user.app.screen.session
        await user.press("n")
        await user.click(find_plot_cell(user, "cost", 12, 1))
        assert session.step == 12
        await user.click("Map")
        await user.click(find_plot_cell(user, "map", 0.6, 0.5))
        assert session.result.run.get_record(0).parameters == pytest.approx([0.6, 0.5], abs=0.2)
        assert len(session.branches) == 2 and "[Map]" in user.text


async def test_slide_click_advances_and_keeps_preceding_fragment():
    async with run_walkthrough(is_presenting=True) as user:
        await user.click((40, 20))
        assert "2 of" in user.text and "learns to predict" in user.text


@pytest.mark.parametrize("is_remote", [False, True])
async def test_home_screen_opens_pasted_table_or_path(tmp_path, is_remote):
    (path := tmp_path / "my rows.csv").write_text("age,price\n1,2\n2,5\n3,6")
    async with run_app(HomeScreen, is_remote=is_remote) as user:
        user.app.post_message(Paste(f"'{path}' "))
        await user.wait_until_idle()
        assert ("Predict price from age" in user.text) != is_remote
        await user.press("escape")
        user.app.post_message(Paste("a\tb\r1\t2\r2\t4\r3\t7"))
        await user.wait_until_idle()
        assert "Predict b from a" in user.text
        await user.press("escape", "9", "escape", "n")
        assert "Paste a table" in user.text and "3 rows of 9a and b" in user.text


async def test_saved_guesses_persist_after_closing_guess_screen():
    async with run_walkthrough() as user:
        await user.press("u", "7", "space", "escape", "u")
        assert [
            guess.parameters[0] for guess in user.app.screen.guess_view.guess_state.saved_guesses
        ] == [7]


async def test_map_click_starts_under_the_pointer_when_parameters_are_far_from_zero():
    problem = make_problem({"objective": "(x - 2024)^2 + y^2", "start": "x=2022,y=1", "steps": 5})
    async with run_app(lambda: WalkthroughScreen(problem), (140, 45)) as user:
        await user.press("n")
        await user.click(find_plot_cell(user, "map", 2023, 0.5))
        initial_parameters = user.app.screen.session.result.run.get_record(0).parameters
        assert initial_parameters == pytest.approx([2023, 0.5], abs=0.2)
