"""The keyword arguments of `explain` and `derive`: their types and their parsing."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import sympy
from numpy.typing import ArrayLike

from explainer.api.array_inputs import to_named_columns
from explainer.errors import InputError
from explainer.problem.problem_file import list_source_files, load_problem
from explainer.problem.schema import LikelihoodName, Problem
from explainer.symbolic.str_printer import format_sympy_source, quote_name

type Formula = str | sympy.Basic
type ParameterValues = str | Mapping[Any, ArrayLike]


class ProblemKeywords(TypedDict, total=False):
    """The problem keys of docs/problems.md. Each also accepts its command-line text."""

    title: str
    data: Any
    table: str
    sheet: str | int
    skip: int
    decimal: Literal["point", "comma"]
    missing: float | Literal["none"]
    columns: Sequence[str]
    model: Formula | Sequence[Formula]
    target: Formula
    features: Sequence[Formula]
    objective: Formula
    parameters: Sequence[Formula]
    fixed: ParameterValues
    shapes: str | Mapping[Any, int | str | Sequence[int | str]]
    cost: Formula
    likelihood: LikelihoodName
    l2: float
    l1: float
    start: ParameterValues
    seed: int
    rate: float | Literal["auto", "backtracking", "exact"]
    decay: float
    steps: int
    epochs: int
    tolerance: float
    scale: str
    optimizer: str
    beta: float
    beta2: float
    eps: float
    multipliers: ParameterValues
    batch: int
    shuffle: bool
    test: float | Sequence[int]
    predict: Mapping[Any, float | str] | Sequence[Mapping[Any, float | str]]
    show: Sequence[int | Literal["last"]]
    notation: Literal["theta", "wb"]


def parse_keywords(
    source: Any, keywords: Mapping[str, Any], y: Any = None
) -> tuple[Problem, list[str]]:
    """Return the problem given by `source`, `keywords` and `y`, and its source file paths."""
    overrides = {
        key: value if key == "data" else to_formula_text(value) for key, value in keywords.items()
    }
    if not (source is None or isinstance(source, str | os.PathLike)):
        if overrides.get("data") is not None:
            raise InputError("The data is given twice: as the first argument, and as data.")
        source, overrides["data"] = None, source
    elif isinstance(source, str) and "=" in source and not re.search(r"\.[a-z]+$", source):
        source, overrides = None, {"model": source} | overrides
    if overrides.get("data") is not None or y is not None:
        overrides["data"] = to_named_columns(overrides.get("data"), y)
    problem = load_problem(source, overrides)
    return problem, list_source_files(source, problem)


def to_formula_text(value: Any) -> Any:
    """Return `value` with each SymPy expression converted to formula source text."""
    if isinstance(value, list | tuple):
        return [to_formula_text(item) for item in value]
    if isinstance(value, sympy.Symbol):
        return quote_name(value.name)
    if isinstance(value, sympy.Basic) and value.free_symbols:
        return format_sympy_source(value)
    return value
