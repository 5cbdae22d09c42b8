import json

import numpy as np
import pytest

from explainer import explain
from explainer.dataset.sampling import estimate_costs, sample_rows
from explainer.diagnostics.metrics import compute_metrics, predict_targets
from explainer.errors import InputError
from explainer.pipeline.prepare import prepare_problem
from explainer.problem.schema import Problem

RENT = "area,rent\n9,1.4\n11,1.6\n18,2.0\n22,2.2\n13,2.0"
TOWNS = "town,size,price\nAshby,1,2\nBrent,2,5\nCorby,4,4\nAshby,3,3\nBrent,5,9\nCorby,1,1"


def test_metrics_omit_r2_for_single_test_row():
    actual = explain(table=RENT, test=5, start="theta0=0.9,theta1=0.06", steps=0).to_dict()["test"]
    assert (actual["rows"], actual["r2"]) == (1, None)
    assert (actual["mae"], actual["baseline"]["mae"]) == pytest.approx((0.32, 0.2))
    json.dumps(actual, allow_nan=False)


def test_r2_equals_squared_correlation_at_optimum():
    prepared = prepare_problem(Problem(table=RENT, scale="none", l2=5.0))
    x, y = prepared.table["area"].values, prepared.table["rent"].values
    actual = compute_metrics(prepared, np.polyfit(x, y, 1)[::-1], prepared.train)
    assert actual.r2 == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2)
    assert actual.cost == pytest.approx(actual.rmse**2 / 2)


def test_metrics_include_accuracy_and_confusion_matrix():
    table = "x,y\n-2,no\n-1,yes\n1,yes\n2,yes\n3,no\n4,no\n5,yes"
    prepared = prepare_problem(Problem(table=table, model="logistic", scale="none"))
    actual = compute_metrics(prepared, np.array([0.0, 1.0]), prepared.train)
    assert actual.confusion_matrix == ((1, 2), (1, 3))
    assert (actual.accuracy, actual.baseline_accuracy) == (4 / 7, 4 / 7)


def test_predict_applies_features_and_scaling():
    prepared = prepare_problem(Problem(table=TOWNS, features=("town", "size^2"), scale="max"))
    actual = predict_targets(
        prepared, np.array([1.0, 10, 100, 1000]), {"Town": "corby", "SIZE": 2.5}
    )
    assert actual == {"price": pytest.approx(1 + 100 + 1000 * 6.25 / 25)}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"town": "Derry", "size": 1}, "Ashby, Brent and Corby"),
        ({"town": "Ashby", "sise": 1}, "Did you mean size"),
        ({"town": "Ashby", "size": "big"}, "not a number"),
        ({"town": "Ashby", "size": 0}, r"log\(size\) has no finite value"),
        ({"town": "Ashby", "size": 1, "Size": 2}, "twice"),
    ],
)
def test_predict_rejects_invalid_inputs(inputs, message):
    prepared = prepare_problem(Problem(table=TOWNS, features=("town", "log(size)")))
    with pytest.raises(InputError, match=message):
        predict_targets(prepared, prepared.initial_parameters, inputs)


@pytest.mark.parametrize("keys", [{"cost": "sae"}, {"cost": "rmse"}, {"l2": 3000.0}])
def test_sampled_cost_approximates_full_cost(keys):
    x = np.linspace(0, 1, 20_000)
    prepared = prepare_problem(Problem(data={"x": x, "y": 3 * x}, **keys))
    parameter_batch, model = np.array([[0.0, 0], [5, 1], [-4, 6]]), prepared.model
    actual = estimate_costs(model, model.cost, parameter_batch, sample_rows(prepared.train), len(x))
    assert actual == pytest.approx(prepared.objective.compute_costs(parameter_batch), rel=0.1)
