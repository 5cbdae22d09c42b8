"""The graph's operations on whole vectors and matrices.

An array node is flat: a matrix is stored row by row. Its value has the shape
(..., entries, data rows or 1), where any leading axis is a batch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from explainer.array_types import FloatArray, IntArray

ARRAY_OPS = frozenset({"view", "stack", "matmul", "rowmax", "inv", "det"})


class View(NamedTuple):
    """The label of a `view`: a transpose, a broadcast or a diagonal. Strides count entries."""

    shape: tuple[int, int]
    strides: tuple[int, int]

    def compute_indices(self) -> IntArray:
        """Return, for each entry of the view, its index in the operand."""
        rows, columns = np.indices(self.shape, sparse=True)
        return np.ravel(rows * self.strides[0] + columns * self.strides[1])


class ProductSizes(NamedTuple):
    """The label of a `matmul`, whose operands are rows × inner and inner × columns."""

    rows: int
    inner: int
    columns: int


def compute_result_size(op: str, operand_sizes: list[int], label: Any) -> int:
    """Return the number of entries of `op` applied to operands of `operand_sizes`."""
    match op:
        case "view":
            return int(math.prod(label.shape))
        case "stack":
            return len(operand_sizes)
        case "matmul":
            return int(label.rows * label.columns)
        case "rowmax":  # the label is the matrix's row count
            return int(label)
        case "det":
            return 1
        case "dot":
            return operand_sizes[0] // operand_sizes[-1]
        case "sum":
            return math.prod(operand_sizes)
    return max(operand_sizes)


def apply_array_operation(op: str, label: Any, *operands: FloatArray) -> FloatArray:
    """Return the value of `op`, one of ARRAY_OPS or a `dot` of two arrays."""
    first = operands[0]
    match op:
        case "view":
            return first[..., label.compute_indices(), :]
        case "stack":
            return np.concatenate(np.broadcast_arrays(*operands))
        case "dot":
            return first.reshape(-1, len(operands[1])) @ operands[1]
        case "matmul":
            left, right = to_matrices(first, label.rows), to_matrices(operands[1], label.inner)
            return from_matrices(left @ right)
        case "rowmax":
            return np.max(first.reshape(*first.shape[:-2], label, -1, first.shape[-1]), axis=-2)
    matrices = to_matrices(first, math.isqrt(first.shape[-2]))
    return from_matrices(
        invert_matrices(matrices) if op == "inv" else np.linalg.det(matrices)[..., None, None]
    )


def to_matrices(value: FloatArray, row_count: int) -> FloatArray:
    """Return a view of `value` as a stack of matrices that have `row_count` rows."""
    return value.mT.reshape(*value.shape[:-2], value.shape[-1], row_count, -1)


def from_matrices(matrices: FloatArray) -> FloatArray:
    """Return a stack of matrices as a flat value: the inverse of `to_matrices`."""
    return matrices.reshape(*matrices.shape[:-2], -1).mT


def invert_matrices(matrices: FloatArray) -> FloatArray:
    """Return the inverse of each matrix, or nan for a singular one."""
    is_singular = (np.linalg.slogdet(matrices).sign == 0)[..., None, None]
    identity = np.eye(matrices.shape[-1])
    return np.where(is_singular, np.nan, np.linalg.inv(np.where(is_singular, identity, matrices)))
