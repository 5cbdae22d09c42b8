"""A user's problem with large or tiny numbers gives sheets that can be worked by hand."""

import json

import pytest

from tests.support.commands import run_command


@pytest.fixture
def sales_path(tmp_path):
    rows = (f"{2011 + index},{10432.55 + 1917.31 * index + index**2}" for index in range(8))
    (path := tmp_path / "sales.csv").write_text("\n".join(["year,sales", *rows]))
    return str(path)


def test_worksheet_converts_large_columns_and_states_their_units(sales_path):
    sheet = " ".join(run_command("worksheet", sales_path).stdout.split())
    assert "“year” is counted from 2,010. “sales” is given in units of 10,000." in sheet
    output = run_command("worksheet --variants 3 --format json", sales_path).stdout
    for variant in json.loads(output)["variants"]:
        assert variant["problem"]["rate"] >= 0.01
        assert all(abs(question["answer"]) < 100 for question in variant["questions"])


def test_worksheet_keeps_units_that_the_start_relies_on(sales_path):
    sheet = run_command("worksheet --start theta0=1000,theta1=5", sales_path).stdout
    assert "θ₁ = 5" in " ".join(sheet.split()) and "units of" not in sheet
