"""The terminal UI in a real pseudo-terminal, against a Textual app that shows one label."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.inputs import write_table
from benchmarks.timing import EXPLAINER, Ratio

LABEL_APP = """
from textual.app import App
from textual.widgets import Label

class Counter(App):
    count = 0

    def compose(self):
        yield Label("count 0")

    def on_key(self):
        self.count += 1
        self.query_one(Label).update(f"count {self.count}")

Counter().run()
"""
BASELINE_COMMAND = (sys.executable, "-c", LABEL_APP)
RIGHT = b"\x1b[C"
KEY_INTERVAL_SECONDS = 0.25  # shorter than the time to read a phase
STEP_COUNT = 7


class Terminal:
    """The master side of a pseudo-terminal."""

    def __init__(self, master_fd: int) -> None:
        self.master_fd = master_fd

    def wait_for(self, expected_text: bytes) -> float:
        """Read until `expected_text`; return the longest interval without output, in seconds."""
        received, timestamps = b"", [time.perf_counter()]
        while expected_text not in received:
            if not select.select([self.master_fd], [], [], 60)[0]:
                raise TimeoutError(f"The screen never showed {expected_text.decode()}.")
            received = received[-100:] + os.read(self.master_fd, 1 << 16)
            timestamps.append(time.perf_counter())
        return float(np.diff(timestamps).max())

    def wait_until_idle(self, idle_seconds: float = KEY_INTERVAL_SECONDS) -> float | None:
        """Wait for `idle_seconds` without output; return the time of the last output, or None."""
        last_change_time = None
        while select.select([self.master_fd], [], [], idle_seconds)[0]:
            os.read(self.master_fd, 1 << 16)
            last_change_time = time.perf_counter()
        return last_change_time

    def press(self, key: bytes, idle_seconds: float = KEY_INTERVAL_SECONDS) -> float:
        """Return the seconds from sending `key` to the last byte of the response."""
        start_time = time.perf_counter()
        os.write(self.master_fd, key)
        select.select([self.master_fd], [], [], 60)
        end_time = self.wait_until_idle(idle_seconds)
        assert end_time is not None
        return end_time - start_time


@contextmanager
def launch_in_terminal(*command: str, size: tuple[int, int] = (140, 45)) -> Iterator[Terminal]:
    """Yield a terminal of `size` that runs `command`, and kill the process on exit."""
    master_fd, slave_fd = pty.openpty()
    fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("4H", *size[::-1], 0, 0))
    home_directory = tempfile.TemporaryDirectory()  # for saved files and course progress
    color_variables = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    environment = os.environ | color_variables | {"EXPLAINER_HOME": home_directory.name}
    process = subprocess.Popen(
        command,
        stdin=slave_fd,
        stdout=slave_fd,
        stderr=slave_fd,
        env=environment,
        cwd=home_directory.name,
    )
    os.close(slave_fd)
    try:
        yield Terminal(master_fd)
    finally:
        process.kill()
        process.wait()
        os.close(master_fd)
        home_directory.cleanup()


def measure_time_until(expected_text: bytes, *command: str) -> float:
    """Return the seconds from launching `command` until it prints `expected_text`."""
    start_time = time.perf_counter()
    with launch_in_terminal(*command) as terminal:
        terminal.wait_for(expected_text)
        return time.perf_counter() - start_time


def measure_key_latency(ready_text: bytes, key: bytes, *command: str) -> float:
    """Return the mean over a step's four phases of the least latency of `key`, in seconds."""
    with launch_in_terminal(*command) as terminal:
        terminal.wait_for(ready_text)
        terminal.press(b"n", idle_seconds=2)
        for _ in range(4):
            terminal.press(key)
        latencies = [terminal.press(key) for _ in range(4 * STEP_COUNT)]
    return statistics.mean(min(latencies[phase::4]) for phase in range(4))


def measure_ratios() -> Iterator[Ratio]:
    """Yield the start-up times and key latencies."""
    houses_command = (EXPLAINER, "walk", "houses")
    pairs = [
        (
            measure_time_until(b"quit", *houses_command),
            measure_time_until(b"count", *BASELINE_COMMAND),
        )
        for _ in range(5)
    ]
    paint_seconds, empty_app_seconds = map(min, zip(*pairs, strict=True))
    yield Ratio(
        "first paint, against an empty app", paint_seconds, empty_app_seconds, max_ratio=1.5
    )
    first_page_seconds = min(measure_time_until(b"Scaling", *houses_command) for _ in range(3))
    yield Ratio("the first page, against that", first_page_seconds, empty_app_seconds)
    import_command = (sys.executable, "-c", f"import sympy, numpy{LABEL_APP}")
    import_seconds = min(measure_time_until(b"count", *import_command) for _ in range(3))
    yield Ratio(
        "the same, against an empty app that imports SymPy and NumPy",
        first_page_seconds,
        import_seconds,
    )

    label_seconds = measure_key_latency(b"count", RIGHT, *BASELINE_COMMAND)
    four_row_seconds = measure_key_latency(b"Scaling", RIGHT, *houses_command)
    yield Ratio(
        "a key to its frame at 140×45, against changing a label",
        four_row_seconds,
        label_seconds,
        max_ratio=3,
    )
    step_seconds = measure_key_latency(b"Scaling", b"n", *houses_command)
    yield Ratio(
        "the same for n, which changes every pane", step_seconds, label_seconds, max_ratio=3
    )
    with tempfile.TemporaryDirectory() as directory:
        write_table(path := Path(directory, "million.csv"), 1_000_000, 1, "linear")
        million_row_seconds = measure_key_latency(b"Scaling", RIGHT, EXPLAINER, "walk", str(path))
    yield Ratio(
        "a key on a million rows, against four", million_row_seconds, four_row_seconds, max_ratio=2
    )
