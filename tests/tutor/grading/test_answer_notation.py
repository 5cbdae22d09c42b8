"""Handwritten answer notation. Expected values are computed by hand for the `line` problem."""

import numpy as np
import pytest

from explainer import InputError, explain
from tests.support.commands import run_command
from tests.support.grading import grade_lines
from tests.support.runs import solve_named_problem, solve_options


def grade_text(submission):
    grades = grade_lines(solve_named_problem("line"), submission.splitlines())
    return [(str(grade.quantity), grade.verdict) for grade in grades]


@pytest.mark.parametrize(
    ("line", "quantities"),
    [
        ("J = 6.33", "cost@0"),
        ("a) J(θ0, θ1) = 38/6 = 6.33", "cost@0"),
        ("loss after 1 step: 1.28", "cost@1"),
        ("Step 1:\nJ = (2² + 3² + 5²)/6", "cost@0"),
        ("θ0=1/3,θ1=0.767 (3 s.f.)", "theta0@1 theta1@1"),
        ("∂J/∂θ₁ = −7.67", "gradient.theta1@0"),
        ("dθ1 = -7.67", "gradient.theta1@0"),
        ("grad_theta1 at step 0 = -7.67", "gradient.theta1@0"),
        ("new θ1 = 0.767", "theta1@1"),
        ("theta1_new = 0 - 0.1 x -7.667 = 0.767", "theta1@1"),
        ("θ1 := θ1 - α*dJ/dθ1 = 0.767", "theta1@1"),
        ("θ0 = 0.333, θ1 = 0.767", "theta0@1 theta1@1"),
        ("θ = (0.333, 0.767)\nθ0 = 0.480", "theta0@1 theta1@1 theta0@2"),
        ("θ = (0.333, 0.767)\nJ = 1.28\nθ0 = 0.3333", "theta0@1 theta1@1 cost@1 theta0@1"),
        ("θ = (0.333, 0.767)", "theta0@1 theta1@1"),
        ("gradient@0 = [-3.33, -7.67]", "gradient.theta0@0 gradient.theta1@0"),
        ("θ₁⁽¹⁾ = 0.767\ntheta0^(2) = 0.48", "theta1@1 theta0@2"),
        ("J(0, 0) = 6.33\nJ(0.333, 0.767) = 1.28", "cost@0 cost@1"),
        ("ŷ₂@1 = 1.87", "prediction.2@1"),
        ("errors = -2, -3, -5", "error.1@0 error.2@0 error.3@0"),
        ("dJ/dθ1 = 1/m sum_{i=1}^{m} (yhat_i - y_i) x_i", "gradient.theta1"),
        ("dJ/dθ1 = mean((yhat - y) x)\n= -7.67", "gradient.theta1 gradient.theta1@0"),
    ],
)
def test_parser_resolves_handwritten_quantity_names(line, quantities):
    assert grade_text(line) == [(quantity, "right") for quantity in quantities.split()]


def test_parser_disambiguates_superscripts_and_letter_x():
    result = explain(objective="(x - 2)^2", start={"x": 5}, rate=0.1, steps=1)
    assert result.check("f@0 = 3²", "df/dx@0 = 2x-4", "df/dx = 2x-4", "x = 5 - 0.1 x 6")
    assert not result.check("f@0 = 32")


def test_parser_infers_steps_across_updates():
    submission = """Name: Sam
        θ0 = 0, θ1 = 0
        J = 6.33
        dJ/dθ0 = -3.333
        θ0 = 0.3333
        dJ/dθ1 = -7.667
        θ1 = 0.7667
        J = 1.283
        dJ/dθ0 = -1.467
        θ0 = 0.1866"""
    steps = [quantity.partition("@")[2] for quantity, _ in grade_text(submission)]
    assert "".join(steps) == "0000101112"
    assert [verdict for _, verdict in grade_text(submission)] == [*["right"] * 9, "mistake"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("MSE = 12.67", "no quantity MSE"),  # the cost is half of it
        ("J(1, 2) = 3", "no quantity"),
        ("c = 12.5", "no quantity c"),  # the curvature, on a sheet about rates
        ("yhat = 1, 2", "has 2 numbers"),
        ("θ1 is about one", "no ="),
    ],
)
def test_parser_rejects_ambiguous_name(line, message):
    with pytest.raises(InputError, match=message):
        grade_text(line)


