"""Derivatives by intermediates, the spellings of a backward pass, and its mistakes."""

import math

import pytest

from explainer import explain
from explainer.tutor.grading.feedback import build_feedback_blocks, replace_options_with_keys
from tests.support.grading import grade_lines

LINE = {"table": "x,y;1,2;2,3;3,5"}
CHAIN = {
    "table": "x,y;2,1",
    "model": "h = sigmoid(u*x); z = v*h; y = sigmoid(z)",
    "start": {"u": 0.4, "v": -0.6},
    "cost": "half-sse",
    "rate": 0.5,
}
PROBLEMS = {
    "line": LINE,
    "chain": CHAIN,
    "adam": {"objective": "3*x^2", "start": {"x": 1}, "optimizer": "adam"},
    "fork": {"objective": "u = a*b; v = a^2; u + v", "start": {"a": 1.7, "b": 3.19}},
    "logistic": {
        "table": "x1,x2,y;1,2,1;2,-1,0",
        "model": "y = sigmoid(w1*x1 + w2*x2 + b)",
        "cost": "log-loss",
    },
    "softmax": {"table": "x1,x2,y;1,2,a;2,-1,b;0,1,c;3,1,a"},
    "matrix": {"table": "x,y;1,2;2,3", "model": "Z = X w + b; y = Z", "start": {"w": [1], "b": 3}},
}
H = 1 / (1 + math.exp(-0.8))
Z = -0.6 * H
YHAT = 1 / (1 + math.exp(-Z))
DZ = (YHAT - 1) * YHAT * (1 - YHAT)


@pytest.fixture(scope="module")
def results():
    defaults = {"rate": 0.1, "steps": 2, "scale": "none"}
    return {name: explain(**defaults | options) for name, options in PROBLEMS.items()}


def test_value_gives_derivative_of_row_loss_by_intermediate(results):
    assert results["chain"].value("gradient.z@0") == pytest.approx(DZ)
    assert results["chain"].value("gradient.h.1@0") == pytest.approx(-0.6 * DZ)
    assert results["line"].value("gradient.yhat.2@0") == -3
    assert results["softmax"].value("gradient.z.2@0") == pytest.approx([1 / 3, -2 / 3, 1 / 3])
    assert results["matrix"].value("gradient.Z@0") == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("problem", "page"),
    [
        ("chain", f"dJ/dz = {DZ:.5}\nδ = {DZ:.5}\ndz = {DZ:.5}\nz.grad = {DZ:.5}\nh = {H:.5}"),
        ("chain", r"\frac{\partial L}{\partial \hat{y}} \approx " + f"{YHAT - 1:.5}"),
        ("chain", "dz = e*yhat*(1 - yhat)\ndh = dz*v\ndJ/dv = δ*h\nyhat = 1/(1 + e^(-z))"),
        ("line", "J0 = 6.333\nlr = 0.1\nη = 0.1\nδ₂ = -3\ntheta1 = 0,767"),
        (
            "line",
            "errors = -2,-3,-5\ne = array([-2., -3., -5.], dtype=float32)\ndyhat = [-2 -3 -5]",
        ),
        ("line", "gradient = (-10/3,-23/3)\ntheta.grad = [[-3.3333]\n [-7.6667]]"),
        ("line", r"\nabla J = \begin{bmatrix} -\frac{10}{3} \\ -\frac{23}{3} \end{bmatrix}"),
        ("line", "dtheta1 = mean((Yhat - Y)*X)\nerror = predicted - real\nJ = mean(e^2)/2"),
        ("line", "theta1 -= lr*theta1.grad\ndJ/dtheta1 = mean(dJ/dyhat*x)"),
        ("logistic", "dw = [0.250 -0.750]\ndw1 = mean(dz*x1)"),
        ("softmax", "dW = (Yhat - Y)^T X/m\ndz.1 = -2/3, 1/3, 1/3"),
        ("matrix", "dZ = [2, 2]\ndJ/dZ = [1, 1]"),
        ("adam", "v_x = 0.03600\nm_x = 0.6000\nm_hat = 6\nv_hat = 36"),
        ("adam", "m = β1*m + (1 - β1)*g\nx = x - lr*m_hat/(sqrt(v_hat) + eps)"),
        ("adam", "v_x = 0.6000\ns_x = 0.03600"),
    ],
)
def test_check_reads_spelling(results, problem, page):
    assert [answer for answer in results[problem].check(page).answers if not answer.correct] == []


@pytest.mark.parametrize(
    ("problem", "line", "mistake"),
    [
        ("fork", "dJ/da = 3.19", "missed-path"),
        ("chain", f"dz = {(YHAT - 1) * Z * (1 - Z):.5}", "wrong-derivative-argument"),
        ("chain", f"dz = {YHAT - 1:.5}", "missed-chain-factor"),
        ("chain", f"yhat = {Z:.5}", "missed-activation"),
        ("chain", f"u@1 = {0.4 - DZ * (-0.6 - 0.5 * DZ * H) * H * (1 - H):.6}", "not-simultaneous"),
        ("logistic", "dw1 = mean((yhat - y)*yhat*(1 - yhat)*x1)", "extra-chain-factor"),
        ("logistic", f"J = {-(math.log(0.5) + 1 - math.log(0.5)) / 2:.4f}", "log-of-difference"),
    ],
)
def test_check_names_mistake(results, problem, line, mistake):
    check = results[problem].check(line)
    assert mistake in check.answers[0].mistakes
    assert "arises" in str(check) or "comes to" in str(check) or "With " in str(check)


def test_check_carries_wrong_adjoint_to_earlier_layers(results):
    answers = results["chain"].check("dh = -0.3000", "dz = 0.5000", f"dv = {0.5 * H:.5}").answers
    assert [answer.verdict for answer in answers] == ["carried", "unexplained", "carried"]


def test_feedback_on_screen_names_keys_instead_of_options(results):
    (grade,) = grade_lines(results["line"]._result, ["cost@0 = 12.667"])
    assert "--cost" in str(build_feedback_blocks(grade)[0])
    for options in ({"medium": "screen"}, {"reveal_solution": False}):
        paragraph = str(build_feedback_blocks(grade, **options)[0])
        assert "press e" in paragraph and "--" not in paragraph
    assert replace_options_with_keys("For w, add --notation wb.").endswith("set notation to wb.")
