"""`explainer check` as a whole command, from a correct answer to one that no mistake explains."""

import sys
from collections.abc import Iterator

from benchmarks.timing import Ratio, measure_command_time, measure_import_time

_PROBLEM = ("houses", "--start", "theta0=60000,theta1=468", "--rate", "1e-7", "--steps", "3")
_ANSWER_SETS = {
    "a right answer": ["cost@0 = 546,039,388"],
    "a mistake": ["gradient.theta1@0 = -125,732"],
    "a mistake in a formula": ["gradient.theta1 = sum((yhat - y)*size)"],
    "a page with a carried error": [
        "gradient.theta0@0 = -2458",
        "gradient.theta1@0 = 251,464",
        "theta1@1 = 467.97485",
    ],
    "no mistake matches": ["theta1@2 = 431.79"],
}
# The command ends with status 1 when an answer is wrong, which is no failure here.
_CHECK_SCRIPT = "import sys; from explainer.cli import main; sys.exit(main() > 1)"


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of checking each set of answers, against the imports."""
    for name, answers in _ANSWER_SETS.items():
        options = [argument for answer in answers for argument in ("--answer", answer)]
        seconds = measure_command_time(
            sys.executable, "-c", _CHECK_SCRIPT, "check", *_PROBLEM, *options
        )
        yield Ratio(f"explainer check: {name}", seconds, measure_import_time(), max_ratio=2)
    # The worst case: a scaled logistic run, where every mistake rule and convention is tried.
    seconds = measure_command_time(
        sys.executable, "-c", _CHECK_SCRIPT, "check", "exam", "--answer", "cost@2 = 0.3141"
    )
    yield Ratio(
        "explainer check: no mistake matches, logistic", seconds, measure_import_time(), max_ratio=2
    )
