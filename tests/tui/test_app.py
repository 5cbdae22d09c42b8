import threading

import pytest
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from explainer.document import Paragraph
from explainer.errors import InputError
from explainer.tui.themes import PALETTES
from explainer.tui.widgets.dialogs import ConfirmDialog, PromptDialog
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.workers import run_in_background
from tests.support.pages import HostScreen
from tests.support.ui import run_app

SPECIAL_TEXT = "[bold]größe θ₁ 価格[/] \x1b[31m\x9b"


def create_mixed_screen():
    builtin_widgets = VerticalScroll(
        Static(Content(SPECIAL_TEXT + "\n" * 30)), Input("é"), classes="pane"
    )
    return HostScreen(
        DocumentView([Paragraph((SPECIAL_TEXT,))] * 30), builtin_widgets, title=SPECIAL_TEXT
    )


def collect_colors(user):
    styles = [segment.style for strip in user.strips for segment in strip if segment.style]
    return {color.name for style in styles for color in (style.color, style.bgcolor) if color}


async def test_app_renders_markup_and_escapes_as_plain_text():
    async with run_app(create_mixed_screen) as user:
        assert user.lines[0].startswith(" [bold]größe θ₁ 価格[/]")
        user.app.push_screen(ConfirmDialog(SPECIAL_TEXT, SPECIAL_TEXT))
        await user.wait_until_idle()
        assert "─ [bold]größe" in user.text
        assert all(line.isprintable() for line in user.lines)


async def test_ascii_mode_renders_only_ascii_cells():
    async with run_app(create_mixed_screen, ascii_only=True) as user:
        assert "theta1" in user.lines[0]
        for key in ("k", "x", "escape", "f2", "escape", "ctrl+p"):
            await user.press(key)
            assert user.text.isascii()
            assert {len(strip.text) for strip in user.strips} == {80}


async def test_no_color_uses_default_terminal_colors(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with run_app(create_mixed_screen) as user:
        for key in ("k", "x", "escape", "f2"):
            await user.press(key)
            assert collect_colors(user) == {"default"}


@pytest.mark.parametrize("contrast", ["", "-contrast"])
async def test_theme_toggle_recolors_all_widgets(contrast):
    dark, light = PALETTES["dark" + contrast], PALETTES["light" + contrast]
    async with run_app(create_mixed_screen, is_presenting=bool(contrast)) as user:
        assert {dark.paper, dark.accent.lower()} <= collect_colors(user)
        await user.press("ctrl+t")
        assert {light.paper, light.accent.lower()} <= collect_colors(user)
        assert dark.accent.lower() not in collect_colors(user)


async def test_size_warning_appears_below_minimum_size():
    async with run_app(create_mixed_screen, size=(30, 8)) as user:
        assert "Please make this window" in user.text
        assert "ready" not in user.text
        await user.resize(1, 1)
        await user.resize(80, 24)
        assert "Please" not in user.text
        assert "ready" in user.text


async def test_key_hints_keep_help_and_quit_on_overflow():
    class ManyBindingsScreen(HostScreen):
        BINDINGS = tuple(Binding(key, f"do_{key}", f"action {key}") for key in "abcdefghij")

    async with run_app(ManyBindingsScreen) as user:
        assert user.lines[-1].startswith(" a action a  b action b")
        assert user.lines[-1].endswith("? help  q quit")
        await user.click("? help")
        assert "Action j" in user.text


async def test_keys_open_help_glossary_and_command_palette():
    async with run_app(HostScreen) as user:
        await user.press("?")
        assert "A screen for widget tests." in user.text
        assert "k  Record a test event" in user.text
        await user.press("tab")
        assert "The right answer" in user.text
        await user.press("escape", "ctrl+p")
        await user.type_keys("screenshot")
        assert "No command matches" in user.text
        await user.press("enter", "ctrl+u")
        await user.type_keys("test event")
        await user.press("enter")
        assert user.app.screen.events == ["record"]


async def test_escape_does_not_close_root_screen():
    async with run_app(HostScreen) as user:
        user.app.push_screen(HostScreen(title="Second"))
        await user.wait_until_idle()
        for _ in range(3):
            user.send("escape")
        await user.wait_until_idle()
        assert "Trial" in user.text
        assert not user.app._exit


async def test_quit_requires_confirmation_from_remote_client():
    async with run_app(HostScreen, is_remote=True) as user:
        await user.press("ctrl+c", "ctrl+c")
        assert "End this visit?" in user.text
        await user.press("n")
        assert "End this visit?" not in user.text
        assert not user.app._exit


async def test_background_job_reports_input_error_and_drops_stale_results():
    def raise_input_error():
        raise InputError("No column [x].")

    release, results = threading.Event(), []
    async with run_app(HostScreen) as user:
        run_in_background(user.app, raise_input_error, results.append)
        run_in_background(user.app, release.wait, results.append, group="solve")
        await user.pilot.pause(0)
        run_in_background(user.app, lambda: "newer", results.append, group="solve")
        await user.wait_until_idle()
        release.set()
        await user.wait_until_idle()
        assert (results, user.notifications) == (["newer"], ["No column [x]."])


@pytest.mark.parametrize("ascii_only", [False, True])
async def test_spinner_appears_on_active_screen(ascii_only, monkeypatch):
    monkeypatch.setattr("explainer.tui.workers.SPINNER_DELAY_SECONDS", 0)
    release = threading.Event()
    async with run_app(HostScreen, ascii_only=ascii_only) as user:
        idle_hints = user.lines[-1]
        run_in_background(user.app, release.wait, print, status=f"Writing {SPECIAL_TEXT * 9}")
        run_in_background(user.app, release.wait, print, status="")
        await user.wait_for_text("Writing [bold]")
        assert user.lines[-1].endswith("? help  q quit")
        assert user.text.isascii() == ascii_only
        user.send("?")
        await user.wait_for_text("Keys here")
        assert "Writing" in user.lines[-1]
        release.set()
        await user.press("escape")
        assert user.lines[-1] == idle_hints


async def test_spinner_stops_when_its_screen_closes(monkeypatch):
    monkeypatch.setattr("explainer.tui.workers.SPINNER_DELAY_SECONDS", 0)
    release = threading.Event()
    async with run_app(HostScreen) as user:
        await user.app.push_screen(second_screen := HostScreen())
        run_in_background(second_screen, release.wait, print, status="Marking")
        await user.wait_for_text("Marking…")
        await user.press("escape")
        assert "Marking" not in user.text
        release.set()


async def test_type_ahead_delivers_key_burst_to_new_screen():
    class PromptingScreen(HostScreen):
        def action_record(self):
            self.app.push_screen(PromptDialog("Name", "Who is there?", str), self.events.append)

    async with run_app(lambda: PromptingScreen(DocumentView())) as user:
        await user.type_keys(["k", *"quick", "enter", "k", *"x?", "enter"])
        assert user.app.screen.events == ["quick", "x?"]


async def test_overridden_key_falls_back_to_common_binding_when_disabled():
    class OverridingScreen(HostScreen):
        BINDINGS = (Binding("escape", "record", "record"),)

        def check_action(self, action, parameters):
            return (
                not self.events if action == "record" else super().check_action(action, parameters)
            )

    async with run_app(HostScreen) as user:
        user.app.push_screen(OverridingScreen(title="Second"))
        await user.press("escape")
        assert "Second" in user.text
        await user.press("escape")
        assert "Trial" in user.text
