import pytest

from tests.support.failing_problems import (
    OVERLAPPING_CSV,
    SEPARABLE_CSV,
    THREE_ROWS_CSV,
    build_fit_options,
    build_objective_options,
)
from tests.support.runs import HOUSES, SEVEN_ROWS_CSV, solve_options

ROSENBROCK = "(1 - x)^2 + 100*(y - x^2)^2"
RIPPLES = "x^2 + 2*y^2 + 2*sin(2*pi*x)*sin(2*pi*y)"
YEARS = "x,y\n2015,31\n2016,34\n2017,38\n2018,39\n2019,44\n2020,47"
EXACT = "x,y\n1,3\n2,5\n3,7"
OUTCOMES = {
    "undefined": [
        build_objective_options("log(x)", 1, 0.3, 20),
        build_objective_options("sqrt(x)", -1, 0.1, 5),
        build_objective_options("x + 1/x", 0, 0.1, 5),
    ],
    "diverged": [
        build_objective_options("x^2", 10, 1.001, 100),
        build_objective_options("x^2", 10, 1.1, 1),
        build_objective_options("x^2", 5, 2, 100, optimizer="momentum"),
        build_objective_options(ROSENBROCK, (-1.2, 1), 0.01, 100),
        build_fit_options(THREE_ROWS_CSV, "linear", 0.38, 300),
        build_fit_options(SEVEN_ROWS_CSV, "linear", 0.5, 21, batch=1),
    ],
    "no-minimum": [
        build_objective_options("x^2 - y^2", (1, 0), 0.1, 200),
        build_objective_options("x^2 - y^2", (1, 1), 0.4, 5000),
        build_objective_options("x^3", 1, 0.1, 100),
        build_objective_options("x^3", -1, 0.1, 100),
        build_objective_options("log(x)", 1, 0.01, 5),
        build_objective_options("x + 1/x", -0.2, 1e-6, 5),
        build_fit_options(THREE_ROWS_CSV, "linear", 0.1, 10, cost="mean(yhat - y)"),
        build_fit_options(SEPARABLE_CSV, "logistic", 50, 100),
        build_fit_options(SEPARABLE_CSV, "logistic", 1, 100, cost="mse"),
        build_fit_options(SEPARABLE_CSV + "\n3,1", "logistic", 0.3, 20),
    ],
    "converged": [
        build_objective_options("x^2", 10, 0.5, 1),
        build_objective_options("x^2", 1, 1.2, 200, decay=0.1),
        build_objective_options("|x|", 1, 0.25, 10),
        build_objective_options("|x| + max(y, -1.3*y)", (0, 0), 0.1, 0),
        build_fit_options(THREE_ROWS_CSV, "y = x*a/b", 0.05, 300, start={"a": 1, "b": 1}),
        build_fit_options("x,y\n3e7,2e-8", "y = a + b*x + c*x^2", None, None),
        build_objective_options("x^3 - 3*x", 0, 0.1, 100),
        build_objective_options("(x + y - 2)^2", (3, 0), 0.1, 200),
        build_objective_options("(x - 3)^2", 10, 0.1, tolerance=1e-12),
        build_objective_options(RIPPLES, (0.1, 0.1), 0.01, 50),
        build_fit_options(EXACT, "linear", 5, 10, start={"theta0": 1, "theta1": 2}),
        build_fit_options(EXACT, "linear", 0.1, 3000, batch=1),
    ],
    "stuck": [
        build_objective_options("cos(x)", 0, 0.1, 10),
        build_fit_options(THREE_ROWS_CSV, "y = relu(w*x + b)", 0.1, 5, start="zeros", cost="mae"),
        build_objective_options("(x*y - 1)^2", (0, 0), 0.1, 20),
        build_objective_options("x^4 - 3*x^3 + 2", 0, 0.01, 10),
        build_objective_options(
            "x^4 - 3*x^3 + 2", -1, 0.01, 100_000
        ),  # it approaches the inflection point at 0
    ],
    "bouncing": [
        build_objective_options("(x - 3)^2", 1, 1, 40),
        build_objective_options("x^2", 10, 1, 1),
        build_objective_options("x^4", 1, 0.5, 20),
        build_objective_options("sqrt(x^2 + y^2)", (3, 4), 0.3, 100),
        build_objective_options(RIPPLES, (0.1, 0.1), 0.1, 50),
        build_fit_options(OVERLAPPING_CSV, "logistic", 10, 200),
        build_objective_options(
            "sqrt(1 + x^2)", 1e-12, 3, 58
        ),  # the cost rises late, and then enters a 2-cycle
    ],
    "crawling": [
        build_fit_options(YEARS, "linear", 2e-7, 1000),
        build_fit_options("x,y\n1e-6,2\n2e-6,3\n3e-6,5", "linear", 0.1, 1000),
        HOUSES | {"rate": 1e-7, "tolerance": 1000},
    ],
    "unfinished": [
        build_objective_options("x^2", 10, 0.9, 10),
        build_objective_options("x^2", 10, 0.1, 0),
        build_objective_options("|x|", 10, 0.1, 20),
        build_objective_options("x^2", 5, 0.1, 50, optimizer="momentum", beta=0.99),
        build_objective_options("x^2", 1, 0.5, 20, optimizer="adam"),
        build_fit_options(SEVEN_ROWS_CSV, "linear", 0.01, 6, batch=1),
    ],
}


@pytest.mark.parametrize(
    ("outcome", "keys"), [(outcome, keys) for outcome, runs in OUTCOMES.items() for keys in runs]
)
def test_outcome_classification(outcome, keys):
    assert solve_options(**keys).outcome == outcome


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_outcome_is_invariant_to_cost_scale(unit):
    results = [
        solve_options(**build_objective_options(f"{unit}*(x - 1)^2", 0, 0.1 / unit, steps))
        for steps in (5, 100)
    ]
    assert [result.outcome for result in results] == ["unfinished", "converged"]


@pytest.mark.parametrize("initial_value", [1e12, 1e300])
def test_convergence_test_is_accurate_for_huge_initial_parameters(initial_value):
    result = solve_options(
        **build_fit_options(THREE_ROWS_CSV, "linear", 0.3, None, start={"theta0": initial_value})
    )
    assert result.optimum.parameters == pytest.approx([1 / 3, 1.5])
    assert (result.outcome == "converged") == (initial_value < 1e150)
    assert result.outcome != "converged" or result.analysis.final_parameters == pytest.approx(
        [1 / 3, 1.5], rel=1e-5
    )


def test_optimum_follows_run_into_another_basin():
    result = solve_options(**build_objective_options("x^4 - 4*x^2 + x", 2.6, 0.08, 200))
    assert result.outcome == "converged"
    assert result.optimum.parameters == pytest.approx(result.analysis.final_parameters)
    assert result.optimum.parameters[0] < 0


def test_outcome_is_not_converged_for_dead_units_with_huge_initial_cost():
    result = solve_options(
        table="x1,x2,y\n0.2600623,9.446393e8,-0.8023388\n0.2600887,7.313887e8,-0.7244935\n"
        "0.2600139,9.314905e8,-1.444903\n0.2600219,8.837778e8,-1.346549",
        model="h = relu(w*x1 + b); k = relu(u*x2 + a); y = v*h + k",
        cost="mean((yhat - y)^4)",
        start="random",
        batch=1,
        rate=0.76,
        steps=200,
    )
    assert result.analysis.final_cost > 1 and result.outcome != "converged"
