"""The candidate shapes of a variable that has no declared shape, from its name and its use."""

from enum import Enum, auto

from sympy import Expr

from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.size_table import SizeTable
from explainer.symbolic.parsing.array_notation import DotProduct
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Shape

SCALAR_RANK, VECTOR_RANK, MATRIX_RANK = range(3)


class Usage(Enum):
    """What the enclosing operation requires of an operand."""

    ANY = auto()
    SCALAR = auto()
    LIKELY_SCALAR = auto()  # a denominator, an exponent, or a factor of a prediction
    ARRAY = auto()
    MATRIX = auto()


def has_matrix_name(variable: Variable) -> bool:
    """Return whether `variable` is named by a capital letter, as W, W1 and Wq are."""
    return variable.name[0].isupper() and (
        len(variable.style.base) == 1 or variable.name.startswith("W")
    )


def has_vector_name(variable: Variable) -> bool:
    """Return whether `variable` is named by a lower-case Latin letter, as w and b1 are."""
    base = variable.style.base
    return len(base) == 1 and base.isascii() and base.islower()


def has_scalar_name(variable: Variable) -> bool:
    """Return whether `variable` has a usual name for a coefficient, such as λ."""
    return variable.name in ("lam", "lambda", "alpha", "eta", "rate", "eps", "epsilon")


def is_intercept(variable: Variable, total: Expr, other_shape: Shape) -> bool:
    """Return whether `variable` is the scalar b of X w + b, in the sum `total`."""
    first_factors = (
        term.args[0] for term in total.args if term.is_Mul or isinstance(term, DotProduct)
    )
    has_design_matrix = any(getattr(factor, "name", "") == "X" for factor in first_factors)
    is_added = variable in total.args
    return has_design_matrix and is_added and variable.style.base == "b" and len(other_shape) == 1


def list_candidate_ranks(variable: Variable, usage: Usage) -> list[int]:
    """Return the ranks that `variable` may have, with the most plausible first."""
    if usage is Usage.MATRIX:
        return [MATRIX_RANK]
    if has_matrix_name(variable):
        if usage is Usage.ARRAY or variable.name.startswith("W"):
            return [MATRIX_RANK, VECTOR_RANK]
        return [SCALAR_RANK] if usage is Usage.SCALAR else [MATRIX_RANK, VECTOR_RANK, SCALAR_RANK]
    if usage is Usage.ARRAY:
        return [VECTOR_RANK, MATRIX_RANK]
    if usage is Usage.ANY and has_vector_name(variable):
        return [VECTOR_RANK, SCALAR_RANK]
    return [SCALAR_RANK, VECTOR_RANK]


def list_summand_shapes(
    variable: Variable, other_shape: Shape, sizes: SizeTable, has_rows: bool
) -> list[Shape]:
    """Return the shapes that `variable` may have if it is added to a value of `other_shape`.

    In a model, which `has_rows`, it takes the shape of one row's value.
    """
    if other_shape[:1] == (UNIT_AXIS,) or not other_shape:
        return [()]
    if sizes.find_size(other_shape[0]) == ROW_AXIS:
        return [other_shape[1:]]
    if has_rows or has_matrix_name(variable):
        return [other_shape]
    is_vector = len(variable.style.base) == 1 and not has_scalar_name(variable)
    return [other_shape[-1:]] if is_vector else [(), other_shape[-1:]]
