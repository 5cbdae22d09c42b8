"""The latency of every screen at 80×24, from each key press to the text that it produces.

On a small table the baseline is an app with one label: starting it, or changing the label. On a
large table it is the same key press on the small table.
"""

import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.inputs import iter_tables
from benchmarks.timing import EXPLAINER, Ratio
from benchmarks.ui import (
    BASELINE_COMMAND,
    RIGHT,
    launch_in_terminal,
    measure_key_latency,
    measure_time_until,
)

ESC, DOWN, END = "\x1b", "\x1b[B", "\x1b[F"
_IDLE_SECONDS = 0.15  # without output, before the next key press
RIGHT_KEY = RIGHT.decode()
# Each action has a name (empty if it is not timed), the keys, and the text to wait for.
Scenario = Sequence[tuple[str, str, str]]
WALKTHROUGH_SCENARIO: Scenario = (
    ("start: walk", "", "The data"),
    ("walk: the first update", "n", "We start"),
    ("walk: the result", END, "The result"),
    ("help: open", "?", "Keys here"),
    ("help: the glossary", "\t", "Glossary"),
    ("", ESC, "The result"),
    ("guess: open", "u", "Cost "),
    ("guess: move", RIGHT_KEY, "worse"),
    ("guess: keep", " ", "─────────"),
    ("", ESC, "The result"),
    ("data: open", "d", "against"),
    ("data: another column", "\x1b[H", "x1"),
    ("", ESC, "The result"),
    ("predict: open", "i", "For x1"),
    ("", ESC, "The result"),
    ("practice: open", "t", "question 1"),
    ("practice: a hint", "\t", "Hint 1"),
    ("practice: skip", DOWN, "question 2"),
    ("", ESC, "The result"),
    ("check: open", "c", "How it works"),
    ("", "cost@2 = 0.3141", "3141"),
    ("check: no mistake matches", "\r", "0 of 1 right"),
    ("", ESC, "The result"),
    ("edit: open", "e", "Enter runs it"),
    ("edit: type an error", "z", "cannot run yet"),
    ("edit: correct it", "\x7f", "Enter runs it"),
    ("", DOWN * 7, "Change values"),
    ("cells: open", "\r", "The cells of"),
    ("", "\r", "Type the new value"),
    ("", "\x15\r", "*"),
    ("cells: done", ESC, "Enter runs it"),
    ("edit: run the branch", "\r", "Run 2"),
    ("runs: open", "b", "Run 2"),
    ("", "s", "Name the file"),
    ("save the edited table", "\r", "Saved"),
)
SLOW_RUN_OPTIONS = "--scale", "zscore", "--rate", "0.0001", "--steps", "2000"
SLOW_RUN_SCENARIO: Scenario = (
    ("", "", "The data"),
    ("", "g", "Which step"),
    ("slow run: a late step", "1900\r", "step 1,900"),
    ("slow run: its verified fix", END, "Tried"),
    ("slow run: apply the fix", "f", "Run 2"),
)
HOME_SCENARIO: Scenario = (
    ("start: home", "", "Start here"),
    ("home: move", DOWN, "earning"),
    ("home: open the course", "\r", "next page"),
)
LESSON_SCENARIO: Scenario = (
    ("start: lesson", "", "At first"),
    ("lesson: turn the page", "\r", "What is"),
    ("lesson: a wrong answer", "0.3141\r", "Not"),
)
LESSON_TEXT = """# A lesson

On the table beside it.

```problem fit from table.csv
model = "{model}"
```

## The start

At first the cost is {{cost@0}}.

Show: fit

## One update

### What is the next cost?

- number: cost@1
"""


class ActionTiming(NamedTuple):
    """The latency of one action of a scenario."""

    name: str
    seconds: float
    max_idle_seconds: float  # the longest interval without output after the key press


def _measure_scenario(scenario: Scenario, *arguments: str) -> Iterator[ActionTiming]:
    with launch_in_terminal(EXPLAINER, *arguments, size=(80, 24)) as terminal:
        for name, keys, expected_text in scenario:
            start_time = time.perf_counter()
            os.write(terminal.master_fd, keys.encode())
            max_idle_seconds = terminal.wait_for(expected_text.encode())
            if name:
                yield ActionTiming(
                    name, time.perf_counter() - start_time, max_idle_seconds if keys else 0
                )
            terminal.wait_until_idle(_IDLE_SECONDS)


def measure_ratios() -> Iterator[Ratio]:
    """Yield the latency of each action on each table."""
    startup_seconds = measure_time_until(b"count", *BASELINE_COMMAND)
    label_seconds = measure_key_latency(b"count", RIGHT, *BASELINE_COMMAND)
    small_table_seconds: dict[str, float] = {}

    def build_ratio(shape: str, timing: ActionTiming) -> Ratio:
        baseline = small_table_seconds.get(timing.name) or (
            startup_seconds if timing.name.startswith("start") else label_seconds
        )
        small_table_seconds.setdefault(timing.name, timing.seconds)
        return Ratio(f"{shape}: {timing.name}", timing.seconds, baseline)

    yield from (build_ratio("no table", timing) for timing in [*_measure_scenario(HOME_SCENARIO)])
    for shape, path, model in iter_tables():
        walk_arguments = "walk", str(path), "--model", model
        timings = [
            *_measure_scenario(WALKTHROUGH_SCENARIO, *walk_arguments),
            *_measure_scenario(SLOW_RUN_SCENARIO, *walk_arguments, *SLOW_RUN_OPTIONS),
        ]
        (lesson_path := path.with_name("lesson.md")).write_text(LESSON_TEXT.format(model=model))
        timings += _measure_scenario(LESSON_SCENARIO, "learn", str(lesson_path))
        yield from (build_ratio(shape, timing) for timing in timings)
        slowest = max(timings, key=lambda timing: timing.max_idle_seconds)
        yield Ratio(
            f"{shape}: longest silence ({slowest.name})", slowest.max_idle_seconds, label_seconds
        )
