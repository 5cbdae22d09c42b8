"""Lesson validation reports each authoring error once, with its line number."""

import pytest

from explainer.course.validation import validate_lesson
from tests.support.lessons import LESSON, write_lesson

INVALID_EDITS = [
    ("{cost@0},", "{cots@0},", "Did you mean cost?"),
    ("{cost@0},", "{cost@9},", "no step 9"),
    ("{cost@0},", "{other:cost@0},", "no problem called other"),
    ("{cost@0},", "{cost@0 / },", "ends too soon"),
    ("{cost@0},", "{1 / theta1@0},", "no finite value"),
    ("{cost@0},", "{cell.x.4},", "no cell.x.4"),
    ("{cost@0},", "{`0`},", "no quantity 0"),
    ("{cost@0},", "{test.error},", "No row is held back"),
    ("{cost@0},", "{__import__('os')},", "no quantity"),
    ("$theta1$", "$theta1 +$", "ends too soon"),
    ("$theta1$", r"$\frac{\partial f}{\partial x}$", "not LaTeX"),
    ("$theta1$", "$2*{cost@0} = {cost@1}$", "On a calculator"),
    ("Show: fit", "Show: fitt", "Did you mean fit?"),
    ("Show: fit", "Show: fit of tree", "Did you mean three?"),
    ("Show: fit", "Show: fit at step 7", "no step 7"),
    ("Show: fit", "Show: slope q", "not a parameter"),
    ("Show: fit", "Show: walk film", "no pane film"),
    ("Show: fit", "Check: cost@1 > cost@0", "not true"),
    ("Show: fit", "Check: outcome is splendid", "An outcome is one of"),
    ("Show: fit", "<div>", "cannot contain HTML"),
    ("rate = 0.1\n", "rate = -1\n", "rate must be"),
    ("rate = 0.1\n", "rate 0.1\n", "key = value"),
    ("rate = 0.1\n", "rat = 0.1\n", "rate"),
    ("rate = 0.1\n", 'model = "y = w*x +"\n', "ends too soon"),
    ("```problem three", "```problem three from nowhere", "no file or example"),
    ("## Choose", "## Look ", "earlier page has this title"),
    ("- hint: Go from", "- hnit: Go from", "Did you mean hint?"),
    ("- hint: Go from left", "- hint: Go from {left}", "no quantity left"),
    ("  > Look again.", "  > Look at {cots@0}.", "no quantity cots"),
    ("- number: gradient.theta1@0", "- number: -7.667", "Name a quantity"),
    ("- if sum.theta1@0:", "- if sum.theta1@0 / 3:", "not a mistake"),
    ("- formula: gradient.theta1", "- formula: cost@0", "Name a formula"),
    ("- if mean(x):", "- if mean(q):", "no name q"),
    ("- solution: 0.15", "- solution: 0.001", "does not reach the goal"),
    ("- change: rate", "- change: data", "cannot change data"),
    ("- goal: cost@0 < 2", "- goal: cost@0 < 0.001", "do not reach this goal"),
    ("- goal: cost@0 < 2", "- goal: cost@0 < 200", "met before"),
    ("- goal: cost@0 < 2", "- goal: cost@0", "compares nothing"),
]


def test_valid_lesson_has_no_diagnostics(tmp_path):
    assert validate_lesson(write_lesson(tmp_path)) == []


@pytest.mark.parametrize(("old", "new", "message"), INVALID_EDITS)
def test_diagnostic_has_line_of_error(tmp_path, old, new, message):
    (diagnostic,) = validate_lesson(path := write_lesson(tmp_path, old, new))
    assert (diagnostic.path, diagnostic.line) == (path, LESSON[: LESSON.index(old)].count("\n") + 1)
    assert message in diagnostic.message


@pytest.mark.parametrize(
    ("old", "new", "heading", "message"),
    [
        ("- [x] Up", "- [ ] Up", "### Which way", "exactly one"),
        ("- [ ] Down", "- [x] Down", "### Which way", "exactly one"),
        ("- formula: gradient.theta1\n", "", "### Write the", "either choices"),
        ("Show: sliders", "Show: fit", "### Get the cost below 2", "a way to reach"),
    ],
)
def test_inconsistent_question_is_reported_at_heading(tmp_path, old, new, heading, message):
    (diagnostic,) = validate_lesson(write_lesson(tmp_path, old, new))
    assert diagnostic.line == LESSON[: LESSON.index(heading)].count("\n") + 1
    assert message in diagnostic.message


def test_validation_reports_all_errors_in_one_pass(tmp_path):
    edits = ("{cost@0},", "{cots@0},", "- hint:", "- hnit:", "solution: 0.15", "solution: 9")
    assert len(validate_lesson(write_lesson(tmp_path, *edits))) == 3


@pytest.mark.parametrize("content", [b"", b"\x00\xff\xfe\x01" * 50, b"# Title\n", b"x" * 300_000])
def test_non_lesson_file_is_reported_at_line_one(tmp_path, content):
    (path := tmp_path / "odd.md").write_bytes(content)
    assert {diagnostic.line for diagnostic in validate_lesson(path)} == {1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_lesson_with_bom_and_crlf_is_valid(tmp_path, encoding):
    (path := tmp_path / "mine.md").write_bytes(LESSON.replace("\n", "\r\n").encode(encoding))
    assert validate_lesson(path) == []


def test_paths_resolve_relative_to_lesson_file(tmp_path):
    (tmp_path / "points.csv").write_text("x,y\n1,2\n2,3\n3,5\n")
    (tmp_path / "points.toml").write_text('data = "points.csv"')
    table = 'table = "x,y\\n1,2\\n2,3\\n3,5"'
    assert validate_lesson(write_lesson(tmp_path, table, 'data = "points.csv"')) == []
    fence_edit = "problem three", "problem three from points.toml"
    assert validate_lesson(write_lesson(tmp_path, table, "", *fence_edit)) == []


def test_numbered_choices_are_valid(tmp_path):
    assert validate_lesson(write_lesson(tmp_path, "- [ ] Nowhere", "3. [ ] Nowhere")) == []


def test_rate_goal_preserves_automatic_scaling(tmp_path):
    """With one z-scored input, a learning rate of 1 reaches the minimum in one step."""
    (path := tmp_path / "mine.md").write_text(
        '# Mine\n\n```problem p\ntable = "x,y\\n1,52\\n2,55\\n3,64\\n4,70\\n5,73"\n```\n\n'
        "## Try\n\n### Land at once.\n\n- goal: cost@1 = best.cost\n- change: rate\n- solution: 1\n"
    )
    assert validate_lesson(path) == []
