"""The matrix form of the normal equations, with X, XᵀX and Xᵀy in numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sympy import Add, Expr
from sympy.core.symbol import Str

from explainer.array_types import FloatArray
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    Style,
    Text,
    format_text,
)
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import make_number
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.data_definitions import REMAINDER, Remainder
from explainer.reports.step.equation_formatter import describe_remainders
from explainer.symbolic.arrays import MatrixProduct
from explainer.symbolic.expressions import (
    ArrayEntry,
    MatrixTranspose,
    Neg,
    SymbolStyle,
    Variable,
    add,
    iter_nodes_of_type,
    mul,
)
from explainer.symbolic.model.definition import Model
lazy from explainer.prepared_problem import PreparedProblem

_MAX_UNKNOWN_COUNT = 1000  # the Hessian has its square as entries
_MAX_TERM_COUNT = 8  # a longer sum shows only `_LEADING_COUNT` terms
_LEADING_COUNT = 3
_RELATIVE_TOLERANCE = 1e-9


class NamedArray(NamedTuple):
    """A matrix or a vector, and its symbol."""

    symbol: Variable
    values: FloatArray


class LeastSquaresForm(NamedTuple):
    """A cost whose gradient is `factor` · ((XᵀX + diag(`penalties`)) w − Xᵀy)."""

    design: NamedArray
    target: NamedArray
    unknowns: Variable  # all the parameters as one vector
    factor: float = 1.0
    penalties: FloatArray = np.zeros(0)


def find_least_squares_form(prepared: PreparedProblem) -> LeastSquaresForm | None:
    """Return the form of a quadratic cost with arrays, or None if it is not least squares."""
    size = prepared.model.layout.size
    if size > _MAX_UNKNOWN_COUNT:
        return None
    form = _read_dataset(prepared) if prepared.train else _read_objective(prepared.model)
    if form is None or form.design.values.shape[1] != size:
        return None
    design, origin = form.design.values, np.zeros(size)
    with np.errstate(all="ignore"):
        gram, moments = design.T @ design, design.T @ form.target.values
        hessian = prepared.objective.compute_hessian(origin)
        right_side = -prepared.objective.compute_gradient(origin)
        has_moments = np.abs(moments).max() > _RELATIVE_TOLERANCE * np.abs(gram).max()
        factor = (
            right_side @ moments / (moments @ moments)
            if has_moments
            else hessian[0, 0] / gram[0, 0]
        )
        penalties = np.diag(hessian / factor - gram).copy()
        penalties[np.abs(penalties) <= _RELATIVE_TOLERANCE * np.diag(gram)] = 0
        expected = factor * np.column_stack([gram + np.diag(penalties), moments])
        error = np.abs(np.column_stack([hessian, right_side]) - expected).max()
        is_match = factor > 0 and error <= _RELATIVE_TOLERANCE * np.abs(expected).max()
    return form._replace(factor=float(factor), penalties=penalties) if is_match else None


def _make_symbol(letter: str, role: Role, *shape: int) -> Variable:
    return Variable(letter, role, SymbolStyle(letter)).with_shape(shape)


def _read_objective(model: Model) -> LeastSquaresForm | None:
    """Return the candidate form of an objective that contains Xw − y or y − Xw."""
    for node in iter_nodes_of_type([model.loss, *model.definitions.values()], Add):
        terms = [term.args[0] if isinstance(term, Neg) else term for term in node.args]
        match sorted(terms, key=lambda term: isinstance(term, Variable)):
            case [MatrixProduct(args=(design, unknowns)), target] if (
                (unknowns,) == model.parameters
                and {design, target} <= model.fixed.keys()
                and (len(design.shape), len(target.shape)) == (2, 1)
            ):
                arrays = (NamedArray(symbol, model.fixed[symbol]) for symbol in (design, target))
                return LeastSquaresForm(next(arrays), next(arrays), unknowns)
    return None


def _read_dataset(prepared: PreparedProblem) -> LeastSquaresForm | None:
    """Return the candidate form of a model with one weight for each input, and maybe a bias."""
    model, train = prepared.model, prepared.train
    assert train is not None
    target, *other_targets = model.targets
    if other_targets or target.row_shape or any(len(p.shape) > 1 for p in model.parameters):
        return None
    inputs = [train.values[variable] for variable in model.inputs]
    design = np.column_stack(
        [*(inputs if parameter.shape else [np.ones(len(train))]) for parameter in model.parameters]
    )
    row_count, size = design.shape
    is_augmented = len(model.parameters) > 1
    return LeastSquaresForm(
        NamedArray(_make_symbol("A" if is_augmented else "X", Role.INPUT, row_count, size), design),
        NamedArray(_make_symbol("y", Role.TARGET, row_count), train.values[target]),
        _make_symbol("θ", Role.PARAMETER, size) if is_augmented else model.parameters[0],
    )


def build_least_squares_blocks(
    model: Model, form: LeastSquaresForm, style: Style
) -> Iterator[Block]:
    """Yield the normal equations in matrix form, and their two products in numbers."""
    design, target, unknowns = form.design.symbol, form.target.symbol, form.unknowns
    if unknowns not in model.parameters:
        template = (
            "Let {unknowns} list all the parameters. Each column of {design} holds what one of "
            "them multiplies, row by row: an input, or 1 for a parameter that is added alone."
        )
        yield Paragraph(format_text(template, unknowns=unknowns, design=design))
    gram, moments = (MatrixProduct(MatrixTranspose(design), other) for other in (design, target))
    penalty, explanation = _describe_penalty(form, style)
    left = (
        MatrixProduct(*gram.args, unknowns)
        if penalty is None
        else MatrixProduct(add(gram, penalty), unknowns)
    )
    yield Equations((EquationLine(left, (moments,), explanation),))
    yield Equations(
        (
            *_build_product_lines(form.design, form.design, style),
            *_build_product_lines(form.design, form.target, style),
        )
    )


def _describe_penalty(form: LeastSquaresForm, style: Style) -> tuple[Expr | None, Text]:
    """Return the matrix that the penalty adds to XᵀX, if any, and the equation's explanation."""
    penalties, size = form.penalties, len(form.penalties)
    explanation = "Set the gradient to 0, divide out its factor, and move the known part across."
    if not penalties.any():
        return None, (explanation,)
    strength = make_number(penalties.max(), style.digits)
    if np.allclose(penalties, penalties[0]):
        template = "{} The penalty adds {} to each diagonal entry."
        identity = _make_symbol("I", Role.PLAIN, size, size)
        return mul(strength, identity), format_text(template, explanation, strength)
    diagonal = _make_symbol("D", Role.PLAIN, size, size)
    template = "{} {} is diagonal: {} for each penalized weight, and 0 for the others."
    if not np.allclose(penalties[penalties != 0], penalties.max()):
        return diagonal, format_text(
            "{} {} is diagonal, and holds the penalties.", explanation, diagonal
        )
    return diagonal, format_text(template, explanation, diagonal, strength)


