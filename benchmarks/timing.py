"""Measurements as ratios: explainer against a baseline measured in the same run."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

EXPLAINER = str(Path(sys.executable).with_name("explainer"))


@dataclass(frozen=True)
class Ratio:
    """Two times in seconds (or two sizes), with the goal for their ratio, if there is one."""

    name: str
    measured: float
    baseline: float
    min_speedup: float | None = None  # lower bound on baseline / measured; 0 for no goal
    max_ratio: float | None = None  # upper bound on measured / baseline

    @property
    def is_goal_met(self) -> bool:
        """Whether the ratio is within its bound, or has none."""
        if self.min_speedup is not None:
            return self.baseline / self.measured >= self.min_speedup
        return self.max_ratio is None or self.measured / self.baseline <= self.max_ratio


def measure_best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the fewest seconds of `repeats` calls, which other processes affect the least."""
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def measure_command_time(*command: str, repeats: int = 5) -> float:
    """Return the fewest seconds of `repeats` runs of `command`."""

    def run_command() -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)

    return measure_best_time(run_command, repeats)


def measure_import_time() -> float:
    """Return the seconds to import SymPy and NumPy, the baseline for whole commands."""
    return measure_command_time(sys.executable, "-c", "import sympy, numpy")


def format_ratio(ratio: Ratio) -> str:
    """Return one table row with the two measurements, their ratio and the goal."""
    if ratio.min_speedup is not None:
        goal = f" (goal: {ratio.min_speedup:g}× or more)" if ratio.min_speedup else ""
        result = f"{ratio.baseline / ratio.measured:.1f}× faster{goal}"
    else:
        goal = "" if ratio.max_ratio is None else f" (goal: {ratio.max_ratio:g}× or less)"
        result = f"{ratio.measured / ratio.baseline:.2f}× the baseline{goal}"
    missed_label = "" if ratio.is_goal_met else "  MISSED"
    return f"  {ratio.name:<58} {ratio.measured:9.4g} {ratio.baseline:9.4g}  {result}{missed_label}"
