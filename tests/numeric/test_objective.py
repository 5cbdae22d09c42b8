from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from explainer.numeric import curvature
from explainer.numeric.compiler import forward_mode
from tests.support.objectives import (
    PROBLEM_OPTIONS,
    evaluate_symbolic_cost,
    evaluate_symbolic_gradient,
    generate_columns,
    prepare_test_problem,
    sample_parameters,
)


def compute_central_differences(function, parameters, step_size=1e-6):
    offsets = step_size * np.eye(len(parameters))
    return np.array(
        [
            (function(parameters + offset) - function(parameters - offset)) / (2 * step_size)
            for offset in offsets
        ]
    )


@pytest.mark.parametrize("row_count", [7, 20_001])
@pytest.mark.parametrize("problem_name", PROBLEM_OPTIONS)
def test_compiled_cost_and_gradient_match_symbolic_evaluation(problem_name, row_count):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], row_count)
    objective, parameters = prepared.objective, sample_parameters(prepared)
    parameter_vectors = np.array([parameters, parameters / 2, -parameters])
    assert objective.compute_cost(parameters) == pytest.approx(
        evaluate_symbolic_cost(prepared, parameters), rel=1e-11
    )
    assert_allclose(
        objective.compute_costs(parameter_vectors),
        [evaluate_symbolic_cost(prepared, point) for point in parameter_vectors],
        rtol=1e-11,
    )
    assert_allclose(
        objective.compute_gradient(parameters),
        evaluate_symbolic_gradient(prepared, parameters),
        1e-10,
        1e-13,
    )
    if prepared.train is not None:
        batch = np.array([5, 0, 3])
        expected = evaluate_symbolic_gradient(prepared, parameters, batch)
        assert_allclose(objective.compute_gradient(parameters, batch), expected, 1e-11, 1e-13)


@pytest.mark.parametrize("problem_name", PROBLEM_OPTIONS)
def test_chain_rule_hessian_matches_single_pass_hessian(problem_name, monkeypatch):
    prepared_problems = [prepare_test_problem(PROBLEM_OPTIONS[problem_name], 30) for _ in range(2)]
    expected = prepared_problems[0].objective.compute_hessian(
        parameters := sample_parameters(prepared_problems[0])
    )
    monkeypatch.setattr(forward_mode, "_MAX_SINGLE_PASS_VALUES", 0)
    monkeypatch.setattr(forward_mode, "_MAX_LIVE_VALUES", 0)  # one pass per direction
    assert_allclose(
        prepared_problems[1].objective.compute_hessian(parameters), expected, 1e-12, 1e-14
    )


@pytest.mark.parametrize(
    "model",
    ["y = sigmoid({a})", "y = c*sin({a}) + c^2*x0", "y = c*tanh({a}) + d*tanh({b}) + ({a})*({b})"],
)
def test_hessian_of_many_weights_matches_finite_differences(model):
    x = np.random.default_rng(0).normal(size=(41, 1200)) / 3
    data = {f"x{k}": column for k, column in enumerate(x[1:])} | {"y": x[0]}
    weighted_sums = {w: " + ".join(f"{w}{k}*x{k}" for k in range(40)) for w in "ab"}
    prepared = prepare_test_problem(
        {"model": model.format(**weighted_sums), "data": data, "cost": "rmse"}
    )
    objective, parameters = prepared.objective, sample_parameters(prepared)
    assert_allclose(
        objective.compute_hessian(parameters),
        compute_central_differences(objective.compute_gradient, parameters),
        1e-6,
        1e-7,
    )


@pytest.mark.parametrize("problem_name", PROBLEM_OPTIONS)
def test_gradient_and_hessian_match_finite_differences(problem_name):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], 30)
    objective, parameters = prepared.objective, sample_parameters(prepared)
    assert_allclose(
        objective.compute_gradient(parameters),
        compute_central_differences(objective.compute_cost, parameters),
        1e-6,
        1e-7,
    )
    assert_allclose(
        objective.compute_hessian(parameters),
        compute_central_differences(objective.compute_gradient, parameters),
        1e-6,
        1e-7,
    )


