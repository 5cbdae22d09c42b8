"""Textbook notation in models, costs and answers."""

import numpy as np
import pytest
import sympy

from explainer import InputError, derive, explain

LINE = {"x": [1, 2, 3], "y": [2, 3, 5]}
CARS = {"age": [1, 2, 3, 4], "price": [19, 18, 15, 14]}


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("linear", "1/(2m) Σ (ŷ - y)²"),
        ("y_i = b + w*x_i", "1/(2m) sum (y_pred - y_true)^2"),
        ("y^(i) = θ0 + θ1 x^(i)", "half-mse"),
        ("linear", "half-mse + 0*theta1^2"),
        ("linear", "mse - half-mse"),
        ("linear", "Σ(yhat - y)^2/(2m)"),
        ("linear", "1/2m Σ_{i=1}^m (h(x) - y)²"),
        ("h_θ(x) = θ0 + θ1x", "J(θ) = 1/(2m) ∑ (h_θ(x⁽ⁱ⁾) - y⁽ⁱ⁾)²"),
        ("f_{w,b}(x) = b + wx", "1/(2m) sum_i (f_{w,b}(x^(i)) - y^(i))^2"),
    ],
)
def test_cost_notations_equal_half_mse(model, cost):
    first_step = explain(LINE, model=model, cost=cost, rate=0.1, steps=1).step(0)
    assert (first_step.cost, *first_step.gradient) == pytest.approx((38 / 6, -10 / 3, -23 / 3))


@pytest.mark.parametrize("row_index", ["ᵢ", "⁽ⁱ⁾", "^(i)", "^{(i)}", "[i]", "_i"])
@pytest.mark.parametrize("name", ["h", "h_θ", "h_{θ}", "hθ", "h_theta", "f_{w, b}", "f_w,b", "g"])
def test_model_cost_and_answer_accept_same_notation(row_index, name):
    error = f"({name}(age{row_index}) - price{row_index})"
    model, cost = f"{name}(x) = b + w*age{row_index}", f"sum {error}^2"
    result = explain(CARS, model=model, cost=cost, start="w=1", steps=0)
    assert result.cost == 18**2 + 16**2 + 12**2 + 10**2
    assert result.check(f"dJ/dw = 2 Σ {error} age{row_index}", f"cost = {cost}")


def test_superscript_i_is_exponent_when_i_is_column():
    data = {"i": [1, 2], "y": [0, 0]}
    result = explain(data, model="y = r^(i)", cost="sum(yhat^(i))", start="r=3", steps=0)
    assert result.cost == 3 + 9**2


@pytest.mark.parametrize("noise", ["ε", "epsilon", "ϵ", "ε_i", "εᵢ"])
def test_noise_symbol_becomes_parameter_with_note(noise):
    output = explain(LINE, model=f"y = β0 + β1 x + {noise}", steps=0).to_dict()
    assert len(output["parameters"]) == 3
    assert any("noise" in note for note in output["notes"])


def test_hypothesis_notation_is_prediction_without_data():
    derivation = derive("h(x) = theta0 + theta1 x", cost="1/(2m) Σ (h(x) - y)²")
    assert sympy.simplify(derivation.cost - derive(model="linear").cost) == 0


@pytest.mark.parametrize(
    ("implicit_product", "explicit_product"),
    [("2xy", "2*x*y"), ("w1^2 + w1w2", "w1^2 + w1*w2"), ("ae^(2x)", "a*exp(2*x)")],
)
def test_juxtaposed_letters_are_multiplied(implicit_product, explicit_product):
    assert (
        derive(objective=implicit_product).gradient == derive(objective=explicit_product).gradient
    )


def test_squared_sum_in_cost_adds_note():
    result = explain(LINE, cost="sum(yhat - y)^2", steps=0)
    assert result.cost == 100
    assert "whole sum" in result.to_dict()["notes"][0]


def test_documented_perceptron_matches_perceptron_rule():
    inputs, labels = np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]]), [-1, -1, -1, 1]
    w = np.array([0.23, 0.1, 0.3])
    initial_parameters = {f"theta{j}": value for j, value in enumerate(w)}
    for x, y in [*zip(inputs, labels, strict=True)] * 10:
        w = w + y * x * (y * (w @ x) <= 0)
    options = {
        "cost": "sum(max(0, -y*yhat))",
        "batch": 1,
        "rate": 1,
        "epochs": 10,
        "start": initial_parameters,
    }
    assert explain(inputs[:, 1:], labels, **options).final.theta == pytest.approx(w)


