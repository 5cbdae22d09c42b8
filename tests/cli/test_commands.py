import os
import re
from pathlib import Path

import pytest

from explainer.cli import progress_bar
from explainer.problem.examples import load_examples
from explainer.problem.options import FIELDS
from tests.support.commands import run_command

HOUSES = "size,price\n260,179900\n915,539900\n1186,573900\n1365,699900\n"
MANUAL_OPTIONS = "--start θ₀=60000 --start theta1=468 --rate 1e-7 --steps 3"
GUESSES = "--guess theta0=60000,theta1=468 --guess theta0=80000,theta1=528"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("houses.csv").write_text(HOUSES)
    Path("mine.toml").write_text('data = "houses.csv"\nrate = 1e-8\nepochs = 9')


def test_run_json_has_documented_keys_and_values():
    report = run_command(f"run houses {MANUAL_OPTIONS} --test 4 --format json").json
    assert set(report) - {"backward"} == {
        *("parameters", "rows", "rate", "stable_rate", "cost_derivation", "derivation"),
        *("definitions", "steps", "outcome", "final", "optimum", "predict", "test", "notes"),
    }
    assert set(report["final"]) == {"step", "parameters", "cost", "original_units"}
    assert (report["rows"], report["test"]["rows"], report["test"]["mae"] > 0) == (3, 1, True)
    report = run_command(f"run houses {MANUAL_OPTIONS} --format json").json
    assert [step["step"] for step in report["steps"]] == [0, 1, 3]
    assert report["steps"][0]["predictions"] == [181680, 488220, 615048, 698820]
    assert report["steps"][0]["gradient"] == pytest.approx({"theta0": -2458, "theta1": 125732})
    expected_optimum = {"theta0": 75243.8, "theta1": 454.274}
    assert report["optimum"]["parameters"] == pytest.approx(expected_optimum, rel=1e-5)
    assert report["test"] is None


@pytest.mark.parametrize("source", ["houses.csv", "mine.toml", "-", "--data houses.csv"])
def test_run_is_identical_for_every_source_type(source):
    expected = run_command(f"run houses {MANUAL_OPTIONS} --format json").json["steps"]
    assert (
        run_command(f"run {source} {MANUAL_OPTIONS} --format json", stdin=HOUSES).json["steps"]
        == expected
    )


@pytest.mark.parametrize("name", load_examples())
def test_run_succeeds_on_each_example(name):
    expected = "no-minimum" if name == "xor" else "converged"  # the network separates its classes
    assert run_command(f"run {name} --format json").json["outcome"] == expected


def test_run_reports_divergence_in_strict_json():
    completed = run_command("run houses --rate 0.01 --steps 500 --format json")
    assert (completed.status, completed.stderr, completed.json["outcome"]) == (0, "", "diverged")


def test_derive_needs_no_data():
    report = run_command("derive --model 'y = w*x + b' --format json").json
    assert set(report) - {"backward"} == {
        "parameters",
        "cost_derivation",
        "derivation",
        "definitions",
    }
    assert report["parameters"] == ["w", "b"]


def test_compare_preserves_guess_order():
    guesses = run_command(f"compare houses --cost SAE {GUESSES} --format json").json["guesses"]
    assert [guess["cost"] for guess in guesses] == [95688, 293728]


@pytest.mark.parametrize("command_line", ["run", "derive", f"compare {GUESSES}", "data"])
@pytest.mark.parametrize("suffix", ["txt", "json", "py"])
def test_output_suffix_selects_format(command_line, suffix):
    format = {"txt": "text", "py": "python"}.get(suffix, suffix)
    assert run_command(f"{command_line} houses -o out.{suffix}") == (0, b"", "")
    output = run_command(f"{command_line} houses --format {format.upper()}").stdout_bytes
    assert Path(f"out.{suffix}").read_bytes() == output != b""


def test_repeated_options_accumulate():
    report = run_command("run houses --predict size=1100 --predict Size=0 --format json").json
    assert report["predict"] == pytest.approx([574945, 75243.8], rel=1e-3)


