import pytest

from explainer import derive
from explainer.tui.widgets.export_dialog import open_export_dialog
from explainer.tui.widgets.save_dialog import open_save_dialog
from tests.support.pages import HostScreen
from tests.support.ui import run_app


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def test_export_overwrites_only_after_confirmation(tmp_path):
    existing_path = tmp_path / "notes.txt"
    existing_path.write_text("mine")
    async with run_app(HostScreen) as user:
        await user.press("x")
        assert "PDF" in user.text
        assert "Python" not in user.text
        await user.click("Text")
        assert "notes-2.txt" in user.text
        await user.type_keys("notes")
        await user.press("enter", "enter", "n")
        assert existing_path.read_text() == "mine"
        await user.press("enter", "y")
        assert "Some words." in existing_path.read_text()
        assert user.notifications == [f"Saved {existing_path}"]


async def test_save_dialog_explains_invalid_path(tmp_path):
    (tmp_path / "data.txt").write_text("1,2")
    async with run_app(HostScreen) as user:
        open_save_dialog(user.app, "Save", "a.txt", lambda path: path.write_text(""), ["data.txt"])
        await user.wait_until_idle()
        for text, expected_message in {
            "no/a": "does not exist",
            "./": "is a directory",
            "data": "overwrite",
        }.items():
            await user.press("end", "ctrl+u")
            await user.type_keys(text)
            await user.press("enter")
            assert expected_message in " ".join(user.text.replace("│", "").split())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1,2"]


async def test_save_dialog_refuses_remote_client(tmp_path):
    async with run_app(HostScreen, is_remote=True) as user:
        open_save_dialog(user.app, "Save", "a.txt", lambda path: path.write_text(""))
        await user.press("enter")
        assert "nothing can be saved" in user.notifications[0]
    assert not list(tmp_path.iterdir())


async def test_export_writes_only_the_ticked_sections(tmp_path):
    async with run_app(HostScreen) as user:
        open_export_dialog(user.app, derive("houses"))
        await user.wait_until_idle()
        await user.click("Sections")
        await user.press("a", "down", "space", "enter")
        await user.click("Text")
        await user.press("enter")
        text = (tmp_path / "notes.txt").read_text()
        assert "The cost J is" in text and "The gradient" not in text
