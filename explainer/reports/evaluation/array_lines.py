"""The forward pass of an array model for one new row, as equations with matrices of numbers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import EquationLine, Style
from explainer.printing.matrices import build_number_matrix
from explainer.quantities.arithmetic import DisplayValue
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.expressions import (
    Variable,
    find_variables,
    remove_row_index,
    substitute_nodes,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.shapes import ROW_AXIS


def iter_array_model_lines(
    model: Model, values: Mapping[Variable, Any], style: Style
) -> Iterator[EquationLine]:
    """Yield a line for each definition. `values` are those of a dataset with one row."""

    def build_value(variable: Variable, label: Variable | None = None) -> Expr:
        value = np.asarray(values[variable], float)
        if value.ndim > len(variable.shape):  # the leading row axis
            value = value[0]
        if not variable.row_shape:
            return DisplayValue(value.item(), variable.role).to_expr(style)
        return build_number_matrix(value, label, digits=style.digits, role=variable.role)

    for variable, formula in model.definitions.items():
        symbols = {operand: remove_row_index(operand) for operand in find_variables(formula)}
        sides = []
        if not isinstance(formula, FeatureVector | DesignMatrix):
            sides.append(substitute_nodes(formula, symbols))
            # In X W + b, the column vector b would appear to be added to a row.
            is_one_row_formula = not any(operand.shape[:1] == (ROW_AXIS,) for operand in symbols)
            if is_one_row_formula and len(symbols) > 1 and not isinstance(formula, Call):
                numbers = {
                    operand: build_value(operand, symbol)
                    for operand, symbol in symbols.items()
                    if operand in values
                }
                sides.append(substitute_nodes(formula, numbers))
        yield EquationLine(remove_row_index(variable), (*sides, build_value(variable)))
