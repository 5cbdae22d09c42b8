"""Background jobs that run off the UI thread, and their status spinner."""

import asyncio
import contextvars
import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from itertools import cycle

from textual.dom import DOMNode
from textual.worker import Worker

from explainer.errors import InputError
from explainer.tui.context import Preload, get_app

SPINNER_DELAY_SECONDS = 0.3  # shorter jobs display no spinner
_SPINNER_INTERVAL_SECONDS = 0.15
_BLOCKING_WORKER_NAME = "blocks-input"


def run_in_background[T](
    node: DOMNode,
    job: Callable[[], T],
    on_result: Callable[[T], object],
    on_error: Callable[[InputError], object] | None = None,
    group: str = "",
    must_finish: bool = False,
    blocks_input: bool = False,
    status: str = "Working",
) -> Worker[None]:
    """Return a worker that runs `job` in a thread, then `on_result(result)` on the UI thread.

    An InputError is passed to `on_error`, or else displayed as a notification. The result is
    dropped if `node` is removed or a later job of the same `group` starts; a long job can poll
    `textual.worker.get_current_worker().is_cancelled` for that.

    Exit waits for the job if `must_finish`. Keys are deferred until it ends if `blocks_input`.
    `status` is the spinner's text; "" disables the spinner.
    """

    engine_future = load_engine(node)

    def run_after_preload() -> T:
        engine_future.result()
        return job()

    async def await_result() -> None:
        spinner_task = start_spinner(node, lambda: status)
        try:
            result = await asyncio.wrap_future(_start_thread(run_after_preload, must_finish))
        except InputError as error:
            if on_error:
                on_error(error)
            else:
                node.app.notify(str(error), severity="error")
        else:
            on_result(result)
        finally:
            spinner_task.cancel()

    name = _BLOCKING_WORKER_NAME if blocks_input else ""
    return node.run_worker(await_result, name, group or "default", exclusive=bool(group))


def start_spinner(node: DOMNode, get_status: Callable[[], str]) -> asyncio.Task[None]:
    """Return a task that shows `get_status()` after SPINNER_DELAY_SECONDS, until cancelled."""
    app, start_time = get_app(node), time.monotonic()

    async def animate_spinner() -> None:
        await asyncio.sleep(SPINNER_DELAY_SECONDS)
        try:
            for glyph in cycle("|/-\\" if app.settings.ascii_only else "⠋⠙⠸⠴⠦⠇"):
                if not (node.is_attached and get_status()):
                    break
                elapsed_seconds = int(time.monotonic() - start_time)
                app.set_status(
                    animate_spinner,
                    f"{glyph} {get_status()}…" + f" {elapsed_seconds} s" * (elapsed_seconds > 1),
                )
                await asyncio.sleep(_SPINNER_INTERVAL_SECONDS)
        finally:
            app.set_status(animate_spinner, "")

    return asyncio.create_task(animate_spinner())


def load_engine(node: DOMNode) -> Future[None]:
    """Start the application's preload function once per process, and return its future.

    Every job waits for it, so that one thread alone imports SymPy.
    """
    return _start_preload(get_app(node).preload)


@cache
def _start_preload(preload: Preload) -> Future[None]:
    def run_preload() -> None:
        gc.disable()  # imports create no garbage, so their objects need never be scanned
        preload()
        gc.freeze()
        gc.set_threshold(100_000)  # keeps each pause short
        gc.enable()

    return _start_thread(run_preload, must_finish=False)


async def wait_for_engine(node: DOMNode) -> None:
    """Wait for the preload, in an action that uses the engine on the UI thread.

    Keys that arrive in the meantime keep their order.
    """
    await asyncio.wrap_future(load_engine(node))


def has_blocking_worker(screen: DOMNode) -> bool:
    """Return whether `screen` or a descendant has an unfinished job with `blocks_input`."""
    workers = (
        worker
        for worker in screen.workers
        if worker.name == _BLOCKING_WORKER_NAME and not worker.is_finished
    )
    return any(screen in worker.node.ancestors_with_self for worker in workers)


def _start_thread[T](job: Callable[[], T], must_finish: bool) -> Future[T]:
    """Return a future for `job`, run in a new thread because a thread pool would delay exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run_job() -> None:
        try:
            future.set_result(job())
        except MemoryError:
            future.set_exception(InputError("There is not enough memory. Try fewer rows."))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(
        target=contextvars.copy_context().run, args=[run_job], daemon=not must_finish
    ).start()
    return future
