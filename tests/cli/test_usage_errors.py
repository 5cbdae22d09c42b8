"""Option names and values that users know from other tools."""

import pytest

from tests.support.commands import run_command


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("houses --iterations 5", "'--steps'"),
        ("houses --loss mse", "'--cost'"),
        ("x^2", "--objective"),
    ],
)
def test_usage_error_suggests_option(arguments, hint):
    completed = run_command(f"run {arguments}")
    assert completed.status == 2
    assert hint in completed.stderr


def test_presets_accept_aliases():
    table = "x,y;1,2;2,3;3,5"
    report = run_command(
        "run --cost RSS --scale standard --steps 0 --format json --table", table
    ).json
    assert (report["rows"], report["final"]["cost"]) == (3, 38)


def test_result_lists_feature_of_each_weight():
    result_section = run_command("run prius --model linear --features mileage,year").stdout.split(
        "The result"
    )[1]
    rows = [line.split() for line in result_section.splitlines() if line.startswith(("θ₁ ", "θ₂ "))]
    assert [row[-1] for row in rows[:2]] == ["mileage", "year"]
