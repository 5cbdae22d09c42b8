"""A function of the target on the left of a model, against a straight line from NumPy."""

import numpy as np
import pytest
from scipy import special

from tests.support.commands import run_command

X = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
Y = np.array([0.11, 0.28, 0.45, 0.71, 0.83])
TABLE = "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))


def run_model(model, *options):
    return run_command("run --format json --predict 2.5 --table", TABLE, "--model", model, *options)


def test_power_law_is_fitted_in_logarithms_and_predicted_in_original_units():
    output = run_model("ln(y) = ln(a) + b*ln(x)").json
    b, log_a = np.polyfit(np.log(X), np.log(Y), 1)
    assert output["outcome"] == "converged"
    assert output["final"]["original_units"] == pytest.approx({"a": np.exp(log_a), "b": b}, 1e-3)
    assert output["predict"] == pytest.approx([np.exp(log_a) * 2.5**b], 1e-3)
    assert any("Fitting y itself" in note for note in output["notes"])


@pytest.mark.parametrize(
    ("left_side", "transformed", "invert"),
    [
        ("ln y", np.log(Y), np.exp),
        ("log10(y + 1)", np.log10(Y + 1), lambda z: 10**z - 1),
        ("sqrt(y)", np.sqrt(Y), np.square),
        ("1/y", 1 / Y, np.reciprocal),
        ("2 - y^3", 2 - Y**3, lambda z: np.cbrt(2 - z)),
        ("logit(y)", special.logit(Y), special.expit),
        ("x/y", X / Y, lambda z: 2.5 / z),
    ],
)
def test_function_of_the_target_is_fitted_and_inverted(left_side, transformed, invert):
    output = run_model(f"{left_side} = a + b*x").json
    expected = invert(np.polyval(np.polyfit(X, transformed, 1), 2.5))
    assert output["predict"] == pytest.approx([expected], 1e-3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("ln(y - 0.2) = a*x", (), "In row 1, y is 0.11, where ln(y - 0.2) has no finite value"),
        ("(y - 0.5)^2 = a*x", (), "In row 1, y is 0.11, which cannot be recovered"),
        ("y*ln(y) = a*x", (), "cannot be solved for y"),
        ("y/a = a + x", (), "but not a"),
        ("ln(y) = a*x", ("--cost", "log-loss"), "needs the target itself"),
    ],
)
def test_function_that_cannot_be_fitted_is_refused(model, options, message):
    result = run_model(model, *options)
    assert result.status == 2
    assert message in result.stderr
