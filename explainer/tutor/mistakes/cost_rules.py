"""The mistake rules for the logarithms and the penalty of a cost."""

from collections.abc import Iterator

from sympy import Add, Expr

from explainer.document import format_text
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    Neg,
    NumberLiteral,
    Variable,
    add,
    find_variables,
    iter_subexpressions,
    mul,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import is_call, make_call
from explainer.tutor.mistakes.array_differentiation import compute_array_gradient
from explainer.tutor.mistakes.array_rules import describe_replacement
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
lazy from explainer.prepared_problem import PreparedProblem


def iter_logarithm_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rules that take 1 − log p for log(1 − p), in the cost and in its gradient."""
    model, replacements = prepared.model, {}
    for node in iter_subexpressions(model.loss):
        match node.operands if is_call(node, "log") else ():
            case (Add(args=(minuend, Neg(args=(probability,)))),) if minuend == ONE:
                replacements[node] = subtract(ONE, make_call("log", probability))
    if not replacements:
        return
    expected, typed = next(iter(replacements.items()))
    mistake, description = "log-of-difference", describe_replacement(typed, expected)
    yield MistakeRule(
        mistake, description, ("cost",), lambda formula, _: substitute_nodes(formula, replacements)
    )
    cost = substitute_nodes(model.cost, replacements)

    def derive_gradient(formula: Expr, owner: Variable) -> Expr:
        if owner not in model.parameters:
            return formula
        return compute_array_gradient(cost, owner, model.definitions, model.row_count_symbol)

    yield MistakeRule(mistake, description, ("gradient",), derive_gradient, is_rare=True)


def _make_l2_term(prepared: PreparedProblem, parameter: Variable) -> Expr:
    model = prepared.model
    row_count = model.total_count_symbol or model.row_count_symbol or ONE
    return mul(Frac(NumberLiteral(repr(prepared.problem.l2)), row_count), parameter)


def iter_penalized_bias_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rule that extends the penalty of `l2` to the parameters that it spares."""
    model = prepared.model
    if not prepared.problem.l2 or model.penalty is None:
        return
    biases = set(model.parameters).difference(find_variables(model.penalty))

    def add_penalty(formula: Expr, owner: Variable) -> Expr:
        return add(formula, _make_l2_term(prepared, owner)) if owner in biases else formula

    description = format_text("The penalty was applied to a bias too.")
    yield MistakeRule("penalized-bias", description, ("gradient",), add_penalty)


def iter_missed_penalty_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rule that omits the penalty. On paper that counts as a convention instead."""
    model = prepared.model
    if (penalty := model.penalty) is None:
        return

    def subtract_penalty(formula: Expr, owner: Variable) -> Expr:
        return subtract(formula, compute_array_gradient(penalty, owner, {}, model.row_count_symbol))

    description = format_text(
        "The derivative of the penalty {} is missing.", strip_row_index(penalty)
    )
    yield MistakeRule("missed-penalty", description, ("gradient",), subtract_penalty)
