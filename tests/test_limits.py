"""Input just past each limit is refused by name, and labels within the limit are classes."""

from unittest.mock import patch

import pytest
from pypdf import PdfReader

from explainer import explain
from explainer.diagnostics import learning_rate
from explainer.rendering import pdf
from explainer.training.loop.stepper import Stepper
from tests.support.commands import run_command

NETWORK = "--table 'u,v,y;1,2,3;2,1,5' --model 'h = tanh(W1 x + b1); y = w2^T h + b2'"


def build_labelled_csv(class_count):
    return "x,y\n" + "\n".join(f"{row},c{row // 2}" for row in range(2 * class_count))


def format_values(count):
    return ",".join(map(str, range(count)))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"run {NETWORK} --shapes h=125 --optimizer newton", "at most 500 parameters"),
        (f"run {NETWORK} --shapes h=250000", "1,000,001 entries"),
        ("run --objective 'w^T (u u^T) w' --shapes w=1001", "1,002,001 entries"),
        (f"run --table '{build_labelled_csv(101)}'", "from 2 to 100 classes"),
        (f"sweep houses --vary l2={format_values(101)}", "1 to 100 values"),
        (f"sweep houses --vary l2={format_values(91)} --folds 10", "1,001 runs"),
        (f"graph --objective {'+'.join('x' * 2001)} --no-fold", "at most 2,000 nodes. Fold it"),
    ],
    ids=["newton", "parameters", "array", "classes", "values", "runs", "nodes"],
)
def test_command_refuses_input_past_limit(command, expected):
    result = run_command(command)
    assert (result.status, result.stdout) == (2, "")
    assert expected in " ".join(result.stderr.split())


def test_target_with_the_most_labels_gets_softmax():
    assert len(explain(table=build_labelled_csv(100), rate=0.1, steps=0).classes) == 100


def test_large_roster_pdf_compiled_in_parts_has_the_same_pages(tmp_path, monkeypatch):
    (roster_path := tmp_path / "roster.txt").write_text("Ada\nBen\nCai\nDev\nEve\n")

    def read_pages():
        run_command("worksheet --variants 2 --roster", roster_path, "-o", tmp_path / "sheets.pdf")
        reader = PdfReader(tmp_path / "sheets.pdf")
        return reader.metadata.title, len(reader.outline), *map(extract_characters, reader.pages)

    def extract_characters(page):
        return "".join(page.extract_text().split())

    expected = read_pages()
    monkeypatch.setattr(pdf, "_MAX_UNSPLIT_HANDOUTS", 4)
    monkeypatch.setattr(pdf, "_HANDOUTS_PER_PART", 2)
    assert read_pages() == expected
    assert "Eve" in expected[-1]


def test_rate_trials_of_expensive_model_are_no_longer_than_the_run(monkeypatch):
    monkeypatch.setattr(learning_rate, "WORK_BUDGET", 1)  # makes a small model count as expensive
    monkeypatch.setattr(learning_rate, "_TRIAL_BUDGET_FRACTION", 0)
    with patch.object(Stepper, "advance", autospec=True, side_effect=Stepper.advance) as advance:
        result = explain(table="x,y;1,2;2,1;3,5", model="y = v*tanh(w*x)", steps=2)
    assert max(call.args[2] for call in advance.call_args_list) == 2
    assert result.cost < result.step(0).cost
