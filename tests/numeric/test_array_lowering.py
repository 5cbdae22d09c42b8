"""Compiled array formulas, against the tree-walking evaluator and finite differences."""

import numpy as np
import pytest

from explainer.errors import InputError
from explainer.numeric.compiler import forward_mode, tape
from explainer.symbolic.evaluation import evaluate_expression
from tests.support.array_formulas import FORMULAS, X, build_objective, c, call, matmul, w


@pytest.mark.parametrize("row_count", [7, 1500])
@pytest.mark.parametrize("name", FORMULAS)
def test_compiled_formula_matches_the_evaluator(name, row_count, monkeypatch):
    monkeypatch.setattr(tape, "_BLOCK_OPERATIONS", 0)  # many blocks
    parameter, formula = FORMULAS[name]
    objective = build_objective(parameter, formula, row_count)
    point = np.random.default_rng(1).normal(size=objective.layout.size) / 2
    values = objective.compute_values(point)
    gradient = objective.layout.unflatten(objective.compute_gradient(point))
    assert gradient[parameter] == pytest.approx(evaluate_expression(formula, values))
    expected_cost = evaluate_expression(objective.model.cost, values)
    assert objective.compute_cost(point) == pytest.approx(expected_cost)
    assert objective.compute_costs(np.array([2 * point, point]))[1] == pytest.approx(expected_cost)
    batch = np.array([5, 0, 3])
    values = objective.compute_values(point, objective.dataset.select(batch))
    gradient = objective.layout.unflatten(objective.compute_gradient(point, batch))
    assert gradient[parameter] == pytest.approx(evaluate_expression(formula, values))


@pytest.mark.parametrize("single_pass_values", [0, 1 << 30])
@pytest.mark.parametrize("name", FORMULAS)
def test_jacobian_matches_finite_differences(name, single_pass_values, monkeypatch):
    monkeypatch.setattr(forward_mode, "_MAX_SINGLE_PASS_VALUES", single_pass_values)
    objective = build_objective(*FORMULAS[name], row_count=7)
    point = np.random.default_rng(1).normal(size=objective.layout.size) / 2
    differences = [
        objective.compute_gradient(point + step) - objective.compute_gradient(point - step)
        for step in 1e-6 * np.eye(len(point))
    ]
    expected = (np.transpose(differences) + differences) / 4e-6
    assert objective.compute_hessian(point) == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_softmax_across_data_rows_is_refused():
    objective = build_objective(c, call("logsumexp", matmul(X, w)), row_count=7)
    with pytest.raises(InputError, match="logsumexp across the rows"):
        objective.compute_cost(np.zeros(objective.layout.size))
