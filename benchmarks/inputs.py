"""Generated tables of each shape, for the benchmarks of every command and screen."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import measure_command_time

SMALL_SHAPE = "4 rows"
# Row count, feature count and model.
SHAPES = {
    SMALL_SHAPE: (4, 1, "linear"),
    "1,000,000 × 3": (1_000_000, 3, "linear"),
    "2,000 × 600": (2_000, 600, "linear"),
    "5,000 × 60, logistic": (5_000, 60, "logistic"),
    "1,000,000 × 2, logistic": (1_000_000, 2, "logistic"),
}


def write_table(path: Path, row_count: int, feature_count: int, model: str) -> None:
    """Write a CSV whose features differ in scale, so that an unscaled run is ill-conditioned."""
    generator = np.random.default_rng(0)
    inputs = generator.normal(size=(row_count, feature_count))
    target = inputs @ generator.normal(
        size=feature_count
    ) / feature_count**0.5 + generator.logistic(size=row_count)
    target = target > 0 if model == "logistic" else 300 + 40 * target
    cells = np.column_stack([(inputs + 3) * generator.uniform(1, 300, feature_count), target])
    header = ",".join([*(f"x{n + 1}" for n in range(feature_count)), "y"])
    np.savetxt(path, cells, "%.5g", ",", header=header, comments="")


def iter_tables(*shapes: str) -> Iterator[tuple[str, Path, str]]:
    """Yield each shape's name, the path of its file in a temporary directory, and its model."""
    for shape in shapes or SHAPES:
        with TemporaryDirectory() as directory:
            write_table(path := Path(directory, "table.csv"), *SHAPES[shape])
            yield shape, path, SHAPES[shape][2]


def measure_load_baseline(path: Path) -> float:
    """Return the seconds of a script that imports SymPy and NumPy, and only reads `path`."""
    script = "import sys, sympy, numpy; numpy.loadtxt(sys.argv[1], delimiter=',', skiprows=1)"
    return measure_command_time(sys.executable, "-c", script, str(path), repeats=3)
