import numpy as np
import pytest

from explainer.document import Style
from explainer.printing.inline import format_inline
from explainer.reports.step.error_table import build_error_table, build_guess_table
from tests.support.calculator import assert_equation_holds
from tests.support.runs import PROBLEMS, solve_named_problem


def get_cell_texts(row):
    return [getattr(cell, "text", cell) for cell in row.cells]


def test_columns_follow_derivation():
    table = build_error_table(solve_named_problem("line"), 0, Style())
    assert get_cell_texts(table.rows[2]) == ["3", "3", "5", "0", "-5", "25", "-15"]
    assert get_cell_texts(table.totals[0]) == ["sum", "", "", "", "-10", "38", "-23"]


def test_error_sign_follows_cost():
    assert (
        get_cell_texts(build_error_table(solve_named_problem("backwards"), 0, Style()).rows[0])[4]
        == "2"
    )


@pytest.mark.parametrize("name", [name for name in PROBLEMS if name not in ("objective", "curve")])
def test_cells_sum_to_totals(name):
    result = solve_named_problem(name)
    for step in (1, result.run.last_step):
        table = build_error_table(result, step, Style())
        for totals in table.totals:
            rows = [row for row in table.rows if row.is_highlighted or not totals.is_highlighted]
            for index, total in enumerate(get_cell_texts(totals)):
                if index and total:
                    assert_equation_holds(
                        "+".join(f"({get_cell_texts(row)[index]})" for row in rows), total
                    )


def test_batch_rows_are_highlighted():
    result = solve_named_problem("adam")
    marked = {
        row.row_number for row in build_error_table(result, 1, Style()).rows if row.is_highlighted
    }
    assert marked == set(result.run.get_record(1).batch + 1)


def test_long_table_is_truncated_or_windowed():
    result = solve_named_problem("curve")
    truncated, window = (
        build_error_table(result, 1, Style(), rows) for rows in (None, range(4, 9))
    )
    assert [row and row.row_number for row in truncated.rows] == [1, 2, 3, 4, 5, 6, None, 29, 30]
    assert "all 30 rows" in format_inline(truncated.caption)
    assert window.rows[:2] == truncated.rows[4:6]
    assert window.totals == truncated.totals


def test_guess_table_has_only_cost_columns():
    table = build_guess_table(
        solve_named_problem("absolute").prepared, np.array([60000.0, 468.0]), Style()
    )
    assert [get_cell_texts(row)[-1] for row in (*table.rows, *table.totals)] == [
        "1780",
        "51680",
        "41148",
        "1080",
        "95688",
    ]


def test_table_is_empty_without_dataset():
    assert not build_error_table(solve_named_problem("objective"), 0, Style()).rows
