"""Every abnormal exit prints at most one line and no traceback."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.commands import run_command, start_process

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@requires_posix
def test_sigint_stops_command_blocked_on_input(tmp_path):
    os.mkfifo(tmp_path / "slow.toml")
    with start_process(f"run {tmp_path}/slow.toml") as child, open(tmp_path / "slow.toml", "w"):
        child.send_signal(signal.SIGINT)
        assert child.communicate() == (b"", b"Stopped.\n")
    assert child.returncode == 130


@requires_posix
@pytest.mark.parametrize("command_line", ["--help", "derive houses"])
def test_broken_pipe_exits_silently(command_line):
    reader, writer = os.pipe()
    os.close(reader)
    with start_process(command_line, stdout=writer) as child:
        os.close(writer)
        assert child.communicate()[1] == b""
    assert child.returncode == 141


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_disk_is_reported():
    with (
        open("/dev/full", "wb") as full_device,
        start_process("run --help", stdout=full_device) as child,
    ):
        assert child.communicate()[1] == b"Cannot use the output: No space left on device.\n"
    assert child.returncode == 2


def test_memory_error_is_reported(monkeypatch):
    monkeypatch.setattr("explainer.cli.run.solve_problem", lambda *_, **__: bytes(2**62))
    completed = run_command("run houses")
    assert completed.status == 2
    assert "not enough memory" in completed.stderr


@requires_posix
def test_ascii_locale_accepts_greek_and_prints_ascii():
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start_process("run houses --start θ₁=468 --steps 1", environment) as child:
        stdout, stderr = child.communicate()
    assert (child.returncode, stderr) == (0, b"")
    assert stdout.isascii() and b"theta1" in stdout


def test_bare_command_prints_help_without_terminal():
    assert run_command("") == run_command("--help")
    assert "explainer walk houses" in run_command("").stdout


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        ("import explainer", "click msgspec numpy sympy"),
        ("from explainer.cli import main; main(['--help'])", "click msgspec numpy sympy"),
        ("from explainer.cli import main; main(['run', '--help'])", "numpy sympy"),
        (
            "from explainer.cli import main; main(['run', 'houses'])",
            "scipy matplotlib typst jinja2 textual pandas python_calamine",
        ),
    ],
)
def test_heavy_modules_are_imported_lazily(code, forbidden_modules):
    code += "; import sys; print(*sys.modules, file=sys.stderr)"
    completed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not set(forbidden_modules.split()) & set(completed.stderr.split())
