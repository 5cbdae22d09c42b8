"""Tests of array derivations: their results, their lengths, and the value of every line."""

import autograd
import numpy as np
import pytest

from explainer.problem.schema import Problem
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.definition import Model
from explainer.symbolic.str_printer import to_source
from tests.support.derivation_checks import assert_lines_hold
from tests.support.random_array_formulas import FormulaGenerator
from tests.support.seeds import list_seeds

ATTENTION = "Q = X W1; K = X W2; V = X W3; P = softmax(Q K^T / sqrt(2)); norm(P V - Y)^2"
RECURRENT = "h1 = tanh(U x1); h2 = tanh(W h1 + U x2); h3 = tanh(W h2 + U x3); (v^T h3 - 1)^2"
COLUMN_NETWORK = "h = relu(W1 x + b1); y = softmax(W2 h + b2)"
ROW_NETWORK = "H = tanh(X W1 + b1); y = softmax(H W2 + b2)"


def derive_gradient(**options):
    model = build_model(Problem(**options), None)
    return model, differentiate_model(model)


def format_formulas(formulas):
    return {variable.name: to_source(formula) for variable, formula in formulas.items()}


def count_lines(derivation, name):
    """Return the number of lines up to the gradient of the parameter `name`."""
    (parameter,) = (parameter for parameter in derivation.parameters if parameter.name == name)
    partials = [*derivation.backward_partials, derivation.get_partial(parameter)]
    return sum(len(partial.steps) for partial in partials)


def bind_random_values(model, scale=1.0):
    """Return values for the parameters and for 5 rows. Each symbolic size is 3."""
    random = np.random.default_rng(0)

    def get_size(variable):
        sizes = [size if isinstance(size, int) else 3 for size in variable.row_shape]
        return [5] * variable.has_row_axis + sizes

    values = {variable: random.normal(size=get_size(variable)) for variable in model.inputs}
    values |= {
        variable: scale * random.normal(size=get_size(variable)) for variable in model.parameters
    }
    for target in model.targets:
        labels = random.integers(3, size=5)
        values[target] = np.eye(3)[labels] if target.row_shape else labels % 2.0
    counts = dict.fromkeys([model.row_count_symbol, model.total_count_symbol], 5.0)
    return values | counts | {Variable("K"): 3.0} | model.fixed


def evaluate_gradient(model, derivation, values):
    values = evaluate_definitions(model.definitions | derivation.definitions, values)
    return {
        parameter: evaluate_expression(formula, values)
        for parameter, formula in derivation.gradient.items()
    }


@pytest.mark.parametrize(
    "objective",
    [
        "norm(X w - y)^2",
        "||X w - y||^2",
        "(X*w - y)'*(X*w - y)",
        "(y - X w)^T (y - X w)",
        "sum((X @ w - y)^2)",
    ],
)
def test_least_squares_reaches_its_gradient_in_six_lines(objective):
    _, derivation = derive_gradient(objective=objective)
    assert format_formulas(derivation.gradient)["w"] == "2*Xᵀ @ (X @ w - y)"
    assert count_lines(derivation, "w") <= 6


@pytest.mark.parametrize(
    ("objective", "name", "expected"),
    [
        ("x^T A x", "x", "(A + Aᵀ) @ x"),
        ("x^T A x", "A", "x @ xᵀ"),
        ("trace(A B)", "A", "Bᵀ"),
        ("log(det(S))", "S", "inv(S)ᵀ"),
        ("norm(R - U V^T)^2", "U", "2*(U @ Vᵀ - R) @ V"),
        (
            "-y^T log(sigmoid(X w)) - (1 - y)^T log(1 - sigmoid(X w))",
            "w",
            "Xᵀ @ (sigmoid(X @ w) - y)",
        ),
        ("log(sum(exp(A z)))", "z", "Aᵀ @ softmax(A @ z)"),
    ],
)
def test_gradient_has_its_textbook_form(objective, name, expected):
    assert format_formulas(derive_gradient(objective=objective)[1].gradient)[name] == expected


@pytest.mark.parametrize(
    "options",
    [
        {"model": "softmax"},
        {"model": "y = softmax(W x + b)", "cost": "-mean(y^T log(yhat))"},
        {"model": "y = softmax(W x + b)", "cost": "-sum(y * log(yhat))/m"},
    ],
)
def test_softmax_with_cross_entropy_reaches_the_error_in_eight_lines(options):
    _, derivation = derive_gradient(**options)
    assert to_source(derivation.backward_partials[0].result) == "yhat - y"
    assert count_lines(derivation, "W") <= 8


def test_layers_reach_the_backpropagation_equations():
    _, derivation = derive_gradient(model=COLUMN_NETWORK, cost="cross-entropy")
    assert format_formulas(derivation.definitions) == {
        "delta_2": "yhat - y",
        "delta_1": "(W2ᵀ @ delta_2) .* step(z_h)",
    }
    assert format_formulas(derivation.gradient)["W1"] == "(1/m)*sum(delta_1 @ xᵀ)"


