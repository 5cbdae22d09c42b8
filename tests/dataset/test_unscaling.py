import numpy as np
import pytest
from numpy import exp, log, tanh

from explainer.dataset.unscaling import to_original_units, to_scaled_units
from explainer.pipeline.prepare import prepare_problem
from explainer.problem.schema import Problem

RNG = np.random.default_rng(3)
DATA = {"x": RNG.uniform(10, 50, 25), "u": RNG.uniform(100, 200, 25), "y": RNG.random(25)}
SCALE_METHODS = ("zscore", "minmax", "max")

# Each model is written again in NumPy, with the scalings that it can absorb.
MODELS = [
    ("linear", lambda x, u, a, b, c: a + b * x + c * u, SCALE_METHODS),
    ("y = w*x - b - u*v", lambda x, u, w, b, v: w * x - b - u * v, SCALE_METHODS),
    ("y = a + b*x + c*x^2", lambda x, u, a, b, c: a + b * x + c * x**2, SCALE_METHODS),
    (
        "y = a + b*x + c*u + d*x*u",
        lambda x, u, a, b, c, d: a + b * x + c * u + d * x * u,
        SCALE_METHODS,
    ),
    ("y = tanh(a + b*x + c*x^2)", lambda x, u, a, b, c: tanh(a + b * x + c * x**2), SCALE_METHODS),
    ("h = tanh(w*x + b); y = v*h", lambda x, u, w, b, v: v * tanh(w * x + b), SCALE_METHODS),
    ("y = a*exp(b*x) + c", lambda x, u, a, b, c: a * exp(b * x) + c, SCALE_METHODS),
    (
        "y = a/(1 + exp(-k*(x - c)))",
        lambda x, u, a, k, c: a / (1 + exp(-k * (x - c))),
        SCALE_METHODS,
    ),
    ("y = w*x", lambda x, u, w: w * x, ("max",)),
    ("y = a + c*x^2", lambda x, u, a, c: a + c * x**2, ("max",)),
    ("y = a*x^b", lambda x, u, a, b: a * x**b, ("max",)),
    ("y = a + b*log(x)", lambda x, u, a, b: a + b * log(x), ("max",)),
    ("y = v*x/(k + x)", lambda x, u, v, k: v * x / (k + x), ("max",)),
    ("y = a*sin(x)", None, ()),
]


@pytest.mark.parametrize("scale", SCALE_METHODS)
@pytest.mark.parametrize(
    ("model", "function", "invariant_methods"), MODELS, ids=[m[0] for m in MODELS]
)
def test_unscaling_preserves_predictions_or_returns_none(model, function, invariant_methods, scale):
    prepared = prepare_problem(Problem(data=DATA, model=model, scale=scale))
    parameters = np.random.default_rng(0).uniform(0.3, 1, len(prepared.initial_parameters))
    original = to_original_units(prepared, parameters)
    if scale not in invariant_methods:
        assert original is None
        return
    scaled = [prepared.scaling.get_scaler(name).apply(DATA[name]) for name in "xu"]
    assert function(DATA["x"], DATA["u"], *original) == pytest.approx(
        function(*scaled, *parameters)
    )
    assert to_scaled_units(prepared, original) == pytest.approx(parameters, rel=1e-9)


@pytest.mark.parametrize(
    ("x", "coefficients"),
    [
        (np.arange(21.0), [1, 1, 1, 1, 1, 1]),  # NIST's Wampler1
        (np.linspace(1.5e5, 3e6, 20), [6.7e-4, 7.3e-7, -3.2e-15]),  # shaped like NIST's Pontius
        (np.arange(2000.0, 2021), [-8e6, 12e3, -6, 1e-3]),
    ],
)
def test_unscaling_is_accurate_for_ill_conditioned_polynomials(x, coefficients):
    polynomial = np.polynomial.Polynomial(coefficients)
    model = "y = b0 + " + " + ".join(f"b{k}*x^{k}" for k in range(1, len(coefficients)))
    prepared = prepare_problem(Problem(data={"x": x, "y": polynomial(x)}, model=model))
    assert prepared.scaling.method == "zscore"
    scaled = polynomial(np.polynomial.Polynomial(prepared.scaling.get_scaler("x"))).coef
    assert to_original_units(prepared, scaled) == pytest.approx(coefficients, rel=1e-7, abs=0)


def test_unscaling_uses_constant_column_as_intercept():
    table = "one,x,y\n1,1,2\n1,3,3\n1,5,7"
    prepared = prepare_problem(Problem(table=table, model="y = b*one + w*x", scale="minmax"))
    assert to_original_units(prepared, np.array([2.0, 8.0])) == pytest.approx([0, 2], abs=1e-12)


def test_unscaling_returns_none_for_non_finite_parameters():
    assert to_original_units(prepare_problem(Problem(data=DATA)), np.array([1, np.inf, 1])) is None
