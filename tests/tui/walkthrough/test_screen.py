import subprocess
import sys
import threading

import pytest

from explainer.errors import InputError
from explainer.problem.options import make_problem
from explainer.reports import figures
from explainer.tui.walkthrough import prefetch
from explainer.tui.walkthrough.screen import WalkthroughScreen
from explainer.tui.walkthrough.session import Session
from explainer.tui.widgets.full_screen import FullScreen
from tests.support.runs import HOUSES, LINE, solve_named_problem, solve_options
from tests.support.ui import run_app


def run_walkthrough(options, size=(80, 24), **settings):
    return run_app(lambda: WalkthroughScreen(make_problem(options)), size, **settings)


async def test_walkthrough_shows_hand_computed_values():
    async with run_walkthrough(LINE) as user:
        assert "The data" in user.text and "→ next" in user.lines[-1]
        await user.press("n", "right", "space")
        assert "6.3333" in user.text and "−23" in user.text
        await user.press("n")
        assert "step 1 of 3" in user.text and "1.2826" in user.text
        await user.press("left", "left")
        assert "θ₀ = 0.33333, θ₁ = 0.76667" in user.text
        await user.resize(140, 45)
        assert all(expected in user.text for expected in ("0.76667", "Errors at step 1", "The fit"))
        await user.press("q")
        assert user.app.return_code == 0


async def test_keys_sent_during_training_replay_in_order():
    async with run_walkthrough(LINE, wait=False) as user:
        await user.type_keys(["g", "2", "enter", "N", "right", "enter", "enter"])
        assert user.app.screen_stack[0].session.step == 1
        assert "the cost at step 1" in user.text and len(user.app.screen_stack) == 2


async def test_guess_typed_during_loading_is_applied():
    async with run_walkthrough(LINE, wait=False) as user:
        await user.type_keys("u17")
        assert user.app.screen.guess_view.guess_state.parameters[0] == 17


async def test_step_prompt_and_end_key_navigate():
    async with run_walkthrough(LINE | {"steps": 20_000}) as user:
        await user.press("g")
        await user.type_keys("30,000")
        assert "steps 0 to 20,000" in user.text
        await user.press("home", "delete", "1", "enter")
        assert "step 10,000 of 20,000" in user.text
        await user.press("end")
        assert "Converged" in user.text


async def test_trace_reaches_data_cell():
    async with run_walkthrough(LINE, (140, 45)) as user:
        await user.press("n", "right", "enter")
        assert "This is the cost at step 0" in user.text
        await user.press("enter", "enter", "enter")
        assert "6.3333    This is the cost at step 0." in user.text
        await user.type_keys(["enter", "down", "enter"])
        assert "has 2 in the column y" in user.text and "open it" not in user.lines[-1]
        await user.press("escape", "escape")
        await user.click("−15")
        assert "in row 3" in user.text


async def test_fix_key_adds_converging_branch():
    async with run_walkthrough(HOUSES | {"rate": 0.01}, (140, 45)) as user:
        await user.press("end")
        assert "Diverged" in user.text and "f applies the fix" in user.text
        await user.press("f")
        assert "Run 2" in user.notifications[0]
        await user.press("end")
        assert not user.notifications
        assert "Converged" in user.text and "first run" in user.text
        await user.press("v", "end")
        assert "Diverged" in user.text


async def test_playback_ends_at_result():
    async with run_walkthrough(LINE) as user:
        walkthrough = user.app.screen.walkthrough
        await user.press("p")
        assert "The fit" in user.text and "The cost, step" in user.text
        await user.press(*"+++")
        while walkthrough.is_playing:
            await user.wait_until_idle()
        await user.wait_until_idle()
        assert user.app.screen.session.stage == "result"


async def test_long_run_shows_progress_and_stops_on_escape(monkeypatch):
    monkeypatch.setattr("explainer.tui.typeahead._MAX_POLL_COUNT", 3)
    async with run_walkthrough(LINE | {"steps": 10**8, "optimizer": "adam"}, wait=False) as user:
        await user.wait_for_text("of at most 100,000,000")
        await user.type_keys(["right", "escape"])  # a deferred key does not block escape
        assert user.app.screen.session.result.run.stop_reason == "stopped"


