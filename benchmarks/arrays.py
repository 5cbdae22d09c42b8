"""Array models: whole calls, against hand-written NumPy loops that record their cost."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import Ratio, measure_best_time
from benchmarks.training_cases import clear_caches
from explainer import derive, explain
from explainer.array_types import FloatArray, IntArray

type Parameters = dict[str, FloatArray]

NETWORK = "H = relu(X W1 + b1); y = softmax(H W2 + b2)"
_LEARNING_RATE = 0.1


def generate_classes(
    row_count: int, feature_count: int, class_count: int
) -> tuple[FloatArray, IntArray]:
    """Return seeded features, and class indices that a linear model predicts with some error."""
    generator = np.random.default_rng(0)
    features = generator.normal(size=(row_count, feature_count))
    scores = features @ generator.normal(size=(feature_count, class_count)) / feature_count**0.5
    return features, (2 * scores + generator.gumbel(size=scores.shape)).argmax(axis=1)


def _compute_output_error(scores: FloatArray, labels: IntArray, costs: list[float]) -> FloatArray:
    """Return ∂J/∂scores, overwriting `scores`, and append the cross-entropy to `costs`."""
    true_entries = np.arange(len(labels)), labels
    scores -= scores.max(axis=1, keepdims=True)
    error = np.exp(scores)
    totals = error.sum(axis=1, keepdims=True)
    costs.append(np.log(totals).mean() - scores[true_entries].mean())
    error /= totals
    error[true_entries] -= 1
    error /= len(labels)
    return error


def train_softmax(
    features: FloatArray, labels: IntArray, start: Parameters, step_count: int
) -> Parameters:
    """Return the parameters of softmax regression after `step_count` updates."""
    weights, bias, costs = start["W"].copy(), start["b"].copy(), list[float]()
    for _ in range(step_count):
        error = _compute_output_error(features @ weights.T + bias, labels, costs)
        weights -= _LEARNING_RATE * (error.T @ features)
        bias -= _LEARNING_RATE * error.sum(axis=0)
    return {"W": weights, "b": bias}


def train_network(
    features: FloatArray, labels: IntArray, start: Parameters, step_count: int
) -> Parameters:
    """Return the parameters of NETWORK after `step_count` updates."""
    parameters, costs = {name: value.copy() for name, value in start.items()}, list[float]()
    weights1, bias1, weights2, bias2 = parameters.values()
    for _ in range(step_count):
        hidden = features @ weights1
        hidden += bias1
        np.maximum(hidden, 0, out=hidden)
        error = _compute_output_error(hidden @ weights2 + bias2, labels, costs)
        hidden_error = error @ weights2.T
        hidden_error *= hidden > 0
        weights2 -= _LEARNING_RATE * (hidden.T @ error)
        bias2 -= _LEARNING_RATE * error.sum(axis=0)
        weights1 -= _LEARNING_RATE * (features.T @ hidden_error)
        bias1 -= _LEARNING_RATE * hidden_error.sum(axis=0)
    return parameters


def build_training_calls(
    model: str, sizes: tuple[int, int, int], shapes: dict[str, tuple[int, ...]], step_count: int
) -> tuple[Callable[[], Parameters], Callable[[], Parameters]]:
    """Return explainer's call and the baseline's. `sizes` counts rows, features and classes."""
    features, labels = generate_classes(*sizes)
    generator = np.random.default_rng(1)
    start = {name: generator.normal(size=shape) / 8 for name, shape in shapes.items()}
    table: dict[str, Any] = {f"f{index}": column for index, column in enumerate(features.T)}
    table["y"] = labels
    options: dict[str, Any] = {
        "start": start,
        "rate": _LEARNING_RATE,
        "steps": step_count,
        "scale": "none",
    }

    def run_explainer() -> Parameters:
        clear_caches()
        result = explain(table, target="y", model=model, cost="cross-entropy", **options)
        return {
            name: np.array(value) for name, value in result.to_dict()["final"]["parameters"].items()
        }

    train = train_network if model == NETWORK else train_softmax
    return run_explainer, partial(train, features, labels, start, step_count)


TRAINING_CASES = {
    "softmax regression, 100,000 × 8, 3 classes, 200 steps": (
        partial(build_training_calls, "softmax", (100_000, 8, 3), {"W": (3, 8), "b": (3,)}, 200),
        2,
    ),
    "64-32-10 network, 2,000 rows, 1,000 steps": (
        partial(
            build_training_calls,
            NETWORK,
            (2000, 64, 10),
            {"W1": (64, 32), "b1": (32,), "W2": (32, 10), "b2": (10,)},
            1000,
        ),
        1,
    ),
}


def measure_derivation_time(input_count: int, hidden_count: int, class_count: int) -> float:
    """Return the seconds to derive a network."""

    def derive_network() -> None:
        clear_caches()
        derive(
            model="h = relu(W1 x + b1); y = softmax(W2 h + b2)",
            cost="cross-entropy",
            shapes={"W1": f"{hidden_count}x{input_count}", "W2": f"{class_count}x{hidden_count}"},
        ).to_dict()

    return measure_best_time(derive_network, repeats=1)


def measure_ratios() -> Iterator[Ratio]:
    """Yield the training speedups, and the time to derive a large network against a small one."""
    for name, (build_calls, min_speedup) in TRAINING_CASES.items():
        run_explainer, run_baseline = build_calls()
        actual, expected = run_explainer(), run_baseline()  # this also triggers the late imports
        for parameter, value in expected.items():
            np.testing.assert_allclose(actual[parameter], value, atol=1e-8, err_msg=name)
        seconds = measure_best_time(run_explainer, repeats=2)
        yield Ratio(name, seconds, measure_best_time(run_baseline, repeats=2), min_speedup)
    interleaved_seconds = [
        (measure_derivation_time(784, 128, 10), measure_derivation_time(2, 2, 2)) for _ in range(10)
    ]
    large_seconds, small_seconds = np.min(interleaved_seconds, axis=0)
    yield Ratio("derive: 784-128-10 against 2-2-2", large_seconds, small_seconds, max_ratio=1.5)
