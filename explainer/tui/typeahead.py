"""Buffering of input events that arrive faster than the UI handles them.

Textual sends each key to the widget that has the focus on arrival. In a burst (fast typing, a slow
connection), the keys after one that opens a dialog would go to the screen below it, and keys that
arrive while a screen is loading would be lost.
"""

import asyncio
import contextlib
from collections import deque
from typing import Any

from textual.app import App
from textual.dom import DOMNode
from textual.events import Event, Key
from textual.widget import Widget

from explainer.tui.widgets.base_screen import BaseScreen

_MAX_DRAIN_ROUNDS = 5  # during playback, the message queues never stay empty
_DRAIN_TIMEOUT_SECONDS = 1  # a widget may be removed while its queue is being drained
_ESCAPE_KEYS = ("escape", "q", "question_mark", "f1")
_POLL_INTERVAL_SECONDS = 0.01
_MAX_POLL_COUNT = 200  # after this many polls, an escape key moves to the front of the queue


class TypeAheadBuffer:
    """Queues key and paste events while the UI is busy, and replays them in order."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._queue: deque[Event] = deque()
        self._released_event: Event | None = None
        self.replay_task: asyncio.Task[None] | None = None

    def try_defer(self, event: Event) -> bool:
        """Queue `event` for replay and return True, or return False if it can be handled now."""
        if event is self._released_event or not (
            self.replay_task or self._is_busy() or self._should_defer(event)
        ):
            return False
        self._queue.append(event)
        self.replay_task = self.replay_task or asyncio.create_task(self._replay_events())
        return True

    def _get_focus_chain(self) -> list[DOMNode]:
        """Return the nodes that a key event bubbles through, from the focused widget upwards."""
        screens = self._app.screen_stack
        return (screens[-1].focused or screens[-1]).ancestors_with_self if screens else []

    def _is_busy(self) -> bool:
        return any(
            node.message_queue_size or (isinstance(node, Widget) and not node.is_mounted)
            for node in self._get_focus_chain()
        )

    def _should_defer(self, event: Event) -> bool:
        screen = self._app.screen_stack[-1] if self._app.screen_stack else None
        key = event.key if isinstance(event, Key) else ""
        is_ready = not isinstance(screen, BaseScreen) or not screen.should_defer_key(key)
        return not (is_ready or self._is_escape_key(event))

    def _is_escape_key(self, event: Event) -> bool:
        """Return whether `event` is in `_ESCAPE_KEYS` and is not consumed by a text input."""
        if not isinstance(event, Key) or event.key not in _ESCAPE_KEYS:
            return False
        focused = self._app.focused if self._app.screen_stack else None
        return not (focused and focused.check_consume_key(event.key, event.character))

    async def _wait_until_idle(self) -> None:
        for _ in range(_MAX_DRAIN_ROUNDS):
            if not self._is_busy():
                break
            for node in self._get_focus_chain():
                await _drain_message_queue(node)

    async def _wait_until_ready(self) -> None:
        """Wait until the first queued event can be handled, or an escape key is moved first."""
        poll_count = 0
        await self._wait_until_idle()
        while self._should_defer(self._queue[0]):
            poll_count += any(map(self._is_escape_key, self._queue))
            if poll_count > _MAX_POLL_COUNT:
                self._queue.remove(escape_event := next(filter(self._is_escape_key, self._queue)))
                self._queue.appendleft(escape_event)
            else:
                await asyncio.sleep(_POLL_INTERVAL_SECONDS)
                await self._wait_until_idle()

    async def _replay_events(self) -> None:
        while self._queue:
            await self._wait_until_ready()
            self._released_event = self._queue.popleft()
            self._app.post_message(self._released_event)
            await _drain_message_queue(self._app)
        self.replay_task = None


async def _drain_message_queue(node: DOMNode) -> None:
    drained = asyncio.Event()
    if node.call_later(drained.set):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(drained.wait(), _DRAIN_TIMEOUT_SECONDS)
