"""Tests that execute the generated scripts and compare their output with the engine's."""

import json

import numpy as np
import pytest

from explainer import derive, explain
from explainer.problem.examples import load_examples
from tests.support.commands import run_command
from tests.support.scripts import load_script

WIDE_DATA = {f"feature {n}": np.random.default_rng(n).normal(size=9) for n in range(30)}
RUNS = [
    *((name, {"steps": 7}) for name in load_examples()),
    *(("rent", {"optimizer": name}) for name in ("nesterov", "adagrad", "rmsprop", "adam")),
    ("rent", {"optimizer": "np = np + g^2; theta = theta - rate*g/sqrt(np + eps)"}),
    ("houses", {"steps": 0}),
    ("bowl", {"rate": "backtracking"}),
    ("rent", {"rate": "backtracking", "optimizer": "adam"}),
    ("homes", {"rate": "backtracking", "optimizer": "momentum", "batch": 3}),
    ("houses", {"cost": "sae"}),
    ("houses", {"cost": "rmse", "scale": "minmax", "decay": 0.1}),
    ("homes", {"batch": 3, "l2": 2, "scale": "zscore", "test": 0.2}),
    ("homes", {"batch": 4, "shuffle": True, "seed": 5, "steps": 2600}),
    ("rent", {"model": "rent = relu(w*area + b)", "fixed": "b=0.5", "cost": "huber"}),
    ("exam", {"start": "theta1=200", "rate": 0.1}),
    (WIDE_DATA, {}),
]


@pytest.mark.parametrize(("problem", "keys"), RUNS)
def test_script_reproduces_run(problem, keys, tmp_path, capsys):
    result = explain(problem, **{"steps": 12} | keys)
    parameters = load_script(result, tmp_path)["main"]()
    assert parameters == pytest.approx(result.final.theta, rel=1e-8, abs=1e-10)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    run = result.to_dict()
    costs = {int(tokens[1]): float(tokens[3]) for tokens in lines if tokens[0] == "step"}
    assert costs == pytest.approx({step["step"]: step["cost"] for step in run["steps"]})
    predicted = [
        json.loads("".join(tokens[tokens.index("is") + 1 :]))
        for tokens in lines
        if tokens[0] == "prediction"
    ]
    assert np.array(predicted) == pytest.approx(np.array(run["predict"]))


def test_script_never_executes_user_text(tmp_path):
    names = ["import", "np", "rows", "größe", "grosse", "2x", '"""\nraise SystemExit #']
    data = {name: np.sin(np.arange(5.0) * n) for n, name in enumerate(names, 1)}
    model = "y = lambda*`import` + theta*np + len*rows + a*größe + cost*grosse + c*`2x`"
    title = "coding: utf-7\nraise SystemExit\r1/0"
    for keys in ({"model": model, "parameters": "lambda,theta,len,a,cost,c"}, {}):
        result = explain(data, title=title, steps=3, **keys)
        assert load_script(result, tmp_path)["main"]() == pytest.approx(result.final.theta)


def test_script_gradient_matches_finite_differences(tmp_path):
    script = load_script(
        derive(model="h = tanh(w*x + b); y = sigmoid(v*h)", cost="log-loss"), tmp_path
    )
    parameters, rows = np.array([0.3, -0.2, 0.9]), np.array([[1.0, 0], [2, 1], [-1, 1]])
    cost = script["cost"]
    finite_differences = [
        (cost(parameters + h, rows) - cost(parameters - h, rows)) / 2e-6 for h in 1e-6 * np.eye(3)
    ]
    assert script["gradient"](parameters, rows) == pytest.approx(finite_differences, rel=1e-6)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("compare prius --guess a1=0,a2=1", "cost 675707259.0"),
        ("data rent", "area from 9.0 to 22.0, mean 14.6"),
    ],
)
def test_comparison_and_table_scripts_print_expected_values(command, expected, capsys):
    exec(run_command(f"{command} --format python").stdout, {"__name__": "__main__"})
    assert expected in capsys.readouterr().out
