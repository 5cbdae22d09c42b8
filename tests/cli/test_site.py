"""The files that `site`, `learn -o page.html` and `worksheet --self-marking` write."""

from pathlib import Path

import pytest

from tests.support.commands import run_command

LESSON = """# First

## Page

### Which?

- [ ] This
- [x] That
- hint: A secret hint.
- then: A secret reason.
"""
PROBLEM = 'title = "Bowl"\nobjective = "(x - 3)^2"\nrate = 0.1\nsteps = 2\n'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("course").mkdir()
    for name in ("01-first.md", "02-index.md"):
        Path("course", name).write_text(LESSON)
    Path("course/bowl.toml").write_text(PROBLEM)


def read_directory(name="out"):
    return {path.name: path.read_bytes() for path in Path(name).iterdir()}


def test_site_lists_lessons_and_only_named_problems():
    result = run_command("site course -o out --format json")
    assert [page["file"] for page in result.json["pages"]] == ["first.html", "index_2.html"]
    assert "get no page unless you name them" in result.stderr
    pages = run_command("site course/bowl.toml course -o out --format json").json["pages"]
    assert pages[0] == {"file": "bowl.html", "title": "Bowl"}
    index = Path("out/index.html").read_text("utf-8")
    assert all(f'href="{page["file"]}"' in index for page in pages)


def test_rebuild_deletes_only_its_own_unedited_pages():
    run_command("site course course/bowl.toml -o out")
    Path("out/notes.html").write_text("mine")
    Path("out/bowl.html").write_text("edited")
    assert run_command("site course/01-first.md -o out").status == 0
    files = read_directory()
    assert (files["notes.html"], files["bowl.html"]) == (b"mine", b"edited")
    assert "index_2.html" not in files


def test_site_refuses_to_replace_another_file():
    Path("out").mkdir()
    Path("out/index.html").write_text("mine")
    result = run_command("site course -o out")
    assert (result.status, read_directory()) == (2, {"index.html": b"mine"})
    assert "did not write it" in result.stderr


def test_failed_build_leaves_old_site_whole():
    run_command("site course -o out")
    old_files = read_directory()
    Path("course/01-first.md").write_text(LESSON.replace("This", "Other"))
    Path("course/02-index.md").write_text("# Broken\n\n## Page\n\nThe cost is {cost@0}.\n")
    result = run_command("site course -o out")
    assert (result.status, read_directory()) == (2, old_files)
    assert "02-index.md:5" in result.stderr


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("site course -o course/bowl.toml", "not a directory"),
        ("site course -o -", "Name a directory"),
        ("site nothing -o out", "no directory, file, lesson or example"),
        ("worksheet --self-marking -o sheet.pdf", "needs a whole HTML page"),
    ],
)
def test_bad_input_is_refused(command_line, message):
    result = run_command(command_line)
    assert result.status == 2
    assert message in result.stderr


def test_page_without_answers_holds_none():
    assert "A secret hint." in run_command("learn course/01-first.md --format html").stdout
    page = run_command("learn course/01-first.md --format html --no-answers").stdout
    assert "Which?" in page
    assert "secret" not in page and "<script" not in page


def test_plain_sheet_holds_no_answer_key():
    page = run_command("worksheet --kind update --format html").stdout
    assert "data-intervals" not in page and "<script" not in page
