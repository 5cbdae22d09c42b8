"""The gradient of a model without arrays, and the groups of parameters that share a derivation."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from sympy import Add, Expr, Mul

from explainer.document import Role
from explainer.symbolic.differentiation.row_costs import extract_row_costs
from explainer.symbolic.differentiation.scalar_backward_pass import ScalarBackwardPass
from explainer.symbolic.differentiation.steps import (
    DerivationBuilder,
    PartialDerivation,
    derive_local_partial,
    find_pending_derivatives,
)
from explainer.symbolic.expressions import (
    ONE,
    Diff,
    SymbolStyle,
    Variable,
    add,
    count_variable_uses,
    find_variables,
    mul,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.penalties import build_weight_term
from explainer.symbolic.model.structure import contains_symbol, find_linear_form
from explainer.symbolic.simplify import simplify_expression

_MIN_GROUP_SIZE = 3
_MAX_INLINED_TERMS = 4  # of a linear definition


@dataclass(frozen=True)
class ParameterGroup:
    """Parameters that each multiply one input, differentiated once as `parameter` with `input`."""

    parameter: Variable
    input: Variable
    members: dict[Variable, Variable]  # each parameter with its input
    partial: PartialDerivation

    def get_substitutions(self, member: Variable) -> dict[Variable, Expr]:
        """Return the replacements that specialize the group's derivation to `member`."""
        return {self.parameter: member, self.input: self.members[member]}


