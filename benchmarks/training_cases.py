"""Problems to time, each of which can be run by explainer and by a plain NumPy loop."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from random import Random
from typing import Any

import numpy as np
from sympy.core.cache import clear_cache

from benchmarks import numpy_baseline
from explainer import explain
from explainer.array_types import FloatArray

_HIDDEN_UNIT_COUNT = 8
_MAX_PARAMETERS = 100  # of a random case
_LINEAR_BASELINES = {
    "half-mse": numpy_baseline.evaluate_squared_error,
    "mae": numpy_baseline.evaluate_absolute_error,
    "huber": numpy_baseline.evaluate_huber_loss,
}
# The formula, its NumPy baseline, the true parameters and the initial parameters.
_CURVES: dict[str, tuple[str, Any, tuple[float, ...], tuple[float, ...]]] = {
    "growth": ("a*exp(b*x1) + c", numpy_baseline.evaluate_growth_model, (2, 0.7, 1), (1, 0.3, 0)),
    "wave": ("a*sin(b*x1 + c)", numpy_baseline.evaluate_wave_model, (2, 1.5, 0.5), (1, 1.2, 0.2)),
    "saturation": ("a*x1/(b + x1)", numpy_baseline.evaluate_saturation_model, (2, 0.5), (1, 1)),
}


@dataclass(frozen=True)
class Case:
    """One training problem, with generated data."""

    kind: str  # a key of _LINEAR_BASELINES or _CURVES, "logistic" or "network"
    row_count: int
    feature_count: int
    step_count: int
    batch_size: int | None = None
    shuffle: bool = False
    optimizer: str = "gd"
    is_typed: bool = False  # the model and cost are formulas, not presets
    requested_rate: float = 0  # a typical learning rate, or 0 for a very small one

    def __str__(self) -> str:
        labels = [f"{self.kind} {self.row_count:,}×{self.feature_count}"]
        labels += [
            f"{self.step_count:,} steps",
            *[f"batch {self.batch_size}"] * bool(self.batch_size),
        ]
        labels += ["shuffled"] * self.shuffle + [self.optimizer] * (self.optimizer != "gd")
        labels += [f"rate {self.learning_rate:g}"] * bool(self.requested_rate)
        return ", ".join(labels + ["typed"] * self.is_typed)

    def replace(self, **changes: Any) -> Case:
        """Return a copy with `changes`, and without the cached table."""
        return replace(self, **changes)

    @property
    def learning_rate(self) -> float:
        """From `requested_rate`, or else so small that the run does not converge."""
        max_rate = 0.02 if self.kind == "network" else 0.1
        return (self.requested_rate or min(max_rate, 3 / self.step_count)) / (
            1 if self.optimizer == "gd" else 10
        )

    @cached_property
    def table(self) -> tuple[FloatArray, FloatArray]:
        """The inputs, after a column of ones unless the model is a curve; and the targets."""
        rng = np.random.default_rng(0)
        noise = rng.normal(size=self.row_count)
        if self.kind in _CURVES:
            x = rng.uniform(0, 2, self.row_count)
            (formula, _, true_parameters, _) = _CURVES[self.kind]
            names = {"x1": x, "exp": np.exp, "sin": np.sin} | dict(
                zip("abc", true_parameters, strict=False)
            )
            return x, eval(formula, names) + noise / 10
        x = rng.normal(size=(self.row_count, 1 + self.feature_count))
        x[:, 0] = 1
        z = x @ rng.normal(size=1 + self.feature_count) / np.sqrt(1 + self.feature_count)
        if self.kind == "logistic":
            return x, (z + noise > 0).astype(float)
        return x, np.sin(2 * z) + noise / 10 if self.kind == "network" else 3 * z + noise

    @cached_property
    def _model(self) -> tuple[dict[str, Any], Any, dict[str, float]]:
        """The model's options, its NumPy baseline, and the start in the baseline's order."""
        if self.kind in _CURVES:
            formula, baseline_function, _, initial_parameters = _CURVES[self.kind]
            return (
                {"model": f"y = {formula}"},
                baseline_function,
                dict(zip("abc", initial_parameters, strict=False)),
            )
        inputs = [f"x{j + 1}" for j in range(self.feature_count)]
        if self.kind == "network":
            hidden = [f"h{k}" for k in range(1, _HIDDEN_UNIT_COUNT + 1)]
            sums = [_build_weighted_sum(f"{w}", inputs) for w in "abcdfgpq"] + [
                _build_weighted_sum("v", hidden)
            ]
            lines = [f"{h} = tanh({z})" for h, (z, _) in zip(hidden, sums, strict=False)]
            names = [name for _, sum_names in sums for name in sum_names]
            values = np.random.default_rng(1).uniform(-0.5, 0.5, len(names)).tolist()
            model = "; ".join([*lines, f"y = {sums[-1][0]}"])
            return (
                {"model": model},
                numpy_baseline.evaluate_network,
                dict(zip(names, values, strict=True)),
            )
        linear_formula, names = _build_weighted_sum("theta", inputs)
        options = {"model": "logistic"} if self.kind == "logistic" else {"cost": self.kind}
        if self.is_typed and self.kind == "logistic":
            cost = "-mean(y*ln(yhat) + (1 - y)*ln(1 - yhat))"
            options = {"model": f"y = 1/(1 + e^(-({linear_formula})))", "cost": cost}
        elif self.is_typed:
            options = {"model": f"y = {linear_formula}", "cost": "sum((y - yhat)^2)/(2*m)"}
        return (
            options,
            _LINEAR_BASELINES.get(self.kind, numpy_baseline.evaluate_log_loss),
            dict.fromkeys(names, 0.0),
        )

    @cached_property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `explain`."""
        options, _, initial_parameters = self._model
        options = options | {
            "start": initial_parameters,
            "steps": self.step_count,
            "rate": self.learning_rate,
        }
        x, y = self.table
        inputs = [x] if x.ndim == 1 else x.T[1:].copy()
        options["data"] = {f"x{j + 1}": column for j, column in enumerate(inputs)} | {"y": y}
        if self.batch_size:
            options |= {"batch": self.batch_size, "shuffle": self.shuffle}
        return options | {"optimizer": self.optimizer}

    def run_explainer(self) -> FloatArray:
        """Return the final parameters of `explain`, after clearing its caches."""
        clear_caches()
        final = explain(**self.options).to_dict()["final"]["parameters"]
        return np.array([final[name] for name in self._model[2]])

    @property
    def initial_parameters(self) -> FloatArray:
        """The start, in the order that the baselines use."""
        return np.array(list(self._model[2].values()), dtype=float)

    def run_numpy_baseline(self) -> FloatArray:
        """Return the final parameters of the NumPy loop."""
        batches = numpy_baseline.iter_batches(*self.table, self.batch_size, self.shuffle)
        return numpy_baseline.run_training(
            self._model[1],
            self.initial_parameters,
            batches,
            self.step_count,
            self.learning_rate,
            self.optimizer,
        )


