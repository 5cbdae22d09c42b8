"""Array notation and shape inference, from the options of a problem to its Model."""

import numpy as np
import pytest
import sympy

from explainer import derive, explain
from explainer.data.loader import load_table
from explainer.errors import FormulaError, InputError
from explainer.problem.options import format_option_value, make_problem, parse_option
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.parameter_lookup import resolve_parameter_values
from explainer.symbolic.model.shape_inference import resolve_for_display
from explainer.symbolic.model.symbol_table import parse_in_model
from explainer.symbolic.parsing.parser import FormulaParser, parse_single_formula
from explainer.symbolic.shapes import ShapeError
from explainer.symbolic.str_printer import to_source

X = np.array([[1.0, 2], [2, 1], [3, 5], [4, 1]])
Y = np.array([0.5, 1.5, 2.2, 7])
LABELS = ["cedar", "Birch", "ash", "cedar"]
ONE_HOT = np.eye(3)[[2, 1, 0, 2]]
W, B = np.array([[0.2, -0.1], [0.4, 0.3], [-0.5, 0.1]]), np.array([0.1, 0.0, -0.2])
TEXTBOOK_CROSS_ENTROPY = r"-\frac{1}{m}\sum_{i=1}^m \sum_{k=1}^K y_k^{(i)} \log \hat y_k^{(i)}"
NETWORK = "h = relu(W1 x + b1); y = softmax(W2 h + b2)"


def format_table(targets):
    return "age,dose,y\n" + "\n".join(f"{a},{b},{y}" for (a, b), y in zip(X, targets, strict=True))


NUMBERS, CLASSES, BINARY = map(format_table, (Y, LABELS, [0, 1, 1, 0]))


def make_model(**options):
    problem = make_problem(options)
    table = load_table(problem)
    return build_model(problem, None if table is None else table.columns)


def get_parameter_shapes(model):
    return {parameter.name: parameter.shape for parameter in model.parameters}


def evaluate_in_model(model, formula, targets, **parameters):
    values = {parameter: parameters[parameter.name] for parameter in model.parameters}
    values |= dict(zip(model.inputs, X.T, strict=True)) | dict.fromkeys(model.targets, targets)
    values |= model.fixed | {model.row_count_symbol: 4.0}
    return evaluate_expression(formula, evaluate_definitions(model.definitions, values))


@pytest.mark.parametrize(
    "product",
    [
        *("w^T x", "w^{T}x", "w^Tx", "w**T*x", "(w)^T x", "wᵀx", "w^⊤x", "x^T w", "w·x"),
        *(r"w^\top x", r"\mathbf{w}^{\intercal}\mathbf{x}", r"w^{\mathrm{T}}x", "dot(w, x)"),
        *("w.T @ x", "w'*x", "w.'*x", "w′x", "sum(w ⊙ x)", "X*w", "X w", "Xw", "X @ w"),
    ],
)
def test_build_model_reads_dot_product(product):
    model = make_model(table=NUMBERS, model=f"y = {product} + b", cost="sse")
    assert get_parameter_shapes(model) == {"w": (2,), "b": ()}
    cost = evaluate_in_model(model, model.cost, Y, w=W[0], b=0.3)
    assert cost == pytest.approx(np.sum((X @ W[0] + 0.3 - Y) ** 2))


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        ("||Xw - y||^2 + lam w^T w", {"X": ("m", "n"), "w": ("n",), "y": ("m",), "lam": ()}),
        ("y'*y - 2*y'*X*w", {"y": ("m",), "X": ("m", "n"), "w": ("n",)}),
        ("x^TAx + c", {"x": ("n",), "A": ("n", "n"), "c": ()}),
        ("C*norm(w)^2", {"C": (), "w": ("n",)}),
        ("norm(R - UV^T)^2", {"R": ("m", "n"), "U": ("m", "k"), "V": ("n", "k")}),
        (
            r"\log\det(S) + (x - \mu)^T S^{-1} (x - \mu)",
            {"S": ("n", "n"), "x": ("n",), "mu": ("n",)},
        ),
        ("mean((X w + b - y)^2)", {"X": ("m", "n"), "w": ("n",), "b": (), "y": ("m",)}),
        ("Q = X Wq; norm(Q)", {"X": ("m", "n"), "Wq": ("n", "k")}),
        ("X*w + ||a||", {"X": (), "w": (), "a": ()}),
    ],
)
def test_build_model_infers_symbolic_shapes(objective, expected):
    assert get_parameter_shapes(make_model(objective=objective)) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"model": "softmax"}, {"W": ("K", "n"), "b": ("K",)}),
        ({"table": CLASSES}, {"W": (3, 2), "b": (3,)}),
        ({"table": CLASSES, "model": "y = X W + b"}, {"W": (2, 3), "b": (3,)}),
        ({"table": NUMBERS, "model": "y = X w + b", "start": "w=0"}, {"w": (2,), "b": ()}),
        ({"table": NUMBERS, "model": "y = a w^T x + c*age"}, {"a": (), "w": (2,), "c": ()}),
        (
            {"table": CLASSES, "model": NETWORK, "shapes": "h=4"},
            {"W1": (4, 2), "b1": (4,), "W2": (3, 4), "b2": (3,)},
        ),
        (
            {
                "table": BINARY,
                "model": "H = tanh(X W1); y = sigmoid(H W2 + b)",
                "shapes": "H=m x 5",
            },
            {"W1": (2, 5), "W2": (5,), "b": ()},
        ),
        (
            {"table": NUMBERS, "model": "y = W2 tanh(W1x)", "shapes": "W1=3x2"},
            {"W2": (3,), "W1": (3, 2)},
        ),
    ],
)
def test_build_model_infers_shapes_from_data_and_options(options, expected):
    assert get_parameter_shapes(make_model(**options)) == expected


