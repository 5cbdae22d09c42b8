"""`derive` as a whole command: its time must not grow faster than what it prints."""

import subprocess
from collections.abc import Iterator

from benchmarks.timing import EXPLAINER, Ratio, measure_command_time


def build_command(feature_count: int, *options: str) -> list[str]:
    """Return the `derive` command for `feature_count` features."""
    names = ",".join(f"x{n}" for n in range(1, feature_count + 1))
    return [EXPLAINER, "derive", "--features", names, *options]


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time for many features against the time for few."""
    for model in ("linear", "logistic"):
        one_feature_seconds, sixty_feature_seconds = (
            measure_command_time(*build_command(n, "--model", model)) for n in (1, 60)
        )
        yield Ratio(
            f"derive, {model}: 60 features against 1",
            sixty_feature_seconds,
            one_feature_seconds,
            max_ratio=2,
        )
    commands = [build_command(n, "--format", "json") for n in (600, 60)]
    durations = [measure_command_time(*command, repeats=3) for command in commands]
    output_sizes = [len(subprocess.check_output(command)) for command in commands]
    yield Ratio(
        "derive as JSON: 600 features against 60",
        *durations,
        max_ratio=output_sizes[0] / output_sizes[1],
    )
    yield Ratio(
        "derive as text: 600 features against 60",
        *(measure_command_time(*build_command(n)) for n in (600, 60)),
    )
