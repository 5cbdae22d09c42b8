"""Table loading in a worker thread, with a progress bar."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from explainer.errors import InputError
from explainer.problem.options import strip_option_dashes
from explainer.problem.schema import Problem
from explainer.tui.widgets.loading_indicator import LoadingView
from explainer.tui.widgets.read_options_dialog import reword_note
from explainer.tui.workers import run_in_background
lazy from explainer.data.loader import load_table
lazy from explainer.data.sheet_names import read_sheet_names
lazy from explainer.reports.table.column_selection import (
    build_initial_selection,
    build_table_overview,
)

if TYPE_CHECKING:  # a lazy import in a field annotation would load eagerly
    from explainer.data.table import Table
    from explainer.reports.table.column_selection import ColumnSelection, TableOverview


class LoadedTable(NamedTuple):
    """A table's initial column selection, its overview and its workbook's sheet names."""

    column_selection: ColumnSelection
    overview: TableOverview
    sheet_names: list[str]


class TableLoader(LoadingView):
    """A progress indicator that loads a table. It is visible only while loading."""

    _generation = 0  # incremented to cancel the load in progress

    def load(
        self,
        problem: Problem,
        table: Table | None,
        on_success: Callable[[LoadedTable], object],
        on_error: Callable[[InputError], object],
        can_reload: bool,
    ) -> None:
        """Load the table of `problem`, unless `table` is given, and cancel any earlier load.

        The result is passed to `on_success`, or an InputError to `on_error`.
        """
        generation = self._generation = self._generation + 1
        self.start_stage("Reading the data")

        def report_progress(completed: int, total: int) -> None:
            if generation != self._generation:
                raise InputError("Loading the table was cancelled.")
            self.report_progress(completed, total)

        def read_table() -> LoadedTable:
            loaded_table = load_table(problem, report_progress) if table is None else table
            if loaded_table is None:
                raise InputError("This problem is a plain function, so it has no table.")
            self.start_stage("Summing up the columns")
            is_workbook = (
                can_reload
                and isinstance(problem.data, str)
                and "workbook" in loaded_table.format_description
            )
            sheets = read_sheet_names(problem.data) if is_workbook else []
            return LoadedTable(
                build_initial_selection(problem, loaded_table, table is None),
                build_table_overview(
                    loaded_table, reword_note if can_reload else strip_option_dashes
                ),
                sheets,
            )

        run_in_background(
            self, read_table, on_success, on_error, group="load", blocks_input=True, status=""
        )

    def on_unmount(self) -> None:
        self._generation += 1
