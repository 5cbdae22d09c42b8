"""Worksheets and practice with vectors and matrices, and worksheets from a scalar network."""

import numpy as np
import pytest

from explainer.document import Style
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem
from explainer.tutor.exercises.practice_round import PracticeRound
from explainer.tutor.worksheets.kinds import ARRAY_KINDS
from tests.support.commands import run_command

XOR_TABLE = "x1,x2,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n"
XOR_MODEL = (
    "h1 = sigmoid(w11*x1 + w12*x2 + b1); h2 = sigmoid(w21*x1 + w22*x2 + b2); "
    "y = sigmoid(v1*h1 + v2*h2 + c)"
)


def generate_variants(options, *arguments):
    return run_command(f"worksheet --format json {options}", *arguments).json["variants"]


def get_answers(variant):
    return {question["quantity"]: question["answer"] for question in variant["questions"]}


def split_table(variant):
    rows = [line.split(",") for line in variant["problem"]["table"].splitlines()[1:]]
    return np.array([row[:-1] for row in rows], float), [row[-1] for row in rows]


def test_softmax_answers_match_numpy():
    for variant in generate_variants("--kind softmax --variants 2"):
        features, labels = split_table(variant)
        start = variant["problem"]["start"]
        exponentials = np.exp(features @ np.transpose(start["W"]) + start["b"])
        errors = exponentials / exponentials.sum(axis=1, keepdims=True)
        errors -= np.eye(3)[["abc".index(label) for label in labels]]
        assert np.allclose(get_answers(variant)["gradient.W@0"], errors.T @ features / 3)


def test_matrix_backprop_answers_are_integers_that_match_numpy():
    for variant in generate_variants("--kind matrix-backprop --variants 2"):
        features, targets = split_table(variant)
        start = variant["problem"]["start"]
        z = features @ np.transpose(start["W"]) + start["b"]
        errors = np.maximum(z, 0) @ start["v"] + start["c"] - np.array(targets, float)
        gradient = (np.outer(errors, start["v"]) * (z > 0)).T @ features
        assert get_answers(variant)["gradient.W@0"] == gradient.round().tolist()


def test_shapes_count_the_parameters_of_two_layers():
    for variant in generate_variants("--kind shapes --variants 3"):
        features, labels = split_table(variant)
        units, classes = int(variant["problem"]["shapes"]["b1"]), len(set(labels))
        assert variant["shapes"]["b2"] == str(classes)
        assert variant["parameter_count"] == (features.shape[1] + 1) * units + (units + 1) * classes


@pytest.mark.parametrize("kind", ARRAY_KINDS)
def test_array_kind_prints_a_sheet_and_a_key(kind, tmp_path):
    completed = run_command(f"worksheet --kind {kind} --key", tmp_path / "key.html")
    assert "[ ? ]" in completed.stdout
    assert "Key: " in (tmp_path / "key.html").read_text()


def test_check_accepts_the_key_of_a_matrix_gradient_sheet():
    answers = get_answers(generate_variants("--kind matrix-gradient --variants 2")[-1])
    options = [f"--answer={quantity} = {answer}" for quantity, answer in answers.items()]
    assert run_command("check --kind matrix-gradient --variant 2", *options).status == 0


def test_worksheet_keeps_every_class_of_a_custom_table():
    table = "a,b,kind\n" + "".join(f"{i},{i * i % 7},{'pqr'[i % 3]}\n" for i in range(12))
    for variant in generate_variants("--kind mixed --target kind --table", table):
        assert sorted(split_table(variant)[1]) == ["p", "q", "r"]


def test_scalar_xor_network_starts_at_small_weights():
    arguments = "--table", XOR_TABLE, "--model", XOR_MODEL
    for variant in generate_variants("--kind backprop --cost log-loss --variants 2", *arguments):
        weights = np.abs(list(variant["problem"]["start"].values()))
        assert (len(weights), weights.max() < 1) == (9, True)


@pytest.mark.parametrize("step", [None, 0])
def test_practice_accepts_the_solution_of_each_array_exercise(step):
    result = solve_problem(make_problem(generate_variants("--kind matrix-backprop")[0]["problem"]))
    practice = PracticeRound(result, step, Style())
    for index in range(len(practice)):
        practice.open_exercise(index)
        practice.submit_response(practice.attempt.exercise.solution)
    assert list(practice.outcomes.values()) == ["unaided"] * len(practice) != []
