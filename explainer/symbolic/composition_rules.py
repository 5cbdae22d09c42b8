"""The composition rules of convex analysis, which need no derivative and so hold at a kink.

A formula that is proved convex or concave also has a convex domain.
"""

from collections.abc import Iterable, Mapping
from enum import Flag
from functools import reduce
from operator import and_

from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import ArrayCall, MatrixProduct, get_shape, is_array_call
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    MatrixTranspose,
    Neg,
    RowSum,
    Variable,
    iter_nodes_of_type,
    mul,
)
from explainer.symbolic.functions import FUNCTIONS, Call, is_call
from explainer.symbolic.intervals import Interval, IntervalEvaluator
from explainer.symbolic.matrix_algebra import transpose
from explainer.symbolic.model.structure import contains_symbol, find_dependents


class Convexity(Flag):
    """What is proved of each entry of a formula, as a function of the parameters."""

    UNKNOWN = 0
    CONVEX = 1
    CONCAVE = 2
    AFFINE = 3

    def scale(self, sign: int) -> Convexity:
        """Return the convexity after multiplication by a constant. `sign` is 0 if unknown."""
        if self in (Convexity.AFFINE, Convexity.UNKNOWN) or sign > 0:
            return self
        return ~self if sign else Convexity.UNKNOWN


UNKNOWN, CONVEX = Convexity.UNKNOWN, Convexity.CONVEX
CONCAVE, AFFINE = Convexity.CONCAVE, Convexity.AFFINE
_INCREASING_FUNCTIONS = dict.fromkeys(("exp", "softplus", "relu", "max", "logsumexp"), CONVEX)
_INCREASING_FUNCTIONS |= dict.fromkeys(("log", "sqrt", "min"), CONCAVE)
_EVEN_CONVEX_FUNCTIONS = ("abs", "huber", "norm", "norm1")


