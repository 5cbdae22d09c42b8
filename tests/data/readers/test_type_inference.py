"""Parsing and type inference of numbers, categories and dates."""

import random

import pytest

from explainer import explain
from explainer.errors import InputError
from tests.support.tables import get_cells, join_notes, read_table


def parse_column(*texts, delimiter="\t", **options):
    rows = "".join(f'{i * i}{delimiter}"{text}"\n' for i, text in enumerate(texts))
    return read_table(f"x{delimiter}v\n{rows}", **options)["v"]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (("1.5", ".5", "3504.", "+2", "-0.25"), [1.5, 0.5, 3504, 2, -0.25]),
        (("1e3", "2.5E-2", "1,5e+02", "1.0D+01"), [1000, 0.025, 150, 10]),
        (("0.30000000000000004", "4.7000000000000002"), [0.1 + 0.2, 4.7]),
        (("−2", "–3", "(5)", "7-", "($1,200.50)"), [-2, -3, -5, -7, -1200.5]),
        (("$179,900", "-$5", "$-6", "$ 7"), [179900, -5, -6, 7]),
        (("$179.900", "$1.250.000"), [179900, 1250000]),
        (("612,50 €", "1.040,75 €", "1.198 €", "12,- €"), [612.5, 1040.75, 1198, 12]),
        (("1 200,5", "2\u202f300", "4\xa0000", "5\u2009000"), [1200.5, 2300, 4000, 5000]),
        (("1'200.5", "13’000"), [1200.5, 13000]),
        (("Rs. 12,50,000", "Rs. 9,000"), [1250000, 9000]),
        (("5%", "7.1 %", "0"), [0.05, 0.071, 0]),
        (("30K", "1.1k", "1.2M", "950", "2bn"), [30000, 1100, 1.2e6, 950, 2e9]),
        (("5 m", "7m"), [5, 7]),
        (("300 K", "273 K"), [300, 273]),
        (("0.1 M", "2 M"), [0.1, 2]),
        (("1.2 M", "900 K", "1.1 K"), [1.2e6, 9e5, 1100]),
        (("1.2 M", "900k", "5 M"), [1.2e6, 9e5, 5e6]),
        (("1.2 M", "900000"), [1.2e6, 9e5]),
        (("1.2 (million)", "900 ± 3 thousand", "5 ± 2%", "6 (est)"), [1.2e6, 9e5, 5, 6]),
        (("5 (kg)", "900 (g)", "6 ± 1 kg", "700±20g", "7 kg ± 9 g"), [5, None, 6, None, 7]),
        (("$1,200.00", "$-", "$ -   "), [1200, 0, 0]),
        (("١٫٥", "2·5"), [1.5, 2.5]),
        (("1", "#¡VALOR!", "Err:502", "#N/D", "2", "n.d."), [1, None, None, None, 2, None]),
        (("1 year", "2 years", "3"), [1, 2, 3]),
        (("50 m2", "75 m2"), [50, 75]),
        (("１２", "3"), [12, 3]),
        (("1.186", "2.480"), [1.186, 2.48]),
        (("1,186", "260"), [1186, 260]),
        (("1,186", "0,480"), [1.186, 0.48]),
        (("1,186", "2,5"), [1.186, 2.5]),
        (("1", "", "?", "NA", "#N/A", "nan", "#DIV/0!", "-"), [1, *[None] * 7]),
    ],
)
def test_number_notations_are_parsed(texts, values):
    assert get_cells(parse_column(*texts)) == values


@pytest.mark.parametrize("pair", [("Not admitted", "Admitted"), ("ЛОЖЬ", "ИСТИНА"), ("nej", "ja")])
def test_false_word_is_zero_regardless_of_sort_order(pair):
    assert list(parse_column(*pair, *pair).values) == [0, 1, 0, 1]


def test_text_column_in_formula_is_rejected_with_example():
    with pytest.raises(InputError, match="text such as '10-20'"):
        explain(table="age,y\n10-20,1\n20-30,2\n30-40,4", model="y = w*age")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("x,y\n1,2\n3,4\n".encode("utf-16-le"), ""),
        (b"x,y\n1,2\n3,4\n" + bytes(500), ""),
        ("площадь,y\n1,2\n3,4\n".encode("cp1251"), "garbled"),
    ],
    ids=["no BOM", "padded by a logger", "another alphabet"],
)
def test_unusual_encodings_are_decoded(tmp_path, content, note):
    (tmp_path / "t.csv").write_bytes(content)
    result = explain(tmp_path / "t.csv", steps=0)
    assert result.cost == 5
    assert note in str(result.to_dict()["notes"])


def test_decimal_separator_is_inferred_from_other_column():
    table = read_table('t,litres\n"27,3",25.461\n21,28.900\n')
    assert get_cells(table["litres"]) == [25461, 28900]
    assert "--decimal point" in join_notes(table)
    assert get_cells(read_table("t,price\n27.3,$25.461\n21,$28.900\n")["price"]) == [25.461, 28.9]


