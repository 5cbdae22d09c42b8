"""Name resolution and validation in `build_model`."""

import pytest

from explainer import InputError
from explainer.problem.schema import Problem
from explainer.symbolic.model.columns import PlaceholderColumn
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.str_printer import to_source


def make_model(columns, **options):
    placeholders = [
        column
        if isinstance(column, PlaceholderColumn)
        else PlaceholderColumn(column, values=(1, 2))
        for column in columns or ()
    ]
    return build_model(Problem(**options), placeholders or None)


def summarize_model(model):
    parameters = " ".join(parameter.name for parameter in model.parameters)
    inputs = " ".join(feature.label for feature in model.inputs.values())
    return parameters, inputs, " ".join(model.targets.values())


@pytest.mark.parametrize(
    ("columns", "text", "expected"),
    [
        (["size", "price"], "h(x) = θ₀ + θ₁x", ("theta0 theta1", "size", "price")),
        (["size", "price"], "wx + b", ("w b", "size", "price")),
        (["price", "size"], "yhat = w*SIZE + b", ("w b", "size", "price")),
        (["a", "c", "t"], "y = w1x1 + w_2*x2", ("w1 w2", "a c", "t")),
        (["B", "y"], "y = b*B", ("b", "B", "y")),
        (["e", "y"], "y = w*e", ("w", "e", "y")),
        (["Size (m²)", "Price"], "price = b + w*Size (m²)", ("b w", "Size (m²)", "Price")),
        (["Size (m²)", "Price"], "price = b + w*size", ("b w", "Size (m²)", "Price")),
        (["hours in", "exam score"], "Exam Score = w hours_in", ("w", "hours in", "exam score")),
        (["x", "y"], "y = sigmoid(z)\nz = w*x\n  + b", ("w b", "x", "y")),
        (["x", "y"], "g(z) = 1/(1 + e^-z); h(x) = g(a + b x)", ("a b", "x", "y")),
        (["max", "y"], "y = max(w*max, 0)", ("w", "max", "y")),
        (["y", "x"], "Linear", ("theta0 theta1", "x", "y")),
        (["size", "price"], "h_θ(x) = a + b log10(x)", ("a b", "size", "price")),
        (["T", "y"], "y = a^T", ("a", "T", "y")),
        (["x", "y"], "y = w*x + eps", ("w eps", "x", "y")),
        (["x", "y"], "y = w*x + error", ("w error", "x", "y")),
        (["x", "y"], "y = a*x^4 + b*x^3 + c*x^2 + d*x + e", ("a b c d e", "x", "y")),
        (["x", "y"], "y = a*e^(b*x) + c*e^(d*x)", ("a b c d", "x", "y")),
        (["x", "y"], "y = (gain*scale) x + mass*gravity", ("gain scale mass gravity", "x", "y")),
        (["x", "y"], "y = min + (max - min)/(1 + x/x50)", ("min max x50", "x", "y")),
        (["x", "y"], "y = a(x - x1)(x - x2) + hbar", ("a x1 x2 hbar", "x", "y")),
        (["x", "y"], "y = wx*x + xi + Re^0.8 + P*x^(T)", ("wx xi Re P T", "x", "y")),
        (None, "y = L/(1 + exp(-k(x - x0)))", ("L k x0", "x", "y")),
        (None, "y = A exp(-kt)", ("A k", "t", "y")),
        (None, "ŷ = w*x", ("w", "x", "y")),
        (None, "y = w*x - t", ("w t", "x", "y")),
        (["x", "y"], "a^[1] = tanh(w^[1] x); y = w^{[2]} a^[1]", ("w1 w2", "x", "y")),
        (["x", "y"], "y = a + b", ("a b", "", "y")),
        (["x", "y"], "y' = b + w1x", ("b w1", "x", "y")),
        (["x", "y"], "y ~ a*x^b", ("a b", "x", "y")),
        (["x", "y"], "P(y=1|x) = σ(z), where z = wx + b", ("w b", "x", "y")),
        (["x1", "x2", "y"], "y = x1p1 + x2p2 + p3(x1 - x0)", ("p1 p2 p3 x0", "x1 x2", "y")),
        (["t", "v"], "v = v_i + a*t", ("v_i a", "t", "v")),
        (["t", "pos"], "pos = x_i + v*t", ("x_i v", "t", "pos")),
        (["time", "temp"], "temp = temp0 + time/time_c", ("temp0 time_c", "time", "temp")),
        (["height", "sales"], "weight*height + scale", ("weight scale", "height", "sales")),
        (["age", "cost"], "cost = const + range*age", ("const range", "age", "cost")),
        (
            ["age", "weight", "y"],
            "a_age*age + w_weight*weight",
            ("a_age w_weight", "age weight", "y"),
        ),
        (["x", "y"], "y = x*wx - k*x0", ("wx k x0", "x", "y")),
        (["S", "v"], "v = Vmax[S]/(Km + [S])", ("Vmax Km", "S", "v")),
        (["B", "y"], "y = w*B + b*c", ("w b c", "B", "y")),
        (["x", "z"], "z = a*x + y", ("a y", "x", "z")),
        (None, "y = extra*x + axis", ("extra axis", "x", "y")),
        (None, "y = w*x1 + v*x2 + b", ("w v b", "x1 x2", "y")),
    ],
)
def test_build_model_resolves_parameters_inputs_and_targets(columns, text, expected):
    assert summarize_model(make_model(columns, model=text)) == expected


