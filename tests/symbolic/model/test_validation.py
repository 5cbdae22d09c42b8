"""A formula is parsed as intended or rejected; a typo never produces a different model."""

import random

import numpy as np
import pytest

from explainer import InputError, explain
from explainer.problem.problem_file import parse_problem

X = np.array([1.0, 2.0, 3.0])
LINE = {"x": X, "y": [2, 3, 5]}
EXAMS = {"score": [2, 3, 5], "Hours Studied": X, "sleep": [8, 6, 7]}


@pytest.mark.parametrize(
    ("model", "predictions"),
    [
        (r"$\hat{y} = \theta_0 + \theta_1 x$", 2 + 3 * X),
        (r"h_\theta(x) = \frac{1}{1 + e^{-(\theta_0+\theta_1x)}}", 1 / (1 + np.exp(-2 - 3 * X))),
        (r"y = a\sqrt{x} + w_{\text{log}} \cdot \ln\left(x\right)", 2 * X**0.5 + 3 * np.log(X)),
        (r"y_{i} = \frac{\frac12 a}{b + x_{i}}", 1 / (3 + X)),
        ("\theta_0 + \beta \times x", 2 + 3 * X),  # as Python leaves it without the r
        ("y = a*np.exp(b.*x.^2)", 2 * np.exp(3 * X**2)),
        ("y = ae**(bx)", 2 * np.exp(3 * X)),
        ("y(i) = a + b•x(i)", 2 + 3 * X),
        ("h = w1x; y = w2h", 6 * X),
        ("y = a*b*x", 6 * X),
        ("y = a*max*x", 6 * X),
        ("y = a σ x", 6 * X),
        ("y = max x/(K + x)", 2 * X / (3 + X)),
        ("y = a*x + b*sign x", 2 * X + 3),
        ("y = 1/2(x + a) + b/x^2", (X + 2) / 2 + 3 / X**2),
        ("y = Vmax x^2/(Kd^2 + x)", 2 * X**2 / (9 + X)),
        ("Linear regression", 2 + 3 * X),
    ],
)
def test_model_notation_gives_expected_predictions(model, predictions):
    result = explain(LINE, model=model, start="2,3", steps=0)
    assert result.step(0).predictions == pytest.approx(predictions)


@pytest.mark.parametrize("seed", range(25))
def test_model_with_common_names_matches_python_eval(seed):
    generator = random.Random(seed)
    columns = "x t time size age height temp conc sales cost S T"
    u, v, y = generator.sample(columns.split(), 3)
    names = "slope offset gain scale rate weight const Vmax Km eps error min x0 y0 m B Q lag"
    names = generator.sample(names.split(), 4)
    templates = ["{0}*{1}*{u} + {2}*{v} + {3}", "{0}*{u}/({1} + {v}) - {2}*exp(-{3}*{u})"]
    formula = generator.choice([*templates, "{0}*({u} - {1})**2 + {2}**{v}/{3}"]).format(
        *names, u=u, v=v
    )
    data, initial_parameters = (
        {u: X, v: X[::-1], y: X},
        {name: generator.uniform(1, 2) for name in names},
    )
    result = explain(
        data, model=f"{y} = {formula}", start=list(initial_parameters.values()), steps=0, rate=1
    )
    assert list(result.parameters) == names
    assert result.step(0).predictions == pytest.approx(
        eval(formula, data | initial_parameters | {"exp": np.exp})
    )


def test_latex_is_accepted_in_cost_and_answer():
    cost = r"\frac{1}{2m}\sum_{i=1}^m (\hat{y}_i - y_i)^2"
    result = explain(LINE, cost=cost, steps=0)
    assert result.cost == pytest.approx(38 / 6)
    assert result.check(
        r"gradient.theta1 = \frac{1}{m}\sum_{i=1}^{m} (\hat{y}_i - y_i) x_i"
    ).correct


