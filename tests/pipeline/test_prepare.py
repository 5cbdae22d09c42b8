import numpy as np
import pytest

from explainer.errors import InputError
from explainer.pipeline.prepare import prepare_problem
from explainer.problem.schema import Problem

TABLE = "x,u,y\n1,30,2\n2,10,3\n4,50,4\n5,20,7\n8,60,9"
NETWORK = "h1 = tanh(w1*x + b1); h2 = tanh(w2*x + b2); y = v1*h1 + v2*h2 + c"


def prepare_table(table=TABLE, **keys):
    return prepare_problem(Problem(table=table, **keys))


def get_column(dataset, name):
    return next(values for key, values in dataset.values.items() if key.name == name).tolist()


def test_rows_with_missing_values_are_dropped_and_reported():
    table = "x,u,y\n1,,2\n,1,3\n4,5,4\n5,2,\n8,6,9"
    prepared = prepare_table(table, features=("x",))
    assert prepared.train.row_numbers.tolist() == [1, 3, 5]
    assert any("2 rows" in note and "lines 3 and 5" in note for note in prepared.notes)


def test_undefined_feature_error_names_line():
    with pytest.raises(InputError, match=r"log\(x\).*line 4, where x is 0"):
        prepare_table("x,y\n1,\n2,3\n0,4\n5,1", features=("log(x)",))


def test_feature_is_scaled_with_training_statistics():
    prepared = prepare_table(features=("x^2",), scale="minmax", test=(5,))
    assert next(iter(prepared.train.values.values())) == pytest.approx([0, 0.125, 0.625, 1])
    assert next(iter(prepared.test.values.values())) == pytest.approx([63 / 24])
    assert get_column(prepared.test, "y") == [9]


def test_unscaled_columns_are_not_copied():
    prepared = prepare_table(scale="none")
    assert np.shares_memory(next(iter(prepared.train.values.values())), prepared.table["x"].values)


@pytest.mark.parametrize(
    ("keys", "method"),
    [
        ({}, "zscore"),
        ({"start": "random"}, "zscore"),
        ({"model": "y = b0 + b1*x + b2*x^2"}, "zscore"),
        ({"model": NETWORK}, "zscore"),
        ({"model": "y = w*x + v*u"}, "max"),
        ({"model": "y = b0 + b2*x^2"}, "max"),
        ({"model": "y = a*exp(b*x) + c"}, "max"),
        ({"model": "y = a*x/(k + x)"}, "max"),
        ({"model": "y = a + b*log(x)"}, "max"),
        ({"model": "y = b + w*x", "cost": "sum(u*(yhat - y)^2)"}, "zscore"),
        ({"model": "y = a*sin(x) + b"}, "none"),
        ({"model": "y = b + x"}, "none"),
        ({"model": "y = w + w*x"}, "none"),
        ({"rate": 0.01}, "none"),
        ({"start": {"theta0": 1}}, "none"),
        ({"l2": 1.0}, "none"),
        ({"fixed": {"theta0": 1}}, "none"),
        ({"cost": "mean((yhat - y)^2) + abs(theta1)"}, "none"),
        ({"model": "y = b + w*x", "cost": "sum((yhat - y)^2/x)"}, "none"),
    ],
)
def test_auto_scaling_preserves_best_fit(keys, method):
    scaling = prepare_table(**keys).scaling
    assert (scaling.method, scaling.is_automatic) == (method, True)
    assert scaling.scalers == prepare_table(**keys, scale=method).scaling.scalers


def test_scaling_skips_cost_weights_and_constant_columns():
    table = "one,x,u,y\n1,1,3,2\n1,2,1,3\n1,4,5,4"
    prepared = prepare_table(
        table, model="y = b*one + w*x", cost="sum(u*(yhat - y)^2)", scale="zscore"
    )
    assert list(prepared.scaling.scalers) == ["x"]
    assert any("same in every training row: one" in note for note in prepared.notes)


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2)])
def test_two_labels_become_0_and_1_under_log_loss(labels):
    low, high = labels
    prepared = prepare_table(f"x,y\n1,{high}\n2,{low}\n3,{high}", model="logistic")
    assert get_column(prepared.train, "y") == [1, 0, 1]
    assert any(f"{low} became 0 and {high} became 1" in note for note in prepared.notes)


def test_custom_cost_keeps_original_labels():
    cost = "-mean(y*log(yhat) + (1 - y)*log(1 - yhat))"
    assert get_column(
        prepare_table("x,y\n1,1\n2,2\n3,1", model="logistic", cost=cost).train, "y"
    ) == [
        1,
        2,
        1,
    ]


def test_log_loss_rejects_more_than_two_labels():
    with pytest.raises(InputError, match=r"y has 3 different values \(0, 1 and 2\)"):
        prepare_table("x,y\n1,0\n2,1\n3,2", model="logistic")


@pytest.mark.parametrize(
    ("keys", "is_random"),
    [
        ({"table": TABLE}, False),
        ({"table": TABLE, "model": "y = a*exp(b*x) + c"}, False),
        ({"table": TABLE, "model": NETWORK}, True),
        ({"table": TABLE, "model": NETWORK.replace("tanh", "sigmoid")}, True),
        ({"table": TABLE, "model": "h = relu(w*x + b); y = v*h + c"}, True),
        ({"table": TABLE, "model": "y = a/(b + x*c)"}, True),
        ({"table": TABLE, "model": NETWORK, "start": "zeros"}, False),
        ({"table": TABLE, "model": NETWORK, "start": {"c": 0}}, False),
        ({"table": "x,y\n-1,1\n0,0\n1,1", "cost": "sum((yhat - y)^2)"}, False),
        ({"table": "x,u,y\n1,1,1\n2,2,0\n4,4,3", "cost": "sum((yhat - y)^2)"}, False),
        ({"table": "x,p,q\n1,1,1\n2,3,3", "model": "p = a*x; q = b*x"}, False),
        ({"objective": "(x - 1)^2 + (y - 1)^2"}, False),
        ({"objective": "x^2 + (y - 1)^2"}, False),
        ({"objective": "x^4 - x^2 + (y - 1)^2"}, True),
        ({"objective": "x - log(x)"}, True),
    ],
)
def test_initialization_is_random_only_when_zeros_are_stuck(keys, is_random):
    prepared = prepare_problem(Problem(**keys))
    assert prepared.is_randomly_initialized == prepared.initial_parameters.any() == is_random
    if is_random:
        assert "--start random" in prepared.initialization_note
        assert np.isfinite(prepared.objective.compute_cost(prepared.initial_parameters))
        assert (
            prepared.initial_parameters
            == prepare_problem(Problem(**keys, start="random")).initial_parameters
        ).all()
        assert (prepared.initial_parameters == prepared.initial_parameters.round(2)).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "no rows"),
        ({"objective": "a*x^2", "parameters": ("x",)}, "--fixed a=1"),
        ({"table": "x,y\n1,\n,2\n3,\n,4"}, "No row"),
        ({"table": TABLE, "predict": ({"x": 1},)}, "needs u"),
    ],
)
def test_prepare_rejects_invalid_problem(keys, message):
    with pytest.raises(InputError, match=message):
        prepare_problem(Problem(**keys))
