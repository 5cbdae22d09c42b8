"""Windows and macOS, as far as they can be simulated."""

import re
import subprocess
import sys

import pytest
from rich.segment import Segment
from threadpoolctl import ThreadpoolController

from explainer import explain
from explainer.host import has_braille_font, quote_argument
from explainer.numeric import parallel
from explainer.problem.options import format_shell_options
from explainer.tui.line_filters import BrailleFilter
from tests.support.commands import run_command

BRAILLE = re.compile("[\u2800-\u28ff]")
AWKWARD_ARGUMENTS = ["", "a=1,b=2", "y = w*x + b", "it's", "$HOME", "`a b`", 'a"b', "a\\", "5!"]


@pytest.fixture(autouse=True)
def clear_console_variables(monkeypatch):
    for name in ("EXPLAINER_BRAILLE", "WT_SESSION", "TERM_PROGRAM", "PROMPT", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_quote_argument_round_trips_through_sh():
    command = "printf '%s\\n' " + " ".join(map(quote_argument, AWKWARD_ARGUMENTS))
    assert subprocess.check_output(["sh", "-c", command], text=True).split("\n")[:-1] == (
        AWKWARD_ARGUMENTS
    )


@pytest.mark.parametrize(
    ("text", "powershell", "cmd"),
    [
        ("0.5", "0.5", "0.5"),
        ("a=1,b=2", '"a=1,b=2"', '"a=1,b=2"'),
        (r"C:\My data\a.csv", r'"C:\My data\a.csv"', r'"C:\My data\a.csv"'),
        ("w*`it's`", "'w*`it''s`'", '"w*`it\'s`"'),
        ('a "b"', "'a \"b\"'", '"a ""b"""'),
    ],
)
def test_quote_argument_follows_windows_shell_rules(monkeypatch, text, powershell, cmd):
    monkeypatch.setattr(sys, "platform", "win32")
    assert quote_argument(text) == powershell
    monkeypatch.setenv("PROMPT", "$P$G")
    assert quote_argument(text) == cmd


def test_suggested_options_use_quotes_that_every_shell_takes():
    changes = {"start": {"a": 1, "b": 2}, "model": "y = a*x + b", "rate": 0.5}
    assert format_shell_options(changes) == '--start "a=1,b=2" --model "y = a*x + b" --rate 0.5'


@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("win32", {}, False),
        ("win32", {"WT_SESSION": "1"}, True),
        ("win32", {"EXPLAINER_BRAILLE": "1"}, True),
        ("darwin", {}, True),
        ("linux", {"TERM": "linux"}, False),
    ],
)
def test_has_braille_font_follows_console(monkeypatch, platform, variables, expected):
    monkeypatch.setattr(sys, "platform", platform)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert has_braille_font() is expected


def test_plots_avoid_braille_on_console_without_it(monkeypatch):
    with_braille = run_command("run houses", terminal=True).stdout
    monkeypatch.setenv("TERM", "linux")
    without_braille = run_command("run houses", terminal=True).stdout
    assert BRAILLE.search(with_braille)
    assert not BRAILLE.search(without_braille)
    assert len(without_braille) == len(with_braille)
    assert BrailleFilter().apply([Segment("θ⠉⡇")], None) == [Segment("θ'|")]


def test_legacy_windows_console_is_coloured_through_rich(monkeypatch):
    printed = []

    class LegacyConsole:
        legacy_windows = True

        def print(self, text, soft_wrap):
            printed.append(text)

    expected = run_command("derive houses --width 80").stdout
    monkeypatch.setattr("explainer.cli.console.Console", LegacyConsole)
    monkeypatch.setattr(sys, "platform", "win32")
    assert run_command("derive houses --width 80", terminal=True).stdout == ""
    assert printed[0].spans
    assert printed[0].plain.split() == expected.split()


def test_training_works_without_controllable_blas(monkeypatch):
    expected = explain("exam").parameters
    empty_controller = ThreadpoolController().select(user_api="none")
    monkeypatch.setattr(parallel, "_get_controller", lambda has_scipy: empty_controller)
    assert explain("exam").parameters == pytest.approx(expected)
