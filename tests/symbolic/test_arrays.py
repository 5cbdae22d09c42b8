import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp, softmax

from explainer.document import Role
from explainer.symbolic.arrays import MatrixProduct, get_shape, make_array_call, make_ones
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import MatrixTranspose, RowSum, add, mul
from explainer.symbolic.prediction import run_forward_pass
from explainer.symbolic.shapes import ShapeError
from tests.support.array_models import INPUTS, ROW_COUNT, build_network_model, make_array

A, S = make_array("A", Role.PLAIN, 2, 3), make_array("S", Role.PLAIN, 3, 3)
V = make_array("v", Role.PLAIN, 3)
X, T = make_array("x", Role.INPUT, 3, is_per_row=True), make_array("t", Role.INPUT, is_per_row=True)
a, s, v, x, t = map(np.random.default_rng(0).random, [(2, 3), (3, 3), 3, (3, 3), 3])


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (MatrixProduct(A, S, V), a @ s @ v),
        (MatrixProduct(A, X), x @ a.T),
        (MatrixProduct(MatrixTranspose(X), S, X), np.einsum("ij,jk,ik->i", x, s, x)),
        (MatrixProduct(MatrixTranspose(V), X), x @ v),
        (MatrixTranspose(MatrixTranspose(X)), x),
        (RowSum(MatrixProduct(V, MatrixTranspose(X)), ROW_COUNT), np.outer(v, x.sum(0))),
        (RowSum(V, ROW_COUNT), 3 * v),
        (mul(T, V), np.outer(t, v)),
        (add(S, V), s + v),
        (add(S, X), s + x[:, None]),
        (MatrixProduct(MatrixTranspose(A), make_ones(2)), a.sum(0)),
        (make_array_call("norm", X), np.linalg.norm(x, axis=1)),
        (make_array_call("norm", A), np.linalg.norm(a)),
        (make_array_call("softmax", A), softmax(a, axis=1)),
        (make_array_call("logsumexp", MatrixTranspose(V)), logsumexp(v)),
        (make_array_call("inv", S), np.linalg.inv(s)),
        (make_array_call("diag", V), np.diag(v)),
    ],
)
def test_array_expression_evaluates_as_numpy_does(expr, expected):
    actual = evaluate_expression(expr, {A: a, S: s, V: v, X: x, T: t, ROW_COUNT: 3})
    np.testing.assert_allclose(actual, expected, strict=True)


@pytest.mark.parametrize("expr", [MatrixProduct(S, A), add(V, MatrixTranspose(V)), add(A, S)])
def test_get_shape_rejects_mismatched_operands(expr):
    with pytest.raises(ShapeError):
        get_shape(expr)


@pytest.mark.parametrize("is_per_row", [True, False])
@pytest.mark.parametrize("scale", [1, 1000])
def test_cross_entropy_matches_scipy_in_either_convention(is_per_row, scale):
    model, generator = build_network_model(is_per_row), np.random.default_rng(0)
    parameters = scale * generator.normal(size=model.layout.size)
    features, labels = generator.normal(size=(5, 2)), np.eye(3)[[0, 1, 2, 2, 0]]
    w1, b1, w2, b2 = model.layout.unflatten(parameters).values()
    w1, w2 = (w1.T, w2.T) if is_per_row else (w1, w2)
    scores = np.maximum(features @ w1 + b1, 0) @ w2 + b2
    values = run_forward_pass(model, parameters, dict(zip(INPUTS, features.T, strict=True)))
    values |= {next(iter(model.targets)): labels, ROW_COUNT: 5}
    expected = -(labels * log_softmax(scores, axis=1)).sum() / 5
    assert evaluate_expression(model.loss, values) == pytest.approx(expected)
