"""Each loop applies the update that the step report displays."""

import ast
import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from explainer import explain
from explainer.symbolic.evaluation import evaluate_expression
from explainer.training.history import run_training
from explainer.training.loop.scalar_loop import ScalarLoop
from explainer.training.loop.stepper import FIRST_SCALAR_STEP, Stepper
from explainer.training.optimizers import RATE, THETA, G, T
from tests.support.objectives import (
    PROBLEM_OPTIONS,
    build_config,
    evaluate_symbolic_gradient,
    prepare_test_problem,
    sample_parameters,
)

PROBLEMS = PROBLEM_OPTIONS | {
    "gradient is a parameter": {"objective": "x*y"},
    "gradient is a constant": {"objective": "x + y^2"},
    "row count in each row": {"model": "y = w*x1 + b", "cost": "sum((yhat/m - y/m)^4) + tan(w/9)"},
    "no column is read": {"model": "y = b", "cost": "mean((yhat - 2)^4)"},
    "nested sums": {"model": "y = w*x1 + b", "cost": "log(1 + mean(min(yhat, y)^2))*sum(x2^2)"},
    "weighted squares": {"model": "y = w*x1 + b", "cost": "sum(x2^2*(yhat - y)^2)/sum(x2^2)"},
}
RULES = [
    "nesterov",
    "adam",
    "theta = theta - rate*max(min(g, 0.1), -0.1)",
    "theta = theta - rate*g*k; k = 1",
    "theta = theta - rate*g*(1 + k)/t; k = sin(t)",
    "v = v + old/9; old = theta; theta = -rate*g",
]


@pytest.fixture
def select_loop(monkeypatch):
    """Return a function that makes every later run use one loop from step 0."""
    monkeypatch.setattr("explainer.training.loop.stepper.FIRST_SCALAR_STEP", 0)

    def set_loop(name):
        operations = {"scalar": 1, "array": 10**12}[name]
        monkeypatch.setattr(ScalarLoop, "step_operations", operations)

    return set_loop


def advance_through(objective, config, *stop_steps):
    stepper = Stepper(objective, config)
    checkpoint = stepper.initial_checkpoint
    for stop_step in stop_steps:
        checkpoint = stepper.advance(checkpoint, stop_step, check_cost=True)
    return checkpoint


def assert_displayed_update_gives_next_step(prepared, run, step):
    """Evaluate the displayed formulas directly, without the compiler."""
    record, optimizer = run.get_record(step), run.config.optimizer
    gradient = evaluate_symbolic_gradient(prepared, record.parameters, record.batch)
    values = {THETA: record.parameters, G: gradient, RATE: record.learning_rate, T: step + 1.0}
    values |= optimizer.constants | record.optimizer_state
    for entry in record.stages[-1].entries:
        values[entry.quantity] = evaluate_expression(entry.formula, values)
        assert_allclose(entry.value, values[entry.quantity], rtol=1e-9, atol=1e-13)
    term_size = np.abs(record.parameters) + np.abs(values[THETA] - record.parameters).max()
    assert (np.abs(run.get_record(step + 1).parameters - values[THETA]) <= 1e-12 * term_size).all()


@pytest.mark.parametrize("loop_name", ["scalar", "array"])
@pytest.mark.parametrize("batch_size", [None, 1, 4])
@pytest.mark.parametrize("problem_name", PROBLEMS)
def test_loop_applies_displayed_update(select_loop, loop_name, problem_name, batch_size):
    options = PROBLEMS[problem_name]
    prepared = prepare_test_problem(
        options | ({} if "objective" in options else {"batch": batch_size})
    )
    select_loop(loop_name)
    run = run_training(
        prepared.objective,
        build_config(sample_parameters(prepared), rate=0.01, steps=3, batch=batch_size),
    )
    for step in range(3):
        assert_displayed_update_gives_next_step(prepared, run, step)


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adam"])
@pytest.mark.parametrize(
    ("problem_name", "row_count"), [("line", 100), ("ridge", 3000), ("growth", 6), ("mae", 500)]
)
def test_long_run_applies_displayed_update_at_late_steps(problem_name, row_count, optimizer):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], row_count)
    run = run_training(
        prepared.objective, build_config(sample_parameters(prepared), optimizer, 1e-4, steps=5000)
    )
    for step in (FIRST_SCALAR_STEP - 1, FIRST_SCALAR_STEP, 2047, 2048, 4999):
        assert_displayed_update_gives_next_step(prepared, run, step)


