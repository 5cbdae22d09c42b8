"""NumPy semantics of expressions, and a printer to NumPy source code.

Every evaluator and the exported script share the tables UFUNCS and COMPOSITE_FUNCTIONS.
"""

from collections.abc import Callable, Container, Iterable, Mapping

from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import is_array_call, make_array_call
from explainer.symbolic.expressions import (
    EULER,
    ONE,
    PI,
    TWO,
    ZERO,
    Frac,
    Highlighted,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
    add,
    depends_on_row,
    iter_nodes_of_type,
    mul,
    rewrite_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, is_base_log, is_call, make_call

# The name of the NumPy ufunc for each function that has one.
UFUNCS = {
    **{name: name for name in ("exp", "log", "log1p", "sqrt", "abs", "sin", "cos", "tan", "tanh")},
    "sign": "sign",
    "atan": "arctan",
    "max": "maximum",
    "min": "minimum",
}


def _expand_softplus(u: Expr) -> Expr:
    return add(
        make_call("max", u, ZERO), make_call("log1p", make_call("exp", Neg(make_call("abs", u))))
    )


def _expand_huber(u: Expr) -> Expr:
    clipped_magnitude = make_call("min", make_call("abs", u), ONE)
    return mul(clipped_magnitude, subtract(make_call("abs", u), Frac(clipped_magnitude, TWO)))


# The other functions in terms of the ufuncs, in forms that are robust to exponential overflow.
COMPOSITE_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    "sigmoid": lambda u: Frac(ONE, add(ONE, make_call("exp", Neg(u)))),
    "softplus": _expand_softplus,
    "relu": lambda u: make_call("max", u, ZERO),
    "step": lambda u: make_call("max", make_call("sign", u), ZERO),
    "huber": _expand_huber,
}


def expand_base_log(u: Expr) -> Expr:
    """Return the formula that evaluates `make_base_log(u)`: log u, with 1 for a u of 0."""
    return make_call("log", add(u, subtract(ONE, make_call("abs", make_call("sign", u)))))


def to_float(literal: NumberLiteral) -> float:
    """Return the float nearest to `literal`."""
    numerator, _, denominator = literal.text.partition("/")
    return float(literal.value) if denominator else float(numerator)


def match_log_probability(expr: Expr) -> tuple[Expr, bool] | None:
    """Return (p, False) for log(p), (p, True) for log(1 − p), or None if `expr` is no log."""
    if not is_call(expr, "log"):
        return None
    operand = expr.operands[0]
    if isinstance(operand, Add) and len(operand.args) == 2:
        for constant_term, other_term in (operand.args, operand.args[::-1]):
            if (
                isinstance(constant_term, NumberLiteral)
                and to_float(constant_term) == 1
                and isinstance(other_term, Neg)
            ):
                return other_term.args[0], True
    return operand, False


def find_logit(expr: Expr, definitions: Mapping[Variable, Expr]) -> Expr | None:
    """Return z if `expr` is sigmoid(z), directly or through `definitions`, else None."""
    expr = _resolve_variable(expr, definitions)
    return expr.operands[0] if is_call(expr, "sigmoid") else None


def _resolve_variable(expr: Expr, definitions: Mapping[Variable, Expr]) -> Expr:
    while isinstance(expr, Variable) and expr in definitions:
        expr = definitions[expr]
    return expr


def stabilize_logs(expr: Expr, definitions: Mapping[Variable, Expr]) -> Expr:
    """Return `expr` with log σ(z) and log(1 − σ(z)) as softplus, since σ(z) rounds to 0 or 1.

    A softmax is inlined into its logarithm, which is then printed as one function.
    """

    def rewrite_log(node: Expr) -> Expr | None:
        if (match := match_log_probability(node)) is None:
            return None
        if is_array_call(softmax := _resolve_variable(node.operands[0], definitions), "softmax"):
            scores = stabilize_logs(softmax.operand, definitions)
            return make_call("log", make_array_call("softmax", scores))
        if (z := find_logit(match[0], definitions)) is None:
            return None
        z = stabilize_logs(z, definitions)
        return Neg(make_call("softplus", z if match[1] else Neg(z)))

    return rewrite_nodes(expr, rewrite_log)


