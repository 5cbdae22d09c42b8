from contextlib import asynccontextmanager

import pytest

from explainer.course.catalog import list_lessons, read_lesson_entry
from explainer.course.parser import load_lesson
from explainer.course.progress import LessonProgress, open_progress
from explainer.errors import InputError
from explainer.tui.screens.course.screen import LessonScreen
from tests.support.lessons import write_lesson
from tests.support.ui import run_app


@pytest.fixture
def lesson(tmp_path):
    return read_lesson_entry(write_lesson(tmp_path))


@asynccontextmanager
async def resume_lesson(lesson, page, **settings):
    open_progress().record(lesson, LessonProgress(page))
    async with run_app(lambda: LessonScreen(lesson, open_progress()), **settings) as user:
        yield user


async def test_next_response_replaces_unparsable_response(lesson):
    async with resume_lesson(lesson, "Work") as user:
        await user.type_keys([*"six", "enter", *"-23/3", "enter"])
        assert "Well worked." in user.text


async def test_incorrect_choice_gets_feedback_and_allows_retry(lesson):
    async with resume_lesson(lesson, "Choose") as user:
        await user.press("1")
        assert "Look again." in user.text
        await user.press("9", "tab")
        assert "Hint 1 of 2. Go from left" in user.text
        await user.click("Up")
        assert "Right. They rise." in user.text
    assert open_progress().get(lesson).solved == {"Choose"}


async def test_key_pressed_during_page_load_is_replayed(lesson):
    async with resume_lesson(lesson, "Choose", wait=False) as user:
        await user.press("1")
        assert "Look again." in user.text


async def test_goal_reports_empty_test_set():
    testing = next(entry for entry in list_lessons() if entry.number == 10)
    async with resume_lesson(testing, "Luck of the draw") as user:
        await user.type_keys(["0", "enter"])
        assert "No row is held back" in user.text


async def test_revealed_solution_is_not_recorded_as_solved(lesson):
    async with resume_lesson(lesson, "Work") as user:
        await user.press("tab", "tab", "tab")
        assert "Hint 3 of 3" in user.text
        assert "7.6667" not in user.text
        await user.press("tab")
        assert "Answer: −7.6667. Well worked." in user.text
    assert not open_progress().get(lesson).solved


async def test_answer_input_consumes_letters_and_allows_skipping(lesson):
    async with resume_lesson(lesson, "Work") as user:
        await user.type_keys("[b]qwxg")
        await user.press("enter")
        assert "[b]qwxg" in user.text
        assert "Type a number" in user.text
        await user.press("pagedown")
        assert "Write the slope." in user.text
        await user.press("left")
        assert "What is the slope?" in user.text


async def test_prediction_starts_playback(lesson):
    async with resume_lesson(lesson, "Foresee") as user:
        await user.press("down", "down", "enter")
        assert "It fell." in user.text
        assert "Lower is better" not in user.text and "upright" not in user.text
        assert (
            user.app.screen.page_view.figure_pane.walkthrough.is_playing
            or "step 3 of 3" in user.text
        )


async def test_goal_attempt_updates_plot_and_walkthrough(lesson):
    async with resume_lesson(lesson, "Tune") as user:
        initial_text = user.text
        await user.type_keys("2")
        await user.press("enter")
        assert "It grew to" in user.text
        assert user.lines[10:20] != initial_text.split("\n")[10:20]
        await user.press("ctrl+o")
        assert user.app.screen.walkthrough.session.problem.rate == 2
        await user.press("escape")
        await user.type_keys("0.15")
        await user.press("enter")
        assert "You did it." in user.text


async def test_slider_goal_is_reachable_with_arrow_keys(lesson):
    async with resume_lesson(lesson, "Slide") as user:
        await user.press("down", "shift+right", "shift+right")
        assert "You did it." in user.text


