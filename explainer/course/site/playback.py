"""Figures that play: the run of a `Show: walk` directive, and a computation graph that fills in."""

from collections.abc import Iterator
from dataclasses import replace

from explainer.course.directives.dispatch import build_show_blocks
from explainer.course.directives.resolved_show import ResolvedShow
from explainer.document import AnimationFrame, Block, GraphDiagram, Heading, Plot
from explainer.interactive_document import Figure, InteractiveFigure
from explainer.reports import figures
from explainer.reports.step.phases import PHASE_TITLES, build_phase, get_phase_names

_GRAPH_INSTRUCTION = "Play fills it in, one node at a time."
_TEXT_PANES = ("working", "errors")


def build_walk_figure(show: ResolvedShow) -> InteractiveFigure:
    """Return the panes of the `walk` directive `show` at selected steps, from `show.step`."""
    longest_result = max(show.results, key=lambda result: result.run.last_step)
    steps = sorted({show.step, *figures.select_animation_steps(longest_result)})
    frames, frame_blocks = [], []
    for step in steps:
        frame_show = replace(show, step=step, arguments=())
        plots = [
            _build_pane_plot(show, pane, step) for pane in show.panes if pane not in _TEXT_PANES
        ]
        caption = (
            figures.format_frame_caption(show.main_result, step)
            if len(show.results) == 1
            else (f"Step {step:,}",)
        )
        frames.append(AnimationFrame(caption, tuple(plots)))
        frame_blocks.append(tuple(_iter_text_panes(frame_show, show.panes)))
    return InteractiveFigure(tuple(frames), steps.index(show.step), (), tuple(frame_blocks))


def _build_pane_plot(show: ResolvedShow, pane: str, step: int) -> Plot:
    if pane == "fit":
        return figures.build_fit_plot(show.results, step, labels=show.labels)
    if pane == "slope":
        step = min(step, show.main_result.run.last_step)
    arguments = show.arguments if pane == "cost" else ()
    (plot,) = build_show_blocks(replace(show, kind=pane, step=step, arguments=arguments))
    assert isinstance(plot, Plot)
    return plot


def _iter_text_panes(show: ResolvedShow, panes: tuple[str, ...]) -> Iterator[Block]:
    step = min(show.step, show.main_result.run.last_step)
    if "errors" in panes:
        yield from build_show_blocks(replace(show, kind="errors", step=step))
    if "working" in panes:
        style = replace(show.style, detail="brief")
        for name in get_phase_names(show.main_result):
            yield Heading((PHASE_TITLES[name],), 2)
            yield from build_phase(show.main_result, step, name, style).blocks


def animate_graph(block: Block) -> Figure:
    """Return a graph as frames that reveal its labels one by one, and another block unchanged."""
    if not isinstance(block, GraphDiagram) or block.has_blanks:
        return block
    nodes, frames = block.nodes, []
    for index, node in enumerate(nodes):
        if node.operation and block.get_labels(index)[0] is not None:
            diagram = replace(
                block, value_count=index + 1, gradient_count=0, highlighted_index=index
            )
            frames.append(AnimationFrame((f"Forward: {node.symbol} is {node.value}",), (), diagram))
    for index, node in reversed([*enumerate(nodes)]):
        if node.gradient and block.get_labels(index)[1] is not None:
            diagram = replace(block, gradient_count=len(nodes) - index, highlighted_index=index)
            caption = f"Backward: the gradient at {node.symbol} is {node.gradient}"
            frames.append(AnimationFrame((caption,), (), diagram))
    if not frames:
        return block
    return InteractiveFigure(
        (*frames, AnimationFrame((_GRAPH_INSTRUCTION,), (), block)), len(frames)
    )
