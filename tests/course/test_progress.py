import errno
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from explainer.course.catalog import list_lessons, read_lesson_entry
from explainer.course.progress import LessonProgress, ProgressStore, open_progress
from tests.support.commands import run_command
from tests.support.lessons import write_lesson

FIRST_LESSON, SECOND_LESSON, *_ = COURSE = list_lessons()


@pytest.fixture
def file():
    return Path(os.environ["EXPLAINER_HOME"], "progress.json")


def make_solved_progress(title):
    return LessonProgress(title, frozenset([title]))


def test_resume_returns_latest_unfinished_lesson():
    assert open_progress().find_lesson_to_resume(COURSE) == FIRST_LESSON
    open_progress().record(SECOND_LESSON, make_solved_progress("a"))
    assert open_progress().find_lesson_to_resume(COURSE) == SECOND_LESSON
    open_progress().record(SECOND_LESSON, LessonProgress("z", finished=True))
    assert open_progress().find_lesson_to_resume(COURSE) == COURSE[2]
    expected = LessonProgress("z", frozenset("a"), True, completed=False)
    assert open_progress().get(SECOND_LESSON) == expected


def test_concurrent_stores_keep_all_updates():
    def record_pages(name):
        progress = open_progress()
        for number in range(5):
            progress.record(FIRST_LESSON, make_solved_progress(f"{name}{number}"))

    with ThreadPoolExecutor() as pool:
        list(pool.map(record_pages, "ab"))
    assert len(open_progress().get(FIRST_LESSON).solved) == 10


def test_stale_store_keeps_newer_page_of_other_lesson():
    open_progress().record(FIRST_LESSON, LessonProgress("early"))
    stale = open_progress()
    open_progress().record(FIRST_LESSON, LessonProgress("late"))
    stale.record(SECOND_LESSON, LessonProgress("elsewhere"))
    assert open_progress().get(FIRST_LESSON).page == "late"


@pytest.mark.parametrize(
    "damage", [b"", b'{"version": 1, "les', b"[]", b'{"version": 1, "lessons": 3}', b"\xff\x00"]
)
def test_corrupt_file_is_backed_up_and_reported(file, damage):
    for number in (1, 2):
        file.write_bytes(damage)
        progress = open_progress()
        (warning,) = progress.pop_warnings()
        assert f"progress.damaged-{number}.json" in warning
        progress.record(FIRST_LESSON, make_solved_progress("a"))
        assert open_progress().get(FIRST_LESSON).solved == {"a"}
    assert [path.read_bytes() for path in file.parent.glob("*damaged*")] == [damage] * 2


@pytest.mark.parametrize("opened_first", [False, True])
def test_file_with_newer_version_is_not_modified(file, opened_first):
    progress = open_progress()
    file.write_text(newer_content := json.dumps({"version": 2, "lessons": ["changed"]}))
    progress = progress if opened_first else open_progress()
    progress.record(FIRST_LESSON, make_solved_progress("a"))
    progress.record(FIRST_LESSON, make_solved_progress("b"))
    assert file.read_text() == newer_content
    assert progress.get(FIRST_LESSON).solved == {"a", "b"}
    (warning,) = progress.pop_warnings()
    assert "newer" in warning


