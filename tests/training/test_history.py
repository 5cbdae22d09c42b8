import math
import tracemalloc
from itertools import cycle, islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from explainer.training.batches import BatchSampler
from explainer.training.history import run_training
from tests.support.objectives import (
    PROBLEM_OPTIONS,
    build_config,
    evaluate_symbolic_gradient,
    generate_columns,
    prepare_test_problem,
    sample_parameters,
)


def apply_reference_update(optimizer_name, parameters, v, s, g, learning_rate, t):
    if optimizer_name in ("momentum", "nesterov"):
        v = 0.9 * v + g
        return (
            parameters - learning_rate * (v if optimizer_name == "momentum" else g + 0.9 * v),
            v,
            s,
        )
    if optimizer_name in ("adagrad", "rmsprop"):
        s = s + g**2 if optimizer_name == "adagrad" else 0.9 * s + 0.1 * g**2
        return parameters - learning_rate * g / (np.sqrt(s) + 1e-8), v, s
    if optimizer_name == "adam":
        v, s = 0.9 * v + 0.1 * g, 0.999 * s + 0.001 * g**2
        return (
            parameters - learning_rate * v / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8),
            v,
            s,
        )
    return parameters - learning_rate * g, v, s


@pytest.mark.parametrize("batch_size", [None, 1, 3, 40])
@pytest.mark.parametrize(
    "optimizer_name", ["gd", "momentum", "nesterov", "adagrad", "rmsprop", "adam"]
)
def test_optimizer_matches_reference_loop(optimizer_name, batch_size):
    data = generate_columns(100)
    x, y = np.column_stack([data["x1"], np.ones(100)]), data["y"]
    parameters, v, s, first_row = np.zeros(2), 0, 0, 0
    for t in range(1, 401):
        rows = slice(first_row, first_row + (batch_size or 100))
        g = x[rows].T @ (x[rows] @ parameters - y[rows]) / len(y[rows])
        parameters, v, s = apply_reference_update(
            optimizer_name, parameters, v, s, g, 0.002 / (1 + 0.01 * (t - 1)), t
        )
        first_row = rows.stop if rows.stop < 100 else 0
    config = build_config([0, 0], optimizer_name, 0.002, decay=0.01, steps=400, batch=batch_size)
    run = run_training(prepare_test_problem(PROBLEM_OPTIONS["line"], 100).objective, config)
    assert (run.last_step, run.stop_reason) == (400, "steps")
    assert_allclose(run.get_record(400).parameters, parameters, rtol=1e-11)
    assert run.get_record(400).cost == pytest.approx(
        np.mean((x @ parameters - y) ** 2) / 2, rel=1e-11
    )


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize("problem_name", PROBLEM_OPTIONS)
def test_update_uses_symbolic_gradient(problem_name, batch_size):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], 3)
    config = build_config(sample_parameters(prepared), rate=1e-4, steps=300, batch=batch_size)
    run = run_training(prepared.objective, config)
    for record in map(run.get_record, (0, 1, 298, 299)):
        assert_allclose(
            record.gradient,
            evaluate_symbolic_gradient(prepared, record.parameters, record.batch),
            1e-9,
            1e-13,
        )
        assert_allclose(
            record.next_parameters, record.parameters - 1e-4 * record.gradient, rtol=1e-14
        )


@pytest.mark.parametrize(
    ("problem_name", "row_count", "settings"),
    [
        ("line", 50, {}),
        ("ridge", 3000, {"tolerance": 1e-300, "decay": 0.1}),
        ("logistic", 50, {"batch": 1, "shuffle": True}),
        ("network", 50, {"batch": 32, "shuffle": True}),
    ],
)
def test_replay_is_bit_identical_to_run(problem_name, row_count, settings):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], row_count)
    initial_parameters = sample_parameters(prepared)
    run = run_training(
        prepared.objective, build_config(initial_parameters, "adam", 1e-4, steps=3000, **settings)
    )
    for step in (2999, 1777, 1776, 256, 255, 3):
        shorter_run = run_training(
            prepared.objective,
            build_config(initial_parameters, "adam", 1e-4, steps=step, **settings),
        )
        record, next_record = run.get_record(step), run.get_record(step + 1)
        assert_array_equal(record.parameters, shorter_run.history.parameters[-1])
        assert record.cost == shorter_run.history.costs[-1]
        assert_array_equal(record.next_parameters, next_record.parameters)
        assert_array_equal(
            list(record.next_optimizer_state.values()), list(next_record.optimizer_state.values())
        )


