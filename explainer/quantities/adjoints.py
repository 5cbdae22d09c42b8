"""Adjoints: the derivatives of one row's loss ℓ with respect to the variables of a model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sympy import Add, Expr

from explainer.document import Role
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.dependencies import (
    expand_definitions,
    find_consumers,
)
from explainer.symbolic.differentiation.identities import (
    Pullback,
    is_elementwise,
    iter_elementwise_derivatives,
)
from explainer.symbolic.differentiation.row_costs import extract_row_costs, make_loss_variable
from explainer.symbolic.differentiation.scalar_backward_pass import ScalarBackwardPass
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Diff,
    Frac,
    RowSum,
    Variable,
    add,
    find_variables,
    mul,
    rebuild_node,
    remove_row_index,
    substitute_nodes,
)
from explainer.symbolic.matrix_algebra import simplify_array_expression
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.simplify import Product
lazy from explainer.symbolic.differentiation.derivation import Derivation


@dataclass(frozen=True, eq=False)
class ChainOverrides:
    """Deviations from the chain rule. An empty instance gives the true backward pass."""

    # By function call: maps the adjoint of its result to the adjoint of its operand.
    call_rules: Mapping[Expr, Callable[[Expr], Expr]] = field(default_factory=dict)
    # By variable: selects the terms to add, given one term for each use of the variable.
    term_filters: Mapping[Variable, Callable[[list[Expr]], list[Expr]]] = field(
        default_factory=dict
    )
    # By parameter: the variable that replaces it in the adjoints of the definitions.
    substitutions: Mapping[Variable, Variable] = field(default_factory=dict)

    def __or__(self, other: ChainOverrides) -> ChainOverrides:
        return ChainOverrides(
            {**self.call_rules, **other.call_rules},
            {**self.term_filters, **other.term_filters},
            {**self.substitutions, **other.substitutions},
        )


@dataclass
class _StepwisePullback(Pullback):
    """Applies the chain rule to one operation at a time, so each use of a variable is one term."""

    overrides: ChainOverrides = field(default_factory=ChainOverrides)

    def iter_terms(self, expr: Expr, adjoint: Expr) -> Iterator[Expr]:
        if expr in self.overrides.call_rules:
            yield from self.iter_terms(expr.args[1], self.overrides.call_rules[expr](adjoint))
        elif isinstance(expr, FeatureVector | DesignMatrix):
            return
        elif is_elementwise(expr):
            for index, operand in enumerate(expr.args):
                if isinstance(operand, Expr) and self.is_dependent(operand):
                    local = ONE if isinstance(expr, Add) else _differentiate_operation(expr, index)
                    product = adjoint if local == ONE else mul(adjoint, local)
                    yield from self.iter_terms(operand, self._undo_broadcast(operand, product)[2])
        else:
            yield from super().iter_terms(expr, adjoint)


def _differentiate_operation(operation: Expr, index: int) -> Expr:
    """Return the derivative of the elementwise `operation` with respect to its argument `index`."""
    placeholder, args = Variable("#operand"), list(operation.args)
    args[index] = placeholder
    derivatives = iter_elementwise_derivatives(
        rebuild_node(operation, args), lambda node: node is placeholder
    )
    derivative = next((formula for _, formula in derivatives), ZERO)
    return substitute_nodes(derivative, {placeholder: operation.args[index]})


class Adjoints:
    """The symbol and the formulas of ∂ℓ/∂v for each definition, parameter and scalar input v.

    Without data, ℓ is the objective. In formulas for all the rows, it is the sum of the row losses.
    """

    def __init__(self, model: Model, derivation: Derivation) -> None:
        self.model, self._derivation = model, derivation
        self._used_names = {variable.name for variable in model.variables}
        self.scale: Expr = ONE  # ℓ's adjoint divided by that of the derivation's root
        self.loss, roots = COST, {COST: model.loss}
        if model.loss.has(RowSum):
            self.loss, roots = extract_row_costs(model, self._used_names)
        elif (row_count := model.row_count_symbol) is not None:
            root, product = make_loss_variable(self._used_names, is_per_row=False), model.loss
            self.loss = root
            if Product.from_expression(model.loss).powers.get(row_count) == -1:
                self.scale, self.loss = row_count, mul(Frac(ONE, row_count), root)
                product = simplify_array_expression(mul(row_count, model.loss))
            roots = {root: product}
        self.is_defined = len(roots) == 1  # false for a cost such as a ratio of two sums
        self.root, self.root_formula = next(iter(roots.items()))
        self._statements = model.definitions | {self.root: self.root_formula}
        self._consumers = find_consumers(self._statements, self.root)
        inputs = () if model.has_arrays else model.inputs
        self.variables = {
            variable.name: variable for variable in (*inputs, *model.parameters, *model.definitions)
        }
        self._formulas: dict[Variable, Expr] = {}
        self._chained_formulas: dict[tuple[Variable, ChainOverrides | None], Expr] = {}
        self._chained_gradients: dict[tuple[Variable, Expr], Expr] = {}

    def get_symbol(self, variable: Variable) -> Variable:
        """Return the variable that stands for ∂ℓ/∂`variable` in chained formulas."""
        is_per_row = self.root.is_per_row
        return Variable(f"∂{variable.name}", Role.GRADIENT, None, is_per_row, variable.shape)

    @cached_property
    def variable_by_symbol(self) -> dict[Variable, Variable]:
        """The variable that each result of `get_symbol` differentiates by."""
        return {self.get_symbol(variable): variable for variable in self.variables.values()}

    def to_derivative_notation(self, formula: Expr) -> Expr:
        """Return `formula` with each result of `get_symbol` written as ∂ℓ/∂v."""
        replacements = {}
        for symbol in find_variables(formula):
            if symbol.name.startswith("∂") and (variable := self.variables.get(symbol.name[1:])):
                operands = (self.root, variable)
                replacements[symbol] = Diff(
                    *(operands if symbol.is_per_row else map(remove_row_index, operands))
                )
        return substitute_nodes(formula, replacements)

    @cached_property
    def deltas(self) -> dict[Variable, Variable]:
        """The δ of each definition for which the derivation names one."""
        return {
            partial.derivative.args[1]: partial.result_variable
            for partial in self._derivation.backward_partials
            if self.is_defined and partial.result_variable is not None
            if partial.derivative.args[1] in self.model.definitions
        }

    def get_formula(self, variable: Variable) -> Expr:
        """Return ∂ℓ/∂`variable`, simplified, in terms of forward values and the derivation's δs."""
        if variable not in self._formulas:
            if (formula := self._derived_formulas.get(variable)) is None:
                formula = self.build_chained_formula(variable, ChainOverrides())
                known_formulas = {
                    symbol: self.get_formula(self.variable_by_symbol[symbol])
                    for symbol in find_variables(formula)
                    if symbol in self.variable_by_symbol
                }
                formula = self.model.simplify_formula(substitute_nodes(formula, known_formulas))
            self._formulas[variable] = formula
        return self._formulas[variable]

    @cached_property
    def _derived_formulas(self) -> dict[Variable, Expr]:
        """The adjoints from the derivation's rules, in which factors such as σ′ have cancelled."""
        model, derivation = self.model, self._derivation
        partials = derivation.backward_partials
        inlined = {
            variable: formula
            for variable, formula in derivation.intermediates.items()
            if variable not in derivation.definitions
        }
        if not partials and not model.has_arrays:
            backward_pass = ScalarBackwardPass(
                model, self.root, self._statements, {*self._used_names}
            )
            partials, inlined = tuple(backward_pass.partials), backward_pass.deltas
        formulas = {}
        for partial in partials:
            formula = expand_definitions(partial.result, inlined)
            if self.scale != ONE:
                formula = self.model.simplify_formula(mul(self.scale, formula))
            formulas[partial.derivative.args[1]] = formula
        return formulas

    def build_chained_formula(self, variable: Variable, overrides: ChainOverrides) -> Expr:
        """Return ∂ℓ/∂`variable` as the sum over its uses of adjoint × local derivative."""
        is_overridden = variable in overrides.term_filters or any(
            contains_symbol(call, {variable}) for call in overrides.call_rules
        )
        if (key := (variable, overrides if is_overridden else None)) not in self._chained_formulas:
            self._chained_formulas[key] = self._apply_chain_rule(variable, overrides)
        return self._chained_formulas[key]

    def _apply_chain_rule(self, variable: Variable, overrides: ChainOverrides) -> Expr:
        pullback = _StepwisePullback(variable, self.model.row_count_symbol, overrides=overrides)
        terms = []
        for consumer in self._consumers.get(variable, ()):
            formula, is_root = self._statements[consumer], consumer == self.root
            outputs = {formula: consumer} if formula.args and not is_root else {}
            adjoint = ONE if is_root else self.get_symbol(consumer)
            terms += [
                substitute_nodes(term, outputs) for term in pullback.iter_terms(formula, adjoint)
            ]
        if terms := overrides.term_filters.get(variable, list)(terms):
            return self.model.simplify_formula(add(*terms))
        return mul(ZERO, variable) if variable.shape else ZERO

    def build_chained_definitions(self, overrides: ChainOverrides) -> dict[Variable, Expr]:
        """Return the chained formula of each definition's adjoint and δ, in evaluation order."""
        definitions: dict[Variable, Expr] = {}
        for variable, forward_formula in reversed(self.model.definitions.items()):
            if not isinstance(forward_formula, FeatureVector | DesignMatrix):
                formula = self.build_chained_formula(variable, overrides)
                symbol = self.get_symbol(variable)
                definitions[symbol] = substitute_nodes(formula, overrides.substitutions)
                if variable in self.deltas:
                    is_scaled = self.scale != ONE
                    definitions[self.deltas[variable]] = (
                        Frac(symbol, self.scale) if is_scaled else symbol
                    )
        return definitions

    def build_chained_gradient(self, parameter: Variable, overrides: ChainOverrides) -> Expr:
        """Return ∂J/∂`parameter` in terms of the adjoints of the definitions that read it."""
        key = parameter, self.build_chained_formula(parameter, overrides)
        if key not in self._chained_gradients:
            self._chained_gradients[key] = self._add_rows_and_penalty(*key)
        return self._chained_gradients[key]

    def _add_rows_and_penalty(self, parameter: Variable, row_gradient: Expr) -> Expr:
        model = self.model
        cost = self.loss if model.penalty is None else add(self.loss, model.penalty)
        cost = expand_definitions(cost, model.definitions)
        pullback = Pullback(parameter, model.row_count_symbol, frozenset({self.root}))
        if self.root.is_per_row:
            replacements = {Diff(self.root, parameter): row_gradient, self.root: self.root_formula}
            gradient = substitute_nodes(add(*pullback.iter_terms(cost, ONE)), replacements)
        else:
            penalty_terms = pullback.iter_terms(model.penalty or ZERO, ONE)
            gradient = add(substitute_nodes(self.loss, {self.root: row_gradient}), *penalty_terms)
        return self.model.simplify_formula(gradient)
