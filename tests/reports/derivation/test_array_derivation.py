"""Tests of `derive` with arrays. Set UPDATE_GOLDEN=1 to update the golden files."""

import numpy as np
import pytest
import sympy

import explainer
from tests.support.commands import run_command
from tests.support.golden import assert_golden

ARGUMENTS = {
    "least-squares": ["--objective", "norm(X w - y)^2", "--parameters", "w", "--detail", "full"],
    "softmax": ["--model", "softmax", "--detail", "full"],
    "two-layers": [
        *("--model", "h = relu(W1 x + b1); y = softmax(W2 h + b2)"),
        *("--cost", "cross-entropy"),
    ],
    "attention": [
        "--objective",
        "Q = X W1; K = X W2; V = X W3; P = softmax(Q K^T / sqrt(2)); norm(P V - Y)^2",
        *("--parameters", "W1,W2,W3"),
    ],
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_array_derivation_matches_golden_file(name, request):
    text = run_command("derive", *ARGUMENTS[name], "--width", "80").stdout
    assert_golden(request.path.parent / "golden" / f"{name}.txt", text)


def test_json_has_shapes_and_classes():
    data = {
        "age": [1, 2, 3, 4, 5, 6],
        "dose": [2, 0, 1, 5, 3, 3],
        "y": ["cedar", "ash", "birch"] * 2,
    }
    result = explainer.derive(data).to_dict()
    assert result["shapes"] == {"W": [3, 2], "b": [3]}
    assert result["classes"] == ["ash", "birch", "cedar"]
    assert {line["shape"] for line in result["derivation"]["W"]} == {"3×2"}


def test_gradient_is_a_sympy_matrix_expression():
    derivation = explainer.derive(objective="norm(X w - y)^2", shapes={"X": "3x2"})
    matrix, w, y = (sympy.MatrixSymbol(*args) for args in [("X", 3, 2), ("w", 2, 1), ("y", 3, 1)])
    assert derivation.gradient["w"].doit() == (2 * matrix.T * (matrix * w - y)).doit()


@pytest.mark.parametrize("model", ["y = tanh(w^T x + b)", "y = tanh(X w + b)"])
def test_sympy_gradient_over_rows_has_the_right_value(model):
    derivation = explainer.derive(model=model, cost="sse", shapes={"w": 2})
    x, w, y = np.array([[1, 2], [0, -1], [0.5, 1]]), np.array([0.3, -0.2]), np.array([1, 0, 2])
    gradient = derivation.gradient["w"].subs({sympy.Symbol("m"): 3, sympy.Symbol("b"): 0})
    entries = gradient.as_explicit().doit().replace(sympy.Trace, lambda product: product[0, 0])
    values = {"x": x, "X": x, "w": w[:, None], "y": y[:, None]}
    entries = entries.xreplace(
        {
            symbol: sympy.ImmutableMatrix(values[symbol.name])
            for symbol in entries.atoms(sympy.MatrixSymbol)
        }
        | {target: y[target.indices[0] - 1] for target in entries.atoms(sympy.Indexed)}
    )
    expected = x.T @ (2 * (np.tanh(x @ w) - y) / np.cosh(x @ w) ** 2)
    np.testing.assert_allclose(np.array(entries.doit(), float).ravel(), expected)