class CompositionProver(IntervalEvaluator):
    """Proves formulas convex or concave in `parameters`."""

    def __init__(
        self,
        definitions: Mapping[Variable, Expr],
        known_bounds: Mapping[Variable, Interval],
        parameters: Iterable[Variable],
    ) -> None:
        super().__init__(definitions, known_bounds)
        self.dependents = find_dependents(definitions, parameters)
        self.conclusions: dict[Expr, Convexity] = {}  # operands precede their operations

    def is_dependent(self, expr: Expr) -> bool:
        """Return whether `expr` depends on a parameter."""
        return contains_symbol(expr, self.dependents)

    def classify(self, expr: Expr) -> Convexity:
        """Return what the rules prove of `expr`."""
        if not self.is_dependent(expr):
            return AFFINE
        if expr not in self.conclusions:
            self.conclusions[expr] = self._apply_rule(expr)
        return self.conclusions[expr]

    def _resolve(self, expr: Expr) -> Expr:
        return self._resolve(self.definitions[expr]) if expr in self.definitions else expr

    def _classify_all(self, operands: Iterable[Expr]) -> Convexity:
        return reduce(and_, map(self.classify, operands))

    def _compose(self, outer: Convexity, direction: int, operand: Expr) -> Convexity:
        """Return `outer`, the convexity of f, if f(`operand`) has it. f′ has sign `direction`."""
        return outer if outer in self.classify(operand).scale(direction) else UNKNOWN

    def _apply_rule(self, expr: Expr) -> Convexity:
        match expr:
            case Variable():
                return self.classify(self.definitions[expr]) if expr in self.definitions else AFFINE
            case Add():
                return self._classify_all(expr.args)
            case Neg(args=(operand,)):
                return self.classify(operand).scale(-1)
            case RowSum(args=(operand, _)) | MatrixTranspose(args=(operand,)):
                return self.classify(operand)
            case ArrayCall(function="sum" | "trace" | "diag"):
                return self.classify(expr.operand)
            case Mul() | MatrixProduct():
                return self._classify_product(expr)
            case Frac(args=(numerator, denominator)) if not self.is_dependent(denominator):
                return self.classify(numerator).scale(self.compute_bounds(denominator).sign)
            case Frac(args=(numerator, denominator)) if not self.is_dependent(numerator):
                sign = self.compute_bounds(numerator).sign
                return self._classify_power(denominator, -1).scale(sign)
            case Pow(args=(base, exponent)) if self.is_dependent(exponent):
                low, high = self.compute_bounds(base)
                if low > 0 and not self.is_dependent(base):
                    return self._compose(CONVEX, (low >= 1) - (high < 1), exponent)
            case Pow(args=(base, exponent)):
                low, high = self.compute_bounds(exponent)
                return self._classify_power(base, low) if low == high else UNKNOWN
            case Call():
                return self._classify_call(expr.function, *expr.operands)
            case ArrayCall():
                return self._classify_call(expr.function, expr.operand)
        return UNKNOWN

    def _classify_product(self, product: Expr) -> Convexity:
        operands = [factor for factor in product.args if self.is_dependent(factor)]
        sign = self.compute_bounds(mul(*(f for f in product.args if f not in operands))).sign
        if len(operands) == 1:
            return self.classify(operands[0]).scale(sign)
        is_square = len(operands) == 2 and (
            operands[0] == operands[1]
            if isinstance(product, Mul)
            else product.args == (transpose(operands[1]), operands[1]) and not get_shape(product)
        )
        return self._classify_power(operands[1], 2).scale(sign) if is_square else UNKNOWN

    def _classify_power(self, base: Expr, exponent: float) -> Convexity:
        bounds = self.compute_bounds(base)
        if exponent == 1:
            return self.classify(base)
        if exponent > 0 and exponent % 2 == 0:
            return self._compose(CONVEX, bounds.sign, base)
        if exponent > 1 and bounds.sign > 0:
            return self._compose(CONVEX, 1, base)
        if exponent > 1:  # a fractional power is defined only for a base of 0 or more
            return self._compose(CONVEX, 0, base) if exponent % 1 else UNKNOWN
        if exponent > 0:
            return self._compose(CONCAVE, 1, base)
        has_positive_base = exponent % 1 or bounds.sign > 0
        return self._compose(CONVEX, -1, base) if has_positive_base else UNKNOWN

    def _classify_call(self, function: str, *operands: Expr) -> Convexity:
        if function in _EVEN_CONVEX_FUNCTIONS:
            return self._compose(CONVEX, self.compute_bounds(operands[0]).sign, operands[0])
        if function == "log" and (convexity := self._classify_logarithm(operands[0])):
            return convexity
        if function == "sqrt" and self._is_squared_norm(operands[0]):
            return CONVEX
        return _INCREASING_FUNCTIONS.get(function, UNKNOWN) & self._classify_all(operands)

    def _classify_logarithm(self, operand: Expr) -> Convexity:
        """Return the convexity of log `operand` if that is an exponential or a probability."""
        match operand := self._resolve(operand):
            case Call(function="exp", operands=(exponent,)):
                return self.classify(exponent)
            case Call(function="sigmoid", operands=(logit,)):
                return self._compose(CONCAVE, 1, logit)
            case ArrayCall(function="softmax"):
                return self._compose(CONCAVE, 0, operand.operand)
            case Add(args=(one, Neg(args=(probability,)))) if one == ONE:
                if is_call(sigmoid := self._resolve(probability), "sigmoid"):
                    return self._compose(CONCAVE, -1, sigmoid.operands[0])
        return CONVEX if self._is_log_convex(operand) else UNKNOWN

    def _list_positive_terms(self, expr: Expr) -> list[Expr]:
        """Return the dependent terms of `expr`, if it combines them with constants of 0 or more."""
        expr = self._resolve(expr)
        if not self.is_dependent(expr):
            return [] if self.compute_bounds(expr).sign > 0 else [expr]
        is_scaled = sum(map(self.is_dependent, expr.args)) == 1 and (
            isinstance(expr, Mul) or (isinstance(expr, Frac) and self.is_dependent(expr.args[0]))
        )
        if is_array_call(expr, "sum"):
            return self._list_positive_terms(expr.operand)
        if is_scaled or isinstance(expr, Add | RowSum):
            return [*self._list_positive_terms(arg) for arg in expr.args]
        return [expr]

    def _is_log_convex(self, expr: Expr) -> bool:
        return all(
            is_call(term, "exp") and CONVEX in self.classify(term.operands[0])
            for term in self._list_positive_terms(expr)
        )

    def _is_squared_norm(self, expr: Expr) -> bool:
        return all(
            isinstance(term, Pow)
            and self.compute_bounds(term.exp) == (2, 2)
            and self._classify_power(term.base, 2)
            for term in self._list_positive_terms(expr)
        )

    def is_smooth_on_convex_domain(self, formula: Expr) -> bool:
        """Return whether `formula` has no kink or pole, so that its Hessian decides convexity."""
        formulas = [formula, *self.definitions.values()]
        nodes = iter_nodes_of_type(formulas, Call | ArrayCall | Frac | Pow)
        return all(self._is_smooth_node(node) for node in nodes if self.is_dependent(node))

    def _is_smooth_node(self, node: Expr) -> bool:
        match node:
            case Frac(args=(_, denominator)):
                low, high = self.compute_bounds(denominator)
                return low > 0 or high < 0 or not self.is_dependent(denominator)
            case Pow(args=(base, exponent)):
                low, high = self.compute_bounds(exponent)
                is_constant = low == high
                if self.compute_bounds(base).low > 0 or (is_constant and low >= 0 == low % 1):
                    return True
                return bool(is_constant and low % 1) and CONCAVE in self.classify(base)
            case Call(function="log" | "sqrt", operands=(operand,)):
                is_positive = self.compute_bounds(operand).low > 0
                return is_positive or self.classify(node) == CONCAVE
            case Call():
                return node.function != "tan" and not FUNCTIONS[node.function].is_nonsmooth
        return not is_array_call(node, "norm", "norm1", "inv")
