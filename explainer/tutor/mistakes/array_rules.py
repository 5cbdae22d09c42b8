"""The mistake rules that are particular to a problem with vectors and matrices."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice

from sympy import Expr, Mul

from explainer.document import Text, format_text
from explainer.quantities.registry import get_quantity_registry
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.arrays import MatrixProduct, get_shape, is_array_call, make_array_call
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    MatrixTranspose,
    Variable,
    find_variables,
    iter_nodes_of_type,
    iter_subexpressions,
    mul,
    power,
    rewrite_nodes,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call
from explainer.tutor.mistakes.array_differentiation import compute_array_gradient
from explainer.tutor.mistakes.array_edits import (
    WRONG_TRANSPOSE,
    find_shape,
    iter_node_edits,
    join_factors,
)
from explainer.tutor.mistakes.backward_rules import format_calls, list_call_groups
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
lazy from explainer.prepared_problem import PreparedProblem

_MAX_EDITED_PRODUCTS = 12
_MISSED_FACTOR, _SOFTMAX_DIAGONAL = "missed-chain-factor", "softmax-diagonal"
TRANSPOSED_RESULT = format_text("The result is transposed: its rows and columns are swapped.")


def iter_array_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rules that differentiate or multiply arrays incorrectly."""
    yield from _iter_softmax_rules(prepared)
    yield from _iter_activation_rules(prepared)
    yield from _iter_product_rules(prepared)
    yield from _iter_squared_norm_rules(prepared)


def preserve_shapes(mistake_rule: MistakeRule) -> MistakeRule:
    """Return `mistake_rule`, restricted to the formulas whose shape it does not change."""

    def rewrite_formula(formula: Expr, owner: Variable) -> Expr:
        rewritten = mistake_rule.rewrite(formula, owner)
        return rewritten if find_shape(rewritten) == get_shape(formula) else formula

    return replace(mistake_rule, rewrite=rewrite_formula)


def describe_replacement(typed: Expr, expected: Expr) -> Text:
    """Return the sentence that names the subexpression `typed`, and `expected` as its fix."""
    return format_text(
        "{typed} stands where {expected} belongs.",
        typed=strip_row_index(typed),
        expected=strip_row_index(expected),
    )


def _get_forward_definitions(prepared: PreparedProblem) -> dict[Variable, Expr]:
    return prepared.model.definitions | prepared.derivation.intermediates


def _list_backward_formulas(prepared: PreparedProblem) -> list[Expr]:
    derivation = prepared.derivation
    deltas = (
        formula
        for variable, formula in derivation.definitions.items()
        if variable not in derivation.intermediates
    )
    return [*deltas, *derivation.gradient.values()]


def _make_backward_rule(
    prepared: PreparedProblem, mistake: str, description: Text, rewrite: Callable[[Expr], Expr]
) -> MistakeRule:
    """Return a rule that applies `rewrite` to each δ and to the gradient."""
    forward = _get_forward_definitions(prepared)
    return MistakeRule(
        mistake,
        description,
        ("model", "gradient"),
        lambda formula, owner: formula if owner in forward else rewrite(formula),
    )


def _substitute_with(replacements: Mapping[Expr, Expr]) -> Callable[[Expr], Expr]:
    return lambda formula: substitute_nodes(formula, replacements)


def _iter_softmax_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    model, derivation = prepared.model, prepared.derivation
    formulas = (model.cost, *model.definitions.values())
    nodes = (*iter_subexpressions(formula) for formula in formulas)
    if not any(is_array_call(node, "softmax") for node in nodes):
        return
    derivative_by_delta = {
        partial.result_variable: partial.derivative for partial in derivation.backward_partials
    }

    @cache
    def derive_with_diagonal(function: Expr, variable: Variable) -> Expr:
        return compute_array_gradient(
            function, variable, model.definitions, model.row_count_symbol, is_softmax_diagonal=True
        )

    def rewrite_formula(formula: Expr, owner: Variable) -> Expr:
        if owner in model.parameters:
            return derive_with_diagonal(model.cost, owner)
        adjoints = get_quantity_registry(prepared).adjoints
        if owner in adjoints.variable_by_symbol:
            return derive_with_diagonal(adjoints.root_formula, adjoints.variable_by_symbol[owner])
        if owner in derivative_by_delta:
            root, variable = derivative_by_delta[owner].args
            if variable in model.definitions:
                return derive_with_diagonal(derivation.row_costs[root], variable)
        return formula

    description = format_text(
        "Softmax was differentiated like a sigmoid, as p(1 − p) for each entry. That is only the "
        "diagonal of its Jacobian."
    )
    yield MistakeRule(_SOFTMAX_DIAGONAL, description, ("model", "gradient"), rewrite_formula)
    if model.cost_preset == "cross-entropy" and model.classes:
        (yhat,), (y,) = model.predictions, model.targets
        error, diagonal = subtract(yhat, y), (yhat, subtract(ONE, yhat))
        description = format_text(
            "{error} was multiplied by {diagonal}, the diagonal of softmax's Jacobian. It already "
            "includes the derivative of softmax.",
            error=strip_row_index(error),
            diagonal=strip_row_index(mul(*diagonal)),
        )
        rewrite = _substitute_with({error: mul(error, *diagonal)})
        yield _make_backward_rule(prepared, _SOFTMAX_DIAGONAL, description, rewrite)


