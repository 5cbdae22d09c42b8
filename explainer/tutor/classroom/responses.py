"""Parsing of the text in a cell as the answers that its column holds."""

import re
from collections.abc import Sequence
from contextlib import suppress

from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_parser import is_formula
from explainer.text_format import truncate_text
from explainer.tutor.answers.answer import RELATION_SIGN, parse_answer
from explainer.tutor.answers.name_resolution import resolve_quantity_name
from explainer.tutor.answers.parser import Entry, UnparsedAnswer
from explainer.tutor.answers.rounded_number import parse_rounded_numbers

_BLANK_TEXTS = ("", "-", "–", "—")  # Moodle writes - for no response
_MOODLE_PART_LABEL = re.compile(r"(?:^|; ?)part \d+: ?")
_LIST_SEPARATOR = re.compile(r"\s*;\s*(?![^\[]*\])|(?:,? and |,\s+)(?![^\[]*\])(?![^(]*\))")
_ENCLOSED_LIST = re.compile(r"\(([^()]*)\)|\[([^][]*)\]|\{([^{}]*)\}")
# A line break in a cell has become a space, so a space before `name =` separates answers too.
_NAMED_RESPONSE_SEPARATOR = re.compile(
    _LIST_SEPARATOR.pattern + r"|(?<=[\d\]])[ ,](?=(?:new )?[^\W\d][^\s=]{0,40} ?=|∂[^=]{1,20}=)"
)
_HEDGE = r"about|approx(?:imately)?|around|roughly|maybe|I think|I guess|or so|rounded"
_HEDGED_NUMBER = re.compile(
    rf"(?:(?:{_HEDGE}|ca|circa|answer|ans|is|it is|it's|the|my|I got)\b[ .:,]*|[~≈='] ?)*"
    rf"(?P<number>.{{1,60}}?)"
    rf"(?:[ ,]*(?:\b(?:{_HEDGE}|ish|units?|(?:to )?\d ?(?:s\.?f|d\.?p))\b\.?|\?)"
    r"| \((?:[^()\d]{3,}|(?:to )?\d ?(?:s\.?f|d\.?p)\.?)\))*",
    re.IGNORECASE,
)
_TRAILING_MINUS = re.compile(r"^([\d.,]*\d)[-−]$")  # as some number formats write it
_MAX_HEDGED_LENGTH = 120
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:]+)?")


def is_blank(text: str) -> bool:
    """Return whether `text` stands for no answer."""
    return text in _BLANK_TEXTS


def is_moodle_response(text: str) -> bool:
    """Return whether `text` has the form "part 1: …; part 2: …"."""
    return text.startswith("part 1:")


def split_responses(text: str, expected_count: int) -> list[str]:
    """Return `expected_count` answers from the list in `text`, or raise InputError."""
    if is_blank(text):
        return [""] * expected_count
    if is_moodle_response(text):
        responses = _MOODLE_PART_LABEL.split(text)[1:]
    elif expected_count == 1:
        return [text]
    else:
        if enclosed := _ENCLOSED_LIST.fullmatch(text):
            text = "".join(enclosed.groups("")).strip()
        responses = _LIST_SEPARATOR.split(text)
        if responses[expected_count:] == [""]:  # a trailing separator
            responses.pop()
        if len(responses) == 1:
            responses = text.split() if " " in text else text.split(",")
    if len(responses) != expected_count:
        raise InputError(
            f"The question has {expected_count} answers, and the cell has {len(responses)}. "
            "Separate them with semicolons."
        )
    return [response.strip() for response in responses]


def match_named_responses(
    result: TrainingResult, targets: Sequence[object], text: str
) -> list[str] | None:
    """Return the answer to each of `targets` from a list such as "b = 2, w = 1", in any order.

    An omitted answer is "". The result is None unless each item names another of `targets`.
    """
    responses = [""] * len(targets)
    for item in filter(None, _NAMED_RESPONSE_SEPARATOR.split(text)):
        indices = (
            index
            for index, target in enumerate(targets)
            if isinstance(target, QuantityId)
            and not responses[index]
            and _strip_own_name(result, target, item) != item
        )
        if (target_index := next(indices, None)) is None:
            return None
        responses[target_index] = item
    return responses


def strip_stray_text(text: str) -> str:
    """Return the number in `text` without words that cannot change it, as in "about 6.3"."""
    text = _TRAILING_MINUS.sub(r"-\1", text)
    match = _HEDGED_NUMBER.fullmatch(text) if len(text) <= _MAX_HEDGED_LENGTH else None
    return match["number"] if match and parse_rounded_numbers(match["number"]) else text


def _strip_own_name(result: TrainingResult, quantity: QuantityId, text: str) -> str:
    """Return `text` without a leading name of `quantity`, as in "w = 0.767"."""
    name, *rest = RELATION_SIGN.split(text, maxsplit=1)
    if rest and 0 < len(name) <= _MAX_HEDGED_LENGTH:
        with suppress(InputError):
            named = resolve_quantity_name(result, name.strip())
            if named in (quantity, quantity._replace(step=None)):
                return rest[0].strip()
    return text


def parse_response(result: TrainingResult, quantity: QuantityId, text: str) -> Entry:
    """Return `text` as an answer for `quantity`, or an UnparsedAnswer with the reason."""
    try:
        response = strip_stray_text(_strip_own_name(result, quantity, text))
        if _DATE.fullmatch(response):
            raise InputError("The spreadsheet made it a date. Format the column as text.")
        if is_formula(quantity) and parse_rounded_numbers(response):
            quantity = quantity._replace(step=0)
        return parse_answer(result, quantity, response)
    except InputError as error:
        return UnparsedAnswer(f"{quantity} = {truncate_text(text, 200)}", str(error), quantity)
