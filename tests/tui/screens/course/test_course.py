"""Every bundled lesson, completed by keyboard at the minimum terminal size."""

import re
from collections import Counter
from functools import cache, partial

import pytest

from explainer.course.catalog import list_lessons
from explainer.course.parser import load_lesson
from explainer.course.problem_blocks import solve_problem_block
from explainer.course.progress import open_progress
from explainer.course.validation import validate_lesson
from explainer.tui.screens.course.screen import LessonScreen
from tests.support.ui import run_app

# Reference values that each lesson must display, by lesson name.
EXPECTED_NUMBERS = {
    "learning": ["0.9 + 0.06", "0.32"],
    "errors": ["1,780", "51,680", "41,148", "1,080", "95,688", "293,728", "93,529.41"],
    "squares": [
        *("917,340,000", "675,707,259", "6,595,340,000", "7,252,615,259"),
        *("2,385,650.87", "1,520,870.51", "75,243.8", "454.274", "574,945", "107,135.5"),
    ],
    "update": ["−3.3333", "−7.6667", "6.3333", "1.2826"],
    "testing": ["80:20", "1.68", "0.32"],
    "vectors": ["2·2 + 0·7 = 4", "5w₁ + w₂ = 20"],
    "softmax": ["10.475", "0.2595", "0.7054"],
    "backpropagation": ["16  24", "0.84"],
    "newton": ["1.271", "0.6931"],
}


async def submit_wrong_answer(user, view):
    """Submit a wrong choice or the first anticipated answer, and return whether there was one."""
    exercise = view.attempt.exercise
    if exercise.kind == "choice":
        await user.press("2" if exercise.solution == "1" else "1")
    elif exercise.kind in ("number", "formula") and exercise.question.anticipated_answers:
        text = exercise.question.anticipated_answers[0].answer.text
        is_number = exercise.kind == "number"
        view.answer_input.value = f"{exercise.resolver.evaluate(text):.10g}" if is_number else text
        await user.press("enter")
    else:
        return False
    return True


async def submit_solution(user, view):
    exercise = view.attempt.exercise
    if exercise.choices:
        await user.press(exercise.solution)
    elif view.answer_input:
        view.answer_input.value = exercise.solution
        await user.press("enter")
    else:
        for value in re.findall(r"=([^,]+)", exercise.solution):
            await user.type_keys(f"{float(value):.4g}")
            await user.press("down")


@pytest.mark.parametrize("lesson", list_lessons(), ids=lambda lesson: lesson.name)
async def test_bundled_lesson_is_valid_and_completable(lesson, monkeypatch):
    solve_cached = cache(partial(solve_problem_block, load_lesson(lesson)))
    monkeypatch.setattr(
        "explainer.course.value_resolution.solve_problem_block", lambda _, name: solve_cached(name)
    )
    assert validate_lesson(lesson.path) == []
    screen_text = ""
    async with run_app(lambda: LessonScreen(lesson, open_progress())) as user:
        screen = user.app.screen
        for page_index in range(page_count := len(screen.session.titles)):
            await user.press(*["enter"] * bool(page_index))
            assert screen.page_view.text_column.max_scroll_y == 0, user.text
            if screen.page_view.attempt:
                if await submit_wrong_answer(user, screen.page_view):
                    assert len(screen.page_view.attempt.responses) == 1, user.text
                    assert not screen.page_view.attempt.is_solved, user.text
                    assert screen.page_view.text_column.max_scroll_y == 0, user.text
                await submit_solution(user, screen.page_view)
                assert screen.page_view.attempt.is_solved, user.text
                assert screen.page_view.text_column.max_scroll_y == 0, user.text
            screen_text += "\n".join(lines := user.lines)
            assert f"page {page_index + 1} of {page_count}" in lines[0]
        assert "Press enter" in user.text
    lesson_progress = open_progress().get(lesson)
    assert lesson_progress.finished
    assert len(lesson_progress.solved) == lesson.question_count >= 4
    assert [
        number for number in EXPECTED_NUMBERS.get(lesson.name, []) if number not in screen_text
    ] == []


def test_bundled_questions_vary_in_kind_and_correct_index():
    index_counts = Counter()
    for entry in list_lessons():
        questions = [page.question for page in load_lesson(entry).pages if page.question]
        assert {question.kind for question in questions} == {
            "choice",
            "number",
            "formula",
            "predict",
            "goal",
        }
        correct_indices = [
            index
            for question in questions
            for index, choice in enumerate(question.choices)
            if choice.is_correct
        ]
        assert len(set(correct_indices)) > 1, entry.name
        index_counts.update(correct_indices)
    assert max(index_counts.values()) < 0.45 * index_counts.total()
