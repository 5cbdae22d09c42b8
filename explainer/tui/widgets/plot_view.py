"""A widget that displays a Plot and reports clicks in data coordinates."""

from dataclasses import dataclass

from textual.events import MouseEvent
from textual.message import Message

from explainer.document import Plot
from explainer.tui.widgets.line_view import LinesView, Segments
lazy from explainer.rendering.terminal.plot import RenderedPlot, draw_plot


class PlotView(LinesView):
    """Displays a plot at the widget's size. Pass `has_title=False` if the border has the title."""

    DEFAULT_CSS = "PlotView { width: 1fr; height: 1fr; }"

    @dataclass
    class Clicked(Message):
        """Posted for a mouse press or drag inside the axes, in data coordinates."""

        x: float
        y: float

    def __init__(self, *, has_title: bool = True, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.has_title = has_title
        self.plot: Plot | None = None
        self.rendered_plot: RenderedPlot | None = None

    def show(self, plot: Plot | None) -> None:
        """Display `plot`, or nothing if it is None."""
        if plot is not self.plot:
            self.plot = plot
            self.refresh_lines()

    def render_visible_lines(self, width: int, height: int) -> list[Segments]:
        self.rendered_plot = None
        if self.plot is None:
            return []
        self.rendered_plot = draw_plot(
            self.plot, width, height, self.app.render_options, self.has_title
        )
        return self.rendered_plot.lines

    def on_mouse_down(self, event: MouseEvent) -> None:
        cell = event.get_content_offset(self) if event.button == 1 else None
        if (
            cell is not None
            and self.rendered_plot
            and (coordinates := self.rendered_plot.get_coordinates_at(*cell))
        ):
            self.post_message(self.Clicked(*coordinates))

    on_mouse_move = on_mouse_down