def test_shared_weights_add_their_gradients():
    _, derivation = derive_gradient(objective=RECURRENT)
    assert format_formulas(derivation.gradient)["W"] == "delta_2 @ h1ᵀ + delta_3 @ h2ᵀ"


def test_derivation_is_independent_of_the_layer_sizes():
    small, large = (
        derive_gradient(model=COLUMN_NETWORK, cost="cross-entropy", shapes={"W1": shape})[1]
        for shape in ("2x2", "128x784")
    )
    assert format_formulas(small.gradient) == format_formulas(large.gradient)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "softmax"},
        {"model": COLUMN_NETWORK, "cost": "cross-entropy"},
        {"model": ROW_NETWORK, "cost": "cross-entropy"},
        {"model": "y = softmax(X W + b)", "cost": "-trace(y^T log(yhat))/m"},
        {"model": "y = sigmoid(w^T x + b)", "cost": "log-loss"},
        {"model": "y = sigmoid(X w + b)", "cost": "log-loss"},
    ],
)
def test_gradient_is_finite_at_large_scores(options):
    model, derivation = derive_gradient(**options)
    gradient = evaluate_gradient(model, derivation, bind_random_values(model, scale=1000))
    assert all(np.isfinite(value).all() for value in gradient.values())


@pytest.mark.parametrize(
    "options",
    [
        {"model": COLUMN_NETWORK, "cost": "cross-entropy", "l2": 0.5},
        {"model": ROW_NETWORK, "cost": "cross-entropy", "l2": 0.5},
        {"model": COLUMN_NETWORK, "cost": "mse"},
        {"model": ROW_NETWORK, "cost": "mae"},
        {"model": "y = w^T x + b", "cost": "rmse", "l2": 2.0},
        {"model": "y = X w + b", "cost": "rmse"},
        {"model": "y = X w + b", "cost": "huber"},
        {"model": "h = tanh(W x); y = sigmoid(v^T h + u^T x)", "cost": "log-loss"},
        {"model": "V = A B; y = softmax(V x)", "cost": "-mean(y^T log(yhat)) + norm(V)^2"},
        {"model": "y = softmax(W x)", "cost": "mean(yhat^T log(yhat)) - mean(y^T log(yhat))"},
        {"model": "y = x^T A x + b", "cost": "mean((yhat - y)^2) * (1 + trace(A^T A))"},
    ],
)
def test_gradient_over_rows_matches_finite_differences(options):
    model, derivation = derive_gradient(**options)
    values = bind_random_values(model)

    def compute_cost(parameter, offset):
        shifted_values = values | {parameter: values[parameter] + offset}
        return evaluate_expression(
            model.cost, evaluate_definitions(model.definitions, shifted_values)
        )

    for parameter, gradient in evaluate_gradient(model, derivation, values).items():
        assert np.shape(gradient) == np.shape(values[parameter])
        offset = 1e-6 * np.random.default_rng(1).normal(size=np.shape(gradient))
        expected = (compute_cost(parameter, offset) - compute_cost(parameter, -offset)) / 2
        assert np.sum(gradient * offset) == pytest.approx(expected, rel=1e-5, abs=1e-13)


@pytest.mark.parametrize(
    ("objective", "shapes"),
    [
        (ATTENTION, {"X": "3x2", "W1": "2x2", "W3": "2x4"}),
        (RECURRENT, {"U": "3x2"}),
        ("norm(R - U V^T)^2", {"U": "4x2", "V": "3x2"}),
        ("log(det(S)^2) + trace(inv(S) C)", {"S": "3x3"}),
        ("z = W x; p = exp(z)/sum(exp(z)); -y^T log(p)", {"W": "3x2"}),
    ],
)
def test_every_line_of_a_textbook_objective_holds(objective, shapes):
    model, derivation = derive_gradient(objective=objective, shapes=shapes)
    random = np.random.default_rng(0)
    values = {parameter: random.uniform(-1, 1, parameter.shape) for parameter in model.parameters}
    assert_lines_hold(model, derivation, values)


@pytest.mark.parametrize("seed", list_seeds(25))
def test_random_formula_has_true_lines_and_the_gradient_of_autograd(seed):
    generator = FormulaGenerator(np.random.default_rng(seed))
    cost, compute_cost = generator.generate((), depth=3)
    model = Model(tuple(generator.values), generator.definitions, cost)
    derivation = differentiate_model(model)

    expected = autograd.grad(compute_cost)(
        {parameter.name: value for parameter, value in generator.values.items()}
    )
    for parameter, gradient in evaluate_gradient(model, derivation, generator.values).items():
        assert np.shape(gradient) == parameter.shape
        np.testing.assert_allclose(gradient, expected[parameter.name], rtol=1e-8, atol=1e-10)
    assert_lines_hold(model, derivation, generator.values)
