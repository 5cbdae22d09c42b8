import pytest

from explainer.data.cell_editing import replace_cell
from explainer.data.csv_writer import format_csv
from explainer.errors import InputError
from tests.support.tables import get_cells, get_contents, read_table

TEXT = ';size;town;=pool\n4;1,186;"North, far";yes\n2;0,5;=1+1;no\n9;;"North, far";?\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2.5", 2.5), ("179,900", 179900), ("1.186", 1.186), ("−3", -3), ("", None)],
)
def test_replace_cell_changes_one_value_and_shares_other_columns(text, expected):
    table = read_table(TEXT)
    edited = replace_cell(table, 1, "size", text)
    assert get_cells(edited["size"]) == [1.186, expected, None]
    assert get_cells(table["size"]) == [1.186, 0.5, None]
    assert edited["town"] is table["town"]


def test_replace_cell_rejects_invalid_values():
    table = read_table(TEXT)
    assert get_cells(replace_cell(table, 2, "=pool", "YES")["=pool"]) == ["yes", "no", "yes"]
    with pytest.raises(InputError, match="no and yes"):
        replace_cell(table, 2, "=pool", "maybe")
    with pytest.raises(InputError, match="not a number"):
        replace_cell(table, 2, "size", "big")


def test_format_csv_round_trips_and_escapes_formulas():
    table = read_table(TEXT)
    text = format_csv(table)
    assert get_contents(read_table(text)) == get_contents(table)
    assert read_table(text).columns[0].is_index
    assert ",=" not in text
