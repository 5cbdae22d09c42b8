"""The model's formulas, with descriptions of their symbols and functions."""

from dataclasses import replace

from sympy import Add, Expr

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Inline,
    Paragraph,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import make_number
from explainer.reports.derivation.shapes import build_shape_blocks, format_line_shape
from explainer.symbolic.arrays import ArrayCall, DesignMatrix, FeatureVector
from explainer.symbolic.expressions import (
    Dots,
    SymbolStyle,
    Variable,
    add,
    find_variables,
    iter_subexpressions,
    remove_prime,
    remove_row_index,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import COST, Feature, Model
from explainer.text_format import format_truncated_list

MEAN_EXPLANATION = "A mean over all the training rows. No parameter changes it."
_MAX_TERM_COUNT = 8  # the middle terms of a longer sum are elided
_MAX_FEATURE_COUNT = 4  # likewise for the entries of x and the columns of X
_FUNCTION_DESCRIPTIONS = {
    "sigmoid": "The sigmoid, σ(z) = 1/(1 + e⁻ᶻ), squeezes any number into the range from 0 to 1.",
    "softplus": "softplus(u) is short for log(1 + eᵘ).",
    "relu": "relu(u) is u where u is positive, and otherwise 0.",
    "tanh": "tanh squeezes any number into the range from −1 to 1.",
    "huber": "huber(u) is u²/2 while |u| ≤ 1 and |u| − 1/2 beyond, so a wild row counts for less "
    "than its square.",
    "softmax": "softmax turns scores into probabilities: it takes exp of each, and divides by "
    "their total.",
    "logsumexp": "logsumexp(z) is short for log Σₖ exp(zₖ).",
}


def elide_long_sums(formula: Expr) -> Expr:
    """Return `formula` with an ellipsis for the middle terms of each long sum."""

    def elide_terms(expr: Expr) -> Expr | None:
        if isinstance(expr, FeatureVector | DesignMatrix) and len(expr.args) > _MAX_FEATURE_COUNT:
            return expr.func(*expr.args[:2], Dots(), expr.args[-1])
        if isinstance(expr, Add) and len(expr.args) > _MAX_TERM_COUNT:
            return add(*map(elide_long_sums, expr.args[:3]), Dots(), elide_long_sums(expr.args[-1]))
        return None

    return rewrite_nodes(formula, elide_terms)


def format_feature(feature: Feature) -> Inline:
    """Return the label of a column, or the expression of a derived feature (x², not x^2)."""
    if isinstance(feature.formula, Variable) or feature.level is not None:
        return feature.label
    return substitute_nodes(
        feature.formula, {x: remove_row_index(x) for x in find_variables(feature.formula)}
    )


def describe_functions(formula: Expr, described_functions: set[str]) -> Text:
    """Return descriptions of the functions in `formula` that are not in `described_functions`.

    The functions are then added to `described_functions`.
    """
    function_names = dict.fromkeys(
        expr.function for expr in iter_subexpressions(formula) if isinstance(expr, Call | ArrayCall)
    )
    description = " ".join(
        _FUNCTION_DESCRIPTIONS[name]
        for name in function_names
        if name in _FUNCTION_DESCRIPTIONS and name not in described_functions
    )
    described_functions.update(function_names)
    return (description,) if description else ()


def build_model_blocks(model: Model) -> list[Block]:
    """Return the explained definitions of `model`, and a paragraph on its symbols."""
    described_functions: set[str] = set()
    lines = [_build_mean_line(model, variable) for variable in model.means]
    first_index = len(lines)
    target_columns = dict(zip(model.predictions, model.targets.values(), strict=True))
    for variable, formula in model.definitions.items():
        explanation = describe_functions(formula, described_functions)
        if variable in target_columns:
            has_column_name = target_columns[variable] != "y"
            description = (
                format_text("The prediction of “{}”.", target_columns[variable])
                if has_column_name
                else format_text("The prediction.")
            )
            explanation = join_texts([description, explanation])
        elif model.target_transform and variable == model.target_transform.fitted:
            explanation = format_text("The model's value for {}.", model.target_transform.formula)
        elif isinstance(formula, FeatureVector):
            explanation = format_text("One row's inputs, as a vector.")
        elif isinstance(formula, DesignMatrix):
            explanation = format_text("The data: one column for each input, and all the rows.")
        shape = format_line_shape(variable, model)
        lines.append(EquationLine(variable, (elide_long_sums(formula),), explanation, shape=shape))
    match lines[first_index:]:
        case [EquationLine(left, reason=()), EquationLine(sides=(Call() as call,)), *_] if (
            call.operands == (left,)
        ):
            explanation = format_text("A name for what goes into the function on the next line.")
            lines[first_index] = replace(lines[first_index], reason=explanation)
    if not model.targets:
        lines.append(
            EquationLine(
                COST, (elide_long_sums(model.cost),), format_text("The function to minimise.")
            )
        )
    blocks: list[Block] = [Equations(tuple(lines)), *build_shape_blocks(model)]
    if symbol_descriptions := _describe_symbols(model):
        blocks.append(Paragraph(symbol_descriptions))
    return blocks + _build_constant_array_blocks(model)


def _build_constant_array_blocks(model: Model) -> list[Block]:
    lines = tuple(
        EquationLine(variable, (build_number_matrix(value),), format_text("Held fixed."))
        for variable, value in model.fixed.items()
        if variable.shape
    )
    return [Equations(lines)] if lines else []


def _build_mean_line(model: Model, variable: Variable) -> EquationLine:
    value = (make_number(model.fixed[variable]),) if variable in model.fixed else ()
    return EquationLine(variable, (model.means[variable], *value), (MEAN_EXPLANATION,))


def _describe_one_hot_target(model: Model, target: Variable) -> Text:
    template = (
        "{target} has a 1 for the row's true class, and a 0 for each other class."
        if target.is_per_row
        else "Each row of {target} has a 1 for its true class, and a 0 for each other class."
    )
    description = format_text(template, target=remove_row_index(target))
    if not model.classes:
        return description
    class_names = format_truncated_list(list(model.classes), _MAX_TERM_COUNT)
    return join_texts([description, format_text("In order, the classes are {}.", class_names)])


def _describe_symbols(model: Model) -> Text:
    descriptions = [
        format_text(
            "{symbol} is {feature}", symbol=remove_prime(x), feature=format_feature(feature)
        )
        for x, feature in model.inputs.items()
        if not x.shape and x.style._replace(accent="") != SymbolStyle.from_name(feature.label)
    ]
    if len(descriptions) > _MAX_TERM_COUNT:
        descriptions = [*descriptions[:3], ("…",), descriptions[-1]]
    descriptions += [
        format_text(
            "{symbol} is the actual value"
            if column == "y"
            else "{symbol} is the actual value of “{column}”",
            symbol=remove_row_index(y),
            column=column,
        )
        for y, column in model.targets.items()
        if y.style.base in ("y", "Y") and not y.row_shape
    ]
    sentences = [format_text("Here {}.", format_inline_list(descriptions))] if descriptions else []
    sentences += [_describe_one_hot_target(model, y) for y in model.targets if y.row_shape]
    if indicator_labels := [
        feature.label for feature in model.inputs.values() if feature.level is not None
    ]:
        sentences.append(
            format_text("An input such as “{}” is 1 where that is so, else 0.", indicator_labels[0])
        )
    if any(x.style.accent == "prime" for x in model.inputs):
        sentences.append(format_text("A prime (′) marks an input after scaling."))
    if model.row_count_symbol is not None:
        sentences.append(
            format_text(
                "There are {row_count} rows, and {row_index} numbers them.",
                row_count=model.row_count_symbol,
                row_index=Variable("i"),
            )
        )
    penalty_variables = (
        set(find_variables(model.penalty)) - set(find_variables(model.loss))
        if model.penalty
        else set()
    )
    fixed_values = [
        format_text("{symbol} = {value}", symbol=variable, value=f"{value:.15g}")
        for variable, value in model.fixed.items()
        if variable not in penalty_variables and variable not in model.means and not variable.shape
    ]
    if fixed_values:
        sentences.append(format_text("Held fixed: {}.", format_inline_list(fixed_values)))
    return join_texts(sentences)
