"""The static site of the served content. A restricted process builds each page on first request."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from explainer.course.catalog import find_next_lesson
from explainer.tui.server.processes import PROCESS_CONTEXT, restrict_process
lazy from explainer.course.site.builder import ProblemSource, Site, Source


class SitePages:
    """A cache of the pages of the ServedContent at `content_path`."""

    def __init__(self, content_path: Path) -> None:
        self._content_path = content_path
        self._executor: ProcessPoolExecutor | None = None
        self._jobs: dict[tuple[object, ...], asyncio.Future[Any]] = {}

    async def get_page(self, name: str) -> bytes | None:
        """Return the page with the file name `name`, or None if the site has none."""
        if name not in await self._run_once(_list_pages):
            return None
        return await self._run_once(_build_page, name)

    def close(self) -> None:
        """Kill the process and forget its results. A later request starts a new one."""
        if self._executor:
            self._executor.kill_workers()
        self._executor, self._jobs = None, {}

    async def _run_once[T](self, function: Callable[..., T], *arguments: str) -> T:
        self._executor = self._executor or ProcessPoolExecutor(1, PROCESS_CONTEXT)
        key = function, *arguments
        try:
            if key not in self._jobs:
                self._jobs[key] = asyncio.get_running_loop().run_in_executor(
                    self._executor, function, self._content_path, *arguments
                )
            return await asyncio.shield(self._jobs[key])
        except BrokenExecutor:
            self.close()
            raise


@cache
def _open_site(content_path: Path) -> Mapping[str, bytes]:
    """Restrict this process, and return the site that builds its pages."""
    threading.Thread(target=_exit_with_server, daemon=True).start()
    content = restrict_process(content_path)
    sources: list[Source] = []
    if content.problem:
        sources.append(ProblemSource("problem", content.problem, content.table))
    lesson = content.lesson
    while lesson:
        sources.append(lesson.path)
        lesson = find_next_lesson(lesson)
    return Site(sources, content.settings.style, content.title if sources else None)


def _exit_with_server() -> None:
    if server_process := multiprocessing.parent_process():
        server_process.join()
        os._exit(0)


def _list_pages(content_path: Path) -> list[str]:
    return list(_open_site(content_path))


def _build_page(content_path: Path, name: str) -> bytes:
    return _open_site(content_path)[name]
