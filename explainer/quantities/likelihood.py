"""The likelihood and the log-likelihood at a step, of one row or of all the training rows."""

import math

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.quantities.data_definitions import MAX_EXPANDED_TERMS, REMAINDER, Definition
from explainer.quantities.overrides import Overrides
from explainer.quantities.registry import QuantityId
from explainer.quantities.row_sums import RowSumEvaluator
from explainer.symbolic.evaluation import Bindings, evaluate_expression
from explainer.symbolic.expressions import (
    ONE,
    Factorial,
    IndexProduct,
    RowSum,
    Variable,
    add,
    find_variables,
    mul,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.distributions import DISTRIBUTIONS, OBSERVED, bind_formula
from explainer.symbolic.model.likelihood import build_row_likelihood

_MAX_FACTORIAL_ARGUMENT = 170  # a larger factorial overflows


def _compute_constants(likelihood: str, observed: FloatArray) -> FloatArray:
    """Return the part of −log p that no prediction changes, for each of `observed`."""
    constant = bind_formula(DISTRIBUTIONS[likelihood].constant)
    if constant == make_call("log", Factorial(OBSERVED)):
        counts, indices = np.unique(observed, return_inverse=True)
        return np.array([math.lgamma(count + 1) for count in counts])[indices]
    return np.full(observed.shape, evaluate_expression(constant, {}))


def compute_total_constant(model: Model, values: Bindings) -> float:
    """Return C, the sum of the constants over the rows of `values`."""
    columns = (evaluate_expression(observed, values) for _, observed in model.compared_pairs)
    return float(sum(_compute_constants(model.likelihood or "", y).sum() for y in columns))


def compute_log_densities(
    likelihood: str, predicted: Expr, observed: Expr, values: Bindings
) -> FloatArray:
    """Return the log-probability of each entry of `observed`, given `predicted` and `values`."""
    kernel = bind_formula(DISTRIBUTIONS[likelihood].kernel, predicted, observed)
    constants = _compute_constants(likelihood, evaluate_expression(observed, values))
    return evaluate_expression(kernel, values) - constants


def compute_row_log_likelihoods(model: Model, values: Bindings) -> FloatArray:
    """Return log pᵢ for each row of `values`, which is the result of a forward pass."""
    terms = (
        compute_log_densities(model.likelihood or "", *pair, values)
        for pair in model.compared_pairs
    )
    return np.sum([term.reshape(len(term), -1).sum(axis=1) for term in terms], axis=0)


def compute_likelihood(
    row_sums: RowSumEvaluator, overrides: Overrides, quantity: QuantityId
) -> float:
    """Return the value of `quantity`. A total uses the typed or rounded values of its rows."""
    model, is_log = row_sums.prepared.model, quantity.kind == "log-likelihood"
    scope = row_sums.get_window_scope((quantity.row,)) if quantity.row else row_sums.get_scope()
    logarithms = compute_row_log_likelihoods(model, scope)
    rows = [quantity.row] if quantity.row else row_sums.get_row_numbers()
    with np.errstate(all="ignore"):
        for index, row in enumerate(rows if len(rows) <= MAX_EXPANDED_TERMS else ()):
            density_id = QuantityId("likelihood", "", int(row), quantity.step)
            density = np.exp(logarithms[index])
            if quantity != density_id and (
                (operand := overrides.get_operand(density_id, "term", density)) != density
            ):
                logarithms[index] = np.log(operand)
            if is_log and not quantity.row:
                log_id = density_id._replace(kind="log-likelihood")
                logarithms[index] = overrides.get_operand(log_id, "term", logarithms[index])
        total_id = QuantityId("likelihood", step=quantity.step)
        if is_log and not quantity.row and total_id in overrides.values:
            return float(np.log(overrides.values[total_id]))
        return float(logarithms.sum() if is_log else np.exp(logarithms.sum()))


def get_likelihood_symbol(model: Model, quantity: QuantityId) -> Expr:
    """Return p or L, or its logarithm."""
    formulas = build_row_likelihood(model)
    symbol = formulas.row_symbol if quantity.row else formulas.total_symbol
    return symbol if quantity.kind == "likelihood" else make_call("log", symbol)


def define_likelihood(row_sums: RowSumEvaluator, quantity: QuantityId) -> Definition:
    """Return the definition of `quantity`: from the prediction in a row, or from all the rows."""
    if quantity.row:
        return _define_in_row(row_sums, quantity)
    model, rows = row_sums.prepared.model, row_sums.get_row_numbers()
    operands: dict[Expr, QuantityId | float] = {
        Variable(f"row {row}"): quantity._replace(row=row)
        for row in rows[:MAX_EXPANDED_TERMS].tolist()
    }
    term = get_likelihood_symbol(model, quantity._replace(row=1))
    if quantity.kind == "log-likelihood":
        if len(rows) > MAX_EXPANDED_TERMS:
            logarithms = compute_row_log_likelihoods(model, row_sums.get_scope())
            operands[REMAINDER] = float(logarithms[MAX_EXPANDED_TERMS:].sum())
        return Definition(add(*operands), operands, RowSum(term, model.row_count_symbol))
    if len(rows) > MAX_EXPANDED_TERMS:
        log_id = quantity._replace(kind="log-likelihood")
        logarithm = get_likelihood_symbol(model, log_id)
        return Definition(make_call("exp", logarithm), {logarithm: log_id})
    product = IndexProduct(term, Variable("i"), ONE, model.row_count_symbol)
    return Definition(mul(*operands), operands, product)


def _define_in_row(row_sums: RowSumEvaluator, quantity: QuantityId) -> Definition:
    model, registry, row = row_sums.prepared.model, row_sums.registry, quantity.row or 0
    formulas, scope = build_row_likelihood(model), row_sums.get_window_scope((row,))
    if quantity.kind == "log-likelihood":
        density_id = quantity._replace(kind="likelihood")
        logarithm = get_likelihood_symbol(model, quantity)
        return Definition(logarithm, {formulas.row_symbol: density_id})
    (prediction, target), row_prediction = model.compared_pairs[0], formulas.pairs[0][0]
    if model.classes:  # only the factor of the true class differs from 1
        entry = registry.get_quantity(prediction, row, quantity.step)
        true_class = int(scope[target].argmax())
        return Definition(row_prediction, {row_prediction: entry.with_index((true_class,))})
    operands: dict[Expr, QuantityId | float] = {}
    for pair, row_pair in zip(model.compared_pairs, formulas.pairs, strict=True):
        for side, row_side in zip(pair, row_pair, strict=True):
            variables = zip(find_variables(side), find_variables(row_side), strict=True)
            operands |= {
                row_variable: registry.get_quantity(variable, row, quantity.step)
                for variable, row_variable in variables
                if variable in registry.keys_by_expr
            }
        if formulas.density.has(Factorial(row_pair[1])):
            count = int(scope[pair[1]][0])
            is_finite = count <= _MAX_FACTORIAL_ARGUMENT
            operands[Factorial(row_pair[1])] = (
                float(math.factorial(count)) if is_finite else math.inf
            )
    return Definition(formulas.density, operands)
