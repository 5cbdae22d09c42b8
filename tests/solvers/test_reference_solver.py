import math

import numpy as np
import pytest
from scipy.optimize import least_squares, linprog, lsq_linear, minimize, minimize_scalar
from scipy.special import expit

from explainer.dataset.unscaling import to_original_units
from explainer.solvers import nonsmooth
from tests.support.failing_problems import THREE_ROWS_CSV, build_objective_options
from tests.support.runs import HOUSES, solve_options

HIMMELBLAU = "(x^2 + y - 11)^2 + (x + y^2 - 7)^2"
ACKLEY = "-20*exp(-0.2*sqrt(0.5*(x^2 + y^2))) - exp(0.5*(cos(2*pi*x) + cos(2*pi*y)))"


def find_optimum_parameters(**options):
    result = solve_options(**options | {"steps": 0})
    return result.optimum and to_original_units(result.prepared, result.optimum.parameters).tolist()


def generate_linear_data(row_count, column_count, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(row_count, column_count)) + 1
    y = x @ generator.normal(size=column_count) + generator.normal(size=row_count)
    return np.c_[np.ones(row_count), x], y, {f"x{k + 1}": x[:, k] for k in range(column_count)}


@pytest.mark.parametrize("scale", ["none", "zscore", "minmax", "max"])
def test_optimum_is_accurate_for_ill_conditioned_quintic(scale):
    x = np.arange(21.0)
    data = {"x": x, "y": sum((x / 10) ** k for k in range(6))}
    actual = find_optimum_parameters(
        data=data, features=[f"x^{k}" for k in range(1, 6)], scale=scale
    )
    assert actual == pytest.approx([10.0**-k for k in range(6)], rel=1e-8)


@pytest.mark.parametrize(
    ("row_count", "column_count", "l2"), [(30, 3, 0), (30, 3, 5), (5000, 2, 900), (50, 110, 1)]
)
def test_ridge_optimum_matches_closed_form(row_count, column_count, l2):
    x, y, data = generate_linear_data(row_count, column_count)
    expected = np.linalg.solve(x.T @ x + np.diag([0] + [l2] * column_count), x.T @ y)
    assert find_optimum_parameters(data=data | {"y": y}, l2=l2) == pytest.approx(expected, rel=1e-8)


def test_wide_least_squares_optimum_matches_lstsq():
    x, y, data = generate_linear_data(400, 110)
    assert find_optimum_parameters(data=data | {"y": y}) == pytest.approx(
        np.linalg.lstsq(x, y)[0], rel=1e-7
    )


@pytest.mark.parametrize("row_count", [40, 13_000])
def test_logistic_optimum_matches_scipy(row_count):
    x, y, data = generate_linear_data(row_count, 2)
    signs = np.where(y > np.median(y), 1, -1)
    expected = minimize(lambda w: np.logaddexp(0, -signs * (x @ w)).mean(), [0, 0, 0], tol=1e-10).x
    actual = find_optimum_parameters(data=data | {"y": signs}, model="logistic")
    assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("row_count", [300, 13_000])
def test_wide_logistic_optimum_has_zero_gradient(row_count):
    x, y, data = generate_linear_data(row_count, 20)
    labels = y + 3 * np.random.default_rng(1).normal(size=row_count) > np.median(y)
    actual = find_optimum_parameters(
        data=data | {"y": 1.0 * labels}, model="logistic", scale="none"
    )
    assert x.T @ (expit(x @ actual) - labels) / row_count == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("row_count", [30, 13_000])
def test_outcome_is_no_minimum_for_wide_separable_classes(row_count):
    x, _, data = generate_linear_data(row_count, 20)
    data |= {"y": 1.0 * (x[:, 1] > x[:, 2])}
    assert solve_options(data=data, model="logistic", rate=0.1, steps=3).outcome == "no-minimum"


