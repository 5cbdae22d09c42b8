"""Row subsampling, which keeps plots of large datasets fast."""

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.symbolic.arrays import get_shape, is_array_call
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import RowSum, Variable, iter_subexpressions, substitute_nodes
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import run_forward_pass
from explainer.symbolic.shapes import ROW_AXIS

SAMPLE_ROW_COUNT = 400
_CHUNK_SIZE = 128


def sample_rows(dataset: Dataset, max_row_count: int = SAMPLE_ROW_COUNT) -> Dataset:
    """Return at most `max_row_count` rows, in a seeded random sample.

    A fixed stride would be biased on a sorted or periodic table.
    """
    if len(dataset) <= max_row_count:
        return dataset
    return dataset.select(
        np.sort(np.random.default_rng(0).choice(len(dataset), max_row_count, replace=False))
    )


def estimate_costs(
    model: Model, cost: Expr, parameter_points: FloatArray, dataset: Dataset, row_count: int
) -> FloatArray:
    """Return `cost` at each of `parameter_points`, estimated for `row_count` rows.

    `dataset` is a sample of those rows.
    """
    sum_variables = {
        subexpression: Variable(f"sum {i}", shape=get_shape(subexpression))
        for i, subexpression in enumerate(iter_subexpressions(cost))
        if _is_row_reduction(subexpression)
    }
    outer_expr = substitute_nodes(cost, sum_variables)
    count_values = {
        variable: row_count
        for variable in (model.row_count_symbol, model.total_count_symbol)
        if variable is not None
    }
    costs = []
    if model.has_arrays:  # the axes of an array leave none for the points
        for point in parameter_points:
            values = run_forward_pass(model, point, dataset.values) | count_values
            for reduction, variable in sum_variables.items():
                exponent = 0.5 if is_array_call(reduction, "norm") else 1
                factor = (row_count / len(dataset)) ** exponent
                values[variable] = factor * evaluate_expression(reduction, values)
            costs.append(evaluate_expression(outer_expr, values))
        return np.array(costs)
    for chunk in np.array_split(parameter_points, 1 + len(parameter_points) // _CHUNK_SIZE):
        parameters = [
            coordinates[0] if (coordinates == coordinates[0]).all() else coordinates[:, None]
            for coordinates in chunk.T
        ]
        values = run_forward_pass(model, parameters, dataset.values) | count_values
        for row_sum, variable in sum_variables.items():
            terms = np.atleast_2d(evaluate_expression(row_sum.args[0], values))
            with np.errstate(all="ignore"):
                values[variable] = row_count * terms.mean(axis=1, keepdims=True)
        costs.append(
            np.broadcast_to(evaluate_expression(outer_expr, values), (len(chunk), 1))[:, 0]
        )
    return np.concatenate(costs)


def _is_row_reduction(expr: Expr) -> bool:
    """Return whether `expr` adds over the rows: a RowSum, or what removes the row axis."""
    return isinstance(expr, RowSum) or (
        any(ROW_AXIS in get_shape(arg) for arg in expr.args) and ROW_AXIS not in get_shape(expr)
    )
