"""Builds the model, datasets, scaling and initial parameters of a problem."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sympy import Expr

from explainer.client_limits import check_client_limit
from explainer.data.loader import load_table
from explainer.data.table import Table
from explainer.dataset.features import Dataset, build_dataset, build_scaled_dataset, find_predictors
from explainer.dataset.labels import BinaryClasses, encode_labels
from explainer.dataset.prediction_inputs import parse_prediction_inputs
from explainer.dataset.scaling import Scaling
from explainer.dataset.scaling_selection import choose_scaling
from explainer.errors import InputError
from explainer.numeric.compiler.design_matrix import select_access_pattern
from explainer.numeric.objective import Objective
from explainer.pipeline.initialization import initialize_parameters
from explainer.prepared_problem import PreparedProblem
from explainer.problem.schema import Problem
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.expressions import Variable, depends_on_row, iter_nodes_of_type
from explainer.symbolic.model.array_limits import count_total_entries
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import bind_mean_values
from explainer.symbolic.str_printer import to_source
from explainer.text_format import format_truncated_list
lazy from explainer.dataset.split import build_test_mask


class _PreparedData(NamedTuple):
    train: Dataset | None
    test: Dataset | None
    scaling: Scaling
    classes: dict[Variable, BinaryClasses]
    notes: list[str]


def prepare_problem(
    problem: Problem,
    table: Table | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> PreparedProblem:
    """Return `problem` with its model, datasets, scaling and initial parameters resolved.

    The data is loaded unless `table` is given, and `progress(done, total)` reports the loading.
    """
    if table is None:
        table = load_table(problem, progress)
    if table is None and problem.objective is None:
        raise InputError(
            "There are no rows to learn from. Name a data file or an example, such as houses, "
            "or give a plain function to minimise with --objective."
        )
    model = build_model(problem, None if table is None else table.columns)
    if table is None or problem.objective is not None:
        table, data = None, _build_empty_data(model)
    else:
        model, data = _prepare_data(problem, model, table)
    check_client_limit("parameters", model.layout.size)
    check_client_limit("array entries", count_largest_array(model, len(table or ())))
    check_client_limit("steps", count_requested_steps(problem, len(data.train or ())))
    derivation = differentiate_model(model)
    access_pattern = select_access_pattern(len(data.train or ()), problem.batch, problem.shuffle)
    objective = Objective(model, derivation, data.train, access_pattern)
    initialization = initialize_parameters(problem, model, objective, data.train)
    prepared = PreparedProblem(
        problem=problem,
        table=table,
        model=model,
        derivation=derivation,
        train=data.train,
        test=data.test,
        scaling=data.scaling,
        initial_parameters=initialization.parameters,
        data_notes=tuple(dict.fromkeys(data.notes)),
        initialization_note=initialization.note,
        objective=objective,
        classes=data.classes,
        is_randomly_initialized=initialization.is_random,
    )
    for inputs in problem.predict:  # reject invalid inputs before a long run
        parse_prediction_inputs(prepared, inputs)
    return prepared


def count_largest_array(model: Model, row_count: int) -> int:
    """Return the number of entries, over `row_count` rows, of the largest array in `model`."""
    if not model.has_arrays:
        return 0
    return max(
        count_total_entries(get_shape(node), row_count, depends_on_row(node))
        for formula in (model.cost, *model.definitions.values())
        for node in iter_nodes_of_type([formula], Expr)
    )


def count_requested_steps(problem: Problem, row_count: int) -> int:
    """Return the number of updates that `steps` or `epochs` requests, or 0 if neither is set."""
    batch_count = math.ceil(row_count / problem.batch) if problem.batch and row_count else 1
    return problem.steps or (problem.epochs or 0) * batch_count


def _build_empty_data(model: Model) -> _PreparedData:
    if unbound_names := [variable.name for variable in model.inputs]:
        raise InputError(
            f"The objective needs a value for {format_truncated_list(unbound_names)}. "
            f"Give one with --fixed {unbound_names[0]}=1, or list it in --parameters."
        )
    return _PreparedData(None, None, Scaling(), {}, list(model.notes))


def _prepare_data(problem: Problem, model: Model, table: Table) -> tuple[Model, _PreparedData]:
    """Return `model` with its scaled inputs primed, and the split and scaled datasets."""
    dataset, missing_value_notes = build_dataset(model, table)
    dataset, classes, label_notes = encode_labels(model, table, dataset)
    train, test = dataset, None
    if problem.test:
        is_test = build_test_mask(dataset.row_numbers, problem.test, problem.seed, len(table))
        train, test = dataset.select(~is_test), dataset.select(is_test)
    model = model.with_row_count(None if problem.batch else len(train))
    model = bind_mean_values(model, train.values)
    _validate_means(model)
    scaling = choose_scaling(problem, model, train)
    notes = [
        *table.notes,
        *model.notes,
        *missing_value_notes,
        *label_notes,
        *_describe_unscaled_inputs(model, scaling),
    ]
    if scaling.scalers:
        model = model.with_scaled_inputs([x for x in model.inputs if x.name in scaling.scalers])
        train = build_scaled_dataset(model, scaling, train.raw_values, train.row_numbers)
        test = test and build_scaled_dataset(model, scaling, test.raw_values, test.row_numbers)
        model = bind_mean_values(model, train.values)
        _validate_means(model)
    return model, _PreparedData(train, test, scaling, classes, notes)


def _validate_means(model: Model) -> None:
    for variable, mean in model.means.items():
        if not np.isfinite(model.fixed[variable]).all():
            raise InputError(
                f"{to_source(mean)} has no finite value for these rows. "
                "Change it so that it is finite for every row."
            )


def _describe_unscaled_inputs(model: Model, scaling: Scaling) -> list[str]:
    if scaling.method == "none":
        return []
    cost_inputs = set(model.loss_dependencies)
    unscaled = [x for x in find_predictors(model) if x.name not in scaling.scalers]
    constant_inputs = [x for x in unscaled if x not in cost_inputs]
    loss_inputs = [x for x in unscaled if x in cost_inputs]
    inputs_by_template = {
        "Not scaled, being the same in every training row: {labels}.": constant_inputs,
        "Not scaled, because the cost reads it too: {labels}.": loss_inputs,
    }
    return [
        template.format(labels=format_truncated_list([model.inputs[x].label for x in inputs]))
        for template, inputs in inputs_by_template.items()
        if inputs
    ]
