"""Prints expressions in the syntax of the formula language."""

import re
from collections.abc import Iterable
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import ArrayCall, DesignMatrix, FeatureVector, MatrixProduct, Ones
from explainer.symbolic.expressions import (
    Application,
    ArrayEntry,
    Diff,
    Dots,
    Factorial,
    Frac,
    IndexProduct,
    IndexSum,
    LabeledMatrix,
    MatrixLiteral,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.precedence import (
    OperandPosition,
    find_elementwise_factors,
    get_display_shape,
    needs_brackets,
    split_factors,
    split_terms,
    unwrap_highlight,
)
from explainer.symbolic.sympy_conversion import from_sympy

_IDENTIFIER = re.compile(r"[^\W\d]\w*")


def quote_name(name: str) -> str:
    """Return `name`, in backticks unless it is an identifier."""
    is_identifier = name.isidentifier() and (name.isascii() or _IDENTIFIER.fullmatch(name))
    return name if is_identifier else f"`{name}`"


def _format_variable(variable: Variable) -> str:
    if not (entry := variable.style.entry):
        return quote_name(variable.name)
    return f"{quote_name(variable.name.partition('[')[0])}[{entry}]"


def _format_operand(expr: Expr, position: OperandPosition) -> str:
    if type(expr) is Variable:
        return _format_variable(expr)
    # sum(...) and diff(...) are printed as calls, which need no further brackets.
    is_printed_as_call = isinstance(unwrap_highlight(expr), RowSum | IndexSum | Diff | ArrayCall)
    if needs_brackets(expr, position, is_inline=True) and not is_printed_as_call:
        return f"({to_source(expr)})"
    return to_source(expr)


@lru_cache(maxsize=1024)  # the steps of a derivation share most of their subexpressions
def to_source(expr: Expr) -> str:
    """Return `expr` as source text of the formula language."""
    match expr := unwrap_highlight(expr):
        case Variable():
            return _format_variable(expr)
        case NumberLiteral():
            return expr.text
        case Add():
            signed_terms = (
                (f" {sign} " if sign else "") + _format_operand(*term)
                for sign, *term in split_terms(expr)
            )
            return "".join(signed_terms)
        case Mul() | MatrixProduct():
            return _format_product(expr)
        case Neg():
            return "-" + _format_operand(expr.args[0], OperandPosition.NEGATED)
        case Frac():
            numerator = _format_operand(expr.args[0], OperandPosition.NUMERATOR)
            if " @ " in numerator and get_display_shape(expr.args[1]):  # / binds tighter than @
                numerator = _format_operand(expr.args[0], OperandPosition.GROUPED)
            denominator = _format_operand(expr.args[1], OperandPosition.DENOMINATOR)
            return f"{numerator}/{denominator}"
        case Pow():
            base = _format_operand(expr.base, OperandPosition.BASE)
            exponent = _format_operand(expr.exp, OperandPosition.EXPONENT)
            if exponent == "(-1)" and get_display_shape(expr.base):
                return f"(1/{base})"  # A^(-1) would parse as the inverse
            return f"{base}^{exponent}"
        case Call():
            return f"{expr.function}({', '.join(map(to_source, expr.operands))})"
        case RowSum():
            return f"sum({to_source(expr.args[0])})"
        case Diff():
            return f"diff({to_source(expr.args[0])}, {to_source(expr.args[1])})"
    return _format_array_node(expr)


def _format_product(expr: Expr) -> str:
    elementwise_indices = find_elementwise_factors(expr)
    operator = " @ " if isinstance(expr, MatrixProduct) else "*"
    source = ""
    for index, (factor, position) in enumerate(split_factors(expr)):
        if index not in elementwise_indices:
            source += operator * bool(index) + _format_operand(factor, position)
        elif isinstance(unwrap_highlight(factor), Mul):  # A .* 3*B would parse as (A .* 3) @ B
            source += f" .* ({to_source(factor)})"
        else:
            source += f" .* {_format_operand(factor, position)}"
    return source


def _format_list(items: Iterable[Expr]) -> str:
    return ", ".join(map(to_source, items))


def _format_array_node(expr: Expr) -> str:
    match expr:
        case MatrixTranspose():
            # Unlike ^T, ᵀ is a transpose even if a variable is named T.
            return _format_operand(expr.args[0], OperandPosition.BASE) + "ᵀ"
        case ArrayCall() if expr.function == "norm1":
            return f"norm({to_source(expr.operand)}, 1)"
        case ArrayCall():
            return f"{expr.function}({to_source(expr.operand)})"
        case Ones():
            return f"ones({to_source(expr.size)})"
        case FeatureVector() | DesignMatrix():
            return f"[{_format_list(expr.args)}]"
        case LabeledMatrix():
            return to_source(expr.args[0])
        case MatrixLiteral() if len(expr.args[0]) == 1:
            return f"[{_format_list(row[0] for row in expr.args)}]"
        case MatrixLiteral():
            return "[" + ", ".join(f"[{_format_list(row)}]" for row in expr.args) + "]"
        case ArrayEntry():
            return f"{_format_operand(expr.args[0], OperandPosition.BASE)}[{expr.args[1].name}]"
        case IndexSum():
            name = "prod" if isinstance(expr, IndexProduct) else "sum"
            return f"{name}_{to_source(expr.args[1])}({to_source(expr.args[0])})"
        case Factorial():
            return f"factorial({to_source(expr.args[0])})"
        case Application():
            return f"{to_source(expr.args[0])}({_format_list(expr.args[1:])})"
        case Dots():
            return "..."
    raise TypeError(f"{type(expr).__name__} cannot be printed as source")


def format_sympy_source(expr: sympy.Basic) -> str:
    """Return a SymPy expression or equation as source text of the formula language."""
    if isinstance(expr, sympy.Eq):
        return f"{format_sympy_source(expr.lhs)} = {format_sympy_source(expr.rhs)}"
    return to_source(from_sympy(expr))
