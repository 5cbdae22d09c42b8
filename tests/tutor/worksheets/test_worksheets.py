"""The worksheet command, with answers recomputed in plain NumPy."""

import io
import re
import subprocess
import sys
from functools import cache
from random import Random

import numpy as np
import pytest
import tomli_w

from explainer.document import Style, TableBlock
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import NumberLiteral
from explainer.tutor.worksheets import documents
from explainer.tutor.worksheets.kinds import KIND_TITLES, MAX_VARIANT_COUNT, MIXED_KINDS
from explainer.tutor.worksheets.problem_generators import PROBLEM_GENERATORS
from explainer.tutor.worksheets.variant_generation import generate_variants
from tests.support.commands import run_command
from tests.support.programs import needs_poppler, needs_tex


@cache
def generate_json_variants(options, count=4):
    return run_command(f"worksheet {options} --variants {count} --format json").json["variants"]


def generate_synthetic_variants(kind):
    return generate_json_variants(f"--kind {kind} --seed 7")


def parse_columns(problem):
    return np.loadtxt(io.StringIO(problem["table"]), delimiter=",", skiprows=1).T


def get_answers(variant):
    return {question["quantity"]: question["answer"] for question in variant["questions"]}


def check_answers(variant, pairs, directory):
    (directory / "p.toml").write_text(tomli_w.dumps(variant["problem"]), encoding="utf-8")
    answer_options = [f"--answer={quantity} = {answer}" for quantity, answer in pairs]
    return run_command("check --format json", directory / "p.toml", *answer_options).json["answers"]


def compute_reference_values(problem):
    """Return every quantity of a synthetic `problem`, with gradients from central differences."""
    x, y = parse_columns(problem)
    train = slice(0, len(x) - len(problem.get("test", ())))
    if problem["scale"] == "zscore":
        x = (x - x[train].mean()) / x[train].std()
    line = "theta0 + theta1*x"
    presets = {"linear": f"y = {line}", "logistic": f"y = 1/(1 + np.exp(-({line})))"}
    model = problem.get("model", "linear")
    code = presets.get(model, model).replace("^", "**")

    def compute_predictions(parameters):
        scope = {"np": np, "relu": lambda u: np.maximum(u, 0), "x": x, **parameters}
        exec(code, scope)
        return scope["y"]

    def compute_cost(parameters):
        prediction, target = compute_predictions(parameters)[train], y[train]
        if model == "logistic":
            return -np.mean(target * np.log(prediction) + (1 - target) * np.log(1 - prediction))
        return np.sum((prediction - target) ** 2) / (
            2 if problem.get("cost") == "half-sse" else 2 * len(target)
        )

    parameters, values = problem["start"], {}
    for step in range(problem["steps"] + 1):
        gradient = {
            name: (
                compute_cost(parameters | {name: value + 1e-6})
                - compute_cost(parameters | {name: value - 1e-6})
            )
            / 2e-6
            for name, value in parameters.items()
        }
        step_values = {
            "cost": compute_cost(parameters),
            **parameters,
            **{f"gradient.{name}": derivative for name, derivative in gradient.items()},
        }
        step_values |= {
            f"prediction.{row}": prediction
            for row, prediction in enumerate(compute_predictions(parameters), 1)
        }
        values |= {f"{name}@{step}": value for name, value in step_values.items()}
        parameters = {
            name: value - problem["rate"] * gradient[name] for name, value in parameters.items()
        }
    return values


@pytest.mark.parametrize("kind", MIXED_KINDS)
def test_answers_are_correct_short_and_distinct_from_wrong_values(kind):
    assert len({str(variant["problem"]) for variant in generate_synthetic_variants(kind)}) == 4
    for variant in generate_synthetic_variants(kind):
        expected = compute_reference_values(variant["problem"])
        assert any(question["wrong"] for question in variant["questions"])
        for question in variant["questions"]:
            answer = question["answer"]
            assert answer == pytest.approx(expected[question["quantity"]], abs=1e-5)
            assert kind == "logistic" or answer == round(answer, 3)
            assert answer not in question["wrong"].values()


@pytest.mark.parametrize("kind", MIXED_KINDS)
def test_check_accepts_key_answers_and_identifies_wrong_values(kind, tmp_path):
    variant = generate_synthetic_variants(kind)[0]
    correct_answers = [*get_answers(variant).items(), *variant.get("formulas", {}).items()]
    assert [grade["correct"] for grade in check_answers(variant, correct_answers, tmp_path)] == [
        True
    ] * len(correct_answers)
    last_question = next(
        question for question in reversed(variant["questions"]) if question["wrong"]
    )
    mistake, value = min(last_question["wrong"].items())
    (grade,) = check_answers(variant, [(last_question["quantity"], value)], tmp_path)
    assert mistake in grade["mistakes"]


