"""Parsers for option values: numbers, lists and name=value pairs.

Each parser accepts text or an already typed value from TOML or Python. It raises ValueError with a
clause that names the cause, or with no message if the option's description suffices.
"""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from explainer.problem.schema import ParameterValue
lazy from explainer.problem.number_parser import parse_mixed_number, parse_numerals

UNNAMED = "*"  # the key of a value without a name, for every parameter or the only input

_SEPARATOR = re.compile(r'`[^`]*`|"[^"]*"|[()\[\]{},;\n]')
_SPACE_BEFORE_PAIR = re.compile(r"(?<=[\d.\]])\s+(?=[^\s=,;]+\s*=)")
_SHAPE = re.compile(r"([1-9]\d{0,17}|[^\W\d_x])(?:(?: *[x×*,] *)([1-9]\d{0,17}|[^\W\d_x]))?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL_POINT_ADVICE = "write numbers with a decimal point and no thousands separators"


def split_items(text: str) -> list[str]:
    """Return the items of a list. A comma in brackets, quotes or backticks does not separate."""
    items, start, depth = [], 0, 0
    for match in _SEPARATOR.finditer(text):
        depth += (match[0] in ("(", "[", "{")) - (match[0] in (")", "]", "}"))
        if match[0] in (",", ";", "\n") and depth <= 0:
            items.append(text[start : match.start()])
            start = match.end()
    return [item.strip() for item in (*items, text[start:]) if item.strip()]


def _strip_delimiters(text: str, *delimiter_pairs: str) -> str:
    text = text.strip()
    for pair in delimiter_pairs:
        if len(text) > 1 and text[0] + text[-1] == pair and pair[1] not in text[1:-1]:
            return text[1:-1].strip()
    return text


def parse_text(value: Any) -> str:
    """Return `value` stripped of whitespace. It must be a non-blank string."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError
    return value.strip()


def parse_name(value: Any) -> str:
    """Return a name without its quotes. Integers are accepted, as a column may be named 2024."""
    return _strip_delimiters(str(value) if type(value) is int else parse_text(value), '""', "''")


def parse_column_name(value: Any) -> str:
    """Return a name without its quotes or backticks."""
    return _strip_delimiters(parse_name(value), "``")


def normalize_keyword(value: Any) -> str:
    """Return `value` in lower case, with hyphens for its spaces and underscores."""
    return re.sub(r"[\s_]+", "-", parse_text(value).casefold())


def parse_number(value: Any) -> float:
    """Return a finite number: 0.5, 1e-7, −3, 1/3 or 20%. The ambiguous 1,500 is rejected."""
    if isinstance(value, str) and any(
        len(parse_numerals(operand)) > 1 for operand in value.split("/")
    ):
        raise ValueError(_DECIMAL_POINT_ADVICE)
    return parse_grouped_number(value)


def parse_grouped_number(value: Any) -> float:
    """Return a finite number, reading an ambiguous comma as in 179,900 as a group separator."""
    if isinstance(value, bool):
        raise ValueError
    try:
        number = _parse_number_text(value) if isinstance(value, str) else float(value)
    except TypeError, ValueError, ArithmeticError:
        has_comma = isinstance(value, str) and re.search(r"\d,\d", value)
        raise ValueError(_DECIMAL_POINT_ADVICE if has_comma else "") from None
    if not math.isfinite(number):
        raise ValueError("every number must be finite")
    return number


def _parse_number_text(text: str) -> float:
    if (mixed_value := parse_mixed_number(text)) is not None:
        return mixed_value
    numerator_text, slash, denominator_text = text.partition("/")
    # `float` reads nan and inf, so that the error can name them as non-finite.
    numerator, denominator = (
        float(str([*parse_numerals(operand), operand][0]))
        for operand in (numerator_text, denominator_text if slash else "1")
    )
    return numerator / denominator


def parse_integer(value: Any) -> int:
    """Return an integer: 1500, 1,500 or 1.5e3."""
    if type(value) is int or (isinstance(value, str) and value.strip().isdecimal()):
        return int(value)
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.000", value.strip()):
        raise ValueError("that could be a thousands separator, so leave the point out")
    if not (number := parse_grouped_number(value)).is_integer():
        raise ValueError
    return int(number)


def parse_index(text: str, last_index: int) -> int | None:
    """Return an index from 0 to `last_index`, which "last" and "end" denote, or None if invalid."""
    try:
        index = last_index if text.strip().casefold() in ("last", "end") else parse_integer(text)
    except ValueError:
        return None
    return index if 0 <= index <= last_index else None


def parse_boolean(value: Any) -> bool:
    """Return the boolean for true, yes, on, false, no or off."""
    boolean = _BOOLEANS.get(str(value).strip().casefold())
    if boolean is None:
        raise ValueError
    return boolean


def parse_list(value: Any) -> list[Any]:
    """Return a list from an iterable, from comma-separated text, or from a single item."""
    if isinstance(value, str):
        return split_items(_strip_delimiters(value, "[]"))
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return list(value)
    return [value]


def parse_pairs(value: Any) -> dict[str, Any]:
    """Return the unparsed values by name, from a mapping or from text such as `a=1, b=2`."""
    if hasattr(value, "items"):
        return {parse_column_name(str(key)): item for key, item in value.items()}
    values: dict[str, Any] = {}
    for pair in split_items(
        _SPACE_BEFORE_PAIR.sub(",", _strip_delimiters(parse_text(value), "{}"))
    ):
        key, equals, item = pair.rpartition("=")
        if not equals:
            raise ValueError(_DECIMAL_POINT_ADVICE if values and pair[0].isdigit() else "")
        if parse_column_name(key) in values:
            raise ValueError(f"{parse_column_name(key)} is given twice")
        values[parse_column_name(key)] = parse_name(item)
    return values


def _split_array(value: Any) -> list[Any] | None:
    """Return the items along the first axis of `value`, or None if it is not an array."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return list(value)
    if not isinstance(value, str) or not (value.startswith("[") and value.endswith("]")):
        return None
    if "[" not in value[1:] and ";" in value:  # [1 2; 3 4]
        if "," in value and re.search(r"\d,\d+; ", value):
            raise ValueError(f"{_DECIMAL_POINT_ADVICE}, and a matrix as [[1, 2], [3, 4]]")
        return [f"[{row}]" for row in value[1:-1].split(";")]
    return split_items(value[1:-1]) if set(value[1:]) & set(",[") else value[1:-1].split()


def parse_array(value: Any) -> ParameterValue:
    """Return a finite number, a vector as a tuple, or a matrix as a tuple of rows."""
    if (items := _split_array(value)) is None:
        return parse_number(value)
    rows = [_split_array(item) for item in items]
    if not items or [] in rows:
        raise ValueError("an array cannot be empty")
    if len({row and len(row) for row in rows}) > 1:
        raise ValueError("the rows of a matrix must have the same length")
    if rows[0] is None:
        return tuple(map(parse_number, items))
    if _split_array(rows[0][0]) is not None:
        raise ValueError("an array has two axes at most")
    return tuple(tuple(map(parse_number, row or ())) for row in rows)


def parse_named_values(value: Any) -> dict[str, ParameterValue]:
    """Return numbers and arrays by name, from a mapping or from text such as `w=[1,2], b=0`."""
    return {key: parse_array(item) for key, item in parse_pairs(value).items()}


def split_shape(value: Any) -> tuple[int | str, ...]:
    """Return the sizes in 4, "4x2", "m x n", [4, 2] or "scalar". A letter is a symbolic size."""
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if (text := _strip_delimiters(text, "[]", "()")).casefold() in ("scalar", ""):
        return ()
    if not (match := _SHAPE.fullmatch(text)):
        raise ValueError("a size is a whole number from 1, or a letter")
    return tuple(int(size) if size.isdigit() else size for size in match.groups() if size)


def parse_named_shapes(value: Any) -> dict[str, int | str]:
    """Return shapes by name, each as a vector's size, as text such as "4x2", or as "scalar"."""
    shapes = {name: split_shape(item) for name, item in parse_pairs(value).items()}
    return {
        name: sizes[0] if len(sizes) == 1 else "x".join(map(str, sizes)) or "scalar"
        for name, sizes in shapes.items()
    }


def wrap_unnamed_value(value: Any) -> Any:
    """Return {UNNAMED: value} for a single value without a name, else `value` unchanged."""
    if not isinstance(value, str):
        return value if isinstance(value, Iterable) else {UNNAMED: value}
    is_single_value = not set(value) & set("={") and len(split_items(value)) == 1
    return {UNNAMED: parse_name(value)} if is_single_value else value


def parse_parameter_values(value: Any) -> dict[str, ParameterValue]:
    """Return values by name, from pairs, from one number or from a positional list.

    One number has the key UNNAMED. The items of a list have UNNAMED plus their position from 1.
    """
    if isinstance(value, str) and not set(value) & set("={"):
        list_text = _strip_delimiters(value, "()", "[]")
        # 1,500 and 0,05 are one number each; and in 0,5; 1,5 the commas are decimal separators.
        has_mixed_separators = re.search(r"\d,\d", list_text) and re.search(r"[;\s]", list_text)
        if (
            has_mixed_separators
            or re.search(r",0\d", list_text)
            or len(parse_numerals(list_text)) > 1
        ):
            raise ValueError(f"{_DECIMAL_POINT_ADVICE}, and put a space after each comma of a list")
        value = split_items(list_text)
    if isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "items"):
        numbers = [parse_number(item) for item in value]
        if not numbers:
            raise ValueError
        return {
            f"{UNNAMED}{position if len(numbers) > 1 else ''}": number
            for position, number in enumerate(numbers, 1)
        }
    return parse_named_values(wrap_unnamed_value(value))


def get_positional_values(values: Mapping[str, Any]) -> list[float]:
    """Return `values` as a list if they were given by position, else []."""
    is_positional = list(values) == [f"{UNNAMED}{index + 1}" for index in range(len(values))]
    return list(values.values()) if is_positional else []
