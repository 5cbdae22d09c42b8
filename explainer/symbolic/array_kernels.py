"""The array operations in NumPy.

A value has one trailing axis for each entry of its shape. If it is written for one row and differs
by row, it has a leading axis over the rows as well.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explainer.symbolic.shapes import Shape, multiply_shapes, transpose_shape


def align_operands(values: Sequence[Any], shapes: Sequence[Shape]) -> list[Any]:
    """Return `values` with axes inserted after any leading axis, so that NumPy broadcasts them."""
    rank = max(map(len, shapes))
    return [
        np.expand_dims(value, tuple(range(1, 1 + rank - len(shape))))
        if value.ndim > len(shape)
        else value
        for value, shape in zip(values, shapes, strict=True)
    ]


def transpose_array(value: Any, shape: Shape) -> Any:
    """Return the transpose of `value`, whose shape is `shape`."""
    if not shape:
        return value
    return _drop_unit_axes(_to_matrix(value, shape).mT, transpose_shape(shape))


def multiply_arrays(left: Any, left_shape: Shape, right: Any, right_shape: Shape) -> Any:
    """Return the matrix product of `left` and `right`."""
    shape = multiply_shapes(left_shape, right_shape)
    assert shape is not None
    if left.ndim == len(left_shape) == 2 and len(right_shape) == 1:
        product = (right @ left.T)[..., None]  # one product for all the rows
    else:
        product = _to_matrix(left, left_shape) @ _to_matrix(right, right_shape)
    return _drop_unit_axes(product, shape)


def compute_log_softmax(scores: Any) -> Any:
    """Return log softmax over the last axis. It is finite for any finite `scores`."""
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def apply_array_function(function: str, value: Any, shape: Shape, result_shape: Shape) -> Any:
    """Return `function`, one of `ARRAY_FUNCTIONS`, of `value`. What is undefined is nan."""
    axes = tuple(range(-len(shape), 0))
    if function in _REDUCTIONS:
        return _REDUCTIONS[function](value, axes)
    if function == "diag" and len(shape) == 1:
        return value[..., None] * np.eye(value.shape[-1])
    result = _TRAILING_AXIS_FUNCTIONS[function](value)
    is_row_vector_total = function == "logsumexp" and len(shape) == 2 and not result_shape
    return result[..., 0] if is_row_vector_total else result


def _to_matrix(value: Any, shape: Shape) -> Any:
    return value[..., None] if len(shape) == 1 else value


def _drop_unit_axes(matrix: Any, shape: Shape) -> Any:
    return matrix[(..., *[0] * (2 - len(shape)))][()]


def _compute_softmax(scores: Any) -> Any:
    exponentials = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def _invert_matrix(matrix: Any) -> Any:
    try:
        return np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        return np.full_like(matrix, np.nan)


_REDUCTIONS: dict[str, Callable[[Any, tuple[int, ...]], Any]] = {
    "sum": lambda value, axes: value.sum(axes),
    "norm": lambda value, axes: np.sqrt((value * value).sum(axes)),
    "norm1": lambda value, axes: abs(value).sum(axes),
}
_TRAILING_AXIS_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "softmax": _compute_softmax,
    "logsumexp": lambda scores: np.logaddexp.reduce(scores, axis=-1),
    "trace": np.linalg.trace,
    "det": np.linalg.det,
    "inv": _invert_matrix,
    "diag": np.linalg.diagonal,
}
