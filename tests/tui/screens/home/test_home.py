from explainer.course.catalog import list_lessons
from explainer.course.progress import LessonProgress, open_progress
from explainer.problem.examples import load_examples
from explainer.tui.screens.home.screen import HomeScreen
from tests.support.ui import run_app


async def test_home_fits_80x24_and_adds_descriptions_when_large():
    async with run_app(HomeScreen) as user:
        menu_labels = [
            "Open my file",
            "Paste a table",
            "Type a function",
            "Review my",
            "Start here: lesson 1",
        ]
        for label in [*(lesson.title for lesson in list_lessons()), *load_examples(), *menu_labels]:
            assert label in user.text
        assert "…" not in user.text
        await user.resize(140, 45)
        assert all(example.description in user.text for example in load_examples().values())


async def test_home_resumes_progress_except_for_remote_client():
    first, second, third, *_ = list_lessons()
    progress = open_progress()
    progress.record(
        first, LessonProgress("a page", frozenset(map(str, range(first.question_count))), True)
    )
    progress.record(third, LessonProgress("skipped to the end", finished=True))
    progress.record(list_lessons()[12], LessonProgress("beside the longest title"))
    progress.record(second, LessonProgress("a page"))
    async with run_app(HomeScreen) as user:
        assert f"Continue where you left off: lesson 2, {second.title}" in user.text
        assert f"✓  1  {first.title}" in user.text
        assert f"•  3  {third.title}" in user.text
        assert "1 of " in user.lines[0]
        assert "…" not in user.text
        await user.press("enter")
        assert second.title in user.lines[0]
    async with run_app(HomeScreen, is_remote=True) as user:
        await user.press("o")
        assert "Start here" in user.text
        assert "file" not in user.text


async def test_example_opens_and_escape_returns_home():
    async with run_app(HomeScreen) as user:
        await user.press("right", "down")
        assert load_examples()["houses"].description in user.text
        await user.press("enter", "right")
        assert "House prices" in user.lines[0]
        await user.press("escape")
        assert "Watch an example" in user.text


async def test_objective_prompt_validates_and_opens_walkthrough():
    async with run_app(HomeScreen) as user:
        await user.click("Type a function")
        await user.type_keys("(a-3)^2+")
        await user.press("enter")
        assert "^2+" in user.text
        assert "will adjust" not in user.text
        await user.type_keys("b^2")
        assert "Descent will adjust a and b." in user.text
        await user.press("enter")
        assert user.app.screen.session.problem.objective == "(a-3)^2+b^2"


async def test_banner_renders_at_every_width():
    async with run_app(HomeScreen, (140, 45)) as user:
        banner = user.app.screen.query_one("Banner")
        assert all(banner.render_visible_lines(width, 10) for width in range(1, 140))
