"""`explainer grade`. The expected values are worked by hand from the three rows."""

import csv
import io
import re
from pathlib import Path

import openpyxl
import pytest

import explainer
from explainer.course.catalog import list_lessons
from explainer.tutor.classroom.summary import LESSONS_BY_MISTAKE
from explainer.tutor.mistakes.search import MISTAKES
from tests.support.commands import run_command

QUESTIONS = "cost@0,gradient.theta1@0,theta1@1"
RIGHT = "6.333,-7.667,0.7667"  # 38/6, −23/3 and 23/30


@pytest.fixture(autouse=True)
def _problem_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text('table = "x,y\\n1,2\\n2,3\\n3,5"\nrate = 0.1\nsteps = 2\n')


def run_grade(text, options="--format json", problem="p.toml"):
    Path("class.csv").write_text(text)
    return run_command(f"grade {problem} --answers class.csv {options}")


def get_scores(report):
    return {student["id"]: student["score"] for student in report["students"]}


def save_workbook(*rows):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes", "for me"])
    sheet = workbook.create_sheet("Answers")
    for row in rows:
        sheet.append(row)
    workbook.save("class.xlsx")


def test_grade_credits_carried_answers_and_counts_students_by_mistake():
    result = run_grade(
        f"id,{QUESTIONS}\n007,{RIGHT}\n07,6.333,7.667,-0.7667\n7,,-7.667,-0.7667\n8,,,\n"
    )
    assert result.status == 0
    assert get_scores(result.json) == {"007": 3, "07": 2, "7": 1, "8": 0}
    assert result.json["mistakes"] == {"lost-minus": 1, "added-gradient": 1}
    assert [answer["verdict"] for answer in result.json["students"][1]["answers"]] == [
        "right",
        "mistake",
        "carried",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "student;cost@0;gradient.theta1@0;theta1@1\nann;6,333;−7,667;0,7667\n",
        'Week 3\n\nname,J,dJ/dθ₁,θ₁ at step 1\nann,"6,333",about -7.667,θ₁ = 0.7667 (I think)\n',
        "Timestamp,Username,Score,What is the cost at step 0?,"
        "2. Find the partial derivative with respect to theta1,Give theta1@1 to 4 digits\n"
        f"2026/03/01 9:15:02 AM GMT,ann,0 / 3,{RIGHT}\n",
        "ID,Start time,Completion time,Email,Name,cost@0,Points - cost@0,gradient.theta1@0,"
        "theta1@1\n1,3/1/26 9:15,3/1/26 9:20,anonymous,ann,38/6,0,-23/3,23/30\n",
        "name,id,section,submitted,attempt,9001: Find cost@0,1.0,9002: gradient.theta1@0,1.0,"
        "9003: theta1@1,1.0,n correct,n incorrect,score\n"
        "Ann Lee,ann,A,2026-03-01,1,6.333,1.0,-7.667,1.0,0.7667,1.0,3,0,3.0\n",
    ],
    ids=["decimal-commas", "stray-text", "google-forms", "microsoft-forms", "canvas"],
)
def test_grade_reads_exports(text):
    report = run_grade(text).json
    assert get_scores(report) == {"ann": 3}
    assert (report["problems"], report["notes"]) == ([], [])


def test_grade_needs_questions_for_numbered_columns_without_a_worksheet():
    text = (
        "Last name,First name,ID number,Email address,State,Grade/3.00,Response 1,Response 2,"
        "Response 3\nLee,Ann,,a@example.org,Finished,2.00,6.333,-,0.7667\nOverall average,,,,,2\n"
        "Wu,Bo,,b@example.org,Finished,0.00,-,-,-\n"
    )
    assert "--questions" in run_grade(text).stderr
    report = run_grade(text, f"--format json --questions {QUESTIONS}").json
    assert get_scores(report) == {"a@example.org": 2, "b@example.org": 0}
    assert (report["students"][0]["name"], report["problems"]) == ("Ann Lee", [])


def test_grade_reports_bad_rows_and_marks_the_rest():
    text = f"id,{QUESTIONS}\na,no idea,-7.667,not 0.7667\nA,{RIGHT}\n,{RIGHT}\nb,6,333,-7,667,1\n"
    report = run_grade(text + f"c,{RIGHT}\n").json
    assert get_scores(report) == {"a": 1, "c": 3}
    assert [(problem["row"], problem["kind"]) for problem in report["problems"]] == [
        (2, "unreadable-answer"),
        (2, "unreadable-answer"),
        (3, "repeated-student"),
        (4, "unreadable-row"),
        (5, "unreadable-row"),
    ]
    assert "Row 3 (A): it repeats the student of row 2" in run_grade(text, "-o marks.csv").stderr


def test_grade_tells_a_last_name_from_a_summary_row():
    text = (
        "Last name,First name,ID number,cost@0\nSum,Wing,7,6.333\nLi,Na,8,1\nOverall average,,,3\n"
    )
    assert get_scores(run_grade(text).json) == {"7": 1, "8": 0}


