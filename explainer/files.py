"""Text decoding, size-limited reads and atomic writes."""

import errno
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy from charset_normalizer import from_bytes

from explainer.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_TEMPORARY_NAME = re.compile(r"\.explainer-(?P<process_id>\d{1,9})-[0-9a-f]{32}\.tmp")


def decode_text(data: bytes) -> str:
    """Return `data` as text, in the first of UTF-8, UTF-16, cp1252 and Latin-1 that decodes it."""
    # Tables and formulas are not prose, so these settings turn off the scoring of characters.
    return str(
        from_bytes(
            data,
            cp_isolation=_ENCODINGS,
            steps=1,
            chunk_size=1,
            threshold=99,
            language_threshold=2,
            preemptive_behaviour=False,
        ).best()
    )


def read_limited_bytes(path: Path, max_bytes: int, too_large_message: str) -> bytes:
    """Return the file's bytes. Raise InputError(`too_large_message`) if it exceeds `max_bytes`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise InputError(too_large_message)
    return content


def check_no_overwrite(path: str | Path, sources: Iterable[str | Path]) -> None:
    """Raise InputError if `path` is the same file as one of `sources`, also through a link."""
    for source in sources:
        if os.path.isfile(path) and os.path.isfile(source) and os.path.samefile(path, source):
            raise InputError(
                f"Writing {path} would overwrite {source}, which is being read. "
                "Choose another file name."
            )


def write_atomically(path: str | Path, data: bytes) -> None:
    """Write all of `data` to `path` or nothing, following symlinks and preserving permissions."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or a device cannot be replaced atomically
        else:
            _replace_file(Path(os.path.realpath(path)), data)
    except FileNotFoundError:
        raise InputError(
            f"Cannot write {path}: there is no directory {Path(path).parent}. "
            "Create it, or choose another path."
        ) from None
    except OSError as error:
        reason = str(error.strerror).lower()
        raise InputError(f"Cannot write {path}: {reason}. Choose another path.") from None


def _replace_file(target: Path, data: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    temporary_path = target.with_name(f".explainer-{os.getpid()}-{uuid.uuid4().hex}.tmp")
    _remove_orphaned_files(target.parent)
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)


@cache  # one scan serves a whole batch of files
def _remove_orphaned_files(directory: Path) -> None:
    """Remove the temporary files that killed processes left in `directory`."""
    for path in directory.glob(".explainer-*.tmp"):
        if match := _TEMPORARY_NAME.fullmatch(path.name):
            with suppress(OSError):
                # Windows refuses to delete an open file, and os.kill would end its writer.
                if sys.platform == "win32" or not _is_running(int(match["process_id"])):
                    path.unlink()


def _is_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True
