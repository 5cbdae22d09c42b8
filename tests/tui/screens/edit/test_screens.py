import random
import re

import pytest

from explainer.document import Style
from explainer.pipeline.branching import create_branch
from explainer.pipeline.solve import solve_problem
from explainer.printing.inline import format_inline
from explainer.problem.problem_file import load_problem
from explainer.reports.step.trace import trace_quantity
from explainer.tui.screens.data.screen import DataScreen
from explainer.tui.screens.edit.branches import BranchesScreen
from explainer.tui.screens.edit.form_fields import format_field_value, list_editable_keys
from explainer.tui.screens.edit.predict import PredictScreen
from explainer.tui.screens.edit.screen import EditScreen
from explainer.tui.screens.guess.screen import GuessScreen
from explainer.tui.walkthrough.session import Session
from explainer.tui.widgets.plot_view import PlotView
from tests.support.runs import LINE, YEARS, solve_named_problem, solve_options
from tests.support.seeds import list_seeds
from tests.support.sessions import create_session, open_screen


def make_two_run_session():
    session = create_session("houses", 2)
    session.add(
        solve_problem(create_branch(session.result, {"cost": "mse"}, 2).problem), "[bold]mse", 2
    )
    return session


async def test_edit_previews_and_requests_branch_from_current_step():
    session = create_session("houses", 2)
    async with open_screen(lambda: EditScreen(session)) as user:
        await user.press(*"0.1", "down", "down", "down", "pagedown", "pagedown")
        assert "Step 0 of the new run is step 2 of this run" in user.text
        assert "memory (v) begins at 0" in user.text
        await user.press("enter")
    (request,) = user.results
    assert (request.label, request.step) == ("rate 0.1, momentum", 2)
    assert (
        list(request.problem.start.values())
        == session.result.run.get_record(session.step).parameters.tolist()
    )


async def test_edit_form_accepts_backtracking_as_the_rate():
    session = create_session("houses", 2)
    async with open_screen(lambda: EditScreen(session)) as user:
        await user.type_keys("backtracking")
        await user.press("enter")
    (request,) = user.results
    assert solve_problem(request.problem).run.config.line_search == "backtracking"


async def test_invalid_field_is_highlighted_and_blocks_submit():
    async with open_screen(lambda: EditScreen(create_session("houses"))) as user:
        await user.press("down", "down")
        await user.type_keys("mean((yhat - yy_z)^2")
        await user.press("enter")
        assert "never closed" in user.text and not user.results
        (strip,) = (strip for strip in user.strips if "✗ cost" in strip.text)
        assert [segment.text for segment in strip if segment.style.underline] == ["("]


async def test_cell_edit_creates_branch_without_modifying_parent():
    session = create_session("houses")
    async with open_screen(lambda: EditScreen(session)) as user:
        await user.press(*["down"] * 7, "enter", "down", "enter", *"700,000", "enter")
        assert "700000*" in user.text
        await user.press("escape")
        assert "539900 → 700000" in user.text
        await user.press("enter")
    assert solve_problem(user.results[0].problem).prepared.table["price"].values[1] == 700_000
    assert session.table["price"].values[1] == 539_900


def test_fields_exclude_file_keys_and_round_trip_multiline_model():
    model = "z = w*size +\n  b\nprice = 2*(z\n - 1)"
    result = solve_problem(load_problem("houses", {"model": model, "steps": 1}))
    assert not {"data", "table", "sheet", "skip"} & set(list_editable_keys(result))
    branch_point = create_branch(result, {"model": format_field_value(result, "model")})
    assert branch_point.prepared.model.definitions == result.prepared.model.definitions


async def test_prediction_updates_on_input():
    async with open_screen(lambda: PredictScreen(create_session("houses")), (140, 45)) as user:
        await user.type_keys("1,000")
        assert "predicts price = 529,51" in user.text  # 75243.8 + 454.274·1000
        await user.type_keys("x")
        assert "size must be a number" in user.text


async def test_branches_screen_compares_selects_and_removes_runs():
    session = make_two_run_session()
    async with open_screen(lambda: BranchesScreen(session)) as user:
        assert "[bold]mse" in user.text and "run 1 step 2" in user.text
        assert "may not be better" in user.text
        await user.press("up", "d", "y", "d", "enter")
    assert [branch.label for branch in session.branches] == ["[bold]mse"]
    assert user.results == [None]


async def test_save_confirms_before_overwrite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text("mine")
    session = make_two_run_session()
    async with open_screen(lambda: BranchesScreen(session)) as user:
        await user.press("s", *"mine", "enter", "enter")
        assert (tmp_path / "mine.toml").read_text() == "mine"
        await user.press("y")
    assert load_problem("mine.toml") == session.result.resolved_problem


