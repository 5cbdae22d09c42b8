"""Prints vector and matrix formulas as vectorized NumPy source code.

A vector and its transpose are both one-dimensional. A formula written for one row is printed for
all the rows at once, with a leading axis over them: `W x` becomes `x @ W.T`.
"""

from collections.abc import Callable, Sequence

from sympy import Add, Expr, Mul, Pow
from sympy.core.symbol import Str

from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    count_axes,
    get_shape,
    is_array_call,
)
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ZERO,
    Frac,
    MatrixTranspose,
    Neg,
    Node,
    RowSum,
    Variable,
    add,
    depends_on_row,
    mul,
    power,
    rebuild_node,
)
from explainer.symbolic.functions import Call, is_call, make_call
from explainer.symbolic.numpy_printer import ATOM, PRODUCT, NumPyPrinter, format_composite_functions
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS

_SHIFT_SCORES = "z = z - z.max(axis=-1, keepdims=True)  # so that exp cannot overflow"
ARRAY_HELPER_SOURCES = {
    "softmax": f"""def softmax(z):
    {_SHIFT_SCORES}
    return np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True)""",
    "log_softmax": f"""def log_softmax(z):
    {_SHIFT_SCORES}
    return z - np.log(np.exp(z).sum(axis=-1, keepdims=True))""",
    "logsumexp": """def logsumexp(z):
    return np.logaddexp.reduce(z, axis=-1)""",
}


class _Source(Node):
    """Source text that needs no brackets, as an operand: `_Source(Str(text))`."""


def _is_per_row(expr: Expr) -> bool:
    return not isinstance(expr, DesignMatrix) and depends_on_row(expr)


def _is_common_scalar(expr: Expr) -> bool:
    return not (get_shape(expr) or _is_per_row(expr))


def _transpose(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, MatrixTranspose) else MatrixTranspose(expr)


def _split_product(product: MatrixProduct) -> tuple[Expr, Expr]:
    *factors, last = product.args
    return MatrixProduct(*factors) if factors[1:] else factors[0], last


def _is_outer_product(expr: Expr) -> bool:
    return isinstance(expr, MatrixProduct) and get_shape(expr.args[-1])[0] == UNIT_AXIS


def _match_entry_sum(expr: Expr) -> Expr | None:
    """Return u if `expr` is printed as the sum of the entries of u, else None."""
    match expr:
        case ArrayCall(function="sum", operand=operand):
            return operand
        case ArrayCall(function="norm1", operand=operand):
            return make_call("abs", operand)
        case Pow(args=(base, exponent)) if exponent == TWO and is_array_call(base, "norm"):
            return power(base.operand, TWO)
        case MatrixProduct() if not get_shape(expr):
            left, right = _split_product(expr)
            if _is_per_row(left) and _is_per_row(right):
                return mul(_transpose(left), right)
    return None


