"""`explainer check`, and the same from Python."""

import pytest
import sympy

from explainer import InputError, explain
from tests.support.commands import run_command
from tests.support.runs import LINE

CHECK = "check --table 'x,y\n1,2\n2,3\n3,5' --rate 0.1 --steps 3"


def test_check_exit_status_reflects_correctness():
    assert run_command(CHECK, "--answer", "cost@0 = 19/3").status == 0
    assert run_command(CHECK, "--answer", "cost@0 = 19/3", "--answer", "J@1 = 2").status == 1
    assert run_command(CHECK).status == 2


def test_check_reports_answer_file_as_json(tmp_path):
    answer_path = tmp_path / "page.txt"
    answer_path.write_text(
        "# mine\r\n\r\n∂J/∂θ₁@0 = −15.33\r\ntheta1@1 = 1.533\r\n", encoding="utf-16"
    )
    report = run_command(CHECK, "--answers", answer_path, "--format", "json").json
    gradient_entry, update_entry = report["answers"]
    assert (report["first_wrong"], update_entry["carried_from"]) == (0, 0)
    assert gradient_entry["mistake"] == update_entry["mistake"] == "factor-of-two"
    assert gradient_entry["expected"] == pytest.approx(-23 / 3)
    assert all("--cost mse" in entry["explanation"] for entry in report["answers"])


def test_check_reports_unreadable_line_and_grades_others():
    answer_text = "cost@0 = 6.33\nthet1@1 = 2\ngradient.theta1@0 = -15.33\ntheta1@1 = 1.533\n"
    completed = run_command(CHECK, "--answers", "-", "--format", "json", stdin=answer_text)
    answers = completed.json["answers"]
    assert [entry["verdict"] for entry in answers] == ["right", "unreadable", "mistake", "carried"]
    assert (completed.status, completed.json["first_wrong"], answers[3]["carried_from"]) == (
        1,
        2,
        2,
    )
    assert answers[1].keys() == answers[0].keys()
    assert "Line 2 of standard input" in answers[1]["explanation"]
    assert "Did you mean theta1?" in answers[1]["explanation"]


def test_check_counts_unreadable_answer_as_incorrect():
    completed = run_command(CHECK, "--answer", "cost@0 = 6.33", "--answer", "theta1@1 = (0.7")
    assert completed.status == 1
    assert "1 of 2 answers is right, and 1 could not be read." in completed.stdout
    assert "never closed" in completed.stdout
    assert not explain(**LINE).check("cost@0 = 6.33", "theta1@1 = (0.7")


@pytest.mark.parametrize(
    ("first_line", "verdict"), [("dJ/dtheta1 = mean((", "right"), ("dJ/dthet = 1", "unreadable")]
)
def test_check_continues_unreadable_line_only_with_known_quantity(first_line, verdict):
    check_result = explain(**LINE).check("cost@0 = 6.33", first_line, "= mean((yhat - y)*x)")
    assert [answer.verdict for answer in check_result.answers] == ["right", "unreadable", verdict]


def test_check_rejects_file_without_readable_answers():
    completed = run_command(CHECK, "--answers", "-", stdin="# mine\nthet1@1 = 2\n")
    assert completed.status == 2
    assert "Line 2 of standard input" in completed.stderr


@pytest.mark.parametrize("suffix", ["txt", "md", "tex", "html", "pdf", "py"])
def test_check_writes_every_format(tmp_path, suffix):
    answers = ["--answer", "theta1@1 = 2.3", "--answer", "gradient.theta1 = mean(yhat - y)"]
    assert run_command(CHECK, *answers, "-o", tmp_path / f"marks.{suffix}").status == 1
    assert (tmp_path / f"marks.{suffix}").stat().st_size > 500


def test_check_does_not_overwrite_answer_file(tmp_path):
    answer_path = tmp_path / "page.txt"
    answer_path.write_text("cost@0 = 6.33")
    assert run_command(CHECK, "--answers", answer_path, "-o", answer_path).status == 2
    assert answer_path.read_text() == "cost@0 = 6.33"


def test_result_check_grades_answers():
    result = explain(**LINE)
    assert result.value("gradient.theta1@0") == pytest.approx(-23 / 3)
    assert result.check({"cost@0": 38 / 6, "theta1@1": sympy.Rational(23, 30)})
    check_result = result.check("cost@0 = 6.33", "theta1@1 = -0.767")
    assert [answer.mistake for answer in check_result.answers] == [None, "added-gradient"]
    assert not check_result.correct
    assert "uphill" in str(check_result)
    with pytest.raises(InputError, match="quantity"):
        result.check(6.33)


def test_check_truncates_long_initial_parameter_list():
    result = explain(
        [[(row + 1) * (column + 1) % 11 for column in range(10)] for row in range(5)], steps=1
    )
    assert "and 6 more" in str(result.check("cost@0 = 1234"))


@pytest.mark.parametrize(
    "prefix", ["Q1)", "Q2b", "Question 3:", "1a)", "(ii)", "2. (a) so", "Therefore,", "∴"]
)
def test_check_ignores_label_or_connective_before_answer(prefix):
    assert run_command(CHECK, "--answer", f"{prefix} dJ/dtheta1 = -23/3").status == 0


def test_check_accepts_final_parameters_in_original_units():
    # Least squares by hand: w = 300/20,000 and b = 10/3 − 200w.
    command = "check --table 'x,y;100,2;200,3;300,5' --format json --answer"
    answers = run_command(command, "theta0 = 0.333, theta1 = 0.0150").json["answers"]
    assert [answer["verdict"] for answer in answers] == ["right", "right"]
    assert [answer["expected"] for answer in answers] == pytest.approx([1 / 3, 0.015], rel=1e-3)
    assert run_command(command, "theta1@1 = 0.0150").status == 1


@pytest.mark.parametrize("scale", ["none", "zscore"])
def test_check_accepts_exact_optimum_only_of_converged_run(scale):
    table, answers = {"x": [1, 2, 3], "y": [2, 3, 5]}, ("theta0 = 1/3", "theta1 = 3/2")
    assert explain(table, scale=scale).check(*answers).correct
    assert not explain(table, scale=scale, rate=0.1, steps=5).check(*answers).correct


def test_check_accepts_whole_numbers_of_perfect_fit():
    result = explain({"x": [1, 2, 3], "y": [2, 4, 6]})
    assert result.check("theta0@last = 0", "theta1 = 2", "cost@last = 0").correct


@pytest.fixture(scope="module")
def logistic_result():
    table = {"hours": [1, 2, 3, 4], "passed": [0, 0, 1, 1]}
    return explain(table, model="logistic", notation="wb", start="w=0.5,b=-1", rate=0.1, steps=5)


@pytest.mark.parametrize(
    "page",
    [  # worked with NumPy
        "∇J = (-0.208, 0.0578)",
        "∇J = (0.0578, -0.208)",
        "(w, b) = (0.521, -1.006)",
        "theta0, theta1 = -1.006, 0.521",
        "Iteration 1\nw = 0.521\nIteration 2\nw = 0.539",
        "Step 1: update the weight\nStep 1: w = 0.521\nStep 2: w = 0.539",
        "p = 0.378, 0.5, 0.622, 0.731",
        "the cost is 0.489",
        "cross-entropy = 0.489",
        "Cost before update: 0.489",
        "gradient wrt w = -0.208 ✓",
        "**w_{t+1} = 0.521**",
    ],
)
def test_check_reads_working_as_written_on_paper(logistic_result, page):
    assert logistic_result.check(*page.splitlines()).correct
