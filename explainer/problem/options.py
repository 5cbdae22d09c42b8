"""Conversion between raw options (file keys, command-line options, keywords) and a Problem."""

import re
from collections.abc import Mapping, Sequence
from copy import replace
from typing import Any, get_args

import msgspec

from explainer.errors import InputError
from explainer.host import quote_argument
from explainer.names import NameIndex, format_suggestion
from explainer.problem import value_parsers
from explainer.problem.option_types import (
    GROUPED_NUMBER,
    OPTION_TYPES,
    PARAMETER_VALUES,
    OptionType,
)
from explainer.problem.schema import ParameterValue, Problem
from explainer.text_format import truncate_text

_SHAPE_KEYS = (  # the keys that can change the shapes of the parameters
    *("data", "table", "target", "features"),
    *("model", "likelihood", "objective", "parameters", "fixed", "shapes"),
)
FIELDS = {field.name: field for field in msgspec.structs.fields(Problem)}

# The keys that determine the table.
TABLE_KEYS = ("data", "table", "sheet", "skip", "decimal", "missing", "columns")

# Mutually exclusive keys. Overriding one of a pair resets the other.
_EXCLUSIVE_KEYS = (
    ("data", "table"),
    ("steps", "epochs"),
    *(("objective", key) for key in ("data", "table", "model", "target", "features", "cost")),
    ("objective", "likelihood"),
)
# These may be given together if they agree, but overriding one still resets the other.
_OVERRIDING_KEYS = (*_EXCLUSIVE_KEYS, ("cost", "likelihood"))
# The names that other tools use for the keys.
_KEY_SYNONYMS = {
    "alpha": "rate",
    "lr": "rate",
    "learning_rate": "rate",
    "iterations": "steps",
    "loss": "cost",
    "lambda": "l2",
    "momentum": "beta",
    "beta1": "beta",
    "epsilon": "eps",
    "batch_size": "batch",
    "file": "data",
    "function": "objective",
}
_KEYWORD_ALIASES = dict.fromkeys(("standard", "standardize", "standardise"), "zscore") | {
    "linearregression": "linear",
    "logisticregression": "logistic",
    "gradientdescent": "gd",
    "gaussian": "normal",
}


def describe_key(key: str) -> str:
    """Return the one-sentence description of `key`."""
    return str(get_args(FIELDS[key].type)[-1].description)


def suggest_key(unknown_key: str) -> str | None:
    """Return the key that `unknown_key` is a synonym or a misspelling of, or None."""
    normalized_key = unknown_key.casefold().replace("-", "_")
    return _KEY_SYNONYMS.get(normalized_key) or NameIndex(FIELDS).find_close_match(
        unknown_key, cutoff=0.7
    )


def _normalize_key(key: str) -> str:
    if key.casefold() in FIELDS:
        return key.casefold()
    advice = format_suggestion(suggest_key(key), f"The keys are {', '.join(FIELDS)}.")
    raise InputError(f"A problem has no key called {key}. {advice}")


def _parse_keyword_or_value(option_type: OptionType, value: Any) -> Any:
    if option_type.keywords and isinstance(value, str):
        keywords = {keyword.replace("-", ""): keyword for keyword in option_type.keywords}
        keywords |= {
            alias: keyword
            for alias, keyword in _KEYWORD_ALIASES.items()
            if keyword in option_type.keywords
        }
        if keyword := keywords.get(value_parsers.normalize_keyword(value).replace("-", "")):
            return keyword
    return option_type.parse(value)


def _parse_value(label: str, option_type: OptionType, value: Any, annotation: Any = Any) -> Any:
    try:
        return msgspec.convert(_parse_keyword_or_value(option_type, value), annotation)
    except ValueError as error:
        value_text = truncate_text(" ".join(str(value).split()) or "empty", 60)
        detail = "" if isinstance(error, msgspec.ValidationError) else str(error)
        advice = format_suggestion(NameIndex(option_type.keywords).find_close_match(value_text))
        message = (
            f"{label} must be {option_type.description}, not {value_text}: {detail}."
            if detail
            else f"{label} must be {option_type.description}, not {value_text}."
        )
        raise InputError(f"{message} {advice}".rstrip()) from None


def parse_option(key: str, text: Any) -> Any:
    """Return the validated value of the option `key`. `text` may also be a Python value."""
    try:
        return _parse_value(key, OPTION_TYPES[key], text, FIELDS[key].type)
    except InputError as error:
        if not (values := _format_value_list(key, text)):
            raise
        raise InputError(
            f'{error} To try each of several values, use: explainer sweep --vary "{key}={values}"'
        ) from None


def _format_value_list(key: str, text: Any) -> str:
    """Return `text` joined by commas if it lists several valid values of `key`, else ""."""
    is_list = isinstance(text, str | list | tuple) and not OPTION_TYPES[key].separator
    items = value_parsers.parse_list(text) if is_list else []
    try:
        values = [_parse_value(key, OPTION_TYPES[key], item, FIELDS[key].type) for item in items]
    except InputError:
        return ""
    return ",".join(map(format_option_value, values)) if len(values) > 1 else ""


