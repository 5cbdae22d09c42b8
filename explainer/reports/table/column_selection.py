"""The selection of target and input columns, and the table overview of the data screen."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from explainer.data.table import Column, Table
from explainer.dataset.features import list_input_columns
from explainer.dataset.sampling import SAMPLE_ROW_COUNT
from explainer.document import (
    Block,
    BulletList,
    Heading,
    Paragraph,
    Plot,
    Span,
    TableBlock,
    TableRow,
)
from explainer.errors import InputError
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.problem.schema import Problem
from explainer.reports.table.summary import (
    build_anomaly_blocks,
    build_column_summary_row,
    build_parsing_blocks,
    build_scatter_plot,
)
from explainer.symbolic.model.columns import ColumnResolver, find_input_columns
from explainer.symbolic.model.construction import build_model
from explainer.text_format import format_list, truncate_text

_MODEL_DESCRIPTIONS = {
    "linear": "a line",
    "logistic": "logistic regression",
    "softmax": "softmax regression",
}
_HEADERS = ("use", "column", "holds", "count", "missing", "minimum", "mean", "maximum")
_MAX_NAME_LENGTH = 20


def _is_binary(column: Column) -> bool:
    values = column.values[~np.isnan(column.values)]
    return len(values) > 2 and len(np.unique(values[:100])) <= 2 and len(np.unique(values)) == 2


def _has_several_classes(column: Column) -> bool:
    return column.kind == "category" and len(column.levels) > 2


@dataclass(frozen=True, eq=False)
class ColumnSelection:
    """The selected targets and inputs. `problem` is unchanged until the first selection."""

    problem: Problem
    table: Table
    targets: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # column names

    def with_target(self, name: str) -> ColumnSelection:
        """Return the selection with target `name`. If it was an input, the two are swapped."""
        if self.targets == (name,):
            return self
        if not _has_several_classes(self.table[name]):
            ColumnResolver(self.table.columns).require_numeric(name)
        swapped_targets = self.targets if name in self.inputs else ()
        is_binary = _is_binary(self.table[name])
        return self._apply_choice(
            name,
            [*self._get_features_without(name), *swapped_targets],
            "logistic" if is_binary else "linear",
        )

    def toggle_input(self, name: str) -> ColumnSelection:
        """Return the selection with the column `name` added to or removed from the inputs."""
        if name in self.targets:
            raise InputError(
                f"{name} is the target, so it cannot be an input. Choose another target first."
            )
        if name in self.inputs:
            return self._apply_choice(self._target, self._get_features_without(name))
        ColumnResolver(self.table.columns).parse_features([name])
        return self._apply_choice(self._target, [*self._features, name])

    def toggle_model(self) -> ColumnSelection:
        """Return the selection with the model switched between linear and logistic."""
        other_model = "logistic" if self._model == "linear" else "linear"
        return self._apply_choice(self._target, self._features, other_model)

    @cached_property
    def has_other_model(self) -> bool:
        """Whether `toggle_model` applies. Logistic regression needs a binary target."""
        if self._has_class_target:
            return self._model not in _MODEL_DESCRIPTIONS
        binary_flags = (_is_binary(self.table[name]) for name in self.targets)
        return self._model != "linear" or any(binary_flags)

    @property
    def _model(self) -> str:
        """The problem's model, or the default preset for the target."""
        return self.problem.model or ("softmax" if self._has_class_target else "linear")

    @property
    def _has_class_target(self) -> bool:
        return any(_has_several_classes(self.table[name]) for name in self.targets)

    @property
    def _target(self) -> str | None:
        return next(iter(self.targets), None)

    @property
    def _features(self) -> list[str]:
        """The selected features, including derived ones such as x²."""
        return list(self.problem.features or self.inputs if self.inputs else ())

    def _get_features_without(self, name: str) -> list[str]:
        columns = ColumnResolver(self.table.columns)
        return [
            feature
            for feature in self._features
            if name not in find_input_columns(columns.parse_features([feature]))
        ]

    def _apply_choice(
        self, target: str | None, features: list[str], model: str = ""
    ) -> ColumnSelection:
        """Return a new selection that keeps the scaling and resets per-parameter options."""
        old_problem, old_model = self.problem, self._model
        model = model or (old_model if old_model in _MODEL_DESCRIPTIONS else "linear")
        if target and _has_several_classes(self.table[target]):
            model = "softmax"
        is_same_kind = model == old_model or not (
            self._has_class_target or {model, old_model} & {"logistic", "softmax"}
        )
        column_indices = {
            column.name: column_index for column_index, column in enumerate(self.table.columns)
        }
        is_unscaled = old_problem.scale == "auto" and isinstance(old_problem.start, dict)
        problem = replace(
            old_problem,
            model=None if model == "linear" else model,
            target=target,
            features=tuple(
                sorted(
                    features, key=lambda feature: column_indices.get(feature, len(column_indices))
                )
            ),
            cost=old_problem.cost if is_same_kind else None,
            likelihood=old_problem.likelihood if is_same_kind else None,
            start=None if isinstance(old_problem.start, dict) else old_problem.start,
            scale="none" if is_unscaled else old_problem.scale,
            fixed=None,
            shapes=None,
            parameters=None,
        )
        used_columns = find_input_columns(
            ColumnResolver(self.table.columns).parse_features(features)
        )
        inputs = tuple(column.name for column in self.table.columns if column.name in used_columns)
        return ColumnSelection(problem, self.table, (target,) if target else (), inputs)

    def with_table(self, table: Table, problem: Problem) -> ColumnSelection:
        """Return the same selection for an edited `table` and `problem`."""
        return dataclasses.replace(self, table=table, problem=problem)

    @property
    def missing_choice_prompt(self) -> str:
        """A prompt for the missing target or input, or "" if the selection is complete."""
        if not self.targets:
            return "Choose the column to predict."
        return "Choose a column to predict from." if self.problem.features == () else ""

    @property
    def label(self) -> str:
        """A short label of the form "targets from inputs"."""
        inputs = (
            f"{len(self.inputs):,} columns"
            if len(self.inputs) > 2
            else format_list(self.inputs or ["nothing"])
        )
        return f"{format_list(self.targets)} from {inputs}"

    @property
    def description(self) -> str:
        """A sentence that names the targets, the inputs and the model."""
        listed_count = 3 if len(self.inputs) > 4 else len(self.inputs)
        inputs = format_list(
            self.inputs[:listed_count] or ["no column"], len(self.inputs) - listed_count
        )
        model = _MODEL_DESCRIPTIONS.get(self._model, "the problem's own model")
        return f"Predict {format_list(self.targets)} from {inputs}, with {model}."