async def test_save_is_disabled_for_remote_client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with open_screen(lambda: BranchesScreen(make_two_run_session()), is_remote=True) as user:
        await user.press("s")
        assert not re.search(r"(?i)\bsave\b", user.text)
    assert not list(tmp_path.iterdir())


KEYS = [
    *("up", "down", "left", "right", "enter", "enter", "escape", "space", "tab", "pagedown"),
    *("pageup", "backspace", "delete", "ctrl+z", "ctrl+s", "shift+right", "end"),
    *"09-.e[](^cdgmnpruvy",
]
SCREENS = {
    "guess": GuessScreen,
    "edit": EditScreen,
    "predict": PredictScreen,
    "data": lambda session: DataScreen(session.problem, session.table),
}


@pytest.mark.parametrize(
    ("screen", "example"),
    [("guess", "network"), ("guess", "bowl"), ("edit", "exam"), ("data", "homes")],
)
async def test_screen_handles_random_keys(screen, example):
    rng, session = random.Random(0), create_session(example, 1)
    async with open_screen(
        lambda: SCREENS[screen](session), paints_frames=True, ascii_only=True
    ) as user:
        for _ in list_seeds(5):
            if len(user.app.screen_stack) == 1:
                user.app.push_screen(SCREENS[screen](session))
            for key in rng.choices(KEYS, k=6):
                user.send(key)
            await user.wait_until_idle()
            assert user.text.isascii()


async def test_typed_number_replaces_cell_value():
    async with open_screen(lambda: EditScreen(create_session("houses"))) as user:
        await user.press(*["down"] * 7, "enter")
        await user.type_keys([*"-712.5", "enter"])
        assert "-712.5*" in user.text.replace("−", "-")


async def test_cell_editor_adds_edits_and_removes_rows():
    session = create_session("houses")
    async with open_screen(lambda: EditScreen(session)) as user:
        await user.press(*["down"] * 7, "enter", "a", "a", "up", "u")
        await user.type_keys([*"400", "enter", "right", *"9e5", "enter"])
        assert "row 5 of 5, added" in user.text and "400*" in user.text
        await user.press("escape", "enter")
    (request,) = user.results
    result = solve_problem(request.problem, request.table)
    assert request.label == "row 5 added" and len(session.table) == 4
    assert result.prepared.table["size"].values.tolist() == [260, 915, 1186, 1365, 400]
    trace_text = format_inline(trace_quantity(result, "cell.size.5", Style()).blocks[-1].text)
    assert "the edited table: row 5 has 400" in trace_text


async def test_edit_opened_at_the_result_branches_from_step_zero():
    session = create_session("houses")
    session.seek(session.result.run.last_step, "result")
    async with open_screen(lambda: EditScreen(session)) as user:
        await user.press(*"0.1", "enter")
    (request,) = user.results
    assert request.step == 0
    assert (
        solve_problem(request.problem).run.get_record(0).cost
        == session.result.run.get_record(0).cost
    )


async def test_predict_click_sets_input_to_pointer_value_for_uncentered_feature():
    async with open_screen(
        lambda: PredictScreen(Session(solve_options(**YEARS))), (100, 40)
    ) as user:
        for year in (2016, 2022):
            column, row = user.find_text(f" {year}  ")
            await user.click((column + 3, row - 4))
            assert float(user.app.screen.form.current_field.value) == pytest.approx(year, abs=0.2)


@pytest.mark.parametrize(
    ("name", "expected"), [("diverged", "This run diverged"), ("line", "has not converged")]
)
async def test_predict_states_that_the_run_did_not_converge(name, expected):
    async with open_screen(lambda: PredictScreen(Session(solve_named_problem(name)))) as user:
        assert expected in user.text


async def test_comparison_of_one_parameter_runs_ignores_a_diverged_run():
    objective = {"objective": "x^2", "start": "x=1"}
    session = Session(solve_options(**objective, rate=0.1, steps=20))
    session.add(solve_options(**objective, rate=2, steps=20), "second run")
    async with open_screen(lambda: BranchesScreen(session), (140, 45)) as user:
        assert max(map(abs, user.app.screen.query_one("#fits").plot.x.limits)) < 10


@pytest.mark.parametrize("is_diverged_first", [True, False])
async def test_comparison_axes_ignore_a_diverged_run(is_diverged_first):
    runs = [
        solve_options(**LINE | {"steps": 20}),
        solve_options(**LINE | {"rate": 1, "steps": 100}),
    ]
    first, second = reversed(runs) if is_diverged_first else runs
    session = Session(first)
    session.add(second, "second run")
    async with open_screen(lambda: BranchesScreen(session), (140, 45)) as user:
        costs, fits = (view.plot for view in user.app.screen.query(PlotView))
    assert costs.y.limits[1] < 100  # the cost at step 0 is 6.3
    assert max(map(abs, fits.y.limits)) < 20
