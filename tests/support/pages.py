"""A minimal screen for testing the widgets and bindings that all screens share."""

from textual.binding import Binding

from explainer.api.renderable import Renderable
from explainer.document import Document, Paragraph
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.full_screen import FullScreen


class HostScreen(FullScreen):
    """Hosts `widgets`, and records their messages and its own action in `events`."""

    ABOUT = "A screen for widget tests."
    BINDINGS = (Binding("k", "record", "record", tooltip="Record a test event"),)

    def __init__(self, *widgets, title="Trial"):
        super().__init__()
        self.hosted_widgets, self.heading, self.events = widgets, title, []

    def compose(self):
        yield TitleBar(self.heading, "ready")
        yield from self.hosted_widgets
        yield KeyHints()

    def build_printout(self):
        return Renderable(lambda _: Document(self.heading, (Paragraph(("Some words.",)),)))

    def action_record(self):
        self.events.append("record")

    def on_document_view_picked(self, event):
        self.events.append(event.region.key)

    def on_plot_view_clicked(self, event):
        self.events.append(event)
