"""Where plain descent fails, the default run changes its method, and says how."""

import numpy as np
import pytest
from scipy.optimize import least_squares, linprog

from explainer import explain
from explainer.errors import InputError
from explainer.pipeline.branching import create_branch
from explainer.pipeline.solve import solve_problem
from tests.support.commands import run_command
from tests.support.runs import solve_options

X = np.array([0.0, 4, 8, 12, 16, 20])
Y = np.array([1010.0, 1290, 1730, 2240, 2970, 3860])
INTEREST = {"data": {"x": X, "y": Y}, "model": "y = a*b^x"}
GENERATOR = np.random.default_rng(0)
FEATURES = np.column_stack([GENERATOR.integers(1990, 2020, 20), GENERATOR.normal(0, 0.5, 20)])
TARGET = FEATURES @ [0.5, 3] + GENERATOR.normal(-990, 1, 20)
UNLIKE_COLUMNS = {"data": {"year": FEATURES[:, 0], "dose": FEATURES[:, 1], "y": TARGET}}
DESIGN = np.column_stack([np.ones(20), FEATURES])


def get_converged_parameters(result):
    output = result.to_dict()
    assert output["outcome"] == "converged" and output["final"]["step"] <= 20_000
    return np.array(list(output["final"]["original_units"].values()))


def test_default_run_converges_for_unlike_parameters_and_states_multipliers():
    result = explain(**INTEREST)
    expected = least_squares(lambda p: p[0] * p[1] ** X - Y, [1000, 1.07], x_scale="jac").x
    assert get_converged_parameters(result) == pytest.approx(expected, rel=1e-5)
    assert all(text in str(result) for text in ("Multipliers", "θ ← θ − αρ", "--multipliers"))


def test_default_run_converges_on_steep_growth_from_start_other_than_optimum():
    x = np.array([50.0, 90, 120, 150, 170, 190])
    y = np.array([0.01, 0.3, 4.1, 57, 352, 2130])
    result = explain(data={"x": x, "y": y}, model="y = a*exp(b*x)")
    log_a, b = least_squares(lambda p: np.exp(p[0] + p[1] * x) - y, [-9, 0.09], x_scale="jac").x
    assert get_converged_parameters(result) == pytest.approx([np.exp(log_a), b], rel=1e-4)
    output = result.to_dict()
    assert output["steps"][0]["cost"] > 2 * output["final"]["cost"]


def test_default_run_keeps_ridge_optimum_of_unscaled_columns():
    expected = np.linalg.solve(DESIGN.T @ DESIGN + np.diag([0, 1, 1]), DESIGN.T @ TARGET)
    result = explain(**UNLIKE_COLUMNS, l2=1)
    assert get_converged_parameters(result) == pytest.approx(expected, rel=1e-5)


def test_default_run_meets_lasso_conditions_on_unscaled_columns():
    parameters = get_converged_parameters(explain(**UNLIKE_COLUMNS, l1=1))
    penalty_gradient = np.sign(parameters) * [0, 1, 1]
    expected = np.linalg.solve(DESIGN.T @ DESIGN, DESIGN.T @ TARGET - penalty_gradient)
    assert parameters == pytest.approx(expected, rel=1e-4)


def test_default_run_reaches_least_absolute_errors():
    program = linprog(
        np.r_[np.zeros(3), np.ones(40)],
        A_eq=np.hstack([DESIGN, np.eye(20), -np.eye(20)]),
        b_eq=TARGET,
        bounds=[(None, None)] * 3 + [(0, None)] * 40,
    )
    result = explain(**UNLIKE_COLUMNS, cost="mae")
    assert get_converged_parameters(result) == pytest.approx(program.x[:3], rel=1e-4)


def test_default_run_solves_xor_with_two_tanh_units():
    model = "h = tanh(W1 x + b1); y = sigmoid(W2 h + b2)"
    table = "x1,x2,y;0,0,0;0,1,1;1,0,1;1,1,0"
    result = solve_options(table=table, model=model, shapes={"h": 2}, cost="log-loss")
    assert result.analysis.is_solved_by_network


@pytest.mark.parametrize("keys", [{"optimizer": "gd"}, {"rate": 1e-9}, {"scale": "none"}, {}])
def test_explicit_setting_keeps_plain_descent(keys):
    result = solve_options(**INTEREST, **keys, steps=200 if keys else 3)
    assert result.run.config.algorithm.traits.is_plain_descent


def test_printed_options_and_longer_step_count_repeat_accelerated_run():
    result = solve_options(**INTEREST)
    repeated = solve_problem(result.resolved_problem)
    assert np.array_equal(repeated.analysis.final_parameters, result.analysis.final_parameters)
    longer = solve_options(**INTEREST, steps=1500)
    assert (longer.run.last_step, longer.method_changes) == (1500, result.method_changes)


def test_script_and_check_agree_with_multipliers(capsys):
    problem = '--table "x,y;1,2;2,5" --rate 0.1 --multipliers theta1=0.2 --steps 1'
    exec(run_command(f"run {problem} --format python").stdout, {"__name__": "__main__"})
    assert "[0.35 0.12]" in capsys.readouterr().out  # 0.1·3.5 and 0.1·0.2·6
    assert run_command(f"check {problem} --answer theta1@1=0.12").status == 0
    assert run_command(f"check {problem} --answer theta1@1=0.6").status == 1


def test_nonpositive_multiplier_is_refused():
    with pytest.raises(InputError, match="multipliers must be above 0"):
        explain(**INTEREST, multipliers={"a": 0})


def test_branch_keeps_automatic_method_only_for_same_objective():
    result = solve_options(**INTEREST)
    assert create_branch(result, {"rate": 0.01}).problem.multipliers
    assert not create_branch(result, {"model": "y = c*exp(k*x)"}).problem.multipliers


def test_high_momentum_is_not_stopped_while_its_cost_rises():
    result = solve_options(objective="x^2", start=1, optimizer="momentum", beta=0.999, rate=2e-5)
    assert result.outcome == "converged"