def build_initial_selection(problem: Problem, table: Table, is_new_table: bool) -> ColumnSelection:
    """Return the selection of `problem`, or the default selection if that is invalid.

    If `is_new_table`, a binary target switches the default model to logistic regression.
    """
    default_problem = replace(
        problem, model=None, target=None, features=None, start=None, cost=None, shapes=None
    )
    for candidate in (problem, replace(default_problem, fixed=None, parameters=None)):
        with suppress(InputError):
            model = build_model(candidate, table.columns)
            selection = ColumnSelection(
                candidate,
                table,
                tuple(model.targets.values()),
                tuple(list_input_columns(model.inputs)),
            )
            is_default_model = is_new_table and candidate.model is None and candidate.cost is None
            return (
                selection.toggle_model()
                if is_default_model and _is_binary(table[selection.targets[0]])
                else selection
            )
    return ColumnSelection(replace(default_problem, features=()), table)


@dataclass(frozen=True, eq=False)
class TableOverview:
    """The parsing notes and column summaries of a table."""

    notes: list[Block]
    rows: list[TableRow]  # one summary per column

    def build_tables(
        self, selection: ColumnSelection, first_index: int, column_count: int
    ) -> list[TableBlock]:
        """Return summaries of `column_count` columns from `first_index`, widest variant first."""
        rows = []
        for column_index, row in enumerate(
            self.rows[first_index : first_index + column_count], first_index
        ):
            name = selection.table.columns[column_index].name
            role_cell = (
                Span("predict", "strong")
                if name in selection.targets
                else "input"
                if name in selection.inputs
                else Span("–", "faint")
            )
            short_name = truncate_text(name, _MAX_NAME_LENGTH)
            rows.append(((role_cell, short_name, *row.cells[1:]), column_index + 1))

        def build_table(*omitted_headers: str) -> TableBlock:
            indices = [
                index for index, header in enumerate(_HEADERS) if header not in omitted_headers
            ]
            table_rows = (
                TableRow(tuple(cells[index] for index in indices), number) for cells, number in rows
            )
            return TableBlock(tuple((_HEADERS[index],) for index in indices), tuple(table_rows))

        optional_headers = ("count", "holds", "mean", "minimum", "maximum")
        return [build_table(*optional_headers[:omitted_count]) for omitted_count in (0, 1, 2, 3, 5)]


def build_table_overview(table: Table, rewrite_note: Callable[[str], str]) -> TableOverview:
    """Return the overview of `table`. `rewrite_note` adapts notes that name an option."""

    def adapt_block(block: Block) -> Block:
        if isinstance(block, BulletList):
            return BulletList(tuple((rewrite_note(format_inline(item)),) for item in block.items))
        return Heading(block.text, 3) if isinstance(block, Heading) else block

    blocks = [*build_parsing_blocks(table)[1:], *build_anomaly_blocks(table)]
    return TableOverview(
        [*map(adapt_block, blocks)], [*map(build_column_summary_row, table.columns)]
    )


def build_selection_warnings(prepared: PreparedProblem) -> list[Block]:
    """Return the data notes that the selection causes, without those from parsing."""
    assert prepared.table is not None
    column_notes = (*column.notes for column in prepared.table.columns)
    reported_notes = {*prepared.table.notes, *column_notes, *prepared.model.notes}
    return [
        Paragraph((note,), "warning") for note in prepared.data_notes if note not in reported_notes
    ]


def build_column_plot(selection: ColumnSelection, column_index: int) -> Plot | None:
    """Return the target against the column at `column_index`, or None if it cannot be plotted.

    For the target column itself, the first input is plotted.
    """
    column, target = selection.table.columns[column_index], next(iter(selection.targets), None)
    if column.name == target and selection.inputs:
        column = selection.table[selection.inputs[0]]
    if target in (None, column.name) or column.kind in ("text", "date", "empty"):
        return None
    plot = build_scatter_plot(column, selection.table[str(target)])
    if len(selection.table) > SAMPLE_ROW_COUNT:
        return dataclasses.replace(plot, title=f"{plot.title} (a sample)")
    return plot
