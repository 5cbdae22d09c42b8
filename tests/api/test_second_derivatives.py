"""`derive --order 2`: the Hessian, convexity and stationary points."""

import shlex

import numpy as np
import pytest
import sympy

from explainer import InputError, derive
from explainer.pipeline.prepare import prepare_problem
from explainer.problem.options import make_problem
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.differentiation.differentials import make_differential
from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from tests.support.commands import run_command

TABLE = "a,c,d,y\n1,2,0.5,1\n-1,0.5,2,0\n2,-1,1,1\n0.5,1.5,-2,0\n"


def derive_json(objective):
    return run_command(f"derive --order 2 --format json --objective={shlex.quote(objective)}").json


def get_words(command_line):
    return " ".join(run_command(command_line).stdout.split())


@pytest.mark.parametrize(
    "keys",
    [
        {"objective": "x*exp(-x^2 - y^2) + sin(x*y)/(1 + y^2)"},
        {"objective": "u = x*y; sqrt(1 + u^2) + 2^x"},
        {"model": "logistic", "table": TABLE, "features": ["a"], "l2": 2},
        {"model": "y = p*exp(q*a)", "table": TABLE, "cost": "rmse"},
        {"model": "h = p*a; g = q*h + p; y = g*h", "table": TABLE},
    ],
)
def test_hessian_equals_sympy_hessian(keys):
    derivation = derive(order=2, **keys)
    rng = np.random.default_rng(0)
    cost, hessian = (
        formula.subs(sympy.Symbol("m"), 2).doit()
        for formula in (derivation.cost, derivation.hessian)
    )
    data = {cell: rng.uniform(0.2, 0.9) for cell in sorted(cost.atoms(sympy.Indexed), key=str)}
    point = {parameter: rng.uniform(0.2, 0.9) for parameter in derivation.parameters}

    expected = sympy.hessian(cost.xreplace(data), derivation.parameters).xreplace(point)

    actual = hessian.xreplace(data).xreplace(point)
    np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), 1e-9, 1e-12)


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "y = sigmoid(X w + b)", "cost": "log-loss", "l2": 1},
        {"model": "y = sigmoid(w^T x + b)", "cost": "rmse"},
        {"model": "h = tanh(W x + b); y = v^T h + e0", "shapes": "h=2"},
        {"model": "P = softmax(X W + b); y = P v", "shapes": "W=3x2"},
        {"objective": "logsumexp(A w) + norm(w)/(1 + w^T w)", "fixed": "A=[[1,2],[3,1],[0,1]]"},
        {"objective": "trace(inv(A))*det(A) + sum(A .* A .* A)", "shapes": "A=2x2"},
    ],
)
def test_array_blocks_equal_central_differences_of_the_gradient(keys):
    prepared = prepare_problem(make_problem(keys | ({"table": TABLE} if "model" in keys else {})))
    model, objective = prepared.model, prepared.objective
    hessian = Hessian(model, differentiate_model(model))
    point, direction = np.random.default_rng(0).uniform(0.2, 1, (2, model.layout.size))
    changes = model.layout.unflatten(direction)
    values = objective.compute_values(point) | {make_differential(p): v for p, v in changes.items()}
    values = evaluate_definitions(prepared.derivation.definitions, values)

    def apply_block(first, second):
        block = hessian.derive_block(first, second)
        value = evaluate_expression(block.result, values)
        if block.matrix is None:
            return np.ravel(value)
        change = np.ravel(changes[second])
        return (
            np.reshape(value, (-1, len(change))) @ change if np.ndim(value) else value * change[0]
        )

    actual = {p: sum(apply_block(p, other) for other in model.parameters) for p in model.parameters}

    above, below = (objective.compute_gradient(point + h * direction) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(model.layout.flatten(actual), (above - below) / 2e-6, 1e-5, 1e-7)


@pytest.mark.parametrize(
    "objective",
    [
        *("x^4", "x^2 + x*y + y^2", "(x + y)^2", "x*log(x)", "x^2 + sin(x)", "x^4 + x^3 + x^2"),
        *("abs(x) + relu(y)^2", "sqrt(x^2 + y^2)", "log(exp(x) + exp(y))", "max(x, y^2)"),
    ],
)
def test_convex_objective_is_proved_convex(objective):
    assert derive_json(objective)["convex"] is True


@pytest.mark.parametrize(
    "objective",
    [
        # Each of these has a second derivative of 0 or more wherever it has one.
        *("-abs(x)", "1/x^2", "Min(x^2, 1)", "x^2 - sqrt(x^2)", "-log(x^2)", "abs(abs(x) - 1)"),
        *("x^4 - x^2/1000", "x^2 - y^2/10^9", "x^2*y^2", "x^2 + 3*x*y + y^2", "sqrt(x)"),
    ],
)
def test_counterexample_violates_convexity(objective):
    data = derive_json(objective.lower())

    formula = sympy.sympify(objective)
    left, middle, right = (float(formula.subs(p)) for p in data["counterexample"]["points"])
    assert data["convex"] is False
    assert middle > (left + right) / 2


@pytest.mark.parametrize("objective", ["x^2 + step(x - 12345)", "x^2 - relu(x - 123456)"])
def test_distant_kink_is_never_called_convex(objective):
    assert derive_json(objective)["convex"] is not True


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("houses --cost mae --l1 1", True),
        ("--model softmax", True),
        ("--model 'y = exp(a + b*x)' --cost 'mean(yhat - y*log(yhat))'", True),
        ("exam --cost mse", False),
        ("xor", False),
        ("--model 'y = a*exp(b*x)'", False),
        ("--objective 'x^T A x' --fixed 'A=[[1,1],[1,1]]'", True),
        ("--objective 'x^T A x' --parameters x", None),
    ],
)
def test_convexity_of_models(arguments, expected):
    assert run_command(f"derive {arguments} --order 2 --format json").json["convex"] is expected


