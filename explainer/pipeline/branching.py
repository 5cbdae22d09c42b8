"""Branches: modified problems that continue from a step of a parent run.

A branch is a complete problem, so it can be saved and run alone. It inherits only the parameters,
as its `start`: its steps count from 0, and its optimizer state is reset.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.table import Table
from explainer.dataset.prediction_inputs import parse_prediction_inputs
from explainer.dataset.unscaling import to_original_units, to_scaled_units
from explainer.errors import InputError
from explainer.pipeline.prepare import prepare_problem
from explainer.pipeline.solve import TrainingResult
from explainer.prepared_problem import PreparedProblem
from explainer.problem.options import TABLE_KEYS, update_problem
from explainer.problem.schema import Problem
from explainer.training.optimizers import create_optimizer

Inheritance = Literal[
    "nothing",  # the branch has its own initial parameters
    "numbers",  # the parameter values are copied
    "converted",  # converted to the new scaling, which preserves the predictions
    "unconverted",  # copied despite a new scaling, which changes the predictions
]
_KEYS_KEEPING_METHOD = {
    *("rate", "decay", "beta", "multipliers", "start", "steps", "epochs", "tolerance"),
    *("title", "show", "predict"),
}


class Branch(NamedTuple):
    """The problem of a branch, and what it inherits from the parent run."""

    problem: Problem
    prepared: PreparedProblem
    initial_parameters: FloatArray
    parent_step: int
    inheritance: Inheritance = "nothing"
    new_parameter_indices: tuple[int, ...] = ()  # of the layout entries that the parent lacks


class InMemoryColumns(Mapping[str, Any]):
    """A table as a column mapping, for use as the `data` of a problem."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def __getitem__(self, name: str) -> Any:
        column = self.table[name]
        if not column.levels:
            return column.values
        return [None if np.isnan(code) else column.levels[int(code)] for code in column.values]

    def __iter__(self) -> Iterator[str]:
        return (column.name for column in self.table.columns)

    def __len__(self) -> int:
        return len(self.table.columns)

    __eq__ = object.__eq__
    __hash__ = object.__hash__


def attach_table(problem: Problem, table: Table) -> Problem:
    """Return `problem` with the edited `table` in place of its data file."""
    keys: dict[str, Any] = dict.fromkeys(TABLE_KEYS)
    keys |= {"data": InMemoryColumns(table), "missing": "none"}  # no row is dropped again
    return replace(problem, **keys)


def freeze_scaling(prepared: PreparedProblem) -> Problem:
    """Return the problem with an explicit `scale`; `auto` is off if `rate` or `start` is set."""
    return (
        replace(prepared.problem, scale=prepared.scaling.method)
        if prepared.train
        else prepared.problem
    )


def to_parameter_dict(prepared: PreparedProblem, parameters: FloatArray) -> dict[str, Any]:
    """Return the values of `parameters` by name, with nested lists for arrays."""
    return prepared.model.layout.to_dict(parameters)


def prepare_changed_problem(problem: Problem, table: Table | None) -> PreparedProblem:
    """Return the prepared `problem`, without the `predict` entries that are invalid for it."""
    prepared, valid_inputs = prepare_problem(replace(problem, predict=()), table), []
    for inputs in problem.predict:
        with suppress(InputError):
            parse_prediction_inputs(prepared, inputs)
            valid_inputs.append(inputs)
    return dataclasses.replace(prepared, problem=replace(problem, predict=tuple(valid_inputs)))


