"""Step-by-step differentiation: the order in which rules apply, and which of them share a step."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from sympy import Add, Expr, Mul

from explainer.symbolic.differentiation.rules import MINOR_RULES, apply_next_rule
from explainer.symbolic.expressions import (
    Diff,
    Highlighted,
    Variable,
    find_outermost,
    rebuild_node,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.simplify import (
    clear_denominators,
    distribute_negation,
    expand_sums,
    extract_factor,
    simplify_expression,
)


class IdentityUse(NamedTuple):
    """An application of the array identity `rule` to `operation`, with respect to `operand`."""

    rule: str
    operation: Expr
    operand: Expr


@dataclass(frozen=True)
class DerivationStep:
    """One rewrite: `before` equals `after` by `rule`. The change is Highlighted in both."""

    rule: str
    before: Expr
    after: Expr
    operands: tuple[Expr, ...] = ()  # the expressions that the rule's explanation refers to
    substeps: tuple[DerivationStep, ...] = ()
    identities: tuple[IdentityUse, ...] = ()  # those that an array step applies, outermost first

    def substitute(self, replacements: Mapping[Variable, Expr]) -> DerivationStep:
        """Return a copy of this step and its substeps with `replacements` applied."""
        before, after, *operands = (
            substitute_nodes(node, replacements)
            for node in (self.before, self.after, *self.operands)
        )
        substeps = tuple(step.substitute(replacements) for step in self.substeps)
        return DerivationStep(self.rule, before, after, tuple(operands), substeps)


@dataclass(frozen=True)
class PartialDerivation:
    """The steps that rewrite `derivative` to a formula without derivatives."""

    derivative: Diff
    steps: tuple[DerivationStep, ...]
    result_variable: Variable | None = None  # names the result in later derivations

    @property
    def result(self) -> Expr:
        """The formula after the last step."""
        return flatten_highlights(self.steps[-1].after)


@lru_cache(maxsize=1024)  # consecutive steps share most of their subexpressions
def flatten_highlights(expr: Expr) -> Expr:
    """Return `expr` without highlights, flattening the sums and products that they grouped."""
    node_type, old_args = type(expr), expr.args
    if node_type is Highlighted:
        return flatten_highlights(old_args[0])
    args: list[Expr] = []
    for arg in old_args:
        flattened = flatten_highlights(arg) if arg.args else arg
        should_merge = node_type is Mul or (node_type is Add and isinstance(arg, Highlighted))
        args += flattened.args if should_merge and type(flattened) is node_type else [flattened]
    return expr if tuple(args) == old_args else rebuild_node(expr, args)


def find_pending_derivatives(expr: Expr) -> list[Diff]:
    """Return the distinct unevaluated derivatives in `expr`."""
    return list(find_outermost(expr, lambda node: type(node) is Diff or None))


class DerivationBuilder:
    """Rewrites `formula` and records each step. Only `dependent_variables` are not constant."""

    def __init__(self, formula: Expr, dependent_variables: Collection[Variable] = ()) -> None:
        self.formula, self.dependent_variables = formula, dependent_variables
        self.steps: list[DerivationStep] = []

    def is_dependent(self, expr: Expr) -> bool:
        """Return whether `expr` contains one of `dependent_variables`."""
        return contains_symbol(expr, self.dependent_variables)

    def add_step(
        self,
        rule: str,
        replacements: Mapping[Expr, Expr],
        operands: Iterable[Expr] = (),
        substeps: Iterable[DerivationStep] = (),
        identities: Iterable[IdentityUse] = (),
    ) -> None:
        """Record a step that replaces each key of `replacements` by its value."""
        if self.formula in replacements:  # then nothing is highlighted
            before, after = self.formula, replacements[self.formula]
        else:
            before = substitute_nodes(self.formula, {old: Highlighted(old) for old in replacements})
            after = substitute_nodes(
                self.formula, {old: Highlighted(new) for old, new in replacements.items()}
            )
        self.steps.append(
            DerivationStep(rule, before, after, tuple(operands), tuple(substeps), tuple(identities))
        )
        self.formula = flatten_highlights(after)

    def replace_formula(self, rule: str, result: Expr, *operands: Expr) -> None:
        """Record a step that replaces the whole formula by `result`, unless they are equal."""
        if flatten_highlights(result) != self.formula:
            self.add_step(rule, {self.formula: flatten_highlights(result)}, operands)

    def _apply_minor_rules(self, derivative: Diff) -> DerivationBuilder:
        """Return a new builder that has applied MINOR_RULES to `derivative` exhaustively."""
        builder = DerivationBuilder(derivative, self.dependent_variables)
        while applications := {
            pending: application
            for pending in find_pending_derivatives(builder.formula)
            if (application := apply_next_rule(pending, self.is_dependent))
            and application.rule in MINOR_RULES
        }:
            rule = next(iter(applications.values())).rule
            matching_applications = {
                pending: application
                for pending, application in applications.items()
                if application.rule == rule
            }
            operands = [*application.operands for application in matching_applications.values()]
            builder.add_step(
                rule,
                {
                    pending: application.result
                    for pending, application in matching_applications.items()
                },
                operands,
            )
        return builder

    def _add_minor_rules_step(self, derivatives: list[Diff]) -> None:
        builders = {derivative: self._apply_minor_rules(derivative) for derivative in derivatives}
        substeps = [*builder.steps for builder in builders.values()]
        results = {
            derivative: _simplify_coefficients(builder.formula)
            for derivative, builder in builders.items()
        }
        rules = {step.rule for step in substeps}
        if not any(map(find_pending_derivatives, results.values())):
            derivative, result = next(iter(results.items()))
            self.add_step("linear", results, (derivative.args[0], result), substeps)
        elif len(substeps) == 1:
            self.add_step(substeps[0].rule, results, substeps[0].operands)
        else:
            rule = next((rule for rule in ("rows", "sum") if rule in rules), "constants")
            self.add_step(rule, results, (), substeps)

    def apply_rules(self) -> None:
        """Apply rules until every pending derivative is that of a defined variable."""
        while applications := {
            derivative: application
            for derivative in find_pending_derivatives(self.formula)
            if (application := apply_next_rule(derivative, self.is_dependent))
        }:
            if minor_derivatives := [
                derivative
                for derivative, application in applications.items()
                if application.rule in MINOR_RULES
            ]:
                self._add_minor_rules_step(minor_derivatives)
                continue
            selected = max(
                applications, key=lambda derivative: applications[derivative].rule == "chain"
            )
            rule_key = _get_rule_key(selected, applications[selected].rule)
            replacements = {
                derivative: application.result
                for derivative, application in applications.items()
                if _get_rule_key(derivative, application.rule) == rule_key
            }
            self.add_step(
                applications[selected].rule, replacements, applications[selected].operands
            )

    def collect_derivatives(self) -> None:
        """Factor out each repeated derivative, so that it is evaluated once."""
        for derivative in find_pending_derivatives(self.formula):
            self.replace_formula("collect", extract_factor(self.formula, derivative), derivative)

    def cancel_terms(self) -> None:
        """Record the steps in which denominators or terms cancel, if any do."""
        simplified = simplify_expression(self.formula)
        if (cleared := clear_denominators(simplified)) != simplified:
            self.replace_formula("clear", cleared)
        if (expanded := expand_sums(cleared)) != cleared:
            self.replace_formula("expand", distribute_negation(simplify_expression(expanded)))

    def finish(self) -> None:
        """Record the final cancellation and simplification steps."""
        self.cancel_terms()
        self.replace_formula("tidy", simplify_expression(self.formula))

    def inline_definitions(self, definitions: Mapping[Variable, Expr]) -> None:
        """Replace the variable in each pending derivative by its entry in `definitions`."""
        variables = [derivative.args[0] for derivative in find_pending_derivatives(self.formula)]
        replacements = {
            derivative: Diff(definitions[derivative.args[0]], derivative.args[1])
            for derivative in find_pending_derivatives(self.formula)
        }
        self.add_step("definition", replacements, variables)
        if len(self.steps) > 1 and self.steps[-2].rule == "constant-term":
            # Dropping y from ∂(ŷ − y) and inlining ŷ are merged into one step.
            constant_step, definition_step = self.steps[-2:]
            substeps = (replace(constant_step, substeps=()), definition_step)
            operands = (variables[0], *constant_step.operands)
            self.steps[-2:] = [
                DerivationStep(
                    "data-term", constant_step.before, definition_step.after, operands, substeps
                )
            ]


def _get_rule_key(derivative: Diff, rule: str) -> object:
    """Return a key that is equal for derivatives that can share a step and its explanation."""
    expr = derivative.args[0]
    if rule in ("chain", "function"):
        return expr.exp if expr.is_Pow else expr.function
    return rule


def _simplify_coefficients(expr: Expr) -> Expr:
    """Return `expr` with its derivative-free products simplified."""
    if not find_pending_derivatives(expr):
        return simplify_expression(expr)
    return rewrite_nodes(expr, _simplify_constant_product)


def _simplify_constant_product(node: Expr) -> Expr | None:
    if isinstance(node, Diff):
        return node
    return (
        simplify_expression(node)
        if isinstance(node, Mul) and not find_pending_derivatives(node)
        else None
    )


def derive_local_partial(output: Variable, formula: Expr, variable: Variable) -> PartialDerivation:
    """Return the derivation of ∂output/∂variable from `formula`, other variables being constant."""
    builder = DerivationBuilder(Diff(formula, variable), {variable})
    builder.apply_rules()
    if not formula.is_Atom:  # σ(z)(1 − σ(z)) is ŷ(1 − ŷ)
        builder.replace_formula(
            "reuse", substitute_nodes(builder.formula, {formula: output}), output, formula
        )
    builder.finish()
    return PartialDerivation(Diff(output, variable), tuple(builder.steps))
