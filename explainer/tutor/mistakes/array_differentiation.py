"""Gradients of array formulas through their definitions, without recorded steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sympy import Expr

from explainer.errors import InputError
from explainer.symbolic.arrays import get_shape, is_array_call
from explainer.symbolic.dependencies import expand_definitions
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.differentiation.identities import Pullback
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Diff,
    RowSum,
    Variable,
    add,
    find_variables,
    mul,
    rewrite_nodes,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.matrix_algebra import simplify_array_expression
from explainer.symbolic.model.definition import COST, Model


@dataclass
class _InliningPullback(Pullback):
    """Continues through `definitions` and sums over rows, where `Pullback` stops."""

    definitions: Mapping[Variable, Expr] = field(default_factory=dict)
    is_softmax_diagonal: bool = False

    def __post_init__(self) -> None:
        self._dependent_variables = {self.variable}
        for variable, formula in self.definitions.items():
            if self.is_dependent(formula):
                self._dependent_variables.add(variable)

    def is_dependent(self, expr: Expr) -> bool:
        return not self._dependent_variables.isdisjoint(find_variables(expr))

    def iter_terms(self, expr: Expr, adjoint: Expr) -> Iterator[Expr]:
        if expr != self.variable and expr in self.definitions:
            formula = self.definitions[expr]
            for term in self.iter_terms(formula, adjoint):
                yield substitute_nodes(term, {formula: expr}) if formula.args else term
        elif isinstance(expr, RowSum):
            row_cost, row_count = expr.args
            for term in self.iter_terms(row_cost, ONE):
                yield mul(adjoint, term if self.variable.is_per_row else RowSum(term, row_count))
        elif self.is_softmax_diagonal and is_array_call(expr, "softmax"):
            yield from self.iter_terms(expr.operand, mul(adjoint, expr, subtract(ONE, expr)))
        else:
            yield from super().iter_terms(expr, adjoint)


def compute_array_gradient(
    formula: Expr,
    variable: Variable,
    definitions: Mapping[Variable, Expr],
    row_count_symbol: Variable | None,
    is_softmax_diagonal: bool = False,
) -> Expr:
    """Return the gradient of the scalar `formula`, which has the shape of `variable`.

    `definitions` are in evaluation order. With `is_softmax_diagonal`, each softmax contributes
    only the diagonal of its Jacobian.
    """
    pullback = _InliningPullback(
        variable, row_count_symbol, definitions=definitions, is_softmax_diagonal=is_softmax_diagonal
    )
    terms = list(pullback.iter_terms(formula, ONE)) if pullback.is_dependent(formula) else []
    return simplify_array_expression(add(*terms)) if terms else mul(ZERO, variable)


def evaluate_array_derivatives(formula: Expr, model: Model, derivation: Derivation) -> Expr:
    """Return `formula` with each Diff evaluated, and the derivation's intermediates expanded.

    Raise InputError for the derivative of a vector or a matrix.
    """
    known_derivatives = {
        partial.derivative: partial.result for partial in derivation.backward_partials
    }
    definitions = model.definitions | derivation.row_costs | {COST: model.cost}

    def evaluate_node(node: Expr) -> Expr | None:
        if not isinstance(node, Diff):
            return None
        if node in known_derivatives:
            return known_derivatives[node]
        function, variable = rewrite_nodes(node.args[0], evaluate_node), node.args[1]
        if get_shape(function):
            raise InputError(
                "Only the derivative of one number, such as J, can be checked. Write the "
                "derivative of a vector or a matrix out."
            )
        if variable in derivation.intermediates:
            raise InputError(f"Write the derivative with respect to {variable.name} out.")
        function = expand_definitions(function, derivation.intermediates | derivation.definitions)
        return compute_array_gradient(function, variable, definitions, model.row_count_symbol)

    return expand_definitions(rewrite_nodes(formula, evaluate_node), derivation.intermediates)
