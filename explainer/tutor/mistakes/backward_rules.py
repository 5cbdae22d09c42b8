"""The mistake rules of a forward and a backward pass, for scalar and array models alike."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter

from sympy import Expr

from explainer.document import Text, format_inline_list, format_text
from explainer.quantities.adjoints import ChainOverrides
from explainer.quantities.registry import get_quantity_registry
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.arrays import get_shape, is_array_call
from explainer.symbolic.differentiation.identities import Pullback
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    Variable,
    count_variable_uses,
    find_variables,
    iter_subexpressions,
    mul,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.functions import FUNCTIONS, is_call
from explainer.symbolic.model.definition import Model
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
from explainer.tutor.mistakes.rewrites import MAX_SINGLE_VARIANTS
lazy from explainer.prepared_problem import PreparedProblem

ACTIVATIONS = ("sigmoid", "tanh", "relu", "softplus")
MAX_USE_COUNT = 4  # uses of one variable that are omitted in turn


def iter_backward_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rules that misapply the chain rule, or omit an activation function."""
    model = prepared.model
    calls = _find_calls(model, lambda node: is_call(node, *ACTIVATIONS))
    softmaxes = _find_calls(model, lambda node: is_array_call(node, "softmax"))
    yield from _iter_missed_activation_rules(model, [*calls, *softmaxes])
    if not get_quantity_registry(prepared).adjoints.is_defined:
        return
    yield from _iter_missed_path_rules(model)
    yield from _iter_wrong_argument_rules(model, calls)
    yield from _iter_extra_factor_rules(model, [*calls, *softmaxes])
    yield from _iter_updated_weight_rules(model)
    yield from _iter_row_average_rules(prepared)


def _find_calls(model: Model, is_selected: Callable[[Expr], bool]) -> list[Expr]:
    formulas = [*model.definitions.values(), *([] if model.targets else [model.loss])]
    nodes = (*iter_subexpressions(formula) for formula in formulas)
    return list(dict.fromkeys(filter(is_selected, nodes)))


def list_call_groups(model: Model, calls: Sequence[Expr]) -> list[tuple[Expr, ...]]:
    """Return the sets of `calls` at which one mistake may be made.

    They are each call, each layer, each function, the hidden calls, and all of them.
    """
    depths: dict[Expr, int] = {}
    for variable, formula in model.definitions.items():
        operand_depths = (depths.get(operand, 0) for operand in find_variables(formula))
        depths[variable] = depths[formula] = 1 + max(operand_depths, default=0)
    outputs = {model.definitions[prediction] for prediction in model.predictions}
    layers: dict[int, list[Expr]] = {}
    functions: dict[str, list[Expr]] = {}
    for call in calls:
        layers.setdefault(depths.get(call, 0), []).append(call)
        functions.setdefault(call.function, []).append(call)
    groups = [
        *([call] for call in calls[:MAX_SINGLE_VARIANTS]),
        *list(layers.values())[-MAX_SINGLE_VARIANTS:],
        *functions.values(),
        calls,
    ]
    groups += [[call for call in group if call not in outputs] for group in groups]
    return list(dict.fromkeys(map(tuple, filter(None, groups))))


def format_calls(calls: Sequence[Expr]) -> Text:
    """Return the first of `calls` as a list in a sentence."""
    return format_inline_list([strip_row_index(call) for call in calls[:3]])


def _make_chain_rule(mistake: str, description: Text, overrides: ChainOverrides) -> MistakeRule:
    return MistakeRule(mistake, description, ("gradient",), chain_overrides=overrides)


def _get_derivative(call: Expr, argument: Expr) -> Expr:
    """Return the derivative of the function of `call` at `argument`."""
    return FUNCTIONS[call.function].differentiate(argument)[0]


def _iter_missed_activation_rules(model: Model, calls: list[Expr]) -> Iterator[MistakeRule]:
    """Yield rules that omit activations, with the backward pass unchanged and adapted to that."""

    def remove_calls(group: tuple[Expr, ...], formula: Expr, owner: Variable) -> Expr:
        def unwrap_call(node: Expr) -> Expr | None:
            return rewrite_nodes(node.args[1], unwrap_call) if node in group else None

        return rewrite_nodes(formula, unwrap_call) if owner in model.definitions else formula

    for group in list_call_groups(model, calls):
        description = format_text(
            "The forward pass leaves out the activation function in {}.", format_calls(group)
        )
        identity_rules = dict.fromkeys(group, lambda adjoint: adjoint)
        for overrides in (None, ChainOverrides(identity_rules)):
            yield MistakeRule(
                "missed-activation",
                description,
                ("model",),
                partial(remove_calls, group),
                chain_overrides=overrides,
            )


