"""The branch comparison screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content

from explainer.api.renderable import Renderable
from explainer.document import Block, Plot, TableBlock
from explainer.reports.comparison.runs import (
    RunEntry,
    build_branch_details,
    build_branch_plots,
    build_branch_tables,
    build_branches_document,
)
from explainer.tui.screens.edit.save import save_branch
from explainer.tui.walkthrough.session import Branch, Session
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.dialogs import ConfirmDialog
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.plot_view import PlotView
from explainer.tui.widgets.responsive_table import build_responsive_renderer, select_row
from explainer.tui.workers import run_in_background

Comparison = tuple[list[TableBlock], list[list[Block]], tuple[Plot, Plot]]


class BranchesScreen(FullScreen[None]):
    """Compares the branches of `session`, and activates, removes or saves one."""

    ABOUT = (
        "Every run so far, side by side. Each counts its own steps from 0. "
        "Costs can be compared only between runs that have the same cost and the same rows."
    )
    DEFAULT_CSS = """
    BranchesScreen #runs { height: auto; max-height: 50%; }
    BranchesScreen #below { layout: horizontal; height: 1fr; }
    BranchesScreen #details { width: 36; }
    BranchesScreen.-narrow #fits { display: none; }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "walk through it", tooltip="Make this the run on screen"),
        Binding("d,delete", "drop", "drop", tooltip="Drop this run"),
        Binding("s", "save", "save", tooltip="Save this run as a problem file"),
        Binding("down", "move(1)", "run", key_display="↑↓", tooltip="Choose a run"),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "scroll(1)", "more", False, tooltip="Scroll the details of the run"),
        Binding("pageup", "scroll(-1)", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._branch_index = session, session.active_index
        self._details: list[list[Block]] = []
        self._runs_view = DocumentView(clickable_kinds=("row",), id="runs", classes="pane")
        self._details_view = DocumentView(id="details", classes="pane")
        self._plot_views = [
            PlotView(has_title=False, id=id, classes="pane") for id in ("costs", "fits")
        ]

    def compose(self) -> ComposeResult:
        self._runs_view.border_title = "Runs"
        yield TitleBar("Runs side by side", self._session.problem.title or "")
        yield self._runs_view
        with Container(id="below"):
            yield self._details_view
            yield from self._plot_views
        yield KeyHints()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "save":
            return not self.app.settings.is_remote
        return super().check_action(action, parameters)

    def on_mount(self) -> None:
        self._request_comparison()

    def _build_entries(self) -> list[RunEntry]:
        return [build_comparison_entry(self._session, branch) for branch in self._session.branches]

    def _request_comparison(self) -> None:
        entries, style = self._build_entries(), self.app.settings.style

        def build_comparison() -> Comparison:
            details = [*map(build_branch_details, entries)]
            return build_branch_tables(entries, style), details, build_branch_plots(entries)

        self._details = []
        run_in_background(
            self,
            build_comparison,
            lambda comparison: self._show_comparison(*comparison),
            group="compare",
            status="Comparing",
        )

    def _show_comparison(
        self, tables: list[TableBlock], details: list[list[Block]], plots: tuple[Plot, Plot]
    ) -> None:
        self._details = details
        self._runs_view.set_renderer(build_responsive_renderer(tables))
        for view, plot in zip(self._plot_views, plots, strict=True):
            view.border_title = Content(self.app.sanitize_text(plot.title))
            view.show(plot)
        self.action_move(0)

    def action_move(self, delta: int) -> None:
        self._branch_index = (self._branch_index + delta) % len(self._session.branches)
        if self._details:
            self._details_view.border_title = f"Run {self._branch_index + 1}"
            self._details_view.show(self._details[self._branch_index])
            select_row(self._runs_view, self._branch_index + 1)

    def action_scroll(self, page_count: int) -> None:
        self._details_view.scroll_pages(page_count)

    def on_document_view_picked(self, event: DocumentView.Picked) -> None:
        if event.region.key == self._branch_index + 1:
            self.action_choose()
        elif isinstance(event.region.key, int):
            self.action_move(event.region.key - 1 - self._branch_index)

    def action_choose(self) -> None:
        self._session.activate(self._branch_index)
        self.dismiss()

    def action_drop(self) -> None:
        branches = self._session.branches
        if len(branches) == 1:
            self.notify("This is the only run, so it stays.")
            return
        branch = branches[self._branch_index]

        def remove_branch(is_confirmed: bool | None) -> None:
            if is_confirmed and branch in branches:
                self._session.remove(branches.index(branch))
                self._branch_index = min(self._branch_index, len(branches) - 1)
                self._request_comparison()

        self.app.push_screen(
            ConfirmDialog("Drop the run?", f"Run {self._branch_index + 1}: {branch.label}"),
            remove_branch,
        )

    def action_save(self) -> None:
        save_branch(self.app, self._session, self._session.branches[self._branch_index])

    def build_printout(self) -> Renderable:
        entries = self._build_entries()
        return Renderable(lambda style: build_branches_document(entries, style))


def build_comparison_entry(session: Session, branch: Branch) -> RunEntry:
    """Return the comparison entry of `branch`, with its parent's 1-based run number."""
    parent = branch.parent
    parent_number = session.branches.index(parent) + 1 if parent in session.branches else None
    return RunEntry(branch.label, branch.result, parent_number, branch.origin_step, branch.offset)
