"""Each call and each format from Python, against a script that only imports and reads the table.

The calls share one result, as in a notebook. It caches its values, so each is timed once.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import SMALL_SHAPE, iter_tables, measure_load_baseline
from benchmarks.timing import Ratio, measure_best_time
from explainer import Result, explain

OUTPUT_FILES = (
    "run.txt",
    "run.json",
    "run.md",
    "run.tex",
    "run.py",
    "run.html",
    "run.pdf",
    "slides.pdf",
)


def _iter_calls(path: Path, model: str) -> Iterator[tuple[str, Callable[[], object]]]:
    results: list[Result] = []
    yield "explain", lambda: results.append(explain(path, model=model))
    (result,) = results
    yield "the outcome", lambda: result.outcome
    yield "a late step", lambda: result.step(result.final.number * 2 // 3).cost
    yield "check, no mistake matches", lambda: str(result.check("cost@2 = 0.3141"))
    for name in OUTPUT_FILES:
        yield f"save {name}", partial(result.save, path.with_name(name), slides="slides" in name)


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of each call on each table."""
    for _, path, model in iter_tables(SMALL_SHAPE):  # so that no import is timed
        for _, call in _iter_calls(path, model):
            call()
    for shape, path, model in iter_tables():
        baseline_seconds = measure_load_baseline(path)
        for name, call in _iter_calls(path, model):
            yield Ratio(f"{shape}: {name}", measure_best_time(call, 1), baseline_seconds)