@pytest.mark.parametrize(
    "limit_name", ["_MAX_EIGVALSH_PARAMETERS", "_MAX_DENSE_HESSIAN_PARAMETERS"]
)
@pytest.mark.parametrize("problem_name", PROBLEM_OPTIONS)
def test_max_stable_rate_from_arpack_matches_dense_solver(problem_name, limit_name, monkeypatch):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], 30)
    expected = curvature.compute_max_stable_rate(prepared.objective, sample_parameters(prepared))
    monkeypatch.setattr(f"explainer.numeric.objective.{limit_name}", 0)
    actual = curvature.compute_max_stable_rate(prepared.objective, sample_parameters(prepared))
    assert actual == (expected and pytest.approx(expected, rel=1e-11))


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize(
    ("input_scale", "parameter_scale"), [(1, 1), (1e6, 1e-6), (1e4, 1), (1, 1e-9), (1, 0)]
)
def test_network_max_eigenvalue_matches_dense_hessian_at_any_scale(
    activation, input_scale, parameter_scale, monkeypatch
):
    monkeypatch.setattr("explainer.numeric.objective._MAX_DENSE_HESSIAN_OPERATIONS", 0)
    monkeypatch.setattr("explainer.numeric.compiler.tape._BLOCK_OPERATIONS", 2)  # many blocks
    x, z, y = np.random.default_rng(0).normal(size=(3, 5000))
    z[:4700] = 0  # so a sample of the blocks is misleading
    hidden_terms = " + ".join(f"v{k}*{activation}(a{k}*x + b{k}*z + c{k})" for k in range(4))
    data = {"x": input_scale * x, "z": 9 * z, "y": y}
    prepared = prepare_test_problem({"model": f"y = {hidden_terms}", "data": data, "scale": "none"})
    objective, parameters = prepared.objective, parameter_scale * sample_parameters(prepared)
    expected = np.linalg.eigvalsh(objective.compute_hessian(parameters))[-1]
    assert objective.compute_extreme_eigenvalues(parameters)[1] == pytest.approx(expected, rel=1e-5)


def test_log_loss_hessian_is_exact_at_any_scale():
    data = generate_columns(20_000)
    data["x1"], data["x2"] = data["x1"] * 1e12, data["x2"] * 1e-9
    prepared = prepare_test_problem(PROBLEM_OPTIONS["logistic"] | {"data": data, "l2": 0.0})
    x = np.column_stack([np.ones(20_000), data["x1"], data["x2"]])
    for parameters in np.array([[0, 0, 0], [0.3, 2e-12, -1e9]]):
        p = 1 / (1 + np.exp(-x @ parameters))
        assert_allclose(
            prepared.objective.compute_hessian(parameters), (x.T * p * (1 - p)) @ x / 20_000, 1e-10
        )


@pytest.mark.parametrize(
    "options",
    [
        {"model": "y = sigmoid(w*x)", "cost": "log-loss"},
        {"model": "y = 1/(1 + e^(-w*x))", "cost": "-mean(y*ln(yhat) + (1 - y)*ln(1 - yhat))"},
        {"model": "y = w*x", "cost": "mean(log(1 + exp(-(2*y - 1)*yhat)))"},
    ],
)
def test_log_loss_is_exact_when_sigmoid_saturates(options):
    prepared = prepare_test_problem(
        options | {"data": {"x": [800, -800, 800, -800], "y": [1, 0, 0, 1]}}
    )
    parameters = np.ones(1)
    assert (
        prepared.objective.compute_cost(parameters)
        == evaluate_symbolic_cost(prepared, parameters)
        == 400
    )
    assert prepared.objective.compute_gradient(parameters) == [400]
    assert prepared.objective.compute_hessian(parameters) == [[0]]


