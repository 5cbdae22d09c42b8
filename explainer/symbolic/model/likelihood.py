"""The formulas of one row's probability under a model's distribution."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from sympy import Add, Expr

from explainer.document import Role
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Frac,
    IndexProduct,
    IndexSum,
    Neg,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    find_variables,
    mul,
    substitute_nodes,
)
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.distributions import DISTRIBUTIONS, bind_formula

_ENTRY_INDEX = Variable("k")


class RowLikelihood(NamedTuple):
    """One row's `density`, whose logarithm is `kernel` − `constant`, and the symbols for it."""

    pairs: list[tuple[Expr, Expr]]  # (predicted, observed), for row i and, in a vector, entry k
    density: Expr
    kernel: Expr
    constant: Expr
    row_symbol: Variable  # p
    total_symbol: Variable  # L


def make_free_symbol(model: Model, letters: str, is_per_row: bool = False) -> Variable:
    """Return a variable named by the first of `letters` that `model` does not use."""
    used_names = {variable.style.base for variable in model.variables}
    name = choose_unused_name(letters, used_names)
    return Variable(name, Role.COST, is_per_row=is_per_row)


def _to_row_entry(formula: Expr) -> Expr:
    """Return `formula` for row i, and for entry k if its variables are vectors in each row."""

    def make_scalar(variable: Variable) -> Variable:
        style: SymbolStyle = variable.style._replace(is_bold=False)
        if variable.row_shape:
            return Variable(variable.name, variable.role, style._replace(entry="i,k"))
        return Variable(variable.name, variable.role, style, is_per_row=True)

    variables = (variable for variable in find_variables(formula) if variable.has_row_axis)
    return substitute_nodes(formula, {variable: make_scalar(variable) for variable in variables})


def _flatten_sum(*terms: Expr) -> Expr:
    return add(*(*(term.args if isinstance(term, Add) else (term,)) for term in terms))


def sum_over_rows(term: Expr, row_count: Expr) -> Expr:
    """Return Σ `term`, with its sign outside, or the row count times a `term` that is constant."""
    if isinstance(term, Neg):
        return Neg(sum_over_rows(term.args[0], row_count))
    if any(variable.role is not Role.PLAIN for variable in find_variables(term)):
        return RowSum(term, row_count)
    if term.is_Mul and isinstance(fraction := term.args[0], Frac) and fraction.args[0] == ONE:
        return mul(Frac(row_count, fraction.args[1]), *term.args[1:])
    return mul(row_count, term)


def negate(expr: Expr) -> Expr:
    """Return −`expr`, without a double minus."""
    return expr.args[0] if isinstance(expr, Neg) else Neg(expr)


@lru_cache(maxsize=8)
def build_row_likelihood(model: Model) -> RowLikelihood:
    """Return the formulas for `model`, which has a likelihood. Its targets are independent."""
    assert model.likelihood is not None
    distribution = DISTRIBUTIONS[model.likelihood]
    pairs = [(_to_row_entry(yhat), _to_row_entry(y)) for yhat, y in model.compared_pairs]

    def combine_outputs(text: str, join: Callable[..., Expr], reduction: type[IndexSum]) -> Expr:
        formula = join(*(bind_formula(text, *pair) for pair in pairs))
        return reduction(formula, _ENTRY_INDEX) if model.predictions[0].row_shape else formula

    has_constant = bind_formula(distribution.constant) != ZERO
    return RowLikelihood(
        pairs,
        combine_outputs(distribution.density, mul, IndexProduct),
        combine_outputs(distribution.kernel, _flatten_sum, IndexSum),
        combine_outputs(distribution.constant, add, IndexSum) if has_constant else ZERO,
        make_free_symbol(model, "pqf", is_per_row=True),
        make_free_symbol(model, "LQ"),
    )
