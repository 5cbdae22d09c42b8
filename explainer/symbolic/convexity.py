"""Proofs that a model's cost is convex: from its Hessian, or by the composition rules."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import sympy
from sympy import Add, Expr

from explainer.symbolic.arrays import (
    MatrixProduct,
    get_shape,
    is_array_call,
    is_squared_norm,
    make_array_call,
)
from explainer.symbolic.composition_rules import AFFINE, CONVEX, CompositionProver, Convexity
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.expressions import (
    ONE,
    Neg,
    RowSum,
    Variable,
    iter_nodes_of_type,
    mul,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.intervals import POSITIVE, Interval
from explainer.symbolic.matrix_algebra import (
    decompose_product,
    is_identity_matrix,
    multiply_matrices,
    transpose,
)
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.polynomial_systems import estimate_expanded_size, to_exact_sympy
from explainer.symbolic.simplify import Product, simplify_expression
from explainer.symbolic.sympy_conversion import from_sympy

_MAX_MINOR_SIZE = 4  # all 2ⁿ − 1 principal minors are computed
_MAX_CONSTANT_SIZE = 10
_MAX_MINOR_TERMS = 2000


@dataclass(frozen=True)
class RowCurvatureProof:
    """The loss is `scale`·Σ ℓ(z), where z = `score` is affine and ℓ″ = `weight` is not negative.

    If `is_softmax`, z is a vector, and `weight` is the vector of probabilities.
    """

    score: Variable
    scale: Expr
    weight: Expr
    is_softmax: bool = False


class GramTerm(NamedTuple):
    """The matrix `scale`·AᵀDA, where A is `matrix` and D is diag(`weights`). None stands for I."""

    scale: Expr
    weights: Expr | None
    matrix: Expr | None


@dataclass(frozen=True)
class GramProof:
    """The Hessian is the sum of `terms`, whose scales and weights are not negative."""

    terms: tuple[GramTerm, ...]


@dataclass(frozen=True)
class MinorProof:
    """No principal minor of the Hessian is negative. Each is listed with its parameters."""

    minors: dict[tuple[Variable, ...], Expr]


@dataclass(frozen=True)
class CompositionProof:
    """The conclusions of the composition rules on the parts of the cost, innermost first."""

    conclusions: dict[Expr, Convexity]


type SymbolicProof = RowCurvatureProof | GramProof | MinorProof | CompositionProof


def prove_convexity(
    hessian: Hessian, data_bounds: Mapping[Variable, Interval]
) -> SymbolicProof | None:
    """Return a proof that the cost is convex for all data within `data_bounds`, or None."""
    model = hessian.model
    counts = filter(None, (model.row_count_symbol, model.total_count_symbol))
    bounds = {variable: Interval.from_values(value) for variable, value in model.fixed.items()}
    bounds |= dict.fromkeys(counts, Interval(1)) | dict(data_bounds)
    for call in iter_nodes_of_type([model.loss], Call):
        if call.function == "log" and call.operands[0] in model.parameters:
            bounds[call.operands[0]] = POSITIVE  # the domain of the cost
    prover = CompositionProver(model.definitions_and_means, bounds, model.parameters)
    is_convex = CONVEX in prover.classify(model.cost)
    conclusions = dict(prover.conclusions)
    if prover.is_smooth_on_convex_domain(rewrite_nodes(model.cost, _expand_squared_norm)):
        proof = (
            _prove_by_row_curvature(model, prover)
            or _prove_by_gram_terms(hessian, prover)
            or _prove_by_minors(hessian, prover)
        )
        if proof:
            return proof
    return CompositionProof(conclusions) if is_convex else None


def _expand_squared_norm(node: Expr) -> Expr | None:
    """Return Σ u² for ‖u‖², which has no kink although ‖u‖ has one."""
    if not is_squared_norm(node):
        return None
    return make_array_call("sum", mul(node.base.operand, node.base.operand))


def _prove_by_row_curvature(model: Model, prover: CompositionProver) -> RowCurvatureProof | None:
    parameters = set(model.parameters)
    scores = [z for z, formula in model.definitions.items() if contains_symbol(formula, parameters)]
    if len(scores) != 1 or contains_symbol(model.loss, parameters):
        return None
    (score,), product = scores, Product.from_expression(model.loss)
    if prover.classify(score) != AFFINE or len(score.shape) > 1 or not score.has_row_axis:
        return None
    if CONVEX not in prover.classify(substitute_nodes(model.cost, {model.loss: ONE})):
        return None
    scale: Expr = ONE
    row_loss = model.loss
    if score.is_per_row:
        factors = [factor for factor in product.powers if prover.is_dependent(factor)]
        if len(factors) != 1 or not isinstance(row_sum := factors[0], RowSum):
            return None
        if product.powers.pop(row_sum) != 1:
            return None
        row_loss = Neg(row_sum.args[0]) if product.coefficient < 0 else row_sum.args[0]
        scale = replace(product, coefficient=abs(product.coefficient)).to_expression()
    if any(iter_nodes_of_type([row_loss], RowSum)):
        return None
    if score.is_per_row and score.shape:
        softmax, prediction = make_array_call("softmax", score), model.predictions[0]
        is_softmax = model.definitions[prediction] == softmax and len(model.predictions) == 1
        is_proved = is_softmax and model.cost_preset == "cross-entropy"
        return RowCurvatureProof(score, scale, prediction, True) if is_proved else None
    definitions = {z: formula for z, formula in model.definitions.items() if z != score}
    parameter = score
    if not score.shape:  # the chain rule through z keeps ŷ by name, so that terms cancel
        parameter = Variable("#score")
        definitions = {score: parameter} | definitions
    row_model = Model((parameter,), definitions, row_loss, row_count_symbol=model.row_count_symbol)
    curvature = Hessian(row_model, differentiate_model(row_model)).formulas[0][0]
    if score.shape:
        term = _match_gram_term(curvature)
        if term is None or term.matrix is not None:
            return None
        scale, curvature = term.scale, term.weights or ONE
    weight = Product.from_expression(curvature)
    scale = simplify_expression(mul(scale, Product(weight.coefficient).to_expression()))
    weight.coefficient /= weight.coefficient or 1
    proof = RowCurvatureProof(score, scale, weight.to_expression())
    return proof if _are_non_negative(prover, proof.scale, proof.weight) else None


def _are_non_negative(prover: CompositionProver, *formulas: Expr) -> bool:
    return all(prover.compute_bounds(formula).sign > 0 for formula in formulas)


def _match_gram_term(term: Expr) -> GramTerm | None:
    product = decompose_product(term)
    scale = product.extract_scalars().to_expression()
    if list(product.powers.values()) != [1]:
        return None
    (array,) = product.powers
    factors = list(array.args) if isinstance(array, MatrixProduct) else [array]
    half, weights = len(factors) // 2, None
    if len(factors) % 2:
        diagonal = factors.pop(half)
        if not is_array_call(diagonal, "diag"):
            return None
        weights = None if is_identity_matrix(diagonal) else diagonal.operand
    if factors[:half] != [transpose(factor) for factor in reversed(factors[half:])]:
        return None
    return GramTerm(scale, weights, multiply_matrices(*factors[half:]) if half else None)


def _prove_by_gram_terms(hessian: Hessian, prover: CompositionProver) -> GramProof | None:
    parameter, *others = hessian.model.parameters
    if others or len(parameter.shape) != 1:
        return None
    if (matrix := hessian.derive_block(parameter, parameter).matrix) is None:
        return None
    product = decompose_product(matrix)
    scale, total = product.extract_scalars().to_expression(), product.to_expression()
    terms = []
    for summand in total.args if isinstance(total, Add) else [total]:
        term = _match_gram_term(mul(scale, summand)) if get_shape(summand) else None
        if term is None or not _are_non_negative(prover, term.scale, term.weights or ONE):
            return None
        terms.append(term)
    return GramProof(tuple(terms))


def _prove_by_minors(hessian: Hessian, prover: CompositionProver) -> MinorProof | None:
    model, size = hessian.model, len(hessian.model.parameters)
    if model.has_arrays or model.targets or size > _MAX_CONSTANT_SIZE:
        return None
    entries = [[to_exact_sympy(entry, hessian) for entry in row] for row in hessian.formulas]
    matrix = sympy.Matrix(entries)
    is_constant = all(entry.is_Rational for entry in matrix)
    if not is_constant and size > _MAX_MINOR_SIZE:
        return None
    if max(map(estimate_expanded_size, matrix)) ** size > _MAX_MINOR_TERMS:
        return None
    minors = {}
    for minor_size in range(1, size + 1):
        for indices in combinations(range(size), minor_size):
            submatrix = matrix.extract(indices, indices)
            minor = submatrix.det("bareiss" if is_constant else "laplace")
            if (formula := _find_non_negative_form(minor, prover)) is None:
                return None
            minors[tuple(model.parameters[index] for index in indices)] = formula
    return MinorProof(minors)


def _find_non_negative_form(expr: Expr, prover: CompositionProver) -> Expr | None:
    """Return a form of the SymPy `expr` that is not negative, or None if none is found."""
    if expr.has(sympy.Piecewise, sympy.zoo, sympy.nan, sympy.I):
        return None
    for rewrite in (sympy.expand, sympy.factor_terms, sympy.factor):
        if _are_non_negative(prover, formula := from_sympy(rewrite(expr))):
            return formula
    variables = expr.free_symbols
    if len(variables) == 1 and (polynomial := expr.as_poly(*variables, domain="QQ")) is not None:
        coefficient, factors = polynomial.sqf_list()
        has_sign_change = any(count % 2 and factor.count_roots() for factor, count in factors)
        return formula if coefficient > 0 and not has_sign_change else None
    return None
