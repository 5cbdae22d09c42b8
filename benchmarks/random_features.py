"""Each other feature on random problems: `python -m benchmarks.random_features [COUNT [FIRST]]`.

The problems are those of `random_commands`, and each gets one feature in turn. The wall-clock time
of the whole command is compared with that of `run` on the same problem.
"""

import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, cycle

from benchmarks.random_commands import generate_classroom_problem
from benchmarks.timing import EXPLAINER, Ratio, format_ratio
from benchmarks.ui import measure_time_until
from explainer.problem.options import format_shell_options

_FEATURES = (
    "derive",
    "derive --order 2",
    "graph",
    "run -o run.html",
    "run -o run.pdf",
    "sweep --vary seed=1,2,3",
    "check --answer cost@0=1.234",
    "worksheet --variants 3",
    "walk",
    "Python",
)
_BAD_INPUT_STATUS = 2


def _measure_command(*command: str) -> float | None:
    """Return the seconds of `command` in an empty directory, or None if it refuses its input."""
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        process = subprocess.run(command, cwd=directory, capture_output=True, input=b"")
        seconds = time.perf_counter() - start_time
    if b"Traceback" in process.stderr:
        raise RuntimeError(f"{shlex.join(command)} failed: {process.stderr.decode()}")
    return None if process.returncode == _BAD_INPUT_STATUS else seconds


def _measure_feature(feature: str, seed: int, arguments: list[str]) -> float | None:
    if feature == "walk":
        return measure_time_until(b"why?", EXPLAINER, "walk", *arguments)  # in the key bar
    if feature == "Python":
        options = generate_classroom_problem(seed)
        source = f"import explainer; explainer.explain(**{options!r}).to_dict()"
        return _measure_command(sys.executable, "-c", source)
    return _measure_command(EXPLAINER, *feature.split(), *arguments)


def measure_ratios(problem_count: int = 100, first_seed: int = 0) -> Iterator[Ratio]:
    """Yield the median and the largest ratio of each feature to `run`."""
    ratios: dict[str, list[Ratio]] = defaultdict(list)
    seeds = count(first_seed)
    for _, feature in zip(range(problem_count), cycle(_FEATURES), strict=False):
        run_seconds = seconds = None
        while not (run_seconds and seconds):  # a refused problem is replaced
            seed = next(seeds)
            arguments = shlex.split(format_shell_options(generate_classroom_problem(seed)))
            seconds = (run_seconds := _measure_command(EXPLAINER, "run", *arguments)) and (
                _measure_feature(feature, seed, arguments)
            )
        ratios[feature].append(Ratio(f"{feature}, worst: seed {seed}", seconds, run_seconds))
    for feature, measurements in ratios.items():
        median = statistics.median(ratio.measured / ratio.baseline for ratio in measurements)
        yield Ratio(f"{feature}, median of {len(measurements)}", median, 1)
        yield max(measurements, key=lambda ratio: ratio.measured / ratio.baseline)


if __name__ == "__main__":
    for ratio in measure_ratios(*map(int, sys.argv[1:])):
        print(format_ratio(ratio))