async def test_presenter_mode_reveals_incrementally_without_saving_progress(lesson):
    async with resume_lesson(lesson, "Tune", is_presenting=True) as user:
        await user.press("pagedown")
        assert "They rise." not in user.text
        await user.press("pagedown")
        assert "Answer: Up. They rise." in user.text
    assert open_progress().get(lesson) == LessonProgress("Tune", completed=False)


async def test_invalid_page_shows_diagnostic_and_is_skippable(tmp_path):
    invalid_lesson = read_lesson_entry(write_lesson(tmp_path, "{cost@0},", "{cots@0},"))
    async with resume_lesson(invalid_lesson, "Look", size=(200, 24)) as user:
        assert "cots" in user.text
        await user.press("enter")
        assert "Which way" in user.text


async def test_unparsable_lesson_exits_with_diagnostics(tmp_path):
    invalid_lesson = read_lesson_entry(write_lesson(tmp_path, "- [x] Up", "- [ ] Up"))
    async with resume_lesson(invalid_lesson, "") as user:
        pass
    assert isinstance(user.app.return_value, InputError)
    assert "mine.md:21:" in str(user.app.return_value)


async def test_last_page_reports_unsolved_count(lesson):
    async with resume_lesson(lesson, "End") as user:
        assert f"Unsolved: {lesson.question_count} of {lesson.question_count}" in user.text
        await user.press("g", "up", "enter")
        page_count = len(user.app.screen.session.titles)
        assert f"page {page_count - 1} of {page_count}" in user.lines[0]


async def test_last_page_opens_next_lesson_or_file_picker():
    *_, penultimate, last = list_lessons()
    async with resume_lesson(penultimate, "What you know now") as user:
        await user.press("enter")
        assert last.title in user.lines[0]
        await user.press("ctrl+g", "end", "enter", "enter")
        assert "Open" in user.text
        assert not isinstance(user.app.screen, LessonScreen)


async def test_slider_goal_is_not_met_by_a_prefix_of_a_typed_number(lesson):
    async with resume_lesson(lesson, "Slide") as user:
        await user.press("down", "1", "5", "enter")
        assert "You did it." not in user.text
        await user.press(*"1.5", "enter")
        assert "You did it." in user.text


@pytest.mark.parametrize(
    ("title", "keys"),
    [
        ("Choose", ["2"]),
        ("Work", [*"-23/3", "enter"]),
        ("Foresee", ["1"]),
        ("Slide", ["down", *"1.5", "enter"]),
    ],
)
async def test_question_accepts_response_after_reveal_and_revisit(lesson, title, keys):
    async with resume_lesson(lesson, title) as user:
        await user.press(*["tab"] * 4)
        assert "Answer:" in user.text
        await user.press("ctrl+g", "end", "enter")
        assert "Press g to go back" in user.text
        await user.press("g", "home", *["down"] * user.app.screen.session.titles.index(title))
        await user.press("enter")
        assert "Answer:" not in user.text
        await user.press(*keys)
    assert open_progress().get(lesson).solved == {title}


async def test_formula_with_a_factor_outside_the_mean_is_rejected_on_a_one_row_table():
    network = next(entry for entry in list_lessons() if entry.number == 14)
    title = next(
        page.title.text
        for page in load_lesson(network).pages
        if page.question and page.question.kind == "formula"
    )
    async with resume_lesson(network, title) as user:
        await user.type_keys([*"mean(yhat-y)*h", "enter"])
        assert "Right." not in user.text
        await user.type_keys([*"mean((yhat-y)*h)", "enter"])
        assert "Right." in user.text


async def test_choice_without_hint_does_not_offer_one(tmp_path):
    path = tmp_path / "01-choice.md"
    path.write_text("# Title\n\nSummary.\n\n## Page\n\n### Which?\n\n- [ ] Down\n- [x] Up\n")
    async with resume_lesson(read_lesson_entry(path), "Page") as user:
        assert "Press its number." in user.text
        assert "hint" not in user.text
        await user.press("1")
        assert "Try again." in user.text