SUM, PRODUCT, SIGN, POWER, ATOM = range(5)  # Python's operator precedence
_MAX_CHAINED_TERMS = 200  # Python's compiler recurses once for each + of a chain


def to_numpy_source(expr: Expr, format_variable: Callable[[Variable], str]) -> str:
    """Return `expr` as Python source, which needs `np` and `generate_helper_sources` in scope."""
    return NumPyPrinter(format_variable).format(expr)


def generate_helper_sources(formulas: Iterable[Expr]) -> list[str]:
    """Return the source of a `def` for each composite function that `formulas` call."""
    return format_composite_functions(
        {node.function for node in iter_nodes_of_type(formulas, Call)}
    )


def format_composite_functions(used_functions: Container[str]) -> list[str]:
    """Return the source of a `def` for each composite function in `used_functions`."""
    return [
        f"def {name}(u):\n    return {to_numpy_source(expand(Variable('u')), lambda u: u.name)}"
        for name, expand in COMPOSITE_FUNCTIONS.items()
        if name in used_functions
    ]


class NumPyPrinter:
    """Prints scalar formulas. A per-row value is a one-dimensional array."""

    def __init__(self, format_variable: Callable[[Variable], str]) -> None:
        self.format_variable = format_variable

    def format(self, expr: Expr, min_precedence: int = SUM) -> str:
        """Return the source of `expr`, in brackets if its precedence is below `min_precedence`."""
        text, precedence = self._format_with_precedence(expr)
        return text if precedence >= min_precedence else f"({text})"

    def _format_with_precedence(self, expr: Expr) -> tuple[str, int]:
        """Return the source of `expr` and the precedence of its outermost operator."""
        match expr:
            case Variable():
                return {EULER: "np.e", PI: "np.pi"}.get(expr) or self.format_variable(expr), ATOM
            case NumberLiteral():
                text = repr(to_float(expr)).removesuffix(".0").replace("inf", "np.inf")
                return text, SIGN if text.startswith("-") else ATOM
            case Add():
                return self._format_sum(expr.args)
            case Mul():
                first, *others = expr.args
                factors = [
                    self.format(first, PRODUCT),
                    *(self.format(factor, SIGN) for factor in others),
                ]
                return " * ".join(factors), PRODUCT
            case Frac(args=(numerator, denominator)):
                text = f"{self.format(numerator, PRODUCT)} / {self.format(denominator, SIGN)}"
                return text, PRODUCT
            case Neg(args=(operand,)):
                return f"-{self.format(operand, PRODUCT)}", PRODUCT
            case Pow(args=(base, exponent)) if base == EULER:
                return f"np.exp({self.format(exponent)})", ATOM
            case Pow(args=(base, exponent)):
                return f"{self.format(base, ATOM)} ** {self.format(exponent, SIGN)}", POWER
            case Call(operands=(base,)) if is_base_log(expr):
                return self._format_with_precedence(expand_base_log(base))
            case Call(function=name):
                function = f"np.{UFUNCS[name]}" if name in UFUNCS else name
                return f"{function}({', '.join(map(self.format, expr.operands))})", ATOM
            case RowSum(args=(term, _)) if depends_on_row(term):
                return f"np.sum({self.format(term)})", ATOM
            case RowSum(args=(term, row_count)):
                return self._format_with_precedence(mul(row_count, term))
            case Highlighted(args=(operand,)):
                return self._format_with_precedence(operand)
        raise TypeError(f"{type(expr).__name__} cannot be printed as NumPy source")

    def _format_sum(self, terms: tuple[Expr, ...]) -> tuple[str, int]:
        if len(terms) > _MAX_CHAINED_TERMS:
            return f"sum([{', '.join(map(self.format, terms))}])", ATOM
        text = self.format(terms[0])
        for term in terms[1:]:
            sign, operand = ("-", term.args[0]) if isinstance(term, Neg) else ("+", term)
            text += f" {sign} {self.format(operand, PRODUCT)}"
        return text, SUM
