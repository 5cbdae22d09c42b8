"""Building the web pages of the whole course."""

import tempfile
from collections.abc import Iterator

from benchmarks.timing import EXPLAINER, Ratio, measure_command_time, measure_import_time


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of `lessons check`, and that of `site` against it."""
    check_seconds = measure_command_time(EXPLAINER, "lessons", "check", repeats=1)
    yield Ratio("explainer lessons check / the imports", check_seconds, measure_import_time())
    with tempfile.TemporaryDirectory() as directory:
        site_seconds = measure_command_time(EXPLAINER, "site", "-o", directory, repeats=1)
    yield Ratio("explainer site", site_seconds, check_seconds, max_ratio=2)
