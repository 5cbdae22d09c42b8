import pytest

from explainer.document import Axis, EquationLine, Equations, Paragraph, Plot, Series
from explainer.symbolic.expressions import NumberLiteral, Variable
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.plot_view import PlotView
from tests.support.pages import HostScreen
from tests.support.ui import run_app


def build_paragraphs(count):
    return [Paragraph((f"paragraph {index}.",)) for index in range(count)]


def build_equations(value=7):
    numbers = NumberLiteral(value, quantity="first"), NumberLiteral(88, quantity="second")
    return Equations((EquationLine(Variable("a"), numbers),))


async def test_document_view_reports_clicked_numbers():
    async with run_app(
        lambda: HostScreen(DocumentView([build_equations()], clickable_kinds=["quantity"]))
    ) as user:
        await user.click("88")
        await user.click("7 =")
        assert user.app.screen.events == ["second", "first"]


async def test_document_view_keeps_cursor_when_content_changes():
    document_view = DocumentView([build_equations()], clickable_kinds=["quantity"])
    async with run_app(lambda: HostScreen(document_view)) as user:
        document_view.set_cursor(
            next(region for region in document_view.buffer.hit_regions if region.key == "second")
        )
        document_view.show([*build_paragraphs(2), build_equations(123456)], keep_position=True)
        await user.resize(60, 20)
        highlighted_texts = [
            segment.text
            for strip in user.strips
            for segment in strip
            if segment.style.bgcolor == document_view.cursor_style.bgcolor
        ]
        assert highlighted_texts == ["88"]


async def test_document_view_clears_stale_lines():
    document_view = DocumentView()
    async with run_app(lambda: HostScreen(document_view)) as user:
        document_view.show(build_paragraphs(40), scroll_to_end=True)
        await user.wait_until_idle()
        assert "paragraph 39." in user.text
        document_view.show(build_paragraphs(1))
        await user.wait_until_idle()
        assert [line for line in user.lines[1:-1] if line] == ["paragraph 0."]


async def test_plot_view_reports_clicked_coordinates():
    points = Series("points", [0, 30, 100], [0, 8, 10], rows=[1, 2, 3])
    document_view = PlotView(classes="pane")
    async with run_app(lambda: HostScreen(document_view)) as user:
        document_view.show(Plot("", Axis("x"), Axis("y"), (points,)))
        await user.wait_until_idle()
        marker_cells = [(line.index("●"), y) for y, line in enumerate(user.lines) if "●" in line]
        await user.pilot.click(offset=marker_cells[1])
        await user.wait_until_idle()
        (click,) = user.app.screen.events
        assert (click.x, click.y) == (pytest.approx(30, abs=2), pytest.approx(8, abs=0.6))
