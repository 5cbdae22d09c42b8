"""The data screen: load notes, column summaries, and selection of the target and features."""

from collections.abc import Callable
from copy import replace
from itertools import pairwise
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import MouseScrollDown, MouseScrollUp, Resize
from textual.geometry import clamp
from textual.widgets import Static

from explainer.document import Plot
from explainer.errors import InputError
from explainer.problem.options import TABLE_KEYS, strip_option_dashes, update_problem
from explainer.problem.schema import Problem
from explainer.reports.sections import DATA_SECTIONS
from explainer.tui.coalescing_worker import CoalescingWorker
from explainer.tui.screens.data.loader import LoadedTable, TableLoader
from explainer.tui.walkthrough.session import BranchRequest
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import (
    UNSAVED_CELLS_MESSAGE,
    UNSAVED_TABLE_MESSAGE,
    FullScreen,
)
from explainer.tui.widgets.plot_view import PlotView
from explainer.tui.widgets.read_options_dialog import (
    Changes,
    is_ambiguous,
    open_read_options_dialog,
)
from explainer.tui.widgets.responsive_table import build_responsive_renderer, select_row
from explainer.tui.workers import run_in_background
lazy from explainer.api.renderable import Renderable
lazy from explainer.data.table import Table
lazy from explainer.pipeline.branching import attach_table, prepare_changed_problem
lazy from explainer.prepared_problem import PreparedProblem
lazy from explainer.reports.table.column_selection import (
    ColumnSelection,
    TableOverview,
    build_column_plot,
    build_selection_warnings,
    build_table_overview,
)
lazy from explainer.reports.table.summary import build_data_document
lazy from explainer.tui.screens.edit.cell_editor import CellEditorScreen

_COLUMN_KEY_HINTS = "↑↓ choose a column · p predict it · space use it as an input"
_ACTIONS_REQUIRING_TABLE = (
    "submit",
    "toggle_input",
    "target",
    "cells",
    "move",
    "scroll",
    "enlarge",
)