@pytest.mark.parametrize(
    ("formula", "is_transposed"),
    [
        ("softmax", False),
        ("y = softmax(X W + b)", True),
        ("z = W x + b; y = exp(z)/sum(exp(z))", False),
        ("z = Wx + b; E = exp(z); S = sum(E); y = E/S", False),
        ("Z = X W + b; y = exp(Z)/sum(exp(Z))", True),
    ],
)
@pytest.mark.parametrize(
    ("cost", "compute_cost"),
    [
        (None, lambda p: -np.sum(ONE_HOT * np.log(p)) / 4),
        ("mean(-sum(y*log(yhat)))", lambda p: -np.sum(ONE_HOT * np.log(p)) / 4),
        (TEXTBOOK_CROSS_ENTROPY, lambda p: -np.sum(ONE_HOT * np.log(p)) / 4),
        ("2*cross-entropy", lambda p: -np.sum(ONE_HOT * np.log(p)) / 2),
        ("mse", lambda p: np.sum((p - ONE_HOT) ** 2) / 4),
        ("mean(norm(yhat - y)^2)", lambda p: np.sum((p - ONE_HOT) ** 2) / 4),
        ("norm(yhat - y)^2", lambda p: np.sum((p - ONE_HOT) ** 2)),
        ("sae + sum(W^2)", lambda p: np.sum(abs(p - ONE_HOT)) + np.sum(W**2)),
    ],
)
def test_softmax_cost_with_l2_matches_numpy(formula, is_transposed, cost, compute_cost):
    model = make_model(table=CLASSES, model=formula, cost=cost, l2=2)
    exponentials = np.exp(X @ W.T + B)
    expected = compute_cost(exponentials / exponentials.sum(1, keepdims=True)) + np.sum(W**2) / 4
    actual = evaluate_in_model(model, model.cost, ONE_HOT, W=W.T if is_transposed else W, b=B)
    assert model.classes == ("ash", "Birch", "cedar")
    assert to_source(model.definitions[model.predictions[0]]).lower() == "softmax(z)"
    assert actual == pytest.approx(expected)


def test_numeric_classes_are_sorted_by_value():
    assert make_model(table=format_table([10, 2, -1, 2]), model="softmax").classes == (
        "-1",
        "2",
        "10",
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("p = sigmoid(w*x); q = 1 - p", "cross-entropy"),
        ("p = sigmoid(w*x); q = sigmoid(v*x)", "log-loss"),
        ("p = sigmoid(w*x)", "log-loss"),
    ],
)
def test_cross_entropy_needs_predictions_that_sum_to_one(formula, expected):
    model = make_model(table="x,p,q\n1,1,0\n2,0,1\n5,0,1", model=formula, cost="cross-entropy")
    assert model.cost_preset == expected


def test_softmax_prefers_categories_to_a_fractional_y():
    model = make_model(table="x,y,label\n1,0.5,a\n2,1,b\n4,3,c\n3,4,a", model="softmax")
    assert list(model.targets.values()) == ["label"]


