"""Mistakes in applying the update rule: its sign, its learning rate and its order."""

from collections.abc import Iterator

from sympy import Add, Expr

from explainer.document import format_text
from explainer.symbolic.expressions import (
    ONE,
    Neg,
    Variable,
    add,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.structure import contains_symbol
from explainer.training.optimizers import RATE, THETA, G, create_optimizer
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
from explainer.tutor.mistakes.rewrites import (
    MAX_SINGLE_VARIANTS,
    make_substitution,
    remove_operands,
)
lazy from explainer.prepared_problem import PreparedProblem

_MAX_SEQUENTIAL_PARAMETERS = 25  # each sequential update costs one pass over the table


def _negate_update(formula: Expr, _: Variable) -> Expr:
    def negate_rate_terms(node: Expr) -> Expr | None:
        if not isinstance(node, Add) or not contains_symbol(node, {RATE}):
            return None
        negated_terms = (term.args[0] if isinstance(term, Neg) else Neg(term) for term in node.args)
        pairs = zip(node.args, negated_terms, strict=True)
        return add(
            *(
                negated if contains_symbol(original, {RATE}) else original
                for original, negated in pairs
            )
        )

    return rewrite_nodes(formula, negate_rate_terms)


def iter_update_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rules that change the sign or the learning rate in the update formula."""
    formulas = [formula for _, formula in create_optimizer(prepared.problem).assignments]
    has_rate_term = any(_negate_update(formula, THETA) != formula for formula in formulas)
    description = format_text(
        "The update adds the step where it should subtract it, so it goes uphill."
    )
    yield MistakeRule(
        "added-gradient",
        description,
        ("update",),
        _negate_update if has_rate_term else make_substitution({G: Neg(G)}),
    )

    def remove_learning_rate(formula: Expr, _: Variable) -> Expr:
        return substitute_nodes(
            remove_operands(formula, lambda factor: factor == RATE), {RATE: ONE}
        )

    description = format_text("The update leaves out the learning rate {}.", RATE)
    yield MistakeRule("missed-rate", description, ("update",), remove_learning_rate)


def iter_sequential_update_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rules in which a parameter's gradient reads others that are already updated."""
    parameters, mistake = prepared.model.parameters, "not-simultaneous"
    if len(parameters) < 2:
        return
    description = format_text(
        "A derivative was taken after another parameter had already been updated."
    )
    for order in (parameters, parameters[::-1]) * (len(parameters) <= _MAX_SEQUENTIAL_PARAMETERS):
        yield MistakeRule(
            mistake, description, (), update_groups=tuple((parameter,) for parameter in order)
        )
    for first in parameters[: MAX_SINGLE_VARIANTS * (len(parameters) > 2)]:
        rest = tuple(parameter for parameter in parameters if parameter != first)
        description = format_text(
            "The gradient was taken after {} had already been updated.", first
        )
        yield MistakeRule(mistake, description, (), update_groups=((first,), rest), is_rare=True)
