"""Parallel evaluation whose results do not depend on the number of cores.

The rounding of a BLAS matrix product depends on its thread count. Each product therefore runs on
one thread, and whole blocks of rows are processed in parallel instead.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

CORE_COUNT = min(os.process_cpu_count() or 1, 4)  # more threads would only contend for the GIL

_lock = threading.Lock()
_limits = ExitStack()
_limited_controllers: set[ThreadpoolController] = set()
_active_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in the whole process, until the last active context exits.

    threadpoolctl cannot limit Apple's BLAS, so there this does nothing.
    """
    global _active_count
    with _lock:
        controller = _get_controller(has_scipy="scipy.linalg" in sys.modules)
        if controller not in _limited_controllers:
            _limits.enter_context(controller.limit(limits=1, user_api="blas"))
            _limited_controllers.add(controller)
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            if not _active_count:
                _limits.close()
                _limited_controllers.clear()


@cache
def _get_controller(has_scipy: bool) -> ThreadpoolController:
    """Library discovery is slow, so it is cached. Importing SciPy loads a second BLAS."""
    return ThreadpoolController()


def split_in_half[Item](items: list[Item]) -> list[list[Item]]:
    """Return the non-empty halves of `items`. A fixed split rounds alike on every machine."""
    return [half for half in (items[: len(items) // 2], items[len(items) // 2 :]) if half]


def map_in_parallel[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item]
) -> list[Output]:
    """Return `function` of each item. The calling thread runs any that no worker has started."""
    pool = _get_pool(os.getpid())
    futures = [pool.submit(copy_context().run, function, item) for item in items[1:]]
    try:
        first_result = function(items[0])
        pairs = zip(futures[::-1], items[:0:-1], strict=True)
        other_results = [
            function(item) if future.cancel() else future.result() for future, item in pairs
        ]
    except BaseException:
        # Running tasks write to shared buffers, so they must finish first.
        wait([future for future in futures if not future.cancel()])
        raise
    return [first_result, *other_results[::-1]]


@cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the pool of `process_id`, because a forked process inherits no threads."""
    return ThreadPoolExecutor(max(CORE_COUNT - 1, 1), "rows")
