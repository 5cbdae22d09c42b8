"""Table detection across file layouts."""

import pytest

from explainer.errors import InputError
from tests.support.tables import get_contents, join_notes, read_table

BODY = "1,2\n2,3\n3,5\n4,9\n5,11\n"
EXPECTED = {"x": [1, 2, 3, 4, 5], "y": [2, 3, 5, 9, 11]}


def format_rows(pattern):
    return "".join(pattern.format(*line.split(",")) + "\n" for line in BODY.split())


EQUIVALENT_LAYOUTS = {
    "clean": "x,y\n" + BODY,
    "semicolons": "x;y\n" + format_rows("{};{}"),
    "tabs": "x\ty\n" + format_rows("{}\t{}"),
    "tabs to align": "x\t\ty\n1\t2\n2\t\t3\n3\t5\n4\t\t9\n5\t11\n",
    "aligned": "   x     y\n" + format_rows("{:>4}{:>6}"),
    "names listed over spaces": "x, y\n" + format_rows("{} {}"),
    "indented and padded": "  x , y \n" + format_rows("  {} ,  {}"),
    "all quoted": '"x","y"\n' + format_rows('"{}", "{}"'),
    "single quotes": "'x','y'\n" + format_rows("'{}','{}'"),
    "lines quoted whole": '"x,y"\n' + format_rows('"{},{}"'),
    "declared separator": "sep=;\nx;y\n" + format_rows("{};{}"),
    "trailing separators": "x,y\n" + format_rows("{},{},") + ",,\n,,\n",
    "blank columns": ",x,,y,\n" + format_rows(",{},,{},"),
    "double spaced": "x,y\n\n" + format_rows("{},{}\n"),
    "old Mac": ("x,y\n" + BODY).replace("\n", "\r"),
    "Markdown": "| x | y |\n|---|--:|\n" + format_rows("| {} | {} |"),
    "points": "x, y\n" + format_rows("({}, {})"),
    "printed lists": "x,y\n" + format_rows(" [{}, {}],"),
    "savetxt": "# x y\n" + format_rows("{}.0e+00 {}.0e+00"),
}
LAYOUTS_WITH_SKIPPED_CONTENT = {
    "title": ("Lab 3,\n,\nx,y\n" + BODY, "line 1"),
    "title over spaces": ("Spring data from the lab\nx y\n" + format_rows("{} {}"), "line 1"),
    "export details": ("Samples,5\nRate,2\nGain,3\nOffset,1\n\nx,y\n" + BODY, "lines 1 to 4"),
    "parameters above": ("m,b\n2,3\n\nx,y\n" + BODY, "lines 1 and 2"),
    "comments": ("# made today, by me\nx,y\n1,2\n# 7,7\n" + BODY[4:], "line 4"),
    "code fence": ("```csv\nx,y\n" + BODY + "```\n", "line 8"),
    "units": ("x,y\ns,m/s\n" + BODY, "line 2 (units"),
    "types": ("x,y\nfloat,float\n" + BODY, "line 2"),
    "header again": ("x,y\n" + BODY[:8] + "\nx,y\n" + BODY[8:], "line 5 (the header again"),
    "section label": ("x,y\n" + BODY[:8] + "\nSecond day\n" + BODY[8:], "line 5"),
    "footnotes": ("x,y\n" + BODY + "\nSource: census, 2020\n* estimated\n", "lines 8 and 9"),
    "bare totals": ("x,y\n" + BODY + "15,30\n", "line 7 (totals"),
    "totals and means": ("x,y\n" + BODY + "\n15,30\n3,6\n", "lines 8 and 9 (totals"),
    "label on the left": (",x,y\n" + format_rows(",{},{}") + "sum,15,30\nsse,5,6\n", "line 7"),
    "label on the right": ("x,y,\n" + format_rows("{},{},") + "3,6,mean\n", "line 7"),
    "results below": ("x,y\n" + BODY + "\nslope,2.4\nintercept,-1.2\n", "lines 8 and 9"),
    "results right below": ("x,y\n" + BODY + "slope,intercept\n2.4,-1.2\n", "lines 7 and 8"),
    "longer table below": ("x,y\n" + BODY + "\nstep,cost\n" + BODY * 5, "--skip 7"),
    "figures beside": ("x,y,,slope,2.4\n1,2,,r2,0.9\n" + BODY[4:], "columns 4 and 5"),
    "figures right beside": ("x,y,slope,2.4\n1,2,r2,0.9\n" + BODY[4:], "columns 3 and 4"),
    "figures on the left": ("rate,0.1,,x,y\n" + format_rows(",,,{},{}"), "beside"),
    "longer table beside": (
        "x,y,,step,cost\n" + format_rows("{},{},,1,9") + ",,,2,8\n" * 9,
        "columns 4 and 5",
    ),
    "remark": ("x,y\n1,2,odd\n" + BODY[4:], "column 3"),
    "across": ("x,1,2,3,4,5\ny,2,3,5,9,11\n", "runs across"),
}


