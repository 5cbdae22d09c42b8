"""The explanation that the user sees for each differentiation rule."""

from collections.abc import Callable, Iterable

from sympy import Expr

from explainer.document import Role, Text, format_inline_list, format_text, join_texts
from explainer.reports.derivation.array_explanations import ARRAY_EXPLAINERS, MAX_QUOTED_SIZE
from explainer.symbolic.differentiation.steps import (
    DerivationStep,
    find_pending_derivatives,
    flatten_highlights,
)
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ZERO,
    Frac,
    Neg,
    NumberLiteral,
    Variable,
    iter_subexpressions,
    mul,
    power,
    rewrite_nodes,
)
from explainer.symbolic.functions import FUNCTIONS, Call, is_call
from explainer.symbolic.simplify import Product, count_nodes
from explainer.text_format import capitalize_first

U = Variable("u")

RULE_NAMES = {
    "rows": "sum over the rows",
    "sum": "sum rule",
    "constant": "constant rule",
    "constant-term": "constant rule",
    "constants": "constant rule",
    "data-term": "constant rule",
    "constant-factor": "constant factor",
    "identity": "derivative of a straight line",
    "linear": "derivative of a straight line",
    "one-term": "derivative of a straight line",
    "power": "power rule",
    "general-power": "power rule",
    "chain": "chain rule",
    "path": "chain rule",
    "long-path": "chain rule",
    "reciprocal": "quotient rule",
    "quotient": "quotient rule",
    "product": "product rule",
    "function": "table of functions",
    "exponential": "table of functions",
    "penalty": "sum rule",
}


def _quote_formulas(formulas: Iterable[Expr], fallback: str) -> Text:
    """Return the distinct `formulas` as a list, or `fallback` if they are too many or too large."""
    unique_formulas = list(dict.fromkeys(formulas))
    is_short = len(unique_formulas) <= 3 and all(
        count_nodes(formula) <= MAX_QUOTED_SIZE for formula in unique_formulas
    )
    return format_inline_list(list(unique_formulas)) if is_short else (fallback,)


def _get_differentiation_variable(step: DerivationStep) -> Expr:
    return find_pending_derivatives(flatten_highlights(step.before))[-1].args[1]


def _collect_operands(step: DerivationStep, *rules: str) -> list[Expr]:
    return [*substep.operands for substep in step.substeps if substep.rule in rules]


def _explain_constant_factors(factors: list[Expr]) -> Text:
    if not factors:
        return ()
    if set(factors) == {Neg(ONE)}:
        return format_text("The minus sign stays.")
    unique_factors = list(dict.fromkeys(factor for factor in factors if factor != Neg(ONE)))
    if (quoted_text := _quote_formulas(unique_factors, "")) == ("",):
        return format_text("Factors that do not change stay as they are.")
    if len(unique_factors) == 1:
        return format_text("{factor} is only a factor, so it stays.", factor=quoted_text)
    return format_text("{factors} are only factors, so they stay.", factors=quoted_text)


def _explain_constant_terms(terms: list[Expr], variable: Expr) -> Text:
    if not terms:
        return ()
    quoted_text, is_plural = _quote_formulas(terms, ""), len(set(terms)) > 1
    if quoted_text == ("",):
        return format_text("Terms without {} do not change, so they drop out.", variable)
    if all(getattr(term, "role", None) in (Role.TARGET, Role.INPUT) for term in terms):
        template = (
            "{terms} are data and do not change."
            if is_plural
            else "{terms} is data and does not change."
        )
        return format_text(template, terms=quoted_text)
    if all(isinstance(term, NumberLiteral) for term in terms):
        return format_text("The constant {} has derivative 0.", terms[0])
    template = "{terms} are held still." if is_plural else "{terms} is held still."
    return format_text(template, terms=quoted_text)


def _make_linearity_explainer(introduction: str) -> Callable[[DerivationStep], Text]:
    """Return an explainer of the sum and constant rules whose text starts with `introduction`."""

    def explain_linearity(step: DerivationStep) -> Text:
        parent_step = (
            step if step.substeps else DerivationStep("", step.before, step.after, (), (step,))
        )
        terms_text = _explain_constant_terms(
            _collect_operands(parent_step, "sum", "constant-term"),
            _get_differentiation_variable(step),
        )
        factors_text = _explain_constant_factors(_collect_operands(parent_step, "constant-factor"))
        has_identity = any(substep.rule == "identity" for substep in step.substeps)
        identity_text = (
            format_text("{} itself has derivative 1.", _get_differentiation_variable(step))
            if has_identity
            else ()
        )
        return join_texts([format_text(introduction), terms_text, factors_text, identity_text])

    return explain_linearity


