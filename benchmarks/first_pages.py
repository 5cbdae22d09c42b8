"""The first page of each bundled example and lesson, against that of `houses`."""

from collections.abc import Iterator

from benchmarks.timing import EXPLAINER, Ratio
from benchmarks.ui import measure_time_until
from explainer.course.catalog import list_lessons
from explainer.problem.examples import load_examples

_REPEAT_COUNT = 2


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time until each first page is on the screen."""
    houses_arguments = b"we will explain", EXPLAINER, "walk", "houses"
    cases = [(b"we will explain", "walk", name) for name in load_examples()]
    cases += [(b"contents", "learn", entry.name) for entry in list_lessons()]
    for expected_text, *arguments in cases:
        # Alternating with the baseline keeps a change in the machine's speed out of the ratio.
        pairs = [
            (
                measure_time_until(expected_text, EXPLAINER, *arguments),
                measure_time_until(*houses_arguments),
            )
            for _ in range(_REPEAT_COUNT)
        ]
        seconds, houses_seconds = map(min, zip(*pairs, strict=True))
        yield Ratio(" ".join(arguments), seconds, houses_seconds, max_ratio=1.5)
