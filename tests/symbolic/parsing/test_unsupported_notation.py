"""Notation is parsed or rejected: it is never dropped, and never becomes a parameter."""

import numpy as np
import pytest

from explainer import InputError, derive, explain

X, Y = np.array([1.0, 2, 3]), np.array([2.0, 3, 5])
DATA = {"x": X, "y": Y}
SQUARED_ERROR = r"(y_i - \hat y_i)^2"


@pytest.mark.parametrize(
    "product", ["w^t*x", "θTx", "thetaTx", "wTx", "wT x", "wT*x", "w T x", "t(w)*x", "w %*% x"]
)
@pytest.mark.parametrize("has_data", [True, False])
def test_misspelled_transpose_in_model_is_rejected(product, has_data):
    model = f"y = {product} + b"
    with pytest.raises(InputError, match=r"transpose.* \w?\^T"):
        explain(DATA, model=model) if has_data else derive(model)


@pytest.mark.parametrize("objective", ["(a - b)^t(a - b)", "xTAx", "(x - a)T(x - a)"])
def test_misspelled_transpose_in_objective_is_rejected(objective):
    with pytest.raises(InputError, match="For a transpose"):
        derive(objective=objective)


@pytest.mark.parametrize(
    ("term", "message"),
    [("(y - yhat)^2 + X", "no column X"), ("(yhat - y)^{T}x", "has no transpose")],
)
def test_array_syntax_on_one_row_of_scalars_is_rejected(term, message):
    with pytest.raises(InputError, match=message):
        explain(DATA, cost=f"sum({term})")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (DATA | {"T": [3, 3, 3]}, {"start": 2}),
        (DATA, {"start": "b=2,T=3"}),
        (DATA, {"start": 2, "fixed": "T=3"}),
        (DATA, {"start": [2, 3], "parameters": "b,T"}),
    ],
    ids=["column", "start", "fixed", "parameters"],
)
def test_declared_t_is_an_exponent(data, options):
    result = explain(data, model="y = b^T x", steps=0, **options)
    assert result.step(0).predictions == pytest.approx(8 * X)


def test_trailing_min_is_rejected():
    with pytest.raises(InputError, match="always minimised"):
        derive(objective="(a - 1)^2 min")


def test_initialized_t_is_exponent_in_cost():
    result = explain(DATA, cost="sum(abs(y - yhat)^T)", start="T=3", steps=0)
    assert result.cost == pytest.approx(np.sum(Y**3))


@pytest.mark.parametrize(
    "term",
    [
        *(
            "x[i-1]",
            "(x)[i-1]",
            "x[i + 1]",
            "x[t]",
            "x[j]",
            "x[-1]",
            "x[2i]",
            "x[row]",
            "x [i-1]",
            "x(t)",
            "x(i-1)",
            "x(k - 1)",
        ),
        *("x_{i-1}", "x_(i-1)", "xᵢ₋₁", "x^(i-1)", "x^{(i-1)}", "x^{(j)}", "w[j]*x", "Δx", "i*x_i"),
    ],
)
def test_index_of_another_row_is_rejected(term):
    with pytest.raises(InputError, match="only the current row"):
        explain(DATA, model=f"y = a*{term} + b")


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("a*E^(b*x)", r"write e\^"),
        ("aE**(-2x)", r"write e\^"),
        ("sin(2*PI*x)", "write pi"),
        ("aX^2", "no column X"),
        ("bcx", r"b\*c\*x"),
        ("bxc", r"b\*x\*c"),
        ("a*xsq", r"write x\^2"),
        ("exp(-abx)", r"a\*b\*x"),
        ("xw", r"x\*w"),
        ("a*xⱼ", "xj is not a column"),
        ("a*(x - x_mean)", r"write mean\(x\)"),
        ("a*(x - E[x])", r"write mean\("),
        ("a*x̂", "no column"),
        ("a*x_i", "x_i for every x"),
        ("a*LOG(x)", "log10 or ln"),
        (r"a\log_b x", r"log\(x\)/log\(b\)"),
        ("a*tanh[2]", "round brackets"),
        (r"a\sqrt[3]{x}", "For a root"),
        ("a*(x - z̄)", "mean of a column"),
        ("a*Xi", "no column X"),
        ("kax", r"k\*a\*x"),
        ("sin(2pifx)", r"pi\*f\*x"),
        ("a*expx", "exp is a function"),
        ("a*sinwx", "sin is a function"),
        ("a*1.5 x 10^-3", "power of ten"),
        ("a*x[i][1]", "numbered name"),
        (r"\frac{d}{dx} a", "derivative"),
        ("a sec x", "no such function"),
        ("a asin x", "no function asin"),
        ("a*I(x^2)", "no such function"),
        ("a*F(x)", "no such function"),
        ("a*dz/dx", "derivative"),
        ("a if x else b", "not words"),
        ("a*x mod 2", "not words"),
        ("inf", "finite numbers"),
        (r"b \quad (1)", "equation's number"),
        ("a*\N{CYRILLIC SMALL LETTER HA}", "Cyrillic"),
    ],
)
def test_notation_is_not_learned_as_a_parameter(term, message):
    with pytest.raises(InputError, match=message):
        explain(DATA, model=f"y = k*x + {term}")


