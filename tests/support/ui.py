"""A driver that sends keys and clicks to the UI and reads the rendered screen."""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from unittest.mock import patch

from rich.cells import cell_len
from textual.events import Key, MouseDown, MouseUp
from textual.keys import _character_to_key, key_to_character
from textual.screen import Screen

from explainer.tui.launcher import create_app
from explainer.tui.settings import Settings


class UiDriver:
    """Wraps a Pilot. Each async action returns once the app and its workers are idle."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self._clock = 0

    async def wait_until_idle(self):
        """Wait for two consecutive idle polls, or for 50 rounds, as playback is never idle."""
        idle_count = round_count = 0
        while idle_count < 2 and round_count < 50 and not self.app._exit:
            # A delay of 0 drains the message queues without Pilot's wait for an idle CPU.
            await self.pilot.pause(0)
            tasks = [worker.wait() for worker in self.app.workers if not worker.is_finished]
            tasks += filter(None, [self.app.type_ahead.replay_task])
            idle_count = 0 if tasks or self._has_pending_messages() else idle_count + 1
            round_count += not tasks
            await asyncio.gather(*tasks, return_exceptions=True)

    async def wait_for_text(self, text):
        """Wait up to 60 seconds for `text` to appear, without waiting for workers."""

        async def poll_screen():
            while text not in self.text:
                await self.pilot.pause(0.01)

        await asyncio.wait_for(poll_screen(), 60)

    def _has_pending_messages(self):
        screen = self.app.screen
        nodes = self.app, *screen.walk_children(with_self=True)
        has_queued_messages = any(node.message_queue_size or not node._is_mounted for node in nodes)
        return has_queued_messages or screen._callbacks or screen._layout_required

    async def press(self, *keys):
        """Send each of `keys`, waiting until idle after each."""
        for key in keys:
            self.send(key)
            await self.wait_until_idle()

    def send(self, key):
        """Post a key event for `key` without waiting."""
        name = key if len(key) > 1 or key.isalnum() else _character_to_key(key)
        self.app.post_message(Key(name, key if len(key) == 1 else key_to_character(key)))

    async def type_keys(self, keys):
        """Send `keys` in one burst, then wait until idle."""
        for key in keys:
            self.send(key)
        await self.wait_until_idle()

    def find_text(self, text):
        """Return the (x, y) cell of the first occurrence of `text`."""
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        return cell_len(line[: line.index(text)]), y

    async def click(self, target, times=1, button=1):
        """Click `target`, a text or an (x, y) cell, with raw events. `times=2` double-clicks."""
        x, y = self.find_text(target) if isinstance(target, str) else target
        self._clock += 10
        for _ in range(times):
            for event_type in (MouseDown, MouseUp):
                event = event_type(None, x, y, 0, 0, button, False, False, False, x, y)
                event.time = self._clock
                self.app.post_message(event)
            await self.wait_until_idle()

    async def resize(self, width, height):
        await self.pilot.resize_terminal(width, height)
        await self.wait_until_idle()

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def notifications(self):
        """The messages of the visible notifications."""
        return [notification.message for notification in self.app._notifications]


@asynccontextmanager
async def run_app(create_first_screen, size=(80, 24), wait=True, paints_frames=False, **settings):
    """Yield a UiDriver for a headless app. `settings` are fields of Settings.

    A headless app paints each frame only to discard it, so unless `paints_frames` is true, the
    screen is rendered when a test reads it.
    """
    app = create_app(create_first_screen, Settings(**settings))
    with (
        nullcontext()
        if paints_frames
        else patch.object(Screen, "_compositor_refresh", lambda _: None)
    ):
        async with app.run_test(size=size) as pilot:
            user = UiDriver(pilot)
            if wait:
                await user.wait_until_idle()
            yield user
