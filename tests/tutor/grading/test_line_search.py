"""A run with `rate = "backtracking"` is graded with the rate that each update selected."""

import numpy as np
import pytest

from explainer import explain

X, Y = np.array([[1.0, 1], [1, 2], [1, 3]]), np.array([2.0, 3, 5])


def compute_cost(parameters):
    return np.mean((X @ parameters - Y) ** 2) / 2


def iter_updates(step_count):
    """Yield each step's gradient, accepted rate and next parameters, by the Armijo rule."""
    parameters = np.zeros(2)
    for _ in range(step_count):
        gradient, learning_rate = X.T @ (X @ parameters - Y) / 3, 1.0
        cost, decrease = compute_cost(parameters), 1e-4 * gradient @ gradient
        while compute_cost(parameters - learning_rate * gradient) > cost - learning_rate * decrease:
            learning_rate /= 2
        parameters = parameters - learning_rate * gradient
        yield gradient, learning_rate, parameters


@pytest.fixture(scope="module")
def result():
    return explain({"x": X[:, 1], "y": Y}, rate="backtracking", scale="none", steps=7)


def test_check_accepts_each_line_search_step(result):
    updates, lines = list(iter_updates(7)), []
    assert len({learning_rate for _, learning_rate, _ in updates}) > 1
    for step, (gradient, learning_rate, parameters) in enumerate(updates):
        lines += [
            f"rate@{step} = {learning_rate}",
            f"theta1@{step + 1} = theta1 - α*({gradient[1]:.5g}) = {parameters[1]:.6g}",
            f"theta0@{step + 1} = theta0 - {learning_rate}*dJ/dtheta0",
            f"cost@{step + 1} = {compute_cost(parameters):.4g}",
        ]
    assert [answer for answer in result.check(lines).answers if not answer.correct] == []


@pytest.mark.parametrize(
    ("lines", "verdict", "mistake"),
    [
        # The gradient is (−10/3, −23/3), and the first accepted rate is 1/4.
        ("theta1@1 = -1.917", "mistake", "added-gradient"),
        ("theta1@1 = 7.667", "mistake", "missed-rate"),
        ("dJ/dθ1 = -9.13\ntheta1@1 = 2.2825", "carried", None),
        ("rate@0 = 0.4\ntheta1@1 = 3.067", "carried", None),
        ("theta1 = theta1 - α*dJ/dθ1", "right", None),
        ("theta1 = theta1 - dJ/dθ1", "mistake", "missed-rate"),
        ("theta1 = theta1 - 0.25*dJ/dθ1", "unexplained", None),
    ],
)
def test_check_uses_selected_rate_for_mistakes(result, lines, verdict, mistake):
    answer = result.check(lines).answers[-1]
    assert (answer.verdict, answer.mistake) == (verdict, mistake)