def test_latex_commands_are_restored_from_toml_escapes():
    assert parse_problem(r'model = "\beta + \theta \times x"').model == "β + θ × x"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y = xw + b", "only the parameters xw and b"),
        ("f(t) = w*t + b", "reads no column"),
        ("y = b*X + c*x^2", "Mind capital"),
        ("y = b*x_j + c*x^2", "no column x_j"),
        ("y = ab^x", r"a\*b"),
        ("y = a·bˣ", "power with"),
        ("y = a(1 + r)^12x", "in the exponent"),
        ("y = 1/(1 + e^-k(x - c))", "in the exponent"),
        ("y = a/(x + 1)(x + b)", "denominator"),
        ("y = 1/1 + e^(-w*x)", "denominator"),
        ("y = a*x^1/2", "exponent"),
        ("y = a√2x", "how far"),
        ("y = p(1)*x + p(2)", "w1, w2"),
        ("y = w*x^[2]", "w1, w2"),
        ("y = a + b*x   (3.1)", "equation's number"),
        ("y = a*exp(-b*X) + c*x", "Mind capital"),
        ("y = a*x + b*x2^2", "no column x2"),
        ("y = w^t x + b", "For a transpose"),
        ("y = b*x + alnx", "ln is a function"),
        ("y = a*exp(-ln2*x)", "ln is a function"),
        ("y = sum w*x", "sum is a function"),
        ("y = a sinh x", "no function sinh"),
        ("y = a*max x", "max has two readings"),
        ("y = a + b step x", "step has two readings"),
        ("y = a x squared", "not words"),
        ("log_y = a + b*x", "name in brackets"),
        (r"y = \tilde{w} x", "Of LaTeX"),
    ],
)
def test_model_with_typo_is_rejected(model, message):
    with pytest.raises(InputError, match=message):
        explain(LINE, model=model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "score = w*hours + v*sleep"}, "no column hours.*Hours Studied"),
        ({"model": "score = w*log_sleep + v*sleep"}, "log is a function"),
        ({"model": "score = w*sleep + v*sleep2"}, "Did you mean sleep"),
        ({"model": "score = slepe*sleep"}, "Did you mean sleep"),
        ({"model": "score = a + b*leep"}, "Did you mean sleep"),
        ({"model": "score = a + b*rest"}, "reads no column, only the parameters a, b and rest"),
        ({"model": "score = a*exp(k*time) + c*sleep"}, "no column time.*Hours Studied"),
        ({"model": "score ~ hrs + sleep"}, "with = and its parameters"),
        ({"model": "final_score = w*hours_studied"}, "Did you mean score"),
        ({"cost": "1/M Σ (y - ŷ)^2"}, "write m for the row count"),
        ({"cost": "mse + alpha*theta1^2"}, "--fixed alpha"),
        ({"cost": "1/2*m*sum((yhat - y)^2)"}, "multiplies by the row count"),
        ({"cost": "mean((y - yhat)2)"}, "for a power"),
        ({"features": "sleep sleep^2"}, "commas"),
        ({"start": "1,2"}, "lists 2 values"),
        ({"start": "1,500"}, "decimal point"),
        ({"start": "0,5; 1,5"}, "decimal point"),
        ({"test": "80/20"}, "fraction below 1"),
        ({"features": "sleep,SLEEP"}, "names sleep twice"),
        ({"test": 1.0}, "fraction below 1"),
        ({"rate": 1, "Rate": 2}, "twice"),
    ],
)
def test_option_with_typo_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        explain(EXAMS, **options)


@pytest.mark.parametrize("objective", ["minimize x^2", "x^2 + xsinx"])
def test_objective_with_typo_is_rejected(objective):
    with pytest.raises(InputError):
        explain(objective=objective)


def test_cost_parameter_resembling_column_is_rejected():
    with pytest.raises(InputError, match="no name weight"):
        explain(LINE | {"weights": X}, model="y = w*x", cost="mean(weight*(yhat - y)^2)")


HABITS = {"hours": X, "sleep": [8, 6, 7], "age": [20, 31, 25], "floor_area": X**2, "y": X}


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("v*hours*slp", "sleep"),
        ("v*ag", "age"),
        ("exp(v*fa)", "floor_area"),
        ("v*flrarea*age", "floor_area"),
        ("slp", "sleep"),
    ],
)
def test_abbreviated_column_name_is_rejected(term, column):
    with pytest.raises(InputError, match=f"Did you mean {column}"):
        explain(HABITS, model=f"b + w*hours + {term}")