def test_grade_keeps_a_repeated_row_in_the_gradebook_and_in_json():
    text = f"id,{QUESTIONS}\na,6.333,,\nb,{RIGHT}\na,{RIGHT}\n"
    (repeat,) = run_grade(text).json["students"][0]["repeats"]
    assert (repeat["row"], repeat["score"], len(repeat["answers"])) == (4, 3, 3)
    rows = list(csv.DictReader(io.StringIO(run_grade(text, "--format csv").stdout)))
    assert [row["repeated rows, not counted"] for row in rows] == ["row 4 scores 3", ""]


def test_grade_reads_parentheses_as_a_minus_unless_the_column_has_signs():
    text = "id,gradient.theta1@0\na,(7.67)\nb,7.67\n"
    assert get_scores(run_grade(text).json) == {"a": 1, "b": 0}
    report = run_grade(text + "c,-7.67\nd,7.67-\n").json
    assert get_scores(report) == {"a": 0, "b": 0, "c": 1, "d": 1}
    assert [(item["row"], item["kind"]) for item in report["problems"]] == [
        (2, "unreadable-answer")
    ]


def test_grade_matches_roster_ids_that_lost_their_zeros_and_lists_absent_students():
    Path("roster.csv").write_text("name,id\nAda,0071\nBen,0072\nCy,0073\n")
    save_workbook(["id", "cost@0"], [72, 1.0], [71, 1.0], [99, 1.0])
    report = run_command("grade --roster roster.csv --answers class.xlsx --format json").json
    assert [(item["id"], item["name"], item["variant"]) for item in report["students"]] == [
        ("0072", "Ben", 2),
        ("0071", "Ada", 1),
    ]
    assert "no student of the roster" in report["problems"][0]["message"]
    assert "Cy (0073)" in report["notes"][-1]


def test_grade_marks_each_student_on_their_variant():
    variants = run_command("worksheet --variants 2 --seed 7 --format json").json["variants"]
    first, second = ([str(q["answer"]) for q in variant["questions"]] for variant in variants)
    names = [question["quantity"] for question in variants[0]["questions"]]
    options = "--seed 7 --variants 2 --format json"
    for headers in names, [f"Q{number}" for number in range(1, 11)]:
        rows = [["id", "variant", *headers], ["a", "1", *first], ["b", "Variant 2", *second]]
        rows += [["c", "3", *first], ["d", "", *first]]
        report = run_grade("\n".join(map(",".join, rows)), options, "").json
        assert get_scores(report) == {"a": 10, "b": 10}
        assert [(problem["row"], problem["kind"]) for problem in report["problems"]] == [
            (4, "unknown-variant"),
            (5, "unknown-variant"),
        ]
    assert report["notes"] == []
    report = run_grade("\n".join(map(",".join, rows[:2])), "--seed 8 --format json", "").json
    assert "--seed" in report["notes"][0]
    by_question = f"id,variant,Q2,Q3b,Q4\nb,2,{'; '.join(second[4:7])},{second[8]},{second[9]}\n"
    assert get_scores(run_grade(by_question, options, "").json) == {"b": 5}
    assert "Add a column variant" in run_grade("id,cost@0\na,1\n", options, "").stderr


def test_grade_keeps_typed_digits_and_restores_those_that_a_workbook_drops():
    options = "--rate 0.0913"  # θ₁ = 0.69997
    report = run_grade("id,theta1@1\na,0.700\nb,0.7\n", f"{options} --format json").json
    assert get_scores(report) == {"a": 1, "b": 0}
    save_workbook(["id", "theta1@1"], ["007", 0.7], [12, 0.8])
    marks = explainer.grade("p.toml", answers="class.xlsx", rate=0.0913)
    assert [student[:2] for student in marks.students] == [("007", 1), ("12", 0)]


def test_gradebook_has_no_formula_cell():
    ids = ["=1+1", "+1", "-1", "@A1", "a;=1", "007"]
    run_grade(f"id,{QUESTIONS}\n" + "".join(f"{id},{RIGHT}\n" for id in ids), "-o marks.csv")
    rows = list(csv.reader(io.StringIO(Path("marks.csv").read_text())))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'+1", "'-1", "'@A1", "a;'=1", "007"]
    explainer.grade("p.toml", answers="class.csv").save("marks.xlsx")
    sheet = openpyxl.load_workbook("marks.xlsx").active
    assert [(row[0].value, row[0].data_type, row[1].value) for row in list(sheet)[1:]] == [
        (id, "s", 3) for id in ids
    ]


def test_feedback_pages_have_safe_distinct_names_and_one_student_each():
    ids = ["../ann", "__/ann", "CON", "x" * 300, "ann"]
    rows = "".join(f"{id},9{index}.17,,\n" for index, id in enumerate(ids))
    run_grade(f"id,{QUESTIONS}\n{rows}", "--feedback pages --feedback-format text")
    pages = {path.name: path.read_text() for path in Path("pages").iterdir()}
    assert sorted(*set(re.findall(r"9\d\.17", page)) for page in pages.values()) == [
        f"9{index}.17" for index in range(5)
    ]
    assert all(re.fullmatch(r"[\w-]{1,100}\.txt", name) for name in pages)
    assert "94.17" in pages["ann.txt"] and "/ann" not in pages["ann.txt"]