@pytest.mark.parametrize("offset", [0, 1e6])
def test_least_squares_factor_matches_lstsq(offset):
    data = generate_columns(5000)
    data["x1"] += offset
    objective = prepare_test_problem(
        {"model": "y = b + w*x1 + v*x2", "data": data, "l2": 3.0}
    ).objective
    x = np.column_stack([np.ones(5000), data["x1"] - offset, data["x2"]])
    (b, w, v), (residual_sum,), *_ = np.linalg.lstsq(x, data["y"])
    factor, expected_parameters = objective.least_squares_factor, [b - w * offset, w, v]
    assert objective.is_quadratic
    assert factor.shape == (4, 4)
    assert_allclose(np.linalg.solve(factor[:3, :3], factor[:3, 3]), expected_parameters, rtol=1e-8)
    assert np.sum((factor @ [*expected_parameters, -1]) ** 2) == pytest.approx(
        residual_sum, rel=1e-8
    )


@pytest.mark.parametrize(
    "problem_name", ["shared", "rmse", "mae", "logistic", "growth", "objective"]
)
def test_nonquadratic_cost_has_no_least_squares_factor(problem_name):
    objective = prepare_test_problem(PROBLEM_OPTIONS[problem_name]).objective
    assert not objective.is_quadratic
    assert objective.least_squares_factor is None


def test_cost_and_gradient_are_exactly_zero_at_perfect_fit():
    objective = prepare_test_problem(
        {"data": {"x": [1, 2, 3, 4, 5], "y": [3, 5, 7, 9, 11]}}
    ).objective
    assert objective.compute_cost(np.array([1.0, 2.0])) == 0
    assert not objective.compute_gradient(np.array([1.0, 2.0])).any()


def test_objective_compiles_1000_terms():
    terms = [f"sin({k}*a + b)/{k}" if k % 2 else f"(a - b/{k})^2" for k in range(1, 1001)]
    prepared = prepare_test_problem({"objective": " + ".join(terms)})
    k, parameters = np.arange(1, 1001), np.array([0.3, 0.2])
    expected = np.where(k % 2, np.sin(k * 0.3 + 0.2) / k, (0.3 - 0.2 / k) ** 2).sum()
    assert prepared.objective.compute_cost(parameters) == pytest.approx(expected, rel=1e-12)
    assert_allclose(
        prepared.objective.compute_gradient(parameters),
        evaluate_symbolic_gradient(prepared, parameters),
        rtol=1e-11,
    )


def test_objective_is_thread_safe():
    objective = prepare_test_problem(PROBLEM_OPTIONS["logistic"], 20_000).objective
    parameter_vectors = np.random.default_rng(0).normal(size=(100, 3))
    with ThreadPoolExecutor(4) as pool:
        concurrent_costs = list(pool.map(objective.compute_cost, parameter_vectors))
    assert concurrent_costs == [
        objective.compute_cost(parameters) for parameters in parameter_vectors
    ]


@pytest.mark.parametrize(
    "model", ["y = a*x^b", "h = x^b; y = a*h", "y = a*x^b/(1 + x^b)", "y = a*sin(x^b)"]
)
def test_power_derivatives_are_finite_at_zero_base(model):
    prepared = prepare_test_problem(
        {"model": model, "data": {"x": [0, 1, 2, 3], "y": [1, 2, 7, 19]}}
    )
    objective, parameters = prepared.objective, np.array([1.5, 1.2])
    assert_allclose(
        objective.compute_gradient(parameters),
        compute_central_differences(objective.compute_cost, parameters),
        1e-6,
    )
    assert_allclose(
        objective.compute_gradient(parameters),
        evaluate_symbolic_gradient(prepared, parameters),
        1e-12,
    )
    assert_allclose(
        objective.compute_hessian(parameters),
        compute_central_differences(objective.compute_gradient, parameters),
        1e-6,
    )
