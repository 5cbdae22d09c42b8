"""Structural analysis of a model: dependencies, biases and linearity in the parameters."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from sympy import Add, Expr, Mul

from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Frac,
    Neg,
    Variable,
    add,
    count_variable_uses,
    find_variables,
    iter_nodes_of_type,
    mul,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import Model


class LinearForm(NamedTuple):
    """`variable` = offset + Σ parameter · coefficient. No other definition has a parameter."""

    variable: Variable
    coefficients: dict[Variable, Expr]
    offset: Expr


def contains_symbol(formula: Expr, variables: Collection[Variable]) -> bool:
    """Return whether `formula` contains one of `variables`."""
    if type(formula) is Variable:
        return formula in variables
    return not _find_variable_set(formula).isdisjoint(variables)


@lru_cache(maxsize=4096)  # each partial queries the same terms
def _find_variable_set(formula: Expr) -> frozenset[Variable]:
    return frozenset(find_variables(formula))


def find_dependents(
    definitions: Mapping[Variable, Expr], parameters: Iterable[Variable]
) -> set[Variable]:
    """Return `parameters` and the defined variables that depend on them."""
    dependent_variables = set(parameters)
    for variable, formula in definitions.items():
        if contains_symbol(formula, dependent_variables):
            dependent_variables.add(variable)
    return dependent_variables


def find_biases(
    definitions: Mapping[Variable, Expr], parameters: Iterable[Variable]
) -> list[Variable]:
    """Return the intercepts and biases: the parameters that occur only as additive terms."""
    formulas = definitions.values()
    preactivations = (
        formula.operands[0] if isinstance(formula, Call) else formula for formula in formulas
    )
    summand_counts = Counter(
        term
        for formula in preactivations
        for _, term in iter_signed_terms(formula)
        if isinstance(term, Variable)
    )
    parameters = list(parameters)
    if any(parameter.shape for parameter in parameters):  # layers may be nested in one formula
        summand_counts = Counter(
            term.args[0] if isinstance(term, Neg) else term
            for node in iter_nodes_of_type(formulas, Add)
            for term in node.args
        )
    use_counts = count_variable_uses(formulas)
    return [
        variable
        for variable in parameters
        if summand_counts[variable] and summand_counts[variable] == use_counts[variable]
    ]


def _split_linear_terms(
    formula: Expr, variables: set[Variable]
) -> list[tuple[Variable | None, Expr]] | None:
    """Return the (variable, coefficient) terms of `formula`, or None if it is nonlinear.

    The variable is None in a term that is constant with respect to `variables`.
    """
    if not contains_symbol(formula, variables):
        return [(None, formula)]
    if isinstance(formula, Variable):
        return [(formula, ONE)]
    if isinstance(formula, Add):
        split_terms = [_split_linear_terms(term, variables) for term in formula.args]
        return None if None in split_terms else [*(pairs or ()) for pairs in split_terms]
    dependent_indices = [
        index for index, arg in enumerate(formula.args) if contains_symbol(arg, variables)
    ]
    is_scaling = isinstance(formula, Mul) or (
        isinstance(formula, Neg | Frac) and dependent_indices == [0]
    )
    if not is_scaling or len(dependent_indices) > 1:
        return None
    if (inner_terms := _split_linear_terms(formula.args[dependent_indices[0]], variables)) is None:
        return None

    def scale_coefficient(coefficient: Expr) -> Expr:
        args = [
            coefficient if index in dependent_indices else arg
            for index, arg in enumerate(formula.args)
        ]
        if isinstance(formula, Mul):
            return mul(*(arg for arg in args if arg != ONE))
        return formula.func(*args)

    return [(variable, scale_coefficient(coefficient)) for variable, coefficient in inner_terms]


@lru_cache(maxsize=16)
def find_linear_form(model: Model) -> LinearForm | None:
    """Return the linear form of `model`, or None if it has none."""
    if model.has_arrays:
        return None
    parameters = set(model.parameters)
    parameterized_variables = [
        variable
        for variable, formula in model.definitions.items()
        if contains_symbol(formula, parameters)
    ]
    if len(parameterized_variables) != 1:
        return None
    if (
        terms := _split_linear_terms(model.definitions[parameterized_variables[0]], parameters)
    ) is None:
        return None
    coefficient_terms: dict[Variable | None, list[Expr]] = {}
    for variable, coefficient in terms:
        coefficient_terms.setdefault(variable, []).append(coefficient)
    if not parameters <= coefficient_terms.keys():
        return None
    coefficients = {variable: add(*coefficient_terms[variable]) for variable in model.parameters}
    return LinearForm(
        parameterized_variables[0], coefficients, add(*coefficient_terms.get(None, [ZERO]))
    )


def iter_signed_terms(expr: Expr, sign: int = 1) -> Iterator[tuple[int, Expr]]:
    """Yield each term of the sum `expr` with its sign, multiplied by `sign`."""
    if isinstance(expr, Add | Neg):
        for term in expr.args:
            yield from iter_signed_terms(term, -sign if isinstance(expr, Neg) else sign)
    else:
        yield sign, expr