def test_output_of_size_one_is_a_scalar():
    model = make_model(table=NUMBERS, model="y = W x + b", start="W=[[1,2]],b=[3]", cost="sse")
    cost = evaluate_in_model(model, model.cost, Y, W=np.array([[1.0, 2]]), b=np.array([3.0]))
    assert (model.classes, model.predictions[0].shape) == ((), ())
    assert cost == pytest.approx(np.sum((X @ [1, 2] + 3 - Y) ** 2))


@pytest.mark.parametrize("cost", ["norm(X theta - y)^2", "(Xθ - y)^T (Xθ - y)"])
def test_linear_preset_takes_cost_in_matrix_form(cost):
    model = make_model(table=NUMBERS, cost=cost)
    actual = evaluate_in_model(model, model.cost, Y, theta0=3.0, theta1=1.0, theta2=2.0)
    assert actual == pytest.approx(np.sum((X @ [1, 2] + 3 - Y) ** 2))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"objective": "norm(W^T W - I)^2"}, np.sum((W.T @ W - np.eye(2)) ** 2)),
        ({"objective": "trace(W^T W + I) + trace(W W^T + 2 I)"}, 2 * np.sum(W**2) + 2 + 6),
        ({"objective": "norm(W)^2 + trace(I_4)"}, np.sum(W**2) + 4),
        (
            {"table": CLASSES, "model": "softmax(W x)", "cost": "0*mse + norm(W^T W - I)^2"},
            np.sum((W.T @ W - np.eye(2)) ** 2),
        ),
    ],
)
def test_identity_matrix_takes_size_from_use(options, expected):
    model = make_model(start={"W": W}, **options)
    assert get_parameter_shapes(model) == {"W": (3, 2)}
    if model.targets:
        actual = evaluate_in_model(model, model.cost, ONE_HOT, W=W)
    else:
        actual = evaluate_expression(model.cost, {model.parameters[0]: W})
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(("scores", "expected"), [("w^T x + b", (2, 3)), ("X w + b", (2, 3))])
def test_softmax_weights_have_axis_over_classes(scores, expected):
    model = make_model(table=CLASSES, model=f"softmax({scores})")
    assert get_parameter_shapes(model) == {"w": expected, "b": (3,)}


@pytest.mark.parametrize("formula", ["softmax", "softmax(W x + b)", "z = X W + b; softmax(z)"])
def test_scalar_start_fills_softmax_bias(formula):
    model = make_model(table=CLASSES, model=formula, start="b=0")
    assert get_parameter_shapes(model)["b"] == (3,)


def test_derive_converts_identity_matrix_of_symbolic_size():
    gradient = derive(objective="norm(W^T W - I)^2").gradient["W"]
    assert gradient.has(sympy.Identity(sympy.Symbol("n")))


def test_step_prints_identity_matrix_in_numbers():
    options = {"fixed": "A=[[2,3],[4,5]]", "start": "x=[1,2]", "rate": 0.01, "steps": 1}
    text = str(explain(objective="x^T (A + 2 I) x", **options).step(0))
    assert "⎡1  0⎤" in text
    assert "diag" not in text