class ScalarDifferentiator:
    """Derives the gradient of `model` rule by rule, with backward passes if it is deep."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.dependencies: dict[Variable, set[Variable]] = {}  # each definition's parameters
        parameters = set(model.parameters)
        for variable, formula in model.definitions.items():
            operands = find_variables(formula)
            inherited_dependencies = (self.dependencies.get(other, set()) for other in operands)
            self.dependencies[variable] = parameters.intersection(operands).union(
                *inherited_dependencies
            )
        self.dependent_definitions = [
            variable for variable, dependencies in self.dependencies.items() if dependencies
        ]
        self.inner_definitions = {
            variable: [
                other
                for other in find_variables(model.definitions[variable])
                if self.dependencies.get(other)
            ]
            for variable in self.dependent_definitions
        }
        self.loss = model.loss
        self.row_costs: dict[Variable, Expr] = {}
        self.backward_passes: dict[Variable, ScalarBackwardPass] = {}
        if self._needs_backward_pass():
            self._run_backward_passes()
        self.derive_partial = cache(self._derive_partial)

    def _needs_backward_pass(self) -> bool:
        """Return whether the parameters reach the cost by several paths or by a long one."""
        if not any(self.inner_definitions.values()):
            return False
        parameters = set(self.model.parameters)
        return len(self.dependent_definitions) > 3 or not all(
            self.inner_definitions[variable] == [previous]
            and not contains_symbol(self.model.definitions[variable], parameters)
            for previous, variable in pairwise(self.dependent_definitions)
        )

    def _run_backward_passes(self) -> None:
        """Rewrite `loss` in terms of row costs, and run a backward pass for each."""
        model = self.model
        used_names = {variable.name for variable in model.variables}
        self.loss, self.row_costs = extract_row_costs(model, used_names)
        definitions = {
            variable: model.definitions[variable] for variable in self.dependent_definitions
        }
        for root, formula in self.row_costs.items():
            statements = definitions | {root: formula}
            self.backward_passes[root] = ScalarBackwardPass(model, root, statements, used_names)

    def _derive_partial(
        self,
        parameter: Variable,
        representative: Variable | None = None,
        coefficient: Expr | None = None,
    ) -> PartialDerivation:
        """Return the derivation of ∂J/∂`parameter`.

        For the generic θⱼ, `representative` is a member of its group and `coefficient` is xⱼ.
        """
        model, model_parameter = self.model, representative or parameter
        dependent_variables = {
            parameter,
            *(
                variable
                for variable in self.dependent_definitions
                if model_parameter in self.dependencies[variable]
            ),
        }
        dependent_variables |= {
            root
            for root, backward_pass in self.backward_passes.items()
            if model_parameter in backward_pass.consumers
        }
        builder = DerivationBuilder(Diff(self.loss, parameter), dependent_variables)
        if model.penalty is not None and contains_symbol(model.penalty, {model_parameter}):
            self._differentiate_penalty(builder, parameter)
        builder.apply_rules()
        while derivatives := find_pending_derivatives(builder.formula):
            if roots := [
                derivative.args[0]
                for derivative in derivatives
                if derivative.args[0] in self.backward_passes
            ]:
                self.backward_passes[roots[0]].apply_chain_rule(builder, parameter)
            else:
                self._differentiate_definition(builder, parameter, model_parameter, coefficient)
            builder.apply_rules()
        builder.replace_formula("row-cost", substitute_nodes(builder.formula, self.row_costs))
        builder.finish()
        return PartialDerivation(Diff(COST, parameter), tuple(builder.steps))

    def _differentiate_penalty(self, builder: DerivationBuilder, parameter: Variable) -> None:
        penalty_term = add(
            *(
                mul(penalty.formula.args[0], build_weight_term(penalty.key, parameter))
                for penalty in self.model.penalties
            )
        )
        local_partial = derive_local_partial(COST, penalty_term, parameter)
        loss_derivative = builder.formula
        builder.add_step(
            "penalty",
            {loss_derivative: add(loss_derivative, local_partial.result)},
            (penalty_term, local_partial.result),
            local_partial.steps,
        )

    def _differentiate_definition(
        self,
        builder: DerivationBuilder,
        parameter: Variable,
        model_parameter: Variable,
        coefficient: Expr | None,
    ) -> None:
        builder.collect_derivatives()
        derivative, *others = find_pending_derivatives(builder.formula)
        variable = derivative.args[0]
        formula, linear_form = self.model.definitions[variable], find_linear_form(self.model)
        is_long = isinstance(formula, Add) and len(formula.args) > _MAX_INLINED_TERMS
        should_skip_inlining = (
            coefficient is not None or is_long or variable not in self.model.predictions
        )
        if linear_form and variable == linear_form.variable and should_skip_inlining:
            coefficient = (
                simplify_expression(linear_form.coefficients[model_parameter])
                if coefficient is None
                else coefficient
            )
            builder.add_step("one-term", {derivative: coefficient}, (variable, coefficient))
        elif self.inner_definitions[variable] and not others and not self.backward_passes:
            (inner_variable,) = self.inner_definitions[variable]
            local_derivative = Diff(variable, inner_variable)
            builder.add_step(
                "path",
                {derivative: mul(local_derivative, Diff(inner_variable, parameter))},
                (parameter, inner_variable),
            )
            local_partial = derive_local_partial(variable, formula, inner_variable)
            builder.add_step(
                "local",
                {local_derivative: local_partial.result},
                (variable, formula),
                local_partial.steps,
            )
            builder.cancel_terms()
        else:
            builder.inline_definitions(self.model.definitions)

    def build_generic_group(self) -> ParameterGroup | None:
        """Return the weights of a linear form as one group θⱼ, or None if they form none."""
        model, linear_form = self.model, find_linear_form(self.model)
        if (
            linear_form is None
            or self.backward_passes
            or contains_symbol(model.loss, set(model.parameters))
        ):
            return None
        members = {
            parameter: x for parameter, x in linear_form.coefficients.items() if x in model.inputs
        }
        if model.penalty is not None:
            members = {
                parameter: members[parameter]
                for parameter in find_variables(model.penalty)
                if parameter in members
            }
        if (
            len(members) < _MIN_GROUP_SIZE
            or len({parameter.style.base for parameter in members}) > 1
        ):
            return None
        first_parameter, x = next(iter(members.items()))
        has_common_base = len({x.style.base for x in members.values()}) == 1
        style = x.style._replace(base=x.style.base if has_common_base else "x", subscript="j")
        parameter = Variable(
            "theta_j", Role.PARAMETER, SymbolStyle(first_parameter.style.base, "j")
        )
        generic_input = Variable("x_j", Role.INPUT, style, is_per_row=True)
        return ParameterGroup(
            parameter,
            generic_input,
            members,
            self._derive_partial(parameter, first_parameter, generic_input),
        )

    def build_unit_groups(self) -> tuple[ParameterGroup, ...]:
        """Return the weights of each unit of a network as one group."""
        groups = []
        for members in self._group_unit_weights().values() if self.backward_passes else ():
            if len(members) >= _MIN_GROUP_SIZE:
                weight, x = next(iter(members.items()))
                groups.append(ParameterGroup(weight, x, members, self.derive_partial(weight)))
        return tuple(groups)

    def _group_unit_weights(self) -> dict[tuple[Variable, bool], dict[Variable, Variable]]:
        """Return each weight that occurs only in a term w·x, with its input x.

        The weights are grouped by the definition that contains them and by whether they are
        penalized.
        """
        model = self.model
        use_counts = count_variable_uses([model.loss, *model.definitions.values()])
        weights = {variable for variable in model.parameters if use_counts[variable] == 1}
        row_variables = {
            variable for variable in (*model.inputs, *model.definitions) if variable.is_per_row
        }
        inputs = row_variables.difference(find_variables(model.loss))
        penalized_weights = set(find_variables(model.penalty or ONE))
        groups: dict[tuple[Variable, bool], dict[Variable, Variable]] = {}
        for variable, formula in model.definitions.items():
            for term in formula.args if isinstance(formula, Add) else ():
                if isinstance(term, Mul) and len(term.args) == 2:
                    w, x = term.args if term.args[0] in weights else term.args[::-1]
                    if w in weights and x in inputs:
                        groups.setdefault((variable, w in penalized_weights), {})[w] = x
        return groups