async def test_walkthrough_keys_are_disabled_while_branch_trains():
    async with run_walkthrough(
        LINE | {"steps": 10**8, "optimizer": "adam", "tolerance": 1.0}
    ) as user:
        await user.press("e")
        user.app.screen.form.select_field("tolerance")
        await user.press("backspace")
        user.send("enter")
        await user.wait_for_text("of at most 100,000,000")
        for key, expected in (("?", "Keys here"), ("escape", "of at most")):
            user.send(key)
            await user.wait_for_text(expected)
        assert user.app.focused is None
        assert "stop here" in user.lines[-1] and "next" not in user.lines[-1]
        await user.press("escape", "n")
        assert "step 1 of" in user.text


@pytest.mark.parametrize("key, expected", [("n", "Working out step 0"), ("end", "Trying fixes")])
async def test_slow_frame_shows_status(key, expected, monkeypatch):
    monkeypatch.setattr("explainer.tui.workers.SPINNER_DELAY_SECONDS", 0)
    monkeypatch.setattr(prefetch, "_PREFETCHED_TRANSITIONS", ())
    release, render_frame = threading.Event(), prefetch.render_frame
    async with run_walkthrough(LINE | {"rate": 10}) as user:
        monkeypatch.setattr(
            prefetch, "render_frame", lambda *arguments: release.wait() and render_frame(*arguments)
        )
        user.send(key)
        await user.wait_for_text(expected)
        release.set()
        await user.wait_until_idle()
        assert expected not in user.text and "The data" not in user.text


async def test_enter_on_plot_selects_number_in_equation_pane():
    async with run_walkthrough(LINE) as user:
        await user.press("n", "z")
        assert "We start from" not in user.text
        await user.press("enter")
        assert "This is" in user.text and not user.notifications


async def test_overlay_replaces_all_border_notes():
    async with run_walkthrough(LINE) as user:
        await user.press("n", "z")
        initial_border = user.lines[-2]
        user.app.screen.walkthrough.set_overlay("play")
        await user.wait_until_idle()
        assert "view" in initial_border
        assert user.lines[-2] == "╰─ play " + "─" * 71 + "╯"


async def test_navigation_keys_open_screens_and_escape_returns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with run_walkthrough(LINE) as user:
        screen = user.app.screen
        await user.press("n", "f", "n")
        for key in "ebutcidsoxgr?":
            await user.press(key)
            assert user.app.screen is not screen, key
            await user.press("escape")
            assert user.app.screen is screen and "step 1 of" in user.text, key


async def test_invalid_problem_exits_with_input_error():
    async with run_walkthrough(HOUSES | {"model": "price = a*sizee"}) as user:
        pass
    assert isinstance(user.app.return_value, InputError)


async def test_title_renders_as_plain_text():
    async with run_walkthrough(LINE | {"title": "[red]a[/] \x1b[2J"}) as user:
        assert "[red]a[/]" in user.text and "\x1b" not in user.text


def test_branches_align_at_origin_step():
    first_result = solve_named_problem("line")
    b, w = first_result.run.get_record(2).parameters
    session = Session(first_result)
    session.add(
        solve_options(**LINE | {"rate": 0.2, "start": {"theta0": b, "theta1": w}}), "faster", 2
    )
    assert (session.step, session.branch.offset) == (0, 2)
    results = [branch.result for branch in session.branches]
    plot = figures.build_cost_plot(results, 0, active_index=1, offsets=[0, 2])
    markers = [(series.x[0], series.y[0]) for series in plot.series if series.kind == "points"]
    assert markers == [pytest.approx((2, first_result.run.get_record(2).cost))] * 2
    session.activate(0)
    assert session.step == 2
    session.remove(0)
    assert (session.branch.label, session.step) == ("faster", 0)


def test_screen_module_does_not_import_numpy():
    code = "import sys, explainer.tui.walkthrough.screen; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_practice_starts_at_current_stage():
    async with run_walkthrough(LINE) as user:
        await user.press("t")
        assert "Practice: the derivation" in user.text
        await user.press("escape", "n", "t")
        assert "Practice: step 0" in user.text


async def test_data_note_names_key_instead_of_option():
    async with run_walkthrough({"table": "a,b,c\n1,5,2\n4,2,3\n2,3,7\n5,5,1", "steps": 1}) as user:
        assert "To choose another column, press d." in user.text


async def test_escape_confirms_before_discarding_cells_or_runs():
    async with run_app(FullScreen) as user:
        user.app.push_screen(screen := WalkthroughScreen(make_problem(LINE)))
        await user.type_keys(["d", "c", "9", "enter", "escape", "escape"])
        assert "cells will not be kept" in user.text
        await user.press("escape", "enter")
        assert screen.session.branch.label == "edited: y from x"
        await user.press("escape")
        assert "You have 1 unsaved run" in user.text
        await user.press("y")
        assert len(user.app.screen_stack) == 1
