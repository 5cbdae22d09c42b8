"""Generators of synthetic problems for hand calculation: small integer data, short results."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations
from random import Random
from typing import Any

import numpy as np

from explainer.tutor.worksheets.graph_parts import generate_graph_problem
from explainer.tutor.worksheets.hessian_parts import generate_hessian_problem
from explainer.tutor.worksheets.newton_parts import generate_newton_problem

ProblemOptions = dict[str, Any]

_NETWORK_MODEL = "z = w1*x + b1; h = relu(z); y = w2*h + b2"
# Each needs the chain rule with a nontrivial inner function. They share their parameter names, so
# that one answer table covers all variants.
_CURVE_MODELS = (
    "y = w*x^2 + b*x",
    "y = w*x^2 + {n}*b",
    "y = w*(x - {n}) + b",
    "y = {n}*w*x + b",
    "y = w*(x + b)",
    "y = w^2*x + b",
    "y = w*x + {n}*b*x^2",
)
_MATRIX_NETWORK_MODEL = "z1 = W x + b; h = relu(z1); y = v^T h + c"
_MATRIX_OBJECTIVES = (
    "norm(X w - y)^2",
    "1/2 norm(X w - y)^2",
    "norm(X w - y)^2 + {n} norm(w)^2",
    "w^T A w - b^T w",
    "1/2 w^T A w + b^T w",
)
_TWO_LAYER_MODELS = (
    "z1 = W1 x + b1; h = relu(z1); z2 = W2 h + b2; y = softmax(z2)",
    "Z1 = X W1 + b1; H = relu(Z1); Z2 = H W2 + b2; y = softmax(Z2)",
)
_CLASS_LABELS = "abcdef"


def _format_csv(x: Iterable[float], y: Iterable[float]) -> str:
    return "x,y\n" + "".join(f"{a:g},{b:g}\n" for a, b in zip(x, y, strict=True))


def _sample_errors(rng: Random, row_count: int, max_error: int = 3) -> Any:
    """Return nonzero integer errors of both signs, with a nonzero sum."""
    while True:
        errors = [rng.choice((-1, 1)) * rng.randint(1, max_error) for _ in range(row_count)]
        if min(errors) < 0 < max(errors) and sum(errors) != 0:
            return np.array(errors)


def _generate_guess_problem(rng: Random) -> ProblemOptions:
    x = np.array(sorted(rng.sample(range(1, 9), 4)))
    theta0, theta1 = rng.randint(1, 6), rng.randint(2, 4)
    trend = rng.choice((-1, 1)) * (x - rng.randint(3, 5))  # so that a better guess exists
    y = np.maximum(theta0 + theta1 * x + trend - _sample_errors(rng, 4, 2), 1)
    return {"table": _format_csv(x, y), "start": {"theta0": theta0, "theta1": theta1}, "steps": 0}


def _generate_line_problem(rng: Random) -> ProblemOptions:
    """Return a problem with increasing targets and an integer gradient, so results are short."""
    while True:
        x, errors = np.array(sorted(rng.sample(range(1, 6), 4))), _sample_errors(rng, 4, 5)
        if errors.sum() % 4 or (errors @ x) % 4 or abs(errors @ x) <= 4:
            continue
        theta0, theta1 = rng.randint(1, 6), rng.randint(1, 4)
        y = theta0 + theta1 * x - errors
        # Ten times the errors after one update.
        next_errors = 10 * errors - errors.sum() // 4 - (errors @ x) // 4 * x
        if (np.diff(y, prepend=0) > 0).all() and (next_errors @ next_errors) % 4 == 0:
            start = {"theta0": theta0, "theta1": theta1}
            return {"table": _format_csv(x, y), "start": start, "rate": 0.1, "steps": 1}


def _generate_curve_problem(rng: Random) -> ProblemOptions:
    x = sorted(rng.sample((-2, -1, 1, 2, 3), 4))
    return {
        "model": rng.choice(_CURVE_MODELS).format(n=rng.randint(3, 5)),
        "table": _format_csv(x, [rng.randint(1, 9) for _ in x]),
        "start": {"w": rng.choice((-1, 2)), "b": rng.choice((-1, 1, 2))},
        "steps": 0,
    }


@cache
def _list_round_curvature_inputs() -> list[tuple[int, ...]]:
    """Return input tuples whose mean square, which is the curvature, divides a power of ten."""
    candidates = combinations((*range(-6, 0), *range(1, 8)), 4)
    return [
        x for x in candidates if sum(a * a for a in x) in (10, 20, 40, 50, 80, 100) and sum(x) > 0
    ]


def _generate_quadratic_problem(rng: Random) -> ProblemOptions:
    """Return a problem with one parameter, whose optimum is an integer."""
    x, optimum = np.array(rng.choice(_list_round_curvature_inputs())), rng.randint(2, 5)
    errors = next(
        candidate
        for candidate in iter(lambda: list(_sample_errors(rng, 4)), None)
        if np.dot(candidate, x) == 0
    )
    step_fraction = rng.choice((0.2, 0.5, 0.8, 1.5, 1.8, 2.5, 3))  # of the distance to the optimum
    return {
        "model": "y = w*x",
        "table": _format_csv(x, optimum * x + errors),
        "start": {"w": rng.choice([w for w in range(1, 8) if abs(w - optimum) in (1, 2, 4)])},
        "rate": round(step_fraction / float((x**2).mean()), 9),
        "steps": 2,
    }


@cache
def _list_round_deviations() -> list[tuple[int, ...]]:
    """Return zero-mean tuples whose standard deviation is 2, 4, 5 or 10."""
    candidates = combinations(range(-9, 10), 5)
    return [d for d in candidates if not sum(d) and sum(a * a for a in d) in (20, 80, 125, 500)]


def _generate_scaling_problem(rng: Random) -> ProblemOptions:
    """Return a problem with five training rows and one test row."""
    deviations, unit = rng.choice(_list_round_deviations()), rng.choice((1, 1, 2, 10))
    test_deviation = rng.choice([d for d in range(-6, 11) if d and d not in deviations])
    mean = 5 * rng.randint(3, 12)
    theta0, theta1 = 5 * rng.randint(6, 12), rng.choice((10, 20))
    scaled = np.array([*deviations, test_deviation]) / np.std(deviations)
    y = np.round(theta0 + theta1 * scaled) - _sample_errors(rng, 6)
    return {
        "table": _format_csv([unit * (mean + d) for d in (*deviations, test_deviation)], y),
        "start": {"theta0": theta0, "theta1": theta1},
        "scale": "zscore",
        "test": [6],
        "steps": 0,
    }


def _generate_logistic_problem(rng: Random) -> ProblemOptions:
    """Return a non-separable problem whose initial logits are nonzero and at most 3 in size."""
    while True:
        x = np.array(sorted(rng.sample(range(-2, 7), 4)))
        theta0, theta1 = rng.choice((-2, -1, -0.5, 0.5, 1)), rng.choice((-0.5, 0.5, 1))
        if all(0 < abs(z) <= 3 for z in theta0 + theta1 * x) and x.all():
            break
    return {
        "model": "logistic",
        "table": _format_csv(
            x, rng.choice(((0, 1, 0, 1), (1, 0, 1, 1), (0, 0, 1, 0), (1, 0, 1, 0)))
        ),
        "start": {"theta0": theta0, "theta1": theta1},
        "rate": 0.5,
        "steps": 1,
    }


def _generate_network_problem(rng: Random) -> ProblemOptions:
    """Return a problem whose ReLU is inactive only in the first row, and never at its kink."""
    x = np.array([rng.choice((-3, -2)), *sorted(rng.sample((1, 2, 3), 2))])
    w1, b1 = rng.choice(((2, -1), (2, 1), (2, 2), (3, -2), (3, -1), (3, 1)))
    w2, b2 = rng.choice((-2, 2)), rng.choice((-3, -2, -1, 1, 2, 3))
    errors = np.array([-1, rng.randint(1, 3), rng.randint(1, 3)])
    y = w2 * np.maximum(w1 * x + b1, 0) + b2 - rng.choice((-1, 1)) * errors
    return {
        "model": _NETWORK_MODEL,
        "cost": "half-sse",
        "table": _format_csv(x, y),
        "start": {"w1": w1, "b1": b1, "w2": w2, "b2": b2},
        "rate": 0.01,
        "steps": 1,
    }


def _sample_array(rng: Random, choices: Sequence[float], *shape: int) -> Any:
    """Return an array of `shape` whose entries are drawn from `choices`."""
    return np.reshape(rng.choices(choices, k=math.prod(shape)), shape)


def _sample_features(rng: Random, choices: Sequence[float], *shape: int) -> Any:
    """Return a matrix of `shape` with no constant column, which a model would leave out."""
    while not np.ptp(features := _sample_array(rng, choices, *shape), axis=0).all():
        pass
    return features


def _format_feature_csv(features: Any, targets: Iterable[object]) -> str:
    header = [f"x{index}" for index in range(1, features.shape[1] + 1)]
    rows = zip([header, *features.tolist()], ["y", *targets], strict=True)
    return "".join(",".join(map(str, [*row, target])) + "\n" for row, target in rows)


def _generate_shapes_problem(rng: Random) -> ProblemOptions:
    """Return a two-layer network in either convention, whose sizes all differ."""
    class_count = rng.randint(3, 5)
    feature_count, unit_count = rng.sample([n for n in range(2, 9) if n != class_count], 2)
    row_count, model = rng.choice((10, 12, 16, 20)), rng.choice(_TWO_LAYER_MODELS)
    labels = [_CLASS_LABELS[row % class_count] for row in range(row_count)]
    features = _sample_features(rng, range(-9, 10), row_count, feature_count)
    return {
        "model": model,
        "cost": "cross-entropy",
        "table": _format_feature_csv(features, labels),
        "shapes": {"b1": unit_count},
        "steps": 0,
    }


def _generate_matrix_objective(rng: Random) -> ProblemOptions:
    """Return least squares with a 3×2 matrix, or a quadratic form with an asymmetric one."""
    objective = rng.choice(_MATRIX_OBJECTIVES).format(n=rng.randint(2, 3))
    w = np.array(rng.sample((-2, -1, 1, 2, 3), 2))
    if "X" in objective:
        matrix = _sample_array(rng, (-1, 0, 1, 1, 2, 2), 3, 2)
        fixed = {"X": matrix, "y": matrix @ w - _sample_errors(rng, 3)}
    else:
        upper, lower = rng.sample((-1, 0, 1, 2), 2)
        matrix = np.array([[rng.randint(2, 4), upper], [lower, rng.randint(2, 4)]])
        fixed = {"A": matrix, "b": _sample_array(rng, (-3, -2, -1, 1, 2, 3), 2)}
    return {
        "objective": objective,
        "fixed": {name: value.tolist() for name, value in fixed.items()},
        "start": {"w": w.tolist()},
        "rate": 0.05,
        "steps": 1,
    }


def _generate_softmax_problem(rng: Random) -> ProblemOptions:
    """Return one row for each of three classes, whose scores are distinct integers up to 3."""
    while True:
        features = _sample_features(rng, (-1, 1, 2), 3, 2)
        weights, bias = _sample_array(rng, (-1, 0, 1), 3, 2), _sample_array(rng, (-1, 0, 1), 3)
        scores = features @ weights.T + bias
        has_distinct_rows = len(np.unique(scores, axis=0)) == 3
        if has_distinct_rows and abs(scores).max() <= 3 and np.diff(np.sort(scores)).all():
            break
    return {
        "model": "softmax",
        "table": _format_feature_csv(features, rng.sample(_CLASS_LABELS[:3], 3)),
        "start": {"W": weights.tolist(), "b": bias.tolist()},
        "rate": 0.3,
        "steps": 1,
    }


def _generate_matrix_network_problem(rng: Random) -> ProblemOptions:
    """Return a 2-3-1 network on two rows. Each has one inactive unit, and none is at its kink."""
    while True:
        features = _sample_features(rng, (-1, 1, 2), 2, 2)
        weights, bias = _sample_array(rng, (-1, 1, 2), 3, 2), _sample_array(rng, (-1, 0, 1), 3)
        z = features @ weights.T + bias
        is_active = z > 0
        has_masks = (is_active.sum(axis=1) == 2).all() and is_active.any(axis=0).all()
        if has_masks and z.all() and abs(z).max() <= 5:
            break
    output_weights, offset = np.array(rng.sample((-2, -1, 1, 2), 3)), rng.choice((-1, 1, 2))
    targets = np.maximum(z, 0) @ output_weights + offset - _sample_errors(rng, 2)
    start = {"W": weights.tolist(), "b": bias.tolist(), "v": output_weights.tolist(), "c": offset}
    return {
        "model": _MATRIX_NETWORK_MODEL,
        "cost": "half-sse",
        "table": _format_feature_csv(features, targets.tolist()),
        "start": start,
        "rate": 0.01,
        "steps": 1,
    }


def generate_likelihood_problem(rng: Random, likelihood: str = "normal") -> ProblemOptions:
    """Return a few rows whose targets are not improbable under `likelihood` at the start."""
    options: ProblemOptions
    x = np.array(sorted(rng.sample(range(1, 6), 3)))
    if likelihood == "bernoulli":
        options = _generate_logistic_problem(rng)
    elif likelihood == "categorical":
        options = _generate_softmax_problem(rng)
    elif likelihood == "poisson":
        theta0, theta1 = rng.choice((-0.5, 0.2, 0.5)), rng.choice((0.2, 0.3, 0.4))
        y = np.maximum(np.exp(theta0 + theta1 * x).round() - _sample_errors(rng, 3, 2), 0)
        options = {"table": _format_csv(x, y), "start": {"theta0": theta0, "theta1": theta1}}
    else:
        theta0, theta1 = rng.randint(1, 6), rng.randint(1, 4)
        y = theta0 + theta1 * x - _sample_errors(rng, 3, 20) / 10  # the totals depend only on these
        options = {"table": _format_csv(x, y), "start": {"theta0": theta0, "theta1": theta1}}
    return options | {"likelihood": likelihood, "steps": 0}


PROBLEM_GENERATORS: dict[str, Callable[[Random], ProblemOptions]] = {
    "errors": _generate_guess_problem,
    "derive": _generate_curve_problem,
    "update": _generate_line_problem,
    "rate": _generate_quadratic_problem,
    "scaling": _generate_scaling_problem,
    "logistic": _generate_logistic_problem,
    "backprop": _generate_network_problem,
    "find-the-mistake": _generate_line_problem,
    "likelihood": generate_likelihood_problem,
    "graph": generate_graph_problem,
    "hessian": generate_hessian_problem,
    "newton": generate_newton_problem,
    "shapes": _generate_shapes_problem,
    "matrix-gradient": _generate_matrix_objective,
    "softmax": _generate_softmax_problem,
    "matrix-backprop": _generate_matrix_network_problem,
}