@pytest.mark.parametrize("row_count", [25, 13_000])
def test_mae_optimum_matches_linear_program(row_count):
    x, y, data = generate_linear_data(row_count, 2)
    dual = linprog(-y, A_eq=x.T, b_eq=np.zeros(3), bounds=(-1, 1))
    actual = find_optimum_parameters(data=data | {"y": y}, cost="mae")
    assert actual == pytest.approx(-dual.eqlin.marginals, abs=1e-6)


def test_sae_optimum_of_houses_has_expected_cost():
    assert solve_options(**HOUSES, cost="sae", steps=0).optimum.cost == pytest.approx(93529.41)


def test_exponential_fit_avoids_near_linear_basin():
    x = np.linspace(0.5, 10, 20)
    y = 70 * np.exp(-0.4 * x) + 20 + np.random.default_rng(1).normal(size=20) / 2
    expected = least_squares(lambda p: p[0] * np.exp(-p[1] * x) + p[2] - y, [70, 0.4, 20]).x
    actual = find_optimum_parameters(data={"x": x, "y": y}, model="y = a*exp(-b*x) + c")
    assert actual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("objective_text", "start", "expected"),
    [
        ("(1 - x)^2 + 100*(y - x^2)^2", (-1.2, 1), [1, 1]),
        ("(1.5 - x + x*y)^2 + (2.25 - x + x*y^2)^2 + (2.625 - x + x*y^3)^2", (1, 1), [3, 0.5]),
        (HIMMELBLAU, (0, 0), [3, 2]),
        (HIMMELBLAU, (-3, 3), [-2.805118, 3.131312]),
        (HIMMELBLAU, (-1, -1), [-3.779310, -3.283186]),
        (HIMMELBLAU, (1, -3), [3.584428, -1.848126]),
        (ACKLEY, (0.2, 0.1), [0, 0]),
        ("x^4", 1, [0]),
        ("x^4 - 3*x^3 + 2", -1, [2.25]),
        ("x*log(x)", 2, [1 / math.e]),
        ("x*log(x)", -2, [1 / math.e]),
        ("sin(x)", 1, [-math.pi / 2]),
        ("|x| + 2*|y - 1|", (3, 3), [0, 1]),
        ("x^3", 1, None),
        ("x^2 - y^2", (1, 0), None),
        ("exp(x)", 0, None),
        ("1/x", 1, None),
    ],
)
def test_optimum_matches_known_minimum_of_test_functions(objective_text, start, expected):
    actual = find_optimum_parameters(**build_objective_options(objective_text, start, 1e-3))
    assert actual == (expected and pytest.approx(expected, abs=1e-6))


def test_optimum_is_local_only_for_nonconvex_cost():
    assert solve_options(**build_objective_options("x^4 - 4*x^2 + x", 2, 0.01, 0)).optimum.is_local
    assert not solve_options(**build_objective_options("exp(x) - x", 2, 0.01, 0)).optimum.is_local


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("r,d,y\n1,2,3\n2,4,4\n3,6,8\n4,8,9", "r and d are collinear"),
        ("c,x,y\n5,1,2\n5,2,3\n5,3,5", "c is constant"),
        ("a,b,y\n1,7,2\n3,2,4", "only 2 rows to settle 3 parameters"),
    ],
)
def test_rank_deficient_fit_returns_min_norm_optimum_and_reason(table, reason):
    values = np.loadtxt(table.splitlines()[1:], delimiter=",")
    min_norm_parameters = np.linalg.pinv(np.c_[np.ones(len(values)), values[:, :2]]) @ values[:, 2]
    features = table.split(",")[:2]
    result = solve_options(table=table, features=features, scale="none", steps=0)
    assert result.optimum.parameters == pytest.approx(min_norm_parameters)
    assert reason in " ".join(result.notes)


def test_overparameterized_network_optimum_is_exact_fit():
    units = "; ".join(f"h{k} = tanh(w{k}*x + b{k})" for k in range(5))
    model = f"{units}; y = " + " + ".join(f"v{k}*h{k}" for k in range(5))
    result = solve_options(table=THREE_ROWS_CSV, model=model, rate=0.1, steps=0)
    assert result.optimum.cost < 1e-15