def test_feedback_page_names_another_convention_without_its_option():
    run_grade(f"id,{QUESTIONS}\nann,12.67,,\n", "--feedback pages --feedback-format text")
    page = " ".join(Path("pages/ann.txt").read_text().split())
    assert "right in a course where" in page
    assert "--cost" not in page


def test_summary_has_shares_chart_and_lessons_and_names_no_student():
    text = f"id,{QUESTIONS}\nzelda,{RIGHT}\nbo,6.333,-7.667,-0.7667\n"
    run_grade(text, "-o marks.csv --summary summary.html")
    page = Path("summary.html").read_text()
    assert "<svg" in page
    assert re.search("50%.*explainer learn update", re.sub("<[^>]*>", "", page), re.DOTALL)
    assert "zelda" not in page


def test_every_mistake_has_a_lesson():
    assert set(MISTAKES) <= set(LESSONS_BY_MISTAKE)
    assert set(LESSONS_BY_MISTAKE.values()) <= {lesson.name for lesson in list_lessons()}


@pytest.mark.parametrize("options", ["-o class.csv", "--summary link.txt", "--feedback ."])
def test_grade_never_overwrites_the_answers(options):
    Path("link.txt").symlink_to("class.csv")
    Path("a.html").symlink_to("class.csv")
    text = f"id,{QUESTIONS}\na,{RIGHT}\n"
    assert "would overwrite" in run_grade(text, options).stderr
    assert Path("class.csv").read_text() == text


@pytest.mark.parametrize("path", ["class.xlsx", "class.csv"])
def test_check_points_to_grade_for_a_class_table(path):
    save_workbook(["id", "cost@0"], ["a", 6.333])
    Path("class.csv").write_text(f"id,{QUESTIONS}\na,{RIGHT}\n")
    result = run_command(f"check p.toml --answers {path}")
    assert (result.status, result.stdout) == (2, "")
    assert f"explainer grade PROBLEM --answers {path}" in result.stderr


def test_grade_takes_variants_from_a_roster_and_reads_a_moodle_sheet():
    questions = run_command("worksheet --variants 2 --format json").json["variants"][1]["questions"]
    response = "; ".join(f"part {i}: {q['answer']}" for i, q in enumerate(questions, 1))
    Path("roster.csv").write_text("name,id\nStudent 1,01\nStudent 2,02\n")
    text = f'id,Response 1\n02,"{response}"\n'
    assert get_scores(run_grade(text, "--roster roster.csv --format json", "").json) == {"02": 10}


@pytest.mark.parametrize(
    ("template", "score"),
    [
        ("theta1 = {theta1}, theta0 = {theta0}", 2),
        ("θ₁={theta1}\nθ₀={theta0}", 2),
        ("new theta1 = {theta1} and new theta0 = {theta0}", 2),
        ("theta1 = {theta0}; theta0 = {theta1}", 0),
        ("theta1 = {theta1}", 1),
        ("({theta0}, {theta1})", 2),
        ("[{theta0}; {theta1}]", 2),
        ("{theta0} and {theta1}", 2),
        ("{theta0}; {theta1};", 2),
    ],
)
def test_grade_matches_listed_answers_by_name_or_else_by_position(template, score):
    options = "--kind update --format json"
    questions = run_command(f"worksheet p.toml {options}").json["variants"][0]["questions"]
    answers = {question["quantity"]: question["answer"] for question in questions}
    cell = template.format(theta0=answers["theta0@1"], theta1=answers["theta1@1"])
    assert get_scores(run_grade(f'id,variant,Q3\n7,1,"{cell}"\n', options).json) == {"7": score}


def test_grade_matches_float_id_with_roster():
    Path("roster.csv").write_text("name,id\nAda,0071\nBen,0072\n")
    report = run_grade("id,cost@0\n72.0,1\n", "--roster roster.csv --format json").json
    assert [(item["id"], item["variant"]) for item in report["students"]] == [("0072", 2)]


@pytest.mark.parametrize(
    "template", ["{},1.5; -2; 3", '{},"1.5; -2; 3"', "{};1.5, -2, 3", "{},1.5 -2 3"]
)
@pytest.mark.parametrize("title", ["", "Week 3\n"])
def test_grade_takes_delimiter_from_header_when_cells_hold_lists(template, title):
    rows = "".join(f"{template.format(number)}\n" for number in range(30))
    text = f"{title}id{template[2]}Q2\n{rows}"
    students = run_grade(text, "--kind update --variants 1 --format json").json["students"]
    assert len(students) == 30
    assert [answer["answer"] for answer in students[-1]["answers"]] == ["1.5", "-2", "3"]


def test_grade_counts_multiline_cell_as_one_row():
    result = run_grade('id,cost@0,Comments\n1,6.33,"a\nb\nc"\n2,(6,\n', "-o marks.csv")
    assert result.stderr.startswith("Row 3 (2)")
