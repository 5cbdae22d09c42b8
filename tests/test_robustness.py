"""A sample of the random problems of `python -m benchmarks.robustness`."""

import pytest

from explainer import explain
from explainer.rendering import python_script
from tests.support import audit
from tests.support.failing_problems import THREE_ROWS_CSV
from tests.support.random_extended_problems import generate_extended_problem
from tests.support.random_problems import generate_problem
from tests.support.runs import solve_options
from tests.support.scripts import load_script


@pytest.mark.parametrize("seed", [*range(2, 7), 652, 1278])
def test_random_problem_passes_audit(seed):
    options = generate_problem(seed)
    assert audit.find_output_errors(options, solve_options(**options), ["latex", "python"]) == []


@pytest.mark.usefixtures("no_fix_search")
@pytest.mark.parametrize("seed", [1085, 1211, 11636])
def test_ill_scaled_nonsmooth_problem_passes_audit(seed):
    options = generate_problem(seed)
    assert audit.find_output_errors(options, solve_options(**options), ["latex", "python"]) == []


@pytest.mark.parametrize("seed", [21, 23, 32])
def test_extended_random_problem_passes_audit(seed):
    options = generate_extended_problem(seed)
    result = solve_options(**options)
    for find_errors in (
        audit.find_output_errors,
        audit.find_script_errors,
        audit.find_graph_errors,
        audit.find_convexity_errors,
    ):
        assert find_errors(options, result) == []


def test_script_audit_accepts_chaotic_run_but_not_wrong_rate(monkeypatch):
    options = generate_extended_problem(5154)  # undamped Newton's method on a network
    result = solve_options(**options)
    assert audit.find_script_errors(options, result) == []
    script = python_script.generate_run_script(result).replace("rate = 1\n", "rate = 1.001\n")
    monkeypatch.setattr(python_script, "generate_run_script", lambda _: script)
    assert "at step 1 " in audit.find_script_errors(options, result)[0]


@pytest.mark.parametrize("seed", [6321, 6354])
def test_newton_script_matches_run_with_saturated_activations(seed, tmp_path):
    result = explain(**generate_extended_problem(seed) | {"steps": 30})
    assert load_script(result, tmp_path)["main"]() == pytest.approx(result.final.theta, rel=1e-4)


def test_audit_detects_false_convergence():
    table = THREE_ROWS_CSV.replace("x,", "x1,x2,").replace("\n", "\n0,")
    options = {"table": table, "model": "y = b + w*x2", "cost": "mse", "rate": 0.01, "steps": 3}
    result = solve_options(**options)
    result.analysis.outcome = "converged"
    assert "false converged" in audit.find_output_errors(options, result)[0]
