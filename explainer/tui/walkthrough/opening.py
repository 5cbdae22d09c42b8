"""The walk-through's opening, which plays the whole run once before it is explained."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Literal

from textual.events import Click, Key
from textual.timer import Timer

from explainer.tui.walkthrough import step_actions
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.prefetch import PrefetchingView, RenderedFrame, Transition
from explainer.tui.walkthrough.view_state import PLAYBACK_PANE, ViewState

_MAX_SECONDS = 4.0
_MAX_SECONDS_PER_STEP = 0.6
_FRAME_SECONDS = 0.05
_REMOTE_FRAME_SECONDS = 0.5  # a whole class plays its openings on one computer, while others join
_REMOTE_PAUSE_FACTOR = 10  # times a frame's latency, so that a busy server skips frames
_CONTINUE_KEYS = ("right", "left", "space", "pagedown", "pageup", "enter", "escape")

OpeningStatus = Literal["waiting", "playing", "finished"]
_PROMPTS: dict[OpeningStatus, str] = {
    "waiting": "→ plays the whole run",
    "playing": "any key skips this",
    "finished": "→ explains it from the start   n goes to the first update",
}


def _show_opening_frame(layout: Layout, view_state: ViewState, step: int) -> ViewState:
    return ViewState(layout.phases[0], step, pane=PLAYBACK_PANE, is_opening=True)


def _leave_opening(layout: Layout, view_state: ViewState) -> ViewState:
    return step_actions.go_to_start(layout, replace(view_state, is_opening=False))


class OpeningView(PrefetchingView):
    """A view that can play the opening. Any key or click ends it at the first page."""

    opening_status: OpeningStatus | None = None
    _opening_timer: Timer | None = None
    _opening_start_time: float | None = None
    _frame_request_time = _next_frame_time = 0.0

    def start_opening(self, should_wait: bool) -> None:
        """Show the opening, and play it at once, or on the first key if `should_wait`."""
        self._request_opening_frame(0)
        self._set_opening_status("waiting" if should_wait else "playing")

    def stop_opening(self) -> None:
        """Go to the first page, if the opening is displayed."""
        if self.opening_status:
            self._set_opening_status(None)
            self.enqueue_transition(_leave_opening)

    def _set_opening_status(self, status: OpeningStatus | None) -> None:
        self.opening_status = status
        self.set_overlay(_PROMPTS[status] if status else "")
        if self._opening_timer:
            self._opening_timer.stop()
        if status == "playing":
            interval = _REMOTE_FRAME_SECONDS if self.app.settings.is_remote else _FRAME_SECONDS
            self._opening_timer = self.set_interval(interval, self._advance_opening)

    def _advance_opening(self) -> None:
        if self.pending_transitions or self.rendered is None or self.opening_status != "playing":
            return
        last_step = self.rendered.layout.result.run.last_step
        if self.view_state.step == last_step:
            self._set_opening_status("finished")
            return
        self._opening_start_time = self._opening_start_time or monotonic()
        duration = min(_MAX_SECONDS, _MAX_SECONDS_PER_STEP * last_step)
        fraction = min(1, (monotonic() - self._opening_start_time) / duration)
        # Steps grow geometrically, because the early updates move the fit most.
        step = round((last_step + 1) ** fraction) - 1
        if step != self.view_state.step and monotonic() >= self._next_frame_time:
            self._request_opening_frame(step)

    def _request_opening_frame(self, step: int) -> None:
        self._frame_request_time = monotonic()
        self.enqueue_transition(partial(_show_opening_frame, step=step))

    def handle_frame(
        self, previous_state: ViewState, rendered: RenderedFrame, transitions: Sequence[Transition]
    ) -> None:
        """Delay the next frame of a remote opening in proportion to the latency of this one."""
        if self.app.settings.is_remote and rendered.view_state.is_opening:
            latency = monotonic() - self._frame_request_time
            self._next_frame_time = monotonic() + min(_REMOTE_PAUSE_FACTOR * latency, _MAX_SECONDS)

    def on_key(self, event: Key) -> None:
        if self.opening_status and event.key in _CONTINUE_KEYS:
            event.stop()
            self._continue_opening()
        else:
            self.stop_opening()  # any other key also keeps its usual meaning

    def on_click(self, event: Click) -> None:
        self._continue_opening()

    def _continue_opening(self) -> None:
        if self.opening_status == "waiting":
            self._set_opening_status("playing")
        else:
            self.stop_opening()
