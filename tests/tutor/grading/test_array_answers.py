"""Grading of vectors and matrices, against a NumPy calculation by hand."""

import numpy as np
import pytest

from explainer import explain
from explainer.errors import InputError

X = np.array([[0.84, -1.38], [1.17, -0.3], [-2.4, 2.91]])
Y = np.eye(3)[[2, 1, 0]]
W1, B1 = np.array([[0.2, 0.41], [-0.87, 0.23]]), np.array([0.69, 0.63])
W2, B2 = np.array([[-0.95, -0.69], [0.95, 0.79], [-0.63, 0.11]]), np.array([-0.08, 0.9, -0.63])
Z1 = X @ W1.T + B1
H = np.maximum(Z1, 0)
SCORES = H @ W2.T + B2
YHAT = np.exp(SCORES) / np.exp(SCORES).sum(axis=1, keepdims=True)
UNMASKED = (YHAT - Y) @ W2
GRADIENT_W1, GRADIENT_W2 = (UNMASKED * (Z1 > 0)).T @ X / 3, (YHAT - Y).T @ H / 3
TABLE = "u,v,y\n0.84,-1.38,c\n1.17,-0.3,b\n-2.4,2.91,a\n"
A, B = np.array([[2.0, 1], [-1, 3]]), np.array([[1.0, 4], [2, -1]])
W = np.array([[1.0, 2], [3, 5]])


@pytest.fixture(scope="module")
def network():
    return explain(
        table=TABLE,
        model="z1 = W1 x + b1; h = relu(z1); y = softmax(W2 h + b2)",
        cost="cross-entropy",
        start={"W1": W1, "b1": B1, "W2": W2, "b2": B2},
        scale="none",
        rate=0.5,
        steps=1,
    )


@pytest.fixture(scope="module")
def least_squares():
    fixed = {"X": X, "y": [1, -2, 4]}
    return explain(
        objective="norm(X w - y)^2", fixed=fixed, start={"w": [1, 2]}, rate=0.01, steps=1
    )


def round_entries(array, digits=4):
    return np.array2string(
        array, separator=", ", formatter={"float": lambda x: f"{x:#.{digits}g}" if x else "0"}
    )


def grade_last(result, *answers):
    return result.check(*answers).answers[-1]


@pytest.mark.parametrize(
    "answer",
    [
        {"gradient.W2@0": GRADIENT_W2},
        {"gradient.W2@0": GRADIENT_W2.tolist()},
        {"W1[2,1]@1": (W1 - 0.5 * GRADIENT_W1)[1, 0]},
        {"prediction.2@0": YHAT[1]},
        f"dJ/dW1 = {round_entries(GRADIENT_W1, 3)}",
        f"W1[1,1] -= 0.5*({GRADIENT_W1[0, 0]:.4f})",
        "W1@0 = [0.2 0.41; -0.87 0.23]",
        "b1@0 = [[69/100], [0.63]]",
        "dJ/dW2 = mean((yhat - y) h')",
        "dJ/db1 = 1/m sum((W2^T (yhat - y)) ⊙ step(z1))",
        "dJ/dW1 = mean(δ1 x^T)",
    ],
)
def test_check_accepts_a_right_array_in_each_notation(network, answer):
    assert grade_last(network, answer).verdict == "right"


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        ({"gradient.W1@0": UNMASKED.T @ X / 3}, "missed-chain-factor"),
        ({"delta_1.2@0": UNMASKED[1]}, "missed-chain-factor"),
        ({"gradient.W2@0": GRADIENT_W2.T}, "wrong-transpose"),
        ({"gradient.W1@0": GRADIENT_W1.T}, "wrong-transpose"),
        ({"gradient.b2@0": -(Y * (1 - YHAT)).mean(axis=0)}, "softmax-diagonal"),
        ({"gradient.W2@0": 3 * GRADIENT_W2}, "missed-average"),
        ({"W2@1": W2 + 0.5 * GRADIENT_W2}, "added-gradient"),
        ({"W2@1": W2 - GRADIENT_W2}, "missed-rate"),
        ("dJ/dW1 = mean((W2^T (yhat - y)) x^T)", "missed-chain-factor"),
        ("dJ/db1 = mean((W2 (yhat - y)) ⊙ step(z1))", "wrong-transpose"),
        ("dJ/dW2 = mean((yhat - y) ⊙ h)", "elementwise-product"),
    ],
)
def test_check_names_the_mistake_behind_a_wrong_array(network, answer, mistake):
    assert mistake in grade_last(network, answer).mistakes


