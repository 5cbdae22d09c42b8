import re
from typing import get_args

import numpy as np
import pytest

from explainer.diagnostics.causes import Cause
from explainer.document import Style
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import update_problem
from explainer.reports.diagnosis.outcome import build_outcome_blocks
from tests.support.failing_problems import (
    FAILING_PROBLEMS,
    THREE_ROWS_CSV,
    build_fit_options,
    build_objective_options,
    solve_failing_problem,
)
from tests.support.random_extended_problems import generate_extended_problem
from tests.support.runs import HOUSES, render_normalized_text, solve_options

UNFIXABLE_CAUSES = {
    "bad-row",
    "one-class",
    "absent-class",
    "unbounded",
    "infimum-not-attained",
    "edge",
    "staircase",
}


def test_every_cause_has_an_example():
    assert {*FAILING_PROBLEMS, "none"} == set(get_args(Cause))


@pytest.mark.parametrize("cause", FAILING_PROBLEMS)
def test_diagnosis_reports_outcome_and_cause(cause):
    assert (solve_failing_problem(cause).outcome, solve_failing_problem(cause).diagnosis.cause) == (
        FAILING_PROBLEMS[cause][0],
        cause,
    )


@pytest.mark.parametrize("cause", FAILING_PROBLEMS)
def test_fix_reproduces_verified_run(cause):
    before = solve_failing_problem(cause)
    if cause in UNFIXABLE_CAUSES:
        assert before.diagnosis.verified_fix is None
        return
    expected = before.diagnosis.verified_fix.result
    after = solve_problem(update_problem(before.prepared.problem, before.diagnosis.fix_changes))
    assert after.run.last_step == expected.run.last_step
    assert np.array_equal(after.analysis.final_parameters, expected.analysis.final_parameters)
    assert after.outcome == expected.outcome
    if cause not in ("batches", "short-batch", "flat-bottom"):
        assert after.outcome == "converged"
    if before.optimum and np.isfinite(before.analysis.final_cost):
        assert after.analysis.final_cost < before.analysis.final_cost


@pytest.mark.parametrize("cause", FAILING_PROBLEMS)
def test_report_has_outcome_cause_and_verified_fix(cause):
    result = solve_failing_problem(cause)
    text = render_normalized_text(build_outcome_blocks(result, Style()))
    assert FAILING_PROBLEMS[cause][0].replace("-", " ").capitalize() + ":" in text
    assert " Why " in text
    assert (" Fix " in text) == ("Tried here" in text) == bool(result.diagnosis.fix_changes)
    assert not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize(
    ("cause", "keys"),
    [
        ("ill-conditioned", {"scale", "rate"}),
        ("too-fast", {"rate"}),
        ("too-few-steps", set()),
        ("separable", {"l2"}),
        ("labels", {"cost", "rate", "scale"}),
        ("peak", {"start"}),
        ("nonsmooth", {"decay", "rate"}),
        ("uphill", {"optimizer"}),
    ],
)
def test_fix_changes_only_necessary_keys(cause, keys):
    assert set(solve_failing_problem(cause).diagnosis.fix_changes) <= {"steps", *keys}


def test_fix_converges_at_degenerate_minimum():
    fix = solve_options(**build_objective_options("x^4", 2, 0.2, 20)).diagnosis.verified_fix
    assert (fix.changes["optimizer"], fix.result.outcome) == ("newton", "converged")


def test_fix_restores_eps_after_division_by_zero():
    keys = build_fit_options(
        "x,z,y\n1,0,2\n2,0,3\n3,0,5", "linear", 0.1, 3, optimizer="adam", eps=0
    )
    assert solve_options(**keys, features=["x", "z"]).diagnosis.fix_changes["eps"] > 0


def test_fix_preserves_test_split():
    keys = build_fit_options(
        THREE_ROWS_CSV + "\n4,6\n5,8", "y = a*b*x", 0.01, 5, start="zeros", test=0.2, seed=3
    )
    before = solve_options(**keys)
    after = before.diagnosis.verified_fix.result
    assert before.prepared.test.row_numbers == after.prepared.test.row_numbers


def test_fix_is_empty_for_converged_run():
    assert solve_options(**HOUSES).diagnosis.fix_changes == {}


def test_penalty_fix_preserves_network_fit():
    model = "h = sigmoid(a*x + b*z + c); k = sigmoid(d*x + f*z + g); y = sigmoid(u*h + v*k + w)"
    keys = build_fit_options("x,z,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0", model, 1, 2000, cost="log-loss")
    diagnosis = solve_options(**keys).diagnosis
    assert diagnosis.cause == "separable"
    assert diagnosis.verified_fix.result.analysis.final_cost < np.log(2) / 2


def test_short_run_with_automatic_decay_needs_only_more_steps():
    rows = "x,y\n1,0\n2,0\n3,1\n4,0\n5,1\n6,1"
    result = solve_options(table=rows, cost="hinge", l2=0.5, steps=200)
    assert (result.outcome, set(result.diagnosis.fix_changes)) == ("unfinished", {"steps"})


def test_fix_includes_the_start_that_the_method_search_picked():
    before = solve_options(**generate_extended_problem(6106))
    fix = before.diagnosis.verified_fix
    after = solve_problem(update_problem(before.prepared.problem, fix.changes))
    assert isinstance(fix.changes["start"], dict)
    assert np.array_equal(after.analysis.final_parameters, fix.result.analysis.final_parameters)


@pytest.mark.parametrize("seed", [10106, 10431, 11232])  # Newton's `auto` rate; an equal minimum
def test_applied_fix_has_the_outcome_of_its_trial(seed):
    before = solve_options(**generate_extended_problem(seed))
    fix = before.diagnosis.verified_fix
    after = solve_problem(update_problem(before.prepared.problem, fix.changes))
    assert after.outcome == fix.result.outcome
    assert after.analysis.final_cost == fix.result.analysis.final_cost


def test_fix_search_tries_the_automatic_method_after_its_budget_is_exhausted(monkeypatch):
    monkeypatch.setattr("explainer.pipeline.fix_search._SEARCH_BUDGET_FRACTION", -1)
    result = solve_options(**HOUSES, optimizer="momentum", rate=1.0, steps=5)
    assert "start" not in result.diagnosis.fix_changes
    assert result.diagnosis.verified_fix.result.outcome == "converged"
