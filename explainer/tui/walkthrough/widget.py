"""The walk-through widget: key bindings, mouse handling and playback."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.events import Click, MouseEvent
from textual.message import Message
from textual.timer import Timer

from explainer.tui.walkthrough import prompts, selection, step_actions, view_actions
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.opening import OpeningView
from explainer.tui.walkthrough.prefetch import RenderedFrame, Transition
from explainer.tui.walkthrough.session import Session
from explainer.tui.walkthrough.trace import TraceScreen
from explainer.tui.walkthrough.view_state import ALL_PANES, RenderContext, ViewState

PLAYBACK_SPEEDS = (0.5, 1, 2, 5, 10, 20, 50, 200, 1000, 10_000, 100_000)  # steps per second
_MAX_FRAMES_PER_SECOND = 20
_DEFAULT_PLAYBACK_SECONDS = 20  # the approximate duration of a run at the default speed

NAVIGATION_TRANSITIONS: dict[str, Transition] = {
    "forward": step_actions.go_forward,
    "back": step_actions.go_back,
    "step": step_actions.go_to_next_step,
    "step_back": step_actions.go_to_previous_step,
    "stage": step_actions.go_to_adjacent_stage,
    "stage_back": partial(step_actions.go_to_adjacent_stage, delta=-1),
    "home": step_actions.go_to_start,
    "end": step_actions.go_to_end,
    "up": partial(view_actions.move_line, delta=-1),
    "down": partial(view_actions.move_line, delta=1),
    "rows_up": partial(view_actions.move_row_page, delta=-1),
    "rows_down": partial(view_actions.move_row_page, delta=1),
    "columns": partial(view_actions.cycle_panel, delta=1),
    "columns_back": partial(view_actions.cycle_panel, delta=-1),
    "tab": view_actions.cycle_tab,
    "tab_back": partial(view_actions.cycle_tab, delta=-1),
    "zoom": view_actions.toggle_zoom,
    "log": view_actions.toggle_log_axis,
    "slice_parameter": view_actions.cycle_slice_parameter,
}
SELECTION_TRANSITIONS: dict[str, Transition] = {
    "right": partial(selection.move_horizontally, delta=1),
    "left": partial(selection.move_horizontally, delta=-1),
    "up": partial(selection.move_vertically, delta=-1),
    "down": partial(selection.move_vertically, delta=1),
    "done": selection.clear_selection,
}
_NON_PAUSING_TRANSITIONS = ("tab", "tab_back", "zoom", "log", "slice_parameter", "up", "down")
_KEY_NAMES = {"→": "right", "↑": "up", "↑↓": "down", ">": "greater_than_sign"}
_REPEATABLE_KEYS = ("right", "left", "up", "down", "space", "pagedown", "pageup", "n", "N")


def _make_binding(keys: str, action: str, hint: str, tooltip: str, show: bool = False) -> Binding:
    return Binding(keys, action, hint, show, tooltip=tooltip)


class WalkthroughView(OpeningView, can_focus=True):
    """Displays `session`, restricted to `panes` and `stages`. Call `sync` after changing it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "right",
            "select('right')",
            "choose",
            key_display="arrows",
            tooltip="Pick another number",
        ),
        *(Binding(key, f"select('{key}')", show=False) for key in ("left", "up", "down")),
        _make_binding("enter", "trace", "where is it from?", "Trace the picked number", True),
        _make_binding("escape", "select('done')", "done", "Stop picking", True),
        _make_binding("right,space,pagedown", "move('forward')", "next", "Go on", True),
        _make_binding("left,pageup", "move('back')", "back", "Go back", True),
        _make_binding(
            "n", "move('step')", "step", "Go to the next step, or skip to the first", True
        ),
        _make_binding("p", "play", "play", "Play the run", True),
        _make_binding("p", "pause", "pause", "Pause", True),
        _make_binding("plus,equals_sign", "speed(1)", "faster", "Play faster", True),
        _make_binding("minus", "speed(-1)", "slower", "Play slower", True),
        _make_binding("enter", "enter", "why?", "Pick a number to trace, or unfold a line", True),
        _make_binding("tab", "move('tab')", "view", "Show the next tab"),
        Binding("shift+tab", "move('tab_back')", show=False),
        _make_binding("g", "go_to", "go to", "Go to a step by its number", True),
        _make_binding("N", "move('step_back')", "step back", "Go to the step before"),
        _make_binding("right_square_bracket", "move('stage')", "skip", "Skip to the next stage"),
        _make_binding(
            "left_square_bracket", "move('stage_back')", "redo", "Go to the stage before"
        ),
        _make_binding("home", "move('home')", "start", "Go to the start of the story"),
        _make_binding("end", "move('end')", "result", "Go to the result"),
        _make_binding("up", "move('up')", "up", "Move up a row of the table, or scroll"),
        _make_binding("down", "move('down')", "down", "Move down a row of the table, or scroll"),
        _make_binding("shift+up", "move('rows_up')", "rows up", "Move up a page of rows"),
        _make_binding("shift+down", "move('rows_down')", "rows down", "Move down a page of rows"),
        _make_binding("r", "find_row", "row", "Go to a row by its number"),
        _make_binding(
            "greater_than_sign", "move('columns')", "columns", "Show more of a wide table"
        ),
        Binding("less_than_sign", "move('columns_back')", show=False),
        _make_binding("z", "move('zoom')", "zoom", "Enlarge a plot, or shrink it again"),
        _make_binding("l", "move('log')", "log", "Switch the cost's log axis"),
        _make_binding(
            "a", "move('slice_parameter')", "along", "Plot the tangent along the next parameter"
        ),
        _make_binding("m", "map", "map", "Choose the two parameters of the cost map"),
    ]

    @dataclass
    class StartSelected(Message):
        """Posted when a click on a cost map of all the parameters chooses their initial values."""

        parameters: tuple[float, ...]

    @dataclass
    class Ended(Message):
        """Posted when `go_forward` or `go_back` is applied at the corresponding end."""

        is_forward: bool

    def __init__(
        self,
        session: Session,
        panes: Sequence[str] = ALL_PANES,
        stages: Sequence[str] | None = None,
    ) -> None:
        super().__init__(ViewState(session.stage, session.step, row=session.row))
        self.session, self.hides_results = session, False
        self._panes = tuple(panes)
        self._stages = None if stages is None else tuple(stages)
        self._pending_sync_count = 0  # transitions to apply before the view matches the session
        self._playback_timer: Timer | None = None
        self._speed_index: int | None = None

    def build_context(self) -> RenderContext:
        """Return the render context for the session, the app's settings and the widget's size."""
        session, settings = self.session, self.app.settings
        is_presenting = settings.is_presenting and self._stages is None
        return RenderContext(
            tuple(session.branches),
            session.active_index,
            settings.style,
            self.app.render_options,
            *self.size,
            panes=self._panes,
            stages=self._stages,
            header_color=self.app.current_theme.panel if self.app.palette else None,
            is_presenting=is_presenting,
            hides_results=self.hides_results and is_presenting,
            is_analyzed=not session.is_analyzing,
        )

    def sync(self) -> None:
        """Update the view to match the session's position and the app's settings."""
        self.stop_opening()
        session, view_state = self.session, self.view_state
        stage, step, row = session.stage, session.step, session.row
        has_moved = (stage, step, row) != (view_state.stage, view_state.step, view_state.row)

        def follow_session(layout: Layout, view_state: ViewState) -> ViewState:
            return (
                step_actions.go_to_fragment(layout, replace(view_state, row=row), stage, step)
                if has_moved
                else view_state
            )

        self._pending_sync_count = len(self.pending_transitions) + 1
        self.enqueue_transition(follow_session)

    def handle_frame(
        self, previous_state: ViewState, rendered: RenderedFrame, transitions: Sequence[Transition]
    ) -> None:
        """Copy the new position to the session, or report a transition that had no effect."""
        super().handle_frame(previous_state, rendered, transitions)
        view_state, session = rendered.view_state, self.session
        self._pending_sync_count = max(0, self._pending_sync_count - len(transitions))
        if (previous_state.selected_cell is None) != (view_state.selected_cell is None):
            self.refresh_bindings()
        if self._pending_sync_count or view_state.is_opening:
            return
        position = view_state.stage, view_state.step, view_state.row
        if (session.stage, session.step, session.row) != position:
            session.stage, session.step, session.row = position
        elif view_state == previous_state and transitions[-1] in (
            step_actions.go_forward,
            step_actions.go_back,
        ):
            self.post_message(self.Ended(transitions[-1] is step_actions.go_forward))
        elif (
            view_state == previous_state
            and view_state.selected_cell is None
            and transitions[-1] is selection.activate_selection
        ):
            self.notify("There is no number to pick here. Press g to go to an update.")

    def should_defer_key(self, key: str) -> bool:
        """Return whether `key` depends on pending transitions. Repeatable keys can be batched."""
        if self.is_playing or self.opening_status or not self.pending_transitions:
            return False
        return (
            key not in _REPEATABLE_KEYS
            or self.view_state.selected_cell is not None
            or selection.activate_selection in self.pending_transitions
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        prepared, has_selection = self.session.prepared, self.view_state.selected_cell is not None
        if action in ("select", "trace"):
            return has_selection
        if has_selection and action != "move":
            return False
        if action in ("pause", "speed"):
            return self.is_playing
        availability = {
            "play": not self.is_playing,
            "enter": not self.is_playing and bool({"working", "errors"} & {*self._panes}),
            "find_row": prepared.train is not None,
            "map": len(prepared.initial_parameters) > 2 and "map" in self._panes,
        }
        return availability.get(action, not has_selection or parameters == ("forward",))

    def action_move(self, name: str) -> None:
        if name not in _NON_PAUSING_TRANSITIONS:
            self.action_pause()
        self.enqueue_transition(NAVIGATION_TRANSITIONS[name])

    def action_select(self, name: str) -> None:
        self.enqueue_transition(SELECTION_TRANSITIONS[name])

    def action_enter(self) -> None:
        self.enqueue_transition(selection.activate_selection)

    def action_trace(self) -> None:
        selected = self.rendered and selection.find_selected_target(
            self.rendered.frame, self.view_state
        )
        if selected and selected.kind == "quantity":
            self._open_trace(str(selected.key))
        else:
            self.enqueue_transition(selection.activate_selection)

    def _open_trace(self, quantity: str) -> None:
        if self.rendered:
            self.action_pause()
            self.app.push_screen(TraceScreen(self.rendered.layout.result, quantity))

    def _prompt_for_transition(self, prompt: Any, transition: Callable[..., ViewState]) -> None:
        def handle_answer(answer: object) -> None:
            if answer is not None:
                self.enqueue_transition(
                    lambda layout, view_state: transition(layout, view_state, answer)
                )

        self.action_pause()
        self.app.push_screen(prompt, handle_answer)

    def action_go_to(self) -> None:
        self._prompt_for_transition(
            prompts.build_step_prompt(self.session.result), step_actions.go_to_step
        )

    def action_find_row(self) -> None:
        self._prompt_for_transition(
            prompts.build_row_prompt(self.session.prepared), view_actions.go_to_row
        )

    def action_map(self) -> None:
        self._prompt_for_transition(
            prompts.build_parameter_pair_prompt(self.session.prepared),
            view_actions.set_map_parameters,
        )

    @property
    def is_playing(self) -> bool:
        return self._playback_timer is not None

    def action_play(self) -> None:
        self.enqueue_transition(partial(step_actions.advance_playback, stride=0))
        self._restart_playback_timer()

    def action_pause(self) -> None:
        if self._playback_timer:
            self._playback_timer.stop()
            self._playback_timer = None
            self.set_overlay("")
            self.refresh_bindings()

    def action_speed(self, delta: int) -> None:
        self._speed_index = max(0, min(self._get_speed_index() + delta, len(PLAYBACK_SPEEDS) - 1))
        self._restart_playback_timer()

    def _get_speed_index(self) -> int:
        default_speed = max(2, self.session.result.run.last_step / _DEFAULT_PLAYBACK_SECONDS)
        return (
            sum(speed <= default_speed for speed in PLAYBACK_SPEEDS) - 1
            if self._speed_index is None
            else self._speed_index
        )

    def _restart_playback_timer(self) -> None:
        speed = PLAYBACK_SPEEDS[self._get_speed_index()]
        stride = max(1, round(speed / _MAX_FRAMES_PER_SECOND))
        if self._playback_timer:
            self._playback_timer.stop()
        transition = partial(step_actions.advance_playback, stride=stride)
        self._playback_timer = self.set_interval(
            stride / speed, partial(self._advance_playback, transition)
        )
        template = "playing 1 step a second" if speed == 1 else "playing {speed:,g} steps a second"
        self.set_overlay(template.format(speed=speed))
        self.refresh_bindings()

    def _advance_playback(self, transition: Transition) -> None:
        if self.pending_transitions:
            return
        if self.screen is not self.app.screen:
            self.action_pause()
        elif self.view_state.step < self.session.result.run.last_step:
            self.enqueue_transition(transition)
        else:
            self.action_move("end" if self._stages is None else "step")

    def on_click(self, event: Click) -> None:
        if self.rendered is None or self.opening_status:
            return
        target = self.rendered.frame.find_target(*event.offset)
        point = self.rendered.frame.find_point(*event.offset)
        if target and target.kind == "quantity":
            self._open_trace(str(target.key))
        elif target and target.kind == "key" and target.key and self.has_focus:
            self.app.simulate_key(_KEY_NAMES.get(key := str(target.key), key))
        else:
            if target and target.kind == "stage":
                self.action_pause()
            self.enqueue_transition(partial(selection.handle_click, x=event.x, y=event.y))
        if (
            point
            and point.pane == "map"
            and (parameter_count := len(self.session.prepared.initial_parameters)) <= 2
        ):
            self.post_message(self.StartSelected(point.values[:parameter_count]))

    def on_mouse_scroll_down(self, event: MouseEvent) -> None:
        self.enqueue_transition(partial(selection.handle_wheel, x=event.x, y=event.y, delta=1))

    def on_mouse_scroll_up(self, event: MouseEvent) -> None:
        self.enqueue_transition(partial(selection.handle_wheel, x=event.x, y=event.y, delta=-1))
