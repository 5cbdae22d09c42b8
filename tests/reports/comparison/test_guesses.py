import math

import pytest

from explainer.document import Style
from explainer.errors import InputError
from explainer.problem.options import make_problem
from explainer.reports.comparison.guesses import build_comparison_dict, build_comparison_document
from tests.support.commands import run_command
from tests.support.runs import HOUSES, LINE, render_plain_text

SAE_PROBLEM = make_problem(HOUSES | {"cost": "sae", "scale": "zscore"})
GUESSES = [{"theta0": 80000, "theta1": 528}, {"θ₀": 60000, "θ₁": 468}]


def test_comparison_dict_lists_unscaled_guesses_in_input_order():
    worse, better = build_comparison_dict(SAE_PROBLEM, GUESSES)["guesses"]
    assert (worse["cost"], better["cost"]) == (293728, 95688)
    assert better["predictions"] == [181680, 488220, 615048, 698820]


def test_comparison_document_ranks_guesses_by_cost():
    text = render_plain_text(build_comparison_document(SAE_PROBLEM, GUESSES, Style()))
    assert text.index("Guess 2:") < text.index("Guess 1:")
    assert "Guess 2 has the lowest cost" in text


def test_comparison_ranks_undefined_cost_last():
    problem, guesses = make_problem(LINE | {"model": "y = log(w*x)"}), [{"w": -1}, {"w": 2}]
    command_result = run_command(
        "compare --model 'y = log(w*x)' --guess w=-1 --format json --table", LINE["table"]
    )
    assert command_result.json["guesses"][0]["cost"] is None
    text = render_plain_text(build_comparison_document(problem, guesses, Style()))
    assert "Guess 2 has the lowest cost" in text and "undefined" in text and "nan" not in text


def test_comparison_reports_tied_guesses():
    document = build_comparison_document(
        make_problem({"objective": "x^2"}), [{"x": 1}, {"x": -1}], Style()
    )
    assert "Guesses 1 and 2 tie" in render_plain_text(document)


def test_comparison_notes_missing_parameter_and_rejects_unknown_parameter():
    assert "no value for theta0" in build_comparison_dict(SAE_PROBLEM, [{"theta1": 1}])["notes"][-1]
    with pytest.raises(InputError, match="Guess 1 names w"):
        build_comparison_dict(SAE_PROBLEM, [{"w": 1}])


def test_compare_ranks_vector_guesses_and_names_their_values():
    text = run_command("compare least-squares --guess w=[1,3] --guess w=[2,3]").stdout
    assert "Guess 2: w = [2, 3]" in text and "Guess 2 has the lowest cost" in text


@pytest.mark.parametrize(
    ("arguments", "expected_cost"),
    [
        ("least-squares --guess w=[1,3]", 1 + 1 + 4 + 0),
        ("xor --guess 0", math.log(2)),  # the shapes come from the problem's start
        ("--objective 'norm(w)^2' --guess w=[3,4]", 25),  # the shape comes from the guess
    ],
)
def test_compare_computes_the_cost_of_array_guesses(arguments, expected_cost):
    (guess,) = run_command(f"compare {arguments} --format json").json["guesses"]
    assert guess["cost"] == pytest.approx(expected_cost)
