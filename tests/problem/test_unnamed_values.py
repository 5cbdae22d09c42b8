"""Option values without a name, which are accepted where they are unambiguous."""

import pytest

from tests.support.commands import run_command

LINE_OPTIONS = "--table 'size,price;1,2;2,3;3,5' --format json"


@pytest.mark.parametrize("model", ["linear", "price = b + w*size", "b + w*x"])
def test_unnamed_predict_value_binds_to_only_input(model):
    result = run_command(f"run {LINE_OPTIONS} --predict 5 --predict -1/2 --model", model)
    assert result.json["predict"] == pytest.approx([1 / 3 + 7.5, 1 / 3 - 0.75], rel=1e-4)


def test_unnamed_predict_value_is_rejected_with_several_inputs():
    result = run_command("run prius --predict 5")
    assert result.status == 2
    assert "mileage=…,year=…" in result.stderr


def test_unnamed_start_value_applies_to_every_parameter():
    first_step = run_command(f"run {LINE_OPTIONS} --start 3 --steps 1").json["steps"][0]
    assert first_step["parameters"] == {"theta0": 3, "theta1": 3}
    assert first_step["predictions"] == [6, 9, 12]  # a start that is given is never scaled


def test_unnamed_guess_binds_to_only_parameter():
    result = run_command(f"compare {LINE_OPTIONS} --model 'price = w*size' --guess 1 --guess 2")
    assert [guess["predictions"] for guess in result.json["guesses"]] == [[1, 2, 3], [2, 4, 6]]


def test_unnamed_values_are_accepted_in_problem_file(tmp_path):
    path = tmp_path / "line.toml"
    path.write_text('table = "x,y;1,2;2,4"\nmodel = "w*x"\nstart = 3\nsteps = 0\npredict = [5, 6]')
    assert run_command("run --format json", path).json["predict"] == [15, 18]


@pytest.mark.parametrize("text", ["$1500", "1.5k", "3000/2", "1.5×10^3"])
def test_predict_value_accepts_cell_and_option_notations(text):
    result = run_command(f"run {LINE_OPTIONS} --model 'w*x' --start 2 --steps 0 --predict", text)
    assert result.json["predict"] == [3000]
