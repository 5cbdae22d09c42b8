"""Rewrites sigmoid and softplus, typed in full, as calls, which are evaluated without overflow."""

from contextvars import ContextVar

from sympy import Add, Expr, Pow

from explainer.symbolic.expressions import Frac, Neg, NumberLiteral, add
from explainer.symbolic.functions import is_call, make_call

# False while a model is parsed for its computation graph, which shows each operation as typed.
RECOGNIZES_FUNCTIONS = ContextVar("recognizes_functions", default=True)


def _negate_expression(expr: Expr) -> Expr:
    """Return −`expr`, distributing the sign over a sum."""
    if isinstance(expr, Add):
        return add(*map(_negate_expression, expr.args))
    return expr.args[0] if isinstance(expr, Neg) else Neg(expr)


def _is_one(expr: Expr) -> bool:
    return isinstance(expr, NumberLiteral) and expr.value == 1


def _match_one_plus_exp(expr: Expr) -> Expr | None:
    """Return u if `expr` is 1 + exp(u), else None."""
    if isinstance(expr, Add) and len(expr.args) == 2:
        for constant_term, other_term in (expr.args, expr.args[::-1]):
            if _is_one(constant_term) and is_call(other_term, "exp"):
                return other_term.operands[0]
    return None


def rewrite_known_function(expr: Expr) -> Expr:
    """Return a call of sigmoid or softplus if `expr` as a whole is one, else `expr`."""
    if not RECOGNIZES_FUNCTIONS.get():
        return expr
    if is_call(expr, "log") and (u := _match_one_plus_exp(expr.operands[0])) is not None:
        return make_call("softplus", u)
    if isinstance(expr, Frac) and (u := _match_one_plus_exp(expr.args[1])) is not None:
        if _is_one(expr.args[0]):
            return make_call("sigmoid", _negate_expression(u))
        if expr.args[0] == make_call("exp", u):
            return make_call("sigmoid", u)
    is_reciprocal = isinstance(expr, Pow) and _is_one(_negate_expression(expr.exp))
    if is_reciprocal and (u := _match_one_plus_exp(expr.base)) is not None:
        return make_call("sigmoid", _negate_expression(u))
    return expr
