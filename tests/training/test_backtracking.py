"""`rate = "backtracking"` against a line search written out in NumPy."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from explainer import explain
from tests.support.commands import run_command

ROSENBROCK = '--objective "(1 - x)^2 + 100*(y - x^2)^2" --start x=-1.2,y=1 --rate backtracking'


def find_armijo_rate(compute_cost, parameters, gradient):
    learning_rate, decrease = 1.0, 1e-4 * gradient @ gradient
    while (
        compute_cost(parameters - learning_rate * gradient)
        > compute_cost(parameters) - learning_rate * decrease
    ):
        learning_rate /= 2
    return learning_rate


def test_backtracking_accepts_first_rate_satisfying_armijo_condition():
    step_list = ",".join(map(str, range(31)))
    steps = run_command(f"run {ROSENBROCK} --steps 30 --show {step_list} --format json").json[
        "steps"
    ]
    parameters = np.array([-1.2, 1.0])
    for step in steps:
        learning_rate = find_armijo_rate(rosen, parameters, rosen_der(parameters))
        assert step["rate"] == learning_rate
        assert list(step["parameters"].values()) == pytest.approx(parameters, rel=1e-10)
        parameters = parameters - learning_rate * rosen_der(parameters)
    assert len({step["rate"] for step in steps}) > 1


def test_backtracking_with_batches_compares_the_cost_of_the_batch():
    x, y = np.array([1.0, 2, 30, 40]), np.array([2.0, 3, 50, 90])
    options = {"model": "y = w*x", "scale": "none", "batch": 2, "steps": 3, "show": [0, 1, 2]}
    steps = explain({"x": x, "y": y}, rate="backtracking", **options).to_dict()["steps"]
    parameters = np.zeros(1)
    for step, rows in zip(steps, ([0, 1], [2, 3], [0, 1]), strict=True):
        gradient = np.array([np.mean((parameters * x[rows] - y[rows]) * x[rows])])

        def compute_cost(w, rows=rows):
            return np.mean((w * x[rows] - y[rows]) ** 2) / 2

        assert step["rate"] == find_armijo_rate(compute_cost, parameters, gradient)
        parameters = parameters - step["rate"] * gradient


def test_report_lists_each_trial_and_uses_the_accepted_rate():
    text = " ".join(run_command(f"run {ROSENBROCK} --steps 1 --show 0").stdout.split())
    assert text.count("rejected") == 10
    assert "11 0.0009765625 5.1011 24.195 accepted" in text
    assert "x ← −1.2 − 0.0009765625·(−215.6) = −0.98945" in text


@pytest.mark.parametrize("example", ["houses", "exam"])
def test_backtracking_converges_on_defaults(example):
    assert explain(example, rate="backtracking").to_dict()["outcome"] == "converged"


def test_backtracking_rejects_trials_outside_the_domain():
    result = explain(objective="x - log(x)/100", start={"x": 0.5}, rate="backtracking").to_dict()
    assert result["final"]["parameters"]["x"] == pytest.approx(0.01, rel=1e-4)


def test_backtracking_uses_rate_zero_when_the_direction_is_uphill():
    options = {"optimizer": "theta = theta + rate*g", "start": {"x": 1}, "steps": 2}
    result = explain(objective="x^2", rate="backtracking", **options).to_dict()
    assert (result["steps"][0]["rate"], result["final"]["parameters"]) == (0, {"x": 1})


@pytest.mark.parametrize(
    ("command", "cause"), [("run houses --decay 0.1", "--decay"), ("worksheet houses", "worksheet")]
)
def test_backtracking_is_refused_where_a_fixed_rate_is_required(command, cause):
    result = run_command(f"{command} --rate backtracking")
    assert result.status == 2
    assert cause in result.stderr and "backtracking" in result.stderr


def test_json_has_the_decayed_rate_of_each_step():
    steps = explain("bowl", rate=0.1, decay=1, steps=3, show=[0, 1, 3]).to_dict()["steps"]
    assert [step["rate"] for step in steps] == [0.1, 0.05, 0.025]
