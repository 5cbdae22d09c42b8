"""The built-in functions of the formula language, each with its SymPy form and its derivative."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy
from sympy import Expr
from sympy.core.symbol import Str

from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ZERO,
    Frac,
    Neg,
    Node,
    NumberLiteral,
    add,
    mul,
    power,
    subtract,
)


class Call(Node):
    """A call of a built-in function. Build it with `make_call`."""

    @property
    def function(self) -> str:
        """The function's key in FUNCTIONS."""
        return str(self.args[0].name)

    @property
    def operands(self) -> tuple[Expr, ...]:
        """The arguments of the call: two for max and min, else one."""
        return tuple(self.args[1:])


class _BaseLogName(Str):
    """The function name of a logarithm that `make_base_log` built."""


def make_base_log(base: Expr) -> Expr:
    """Return the log u of the derivative uⁿ·log u. It is 0 where u is 0, since 0ⁿ is constant."""
    return Call(_BaseLogName("log"), base)


def is_base_log(expr: Call) -> bool:
    """Return whether `make_base_log` built `expr`."""
    return isinstance(expr.args[0], _BaseLogName)


def make_call(function: str, *operands: Expr) -> Expr:
    """Return the unevaluated call of the built-in `function` on `operands`."""
    return Call(Str(function), *operands)


def is_call(expr: Expr, *functions: str) -> bool:
    """Return whether `expr` is a call of one of `functions`."""
    return isinstance(expr, Call) and expr.function in functions


@dataclass(frozen=True)
class FunctionSpec:
    """The definition of a built-in function. `explanation` describes its derivative to the user."""

    to_sympy: Callable[..., Expr]
    differentiate: Callable[
        ..., tuple[Expr, ...]
    ]  # returns the partial derivative for each operand
    explanation: str
    arity: int = 1
    is_nonsmooth: bool = False  # the function or its derivative is discontinuous


def _make_heaviside(u: Expr) -> Expr:
    return sympy.Heaviside(u, 0)


def _make_greater_indicator(u: Expr, v: Expr) -> Expr:
    """Return an expression that is 1 where u > v, else 0."""
    return make_call("step", u if v == ZERO else Neg(v) if u == ZERO else subtract(u, v))


def _make_sympy_huber(u: Expr) -> Expr:
    return sympy.Piecewise((u**2 / 2, sympy.Abs(u) <= 1), (sympy.Abs(u) - sympy.S.Half, True))


FUNCTIONS = {
    "exp": FunctionSpec(
        sympy.exp, lambda u: (make_call("exp", u),), "the exponential is its own derivative"
    ),
    "log": FunctionSpec(sympy.log, lambda u: (Frac(ONE, u),), "the derivative of log u is 1/u"),
    "sqrt": FunctionSpec(
        sympy.sqrt,
        lambda u: (Frac(ONE, mul(TWO, make_call("sqrt", u))),),
        "the derivative of √u is 1/(2√u)",
    ),
    "abs": FunctionSpec(
        sympy.Abs,
        lambda u: (make_call("sign", u),),
        "|u| has derivative sign(u), which is +1 where u is positive and −1 where it is negative; "
        "at the corner, u = 0, we use 0",
        is_nonsmooth=True,
    ),
    "sin": FunctionSpec(
        sympy.sin, lambda u: (make_call("cos", u),), "the derivative of sin u is cos u"
    ),
    "cos": FunctionSpec(
        sympy.cos, lambda u: (Neg(make_call("sin", u)),), "the derivative of cos u is −sin u"
    ),
    "tan": FunctionSpec(
        sympy.tan,
        lambda u: (add(ONE, power(make_call("tan", u), TWO)),),
        "the derivative of tan u is 1 + (tan u)²",
    ),
    "atan": FunctionSpec(
        sympy.atan,
        lambda u: (Frac(ONE, add(ONE, power(u, TWO))),),
        "the derivative of atan u is 1/(1 + u²)",
    ),
    "tanh": FunctionSpec(
        sympy.tanh,
        lambda u: (subtract(ONE, power(make_call("tanh", u), TWO)),),
        "the derivative of tanh u is 1 − (tanh u)²",
    ),
    "sigmoid": FunctionSpec(
        lambda u: 1 / (1 + sympy.exp(-u)),
        lambda u: (mul(make_call("sigmoid", u), subtract(ONE, make_call("sigmoid", u))),),
        "the sigmoid's derivative is σ′ = σ(1 − σ)",
    ),
    "softplus": FunctionSpec(
        lambda u: sympy.log(1 + sympy.exp(u)),
        lambda u: (make_call("sigmoid", u),),
        "the derivative of softplus is the sigmoid",
    ),
    "relu": FunctionSpec(
        lambda u: sympy.Max(u, 0),
        lambda u: (make_call("step", u),),
        "relu has derivative 1 where u is positive and 0 where it is negative, which is step(u); "
        "at the corner, u = 0, we use 0",
        is_nonsmooth=True,
    ),
    "max": FunctionSpec(
        sympy.Max,
        lambda u, v: (_make_greater_indicator(u, v), _make_greater_indicator(v, u)),
        "max follows the larger of the two, and step(u) is 1 where u is positive, else 0; "
        "at a tie we use 0",
        arity=2,
        is_nonsmooth=True,
    ),
    "min": FunctionSpec(
        sympy.Min,
        lambda u, v: (_make_greater_indicator(v, u), _make_greater_indicator(u, v)),
        "min follows the smaller of the two, and step(u) is 1 where u is positive, else 0; "
        "at a tie we use 0",
        arity=2,
        is_nonsmooth=True,
    ),
    "huber": FunctionSpec(
        _make_sympy_huber,
        lambda u: (make_call("max", Neg(ONE), make_call("min", u, ONE)),),
        "the Huber loss has derivative u between −1 and 1, and never gets steeper than that",
    ),
    "sign": FunctionSpec(
        sympy.sign, lambda u: (NumberLiteral(0),), "sign is flat on both sides", is_nonsmooth=True
    ),
    "step": FunctionSpec(
        _make_heaviside,
        lambda u: (NumberLiteral(0),),
        "step is flat on both sides",
        is_nonsmooth=True,
    ),
}