def generate_difficult_data(kind, row_count, column_count):
    """Return inputs of the given `kind`, and linear targets with heavy-tailed noise."""
    generator = np.random.default_rng(row_count + column_count)
    x = generator.normal(size=(row_count, column_count))
    x = {
        "skewed": np.exp(2 * x),
        "integer": x.round(),
        "collinear": np.c_[x[:, :-1], 2 * x[:, 0]],
        "rare": np.c_[x[:, :-1], np.arange(row_count) < 2],
    }.get(kind, x)
    y = (
        1
        + x @ generator.integers(-2, 3, column_count)
        + generator.standard_cauchy(row_count) * (kind != "exact")
    )
    return x, y.round() if kind == "integer" else y


def find_optimum(x, y, **options):
    data = {f"x{k}": column for k, column in enumerate(x.T)} | {"y": y}
    return solve_options(data=data, scale="none", rate=1e-9, steps=0, **options).optimum


@pytest.mark.parametrize("kind", ["normal", "skewed", "integer", "collinear", "rare", "exact"])
@pytest.mark.parametrize(("row_count", "column_count"), [(2, 3), (9, 2), (200, 30), (6000, 2)])
def test_sae_and_hinge_optima_match_linear_program(kind, row_count, column_count):
    x, y = generate_difficult_data(kind, row_count, column_count)
    design_matrix, zeros = np.c_[np.ones(row_count), x].T, np.zeros(column_count + 1)
    min_cost = -linprog(-y, A_eq=design_matrix, b_eq=zeros, bounds=(-1, 1)).fun
    assert find_optimum(x, y, cost="sae").cost == pytest.approx(min_cost, rel=1e-10, abs=1e-9)
    signs = np.where(y > np.median(y), 1, -1)
    min_cost = -linprog(
        -np.ones(row_count), A_eq=design_matrix * signs, b_eq=zeros, bounds=(0, 1)
    ).fun
    actual = find_optimum(x, signs, cost="sum(max(0, 1 - y*yhat))")
    assert actual.cost == pytest.approx(min_cost, rel=1e-9, abs=1e-6)


