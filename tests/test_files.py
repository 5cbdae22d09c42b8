import os
import stat
import subprocess
import sys

import pytest

from explainer.errors import InputError
from explainer.files import check_no_overwrite, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and permission bits")


def test_write_atomically_preserves_old_file_and_removes_temporary_on_failure(
    tmp_path, monkeypatch
):
    path = tmp_path / "run.pdf"
    path.write_bytes(b"old")

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match=r"run\.pdf: no space left"):
        write_atomically(path, b"new")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_atomically_reports_missing_directory(tmp_path):
    with pytest.raises(InputError, match=r"no directory .*nowhere"):
        write_atomically(tmp_path / "nowhere" / "run.pdf", b"")


def test_write_atomically_rejects_directory_path(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        write_atomically(tmp_path, b"")


@posix_only
def test_write_atomically_preserves_symlink_and_permissions(tmp_path):
    target, link = tmp_path / "real.md", tmp_path / "link.md"
    target.write_bytes(b"old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@posix_only
def test_write_atomically_writes_to_fifo_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    read_descriptor = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"new")
    assert os.read(read_descriptor, 10) == b"new"
    os.close(read_descriptor)


@posix_only
def test_check_no_overwrite_rejects_symlink_to_source(tmp_path):
    data, link = tmp_path / "data.txt", tmp_path / "other.txt"
    data.write_text("x,y")
    check_no_overwrite(link, [data, "-"])
    link.symlink_to(data)
    with pytest.raises(InputError, match="would overwrite"):
        check_no_overwrite(link, ["-", data])


@posix_only
def test_write_atomically_removes_temporary_file_of_killed_write_only(tmp_path):
    script = (
        "import os, sys; from explainer.files import write_atomically;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); write_atomically(sys.argv[1], b'lost')"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "run.pdf"])
    (orphan,) = tmp_path.iterdir()
    retained_paths = {
        tmp_path / f".explainer-{os.getpid()}-{'0' * 32}.tmp",
        tmp_path / ".notes.tmp",
    }
    for path in retained_paths:
        path.touch()
    write_atomically(tmp_path / "run.pdf", b"new")
    assert not orphan.exists()
    assert set(tmp_path.iterdir()) == {*retained_paths, tmp_path / "run.pdf"}
