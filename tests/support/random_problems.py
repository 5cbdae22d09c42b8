"""Seeded random problems: any model, cost and optimizer, on data of any scale or quality."""

import random

import numpy as np

from explainer.training.optimizers import PRESETS

# Each formula is valid Python once ^ is replaced, so that an oracle can evaluate it directly.
LINEAR_MODELS = ("y = b + w*x1", "y = w*x1", "y = b + w*x1 + v*x2", "y = a + b*x1 + c*x1^2")
NONLINEAR_MODELS = (
    "y = a*exp(b*x1)",
    "y = a*exp(-b*x1) + c",
    "y = a*x1^b",
    "y = a*x1/(b + x1)",
    "y = a + b*log(x1)",
    "y = a*sqrt(x1 + b)",
    "y = a*sin(b*x1 + c)",
    "y = a*b*x1",
    "h = tanh(w*x1 + b); y = v*h + c",
    "h = relu(w*x1 + b); k = relu(u*x2 + a); y = v*h + k",
)
CLASSIFIERS = ("z = b + w*x1; y = sigmoid(z)", "h = tanh(w*x1 + u*x2); y = sigmoid(v*h + c)")
OBJECTIVES = (
    "A*(x - B)^2",
    "A*x^2 + B*y^2",
    "x^2 + A*x*y + y^2 - B*x",
    "(B - x)^2 + A*(y - x^2)^2",
    "(x^2 + y - 11)^2 + (x + y^2 - 7)^2",
    "x^3 - A*x",
    "x^4 - A*x^2 + B*x",
    "A*abs(x - B)",
    "abs(x) + max(y, -A*y)",
    "sqrt(x^2 + A*y^2)",
    "x*log(x) - B*x",
    "exp(A*x) - B*x",
    "x + A/x",
    "sin(x) + A*x^2",
)
COSTS = ("half-mse", "mse", "sse", "half-sse", "mae", "sae", "rmse", "huber", "mean((yhat - y)^4)")
SCALINGS = ("none", "zscore", "zscore-sample", "minmax", "mean-range", "max")
OPTIMIZERS = (*PRESETS, "s = s + g^2; theta = theta - rate*g/sqrt(s + eps)")


def generate_problem(seed):
    """Return the options of a random problem, which may be invalid or fail to converge."""
    rng = random.Random(seed)
    options = _generate_objective_options(rng) if rng.random() < 0.2 else _generate_fit_options(rng)
    optional = [
        (
            0.45,
            "rate",
            sample_log_uniform(rng, -4, 0.5)
            if rng.random() < 0.8
            else sample_log_uniform(rng, -20, 6),
        ),
        (0.85, "steps", rng.choice([0, 1, 2, 5, 30, 200, 1000, 5000])),
        (0.35, "optimizer", rng.choice(OPTIMIZERS)),
        (0.1, "decay", sample_log_uniform(rng, -3, 0)),
        (0.08, "tolerance", sample_log_uniform(rng, -12, -1)),
        (0.2, "seed", rng.randrange(100)),
    ]
    return options | {
        key: value for probability, key, value in optional if rng.random() < probability
    }


def sample_log_uniform(rng, min_exponent, max_exponent):
    return float(f"{10 ** rng.uniform(min_exponent, max_exponent):.2g}")


def _sample_scale(rng):
    """Return a scale factor: in [0.1, 10] for half of the samples, else in [1e-9, 1e12]."""
    return sample_log_uniform(rng, -1, 1) if rng.random() < 0.5 else sample_log_uniform(rng, -9, 12)


def _generate_objective_options(rng):
    formula = rng.choice(OBJECTIVES)
    names = [name for name in "xy" if name in formula.replace("max", "").replace("exp", "")]
    formula = formula.replace("A", str(_sample_scale(rng))).replace(
        "B", str(sample_log_uniform(rng, -1, 1))
    )
    start = {name: round(rng.uniform(-5, 5), 1) for name in names}
    return {"objective": formula} | ({"start": start} if rng.random() < 0.8 else {})


def _generate_fit_options(rng):
    model = rng.choice(rng.choices([LINEAR_MODELS, NONLINEAR_MODELS, CLASSIFIERS], [12, 5, 3])[0])
    row_count = rng.choice([1, 2, 3, 4, 5, 7, 7, 12, 12, 30, 200])
    is_classification = model in CLASSIFIERS
    cost = "log-loss" if is_classification and rng.random() < 0.8 else rng.choice(COSTS)
    optional = [
        (0.3, "scale", rng.choice(SCALINGS)),
        (0.2, "start", rng.choice(["zeros", "random"])),
        (0.15, "batch", rng.choice([1, 2, 5])),
        (0.1, "shuffle", True),
        (
            0.15 * (model in (*LINEAR_MODELS[:3], CLASSIFIERS[0])),
            "l2",
            sample_log_uniform(rng, -2, 2),
        ),
        (0.15, "test", [rng.randint(1, row_count)]),
        (0.15, "predict", [{x: _sample_scale(rng) for x in ("x1", "x2") if x in model}]),
    ]
    options = {
        "table": _generate_csv(rng, row_count, is_classification),
        "model": model,
        "cost": cost,
    }
    return options | {
        key: value for probability, key, value in optional if rng.random() < probability
    }


def _generate_csv(rng, row_count, is_classification):
    numpy_rng = np.random.default_rng(rng.randrange(2**32))
    x1, x2 = numpy_rng.uniform(rng.choice([-1, 0.1, 0.1]), 1, (2, row_count))
    y = (
        numpy_rng.normal()
        + numpy_rng.normal() * x1
        + rng.choice([0, 0.05, 0.5]) * numpy_rng.normal(size=row_count)
    )
    anomaly = rng.choice(["equal", "constant", "collinear", "far", "gaps", "gaps", *[""] * 8])
    x1 = {"constant": np.ones(row_count), "far": x1 + 2000}.get(anomaly, x1)
    x2 = 2 * x1 if anomaly == "collinear" else x2
    scale = _sample_scale(rng)
    columns = [x1 * scale, x2 * (scale if anomaly == "collinear" else _sample_scale(rng))]
    columns.append(y > np.median(y) if is_classification else y * _sample_scale(rng))
    rows = [[f"{value:.7g}" for value in row] for row in np.array(columns).T]
    if anomaly == "equal":
        rows = rows[:1] * row_count
    for row in rows[1::3] if anomaly == "gaps" else ():
        row[rng.randrange(3)] = rng.choice(["", "NA"])
    return "\n".join(["x1,x2,y", *map(",".join, rows)])
