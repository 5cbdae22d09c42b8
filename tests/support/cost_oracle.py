"""The cost of a random problem in plain NumPy, independent of the engine."""

import re

import numpy as np
from scipy.special import expit, log_softmax, softmax

from tests.support.random_extended_problems import ORACLE_SOURCES

_FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "abs", "sin", "tanh", "mean")},
    "max": np.maximum,
    "relu": lambda u: np.maximum(u, 0),
    "sigmoid": expit,
    "softmax": lambda u: softmax(u, axis=-1),
    "log_softmax": lambda u: log_softmax(u, axis=-1),
    "sum": np.sum,
}
_COSTS = {
    "half-mse": "mean(e^2)/2",
    "mse": "mean(e^2)",
    "sse": "sum(e^2)",
    "half-sse": "sum(e^2)/2",
    "mae": "mean(abs(e))",
    "sae": "sum(abs(e))",
    "rmse": "sqrt(mean(e^2))",
    "huber": "mean(max(abs(e), 1) - 1 + (abs(e) - max(abs(e), 1) + 1)^2/2)",
    "log-loss": "mean(max(logit, 0) - y*logit + log(1 + exp(-abs(logit))))",
    "cross-entropy": "-sum(y*log_softmax(logit))/len(y)",
    "hinge": "mean(max(0, 1 - y*yhat))",
    "poisson": "mean(yhat - y*log(yhat))",
}
_LIKELIHOOD_COSTS = {
    "normal": "half-mse",
    "laplace": "mae",
    "bernoulli": "log-loss",
    "categorical": "cross-entropy",
    "poisson": "poisson",
}
_SCALINGS = {
    "none": lambda x: x,
    "zscore": lambda x: (x - x.mean()) / x.std(),
    "zscore-sample": lambda x: (x - x.mean()) / x.std(ddof=1),
    "minmax": lambda x: (x - x.min()) / np.ptp(x),
    "mean-range": lambda x: (x - x.mean()) / np.ptp(x),
    "max": lambda x: x / np.abs(x).max(),
}


def flatten_parameters(parameters):
    """Return the values of the JSON object `parameters` as one vector."""
    return np.concatenate([np.array(value, float) for value in parameters.values()], axis=None)


def compile_cost(options, example_parameters, scaling):
    """Return the cost as a function of a flat vector with the layout of `example_parameters`."""
    shapes = {name: np.shape(value) for name, value in example_parameters.items()}
    if objective := options.get("objective"):
        source = f"cost = {ORACLE_SOURCES.get(objective, objective)}"
        data = {name: np.array(value) for name, value in options.get("fixed", {}).items()}
    else:
        model = re.sub(r"y = sigmoid\((.*)\)", r"logit = \1; y = sigmoid(logit)", options["model"])
        model = ORACLE_SOURCES.get(options["model"], model.replace("y =", "yhat ="))
        cost = options.get("cost") or _LIKELIHOOD_COSTS[options["likelihood"]]
        penalty = "".join(
            f" + sum({options.get('l2', 0)}*{name}^2/2 + {options.get('l1', 0)}*abs({name}))/len(y)"
            for name in shapes
            if not name.startswith("b")
        )
        source = f"{model}; e = yhat - y; cost = {_COSTS.get(cost, cost)}{penalty}"
        data = _load_training_columns(options, model, _SCALINGS[scaling])
    code = compile(source.replace("^", "**"), "<cost>", "exec")
    offsets = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])[:-1]

    def compute_cost(parameters):
        parts = zip(shapes.items(), np.split(parameters, offsets), strict=True)
        values = {name: part.reshape(shape) for (name, shape), part in parts}
        exec(code, namespace := _FUNCTIONS | data | values)
        return float(namespace["cost"])

    return compute_cost


def _load_training_columns(options, model, scale):
    """Return the scaled training values of each column that `model` uses, and the matrix X."""
    table = np.genfromtxt(options["table"].splitlines()[1:], delimiter=",", ndmin=2)
    labels = np.unique(table[:, 2])
    table = np.delete(table, [row - 1 for row in options.get("test", [])], axis=0)
    column_indices = {
        name: index for index, name in enumerate(("x1", "x2", "y")) if name in model or "X" in model
    }
    table = table[np.isfinite(table[:, list(column_indices.values())]).all(axis=1)]
    columns = {name: table[:, index] for name, index in column_indices.items()}
    columns = {name: x if name == "y" or not np.ptp(x) else scale(x) for name, x in columns.items()}
    if "softmax" in model:
        columns["y"] = 1.0 * (columns["y"][:, None] == labels)
    if "X" in model:
        columns["X"] = np.column_stack([columns["x1"], columns["x2"]])
    return columns