def create_branch(
    result: TrainingResult,
    changes: Mapping[str, Any],
    step: int = 0,
    edited_table: Table | None = None,
) -> Branch:
    """Return the branch of `result` with `changes`, from `step` unless they set `start`."""
    parent = result.prepared
    problem = freeze_scaling(parent)
    # The settings that were found for the parent suit only its objective, and not another method.
    if edited_table is not None or not changes.keys() <= _KEYS_KEEPING_METHOD:
        problem = update_problem(problem, dict.fromkeys(result.method_changes))
    problem = update_problem(problem, changes)
    if edited_table is not None:
        problem = attach_table(problem, edited_table)
    should_inherit = "start" not in changes and (step > 0 or isinstance(problem.start, dict))
    if should_inherit:
        problem = replace(problem, start=None)
    create_optimizer(problem)  # rejects an invalid optimizer before the run
    table = parent.table if edited_table is None else edited_table
    prepare = prepare_problem if "predict" in changes else prepare_changed_problem
    prepared = None
    if not isinstance(problem.start, dict) and "shapes" not in changes and parent.shape_changes:
        with suppress(InputError):  # a changed model may not fit the shapes of the parent's `start`
            prepared = prepare(update_problem(problem, parent.shape_changes), table)
    prepared = prepared or prepare(problem, table)
    shapes, problem = problem.shapes, freeze_scaling(prepared)
    if not should_inherit or not (parent_indices := _match_parameters(parent, prepared)):
        return Branch(problem, prepared, prepared.initial_parameters, 0)
    initial_parameters, inheritance = _transfer_parameters(
        parent, prepared, result.run.get_record(step).parameters, parent_indices
    )
    new_parameter_indices = tuple(
        index for index in range(len(initial_parameters)) if index not in parent_indices
    )
    return Branch(
        update_problem(
            replace(problem, shapes=shapes),
            {"start": to_parameter_dict(prepared, initial_parameters)},
        ),
        prepared,
        initial_parameters,
        step,
        inheritance,
        new_parameter_indices,
    )


def has_same_start(left: PreparedProblem, right: PreparedProblem) -> bool:
    """Return whether `left` and `right` have equal initial parameters in original units."""
    if left.model.parameters != right.model.parameters:
        return False
    left_parameters, right_parameters = (
        to_original_units(prepared, prepared.initial_parameters) for prepared in (left, right)
    )
    if left_parameters is None or right_parameters is None:
        left_parameters, right_parameters = left.initial_parameters, right.initial_parameters
    return bool(np.allclose(left_parameters, right_parameters, rtol=1e-9, atol=0))


def _list_parameter_keys(prepared: PreparedProblem) -> list[str]:
    """Return a key per parameter; a preset's weight is keyed by its feature, not its index."""
    model = prepared.model
    keys_by_name = {
        f"theta{j}": f"× {feature.label}" for j, feature in enumerate(model.inputs.values(), 1)
    }
    return [keys_by_name.get(variable.name) or variable.name for variable in model.parameters]


def _match_parameters(parent: PreparedProblem, prepared: PreparedProblem) -> dict[int, int]:
    """Return the parent index by branch index, for each entry that both models have.

    An array is inherited whole, if its shape is unchanged.
    """
    if list(parent.model.targets.values()) != list(prepared.model.targets.values()):
        return {}
    if parent.model.preset and prepared.model.preset:
        parent_keys, branch_keys = _list_parameter_keys(parent), _list_parameter_keys(prepared)
    else:
        parent_keys, branch_keys = (
            [variable.name for variable in candidate.model.parameters]
            for candidate in (parent, prepared)
        )
    parent_layout, layout = parent.model.layout, prepared.model.layout
    parent_parameters = dict(zip(parent_keys, parent.model.parameters, strict=True))
    parent_indices: dict[int, int] = {}
    for key, parameter in zip(branch_keys, prepared.model.parameters, strict=True):
        if (source := parent_parameters.get(key)) is not None and source.shape == parameter.shape:
            parent_indices |= zip(
                range(layout.size)[layout.slices[parameter]],
                range(parent_layout.size)[parent_layout.slices[source]],
                strict=True,
            )
    return parent_indices


def _transfer_parameters(
    parent: PreparedProblem,
    prepared: PreparedProblem,
    parameters: FloatArray,
    parent_indices: dict[int, int],
) -> tuple[FloatArray, Inheritance]:
    def merge_parameters(parent_values: FloatArray, default_values: FloatArray) -> FloatArray:
        values = default_values.copy()
        values[list(parent_indices)] = parent_values[list(parent_indices.values())]
        return values

    parent_scaling, branch_scaling = parent.scaling, prepared.scaling
    shared_inputs = {x.name for x in parent.model.inputs} & {x.name for x in prepared.model.inputs}
    if all(
        parent_scaling.get_scaler(name) == branch_scaling.get_scaler(name) for name in shared_inputs
    ):
        return merge_parameters(parameters, prepared.initial_parameters), "numbers"
    parent_values = to_original_units(parent, parameters)
    default_values = to_original_units(prepared, prepared.initial_parameters)
    initial_parameters = (
        None
        if parent_values is None or default_values is None
        else to_scaled_units(prepared, merge_parameters(parent_values, default_values))
    )
    return (
        (merge_parameters(parameters, prepared.initial_parameters), "unconverted")
        if initial_parameters is None
        else (initial_parameters, "converted")
    )
