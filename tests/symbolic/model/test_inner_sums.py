"""Nested sums in a cost, compared with the same cost in NumPy."""

import runpy

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from explainer import InputError, explain

X, Y = np.array([1.0, 2, 3, 4, 5, 6, 7]), np.array([2.0, 3, 7, 8, 9, 14, 12])
DATA, INITIAL_PARAMETERS = {"x": X, "y": Y}, np.array([0.4, 1.5])
XBAR, YBAR, Y_STD = X[:5].mean(), Y[:5].mean(), Y[:5].std()
UNEXPLAINED_VARIANCE = "sum((y - yhat)^2)/sum((y - mean(y))^2)"
COSTS = {
    UNEXPLAINED_VARIANCE: lambda e, x, y: e @ e / np.sum((y - YBAR) ** 2),
    "mean(((y - yhat)/mean(y))^2)": lambda e, x, y: np.mean((e / YBAR) ** 2),
    "sum(x/sum(x)*(y - yhat)^2)": lambda e, x, y: np.mean(x / XBAR * e**2),
    "mean(|y - yhat|/sqrt(mean((y - sum(y)/m)^2)))": lambda e, x, y: np.mean(abs(e)) / Y_STD,
}


@pytest.mark.parametrize("cost", COSTS)
def test_inner_mean_uses_training_rows(cost, tmp_path):
    def compute_cost(rows, parameters):
        return COSTS[cost](parameters[0] + parameters[1] * X[rows] - Y[rows], X[rows], Y[rows])

    result = explain(
        DATA, cost=cost, start=list(INITIAL_PARAMETERS), rate=0.1, steps=1, batch=3, test=[6, 7]
    )
    updated_parameters = INITIAL_PARAMETERS - 0.1 * approx_fprime(
        INITIAL_PARAMETERS, lambda parameters: compute_cost(slice(3), parameters)
    )
    output = result.to_dict()
    assert output["steps"][0]["cost"] == pytest.approx(compute_cost(slice(5), INITIAL_PARAMETERS))
    assert list(result.parameters.values()) == pytest.approx(updated_parameters, rel=1e-5)
    assert output["test"]["cost"] == pytest.approx(
        compute_cost(slice(5, 7), updated_parameters), rel=1e-5
    )
    result.save(script := tmp_path / "run.py")
    assert runpy.run_path(script)["main"]() == pytest.approx(updated_parameters, rel=1e-5)


@pytest.mark.parametrize(
    "cost",
    [
        UNEXPLAINED_VARIANCE,
        "sse/sum((y - ȳ)^2)",
        r"\frac{\sum (y_i - \hat y_i)^2}{\sum (y_i - \bar y)^2}",
    ],
)
def test_unexplained_variance_minimum_is_one_minus_r_squared(cost):
    assert explain(DATA, cost=cost).cost == pytest.approx(1 - np.corrcoef(X, Y)[0, 1] ** 2)


def test_averaged_input_is_not_scaled():
    result = explain(DATA, cost="mean((y - yhat)^2/x̄)", scale="zscore", steps=0)
    assert result.cost == pytest.approx(np.mean(Y**2) / X.mean())


def test_gradient_answer_accepts_mean_or_bar_notation():
    result = explain(DATA, cost=UNEXPLAINED_VARIANCE, batch=3, steps=1)
    for mean, is_correct in (("mean(y)", True), ("ȳ", True), ("mean(x)", False)):
        answer = f"gradient.theta0 = 2*sum(yhat - y)/sum((y - {mean})^2)"
        assert result.check(answer).correct is is_correct


def test_nested_sum_error_suggests_equivalent_cost():
    with pytest.raises(InputError, match="side by side") as error:
        explain(DATA, cost="mean((yhat - y - mean(yhat - y))^2)")
    suggested_cost = str(error.value).rpartition(" is ")[2].rstrip(".")
    result = explain(DATA, cost=suggested_cost, start=list(INITIAL_PARAMETERS), steps=0)
    assert result.cost == pytest.approx(np.var(INITIAL_PARAMETERS[1] * X - Y))


def test_non_finite_inner_mean_is_rejected():
    with pytest.raises(InputError, match=r"log\(y - 5\)\) has no finite value"):
        explain(DATA, cost="mean((y - yhat)^2/mean(log(y - 5)))")
