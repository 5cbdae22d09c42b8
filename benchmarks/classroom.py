"""Ordinary classroom problems on defaults: how many converge, and how many get a fix that does.

Run `python -m benchmarks.classroom [SEEDS]`.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.problem.options import format_shell_options, make_problem

Options = dict[str, Any]

# The model, the range of x, the function that generates y, and the noise's standard deviation.
CURVES: dict[str, tuple[str, float, float, Callable[[FloatArray], FloatArray], float]] = {
    "growth": ("a*exp(b*x)", 0, 10, lambda x: 100 * np.exp(0.3 * x), 20),
    "growth-small": ("a*exp(b*x)", 0, 3, lambda x: 2 * np.exp(0.8 * x), 0.3),
    "decay": ("a*exp(-k*x)", 0, 60, lambda x: 500 * np.exp(-0.05 * x), 8),
    "half-life": ("a*exp(-x/tau)", 0, 10, lambda x: 5 * np.exp(-x / 3), 0.1),
    "interest": ("a*b^x", 0, 20, lambda x: 1000 * 1.07**x, 30),
    "doubling": ("a*b^x", 0, 6, lambda x: 3 * 2**x, 2),
    "cooling": ("c + a*exp(-k*x)", 0, 40, lambda x: 21 + 70 * np.exp(-0.08 * x), 0.7),
    "charging": ("a*(1 - exp(-k*x))", 0, 10, lambda x: 9 * (1 - np.exp(-0.5 * x)), 0.15),
    "enzyme": ("V*x/(K + x)", 0.02, 1.1, lambda x: 212 * x / (0.064 + x), 6),
    "saturation": ("V*x/(K + x)", 1, 50, lambda x: 8 * x / (6 + x), 0.2),
    "dose": ("V*x^n/(K^n + x^n)", 0.5, 10, lambda x: x**2 / (9 + x**2), 0.02),
    "pendulum": ("a*x^b", 0.2, 2, lambda x: 2 * x**0.5, 0.03),
    "metabolism": ("a*x^b", 2, 500, lambda x: 70 * x**0.75, 100),
    "inverse": ("a/(x + b)", 1, 10, lambda x: 24 / (x + 1), 0.2),
    "logarithm": ("a + b*log(x)", 1, 100, lambda x: 5 + 12 * np.log(x), 1),
    "s-curve": ("L/(1 + exp(-k*(x - c)))", 0, 20, lambda x: 100 / (1 + np.exp(5 - x / 2)), 2),
    "s-curve-unit": ("1/(1 + exp(-k*(x - c)))", 0, 10, lambda x: 1 / (1 + np.exp(6 - x)), 0.03),
    "bump": ("a*exp(-(x - mu)^2/(2*s^2))", 0, 10, lambda x: 4 * np.exp(-((x - 6) ** 2) / 3), 0.1),
    "heights": (
        "a*exp(-(x - mu)^2/(2*s^2))", 150, 190, lambda x: 40 * np.exp(-((x - 171) ** 2) / 98), 1
    ),
    "sine": ("a*sin(b*x + c)", 0, 10, lambda x: 3 * np.sin(1.3 * x + 0.5), 0.2),
    "sine-fast": ("a*sin(b*x)", 0, 6, lambda x: 2 * np.sin(3 * x), 0.2),
    "seasons": ("a*sin(b*x + c) + d", 1, 24, lambda x: 12 + 9 * np.sin(0.52 * x - 2), 0.8),
    "damped": ("a*exp(-k*x)*cos(w*x)", 0, 8, lambda x: 5 * np.exp(-0.3 * x) * np.cos(2 * x), 0.1),
    "throw": ("a + b*x + c*x^2", 0, 4, lambda x: 2 + 20 * x - 4.9 * x**2, 0.3),
    "cubic": ("a + b*x + c*x^2 + d*x^3", 0, 10, lambda x: 5 + x * (x - 4) * (x - 8), 3),
    "vertex": ("a*(x - h)^2 + k", 0, 10, lambda x: 2 * (x - 4) ** 2 + 3, 1),
    "two-tanh": ("u*tanh(a*x + b) + v*tanh(c*x + d) + k", -3, 3, lambda x: np.exp(-x * x), 0.03),
}  # fmt: skip
MAX_STEPS = 20_000
XOR_TABLE = "x1,x2,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0"
NETWORK_TEMPLATE = (
    "h1 = {0}(a1*x1 + a2*x2 + a0); h2 = {0}(b1*x1 + b2*x2 + b0); y = (u*h1 + v*h2 + c)"
)


def iter_problems(seed: int) -> Iterator[tuple[str, Options]]:
    """Yield the name and options of each problem, with data generated from `seed`."""
    generator = np.random.default_rng(seed)
    for name, (model, min_x, max_x, curve, noise) in CURVES.items():
        x = np.linspace(min_x, max_x, generator.integers(12, 30)).round(2)
        y = (curve(x) + generator.normal(0, noise, len(x))).round(3)
        yield name, {"data": {"x": x, "y": y}, "model": f"y = {model}"}
    size, age = generator.integers(50, 250, 15), generator.integers(1, 60, 15)
    price = (40 + 2.5 * size - 1.2 * age + generator.normal(0, 20, 15)).round()
    housing_options = {"data": {"size": size, "age": age, "price": price}}
    yield "ridge", housing_options | {"l2": 1.0}
    yield "mae-line", housing_options | {"cost": "mae", "features": ["size"]}
    yield from ((cost, housing_options | {"cost": cost}) for cost in ("mae", "huber"))
    classification_data = {"size": size, "age": age, "y": 1 * (generator.normal(size, 70) > 150)}
    yield "ridge-logistic", {"data": classification_data, "model": "logistic", "l2": 1.0}
    for name, activation in (("xor", "tanh"), ("xor-relu", "relu"), ("xor-sigmoid", "sigmoid")):
        yield name, {"table": XOR_TABLE, "model": NETWORK_TEMPLATE.format(activation)}


def classify_result(name: str, result: TrainingResult) -> str:
    """Return "converged", "fixed" or "neither". A curve fit must also reach the noise level."""
    max_cost = 1.2 * CURVES[name][-1] ** 2 if name in CURVES else np.inf

    def has_acceptable_fit(candidate: TrainingResult) -> bool:
        is_converged = candidate.outcome == "converged" and candidate.run.last_step <= MAX_STEPS
        return is_converged and candidate.analysis.final_cost < max_cost

    if has_acceptable_fit(result):
        return "converged"
    verified_fix = result.diagnosis.verified_fix
    return "fixed" if verified_fix and has_acceptable_fit(verified_fix.result) else "neither"


def main(seed_count: int) -> None:
    """Print each problem that does not converge, and the count of each category."""
    counts: Counter[str] = Counter()
    for seed in range(seed_count):
        for name, options in iter_problems(seed):
            result = solve_problem(make_problem(options | {"seed": seed}))
            counts[category := classify_result(name, result)] += 1
            if category != "converged":
                fix = format_shell_options(result.diagnosis.fix_changes)
                print(f"{name}, seed {seed}: {category}  {fix}")
    print(dict(counts))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4)
