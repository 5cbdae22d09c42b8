"""The second derivatives of a model's cost, derived from the formulas of its gradient."""

from functools import cache, cached_property
from typing import NamedTuple

from sympy import Expr

from explainer.errors import InputError
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.differentiation.differentials import Pushforward, make_differential
from explainer.symbolic.differentiation.steps import (
    DerivationBuilder,
    PartialDerivation,
    derive_local_partial,
    find_pending_derivatives,
)
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Diff,
    RowSum,
    Variable,
    add,
    count_variable_uses,
    find_variables,
    mul,
    substitute_nodes,
)
from explainer.symbolic.matrix_algebra import decompose_product, simplify_array_expression
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.structure import contains_symbol, find_dependents
from explainer.symbolic.simplify import count_nodes, simplify_expression

MAX_PARAMETER_COUNT = 200
MAX_UNGROUPED_COUNT = 30  # parameters whose second derivatives are each derived separately
_MAX_FORMULA_NODES = 4000


class BlockDerivation(NamedTuple):
    """The differential of the gradient of one array parameter with respect to another."""

    # Each formula equals the previous one, with the differential of its variable written out.
    steps: tuple[tuple[Variable | None, Expr], ...]
    matrix: Expr | None  # None if the block has more than two axes

    @property
    def result(self) -> Expr:
        """`matrix`, or else its product with the differential of the second parameter."""
        return self.steps[-1][1] if self.matrix is None else self.matrix


class Hessian:
    """The second derivatives of the cost of `model`. Each is derived on demand."""

    def __init__(self, model: Model, derivation: Derivation) -> None:
        self.model, self.derivation = model, derivation
        self.definitions = model.definitions | derivation.row_costs | derivation.definitions
        self.derive_entry = cache(self._derive_entry)
        self.derive_block = cache(self._derive_block)
        self._derive_local_partial = cache(derive_local_partial)
        parameter_count = len(model.parameters)
        is_too_large = parameter_count - len(self._group_inputs) > MAX_UNGROUPED_COUNT
        if is_too_large or parameter_count > MAX_PARAMETER_COUNT:
            raise InputError(
                f"Second derivatives are derived for at most {MAX_UNGROUPED_COUNT} named "
                f"parameters, or {MAX_PARAMETER_COUNT} in a weighted sum, and this model has "
                f"{parameter_count:,}. Write it with vectors, as in y = X w + b."
            )

    @cached_property
    def _group_inputs(self) -> dict[Variable, Variable]:
        """The input of each weight whose second derivatives differ only in those two variables."""
        if (group := self.derivation.generic_group) is None:
            return {}
        use_counts = count_variable_uses([self.model.loss, *self.model.definitions.values()])
        return {weight: x for weight, x in group.members.items() if use_counts[x] == 1}

    @cached_property
    def formulas(self) -> list[list[Expr]]:
        """The formula for each pair of parameters."""
        parameters = self.model.parameters
        if self.model.has_arrays:
            return [[self.derive_block(a, b).result for b in parameters] for a in parameters]
        rows: list[list[Expr]] = []
        for index, first in enumerate(parameters):
            upper_entries = [self.get_entry(first, second) for second in parameters[index:]]
            rows.append([*(row[index] for row in rows), *upper_entries])
        return rows

    def get_entry(self, first: Variable, second: Variable) -> Expr:
        """Return ∂²J/∂`second`∂`first` of a model without arrays."""
        inputs = self._group_inputs
        weights = [weight for weight in dict.fromkeys((first, second)) if weight in inputs]
        templates = dict(zip(weights, inputs, strict=False))
        formula = self.derive_entry(templates.get(first, first), templates.get(second, second))
        replacements = {template: weight for weight, template in templates.items()}
        replacements |= {inputs[template]: inputs[weight] for weight, template in templates.items()}
        return substitute_nodes(formula.result, replacements)

    def _derive_entry(self, first: Variable, second: Variable) -> PartialDerivation:
        dependents = find_dependents(self.definitions, [second])
        builder = DerivationBuilder(Diff(self.derivation.gradient[first], second), dependents)
        builder.apply_rules()
        for variable in reversed(self.definitions):
            if Diff(variable, second) in find_pending_derivatives(builder.formula):
                self._apply_chain_rule(builder, variable, second)
        builder.finish()
        if (row_count := self.model.row_count_symbol) is not None:
            counted = substitute_nodes(builder.formula, {RowSum(ONE, row_count): row_count})
            if counted != builder.formula:
                builder.replace_formula("tidy", simplify_expression(counted))
        return PartialDerivation(Diff(Diff(COST, first), second), tuple(builder.steps))

    def _apply_chain_rule(
        self, builder: DerivationBuilder, variable: Variable, parameter: Variable
    ) -> None:
        formula = self.definitions[variable]
        partials = {
            operand: self._derive_local_partial(variable, formula, operand)
            for operand in find_variables(formula)
            if operand in builder.dependent_variables
        }
        terms = [
            partial.result
            if operand == parameter
            else mul(*[partial.result] * (partial.result != ONE), Diff(operand, parameter))
            for operand, partial in partials.items()
        ]
        substeps = [*partial.steps for partial in partials.values()]
        replacements = {Diff(variable, parameter): add(*terms)}
        builder.add_step("local", replacements, (variable, formula), substeps)
        _check_formula_size(builder.formula)

    def _derive_block(self, first: Variable, second: Variable) -> BlockDerivation:
        dependents = find_dependents(self.definitions, [second])
        pushforward = Pushforward(second, dependents, self.model.row_count_symbol)
        formula = pushforward.compute_differential(self.derivation.gradient[first])
        steps: list[tuple[Variable | None, Expr]] = [(None, formula)]
        for variable, definition in reversed(self.definitions.items()):
            if contains_symbol(formula, {differential := make_differential(variable)}):
                change = pushforward.compute_differential(definition)
                if definition.args:  # σ(z)(1 − σ(z)) is ŷ(1 − ŷ)
                    change = substitute_nodes(change, {definition: variable})
                formula = substitute_nodes(formula, {differential: change})
                _check_formula_size(formula)
                steps.append((variable, formula := simplify_array_expression(formula)))
        if not decompose_product(formula).coefficient:
            return BlockDerivation(((None, ZERO),), ZERO)
        return BlockDerivation(tuple(steps), pushforward.extract_jacobian(formula))


def _check_formula_size(formula: Expr) -> None:
    if count_nodes(formula) > _MAX_FORMULA_NODES:
        raise InputError(
            f"A second derivative of this model has more than {_MAX_FORMULA_NODES:,} symbols. "
            "Use a model with fewer layers, or --order 1."
        )
