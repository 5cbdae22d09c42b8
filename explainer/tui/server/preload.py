"""Imported by the fork server alone: does once the work that each client process would repeat."""

import asyncio
import gc
import importlib
import signal
import sys
import threading

lazy from explainer.course.catalog import list_lessons
lazy from explainer.course.progress import ProgressStore
lazy from explainer.problem.problem_file import load_problem
lazy from explainer.tui.launcher import create_app
lazy from explainer.tui.server.client_main import create_first_screen
lazy from explainer.tui.server.server_config import ServedContent
lazy from explainer.tui.settings import Settings

_MODULE_NAMES = (
    "scipy.optimize",
    "explainer.tui.server.client_main",
    "explainer.tui.screens.course.screen",
    "explainer.tui.screens.home.screen",
    "explainer.tui.walkthrough.screen",
    "explainer.tui.walkthrough.widget",
)


async def _render_first_screen(content: ServedContent) -> None:
    app = create_app(lambda: create_first_screen(content, ProgressStore(None)), content.settings)
    async with app.run_test(size=(140, 45)) as pilot:
        for _ in range(3):  # each job may start another
            await pilot.pause(0)
            await asyncio.gather(*(job.wait() for job in app.workers), return_exceptions=True)


def _fill_caches() -> None:
    """Render each kind of first screen, which resolves lazy imports and fills the caches."""
    settings = Settings(is_remote=True)
    for content in (
        ServedContent(settings),
        ServedContent(settings, lesson=list_lessons()[0]),
        ServedContent(settings, load_problem("houses")),
    ):
        asyncio.run(_render_first_screen(content))
    for thread in {*threading.enumerate()} - {threading.current_thread()}:
        thread.join()  # a fork would copy any lock that the thread holds


signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl+C
gc.disable()  # imports create no garbage
for module_name in _MODULE_NAMES:
    importlib.import_module(module_name)
if sys.platform != "darwin":  # its system libraries crash in the fork of a process that had threads
    _fill_caches()
gc.freeze()  # a collection in a fork would copy every page that it scans
gc.enable()
