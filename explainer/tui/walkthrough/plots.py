"""The plot and caption of each plot pane for a view state."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from explainer.document import Plot, Text, format_text
from explainer.rendering.terminal.plot import RenderedPlot, draw_plot
from explainer.rendering.terminal.render_buffer import RenderOptions
from explainer.reports import figures
from explainer.reports.figures import captions
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.view_state import RenderContext, ViewState


class _PlotKey(NamedTuple):
    """The minimal inputs of a plot, so that its cache entry is shared between phases."""

    pane: str
    step: int
    option: Any  # the cursor row, the log-scale flag, or the index or indices of parameters


def get_captioned_plot(layout: Layout, view_state: ViewState, pane: str) -> tuple[Plot, Text]:
    """Return the plot of `pane` and its caption. The adjust phase plots the following step."""
    step = min(view_state.step + (view_state.stage == "adjust"), layout.result.run.last_step)
    option = {
        "fit": view_state.row,
        "cost": view_state.is_log_scale,
        "map": view_state.map_parameter_indices,
    }.get(pane)
    if pane == "slope":
        option = get_slice_parameter_index(layout, view_state)
    if pane == "fit" and view_state.stage in ("data", "scaling"):
        pane = "data"
    return _build_captioned_plot(layout.context, _PlotKey(pane, step, option))


@lru_cache(maxsize=12)
def _build_captioned_plot(context: RenderContext, key: _PlotKey) -> tuple[Plot, Text]:
    results = [branch.result for branch in context.branches]
    if not context.is_analyzed:
        results = [result.preview for result in results]
    active_result = results[context.active_index]
    (pane, step, option), prepared = key, active_result.prepared
    comparison_options: dict[str, Any] = {
        "active_index": context.active_index,
        "labels": [branch.label for branch in context.branches],
        "offsets": [branch.offset for branch in context.branches],
    }
    if pane == "data":
        return figures.build_data_plot(prepared, option), captions.format_data_caption(prepared)
    if pane == "fit":
        plot = figures.build_fit_plot(results, step, cursor_row=option, **comparison_options)
        return plot, captions.format_fit_caption(prepared)
    if pane == "cost":
        plot = figures.build_cost_plot(results, step, option, **comparison_options)
        return plot, captions.format_cost_caption(is_finished=step == active_result.run.last_step)
    if pane == "map":
        plot = figures.build_cost_map(results, step, option, **comparison_options)
        return plot, captions.format_map_caption(prepared)
    parameter = prepared.model.layout.get_entry(option)
    plot = figures.build_slice_plot(active_result, step, parameter)
    if active_result.run.get_record(step).batch is None:
        return plot, captions.format_tangent_caption(parameter)
    return plot, format_text(
        "The straight line is the gradient over all rows. A batch only estimates it."
    )


@lru_cache(maxsize=12)
def render_cached_plot(
    plot: Plot, size: tuple[int, int], options: RenderOptions, row: int | None, has_title: bool
) -> RenderedPlot:
    """Return `plot` rendered at `size` with the data point of `row` highlighted."""
    return draw_plot(plot, *size, replace(options, highlighted_row=row), has_title)


def get_slice_parameter_index(layout: Layout, view_state: ViewState) -> int:
    """Return the index of the slice plot's parameter: by default, the one being differentiated."""
    if view_state.slice_parameter_index is not None:
        return view_state.slice_parameter_index
    prepared = layout.result.prepared
    parameter_layout = prepared.model.layout
    title_inlines = layout.get_fragment(view_state).title if view_state.stage == "derive" else ()
    for parameter, span in parameter_layout.slices.items():
        if parameter in title_inlines:
            return span.start
    return parameter_layout.entries.index(figures.choose_default_parameters(prepared)[-1])