def clear_caches() -> None:
    """Clear the package's caches, so that a repeated call does all of its work again."""
    for clear in _find_cache_clearers():
        clear()


@cache
def _find_cache_clearers() -> list[Callable[[], None]]:
    """Return functions that clear the caches, so that a repeat derives and prints again."""
    explain("houses", steps=1).to_dict()
    modules = (module for name, module in sys.modules.items() if name.startswith("explainer"))
    objects_by_id = {id(value): value for module in modules for value in vars(module).values()}
    caches = (value for value in objects_by_id.values() if hasattr(value, "cache_parameters"))
    return [
        clear_cache,
        *(
            cached_function.cache_clear
            for cached_function in caches
            if cached_function.cache_parameters()["maxsize"]
        ),
    ]


def _build_weighted_sum(prefix: str, inputs: list[str]) -> tuple[str, list[str]]:
    names = [f"{prefix}{j}" for j in range(1 + len(inputs))]
    products = (f"{w}*{x}" for w, x in zip(names[1:], inputs, strict=True))
    return " + ".join([names[0], *products]), names


def generate_random_case(seed: int) -> Case:
    """Return a random case with enough steps that the NumPy loop takes seconds."""
    random = Random(seed)

    def sample_log_uniform(low: float, high: float) -> float:
        return low * (high / low) ** random.random()

    kind = random.choice(
        ["half-mse"] * 3 + ["logistic"] * 2 + ["mae", "huber", "network", random.choice([*_CURVES])]
    )
    # A network has a bias and weights for each unit and for its output.
    max_features = (
        (_MAX_PARAMETERS - 1) // _HIDDEN_UNIT_COUNT - 2
        if kind == "network"
        else _MAX_PARAMETERS - 1
    )
    feature_count = 1 if kind in _CURVES else round(sample_log_uniform(1, max_features))
    row_count = round(sample_log_uniform(4, min(1e6, 2e7 / feature_count)))
    batch_size = random.choice([None, None, *(size for size in (1, 32) if size < row_count)])
    row_seconds = 3e-10 * feature_count + {"network": 6e-8, "half-mse": 2e-9, "mae": 3e-9}.get(
        kind, 1.5e-8
    )
    step_count = round(
        float(
            f"{sample_log_uniform(0.6, 4) / (8e-6 + row_seconds * (batch_size or row_count)):.2g}"
        )
    )
    optimizer = random.choice(["gd"] * 5 + ["momentum", "nesterov", "adagrad", "rmsprop", "adam"])
    # Short batches of many features need a smaller rate to be stable.
    curvature = 1 + feature_count / (batch_size or row_count)
    requested_rate = random.choice([0, 0.01, 0.1]) / 10 ** math.floor(math.log10(curvature) + 0.5)
    shuffle = bool(batch_size) and random.random() < 0.5
    return Case(
        kind,
        row_count,
        feature_count,
        step_count,
        batch_size,
        shuffle,
        optimizer,
        requested_rate=requested_rate,
    )
