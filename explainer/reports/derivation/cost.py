"""The derivation of the cost from the predictions, one operation per line."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Add, Expr, Mul, Pow

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    Style,
    Text,
    format_text,
    join_texts,
)
from explainer.reports.derivation.model import describe_functions, elide_long_sums
from explainer.reports.derivation.shapes import format_line_shape
from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    get_shape,
    is_array_call,
    is_squared_norm,
)
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Application,
    Dots,
    Frac,
    IndexProduct,
    IndexSum,
    MatrixTranspose,
    Neg,
    RowSum,
    SymbolStyle,
    Variable,
    find_variables,
    iter_nodes_of_type,
    iter_subexpressions,
    mul,
    power,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, is_call, make_call
from explainer.symbolic.model.cost_presets import build_preset_cost
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.shapes import ROW_AXIS
from explainer.symbolic.simplify import Product, count_nodes
lazy from explainer.reports.derivation.likelihood import build_likelihood_lines
lazy from explainer.symbolic.differentiation.index_notation import make_entry

_MAX_EXPANDED_SIZE = 150  # expression nodes
_HINGE_STAGES = (
    ("margin", "The label is −1 or 1, so this is positive where the prediction has its sign."),
    ("shortfall", "Ask for a margin of at least 1: on the right side, with room to spare."),
    ("hinge", "A row that has that margin costs nothing. Any other costs its shortfall."),
)


def _has_all_rows(formula: Expr) -> bool:
    return any(ROW_AXIS in variable.shape for variable in find_variables(formula))


def _is_row_sum(expr: Expr) -> bool:
    """Return whether `expr` adds over the rows, by Σ or by reducing an array of all the rows."""
    if isinstance(expr, ArrayCall | MatrixProduct):
        return not get_shape(expr) and _has_all_rows(expr)
    return isinstance(expr, RowSum)


def _build_stage_line(label: str, formula: Expr, explanation: Text) -> EquationLine:
    is_per_row = not _find_row_sums([formula]) and not _has_all_rows(formula)
    role = Role.ERROR if label == "error" else Role.COST
    return EquationLine(
        Variable(label, role, SymbolStyle(label), is_per_row and label != "penalty"),
        (formula,),
        explanation,
    )


def _find_prediction_path(model: Model) -> list[Expr]:
    """Return the nested subexpressions of the loss that contain a prediction, innermost first."""
    prediction_variables = {predicted for predicted, _ in model.compared_pairs}
    path = [model.loss]
    while not _is_starting_point(model, path[-1]) and (
        operands := [
            arg for arg in path[-1].args if arg.args and contains_symbol(arg, prediction_variables)
        ]
    ):
        path.append(operands[0].operand if is_squared_norm(path[-1]) else operands[0])
    return path[::-1]


def _is_starting_point(model: Model, formula: Expr) -> bool:
    return any(
        test(model, formula) for test in (_is_log_likelihood, _is_class_likelihood, _is_error)
    )


def _is_class_likelihood(model: Model, formula: Expr) -> bool:
    """Return whether `formula` is yᵀlog ŷ or y ⊙ log ŷ, for a one-hot target y."""
    y = next(iter(model.targets))
    if not y.row_shape:
        return False
    logarithm = make_call("log", model.predictions[0])
    return formula in (MatrixProduct(MatrixTranspose(y), logarithm), mul(y, logarithm))


def _is_error(model: Model, formula: Expr) -> bool:
    return any(
        formula in (subtract(yhat, y), subtract(y, yhat)) for yhat, y in model.compared_pairs
    )


def _is_log_likelihood(model: Model, formula: Expr) -> bool:
    if model.row_count_symbol is None or not isinstance(formula, Add):
        return False
    pairs = list(zip(model.predictions, model.targets, strict=True))[:1]
    log_loss = build_preset_cost("log-loss", pairs, model.row_count_symbol)
    return formula == next(iter_nodes_of_type([log_loss], Add))


def _iter_probability_lines(model: Model, formula: Expr) -> Iterator[EquationLine]:
    yhat, y = model.predictions[0], next(iter(model.targets))
    probability = Variable("p", Role.COST, is_per_row=y.is_per_row).with_shape(y.shape)
    yield EquationLine(
        probability,
        (mul(power(yhat, y), power(subtract(ONE, yhat), subtract(ONE, y))),),
        format_text(
            "The probability that the model gives to the label we saw: {prediction} if the label "
            "is 1, and {complement} if it is 0.",
            prediction=yhat,
            complement=subtract(ONE, yhat),
        ),
    )
    yield EquationLine(
        make_call("log", probability),
        (formula,),
        format_text("The chance of all the labels is a product of these. Logs turn it into a sum."),
    )


def _iter_class_probability_lines(model: Model, formula: Expr) -> Iterator[EquationLine]:
    yhat, y = model.predictions[0], next(iter(model.targets))
    class_index, indices = Variable("k"), ("k",) if y.is_per_row else ("i", "k")
    predicted, actual = make_entry(yhat, indices), make_entry(y, indices)
    probability = Variable("p", Role.COST, is_per_row=True)
    yield EquationLine(
        probability,
        (IndexProduct(power(predicted, actual), class_index),),
        format_text(
            "The probability that the model gives to the true class. There {actual} is 1. For "
            "every other class it is 0, which makes that factor 1.",
            actual=actual,
        ),
    )
    yield EquationLine(
        make_call("log", probability),
        (
            IndexSum(mul(actual, make_call("log", predicted)), class_index),
            *[formula] * y.is_per_row,
        ),
        format_text("The chance of all the labels is a product of these. Logs turn it into a sum."),
    )


def _iter_error_lines(model: Model, error: Expr, parent: Expr | None) -> Iterator[EquationLine]:
    if error.args[0] in dict(model.compared_pairs):
        explanation = "How far off one row is: predicted minus actual."
    else:
        explanation = "How far off one row is: actual minus predicted."
    yield _build_stage_line("error", error, (explanation,))
    if (
        isinstance(parent, Pow | Call)
        and model.row_count_symbol is not None
        and not get_shape(error)
    ):
        explanation = (
            "Adding these up will not do: +5 and −5 would cancel, and two misses look perfect."
        )
        yield _build_stage_line(
            "signed total", RowSum(error, model.row_count_symbol), (explanation,)
        )


def _iter_factor_lines(model: Model, expr: Expr, operand: Expr) -> Iterator[EquationLine]:
    """Yield a line per factor that `expr` applies to the sum `operand`: 1/m, then ½ or the sign."""
    factor = Product.from_expression(substitute_nodes(expr, {operand: ONE}))
    is_mean = factor.powers == {model.row_count_symbol: -1}
    explanation = format_text("Average, so that more rows do not mean a worse score.")
    if is_mean and factor.coefficient == 1:
        yield _build_stage_line("average", expr, explanation)
        return
    if is_mean and model.row_count_symbol is not None:
        yield _build_stage_line(
            "average", mul(Frac(ONE, model.row_count_symbol), operand), explanation
        )
    if factor.powers and not is_mean:
        yield _build_stage_line(
            "scaled", expr, format_text("Multiply by {}.", factor.to_expression())
        )
    elif factor.coefficient < 0:
        yield _build_stage_line(
            "misfit",
            expr,
            format_text("Higher was better, so change the sign: a cost is to be made small."),
        )
    elif 2 * factor.coefficient == 1:
        explanation = format_text(
            "Halve it. The best fit stays the same, and the ½ will cancel a 2 in the derivative."
        )
        yield _build_stage_line("half", expr, explanation)
    else:
        yield _build_stage_line(
            "scaled",
            expr,
            format_text("A constant factor changes the score, but not the best fit."),
        )


def _build_operation_line(expr: Expr, operand: Expr, is_aggregated: bool) -> EquationLine:
    if isinstance(expr, RowSum):
        return _build_stage_line("total", expr, format_text("Add up over all the rows."))
    if is_squared_norm(expr) or (
        isinstance(expr, MatrixProduct)
        and expr.args == (MatrixTranspose(expr.args[-1]), expr.args[-1])
    ):
        explanation = format_text("Square each entry, so that none can cancel another, and add.")
        return _build_stage_line("squares", expr, explanation)
    if is_array_call(expr, "norm"):
        explanation = format_text("Take its length: square the entries, add, and take the root.")
        return _build_stage_line("length", expr, explanation)
    if is_array_call(expr, "sum"):
        template = "Add up over all the rows." if _has_all_rows(expr) else "Add up the entries."
        return _build_stage_line("total" if _has_all_rows(expr) else "row cost", expr, (template,))
    if isinstance(expr, Pow) and expr.exp == TWO:
        return _build_stage_line(
            "square",
            expr,
            format_text("A square is never negative, and makes a big miss count far more."),
        )
    if is_call(expr, "abs"):
        return _build_stage_line(
            "distance", expr, format_text("Drop the sign: too high is as bad as too low.")
        )
    if is_call(expr, "sqrt") and is_aggregated:
        return _build_stage_line(
            "root",
            expr,
            format_text("The square root brings the score back to the target's units."),
        )
    label = "score" if is_aggregated else "row cost"
    if isinstance(expr, MatrixProduct | MatrixTranspose):
        template = "Take the product." if isinstance(expr, MatrixProduct) else "Transpose that."
        return _build_stage_line(label, expr, (template,))
    if isinstance(expr, Call | ArrayCall):
        return _build_stage_line(
            label,
            expr,
            describe_functions(expr, set()) or format_text("Apply {} to that.", expr.function),
        )
    other_operands = [arg for arg in expr.args if arg is not operand]
    if is_aggregated and isinstance(expr, Add) and _find_row_sums(other_operands):
        return _build_stage_line(
            label, expr, format_text("Score the rest in the same way, and add.")
        )
    if other_operands and (
        isinstance(expr, Mul) or (isinstance(expr, Frac) and expr.args[0] is operand)
    ):
        template = "Divide by {operand}." if isinstance(expr, Frac) else "Multiply by {operand}."
        explanation = format_text(template, operand=elide_long_sums(mul(*other_operands)))
        return _build_stage_line(label, expr, explanation)
    explanations = {Add: "Add the other terms.", Frac: "Divide by that.", Neg: "Change the sign."}
    return _build_stage_line(label, expr, (explanations.get(expr.func, "Take the power."),))


def _find_row_sums(formulas: list[Expr]) -> list[Expr]:
    return [
        expr for formula in formulas for expr in iter_subexpressions(formula) if _is_row_sum(expr)
    ]


def _iter_loss_lines(model: Model) -> Iterator[EquationLine]:
    innermost, *ancestors = path = _find_prediction_path(model)
    if _is_log_likelihood(model, innermost):
        yield from _iter_probability_lines(model, innermost)
    elif _is_class_likelihood(model, innermost):
        yield from _iter_class_probability_lines(model, innermost)
    elif _is_error(model, innermost):
        yield from _iter_error_lines(model, innermost, next(iter(ancestors), None))
    elif model.cost_preset == "hinge":
        for (label, explanation), expr in zip(_HINGE_STAGES, (innermost, *path[2:4]), strict=True):
            yield _build_stage_line(label, expr, (explanation,))
        path, ancestors = path[3:], path[4:]
    else:
        yield _build_stage_line(
            "inside", innermost, format_text("Read the cost from the inside out. It starts here.")
        )
    for operand, expr in zip(path, ancestors, strict=False):
        if isinstance(expr, MatrixTranspose) and _is_error(model, operand):
            continue  # the next line is the product of the error with itself
        is_aggregated = bool(_find_row_sums([operand]))
        is_scaling = isinstance(expr, Mul | Neg) or (
            isinstance(expr, Frac) and expr.args[0] is operand
        )
        if is_aggregated and is_scaling:
            yield from _iter_factor_lines(model, expr, operand)
        else:
            yield _build_operation_line(expr, operand, is_aggregated)


def _expand_cost(model: Model) -> Expr | None:
    """Return the cost with all definitions inlined, or None above `_MAX_EXPANDED_SIZE` nodes."""
    formula = model.cost
    for variable, definition in reversed(model.definitions.items()):
        if not isinstance(definition, FeatureVector | DesignMatrix):
            formula = substitute_nodes(formula, {variable: definition})
        if count_nodes(elide_long_sums(formula)) > _MAX_EXPANDED_SIZE:
            return None
    return formula


def _describe_penalty(model: Model) -> Text:
    templates = {
        "l2": "Large weights cost extra, and {} sets how much.",
        "l1": "Lasso: each weight costs its absolute value, and {} sets how much.",
    }
    unpenalized_count = len(model.parameters) - len(model.penalties[0].weights)
    sentences = [
        format_text(templates[penalty.key], penalty.strength) for penalty in model.penalties
    ]
    if unpenalized_count == 1:
        sentences.append(("The intercept is left out.",))
    elif unpenalized_count > 1:
        sentences.append(("The biases are left out.",))
    return join_texts(sentences)


def build_cost_lines(model: Model) -> list[EquationLine]:
    """Return the explained lines that build the cost of `model`, innermost operation first."""
    if not model.targets:
        return [EquationLine(COST, (model.cost,), format_text("The function to minimise."))]
    if model.likelihood:
        lines = build_likelihood_lines(model)
    else:
        lines = [
            replace(line, shape=format_line_shape(line.sides[0], model))
            for line in _iter_loss_lines(model)
        ]
    if model.penalty is not None and not model.likelihood:
        lines.append(_build_stage_line("penalty", model.penalty, _describe_penalty(model)))
        lines.append(EquationLine(COST, (model.cost,), format_text("Add the penalty.")))
    lines[-1] = replace(lines[-1], left=COST, sides=(model.cost,))
    if (expanded_cost := _expand_cost(model)) is not None and expanded_cost != model.cost:
        variables = model.parameters
        arguments = variables if len(variables) <= 3 else (variables[0], Dots(), variables[-1])
        explanation = (
            "Write out the model. The data are fixed, so {} depends on the parameters alone."
        )
        lines.append(
            EquationLine(
                Application(COST, *arguments), (expanded_cost,), format_text(explanation, COST)
            )
        )
    return lines


def build_cost_blocks(model: Model, style: Style) -> list[Block]:
    """Return the blocks of the cost section, or none if `model` has no targets."""
    if not model.targets:
        return []
    lines = [
        replace(line, sides=tuple(map(elide_long_sums, line.sides)))
        for line in build_cost_lines(model)
    ]
    if style.detail == "brief":
        lines = [line for line in lines if line.left == COST]
    introduction = format_text("The cost {} is one number that says how wrong the model is.", COST)
    if model.likelihood:
        introduction = format_text(
            "The cost {} comes from maximum likelihood: choose the parameters under which the data "
            "that we saw are most probable.",
            COST,
        )
    return [Paragraph(introduction), Equations(tuple(lines))]