def _iter_missed_path_rules(model: Model) -> Iterator[MistakeRule]:
    formulas = [*model.definitions.values(), model.loss]
    use_counts = count_variable_uses(formulas)
    variables = [
        variable
        for variable in (*reversed(model.definitions), *model.parameters)
        if use_counts[variable] > 1 and variable not in model.predictions
    ]

    def omit_term(index: int, terms: list[Expr]) -> list[Expr]:
        return terms[:index] + terms[index + 1 :] if terms[1:] else terms

    for variable in variables[:MAX_SINGLE_VARIANTS]:
        description = format_text(
            "{} is used more than once, but the gradient from one of its uses is missing.",
            strip_row_index(variable),
        )
        for index in range(min(use_counts[variable], MAX_USE_COUNT)):
            overrides = ChainOverrides(term_filters={variable: partial(omit_term, index)})
            yield _make_chain_rule("missed-path", description, overrides)
    if len(variables) > 1 or any(use_counts[variable] > 2 for variable in variables):
        description = format_text(
            "A value that is used more than once got the gradient from only one of its uses."
        )
        for retained_terms in (slice(1), slice(-1, None)):
            term_filters = dict.fromkeys(variables, itemgetter(retained_terms))
            yield _make_chain_rule("missed-path", description, ChainOverrides({}, term_filters))


def _iter_wrong_argument_rules(model: Model, calls: list[Expr]) -> Iterator[MistakeRule]:
    def use_input_as_output(call: Expr) -> Expr:
        return substitute_nodes(_get_derivative(call, call.args[1]), {call: call.args[1]})

    variants: dict[str, Callable[[Expr], Expr]] = {
        "The derivative of {} has the function's input where its output belongs.": (
            use_input_as_output
        ),
        "The derivative of {} was taken at the function's output, so the function was applied "
        "twice.": lambda call: _get_derivative(call, call),
    }
    smooth_calls = [call for call in calls if call.function != "relu"]
    for group in list_call_groups(model, smooth_calls):
        for template, derive in variants.items():
            rules = {call: partial(_append_factor, derive(call)) for call in group}
            description = format_text(template, format_calls(group))
            yield _make_chain_rule("wrong-derivative-argument", description, ChainOverrides(rules))


def _append_factor(factor: Expr, adjoint: Expr) -> Expr:
    return mul(adjoint, factor)


def _iter_extra_factor_rules(model: Model, calls: list[Expr]) -> Iterator[MistakeRule]:
    """Yield rules that apply the derivative of the output function twice."""

    def pull_back_twice(call: Expr, adjoint: Expr) -> Expr:
        operand = Variable("#operand", shape=get_shape(call))
        masked_call = substitute_nodes(call, {call.args[1]: operand})
        for _ in range(2):
            (adjoint,) = Pullback(operand, model.row_count_symbol).iter_terms(masked_call, adjoint)
        return substitute_nodes(adjoint, {operand: call.args[1]})

    outputs = [call for call in map(model.definitions.get, model.predictions) if call in calls]
    if outputs:
        description = format_text(
            "The derivative of {} was applied again, although it is already included.",
            format_calls(outputs),
        )
        rules = {call: partial(pull_back_twice, call) for call in outputs}
        yield _make_chain_rule("extra-chain-factor", description, ChainOverrides(rules))


def _iter_updated_weight_rules(model: Model) -> Iterator[MistakeRule]:
    """Yield a rule that passes the gradient back through weights that were already updated."""
    dependents, weights = set[Variable](), []
    for variable, formula in model.definitions.items():
        operands = find_variables(formula)
        parameters = [operand for operand in operands if operand in model.parameters]
        if not dependents.isdisjoint(operands):
            weights += parameters
        if parameters or not dependents.isdisjoint(operands):
            dependents.add(variable)
    updated_weights = {
        weight: Variable(
            f"new {weight.name}",
            weight.role,
            weight.style._replace(subscript=f"{weight.style.subscript},new".lstrip(",")),
            shape=weight.shape,
        )
        for weight in weights
    }
    if updated_weights:
        yield MistakeRule(
            "not-simultaneous",
            format_text("The gradient was passed back through a weight that was already updated."),
            ("gradient",),
            chain_overrides=ChainOverrides(substitutions=updated_weights),
        )


def _iter_row_average_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    adjoints, row_count = get_quantity_registry(prepared).adjoints, prepared.model.row_count_symbol
    if not adjoints.root.is_per_row:
        return

    def divide_adjoint(formula: Expr, owner: Variable) -> Expr:
        is_adjoint = owner in adjoints.variable_by_symbol
        return mul(Frac(ONE, row_count), formula) if is_adjoint else formula

    description = format_text(
        "This is the derivative of one row's loss, so it has no 1/{}. The rows are averaged later, "
        "in the gradient of each parameter.",
        row_count,
    )
    yield MistakeRule("missed-average", description, ("gradient",), divide_adjoint)
