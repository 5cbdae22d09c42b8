"""Exact real solutions of a small system of equations that reduces to polynomials.

Limits on the degrees and the term counts bound the effort.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import sympy
from sympy import Expr, Poly

from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.expressions import Variable
from explainer.symbolic.sympy_conversion import to_sympy

PRECISION = 60  # decimal digits
_ZERO_TOLERANCE = sympy.Float("1e-40")  # relative to the magnitudes of the terms
_MAX_VARIABLE_COUNT = 6
_MAX_EXPANDED_TERMS = 400
_MAX_DEGREE = 30
_MAX_COEFFICIENT_BITS = 80
_MAX_WORK = 1200  # Bézout's bound on the solution count × terms × variables

type Solution = dict[Variable, Expr]


def to_exact_sympy(formula: Expr, hessian: Hessian) -> Expr:
    """Return the scalar `formula` in SymPy, with definitions and constants written out."""

    def convert_variable(variable: Variable) -> Expr:
        if variable in hessian.definitions:
            return to_exact_sympy(hessian.definitions[variable], hessian)
        value = hessian.model.fixed.get(variable)
        return variable if value is None else sympy.Rational(repr(float(value)))

    return to_sympy(formula, convert_variable)


def estimate_expanded_size(expr: Expr) -> float:
    """Return an estimate of the term count of `expr` when it is multiplied out, or inf."""
    sizes = [estimate_expanded_size(arg) for arg in expr.args]
    if expr.is_Pow and expr.exp.is_Rational:
        if (exponent := math.ceil(abs(expr.exp))) > _MAX_DEGREE or sizes[0] > _MAX_EXPANDED_TERMS:
            return math.inf
        return float(math.comb(int(sizes[0]) + exponent - 1, exponent))
    return sum(sizes) if expr.is_Add else math.prod(sizes) if expr.is_Mul else max([1.0, *sizes])


def evaluate_precisely(expr: Expr, values: dict[Variable, Expr]) -> Expr:
    """Return `expr` at `values` to PRECISION digits, as 0 where its terms cancel."""
    terms = [term.xreplace(values).evalf(PRECISION) for term in sympy.Add.make_args(expr)]
    total = sympy.Add(*terms)
    if not total.is_real:
        return sympy.nan
    return total if abs(total) > _ZERO_TOLERANCE * sum(map(abs, terms)) else sympy.S.Zero


def _to_polynomial(numerator: Expr, variables: Sequence[Variable]) -> Poly | None:
    """Return a polynomial with the same zeros as `numerator`, or None if none is found."""
    factors = sympy.Mul.make_args(sympy.factor_terms(sympy.expand(numerator)))
    product = sympy.Mul(*(factor for factor in factors if not factor.is_positive))
    polynomial = product.as_poly(*variables)
    is_rational = polynomial is not None and polynomial.domain in (sympy.ZZ, sympy.QQ)
    return polynomial.clear_denoms(convert=True)[1] if is_rational else None


def _is_affordable(polynomials: list[Poly]) -> bool:
    degrees = [max(polynomial.total_degree(), 1) for polynomial in polynomials]
    coefficients = [*polynomial.coeffs() for polynomial in polynomials]
    work = math.prod(degrees) * len(coefficients) * len(polynomials)
    bit_count = max(int(coefficient).bit_length() for coefficient in coefficients)
    return work <= _MAX_WORK and max(degrees) <= _MAX_DEGREE and bit_count <= _MAX_COEFFICIENT_BITS


def solve_exactly(equations: list[Expr], variables: Sequence[Variable]) -> list[Solution] | None:
    """Return every real point where all `equations` are 0.

    Return None if they are not polynomial, exceed the limits or have infinitely many solutions.
    """
    if len(variables) > _MAX_VARIABLE_COUNT:
        return None
    polynomials, denominators = [], []
    for equation in equations:
        if estimate_expanded_size(equation) > _MAX_EXPANDED_TERMS:
            return None
        numerator, denominator = sympy.together(equation).as_numer_denom()
        if estimate_expanded_size(numerator) > _MAX_EXPANDED_TERMS:
            return None
        if (polynomial := _to_polynomial(numerator, variables)) is None:
            return None
        polynomials.append(polynomial)
        denominators += [factor.as_base_exp()[0] for factor in sympy.Mul.make_args(denominator)]
    if not _is_affordable(polynomials) or not any(polynomials):
        return None
    if (solutions := _solve_polynomials(polynomials, variables)) is None:
        return None
    return [
        solution
        for solution in solutions
        if all(evaluate_precisely(factor, to_floats(solution)) != 0 for factor in denominators)
    ]


def to_floats(solution: Solution) -> Solution:
    """Return `solution` with each irrational value rounded to PRECISION digits."""
    return {variable: _approximate_roots(value) for variable, value in solution.items()}


@lru_cache(maxsize=256)
def _approximate_roots(value: Expr) -> Expr:
    roots = {root: root.eval_approx(PRECISION) for root in value.atoms(sympy.CRootOf)}
    return value if value.is_Rational else value.xreplace(roots).evalf(PRECISION)


def _solve_polynomials(
    polynomials: list[Poly], variables: Sequence[Variable]
) -> list[Solution] | None:
    """Combine the real roots of each variable's eliminant, and keep those that solve the system."""
    equations = [polynomial.as_expr() for polynomial in polynomials if polynomial]
    candidates: list[tuple[Solution, Solution]] = [({}, {})]  # exact and approximate
    for variable in variables:
        order = [*(other for other in variables if other != variable), variable]
        basis = sympy.groebner(equations, *order, order="grevlex", domain="QQ")
        if basis.exprs == [1]:
            return []
        if not basis.is_zero_dimensional:
            return None
        eliminant = Poly(basis.fglm("lex").exprs[-1], variable).sqf_part()
        roots = {root: _approximate_roots(root) for root in eliminant.real_roots()}
        assigned = set(variables[: variables.index(variable) + 1])
        conditions = [equation for equation in equations if equation.free_symbols <= assigned]
        candidates = [
            (exact | {variable: root}, values)
            for exact, approximate in candidates
            for root, value in roots.items()
            for values in [approximate | {variable: value}]
            if all(evaluate_precisely(condition, values) == 0 for condition in conditions)
        ]
    return [exact for exact, _ in candidates]
