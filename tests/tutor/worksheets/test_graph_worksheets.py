import json
import re

import pytest
import sympy

from tests.support.commands import run_command


def load_variants(arguments):
    command = run_command(f"worksheet --kind graph --format json {arguments}")
    return json.loads(command.stdout)["variants"]


def test_graph_keys_match_sympy_and_expect_a_missed_path():
    variants = load_variants("--variants 6")
    assert len({variant["problem"]["objective"] for variant in variants}) > 3
    for variant in variants:
        functions = {"relu": lambda value: sympy.Max(value, 0), "max": sympy.Max}
        for statement in variant["problem"]["objective"].split(";"):
            name, _, formula = statement.rpartition("=")
            objective = functions[name.strip()] = sympy.sympify(formula, functions)
        point = variant["problem"]["start"]
        answers = {question["quantity"]: question["answer"] for question in variant["questions"]}
        for name in point:
            expected = float(objective.diff(name).subs(point))
            assert answers[f"gradient.node.{name}@0"] == pytest.approx(expected)
        assert any("missed-path" in question["wrong"] for question in variant["questions"])


def test_graph_worksheet_folds_a_network_with_arrays():
    (variant,) = load_variants("xor")
    answers = {item["quantity"]: item["answer"] for item in variant["questions"]}
    expected = answers["node.folded.yhat.1@0"] - 1  # ŷ − y, for log-loss and a label of 1
    assert answers["gradient.node.folded.z2.1@0"] == pytest.approx(expected)


@pytest.mark.parametrize(("problem", "parameter"), [("", "x"), ("houses", "theta1")])
def test_grade_reads_graph_columns_without_row_or_step(problem, parameter, tmp_path):
    (variant,) = load_variants(problem)
    answers = {
        re.sub(r"(\.1)?@0", "", item["quantity"]): item["answer"] for item in variant["questions"]
    }
    names = ("node.v1", "gradient.node.v1", f"gradient.node.{parameter}")
    path = tmp_path / "answers.csv"
    cells = ",".join(str(answers[name]) for name in names)
    path.write_text(f"id,variant,v1,dJ/dv1,dJ/d{parameter}\nann,1,{cells}\n")
    command = run_command(f"grade {problem} --kind graph --format json --answers {path}")
    assert json.loads(command.stdout)["students"][0]["score"] == 3
