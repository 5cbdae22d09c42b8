"""A client is offered no file, shell command or command-line option."""

import re

import pytest

from explainer import client_limits, explain
from explainer.course.catalog import list_lessons
from explainer.course.parser import load_lesson
from explainer.course.progress import LessonProgress, ProgressStore
from explainer.document import Style
from explainer.printing.client_wording import reword_code, reword_message
from explainer.problem.problem_file import load_problem
from explainer.rendering import pdf
from explainer.rendering.formats import DOCUMENT_FORMATS
from explainer.rendering.options import PrintOptions
from explainer.tui.screens.course.screen import LessonScreen
from explainer.tui.screens.home.screen import HomeScreen
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.ui import run_app

UNAVAILABLE_OFFER = re.compile(r"(?<![\w-])--[a-z]+|\b[Ss]ave\b|my.file|(problem|data) file")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Try --rate 0.1 --scale zscore.", "Try rate = 0.1, scale = zscore."),
        ("Set it with --start; otherwise 0.", "Set it with the start setting; otherwise 0."),
        ("Choose another --target.", "Choose another target."),
        ("--test names row 9.", "The test setting names row 9."),
        ("Six go the same way; --detail full shows them.", "Six go the same way."),
        ("It is 0.5. explainer derive --order 2 derives it. So.", "It is 0.5. So."),
        ("w--rate and --verbose stay.", "w--rate and --verbose stay."),
    ],
)
def test_reword_message_replaces_options_with_settings(message, expected):
    assert reword_message(message) == expected


def test_lessons_offer_a_client_no_shell_command():
    for lesson in list_lessons():
        assert all(map(reword_code, re.findall(r"```sh\n([^`]*)", lesson.path.read_text("utf-8"))))


@pytest.mark.parametrize("output_format", DOCUMENT_FORMATS)
def test_download_offers_a_client_no_option(output_format, monkeypatch):
    monkeypatch.setattr(client_limits, "_active_limits", {"steps": 1000})
    monkeypatch.setattr(pdf, "render_document", lambda *args: pdf.render_typst(*args).encode())
    style = Style(sections=frozenset({"conventions", "result"}))
    result = explain("houses", scale="none", rate=0.01)
    text = result.render(output_format, style, PrintOptions(width=500)).decode()
    assert "zscore" in text
    assert not re.search(r"-\S*scale\W+zscore", text)


async def test_walkthrough_offers_a_client_no_save_or_option():
    problem = load_problem("houses")
    async with run_app(lambda: WalkthroughScreen(problem), (140, 45), is_remote=True) as user:
        text = user.text
        for key in ("right", "right", "question_mark", "escape", "end"):
            await user.press(key)
            text += user.text
    assert "scale = zscore" in " ".join(text.split())
    assert not UNAVAILABLE_OFFER.findall(text)


async def test_home_and_lesson_offer_a_client_no_file_or_shell_command():
    lesson, progress = list_lessons()[13], ProgressStore(None)
    progress.record(lesson, LessonProgress(load_lesson(lesson).pages[-1].title.text))
    async with run_app(HomeScreen, (140, 45), is_remote=True) as user:
        text = user.text
        await user.press("question_mark")
        text += user.text
        await user.app.push_screen(LessonScreen(lesson, progress))
        await user.wait_for_text("paste them on the home screen")
        assert not UNAVAILABLE_OFFER.findall(text + user.text)