def test_shape_mismatch_names_and_marks_both_operands():
    with pytest.raises(FormulaError, match=r"W2 \(4×3\) .* h \(4×1\)") as error:
        make_model(table=CLASSES, model=NETWORK, shapes="h=4,W2=4x3")
    assert NETWORK[error.value.start : error.value.end] == "W2 h"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "norm(a + b)", "shapes": "a=2,b=3"}, r"a \(2×1\) and b \(3×1\)"),
        ({"objective": "det(A)", "shapes": "A=2x3"}, "square matrix"),
        ({"objective": "A x", "shapes": "A=2x3,x=3"}, "one number"),
        ({"objective": "w^T w + w[1]"}, "not one entry"),
        ({"table": CLASSES, "cost": "mse + sum(W_ij^2)"}, "not one entry"),
        ({"objective": "x^T x + trace(I)"}, "size of the identity matrix"),
        ({"objective": "x^T A x / x^T x"}, "denominator"),
        ({"objective": "x'*A*x/x'*x"}, "denominator"),
        ({"table": CLASSES, "model": "softmax(x^T W + b)"}, "in place of x"),
        ({"table": NUMBERS, "cost": "norm(X w - y)^2"}, "write the model too"),
        (
            {"table": NUMBERS, "model": "V tanh(W x)", "cost": "mean(norm(yhat - x)^2)"},
            "autoencoder",
        ),
        (
            {"table": NUMBERS, "model": "h = relu(W x); y = w h + c", "shapes": "h=4"},
            "one number for each row",
        ),
        ({"table": CLASSES, "model": "W x + b", "cost": "cross-entropy"}, "End it with softmax"),
        ({"table": CLASSES, "model": "linear"}, "--model softmax"),
        ({"objective": "x^T x", "shapes": "q=2"}, "shapes names q"),
        ({"objective": "x^T x", "shapes": "x=2", "start": "x=[1,2,3]"}, "shapes gives x"),
        ({"objective": "x^T A x", "shapes": "x=99999999999"}, "limit for an array"),
        ({"objective": "norm(A + B)", "shapes": "A=1000x1000"}, "together"),
        ({"objective": "x^T x", "start": "x=[[1,2],[3]]"}, "same length"),
        ({"objective": "x^T x", "start": {"x": np.ones((2, 2, 2))}}, "two axes"),
        ({"objective": "x^T x", "shapes": "x=0"}, "whole number from 1"),
        ({"table": NUMBERS, "model": "y = W X + b"}, "mixes the rows"),
        ({"table": NUMBERS, "model": "y = X w + c*age"}, "age stands for one row"),
        ({"table": BINARY, "model": "y = w*x + b", "start": "w=[1,2]"}, "dot product"),
        ({"table": CLASSES, "model": "softmax", "shapes": "z=2"}, "3 classes"),
        ({"table": CLASSES, "model": "logistic"}, "--model softmax"),
        ({"table": NUMBERS, "cost": "mse + theta^T theta"}, "--l2"),
    ],
)
def test_invalid_array_problem_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        make_model(**options)


def test_layout_with_symbolic_size_names_shapes():
    with pytest.raises(InputError, match="--shapes W1=4x2"):
        _ = make_model(table=CLASSES, model=NETWORK).layout


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("start", "w=[1, 2], b=0", {"w": (1, 2), "b": 0}),
        ("start", {"W": np.array([[1], [2]])}, {"W": ((1,), (2,))}),
        ("fixed", "A=[1 2; 3 4]", {"A": ((1, 2), (3, 4))}),
        (
            "shapes",
            {"h": 4, "W": (4, 2), "X": "m × n", "b": "scalar"},
            {"h": 4, "W": "4x2", "X": "mxn", "b": "scalar"},
        ),
    ],
)
def test_array_option_round_trips_through_text(key, value, expected):
    assert parse_option(key, value) == expected
    assert parse_option(key, format_option_value(expected)) == expected


@pytest.mark.parametrize(
    ("start", "expected"), [("1, 2, 3", [1, 2, 3]), ("2", [2, 2, 2]), ("w=[1,2],b=3", [1, 2, 3])]
)
def test_resolve_parameter_values_fills_arrays(start, expected):
    model = make_model(table=NUMBERS, model="y = X w + b")
    values = resolve_parameter_values(model, parse_option("start", start), "start")
    assert model.layout.flatten(values).tolist() == expected


def test_parse_in_model_sums_gradient_over_rows_only():
    model = make_model(table=CLASSES)
    formula = parse_in_model(model, "mean(y x^T)", expected_shape=(3, 2))
    assert evaluate_in_model(model, formula, ONE_HOT, W=W, b=B) == pytest.approx(ONE_HOT.T @ X / 4)


def test_parse_in_model_reads_matrix_form_of_linear_preset():
    model, design = make_model(table=NUMBERS), np.c_[np.ones(4), X]
    formula = parse_in_model(model, "X^T (Xθ - y)/m", expected_shape=(3,))
    actual = evaluate_in_model(model, formula, Y, theta0=3.0, theta1=1.0, theta2=2.0)
    assert actual == pytest.approx(design.T @ (design @ [3, 1, 2] - Y) / 4)


def test_parse_in_model_keeps_mismatch_unless_strict():
    model, answer = make_model(table=NUMBERS, model="y = X w"), "X (X w - y)"
    with pytest.raises(FormulaError, match="cannot be multiplied"):
        parse_in_model(model, answer)
    with pytest.raises(ShapeError):
        get_shape(parse_in_model(model, answer, is_strict=False))


def test_resolve_for_display_guesses_shapes_from_names():
    formula = parse_single_formula(FormulaParser("2 Xᵀ (X w - y)", allows_arrays=True))
    assert to_source(resolve_for_display(formula)) == "2*Xᵀ @ (X @ w - y)"