@pytest.mark.parametrize(
    ("formula", "parameters"),
    [
        ("a*exp(-E/(R*x))", "a E R"),
        ("E^2*x", "E"),
        ("P(1 + i)^x", "P i"),
        ("a*(x - xa)^2 + xmax", "a xa xmax"),
        ("a*(1/x - 1/xc)", "a xc"),
        ("tax + Vmax*x + eps", "tax Vmax eps"),
        ("floor + r*x[1 - x/K]", "floor r K"),
        ("a*x^(n - 1) + H(1 - x)", "a n H"),
        ("a*exp(-x/T) + kT*log(x)", "a T kT"),
    ],
)
def test_names_that_resemble_notation_are_parameters(formula, parameters):
    assert list(derive(f"y = {formula}", data=DATA).gradient) == parameters.split()


@pytest.mark.parametrize(
    "prefix",
    ["min", "min_x", r"\min_{x,y}", "argmin", r"\arg\min_x", "Minimize:", "minimise f(x) =", "max"],
)
@pytest.mark.parametrize("function", ["x^2 + 1", "(x - 1)^2", "-x^2"])
def test_optimization_prefix_is_rejected(prefix, function):
    with pytest.raises(InputError, match="always minimised"):
        derive(objective=f"{prefix} {function}")


def test_objective_may_start_with_the_function_min():
    assert explain(objective="min(x^2, 4)", start=3, steps=0).cost == 4


def test_coefficient_joined_to_a_variable_of_an_objective_is_a_factor():
    assert list(derive(objective="x^2 + ax + b").gradient) == ["x", "a", "b"]


@pytest.mark.parametrize(
    "cost",
    [
        rf"\sum_{{i=1}}^{{3}} {SQUARED_ERROR}",
        rf"\sum_{{i=0}}^{{m-1}} {SQUARED_ERROR}",
        rf"\sum_{{i=0}}^2 {SQUARED_ERROR}",
        rf"\sum^{{N}}_{{i = 1}} {SQUARED_ERROR}",
        rf"\sum_1^m {SQUARED_ERROR}",
        r"\sum_{j=1}^{m} (y_j - \hat y_j)^2",
        r"\sum_{n=1}^{N} (y^{(n)} - \hat y^{(n)})^2",
        "Σᵢ₌₁³ (y - ŷ)²",
    ],
)
def test_sum_limits_that_cover_every_row_are_accepted(cost):
    result = explain(DATA, cost=cost, steps=0)
    assert result.cost == 38
    assert list(result.parameters) == ["theta0", "theta1"]


INVALID_LIMITS = [
    *("_{i=2}^{m}", "^{m}_{i=2}", "_{i=0}^{m}", "_{i=1}^{m-1}", "_{i=1}^{2}", "_{i=1}^{4}"),
    *("_{i=1}^{m/2}", "_{i>1}", r"_{i \ne 2}", "_{y=1}", "ᵢ₌₂ᵐ", "_(i=2)^m"),
]


@pytest.mark.parametrize("limits", INVALID_LIMITS)
def test_invalid_sum_limits_in_cost_are_rejected(limits):
    with pytest.raises(InputError, match="runs over every row"):
        explain(DATA, cost=f"Σ{limits} {SQUARED_ERROR}")


@pytest.mark.parametrize("limits", INVALID_LIMITS)
def test_invalid_sum_limits_in_answer_are_rejected(limits):
    with pytest.raises(InputError, match="runs over every row"):
        explain(DATA, steps=1).check(f"dJ/dtheta1 = 1/m Σ{limits} (yhat - y) x")


@pytest.mark.parametrize("limits", ["_{i=1}^{3}", "_{i = 1}^m", "_{j=1}^{m}", "_{i=0}^{m-1}"])
def test_answer_may_sum_over_every_training_row(limits):
    result = explain({"x": [1, 2, 3, 4], "y": [2, 3, 5, 6]}, test=[4], rate=0.1, steps=1)
    assert result.check(f"dJ/dtheta1 = 1/m Σ{limits} (yhat - y) x").correct


@pytest.mark.parametrize(
    ("data", "options"),
    [(DATA, {"batch": 1}), (DATA, {"test": [3]}), ({"x": [1, None, 3], "y": Y}, {})],
    ids=["batch", "test", "missing value"],
)
def test_numeric_limit_is_rejected_when_row_count_differs(data, options):
    with pytest.raises(InputError, match="row count"):
        explain(data, cost=rf"\sum_{{i=1}}^{{3}} {SQUARED_ERROR}", **options)


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("sum(wᵢ*(y - yhat)^2)", "column of weights"),
        ("sum((y - yhat - aX)^2)", "no column X"),
        ("sum((y - yhat - bcx)^2)", "could be a product"),
        ("sum(i*(y - yhat)^2)", "only the current row"),
        ("sum((y[i] - yhat[i-1])^2)", "only the current row"),
        ("Σ_j (y_i - yhat_i)^2", "Use only one"),
        (r"\min_{w,b} \sum (y - \hat y)^2", "always minimised"),
        ("sum((y - yhat)^2)/2*m", "multiplies by the row count"),
    ],
)
def test_notation_in_a_cost_is_not_dropped(cost, message):
    with pytest.raises(InputError, match=message):
        explain(DATA, model="y = w*x + b", cost=cost)


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        ("mse^2", (38 / 3) ** 2),
        ("d = 2*(yhat - y); sum(d^2)", 4 * 38),
        ("sum((yhat - y)^2/ybar^2)", 38 / Y.mean() ** 2),
    ],
)
def test_power_of_a_named_product_applies_to_every_factor(cost, expected):
    assert explain(DATA, cost=cost, steps=0).cost == pytest.approx(expected)
