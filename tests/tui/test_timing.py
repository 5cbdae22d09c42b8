"""The rendered screen is independent of job durations and of the timing of key events."""

import threading
from concurrent.futures import Future

import pytest

from explainer.problem.options import make_problem
from explainer.tui import workers
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.runs import LINE
from tests.support.ui import run_app


def run_synchronously(job, must_finish):
    future = Future()
    future.set_result(job())
    return future


@pytest.mark.parametrize("keys", ["n enter enter", "d"])
async def test_view_accepts_result_before_first_resize(keys, monkeypatch):
    async with run_app(lambda: WalkthroughScreen(make_problem(LINE))) as user:
        workers.load_engine(user.app).result()
    monkeypatch.setattr(workers, "_start_thread", run_synchronously)
    async with run_app(lambda: WalkthroughScreen(make_problem(LINE))) as user:
        await user.press(*keys.split())
        assert any(view.cursor for view in user.app.screen.query("DocumentView"))


@pytest.mark.parametrize(
    ("setup_keys", "burst_keys", "expected"),
    [
        ("e", "2 enter b", "Runs side by side"),
        ("d up p", "enter b", "Runs side by side"),
        ("c J = 1", "enter ctrl+e 2 enter", "cost@0 = 12"),
        ("o", "t . enter c", "change the cell"),
    ],
)
async def test_keys_are_deferred_until_blocking_job_finishes(
    setup_keys, burst_keys, expected, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(LINE["table"])
    release, start_thread = threading.Event(), workers._start_thread
    async with run_app(lambda: WalkthroughScreen(make_problem(LINE))) as user:
        await user.type_keys(setup_keys.split())
        monkeypatch.setattr(
            workers,
            "_start_thread",
            lambda job, must_finish: start_thread(lambda: release.wait() and job(), must_finish),
        )
        for key in burst_keys.split():
            user.send(key)
        for _ in range(20):  # lets every key that is not deferred be handled
            await user.pilot.pause(0)
        release.set()
        await user.wait_until_idle()
        assert expected in user.text
