"""The table of identities of reverse mode, such as: if z = Wx, then ∂J/∂W = (∂J/∂z)xᵀ.

The adjoint of a subexpression is the derivative of the cost with respect to it, and has its shape.
An identity maps the adjoint of an operation to the adjoints of its operands.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sympy import Add, Expr, Mul, Pow

from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    get_shape,
    is_squared_norm,
    make_array_call,
    make_ones,
)
from explainer.symbolic.differentiation.steps import IdentityUse, derive_local_partial
from explainer.symbolic.expressions import (
    TWO,
    ZERO,
    Diff,
    Frac,
    MatrixTranspose,
    Neg,
    RowSum,
    Variable,
    add,
    find_outermost,
    mul,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, make_call
from explainer.symbolic.matrix_algebra import multiply_matrices, transpose
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.shapes import UNIT_AXIS, Shape

type OnesFactory = Callable[[Shape], Expr]
type OperandAdjoint = tuple[str, Expr, Expr]  # the identity's id, an operand and its adjoint

_OUTPUT = Variable("#output")


def is_elementwise(expr: Expr) -> bool:
    """Return whether the outermost operation of `expr` acts entry by entry."""
    return isinstance(expr, Add | Mul | Neg | Frac | Pow | Call) and not is_squared_norm(expr)


def mask_array_operations(expr: Expr) -> tuple[Expr, dict[Variable, Expr]]:
    """Return `expr` with a placeholder for each operation that the scalar rules do not cover.

    The second result maps each placeholder to its operation.
    """
    operations = find_outermost(
        expr, lambda node: True if node.args and not is_elementwise(node) else None
    )
    placeholders = {node: Variable(f"#array{index}") for index, node in enumerate(operations)}
    return substitute_nodes(expr, placeholders), {
        placeholder: node for node, placeholder in placeholders.items()
    }


def iter_elementwise_derivatives(
    expr: Expr, is_dependent: Callable[[Expr], bool]
) -> Iterator[tuple[Expr, Expr]]:
    """Yield each dependent operand of the elementwise `expr`, with the scalar derivative by it."""
    masked, operations = mask_array_operations(expr)
    variables = find_outermost(masked, lambda node: isinstance(node, Variable) or None)
    for variable in variables:
        if is_dependent(operand := operations.get(variable, variable)):
            derivative = _differentiate_scalar(masked, variable)
            if derivative != ZERO:
                yield operand, substitute_nodes(derivative, operations)


def _differentiate_scalar(formula: Expr, variable: Variable) -> Expr:
    result = derive_local_partial(_OUTPUT, formula, variable).result
    return substitute_nodes(result, {_OUTPUT: formula})


def _pull_back_product(product: Expr, adjoint: Expr) -> Iterator[OperandAdjoint]:
    first, *middle, last = factors = product.args
    if first == transpose(last) and not get_shape(product):
        if not middle:
            yield "squared-norm", last, mul(adjoint, TWO, last)
            return
        matrix = multiply_matrices(*middle)
        symmetric_sum = add(matrix, transpose(matrix))
        yield "quadratic-form", last, mul(adjoint, multiply_matrices(symmetric_sum, last))
        yield "outer-product", matrix, mul(adjoint, multiply_matrices(last, first))
        return
    for index, factor in enumerate(factors):
        left, right = (
            map(transpose, part[::-1]) for part in (factors[:index], factors[index + 1 :])
        )
        if not get_shape(product):
            rule = "outer-product" if 0 < index < len(factors) - 1 else "dot-product"
        elif index == 0:
            rule = "left-factor"
        else:
            rule = "right-factor" if index == len(factors) - 1 else "middle-factor"
        yield rule, factor, multiply_matrices(*left, adjoint, *right)


def _pull_back_softmax(scores: Expr, adjoint: Expr, make_filled: OnesFactory) -> Expr:
    probabilities, shape = make_array_call("softmax", scores), get_shape(scores)
    if len(shape) == 1:
        mean = multiply_matrices(transpose(probabilities), adjoint)
    elif shape[0] == UNIT_AXIS:
        mean = multiply_matrices(adjoint, transpose(probabilities))
    else:
        mean = multiply_matrices(mul(probabilities, adjoint), make_filled(shape[1:] * 2))
    return mul(probabilities, subtract(adjoint, mean))


def _pull_back_logsumexp(scores: Expr, adjoint: Expr, make_filled: OnesFactory) -> Expr:
    if get_shape(adjoint):
        adjoint = multiply_matrices(adjoint, transpose(make_filled(get_shape(scores)[1:])))
    return mul(adjoint, make_array_call("softmax", scores))


def _transpose_inverse(matrix: Expr) -> Expr:
    return transpose(make_array_call("inv", matrix))


# For each of ARRAY_FUNCTIONS: the adjoint of its operand u, given the adjoint g of its result.
_FUNCTION_IDENTITIES: dict[str, Callable[[Expr, Expr, OnesFactory], Expr]] = {
    "sum": lambda u, g, ones: mul(g, ones(get_shape(u))),
    "norm": lambda u, g, _: mul(g, Frac(u, make_array_call("norm", u))),
    "norm1": lambda u, g, _: mul(g, make_call("sign", u)),
    "trace": lambda u, g, ones: mul(g, make_array_call("diag", ones(get_shape(u)[:1]))),
    "det": lambda u, g, _: mul(g, make_array_call("det", u), _transpose_inverse(u)),
    "inv": lambda u, g, _: Neg(multiply_matrices(_transpose_inverse(u), g, _transpose_inverse(u))),
    "diag": lambda u, g, _: make_array_call("diag", g),
    "softmax": _pull_back_softmax,
    "logsumexp": _pull_back_logsumexp,
}


@dataclass
class Pullback:
    """Applies the identities down to `variable`, and records in `uses` those that it applied."""

    variable: Variable
    row_count_symbol: Variable | None
    row_costs: frozenset[Variable] = frozenset()  # those that depend on `variable`
    uses: list[IdentityUse] = field(default_factory=list)

    def is_dependent(self, expr: Expr) -> bool:
        """Return whether `expr` contains `variable` or one of `row_costs`."""
        return contains_symbol(expr, {self.variable, *self.row_costs})

    def iter_terms(self, expr: Expr, adjoint: Expr) -> Iterator[Expr]:
        """Yield the terms that `expr`, whose adjoint is `adjoint`, adds to that of `variable`."""
        if expr == self.variable:
            yield adjoint
        elif isinstance(expr, RowSum):
            row_cost, row_count = expr.args
            self.uses.append(IdentityUse("row-sum", expr, row_cost))
            yield mul(adjoint, RowSum(Diff(row_cost, self.variable), row_count))
        else:
            for rule, operand, operand_adjoint in self._apply_identity(expr, adjoint):
                if self.is_dependent(operand):
                    self.uses.append(IdentityUse(rule, expr, operand))
                    yield from self.iter_terms(operand, operand_adjoint)

    def _apply_identity(self, expr: Expr, adjoint: Expr) -> Iterator[OperandAdjoint]:
        if is_squared_norm(expr):
            yield "squared-norm", expr.base.operand, mul(adjoint, TWO, expr.base.operand)
        elif isinstance(expr, MatrixProduct):
            yield from _pull_back_product(expr, adjoint)
        elif isinstance(expr, MatrixTranspose):
            yield "transpose", expr.args[0], transpose(adjoint)
        elif isinstance(expr, ArrayCall):
            identity = _FUNCTION_IDENTITIES[expr.function]
            rule = "entry-sum" if expr.function == "sum" else expr.function
            yield rule, expr.operand, identity(expr.operand, adjoint, self.make_filled)
        else:
            for operand, derivative in iter_elementwise_derivatives(expr, self.is_dependent):
                yield self._undo_broadcast(operand, mul(adjoint, derivative))

    def _undo_broadcast(self, operand: Expr, adjoint: Expr) -> OperandAdjoint:
        """Return `adjoint` summed over the axes along which `operand` was broadcast."""
        shape, operand_shape = get_shape(adjoint), get_shape(operand)
        if operand_shape == shape:
            return "elementwise", operand, adjoint
        if not operand_shape:
            return "scalar-broadcast", operand, make_array_call("sum", adjoint)
        column_sums = multiply_matrices(transpose(adjoint), self.make_filled(shape[:1]))
        is_vector = len(operand_shape) == 1
        return "row-broadcast", operand, column_sums if is_vector else transpose(column_sums)

    def make_filled(self, shape: Shape) -> Expr:
        """Return the array of `shape` whose entries are all 1."""
        vectors = [
            None if size == UNIT_AXIS else make_ones(size, self.row_count_symbol) for size in shape
        ]
        column, row = (*vectors, None, None)[:2]
        return multiply_matrices(
            *([] if column is None else [column]), *([] if row is None else [transpose(row)])
        )