def test_decimal_separator_is_inferred_from_last_row():
    table = read_table("x,y\n" + "7,1.186\n" * 1500 + "8,1.250.000\n")
    assert table["y"].values[[0, -1]].tolist() == [1186, 1250000]


@pytest.mark.parametrize(
    ("texts", "point", "comma"),
    [
        (("$179.900", "$539.900"), [179.9, 539.9], [179900, 539900]),
        (("260", "1,186"), [260, 1186], [260, 1.186]),
    ],
)
def test_ambiguous_separator_requires_decimal_option(texts, point, comma):
    with pytest.raises(InputError, match=r"line \d.*--decimal"):
        parse_column(*texts, delimiter=";")
    assert get_cells(parse_column(*texts, delimiter=";", decimal="point")) == point
    assert get_cells(parse_column(*texts, delimiter=";", decimal="comma")) == comma


@pytest.mark.parametrize(
    ("valid_text", "invalid_text"),
    [("5", "oops"), ("5", "inf"), ("5", "1e999"), ("5", "12a"), ("5 kg", "300 g"), ("5%", "7"),
     ("$5", "€7"), ("5", "2024-01-05"), ("5", "1.2.3"), ("5", "--5")],
)  # fmt: skip
def test_non_numeric_cell_is_missing_with_note(valid_text, invalid_text):
    parsed_column = parse_column(valid_text, invalid_text, valid_text, valid_text)
    assert [value is None for value in get_cells(parsed_column)] == [False, True, False, False]
    assert f'"{invalid_text}" (line 3)' in " ".join(parsed_column.notes)


def test_mixed_column_is_text_with_note():
    parsed_column = parse_column("1", "a", "2", "b", "3", "c", "4", "d")
    assert parsed_column.kind == "text"
    assert '"a" on line 3' in parsed_column.notes[0]


@pytest.mark.parametrize(
    ("texts", "kind", "levels", "codes"),
    [
        (("Yes", "no", "YES ", "y"), "yes-no", ("no", "Yes"), [1, 0, 1, 1]),
        (("TRUE", "FALSE"), "yes-no", ("FALSE", "TRUE"), [1, 0]),
        (("pass", "fail"), "yes-no", ("fail", "pass"), [1, 0]),
        (("ja", "nein"), "yes-no", ("nein", "ja"), [1, 0]),
        (("yes", "yes"), "yes-no", ("no", "yes"), [1, 1]),
        (("M", "F", "M"), "category", ("F", "M"), [1, 0, 1]),
        (
            ("Old  Town", "east", "old town", "None"),
            "category",
            ("east", "None", "Old Town"),
            [2, 0, 2, 1],
        ),
    ],
)
def test_words_are_encoded_as_levels(texts, kind, levels, codes):
    parsed_column = parse_column(*texts)
    assert (parsed_column.kind, parsed_column.levels, parsed_column.values.tolist()) == (
        kind,
        levels,
        codes,
    )


@pytest.mark.parametrize(
    "date",
    ["2024-01-05", "2024/1/5", "5.1.2024", "05.01.24", "1/5/24 10:30", "2024-01", "1/2024",
     "5 Jan 2024", "5-Jan", "Jan-24", "March 3, 2024", "Fri, 5 Jan 2024", "2024Q1", "10:30",
     "2024-01-05T10:00:00Z", "20240105", "20141013T000000", "2024年1月5日"],
)  # fmt: skip
def test_date_formats_are_detected(date):
    assert parse_column(*[date] * 4).kind == "date"


def test_serial_dates_require_date_name():
    table = read_table("Sale date,pay\n45296,45296\n45337,45337\n")
    assert [column.kind for column in table.columns] == ["date", "number"]


@pytest.mark.parametrize("model", ["logistic", "pet = a*rain + b"])
def test_run_notes_report_binary_encoding(model):
    table = "rain,pet\nyes,dog\nno,cat\nyes,cat\nno,dog\n"
    notes = explain(table=table, model=model, steps=0).to_dict()["notes"]
    assert "In rain, no is read as 0 and yes as 1." in notes
    assert "In pet, cat is read as 0 and dog as 1." in notes


def test_parsed_amounts_equal_float_of_digits():
    rng = random.Random(0)
    texts = [
        f"{rng.choice(['', '-'])}{rng.randrange(10**integer_digits)}"
        f".{rng.randrange(10**fraction_digits):0{fraction_digits}}"
        for integer_digits in range(1, 13)
        for fraction_digits in (1, 2, 4, 5, 7, 9, 14)
        for _ in range(5)
    ]
    table = read_table("x,y\n" + "".join(f"{i % 7},{text} USD\n" for i, text in enumerate(texts)))
    assert table["y"].values.tolist() == list(map(float, texts))


def test_cell_may_repeat_unit_of_header():
    table = read_table("Mass (g),y\n50,1\n100 g,2\n150,3\n0.2 kg,4\n250,5\n300,7\n")
    assert get_cells(table["Mass (g)"]) == [50, 100, 150, None, 250, 300]


def test_missing_feature_error_names_other_columns():
    with pytest.raises(InputError, match=r"only Time \(dates\)"):
        explain(table="Time,km\n12:30,20\n11:10,35\n10:05,50\n")
