"""A widget that renders frames in a thread, and prefetches those of the likely next keys."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from explainer.errors import InputError
from explainer.tui.context import AppContext
from explainer.tui.walkthrough import step_actions
from explainer.tui.walkthrough.frame import Frame, highlight_selection, render_frame
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.selection import find_selected_target
from explainer.tui.walkthrough.session import RESULT_STAGE
from explainer.tui.walkthrough.view_state import RenderContext, ViewState
from explainer.tui.workers import run_in_background, start_spinner

Transition = Callable[[Layout, ViewState], ViewState]

_PREFETCHED_TRANSITIONS: tuple[Transition, ...] = (
    step_actions.go_forward,
    step_actions.go_to_next_step,
    step_actions.go_back,
)
_PREFETCH_DELAY_SECONDS = 0.04  # lets Textual paint a frame without contending with a worker thread
_OVERLAY_STYLE = Style(reverse=True, bold=True)


class RenderedFrame(NamedTuple):
    """A frame with its inputs, ready to be displayed."""

    layout: Layout
    view_state: ViewState
    frame: Frame
    strips: list[Strip]
    ansi_lines: list[str]  # each line with its escape sequences, for detecting changed rows


class PrefetchingView(Widget):
    """Renders one frame at a time. Transitions queued in the meantime share the next frame."""

    DEFAULT_CSS = "PrefetchingView { width: 1fr; height: 1fr; }"

    if TYPE_CHECKING:

        @property
        def app(self) -> AppContext: ...  # type: ignore[override]

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self.view_state = view_state
        self.rendered: RenderedFrame | None = None
        self.pending_transitions: list[Transition] = []
        self._prefetched: dict[Transition, RenderedFrame | None] = {}
        self._prefetch_candidates: Sequence[Transition] = ()
        self._previous_transitions: Sequence[Transition] = ()
        self._is_busy = False
        self._prefetch_timer: asyncio.TimerHandle | None = None
        self._overlay_text, self._status = "", "Working"
        self._spinner_task: asyncio.Task[None] | None = None

    def build_context(self) -> RenderContext:
        """Return the render context for the current size and settings."""
        raise NotImplementedError

    def handle_frame(
        self, previous_state: ViewState, rendered: RenderedFrame, transitions: Sequence[Transition]
    ) -> None:
        """Handle the display of `rendered`, which `transitions` produced from `previous_state`."""

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_resize())

    def on_resize(self) -> None:
        self.enqueue_transition(_keep_state)

    def on_show(self) -> None:
        self._schedule_job()

    def enqueue_transition(self, transition: Transition) -> None:
        """Queue `transition`, and schedule the rendering of the resulting frame."""
        self.pending_transitions.append(transition)
        self._schedule_job()

    def set_overlay(self, text: str) -> None:
        """Display `text` over the bottom border. An empty `text` removes the overlay."""
        self._overlay_text = text
        self.refresh()

    def _schedule_job(self) -> None:
        if not (self.is_attached and self.is_running and self.size.area):
            return
        if len(self.pending_transitions) == 1 and (
            prefetched := self._prefetched.get(self.pending_transitions[0])
        ):
            self._display_frame(1, prefetched)
        elif self.pending_transitions:
            self._spinner_task = self._spinner_task or start_spinner(self, lambda: self._status)
            job = partial(
                self._render_transitions,
                self._get_layout(),
                self.view_state,
                tuple(self.pending_transitions),
            )
            self._start_job(job, partial(self._display_frame, len(self.pending_transitions)))
        elif self.rendered and (
            candidates := [
                candidate
                for candidate in self._prefetch_candidates
                if candidate not in self._prefetched
            ]
        ):
            prefetch_job = partial(self._prefetch_frame, self.rendered, candidates[0])
            self._start_job(prefetch_job, partial(self._prefetched.__setitem__, candidates[0]))

    def _start_job(
        self, job: Callable[[], RenderedFrame | None], on_result: Callable[..., None]
    ) -> None:
        def handle_result(result: RenderedFrame | None) -> None:
            self._is_busy = False
            on_result(result)
            if self.pending_transitions or not self._prefetch_timer:
                self._schedule_job()

        def handle_error(error: InputError) -> None:
            self._is_busy, self.pending_transitions, self._prefetch_candidates = False, [], ()
            self._stop_spinner()
            self.notify(str(error), severity="error")

        if not self._is_busy:
            self._is_busy = True
            run_in_background(self, job, handle_result, handle_error, status="")

    def _get_layout(self) -> Layout:
        context = self.build_context()
        return (
            self.rendered.layout
            if self.rendered and self.rendered.layout.context == context
            else Layout(context)
        )

    def _render_transitions(
        self, layout: Layout, view_state: ViewState, transitions: Sequence[Transition]
    ) -> RenderedFrame:
        if self.rendered is None or layout is not self.rendered.layout:
            has_mode_changed = (
                self.rendered
                and self.rendered.layout.context.is_presenting != layout.context.is_presenting
            )
            view_state = replace(
                view_state,
                scroll_offset=None,
                selected_cell=None,
                fragment_index=0 if has_mode_changed else view_state.fragment_index,
            )
            view_state = step_actions.clamp_state(layout, view_state)
        for transition in transitions:
            view_state = transition(layout, view_state)
        if view_state.stage in layout.phases:
            self._status = f"Working out step {view_state.step:,}"
        elif view_state.stage == RESULT_STAGE and layout.result.outcome != "converged":
            self._status = "Trying fixes"
        return self._render_state(layout, view_state)

    def _prefetch_frame(
        self, rendered: RenderedFrame, transition: Transition
    ) -> RenderedFrame | None:
        """Return the frame after `transition`, or None if it needs the slow search for a fix."""
        layout, view_state = rendered.layout, transition(rendered.layout, rendered.view_state)
        is_expensive = view_state.stage == RESULT_STAGE != rendered.view_state.stage and (
            not layout.context.is_analyzed or layout.result.outcome != "converged"
        )
        return None if is_expensive else self._render_state(layout, view_state)

    def _render_state(self, layout: Layout, view_state: ViewState) -> RenderedFrame:
        """Return the frame for `view_state`, with the escape sequences cached in its strips."""
        frame = render_frame(layout, view_state)
        if selected := find_selected_target(frame, view_state):
            frame = highlight_selection(frame, layout, selected)
        else:
            view_state = replace(view_state, selected_cell=None)
        strips = [self._build_strip(line, layout.context) for line in frame.lines]
        return RenderedFrame(
            layout, view_state, frame, strips, [strip.render(self.app.console) for strip in strips]
        )

    def _build_strip(self, line: list[Segment], context: RenderContext) -> Strip:
        palette = context.options.palette
        base_style = Style(color=palette.ink, bgcolor=palette.paper) if palette else Style()
        line = list(
            Segment.apply_style(Segment.adjust_line_length(line, context.width), base_style)
        )
        background = Color.parse(palette.paper if palette else "black")
        for line_filter in self.app.get_line_filters():
            line = line_filter.apply(line, background)
        return Strip(_merge_whitespace_styles(line), context.width).simplify()

    def _display_frame(self, transition_count: int, rendered: RenderedFrame) -> None:
        transitions = self.pending_transitions[:transition_count]
        self.pending_transitions = self.pending_transitions[transition_count:]
        previous, previous_state = self.rendered, self.view_state
        self.rendered, self.view_state, self._prefetched = rendered, rendered.view_state, {}
        repeated = [
            transition
            for transition in transitions[-1:]
            if transition in self._previous_transitions or transition in _PREFETCHED_TRANSITIONS
        ]
        candidates = [] if self.view_state.is_opening else [*repeated, *_PREFETCHED_TRANSITIONS]
        self._prefetch_candidates = list(dict.fromkeys(candidates))
        self._previous_transitions = transitions[-1:]
        self._stop_spinner()
        if previous and len(previous.ansi_lines) == len(rendered.ansi_lines):
            changed_rows = [
                y
                for y, ansi_line in enumerate(rendered.ansi_lines)
                if ansi_line != previous.ansi_lines[y]
            ]
            if changed_rows:
                self.refresh(
                    *(Region(0, y, rendered.layout.context.width, 1) for y in changed_rows)
                )
        else:
            self.refresh()
        self.handle_frame(previous_state, rendered, transitions)
        if self._prefetch_timer:
            self._prefetch_timer.cancel()
        self._prefetch_timer = asyncio.get_running_loop().call_later(
            _PREFETCH_DELAY_SECONDS, self._resume_prefetch
        )
        if self.pending_transitions:
            self._schedule_job()

    def _resume_prefetch(self) -> None:
        self._prefetch_timer = None
        self._schedule_job()

    def _stop_spinner(self) -> None:
        if self._spinner_task:
            self._spinner_task.cancel()
        self._spinner_task, self._status = None, "Working"

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the strips of the current frame within `crop`, with the overlay."""
        width, height = self.size
        strips = self.rendered.strips[:height] if self.rendered else []
        strips += [Strip.blank(width, self.rich_style)] * (height - len(strips))
        if (overlay_text := self._overlay_text) and strips and width > len(overlay_text) + 6:
            strips[-1] = _draw_overlay(strips[-1], overlay_text)
        is_uncropped = crop.x == 0 and all(strip.cell_length == crop.width for strip in strips)
        rows = strips[crop.y : crop.bottom]
        return rows if is_uncropped else [row.crop_extend(crop.x, crop.right, None) for row in rows]


def _draw_overlay(border: Strip, text: str) -> Strip:
    """Return `border` with `text` replacing all its notes, so that none is partly covered."""
    overlay, border_cell = Strip([Segment(f" {text} ", _OVERLAY_STYLE)]), border.crop(1, 2)
    end = 2 + overlay.cell_length
    notes_end = max(end, border.text.find(border_cell.text, end))
    return Strip.join(
        [border.crop(0, 2), overlay, *[border_cell] * (notes_end - end), border.crop(notes_end)]
    )


def _merge_whitespace_styles(line: list[Segment]) -> list[Segment]:
    """Return `line` with spaces in the preceding style if equivalent, to save escape sequences."""
    line = line.copy()
    for index in range(1, len(line)):
        previous_style, (text, style, _) = line[index - 1].style, line[index]
        if (
            previous_style
            and style
            and text.isspace()
            and _get_whitespace_appearance(previous_style) == _get_whitespace_appearance(style)
        ):
            line[index] = Segment(text, previous_style)
    return line


def _get_whitespace_appearance(style: Style) -> object:
    return style if style.reverse or style.underline else style.bgcolor


def _keep_state(layout: Layout, view_state: ViewState) -> ViewState:
    return view_state
