"""Comparison of an answer's shape with that of its quantity."""

from typing import NamedTuple

from sympy import Expr

from explainer.symbolic.arrays import (
    FeatureVector,
    MatrixProduct,
    get_shape,
)
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    MatrixTranspose,
)
from explainer.symbolic.shapes import Shape, ShapeError, format_shape
from explainer.tutor.answers.rounded_array import RoundedArray, RoundedValue
from explainer.tutor.mistakes.array_edits import find_shape


class FormulaTarget(NamedTuple):
    """The shape that a formula must have."""

    shape: Shape
    # If a formula is for all of θ under a scalar preset: the index of the graded parameter.
    component: int | None = None


class Misshapen(NamedTuple):
    """A side of an answer that has the wrong shape, or operands whose shapes do not match."""

    content: RoundedValue | Expr
    reason: str  # names both shapes
    target: FormulaTarget = FormulaTarget(())


def check_number_shape(
    number: RoundedValue, shape: tuple[int, ...], accepts_row: bool
) -> RoundedValue | Misshapen:
    """Return `number` with `shape`, or a Misshapen. `accepts_row` lets a vector be a 1×n matrix."""
    if not isinstance(number, RoundedArray):
        if set(shape) == {1}:
            return RoundedArray((number,), shape)
        return Misshapen(number, _describe_mismatch((), shape)) if shape else number
    if not shape and len(number.entries) == 1:
        return number.entries[0]
    is_vector = len(shape) == 1 and (
        number.shape == (*shape, 1) or (accepts_row and number.shape == (1, *shape))
    )
    if is_vector or number.shape == shape or (shape[:1] == (1,) and number.shape == shape[1:]):
        return number._replace(shape=shape)
    return Misshapen(number, _describe_mismatch(number.shape, shape))


def check_formula_shape(formula: Expr, target: FormulaTarget) -> Expr | Misshapen:
    """Return `fit_formula(formula, target)`, or a Misshapen if that is None."""
    if (fitted := fit_formula(formula, target)) is not None:
        return fitted
    try:
        reason = _describe_mismatch(get_shape(formula), target.shape)
    except ShapeError as error:
        reason = str(error)
    return Misshapen(formula, reason, target)


def fit_formula(formula: Expr, target: FormulaTarget) -> Expr | None:
    """Return `formula`, or the component that `target` selects, or None if its shape differs."""
    if find_shape(formula) != target.shape:
        return None
    if target.component is None:
        return formula
    selector = [ONE if index == target.component else ZERO for index in range(int(target.shape[0]))]
    return MatrixProduct(MatrixTranspose(FeatureVector(*selector)), formula)


def _describe_mismatch(actual: Shape, expected: Shape) -> str:
    return f"Yours is {_describe_shape(actual)}, but it must be {_describe_shape(expected)}."


def _describe_shape(shape: Shape) -> str:
    if not shape:
        return "one number"
    size = format_shape(shape)
    return f"a vector of size {size}" if len(shape) == 1 else f"a matrix of shape {size}"