@pytest.mark.parametrize(
    ("gradient", "mistake"),
    [(2 * A @ (A @ W - B), "wrong-transpose"), (2 * A.T * (A @ W - B), "elementwise-product")],
)
def test_check_names_a_mistake_that_square_shapes_do_not_reveal(gradient, mistake):
    result = explain(
        objective="norm(A W - B)^2", fixed={"A": A, "B": B}, start={"W": W}, rate=0.01, steps=1
    )
    assert grade_last(result, {"gradient.W@0": gradient}).mistakes == [mistake]


def test_check_names_the_one_wrong_entry_and_carries_it_forward(network):
    gradient = GRADIENT_W2.copy()
    gradient[1, 0] += 0.137
    first, second = network.check({"gradient.W2@0": gradient, "W2@1": W2 - 0.5 * gradient}).answers
    assert (first.verdict, second.verdict) == ("unexplained", "carried")
    assert "Only the entry gradient.W2[2,1] is wrong." in first.explanation


def test_check_accepts_an_array_computed_from_rounded_ones(network):
    rounded = np.vectorize(lambda x: float(f"{x:.3g}"))(GRADIENT_W2)
    answers = {"gradient.W2@0": round_entries(rounded, 3), "W2@1": W2 - 0.5 * rounded}
    assert network.check(answers).correct


def test_check_asks_for_more_digits_in_a_coarse_array(network):
    assert grade_last(network, {"gradient.W2@0": GRADIENT_W2.round(1)}).verdict == "coarse"


def test_check_explains_no_random_array(least_squares):
    for values in np.random.default_rng(0).uniform(-30, 30, (10, 2)).round(1):
        assert grade_last(least_squares, {"gradient.w@0": values}).verdict == "unexplained"


@pytest.mark.parametrize(
    ("answer", "shapes"),
    [
        ("gradient.w@0 = [[1, 2, 3], [4, 5, 6]]", ("2×3", "size 2")),
        ("dJ/dw = 2 (X w - y)", ("size 3", "size 2")),
        ("dJ/dw = X + y", ("3×2", " 3 ")),
    ],
)
def test_check_names_both_shapes(least_squares, answer, shapes):
    grade = grade_last(least_squares, answer)
    assert grade.verdict == "unexplained"
    assert all(shape in grade.explanation for shape in shapes)
    assert ("under each part" in grade.explanation) == ("[" not in answer)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("gradient.w@0 = [[1, 2], [3]]", "have 2 and 1"),
        ("gradient.w@0 = [1, w]", '"w" is not'),
        ("gradient.w@0 = 2*[1, 2]", "must stand alone"),
        ("dJ/dw = (dr/dw)^T r", "derivative of one number"),
    ],
)
def test_check_rejects_an_unreadable_array(least_squares, answer, message):
    with pytest.raises(InputError, match=message):
        least_squares.check(answer)


def test_check_grades_arrays_over_all_the_rows():
    result = explain(
        table=TABLE,
        model="H = relu(X W1 + b1); y = softmax(H W2 + b2)",
        cost="cross-entropy",
        start={"W1": W1.T, "b1": B1, "W2": W2.T, "b2": B2},
        scale="none",
        rate=0.5,
        steps=1,
    )
    assert result.check({"H@0": H, "gradient.W2@0": GRADIENT_W2.T}, "dJ/db2 = mean(yhat - y)")


@pytest.mark.parametrize(
    ("formula", "mistake"),
    [
        ("X^T (X θ - y)/m", None),
        ("X (X θ - y)/m", "wrong-transpose"),
        ("X'(Xθ - y)", "missed-average"),
    ],
)
def test_check_grades_the_matrix_form_of_the_linear_preset(formula, mistake):
    result = explain(table="x,y\n1,2\n2,3\n4,4\n", scale="none", rate=0.1, steps=1)
    grades = result.check(f"dJ/dθ = {formula}").answers
    assert [(grade.correct, grade.mistake) for grade in grades] == [(not mistake, mistake)] * 2
