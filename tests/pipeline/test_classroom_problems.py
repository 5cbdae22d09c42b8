"""For typical classroom models, the defaults or the offered fix reach the best fit."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from explainer.dataset.unscaling import to_original_units
from explainer.document import Style
from explainer.pipeline.prepare import prepare_problem
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem, update_problem
from explainer.reports.diagnosis.outcome import build_outcome_blocks
from tests.support.runs import HOUSES, render_normalized_text, solve_options

ENZYME = {"table": "S,v\n0.02,76\n0.06,97\n0.11,123\n0.22,159\n0.56,191\n1.1,207"}
ENZYME |= {"model": "v = V*S/(K + S)"}
SIZES, PRICES = np.array([260, 915, 1186, 1365]), np.array([179900, 539900, 573900, 699900])


def compute_min_cost(residuals, guess):
    fit = least_squares(residuals, guess, x_scale="jac", xtol=1e-14, ftol=1e-14)
    return fit.cost / len(fit.fun)


def apply_fix(before):
    after = solve_problem(update_problem(before.prepared.problem, before.diagnosis.fix_changes))
    assert after.outcome == "converged"
    return after


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("model", "curve", "true_parameters", "span"),
    [
        ("a*sin(b*x + c)", lambda x, a, b, c: a * np.sin(b * x + c), [3, 1.3, 0.5], (0, 10)),
        ("a*sin(b*x)", lambda x, a, b: a * np.sin(b * x), [2, 3], (0, 6)),
        ("a*(x - h)^2 + k", lambda x, a, h, k: a * (x - h) ** 2 + k, [0.5, 4, 3], (0, 10)),
        (
            "a*exp(-(x - c)^2/(2*s^2))",
            lambda x, a, c, s: a * np.exp(-((x - c) ** 2) / (2 * s * s)),
            [10, 171, 7],
            (150, 190),
        ),
    ],
)
def test_defaults_reach_global_minimum_reproducibly(model, curve, true_parameters, span, seed):
    x = np.linspace(*span, 20)
    y = curve(x, *true_parameters) + np.random.default_rng(seed).normal(size=20) / 10
    result = solve_options(data={"x": x, "y": y}, model=model, seed=seed)
    assert result.outcome == "converged"
    assert result.analysis.final_cost == pytest.approx(
        compute_min_cost(lambda p: curve(x, *p) - y, true_parameters)
    )
    repeated_result = solve_problem(
        update_problem(result.prepared.problem, result.automatic_settings)
    )
    assert np.array_equal(
        repeated_result.analysis.final_parameters, result.analysis.final_parameters
    )


@pytest.mark.parametrize(
    ("model", "method"),
    [("L/(1 + exp(-k*(x - c)))", "zscore"), ("a/(x + b)", "max"), ("a*log(x + b)", "none")],
)
def test_auto_scaling_centers_translatable_model_without_pole(model, method):
    assert (
        prepare_problem(
            make_problem({"table": "x,y\n1,2\n2,3\n4,5", "model": model})
        ).scaling.method
        == method
    )


def test_initialization_avoids_pole_unless_rate_is_explicit():
    prepared = prepare_problem(make_problem(ENZYME))
    assert (
        "division by 0" in prepared.initialization_note and (prepared.initial_parameters > 0).all()
    )
    assert not prepare_problem(make_problem(ENZYME | {"rate": 1e-6})).initial_parameters.any()


@pytest.mark.parametrize("model", ["a*b*size", "v*tanh(w*size + b)", "a*exp(b*size)"])
def test_random_start_is_small_when_search_does_not_apply(model):
    assert (
        np.abs(
            prepare_problem(
                make_problem(HOUSES | {"model": model, "start": "random"})
            ).initial_parameters
        ).max()
        < 1
    )


def test_fix_converges_for_run_trapped_at_pole():
    after = apply_fix(solve_options(**ENZYME, rate=0.01, steps=100))
    assert to_original_units(after.prepared, after.analysis.final_parameters) == pytest.approx(
        [210.7, 0.0624], rel=0.01
    )


@pytest.mark.parametrize(
    ("model", "curve", "guess"),
    [
        ("a*size^b", lambda a, b: a * SIZES**b, [2000, 0.8]),
        ("a*b^size", lambda a, b: a * b**SIZES, [2e5, 1.001]),
    ],
)
def test_fix_converges_for_ill_scaled_parameters(model, curve, guess):
    after = apply_fix(solve_options(**HOUSES, model=f"price = {model}", steps=100))
    assert after.analysis.final_cost == pytest.approx(
        compute_min_cost(lambda p: curve(*p) - PRICES, guess)
    )


def test_fix_preserves_ridge_optimum_and_explains_missing_scaling():
    before = solve_options(**HOUSES, l2=1, rate=0.01)
    x = np.column_stack([np.ones(4), SIZES])
    ridge = np.linalg.solve(x.T @ x + np.diag([0, 1]), x.T @ PRICES)
    assert apply_fix(before).analysis.final_parameters == pytest.approx(ridge, rel=1e-4)
    assert "fall on the scaled weights" in render_normalized_text(
        build_outcome_blocks(before, Style())
    )


@pytest.mark.parametrize(
    "keys",
    [
        ENZYME | {"optimizer": "gd"},
        HOUSES | {"model": "price = a*b^size", "optimizer": "gd"},
        HOUSES | {"l2": 1, "optimizer": "gd"},
        {"objective": "x^2 + 1e-14*(y - 1/3)^2", "rate": 0.1, "steps": 1000, "start": {"x": 1}},
    ],
)
def test_crawling_run_offers_fix_that_converges(keys):
    result = solve_options(**keys)
    assert result.outcome == "crawling"
    assert apply_fix(result).outcome == "converged"


@pytest.mark.parametrize("strength", [0.05, 0.5, 5])
def test_automatic_rate_bounds_lasso_cost(strength):
    cost = f"mean((y - yhat)^2) + {strength}*abs(theta1)"
    result = solve_options(table="x,y\n1,2\n2,3\n3,5\n4,4.5\n5,7", cost=cost)
    weight = max(0, 1.15 - strength / 4)  # the least-squares weight, shrunk by λ/(2·variance)
    assert result.analysis.final_parameters == pytest.approx([4.3 - 3 * weight, weight], abs=0.02)
    assert result.run.history.costs.max() < 40 * result.analysis.initial_cost