@pytest.mark.parametrize(
    "term", ["slp*hours^2", "ag*hours^2", "v*ag*hours^2", "v*slp*sleep", "v*s", "slp*exp(v*hours)"]
)
def test_parameter_resembling_abbreviation_is_accepted(term):
    assert explain(HABITS, model=f"b + w*hours + {term}", steps=0).cost > 0


def test_listed_parameter_skips_typo_check():
    result = explain(
        EXAMS, model="score = w*hours*2 + sleep", parameters="w,hours", start=1, steps=0
    )
    assert list(result.step(0).predictions) == [10, 8, 9]


def test_listed_parameter_overrides_case_insensitive_column_match():
    result = explain(EXAMS, model="score = Sleep*sleep", parameters="Sleep", start=1, steps=0)
    assert list(result.step(0).predictions) == [8, 6, 7]


@pytest.mark.parametrize(
    ("model", "cost", "value"),
    [
        ("z = w*x", "sum(m*(yhat - z)^2)/n", (4 + 2 * 9 + 3 * 25) / 3),
        ("z = w*x", "sum(m*(yhat - z)^2)/m", (4 + 2 * 9 + 3 * 25) / 3),
        ("z = w*m", "sum((yhat - y)^2)/m", 38 / 3),
        ("z = w*y", "sum((yhat - y)^2)", 38),
        ("z = w*y", "sum(y*(yhat - z)^2)", 7 * 38),
    ],
)
def test_cost_distinguishes_row_count_and_target_from_columns(model, cost, value):
    data = {"x": X, "m": X, "y": [7, 7, 7], "z": [2, 3, 5]}
    assert explain(data, model=model, cost=cost, steps=0).cost == pytest.approx(value)


def test_parameter_m_in_cost_adds_row_count_note():
    result = explain(LINE, model="y = m*x + b", cost="sse/(2m)", start=1, steps=0)
    assert "The row count is n" in str(result.to_dict()["notes"])


def test_redundant_parameters_add_note():
    assert "only their sum" in str(explain(LINE, model="a + bx + u", steps=0).to_dict()["notes"])


@pytest.mark.parametrize(
    ("feature", "values"),
    [("age²", X**2), ("-age", -X), ("√age", X**0.5), ("log(age)", np.log(X)), ("log-age", -X)],
)
def test_feature_operators_are_preserved_in_column_lookup(feature, values):
    data = {"age": X, "age2": [7, 9, 8], "log_age": -X, "y": X}
    first_step = explain(data, features=feature, start=[0, 1], steps=0).step(0)
    assert first_step.predictions == pytest.approx(values)


def test_hat_accent_creates_distinct_optimizer_variable():
    adam = "m = β1m + (1-β1)g; v = β2v + (1-β2)g²; m̂ = m/(1-β1^t); v̂ = v/(1-β2^t);"
    result = explain(LINE, optimizer=adam + "θ = θ - αm̂/(√v̂+ε)", rate="10^-1", steps=5)
    assert result.cost == pytest.approx(explain(LINE, optimizer="adam", rate=0.1, steps=5).cost)


def nest_sines(inner):
    return "sin(" * 29 + inner + ")" * 29


@pytest.mark.parametrize(
    "options",
    [
        {"model": f"g(z) = {nest_sines('z')}; y = {nest_sines('w*x').replace('sin', 'g')}"},
        {"model": "y = x" + "*w" * 31},
        {"cost": f"u = {'|1 - 2*' * 20}yhat{'/3|' * 20}; mean({'|1 - 2*' * 20}u{'/3|' * 20} - y)"},
        {"cost": "u = yhat - y;" + f"u = u{'+u' * 99};" * 3 + "mean(u)"},
    ],
    ids=["functions", "factors", "deep parts", "many parts"],
)
def test_formula_with_excessive_expansion_is_rejected(options):
    with pytest.raises(InputError, match="definitions of their own"):
        explain(LINE, **options)
