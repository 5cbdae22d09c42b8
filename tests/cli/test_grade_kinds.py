"""`explainer grade` on each kind of worksheet, answered on paper, in Moodle or in Canvas."""

import csv
from pathlib import Path

import lxml.html
import pytest
from lxml import etree

from explainer.tutor.worksheets.kinds import KIND_TITLES
from tests.support.commands import run_command
from tests.support.quizzes import parse_cloze, read_assessment


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grade_rows(options, *rows):
    with Path("class.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return run_command(f"grade {options} --answers class.csv --format json").json


def list_verdicts(student):
    return [answer["verdict"] for answer in student["answers"]]


def strip_tags(source):
    return lxml.html.fromstring(f"<div>{source}</div>").text_content()


def build_moodle_response(question):
    """Return the text of `question`, and the right answers as Moodle's report has them."""
    text = question.findtext("questiontext/text")
    answers = [
        item.answer.split(":")[0] if name == "NUMERICAL" else strip_tags(item.answer)
        for name, alternatives in parse_cloze(text)
        for item in alternatives
        if item.is_correct
    ]
    response = "; ".join(f"part {number}: {answer}" for number, answer in enumerate(answers, 1))
    return strip_tags(text)[:200], response


def get_canvas_answer(item):
    value = item.find(".//{*}setvar").getparent().findtext(".//{*}varequal")
    choice = item.findtext(f".//{{*}}response_label[@ident='{value}']//{{*}}mattext")
    return strip_tags(choice) if choice else value


@pytest.mark.parametrize("kind", KIND_TITLES)
def test_grade_marks_every_box_of_a_moodle_question(kind):
    quiz = etree.fromstring(run_command(f"worksheet --kind {kind} --format moodle").stdout_bytes)
    text, response = build_moodle_response(quiz[1])
    header = ["Last name", "First name", "Question 1", "Response 1"]
    report = grade_rows(f"--kind {kind}", header, ["A", "B", text, response], ["C", "D", text, "-"])
    box_count = response.count("part ")
    assert list(map(list_verdicts, report["students"])) == [
        ["right"] * box_count,
        ["blank"] * box_count,
    ]


def test_grade_marks_moodle_questions_of_several_variants_for_one_student():
    quiz = etree.fromstring(
        run_command("worksheet --kind errors,rate --format moodle").stdout_bytes
    )
    cells = [*build_moodle_response(quiz[1]), *build_moodle_response(quiz[3])]
    header = ["Username", "Question 1", "Response 1", "Question 2", "Response 2"]
    (student,) = grade_rows("--kind errors,rate", header, ["ann", *cells])["students"]
    assert list_verdicts(student) == ["right"] * (cells[1] + cells[3]).count("part ")


@pytest.mark.parametrize("kind", ["rate", "hessian", "matrix-gradient"])
def test_grade_marks_each_canvas_question_on_its_own_variant(kind):
    run_command(f"worksheet --kind {kind} --variants 2 -o quiz.zip")
    groups = read_assessment(Path("quiz.zip").read_bytes()).findall(".//{*}section/{*}section")
    header, answered, blank = ["name", "id"], ["Ann", "1"], ["Bo", "2"]
    for index, group in enumerate(groups):
        items = group.findall("{*}item")
        for item in items:
            is_drawn = item is items[-(index % 2)]
            header += [f"{1000 + len(header)}: {strip_tags(item.findtext('.//{*}mattext'))}", "1.0"]
            answered += [get_canvas_answer(item), "1.0"] if is_drawn else ["", ""]
            blank += ["", "0.0" * is_drawn]
    report = grade_rows(f"--kind {kind}", [*header, "n correct"], [*answered, 0], [*blank, 0])
    assert list(map(list_verdicts, report["students"])) == [
        ["right"] * len(groups),
        ["blank"] * len(groups),
    ]


@pytest.mark.parametrize(
    ("kind", "header", "right", "wrong"),
    [
        ("errors", "Q3", "Guess B is better", "a"),  # the costs are 4.125 and 3.375
        ("errors", "better", "b", "guess A"),
        ("find-the-mistake", "first wrong", "4", "result 3"),
        ("find-the-mistake", "Q1b", "not-simultaneous", "a factor of two"),
        (
            "rate",
            "the three rates",
            "overshoot; approaches; it diverges",
            "bounces bounces bounces",
        ),
        ("rate", "Q3a", "-0,8", "0.8"),  # 1 − 0.144 × 12.5
        ("shapes", "Q2", "2 x 4; 2x1; (5, 2); (5,)", "4x2; 9; 2 by 7; none"),
        ("shapes", "Q4", "25", "24"),
    ],
)
def test_grade_marks_answers_in_words(kind, header, right, wrong):
    rows = [["id", "variant", header], ["a", 1, right], ["b", 1, wrong], ["c", 1, "no idea"]]
    students = grade_rows(f"--kind {kind}", *rows)["students"]
    verdicts = [set(list_verdicts(student)) for student in students]
    assert verdicts == [{"right"}, {"unexplained"}, {"unreadable"}]
