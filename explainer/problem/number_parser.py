"""Parsing of one user-typed number: −1,250.5, 7,67, 2×10⁻³, $40 or 20%.

Table cells are parsed a column at a time in `data.readers`, where the other cells resolve
ambiguities.
"""

import re
import unicodedata
from typing import NamedTuple

from explainer.numerals import (
    ASCII_TRANSLATION,
    CURRENCY_SYMBOLS,
    GROUP_SEPARATORS,
    MULTIPLICATION_SIGNS,
    SUPERSCRIPT_DIGITS,
)

_MAX_LENGTH = 1000  # characters
_SEPARATORS = rf"{GROUP_SEPARATORS}\s_"  # Python writes 1_000
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*[{CURRENCY_SYMBOLS}]?\s*(?P<inner>-?)"
    rf"(?P<digits>[0-9]+(?:[.,{_SEPARATORS}][0-9]+)*\.?|[.,][0-9]+)"
    rf"(?:\s*(?:e|[{MULTIPLICATION_SIGNS}]\s*10\s*(?:\^|\*\*))"
    r"\s*[({]?(?P<power>[-+]?[0-9]{1,4})[)}]?)?"
    rf"\s*(?:\.\.\.?|\.)?\s*(?P<percent>%?)[{CURRENCY_SYMBOLS}]?",
    re.IGNORECASE,
)
_MIXED_NUMBER = re.compile(r"([-+]?)\s*([0-9]{1,15})\s+([0-9]{1,15})/([1-9][0-9]{0,15})")


class Numeral(NamedTuple):
    """A decimal number that preserves its digits: `digits` × 10^`exponent`."""

    digits: str  # with a sign and a decimal point, as `float` reads them
    exponent: int

    def __str__(self) -> str:
        return f"{self.digits}e{self.exponent}"


def _normalize_text(text: str) -> str:
    if len(text) > _MAX_LENGTH:
        return ""
    text = re.sub(f"[{SUPERSCRIPT_DIGITS}⁻⁺]+", r"^\g<0>", text)
    text = unicodedata.normalize("NFKC", text).strip().translate(ASCII_TRANSLATION)
    text = re.sub(r"^(-?)10(?=\^|\*\*)", r"\g<1>1*10", text)
    return text[1:-1].strip() if text.startswith("(") and text.endswith(")") else text


def parse_numerals(text: str) -> list[Numeral]:
    """Return the interpretations of `text`, likeliest first: two for 1,234, none if invalid."""
    if not (match := _NUMBER.fullmatch(_normalize_text(text))) or (
        match["sign"] and match["inner"]
    ):
        return []
    sign = match["sign"] or match["inner"]
    exponent = int(match["power"] or 0) - 2 * bool(match["percent"])
    return [
        Numeral(sign + digits, exponent)
        for digits in _normalize_separators(match["digits"].rstrip("."))
    ]


def _normalize_separators(digits: str) -> list[str]:
    """Return `digits` in `float` syntax, for each decimal separator that they are valid with."""
    candidates = []
    for decimal_separator, group_separator in (
        (r"\.", f"[,{_SEPARATORS}]"),
        (",", f"[.{_SEPARATORS}]"),
    ):
        grouped_digits = rf"[1-9]\d{{0,2}}(?:(?:{group_separator}\d\d)*{group_separator}\d{{3}})+"
        if match := re.fullmatch(rf"({grouped_digits}|\d*)(?:{decimal_separator}(\d+))?", digits):
            candidates.append(re.sub(r"\D", "", match[1]) + (f".{match[2]}" if match[2] else ""))
    return candidates[:1] if "," not in digits else candidates


def parse_mixed_number(text: str) -> float | None:
    """Return the value of a mixed number such as 6 1/3, or None for other text."""
    if not (match := _MIXED_NUMBER.fullmatch(_normalize_text(text))):
        return None
    integer, numerator, denominator = map(int, match.groups()[1:])
    return (integer + numerator / denominator) * (-1 if match[1] == "-" else 1)
