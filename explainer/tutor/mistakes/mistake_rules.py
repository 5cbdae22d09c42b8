"""Construction of the mistake rules for a problem, from its own formulas."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from sympy import Add, Expr, Pow

from explainer.document import Role, Text, format_text
from explainer.quantities.registry import get_quantity_registry
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.dependencies import expand_definitions
from explainer.symbolic.differentiation.steps import DerivationBuilder
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    Neg,
    RowSum,
    Variable,
    add,
    find_variables,
    iter_subexpressions,
    mul,
    power,
    remove_prime,
    rewrite_nodes,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.model.structure import contains_symbol
from explainer.tutor.mistakes.algorithm_rules import iter_algorithm_rules
from explainer.tutor.mistakes.array_differentiation import compute_array_gradient
from explainer.tutor.mistakes.array_rules import iter_array_rules, preserve_shapes
from explainer.tutor.mistakes.backward_rules import (
    format_calls,
    iter_backward_rules,
    list_call_groups,
)
from explainer.tutor.mistakes.cost_rules import iter_logarithm_rules, iter_penalized_bias_rules
from explainer.tutor.mistakes.differentiation import (
    OmittedFactor,
    compute_derivative,
    find_inner_expressions,
    find_weighted_products,
)
from explainer.tutor.mistakes.faulty_formulas import MistakeRule, Stage
from explainer.tutor.mistakes.rewrites import (
    MAX_SINGLE_VARIANTS,
    FormulaRewrite,
    make_substitution,
    remove_operands,
)
from explainer.tutor.mistakes.update_rules import iter_sequential_update_rules, iter_update_rules
lazy from explainer.prepared_problem import PreparedProblem

_TRUNCATED_CHAIN_TEMPLATE = "The chain rule stops early: the derivative of {} is missing."
_INPUT_STAGES: tuple[Stage, ...] = ("model", "row", "cost", "gradient")
_HALF = Frac(ONE, TWO)


@lru_cache(maxsize=8)
def build_mistake_rules(prepared: PreparedProblem) -> tuple[MistakeRule, ...]:
    """Return all mistake rules in order of application, those that redifferentiate first."""
    has_arrays = prepared.model.has_arrays
    generators = (
        iter_array_rules if has_arrays else _iter_chain_factor_rules,
        _iter_squared_sum_rules,
        partial(_iter_marking_only_rules, iter_logarithm_rules),
        partial(_iter_marking_only_rules, iter_backward_rules),
        _iter_sign_rules,
        _iter_dropped_constant_rules,
        _iter_factor_of_two_rules,
        _iter_averaging_rules,
        partial(_iter_marking_only_rules, iter_penalized_bias_rules),
        _iter_unscaled_input_rules,
        iter_update_rules,
        iter_algorithm_rules,
        iter_sequential_update_rules,
    )
    rules = (*generate_rules(prepared) for generate_rules in generators)
    return tuple(map(preserve_shapes, rules) if has_arrays else rules)


def _iter_marking_only_rules(
    generate_rules: Callable[[PreparedProblem], Iterator[MistakeRule]], prepared: PreparedProblem
) -> Iterator[MistakeRule]:
    return (replace(rule, is_marking_only=True) for rule in generate_rules(prepared))


def _make_rederivation(
    cost: Expr, prepared: PreparedProblem, omitted: OmittedFactor | None = None
) -> FormulaRewrite:
    definitions = prepared.model.definitions
    variable_by_formula = {
        formula: variable for variable, formula in definitions.items() if not formula.is_Atom
    }

    def derive_gradient(formula: Expr, parameter: Variable) -> Expr:
        function = cost
        if parameter not in prepared.model.parameters:  # the symbol of an adjoint
            if omitted is None:
                return formula
            adjoints = get_quantity_registry(prepared).adjoints
            function, parameter = adjoints.root_formula, adjoints.variable_by_symbol[parameter]
        if prepared.model.has_arrays:
            row_count = prepared.model.row_count_symbol
            return compute_array_gradient(cost, parameter, definitions, row_count)
        builder = DerivationBuilder(
            substitute_nodes(
                compute_derivative(function, parameter, definitions, omitted), variable_by_formula
            )
        )
        builder.finish()
        return builder.formula

    return derive_gradient


def _iter_chain_factor_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    model, mistake = prepared.model, "missed-chain-factor"

    def is_input(factor: Expr) -> bool:
        variables = find_variables(factor)
        return bool(variables) and all(variable.role is Role.INPUT for variable in variables)

    def make_rule(description: Text, omitted: OmittedFactor, is_rare: bool = False) -> MistakeRule:
        return MistakeRule(
            mistake,
            description,
            ("gradient",),
            _make_rederivation(model.cost, prepared, omitted),
            is_rare=is_rare,
        )

    if model.inputs:
        description = format_text(
            "The derivative of the inside, the input that the parameter multiplies, is missing."
        )
        yield MistakeRule(
            mistake,
            description,
            ("gradient",),
            lambda formula, _: remove_operands(formula, is_input),
        )
    inner_expressions = [*find_inner_expressions(formula) for formula in model.definitions.values()]
    calls = [
        node
        for formula in model.definitions.values()
        for node in iter_subexpressions(formula)
        if isinstance(node, Call)
    ]
    for node in [*reversed(model.definitions), *inner_expressions][: 2 * MAX_SINGLE_VARIANTS]:
        yield make_rule(
            format_text(_TRUNCATED_CHAIN_TEMPLATE, strip_row_index(node)),
            OmittedFactor("total", (node,)),
        )
    for node in find_inner_expressions(model.loss)[:MAX_SINGLE_VARIANTS]:
        description = format_text(_TRUNCATED_CHAIN_TEMPLATE, strip_row_index(node))
        yield make_rule(description, OmittedFactor("total", (node,)), is_rare=bool(model.targets))
    for group in list_call_groups(model, calls):
        call_list = format_calls(group)
        yield make_rule(
            format_text("A link of the chain is missing: the derivative of {}.", call_list),
            OmittedFactor("local", group),
        )
    if products := tuple(
        *find_weighted_products(formula, model.definitions)
        for formula in model.definitions.values()
    ):
        description = format_text(
            "A link of the chain is missing: the weight that passes the change on."
        )
        yield make_rule(description, OmittedFactor("local", products))


def _iter_squared_sum_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    model, mistake = prepared.model, "squared-the-sum"
    power_sums = [
        node
        for node in iter_subexpressions(model.loss)
        if isinstance(node, RowSum) and isinstance(node.args[0], Pow)
    ]
    base_sums = {
        row_sum: RowSum(row_sum.args[0].base, model.row_count_symbol)
        for row_sum in power_sums
        if row_sum.args[0].exp == TWO
    }
    if not base_sums:
        return
    squared = {row_sum: power(base_sum, TWO) for row_sum, base_sum in base_sums.items()}
    description = format_text("The errors were added first and squared afterwards.")
    yield MistakeRule(mistake, description, ("cost",), make_substitution(squared))
    yield MistakeRule(
        mistake,
        description,
        ("gradient",),
        _make_rederivation(substitute_nodes(model.cost, squared), prepared),
        is_rare=True,
    )
    means = {row_sum: Frac(square, model.row_count_symbol) for row_sum, square in squared.items()}
    description = format_text("The errors were averaged first and squared afterwards.")
    yield MistakeRule(mistake, description, ("cost",), make_substitution(means), is_rare=True)


def _iter_wrong_factor_rules(
    prepared: PreparedProblem,
    mistake: str,
    description: Text,
    scale: Callable[[Expr], Expr],
    stages: tuple[Stage, ...] = ("cost", "gradient"),
) -> Iterator[MistakeRule]:
    """Yield rules that apply `scale` to a whole formula, to its row sums, or to one term."""

    def scale_row_sums(formula: Expr, _: Variable) -> Expr:
        return rewrite_nodes(
            formula, lambda node: scale(node) if isinstance(node, RowSum) else None
        )

    def make_term_scaler(term_slice: slice) -> FormulaRewrite:
        def rewrite_formula(formula: Expr, owner: Variable) -> Expr:
            # An adjoint belongs to the loss, which precedes the penalty.
            is_single_term = not isinstance(formula, Add) or owner.role is Role.GRADIENT
            terms = [formula] if is_single_term else list(formula.args)
            if not (is_single_term and term_slice.start):
                terms[term_slice] = map(scale, terms[term_slice])
            return add(*terms)

        return rewrite_formula

    yield MistakeRule(mistake, description, stages, lambda formula, _: scale(formula))
    if any(
        isinstance(node, Call) and node.has(RowSum)
        for node in iter_subexpressions(prepared.model.loss)
    ):
        yield MistakeRule(mistake, description, stages, scale_row_sums)
    registry = get_quantity_registry(prepared)
    if len(registry.errors) < 2 and any(
        isinstance(formula, Add) for formula in registry.formulas.values()
    ):
        for template, term_slice in (
            ("{} That is in the first term only.", slice(0, 1)),
            ("{} That is in the last term only.", slice(-1, None)),
        ):
            term_description = format_text(template, description)
            yield MistakeRule(mistake, term_description, stages, make_term_scaler(term_slice))


def _iter_sign_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    mistake = "lost-minus"
    if errors := list(get_quantity_registry(prepared).errors.values()):
        negated_errors = {error: subtract(error.args[1].args[0], error.args[0]) for error in errors}
        description = format_text(
            "The sign is flipped: {negated} stands where {error} belongs.",
            negated=strip_row_index(negated_errors[errors[0]]),
            error=strip_row_index(errors[0]),
        )
        yield MistakeRule(
            mistake, description, ("row", "gradient"), make_substitution(negated_errors)
        )
    description = format_text("The sign is flipped: a minus was lost on the way to the gradient.")
    yield from _iter_wrong_factor_rules(prepared, mistake, description, Neg, ("gradient",))
    if isinstance(loss := prepared.model.loss, Neg):
        description = format_text("The minus in front of the cost was lost.")
        yield MistakeRule(mistake, description, ("cost",), make_substitution({loss: loss.args[0]}))


def _iter_dropped_constant_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    model, definitions = prepared.model, get_quantity_registry(prepared).definitions

    def make_term_remover(constants: set[Variable]) -> FormulaRewrite:
        def rewrite_formula(formula: Expr, parameter: Variable) -> Expr:
            if parameter not in model.parameters:  # the symbol of an adjoint
                return formula
            expanded = expand_definitions(formula, definitions)
            reduced = remove_operands(
                expanded,
                lambda term: (
                    contains_symbol(term, constants) and not contains_symbol(term, {parameter})
                ),
                Add,
            )
            return formula if reduced == expanded else reduced

        return rewrite_formula

    used_variables = {
        *find_variables(formula) for formula in (model.loss, *model.definitions.values())
    }
    candidates = [
        *model.parameters,
        *(variable for variable in model.fixed if variable in used_variables),
    ]
    if len(model.parameters) > 1:
        description = format_text("What is held constant has vanished from the formula.")
        yield MistakeRule(
            "dropped-constant", description, ("gradient",), make_term_remover(set(model.parameters))
        )
    if len(candidates) > 2 or len(candidates) > len(model.parameters):
        candidates.sort(key=lambda variable: variable != model.intercept)
        for variable in candidates[:MAX_SINGLE_VARIANTS]:
            description = format_text(
                "{} is held constant, and has vanished from the formula.", variable
            )
            yield MistakeRule(
                "dropped-constant", description, ("gradient",), make_term_remover({variable})
            )


def _iter_factor_of_two_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    doubled = format_text("A ½ was dropped, or a 2 was counted again, which doubles the result.")
    halved = format_text("A 2 was dropped, or there is a ½ too many, which halves the result.")
    yield from _iter_wrong_factor_rules(prepared, "factor-of-two", doubled, _make_multiplier(TWO))
    yield from _iter_wrong_factor_rules(prepared, "factor-of-two", halved, _make_multiplier(_HALF))


def _make_multiplier(factor: Expr) -> Callable[[Expr], Expr]:
    return lambda formula: mul(factor, formula)


def _iter_averaging_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    if (row_count := prepared.model.row_count_symbol) is None:
        return
    outer_factors = rewrite_nodes(
        prepared.model.loss, lambda node: ONE if isinstance(node, RowSum) else None
    )
    if contains_symbol(outer_factors, {row_count}):
        description = format_text("The sum was not divided by {}, the number of rows.", row_count)
        factor = row_count
    else:
        description = format_text(
            "This cost is a plain sum, but it was divided by {} like a mean.", row_count
        )
        factor = Frac(ONE, row_count)
    yield from _iter_wrong_factor_rules(
        prepared, "missed-average", description, _make_multiplier(factor)
    )


def _iter_unscaled_input_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    raw_inputs = {x: remove_prime(x) for x in prepared.scaled_inputs}
    if not raw_inputs:
        return
    mistake = "unscaled-input"
    description = format_text("A raw input went in, but the model works on scaled ones.")
    yield MistakeRule(mistake, description, _INPUT_STAGES, make_substitution(raw_inputs))
    partial_description = format_text(
        "The predictions use the scaled input, but the derivative multiplies by the raw one."
    )
    yield MistakeRule(mistake, partial_description, ("gradient",), make_substitution(raw_inputs))
    partial_description = format_text("The predictions were made from the raw input.")
    yield MistakeRule(
        mistake, partial_description, ("model",), make_substitution(raw_inputs), is_rare=True
    )
    for x in list(raw_inputs)[: MAX_SINGLE_VARIANTS * (len(raw_inputs) > 1)]:
        description = format_text(
            "The raw {} went in, but the model works on scaled inputs.",
            strip_row_index(raw_inputs[x]),
        )
        yield MistakeRule(
            mistake,
            description,
            _INPUT_STAGES,
            make_substitution({x: raw_inputs[x]}),
            is_rare=True,
        )