@pytest.mark.parametrize(
    ("flag", "is_shuffled"),
    [("--shuffle", True), ("--shuffle true", True), ("--shuffle=False", False), ("", False)],
)
def test_boolean_flag_accepts_explicit_value(flag, is_shuffled):
    script = run_command(f"run {flag} houses --batch 1 --steps 2 --format python").stdout
    assert ("permutation" in script) == is_shuffled


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("run", "houses, prius"),
        ("rnu houses", "Did you mean run?"),
        ("rn houses", "Did you mean run?"),
        ("houses", "explainer run houses"),
        ("run houses --stepz 3", "--steps"),
        ("run houses --lr 3", "--rate"),
        ("run houses --rate -1", "rate must be"),
        ("run houses --format docx", "markdown"),
        ("run houses -o notes.docx", ".pdf"),
        ("run houses --steps 1 --epochs 1", "not both"),
        ("run houses --model y = w*x", "quotes"),
        ("derive houses -o nowhere/notes.txt", "no directory nowhere"),
        ("compare houses", "--guess"),
        ("compare houses --guess 1,two", "w=1,b=2"),
        ("data bowl", "no table"),
    ],
)
def test_bad_input_exits_with_status_2_and_hint(command_line, message):
    completed = run_command(command_line)
    assert (completed.status, completed.stdout_bytes) == (2, b"")
    assert message in completed.stderr


def test_error_message_is_sanitized():
    completed = run_command("run", "a\x1b[2J\x9b\r\u202eb")
    assert completed.status == 2
    assert completed.stderr.strip().isprintable()


def test_json_output_is_sanitized():
    name = "a\x1b\x9b\x7f\u202eb"
    Path(f"{name}.csv").write_text(HOUSES)
    completed = run_command("data --format json", f"{name}.csv")
    assert all(command_line.isprintable() for command_line in completed.stdout.split("\n"))
    assert completed.json["source"] == "ab.csv"


@pytest.mark.parametrize("input_path", ["houses.csv", "mine.toml"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_output_does_not_overwrite_input_files(input_path, link):
    original_content = Path(input_path).read_bytes()
    if link:
        link(input_path, "out.txt")
    completed = run_command(
        "run mine.toml --format text -o", "out.txt" if link else f"./{input_path}"
    )
    assert (completed.status, Path(input_path).read_bytes()) == (2, original_content)
    assert "overwrite" in completed.stderr


def test_pdf_output_to_terminal_is_rejected():
    completed = run_command("run houses --format pdf", terminal=True)
    assert (completed.status, completed.stdout_bytes) == (2, b"")


def test_text_output_is_coloured_only_on_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    output = run_command("derive houses", terminal=True).stdout
    piped_output = run_command("derive houses --width 60").stdout
    assert "\x1b" in output and "\x1b" not in piped_output
    assert re.sub(r"\x1b\[[\d;]*m", "", output).split() == piped_output.split()
    assert max(map(len, piped_output.splitlines())) <= 60
    monkeypatch.setenv("NO_COLOR", "1")
    assert run_command("derive houses", terminal=True).stdout == piped_output


def test_text_output_falls_back_to_ascii():
    assert run_command("derive houses", encoding="latin-1").stdout_bytes.isascii()


def test_progress_bar_is_hidden_without_terminal(monkeypatch):
    monkeypatch.setattr(progress_bar, "_DELAY_SECONDS", 0)
    assert run_command("run houses --steps 500 --format json").stderr == ""


@pytest.mark.parametrize("command", ["run", "derive", "compare", "data"])
def test_help_lists_every_key_and_has_examples(command):
    output = run_command(f"{command} --help").stdout
    assert all(f"--{key} " in output for key in FIELDS)
    assert f"Examples:\n  explainer {command} " in output
    assert run_command(f"help {command}").stdout == output


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("explainer der", ["plain,derive"]),
        ("explainer run ho", ["plain,houses", "plain,homes", "plain,houses.csv"]),
        ("explainer run mi", ["file,mi"]),
        ("explainer run --scale zs", ["plain,zscore", "plain,zscore-sample"]),
        ("explainer learn sc", ["plain,scaling"]),
    ],
)
def test_shell_completion_lists_commands_examples_and_presets(command_line, expected, monkeypatch):
    monkeypatch.setenv("_EXPLAINER_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", command_line)
    monkeypatch.setenv("COMP_CWORD", str(command_line.count(" ")))
    assert run_command("").stdout.split() == expected


@pytest.mark.parametrize("table", ["x,y;1,2;2,3;3,5", r"x,y\n1,2\n2,3\n3,5"])
def test_table_option_accepts_single_line(table):
    optimum = run_command("run --format json --table", table).json["optimum"]["parameters"]
    assert optimum == pytest.approx({"theta0": 1 / 3, "theta1": 1.5})


def test_foreign_option_name_suggests_equivalent():
    assert "--rate" in run_command("run houses --alpha 0.1").stderr
