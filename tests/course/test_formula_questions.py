"""The formula question of every bundled lesson, against manually derived formulas."""

import pytest

from explainer.course.catalog import find_lesson, list_lessons
from explainer.course.session import LessonSession
from explainer.document import Style
from explainer.printing.inline import format_inline

# By lesson number: the correct formula, and then its near misses.
FORMULAS = {
    1: ["base + extra*area", "base*area + extra", "base*extra*area", "base + extra*mean(area)"],
    2: ["theta0 + theta1*x", "theta0 - theta1*x", "theta0 + theta1*y", "(theta0 + theta1)*x"],
    3: ["yhat - y", "abs(yhat - y)", "mean(yhat - y)", "sum(yhat - y)", "(yhat - y)^2"],
    4: ["sum((yhat - y)^2)", "(yhat - y)^2", "mean((yhat - y)^2)", "sum(yhat - y)^2"],
    5: ["2*x", "2", "x^2/2", "2*abs(x)", "x*x"],
    6: [
        "-2*sum((y - yhat)*x2)",
        "-2*sum(y - yhat)*x2",
        "-2*sum(y - yhat)*sum(x2)",
        "-2*mean((y - yhat)*x2)",
        "-2*(y - yhat)*x2",
    ],
    7: ["mean((yhat - y)*x)", "mean(yhat - y)*x", "mean(yhat - y)*mean(x)", "sum((yhat - y)*x)"],
    8: ["10*x", "10", "7*x", "10*x^2", "10*abs(x)"],
    9: ["mean((yhat - y)*x2)", "mean(yhat - y)*x2", "mean(yhat - y*x2)", "sum((yhat - y)*x2)"],
    10: ["mean(abs(yhat - y))", "abs(yhat - y)", "mean(abs(yhat) - abs(y))", "mean(y - yhat)"],
    11: ["mean((yhat - y)*x)", "mean(yhat - y)*x", "mean(yhat*x)", "(yhat - y)*x"],
    12: ["2*(w - 4) + 2*w", "2*(w - 4) + w^2", "2*(w + 4) + 2*w", "2*w - 4 + 2*w"],
    13: ["x/5", "x^2/5", "abs(x)/5", "y/5", "x/20"],
    14: [
        "mean((yhat - y)*h)",
        "mean(yhat - y)*h",
        "(yhat - y)*mean(h)",
        "mean(yhat - y)*mean(h)",
        "mean(yhat - y*h)",
    ],
    15: ["X^T (X w - y)/m", "X^T (yhat - y)", "X (yhat - y)/m", "X^T yhat - y/m", "yhat - y"],
    16: ["mean((yhat - y)^2)/2", "(yhat - y)^2/2", "sum((yhat - y)^2)/2", "mean(abs(yhat - y))"],
    17: ["mean(yhat - y)", "sum(yhat - y)", "yhat - y", "mean((yhat - y) x^T)"],
    18: ["2*q*b", "2*q", "2*q*a", "q^2*b"],
    19: ["mean((yhat - y)*h)", "mean((yhat - y)*z)", "mean((yhat - y)*h^T)", "mean(yhat - y)"],
    20: ["4*a + 3*b", "4*a + 3", "3*a + 4*b", "4*a + 3*b + 2*b^2"],
    21: ["w - 6 + 2*w", "w - 6", "2*(w - 6) + 2*w", "w - 6 + w^2"],
}


def get_formula_exercise(lesson):
    session = LessonSession(lesson, Style())
    (index,) = (
        index
        for index, page in enumerate(session.lesson.pages)
        if page.question and page.question.kind == "formula"
    )
    return session.get_page(index)[0].exercise


@pytest.mark.parametrize("lesson", list_lessons(), ids=lambda lesson: lesson.name)
@pytest.mark.usefixtures("no_formula_mistake_search")
def test_formula_question_accepts_its_formula_and_rejects_near_misses(lesson):
    exercise = get_formula_exercise(lesson)
    correct, *near_misses = FORMULAS[lesson.number]
    near_misses += [f"-({correct})", f"2*({correct})"]
    assert exercise.grade(correct).is_correct
    assert [formula for formula in near_misses if exercise.grade(formula).is_correct] == []


@pytest.mark.parametrize(
    ("lesson_name", "response", "expected"),
    [
        ("softmax", "mean(y - yhat)", "predicted minus real"),
        ("softmax", "sum(yhat - y)", "The cost is a mean"),
        ("softmax", "mean((yhat - y) x^T)", "3×2"),
        ("vectors", "X (yhat - y)/m", "inner sizes"),
        ("vectors", "X^T yhat - y/m", "do not match"),
    ],
)
def test_array_formula_feedback_matches_response(lesson_name, response, expected):
    feedback = get_formula_exercise(find_lesson(lesson_name)).grade(response)
    assert expected in format_inline(feedback.explanation)


@pytest.mark.parametrize(
    ("response", "is_correct"), [("2qb", True), ("2ab^2", True), ("2qa", False), ("2(ab)^2", False)]
)
def test_formula_question_reads_adjacent_letters_as_product(response, is_correct):
    assert get_formula_exercise(find_lesson("graphs")).grade(response).is_correct == is_correct


def test_number_question_does_not_call_a_distant_power_of_ten_rounded():
    exercise = LessonSession(find_lesson("newton"), Style()).get_page(2)[0].exercise
    feedback = exercise.grade("10")  # the answer is 6
    assert not feedback.is_correct
    assert "rounds correctly" not in format_inline(feedback.explanation)
