"""The gradient of a model with arrays: its backward passes, its row sums and its penalty."""

from collections.abc import Iterable

import numpy as np
from sympy import Expr

from explainer.symbolic.dependencies import (
    expand_definitions,
    select_definitions,
)
from explainer.symbolic.differentiation.array_backward_pass import (
    ArrayBackwardPass,
    add_substitution_step,
    add_terms,
)
from explainer.symbolic.differentiation.forward_pass import ForwardPass
from explainer.symbolic.differentiation.identities import Pullback
from explainer.symbolic.differentiation.row_costs import extract_row_costs
from explainer.symbolic.differentiation.steps import (
    DerivationBuilder,
    PartialDerivation,
    find_pending_derivatives,
)
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Diff,
    MatrixTranspose,
    RowSum,
    Variable,
    add,
    find_variables,
    iter_nodes_of_type,
    mul,
)
from explainer.symbolic.matrix_algebra import absorb_negation
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.symbol_table import get_display_name


class ArrayDifferentiator:
    """Derives the gradient of `model`, with one backward pass for J or for each row cost ℓ."""

    def __init__(self, model: Model) -> None:
        self.model = model
        used_names = {COST.name, *(variable.name for variable in model.variables)}
        used_names.update(map(get_display_name, model.variables))
        self.has_row_sums = any(True for _ in iter_nodes_of_type([model.loss], RowSum))
        self.loss: Expr
        self.loss, self.row_costs = (
            extract_row_costs(model, used_names)
            if self.has_row_sums
            else (COST, {COST: model.cost})
        )
        self.backward_passes = [
            ArrayBackwardPass(ForwardPass(model, root, formula, used_names))
            for root, formula in self.row_costs.items()
        ]
        self.intermediates = {**item.forward_pass.intermediates for item in self.backward_passes}
        self.partials = {
            parameter: self._derive_partial(parameter) for parameter in model.parameters
        }

    def collect_definitions(self) -> dict[Variable, Expr]:
        """Return the δs, preceded by the intermediates that they or the gradient refer to."""
        deltas = {**backward_pass.deltas for backward_pass in self.backward_passes}
        formulas = [*deltas.values(), *(partial.result for partial in self.partials.values())]
        return (
            select_definitions(self.intermediates, iter_nodes_of_type(formulas, Variable)) | deltas
        )

    def _derive_partial(self, parameter: Variable) -> PartialDerivation:
        derivative = Diff(COST, parameter)
        builder = DerivationBuilder(derivative)
        backward_passes = [item for item in self.backward_passes if parameter in item.consumers]
        if self.has_row_sums:
            self._differentiate_row_sums(builder, parameter, backward_passes)
        elif not backward_passes:
            builder.add_step("constant", {derivative: add_terms([], parameter)})
        for backward_pass in backward_passes:
            if Diff(backward_pass.root, parameter) in find_pending_derivatives(builder.formula):
                backward_pass.apply_chain_rule(builder, parameter)
        add_substitution_step(builder, "row-cost", self.row_costs)
        if not any(backward_pass.deltas for backward_pass in backward_passes):
            expansions = {
                variable: expand_definitions(variable, self.intermediates)
                for variable in find_variables(builder.formula)
                if variable in self.intermediates
            }
            add_substitution_step(builder, "definition", expansions, *expansions)
        self._apply_symmetry(builder)
        builder.replace_formula("sign", absorb_negation(builder.formula))
        return PartialDerivation(derivative, tuple(builder.steps))

    def _differentiate_row_sums(
        self,
        builder: DerivationBuilder,
        parameter: Variable,
        backward_passes: Iterable[ArrayBackwardPass],
    ) -> None:
        """Add the step that writes ∂J/∂`parameter` in terms of the derivatives of row costs."""
        model = self.model
        cost = self.loss if model.penalty is None else add(self.loss, model.penalty)
        shared_definitions = {
            variable: formula
            for variable, formula in model.definitions.items()
            if not variable.is_per_row
        }
        cost = expand_definitions(cost, shared_definitions)
        roots = frozenset(backward_pass.root for backward_pass in backward_passes)
        pullback = Pullback(parameter, model.row_count_symbol, roots)
        terms = list(pullback.iter_terms(cost, ONE))
        result = add_terms(terms, parameter)
        builder.add_step("array-rows", {builder.formula: result}, (parameter,), (), pullback.uses)

    def _apply_symmetry(self, builder: DerivationBuilder) -> None:
        """Add the step that replaces Aᵀ by A, if A is a symmetric constant and terms combine."""
        for matrix in find_variables(builder.formula):
            value = self.model.fixed.get(matrix)
            if len(matrix.shape) == 2 and value is not None and np.array_equal(value, value.T):
                symmetric_sum = add(matrix, MatrixTranspose(matrix))
                add_substitution_step(
                    builder, "symmetric", {symmetric_sum: mul(TWO, matrix)}, matrix
                )
