"""Training on random problems of up to 100 parameters. `SEED=1000` draws others."""

import os
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.timing import Ratio
from benchmarks.training import JAX_SPEEDUP_GOAL, measure_case, preload_modules
from benchmarks.training_cases import generate_random_case

_CASE_COUNT = 36
_MIN_BASELINE_SECONDS = 0.5  # in a shorter run, building the explanation dominates


def measure_ratios() -> Iterator[Ratio]:
    """Yield the speedup of each case, and the geometric mean of the long runs."""
    preload_modules()
    first_seed, long_runs = int(os.environ.get("SEED", 0)), []
    for case in map(generate_random_case, range(first_seed, first_seed + _CASE_COUNT)):
        timings = measure_case(case)
        is_long = timings.numpy >= _MIN_BASELINE_SECONDS
        long_runs += [timings] * is_long
        yield Ratio(str(case), timings.explainer, timings.numpy, min_speedup=1 if is_long else None)
        if timings.jax is not None:
            yield Ratio("  against JAX", timings.explainer, timings.jax, min_speedup=0)
    seconds, numpy_seconds, jax_seconds = zip(*long_runs, strict=True)
    name, mean = f"geometric mean of the {len(long_runs)} long runs", geometric_mean(seconds)
    yield Ratio(name, mean, geometric_mean(numpy_seconds), min_speedup=3)
    if None not in jax_seconds:
        yield Ratio(
            "  against JAX", mean, geometric_mean(jax_seconds), min_speedup=JAX_SPEEDUP_GOAL
        )