class ArrayNumPyPrinter(NumPyPrinter):
    """Adds the array operations, and records the helper functions that the source calls."""

    def __init__(self, format_variable: Callable[[Variable], str]) -> None:
        super().__init__(format_variable)
        self._used_functions: set[str] = set()

    def generate_helper_sources(self) -> list[str]:
        """Return the source of a `def` for each helper that the formulas printed so far call."""
        used = self._used_functions
        array_sources = [source for name, source in ARRAY_HELPER_SOURCES.items() if name in used]
        return [*format_composite_functions(used), *array_sources]

    def _format_with_precedence(self, expr: Expr) -> tuple[str, int]:
        if (summand := _match_entry_sum(expr)) is not None:
            return self._format_reduction("np.sum", summand), ATOM
        match expr:
            case _Source(args=(text,)):
                return text.name, ATOM
            case FeatureVector() | DesignMatrix():
                columns = ", ".join(map(self.format, expr.args))
                return f"np.column_stack(np.broadcast_arrays({columns}))", ATOM
            case Ones():
                return f"np.ones({self.format(expr.size)})", ATOM
            case MatrixTranspose(args=(operand,)) if count_axes(operand) < 2:
                return self._format_with_precedence(operand)
            case MatrixTranspose(args=(operand,)):
                return f"{self.format(operand, ATOM)}.{'mT' if _is_per_row(expr) else 'T'}", ATOM
            case MatrixProduct():
                return self._format_matrix_product(*_split_product(expr))
            case ArrayCall():
                return self._format_array_call(expr.function, expr.operand), ATOM
            case RowSum(args=(term, row_count)) if _is_per_row(term):
                return self._format_row_sum(term, row_count)
            case Mul():
                return self._format_product(expr.args)
            case Add() | Frac() | Pow():
                expr = rebuild_node(expr, self._align_operands(expr.args))
            case Call(function="log", operands=(operand,)) if is_array_call(operand, "softmax"):
                return self._format_array_call("log_softmax", operand.operand), ATOM
            case Call(function="relu", operands=(operand,)):
                expr = make_call("max", operand, ZERO)
            case Call(operands=(_, _)):
                expr = make_call(expr.function, *self._align_operands(expr.operands))
            case Call():
                self._used_functions.add(expr.function)
        return super()._format_with_precedence(expr)

    def _align_operands(self, operands: Sequence[Expr]) -> list[Expr]:
        """Return `operands` with axes inserted, so that per-row values broadcast by row."""
        axis_count = max(map(count_axes, operands))

        def align_axes(operand: Expr) -> Expr:
            if not (_is_per_row(operand) and (missing_count := axis_count - count_axes(operand))):
                return operand
            if isinstance(operand, Neg):
                return Neg(align_axes(operand.args[0]))
            return _Source(Str(f"{self.format(operand, ATOM)}[:{', None' * missing_count}]"))

        return [align_axes(operand) for operand in operands]

    def _format_product(self, factors: Sequence[Expr]) -> tuple[str, int]:
        first, *others = factors
        if isinstance(first, Frac) and first.args[0] == ONE:
            return self._format_with_precedence(Frac(mul(*others), first.args[1]))
        # `*` and `@` have one precedence, so only scalars may precede a product with no brackets.
        is_scaling = all(map(_is_common_scalar, factors[:-1]))
        texts = []
        for index, factor in enumerate(self._align_operands(factors)):
            if index and is_call(factor, "step") and not is_call(factors[0], "step"):
                texts.append(f"({self.format(factor.operands[0])} > 0)")
            else:
                is_product = isinstance(factor, MatrixProduct | RowSum)
                needs_brackets = not is_scaling if is_product else index > 0
                texts.append(self.format(factor, PRODUCT + needs_brackets))
        return " * ".join(texts), PRODUCT

    def _format_matrix_product(self, left: Expr, right: Expr) -> tuple[str, int]:
        left_shape, right_shape = get_shape(left), get_shape(right)
        left_axes, right_axes = count_axes(left), count_axes(right)
        is_outer = right_shape[0] == UNIT_AXIS
        if not left_shape:
            return self._format_product([left, right])
        if isinstance(right, Ones) and right.dimension == ROW_AXIS:
            axis = ", axis=0" if left_axes == 2 else ""
            return f"np.sum({self.format(_transpose(left))}{axis})", ATOM
        match _is_per_row(left), _is_per_row(right):
            case False, False if is_outer:
                return f"np.outer({self.format(left)}, {self.format(right)})", ATOM
            case False, True if right_axes == 1 and not is_outer:
                return self._format_matmul(right, _transpose(left))
            case _, False if not is_outer:
                return self._format_matmul(left, right)
        inner = "" if is_outer else "j"
        rows, columns = "i" * (left_axes - len(inner)), "k" * (right_axes - len(inner))
        subscripts = (
            f"{'m' * _is_per_row(left)}{rows}{inner},{'m' * _is_per_row(right)}{inner}{columns}"
            f"->m{rows}{columns}"
        )
        return f'np.einsum("{subscripts}", {self.format(left)}, {self.format(right)})', ATOM

    def _format_matmul(self, left: Expr, right: Expr) -> tuple[str, int]:
        left_text = self.format(left, PRODUCT if isinstance(left, MatrixProduct) else ATOM)
        return f"{left_text} @ {self.format(right, ATOM)}", PRODUCT

    def _format_row_sum(self, term: Expr, row_count: Expr) -> tuple[str, int]:
        """Print Σ δxᵀ as `delta.T @ x`, so that no matrix is built for each row."""
        if not get_shape(term):
            summand = _match_entry_sum(term)
            return f"np.sum({self.format(term if summand is None else summand)})", ATOM
        match term:
            case Neg(args=(operand,)):
                return self._format_with_precedence(Neg(RowSum(operand, row_count)))
            case Add() if count_axes(term) == 2:
                sums = (
                    Neg(RowSum(arg.args[0], row_count))
                    if isinstance(arg, Neg)
                    else RowSum(arg, row_count)
                    for arg in term.args
                )
                return self._format_with_precedence(add(*sums))
            case Mul(args=(*weights, array)) if not any(map(get_shape, weights)):
                if _is_outer_product(array):
                    left, right = _split_product(array)
                    return self._format_row_sum(
                        MatrixProduct(mul(*weights, left), right), row_count
                    )
                if count_axes(array) == 1 and _is_per_row(array) and _is_per_row(mul(*weights)):
                    return (
                        f"{self.format(array, ATOM)}.T @ {self.format(mul(*weights), ATOM)}",
                        PRODUCT,
                    )
            case MatrixProduct() if _is_outer_product(term):
                left, right = _split_product(term)
                if count_axes(left) == 1 and _is_per_row(left) and _is_per_row(right):
                    return f"{self.format(left, ATOM)}.T @ {self.format(right, ATOM)}", PRODUCT
        return f"np.sum({self.format(term)}, axis=0)", ATOM

    def _format_reduction(self, function: str, operand: Expr) -> str:
        """Return the call of `function` over all the entries of each row's value."""
        axis = ("", ", axis=1", ", axis=(1, 2)")[count_axes(operand) * _is_per_row(operand)]
        return f"{function}({self.format(operand)}{axis})"

    def _format_array_call(self, function: str, operand: Expr) -> str:
        if function == "norm":
            return self._format_reduction("np.linalg.norm", operand)
        if function in ARRAY_HELPER_SOURCES:
            self._used_functions.add(function)
            return f"{function}({self.format(operand)})"
        if function == "diag" and isinstance(operand, Ones):
            return f"np.eye({self.format(operand.size)})"
        if function in ("diag", "trace") and not _is_per_row(operand):
            return f"np.{function}({self.format(operand)})"
        if function == "diag" and count_axes(operand) == 1:
            return f"np.apply_along_axis(np.diag, 1, {self.format(operand)})"
        return f"np.linalg.{'diagonal' if function == 'diag' else function}({self.format(operand)})"
