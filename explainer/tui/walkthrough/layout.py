"""The arrangement of the walk-through's panes for a view state and a screen size."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from textual.geometry import clamp

from explainer.reports.step.phases import get_phase_names
from explainer.tui.walkthrough.equation_pane import EquationPane, hide_result, render_equation_pane
from explainer.tui.walkthrough.error_rows import ErrorPane, render_error_pane
from explainer.tui.walkthrough.presenter import layout_slide
from explainer.tui.walkthrough.sequence import (
    FOLLOW_UP_PANES,
    Fragment,
    build_fragments,
    highlight_line,
    list_stages,
)
from explainer.tui.walkthrough.session import INTRO_STAGES
from explainer.tui.walkthrough.view_state import PLAYBACK_PANE, PLOT_PANES, RenderContext, ViewState

GUIDE_PANE = "guide"  # replaces the second plot in the stages that have only one
_MIN_TWO_COLUMN_WIDTH = 120
_TEXT_WIDTH_RANGE = 80, 104
_MIN_HEIGHT_WITH_TABLE = 26
_MIN_TWO_PLOT_WIDTH = 72
_MIN_PLOT_HEIGHT = 14  # including the border
_MIN_TABLE_HEIGHT = 10  # including the border, for a table that does not fit entirely
_SECOND_PLOT_BY_STAGE = {
    **dict.fromkeys(("data", "scaling", "model"), GUIDE_PANE),
    **dict.fromkeys(("cost", "plan", "adjust"), "map"),
    **dict.fromkeys(("derive", "slopes"), "slope"),
}


class Slot(NamedTuple):
    """The rectangle of the screen that `pane` occupies, including its border."""

    pane: str
    x: int
    y: int
    width: int
    height: int
    tabs: tuple[str, ...] = ()  # the panes that can be displayed in this slot
    corners: str = "╭╮"

    @property
    def content_size(self) -> tuple[int, int]:
        """The width and height inside the border and padding. A table includes its own margin."""
        return max(self.width - (2 if self.pane == "errors" else 4), 1), max(self.height - 2, 1)


class Layout:
    """Computes slots and caches rendered panes. An instance is valid for one `context`."""

    def __init__(self, context: RenderContext) -> None:
        self.context, self.result = context, context.result
        self.phases = get_phase_names(self.result)
        requested_stages, all_stages = context.stages, list_stages(self.result)
        self.stages = (
            tuple(
                stage
                for stage in all_stages
                if requested_stages is None or stage in requested_stages
            )
            or self.phases
        )
        header_height = 1 if context.is_presenting or "working" not in context.panes else 2
        self.header_height = header_height if context.height > 8 else 0
        self._cached_equation_pane = lru_cache(maxsize=48)(self._render_equation_pane)
        self._cached_error_pane = lru_cache(maxsize=16)(render_error_pane)

    def get_panes(self, stage: str) -> tuple[str, ...]:
        """Return the names of the panes that are available in `stage`."""
        prepared = self.result.prepared
        unavailable = {"errors", "fit"} if prepared.train is None else set()
        if len(prepared.initial_parameters) == 1:
            unavailable.add("slope")  # with one parameter, the map is the same plot
        unavailable |= {"errors", "cost"} if stage in INTRO_STAGES else set()
        unavailable |= {"map", "slope"} if stage in ("data", "scaling") else set()
        return tuple(pane for pane in self.context.panes if pane not in unavailable) or ("map",)

    def get_fragments(self, view_state: ViewState) -> tuple[Fragment, ...]:
        """Return the fragments of the stage and step of `view_state`."""
        row = view_state.row if view_state.stage in ("predict", "measure") else None
        context = self.context
        return build_fragments(
            self.result,
            view_state.stage,
            view_state.step,
            row,
            context.style,
            context.is_presenting,
        )

    def get_fragment(self, view_state: ViewState) -> Fragment:
        """Return the fragment at `view_state.fragment_index`, clamped to the last one."""
        fragments = self.get_fragments(view_state)
        return fragments[min(view_state.fragment_index, len(fragments) - 1)]

    def is_result_hidden(self, view_state: ViewState) -> bool:
        """Return whether the current line's result is replaced by a blank."""
        if (
            not self.context.hides_results
            or view_state.is_revealed
            or "working" not in self.context.panes
        ):
            return False
        line = self.get_fragment(view_state).current_line
        return bool(
            line
            and line.sides
            and (len(line.sides) > 1 or line.rule or view_state.stage in self.phases)
        )

    def get_equation_pane(
        self, view_state: ViewState, width: int, is_highlighted: bool = True
    ) -> EquationPane:
        """Return the cached equation pane for `view_state`, rendered at `width` cells."""
        cache_key = ViewState(
            view_state.stage,
            view_state.step,
            view_state.fragment_index,
            None,
            view_state.is_revealed,
            view_state.expanded_paths,
        )
        return self._cached_equation_pane(
            replace(cache_key, row=view_state.row), width, is_highlighted
        )

    def _render_equation_pane(
        self, view_state: ViewState, width: int, is_highlighted: bool
    ) -> EquationPane:
        context, fragment = self.context, self.get_fragment(view_state)
        options = replace(
            context.options,
            expanded_paths=view_state.expanded_paths,
            should_expand_all=context.style.detail == "full",
        )
        if context.height < _MIN_TABLE_HEIGHT:
            options = replace(options, is_flat=True)
        if not context.is_presenting:
            blocks = fragment.blocks if is_highlighted else highlight_line(fragment.blocks, ())
            return render_equation_pane(fragment._replace(blocks=blocks), width, options)
        fragment = hide_result(fragment) if self.is_result_hidden(view_state) else fragment
        size = width, context.height - self.header_height - 2
        width = min(width, _TEXT_WIDTH_RANGE[1])
        equation_pane = render_equation_pane(fragment, width, options)
        preceding_fragments = _get_preceding_fragments(
            self.get_fragments(view_state)[: view_state.fragment_index + 1]
        )
        preceding_lines = (
            render_equation_pane(preceding, width, replace(options, expanded_paths=None)).lines
            for preceding in preceding_fragments
        )
        return layout_slide(equation_pane, preceding_lines, fragment, size, options)

    def get_error_pane(self, view_state: ViewState, size: tuple[int, int]) -> ErrorPane:
        """Return the cached error pane for `view_state`, fitted to `size`."""
        options = replace(self.context.options, highlighted_row=view_state.row)
        style = self.context.style
        return self._cached_error_pane(
            self.result, view_state.step, style, size, options, view_state.panel_index
        )

    def is_two_column(self, view_state: ViewState) -> bool:
        """Return whether the text panes and the plots are displayed side by side."""
        context, panes = self.context, set(self.get_panes(view_state.stage))
        has_text_and_plots = panes & {*PLOT_PANES} and panes - {*PLOT_PANES}
        is_large = (
            context.width >= _MIN_TWO_COLUMN_WIDTH
            and context.height - self.header_height >= _MIN_PLOT_HEIGHT
        )
        return bool(
            has_text_and_plots
            and is_large
            and not context.is_presenting
            and not (view_state.is_zoomed or view_state.is_opening)
        )

    def find_slot(self, view_state: ViewState, pane: str) -> Slot | None:
        """Return the slot of `pane`, or None if it is not visible."""
        return next((slot for slot in self.compute_slots(view_state) if slot.pane == pane), None)

    def compute_slots(self, view_state: ViewState) -> list[Slot]:
        """Return the slots of the visible panes, from the left column to the right."""
        context, panes = self.context, self.get_panes(view_state.stage)
        full_slot = Slot(
            "", 0, self.header_height, context.width, context.height - self.header_height, panes
        )
        text_panes = [pane for pane in panes if pane not in PLOT_PANES]
        if self.is_two_column(view_state):
            width = clamp(context.width * 8 // 13, *_TEXT_WIDTH_RANGE)
            left = full_slot._replace(width=width, tabs=())
            right = full_slot._replace(x=width, width=context.width - width, tabs=())
            text_slots = self._layout_text_column(view_state, left, text_panes)
            return text_slots + self._layout_plot_column(view_state, right)
        if (view_state.pane == PLAYBACK_PANE or not (text_panes or view_state.is_zoomed)) and (
            plot_slots := self._layout_plot_pair(view_state, full_slot)
        ):
            return plot_slots
        active_pane = view_state.pane if view_state.pane in panes else panes[0]
        if view_state.pane == PLAYBACK_PANE:
            active_pane = next((pane for pane in panes if pane in PLOT_PANES), active_pane)
        if active_pane == "working" and not context.is_presenting:
            return self._stack_under_equations(
                view_state,
                full_slot,
                self._resolve_pane(view_state, FOLLOW_UP_PANES.get(view_state.stage, "")),
            )
        return [full_slot._replace(pane=active_pane)]

    def get_follow_up_pane(self, view_state: ViewState) -> str:
        """Return the hidden pane to display after the current fragment, or "" if there is none."""
        equation_state = replace(view_state, pane="working", is_zoomed=False, plot_pane="")
        pane = self._resolve_pane(view_state, self.get_fragment(view_state).follow_up_pane)
        visible_panes = {slot.pane for slot in self.compute_slots(equation_state)}
        is_visible = pane in visible_panes or (
            pane == PLAYBACK_PANE and visible_panes & {*PLOT_PANES}
        )
        return "" if is_visible else pane

    def _resolve_pane(self, view_state: ViewState, pane_name: str) -> str:
        """Return `pane_name`, its substitute for this problem, or "" if it is unavailable."""
        panes = self.get_panes(view_state.stage)
        if pane_name == PLAYBACK_PANE:
            return pane_name if {*panes} & {*PLOT_PANES} else ""
        prepared = self.result.prepared
        if (pane_name == "slope" and len(prepared.initial_parameters) == 1) or (
            pane_name == "fit" and not prepared.train
        ):
            pane_name = "map"
        return pane_name if pane_name in panes else ""

    def _layout_text_column(
        self, view_state: ViewState, area: Slot, text_panes: list[str]
    ) -> list[Slot]:
        if len(text_panes) == 1:
            return [area._replace(pane=text_panes[0])]
        if area.height >= _MIN_HEIGHT_WITH_TABLE:
            max_size = Slot("errors", 0, 0, area.width, area.height * 3 // 7).content_size
            error_pane = self.get_error_pane(view_state, max_size)
            height = (
                error_pane.height
                if len(error_pane.window) == len(self.result.prepared.train or ())
                else max_size[1]
            )
            return _split_slot(area, "working", "errors", area.height - height - 2)
        if view_state.pane == "errors":
            return [area._replace(pane="errors")]
        return self._stack_under_equations(
            view_state, area, "errors" * (view_state.stage == "measure")
        )

    def _stack_under_equations(
        self, view_state: ViewState, area: Slot, lower_pane: str
    ) -> list[Slot]:
        """Return the equation slot, and a slot for `lower_pane` below it if both fit entirely."""
        single_slot = area._replace(pane="working")
        if not lower_pane or len(self.get_fragments(view_state)) > 1:
            return [single_slot]
        height = len(self.get_equation_pane(view_state, single_slot.content_size[0]).lines) + 2
        upper_slot, lower_slot = _split_slot(area, "working", lower_pane, height)
        if lower_pane != PLAYBACK_PANE:  # the two slots share a border
            lower_slot = lower_slot._replace(
                y=lower_slot.y - 1, height=lower_slot.height + 1, corners="├┤"
            )
        if lower_pane == "errors":
            error_pane = (
                self.get_error_pane(view_state, lower_slot.content_size)
                if lower_slot.height > 6
                else None
            )
            train = self.result.prepared.train or ()
            is_tall_enough = error_pane and (
                len(error_pane.window) == len(train) or lower_slot.height >= _MIN_TABLE_HEIGHT
            )
            is_complete = (
                error_pane
                and error_pane.panel_count == 1
                and len(error_pane.lines) <= lower_slot.content_size[1]
            )
            return [upper_slot, lower_slot] if is_tall_enough and is_complete else [single_slot]
        lower_slots = (
            self._layout_plot_pair(view_state, lower_slot)
            if lower_pane == PLAYBACK_PANE
            else [lower_slot]
        )
        return (
            [upper_slot, *lower_slots]
            if lower_slots and lower_slot.height >= _MIN_PLOT_HEIGHT
            else [single_slot]
        )

    def _choose_plot_pair(
        self, view_state: ViewState, default_pane: str
    ) -> tuple[str, str, tuple[str, ...]]:
        """Return the first plot pane, the second, and the alternatives for the second."""
        first, *alternatives = [
            pane for pane in self.get_panes(view_state.stage) if pane in PLOT_PANES
        ] or [""]
        if first == "cost" and "map" in alternatives:  # without data, the map replaces the fit
            first, alternatives = "map", [pane for pane in (first, *alternatives) if pane != "map"]
        if default_pane == GUIDE_PANE and self.context.stages is None and not view_state.plot_pane:
            return first, GUIDE_PANE, ()
        second = next(
            (
                pane
                for pane in (view_state.plot_pane, default_pane, *alternatives)
                if pane in alternatives
            ),
            "",
        )
        return first, second, tuple(alternatives)

    def _layout_plot_column(self, view_state: ViewState, area: Slot) -> list[Slot]:
        first, second, alternatives = self._choose_plot_pair(
            view_state, _SECOND_PLOT_BY_STAGE.get(view_state.stage, "cost")
        )
        if second and area.height >= 2 * _MIN_PLOT_HEIGHT + 2:
            upper_slot, lower_slot = _split_slot(area, first, second, (area.height + 2) // 2)
            return [upper_slot, lower_slot._replace(tabs=alternatives)]
        plot_panes = tuple(pane for pane in self.get_panes(view_state.stage) if pane in PLOT_PANES)
        candidates = (
            view_state.plot_pane,
            self._resolve_pane(view_state, FOLLOW_UP_PANES.get(view_state.stage, "")),
            first,
        )
        return [
            area._replace(
                pane=next(pane for pane in candidates if pane in plot_panes), tabs=plot_panes
            )
        ]

    def _layout_plot_pair(self, view_state: ViewState, area: Slot) -> list[Slot]:
        first, second, alternatives = self._choose_plot_pair(view_state, "cost")
        area, half_width = area._replace(tabs=()), area.width // 2
        if second and area.width >= _MIN_TWO_PLOT_WIDTH:
            right_slot = Slot(
                second,
                area.x + half_width,
                area.y,
                area.width - half_width,
                area.height,
                alternatives,
            )
            return [area._replace(pane=first, width=half_width), right_slot]
        if second and area.height >= 2 * _MIN_PLOT_HEIGHT:
            upper_slot, lower_slot = _split_slot(area, first, second, area.height // 2)
            return [upper_slot, lower_slot._replace(tabs=alternatives)]
        return []


def _get_preceding_fragments(fragments: tuple[Fragment, ...]) -> list[Fragment]:
    """Return up to two fragments before the last one on the same page, nearest first."""
    *earlier_fragments, fragment = fragments
    if fragment.line_path and fragment.line_path[1]:  # the slide includes the previous line
        return []
    same_page = (
        preceding
        for preceding in reversed(earlier_fragments[-2:])
        if preceding.title == fragment.title
    )
    return [
        preceding._replace(blocks=highlight_line(preceding.blocks, ()), line_path=None)
        for preceding in same_page
    ]


def _split_slot(area: Slot, upper_pane: str, lower_pane: str, height: int) -> list[Slot]:
    lower_slot = Slot(lower_pane, area.x, area.y + height, area.width, area.height - height)
    return [area._replace(pane=upper_pane, height=height), lower_slot]
