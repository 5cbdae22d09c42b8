"""Grading has no false positives, no false negatives and no coincidental explanations."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from explainer import InputError, explain
from explainer.course.answer_normalization import normalize_formula_answer, normalize_number_answer
from explainer.course.catalog import read_lesson_entry
from explainer.course.session import LessonSession
from explainer.document import Style
from explainer.reports.step.trace import trace_quantity
from explainer.symbolic.expressions import find_variables
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.quantity_selection import select_step_quantities
from tests.support.calculator import collect_lines
from tests.support.grading import grade_lines
from tests.support.runs import HOUSES, solve_options
from tests.support.student import SimulatedStudent

PROBLEMS = {
    # Gradient (−10/3, −23/3); θ = (0.33333, 0.76667), then (0.48, 1.1089).
    "line": {"table": "x,y\n1,2\n2,3\n3,5", "rate": 0.1, "steps": 2},
    # (w, b) = (0.78333, 0.26667), then (1.26139, 0.42861), where J = 2.5412.
    "wb": {"table": "x,y\n1,3\n2,4\n4,9", "model": "y = w*x + b", "rate": 0.05, "steps": 2},
    "houses": HOUSES | {"scale": "zscore", "rate": 0.3, "steps": 2},
    "tiny-move": HOUSES | {"start": {"theta0": 60000, "theta1": 468}, "rate": 1e-7, "steps": 2},
    "adagrad": {"table": "x,y\n1,2\n2,3\n3,5", "optimizer": "adagrad", "rate": 0.1, "steps": 1},
    "one-row": {
        "table": "x,y\n2,1",
        "model": "h = tanh(w*x); y = v*h",
        "start": {"w": 0.4, "v": -0.6},
        "rate": 0.5,
        "steps": 1,
    },
    "ones": {"table": "x,y\n1,2\n1,4", "model": "y = w*x", "rate": 0.1, "steps": 1},
    "centered": {"table": "x,y\n-1,2\n0,3\n1,7", "rate": 0.1, "steps": 1},
    "powers": {"table": "x,y\n1,2\n2,3\n3,5", "features": ["x", "x^2"], "rate": 0.01, "steps": 1},
}


@cache
def get_result(problem):
    return explain(**PROBLEMS[problem])


def get_verdicts(result, *lines):
    return [answer.verdict for answer in result.check(*lines).answers]


@pytest.mark.parametrize(
    ("problem", "line", "is_correct"),
    [
        ("line", "theta1 -= alpha*dJ/dtheta1", True),
        ("line", "θ₁ −= α*mean((yhat - y)*x)", True),
        ("line", "theta1 += alpha*mean((y - yhat)*x)", True),
        ("line", "theta1 += alpha*dJ/dtheta1", False),
        ("line", "theta1 += 0.7667", True),
        ("line", "theta1 -= 0.7667", False),
        ("line", "theta1 *= 0.7667", False),
        ("line", "theta1@2 -= 0.1*(-3.422)", True),
        ("line", "theta1@2 -= 1.109", False),
        ("line", "theta0 += 0.3333, theta1 += 0.7667\ntheta1 -= α*(-3.422)", True),
        ("line", "theta1 = theta1 - 0.1*(-7.667) = 0.767", True),
        ("adagrad", "s_theta1 += g^2", True),
    ],
)
def test_check_applies_augmented_assignment(problem, line, is_correct):
    assert get_result(problem).check(line).correct is is_correct


@pytest.mark.parametrize(
    "line", ["J -= 6.33", "J != 6.33", "J <= 6.33", "-J = 6.33", "theta1 -= 0.1*7.67 = 0.767"]
)
def test_check_refuses_operator_that_it_would_drop(line):
    with pytest.raises(InputError):
        get_result("line").check(line)


@pytest.mark.parametrize(
    "line",
    [
        *("J = J", "J = 2*J/2", "cost@0 = J", "yhat = yhat", "yhat = y + (yhat - y)"),
        *("dJ/dθ1 = dJ/dθ1", "dJ/dθ1 = d/dθ1 (J + 0)", "dJ/dθ1 = g"),
    ],
)
def test_check_rejects_answer_that_repeats_question(line):
    (answer,) = get_result("line").check(line).answers
    assert not answer.correct
    assert "repeats the question" in answer.explanation


def test_lesson_keeps_operator_of_augmented_assignment():
    assert normalize_formula_answer("w -= rate*g") == ["w - (rate*g)"]
    assert normalize_number_answer("w -= 0.77") == ["w - (0.77)"]


def test_network_lesson_rejects_formula_that_holds_only_for_one_row():
    session = LessonSession(
        read_lesson_entry(Path(__file__).parents[3] / "lessons/14-network.md"), Style()
    )
    exercise = session.get_page(session.titles.index("The other weight"))[0].exercise
    assert exercise.grade("mean((yhat - y)*h)").is_correct
    assert not exercise.grade("mean(yhat - y)*h").is_correct


def test_check_accepts_repeated_question_that_opens_derivation():
    assert get_result("line").check("dJ/dθ1 = d/dθ1 J", "= mean((yhat - y)*x)", "J@0 = J = 6.33")


@pytest.mark.parametrize(
    ("problem", "lines", "expected"),
    [
        ("line", "J = 6.33 = mean((yhat - y)^2)/2", ["right"]),
        ("line", "dJ/dθ1 = -7.67 = mean((yhat - y)*x)", ["right"]),
        ("line", "dJ/dθ1@0 = 7.67 = mean((y - yhat)*x)", ["mistake"]),
        ("line", "dJ/dθ1 = mean((y - yhat)*x) = 7.67", ["mistake"]),
        # tanh(0.8) = 0.66404, so the wrong formula gives −1.39842 × 0.66404².
        ("one-row", "dJ/dv = -0.6166\ndJ/dv = (yhat - y)*h^2", ["carried", "unexplained"]),
    ],
)
def test_check_grades_number_with_its_formula(problem, lines, expected):
    check = get_result(problem).check(lines)
    assert [answer.verdict for answer in check.answers] == expected
    assert str(check)


@pytest.mark.parametrize(
    ("problem", "line", "verdict"),
    [
        ("houses", "gradient.theta1@0 = -762248/4", "right"),
        ("houses", "gradient.theta1@0 = -762000/4", "right"),
        ("houses", "gradient.theta1@0 = -768248/4", "unexplained"),
        ("houses", "theta1@1 = 0 + 0.3*(-190562)", "mistake"),
        ("line", "theta1@1 = 0 - 0.1*(-7.7)", "coarse"),
        ("line", "cost@0 = 101 - 95.5", "unexplained"),
        ("tiny-move", "theta1@1 = 468 - 1e-7*126000", "right"),
        ("tiny-move", "theta1@1 = 468 + 1e-7*126000", "mistake"),
    ],
)
def test_check_allows_for_rounded_operands(problem, line, verdict):
    assert get_verdicts(get_result(problem), line) == [verdict]


def iter_printed_calculations(result, step, style):
    for quantity in select_step_quantities(result, step):
        line = collect_lines(trace_quantity(result, quantity, style).blocks)[0]
        if len(line.sides) > 1 and not find_variables(line.sides[-2]):
            yield f"{quantity} = {to_source(line.sides[-2])} = {to_source(line.sides[-1])}"


@pytest.mark.parametrize("seed", range(12))
def test_grader_accepts_printed_calculations(seed):
    fixed_problems = [PROBLEMS["houses"], PROBLEMS["tiny-move"], PROBLEMS["one-row"]]
    result = solve_options(**fixed_problems[seed] if seed < 3 else SimulatedStudent(seed).options)
    lines = [
        line
        for step in range(result.run.last_step)
        for line in iter_printed_calculations(result, step, Style())
    ]
    assert len(lines) >= 5
    for line in lines:
        assert grade_lines(result, [line])[0].is_correct, line
    assert all(grade.is_correct for grade in grade_lines(result, lines))


def compute_mse(w, b, x, y):
    return np.mean((w * np.array(x) + b - np.array(y)) ** 2)


@pytest.mark.parametrize(("w", "b"), [(4 / 3, 11 / 15), (1.333, 11 / 15), (1.333, 0.7333)])
def test_check_follows_wrong_answer_at_calculator_precision(w, b):
    data = {"x": [1, 1, 3], "y": [3, 3, 5]}
    result = explain(data, model="y = w*x + b", cost="mse", rate=0.1, steps=1)
    lines = ["dJ/dw = -13.33", "w = 1.333", "b = 0.7333", f"J = {compute_mse(w, b, **data):.5g}"]
    assert get_verdicts(result, *lines) == ["unexplained", "carried", "right", "carried"]


def test_check_does_not_accept_result_of_coarse_number():
    data = {"x": [1, 3, 3], "y": [1, 4, 6]}
    result = explain(data, model="y = w*x + b", cost="mse", rate=0.1, steps=1)
    lines = ["dJ/dw = -20", "w = 2", "b = 0.7333", f"J = {compute_mse(2, 0.7333, **data):.4g}"]
    assert get_verdicts(result, *lines) == ["coarse", "coarse", "right", "coarse"]
    assert "w@1, which has too few digits" in result.check(*lines).answers[-1].explanation


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("w = 1.2614, b = 0.42861", {"w@2": True, "b@2": True}),
        ("theta = (1.26, 0.429)", {"w@2": True, "b@2": True}),
        ("w = 1.2614\nb = 0.5", {"w@2": True, "b@2": False}),
        ("w = 1.4\nb = 0.42861", {"w@2": False, "b@2": True}),
        ("J = 2.541", {"cost@2": True}),
        ("w = 0.783, b = 0.267", {"w@1": True, "b@1": True}),
        ("w = 0.783, b = 0.429", {"w@1": True, "b@1": False}),
        ("dJ/dw = -15.67\nw = 1.2614", {"gradient.w@0": True, "w@1": False}),
    ],
)
def test_check_infers_final_step(lines, expected):
    assert {
        answer.quantity: answer.correct for answer in get_result("wb").check(lines).answers
    } == expected


@pytest.mark.parametrize(
    ("problem", "context", "line", "mistake"),
    [
        ("wb", "w@1 = 0.78333, b@1 = 0.26667", "w@2 = 1.272", "not-simultaneous"),
        ("line", "dJ/dθ1@0 = -7.667", "theta1@1 = 2.3", "missed-average"),
        ("line", "θ0@1 = 0.3333, θ1@1 = 0.7667", "cost@1 = 15.26", "added-gradient"),
    ],
)
def test_check_omits_mistake_contradicted_by_other_answers(problem, context, line, mistake):
    result = get_result(problem)
    assert result.check(line).answers[0].mistake == mistake
    assert result.check(context, line).answers[-1].verdict == "unexplained"


def test_check_omits_convention_contradicted_by_other_answers():
    result = get_result("line")
    assert "--cost mse" in result.check("J = 12.67").answers[0].explanation
    assert "--cost" not in result.check("J = 12.67", "dJ/dθ1 = -7.667").answers[0].explanation


def test_check_omits_mistake_that_fits_only_this_row_count():
    (answer,) = get_result("line").check("dJ/dθ1 = 1/(m - 1) sum((yhat - y)*x)").answers
    assert (answer.verdict, answer.mistakes) == ("unexplained", [])
    (answer,) = get_result("ones").check("dJ/dw = sum((yhat - y)*x)").answers
    assert answer.mistakes == ["missed-average"]


def test_check_seldom_explains_arbitrary_short_numbers():
    numbers = [f"{number / 10:.1f}" for number in range(13, 33)]
    verdicts = [get_verdicts(get_result("wb"), f"w@2 = {number}")[0] for number in numbers]
    assert verdicts.count("mistake") <= 1


@pytest.mark.parametrize(
    ("problem", "line", "is_correct"),
    [
        ("one-row", "dJ/dv = mean(yhat - y)*h", False),
        ("one-row", "dJ/dv = mean(yhat - y)*mean(h)", False),
        ("one-row", "dJ/dv = mean((yhat - y)*h)", True),
        ("one-row", "dJ/dv = (yhat - y)*h", True),
        ("one-row", "dJ/dv = (yhat - y)*h*y", False),
        ("one-row", "dJ/dw = (yhat - 1)*v*(1 - h^2)*2", True),
        ("ones", "dJ/dw = mean(yhat - y)", False),
        ("ones", "dJ/dw = mean((yhat - y)*x^2)", False),
        ("ones", "dJ/dw = 1/2*sum((yhat - y)*x)", True),
        ("ones", "dJ/dw = w - 3", True),
        ("centered", "dJ/dθ0 = mean(θ0 - y)", False),
        ("houses", "dJ/dθ0 = mean(θ0 - y)", True),  # scaling makes the mean input 0 on any table
        ("line", "dJ/dθ1 = 1/3*sum((yhat - y)*x)", True),
        ("powers", "dJ/dθ2 = mean((yhat - y)*x^2)", True),
    ],
)
def test_check_compares_formula_on_generated_rows(problem, line, is_correct):
    assert get_result(problem).check(line).correct is is_correct
