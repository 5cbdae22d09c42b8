import os

import openpyxl
import pytest
from textual.events import Paste

from explainer.data.loader import load_table
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.reports.table.column_selection import build_initial_selection
from explainer.tui.screens.data.file_picker import list_directory
from explainer.tui.screens.data.open_actions import open_file
from explainer.tui.screens.data.paste import PasteScreen
from explainer.tui.screens.data.screen import DataScreen
from explainer.tui.widgets.full_screen import FullScreen
from tests.support.sessions import open_screen
from tests.support.ui import run_app

STUDENTS = "name,hours,sleep,passed,mark\nA,1,7,no,31\nB,2,5,yes,52\nC,4,8,no,45\nD,6,?,yes,80"


def write_workbook(path):
    workbook = openpyxl.Workbook()
    for sheet, name in (
        (workbook.active, "open"),
        (workbook.create_sheet("Other"), "secret"),
    ):
        for row in (["x", name], [1, 2], [2, 5], [4, 6]):
            sheet.append(row)
    workbook.save(path)
    return Problem(data=str(path))


async def test_file_picker_resolves_ambiguous_decimal_and_opens_walkthrough(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").mkdir()
    text = "size,[bold]price\x1b[2J\n260,$179.900\n915,$539.900\n1186,$573.900\n"
    (tmp_path / "rows/[red]a.csv").write_text(text)
    async with run_app(FullScreen) as user:
        open_file(user.app)
        await user.wait_until_idle()
        await user.press("enter")
        assert "[red]a.csv" in user.text
        await user.press("enter")
        assert "may be 179900 or 179.9" in user.text
        await user.click("It is 179900")
        assert "[bold]price" in user.text and "573,900" in user.text and "\x1b" not in user.text
        await user.press("enter")
        assert user.app.screen.session.problem.decimal == "comma"


async def test_data_screen_selects_target_features_and_model():
    async with open_screen(lambda: DataScreen(Problem(table=STUDENTS)), (140, 45)) as user:
        assert "Predict mark from hours, sleep and passed, with a line." in user.text
        assert "Left out 1 row with gaps in sleep" in user.text
        assert "m model" not in user.text
        await user.press("up", "p", "down", "space", "home", "space")
        assert "m model" in user.text
        assert "Predict passed from hours and sleep, with logistic regression." in user.text
        assert "holds text" in user.notifications[0]
        await user.press("enter")
    problem = user.results[0].problem
    assert (problem.target, problem.features) == ("passed", ("hours", "sleep"))


def test_derived_feature_is_removed_only_with_its_column():
    problem = Problem(table=STUDENTS, features=("hours", "hours^2", "sleep"))
    selection = build_initial_selection(problem, load_table(problem), is_new_table=False)
    assert selection.toggle_input("sleep").problem.features == ("hours", "hours^2")
    assert selection.toggle_input("hours").problem.features == ("sleep",)


@pytest.mark.parametrize("is_remote", [False, True])
async def test_sheet_selection_is_disabled_for_remote_client(tmp_path, is_remote):
    problem = write_workbook(tmp_path / "book.xlsx")
    async with open_screen(
        lambda: DataScreen(problem, load_table(problem)), is_remote=is_remote
    ) as user:
        await user.press("r", "down")
        await user.press("up" if is_remote else "enter")
        assert ("secret" in user.text) != is_remote


async def test_open_file_shows_paste_screen_for_remote_client():
    async with run_app(FullScreen, is_remote=True) as user:
        open_file(user.app)
        await user.wait_until_idle()
        assert isinstance(user.app.screen, PasteScreen)
        user.app.post_message(Paste("a\tb\r1\t2,5\r2\t4\r3\t7"))
        await user.wait_until_idle()
        assert "3 rows of a and b" in user.text
        await user.press("ctrl+s")
        assert "Predict b from a" in user.text
        await user.press("escape")
        assert "2,5" in user.text


def test_listing_shows_supported_files_and_query_matches(tmp_path):
    for name in ("b.csv", "A.xlsx", "ab.toml", "notes.log", ".hidden.csv"):
        (tmp_path / name).touch()
    (tmp_path / "folder").mkdir()
    os.symlink("nowhere", tmp_path / "broken.csv")

    def list_names(query):
        return [entry.name for entry in list_directory(tmp_path, query).entries]

    (tmp_path / "pyproject.toml").write_text("[project]\nname = 'x'\n")
    assert list_names("") == ["~/", "../", "A.xlsx", "ab.toml", "b.csv", "folder/"]
    assert list_names("b") == ["b.csv", "ab.toml"]
    assert list_names(f"'{tmp_path}/notes.log' ") == ["notes.log"]
    (tmp_path / "my (own).csv").touch()
    assert list_names(f"{tmp_path}/my\\ \\(own\\).csv ") == ["my (own).csv"]
    assert list_names((tmp_path / "my (own).csv").as_uri()) == ["my (own).csv"]
    with pytest.raises(InputError, match="Cannot list"):
        list_names("missing/x")
