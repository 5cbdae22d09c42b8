"""The backward pass of a model without arrays, by the scalar rules."""

from dataclasses import replace
from functools import cached_property

from sympy import Expr

from explainer.symbolic.differentiation.backward_pass import BackwardPass
from explainer.symbolic.differentiation.steps import (
    DerivationBuilder,
    DerivationStep,
    PartialDerivation,
    derive_local_partial,
)
from explainer.symbolic.expressions import Diff, Variable, add, mul
from explainer.symbolic.model.symbol_table import get_display_name


class ScalarBackwardPass(BackwardPass):
    """Applies the chain rule as a sum over paths of adjoint × local derivative."""

    def _derive_adjoint(self, variable: Variable) -> tuple[DerivationStep, ...]:
        if self.consumers[variable] == [self.root]:
            return derive_local_partial(self.root, self.statements[self.root], variable).steps
        builder = DerivationBuilder(Diff(self.root, variable))
        self.apply_chain_rule(builder, variable)
        builder.finish()
        return tuple(builder.steps)

    def _is_reused(self, variable: Variable, node_count: int) -> bool:
        inputs = self.inputs[variable]
        return len(inputs) != 1 or inputs[0] in self.parameters

    def _suggest_delta_suffixes(self, variable: Variable) -> list[str]:
        is_preactivation = variable.name.startswith("z_")
        return [variable.style.subscript if is_preactivation else get_display_name(variable)]

    def _format_delta_subscript(self, suffix: str) -> str:
        is_only_output = suffix == "yhat" or (suffix in ("z", "u") and not self.deltas)
        return "" if is_only_output else super()._format_delta_subscript(suffix)

    @cached_property
    def _transitive_consumers(self) -> dict[Variable, set[Variable]]:
        """For each statement, those that read it directly or through others."""
        closure: dict[Variable, set[Variable]] = {}
        for variable in reversed(self.statements):
            consumers = self.consumers.get(variable, ())
            closure[variable] = {*(consumer, *closure[consumer]) for consumer in consumers}
        return closure

    def _build_path_factors(
        self, consumer: Variable, variable: Variable, should_expand: bool
    ) -> list[Expr]:
        """Return the factors ∂root/∂consumer and ∂consumer/∂variable.

        With `should_expand`, the first is split again if `consumer` has a single consumer itself.
        """
        if consumer == self.root:
            return [Diff(consumer, variable)]
        next_consumer, *others = self.consumers[consumer]
        if should_expand and not others and next_consumer != self.root:
            return [
                Diff(self.root, next_consumer),
                Diff(next_consumer, consumer),
                Diff(consumer, variable),
            ]
        return [Diff(self.root, consumer), Diff(consumer, variable)]

    def apply_chain_rule(self, builder: DerivationBuilder, variable: Variable) -> None:
        """Add the steps that replace ∂root/∂variable by adjoints times local derivatives."""
        consumers = self.consumers[variable]
        derivative, initial_formula, path_formula = Diff(self.root, variable), builder.formula, None
        local_partials = {
            consumer: derive_local_partial(consumer, self.statements[consumer], variable)
            for consumer in consumers
        }
        factors = [
            [local_partials[consumer].result]
            if consumer == self.root
            else [self.adjoints[consumer], local_partials[consumer].result]
            for consumer in consumers
        ]
        # If one consumer reads another, ∂consumer/∂variable could be misread as total.
        if self.root not in consumers and not any(
            self._transitive_consumers[consumer] & {*consumers} for consumer in consumers
        ):
            should_expand = variable in self.parameters and len(consumers) == 1
            path_sum = add(
                *(
                    mul(*self._build_path_factors(consumer, variable, should_expand))
                    for consumer in consumers
                )
            )
            if len(consumers) == 1 and len(path_sum.args) == 3:
                builder.add_step(
                    "long-path",
                    {derivative: path_sum},
                    (variable, *consumers, *self.consumers[consumers[0]]),
                )
            else:
                builder.add_step("path", {derivative: path_sum}, (variable, *consumers))
            path_formula = builder.steps[-1].after
            builder.formula = initial_formula  # the next step replaces all path factors
        substeps = [
            _summarize_local_derivative(local_partials[consumer], self.statements[consumer])
            for consumer in consumers
        ]
        result = add(*(mul(*path_factors) for path_factors in factors))
        builder.add_step("factors", {derivative: result}, (), substeps)
        if path_formula is not None:
            builder.steps[-1] = replace(builder.steps[-1], before=path_formula)


def _summarize_local_derivative(partial: PartialDerivation, definition: Expr) -> DerivationStep:
    """Return `partial` as a single step that has its derivation as substeps."""
    return DerivationStep(
        "local",
        partial.derivative,
        partial.result,
        (partial.derivative.args[0], definition),
        partial.steps,
    )
