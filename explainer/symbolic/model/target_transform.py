"""A function of the target on the left of =, as in ln(y) = a + b*x."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import sympy
from lark import Token
from sympy import Add, Expr, Mul, Pow

from explainer.document import Role
from explainer.errors import InputError
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    Neg,
    Variable,
    add,
    find_variables,
    iter_subexpressions,
    mul,
    power,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, is_call, make_call
from explainer.symbolic.model.builder import ModelBuilder, choose_unused_name
from explainer.symbolic.model.columns import ColumnResolver, make_column_variable
from explainer.symbolic.model.cost_presets import CLASSIFICATION_COSTS
from explainer.symbolic.model.definition import Feature, TargetTransform
from explainer.symbolic.parsing.function_names import find_operation
from explainer.symbolic.parsing.lexer import tokenize_statements
from explainer.symbolic.parsing.parser import CONSTANTS, FormulaParser, parse_formula
from explainer.symbolic.sympy_conversion import from_sympy, to_sympy

_TARGET, _TRANSFORMED = Variable("y"), Variable("u")
_INVERSE_FUNCTIONS = {
    "log": "exp(u)",
    "exp": "log(u)",
    "sqrt": "u^2",
    "tan": "atan(u)",
    "atan": "tan(u)",
    "tanh": "1/2*log((1 + u)/(1 - u))",
    "sigmoid": "log(u/(1 - u))",
    "softplus": "log(exp(u) - 1)",
}
_NOTE = (
    "The cost measures the errors in {left}, not in {column}. That weights the rows differently, "
    "so the best parameters differ from those of fitting {column} itself. Predictions and scores "
    "are converted back to {column}."
)
_LOG_NOTE = (
    "The cost measures the errors in {left}, which are relative errors: 10% off counts the same "
    "in every row. Fitting {column} itself would favour its largest values, and give other "
    "parameters. Predictions and scores are converted back to {column}."
)
_UNDEFINED_MESSAGE = (
    "In row {row:,}, {column} is {value:.10g}, where {left} has no finite value. Remove that row, "
    "or write the model with {column} alone on the left of =."
)
_AMBIGUOUS_MESSAGE = (
    "In row {row:,}, {column} is {value:.10g}, which cannot be recovered from {left}. Write the "
    "model with {column} alone on the left of =."
)


class LeftSide(NamedTuple):
    """A function of the target, and the model's text with the target alone in its position."""

    formula: Expr  # of `_TARGET`
    source: str
    model_text: str


def _find_target_name(
    left_tokens: list[Token], word_counts: Counter[str], columns: ColumnResolver | None
) -> str | None:
    """Return the only name in `left_tokens` that the rest of the model does not read, or None.

    So the z of relu(z) = max(z, 0) is no target, and nor is the x of σ(x) = w*x.
    """
    names = {
        token.value
        for token in left_tokens
        if token.type == "QUOTED" or (token.type == "WORD" and not _is_reserved(token))
        if word_counts[token] == left_tokens.count(token)
    }
    has_call = [token.type for token in left_tokens[:2]] == ["WORD", "OPEN"]
    if len(names) != 1 or len(left_tokens) < 2 or (has_call and not _is_reserved(left_tokens[0])):
        return None
    name = names.pop()
    return name if not columns or name in ("y", "Y") or columns.find(name) else None


def _is_reserved(word: str) -> bool:
    return bool(find_operation(word)) or word == "logit" or word in CONSTANTS


def _parse_left_tokens(
    text: str, tokens: list[Token], target_name: str, columns: ColumnResolver | None
) -> Expr:
    def resolve_word(word: str) -> Expr:
        if word == target_name:
            return _TARGET
        if word in CONSTANTS:
            return CONSTANTS[word]
        column = columns.find(word) if columns else word.startswith("x") and word
        if not column:
            raise InputError(
                f"The left of = may hold the target and other columns, but not {word}. "
                "Move it to the right."
            )
        return make_column_variable(column)

    parser = FormulaParser(text, resolve_word)
    if tokens[0] == "logit":
        operand = parser.parse(tokens[1:])
        return make_call("log", Frac(operand, subtract(ONE, operand)))
    return parser.parse(tokens)


def parse_left_side(text: str, columns: ColumnResolver | None) -> LeftSide | None:
    """Return the function of the target on the left of a statement of `text`, or None."""
    statements = tokenize_statements(text, columns.by_name if columns else ())
    word_counts = Counter(token.value for tokens in statements for token in tokens)
    for tokens in statements:
        token_types = [token.type for token in tokens]
        left_tokens = tokens[: token_types.index("EQUALS")] if "EQUALS" in token_types else []
        if name := _find_target_name(left_tokens, word_counts, columns):
            formula = _parse_left_tokens(text, left_tokens, name, columns)
            start, end = left_tokens[0].start_pos, left_tokens[-1].end_pos
            target_text = name if name.isidentifier() else f"`{name}`"
            return LeftSide(formula, text[start:end], text[:start] + target_text + text[end:])
    return None


