"""Reading tables, against `numpy.loadtxt` on a clean file of the same numbers."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import Ratio, measure_best_time
from explainer.data.loader import load_table
from explainer.problem.schema import Problem

ROW_COUNT = 1_000_000


def write_clean_csv(path: Path, values: np.ndarray) -> Path:
    """Write `values` as unformatted numbers, and return `path`."""
    header = ",".join(f"c{n}" for n in range(values.shape[1]))
    np.savetxt(path, values, fmt="%.2f", delimiter=",", header=header, comments="")
    return path


def write_formatted_csv(path: Path, values: np.ndarray) -> Path:
    """Write `values` with currency signs, thousands separators and empty cells; return `path`."""
    with path.open("w") as file:
        file.write("size,rooms,age,tax,price\n")
        for row_index, (size, rooms, age, tax, price) in enumerate(values.tolist()):
            rooms_cell = "" if row_index % 50 == 7 else f"{rooms:.2f}"
            file.write(f'{size:.2f},{rooms_cell},{age:.2f},${tax:.2f},"${price:,.2f}"\n')
    return path


def load_csv(path: Path) -> None:
    """Load `path` with explainer's reader."""
    load_table(Problem(data=str(path)))


def measure_load_time(path: Path) -> float:
    """Return the seconds that explainer takes to read `path`."""
    return measure_best_time(partial(load_csv, path))


def measure_numpy_time(path: Path) -> float:
    """Return the seconds that `numpy.loadtxt` takes to read `path`."""
    return measure_best_time(partial(np.loadtxt, path, delimiter=",", skiprows=1))


def measure_peak_megabytes(path: Path) -> float:
    """Return the peak memory of reading `path`, in megabytes."""
    tracemalloc.start()
    load_csv(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time and memory of reading each kind of CSV."""
    values = np.random.default_rng(0).uniform(0, [500, 9, 99, 5e3, 9e5], (ROW_COUNT, 5))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        baseline = measure_numpy_time(write_clean_csv(directory / "baseline.csv", values))
        for kind, write_csv, max_ratio in (
            ("clean", write_clean_csv, 1.5),
            ("untidy", write_formatted_csv, 6),
        ):
            large_path = write_csv(directory / "large.csv", values)
            small_path = write_csv(directory / "small.csv", values[: ROW_COUNT // 10])
            seconds = measure_load_time(large_path)
            yield Ratio(f"{kind} CSV, 1,000,000 × 5", seconds, baseline, max_ratio=max_ratio)
            yield Ratio(
                "  time, against a tenth of the rows",
                seconds,
                measure_load_time(small_path),
                max_ratio=12,
            )
            peaks = measure_peak_megabytes(large_path), measure_peak_megabytes(small_path)
            yield Ratio("  memory (MB), against a tenth of the rows", *peaks, max_ratio=12)
        wide_path = write_clean_csv(directory / "wide.csv", values.reshape(-1, 1000))
        yield Ratio(
            "clean CSV, 5,000 × 1,000", measure_load_time(wide_path), measure_numpy_time(wide_path)
        )