def test_optimizer_state_is_read_before_overwrite():
    rule = "move = theta - old; old = theta; theta = theta - rate*g + 0.5*move"
    run = run_training(
        prepare_test_problem(PROBLEM_OPTIONS["bowl"]).objective,
        build_config([1], rule, 0.001, steps=300),
    )
    parameters, previous_parameters = 1, 0
    for _ in range(300):
        parameters, previous_parameters = (
            parameters - 0.001 * parameters + 0.5 * (parameters - previous_parameters),
            parameters,
        )
    assert run.get_record(300).parameters == pytest.approx([parameters], rel=1e-12)


def find_last_finite_step(compute_cost, compute_derivative, x, learning_rate):
    with np.errstate(all="ignore"):
        x, step = np.float64(x), 0
        while math.isfinite(compute_cost(x := x - learning_rate * compute_derivative(x))):
            step += 1
    return step


@pytest.mark.parametrize(
    ("objective_text", "compute_cost", "compute_derivative", "learning_rate"),
    [
        ("x^2", lambda x: x * x, lambda x: 2 * x, 3),
        ("x^2", lambda x: x * x, lambda x: 2 * x, 1.01),
        ("-exp(x)", lambda x: -np.exp(x), lambda x: -np.exp(x), 1e-4),
        ("sqrt(x)", np.sqrt, lambda x: 1 / (2 * np.sqrt(x)), 1e-4),
        # The derivative stays finite below 0, and leads back into the domain.
        ("log(x)", np.log, lambda x: 1 / x, 1e-4),
    ],
)
def test_run_stops_at_last_finite_step(
    objective_text, compute_cost, compute_derivative, learning_rate
):
    objective = prepare_test_problem({"objective": objective_text}).objective
    run = run_training(objective, build_config([1], rate=learning_rate, steps=100_000))
    assert (run.last_step, run.stop_reason) == (
        find_last_finite_step(compute_cost, compute_derivative, 1, learning_rate),
        "not-finite",
    )
    assert run.history.steps[-1] == run.last_step
    assert np.isfinite(run.history.costs).all()


def test_run_continues_after_intermediate_overflow():
    options = {"model": "y = sigmoid(w*x)", "cost": "log-loss"}
    prepared = prepare_test_problem(options | {"data": {"x": [-800, 1], "y": [0, 1]}})
    run = run_training(prepared.objective, build_config([1], rate=0.1, steps=1000))
    w = 1
    for _ in range(1000):
        w -= 0.1 * (1 / (1 + math.exp(-w)) - 1) / 2
    assert run.get_record(1000).parameters == pytest.approx([w], rel=1e-12)


def test_run_stops_at_step_0_when_start_is_outside_domain():
    run = run_training(
        prepare_test_problem({"objective": "log(x)"}).objective, build_config([-1], steps=5)
    )
    assert (run.last_step, run.stop_reason) == (0, "not-finite")
    assert math.isnan(run.get_record(0).cost)


def run_reference_loop(data, batch_size, learning_rate, steps):
    """Return the parameters of y = w*x1 + b at each step, and the cost over all the rows."""
    x, y = np.column_stack([data["x1"], np.ones(len(data["y"]))]), data["y"]
    trajectory, batch_starts = [np.zeros(2)], range(0, len(y), batch_size or len(y))
    for first_row in islice(cycle(batch_starts), steps):
        rows = slice(first_row, first_row + batch_starts.step)
        trajectory.append(
            trajectory[-1]
            - learning_rate * x[rows].T @ (x[rows] @ trajectory[-1] - y[rows]) / len(y[rows])
        )
    return np.array(trajectory), np.mean((np.array(trajectory) @ x.T - y) ** 2, axis=1) / 2


