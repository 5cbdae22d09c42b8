"""Newton's method, exact line search and the soft threshold, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar, rosen, rosen_der, rosen_hess

from explainer import InputError, explain
from explainer.document import Style
from explainer.reports.comparison.runs import RunEntry, build_branch_tables
from tests.support.calculator import assert_equation_holds
from tests.support.runs import solve_options
from tests.support.scripts import load_script

ROSENBROCK = {"objective": "(1 - x)^2 + 100*(y - x^2)^2", "start": {"x": -1.2, "y": 1}}
START = np.array([-1.2, 1])
NEWTON = {"optimizer": "newton"}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 3)).round(2)
Y = (1 + 2 * X[:, 0] - X[:, 1] + 0.3 * RNG.normal(size=30)).round(2)
DESIGN = np.column_stack([np.ones(30), X])
COLUMNS = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}
REGRESSION = {"data": COLUMNS | {"y": Y}}
NOISY = Y + 2 * RNG.normal(size=30)
CLASSES = {"data": COLUMNS | {"y": np.array(list("pqr"))[np.digitize(NOISY, [0, 2])]}}


def test_newton_update_solves_the_hessian_system():
    result = explain(**ROSENBROCK, **NEWTON, rate=1, steps=1)
    expected = START - np.linalg.solve(rosen_hess(START), rosen_der(START))
    assert result.final.theta == pytest.approx(expected, rel=1e-12)
    assert np.array(result.to_dict()["steps"][0]["hessian"]) == pytest.approx(rosen_hess(START))


def test_newton_solves_least_squares_in_one_update():
    result = explain(**REGRESSION, **NEWTON, scale="none")
    assert result.to_dict()["final"]["step"] == 1
    assert result.final.theta == pytest.approx(np.linalg.lstsq(DESIGN, Y)[0])


@pytest.mark.parametrize(
    ("objective", "start", "word"),
    [
        ("x^2 - y^2 + y^4/4", {"x": 1, "y": 0.1}, "reached a saddle point"),
        ("x^4 - 2*x^2", {"x": 0.2}, "reached a maximum"),
        ("x^3 - 3*x + y^2", {"x": 0, "y": 1}, "singular"),
    ],
)
def test_newton_is_stuck_without_damping_and_converges_with_it(objective, start, word):
    undamped = explain(objective=objective, start=start, **NEWTON, rate=1).to_dict()
    assert undamped["outcome"] == "stuck"
    assert word in " ".join(undamped["notes"])
    assert explain(objective=objective, start=start, **NEWTON).outcome == "converged"


def test_newton_diverges_where_the_parabola_overshoots():
    result = explain(objective="sqrt(1 + x^2)", start={"x": 1.5}, **NEWTON, rate=1)
    assert result.outcome == "diverged"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": 1}, "soft threshold"),
        ({"model": "h = tanh(W x); y = v^T h", "shapes": {"h": 200}}, "at most 500 parameters"),
    ],
)
def test_newton_refuses_what_it_cannot_solve(options, message):
    with pytest.raises(InputError, match=message):
        explain(**REGRESSION, **NEWTON, **options)


def test_exact_line_search_takes_the_lower_of_two_minima():
    def compute_cost(rate):
        return rosen(START - rate * rosen_der(START))

    expected = minimize_scalar(compute_cost, bracket=(0.011, 0.0122, 0.013), tol=1e-12).x
    step = explain(**ROSENBROCK, rate="exact", steps=1).to_dict()["steps"][0]
    assert step["rate"] == pytest.approx(expected, rel=1e-7)


def test_soft_threshold_follows_a_step_on_the_smooth_cost():
    theta = np.zeros(4)
    for _ in range(3):
        ridge = np.append(0, theta[1:]) * 2 / 30
        theta -= 0.1 * (DESIGN.T @ (DESIGN @ theta - Y) / 30 + ridge)
        theta[1:] = np.sign(theta[1:]) * np.maximum(abs(theta[1:]) - 0.1 * 6 / 30, 0)
    assert explain(**REGRESSION, l1=6, l2=2, rate=0.1, steps=3).final.theta == pytest.approx(theta)


@pytest.mark.parametrize("options", [{}, {"model": "y = X w + d"}, {"rate": "exact"}])
def test_lasso_converges_to_the_optimality_conditions(options):
    result = explain(**REGRESSION, l1=6, **options)
    theta = np.roll(result.final.theta, "model" in options)
    gradient = DESIGN.T @ (DESIGN @ theta - Y)
    assert result.outcome == "converged"
    assert theta[3] == 0 and abs(gradient[3]) < 6
    assert gradient[:3] == pytest.approx([0, -6, 6], abs=1e-3)


def test_l1_with_another_optimizer_notes_that_no_weight_reaches_zero():
    notes = explain(**REGRESSION, l1=6, optimizer="adam", rate=0.1, steps=2).to_dict()["notes"]
    assert "soft threshold" in " ".join(notes)


@pytest.mark.parametrize(
    "options",
    [
        ROSENBROCK | NEWTON,
        ROSENBROCK | {"rate": "exact"},
        REGRESSION | NEWTON | {"rate": 0.5, "batch": 10},
        REGRESSION | {"l1": 6, "rate": "backtracking"},
        CLASSES | NEWTON,
        CLASSES | {"l1": 2, "rate": 0.3},
    ],
)
def test_printed_sums_check_and_the_script_reproduces_the_run(options, tmp_path):
    result = explain(**options, steps=3, show=[1])
    for equation in result.to_dict()["steps"][0]["arithmetic"]:
        assert_equation_holds(equation["left"], equation["right"])
    assert load_script(result, tmp_path)["main"]() == pytest.approx(result.final.theta, abs=1e-9)


@pytest.mark.parametrize(
    "objective",
    ["softplus(x)^2 - x", "softplus(-x - 800) + (x - 1)^2", "logsumexp(w + 800) + (w - 1)^T w"],
)
def test_newton_script_reproduces_the_run_at_zero_and_at_saturation(objective, tmp_path):
    start = {"w": [0, 1]} if "w" in objective else {"x": 0}
    result = explain(objective=objective, start=start, **NEWTON, steps=1)
    assert load_script(result, tmp_path)["main"]() == pytest.approx(result.final.theta)


@pytest.mark.parametrize(
    ("options", "title"),
    [(NEWTON, "The parabola at step 0"), ({"rate": "exact"}, "The line search at step 0")],
)
def test_worked_step_draws_its_update(options, title):
    assert title in str(explain(**ROSENBROCK, **options, steps=1))


def test_runs_table_labels_automatic_newton_rate_auto():
    entry = RunEntry("first", solve_options(**ROSENBROCK, optimizer="newton", steps=1))
    table = build_branch_tables([entry], Style())[0]
    assert table.rows[0].cells[table.header.index(("rate",))] == "auto"


def test_exact_line_search_stops_updating_once_cost_rounds_to_zero():
    options = {"data": {"x": range(7), "y": list("aabbbcc")}, "model": "softmax", "rate": "exact"}
    result = explain(**options, **NEWTON, steps=20)
    assert (result.outcome, result.step(10).cost) == ("no-minimum", 0)
    assert np.array_equal(result.final.theta, result.step(10).theta)
