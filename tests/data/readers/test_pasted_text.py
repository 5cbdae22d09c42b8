"""Tables pasted from program output, source code and web pages."""

import pytest

from explainer.errors import InputError
from tests.support.tables import get_contents, join_notes, read_table

X, Y = [1, 2, 4, 7, 9], [1200, 2500, 3100, 4800, 6300]


def format_rows(pattern, row_labels=range(1, 6)):
    cases = zip(row_labels, X, Y, strict=True)
    return "".join(pattern.format(n=n, x=x, y=y, k=y / 1000) + "\n" for n, x, y in cases)


PASTED = {
    "LaTeX": "\\begin{tabular}{|c|c|}\n\\textbf{x} & $y$\\\\ \\hline\n"
    + format_rows("${x}$&{y}\\\\"),
    "R Markdown": "##   x    y\n" + format_rows("## {n} {x} {y}"),
    "R console": "> head(d)\n  x    y\n" + format_rows("{n} {x} {y}") + "> \n",
    "R matrix": "     [,1] [,2]\n" + format_rows("[{n},]    {x} {y}"),
    "Jupyter, shuffled": "x\ty\n" + format_rows("{n}\t{x}\t{y}", [33, 5, 17, 2, 40]),
    "Polars": "┌───┬───┐\n│ x ┆ y │\n│ --- ┆ --- │\n│ i64 ┆ i64 │\n" + format_rows("│ {x} ┆ {y} │"),
    "NumPy": "array([" + format_rows("[{x}, {y}],").rstrip(",\n") + "])\n",
    "MATLAB matrix": "A = [" + format_rows("{x} {y}").strip().replace("\n", "; ") + "];\n",
    "MATLAB columns": f"x = {X};\ny = {Y};\n".replace(",", ";"),
    "script": f"import numpy as np\nx = np.array({X})\ny = np.array({Y})\n",
    "dictionary": f"data = {{\n 'x': {X},\n 'y': {Y}\n}}\n",
    "points on a line": format_rows("({x},{y})").replace("\n", " ") + "\n",
    "R, some rows": '"x" "y"\n' + format_rows('"{n}" {x} {y}', [3, 5, 17, 20, 40]),
    "quoted, with a comma inside": '"id","x","y"\n' + format_rows('"{n}",{x},"{y:,}"'),
    "quoted, with a comma after": '"id","x","y"\n' + format_rows('"{n}",{x},{y},'),
    "R, with spaces in a name": '"x" "y" "the town"\n' + format_rows('"{n}" {x} {y} "Le Mans"'),
    "readr's index": "...1,x,y\n" + format_rows("{n},{x},{y}"),
    "index saved twice": "Unnamed: 0.1,Unnamed: 0,x,y\n" + format_rows("{n},{n},{x},{y}"),
    "index at the right": "x,y,\n" + format_rows("{x},{y},{n}"),
    "serial monitor": format_rows("10:11:1{n}.120 -> x: {x}, y: {y}"),
    "named readings": format_rows("x = {x} V y={y}"),
    "logger's settings": "Gain,1,2\nRange,3,4\nStep,1,1\nZero,2,2\n\nx,y\n"
    + format_rows("{x},{y}"),
    "logger's units": "RECORD,x,y\nRN,Deg C,mV\n,Avg,Smp\n" + format_rows("{n},{x},{y}"),
    "survey": "x,y\nHow many rooms?,How much rent?\n{QID1},{QID2}\n" + format_rows("{x},{y}"),
    "wide spaces": "x\u3000y\n" + format_rows("{x}\xa0\xa0{y}"),
    "bold": "| **x** | **y** |\n" + format_rows("| **{x}** | {y} |"),
    "bullets": "x, y\n" + format_rows("- {x}, {y}"),
    "cases across": f"Case,A,B,C,D,E\nx,{str(X)[1:-1]}\ny,{str(Y)[1:-1]}\n",
    "numbered students": "Student,x,y\n" + format_rows("{n},{x},{y}"),
    "total first": "name,x,y\nTotal,23,17900\n" + format_rows("a{n}b,{x},{y}"),
    "class average": "name,x,y\n"
    + format_rows("a{n}b,{x},{y}")
    + "Class average,4.6,3580\nStd. dev.,3,2\n",
    **{
        cell: "x;y\n" + format_rows("{x};" + cell)
        for cell in ("{k}×10^3", "{k} x 10³", "{y}00*10**-2", "{y}.-", "Rs. {y:,}/-")
    },
    **{
        cell: "x\ty\n" + format_rows("{x}\t" + cell)
        for cell in ("{y}[a]", "{y}†", "{y} ± 5", "{y} m (9 ft)", '="{y}"', "\u200e{y}", "₸{y}")
    },
}


@pytest.mark.parametrize("name", PASTED)
def test_pasted_formats_give_same_table(name):
    table = read_table(PASTED[name])
    actual = {
        column.name: list(column.values)
        for column in table.columns
        if column.kind == "number" and not column.is_index
    }
    assert actual == {"x": X, "y": Y}


def test_column_list_accepts_multi_word_name():
    actual = get_contents(read_table("House size 1 2 4 7 9\nPrice 1200 2500 3100 4800 6300\n"))
    assert actual == {"House size": X, "Price": Y}


def test_rows_resembling_decoration_are_retained():
    assert get_contents(read_table("group,x,y\n> 5,1,2\nimport duty,2,3\n"))["y"] == [2, 3]


def test_number_before_arrow_is_not_timestamp():
    assert get_contents(read_table("1.234567 -> 5\n2.345678 -> 6\n"))["x1"] == [1.234567, 2.345678]


def test_superscript_or_fraction_is_not_unit():
    assert get_contents(read_table("x,y\n1,10³\n2,10⁻²\n"))["y"] == [1000, 0.01]
    assert "not a number" in str(join_notes(read_table("x,y\n0,2½\n" + format_rows("{x},{y}"))))


def test_log_rows_retain_line_numbers_and_units():
    table = read_table("t=1, v=5 V\nt=2, v=6 V\n\nt=3, v=700 mV\nt=4, v=8 V\n")
    assert list(table.line_numbers) == [1, 2, 4, 5]
    assert "700 mV" in join_notes(table)


@pytest.mark.parametrize("marker", ["..  ...  ...\n", "# … 50 more rows\n"])
def test_truncated_printout_is_rejected(marker):
    with pytest.raises(InputError, match="left out"):
        read_table("  x  y\n" + format_rows("{n}  {x}  {y}") + marker)


def test_labelled_table_above_longer_table_is_selected():
    second_table = "\nstep,w,b\n" + 3 * format_rows("{n},0.{x},0.{y}")
    assert (
        get_contents(read_table("name,x,y\n" + format_rows("a{n}b,{x},{y}") + second_table))["y"]
        == Y
    )


def test_printout_with_scale_factor_is_rejected():
    with pytest.raises(InputError, match="scale"):
        read_table("A =\n\n   1.0e+03 *\n\n" + format_rows("    0.00{x}0    {k}"))