def parse_values(label: str, text: Any) -> dict[str, ParameterValue]:
    """Return the parameter values in `text`, such as a guess. `label` names them in errors."""
    return _parse_value(label, PARAMETER_VALUES, text)


def parse_number(label: str, text: str) -> float:
    """Return the number in `text`, from an input field. `label` names it in errors."""
    return _parse_value(label, GROUPED_NUMBER, text)


def _parse_options(options: Mapping[str, Any]) -> dict[str, Any]:
    normalized_options = {_normalize_key(key): value for key, value in options.items()}
    if len(normalized_options) < len(options):
        duplicate_key = next(
            key for key in normalized_options if [*map(_normalize_key, options)].count(key) > 1
        )
        raise InputError(f"{duplicate_key} is given twice. Keep one of the two.")
    values = {
        key: parse_option(key, value)
        for key, value in normalized_options.items()
        if value is not None
    }
    for first, second in _EXCLUSIVE_KEYS:
        if first in values and second in values:
            raise InputError(f"Give {first} or {second}, not both.")
    return values


def make_problem(options: Mapping[str, Any]) -> Problem:
    """Return the Problem for the raw `options`. Raise InputError if one is invalid."""
    return Problem(**_parse_options(options))


def update_problem(problem: Problem, changes: Mapping[str, Any]) -> Problem:
    """Return `problem` with `changes` applied and the keys that they exclude reset.

    A value of None resets its key to the default. A new `start` keeps the shapes of the old one,
    unless the model changes with it.
    """
    values = _parse_options(changes)
    excluded_keys = [
        excluded_key
        for pair in _OVERRIDING_KEYS
        for key, excluded_key in (pair, pair[::-1])
        if key in values
    ]
    defaults = {key: FIELDS[key].default for key in (*excluded_keys, *map(_normalize_key, changes))}
    updates = defaults | values
    if "start" in updates and not any(
        # A data frame compares entry by entry, so any `data` counts as a change.
        key == "data" or updates[key] != getattr(problem, key)
        for key in _SHAPE_KEYS
        if key in updates
    ):
        start = updates.pop("start")
        return replace_start(replace(problem, **updates), start)
    return replace(problem, **updates)


def _infer_shapes(start: Any) -> dict[str, int | str]:
    """Return the shape of each array in `start`, as values of the key `shapes`."""
    return {
        name: f"{len(value)}x{len(value[0])}" if isinstance(value[0], Sequence) else len(value)
        for name, value in (start.items() if isinstance(start, Mapping) else ())
        if isinstance(value, Sequence) and name != value_parsers.UNNAMED
    }


def replace_start(problem: Problem, start: Any) -> Problem:
    """Return `problem` with `start`, moving the shapes that only the old start gave to `shapes`.

    If `start` resizes an array, the old shapes no longer apply and are dropped.
    """
    old_shapes, new_shapes = _infer_shapes(problem.start), _infer_shapes(start)
    if any(old_shapes.get(name, shape) != shape for name, shape in new_shapes.items()):
        return replace(problem, start=start)
    shapes = {name: shape for name, shape in old_shapes.items() if name not in new_shapes}
    return replace(problem, start=start, shapes=shapes | (problem.shapes or {}) or None)


def get_nondefault_options(problem: Problem) -> dict[str, Any]:
    """Return the options of `problem` that differ from their defaults."""
    values = {key: value for key in FIELDS if (value := getattr(problem, key)) is not None}
    return {
        key: value for key, value in values.items() if key == "data" or value != FIELDS[key].default
    }


def format_option_value(value: Any) -> str:
    """Return `value` as text that `parse_option` parses back."""
    if isinstance(value, Mapping) and list(value) == [value_parsers.UNNAMED]:
        return _format_item(value[value_parsers.UNNAMED])
    if isinstance(value, Mapping) and value_parsers.get_positional_values(value):
        return ", ".join(map(_format_item, value.values()))
    if isinstance(value, Mapping):
        return ",".join(f"{_format_item(key)}={_format_item(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        separator = "\n" if value and isinstance(value[0], Mapping) else ","
        return separator.join(map(_format_item, value))
    if isinstance(value, float):
        return re.sub(r"\.0$|(?<=e)\+0?|(?<=e-)0", "", repr(float(value)))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _format_item(value: Any) -> str:
    text = format_option_value(value)
    if isinstance(value, list | tuple):
        return f"[{text}]"
    return (
        f'"{text}"' if isinstance(value, str) and len(value_parsers.split_items(text)) > 1 else text
    )


def strip_option_dashes(message: str) -> str:
    """Return `message` with each --key as key, for display next to a form's fields."""
    return re.sub(rf"(?<![\w-])--({'|'.join(FIELDS)})\b", r"\1", message)


def format_shell_options(changes: Mapping[str, Any]) -> str:
    """Return `changes` as shell-quoted options: `--rate 0.5 --scale zscore`."""
    arguments = []
    for key, value in changes.items():
        if value is True:
            arguments.append(f"--{key}")
        elif value is not None:
            values = value if key == "predict" else [value]
            arguments += [f"--{key} {quote_argument(format_option_value(item))}" for item in values]
    return " ".join(arguments)
