"""A tree-walking evaluator for expressions, on floats or NumPy arrays."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add, attrgetter, mul, truediv
from typing import Any

import numpy as np
from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.array_kernels import (
    align_operands,
    apply_array_function,
    compute_log_softmax,
    multiply_arrays,
    transpose_array,
)
from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
    is_array_call,
)
from explainer.symbolic.expressions import (
    EULER,
    PI,
    Frac,
    Highlighted,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
)
from explainer.symbolic.functions import Call, is_base_log
from explainer.symbolic.numpy_printer import (
    COMPOSITE_FUNCTIONS,
    UFUNCS,
    expand_base_log,
    find_logit,
    match_log_probability,
    to_float,
)

Bindings = Mapping[Variable, Any]  # floats or arrays, laid out as `array_kernels` describes

CONSTANT_VALUES = {EULER: math.e, PI: math.pi}
OPERAND = Variable("u")
_OPERATORS = {Add: add, Mul: mul, Frac: truediv}
_get_ndim = attrgetter("ndim")
COMPOSITE_FORMULAS = {name: expand(OPERAND) for name, expand in COMPOSITE_FUNCTIONS.items()}


@np.errstate(all="ignore")
def evaluate_expression(expr: Expr, values: Bindings) -> Any:
    """Return a float, or an array if `expr` has axes or differs by row. Undefined is nan or inf."""
    value = _evaluate_node(expr, values)
    return value if value.ndim else float(value)


def evaluate_definitions(
    definitions: Mapping[Variable, Expr], values: Bindings
) -> dict[Variable, Any]:
    """Return `values` extended with the value of each definition.

    The input of each sigmoid or softmax is stored too, so that its logarithm is evaluated stably.
    """
    bindings = dict(values)
    for variable, formula in definitions.items():
        bindings[variable] = evaluate_expression(formula, bindings)
        if (z := find_logit(variable, definitions)) is not None:
            bindings[_make_logit_variable(variable)] = evaluate_expression(z, bindings)
        elif is_array_call(formula, "softmax"):
            scores = evaluate_expression(formula.operand, bindings)
            bindings[_make_scores_variable(variable)] = scores
    return bindings


def apply_function(function: str, *operands: Any) -> Any:
    """Return the value of the built-in `function` for scalar or array `operands`."""
    if function in UFUNCS:
        return getattr(np, UFUNCS[function])(*operands)
    return _evaluate_node(COMPOSITE_FORMULAS[function], {OPERAND: operands[0]})


def _make_logit_variable(probability: Variable) -> Variable:
    return Variable(f"logit({probability.name})", is_per_row=probability.is_per_row)


def _make_scores_variable(probabilities: Variable) -> Variable:
    return Variable(f"scores({probabilities.name})", is_per_row=probabilities.is_per_row)


def _evaluate_operands(operands: Sequence[Expr], values: Bindings) -> list[Any]:
    """Return the values of `operands`, aligned for an elementwise operation."""
    results = [_evaluate_node(operand, values) for operand in operands]
    if sum(map(_get_ndim, results)) > 1 and any(shapes := [*map(get_shape, operands)]):
        return align_operands(results, shapes)
    return results


def _evaluate_node(expr: Expr, values: Bindings) -> Any:
    if type(expr) is Variable:
        return _to_float64(CONSTANT_VALUES.get(expr) or values[expr])
    if operation := _OPERATORS.get(type(expr)):
        return reduce(operation, _evaluate_operands(expr.args, values))
    match expr:
        case NumberLiteral():
            return np.float64(to_float(expr))
        case Neg(args=(operand,)):
            return -_evaluate_node(operand, values)
        case Pow(args=(base, exponent)) if base == EULER:
            return np.exp(_evaluate_node(exponent, values))
        case Pow():
            return pow(*_evaluate_operands(expr.args, values))
        case Call(operands=(base,)) if is_base_log(expr):
            return _evaluate_node(expand_base_log(base), values)
        case Call(function="log"):
            return _evaluate_log(expr, values)
        case Call():
            return apply_function(expr.function, *_evaluate_operands(expr.operands, values))
        case RowSum(args=(term, row_count)):
            terms = _evaluate_node(term, values)
            differs_by_row = terms.ndim > len(get_shape(term))
            return terms.sum(0) if differs_by_row else terms * _evaluate_node(row_count, values)
        case Highlighted(args=(operand,)):
            return _evaluate_node(operand, values)
    return _evaluate_array_node(expr, values)


def _evaluate_array_node(expr: Expr, values: Bindings) -> Any:
    match expr:
        case MatrixTranspose(args=(operand,)):
            return transpose_array(_evaluate_node(operand, values), get_shape(operand))
        case MatrixProduct(args=(*left_factors, right)):
            left = MatrixProduct(*left_factors) if left_factors[1:] else left_factors[0]
            left_value, right_value = _evaluate_node(left, values), _evaluate_node(right, values)
            return multiply_arrays(left_value, get_shape(left), right_value, get_shape(right))
        case ArrayCall(function=function, operand=operand):
            value = _evaluate_node(operand, values)
            return apply_array_function(function, value, get_shape(operand), get_shape(expr))
        case FeatureVector() | DesignMatrix():
            columns = np.broadcast_arrays(*(_evaluate_node(arg, values) for arg in expr.args))
            features = np.stack(columns, axis=-1)
            return np.atleast_2d(features) if isinstance(expr, DesignMatrix) else features
        case Ones():
            return np.ones(int(_evaluate_node(expr.size, values)))
    raise TypeError(f"{type(expr).__name__} cannot be evaluated")


def _to_float64(value: Any) -> Any:
    return np.float64(value) if isinstance(value, float) else np.asarray(value, float)[()]


def _evaluate_log(expr: Call, values: Bindings) -> Any:
    """Return the logarithm, computed from z if the operand is σ(z), 1 − σ(z) or softmax(z)."""
    if is_array_call(operand := expr.operands[0], "softmax"):
        return compute_log_softmax(_evaluate_node(operand.operand, values))
    if isinstance(operand, Variable) and operand.shape and _make_scores_variable(operand) in values:
        stable_log = compute_log_softmax(_to_float64(values[_make_scores_variable(operand)]))
        probabilities = _to_float64(values[operand])
        # A caller may have overridden the probabilities, and then their stored scores are stale.
        if probabilities.shape == stable_log.shape:
            is_unchanged = np.isclose(np.exp(stable_log), probabilities, 1e-12, 1e-300)
            return np.where(is_unchanged, stable_log, np.log(probabilities))
    probability, is_complement = match_log_probability(expr) or (expr, False)
    sign = 1 if is_complement else -1
    if (z := find_logit(probability, {})) is not None:
        return -apply_function("softplus", sign * _evaluate_node(z, values))
    direct_log = np.log(_evaluate_node(expr.operands[0], values))
    if not isinstance(probability, Variable) or _make_logit_variable(probability) not in values:
        return direct_log
    logit = _to_float64(values[_make_logit_variable(probability)])
    if logit.shape != direct_log.shape:
        return direct_log
    # A caller may have overridden the probability, and then its stored logit is stale.
    is_unchanged = apply_function("sigmoid", logit) == values[probability]
    return np.where(is_unchanged, -apply_function("softplus", sign * logit), direct_log)[()]
