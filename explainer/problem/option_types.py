"""The parser, help placeholder and description of each option's value."""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from explainer.problem import value_parsers
from explainer.problem.schema import MAX_STEPS, LikelihoodName, ScaleMethod
from explainer.text_format import format_list
lazy from explainer.problem.latex import convert_latex

_SCALE_METHODS = (*get_args(ScaleMethod), "auto")
_NUMBER = re.compile(r"[-+−]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
MODEL_PRESETS = ("linear", "logistic", "softmax", "poisson")
_COST_PRESETS = (
    *("half-mse", "mse", "sse", "half-sse", "mae", "sae", "rmse", "huber"),
    *("log-loss", "cross-entropy", "hinge", "poisson"),
)
_OPTIMIZERS = (
    *("auto", "gd", "momentum", "nesterov", "exponential"),
    *("adagrad", "rmsprop", "adam", "newton"),
)


class OptionType(NamedTuple):
    """The syntax of an option's value."""

    parse: Callable[[Any], Any]
    metavar: str  # in --help
    description: str  # completes "rate must be ..."
    keywords: tuple[str, ...] = ()  # literal values, matched case-insensitively
    separator: str = ""  # joins the values of an option that is given several times


def _accept_value(value: Any) -> Any:
    return value


def _parse_data(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return value_parsers.parse_text(os.fspath(value))
    if not hasattr(value, "items") and not hasattr(value, "columns"):
        raise ValueError
    return value


def _parse_table(value: Any) -> Any:
    r"""Return `value` with newlines for the literal \\n or semicolons of a one-line table."""
    if not isinstance(value, str) or "\n" in value.strip():
        return value
    return value.replace("\\n" if "\\n" in value or "," not in value else ";", "\n")


def _parse_formula_lines(value: Any) -> str:
    lines = value if isinstance(value, list | tuple) else [value]
    converted_lines = (convert_latex(line) if isinstance(line, str) else line for line in lines)
    return value_parsers.parse_text("\n".join(map(value_parsers.parse_text, converted_lines)))


def _make_list_parser(parse_item: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    return lambda value: [parse_item(item) for item in value_parsers.parse_list(value)]


def _split_spaced_items(value: Any) -> list[Any]:
    return value_parsers.parse_list(",".join(value.split()) if isinstance(value, str) else value)


def _parse_test_split(value: Any) -> float | list[int] | None:
    """Return the fraction of test rows, or their sorted row numbers, or None for no split."""
    numbers = [value_parsers.parse_number(item) for item in _split_spaced_items(value)]
    if len(numbers) == 1 and numbers[0] < 1:
        return numbers[0] or None
    if re.search(r"[/%]|^1\.0*$", str(value)):  # 80/20 is not row 4, nor 100% row 1
        raise ValueError
    return sorted({value_parsers.parse_integer(row) for row in numbers}) or None


def _parse_step_list(value: Any) -> list[int | str]:
    steps = _split_spaced_items(value)
    return [
        "last" if str(step).strip("\"'").casefold() == "last" else value_parsers.parse_integer(step)
        for step in steps
    ]


def _parse_input_value(value: Any) -> float | str:
    """Return a float for a plain number, else text, which is parsed later by its column's type."""
    if isinstance(value, bool):
        return float(value)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return value_parsers.parse_text(value)
    return value_parsers.parse_number(value)


def _parse_prediction_inputs(value: Any) -> list[dict[str, float | str]]:
    if isinstance(value, str):
        value = value_parsers.parse_list(value) if value.startswith("[") else value.splitlines()
    rows = (
        [value]
        if hasattr(value, "items")
        else map(value_parsers.wrap_unnamed_value, value_parsers.parse_list(value))
    )
    return [
        {key: _parse_input_value(item) for key, item in value_parsers.parse_pairs(row).items()}
        for row in rows
    ]


def _make_choice_type(*keywords: str) -> OptionType:
    description = format_list(keywords, conjunction="or")
    return OptionType(
        value_parsers.parse_text,
        "|".join(keywords) if len(keywords) < 3 else "METHOD",
        description,
        keywords,
    )


_NAME_LIST_DESCRIPTION = "a list of names, such as size,rooms"
_FORMULA = OptionType(_parse_formula_lines, "FORMULA", "a formula, as text")
_COUNT = OptionType(value_parsers.parse_integer, "N", "a whole number, 0 or more")
_STEPS = OptionType(value_parsers.parse_integer, "N", f"a whole number from 0 to {MAX_STEPS:,}")
_NON_NEGATIVE = OptionType(value_parsers.parse_number, "NUMBER", "a number, 0 or more")
_FRACTION = OptionType(
    value_parsers.parse_number, "NUMBER", "a number from 0 up to, but not including, 1"
)
_NAMED_VALUES = OptionType(
    value_parsers.parse_named_values, "NAME=VALUE,...", "values by name, such as w=1,b=2", (), ","
)
GROUPED_NUMBER = OptionType(value_parsers.parse_grouped_number, "NUMBER", "a number")
PARAMETER_VALUES = _NAMED_VALUES._replace(
    parse=value_parsers.parse_parameter_values,
    description=f"one number, one for each parameter, or {_NAMED_VALUES.description}",
)

OPTION_TYPES = {
    "title": OptionType(lambda value: value_parsers.parse_text(str(value)), "TEXT", "some text"),
    "data": OptionType(
        _parse_data, "FILE", "a file's name, or from Python a mapping of columns or a data frame"
    ),
    "table": OptionType(_parse_table, "TEXT", "the table as text, one row a line"),
    "sheet": OptionType(_accept_value, "NAME", "a sheet's name or number"),
    "skip": _COUNT,
    "decimal": _make_choice_type("point", "comma"),
    "missing": OptionType(
        value_parsers.parse_number, "NUMBER", "a number, such as -999, or none", ("none",)
    ),
    "columns": OptionType(
        _make_list_parser(value_parsers.parse_column_name),
        "NAME,...",
        _NAME_LIST_DESCRIPTION,
        separator=",",
    ),
    "model": _FORMULA._replace(keywords=MODEL_PRESETS, separator="\n"),
    "target": OptionType(value_parsers.parse_column_name, "COLUMN", "the name of one column"),
    "features": OptionType(
        _make_list_parser(value_parsers.parse_name),
        "NAME,...",
        _NAME_LIST_DESCRIPTION,
        separator=",",
    ),
    "objective": _FORMULA,
    "parameters": OptionType(
        _make_list_parser(value_parsers.parse_column_name),
        "NAME,...",
        _NAME_LIST_DESCRIPTION,
        separator=",",
    ),
    "fixed": _NAMED_VALUES,
    "shapes": OptionType(
        value_parsers.parse_named_shapes,
        "NAME=SHAPE,...",
        "shapes by name, such as h=4,W=4x2,b=scalar",
        separator=",",
    ),
    "cost": _FORMULA._replace(keywords=_COST_PRESETS),
    "likelihood": _make_choice_type(*get_args(LikelihoodName))._replace(metavar="NAME"),
    "l2": _NON_NEGATIVE,
    "l1": _NON_NEGATIVE,
    "start": PARAMETER_VALUES._replace(
        description=f"zeros, random, {PARAMETER_VALUES.description}", keywords=("zeros", "random")
    ),
    "seed": _COUNT,
    "rate": OptionType(
        value_parsers.parse_number,
        "NUMBER",
        "a number above 0, such as 0.01, or auto, backtracking or exact",
        ("auto", "backtracking", "exact"),
    ),
    "decay": _NON_NEGATIVE,
    "steps": _STEPS,
    "epochs": _STEPS,
    "tolerance": OptionType(value_parsers.parse_number, "NUMBER", "a number above 0, such as 1e-6"),
    "scale": _make_choice_type(*_SCALE_METHODS),
    "optimizer": _FORMULA._replace(metavar="NAME", keywords=_OPTIMIZERS),
    "beta": _FRACTION,
    "beta2": _FRACTION,
    "eps": _NON_NEGATIVE,
    "multipliers": PARAMETER_VALUES,
    "batch": OptionType(value_parsers.parse_integer, "N", "a number of rows, 1 or more"),
    "shuffle": OptionType(value_parsers.parse_boolean, "[true|false]", "true or false"),
    "test": OptionType(
        _parse_test_split,
        "SHARE|ROW,...",
        "a fraction below 1, such as 0.2, or row numbers from 1",
        (),
        ",",
    ),
    "predict": OptionType(
        _parse_prediction_inputs, "NAME=VALUE,...", "inputs by name, such as size=1100", (), "\n"
    ),
    "show": OptionType(
        _parse_step_list, "STEP,...", "a list of step numbers, such as 0,1,last", separator=","
    ),
    "notation": _make_choice_type("theta", "wb"),
}