@pytest.mark.parametrize(("row_count", "column_count"), [(400, 130), (3000, 12)])
@pytest.mark.parametrize("kind", ["normal", "skewed", "integer"])
def test_quantile_optimum_from_working_set_matches_linear_program(kind, row_count, column_count):
    x, y = generate_difficult_data(kind, row_count, column_count)
    design_matrix, zeros = np.c_[np.ones(row_count), x].T, np.zeros(column_count + 1)
    expected = linprog(-y, A_eq=design_matrix, b_eq=zeros, bounds=(-0.1, 0.9))
    actual = find_optimum(x, y, cost="sum(max(0.9*(y - yhat), 0.1*(yhat - y)))")
    assert actual.cost == pytest.approx(-expected.fun, rel=1e-9)
    if kind != "integer":
        assert actual.is_unique
        assert actual.parameters == pytest.approx(-expected.eqlin.marginals, rel=1e-8, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_hinge_optimum_is_zero_for_ill_scaled_separable_data(seed):
    x = np.random.default_rng(seed).normal(size=(30, 14))
    signs, scales = np.sign(x.sum(axis=1)), np.logspace(-3, 4, 14)
    assert find_optimum(x * scales, signs, cost="mean(max(0, 1 - y*yhat))").cost < 1e-9


def test_mae_optimum_is_invariant_to_units():
    x, y = generate_difficult_data("normal", 50, 3)
    units = np.array([1e-9, 1, 1e12])
    unscaled = find_optimum(x, y, cost="mae")
    scaled = find_optimum((x + 1e4) * units, 1e6 * y, cost="mae")
    assert scaled.parameters[1:] * units / 1e6 == pytest.approx(unscaled.parameters[1:], rel=1e-8)
    assert scaled.is_unique


@pytest.mark.parametrize(
    ("objective_text", "expected", "is_unique"),
    [
        ("|x - 1| + |x - 3|", [1], False),
        ("|x + y - 2|", [1, 1], False),
        ("relu(2 - x)", [2], False),
        ("(x - 3)^2 + 2*|x|", [2], True),
        ("(x - 1)^2 + 2*|x|", [0], True),  # the derivative is 0 on one side of the kink
        ("|x - 1| + 0.999*x", [1], True),
    ],
)
def test_nonsmooth_optimum_has_min_norm(objective_text, expected, is_unique):
    actual = solve_options(objective=objective_text, rate=0.1, steps=0).optimum
    assert actual.parameters == pytest.approx(expected, abs=1e-12)
    assert actual.is_unique == is_unique


@pytest.mark.parametrize("objective_text", ["|x| + 1.001*x", "|x| + y", "|x - y| + y^2 + z"])
def test_outcome_is_no_minimum_for_unbounded_nonsmooth_cost(objective_text):
    assert solve_options(objective=objective_text, rate=0.1, steps=3).outcome == "no-minimum"


@pytest.mark.parametrize("seed", range(4))
def test_penalized_mae_is_solved_without_smoothing(seed, monkeypatch):
    monkeypatch.delattr(nonsmooth, "_SmoothedObjective")
    x, y = generate_difficult_data("normal", 300 + seed, 90)
    parameters = find_optimum(x, y, cost="mae", l2=1).parameters
    design_matrix = np.c_[np.ones(len(y)), x]
    is_at_kink = np.abs(residuals := design_matrix @ parameters - y) < 1e-9
    gradient = (
        np.sign(residuals[~is_at_kink]) @ design_matrix[~is_at_kink] + np.r_[0, parameters[1:]]
    )
    subgradient_fit = lsq_linear(
        design_matrix[is_at_kink].T, -gradient, bounds=(-1, 1), method="bvls"
    )
    assert subgradient_fit.fun == pytest.approx(0, abs=1e-5)


def test_lasso_optimum_satisfies_optimality_conditions():
    x, y = generate_difficult_data("exact", 300, 5)
    model = "y = " + " + ".join(f"w{k}*x{k}" for k in range(5))
    penalty = " + ".join(f"|w{k}|" for k in range(5))
    parameters = find_optimum(
        x, y, model=model, cost=f"mean((y - yhat)^2)/2 + 0.95*({penalty})"
    ).parameters
    subgradients = (y - x @ parameters) @ x / 300 / 0.95
    assert 0 < np.count_nonzero(parameters) < 5
    assert subgradients[parameters != 0] == pytest.approx(
        np.sign(parameters[parameters != 0]), abs=1e-9
    )
    assert np.abs(subgradients[parameters == 0]).max() < 1


@pytest.mark.parametrize("kind", ["normal", "skewed", "collinear", "rare"])
def test_wide_huber_optimum_has_zero_gradient_and_expected_null_space(kind):
    x, y = generate_difficult_data(kind, 500, 40)
    actual, design_matrix = find_optimum(x, y, cost="huber"), np.c_[np.ones(500), x]
    assert (design_matrix @ actual.parameters - y).clip(-1, 1) @ design_matrix == pytest.approx(
        0, abs=1e-5
    )
    quadratic_rows = design_matrix[np.abs(design_matrix @ actual.parameters - y) < 1 + 1e-6]
    assert actual.null_space.shape[1] == 41 - np.linalg.matrix_rank(quadratic_rows)


@pytest.mark.parametrize("row_count", [15, 600])
def test_logistic_has_no_optimum_under_quasi_separation(row_count):
    x, y = generate_difficult_data("rare", row_count, 20)
    labels = (y > np.median(y)) | (x[:, -1] == 1)
    assert find_optimum(x, 1.0 * labels, model="logistic") is None


def test_logistic_has_no_optimum_when_one_of_many_rows_is_separated():
    generator = np.random.default_rng(0)
    x = np.c_[generator.normal(size=50_000), np.arange(50_000) == 0]
    labels = generator.random(len(x)) < expit(x[:, 0]) + x[:, 1]
    assert find_optimum(x, 1.0 * labels, model="logistic") is None


@pytest.mark.parametrize("cost", ["half-mse", "huber"])
def test_underdetermined_optimum_matches_pseudoinverse(cost):
    x, y = generate_difficult_data("normal", 105, 130)
    actual, design_matrix = find_optimum(x, y, cost=cost), np.c_[np.ones(105), x]
    assert actual.parameters == pytest.approx(np.linalg.pinv(design_matrix) @ y, abs=1e-10)
    assert actual.null_space.shape == (131, 26)
    assert design_matrix @ actual.null_space == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("row_count", "column_count", "offset"), [(8, 5, 0), (200, 40, 0), (200, 40, 200)]
)
def test_huber_optimum_has_zero_gradient_with_large_residuals(
    row_count, column_count, offset, seed
):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(row_count, column_count))
    y = 3000 * generator.standard_t(3, row_count)
    parameters = find_optimum(x + offset, y, cost="huber").parameters
    derivatives = (parameters[0] + (x + offset) @ parameters[1:] - y).clip(-1, 1)
    assert np.abs([derivatives.sum(), *(derivatives @ x)]).max() < 1e-5


