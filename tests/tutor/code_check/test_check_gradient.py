"""`Result.check_gradient` on functions as students write them."""

import numpy as np
import pytest

from explainer import explain
from explainer.api.check import Check
from explainer.errors import InputError

DATA = {"x1": [1, 2, -1, 3], "x2": [2, -1, 1, 0.5], "y": [1, 0, 0, 1]}


@pytest.fixture(scope="module")
def linear():
    return explain(DATA, model="linear", l2=2, rate=0.1, steps=1, scale="none")


@pytest.fixture(scope="module")
def network():
    model = "H = relu(X W1 + b1); y = H w2 + b2"
    return explain(DATA, model=model, shapes={"W1": "2x3"}, rate=0.1, steps=1, scale="none")


def compute_ridge_gradient(X, y, theta):
    return (X.T @ (X @ theta - y) + 2 * np.r_[0, theta[1:]]) / len(y)


def backpropagate(X, y, W1, b1, w2, b2, has_mask=True):
    H = np.maximum(X @ W1 + b1, 0)
    error = (H @ w2 + b2 - y) / len(y)
    delta = np.outer(error, w2) * (H > 0 if has_mask else 1)
    return {"dW1": X.T @ delta, "db1": delta.sum(0), "w2": H.T @ error, "b2": error.sum()}


class ArrayLike:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize(
    "convert",
    [list, ArrayLike, np.float32, lambda flat: flat[:, None], lambda flat: {"theta": flat}],
)
def test_check_gradient_accepts_right_function_in_any_container(linear, convert):
    check = linear.check_gradient(lambda X, y, theta: convert(compute_ridge_gradient(X, y, theta)))
    assert isinstance(check, Check) and check.correct
    assert [answer.quantity for answer in check.answers] == [f"gradient.theta{j}" for j in range(3)]


@pytest.mark.parametrize(
    ("function", "mistakes"),
    [
        (lambda X, y, theta: 4 * compute_ridge_gradient(X, y, theta), ["missed-average"] * 3),
        (lambda X, y, theta: -compute_ridge_gradient(X, y, theta), ["lost-minus"] * 3),
        (lambda X, y, theta: X.T @ (X @ theta - y) / 4, [None, *["missed-penalty"] * 2]),
        (
            lambda X, y, theta: (X.T @ (X @ theta - y) + 2 * theta) / 4,
            ["penalized-bias", None, None],
        ),
        (lambda X, y, theta: (X.T @ (X @ theta - y[:, None])).mean(1), ["wrong-broadcast"] * 3),
        (lambda X, y, theta: X.T @ (X @ theta - y[:, None]), ["wrong-broadcast"]),
        (lambda X, y, theta: X @ (X @ theta - y), ["wrong-transpose"]),
    ],
)
def test_check_gradient_names_mistake_of_each_wrong_parameter(linear, function, mistakes):
    answers = linear.check_gradient(function).answers
    assert [answer.mistake for answer in answers] == mistakes
    assert [answer.correct for answer in answers] == [mistake is None for mistake in mistakes]


@pytest.mark.parametrize("conversion_name", ["asarray", "array"])
def test_check_gradient_finds_broadcast_after_array_conversion(linear, conversion_name):
    def compute_gradient(X, y, theta):
        X, y, theta = (getattr(np, conversion_name)(value, float) for value in (X, y, theta))
        return (X.T @ (X @ theta - y[:, None])).mean(1)

    original = getattr(np, conversion_name)
    answers = linear.check_gradient(compute_gradient).answers
    assert [answer.mistake for answer in answers] == ["wrong-broadcast"] * 3
    assert getattr(np, conversion_name) is original


def test_check_gradient_names_missing_relu_mask_in_html(network):
    assert network.check_gradient(backpropagate).correct
    check = network.check_gradient(
        lambda X, y, W1, b1, w2, b2: backpropagate(X, y, W1, b1, w2, b2, has_mask=False)
    )
    wrong = {answer.quantity: answer.mistake for answer in check.answers if not answer.correct}
    assert wrong == dict.fromkeys(["gradient.W1", "gradient.b1"], "missed-chain-factor")
    assert "mask is missing" in check._repr_html_()


def test_check_gradient_reports_both_shapes(network):
    def transpose_first_layer(X, y, W1, b1, w2, b2):
        gradients = backpropagate(X, y, W1, b1, w2, b2)
        return gradients | {"dW1": gradients["dW1"].T}

    (answer,) = [
        item for item in network.check_gradient(transpose_first_layer).answers if not item.correct
    ]
    assert answer.mistake == "wrong-transpose"
    assert "(3, 2)" in answer.explanation and "(2, 3)" in answer.explanation


def test_check_gradient_reports_line_of_exception(linear):
    def read_missing_entry(theta):
        return np.take(theta, 7)

    check = linear.check_gradient(read_missing_entry)
    assert not check.correct
    assert f"IndexError in line {read_missing_entry.__code__.co_firstlineno + 1}" in str(check)
    assert "return np.take(theta, 7)" in str(check)


def test_check_gradient_isolates_function_that_mutates_arguments(linear):
    def overwrite_arguments(X, y, theta):
        gradient = compute_ridge_gradient(X, y, theta)
        X[:] = y[:] = theta[:] = 0
        return gradient

    assert linear.check_gradient(overwrite_arguments).correct
    assert linear.check_gradient(compute_ridge_gradient).correct
    assert linear.value("x1.2") == 2


def test_check_gradient_passes_parameters_of_objective_with_restricted_domain():
    result = explain(objective="x*log(x) + y^2", start={"x": 2, "y": 1}, rate=0.1, steps=1)
    assert result.check_gradient(lambda x, y: (np.log(x) + 1, 2 * y)).correct


@pytest.mark.parametrize(
    ("function", "message"), [("X.T @ y", "takes a function"), (lambda weights: 0, "weights")]
)
def test_check_gradient_refuses_text_and_unknown_argument(linear, function, message):
    with pytest.raises(InputError, match=message):
        linear.check_gradient(function)
