"""An audit hook that restricts a client process's file access.

It is defence in depth: the screens already give a remote client no way to enter a path.
"""

import errno
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import explainer
from explainer.problem.examples import LESSONS_DIRECTORY

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_LIST_EVENTS = {"os.listdir", "os.scandir"}
_MODIFY_EVENTS = {
    *("os.chmod", "os.chown", "os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir"),
    *("os.symlink", "os.truncate", "os.utime"),
}
_SPAWN_EVENTS = {"os.exec", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"}
_MEMORY_MAPS_PATH = "/proc/self/maps"  # read by threadpoolctl to find NumPy's thread pools
_AUDITED_EVENTS = {"open", *_LIST_EVENTS, *_MODIFY_EVENTS, *_SPAWN_EVENTS}


def install_audit_hook(published_paths: Iterable[str | Path]) -> None:
    """Restrict reads to the program's files and `published_paths`, and forbid subprocesses.

    Writes are allowed only in the working directory, which is a temporary one of the server.
    """
    # In a source checkout, only the package and its lessons are readable, not the root.
    library_paths = [
        entry for entry in sys.path if Path(entry).resolve() != LESSONS_DIRECTORY.parent.resolve()
    ]
    # Textual resolves symlinks in a stylesheet's path, and an installer may link each file.
    stylesheets = Path(explainer.__path__[0], "tui").rglob("*.tcss")
    program_paths: list[str | Path] = [
        *library_paths,
        *explainer.__path__,
        *stylesheets,
        LESSONS_DIRECTORY,
    ]
    writable_prefixes = _build_path_prefixes([os.getcwd()])
    readable_prefixes = writable_prefixes + _build_path_prefixes(
        [*program_paths, *published_paths, _MEMORY_MAPS_PATH]
    )

    def check_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _AUDITED_EVENTS or isinstance(path := arguments[0], int):
            return
        is_read = event in _LIST_EVENTS or (event == "open" and not arguments[2] & _WRITE_FLAGS)
        if event in _SPAWN_EVENTS or not _to_path_prefix(path).startswith(
            readable_prefixes if is_read else writable_prefixes
        ):
            raise PermissionError(errno.EACCES, "a visitor cannot use this computer's files")

    sys.addaudithook(check_event)


def _build_path_prefixes(paths: list[str | Path]) -> tuple[str, ...]:
    """Return each path both as it is given and with its symlinks resolved."""
    return tuple(map(_to_path_prefix, [*paths, *map(os.path.realpath, paths)]))


def _to_path_prefix(path: Any) -> str:
    return os.path.join(os.path.abspath(os.fsdecode(path or ".")), "")
