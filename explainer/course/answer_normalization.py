"""Normalization of informal answers, such as "about 49 million" or "2 x 3"."""

import re

from explainer.numerals import MAGNITUDE_EXPONENTS
lazy from explainer.tutor.answers.answer import expand_augmented_assignment

_QUALIFIER_PREFIX = re.compile(r"^(?:about|roughly|around|approx\w*\.?|row|[~≈])\s*", re.IGNORECASE)
_NUMBER_WITH_UNIT = re.compile(r"(.*[0-9])(?:\s*(k|x)|\s+([a-z][a-z²\s]*)\.?)", re.IGNORECASE)
_SUFFIXES_BY_UNIT = {unit: f"e{exponent}" for unit, exponent in MAGNITUDE_EXPONENTS.items()}
_SUFFIXES_BY_UNIT["percent"] = "%"
_MULTIPLICATION_X = re.compile(r"(?<=[0-9)])\s*x\s*(?=[-−(]?[0-9])|(?<=[\w)])\s+x\s+(?=[\w(])")
_SQUARED = re.compile(r"(?<=[0-9)])\s*squared")
_SPLIT_NAME = re.compile(r"\b(y)\s+(hat)\b|\b(theta|θ)\s+([0-9])\b", re.IGNORECASE)


def normalize_number_answer(answer: str) -> list[str]:
    """Return the numeric interpretations of `answer`, the most likely first.

    "2.3 thousand" is 2300, or 2.3 if the table's unit is thousands.
    """
    answer = _QUALIFIER_PREFIX.sub("", _extract_right_side(answer))
    answer = _SQUARED.sub("^2", _MULTIPLICATION_X.sub("*", answer))
    if not (match := _NUMBER_WITH_UNIT.fullmatch(answer)):
        return [answer]
    unit = (match[2] or match[3]).lower().split()[0].removesuffix("s")
    suffix = _SUFFIXES_BY_UNIT.get(unit)
    return [match[1] + suffix, match[1]] if suffix else [match[1]]


def normalize_formula_answer(answer: str) -> list[str]:
    """Return the interpretations of `answer`: x as a variable, then as multiplication."""
    answer = _SPLIT_NAME.sub(lambda match: "".join(match[0].split()), _extract_right_side(answer))
    return list(dict.fromkeys([answer, _MULTIPLICATION_X.sub("*", answer)]))


def normalize_option_answer(answer: str) -> str:
    """Return the option value in `answer`, without a prefix such as "α =" or "about"."""
    return _QUALIFIER_PREFIX.sub("", _extract_right_side(answer))


def _extract_right_side(answer: str) -> str:
    return expand_augmented_assignment(answer).rpartition("=")[2].strip()