@pytest.mark.parametrize(
    ("batch_size", "tolerance", "stop_reason"),
    [
        (None, 1e-3, "tolerance"),
        (None, 1e-7, "tolerance"),
        (4, 1e-3, "tolerance"),
        (4, 1e-5, "tolerance"),
        (4, 1e-7, "steps"),  # the two batches keep the cost oscillating
    ],
)
def test_run_stops_at_first_cost_change_below_tolerance(batch_size, tolerance, stop_reason):
    config = build_config([0, 0], steps=3000, tolerance=tolerance, batch=batch_size)
    run = run_training(prepare_test_problem(PROBLEM_OPTIONS["line"]).objective, config)
    is_within_tolerance = (
        np.abs(np.diff(run_reference_loop(generate_columns(7), batch_size, 0.01, 3000)[1]))
        < tolerance
    )
    assert (run.last_step, run.stop_reason) == (
        is_within_tolerance.argmax() + 1 if is_within_tolerance.any() else 3000,
        stop_reason,
    )


def test_run_stops_when_callback_returns_true():
    objective = prepare_test_problem(PROBLEM_OPTIONS["line"]).objective
    config = build_config([0, 0], steps=10**8)
    run = run_training(objective, config, should_stop=lambda step, parameters: step >= 17)
    assert (run.last_step, run.stop_reason) == (17, "until")
    run = run_training(objective, config, on_progress=lambda step, total: step > 5000)
    assert run.stop_reason == "stopped"
    assert 5000 < run.last_step == run.history.steps[-1] < 6000
    with pytest.raises(IndexError):
        run.get_record(run.last_step + 1)


def test_run_memory_is_bounded_in_step_count():
    objective, peaks = prepare_test_problem(PROBLEM_OPTIONS["bowl"]).objective, []
    for steps in (5000, 100_000):
        tracemalloc.start()
        run_training(objective, build_config([1], rate=1e-6, steps=steps))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 300_000


@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.parametrize("problem_name", ["growth", "logistic", "huber", "rmse"])
def test_update_uses_symbolic_gradient_on_medium_dataset(problem_name, batch_size):
    prepared = prepare_test_problem(PROBLEM_OPTIONS[problem_name], 200)
    run = run_training(
        prepared.objective,
        build_config(sample_parameters(prepared), "adam", 1e-4, steps=300, batch=batch_size),
    )
    for record in map(run.get_record, range(292, 300)):
        expected = evaluate_symbolic_gradient(prepared, record.parameters, record.batch)
        assert_allclose(record.gradient, expected, 1e-10, 1e-13)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("row_count", [34, 45])
def test_wide_batches_match_reference_loop(row_count, shuffle):
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(row_count, 90)), generator.normal(size=row_count)
    data = {f"x{j + 1}": column for j, column in enumerate(x.T)} | {"y": y}
    prepared = prepare_test_problem(
        {"data": data, "cost": "huber", "batch": 16, "shuffle": shuffle}
    )
    run = run_training(
        prepared.objective, build_config(np.zeros(91), steps=300, batch=16, shuffle=shuffle)
    )
    x = np.c_[np.ones(row_count), x]
    parameters = np.zeros(91)
    batches = BatchSampler(row_count, 16, shuffle, 0)
    for row_indices in map(batches.get_batch, range(300)):
        parameters -= (
            0.01
            * (x[row_indices] @ parameters - y[row_indices]).clip(-1, 1)
            @ x[row_indices]
            / len(row_indices)
        )
    assert_allclose(run.get_record(300).parameters, parameters, atol=1e-12)