def test_stationary_points_of_himmelblau_are_all_found_and_classified():
    data = derive_json("(x^2 + y - 11)^2 + (x + y^2 - 7)^2")

    points = data["stationary_points"]
    assert sorted(p["kind"] for p in points) == ["maximum"] + ["minimum"] * 4 + ["saddle"] * 4
    assert {"x": 3, "y": 2} in [point["parameters"] for point in points]
    assert data["stationary_points_complete"]


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        ("(x^2 - 2)^3", [(-(2**0.5), "degenerate"), (0, "minimum"), (2**0.5, "degenerate")]),
        ("x + 1/x", [(-1, "maximum"), (1, "minimum")]),
        ("x^2 - 2*log(x)", [(1, "minimum")]),
        ("x*exp(-x)", [(1, "maximum")]),
        ("x*log(x)", [(1 / np.e, "minimum")]),
        ("exp(-x)", []),
    ],
)
def test_stationary_points_in_one_variable(objective, expected):
    points = derive(objective=objective, order=2).stationary_points

    assert [point["kind"] for point in points] == [kind for _, kind in expected]
    assert [p["parameters"]["x"] for p in points] == pytest.approx([x for x, _ in expected])


def test_numerical_search_does_not_claim_completeness_or_a_kink():
    assert derive_json("sin(x)")["stationary_points_complete"] is False
    assert "stationary_points" not in derive_json("abs(x) + x^2")


def test_logistic_regression_is_proved_convex_in_matrix_form():
    text = get_words("derive exam --order 2")

    assert "XᵀDX" in text
    assert "entries ŷᵢ(1 − ŷᵢ) ≥ 0" in text


def test_stable_rate_is_that_of_the_unscaled_run():
    stable_rate = run_command("run houses --scale none --steps 1 --format json").json["stable_rate"]

    eigenvalues = run_command("derive houses --order 2 --format json").json["eigenvalues"]

    assert 2 / eigenvalues[-1] == pytest.approx(stable_rate)
    assert "= 1.9163e-6" in get_words("derive houses --order 2")


def test_hessian_requires_order_2():
    with pytest.raises(InputError, match="order=2"):
        derive("houses").hessian  # noqa: B018
    with pytest.raises(InputError, match="order must be 1 or 2"):
        derive("houses", order=3)


def test_worksheet_key_equals_sympy_hessian():
    data = run_command("worksheet --kind hessian --variants 2 --format json").json

    for variant in data["variants"]:
        problem = variant["problem"]
        expected = sympy.hessian(sympy.sympify(problem["objective"]), sympy.symbols("x y"))
        matrix = np.array(expected.subs(problem["start"]), float)
        answers = [question["answer"] for question in variant["questions"]]
        assert answers == matrix[np.triu_indices(2)].tolist()
        assert variant["eigenvalues"] == pytest.approx(np.linalg.eigvalsh(matrix))
