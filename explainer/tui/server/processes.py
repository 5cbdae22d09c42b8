"""The creation and the restrictions of the processes that work for clients."""

import mimetypes
import multiprocessing
import os
import pickle
import random
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import sympy.core.random

import explainer
from explainer.client_limits import set_client_limits
from explainer.tui.server.audit_hook import install_audit_hook
from explainer.tui.server.server_config import LESSON_DIRECTORY, ServedContent

_WORKING_DIRECTORY = "cache"  # next to the content file; a client's only writable directory
_START_METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
_MAX_SOCKET_DIRECTORY_BYTES = 50  # the path of the fork server's socket is limited to 104

PROCESS_CONTEXT: Any = multiprocessing.get_context(_START_METHOD)


def write_client_files(content: ServedContent, directory: Path) -> Path:
    """Write a client process's input files into `directory`; return the path of the pickle."""
    (directory / _WORKING_DIRECTORY).mkdir()
    for name, file_content in content.lesson_files.items():
        path = directory / LESSON_DIRECTORY.name / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file_content)
    content_path = directory / "content.pickle"
    content_path.write_bytes(pickle.dumps(replace(content, lesson_files={})))
    return content_path


def prepare_processes(directory: Path) -> None:
    """Set what new processes inherit, and wait until the fork server, if any, has preloaded.

    The fork server is a new interpreter, so it holds neither the host's data nor the access token.
    """
    # Processes inherit sys.path, which the audit hook lets them read. With `python -m`, its first
    # entry is the host's working directory.
    if not sys.flags.safe_path and Path(sys.path[0]) != Path(explainer.__path__[0]).parent:
        del sys.path[0]
    os.environ.pop("NO_COLOR", None)  # applies to the host's terminal, not the browser
    os.environ.update(
        PYTHONSAFEPATH="1",
        TEXTUAL_COLOR_SYSTEM="truecolor",
        MPLCONFIGDIR=str(directory / _WORKING_DIRECTORY),
    )
    if _START_METHOD == "forkserver":
        PROCESS_CONTEXT.set_forkserver_preload(["explainer.tui.server.preload"], on_error="warn")
        temporary_directory = tempfile.gettempdir()
        if len(os.fsencode(temporary_directory)) > _MAX_SOCKET_DIRECTORY_BYTES:
            tempfile.tempdir = "/tmp"
        process = PROCESS_CONTEXT.Process()
        process.start()
        process.join()
        tempfile.tempdir = temporary_directory


def restrict_process(content_path: Path) -> ServedContent:
    """Apply the client limits and the audit hook; return the ServedContent at `content_path`.

    It also replaces the random state and the secrets that a fork inherits.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl+C, and stops each client
    random.seed()
    np.random.seed()
    sympy.core.random.seed()
    multiprocessing.current_process().authkey = os.urandom(32)
    del sys.argv[1:]
    mimetypes.knownfiles.clear()  # a download would read these tables, which the audit hook blocks
    content: ServedContent = pickle.loads(content_path.read_bytes())
    os.chdir(content_path.with_name(_WORKING_DIRECTORY))
    set_client_limits(content.limits)
    install_audit_hook([LESSON_DIRECTORY])
    return content
