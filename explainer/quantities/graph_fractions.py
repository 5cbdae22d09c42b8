"""The values and gradients of a computation graph as exact fractions."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

from sympy import Expr

from explainer.document import Role, Style
from explainer.quantities.calculator import InexactError, evaluate_rational
from explainer.quantities.graph_values import GraphValues, Move
from explainer.quantities.newton_values import recover_fraction
from explainer.quantities.rational_evaluator import (
    get_inexact_reason,
    get_step_evaluator,
    to_fraction,
    validate_fraction_size,
)
from explainer.symbolic.expressions import Diff, Variable
lazy from explainer.pipeline.solve import TrainingResult


def convert_to_fractions(values: GraphValues, result: TrainingResult | None) -> GraphValues:
    """Return `values` with both passes repeated in fractions, or raise InexactError.

    After step 0 the exact parameters come from `result`, if it is given.
    """
    graph = values.graph
    if any(variable.shape for variable in graph.indices):
        raise InexactError("fractions are for graphs without arrays")
    if not all(map(math.isfinite, values.results.values())):
        raise InexactError("a value is not finite")
    scope: dict[Expr, Fraction] = {}
    if (row_count := graph.row_count_symbol) is not None and row_count in values.values:
        scope[row_count] = Fraction(values.values[row_count])
    results: dict[Move, Any] = {}
    for move, formula in values.formulas.items():  # in evaluation order
        variable = graph.nodes[move.node_index].variable
        try:
            value = (
                _load_input(values, variable, result)
                if formula is None
                else evaluate_rational(formula, scope, exact=True)
            )
        except ZeroDivisionError:
            raise InexactError("a formula divides by 0") from None
        symbol = Diff(graph.root, variable) if move.is_backward else variable
        scope[symbol] = results[move] = validate_fraction_size(value)
    gradients = {variable: scope[Diff(graph.root, variable)] for variable in graph.indices}
    return replace(values, values=scope, gradients=gradients, results=results)


def _load_input(values: GraphValues, variable: Variable, result: TrainingResult | None) -> Fraction:
    """Return the exact value of the input node `variable`."""
    if result is None or not values.step or variable.role is not Role.PARAMETER:
        value = values.values[variable]
        return recover_fraction(value) or to_fraction(value)
    style = Style(exact=True)
    if reason := get_inexact_reason(result, values.step, style):
        raise InexactError(reason)
    evaluator = get_step_evaluator(result, values.step, style)
    return Fraction(evaluator.get_value(evaluator.build_quantity("parameter", variable.name)))