def _iter_activation_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield rules that omit the derivative of one activation, or of several."""
    forward = _get_forward_definitions(prepared)
    output_by_formula = {formula: variable for variable, formula in forward.items()}
    calls = list(dict.fromkeys(iter_nodes_of_type(forward.values(), Call)))
    for group in list_call_groups(prepared.model, calls):
        call_list = format_calls(group)
        template = (
            "The ReLU's mask is missing: the derivative of {} is 0 wherever its input is negative."
            if all(call.function == "relu" for call in group)
            else "A link of the chain is missing: the derivative of {}."
        )
        rewrite = _make_derivative_remover({call: output_by_formula.get(call) for call in group})
        yield _make_backward_rule(
            prepared, _MISSED_FACTOR, format_text(template, call_list), rewrite
        )


def _make_derivative_remover(outputs: Mapping[Call, Variable | None]) -> Callable[[Expr], Expr]:
    """Return a function that removes the derivative of each call in `outputs` from a formula."""

    def find_derivative(factors: tuple[Expr, ...], call: Call) -> list[Expr]:
        """Return the `factors` that are functions of the call's input or output alone."""
        arguments = {call.operands[0], outputs[call]}
        variables = {*find_variables(call), outputs[call]}
        matches = [
            factor
            for factor in factors
            if variables.issuperset(find_variables(factor))
            and not arguments.isdisjoint(iter_subexpressions(factor))
        ]
        # The output alone is the input of the next layer, as in δ·h.
        return matches if any(factor.args for factor in matches) else []

    def remove_derivatives(node: Expr) -> Expr | None:
        if not isinstance(node, Mul):
            return None
        removed = {*find_derivative(node.args, call) for call in outputs}
        factors = [factor for factor in node.args if factor not in removed]
        return mul(*(rewrite_nodes(factor, remove_derivatives) for factor in factors))

    return lambda formula: rewrite_nodes(formula, remove_derivatives)


def _iter_product_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the wrong transposes, products and omitted factors that leave the shapes matching."""
    backward = _list_backward_formulas(prepared)
    forward = [*_get_forward_definitions(prepared).values(), prepared.model.cost]
    forward_products = set(iter_nodes_of_type(forward, MatrixProduct | Mul))
    products = dict.fromkeys(iter_nodes_of_type([*backward, *forward], MatrixProduct | Mul))
    edits = (
        edit
        for product in products
        for edit in iter_node_edits(product)
        if find_shape(edit.after) == get_shape(product)
    )
    for mistake, before, after in islice(edits, 4 * _MAX_EDITED_PRODUCTS):
        description, rewrite = (
            describe_replacement(after, before),
            _substitute_with({before: after}),
        )
        if before in forward_products:
            yield MistakeRule(
                mistake,
                description,
                ("model", "cost", "gradient"),
                lambda formula, _, rewrite=rewrite: rewrite(formula),  # type: ignore[misc]
            )
        else:
            yield _make_backward_rule(prepared, mistake, description, rewrite)
    yield MistakeRule(
        WRONG_TRANSPOSE,
        TRANSPOSED_RESULT,
        ("gradient",),
        lambda formula, owner: MatrixTranspose(formula) if owner.shape else formula,
    )
    chain_products = (
        product
        for product in products
        if isinstance(product, MatrixProduct) and product not in forward_products
    )
    for product in islice(chain_products, _MAX_EDITED_PRODUCTS):
        for index, factor in enumerate(product.args):
            remainder = join_factors(*product.args[:index], *product.args[index + 1 :])
            if isinstance(factor, MatrixTranspose) and find_shape(remainder) == get_shape(product):
                description = format_text(
                    "A link of the chain is missing: {}, which passes the change on.",
                    strip_row_index(factor),
                )
                rewrite = _substitute_with({product: remainder})
                yield _make_backward_rule(prepared, _MISSED_FACTOR, description, rewrite)


def _iter_squared_norm_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    loss = prepared.model.loss
    squared_sums = {
        power(node, TWO): power(make_array_call("sum", node.operand), TWO)
        for node in iter_subexpressions(loss)
        if is_array_call(node, "norm")
    }
    if (cost := substitute_nodes(loss, squared_sums)) != loss:
        description = format_text("The errors were added first and squared afterwards.")
        rewrite = _substitute_with({loss: cost})
        yield MistakeRule(
            "squared-the-sum", description, ("cost",), lambda formula, _: rewrite(formula)
        )
