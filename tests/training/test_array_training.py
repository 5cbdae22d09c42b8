"""Training of array models through `explain`, and the scripts exported from it."""

import tracemalloc

import numpy as np
import pytest

from explainer import derive, explain
from explainer.errors import InputError
from explainer.numeric.compiler import tape
from explainer.training.optimizers import PRESETS
from tests.support.scripts import load_script

GENERATOR = np.random.default_rng(0)
FEATURES = {name: GENERATOR.normal(size=23) for name in ("age", "dose")}
CLASSES = FEATURES | {"y": list(GENERATOR.choice(["ash", "birch", "cedar"], 23))}
NUMBERS = FEATURES | {"y": GENERATOR.normal(size=23)}
BY_COLUMN = {"model": "h = relu(W1 x + b1); y = softmax(W2 h + b2)", "shapes": {"b1": 4}}
BY_ROW = {"model": "H = tanh(X W1 + b1); y = softmax(H W2 + b2)", "shapes": {"b1": 4}}
ATTENTION = {
    "objective": "P = softmax(X W1 (X W2)^T); norm(P X - 1)^2",
    "fixed": {"X": GENERATOR.normal(size=(3, 2))},
    "start": {name: GENERATOR.normal(size=(2, 2)) for name in ("W1", "W2")},
}
LIKELIHOOD = {
    "objective": "log(det(S)) + trace(inv(S) C)",
    "fixed": {"C": [[2, 0.5], [0.5, 1]]},
    "start": {"S": [[1, 0.2], [0.1, 1]]},
}
RUNS = [
    *((CLASSES, BY_COLUMN | {"optimizer": name}) for name in PRESETS),
    (CLASSES, {"scale": "zscore", "l2": 0.5, "predict": ["age=1,dose=2"]}),
    (CLASSES, BY_COLUMN | {"batch": 5, "shuffle": True, "decay": 0.1, "steps": 300}),
    (CLASSES, BY_COLUMN | {"rate": "backtracking", "batch": 8}),
    (CLASSES, BY_ROW | {"rate": "backtracking", "optimizer": "momentum"}),
    (CLASSES, BY_ROW | {"batch": 5, "l2": 0.5, "test": 0.2, "optimizer": "adam"}),
    (CLASSES, BY_ROW | {"cost": "mse", "tolerance": 1e-3, "steps": 200}),
    (NUMBERS, {"model": "y = X w + b", "predict": ["age=1,dose=2"]}),
    (NUMBERS, {"model": "y = w^T x + b", "cost": "mae", "batch": 4}),
    (NUMBERS, {"model": "y = v^T sigmoid(W x + b) + c*age", "shapes": {"b": 3}}),
    (None, ATTENTION),
    (None, LIKELIHOOD),
]


def train_model(data, options):
    return explain(data, **{"steps": 12, "rate": 0.05} | options)


@pytest.mark.parametrize(("data", "options"), RUNS)
def test_script_reproduces_the_run(data, options, tmp_path):
    result = train_model(data, options)
    assert load_script(result, tmp_path)["main"]() == pytest.approx(result.final.theta, abs=1e-9)


@pytest.mark.parametrize(("data", "options"), RUNS)
def test_replay_matches_the_run_and_the_shown_update(data, options):
    run = train_model(data, options)._result.run
    for step, parameters in zip(run.history.steps[::-3], run.history.parameters[::-3], strict=True):
        record = run.get_record(step)
        assert np.array_equal(record.parameters, parameters)
        shown_parameters = record.stages[-1].entries[-1].value
        assert shown_parameters == pytest.approx(record.next_parameters, rel=1e-12, abs=1e-14)


@pytest.mark.parametrize("options", [{}, BY_COLUMN, BY_ROW | {"l2": 0.5}])
def test_hessian_and_its_eigenvalues_match_finite_differences(options):
    result = train_model(CLASSES, options)
    objective, point = result._prepared.objective, result.final.theta
    differences = [
        objective.compute_gradient(point + step) - objective.compute_gradient(point - step)
        for step in 1e-6 * np.eye(len(point))
    ]
    expected = np.array(differences) / 2e-6
    assert objective.compute_hessian(point) == pytest.approx(expected, abs=1e-7)
    eigenvalues = np.linalg.eigvalsh(expected)[[0, -1]]
    assert objective.compute_extreme_eigenvalues(point) == pytest.approx(eigenvalues, abs=1e-6)


@pytest.mark.parametrize("model", ["y = X w + b", "y = w^T x + b"])
def test_least_squares_rows_are_compressed(model):
    table = np.random.default_rng(1).normal(size=(5000, 3))
    data = dict(zip(("age", "dose", "y"), table.T, strict=True))
    result = explain(data, model=model, cost="mse", scale="none", rate=0.4, steps=60)
    objective = result._prepared.objective
    assert objective.is_quadratic
    assert objective.compiled.block_row_count == 4
    expected = np.linalg.lstsq(np.column_stack([table[:, :2], np.ones(5000)]), table[:, 2])[0]
    assert [*result.parameters["w"], result.parameters["b"]] == pytest.approx(expected)


def test_gradient_does_not_depend_on_the_core_count(monkeypatch):
    monkeypatch.setattr(tape, "_BLOCK_OPERATIONS", 0)
    data = {name: np.tile(column, 60) for name, column in CLASSES.items()}
    final_parameters = []
    for core_count in (1, 3):
        monkeypatch.setattr(tape, "CORE_COUNT", core_count)
        final_parameters.append(train_model(data, BY_ROW).final.theta)
    assert np.array_equal(*final_parameters)


def test_large_network_has_bounded_history_and_no_dense_hessian():
    generator = np.random.default_rng(1)
    data = {f"pixel{index}": generator.normal(size=12) for index in range(90)}
    data["y"] = np.arange(12) % 10
    options = BY_ROW | {"shapes": {"b1": 1000}, "optimizer": "adam", "rate": 1e-4, "steps": 120}
    tracemalloc.start()
    try:
        result = train_model(data, options)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 200e6  # a checkpoint for each step would take 290 MB
    assert result.step(90).cost > result.cost
    with pytest.raises(InputError, match="at most 4,096 parameters"):
        result._prepared.objective.compute_hessian(result.final.theta)


def test_derivation_script_takes_arrays_of_any_size(tmp_path):
    derivation = derive(model=BY_COLUMN["model"], cost="cross-entropy", l2=0.5)
    script, generator = load_script(derivation, tmp_path), np.random.default_rng(1)
    shapes = {"W1": (5, 3), "b1": 5, "W2": (4, 5), "b2": 4}
    parameters = {name: generator.normal(size=shape) for name, shape in shapes.items()}
    directions = {name: generator.normal(size=shape) for name, shape in shapes.items()}
    data = {"x": generator.normal(size=(6, 3)), "y": np.eye(4)[[0, 1, 2, 3, 0, 1]]}
    lower, upper = (
        script["cost"](
            **{name: parameters[name] + step * directions[name] for name in shapes}, **data
        )
        for step in (-1e-6, 1e-6)
    )
    gradient = np.concatenate(script["gradient"](**parameters, **data), axis=None)
    direction = np.concatenate(list(directions.values()), axis=None)
    assert gradient @ direction == pytest.approx((upper - lower) / 2e-6)