def test_uncreatable_directory_is_reported_once(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EXPLAINER_HOME", str(tmp_path / "file" / "home"))
    progress = open_progress()
    progress.record(FIRST_LESSON, make_solved_progress("a"))
    progress.record(FIRST_LESSON, make_solved_progress("b"))
    assert progress.get(FIRST_LESSON).solved == {"a", "b"}
    (warning,) = progress.pop_warnings()
    assert "cannot be kept" in warning


def test_failed_write_keeps_file_and_is_retried(file, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    progress = open_progress()
    progress.record(FIRST_LESSON, make_solved_progress("a"))
    original_content = file.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        progress.record(FIRST_LESSON, make_solved_progress("b"))
    assert file.read_bytes() == original_content
    assert "no space" in progress.pop_warnings()[0]
    progress.record(SECOND_LESSON, make_solved_progress("c"))
    assert open_progress().get(FIRST_LESSON).solved == {"a", "b"}


def test_remote_store_does_not_access_file(file):
    open_progress().record(FIRST_LESSON, make_solved_progress("host"))
    original_content, remote_progress = file.read_bytes(), open_progress(is_remote=True)
    remote_progress.record(FIRST_LESSON, make_solved_progress("guest"))
    assert remote_progress.get(FIRST_LESSON).solved == {"guest"}
    assert file.read_bytes() == original_content


def test_custom_lesson_has_separate_progress_from_bundled_lesson(tmp_path):
    open_progress().record(
        read_lesson_entry(write_lesson(tmp_path, name=FIRST_LESSON.path.name)),
        make_solved_progress("a"),
    )
    assert open_progress().get(FIRST_LESSON) == LessonProgress()


@pytest.fixture
def released_titles(file):
    """Write a file of version 0.1, with 13 lessons done, and return that version's questions."""
    titles = json.loads(Path(__file__).with_name("released_questions.json").read_text("utf-8"))
    lessons = {
        name: {"page": "What you know now", "solved": solved, "finished": True}
        for name, solved in titles.items()
    }
    lessons["network"] = {"page": "Over to you", "solved": titles["network"], "finished": False}
    file.write_text(json.dumps({"version": 1, "latest": "network", "lessons": lessons}))
    return titles


def test_released_file_keeps_every_solved_question_and_finished_lesson(released_titles):
    progress = open_progress()
    solved_counts = {entry.name: len(progress.get_solved_titles(entry)) for entry in COURSE[:14]}
    assert solved_counts == {name: len(titles) for name, titles in released_titles.items()}
    assert len(re.findall(r" done$", run_command("lessons").stdout, re.MULTILINE)) == 13
    assert progress.find_lesson_to_resume(COURSE).name == "network"


def test_released_file_keeps_lesson_complete_after_question_is_added(released_titles):
    new_page = FIRST_LESSON.pages[1]._replace(title="New", keys=frozenset(["New"]))
    extended = FIRST_LESSON._replace(pages=(*FIRST_LESSON.pages, new_page))
    assert open_progress().is_complete(extended)
    open_progress().record(extended, LessonProgress("New"))
    assert open_progress().is_complete(extended)
    assert "New" not in open_progress().get_solved_titles(extended)


def test_saved_file_keeps_fields_of_released_version(released_titles, file):
    open_progress().record(COURSE[5], LessonProgress("Two houses"))
    open_progress().record_mistakes(["lost-minus"])
    saved = json.loads(file.read_text())
    assert saved["version"] == 1
    assert set(saved["lessons"]["gradient"]["solved"]) == set(released_titles["gradient"])


NEW_QUESTION = "## End", "## More\n\n### Again?\n\n- number: gradient.theta1@0\n\n## End"
NEW_TITLE = "## Work", "## Compute"
NEW_PROMPT = "What is the slope?", "What is the partial derivative?"


@pytest.mark.parametrize(
    "edits",
    [
        (*NEW_TITLE, *NEW_QUESTION),
        (*NEW_TITLE, *NEW_PROMPT),
        ("## Work", "## Compute\n\n<!-- was: Work -->", *NEW_PROMPT, *NEW_QUESTION),
    ],
)
def test_edited_lesson_keeps_solved_questions_and_completion(tmp_path, edits):
    original = read_lesson_entry(write_lesson(tmp_path))
    titles = frozenset(page.title for page in original.pages if page.has_question)
    open_progress().record(original, LessonProgress("End", titles, finished=True))
    edited = read_lesson_entry(write_lesson(tmp_path, *edits))
    assert open_progress().get_solved_titles(edited) == titles - {"Work"} | {"Compute"}
    assert open_progress().is_complete(edited)


def test_lesson_with_skipped_question_is_not_complete():
    titles = [page.title for page in FIRST_LESSON.pages if page.has_question]
    open_progress().record(FIRST_LESSON, LessonProgress("z", frozenset(titles[1:]), True))
    assert not open_progress().is_complete(FIRST_LESSON)
    open_progress().record(FIRST_LESSON, make_solved_progress(titles[0]))
    assert open_progress().is_complete(FIRST_LESSON)


def test_stale_store_does_not_restore_resolved_mistake():
    open_progress().record_mistakes(["lost-minus", "missed-rate"])
    stale = open_progress()
    open_progress().resolve_mistake("lost-minus")
    stale.record_mistakes(["factor-of-two"])
    assert set(open_progress().list_mistakes()) == {"missed-rate", "factor-of-two"}


def test_serialized_progress_includes_mistakes():
    restored = ProgressStore(None)
    ProgressStore(None, restored.merge_serialized).record_mistakes(["lost-minus"])
    assert restored.list_mistakes() == ["lost-minus"]
