"""`worksheet --roster`."""

import json
import re

import openpyxl
import pytest

from explainer.tutor.worksheets.roster import Student, assign_variants, load_roster
from tests.support.commands import run_command


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ada Lovelace\nNA\n\nJosé de la Cruz\n", ["Ada Lovelace", "NA", "José de la Cruz"]),
        ("Ada Lovelace\nAlan Turing\n", ["Ada Lovelace", "Alan Turing"]),
        ("Student name\nAda Lovelace\nLi\n", ["Ada Lovelace", "Li"]),
        ("id,name\n007,Ada Lovelace\n008,Li\n", ["Ada Lovelace (007)", "Li (008)"]),
        ("student\ns1\ns2\n", ["s1", "s2"]),
        ("Group 3;;\nVorname;Name;Email address\nAda;King;a@b.org\n", ["Ada King"]),
        ("First name,Surname,ID number,Email address\nAda,King,,a@b.org\n", ["Ada King"]),
        ('Student,ID,Quiz\n  Points Possible,,10\n"King, Ada",12,\n', ["King, Ada (12)"]),
    ],
)
def test_roster_reads_names_as_people_save_them(text, expected, tmp_path):
    (path := tmp_path / "class.csv").write_text(text, "utf-8-sig")
    assert [student.label for student in load_roster(str(path))] == expected


def test_roster_names_sheets_and_key_lists_variants():
    book = openpyxl.Workbook()
    for row in (["Name", "ID"], ["Ada", 11], ["Bo", 12], ["Cy", 13]):
        book.active.append(row)
    book.save("class.xlsx")
    sheets = run_command("worksheet --roster class.xlsx --variants 2 --key key.json").stdout
    assert re.findall(r"Variant (\d)\W+Name (\w+ \(\d+\))", sheets) == [
        ("1", "Ada (11)"),
        ("2", "Bo (12)"),
        ("1", "Cy (13)"),
    ]
    with open("key.json", encoding="utf-8") as file:
        assert json.load(file)["students"][2] == {"name": "Cy", "id": "13", "variant": 1}
    key = run_command("worksheet --roster class.xlsx -o sheets.txt --key -").stdout
    assert re.search(r"Cy \(13\) +3", key)


def test_roster_longer_than_variant_limit_reuses_variants():
    students = assign_variants([Student(str(index)) for index in range(202)], None)
    assert [student.variant for student in students[198:]] == [199, 200, 1, 2]


def test_roster_writes_one_safely_named_file_for_each_student(tmp_path):
    names = ["Ann Lee", "ann lee", "../up", "CON", "???"]
    (tmp_path / "class.csv").write_text("name,id\n" + ",\n".join(names) + ",\n")
    run_command("worksheet --roster class.csv --variants 1 -o sheets/{name}.txt")
    texts = {path.stem: path.read_text("utf-8") for path in (tmp_path / "sheets").iterdir()}
    assert texts.keys() == {"Ann-Lee", "ann-lee-2", "up", "CON_", "student"}
    assert all(sum(name in text for name in names) == 1 for text in texts.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--roster class.csv -o class.csv --format text", "overwrite"),
        ("--roster class.csv -o {name}.txt --key Ada.txt", "overwrite"),
        ("--roster class.csv -o {name}.json", "holds the answers"),
        ("--roster class.csv -o quiz.xml", "Leave out --roster"),
        ("--roster empty.csv", "no students"),
        ("-o {name}.txt", "Add --roster"),
    ],
)
def test_roster_refusal_names_the_cause(options, message, tmp_path):
    (tmp_path / "class.csv").write_text("name\nAda\n")
    (tmp_path / "empty.csv").write_text("name\n")
    assert message in run_command(f"worksheet {options}").stderr
    assert len(list(tmp_path.iterdir())) == 2


def test_roster_skips_rows_that_are_no_student_and_reads_formatted_variants(tmp_path):
    path = tmp_path / "class.csv"
    path.write_text("name,id,variant\n-,-,-\nAda,1,2.0\nBen,2,1E+00\nTotal,,300\n```\n")
    students = run_command("worksheet --format json --roster", str(path)).json["students"]
    assert [(item["name"], item["variant"]) for item in students] == [("Ada", 2), ("Ben", 1)]
