"""Helpers that open a screen over a base screen and record its dismiss result."""

from contextlib import asynccontextmanager
from functools import cache

from explainer.pipeline.solve import solve_problem
from explainer.problem.problem_file import load_problem
from explainer.tui.walkthrough.session import Session
from explainer.tui.widgets.full_screen import FullScreen
from tests.support.ui import run_app


@cache
def _solve_example(example):
    return solve_problem(load_problem(example))


def create_session(example, step=0):
    """Return a new Session of the bundled `example`, positioned at `step`."""
    session = Session(_solve_example(example))
    session.seek(step)
    return session


@asynccontextmanager
async def open_screen(make_screen, size=(80, 24), **settings):
    """Yield a UiDriver for `make_screen()`, whose `results` lists the dismiss results."""
    async with run_app(FullScreen, size, **settings) as user:
        user.results = []
        user.app.push_screen(make_screen(), user.results.append)
        await user.wait_until_idle()
        yield user
