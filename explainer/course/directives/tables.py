"""Builders of the tables and file listings that a `Show:` directive can name."""

from collections.abc import Iterable
from pathlib import Path

from explainer.course.directives.resolved_show import ResolvedShow
from explainer.course.value_resolution import find_column
from explainer.document import (
    Block,
    CodeBlock,
    Role,
    TableBlock,
    TableRow,
)
from explainer.errors import InputError
from explainer.files import decode_text
from explainer.reports.formatting import build_preview_rows, format_cell
from explainer.reports.step.equation_formatter import select_first_and_last
from explainer.symbolic.model.definition import COST

_MAX_FILE_LINES, _MAX_COLUMNS = 14, 8


def build_data_table(show: ResolvedShow) -> Iterable[Block]:
    """Yield a preview of the columns that `show.arguments` name, or of the whole table."""
    prepared = show.main_result.prepared
    assert prepared.table is not None
    requested_columns = [find_column(prepared.table, name) for name in show.arguments]
    all_columns = prepared.table.columns
    columns = requested_columns or (
        all_columns if len(all_columns) <= _MAX_COLUMNS else (*all_columns[:4], all_columns[-1])
    )

    def build_row(row_index: int) -> TableRow:
        cells = (
            column.levels[int(column.values[row_index])]
            if column.levels and column.values[row_index] >= 0
            else format_cell(
                column.values[row_index], show.style, _get_column_role(show, column.name)
            )
            for column in columns
        )
        return TableRow((str(row_index + 1), *cells), row_index + 1)

    rows = build_preview_rows(len(prepared.table), show.style, build_row)
    yield TableBlock((("row",), *((column.name,) for column in columns)), rows)


def _get_column_role(show: ResolvedShow, column: str) -> Role:
    return Role.TARGET if column in show.main_result.prepared.model.targets.values() else Role.INPUT


def build_file_listing(show: ResolvedShow) -> Iterable[Block]:
    """Yield the first lines of the data file, unparsed."""
    problem = show.main_result.prepared.problem
    if problem.table is None and not str(problem.data).lower().endswith((".csv", ".tsv", ".txt")):
        raise InputError("Show: file needs a .csv, .tsv or .txt file. Use: Show: table")
    text = problem.table or decode_text(Path(problem.data).read_bytes())
    yield CodeBlock("\n".join(text.strip().splitlines()[:_MAX_FILE_LINES]))


def build_step_table(show: ResolvedShow) -> Iterable[Block]:
    """Yield a table of the steps up to `show.step`, or of steps 0 to 4 if that is 0."""
    run, parameters = show.main_result.run, show.main_result.prepared.model.layout.entries
    displayed_parameters = select_first_and_last(list(parameters), 5)
    last_step = show.step or min(run.last_step, 4)

    def build_row(step: int) -> TableRow:
        record = run.get_record(step)
        values = (
            format_cell(record.parameters[parameters.index(parameter)], show.style, parameter.role)
            for parameter in displayed_parameters
        )
        return TableRow((f"{step:,}", *values, format_cell(record.cost, show.style, COST.role)))

    steps = (
        range(last_step + 1)
        if last_step < 8
        else (0, 1, 2, None, last_step - 2, last_step - 1, last_step)
    )
    rows = tuple(None if step is None else build_row(step) for step in steps)
    yield TableBlock(
        (("step",), *((parameter,) for parameter in displayed_parameters), (COST,)), rows
    )
