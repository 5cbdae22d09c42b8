"""The statements of `explain` about the minimum and the learning rate are true."""

import numpy as np
import pytest

from explainer import explain
from tests.solvers.test_certified_fits import CERTIFIED_FITS
from tests.support.commands import run_command

pytestmark = pytest.mark.usefixtures("no_fix_search")

PEANO = "(y - x^2)*(y - 2*x^2)"


def run_objective(objective, start, **keys):
    start = dict(zip("xy", start, strict=False))
    return explain(objective=objective, start=start, rate=0.1, steps=300, **keys).to_dict()


def get_run_text(options):
    return " ".join(run_command(f"run {options}").stdout.split())


@pytest.mark.parametrize(
    ("objective", "start"),
    [
        (PEANO, (0, 1)),
        (f"{PEANO} + x^6", (0, 1)),
        ("(y - 3 - (x - 1)^2)*(y - 3 - 2*(x - 1)^2) + 5", (1, 1)),
        ("(x - y - (x + y)^2)*(x - y - 2*(x + y)^2)", (0.1, -0.1)),
        ("(y^2 - x^2)*(y^2 - 1.01*x^2)", (0, 0)),
        ("x^3 - 3*x*y^2", (0, 0)),
        ("x^3 + y^2", (0, 1)),
        ("1 + (x - 1)^9", (1,)),
        ("-exp(-(x - 100)^2)", (0,)),
        ("min(1, (x - 10)^2)", (0,)),
    ],
)
def test_outcome_is_not_converged_at_degenerate_saddle_or_plateau(objective, start):
    assert run_objective(objective, start)["outcome"] in ("stuck", "no-minimum")


@pytest.mark.parametrize("objective", ["x^4 + y^2", "x^2*y^2 + 1", "(y - x^2)^2 + x^6 + 1"])
def test_outcome_is_converged_at_degenerate_minimum(objective):
    start = (0, 0) if "x^6" in objective else (0, 1)
    assert run_objective(objective, start)["outcome"] == "converged"


def test_cause_is_saddle_where_only_a_curved_path_descends():
    text = get_run_text(f"--objective '{PEANO} + x^6' --start x=0,y=1 --rate 0.1 --steps 300")
    assert "on a saddle" in text


def test_default_start_avoids_degenerate_saddle_at_zeros():
    notes = " ".join(explain(objective=PEANO, steps=1).to_dict()["notes"])
    assert "drawn at random" in notes


def test_outcome_is_stuck_on_saturated_plateau():
    model, x, y, *_ = CERTIFIED_FITS["Rat43"]
    start = {"b1": 673.05, "b2": 784.75, "b3": 91.494, "b4": 250.35}
    result = explain(
        data={"x": x, "y": y}, model=model, cost="sse", start=start, rate=1e-3, steps=2000
    ).to_dict()
    assert result["outcome"] == "stuck"
    assert result["optimum"] is None or result["optimum"]["cost"] == pytest.approx(8786.404908)


def test_plain_run_stops_early_on_plateau_and_names_it():
    model, x, y, *_ = CERTIFIED_FITS["Rat43"]
    result = explain(data={"x": x, "y": y}, model=model, cost="sse", optimizer="gd")
    assert result.to_dict()["outcome"] == "stuck"
    assert result.to_dict()["final"]["step"] < 200_000
    assert "on a plateau" in " ".join(str(result).split())


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_null_optimum_of_network_is_noted_as_not_found(activation):
    x = np.linspace(-2, 2, 8)
    model = f"y = v*{activation}(w*x + b) + u*{activation}(p*x + q) + c"
    keys = {"model": model, "cost": "mae", "rate": 0.1, "steps": 1}
    result = explain(data={"x": x, "y": np.sin(2 * x)}, **keys).to_dict()
    assert (result["optimum"] is None) == ("there may be one" in " ".join(result["notes"]))


@pytest.mark.parametrize(
    "options",
    [
        "--objective x^4/2 --start x=1 --rate 1 --steps 20",  # every rate below 1 converges
        "--objective x^2 --start x=1 --rate 3 --decay 0.1 --steps 5",  # more steps converge
    ],
)
def test_excess_of_rate_is_not_quantified_without_an_exact_limit(options):
    text = get_run_text(options)
    assert "is too large." in text
    assert "times too large" not in text and "settles only" not in text


@pytest.mark.parametrize("steps", [3, 100])
def test_rate_is_not_blamed_when_start_has_no_unstable_component(steps):
    text = get_run_text(f"--objective 'x^2 + 10*y^2' --start x=1,y=0 --rate 0.15 --steps {steps}")
    assert "would diverge" not in text
    assert steps == 3 or "too large" not in text


@pytest.mark.parametrize(
    ("objective", "initial_x", "expected"),
    [("1/x + 1/y^2", -1, "as x grows"), ("log(x) + exp(-y)", 1, "as x falls")],
)
def test_unbounded_cost_names_the_parameter_that_causes_it(objective, initial_x, expected):
    result = explain(objective=objective, start={"x": initial_x, "y": 1}, rate=0.01, steps=2)
    assert f"without limit {expected}" in " ".join(str(result).split())