def test_index_column_is_feature_only_without_alternatives():
    index = PlaceholderColumn("id", is_index=True)
    assert summarize_model(make_model([index, "x", "t"]))[1] == "x"
    assert summarize_model(make_model([index, "t"]))[1] == "id"


def test_categorical_feature_becomes_indicators_without_first_level():
    town = PlaceholderColumn("town", "category", ("Ashby", "Brent", "Corby"))
    model = make_model([town, "price"], features=("town",))
    assert summarize_model(model)[1] == "town = Brent town = Corby"


def test_category_is_rejected_as_parameter_or_target():
    columns = [PlaceholderColumn("town", "category", ("Ashby", "Brent", "Corby")), "price"]
    with pytest.raises(InputError, match="one of the values in town"):
        make_model(columns, model="price = a + b*corby")
    with pytest.raises(InputError, match="3 categories"):
        make_model(columns, model="logistic", target="town")


def test_custom_cost_pairs_definitions_with_target_columns():
    cost = "sum((t1 - o1)^2 + (o2 - t2)^2)"
    model = make_model(["i", "t1", "t2"], model="o1 = a*i; o2 = b*i", cost=cost)
    assert summarize_model(model) == ("a b", "i", "t1 t2")


def test_feature_formula_does_not_match_similarly_named_column():
    model = make_model(["size", "size2", "y"], features=("size^2",))
    assert [to_source(feature.formula) for feature in model.inputs.values()] == ["size^2"]


def test_preset_cost_avoids_column_name_collisions():
    model = make_model(["y", "m", "t"], model="t = a*y + b*m")
    assert to_source(model.cost) == "(1/(2*n))*sum((that - t)^2)"


def test_l2_penalty_excludes_biases():
    model = make_model(["x", "y"], model="h = tanh(w*x + b); y = v*h + c", l2=1.0)
    assert to_source(model.penalty) == "(lambda/(2*m))*(w^2 + v^2)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "price = a + b*sizee"}, "Did you mean size"),
        ({"model": "pricee = a + b*size"}, "Did you mean price"),
        ({"model": "lineer"}, "Did you mean linear"),
        ({"model": "price = a*price"}, "in terms of itself"),
        ({"model": "z = a*size; price = b*size"}, "never used"),
        ({"model": "price = 2*size"}, "no parameter"),
        ({"model": "price = w*sigmod(size)"}, "Did you mean sigmoid"),
        ({"model": "price = w*x2"}, "no column x2"),
        ({"model": "log(size) = a + b*size"}, "do not use it on the right"),
        ({"model": "price = w^T size"}, "single column"),
        ({"cost": "mean((yhat - y)^2) + λ*theta1^2"}, "--fixed λ"),
        ({"cost": "msee"}, "no cost msee"),
        ({"cost": "(yhat - y)^2"}, "inside sum"),
        ({"features": ("price",), "target": "price"}, "cannot also read"),
        ({"fixed": {"q": 1.0}}, "not a parameter"),
    ],
)
def test_build_model_error_names_cause(options, message):
    with pytest.raises(InputError, match=message):
        make_model(["size", "price"], **options)


def test_notes_list_unused_columns_with_reasons():
    columns = [
        PlaceholderColumn("id", is_index=True),
        "x",
        "y",
        PlaceholderColumn("price", "empty"),
    ]
    assert "Not used: id (row labels), price (empty)." in " ".join(make_model(columns).notes)