def _explain_linear_rule(step: DerivationStep) -> Text:
    (formula, derivative), variable = step.operands, _get_differentiation_variable(step)
    if formula == variable:
        return format_text("{} changes exactly as fast as itself: derivative 1.", variable)
    if derivative == ZERO:
        return format_text("This does not change with {}, so its derivative is 0.", variable)
    constant_terms = _collect_operands(step, "sum", "constant-term")
    dependent_terms = (
        [term for term in formula.args if variable in iter_subexpressions(term)]
        if formula.is_Add
        else [formula]
    )
    if dependent_terms == [variable]:
        derivative_text = format_text("{} itself has derivative 1.", variable)
    elif (
        len(dependent_terms) == 1
        and max(count_nodes(dependent_terms[0]), count_nodes(derivative)) <= MAX_QUOTED_SIZE
    ):
        derivative_text = format_text(
            "{term} changes by {derivative} for each unit of {variable}.",
            term=dependent_terms[0],
            derivative=derivative,
            variable=variable,
        )
    else:
        derivative_text = format_text(
            "The derivative for {variable} is just what {variable} is multiplied by.",
            variable=variable,
        )
    return join_texts([_explain_constant_terms(constant_terms, variable), derivative_text])


def _explain_power_derivative(exponent: Expr, reduced_exponent: Expr) -> Text:
    derivative = (
        exponent
        if reduced_exponent == ZERO
        else mul(exponent, U if reduced_exponent == ONE else power(U, reduced_exponent))
    )
    return format_text(
        "{power} changes {derivative} times as fast as {base}",
        power=power(U, exponent),
        derivative=derivative,
        base=U,
    )


def _explain_chain_rule(step: DerivationStep) -> Text:
    if isinstance(function_call := step.operands[0], Call):
        return format_text(
            "Chain rule: {}. Multiply by the derivative of the inside.",
            _get_derivative_description(function_call),
        )
    return format_text("Chain rule: {}.", _explain_power_derivative(*step.operands[1:]))


def _get_derivative_description(function_call: Call) -> str:
    return FUNCTIONS[function_call.function].explanation


def _capitalize_article(text: str) -> str:
    return capitalize_first(text) if text.startswith("the") else text


def _explain_local_derivative(step: DerivationStep) -> Text:
    variable, definition = step.operands
    if isinstance(definition, Call) and definition.operands[0].is_Atom:
        derivative = _capitalize_article(_get_derivative_description(definition))
        return format_text(
            "{derivative}, and here {definition} is {variable}.",
            derivative=derivative,
            definition=definition,
            variable=variable,
        )
    return format_text("From the definition of {}, with its other names held still.", variable)


def _explain_dependency_paths(step: DerivationStep) -> Text:
    variable, *dependents = step.operands
    if len(dependents) == 1:
        return format_text(
            "Chain rule: {variable} acts through {dependent}, so the derivatives multiply.",
            variable=variable,
            dependent=dependents[0],
        )
    return format_text(
        "Chain rule: {variable} acts through {dependents}. Multiply along each path, and add the "
        "paths.",
        variable=variable,
        dependents=_quote_formulas(dependents, f"{len(dependents)} others"),
    )


def _explain_factor_substitution(step: DerivationStep) -> Text:
    if len(step.substeps) > 1:
        return format_text("Put in the derivatives already found, and each link's own derivative.")
    substep = step.substeps[0]
    if isinstance(substep.operands[1], Call):
        return format_text(
            "Put in the derivative already found. {}", _explain_local_derivative(substep)
        )
    return format_text(
        "Put in the derivative already found, and {derivative} = {value}.",
        derivative=substep.before,
        value=_quote_formulas([substep.after], "its own derivative"),
    )


