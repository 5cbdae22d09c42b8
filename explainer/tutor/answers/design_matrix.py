"""The meaning of X in an answer, for a model that is written for one row and so has no X."""

import re
from collections.abc import Sequence

from sympy import Expr

from explainer.quantities.forward_pass import Scope
from explainer.symbolic.arrays import DesignMatrix
from explainer.symbolic.expressions import Variable, find_variables
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.notation import UNQUOTED
from explainer.symbolic.model.symbol_table import build_symbol_table
from explainer.symbolic.shapes import ROW_AXIS, Shape

_CAPITAL_X = re.compile(rf"(?<![A-Za-z_])X(?![A-Za-z0-9_]){UNQUOTED}")
_MATRIX_SYNTAX = re.compile(r"X\s*(?:\^T|ᵀ|\.T|'|@)|(?:θ|theta)(?![\w₀-₉])")


def resolve_design_matrix(
    model: Model, text: str, variables: Sequence[Variable], shape: Shape
) -> tuple[str, dict[Variable, Expr]]:
    """Return `text`, and the arrays over the rows that its variables stand for, if any.

    Inside a sum over the rows, or as the only input, X is one row's x. Otherwise it is the design
    matrix, and then every value that differs by row has one row for each data row.
    """
    symbol_table = build_symbol_table(model, variables)
    if not _CAPITAL_X.search(text) or symbol_table.find("X") or not model.inputs:
        return text, {}
    if not model.has_arrays:
        is_column = len(model.inputs) == 1 and not shape and not _MATRIX_SYNTAX.search(text)
        return _CAPITAL_X.sub(" x ", text) if is_column else text, {}
    if re.search(r"\b(?:sum|mean|diff)\(", text):
        return _CAPITAL_X.sub(" x ", text), {}
    arrays = {
        variable: _stack_variable(variable)
        for variable in (*model.targets, *model.definitions, *variables)
        if variable.is_per_row and len(variable.shape) < 2
    }
    return text, arrays | {Variable("X"): DesignMatrix(*model.inputs)}


def _stack_variable(variable: Variable) -> Variable:
    return Variable(
        variable.name, variable.role, variable.style, False, (ROW_AXIS, *variable.shape)
    )


def stack_row_values(formula: Expr, scope: Scope) -> Scope:
    """Return the value of each array that `resolve_design_matrix` put in `formula`."""
    missing_variables = set(find_variables(formula)).difference(scope)
    if not any(variable.has_row_axis for variable in missing_variables):
        return {}
    return {
        _stack_variable(variable): value for variable, value in scope.items() if variable.is_per_row
    }
