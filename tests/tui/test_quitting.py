"""Quitting requires confirmation if and only if there are unsaved changes."""

import pytest
from textual.events import Paste

from explainer.problem.options import make_problem
from explainer.tui.screens.home.screen import HomeScreen
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.runs import LINE
from tests.support.ui import run_app


def run_walkthrough():
    return run_app(lambda: WalkthroughScreen(make_problem(LINE)))


async def is_confirmation_requested(user, key="q"):
    await user.press(key)
    is_requested = not user.app._exit and "Press y for yes" in user.text
    if is_requested:
        await user.press("n")
    return is_requested


async def test_quit_is_immediate_without_unsaved_changes():
    async with run_walkthrough() as user:
        await user.type_keys(["n", "e", "escape", "d", "c", "a", "u"])
        await user.press("q")
        assert user.app._exit


async def test_quit_confirms_edited_cell_until_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with run_walkthrough() as user:
        await user.type_keys(["d", "c", "9", "enter"])
        assert await is_confirmation_requested(user)
        await user.press("escape", "c")  # the screen with the edit is not the top screen
        assert await is_confirmation_requested(user)
        await user.press("escape", "enter")
        assert await is_confirmation_requested(user)
        await user.press("s", "enter", "q")
        assert user.app._exit and list(tmp_path.glob("*.toml"))


async def test_quit_confirms_pasted_table_on_every_screen():
    async with run_app(HomeScreen) as user:
        user.app.post_message(Paste("x,y\n1,2\n2,3\n3,5"))
        await user.wait_until_idle()
        assert await is_confirmation_requested(user)
        await user.press("escape")
        assert await is_confirmation_requested(user, "escape") and await is_confirmation_requested(
            user, "ctrl+c"
        )
        await user.press("ctrl+s", "enter", "right")
        assert await is_confirmation_requested(user, "escape") and await is_confirmation_requested(
            user
        )
        await user.press("q", "y")
        assert user.app._exit


@pytest.mark.parametrize(
    ("keys", "exit_key"),
    [
        (["e", "2"], "ctrl+q"),
        (["e", *["down"] * 7, "enter", "a", "escape"], "escape"),
        (["d", "c", "a", "escape"], "r"),
        (["c", *"J@0=1", "enter", "escape"], "q"),
        (["u", "space", "escape"], "q"),
    ],
)
async def test_exit_confirms_other_unsaved_changes(keys, exit_key):
    async with run_walkthrough() as user:
        await user.press(*keys)
        assert await is_confirmation_requested(user, exit_key)
