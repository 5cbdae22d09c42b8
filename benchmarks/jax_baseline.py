"""A second baseline for training: `jax.jit` around `lax.scan`, with the compilation included."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.numpy_baseline import compute_direction, iter_epoch_orders
from benchmarks.training_cases import Case
from explainer.array_types import FloatArray

jax.config.update("jax_enable_x64", True)


def _predict_network(parameters: jax.Array, x: jax.Array) -> jax.Array:
    unit_count = (len(parameters) - 1) // (x.shape[1] + 1)
    hidden = jnp.tanh(x @ parameters[: -unit_count - 1].reshape(unit_count, -1).T)
    return hidden @ parameters[-unit_count:] + parameters[-unit_count - 1]


def _compute_huber_loss(prediction: jax.Array, y: jax.Array) -> jax.Array:
    clipped = jnp.clip(prediction - y, -1, 1)
    return clipped * (prediction - y - clipped / 2)


# By `Case.kind`. Any other kind is linear, with half the squared error.
_MODELS: dict[str, Callable[..., jax.Array]] = {
    "growth": lambda p, x: p[0] * jnp.exp(p[1] * x) + p[2],
    "wave": lambda p, x: p[0] * jnp.sin(p[1] * x + p[2]),
    "saturation": lambda p, x: p[0] * x / (p[1] + x),
    "network": _predict_network,
}
_LOSSES: dict[str, Callable[..., jax.Array]] = {
    "logistic": lambda z, y: jnp.logaddexp(0, z) - y * z,
    "mae": lambda prediction, y: jnp.abs(prediction - y),
    "huber": _compute_huber_loss,
}


def run_jax_baseline(case: Case) -> FloatArray:
    """Return the final parameters of `case`. The cost is recorded at each step."""
    jax.clear_caches()
    predict = _MODELS.get(case.kind, lambda parameters, x: x @ parameters)
    compute_loss = _LOSSES.get(case.kind, lambda prediction, y: (prediction - y) ** 2 / 2)

    @jax.jit
    def run_steps(initial_parameters, x, y, batch_indices):
        def compute_cost(parameters, indices):
            if indices is None:
                return compute_loss(predict(parameters, x), y).mean()
            losses = compute_loss(predict(parameters, x[indices]), y[indices])
            return losses.mean(where=indices >= 0)

        def apply_update(carry, indices):
            parameters, velocity, squares, time = carry
            cost, gradient = jax.value_and_grad(compute_cost)(parameters, indices)
            direction, velocity, squares = compute_direction(
                case.optimizer, gradient, velocity, squares, time, jnp.sqrt
            )
            return (parameters - case.learning_rate * direction, velocity, squares, time + 1), cost

        zeros = jnp.zeros_like(initial_parameters)
        carry = initial_parameters, zeros, zeros, 1.0
        (parameters, *_), costs = jax.lax.scan(apply_update, carry, batch_indices, case.step_count)
        return parameters, costs

    batch_indices = _build_batch_indices(case) if case.batch_size else None
    return np.asarray(run_steps(case.initial_parameters, *case.table, batch_indices)[0])


def _build_batch_indices(case: Case) -> np.ndarray:
    """Return the row indices of each step's batch, with −1 filling an epoch's short batch."""
    batches_per_epoch = -(-case.row_count // case.batch_size)
    orders = np.full(
        (-(-case.step_count // batches_per_epoch), batches_per_epoch * case.batch_size), -1
    )
    for order, permutation in zip(
        orders, iter_epoch_orders(case.row_count, case.shuffle), strict=False
    ):
        order[: case.row_count] = np.arange(case.row_count)[permutation]
    return orders.reshape(-1, case.batch_size)[: case.step_count]