@pytest.mark.parametrize("text", EQUIVALENT_LAYOUTS.values(), ids=EQUIVALENT_LAYOUTS)
def test_equivalent_layouts_give_same_table(text):
    table = read_table(text)
    assert get_contents(table) == EXPECTED
    assert join_notes(table) == ""


@pytest.mark.parametrize(
    ("text", "expected_note"),
    LAYOUTS_WITH_SKIPPED_CONTENT.values(),
    ids=LAYOUTS_WITH_SKIPPED_CONTENT,
)
def test_skipped_content_is_reported(text, expected_note):
    table = read_table(text)
    assert {name: get_contents(table)[name] for name in EXPECTED} == EXPECTED
    assert len(table.columns) == 2
    assert expected_note in join_notes(table)


def test_line_numbers_count_blank_lines_and_multiline_cells():
    table = read_table('\nname,x\n"Al\nB",1\n\nBo,2\nCy,3\n')
    assert table.line_numbers.tolist() == [3, 6, 7]
    assert get_contents(table)["name"] == ["Al B", "Bo", "Cy"]


def test_subtotals_are_skipped_but_equal_data_row_is_retained():
    table = read_table(
        "g,x,y\na,1,2\na,2,3\nSubtotal,3,5\nb,3,5\nb,4,9\nb,5,11\nSubtotal,12,25\nTotal,15,30\n"
    )
    assert get_contents(table) == {"g": list("aabbb"), **EXPECTED}


@pytest.mark.parametrize(
    "text",
    [
        "quality,x,y\nGood,1,2\nAverage,2,3\nPoor,3,5\nAverage,5,11\n",
        "name,x,y\nAl,1,2\nBo,2,3\nCy,3,5\nMax,4,9\n",
        "firm,x,y\nAcme,1,2\nTotal,7,3\nBolt,3,5\nCorn,4,9\n",
        "x,y\n0,0\n1,2\n2,4\n3,6\n",
        "x,y\n1,2\n2,4\n3,6\n6,12\n",
        "x,y\n,2\n2,3\n3,4\n7,\n",
        "x,y\n1,2\n2,3\n\n\n3,5\n4,4\n",
        "town,y\nAshby,unknown\nBrent,340\nCorby,180\nDerry,260\n",
        "0,1\n1,3\n2,5\n3,7\n",
    ],
)
def test_data_resembling_summary_or_header_is_retained(text):
    assert len(read_table(text)) == 4


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,2\n3,4\n", ["x", "y"]),
        ("5,2,3\n3,4,1\n", ["x1", "x2", "y"]),
        ("country,2019,2020\nA,5,6\nB,7,8\n", ["country", "2019", "2020"]),
        (",0,1\n0,5.5,6\n1,7,8\n", ["row", "0", "1"]),
        ("x,x,,y\n1,2,3,4\n2,3,4,6\n", ["x", "x_2", "column3", "y"]),
        ("Na,NA,y\n1,2,3\n4,5,7\n", ["Na", "NA", "y"]),
        (",Old,,New\nid,a,b,a\n1,1,2,3\n2,2,3,4\n", ["id", "Old a", "b", "New a"]),
        ('"a" "b"\n"1" 5 6\n"2" 7 9\n', ["row", "a", "b"]),
        ("   size  price\n0   260   1799\n1   915   5399\n", ["row", "size", "price"]),
        ("Brain Weight   Body Weight\n3.3   44.5\n0.4   15.5\n", ["Brain Weight", "Body Weight"]),
        ("size (m²) price ($)\n1 2\n3 4\n", ["size (m²)", "price ($)"]),
        ("Brain Weight Body Weight\n3.3 44.5\n0.4 15.5\n", ["x", "y"]),
        ("# type: matrix\n# rows: 2\n 1 2\n 3 4\n", ["x", "y"]),
        ("\x1b[31mred\x1b[0m,b\x07e\u202ell\n1,2\n", ["red", "bell"]),
    ],
)
def test_header_gives_expected_names(text, names):
    assert list(get_contents(read_table(text))) == names