def test_sine_fit_on_large_dataset_matches_scipy():
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 2, 20_000)
    y = 2 * np.sin(1.5 * x + 0.5) + generator.normal(size=len(x)) / 10
    options = {"model": "y = a*sin(b*x + c)", "start": {"a": 1, "b": 1.2, "c": 0.2}}
    result = solve_options(data={"x": x, "y": y}, **options, rate=0.01, steps=1)
    expected = least_squares(
        lambda t: t[0] * np.sin(t[1] * x + t[2]) - y, [2, 1.5, 0.5], "cs", xtol=1e-14, ftol=None
    ).x
    for actual in (result.optimum, result.analysis.solver.find_nearby_minimum(1.01 * expected)):
        assert actual.is_local and actual.is_unique
        assert actual.parameters == pytest.approx(expected, rel=1e-8)


def test_optimum_is_not_perfect_fit_when_initial_cost_is_huge():
    options = {"table": "x,y\n1,2\n2,3\n3,5\n4,4.5\n5,7", "model": "y = a*exp(b*x)"}
    optimum = solve_options(**options, start={"a": 1, "b": 10}, rate=1e-60, steps=1).optimum
    assert optimum.cost > 0.1 and optimum.is_local and not optimum.is_perfect_fit


@pytest.mark.parametrize("target_unit", [1e-7, 1, 1e8])
def test_penalized_absolute_error_is_minimal_in_any_target_unit(target_unit):
    x, y = generate_difficult_data("normal", 12, 1)
    y = target_unit * y

    def compute_profile_cost(relative_weight):
        weight = relative_weight * min(target_unit, 1)
        residuals = y - weight * x[:, 0]
        return np.abs(residuals - np.median(residuals)).mean() + weight**2 / 24

    expected = minimize_scalar(compute_profile_cost, (0, 1), tol=1e-13).fun
    assert find_optimum(x, y, cost="mae", l2=1).cost == pytest.approx(expected, rel=1e-9, abs=0)


def test_lasso_optimum_is_all_zeros_for_balanced_classes_and_a_strong_penalty(monkeypatch):
    monkeypatch.delattr(nonsmooth, "minimize_smooth")  # the fallback, which is slow and inexact
    data = {"x": np.random.default_rng(0).normal(size=12), "y": np.arange(12) % 3}
    optimum = solve_options(data=data, model="softmax", l1=14.0, rate=1.0, steps=0).optimum
    assert optimum.parameters == pytest.approx(0, abs=1e-14)
    assert optimum.cost == pytest.approx(math.log(3), rel=1e-14)
