"""Labels of branches and descriptions of their initial state."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.cell_editing import format_cell
from explainer.data.table import Table
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Plot,
    Role,
    Text,
    format_text,
    join_texts,
)
from explainer.pipeline.branching import Branch
from explainer.prepared_problem import PreparedProblem
from explainer.printing.number_format import format_number, make_number
from explainer.problem.options import format_option_value
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.figures import build_guess_plot
from explainer.reports.step.equation_formatter import select_first_and_last
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.shapes import format_shape
from explainer.text_format import format_truncated_list
from explainer.training.optimizers import create_optimizer

_MAX_VALUE_LENGTH = 24
_MAX_LISTED_ENTRIES = 12
# Their values identify them: "adam" needs no "optimizer" prefix.
_UNLABELLED_KEYS = ("model", "optimizer", "cost")


def find_changed_cells(old_table: Table, new_table: Table) -> list[tuple[str, int]]:
    """Return the column name and row index of each edited cell; the name is "" for an added row."""
    edited_cells = [
        (new_column.name, row_index)
        for old_column, new_column in zip(old_table.columns, new_table.columns, strict=True)
        if new_column is not old_column
        for row_index in np.flatnonzero(
            ~np.isclose(
                old_column.values, new_column.values[: len(old_table)], 0, 0, equal_nan=True
            )
        ).tolist()
    ]
    return edited_cells + [("", row_index) for row_index in range(len(old_table), len(new_table))]


def _format_cell_location(column_name: str, row_index: int) -> str:
    return (
        f"{column_name} in row {row_index + 1:,}" if column_name else f"row {row_index + 1:,} added"
    )


def _format_cell_changes(old_table: Table, new_table: Table) -> list[str]:
    changes = []
    for column_name, row_index in find_changed_cells(old_table, new_table):
        location = _format_cell_location(column_name, row_index)
        if column_name:
            old_text = format_cell(old_table[column_name], row_index) or "empty"
            new_text = format_cell(new_table[column_name], row_index) or "empty"
            changes.append(f"{location}: {old_text} → {new_text}")
        else:
            changes.append(location)
    return changes


def format_branch_label(changes: Mapping[str, Any], cells: Sequence[tuple[str, int]] = ()) -> str:
    """Return a short label for legends and tables, from option `changes` and edited `cells`."""
    labels = [_format_option_change(key, value) for key, value in changes.items()]
    if len(cells) == 1:
        labels.append(_format_cell_location(*cells[0]))
    elif cells:
        labels.append(f"{len(cells):,} edits to the table")
    return ", ".join(labels) or "carried on"


def _format_option_change(key: str, value: Any) -> str:
    if value is None or value is False:
        return f"no {key}"
    text = "" if value is True else " ".join(format_option_value(value).split())
    if len(text) > _MAX_VALUE_LENGTH:
        return f"new {key}"
    return text if key in _UNLABELLED_KEYS else f"{key} {text}".strip()


def _format_value(value: float | FloatArray) -> Text:
    """Return a number, an array as the nested list that `start` takes, or a large array's shape."""
    if not isinstance(value, np.ndarray):
        return (make_number(value, role=Role.PARAMETER),)
    if value.size > _MAX_LISTED_ENTRIES:
        return (f"[{format_shape(value.shape)} numbers]",)
    return ("[", *join_texts(map(_format_value, value), ", "), "]")


def format_parameter_values(prepared: PreparedProblem, parameters: FloatArray) -> Text:
    """Return `parameters` as "name = value" items, eliding the middle of a long list."""
    values = prepared.model.layout.unflatten(parameters)
    variables = select_first_and_last(list(values), 4)
    items = [
        format_text("{symbol} = {value}", symbol=variable, value=_format_value(values[variable]))
        for variable in variables
    ]
    if len(variables) < len(values):
        items.insert(-1, ("…",))
    return join_texts(items, ", ")


def build_fork_blocks(parent: PreparedProblem, branch: Branch) -> list[Block]:
    """Return a paragraph on the initial parameters, optimizer state and steps of `branch`."""
    cost = branch.prepared.objective.compute_cost(branch.initial_parameters)
    cost_text = make_number(cost, role=Role.COST) if math.isfinite(cost) else format_number(cost)
    if branch.inheritance == "nothing":
        template = "Step 0 of the new run is its start: {parameters}, where {cost}."
    else:
        template = "Step 0 of the new run is step {step} of this run: {parameters}, where {cost}."
    cost_template = "{symbol} = {value}" if math.isfinite(cost) else "{symbol} is {value}"
    introduction = format_text(
        template,
        step=f"{branch.parent_step:,}",
        parameters=format_parameter_values(branch.prepared, branch.initial_parameters),
        cost=format_text(cost_template, symbol=COST, value=cost_text),
    )
    sentences = [*_describe_inherited_parameters(branch), *_describe_training_reset(branch)]
    if (
        parent.table
        and branch.prepared.table
        and (cell_changes := _format_cell_changes(parent.table, branch.prepared.table))
    ):
        sentences.append(f"Edited: {format_truncated_list(cell_changes, 3)}.")
    return [Paragraph(join_texts([introduction, " ".join(sentences)]))]


def build_fork_plot(branch: Branch) -> Plot:
    """Return the plot of the fit at the initial parameters of `branch`."""
    return build_guess_plot(branch.prepared, [branch.initial_parameters], labels=["at its step 0"])


def build_formula_blocks(model: Model) -> list[Block]:
    """Return the parsed definitions and cost of `model` as equations."""
    formulas = [*model.definitions.items(), (COST, model.cost)]
    return [
        Equations(
            tuple(
                EquationLine(variable, (elide_long_sums(formula),))
                for variable, formula in formulas
            )
        )
    ]


def _describe_inherited_parameters(branch: Branch) -> list[str]:
    sentences = []
    if branch.inheritance == "converted":
        sentences.append("They are converted to the new scaling, so that they predict the same.")
    elif branch.inheritance == "unconverted":
        sentences.append("They cannot be converted to the new scaling, so the predictions jump.")
    elif branch.prepared.scaling.scalers:
        sentences.append(f"They are for inputs scaled by {branch.prepared.scaling.method}.")
    new_indices, slices = set(branch.new_parameter_indices), branch.prepared.model.layout.slices
    if names := [parameter.name for parameter, span in slices.items() if span.start in new_indices]:
        template = "{names} is new." if len(names) == 1 else "{names} are new."
        sentences.append(template.format(names=format_truncated_list(names, 4)))
    return sentences


def _describe_training_reset(branch: Branch) -> list[str]:
    if not branch.parent_step:
        return []
    problem, sentences = branch.problem, []
    if state_names := [variable.name for variable in create_optimizer(problem).state]:
        sentences.append(f"The optimizer's memory ({', '.join(state_names)}) begins at 0.")
    if problem.decay:
        sentences.append("The rate's decay begins again.")
    if problem.batch:
        sentences.append("A new epoch begins.")
    if problem.steps is not None:
        sentences.append(f"It takes {problem.steps:,} of its own steps.")
    return sentences
