"""Automatic learning rates, and the stopping rules of open-ended runs."""

import time

import numpy as np
import pytest
from scipy.optimize import least_squares

from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics.stopping import round_down
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem
from explainer.training.optimizers import PRESETS
from tests.support.failing_problems import (
    OVERLAPPING_CSV,
    SEPARABLE_CSV,
    THREE_ROWS_CSV,
    TWO_UNIT_MODEL,
    XOR_CSV,
    build_objective_options,
)
from tests.support.runs import HOUSES, SEVEN_ROWS_CSV, solve_options

LEAST_SQUARES = np.polyfit([260, 915, 1186, 1365], [179900, 539900, 573900, 699900], 1)[::-1]
AUTOMATIC_PROBLEMS = [
    HOUSES,
    {"table": SEVEN_ROWS_CSV, "cost": "mae"},
    {"table": OVERLAPPING_CSV, "model": "logistic", "optimizer": "adam"},
    {"table": XOR_CSV, "model": TWO_UNIT_MODEL},
    {"objective": "x*log(x)"},
]


def get_converged_parameters(result):
    assert result.outcome == "converged"
    return to_original_units(result.prepared, result.analysis.final_parameters)


@pytest.mark.parametrize(
    "keys", [{"optimizer": name} for name in PRESETS] + [{"cost": "rmse"}, {"cost": "sse"}]
)
def test_defaults_reach_the_least_squares_line(keys):
    assert get_converged_parameters(solve_options(**HOUSES, **keys)) == pytest.approx(
        LEAST_SQUARES, rel=1e-5
    )


def test_nonsmooth_cost_gets_decay():
    result = solve_options(**HOUSES, cost="sae", optimizer="gd")
    assert result.run.config.decay > 0
    assert get_converged_parameters(result) == pytest.approx([57547.06, 470.588], rel=1e-4)


def test_rmse_converges_at_exact_fit():
    assert get_converged_parameters(
        solve_options(table="x,y\n1,3\n2,5\n3,7", cost="rmse")
    ) == pytest.approx([1, 2], 1e-4)


@pytest.mark.parametrize(
    ("model", "curve", "true_parameters"),
    [
        ("a*exp(b*x)", lambda x, a, b: a * np.exp(b * x), [2, 0.3]),
        ("a*exp(b*x) + c", lambda x, a, b, c: a * np.exp(b * x) + c, [5, -0.5, 1]),
        ("a*x^b", lambda x, a, b: a * x**b, [0.3, 1.5]),
        ("a + b*log(x)", lambda x, a, b: a + b * np.log(x), [2, 3]),
        ("a + b*x + c*x^2", lambda x, a, b, c: a + b * x + c * x * x, [2, 3, -0.5]),
    ],
)
def test_defaults_fit_nonlinear_curve(model, curve, true_parameters):
    x = np.linspace(0.5, 10, 20)
    y = curve(x, *true_parameters) + np.random.default_rng(1).normal(size=20) / 20
    expected = least_squares(lambda p: curve(x, *p) - y, true_parameters, xtol=1e-14, ftol=1e-14).x
    assert get_converged_parameters(
        solve_options(data={"x": x, "y": y}, model=model)
    ) == pytest.approx(expected, rel=1e-4)


def test_power_law_converges_with_zero_input():
    assert get_converged_parameters(
        solve_options(table="x,y\n0,0\n1,2\n2,8\n3,18", model="y = a*x^b")
    ) == pytest.approx([2, 2], 1e-5)


def test_initialization_keeps_zeros_when_only_large_steps_overflow():
    keys = {"table": "x,y\n1e6,2\n2e6,4", "model": "y = exp(b*x)", "rate": 1e-15, "steps": 1}
    assert not solve_options(**keys).prepared.initial_parameters.any()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_automatic_rate_descends_gradually_at_any_input_scale(scale):
    result = solve_options(
        data={"x": [scale, 2 * scale, 3 * scale], "y": [2, 3, 5]}, model="y = w*x"
    )
    assert get_converged_parameters(result) == pytest.approx([23 / 14 / scale], rel=1e-5)
    assert 10 < result.run.last_step < 200
    assert (np.diff(result.run.history.costs) <= 0).all()


