"""Each command on each shape of table, against a script that only imports and reads it."""

import shlex
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import iter_tables, measure_load_baseline
from benchmarks.timing import EXPLAINER, Ratio, measure_best_time

COMMANDS = {
    "data": "data",
    "derive": "derive",
    "run": "run",
    "diverging run, with a verified fix": "run --rate 10",
    "slow run, with a verified fix": "run --rate 1e-12 --steps 50",
    "compare three guesses": "compare --guess theta0=1 --guess theta0=2 --guess theta1=0.01",
    "check, no mistake matches": "check --answer 'cost@2 = 0.3141'",
}


def _run_command(arguments: str, path: Path, model: str) -> None:
    command = [
        EXPLAINER,
        *shlex.split(arguments),
        str(path),
        *["--model", model] * (arguments != "data"),
    ]
    process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    # `check` exits with status 1 for a wrong answer, as does a crash, so stdout is checked too.
    assert process.returncode == arguments.startswith("check") and process.stdout, process.stderr


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of each command on each table."""
    for shape, path, model in iter_tables():
        baseline_seconds = measure_load_baseline(path)
        for name, arguments in COMMANDS.items():
            yield Ratio(
                f"{shape}: {name}",
                measure_best_time(partial(_run_command, arguments, path, model), 1),
                baseline_seconds,
            )
