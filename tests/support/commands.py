"""Runs the `explainer` command in the test process or in a subprocess."""

import io
import json
import os
import shlex
import subprocess
import sys
from typing import NamedTuple
from unittest.mock import patch

from explainer.cli import main

MODULE_ARGUMENTS = "-m", "explainer"


class CommandResult(NamedTuple):
    """The exit status and captured output of a command."""

    status: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self):
        return self.stdout_bytes.decode()

    @property
    def json(self):
        assert self.status in (0, 1), self.stderr
        # NaN and Infinity are not valid JSON, so they raise.
        return json.loads(self.stdout_bytes, parse_constant=lambda constant: 1 / 0)


class _Stream(io.TextIOWrapper):
    def __init__(self, content=b"", encoding="utf-8", terminal=False):
        super().__init__(io.BytesIO(content), encoding, write_through=True)
        self.isatty = lambda: terminal


def run_command(command_line, *extra_arguments, stdin="", encoding="utf-8", terminal=False):
    """Return the CommandResult of the shell-quoted `command_line` plus `extra_arguments`."""
    stdout, stderr = _Stream(encoding=encoding, terminal=terminal), _Stream()
    with patch.multiple(sys, stdin=_Stream(stdin.encode()), stdout=stdout, stderr=stderr):
        status = main([*shlex.split(command_line), *map(str, extra_arguments)])
    return CommandResult(status, stdout.buffer.getvalue(), stderr.buffer.getvalue().decode())


def start_process(command_line, env=None, entry_arguments=MODULE_ARGUMENTS, **streams):
    """Return a subprocess that runs the shell-quoted `command_line`, with piped output."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [sys.executable, *entry_arguments, *shlex.split(command_line)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **streams)