class DataScreen(FullScreen[BranchRequest | None]):
    """Loads the table of `problem`, unless `table` is given, and dismisses with a request.

    The result is None if `table` was given and neither it nor `problem` was changed.
    """

    ABOUT = (
        "Check that the table was read as you meant, and choose the column to predict and the "
        "inputs to predict it from. The plot shows the chosen column against what is predicted."
    )
    CSS_PATH = "screen.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "go on", tooltip="Walk through the fit of these columns"),
        Binding(
            "space", "toggle_input", "input", False, tooltip="Use the column as an input, or stop"
        ),
        Binding("p", "target", "predict", False, tooltip="Make this the column to predict"),
        Binding("m", "model", "model", tooltip="Switch between a line and a classifier"),
        Binding("r", "reread", "reread", tooltip="Read it another way: sheet, decimal mark, names"),
        Binding("c", "cells", "cells", tooltip="See the rows, change a cell or add a row"),
        Binding("z", "enlarge", "enlarge", tooltip="Enlarge the plot, then the notes"),
        Binding("down", "move(1)", "next", False, tooltip="Choose the next column"),
        Binding("up", "move(-1)", "before", False, tooltip="Choose the column before"),
        Binding("home", "move(-9999)", show=False),
        Binding("end", "move(9999)", show=False),
        Binding("pagedown", "scroll(1)", "more", False, tooltip="Scroll the notes"),
        Binding("pageup", "scroll(-1)", show=False),
    ]

    def __init__(self, problem: Problem, table: Table | None = None) -> None:
        super().__init__()
        self._initial_problem, self._initial_table = problem, table
        self._source_problem = problem  # keeps the read options after a cell is edited
        self._loaded: LoadedTable | None = None
        self._column_selection: ColumnSelection | None = None
        self._load_error: InputError | None = None
        self._sheet_names: list[str] = []
        self._column_index = self._top_index = 0
        self._plot_worker: CoalescingWorker[Plot | None] = CoalescingWorker(self, self._show_plot)
        self._validation_worker: CoalescingWorker[PreparedProblem] = CoalescingWorker(
            self, self._handle_validation, "Checking the columns"
        )
        self._is_submit_pending = self._has_edited_cells = False
        self._title_bar, self._loader = TitleBar("Your data"), TableLoader()
        self._status = Static(id="status", markup=False)
        self._columns_view = DocumentView(clickable_kinds=("row",), id="columns", classes="pane")
        self._notes_view = DocumentView(id="notes", classes="pane")
        self._plot_view = PlotView(has_title=False, classes="pane")

    def compose(self) -> ComposeResult:
        self._notes_view.border_title = "How it was read"
        self._columns_view.border_subtitle = self.app.sanitize_text(_COLUMN_KEY_HINTS)
        yield self._title_bar
        yield self._loader
        yield Static(id="error", classes="pane", markup=False)
        with Vertical(id="table"):
            yield self._status
            yield self._columns_view
            with Horizontal():
                yield self._notes_view
                yield self._plot_view
        yield KeyHints()

    def on_mount(self) -> None:
        self._load(self._initial_table)

    @property
    def _can_reload(self) -> bool:
        """Whether read options may change. They could expose more of a file to a remote client."""
        source = self._source_problem
        is_file_backed = isinstance(source.data, str) and source.data != "-"
        return source.table is not None or (is_file_backed and not self.app.settings.is_remote)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "reread":
            return self._can_reload
        if action == "model":
            return self._column_selection is not None and self._column_selection.has_other_model
        return (
            self._column_selection is not None
            if action in _ACTIONS_REQUIRING_TABLE
            else super().check_action(action, parameters)
        )

    def _load(self, table: Table | None) -> None:
        self._column_selection = self._load_error = None
        self._has_edited_cells = False
        self.set_classes("-reading")
        self.refresh_bindings()
        self._loader.load(
            self._source_problem, table, self._show_table, self._show_load_error, self._can_reload
        )

    def _show_load_error(self, error: InputError) -> None:
        self._load_error = error
        advice = "Press r to read it another way, or esc to return." if self._can_reload else ""
        self.set_classes("-failed")
        pane = self.query_one("#error", Static)
        pane.border_title = "It could not be read"
        pane.update(self.app.sanitize_text(f"{strip_option_dashes(str(error))}\n\n{advice}"))
        if is_ambiguous(error) and self._can_reload and self.is_active:
            self.action_reread()

    def _show_table(self, loaded: LoadedTable) -> None:
        self._loaded, self._sheet_names = loaded, loaded.sheet_names
        table = loaded.column_selection.table
        names = [column.name for column in table.columns]
        self._column_index = (
            names.index(targets[0]) if (targets := loaded.column_selection.targets) else 0
        )
        self.set_classes("-read")
        self._title_bar.show(f"Your data: {table.source}", f"{len(table):,} rows")
        self._notes_view.show(loaded.overview.notes)
        self._set_selection(loaded.column_selection)

    def action_reread(self) -> None:
        def reload_table(changes: Changes) -> None:
            read_options = {key: getattr(self._source_problem, key) for key in TABLE_KEYS}
            problem = (
                self._column_selection.problem
                if self._column_selection and not self._column_selection.missing_choice_prompt
                else self._source_problem
            )
            self._source_problem = update_problem(replace(problem, **read_options), changes)
            self._load(None)

        self.confirm_discard(
            "Read the table again?",
            lambda: open_read_options_dialog(
                self.app, self._source_problem, self._sheet_names, self._load_error, reload_table
            ),
        )

    def _set_selection(self, selection: ColumnSelection) -> None:
        self._column_selection, self._is_submit_pending = selection, False
        self._set_status(
            selection.missing_choice_prompt or selection.description,
            is_error=bool(selection.missing_choice_prompt),
        )
        self.action_move(0)
        self._validate_selection(selection)
        self.refresh_bindings()

    def _set_status(self, text: str, is_error: bool) -> None:
        self._status.set_class(is_error, "error-text").update(
            self.app.sanitize_text(strip_option_dashes(text))
        )

    def _validate_selection(self, selection: ColumnSelection) -> None:
        if not selection.missing_choice_prompt:
            self._validation_worker.submit(
                lambda: prepare_changed_problem(selection.problem, selection.table)
            )

    def _handle_validation(self, result: PreparedProblem | InputError) -> None:
        if (
            self._validation_worker.is_busy
            or (selection := self._column_selection) is None
            or selection.missing_choice_prompt
        ):
            return
        if isinstance(result, InputError):
            self._set_status(str(result), is_error=True)
        elif self._is_submit_pending:
            is_unchanged = (
                selection.problem is self._initial_problem
                and selection.table is self._initial_table
            )
            label = "edited: " * self._has_edited_cells + selection.label
            self.dismiss(
                None if is_unchanged else BranchRequest(result.problem, selection.table, label)
            )
        elif self._loaded:
            self._notes_view.show(
                [*self._loaded.overview.notes, *build_selection_warnings(result)],
                keep_position=True,
            )
            self._notes_view.call_with_buffer(self._update_scroll_hint)
        self._is_submit_pending = False

    def _update_scroll_hint(self, _: object) -> None:
        self._notes_view.border_subtitle = (
            "PgDn for more" if self._notes_view.remaining_line_count else ""
        )

    def should_defer_key(self, key: str) -> bool:
        return (
            self._is_submit_pending and self._validation_worker.is_busy
        ) or super().should_defer_key(key)

    def get_unsaved_changes_message(self) -> str:
        return UNSAVED_CELLS_MESSAGE * self._has_edited_cells

    def get_quit_warning(self) -> str:
        is_pasted = self._source_problem.table is not None and self._initial_table is None
        return UNSAVED_TABLE_MESSAGE if is_pasted else self.get_unsaved_changes_message()

    def action_submit(self) -> None:
        if self._column_selection:
            self._is_submit_pending = True
            self._validate_selection(self._column_selection)

    def on_resize(self, event: Resize) -> None:
        self.action_move(0)

    def action_move(self, delta: int) -> None:
        if (selection := self._column_selection) is None or self._loaded is None:
            return
        column_count = len(selection.table.columns)
        visible_count = min(column_count, max(self.size.height // 3 - 3, 2))
        index = self._column_index = clamp(self._column_index + delta, 0, column_count - 1)
        self._top_index = clamp(
            clamp(self._top_index, index - visible_count + 1, index),
            0,
            column_count - visible_count,
        )
        self._columns_view.styles.height = visible_count + 4
        is_scrollable = column_count > visible_count
        self._columns_view.border_title = (
            f"Columns ({index + 1:,} of {column_count:,})" if is_scrollable else "Columns"
        )
        self._columns_view.set_renderer(
            build_responsive_renderer(
                self._loaded.overview.build_tables(selection, self._top_index, visible_count)
            )
        )
        select_row(self._columns_view, index + 1)
        self._plot_worker.submit(lambda: build_column_plot(selection, index))

    def _show_plot(self, result: Plot | InputError | None) -> None:
        plot = result if isinstance(result, Plot) else None
        self._plot_view.border_title = Content(
            self.app.sanitize_text(plot.title if plot else "Nothing to plot")
        )
        self._plot_view.show(plot)

    def _update_selection(self, change: Callable[[ColumnSelection, str], ColumnSelection]) -> None:
        if selection := self._column_selection:
            try:
                self._set_selection(
                    change(selection, selection.table.columns[self._column_index].name)
                )
            except InputError as error:
                self.notify(strip_option_dashes(str(error)), severity="warning")

    def action_toggle_input(self) -> None:
        self._update_selection(lambda selection, name: selection.toggle_input(name))

    def action_target(self) -> None:
        self._update_selection(lambda selection, name: selection.with_target(name))

    def action_model(self) -> None:
        self._update_selection(lambda selection, _: selection.toggle_model())

    def action_enlarge(self) -> None:
        views = ("-read", "-plot", "-notes", "-read")
        self.set_classes(
            next(successor for current, successor in pairwise(views) if self.has_class(current))
        )

    def action_scroll(self, page_count: int) -> None:
        self._notes_view.scroll_pages(page_count)

    def action_cells(self) -> None:
        if (selection := self._column_selection) is None:
            return

        def apply_edits(table: Table | None) -> None:
            if table is not None and table is not selection.table:
                edited_selection = selection.with_table(
                    table, attach_table(selection.problem, table)
                )
                self._has_edited_cells = True
                self._set_selection(edited_selection)
                run_in_background(
                    self,
                    lambda: (table, build_table_overview(table, strip_option_dashes)),
                    self._show_overview,
                    group="overview",
                )

        self.app.push_screen(
            CellEditorScreen(selection.table, selection.table, 0, self._column_index), apply_edits
        )

    def _show_overview(self, result: tuple[Table, TableOverview]) -> None:
        table, overview = result
        if self._column_selection and self._column_selection.table is table:
            self._show_table(LoadedTable(self._column_selection, overview, self._sheet_names))

    def on_document_view_picked(self, event: DocumentView.Picked) -> None:
        if event.region.key == self._column_index + 1:
            self.action_toggle_input()
        elif isinstance(event.region.key, int):
            self.action_move(event.region.key - 1 - self._column_index)

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        self.action_move(int(event.widget is self._columns_view))

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self.action_move(-int(event.widget is self._columns_view))

    def build_printout(self) -> Renderable | None:
        if (selection := self._column_selection) is None:
            return None
        return Renderable(
            lambda style: build_data_document(selection.table, selection.problem, "FILE", style),
            section_names=DATA_SECTIONS,
        )