def _undo_operation(expr: Expr, operand: Expr, value: Expr) -> Expr | None:
    """Return the value of `operand` for which `expr` is `value`, or None if none is known."""
    others = [arg for arg in expr.args if arg is not operand]
    match expr:
        case Call(function="log") if value.is_Mul and is_call(value.args[-1], "log"):
            return power(value.args[-1].operands[0], mul(*value.args[:-1]))  # as in log10
        case Call() if expr.function in _INVERSE_FUNCTIONS:
            inverse = parse_formula(_INVERSE_FUNCTIONS[expr.function])
            return substitute_nodes(inverse, {_TRANSFORMED: value})
        case Neg():
            return Neg(value)
        case Add():
            return add(
                value, *(term.args[0] if type(term) is Neg else Neg(term) for term in others)
            )
        case Mul():
            return Frac(value, mul(*others))
        case Frac():
            return mul(value, others[0]) if operand is expr.args[0] else Frac(others[0], value)
        case Pow() if operand is expr.exp:
            return Frac(make_call("log", value), make_call("log", expr.base))
        case Pow() if expr.exp == TWO:
            return make_call("sqrt", value)
        case Pow():
            return power(value, Frac(ONE, expr.exp))
    return None


def _solve_linear_fraction(expr: Expr, value: Expr) -> Expr | None:
    """Return the target for which `expr`, such as y/(1 − y), is `value`, or None."""
    if any(isinstance(node, Pow | Call) for node in iter_subexpressions(expr)):
        return None
    numerator, denominator = to_sympy(expr).as_numer_denom()
    equation = sympy.Poly(numerator - _TRANSFORMED * denominator, _TARGET)
    if equation.degree() != 1:
        return None
    coefficient, constant = equation.all_coeffs()
    solution = from_sympy(sympy.cancel(-constant / coefficient))
    return substitute_nodes(solution, {_TRANSFORMED: value})


def _invert_formula(expr: Expr, value: Expr | None) -> Expr | None:
    """Return the target for which `expr` is `value`, undoing its operations from the outside in."""
    while value is not None and expr is not _TARGET:
        operands = [arg for arg in expr.args if _TARGET in find_variables(arg)]
        if len(operands) != 1:
            return _solve_linear_fraction(expr, value)
        expr, value = operands[0], _undo_operation(expr, operands[0], value)
    return value


def _find_inputs(left_side: LeftSide) -> list[Variable]:
    return [x for x in find_variables(left_side.formula) if x.role is Role.INPUT]


def _check_rows(left_side: LeftSide, inverse: Expr, columns: ColumnResolver, target: str) -> None:
    """Raise InputError for the first row in which the function is undefined or loses the target."""
    inputs = _find_inputs(left_side)
    cells = {x: np.asarray(columns.by_name[x.name].values, float) for x in inputs}
    values = cells[_TARGET] = np.asarray(columns.by_name[target].values, float)
    is_complete = np.isfinite(np.stack([*cells.values()])).all(axis=0)
    transformed = evaluate_expression(left_side.formula, cells)
    restored = evaluate_expression(inverse, cells | {_TRANSFORMED: transformed})
    for is_valid, template in (
        (np.isfinite(transformed), _UNDEFINED_MESSAGE),
        (np.isclose(restored, values, rtol=1e-4), _AMBIGUOUS_MESSAGE),
    ):
        if len(indices := np.flatnonzero(is_complete & ~is_valid)):
            fields = {"row": indices[0] + 1, "value": values[indices[0]], "column": target}
            raise InputError(template.format(left=left_side.source, **fields))


def apply_transform(
    left_side: LeftSide,
    builder: ModelBuilder,
    columns: ColumnResolver | None,
    cost_preset: str | None,
) -> TargetTransform:
    """Rename the prediction's formula in `builder` to z, define ŷ from z, and return the pair."""
    if cost_preset in (*CLASSIFICATION_COSTS, "poisson"):
        raise InputError(
            f"The cost {cost_preset} needs the target itself on the left of =, not "
            f"{left_side.source}. Move the function to the right, as in y = sigmoid(a + b*x) or "
            "y = exp(a + b*x)."
        )
    if len(builder.targets) > 1 or builder.predictions[0].row_shape:
        raise InputError(
            f"With {left_side.source} on the left of =, a model must predict one number for each "
            "row. Add the transformed values to the table as a column."
        )
    ((target, column),), (prediction,) = builder.targets.items(), builder.predictions
    if prediction.shape and _find_inputs(left_side):
        raise InputError(
            f"With the design matrix X, {left_side.source} cannot read another column."
        )
    if (inverse := _invert_formula(left_side.formula, _TRANSFORMED)) is None:
        raise InputError(
            f"{left_side.source} cannot be solved for {column}, so the model could not predict "
            f"{column}. Add {left_side.source} to the table as a column, and predict that."
        )
    if columns and columns.row_count:
        _check_rows(left_side, inverse, columns, column)
    builder.inputs |= {x: Feature(x, label=x.name) for x in _find_inputs(left_side)}
    name = choose_unused_name("ztv", builder.collect_used_names())
    fitted = Variable(name, Role.INTERMEDIATE, is_per_row=prediction.is_per_row)
    fitted = fitted.with_shape(prediction.shape)
    builder.definitions[fitted] = builder.definitions.pop(prediction)
    builder.definitions[prediction] = substitute_nodes(inverse, {_TRANSFORMED: fitted})
    template = _LOG_NOTE if _is_logarithm(left_side.formula) else _NOTE
    builder.notes.append(template.format(left=left_side.source, column=column))
    return TargetTransform(fitted, substitute_nodes(left_side.formula, {_TARGET: target}))


def _is_logarithm(formula: Expr) -> bool:
    logarithm = formula.args[0] if isinstance(formula, Frac) else formula  # to any base
    return logarithm == make_call("log", _TARGET)
