"""Whole commands, start-up included."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import EXPLAINER, Ratio, measure_command_time, measure_import_time

_NEAR_LINE = ("--table", "x,y;1,2.1;2,3.9;3,6.2;4,7.8;5,10.1;6,12", "--model")
_SATURATION = "x,y;" + ";".join(f"{x},{8 * x / (6 + x) + x * 7 % 5 / 10:.2f}" for x in range(1, 41))
_SURFACE = "a,b,c,d,y;" + ";".join(
    f"{i % 5},{i % 7},{i % 11},{i % 13},{abs(i % 7 - i % 5) + i % 3 / 4}" for i in range(150)
)
_HARD_RUNS = {
    "a peak, one step": (*_NEAR_LINE, "y = a/(1 + ((x - u)/s)^2)", "--steps", "1"),
    "a sine near a line": (*_NEAR_LINE, "y = a*sin(b*x + c) + d"),
    "an exponential near a line": (*_NEAR_LINE, "y = a*exp(b*x) + c"),
    "a curve with mae": ("--table", _SATURATION, "--model", "y = v*x/(k + x)", "--cost", "mae"),
    "a ReLU network of 49 parameters": (
        *("--table", _SURFACE, "--shapes", "h=8"),
        *("--model", "h = relu(W1 x + b1); y = W2 h + b2"),
    ),
}


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of each command, against starting Python or importing the libraries."""
    python_seconds = measure_command_time(sys.executable, "-c", "pass", repeats=15)
    yield Ratio(
        "explainer --help",
        measure_command_time(EXPLAINER, "--help", repeats=15),
        python_seconds,
        max_ratio=4,
    )
    yield Ratio(
        "import explainer",
        measure_command_time(sys.executable, "-c", "import explainer"),
        python_seconds,
    )

    import_seconds = measure_import_time()
    for arguments in (
        "run houses",
        "derive houses",
        "compare houses --guess theta0=60000,theta1=468 --guess theta0=80000,theta1=528",
        "data houses",
        "graph houses",
        "run houses --format json",
        "run houses --format python",
    ):
        name = f"explainer {arguments.partition(' --guess')[0]}"
        yield Ratio(
            name, measure_command_time(EXPLAINER, *arguments.split()), import_seconds, max_ratio=2
        )
    for name, arguments in _HARD_RUNS.items():
        seconds = measure_command_time(EXPLAINER, "run", *arguments, repeats=2)
        yield Ratio(f"explainer run, {name}", seconds, import_seconds, max_ratio=4)
    with tempfile.TemporaryDirectory() as directory:
        pdf_seconds = measure_command_time(
            EXPLAINER, "run", "houses", "-o", f"{directory}/run.pdf", repeats=3
        )
    yield Ratio("explainer run houses -o run.pdf", pdf_seconds, import_seconds, max_ratio=6)

    small_seconds, large_seconds = (
        measure_command_time(EXPLAINER, "graph", "--objective", objective)
        for objective in ("(x + y)*z", " + ".join(f"(w{i} - {i})^2" for i in range(125)))
    )
    yield Ratio("explainer graph, 500 nodes against 5", large_seconds, small_seconds, max_ratio=3)

    values = ",".join(map(str, range(20)))
    for name, arguments, baseline, max_ratio in (
        ("explainer derive --order 2", "derive exam --order 2", "derive exam", 2),
        ("explainer sweep, 20 values", f"sweep homes --vary l2={values}", "run homes", 3),
    ):
        seconds, baseline_seconds = (
            measure_command_time(EXPLAINER, *command.split()) for command in (arguments, baseline)
        )
        yield Ratio(name, seconds, baseline_seconds, max_ratio=max_ratio)
    yield from _measure_marking_ratios()


def _measure_marking_ratios() -> Iterator[Ratio]:
    """Yield the time to mark 120 and 1,200 students, whose answers all differ, on 120 variants."""
    reference_seconds = measure_command_time(
        EXPLAINER, "check", "houses", "--answer", "theta1@0 = 0"
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "class.csv")
        for student_count, max_ratio in ((120, 10), (1200, 12)):
            rows = (
                f"s{index},{index % 120 + 1},{index / 97:.4f}" for index in range(student_count)
            )
            path.write_text("\n".join(["id,variant,theta1@1", *rows]))
            seconds = measure_command_time(EXPLAINER, "grade", "--answers", str(path), repeats=1)
            name = f"explainer grade, {student_count:,} students"
            yield Ratio(name, seconds, reference_seconds, max_ratio=max_ratio)
            reference_seconds = seconds