def test_automatic_rate_treats_rounding_error_in_gradient_as_zero():
    result = solve_options(
        data={"x": range(12), "y": list("abc" * 4)},
        model="h = tanh(w*x + b1); y = softmax(W2 h + b2)",
        shapes={"b1": 2, "w": 2},
        start="zeros",
        steps=1,
    )
    assert result.rate_choice.source == "zero-gradient"
    assert result.run.config.rate < 6  # 2/λmax, where λmax is 1/3 for three equal probabilities


def test_stable_rate_separates_convergence_from_divergence():
    x = np.array([[1, 1], [1, 2], [1, 3]])
    limit = 2 / np.linalg.eigvalsh(x.T @ x / 3).max()
    below, above = (
        solve_options(table=THREE_ROWS_CSV, rate=limit * factor) for factor in (0.99, 1.01)
    )
    assert below.stable_rate == pytest.approx(limit)
    assert (below.outcome, above.outcome) == ("converged", "diverged")


@pytest.mark.parametrize(
    ("objective", "start", "learning_rate"),
    [("x^4", 2, 2 / 48), ("|x|", 1, None), ("x^2 - y^2", 1, None)],
)
def test_stable_rate_is_local_or_none_for_other_costs(objective, start, learning_rate):
    assert solve_options(
        **build_objective_options(objective, start, 0.01, 1)
    ).stable_rate == pytest.approx(learning_rate)


@pytest.mark.parametrize("keys", AUTOMATIC_PROBLEMS)
def test_automatic_settings_are_deterministic(keys, monkeypatch):
    first = solve_options(**keys)
    for clock in ("time", "perf_counter", "monotonic", "process_time"):
        monkeypatch.setattr(time, clock, lambda: 0.0)
    for repeated_result in (solve_options(**keys), solve_problem(first.resolved_problem)):
        assert repeated_result.run.last_step == first.run.last_step
        assert np.array_equal(
            repeated_result.analysis.final_parameters, first.analysis.final_parameters
        )


@pytest.mark.parametrize(
    "keys",
    [
        build_objective_options("x^2", 10, 1),
        build_objective_options("x^2", 10, 1.01),
        build_objective_options("cos(x)", 0, 0.1),
        build_objective_options("3*x", 0, 0.1),
        {"table": SEPARABLE_CSV, "model": "logistic"},
    ],
)
def test_stalled_run_stops_early(keys):
    assert solve_options(**keys).run.last_step <= 1000


def test_requested_steps_and_epochs_set_run_length():
    assert solve_options(**build_objective_options("x^2", 1, 0.5, 40)).run.last_step == 40
    assert solve_options(table=SEVEN_ROWS_CSV, batch=3, epochs=4, rate=0.01).run.last_step == 12


def test_tolerance_stops_at_first_small_cost_change():
    changes = -np.diff((10 * 0.8 ** np.arange(99)) ** 2)
    assert (
        solve_options(**build_objective_options("x^2", 10, 0.1, tolerance=1e-3)).run.last_step
        == 1 + (changes > 1e-3).sum()
    )


def test_cancelled_run_is_analyzed_at_last_step():
    problem = make_problem(build_objective_options("x^2", 10, 0.01, 1000))
    result = solve_problem(problem, progress=lambda done, total: done >= 5)
    assert (result.outcome, result.resolved_problem.steps) == ("unfinished", result.run.last_step)
    assert result.run.last_step < 1000


def test_round_down_returns_round_mantissa():
    assert [*map(round_down, (0.3, 0.299, 7e-7, 1999))] == [0.3, 0.2, 5e-7, 1000]