@pytest.mark.parametrize("batch_size", [None, 4])
@pytest.mark.parametrize("rule", RULES)
def test_scalar_loop_matches_array_loop_and_resumes_exactly(select_loop, rule, batch_size):
    prepared = prepare_test_problem(PROBLEM_OPTIONS["logistic"] | {"batch": batch_size})
    config = build_config(
        sample_parameters(prepared), rule, decay=0.01, batch=batch_size, shuffle=True
    )
    select_loop("array")
    expected = advance_through(prepared.objective, config, 2500)
    select_loop("scalar")
    actual = advance_through(prepared.objective, config, 2500)
    assert_allclose(actual.values, expected.values, rtol=1e-9, atol=1e-14)
    resumed = advance_through(prepared.objective, config, 1, 7, 1030, 2499, 2500)
    assert_array_equal(resumed.values, actual.values)


@pytest.mark.parametrize("tolerance", [1e-1, 1e-3, 1e-6])
def test_scalar_loop_halts_at_the_same_tolerance_step(select_loop, tolerance):
    objective = prepare_test_problem(PROBLEM_OPTIONS["growth"]).objective
    config = build_config([1, 0.3, 0], rate=0.02, tolerance=tolerance)
    select_loop("array")
    expected = advance_through(objective, config, 10**5)
    select_loop("scalar")
    actual = advance_through(objective, config, 10**5)
    assert actual.step == expected.step < 10**5
    assert_allclose(actual.values, expected.values, rtol=1e-9)


@pytest.mark.parametrize(
    "expression",
    [
        *(f"{name}(theta)" for name in ("exp", "log", "sqrt", "abs", "sign", "sin", "cos", "tan")),
        *("tanh(theta)", "atan(theta)", "sigmoid(theta)", "softplus(theta)", "relu(theta)"),
        *("1/theta", "theta/theta", "theta/eps", "theta^0.5", "theta^-1.5", "theta^11"),
        *("2^theta", "theta^theta", "max(theta, 1)", "max(1, theta)", "min(theta, -theta)"),
    ],
)
def test_scalar_loop_gives_the_inf_and_nan_of_numpy(select_loop, expression):
    objective = prepare_test_problem({"objective": "x"}).objective
    config = build_config([0], f"theta = g*({expression})")
    constants = dict.fromkeys(config.optimizer.constants, 0.0)
    config = replace(config, optimizer=replace(config.optimizer, constants=constants))
    results = {}
    for loop_name in ("array", "scalar"):
        select_loop(loop_name)
        results[loop_name] = [
            advance_through(objective, replace(config, start=np.array([value])), 1).values
            for value in (0.0, -1.0, 2.5, 800.0, -800.0, 1e200, math.inf, -math.inf, math.nan)
        ]
    assert_allclose(results["scalar"], results["array"], rtol=1e-14, equal_nan=True)


@pytest.mark.parametrize("objective_text", ["x + max(sqrt(x), 2)", "sqrt(x)^2", "log(x)"])
def test_scalar_loop_ends_at_the_same_domain_error(select_loop, objective_text):
    objective = prepare_test_problem({"objective": objective_text}).objective
    stop_points = []
    for loop_name in ("array", "scalar"):
        select_loop(loop_name)
        run = run_training(objective, build_config([1], rate=3e-3, steps=5000))
        stop_points.append((run.last_step, run.stop_reason))
    assert stop_points[0] == stop_points[1]
    assert stop_points[0][1] == "not-finite"


def test_generated_source_contains_no_user_text(monkeypatch):
    sources, generate_source = [], ScalarLoop.generate_source

    def record_source(loop):
        sources.append(generate_source(loop))
        return sources[-1]

    monkeypatch.setattr(ScalarLoop, "generate_source", record_source)
    data = {"raise SystemExit": [1, 2, 3], "secret": [2, 3, 5]}
    model = "secret = quit*`raise SystemExit` + exit"
    rule = "breakpoint = 0.5*breakpoint + g; theta = theta - rate*breakpoint"
    result = explain(data, model=model, optimizer=rule, rate=0.05, steps=3000)
    assert result.to_dict()["final"]["parameters"] == pytest.approx({"quit": 1.5, "exit": 1 / 3})
    (source,) = sources
    ast.parse(source)
    assert not any(word in source for word in ("raise", "secret", "quit", "exit", "breakpoint"))


@pytest.mark.parametrize("options", [{}, {"batch": 2, "shuffle": True}, {"rate": "backtracking"}])
def test_replayed_step_equals_final_step_of_shorter_run(options):
    options = {"data": {"x": [1, 2, 9], "y": [2, 3, 5]}, "rate": 1e-3, "scale": "none"} | options
    step_numbers = [3, 256, 257, 777]
    replayed = explain(**options, steps=1000, show=step_numbers).to_dict()["steps"]
    for step, replayed_step in zip(step_numbers, replayed, strict=True):
        final = explain(**options, steps=step).to_dict()["final"]
        assert replayed_step["parameters"] == final["parameters"]
        assert replayed_step["cost"] == final["cost"]
