"""`explainer lessons` and `explainer learn`."""

import pytest

from explainer.course.catalog import find_lesson, list_lessons
from tests.support.commands import run_command
from tests.support.lessons import write_lesson


def test_lessons_lists_course_as_text_and_json():
    listing, text = run_command("lessons --format json").json, run_command("lessons").stdout
    assert [lesson["number"] for lesson in listing["lessons"]] == [
        *range(1, len(list_lessons()) + 1)
    ]
    assert listing["examples"][:6] == ["tiny", "houses", "prius", "two-houses", "homes", "rent"]
    for lesson in listing["lessons"]:
        assert lesson["questions"] >= 4
        assert lesson["name"] in text and lesson["title"] in text


def test_lessons_check_defaults_to_bundled_course(monkeypatch):
    # The course tests validate each lesson, so the validator is stubbed here.
    monkeypatch.setattr("explainer.cli.lessons.validate_lesson", lambda _: [])
    expected = f"Checked {len(list_lessons())} lessons: no faults.\n"
    assert run_command("lessons check")[:2] == (0, expected.encode())


def test_lessons_check_reports_file_and_line(tmp_path):
    write_lesson(tmp_path, name="1-sound.md")
    invalid_path = write_lesson(tmp_path, "Show: fit", "Show: \x1b[2Jfit", name="2-faulty.md")
    (tmp_path / "README.md").write_text("Not a lesson.")
    completed = run_command("lessons check", tmp_path)
    assert completed.status == 1
    assert completed.stdout.startswith(f"{invalid_path}:17: ")
    assert completed.stdout.endswith("Checked 2 lessons: 1 fault.\n")
    assert "\x1b" not in completed.stdout
    assert run_command("lessons check --format json", tmp_path).json["faults"][0]["line"] == 17


@pytest.mark.parametrize("query", ["2", "02", "line", "Line", "lesson 2", "02-line"])
def test_find_lesson_accepts_number_or_name(query):
    assert find_lesson(query).number == 2


def test_find_lesson_accepts_path(tmp_path):
    path = write_lesson(tmp_path)
    for query in (path, path.with_suffix(""), tmp_path):
        assert find_lesson(str(query)).path == path


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("learn 99", "from 1 to 21"),
        ("learn gradeint", "Did you mean gradient?"),
        ("learn 1", "needs a terminal"),
        ("learn -o one.pdf", "Name the lesson"),
        ("learn 1 --format python", "Python"),
        ("lessons chekc", "lessons check"),
        ("lessons check a b", "one directory"),
    ],
)
def test_bad_input_exits_with_status_2_and_hint(command_line, message):
    completed = run_command(command_line)
    assert completed.status == 2
    assert message in completed.stderr


def test_handout_lists_answers_last(tmp_path):
    path = write_lesson(tmp_path)
    pages, answers = run_command("learn --format text", path).stdout.split("\nAnswers\n")
    assert "The cost starts at 6.3333" in pages
    assert "−7.6667" in answers and "−7.6667" not in pages
    assert run_command("learn --no-answers", path).stdout.strip() == pages.strip()
    questions = [
        page["question"] for page in run_command("learn --format json", path).json["pages"]
    ]
    assert questions[1]["answer"] == "2"


def test_handout_suffix_selects_format(tmp_path):
    assert (
        run_command("learn", write_lesson(tmp_path), "-o", output_path := tmp_path / "a.pdf").status
        == 0
    )
    assert output_path.read_bytes().startswith(b"%PDF")


def test_handout_does_not_overwrite_lesson(tmp_path):
    original_content = (path := write_lesson(tmp_path)).read_bytes()
    assert "would overwrite" in run_command("learn", path, "-o", path).stderr
    assert path.read_bytes() == original_content


def test_lessons_lists_directory_by_path(tmp_path):
    path = write_lesson(tmp_path, name="1-sound.md")
    assert str(path) in run_command("lessons", tmp_path).stdout
