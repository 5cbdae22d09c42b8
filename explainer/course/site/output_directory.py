"""Writing of a site. A manifest of digests tells its own files from all others."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from explainer.errors import InputError
from explainer.files import write_atomically

MANIFEST_NAME = ".explainer-site.json"


class _Manifest(msgspec.Struct):
    digests: dict[str, list[str]]  # by file name; while a build replaces files, old and new
    version: int = 1


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _find_own_files(directory: Path) -> dict[str, str]:
    """Return the digest of each file that a build wrote and that is unchanged, by name."""
    try:
        manifest = msgspec.json.decode((directory / MANIFEST_NAME).read_bytes(), type=_Manifest)
    except FileNotFoundError, msgspec.DecodeError:
        return {}
    return {
        path.name: digest
        for path in directory.iterdir()
        if path.name in manifest.digests and path.is_file() and not path.is_symlink()
        if (digest := _compute_digest(path.read_bytes())) in manifest.digests[path.name]
    }


def _write_manifest(directory: Path, *digest_maps: Mapping[str, str]) -> None:
    digests: dict[str, list[str]] = {}
    for name, digest in [*digest_map.items() for digest_map in digest_maps]:
        digests.setdefault(name, []).append(digest)
    write_atomically(directory / MANIFEST_NAME, msgspec.json.encode(_Manifest(digests)))


def check_output_directory(directory: Path, names: Iterable[str]) -> None:
    """Raise InputError if writing `names` to `directory` would replace a file of someone else."""
    if os.path.lexists(directory) and not directory.is_dir():
        raise InputError(f"Cannot write --output {directory}: it is not a directory.")
    own_files = _find_own_files(directory)
    for name in names:
        if os.path.lexists(directory / name) and name not in own_files:
            raise InputError(
                f"Cannot replace {directory / name}: explainer site did not write it, or it was "
                "edited since. Move it, or choose another directory."
            )


def write_site(directory: Path, pages: Mapping[str, bytes]) -> None:
    """Write `pages` to `directory`, and delete the unedited pages of a previous build.

    No file is replaced until all are built and on disk.
    """
    check_output_directory(directory, pages)  # before the slow build
    contents = dict(pages)
    check_output_directory(directory, contents)
    old_digests = _find_own_files(directory)
    new_digests = {name: _compute_digest(content) for name, content in contents.items()}
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".explainer-", dir=directory) as staging_directory:
            for name, content in contents.items():
                with Path(staging_directory, name).open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            _write_manifest(directory, old_digests, new_digests)
            for name in contents:
                os.replace(Path(staging_directory, name), directory / name)
        for name in old_digests.keys() - contents.keys():
            (directory / name).unlink(missing_ok=True)
    except OSError as error:
        reason = str(error.strerror).lower()
        raise InputError(f"Cannot write --output {directory}: {reason}.") from None
    _write_manifest(directory, new_digests)
