"""Default settings neither discard data on a weak guess nor fit what is not data."""

import numpy as np
import pytest

from explainer import InputError, explain
from tests.support.commands import run_command

X = [1, 2, 3, 4, 5, 6, 7, 8]
Y = [12.5, 15.1, 14.2, 19.9, 21.3, 20.4, 26.8, 27.5]


def format_table(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def run_table(text, *options):
    return run_command("run --format json --steps 0 --table", text, *options)


def assert_fits(completed, x, y):
    assert completed.json["rows"] == len(x)
    parameters = list(completed.json["optimum"]["parameters"].values())
    assert parameters == pytest.approx(np.polyfit(x, y, 1)[::-1], rel=1e-6)


@pytest.mark.parametrize("name", ["sales per day", "sales to date", "data", "day shift output"])
def test_amounts_in_serial_date_range_are_numeric(name):
    amounts = [26000, 28000, 31000, 33000, 36000, 39000, 39500, 41000]
    assert_fits(run_table(format_table({"month": X, name: amounts})), X, amounts)


def test_prices_resembling_dates_are_numeric():
    prices = [20_100_105, 20_110_215, 20_150_310, 20_201_120]
    text = format_table({"x": X[:4], "price": [f"${price}" for price in prices]})
    assert_fits(run_table(text), X[:4], prices)


@pytest.mark.parametrize(
    "y",
    [
        [-999, 900, 4100, 28_000, 51_000, 60_500, 83_000, 91_000],
        [0, 0, 0, 120, 125, 131, 128, 140],
        [-50, -50, 100, 700, 1500, 2600, 4100, 5000],
        [-80, -80, 4, 4, 20, 20, 37, 37],
        [3, 5, 4, 8, 9, 7, 1000, 1000],
    ],
)
def test_real_extreme_values_are_fitted(y):
    assert_fits(run_table(format_table({"x": X, "y": y})), X, y)


@pytest.mark.parametrize("code", [-200, -1, -88, 999])
def test_repeated_outlier_is_rejected_without_missing_option(code):
    x, y = [*X, 9, 10], [*Y, code, code]
    text = format_table({"x": x, "y": y})
    rejected = run_table(text)
    assert rejected.status == 2
    assert f"--missing {code}" in rejected.stderr
    assert_fits(run_table(text, f"--missing={code}"), X, Y)
    assert_fits(run_table(text, "--missing=none"), x, y)


def test_code_shared_by_several_columns_is_missing():
    assert_fits(run_table(format_table({"x": [-200, *X, -200], "y": [-200, *Y, -200]})), X, Y)


def test_repeated_outlier_in_unused_column_is_not_refused():
    text = format_table({"x": X, "z": [*Y[:6], -200, -200], "y": Y})
    assert_fits(run_table(text, "--features=x"), X, Y)


@pytest.mark.parametrize("name", ["id", "customer_id", "OrderID", "Student No.", "patient"])
@pytest.mark.parametrize("is_last", [False, True])
def test_unordered_identifier_is_neither_feature_nor_target(name, is_last):
    identifiers = {name: [481, 901, 118, 733, 259, 660, 305, 572]}
    columns = {"size": X, "price": Y}
    text = format_table(columns | identifiers if is_last else identifiers | columns)
    assert_fits(run_table(text), X, Y)


def test_second_of_two_columns_is_always_target():
    currents = [2, 8, 18, 32, 50, 72, 98, 128]
    assert_fits(run_table(format_table({"Vgs": X, "Id": currents})), X, currents)


def test_identifier_is_fitted_when_named_in_features():
    identifiers = [481, 901, 118, 733, 259, 660, 305, 572]
    text = format_table({"id": identifiers, "size": X, "price": Y})
    assert_fits(run_table(text, "--features=id"), identifiers, Y)


def test_constant_column_is_neither_feature_nor_target():
    completed = run_table(format_table({"ones": [1] * 8, "t": X, "level": Y, "error": [0.1] * 8}))
    assert_fits(completed, X, Y)
    assert "error (constant)" in " ".join(completed.json["notes"])


@pytest.mark.parametrize("missing_text", ["***", "pending", "", "n/a"])
def test_last_row_with_missing_values_is_retained(missing_text):
    years, levels = list(range(2001, 2007)), [371.3, 371.9, 372.4, 372.6, 373.1, 373.5]
    other_columns = {name: [*Y[:5], missing_text] for name in ("Feb", "Mar", "Apr")}
    text = format_table({"Year": years, "Jan": levels} | other_columns)
    assert_fits(run_table(text, "--target=Jan", "--features=Year"), years, levels)


def test_last_labelled_row_with_missing_words_is_retained():
    tests = {name: [*Y[:7], "absent"] for name in ("test1", "test2", "test3")}
    text = format_table({"name": "ABCDEFGH"} | tests | {"hours": X, "exam": Y})
    assert_fits(run_table(text, "--features=hours"), X, Y)


@pytest.mark.parametrize(
    "text",
    [
        "(x=1, y=5)\n(x=3, y=8)\n(x=4, y=12)\n",
        "[(x=1, y=5), (x=3, y=8),\n (x=4, y=12)]",
        "{x: 1, y: 5},\n{x: 3, y: 8},\n{x: 4, y: 12}\n",
    ],
)
def test_named_points_are_parsed_as_rows(text):
    assert_fits(run_table(text), [1, 3, 4], [5, 8, 12])


@pytest.mark.parametrize("corner", ["", ",", "year,", "Rainfall by year\n"])
def test_year_header_is_transposed_to_column(corner):
    text = f"{corner}2018,2019,2020,2021,2022\nrain,3,5,4,8,9\ncrop,20,26,25,33,38\n"
    crop = [20, 26, 25, 33, 38]
    assert_fits(run_table(text, "--target=crop", "--features=rain"), [3, 5, 4, 8, 9], crop)
    assert_fits(run_table(text, "--target=crop", "--features=year"), range(2018, 2023), crop)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*Y[:7], "#REF!"], r"#REF! \(line 9\)"),
        (["#DIV/0!"] * 8, "#DIV/0!"),
        ([f"=2*A{row + 1}" for row in X], "never calculated"),
    ],
)
def test_failed_formulas_in_text_are_refused(cells, message):
    with pytest.raises(InputError, match=f"price.*{message}"):
        explain(table=format_table({"size": X, "rooms": Y, "price": cells}))
