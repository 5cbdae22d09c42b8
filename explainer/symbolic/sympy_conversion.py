"""Conversion between unevaluated expressions and ordinary SymPy expressions."""

from collections.abc import Callable
from fractions import Fraction

import sympy
from sympy import Add, Expr, Mul, Pow

from explainer.errors import InputError
from explainer.symbolic.arrays import (
    ARRAY_FUNCTIONS,
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    make_array_call,
)
from explainer.symbolic.expressions import (
    EULER,
    PI,
    Diff,
    Frac,
    Highlighted,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
    add,
    mul,
    power,
)
from explainer.symbolic.functions import FUNCTIONS, Call, make_call

# SymPy has no sum over the rows of a table, so an undefined function represents it.
SUM = sympy.Function("sum", real=True)
# SymPy's matrix expressions need sizes and lack softmax, so array operations are opaque too.
_ARRAY_NODES: dict[str, type[Expr]] = {
    "matmul": MatrixProduct,
    "matrix_transpose": MatrixTranspose,
    "feature_vector": FeatureVector,
    "design_matrix": DesignMatrix,
}
_ARRAY_NODE_NAMES = {node_type: name for name, node_type in _ARRAY_NODES.items()}
_ARRAY_CALL_PREFIX = "array_"  # distinguishes the sum of an array's entries from SUM
_CONSTANTS = {EULER: sympy.E, PI: sympy.pi}
_FUNCTION_NAMES = {"Abs": "abs", "Max": "max", "Min": "min", "Heaviside": "step"}


def to_sympy(expr: Expr, convert_variable: Callable[[Variable], Expr] = lambda name: name) -> Expr:
    """Return `expr` as an ordinary SymPy expression, mapping variables by `convert_variable`."""
    if isinstance(expr, NumberLiteral):
        return sympy.Rational(expr.value)
    if isinstance(expr, Variable):
        return _CONSTANTS[expr] if expr in _CONSTANTS else convert_variable(expr)
    if isinstance(expr, Call):
        return FUNCTIONS[expr.function].to_sympy(
            *(to_sympy(u, convert_variable) for u in expr.operands)
        )
    if isinstance(expr, Ones):
        return expr
    if isinstance(expr, ArrayCall):
        function = sympy.Function(_ARRAY_CALL_PREFIX + expr.function, real=True)
        return function(to_sympy(expr.operand, convert_variable))
    args = [to_sympy(arg, convert_variable) for arg in expr.args]
    if name := _ARRAY_NODE_NAMES.get(type(expr)):
        return sympy.Function(name, real=True)(*args)
    match expr:
        case Neg():
            return -args[0]
        case Frac():
            return args[0] / args[1]
        case RowSum():
            return SUM(args[0])
        case Diff():
            return sympy.Derivative(*args)
        case Highlighted():
            return args[0]
    return expr.func(*args)


def make_rational(value: Fraction | int) -> Expr:
    """Return `value` as an integer literal or a `Frac`, inside a `Neg` if it is negative."""
    magnitude = NumberLiteral(abs(value.numerator))
    magnitude = (
        magnitude if value.denominator == 1 else Frac(magnitude, NumberLiteral(value.denominator))
    )
    return Neg(magnitude) if value < 0 else magnitude


def from_sympy(expr: Expr) -> Expr:
    """Return a SymPy expression as an unevaluated expression, with positive terms first."""
    if isinstance(expr, Variable | Ones):
        return expr
    if isinstance(expr, sympy.Symbol):
        return Variable(expr.name)
    if expr in (sympy.E, sympy.pi):
        return make_call("exp", NumberLiteral(1)) if expr == sympy.E else PI
    if isinstance(expr, Add):
        terms = sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        return add(*map(from_sympy, terms))
    if isinstance(expr, Mul | sympy.Number) and expr.could_extract_minus_sign():
        return Neg(from_sympy(-expr))
    if isinstance(expr, sympy.Rational):
        return make_rational(Fraction(expr.p, expr.q))
    if isinstance(expr, sympy.Float):
        return NumberLiteral(repr(float(expr)))
    if isinstance(expr, Mul | Pow):
        numerator, denominator = sympy.fraction(expr, exact=True)
        if denominator != 1:
            return Frac(from_sympy(numerator), from_sympy(denominator))
        if isinstance(expr, Mul):
            return mul(*map(from_sympy, expr.as_ordered_factors()))
        if expr.exp == sympy.S.Half:
            return make_call("sqrt", from_sympy(expr.base))
        return power(from_sympy(expr.base), from_sympy(expr.exp))
    return _convert_sympy_call(expr)


def _convert_sympy_call(expr: Expr) -> Expr:
    sympy_name = type(expr).__name__
    name = _FUNCTION_NAMES.get(sympy_name, sympy_name)
    if name in _ARRAY_NODES:
        return _ARRAY_NODES[name](*map(from_sympy, expr.args))
    if (function := name.removeprefix(_ARRAY_CALL_PREFIX)) != name and function in ARRAY_FUNCTIONS:
        return make_array_call(function, from_sympy(expr.args[0]))
    if name not in FUNCTIONS:
        raise InputError(
            f"The formula language has no {sympy_name}. Its functions are {', '.join(FUNCTIONS)}."
        )
    result, *other_operands = map(from_sympy, expr.args)
    if FUNCTIONS[name].arity == 1:
        return make_call(name, result)
    for operand in other_operands:
        result = make_call(name, result, operand)
    return result
