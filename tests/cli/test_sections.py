"""`--sections`."""

import subprocess

import pytest

from tests.support.commands import run_command
from tests.support.programs import needs_poppler

PROBLEM = "--table 'x,y\n1,2\n2,3\n3,5' --rate 0.1"


def test_omitted_sections_are_not_built_and_their_symbols_are_defined(monkeypatch):
    monkeypatch.setattr("explainer.reports.run_report.build_animation", None)
    text = run_command("run houses --sections derivation").stdout
    assert all(part in text for part in ("ŷᵢ = θ₀ + θ₁x′ᵢ", "J =", "x − 931.5", "The gradient"))
    assert not any(part in text for part in ("The data", "Conventions", "Step 0", "Converged"))


def test_unknown_section_is_refused_with_the_choices():
    result = run_command("derive houses --sections slopes")
    assert result.status == 2 and "derivation" in result.stderr


@pytest.mark.parametrize(
    ("command", "included", "omitted"),
    [
        ("worksheet --kind derive --key - -o SHEET --sections derivation", "Derive", "Use your"),
        ("worksheet --sections predictions", "Fill in the table", "Update every"),
        (f"check {PROBLEM} --answer cost@0=1 --answer theta1@1=1 --sections cost", "1. ", "2. "),
        (f"sweep {PROBLEM} --vary rate=0.01,0.1 --sections figures", "cost", "outcome"),
        (f"graph {PROBLEM} --sections graph,updates", "orward", "--sections"),
    ],
)
def test_sections_select_part_of_other_printouts(command, included, omitted, tmp_path):
    text = run_command(command.replace("SHEET", str(tmp_path / "sheet.txt"))).stdout
    assert included in text and omitted not in text


@pytest.mark.parametrize("command", ["learn 1", "worksheet --format moodle"])
def test_sections_are_refused_for_lessons_and_quizzes(command):
    result = run_command(f"{command} --sections updates")
    assert result.status == 2 and "--sections" in result.stderr


@needs_poppler
def test_derivation_and_one_update_fit_two_pages(tmp_path):
    path = tmp_path / "handout.pdf"
    run_command(f"run {PROBLEM} --steps 1 --sections derivation,updates --paper letter -o", path)
    text = subprocess.check_output(["pdftotext", path, "-"], text=True)
    assert text.count("\f") == 2 and "0.76667" in text
