"""Helpers that load a table and convert its contents to Python values."""

import math

from explainer.data.loader import load_table
from explainer.problem.schema import Problem


def read_table(text=None, **options):
    """Return the Table parsed from `text`, or from the source in `options`."""
    return load_table(Problem(table=text, **options))


def get_cells(column):
    """Return the values of `column` as numbers or strings, with None for a missing value."""
    return [
        None if math.isnan(value) else column.levels[int(value)] if column.levels else value
        for value in column.values.tolist()
    ]


def get_contents(table):
    """Return the cells of `table` by column name."""
    return {column.name: get_cells(column) for column in table.columns}


def join_notes(table):
    """Return the notes of `table` and of its columns as one string."""
    return " ".join([*table.notes, *(note for column in table.columns for note in column.notes)])
