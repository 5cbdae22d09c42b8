import pytest

from explainer.document import Style
from explainer.reports.diagnosis.automatic_settings import build_settings_blocks
from explainer.reports.diagnosis.formatting import format_estimate
from explainer.reports.diagnosis.outcome import build_outcome_blocks
from tests.support.commands import run_command
from tests.support.failing_problems import (
    build_objective_options,
    solve_failing_problem,
)
from tests.support.runs import HOUSES, render_normalized_text, solve_options


def render_outcome(result):
    return render_normalized_text(build_outcome_blocks(result, Style()))


@pytest.mark.parametrize(
    ("cause", "fragments"),
    [
        (
            "ill-conditioned",
            ["step 37", "5,220 times", "size reach 1,365", "1.916e-6", "40 million steps"],
        ),
        ("too-fast", ["10% too large", "α < 1."]),
        ("bad-row", ["row 2", "log(xᵢ)", "is 0", "No parameters"]),
        ("bad-start", ["row 1", "is −1", "1 more row"]),
        ("left-domain", ["step 1", "x is −3", "α = 10"]),
        ("labels", ["y is −1 in row 1"]),
        ("separable", ["all 6 rows"]),
        ("short-batch", ["1 row of the 7"]),
        ("dead", ["at most −1"]),
        ("peak", ["down to −1"]),
        ("symmetry", ["starts at 0", "--start random"]),
    ],
)
def test_cause_text_quotes_problem_values(cause, fragments):
    text = render_outcome(solve_failing_problem(cause))
    assert [fragment for fragment in fragments if fragment not in text] == []


@pytest.mark.usefixtures("no_fix_search")
def test_cause_names_the_gradient_if_only_it_is_undefined():
    result = solve_options(objective="sqrt(x)", start={"x": 0})
    assert "The gradient needs" in render_normalized_text(build_outcome_blocks(result, Style()))


def test_step_estimate_matches_ill_conditioned_run():
    keys = build_objective_options("x^2 + 0.001*y^2", (1, 1), 0.5)
    assert "about 10,000 steps" in render_outcome(solve_options(**keys | {"steps": 20}))
    assert 7000 < solve_options(**keys).run.last_step < 15_000


def test_rate_limit_is_labeled_local_for_non_quadratic_cost():
    assert "local estimate" in render_outcome(
        solve_options(**build_objective_options("exp(x) + exp(-x)", 5, 0.5, 20))
    )


def test_printed_options_reproduce_run():
    text = render_normalized_text(build_settings_blocks(solve_options(**HOUSES, cost="rmse")))
    options = text.partition("To repeat this run, add ")[2]
    assert "--rate" in options
    automatic, explicit = (
        run_command(f"run houses --cost rmse --format json {arguments}")
        for arguments in ("", options)
    )
    assert automatic.json["final"] == explicit.json["final"]


def test_format_estimate_rounds_and_names_large_units():
    actual = [format_estimate(value) for value in (5219, 6_230_000, 5.7e12, 1e20)]
    assert actual == ["5,200", "6.2 million", "5.7 trillion", "1e20"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        (
            build_objective_options("x^2 + 0.00001*y^2", (1, 1), 0.5),
            "valley: it bends 100,000 times",
        ),
        (
            build_objective_options("x^2 + 0.002*y^2", (1, 1), 0.01),
            "At α = 0.01 each update covers only",
        ),
        (build_objective_options("x^2 + 0.001*y^2", (1, 1), 0.5), None),
        (
            build_objective_options("x^2 + 0.002*y^2", (1, 1), 0.5, 300_000),
            None,
        ),  # it converged long before the last step
    ],
)
def test_report_explains_long_converged_run(keys, reason):
    text = render_outcome(solve_options(**keys))
    assert "Converged" in text
    assert " Fix " not in text
    assert reason in text if reason else "Why" not in text
