"""Export of a training run as a problem file that reproduces it exactly."""

import os
from itertools import count
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from explainer.data.csv_writer import format_csv
from explainer.data.loader import load_table
from explainer.data.table import Column, Table
from explainer.dataset.features import list_input_columns
from explainer.errors import InputError
from explainer.files import write_atomically
from explainer.host import quote_argument
from explainer.printing.characters import sanitize_text
from explainer.problem.options import TABLE_KEYS
from explainer.problem.problem_file import serialize_problem
from explainer.problem.schema import Problem
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.prepared_problem import PreparedProblem

_MAX_EMBEDDED_TABLE_LENGTH = 1_000_000  # characters; a longer table is saved as a CSV file


def save_problem_file(result: TrainingResult, path: Path, header_comment: str = "") -> None:
    """Write the problem of `result` to `path`, with every automatic choice resolved.

    A table without a data file is embedded, or written beside `path` if it is too long.
    """
    problem = embed_table(result.resolved_problem, result.prepared)
    if problem.table is not None and len(problem.table) > _MAX_EMBEDDED_TABLE_LENGTH:
        candidate_paths = (
            path.with_name(f"{path.stem}{f'-{suffix_number}' * (suffix_number > 1)}.csv")
            for suffix_number in count(1)
        )
        data_path = next(
            candidate for candidate in candidate_paths if not os.path.lexists(candidate)
        )
        write_atomically(data_path, problem.table.encode(errors="replace"))
        problem = replace(problem, table=None, data=str(data_path))
    comments = [header_comment, f"To repeat the run: explainer walk {quote_argument(path.name)}"]
    header = "".join(f"# {sanitize_text(comment)}\n" for comment in comments if comment)
    write_atomically(
        path, (header + serialize_problem(problem, path.parent)).encode(errors="replace")
    )


def embed_table(problem: Problem, prepared: PreparedProblem) -> Problem:
    """Return `problem` with `prepared.table` as CSV text, unless it has a table or file."""
    has_data_file = (
        isinstance(problem.data, str) and problem.data != "-" and os.path.isfile(problem.data)
    )
    if prepared.table is None or problem.table is not None or has_data_file:
        return problem
    names = tuple(column.name for column in prepared.table.columns)
    embedded = replace(problem, **dict.fromkeys(TABLE_KEYS) | {"table": format_csv(prepared.table)})
    for candidate in (embedded, replace(embedded, columns=names, decimal="point", missing="none")):
        if (table := load_table(candidate)) and _has_same_model_data(table, prepared):
            return candidate
    raise InputError(
        "Nothing was saved: as CSV, this table would not read back with the same values. "
        "Edit the data file itself, and open that file."
    )


def _has_same_model_data(table: Table, prepared: PreparedProblem) -> bool:
    """Return whether `table` equals `prepared.table` in every column that the model uses."""
    assert prepared.table is not None
    used_names = {*list_input_columns(prepared.model.inputs), *prepared.model.targets.values()}
    original_columns, reloaded_columns = prepared.table.columns, table.columns
    return len(original_columns) == len(reloaded_columns) and all(
        _is_same_column(original, reloaded)
        for original, reloaded in zip(original_columns, reloaded_columns, strict=True)
        if original.name in used_names
    )


def _is_same_column(first: Column, second: Column) -> bool:
    return first.name == second.name and np.array_equal(first.values, second.values, equal_nan=True)
