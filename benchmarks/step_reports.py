"""Building the report of one step: its time must not grow with the row count."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timing import Ratio, measure_best_time
from explainer.document import Style
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.problem.options import make_problem
from explainer.reports.step.phases import build_phases

_STEP_COUNT = 12


def _solve_random_problem(row_count: int, feature_count: int) -> TrainingResult:
    table = np.random.default_rng(0).normal(size=(feature_count + 1, row_count))
    data = {f"x{j}": column for j, column in enumerate(table[1:], 1)} | {"y": table[0]}
    return solve_problem(make_problem({"data": data, "rate": 0.05, "steps": _STEP_COUNT}))


def _make_step_reporter(result: TrainingResult) -> Callable[[], object]:
    steps = iter(range(1, _STEP_COUNT))
    return lambda: build_phases(result, next(steps), Style())


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of a step report on large tables against a small one."""
    baseline_seconds = measure_best_time(_make_step_reporter(_solve_random_problem(20, 8)), 5)
    for name, row_count, feature_count in (("a million rows", 10**6, 8), ("60 features", 20, 60)):
        seconds = measure_best_time(
            _make_step_reporter(_solve_random_problem(row_count, feature_count)), 5
        )
        yield Ratio(
            f"a worked step on {name}, against 20 rows of 8", seconds, baseline_seconds, max_ratio=3
        )
