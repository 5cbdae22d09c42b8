"""A background worker for jobs that are submitted faster than they complete."""

from collections.abc import Callable

from textual.dom import DOMNode

from explainer.errors import InputError
from explainer.tui.workers import run_in_background


class CoalescingWorker[T]:
    """Runs one job at a time in a thread, and keeps only the newest pending job.

    While `on_result` runs, `is_busy` is True if a newer job has already started.
    """

    def __init__(
        self, node: DOMNode, on_result: Callable[[T | InputError], object], status: str = "Working"
    ) -> None:
        self._node, self._on_result, self._status = node, on_result, status
        self._pending_job: Callable[[], T] | None = None
        self.is_busy = False

    def submit(self, job: Callable[[], T]) -> None:
        """Start `job`, or replace the pending job with it if another job is running."""
        if self.is_busy:
            self._pending_job = job
        else:
            self.is_busy = True
            run_in_background(
                self._node, job, self._handle_result, self._handle_result, status=self._status
            )

    def _handle_result(self, result: T | InputError) -> None:
        job, self._pending_job, self.is_busy = self._pending_job, None, False
        if job:
            self.submit(job)
        self._on_result(result)
