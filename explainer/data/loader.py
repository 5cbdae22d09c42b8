"""Loading a Table from a problem's `data` or `table` field."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from explainer.data.limits import check_byte_count
from explainer.data.readers.cell_grid import CellGrid, normalize_text
from explainer.data.readers.missing_codes import mask_missing_codes
from explainer.data.readers.text import read_text, read_text_grid
from explainer.data.table import ProgressCallback, Table
from explainer.errors import InputError
from explainer.files import decode_text
from explainer.names import format_suggestion
from explainer.problem.problem_file import find_similar_file
from explainer.problem.schema import Problem
lazy from explainer.data.readers.dataframe import read_dataframe
lazy from explainer.data.readers.workbook import iter_workbook_grids, read_workbook

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")
_MOJIBAKE = re.compile(r"[\x80-\xff]{3}")  # a non-Latin script decoded as Latin-1


def load_table(problem: Problem, progress: ProgressCallback | None = None) -> Table | None:
    """Return the table of `problem`, or None if it has no data."""
    if problem.table is None and problem.data is None:
        return None
    with suppress(MemoryError):  # exiting the block frees the partial table
        return mask_missing_codes(_read_table(problem, progress), problem.missing)
    raise InputError("There is not enough memory for this table. Save a sample of its rows.")


def _read_table(problem: Problem, progress: ProgressCallback | None) -> Table:
    if problem.table is not None:
        check_byte_count(len(problem.table), "the table")
        return read_text(problem.table, "the table", problem, progress)
    if isinstance(problem.data, str | os.PathLike):
        return _read_file(os.fsdecode(problem.data), problem, progress)
    return read_dataframe(problem.data, problem)


def _read_source(path: str) -> tuple[str, bytes]:
    if path == "-":
        return "standard input", _read_stdin()
    source = normalize_text(os.fsencode(Path(path).name).decode(errors="replace"))
    return source, _read_file_bytes(Path(path), source)


def is_workbook(data: bytes) -> bool:
    """Return whether `data` starts as an xlsx, xlsb, xls or ods file does."""
    return data.startswith(_WORKBOOK_SIGNATURES)


def iter_cell_grids(path: str) -> Iterator[tuple[str, CellGrid, list[str]]]:
    """Yield (sheet name, cells as typed, notes) for each sheet of `path`. Text has one sheet."""
    source, data = _read_source(path)
    if is_workbook(data):
        yield from iter_workbook_grids(data, source)
    else:
        yield "", read_text_grid(_decode_table_text(data, source), source), []


def _read_file(path: str, problem: Problem, progress: ProgressCallback | None) -> Table:
    source, data = _read_source(path)
    if is_workbook(data):
        return read_workbook(data, source, problem, progress)
    if problem.sheet is not None:
        raise InputError(f"Only a workbook has sheets, and {source} is not one. Leave out --sheet.")
    text = _decode_table_text(data, source)
    del data
    table = read_text(text, source, problem, progress)
    if any(_MOJIBAKE.search(column.name) for column in table.columns):
        note = f"The names in {source} look garbled. Save it as CSV UTF-8, or use --columns."
        return replace(table, notes=(note, *table.notes))
    return table


def _read_stdin() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError('"-" reads a table from a pipe, but nothing is piped in. Name a file.')
    return _read_stream(sys.stdin.buffer, "standard input")


def _read_file_bytes(path: Path, source: str) -> bytes:
    display_path = normalize_text(str(path))
    try:
        path = Path(os.path.expanduser(path))
        if path.is_dir():
            raise InputError(f"{display_path} is a directory. Name the data file inside it.")
        check_byte_count(path.stat().st_size, source)
        with path.open("rb") as stream:
            return stream.read() if path.is_file() else _read_stream(stream, source)
    except FileNotFoundError:
        hint = normalize_text(
            format_suggestion(find_similar_file(str(path)), "Check its name and its directory.")
        )
        raise InputError(f"There is no file {display_path}. {hint}") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {display_path}: {error.strerror}. Try a copy of it."
        ) from None


def _read_stream(stream: BinaryIO, source: str) -> bytes:
    data = bytearray()
    while chunk := stream.read(2**20):
        data += chunk
        check_byte_count(len(data), source)
    return bytes(data)


def _decode_table_text(data: bytes, source: str) -> str:
    text = decode_text(data).replace("\0", "")
    prefix = text[:4096]
    if prefix.startswith("%PDF") or len(_CONTROL_CHARACTER.findall(prefix)) > 4 + len(prefix) // 50:
        raise InputError(
            f"Cannot read {source}: it is a binary file. Save the table as CSV (UTF-8) or xlsx."
        )
    return text
