"""Training: the whole `explain(...).to_dict()` call, against a NumPy loop that records its cost."""

import tracemalloc
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from benchmarks.timing import Ratio, measure_best_time
from benchmarks.training_cases import Case
from explainer.array_types import FloatArray
lazy from benchmarks.jax_baseline import run_jax_baseline

JAX_SPEEDUP_GOAL = 2
_FIXED_MEGABYTES = 50  # independent of the table's size
_SPEEDUP_GOALS = {
    Case("half-mse", 300_000, 8, 1500): 40,
    Case("half-mse", 100, 1, 200_000): 10,
    Case("logistic", 300_000, 8, 500): 3,
}


class Timings(NamedTuple):
    """Seconds for one case."""

    explainer: float
    numpy: float
    jax: float | None  # None without the `benchmark` extra


def measure_ratios() -> Iterator[Ratio]:
    """Yield the speedups, the scaling with rows and steps, and the peak memory."""
    preload_modules()
    for case, goal in _SPEEDUP_GOALS.items():
        timings = measure_case(case, baseline_repeats=2)
        yield Ratio(str(case), timings.explainer, timings.numpy, min_speedup=goal)
        if timings.jax is not None:
            yield Ratio(
                "  against JAX", timings.explainer, timings.jax, min_speedup=JAX_SPEEDUP_GOAL
            )
    for case in (Case("half-mse", 300_000, 8, 1500), Case("logistic", 300_000, 8, 100)):
        interleaved_seconds = [
            (_measure_explainer_time(case.replace(is_typed=True)), _measure_explainer_time(case))
            for _ in range(3)
        ]
        yield Ratio(f"{case}: typed ÷ preset", *np.min(interleaved_seconds, axis=0), max_ratio=1.25)
    yield from _measure_scaling()
    yield from _measure_memory()


def preload_modules() -> None:
    """Trigger the late imports, which no timing includes."""
    for kind in ("growth", "network", "mae"):
        Case(kind, 20, 1, 1000).run_explainer()
    if find_spec("jax"):
        run_jax_baseline(Case("half-mse", 20, 1, 10))


def measure_case(case: Case, baseline_repeats: int = 1) -> Timings:
    """Return the time of each implementation, having checked that they end alike."""
    case = case.replace()  # a copy, so that its table is freed
    assert case.options  # builds the table, which no timing includes
    expected_seconds, expected = _measure_run(case, Case.run_numpy_baseline, baseline_repeats)
    seconds, parameters = _measure_run(case, Case.run_explainer, repeats=2)
    _check_parameters(case, parameters, expected)
    if not find_spec("jax"):
        return Timings(seconds, expected_seconds, None)
    jax_seconds, parameters = _measure_run(case, run_jax_baseline, baseline_repeats)
    _check_parameters(case, parameters, expected)
    return Timings(seconds, expected_seconds, jax_seconds)


def _measure_explainer_time(case: Case) -> float:
    """Measure a copy of `case`, so that its table is freed."""
    return measure_best_time(case.replace().run_explainer, repeats=2)


def _measure_run(
    case: Case, run: Callable[[Case], FloatArray], repeats: int
) -> tuple[float, FloatArray]:
    results: list[FloatArray] = []
    return measure_best_time(lambda: results.append(run(case)), repeats), results[-1]


def _check_parameters(case: Case, actual: FloatArray, expected: FloatArray) -> None:
    # These two optimizers never converge, but oscillate about the minimum by a few steps.
    tolerance = 4 * case.learning_rate if case.optimizer in ("rmsprop", "adam") else 1e-9
    if not np.allclose(actual, expected, rtol=1e-7, atol=tolerance):
        # A chaotic run may differ by about as much as rounding changes the baseline's own result.
        perturbed = case.replace(
            requested_rate=case.requested_rate * (1 + 1e-14)
        ).run_numpy_baseline()
        sensitivity = np.abs(perturbed - expected).max()
        np.testing.assert_allclose(actual, expected, atol=10 * sensitivity, err_msg=str(case))


def _measure_scaling() -> Iterator[Ratio]:
    for case in (
        Case("half-mse", 100_000, 8, 100_000),
        Case("half-mse", 100_000, 8, 20_000, batch_size=32, shuffle=True),
        Case("logistic", 30_000, 8, 200),
    ):
        base_seconds = _measure_explainer_time(case)
        for label, scaled_case in (
            ("rows", case.replace(row_count=10 * case.row_count)),
            ("steps", case.replace(step_count=10 * case.step_count)),
        ):
            scaled_seconds = _measure_explainer_time(scaled_case)
            yield Ratio(f"{case}: 10× the {label}", scaled_seconds, base_seconds, max_ratio=12)


def _measure_memory() -> Iterator[Ratio]:
    for case in (
        Case("half-mse", 1_000_000, 8, 100),
        Case("logistic", 1_000_000, 8, 100, batch_size=32, shuffle=True),
        Case("mae", 1_000_000, 8, 3),
        Case("growth", 1_000_000, 1, 10),
        Case("network", 1_000_000, 2, 2),
    ):
        data_megabytes = 8 * case.row_count * (case.feature_count + 1) / 1e6
        yield Ratio(
            f"{case}: MB past {_FIXED_MEGABYTES} ÷ data",
            _measure_peak_megabytes(case) - _FIXED_MEGABYTES,
            data_megabytes,
            max_ratio=4,
        )
    case = Case("half-mse", 10_000, 8, 100_000, batch_size=1, shuffle=True)
    yield Ratio(
        f"{case}: MB, 10× the steps",
        _measure_peak_megabytes(case.replace(step_count=10**6)),
        _measure_peak_megabytes(case),
        max_ratio=1.2,
    )


def _measure_peak_megabytes(case: Case) -> float:
    """Return the peak memory of the call in megabytes, excluding the caller's table."""
    assert case.options
    tracemalloc.start()
    case.run_explainer()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
