"""x̄ and mean(x) in a model are means over the training rows."""

import subprocess
import sys

import numpy as np
import pytest
import sympy

from explainer import InputError, derive, explain
from tests.support.commands import run_command

X = np.array([1100.0, 1400, 1425, 1550, 1700, 2350])
Y = np.array([199.0, 245, 319, 240, 312, 405])
DATA = {"x": X, "y": Y}
CENTERED_MODEL = "y = b + w*(x - x̄)"


@pytest.mark.parametrize(
    "mean", ["x̄", "x̅", "xbar", "x_bar", r"\bar{x}", r"\overline{x}", "mean(x)", "np.mean(x)"]
)
def test_input_mean_is_constant_in_every_notation(mean):
    result = explain(DATA, model=f"y = b + w*(x - {mean})", start="b=1,w=2", steps=0)
    assert list(result.parameters) == ["b", "w"]
    assert result.step(0).predictions == pytest.approx(1 + 2 * (X - X.mean()))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("y = ȳ + w*(x - x̄)", Y.mean() + 2 * (X - X.mean())),
        ("y_i = w*(x_i - mean(x))", 2 * (X - X.mean())),
        ("mean(y) + w*x", Y.mean() + 2 * X),
        ("y = w*(z - mean(z)); z = log(x)", 2 * (np.log(X) - np.log(X).mean())),
        ("s = sqrt(mean((x - x̄)^2)); y = w*(x - x̄)/s", 2 * (X - X.mean()) / X.std()),
        (r"y = w \overline{x^2}/x", 2 * np.mean(X**2) / X),
    ],
)
def test_mean_accepts_target_definition_or_nested_mean(model, expected):
    result = explain(DATA, model=model, start="w=2", steps=0)
    assert result.step(0).predictions == pytest.approx(expected)


@pytest.mark.parametrize("scale", ["auto", "zscore", "minmax", "max"])
@pytest.mark.parametrize("test_rows", [[], [2, 6]])
def test_centred_fit_matches_least_squares_under_scaling_and_a_split(scale, test_rows):
    is_training = ~np.isin(np.arange(1, 7), test_rows)
    x, y = X[is_training], Y[is_training]
    weight = np.polyfit(x, y, 1)[0]
    options = {"test": test_rows} if test_rows else {}
    result = explain(DATA, model=CENTERED_MODEL, scale=scale, predict=[2000], **options).to_dict()
    assert result["outcome"] == "converged"
    assert result["final"]["original_units"] == pytest.approx(
        {"b": y.mean(), "w": weight}, rel=1e-3
    )
    assert result["predict"] == pytest.approx([y.mean() + weight * (2000 - x.mean())], rel=1e-3)


def test_mean_of_a_scaled_input_outside_a_difference_is_converted_to_original_units():
    result = explain(DATA, model="y = w*x + v*x̄", scale="minmax").to_dict()
    weight, intercept = np.polyfit(X, Y, 1)
    expected = {"w": weight, "v": intercept / X.mean()}
    assert result["final"]["original_units"] == pytest.approx(expected, rel=1e-2)


def test_ybar_is_the_mean_of_a_target_with_another_name():
    result = explain({"size": X, "price": Y}, model="price = ȳ + w*size", steps=0)
    assert result.step(0).predictions == pytest.approx([Y.mean()] * 6)


def test_batch_update_uses_the_mean_of_all_training_rows():
    result = explain(DATA, model=CENTERED_MODEL, batch=2, rate=1e-6, steps=1)
    assert result.parameters["w"] == pytest.approx(1e-6 * np.mean(Y[:2] * (X[:2] - X.mean())))


def test_answer_may_use_the_mean_of_the_model():
    result = explain(DATA, model=CENTERED_MODEL, rate=1e-6, steps=1)
    assert result.check("dJ/dw = mean((yhat - y)*(x - x̄))").correct
    assert not result.check("dJ/dw = mean((yhat - y)*x)").correct


def test_exported_script_reproduces_the_prediction(tmp_path):
    table = "x,y;" + ";".join(f"{x},{y}" for x, y in zip(X, Y, strict=True))
    arguments = "--table", table, "--model", "y = b + w*x/mean(x)", "--test", "2,6"
    command = "run --scale max --predict 2000 --steps 20"
    expected = run_command(f"{command} --format json", *arguments).json["predict"][0]
    run_command(command, *arguments, "-o", tmp_path / "run.py")
    output = subprocess.check_output([sys.executable, tmp_path / "run.py"], text=True)
    assert float(output.split()[-1]) == pytest.approx(expected)


def test_derivation_without_data_expands_the_mean():
    gradient = derive(CENTERED_MODEL, cost="sse").gradient["w"]
    x, y = sympy.IndexedBase("x"), sympy.IndexedBase("y")
    b, w, m = sympy.symbols("b w m")
    values = {x[1]: 1, x[2]: 5, y[1]: 2, y[2]: 7, b: 0, w: 0}
    assert gradient.subs(m, 2).doit().subs(values) == -2 * (2 * -2 + 7 * 2)


def test_declared_xbar_is_a_parameter():
    result = explain(DATA, model="y = w*(x - xbar)", parameters="w,xbar", steps=0)
    assert list(result.parameters) == ["w", "xbar"]


@pytest.mark.parametrize(
    ("model", "message"),
    [("y = b + mean(w*x)", "only data"), ("y = w*x/sum(x)", "belongs in the cost")],
)
def test_model_rejects_parameter_mean_and_sum(model, message):
    with pytest.raises(InputError, match=message):
        explain(DATA, model=model)
