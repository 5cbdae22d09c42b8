"""Content that resembles data: missing-value codes, mean rows and R's row numbers."""

import numpy as np
import pytest

from explainer import explain
from explainer.data.csv_writer import format_csv
from tests.support.tables import get_cells, get_contents, join_notes, read_table


def format_rows(rows, header="x,y"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([12.5, -3, 20.1, 7], ["-999"]),
        ([12.5, -3, 20.1, 7], ["-9999.0", "-999", "-999.25"]),
        ([179_900, 420_000, 250_000], ["-999"]),
        ([-170, 175, 20], ["-999.9"]),
        ([0, 1, 1, 0], ["-99", "-99"]),
        ([*range(1200)], ["-9999"]),
    ],
)
def test_distant_standard_code_is_missing(values, codes):
    text = format_rows(enumerate([*values, *codes]))
    table = read_table(text)
    assert get_cells(table["y"]) == values + [None] * len(codes)
    assert codes[0].removesuffix(".0") in join_notes(table)
    assert get_cells(read_table(text, missing="none")["y"]) == [*values, *map(float, codes)]


@pytest.mark.parametrize(
    ("values", "has_note"),
    [
        ([-1500, -999, 200, 950], False),
        ([1 - n**3 for n in range(11)], False),
        ([-70, -99, -64, -81], False),
        ([-40, -999, 5000, 12_000], True),
        ([20, -99, 150, 300], True),
        ([1, -999], True),
    ],
)
def test_plausible_code_is_retained(values, has_note):
    table = read_table(format_rows(enumerate(values)))
    assert get_cells(table["y"]) == values
    assert ("--missing" in join_notes(table)) == has_note


def test_missing_option_accepts_any_number():
    data = {"x": [1, 2, 3, 4], "y": [3, 99, 7, 9]}
    with pytest.warns(UserWarning, match="Left out 1 row"):
        parameters = explain(data=data, missing=99, model="y = b + w*x").parameters
    assert parameters == pytest.approx({"b": 1, "w": 2}, abs=1e-3)


@pytest.mark.parametrize(("row_count", "decimals"), [(7, 0), (7, 2), (7, 15), (60, 1), (1500, 3)])
def test_trailing_mean_row_is_skipped(row_count, decimals):
    rows = np.random.default_rng(row_count).integers(100, 900, (row_count, 2))
    table = read_table(format_rows([*rows, rows.mean(axis=0).round(decimals)]))
    assert get_contents(table) == dict(zip("xy", rows.T.tolist(), strict=True))
    assert f"line {row_count + 2} (totals" in join_notes(table)


def test_rows_after_mean_row_are_skipped():
    rows = [(1, 2), (2, 3), (3, 5), (4, 9)]
    for footer in [(10, 19)], [(1.29, 3.1)]:
        assert len(read_table(format_rows([*rows, (2.5, 4.75), *footer]))) == 4


def test_coincidental_mean_row_is_retained_with_note():
    table = read_table(format_rows([(1, 2), (2, 3), (3, 5), (4, 9), (5, 11), (3, 6)]))
    assert len(table) == 6
    assert "Line 7 equals the means" in join_notes(table)


def test_data_rows_near_means_are_retained():
    assert len(read_table(format_rows([(x, 20 * x) for x in (110, 230, 470, 590, 350)]))) == 5
    corners = [(-1, -1, 39.3), (-1, 1, 40), (1, -1, 40.9), (1, 1, 41.5), (0, 0, 40.3)]
    assert len(read_table(format_rows(corners, "a,b,y"))) == 5


@pytest.mark.parametrize(
    ("header", "index_names", "has_note"),
    [
        ("X,tv,radio,sales", [], True),
        (",X,tv,sales", ["row", "X"], False),
        (",X,x,y", ["row", "X"], False),
        ("X.1,X,tv,sales", ["X.1", "X"], False),
        ("X,x1,x2,y", ["X"], False),
        ("V1,tv,radio,sales", [], True),
        (",X,Y", ["row"], False),
        ("X,sales", [], False),
        ("Trial,mass,length", ["Trial"], False),
        ("Run #,mass,length", ["Run #"], False),
        ("X,Y,XY", [], False),
        ("X1,X2,sales", [], False),
        ("x,tv,sales", [], False),
        ("X,heat,Y", [], True),
    ],
)
def test_r_row_numbers_are_flagged_as_index(header, index_names, has_note):
    column_count = header.count(",") + 1
    table = read_table(
        format_rows([([n] * (column_count - 1) + [n * n]) for n in range(1, 6)], header)
    )
    for candidate in table, read_table(format_csv(table)):
        assert [column.name for column in candidate.columns if column.is_index] == index_names
    assert ("as R saves them" in join_notes(table)) == has_note