def test_update_variants_make_every_mistake_detectable():
    for variant in generate_json_variants("--kind update", 12):
        (x, y), (b, w) = parse_columns(variant["problem"]), variant["problem"]["start"].values()
        error = b + w * x - y
        derivative, updated_error = (error * x).mean(), error - 0.1 * error.mean()
        wrong_derivatives = [
            0,
            -derivative,
            2 * derivative,
            4 * derivative,
            error.mean(),
            (updated_error * x).mean(),
        ]
        assert not np.isclose(derivative, [*wrong_derivatives, ((w * x - y) * x).mean()]).any()
        assert error.sum() ** 2 != (error**2).sum()
        assert get_answers(variant)["cost@1"] < get_answers(variant)["cost@0"]


def test_rate_outcomes_match_gradient_descent():
    for variant in generate_synthetic_variants("rate"):
        x, y = parse_columns(variant["problem"])
        assert len({entry["outcome"] for entry in variant["rates"]}) == 3
        for entry in variant["rates"]:
            w = variant["problem"]["start"]["w"]
            updated_w = w - entry["rate"] * ((w * x - y) * x).mean()
            ratio = round((updated_w - variant["best"]) / (w - variant["best"]), 9)
            expected = {"approaches": 0 < ratio < 1, "overshoots": -1 < ratio < 0}
            expected |= {"bounces": ratio == -1, "diverges": ratio < -1}
            assert expected[entry["outcome"]]


def test_better_guess_has_lower_cost():
    variants = generate_json_variants("--kind errors", 12)
    assert 3 <= [variant["better"] for variant in variants].count("A") <= 9
    for variant in variants:
        guess_b_values = compute_reference_values(
            variant["problem"] | {"start": variant["guess_b"]["parameters"]}
        )
        assert variant["guess_b"]["cost"] == pytest.approx(guess_b_values["cost@0"])
        assert (variant["better"] == "B") == (
            guess_b_values["cost@0"] < get_answers(variant)["cost@0"]
        )


def test_key_names_first_result_affected_by_injected_mistake():
    sheets = run_command(
        "worksheet --kind find-the-mistake --seed 7 --variants 4 --width 200"
    ).stdout
    order = ["cost@0", "gradient.theta0@0", "theta0@1", "gradient.theta1@0", "theta1@1"]
    printed_results = re.findall(r"= (\S+) +Result \d", sheets.replace("−", "-"))
    for variant, results in zip(
        generate_synthetic_variants("find-the-mistake"),
        np.reshape(printed_results, (4, 5)),
        strict=True,
    ):
        expected = compute_reference_values(variant["problem"])
        incorrect = [
            quantity
            for quantity, printed in zip(order, results, strict=True)
            if abs(expected[quantity] - float(printed)) > 1e-5
        ]
        assert (incorrect[0], incorrect) == (variant["first_wrong"], list(get_answers(variant)))


@pytest.mark.parametrize("kind", MIXED_KINDS)
def test_generators_yield_max_variant_count_distinct_problems(kind):
    rng = Random(0)
    assert (
        len({str(PROBLEM_GENERATORS[kind](rng)) for _ in range(MAX_VARIANT_COUNT + 50)})
        > MAX_VARIANT_COUNT
    )


def test_sheet_tables_contain_no_computed_values():
    kinds = [kind for kind in MIXED_KINDS if kind != "find-the-mistake"]
    document = documents.build_sheets_document(
        generate_variants(Problem(), kinds, None, 7, Style())
    )
    cells = [
        cell
        for block in document
        if isinstance(block, TableBlock)
        for row in block.rows + block.totals
        for cell in row.cells
    ]
    roles = {cell.role.value for cell in cells if isinstance(cell, NumberLiteral)}
    assert roles == {"input", "target", "rate"}


def test_variants_depend_on_seed_and_not_on_count():
    assert (
        generate_json_variants("--kind update --seed 7", 2)
        == generate_synthetic_variants("update")[:2]
    )
    assert (
        generate_json_variants("--kind update", 12)[0] != generate_synthetic_variants("update")[0]
    )


