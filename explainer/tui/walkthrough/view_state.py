"""The immutable inputs of a frame: the render context and the view state."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved immediately
    from explainer.document import Style
    from explainer.pipeline.solve import TrainingResult
    from explainer.rendering.terminal.render_buffer import LinePath, RenderOptions
    from explainer.tui.walkthrough.session import Branch

PLOT_PANES = ("fit", "cost", "map", "slope")
ALL_PANES = ("working", "errors", *PLOT_PANES)
PLAYBACK_PANE = "watch"  # a pseudo-pane that displays two plots together


@dataclass(frozen=True)
class RenderContext:
    """The inputs of a frame that navigation does not change."""

    branches: tuple[Branch, ...]
    active_index: int
    style: Style
    options: RenderOptions
    width: int
    height: int
    panes: tuple[str, ...] = ALL_PANES
    stages: tuple[str, ...] | None = None  # None: all stages
    header_color: str | None = None  # the background of the status line
    is_presenting: bool = False
    hides_results: bool = False  # in presenter mode, each result is revealed by a key press
    is_analyzed: bool = True  # until then, frames omit the outcome and the optimum

    @property
    def result(self) -> TrainingResult:
        """The training result of the active branch."""
        return self.branches[self.active_index].result


@dataclass(frozen=True)
class ViewState:
    """The position in the walk-through, and the state of its panes."""

    stage: str = "data"
    step: int = 0
    fragment_index: int = 0
    scroll_offset: int | None = None  # of the equation pane; None: its first scroll stop
    is_revealed: bool = False  # whether a hidden result has been revealed
    expanded_paths: frozenset[LinePath] = frozenset()
    pane: str = "working"  # the active tab
    is_zoomed: bool = False  # use tabs even if all panes would fit
    plot_pane: str = ""  # overrides the stage's default second plot
    row: int | None = None  # the number of the data row under the cursor
    panel_index: int = 0  # of an error table that is too wide for its pane
    selected_cell: tuple[int, int] | None = None  # (x, y) in a quantity or a foldable line
    is_log_scale: bool | None = None
    map_parameter_indices: tuple[int, ...] | None = None  # the axes of the cost map
    slice_parameter_index: int | None = None  # the x axis of the slice plot
    is_opening: bool = False  # the run is being played before the first page
