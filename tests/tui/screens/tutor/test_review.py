"""Recording of mistakes on each screen, and their review."""

import re
from random import Random

import pytest

from explainer.course.catalog import find_lesson, read_lesson_entry
from explainer.course.progress import LessonProgress, open_progress
from explainer.document import Document, Paragraph, Style
from explainer.rendering.text import render_text
from explainer.tui.screens.course.screen import LessonScreen
from explainer.tui.screens.home.screen import HomeScreen
from explainer.tui.screens.tutor.check import CheckScreen
from explainer.tui.screens.tutor.practice import PracticeScreen
from explainer.tui.screens.tutor.review import ReviewScreen
from explainer.tutor.mistakes.search import MISTAKES
from explainer.tutor.worksheets.review import generate_review_exercise
from explainer.tutor.worksheets.review_specs import REVIEWABLE_MISTAKES
from tests.support.commands import run_command
from tests.support.lessons import write_lesson
from tests.support.runs import solve_named_problem
from tests.support.ui import run_app


async def submit(user, response):
    await user.type_keys(str(response))
    await user.press("enter")


def read_gradient_terms(text):
    """Return error times input for each row of the line problem in `text`."""
    x, y = ([*map(int, re.search(rf"\b{name}((?: +\d+){{4}})", text)[1].split())] for name in "xy")
    bias, weight = map(int, re.search(r"θ₀ = (\d+) and θ₁ = (\d+)", text).groups())
    return [(bias + weight * a - b) * a for a, b in zip(x, y, strict=True)]


@pytest.mark.parametrize("mistake", sorted(MISTAKES.keys() - {"missed-penalty", "wrong-broadcast"}))
def test_every_mistake_on_paper_has_a_solvable_exercise(mistake):
    assert mistake in REVIEWABLE_MISTAKES
    exercise = generate_review_exercise(mistake, Random(0), Style())
    assert exercise.grade(exercise.solution).is_correct
    assert len(render_text(Document("", tuple(exercise.givens)), 76).splitlines()) < 14
    assert render_text(Document("", (*exercise.worked_solution, *exercise.hints[-1].blocks)))


def test_exercise_on_a_vector_asks_for_its_gradient():
    exercise = generate_review_exercise("wrong-transpose", Random(0), Style())
    assert "the gradient ∂J/∂w" in render_text(Document("", (Paragraph(exercise.prompt),)))


async def test_mistake_leaves_review_only_after_unaided_answer():
    open_progress().record_mistakes(["missed-average", "unknown-id"])
    async with run_app(HomeScreen) as user:
        await user.press("r")
        assert "question 1 of 1" in user.lines[0]
        assert "averag" not in user.lines[0]
        total = sum(read_gradient_terms(user.text))
        await submit(user, total)
        assert "averag" in user.text
        await user.press("pagedown")
        assert "end of the review" in user.text
        await user.press("pageup", "down", "up")
        await submit(user, total / 4)
        assert "averag" in user.lines[0]
        await user.press("enter")
        assert "Still on your list" in user.text
        await user.press("enter", "r")
        await submit(user, sum(read_gradient_terms(user.text)) / 4)
        await user.press("enter")
        assert "No mistake is left" in user.text
    assert "missed-average" not in open_progress().list_mistakes()


async def test_review_without_mistakes_explains_itself():
    async with run_app(ReviewScreen) as user:
        assert "Nothing to review" in user.text
    assert "on screen only" in run_command("learn review --format text").stderr


@pytest.mark.parametrize(("is_presenting", "expected"), [(False, ["lost-minus"]), (True, [])])
async def test_lesson_records_mistake_unless_presenting(tmp_path, is_presenting, expected):
    lesson = read_lesson_entry(write_lesson(tmp_path))
    async with run_app(
        lambda: LessonScreen(lesson, open_progress()), is_presenting=is_presenting
    ) as user:
        await user.press("g", "down", "down", "enter")
        await submit(user, "7.6667")
        assert "minus" in user.text
    assert open_progress().list_mistakes() == expected


async def test_lesson_records_mistake_that_author_names():
    lesson, progress = find_lesson("gradient"), open_progress()
    progress.record(lesson, LessonProgress("A chain of rates"))  # the page's former title
    async with run_app(lambda: LessonScreen(lesson, progress)) as user:
        await submit(user, "-34000")
        assert "left out the first link" in user.text
        assert "<!--" not in user.text
    async with run_app(HomeScreen) as user:
        assert re.search(r"Review my mistakes +1 to do", user.text)
    assert open_progress().list_mistakes() == ["missed-chain-factor"]


async def test_practice_records_mistake():
    async with run_app(lambda: PracticeScreen(solve_named_problem("line"), 0)) as user:
        await user.press("down", "down", "down")
        await submit(user, "-10")
    assert open_progress().list_mistakes() == ["missed-average"]


async def test_check_records_each_mistake_once():
    async with run_app(lambda: CheckScreen(solve_named_problem("line"), [])) as user:
        await submit(user, "gradient.theta1@0 = -23")
        assert open_progress().list_mistakes() == ["missed-average"]
        user.app.progress.resolve_mistake("missed-average")
        await submit(user, "cost@0 = 6.3333")
    assert open_progress().list_mistakes() == []