@pytest.mark.parametrize(
    "options",
    [
        "houses --start theta0=60000,theta1=468 --rate 1e-7 --steps 2",
        "exam --kind logistic",
        "homes --kind scaling",
        "bowl --kind rate",
        "rent --optimizer adam --batch 2 --decay 0.5 --l2 1",
        "--table 'town,größe,y\na,1,2\nb,2,5\na,4,6\nb,7,15' --kind errors",
    ],
)
def test_custom_problem_variants_are_self_contained(options, tmp_path):
    first, second = generate_json_variants(options, 2)
    assert first["problem"] != second["problem"]
    assert all(
        grade["correct"] for grade in check_answers(second, get_answers(second).items(), tmp_path)
    )


def test_custom_problem_variants_preserve_settings_and_labels():
    problem = generate_json_variants(
        "houses --start theta0=60000,theta1=468 --rate 1e-7 --steps 2", 2
    )[0]["problem"]
    assert (problem["start"], problem["rate"]) == ({"theta0": 60000, "theta1": 468}, 1e-7)
    assert not (parse_columns(problem) % 100).any()
    assert set(
        parse_columns(generate_json_variants("exam --kind logistic", 2)[0]["problem"])[1]
    ) == {0, 1}


def test_mixed_kind_selects_applicable_kinds():
    kinds = [variant["kind"] for variant in generate_json_variants("bowl --kind mixed", 5)]
    assert kinds == ["derive", "update", "rate", "find-the-mistake", "derive"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kind updat", "Did you mean update?"),
        ("--variants 201", "200"),
        ("--steps 9", "1 to 3 steps"),
        ("--model 'y = w*x'", "a problem of your own"),
        ("houses --kind backprop", "hidden layer"),
        ("--objective 'x^2' --start x=1 --variants 99", "or fewer"),
        (
            "--table 'x,y\n1,2\n2,3' --features " + ",".join(f"x^{n}" for n in range(2, 15)),
            "14 parameters",
        ),
        ("--key s.txt", "its own name"),
        ("--key nowhere/key.txt", "no directory"),
        ("--key key.docx", "output format"),
        ("mine.csv --key mine.csv", "output format"),
        ("mine.txt --key mine.txt", "would overwrite"),
    ],
)
def test_worksheet_rejects_invalid_options_without_writing(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.csv", "mine.txt"):
        (tmp_path / name).write_text("x,y\n1,2\n2,5\n3,6\n")
    completed = run_command(f"worksheet -o s.txt {options}")
    assert (completed.status, message in completed.stderr) == (2, True), completed.stderr
    assert not (tmp_path / "s.txt").exists()


@pytest.mark.parametrize("extension", ["txt", "md", "html", "tex"])
def test_worksheet_writes_sheets_and_key_in_every_format(extension, tmp_path):
    sheets, key = tmp_path / f"s.{extension}", tmp_path / f"k.{extension}"
    assert run_command("worksheet --variants 2 -o", sheets, "--key", key).status == 0
    for path, is_key in ((sheets, False), (key, True)):
        text = path.read_text("utf-8")
        assert "Variant 2" in text
        assert ("Wrong answers to expect" in text) == is_key


def test_python_script_prints_key_costs():
    script = run_command("worksheet --kind update --seed 7 --variants 2 --format python").stdout
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    costs = [
        get_answers(variant)[f"cost@{step}"]
        for variant in generate_synthetic_variants("update")[:2]
        for step in (0, 1)
    ]
    assert list(map(float, re.findall(r"cost (\S+)", output))) == pytest.approx(costs)


@needs_poppler
def test_sheet_fits_one_letter_page(tmp_path):
    assert run_command("worksheet --kind mixed --paper letter -o", tmp_path / "s.pdf").status == 0
    text = subprocess.check_output(["pdftotext", tmp_path / "s.pdf", "-"]).decode()
    first_lines = [page.splitlines()[0] for page in text.split("\f")[:-1]]
    assert first_lines == [
        f"{title} · Variant {number}"
        for number, title in enumerate(map(KIND_TITLES.get, MIXED_KINDS), 1)
    ]


@needs_tex
def test_sheets_compile_as_latex(tmp_path):
    run_command("worksheet --kind rate,backprop -o", tmp_path / "s.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "s.tex"]
    log = subprocess.check_output(command, cwd=tmp_path).decode("latin-1")
    assert "Output written" in log
    assert "Overfull \\hbox" not in log


@pytest.mark.parametrize(("kind", "name"), [("errors", "J of A"), ("scaling", "new ŷ")])
def test_wrong_answer_table_uses_sheet_labels(kind, name, tmp_path):
    run_command(f"worksheet --kind {kind} --key", tmp_path / "key.txt")
    assert re.search(f"Wrong answers to expect .*{name}", (tmp_path / "key.txt").read_text("utf-8"))