def test_log2_and_log10_use_their_bases():
    result = explain(objective="log10(x) + log2(x)", start={"x": 8}, steps=0)
    assert result.cost == pytest.approx(np.log10(8) + 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "logit(price) = a + b*age"}, "has no finite value"),
        ({"model": "price = w*X + b"}, "no column X"),
        ({"cost": "mean(error^2)"}, "does not use the model"),
        ({"cost": "mean((w*x + b - y)^2)"}, "--model"),
        ({"start": "w=1"}, "--notation wb"),
        ({"model": "p = b + w*age; J = (p - y)^2"}, "cannot read the actual value"),
        ({"model": "Y = b + w*age", "cost": "mean((Y - yhat)^2)"}, "no name Y"),
    ],
)
def test_misleading_model_or_cost_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        explain(CARS, **options)


@pytest.mark.parametrize(
    ("model", "predictions"),
    [
        ("y = a ln x + b", 2 * np.log([1, 2, 3]) + 2),
        ("y = a log10 x", 2 * np.log10([1, 2, 3])),
        ("y = b + (sin wx)", 2 + np.sin([2, 4, 6])),
        ("y = sigma x + mean", [4, 6, 8]),
    ],
)
def test_function_at_term_end_needs_no_brackets(model, predictions):
    first_step = explain(LINE, model=model, start=2, steps=0).step(0)
    assert first_step.predictions == pytest.approx(predictions)


def test_cost_and_answer_accept_log_without_brackets():
    cost = "-1/m Σ [y log ŷ + (1 - y) ln(1 - ŷ)]"
    result = explain({"x": [1, 2], "y": [0, 1]}, model="logistic", cost=cost, steps=0)
    assert list(result.parameters) == ["theta0", "theta1"]
    assert result.check("J = ln 2", f"cost = {cost}").correct


def test_column_name_shadows_function_name():
    result = explain({"exp": [1, 2], "y": [0, 1]}, model="y = exp w", start=3, steps=0)
    assert list(result.step(0).predictions) == [3, 6]


@pytest.mark.parametrize("weight", ["w_age", "beta_age", "θ_age", "w1_age", "w_x"])
def test_weight_subscript_may_be_column_name(weight):
    result = explain(CARS, model=f"price = b + {weight}*age")
    assert list(result.parameters.values()) == pytest.approx([21, -1.8], rel=1e-4)
    assert result.check(f"dJ/db = mean(b + {weight}*age - price)").correct


@pytest.mark.parametrize(
    "model",
    ["y = a_0 + a_1x", "y_i = a_0 + a_{1}x_i", "yi = b + w*xi", "y = β̂₀ + β̂₁x", "y = b̂ + wxi"],
)
def test_linear_model_notations_give_same_fit(model):
    result = explain(LINE, model=model, cost="mean((yhat - yi)^2)")
    assert list(result.parameters.values()) == pytest.approx([1 / 3, 1.5], rel=1e-4)


def test_interaction_term_accepts_implicit_multiplication():
    xor = {"x1": [0, 0, 1, 1], "x2": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    result = explain(xor, model="y = w1 x1i + w2 x_2i + w3x1x2")
    assert result.parameters == pytest.approx({"w1": 1, "w2": 1, "w3": -2}, rel=1e-3)


def test_target_with_hat_resolves_to_prediction():
    assert explain(CARS, cost="sum(price - price_hat)", steps=0).cost == 66


def test_model_without_inputs_adds_note():
    assert "reads no column" in explain(LINE, model="y = c", steps=0).to_dict()["notes"][0]


@pytest.mark.parametrize("letter", ["w", "θ", "theta"])
def test_bracketed_index_is_subscript(letter):
    result = explain(LINE, model=f"y = {letter}[0] + {letter}[1]*x[i]")
    assert list(result.parameters.values()) == pytest.approx([1 / 3, 1.5], rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "y = a lnx + b*x"}, "ln is a function"),
        ({"model": "y = a ln x^2"}, "ln is a function"),
        ({"model": "y = a sin 2x"}, "sin is a function"),
        ({"cost": "mean(abs yhat * y)"}, "abs is a function"),
        ({"model": "y = θᵀx"}, "single column"),
        ({"model": "z = wx + b; y = g(z)"}, "no function g"),
        ({"model": "y = a e^-0.1x"}, "in the exponent"),
        ({"model": "y = a e^-λx"}, "in the exponent"),
        ({"cost": "mean((t - yhat)^2)"}, "no name t"),
        ({"cost": "mse + 0.1 Σ θ^2"}, "not over the parameters"),
        ({"model": "Y = a + bX"}, "Mind capital"),
        ({"model": "y = θ0 x0 + θ1 x1"}, "x1, x2"),
    ],
)
def test_unsupported_notation_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        explain(LINE, **options)


@pytest.mark.parametrize(("model", "has_note"), [("y = a + bx + e", True), ("y = a e^(bx)", False)])
def test_standalone_e_adds_constant_note(model, has_note):
    assert ("2.71828" in str(explain(LINE, model=model, steps=0).to_dict()["notes"])) == has_note


def test_coefficient_of_exponential_is_printed_with_dot():
    assert "1.5·e" in str(explain(LINE, model="y = a*exp(b*x)", start=1.5, steps=0).step(0))