@pytest.mark.parametrize(
    ("header", "first_column", "is_index"),
    [
        ("", (1, 2, 3), True),
        ("Unnamed: 0", (7, 2, 4), True),
        ("Serial No.", (1, 2, 3), True),
        ("PassengerId", (11, 12, 13), True),
        ("id", (48, 2, 4), True),
        ("Id", (0.5, 1.5, 4), False),
        ("year", (2001, 2002, 2003), False),
        ("acid", (1, 2, 3), False),
    ],
)
def test_index_column_is_detected(header, first_column, is_index):
    table = read_table(
        f"{header},x,y\n" + "".join(f"{value},{value * value},7\n" for value in first_column)
    )
    assert [column.is_index for column in table.columns] == [is_index, False, False]


def test_aligned_columns_preserve_blanks_and_multi_word_cells():
    table = read_table(
        "city         a    b\nNew York     1    2\nLeeds             4\nSan Jose     5    6\n"
    )
    assert get_contents(table) == {
        "city": ["New York", "Leeds", "San Jose"],
        "a": [1, None, 5],
        "b": [2, 4, 6],
    }


def test_unaligned_short_row_is_skipped():
    table = read_table("a b c\n1 2 3\n40 6\n700 8 9\n1 55 2\n")
    assert table.line_numbers.tolist() == [2, 4, 5]
    assert "line 3" in join_notes(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,price\n260,179,900\n915,539,900\n", "Line 2 .* 3 values for 2 columns"),
        ("size,price\n260,900\n915,1,900\n3,4\n", "Line 3 .* in quotes"),
        ("n,x,y\nAl,1,2\nSmith, J,2,3\nCy,3,4\n", "Line 3"),
        ('n,x,y\n"Al,1,2\nBo,2,3\nCy,3,4\n', "Line 2 .* opens a quote"),
        ("x,y\n", "no rows"),
        ("", "table: it is empty"),
        ('[{"x": 1, "y": 2}]', "JSON"),
    ],
)
def test_malformed_text_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        read_table(text)


def test_skip_and_columns_options_select_and_rename():
    table = read_table("x,y\n" + BODY + "\nstep,cost\n1,9\n2,8\n", skip=7, columns=("a", "b"))
    assert get_contents(table) == {"a": [1, 2], "b": [9, 8]}
    assert table.line_numbers.tolist() == [9, 10]
    with pytest.raises(InputError, match="3 names, but the table has 2"):
        read_table(BODY, columns=("a", "b", "c"))


@pytest.mark.parametrize(
    "body",
    [
        "1,2\n2,4\n3,6\n4,8\n10,20",
        "1,1\n1,1\n2,2\n4,4\n8,8\n16,16",
        "1,2\n2,3\n3,5\n4,9\n10,19\n11,25",
    ],
)
def test_coincidental_sum_row_is_retained(body):
    table = read_table("x,y\n" + body)
    assert len(table) == len(body.split())
    assert not join_notes(table)


@pytest.mark.parametrize(
    "text",
    [
        "x = [1, 2, 3, 4, 5]\ny = [2, 3, 5, 9, 11]\n",
        "x = np.array([1,2,3,4,5])\n\ny = np.array([2.0, 3, 5, 9, 1.1e1])",
        "x <- c(1, 2, 3, 4, 5)\ny <- c(2,3,5,9,11)\n",
        "x = [1 2 3 4 5]';\ny = [2 3 5 9 11]';\n",
        "x: 1, 2, 3, 4, 5\ny: 2,0 3,0 5,0 9,0 11,0\n",
    ],
)
def test_column_lists_are_transposed(text):
    assert get_contents(table := read_table(text)) == EXPECTED
    assert "Each line is read as one column." in join_notes(table)


def test_column_lists_of_unequal_length_are_rejected():
    with pytest.raises(InputError, match="from 2 to 3 values"):
        read_table("x = [1, 2, 3]\ny = [2, 3]\n")


@pytest.mark.parametrize("names", ["AAA", "ABCD"])
def test_labelled_rows_are_not_transposed(names):
    assert len(read_table("".join(f"{name}: 1,5,7\n" for name in names + names[:1].lower()))) > 3
