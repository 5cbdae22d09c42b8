"""One entry of an array formula, written with indices: (Xw)ᵢ is Σₖ Xᵢₖwₖ."""

from collections.abc import Collection, Mapping
from itertools import count

from sympy import Expr
from sympy.core.symbol import Str

from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    Ones,
    count_axes,
    get_shape,
    is_squared_norm,
)
from explainer.symbolic.differentiation.identities import is_elementwise
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ArrayEntry,
    IndexSum,
    MatrixTranspose,
    SymbolStyle,
    Variable,
    mul,
    power,
    rebuild_node,
    rewrite_nodes,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.shapes import UNIT_AXIS

type Indices = tuple[str, ...]

IDENTITY_MATRIX = Variable("#identity", style=SymbolStyle("I"))
_INDEX_LETTERS = "ijklprst"  # those with a Unicode subscript, except the sizes m and n


def choose_indices(index_count: int, used_indices: Collection[str]) -> Indices:
    """Return `index_count` index names that are not in `used_indices`."""
    names = (letter + "′" * prime_count for prime_count in count() for letter in _INDEX_LETTERS)
    unused_names = (name for name in names if name not in used_indices)
    return tuple(next(unused_names) for _ in range(index_count))


def make_entry(array: Expr, indices: Indices) -> Expr:
    """Return the entry of `array` at `indices`, or `array` itself if `indices` is empty."""
    return ArrayEntry(array, Str(",".join(indices))) if indices else array


def get_indices(entry: Expr) -> Indices:
    """Return the indices of `entry`. A scalar has none."""
    return tuple(entry.args[1].name.split(",")) if isinstance(entry, ArrayEntry) else ()


def sum_over_indices(term: Expr, indices: Indices) -> Expr:
    """Return `term` summed over each of `indices`."""
    for index in reversed(indices):
        term = IndexSum(term, Variable(index))
    return term


def rename_indices(expr: Expr, renames: Mapping[str, str]) -> Expr:
    """Return `expr` with each free index in `renames` replaced."""

    def rename_node(node: Expr) -> Expr | None:
        if isinstance(node, ArrayEntry):
            indices = tuple(renames.get(index, index) for index in get_indices(node))
            return make_entry(node.args[0], indices)
        if isinstance(node, IndexSum):
            term, index = node.args
            free_renames = {old: new for old, new in renames.items() if old != index.name}
            return IndexSum(rename_indices(term, free_renames), index)
        return None

    return rewrite_nodes(expr, rename_node)


def expand_entry(expr: Expr, indices: Indices, used_indices: frozenset[str]) -> Expr:
    """Return the entry of `expr` at `indices`. Its sums run over names not in `used_indices`.

    A softmax, an inverse and a determinant are not expanded.
    """
    if is_squared_norm(expr):
        return _expand_call("squared-norm", expr.base.operand, indices, used_indices)
    if is_elementwise(expr):  # a broadcast operand takes the trailing indices
        operands = [
            arg
            if isinstance(arg, Str)
            else expand_entry(arg, indices[len(indices) - count_axes(arg) :], used_indices)
            for arg in expr.args
        ]
        return rebuild_node(expr, operands)
    match expr:
        case Ones():
            return ONE
        case MatrixTranspose(args=(operand,)):
            return expand_entry(operand, indices[::-1], used_indices)
        case MatrixProduct():
            return _expand_product(expr, indices, used_indices)
        case ArrayCall(function=function) if function not in ("softmax", "inv", "det"):
            return _expand_call(function, expr.operand, indices, used_indices)
    return make_entry(expr, indices)


def _expand_product(product: Expr, indices: Indices, used_indices: frozenset[str]) -> Expr:
    shapes = [(*get_shape(factor), UNIT_AXIS)[:2] for factor in product.args]
    inner_indices = choose_indices(sum(shape[0] != UNIT_AXIS for shape in shapes[1:]), used_indices)
    row_index_count = int(shapes[0][0] != UNIT_AXIS)
    pending_indices = [*indices[:row_index_count], *inner_indices, *indices[row_index_count:]]
    sizes = [shapes[0][0], *(shape[1] for shape in shapes)]
    axes = [() if size == UNIT_AXIS else (pending_indices.pop(0),) for size in sizes]
    factors = [
        expand_entry(factor, axes[position] + axes[position + 1], used_indices.union(inner_indices))
        for position, factor in enumerate(product.args)
    ]
    return sum_over_indices(mul(*(factor for factor in factors if factor != ONE)), inner_indices)


def _expand_call(
    function: str, operand: Expr, indices: Indices, used_indices: frozenset[str]
) -> Expr:
    if function == "diag" and len(indices) == 2:
        entry = expand_entry(operand, indices[:1], used_indices)
        return mul(make_entry(IDENTITY_MATRIX, indices), entry)
    if function == "diag":
        return expand_entry(operand, indices * 2, used_indices)
    sum_count = 1 if function in ("trace", "logsumexp") else count_axes(operand)
    sum_indices = choose_indices(sum_count, used_indices)
    operand_indices = sum_indices * 2 if function == "trace" else indices + sum_indices
    entry = expand_entry(operand, operand_indices, used_indices.union(sum_indices))
    match function:
        case "squared-norm":
            return sum_over_indices(power(entry, TWO), sum_indices)
        case "norm":
            return make_call("sqrt", sum_over_indices(power(entry, TWO), sum_indices))
        case "norm1":
            return sum_over_indices(make_call("abs", entry), sum_indices)
        case "logsumexp":
            return make_call("log", sum_over_indices(make_call("exp", entry), sum_indices))
    return sum_over_indices(entry, sum_indices)
