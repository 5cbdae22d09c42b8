"""The values of one problem key that a sweep tries."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from explainer.errors import InputError
from explainer.names import format_suggestion
from explainer.problem.option_types import OPTION_TYPES
from explainer.problem.options import FIELDS, format_option_value, parse_option, suggest_key
from explainer.problem.value_parsers import parse_list, split_items

MAX_VALUE_COUNT = 100
_SEMICOLON_PLACEHOLDER = "\0"


class Variation(NamedTuple):
    """A problem key and its parsed values."""

    key: str
    values: tuple[Any, ...]

    @property
    def labels(self) -> list[str]:
        """Each value as it would be typed."""
        return ["none" if value is None else format_option_value(value) for value in self.values]

    @property
    def is_numeric(self) -> bool:
        """Whether every value is a number."""
        return all(type(value) in (int, float) for value in self.values)


def _split_values(key: str, text: str) -> list[str]:
    """Return the values in `text`. Brackets or quotes group a value that contains commas."""
    separator = OPTION_TYPES[key].separator
    if separator == "," and ";" in text:
        return [item for item in text.split(";") if item.strip()]
    if key in ("model", "objective", "cost", "optimizer"):  # a semicolon separates formulas
        text = text.replace(";", _SEMICOLON_PLACEHOLDER)
    items = [item.replace(_SEMICOLON_PLACEHOLDER, ";") for item in split_items(text)]
    if len(items) == 1 and items[0].startswith("["):
        items = parse_list(items[0]) if not separator else items
    if any(re.fullmatch(r"0\d\d", item) for item in items):
        raise InputError(f"Write the values of {key} with no thousands separators: 1000,2000.")
    names = {item.partition("=")[0].strip() for item in items if re.match(r"\w+ *=", item)}
    if separator == "," and len(names) > 1:
        raise InputError(
            f"A comma can separate the values of {key}, or the parts of one value. "
            f'Put semicolons between the values, as in --vary "{key}=a=1,b=2;a=3,b=4".'
        )
    if separator == ",":
        items = [re.sub(r"^\[(\w+ *=.*)\]$", r"\1", item) for item in items]
    return [re.sub(r'^"(.*)"$', r"\1", item) for item in items]


def parse_variation(vary: object) -> Variation:
    """Return the Variation for text such as `l2=0,1,10`, or for a mapping with one key."""
    values: Any = None
    if isinstance(vary, str):
        name, _, values = vary.partition("=")
    elif isinstance(vary, Mapping) and len(vary) == 1:
        ((name, values),) = vary.items()
    if values is None or (isinstance(values, str) and not values.strip()):
        raise InputError("vary must name one key and its values, such as l2=0,1,10.")
    if (key := str(name).strip().casefold()) not in FIELDS:
        advice = format_suggestion(suggest_key(key), f"The keys are {', '.join(FIELDS)}.")
        raise InputError(f"A problem has no key called {key}. {advice}")
    items = _split_values(key, values) if isinstance(values, str) else parse_list(values)
    if not 1 <= len(items) <= MAX_VALUE_COUNT:
        raise InputError(f"A sweep takes 1 to {MAX_VALUE_COUNT} values, not {len(items):,}.")
    parsed_values = tuple(None if item is None else parse_option(key, item) for item in items)
    if key == "data" and not all(isinstance(value, str) for value in parsed_values):
        raise InputError("To vary data, give the names of files.")
    return Variation(key, parsed_values)
