"""The backward pass of a model with arrays, by the identities of matrix calculus."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sympy import Expr

from explainer.document import Role
from explainer.symbolic.arrays import get_shape, is_array_call, make_array_call
from explainer.symbolic.differentiation.backward_pass import BackwardPass
from explainer.symbolic.differentiation.forward_pass import ForwardPass
from explainer.symbolic.differentiation.identities import Pullback, mask_array_operations
from explainer.symbolic.differentiation.index_proofs import IndexProof
from explainer.symbolic.differentiation.steps import (
    DerivationBuilder,
    DerivationStep,
    derive_local_partial,
    find_pending_derivatives,
)
from explainer.symbolic.expressions import (
    ZERO,
    Diff,
    MatrixTranspose,
    Variable,
    add,
    find_variables,
    iter_nodes_of_type,
    mul,
    substitute_nodes,
)
from explainer.symbolic.matrix_algebra import absorb_negation, simplify_array_expression
from explainer.symbolic.model.structure import find_dependents
from explainer.symbolic.model.symbol_table import get_display_name
from explainer.symbolic.simplify import (
    clear_denominators,
    distribute_negation,
    expand_sums,
    simplify_expression,
)

_MAX_TRIVIAL_NODES = 3  # an adjoint such as 2r is never named δ


class ArrayBackwardPass(BackwardPass):
    """Applies one array identity to each statement of `forward_pass`."""

    def __init__(self, forward_pass: ForwardPass) -> None:
        self.forward_pass = forward_pass
        super().__init__(
            forward_pass.model, forward_pass.root, forward_pass.statements, forward_pass.used_names
        )

    @cached_property
    def _layers(self) -> list[Variable]:
        return [
            variable
            for variable, inputs in self.inputs.items()
            if variable != self.root and self.parameters.intersection(inputs)
        ]

    def _derive_adjoint(self, variable: Variable) -> tuple[DerivationStep, ...]:
        builder = DerivationBuilder(Diff(self.root, variable))
        self.apply_chain_rule(builder, variable)
        builder.replace_formula("sign", absorb_negation(builder.formula))
        return tuple(builder.steps)

    def _is_reused(self, variable: Variable, node_count: int) -> bool:
        is_deep = len(self._layers) > 1 or any(
            not self.parameters.issuperset(self.inputs[layer]) for layer in self._layers
        )
        is_repeated = (
            variable in self._layers
            or len(self.inputs[variable]) > 1
            or is_array_call(self.statements[variable], "softmax")
        )
        return is_deep and is_repeated and node_count > _MAX_TRIVIAL_NODES

    def _suggest_delta_suffixes(self, variable: Variable) -> list[str]:
        """Return the number of the layer that computes `variable`, if any, and then its name."""
        is_preactivation = variable.style.base in ("z", "Z") or variable.role == Role.PREDICTION
        weights = [other for other in self.inputs[variable] if other.role == Role.PARAMETER]
        layer_numbers = [
            match.group()
            for other in (variable, *weights)
            if is_preactivation and (match := re.search(r"\d+$", other.style.subscript))
        ]
        if is_preactivation and variable in self._layers:
            layer_numbers.append(str(self._layers.index(variable) + 1))
        is_named_after_output = is_preactivation and variable.style.subscript
        own_suffix = (
            variable.style.subscript if is_named_after_output else get_display_name(variable)
        )
        return [*layer_numbers[:1], own_suffix]

    def _get_adjoint_symbol(self, variable: Variable) -> Expr:
        adjoint = self.adjoints[variable]
        is_named = variable == self.root or adjoint in self.deltas
        return adjoint if is_named else Diff(self.root, variable)

    def apply_chain_rule(self, builder: DerivationBuilder, variable: Variable) -> None:
        """Add the steps that replace ∂root/∂`variable` by the terms from each of its consumers."""
        derivative, consumers = Diff(self.root, variable), self.consumers[variable]
        probabilities = self.forward_pass.fused_softmaxes.get(variable)
        if probabilities is not None and consumers == [self.root]:
            expanded_derivative = Diff(absorb_negation(self.statements[self.root]), variable)
            weights = self.forward_pass.normalized_weights.get(variable)
            operands = probabilities, variable, *([] if weights is None else [weights])
            builder.add_step("log-softmax", {derivative: expanded_derivative}, operands)
            derivative = expanded_derivative
        pullback = Pullback(variable, self.model.row_count_symbol)
        terms = [
            self._reuse_output(term, consumer)
            for consumer in consumers
            for term in pullback.iter_terms(
                self.statements[consumer], self._get_adjoint_symbol(consumer)
            )
        ]
        result = add_terms(terms, variable)
        formulas = {consumer: self.statements[consumer] for consumer in consumers}
        builder.add_step(
            "array-chain",
            {derivative: result},
            (variable, *consumers),
            self._build_proof_steps(variable, formulas, result),
            pullback.uses,
        )
        self._substitute_adjoints(builder)

    def _build_proof_steps(
        self, variable: Variable, formulas: dict[Variable, Expr], result: Expr
    ) -> tuple[DerivationStep, ...]:
        """Return the proof by index of `result`, or the scalar rules if no array is involved."""
        consumer, formula = next(iter(formulas.items()))
        if len(formulas) == 1 and not any(other.shape for other in find_variables(formula)):
            return derive_local_partial(consumer, formula, variable).steps
        dependents = find_dependents(self.statements, [variable]) - {variable}
        sizes = {
            size
            for other in iter_nodes_of_type(formulas.values(), Variable)
            for size in other.shape
        }
        proof = IndexProof(self.root, variable, dependents, frozenset(map(str, sizes)))
        return proof.build_steps(formulas, result)

    def _reuse_output(self, term: Expr, consumer: Variable) -> Expr:
        """Return `term` with σ(z) written as the variable that it defines, and so on."""
        formula = self.statements[consumer]
        is_reusable = consumer != self.root and not isinstance(formula, Variable | MatrixTranspose)
        if not is_reusable or is_array_call(formula, "inv", "det"):
            return term
        return substitute_nodes(term, {formula: consumer})

    def _substitute_adjoints(self, builder: DerivationBuilder) -> None:
        """Add the steps that replace each pending derivative of the root by its known value."""
        for scores, probabilities in self.forward_pass.fused_softmaxes.items():
            softmax = make_array_call("softmax", scores)
            add_substitution_step(
                builder, "reuse", {softmax: probabilities}, probabilities, softmax
            )
        replacements = {
            derivative: self.adjoints[derivative.args[1]]
            for derivative in find_pending_derivatives(builder.formula)
            if derivative.args[0] == self.root
        }
        add_substitution_step(builder, "known-adjoint", replacements, *replacements)
        _cancel_terms(builder)


def add_terms(terms: list[Expr], variable: Variable) -> Expr:
    """Return the simplified sum of `terms`, or a zero of the shape of `variable`."""
    if terms:
        return simplify_array_expression(add(*terms))
    return mul(ZERO, variable) if variable.shape else ZERO


def add_substitution_step(
    builder: DerivationBuilder, rule: str, replacements: Mapping[Any, Expr], *operands: Expr
) -> None:
    """Add a step that applies `replacements` and simplifies, if any of them occurs."""
    if (result := substitute_nodes(builder.formula, replacements)) != builder.formula:
        builder.replace_formula(rule, simplify_array_expression(result), *operands)


def _cancel_terms(builder: DerivationBuilder) -> None:
    """Add the scalar rules' steps in which denominators or terms cancel, as in the log-loss."""
    masked, operations = mask_array_operations(builder.formula)
    simplified = simplify_expression(masked)
    cleared = clear_denominators(simplified)
    rewrites = {"clear": cleared} if cleared != simplified else {}
    if (expanded := expand_sums(cleared)) != cleared:
        rewrites["expand"] = distribute_negation(simplify_expression(expanded))
    for rule, formula in rewrites.items():
        result = substitute_nodes(formula, operations)
        if get_shape(result) == get_shape(builder.formula):
            builder.replace_formula(rule, simplify_array_expression(result))