def _explain_simplification(step: DerivationStep) -> Text:
    old_nodes, new_nodes = (
        list(iter_subexpressions(flatten_highlights(side))) for side in (step.before, step.after)
    )
    cancelled_count = old_nodes.count(TWO) - new_nodes.count(TWO)
    has_half = any(
        isinstance(node, Frac) and TWO in (node.args[1], *node.args[1].args) for node in old_nodes
    )
    if (
        has_half
        and cancelled_count >= 2
        and abs(Product.from_expression(new_nodes[0]).coefficient) == 1
    ):
        has_root = any(is_call(expr, "sqrt") for expr in new_nodes)
        explanation = (
            "The 2s cancel." if has_root else "The 2s cancel, which is what the ½ was for."
        )
        if isinstance(new_nodes[0], Neg) and not isinstance(old_nodes[0], Neg):
            return join_texts([explanation, "The minus sign goes to the front."])
        return (explanation,)
    if rewrite_nodes(old_nodes[0], _drop_unit_factors) == new_nodes[0]:
        return format_text("A factor of 1 changes nothing.")
    return format_text("Tidy up: gather the numbers and the signs.")


def _drop_unit_factors(expr: Expr) -> Expr | None:
    return (
        mul(*(factor for factor in expr.args if factor != ONE))
        if expr.is_Mul and ONE in expr.args
        else None
    )


_EXPLAINERS: dict[str, str | Callable[[DerivationStep], Text]] = {
    "rows": _make_linearity_explainer("Differentiate each row's term."),
    "sum": _make_linearity_explainer("Sum rule: differentiate term by term."),
    "constants": _make_linearity_explainer(""),
    "constant-term": _make_linearity_explainer(""),
    "constant-factor": _make_linearity_explainer(""),
    "constant": "What does not change has derivative 0.",
    "identity": "A quantity changes exactly as fast as itself: derivative 1.",
    "linear": _explain_linear_rule,
    "one-term": lambda step: format_text(
        "Only one term of {definition} holds {variable}, and there it is multiplied by "
        "{coefficient}.",
        definition=step.operands[0],
        variable=_get_differentiation_variable(step),
        coefficient=step.operands[1],
    ),
    "data-term": lambda step: join_texts(
        [
            _explain_constant_terms(list(step.operands[1:]), _get_differentiation_variable(step)),
            format_text("Write out {}.", step.operands[0]),
        ]
    ),
    "definition": lambda step: format_text(
        "Write out {}.", _quote_formulas(step.operands, "the definitions")
    ),
    "power": "Power rule: bring the exponent down, and lower it by 1.",
    "chain": _explain_chain_rule,
    "function": lambda step: format_text(
        "{}.", _capitalize_article(_get_derivative_description(step.operands[0]))
    ),
    "exponential": "Only the exponent changes: keep the power, and multiply by the log of its base "
    "and by the derivative of the exponent.",
    "general-power": "Base and exponent both change, so read uᵛ as exp(v log u).",
    "product": "Product rule: let one factor change at a time, and add the two effects.",
    "reciprocal": "Only the bottom changes, and 1/u has derivative −1/u². Keep the top, and "
    "multiply by the derivative of the bottom.",
    "quotient": "Quotient rule: bottom times the top's derivative, minus top times the bottom's "
    "derivative, over the bottom squared.",
    "penalty": lambda step: format_text(
        "Sum rule. Of the penalty, only {term} changes, and its derivative is {derivative}.",
        term=step.operands[0],
        derivative=step.operands[1],
    ),
    "collect": lambda step: format_text(
        "Each term has the factor {}: take it out.", step.operands[0]
    ),
    "path": _explain_dependency_paths,
    "long-path": lambda step: format_text(
        "Chain rule: {variable} changes {first_dependent}, which changes {second_dependent}, "
        "which changes the cost.",
        variable=step.operands[0],
        first_dependent=step.operands[1],
        second_dependent=step.operands[2],
    ),
    "local": _explain_local_derivative,
    "factors": _explain_factor_substitution,
    "reuse": lambda step: format_text(
        "{expression} is {symbol}, which we already have.",
        expression=_quote_formulas(step.operands[1:], "That part"),
        symbol=step.operands[0],
    ),
    "row-cost": "Write out the cost of one row again.",
    "clear": "Multiply into the bracket: the denominators cancel.",
    "expand": "Multiply out, and all the other terms cancel.",
    "tidy": _explain_simplification,
    **ARRAY_EXPLAINERS,
}


def explain_step(step: DerivationStep) -> Text:
    """Return the explanation of the rule that `step` applies."""
    explainer = _EXPLAINERS[step.rule]
    return (explainer,) if isinstance(explainer, str) else explainer(step)
