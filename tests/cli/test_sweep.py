"""`explainer sweep` and `explainer.sweep`, against ridge regression in closed form."""

import numpy as np
import pytest

import explainer
from explainer.tui.screens.edit.sweep import SweepScreen
from tests.support.commands import run_command
from tests.support.sessions import create_session, open_screen

X = np.array([1.0, 2, 4, 7, 11, 30])
Y = np.array([2.0, 5, 7, 16, 20, 64])


def compute_ridge_loss(strength, held_out):
    x, y = np.delete(X, held_out), np.delete(Y, held_out)
    z = (x - x.mean()) / x.std()
    weight = z @ y / (z @ z + strength)
    return np.mean((y.mean() + weight * (X[held_out] - x.mean()) / x.std() - Y[held_out]) ** 2) / 2


def sweep_ridge(**keys):
    return explainer.sweep({"x": X, "y": Y}, vary={"l2": [3, 0.5]}, scale="zscore", **keys)


def test_validation_cost_on_test_rows_has_no_penalty():
    sweep = sweep_ridge(test=[2, 5])

    expected = [compute_ridge_loss(strength, [1, 4]) for strength in (3, 0.5)]
    assert [run["validation_cost"] for run in sweep.runs] == pytest.approx(expected, rel=1e-3)
    assert sweep.best == np.argmin(expected)


def test_folds_fit_the_scaling_on_their_own_training_rows():
    sweep = sweep_ridge(folds=6)

    expected = [np.mean([compute_ridge_loss(s, [row]) for row in range(6)]) for s in (3, 0.5)]
    assert [run["validation_cost"] for run in sweep.runs] == pytest.approx(expected, rel=1e-3)


def test_best_is_none_without_held_out_rows():
    assert sweep_ridge().best is None


def test_diverged_run_has_no_score():
    command = "sweep rent --vary rate=50,0.5 --scale zscore"

    data = run_command(f"{command} --format json").json

    assert [run["outcome"] for run in data["runs"]] == ["diverged", "converged"]
    assert (data["runs"][0]["validation_cost"], data["best"]) == (None, 1)
    assert "With rate = 50, a run diverged" in run_command(command).stdout


@pytest.mark.parametrize("values", ["year;year,mileage", "[year],[year,mileage]"])
def test_values_may_contain_commas(values):
    data = run_command("sweep prius --model linear --format json --vary", f"features={values}").json

    assert [run["value"] for run in data["runs"]] == [["year"], ["year", "mileage"]]


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("run houses --l2 0,1,10", 'explainer sweep --vary "l2=0,1,10"'),
        ("run houses --rate 0.1,0.01", 'explainer sweep --vary "rate=0.1,0.01"'),
        ("sweep houses --vary lambda=1,2", "l2"),
        ("sweep houses --vary steps=1,000", "thousands"),
        ("sweep houses --vary l2=1,2 --folds 5", "at most 4"),
        ("sweep houses --vary l2=1,2 --folds 900", "at most 1,000"),
        ("sweep bowl --vary rate=0.1,0.2 --folds 2", "no rows"),
    ],
)
def test_invalid_input_names_the_cause(command_line, message):
    result = run_command(command_line)

    assert result.status == 2
    assert message in " ".join(result.stderr.split())


async def test_screen_runs_a_sweep_and_rejects_keys_that_name_a_file():
    async with open_screen(lambda: SweepScreen(create_session("rent")), (100, 30)) as user:
        await user.press("enter")
        assert "The best value is l2 = " in user.text
        await user.type_keys("data")
        await user.press("enter")
        assert "keeps the table" in user.text


def test_lesson_shows_a_sweep_and_the_hessian(tmp_path):
    path = tmp_path / "curvature.md"
    path.write_text(
        '# Curvature\n\n```problem main\ntable = "x,y\\n1,2\\n2,3\\n3,5\\n4,6"\n```\n\n## Both\n\n'
        "Show: hessian\n\nShow: sweep l2=0, 1, 10 with 2 folds\n"
    )

    result = run_command("learn --format text", path)

    assert "So J is convex" in result.stdout, result.stderr
    assert "The best value is l2 = " in result.stdout