@pytest.mark.parametrize("options", ["--kind logistic --seed 7", "houses --cost mse"])
def test_check_selects_worksheet_variant_by_number(options):
    variants = run_command(f"worksheet {options} --variants 3 --format json").json["variants"]
    submission = "\n".join(
        f"{question['quantity']} = {question['answer']!r}" for question in variants[1]["questions"]
    )
    assert run_command(f"check {options} --variant 2 --answers -", stdin=submission).status == 0
    assert run_command(f"check {options} --variant 3 --answers -", stdin=submission).status == 1


def test_parser_accepts_calculus_notation_for_objective():
    result = explain(objective="x^2", start=1, rate=0.1, steps=3)
    grades = result.check("f'(x) = 2x", "f'(1) = 2", "x1 = 0.8", "x₂ = 0.64", "f(0.8) = 0.64")
    assert grades.correct
    quantities = ["gradient.x", "gradient.x@0", "x@1", "x@2", "cost@1"]
    assert [answer.quantity for answer in grades.answers] == quantities


def test_parser_rejects_cost_at_unvisited_point():
    with pytest.raises(InputError, match="no quantity J"):
        grade_text("J(1, 1) = 0.167")


def test_convention_search_needs_no_run_for_first_step(monkeypatch):
    monkeypatch.delattr("explainer.tutor.grading.conventions.solve_problem")
    result = explain({"x": [1, 2, 3], "y": [2, 3, 5]}, rate=0.1, scale="zscore", steps=1)
    # With a sample standard deviation of 1, the inputs are −1, 0 and 1, and ∂J/∂θ₁ is (2 − 5)/3.
    assert "--scale zscore-sample" in result.check("theta1@1 = 0.100").answers[0].explanation


def test_check_detects_sequential_update_in_wide_model():
    x = np.random.default_rng(0).normal(size=(40, 30))
    y = x.sum(axis=1) + 5
    theta1 = -0.1 * np.mean((0.1 * y.mean() - y) * x[:, 0])
    grades = explain(x, y, rate=0.1, steps=1).check(f"theta1@1 = {theta1:.6g}")
    assert grades.answers[0].mistake == "not-simultaneous"


def test_parser_keeps_step_of_repeated_incorrect_update():
    result = solve_options(objective="(x - 3)^2", start={"x": 0}, rate=0.1, steps=5)
    grades = grade_lines(result, ["x = 0 - 0.1*6", "x = -0.6", "x = -1.32"])
    assert [(grade.quantity.step, grade.mistake) for grade in grades] == [
        (step, "added-gradient") for step in (1, 1, 2)
    ]


def test_parser_resolves_scaling_statistics_and_optimizer_state():
    options = {"table": "x,y\n1,2\n5,3", "scale": "zscore", "optimizer": "momentum", "rate": 0.1}
    grades = grade_lines(solve_options(**options, steps=1), ["mu = 3", "σ = 2", "v_theta1 = -0.5"])
    assert [grade.verdict for grade in grades] == ["right"] * 3


@pytest.mark.parametrize("answer", ["e = yhat - y", "e = -2, -3, -5", "E = 38/6"])
def test_lowercase_e_is_the_error_and_uppercase_e_the_cost(answer):
    assert explain({"x": [1, 2, 3], "y": [2, 3, 5]}, scale="none", steps=1).check(answer).correct


def test_step_inside_a_formula_is_rejected():
    result = explain({"x": [1, 2, 3], "y": [2, 3, 5]}, scale="none", steps=1)
    with pytest.raises(InputError, match="Remove @1"):
        result.check("theta1@1 = theta1@1")