def _build_product_lines(
    design: NamedArray, other: NamedArray, style: Style
) -> Iterator[EquationLine]:
    """Yield the product of the transposed `design` and `other`, and one entry in full."""
    transposed, values = MatrixTranspose(design.symbol), design.values.T @ other.values
    index = (0, min(1, len(values) - 1))[: values.ndim]
    column = index[1] if values.ndim == 2 else 0
    product, digits = MatrixProduct(transposed, other.symbol), style.digits
    factors = MatrixProduct(
        build_number_matrix(
            design.values.T, transposed, digits=digits, role=design.symbol.role, highlighted_row=0
        ),
        build_number_matrix(
            other.values,
            other.symbol,
            digits=digits,
            role=other.symbol.role,
            highlighted_column=column,
        ),
    )
    result = build_number_matrix(values, digits=digits, highlighted_entry=index)
    yield EquationLine(product, (factors, result))
    left, right = design.values[:, 0], other.values.reshape(len(other.values), -1)[:, column]
    term_count = len(left) if len(left) <= _MAX_TERM_COUNT else _LEADING_COUNT
    operands: dict[Expr, float | DisplayValue] = {}
    terms = []
    for row in range(term_count):
        pair = (
            Variable(f"left {row}", design.symbol.role),
            Variable(f"right {row}", other.symbol.role),
        )
        operands |= dict(zip(pair, (float(left[row]), float(right[row])), strict=True))
        terms.append(mul(*pair))
    if omitted_count := len(left) - term_count:
        operands[REMAINDER] = DisplayValue(float(left[term_count:] @ right[term_count:]))
        terms.append(REMAINDER)
    entry = ArrayEntry(product, Str(",".join(str(coordinate + 1) for coordinate in index)))
    equation = substitute_values(add(*terms), operands, style, float(values[index]))
    yield equation.to_line(
        entry, explanation=describe_remainders([Remainder(omitted_count)] if omitted_count else [])
    )
