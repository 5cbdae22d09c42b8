"""Dual numbers on arrays, for forward-mode differentiation of a program's node groups."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.numeric.compiler.array_operations import (
    apply_array_operation,
    from_matrices,
    invert_matrices,
    to_matrices,
)
from explainer.numeric.compiler.graph import apply_operation
from explainer.numeric.compiler.program import NodeGroup
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Variable, substitute_nodes
from explainer.symbolic.functions import FUNCTIONS, make_call

_MIN_SPARSE_SIZE = 64  # rows of the right operand
PIECEWISE_CONSTANT_OPS = ("sign", "step")  # their derivative is 0
_OPERANDS, _RESULT = (Variable("u"), Variable("v")), Variable("f")
_OPERATOR_DERIVATIVES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda u, v: 1, lambda u, v: 1),
    "sub": (lambda u, v: 1, lambda u, v: -1),
    "neg": (lambda u: -1,),
    "mul": (lambda u, v: v, lambda u, v: u),
    "div": (lambda u, v: 1 / v, lambda u, v: -u / v / v),
    "pow": (lambda u, v: v * u ** (v - 1), lambda u, v: u**v * np.log(u + (u == 0))),
}


class Dual(NamedTuple):
    """A value and its derivatives. A `tangent` of None means 0, and a `scale` of None means 1."""

    value: FloatArray
    tangent: FloatArray | None = None  # one directional derivative for each batch index
    # A factor of `tangent` that is common to the batch. Unary functions update only this.
    scale: Any = None

    @property
    def scaled_tangent(self) -> FloatArray | None:
        """The product of `scale` and `tangent`."""
        return self.tangent if self.scale is None else self.scale * self.tangent


def apply_dual_operation(op: str, operands: list[Dual]) -> Dual:
    """Return the elementwise operation `op` of `operands`, differentiated by the chain rule."""
    values = [operand.value for operand in operands]
    value = apply_operation(op, *values)
    if op in PIECEWISE_CONSTANT_OPS:
        return Dual(value)
    terms = [
        Dual(
            value,
            operand.tangent,
            _compute_tangent_scale(
                value, _evaluate_derivative(op, operand_index, values, value), operand
            ),
        )
        for operand_index, operand in enumerate(operands)
        if operand.tangent is not None
    ]
    if len(terms) == 2 and terms[0].tangent is not terms[1].tangent:
        return Dual(value, add_tangents(*(term.scaled_tangent for term in terms)))
    if len(terms) == 2:
        scales = (np.ones_like(value) if term.scale is None else term.scale for term in terms)
        return terms[0]._replace(scale=sum(scales))
    return terms[0] if terms else Dual(value)


def apply_dual_array_function(group: NodeGroup, operand: Dual) -> Dual:
    """Return the dual of `group`, which is a `rowmax`, an `inv` or a `det`."""
    value = apply_array_operation(group.op, group.members[0].label, operand.value)
    # A row's maximum only shifts the scores of a softmax, whose result does not depend on it.
    if group.op == "rowmax" or (tangent := operand.scaled_tangent) is None:
        return Dual(value)
    size = math.isqrt(operand.value.shape[-2])
    inverse = invert_matrices(to_matrices(operand.value, size))
    relative_tangent = inverse @ to_matrices(tangent, size)
    if group.op == "inv":
        return Dual(value, from_matrices(-relative_tangent @ inverse))
    return Dual(value, value * np.linalg.trace(relative_tangent)[..., None, :])


def _compute_tangent_scale(value: FloatArray, derivative: Any, operand: Dual) -> FloatArray | None:
    has_result_shape = operand.value.shape == value.shape
    if isinstance(derivative, int) and derivative == 1 and has_result_shape:
        return operand.scale
    scale = derivative if operand.scale is None else derivative * operand.scale
    return scale if np.shape(scale) == value.shape else np.broadcast_to(scale, value.shape)


def contract_operands(group: NodeGroup, a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the values of `group`, a `dot`, `sum` or `matmul`, for the operands `a` and `b`."""
    if group.op == "matmul":
        return apply_array_operation(group.op, group.members[0].label, a, b)
    if group.op == "dot":
        return multiply_matrices(a.reshape(*a.shape[:-2], len(group), -1), b)
    if group.entries is None:
        return np.vecdot(a, b)[..., None]
    products = _multiply_batched(a, b.swapaxes(-1, -2))
    return select_member_sums(group, products.reshape(*products.shape[:-2], -1))


def select_member_sums(group: NodeGroup, sums: FloatArray) -> FloatArray:
    """Return the entries of `sums` that belong to members of `group`."""
    entries = group.entries
    uses_all_sums = entries is None or np.array_equal(entries, np.arange(sums.shape[-1]))
    return (sums if uses_all_sums else sums[..., entries])[..., None]


def multiply_matrices(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return `a @ b`, by indexing if each row of `a` has at most one nonzero entry."""
    flat = a.reshape(-1, a.shape[-1])
    if (
        b.ndim == 2
        and len(b) >= _MIN_SPARSE_SIZE
        and _is_selection_matrix(flat[:1])
        and _is_selection_matrix(flat)
    ):
        selected = b[(flat != 0).argmax(axis=1)]
        selected *= flat.sum(axis=1)[:, None]
        return selected.reshape(*a.shape[:-1], -1)
    return _multiply_batched(a, b)


def _multiply_batched(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return `a @ b`, with the batch axis of `a` folded into one matrix product."""
    return a @ b if b.ndim > 2 else (a.reshape(-1, len(b)) @ b).reshape(*a.shape[:-1], -1)


def _is_selection_matrix(a: FloatArray) -> bool:
    return bool(np.count_nonzero(a, axis=1).max() <= 1)


def _evaluate_derivative(
    op: str, operand_index: int, values: list[FloatArray], result: FloatArray
) -> Any:
    if op in _OPERATOR_DERIVATIVES:
        return _OPERATOR_DERIVATIVES[op][operand_index](*values)
    bindings = dict(zip(_OPERANDS, values, strict=False)) | {_RESULT: result}
    return evaluate_expression(_get_derivative_formulas(op)[operand_index], bindings)


@cache
def _get_derivative_formulas(function: str) -> tuple[Expr, ...]:
    operands = _OPERANDS[: FUNCTIONS[function].arity]
    result = {make_call(function, *operands): _RESULT}
    return tuple(
        substitute_nodes(derivative, result)
        for derivative in FUNCTIONS[function].differentiate(*operands)
    )


def add_tangents(a: FloatArray | None, b: FloatArray | None) -> FloatArray | None:
    """Return `a + b`, where None means 0."""
    return b if a is None else a if b is None else a + b


def add_duals(first: list[Dual], second: list[Dual]) -> list[Dual]:
    """Return the pairwise sums of two lists of duals that have no `scale`."""
    pairs = zip(first, second, strict=True)
    return [Dual(a.value + b.value, add_tangents(a.tangent, b.tangent)) for a, b in pairs]


def index_dual(dual: Dual, index: Any) -> Dual:
    """Return `dual` with `index` applied to each of its arrays."""
    value, tangent, scale = dual
    if tangent is None:
        return Dual(value[index])
    return Dual(value[index], tangent[index], None if scale is None else scale[index])
