"""`run` on random classroom problems: `python -m benchmarks.random_commands [COUNT [FIRST]]`.

Each whole command is compared with importing SymPy and NumPy. Times are processor times, so that
two commands can run at once.
"""

import os
import random
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.classroom import Options, iter_problems
from benchmarks.timing import EXPLAINER, Ratio, format_ratio
from explainer.problem.options import format_shell_options
from tests.support.random_extended_problems import generate_extended_problem
from tests.support.random_problems import generate_problem

_PROBLEMS_PER_BASELINE = 10
_MAX_PARAMETERS = 50


def generate_classroom_problem(seed: int) -> Options:
    """Return the options of a problem from each generator in turn. It may be invalid."""
    generators = generate_problem, generate_extended_problem, _generate_textbook_problem
    return (*generators, *generators, _generate_wide_problem)[seed % 7](seed)


def _generate_textbook_problem(seed: int) -> Options:
    _, options = random.Random(seed).choice(list(iter_problems(seed)))
    if columns := options.get("data"):
        options = {key: value for key, value in options.items() if key != "data"}
        options["table"] = _format_csv(list(columns), np.column_stack(list(columns.values())))
    return options


def _generate_wide_problem(seed: int) -> Options:
    """Return a regression or a network on up to 200 rows, with up to 50 parameters."""
    rng, numpy_rng = random.Random(seed), np.random.default_rng(seed)
    activation, is_classifier = rng.choice([None, "tanh", "relu", "sigmoid"]), rng.random() < 0.4
    feature_count = rng.randint(2, 5 if activation else _MAX_PARAMETERS - 1)
    inputs = numpy_rng.normal(size=(rng.randint(20, 200), feature_count))
    target = inputs @ numpy_rng.normal(size=feature_count) + np.abs(inputs[:, 0])
    target += numpy_rng.normal(0, 0.5, len(target))
    names = [*(f"x{index + 1}" for index in range(feature_count)), "y"]
    samples = np.column_stack([inputs, target > 0 if is_classifier else target])
    options = {"table": _format_csv(names, samples)}
    if activation is None:
        return options | {"model": "logistic" if is_classifier else "linear"}
    output = "sigmoid(W2 h + b2)" if is_classifier else "W2 h + b2"
    unit_count = rng.randint(2, (_MAX_PARAMETERS - 1) // (feature_count + 2))
    model = f"h = {activation}(W1 x + b1); y = {output}"
    return options | {"model": model, "shapes": {"h": unit_count}}


def _format_csv(names: list[str], samples: np.ndarray) -> str:
    rows = (",".join(f"{value:.5g}" for value in sample) for sample in samples)
    return "\n".join([",".join(names), *rows])


def _measure_processor_time(*command: str) -> float | None:
    """Return the user and system seconds of `command`, or None if it refuses its input."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, wait_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(wait_status)
    if process.returncode not in (0, 2):
        raise subprocess.CalledProcessError(process.returncode, command)
    return None if process.returncode else usage.ru_utime + usage.ru_stime


def _measure_problem(seed: int) -> tuple[float | None, float | None]:
    """Return the seconds of the run, and for some seeds those of the imports."""
    arguments = shlex.split(format_shell_options(generate_classroom_problem(seed)))
    baseline_command = sys.executable, "-c", "import sympy, numpy"
    return (
        _measure_processor_time(EXPLAINER, "run", *arguments),
        None if seed % _PROBLEMS_PER_BASELINE else _measure_processor_time(*baseline_command),
    )


def measure_ratios(problem_count: int = 200, first_seed: int = 0) -> Iterator[Ratio]:
    """Yield the median, the 90th percentile and the five slowest of `problem_count` runs."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads would add to the baseline
    run_seconds: dict[int, float] = {}
    import_seconds = [_measure_processor_time(sys.executable, "-c", "import sympy, numpy")]
    with ThreadPoolExecutor(2) as executor:
        while missing_count := problem_count - len(run_seconds):  # refused problems are replaced
            seeds = range(first_seed, first_seed := first_seed + missing_count)
            for seed, (seconds, baseline) in zip(
                seeds, executor.map(_measure_problem, seeds), strict=True
            ):
                import_seconds.append(baseline)
                if seconds:
                    run_seconds[seed] = seconds
    baseline = statistics.median(filter(None, import_seconds))
    median, percentile = np.percentile(list(run_seconds.values()), [50, 90])
    yield Ratio(f"run, median of {problem_count} problems", median, baseline, max_ratio=2)
    yield Ratio("run, 90th percentile", percentile, baseline, max_ratio=4)
    for seed in sorted(run_seconds, key=run_seconds.__getitem__, reverse=True)[:5]:
        name = f"run, generate_classroom_problem({seed})"
        yield Ratio(name, run_seconds[seed], baseline, max_ratio=4)
    slow_count = sum(seconds > 4 * baseline for seconds in run_seconds.values())
    yield Ratio("runs over 4× the imports / all runs", slow_count, problem_count)


if __name__ == "__main__":
    for ratio in measure_ratios(*map(int, sys.argv[1:])):
        print(format_ratio(ratio))
