"""Seeded random problems with arrays, likelihoods, functions of the target and every algorithm."""

import random

import numpy as np

from tests.support.random_problems import (
    CLASSIFIERS,
    COSTS,
    LINEAR_MODELS,
    OPTIMIZERS,
    SCALINGS,
    generate_problem,
    sample_log_uniform,
)

_LINE = LINEAR_MODELS[2]
# The NumPy source of each formula that is not valid Python, for an oracle to evaluate.
ORACLE_SOURCES = {
    "y = w^T x + b": "yhat = X@w + b",
    "y = X w + b": "yhat = X@w + b",
    "h = tanh(W1 x + b1); y = w2^T h + b2": "yhat = tanh(X@W1.T + b1)@w2 + b2",
    "y = sigmoid(w^T x + b)": "logit = X@w + b; yhat = sigmoid(logit)",
    "H = relu(X W1 + b1); y = sigmoid(H w2 + b2)": (
        "logit = relu(X@W1 + b1)@w2 + b2; yhat = sigmoid(logit)"
    ),
    "softmax": "logit = X@W.T + b; yhat = softmax(logit)",
    "y = softmax(X W + b)": "logit = X@W + b; yhat = softmax(logit)",
    "h = tanh(W1 x + b1); y = softmax(W2 h + b2)": (
        "logit = tanh(X@W1.T + b1)@W2.T + b2; yhat = softmax(logit)"
    ),
    "ln(y) = b + w*x1": "y = log(y); yhat = b + w*x1",
    "sqrt(y) = b + w*x1 + v*x2": "y = sqrt(y); yhat = b + w*x1 + v*x2",
    "1/y = b + w*x1": "y = 1/y; yhat = b + w*x1",
    "norm(A w - c)^2": "sum((A@w - c)^2)",
    "w^T A w/2 - c^T w": "w@A@w/2 - c@w",
    "logsumexp(A w) - c^T w + w^T w": "log(sum(exp(A@w))) - c@w + w@w",
    "norm(A w - c) + norm(w, 1)/3": "sqrt(sum((A@w - c)^2)) + sum(abs(w))/3",
    "(w^T w - 1)^2 + c^T A w": "(w@w - 1)^2 + c@A@w",
}
_FORMULAS = list(ORACLE_SOURCES)
_REGRESSORS, _BINARY_MODELS, _MULTICLASS_MODELS = _FORMULAS[:3], _FORMULAS[3:5], _FORMULAS[5:8]
_TRANSFORMED_MODELS, _OBJECTIVES = _FORMULAS[8:11], _FORMULAS[11:]
_ALGORITHMS = (
    *[{}] * 4,
    *[{"optimizer": "newton"}] * 2,
    {"optimizer": "newton", "rate": 1},
    {"optimizer": "newton", "rate": "exact"},
    {"rate": "exact"},
    {"rate": "backtracking"},
)


def generate_extended_problem(seed):
    """Return the options of a random problem, which may be invalid or fail to converge."""
    rng = random.Random(f"extended {seed}")
    kind = rng.random()
    if kind < 0.25:
        options = generate_problem(seed)
        for key in ("rate", "optimizer", "decay", "steps"):
            options.pop(key, None)
    else:
        options = _generate_objective_options(rng) if kind < 0.35 else _generate_fit_options(rng)
    optional = [
        (0.2, "rate", sample_log_uniform(rng, -3, 1)),
        (0.6, "steps", rng.choice([0, 1, 3, 30, 200, 1000])),
        (0.15, "optimizer", rng.choice(OPTIMIZERS)),
    ]
    return options | _select_options(rng, optional) | rng.choice(_ALGORITHMS)


def _select_options(rng, optional):
    return {key: value for probability, key, value in optional if rng.random() < probability}


def _generate_objective_options(rng):
    def sample_vector():
        return [rng.randint(-6, 6) / 2 for _ in range(2)]

    return {
        "objective": rng.choice(_OBJECTIVES),
        "fixed": {"A": [sample_vector(), sample_vector()], "c": sample_vector()},
        "start": {"w": sample_vector()},
    }


def _generate_fit_options(rng):
    target_kind, models, cost_options = rng.choice(
        [
            ("real", [_LINE, *_REGRESSORS], {"cost": rng.choice(COSTS[:-1])}),
            ("real", [_LINE, *_REGRESSORS], {"likelihood": rng.choice(["normal", "laplace"])}),
            ("binary", [CLASSIFIERS[0], *_BINARY_MODELS], {"likelihood": "bernoulli"}),
            ("sign", [_LINE, *_REGRESSORS[:2]], {"cost": "hinge"}),
            ("class", _MULTICLASS_MODELS, {"cost": "cross-entropy"}),
            ("class", _MULTICLASS_MODELS, {"likelihood": "categorical"}),
            ("count", ["y = exp(b + w*x1)"], {"likelihood": "poisson"}),
            ("positive", _TRANSFORMED_MODELS, {"cost": rng.choice(COSTS[:5])}),
        ]
    )
    model, row_count = rng.choice(models), rng.choice([3, 4, 7, 12, 12, 30, 30, 100])
    options = {"table": _generate_csv(rng, row_count, target_kind), "model": model, **cost_options}
    optional = [
        ("W1" in model, "shapes", {"b1": rng.choice([1, 2, 3])}),
        (0.3, "l2", sample_log_uniform(rng, -2, 1.5)),
        (0.25, "l1", sample_log_uniform(rng, -2, 1.5)),
        (0.2, "scale", rng.choice(SCALINGS)),
        (0.1, "start", rng.choice(["zeros", "random"])),
        (0.1, "batch", rng.choice([1, 2, 5])),
        (0.2, "test", [rng.randint(1, row_count)]),
        (0.15, "predict", [{x: 1.5 for x in ("x1", "x2") if x in model or "x1" not in model}]),
    ]
    return options | _select_options(rng, optional)


def _generate_csv(rng, row_count, target_kind):
    numpy_rng = np.random.default_rng(rng.randrange(2**32))
    inputs = numpy_rng.normal(rng.choice([0, 0, 3]), size=(2, row_count))
    if rng.random() < 0.1:
        inputs[1] = 2 * inputs[0]
    score = numpy_rng.normal(size=2) @ inputs
    score += rng.choice([0, 0.5, 2]) * numpy_rng.normal(size=row_count) - score.mean()
    targets = {
        "real": score * sample_log_uniform(rng, -1, 3),
        "binary": score > 0,
        "sign": np.sign(score),
        "class": score.argsort().argsort() * 3 // row_count,
        "count": numpy_rng.poisson(np.exp(1 + score.clip(-3, 3))),
        "positive": np.exp(score),
    }[target_kind]
    inputs *= [[sample_log_uniform(rng, -3, 4) if rng.random() < 0.3 else 1] for _ in inputs]
    rows = (",".join(f"{value:.7g}" for value in row) for row in np.array([*inputs, targets]).T)
    return "\n".join(["x1,x2,y", *rows])
