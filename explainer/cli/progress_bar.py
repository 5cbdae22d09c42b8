"""A progress bar on stderr that appears only if the work outlasts a delay."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy import rich.console
lazy import rich.progress

_DELAY_SECONDS = 0.4  # before the bar appears

ProgressCallback = Callable[[int, int], bool]


@contextmanager
def show_progress_bar(label: str = "Working") -> Iterator[ProgressCallback | None]:
    """Yield a callback `(completed, total)`, or None if stderr is not a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    show_time = time.monotonic() + _DELAY_SECONDS
    update_bar: Callable[[int, int], None] | None = None

    def report_progress(completed: int, total: int) -> bool:
        nonlocal update_bar
        if time.monotonic() >= show_time:
            update_bar = update_bar or _start_bar(label, stack)
            update_bar(completed, total)
        return False  # True would request cancellation

    with ExitStack() as stack:
        yield report_progress


def _start_bar(label: str, stack: ExitStack) -> Callable[[int, int], None]:
    bar = rich.progress.Progress(
        label,
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = stack.enter_context(bar).add_task(label)
    return lambda completed, total: bar.update(task, completed=completed, total=total)
