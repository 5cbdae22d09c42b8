"""Resolution of the PROBLEM argument, and reading and writing of problem files."""

import os
import re
from collections.abc import Iterable, Mapping
from copy import replace
from pathlib import Path
from typing import Any

import msgspec
lazy import tomli_w

from explainer.errors import InputError
from explainer.files import decode_text, read_limited_bytes
from explainer.names import NameIndex, format_suggestion
from explainer.problem.examples import load_examples
from explainer.problem.options import get_nondefault_options, make_problem, update_problem
from explainer.problem.schema import Problem
from explainer.text_format import truncate_text

MAX_BYTES = 10_000_000

ProblemSource = str | os.PathLike[str] | None


def load_problem(source: ProblemSource, overrides: Mapping[str, Any] | None = None) -> Problem:
    """Return the problem for a problem file, a data file ("-" is stdin) or an example's name."""
    if source is None:
        problem = Problem()
    elif path := find_problem_file(source):
        problem = read_problem(path)
    else:
        problem = Problem(data=os.fspath(source))
    return update_problem(problem, overrides or {})


def find_problem_file(source: str | os.PathLike[str]) -> Path | None:
    """Return the path of the problem file that `source` names, or None for a data file."""
    name = os.fspath(source)
    path_exists = os.path.exists(name)
    if name == "-" or (path_exists and not os.path.isdir(name)):
        return Path(name) if name.casefold().endswith(".toml") else None
    examples = load_examples()
    if example := NameIndex(examples).find(name) if name == Path(name).stem else None:
        return examples[example].path
    if path_exists:
        raise InputError(f"{name} is a directory. Name a data file or a problem file inside it.")
    raise InputError(f"There is no file or example called {name}. {_format_not_found_advice(name)}")


def list_source_files(source: ProblemSource, problem: Problem) -> list[str]:
    """Return the paths that `problem` was read from, which no output may overwrite."""
    paths = [source, source and find_problem_file(source), problem.data]
    absolute_paths = [
        os.path.abspath(path) for path in paths if isinstance(path, str | os.PathLike)
    ]
    return (
        [*absolute_paths, "/dev/stdin"]
        if isinstance(problem.data, str) and problem.data == "-"
        else absolute_paths
    )


def _format_not_found_advice(name: str) -> str:
    if set(name) & set("=^"):
        return "A formula goes after --model, or after --objective if it is a plain function."
    suggestion = find_similar_file(name, () if os.path.dirname(name) else load_examples())
    return format_suggestion(suggestion, f"The examples are {', '.join(load_examples())}.")


def find_similar_file(name: str, extra_names: Iterable[str] = ()) -> str | None:
    """Return the file in the same directory, or the extra name, closest to `name`, or None."""
    directory, basename = os.path.split(name)
    try:
        sibling_paths = [
            os.path.join(directory, entry) for entry in sorted(os.listdir(directory or "."))[:1000]
        ]
    except OSError, ValueError:
        sibling_paths = []
    paths_by_stem = {Path(path).stem: path for path in sibling_paths}
    candidates = {os.path.basename(path): path for path in sibling_paths} | paths_by_stem
    candidates = {extra_name: extra_name for extra_name in extra_names} | candidates
    return candidates.get(NameIndex(candidates).find_close_match(basename) or "")


def read_problem(path: Path) -> Problem:
    """Return the problem in the TOML file at `path`."""
    too_large_message = (
        f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a problem file. "
        'Keep the table in a file of its own, and name it: data = "table.csv".'
    )
    content = read_limited_bytes(path, MAX_BYTES, too_large_message)
    try:
        return parse_problem(decode_text(content), path.parent)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def parse_problem(text: str, directory: Path = Path()) -> Problem:
    """Return the problem in the TOML `text`, resolving its data path against `directory`."""
    try:
        options = msgspec.toml.decode(text)
    except (ValueError, RecursionError) as error:
        reason = "Brackets nest too deeply" if isinstance(error, RecursionError) else error
        line_match = re.search(r"at line (\d+)", str(reason))
        line = text.split("\n")[int(line_match[1]) - 1].strip() if line_match else ""
        cause = f"{reason}: {truncate_text(line, 60)}" if line else reason
        raise InputError(
            f"{cause}. "
            "Each line is key = value, with text in straight quotes "
            """(model = "y = w*x + b"; for text with backslashes, data = 'C:\\data.csv') """
            'and values by name in braces, on one line (start = { w = 0.5, "θ₀" = 2 }).'
        ) from None
    problem = make_problem(options)
    if problem.data in (None, "-"):
        return problem
    if not isinstance(problem.data, str):
        raise InputError("data must be a file path. For inline rows, use table.")
    return replace(problem, data=str(directory / os.path.expanduser(problem.data)))


def serialize_problem(problem: Problem, directory: Path = Path()) -> str:
    """Return `problem` as TOML, with its data path relative to `directory`."""
    options = get_nondefault_options(problem)
    if isinstance(problem.data, str) and problem.data != "-":
        options["data"] = _make_relative_path(problem.data, directory)
    return tomli_w.dumps(options, multiline_strings=True)


def _make_relative_path(path: str, directory: Path) -> str:
    try:
        return Path(os.path.relpath(os.path.realpath(path), directory.resolve())).as_posix()
    except ValueError:  # on another drive
        return os.path.abspath(path)
