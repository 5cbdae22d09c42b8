"""Feedback is arithmetically correct, and hints and exercises apply to every kind of problem."""

import pytest

from explainer.document import Paragraph, Style
from explainer.printing.number_format import format_number
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.practice_round import PracticeRound
from explainer.tutor.exercises.quantity_selection import select_step_quantities
from explainer.tutor.grading.feedback import build_feedback_blocks, build_wrong_value_lines
from explainer.tutor.grading.grader import grade_response
from explainer.tutor.grading.report import build_check_document
from explainer.tutor.mistakes.search import MistakeSearch
from tests.support.calculator import assert_equation_holds, assert_rounded
from tests.support.grading import grade_lines
from tests.support.runs import (
    LINE,
    render_normalized_text,
    render_plain_text,
    solve_named_problem,
    solve_options,
)

RUN_NAMES = ["backwards", "root", "logistic", "network", "adam", "stochastic", "objective"]


@pytest.mark.parametrize("name", RUN_NAMES)
def test_wrong_value_lines_are_arithmetically_correct(name):
    result = solve_named_problem(name)
    quantity_by_kind = {quantity.kind: quantity for quantity in select_step_quantities(result, 1)}
    for quantity in quantity_by_kind.values():
        wrong_values = reversed(list(MistakeSearch(result, quantity).find_single_mistakes()))
        for wrong_value in {value.mistake: value for value in wrong_values}.values():
            lines = build_wrong_value_lines(wrong_value, Style())
            assert_rounded(to_source(lines[-1].sides[-1]), wrong_value.value)
            for equation in serialize_arithmetic(lines):
                assert_equation_holds(equation["left"], equation["right"])


def test_feedback_shows_mistake_calculation_and_line_to_redo():
    grade = grade_response(solve_named_problem("line"), "theta1@1", "2.3")
    without_solution, with_solution = (
        render_plain_text(build_feedback_blocks(grade, reveal_solution=reveal))
        for reveal in (False, True)
    )
    assert "not divided by m" in without_solution
    assert "0 − 0.1·(−23) = 2.3" in without_solution
    assert "redo is the partial derivative ∂J/∂θ₁ at step 0" in without_solution
    assert "7.6667" in with_solution
    assert "7.6667" not in without_solution


@pytest.mark.parametrize("name", RUN_NAMES)
def test_practice_hints_do_not_reveal_solution(name):
    result = solve_named_problem(name)
    practice = PracticeRound(result, 1, Style())
    for index, quantity in enumerate(select_step_quantities(result, 1)):
        practice.open_exercise(index)
        expected = get_quantity_value(result, quantity)
        for hint in practice.attempt.exercise.hints:
            assert (
                not render_plain_text(hint.blocks).rstrip().endswith(f"= {format_number(expected)}")
            )
        practice.submit_response(f"{expected:.8g}")
        assert practice.attempt.is_solved
    assert (
        practice.score == f"Of {len(practice)} questions: {len(practice)} right at the first try."
    )


@pytest.mark.parametrize("name", ["line", "logistic", "network", "objective"])
@pytest.mark.usefixtures("no_formula_mistake_search")
def test_derivation_exercises_accept_only_their_solution(name):
    result = solve_named_problem(name)
    practice = PracticeRound(result, None, Style())
    for index in range(len(practice)):
        practice.open_exercise(index)
        exercise = practice.attempt.exercise
        assert exercise.grade(exercise.solution).is_correct
        if exercise.choices:
            numbers = range(1, len(exercise.choices) + 1)
            assert sum(exercise.grade(str(number)).is_correct for number in numbers) == 1
        else:
            assert not exercise.grade(f"3*({exercise.solution})").is_correct
        if "finished formula" in render_plain_text([Paragraph(exercise.prompt)]):
            last_line = exercise.worked_solution[0].lines[-1]
            assert exercise.grade(to_source(last_line.sides[-1])).is_correct


def render_check_report(*lines, **options):
    return render_normalized_text(
        build_check_document(grade_lines(solve_options(**options or LINE), lines), Style()).blocks
    )


def test_report_explains_repeated_mistake_once():
    text = render_check_report("errors = 2, 3, 5", "dJ/dtheta1 = 7.67")
    assert text.count("The sign is flipped") == 1
    assert text.count("A lost minus sign, as in number 1.") == 2
    assert "Put the earlier answers right" in text


def test_report_distinguishes_arithmetic_error_from_wrong_expression():
    assert "starts out right" in render_check_report("J = 38/6 = 6.83")
    assert "starts out right" not in render_check_report("J = 41/6 = 6.83")


@pytest.mark.parametrize(
    "line", ["J is 6.33", "J is about 6.33", "J = 6.33 (approx)", "theta1 -> 0.767", "θ₁ → 0.767"]
)
def test_parser_accepts_words_and_arrows_as_equals_sign(line):
    assert "Right." in render_check_report(line)


# In row 1, z = 2 and ŷ = 0.881. ∂J/∂w₁ and ∂J/∂w₂ are −0.751 and 0.693.
LOGISTIC_OPTIONS = {
    "table": "x1,x2,y\n1,2,0\n2,-1,1\n3,1,1",
    "model": "logistic",
    "notation": "wb",
    "start": {"theta0": 0.5, "theta1": -0.5, "theta2": 1},
    "rate": 0.5,
    "steps": 2,
}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("yhat.1 = 0.119", "1 minus the true value"),
        ("yhat.1 = 2", "leaves out the activation function"),
        ("dw1 = 0.693", "That is the value of the partial derivative ∂J/∂w₂"),
        ("w = (-0.124, 0.653)", "1. w1@1 = -0.124 ✓ Right. 2. w2@1 = 0.653 ✓ Right."),
    ],
)
def test_report_names_confused_quantity_in_problem_notation(line, expected):
    assert expected in render_check_report(line, **LOGISTIC_OPTIONS)
