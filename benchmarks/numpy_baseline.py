"""The baseline for training: hand-optimized NumPy loops."""

from collections.abc import Callable, Iterator
from itertools import count, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explainer.array_types import FloatArray
from explainer.training.batches import count_epochs_per_shuffle

CostAndGradient = Callable[[FloatArray, FloatArray, FloatArray], tuple[float, FloatArray]]


def evaluate_squared_error(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return half the mean squared error of a linear model, and its gradient."""
    residuals = x @ parameters - y
    return residuals @ residuals / (2 * len(y)), x.T @ residuals / len(y)


def evaluate_absolute_error(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the mean absolute error of a linear model, and its gradient."""
    residuals = x @ parameters - y
    signs = np.sign(residuals)
    return signs @ residuals / len(y), x.T @ signs / len(y)


def evaluate_huber_loss(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the mean Huber loss of a linear model, and its gradient."""
    residuals = x @ parameters - y
    clipped = residuals.clip(-1, 1)
    return clipped @ (residuals - clipped / 2) / len(y), x.T @ clipped / len(y)


def evaluate_log_loss(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the log loss of a logistic model, and its gradient."""
    z = x @ parameters
    cost = (np.logaddexp(0, z).sum() - y @ z) / len(y)
    return cost, x.T @ (1 / (1 + np.exp(-z)) - y) / len(y)


def evaluate_growth_model(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the cost of y = a·exp(b·x) + c, and its gradient."""
    a, b, c = parameters
    exponential = np.exp(b * x)
    residuals = a * exponential + c - y
    gradient = np.array(
        [residuals @ exponential, a * (residuals * exponential) @ x, residuals.sum()]
    )
    return residuals @ residuals / (2 * len(y)), gradient / len(y)


def evaluate_wave_model(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the cost of y = a·sin(b·x + c), and its gradient."""
    a, b, c = parameters
    angle = b * x + c
    sine = np.sin(angle)
    residuals = a * sine - y
    angle_gradient = residuals * np.cos(angle)
    gradient = np.array([residuals @ sine, a * (angle_gradient @ x), a * angle_gradient.sum()])
    return residuals @ residuals / (2 * len(y)), gradient / len(y)


def evaluate_saturation_model(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the cost of y = a·x/(b + x), and its gradient."""
    a, b = parameters
    fraction = x / (denominator := b + x)
    residuals = a * fraction - y
    gradient = np.array([residuals @ fraction, -a * (residuals @ (fraction / denominator))])
    return residuals @ residuals / (2 * len(y)), gradient / len(y)


def evaluate_network(
    parameters: FloatArray, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Return the cost of a network with one hidden layer of tanh units, and its gradient."""
    unit_count = (len(parameters) - 1) // (x.shape[1] + 1)
    hidden_weights = parameters[: -unit_count - 1].reshape(unit_count, -1)
    output_weights = parameters[-unit_count:]
    hidden = np.tanh(x @ hidden_weights.T)
    residuals = hidden @ output_weights + parameters[-unit_count - 1] - y
    hidden_gradient = residuals[:, None] * output_weights * (1 - hidden * hidden)
    gradient = np.concatenate(
        [(hidden_gradient.T @ x).ravel(), [residuals.sum()], residuals @ hidden]
    )
    return residuals @ residuals / (2 * len(y)), gradient / len(y)


def iter_epoch_orders(row_count: int, shuffle: bool) -> Iterator[NDArray[np.int64] | slice]:
    """Yield each epoch's order of rows, as explainer shuffles, so that the runs end alike."""
    for shuffle_index in count():
        generator = np.random.default_rng([0, shuffle_index])
        for _ in range(count_epochs_per_shuffle(row_count)):
            yield generator.permutation(row_count) if shuffle else slice(None)


def iter_batches(
    x: FloatArray, y: FloatArray, batch_size: int | None, shuffle: bool
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield the inputs and targets of each update."""
    if batch_size is None:
        yield from repeat((x, y))
        return
    for order in iter_epoch_orders(len(y), shuffle):
        inputs, targets = x[order], y[order]
        for start in range(0, len(y), batch_size):
            yield inputs[start : start + batch_size], targets[start : start + batch_size]


def compute_direction(
    optimizer: str, g: Any, v: Any, s: Any, t: Any, sqrt: Callable[[Any], Any] = np.sqrt
) -> tuple[Any, Any, Any]:
    """Return the vector that the rate multiplies, and the new state `v` and `s`."""
    if optimizer == "gd":
        return g, v, s
    if optimizer in ("momentum", "nesterov"):
        v = 0.9 * v + g
        return v if optimizer == "momentum" else g + 0.9 * v, v, s
    if optimizer in ("adagrad", "rmsprop"):
        s = s + g * g if optimizer == "adagrad" else 0.9 * s + 0.1 * g * g
        return g / (sqrt(s) + 1e-8), v, s
    v, s = 0.9 * v + 0.1 * g, 0.999 * s + 0.001 * g * g
    return v / (1 - 0.9**t) / (sqrt(s / (1 - 0.999**t)) + 1e-8), v, s


def run_training(
    compute_cost_and_gradient: CostAndGradient,
    parameters: FloatArray,
    batches: Iterator[tuple[FloatArray, FloatArray]],
    step_count: int,
    learning_rate: float,
    optimizer: str,
) -> FloatArray:
    """Return the final parameters. Each step records the cost of its batch, not of all rows."""
    costs, v, s = np.empty(step_count), np.zeros_like(parameters), np.zeros_like(parameters)
    for t, (x, y) in enumerate(islice(batches, step_count), 1):
        costs[t - 1], g = compute_cost_and_gradient(parameters, x, y)
        direction, v, s = compute_direction(optimizer, g, v, s, t)
        parameters = parameters - learning_rate * direction
    return parameters
