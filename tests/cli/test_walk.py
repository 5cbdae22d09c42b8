import os
import select
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.commands import MODULE_ARGUMENTS, run_command, start_process
from tests.support.server import strip_escape_sequences

pty = pytest.importorskip("pty", reason="there are no pseudo-terminals here")


class TerminalSession:
    def __init__(self, master_fd, child):
        self.master_fd, self.child, self.output = master_fd, child, b""

    def wait_for_text(self, text):
        while text not in strip_escape_sequences(self.output):
            assert select.select([self.master_fd], [], [], 120)[0], strip_escape_sequences(
                self.output
            )
            self.output += os.read(self.master_fd, 65536)

    def wait_for_exit(self):
        while self.child.poll() is None:
            if select.select([self.master_fd], [], [], 0.05)[0]:
                self.output += os.read(self.master_fd, 65536)
        return self.child.returncode


@contextmanager
def open_terminal(command_line, stdin_data=None, entry=MODULE_ARGUMENTS, **env):
    """Yield a session with the command on its own controlling pseudo-terminal."""
    master_fd, slave_fd = pty.openpty()
    env = {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24", "LC_ALL": "C.UTF-8"} | env
    streams = {
        "stdin": subprocess.PIPE if stdin_data else slave_fd,
        "stdout": slave_fd,
        "stderr": slave_fd,
    }

    def set_controlling_terminal():
        import fcntl
        import termios

        fcntl.ioctl(slave_fd, termios.TIOCSCTTY)

    with start_process(
        command_line,
        env,
        entry,
        start_new_session=True,
        preexec_fn=set_controlling_terminal,
        **streams,
    ) as child:
        try:
            if stdin_data:
                child.stdin.write(stdin_data)
                child.stdin.close()
            yield TerminalSession(master_fd, child)
        finally:
            child.kill()
            os.close(master_fd)
            os.close(slave_fd)


def test_walk_reads_piped_data_and_restores_terminal_on_ctrl_c():
    with open_terminal("walk -", stdin_data=b"hours,mark\n1,2\n2,3\n3,5\n") as session:
        session.wait_for_text("hours")
        os.write(session.master_fd, b"\x03")
        assert session.wait_for_exit() == 0
        assert b"\x1b[?1049l" in session.output
        assert b"Traceback" not in session.output


def test_walk_lists_examples_in_ascii_locale():
    with open_terminal("walk", LC_ALL="C") as session:
        session.wait_for_text("Start here.")
        os.write(session.master_fd, b"q")
        assert session.wait_for_exit() == 0
        assert session.output.isascii()


@pytest.mark.parametrize("command_line", ["derive houses", "run houses --rate θ₁"])
def test_ascii_terminal_receives_only_ascii(command_line):
    with open_terminal(command_line, LC_ALL="C") as session:
        session.wait_for_exit()
        session.wait_for_text("theta")
        assert session.output.isascii()


def test_walk_exits_with_message_on_model_error():
    with open_terminal("walk houses --model price=a*sizee") as session:
        session.wait_for_text("sizee")
        assert session.wait_for_exit() == 2


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("walk houses", "needs a terminal"),
        ("walk housse", "Did you mean houses?"),
        ("walk houses --rate fast", "rate"),
        ("walk --data absent.csv", "no file absent.csv"),
        ("walk --model y=a*x", "no data to learn from"),
        ("--ascii walk houses", "after the command"),
    ],
)
def test_walk_rejects_bad_input_before_launch(command_line, message):
    completed = run_command(command_line)
    assert completed.status == 2
    assert message in completed.stderr


IMPORT_AUDIT_SCRIPT = """
import os, sys, threading
from explainer.cli import main

def watch(event, arguments):
    if event == "import" and arguments[0] in ("numpy", "sympy", "scipy", "matplotlib"):
        os._exit(7 if threading.current_thread() is threading.main_thread() else 0)

sys.addaudithook(watch)
main()
"""


@pytest.mark.parametrize("command_line", ["", "walk houses", "learn 1"])
def test_ui_thread_imports_no_heavy_modules(command_line):
    with open_terminal(command_line, entry=("-c", IMPORT_AUDIT_SCRIPT)) as session:
        assert session.wait_for_exit() == 0
