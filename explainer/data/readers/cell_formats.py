"""Classification of cells by shape: the cell's text with every digit replaced by 0.

A long column has few distinct shapes, such as `$000,000`, so each is classified only once.
"""

import re
from typing import NamedTuple

from explainer.numerals import (
    ASCII_TRANSLATION,
    CURRENCY_SYMBOLS,
    GROUP_SEPARATORS,
    MAGNITUDE_EXPONENTS,
    SUPERSCRIPT_DIGITS,
)

BLANK, MISSING, NUMBER, DATE, TEXT = range(5)
# The suffix of a cell that was stored as a number, so that its "." is a decimal point.
STORED_NUMBER_MARKER = "\x01"
UNCALCULATED = "=…"  # the cell text of a workbook formula without a stored result
_MAX_VALUE_LENGTH = 64  # characters; a longer cell is text

_MISSING = re.compile(
    r"\?+|-{1,2}|\.{1,3}|…|n\.?/?a\.?|[-+]?nan|nat|null|<na>|\\n|#{3,}|#n/?[adbv]|#н/д"
)
# In order: any formula error (#DIV/0!), one that no input can fix (#REF!), a formula's source.
_FORMULA_ERROR = re.compile(r"#[\w¡¿/]+[!?]|err:000")
_BROKEN_FORMULA = re.compile(r"#(¡?ref|bezug|rif|verw|ссылка)!|#¿?\w+\?")
_FORMULA = re.compile(rf"{UNCALCULATED}|=(?=.*[A-Z]\$?0)[\w$:;,.()^*/+ -]+")
# Missing values in a numeric column, but categories in a text column.
_MISSING_WORD = re.compile(
    r"unknown|missing|none|not available|no data|tbd|n[./]?d\.?|k\. ?a\.|\*+"
)
_HORIZONTAL_RULE = re.compile(r"[-=_:+─━═┼ ]{3,}")
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|totales|sums?|summe|somme|suma|soma|gesamt|insgesamt"
    r"|gesamtergebnis|razem|toplam|summa|итого|всего|合计|合計|σ|∑)\b.{0,24}|∑.*"
)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|min|max|minimum|maximum|count|std|sd|st\.? ?dev|variance|overall|all"
    r"|standard deviation|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|[sś]rednia|среднее"
    r"|gemiddelde|ortalama|平均)s?\W*"
    r"|(\w+ )?(mean|average|avg|median|st(an)?d(ard)?\.? ?dev(iation)?)\b\W*(\w+\W*)?"
)
_MONTH = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mai|okt|dez|ene|abr|ago|dic|f[eé]v|avr"
    r"|jui|aoû|déc)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember|uar|ruar|z|i|v|ro|n|l)?\.?"
)
_DATE = re.compile(
    r"([a-z]{3,9},? )?(0000([-/.])00?\3(00?)|00?([-/.]) ?00?\5 ?(0000|00))([t ,].*)?"
    r"|0000[-/m]00|00?[-/]0000|0{1,3}:00(:00)?([.,]0+)?( ?[ap]m)?|0{8}t0{4}.*|0000[年년].*"
    r"|0000[- ]?[qw]00?|q0[- ]?0000"
    rf"|([a-z]{{3,9}},? )?(0+(st|nd|rd|th|\.)?[-/ ]?{_MONTH}(?![a-z]).*|{_MONTH}[-/ ,]*0.*)"
)
_NUMBER = re.compile(
    rf"(?P<prefix>[^0]{{0,10}}?)(?P<digits>0(?:[0.,{GROUP_SEPARATORS}]*0)?\.?|[.,]0+)"
    r"(?P<exponent>[eED][-+]?0{1,3})?(?P<suffix>[^0]*|[^0]*(?:m|ft)0)"
)
# Removed before parsing: the dash of 12,- or 12/-, Markdown bold, and Excel's ="12".
_DECORATION = re.compile(r'(?<=0)[,./]-+(?!.*0)|^(?:\*\*|=")(.*)(?:\*\*|")$')
# A footnote marker, an uncertainty or a parenthesized value after a number.
_ANNOTATION = re.compile(r"(?:[*†‡]{1,3}|(?:\[[^][]+\]){1,3}| ?(?:±|\+/-).*| ?\([^()]+\))$")
# A unit or multiplier inside an annotation applies to the number: 5 (kg), 5 ± 1 million.
_ANNOTATED_UNIT = re.compile(
    r"(?<=0) ?(?:\((thousand|[mb]illion|[kcm]?[gmlLs]|min|h|lbs?|ft)\)"
    r"|(?:±|\+/-) ?[0.,]+ ?([^\W\d]+))$"
)
_UNGROUPED_DIGITS = re.compile(r"(?P<integer>0*)(?:(?P<separator>[.,])(?P<fraction>0*))?")
_GROUPED_DIGITS = re.compile(
    rf"(?P<integer>0{{1,3}}(?P<group>[.,{GROUP_SEPARATORS}])(?:00,)*000(?:(?P=group)000)*)"
    r"(?:(?!(?P=group))(?P<separator>[.,])(?P<fraction>0+))?"
)
_CURRENCY = re.compile(
    rf"[A-Z]{{0,3}}[{CURRENCY_SYMBOLS}]"
    r"|USD|EUR|GBP|CHF|INR|JPY|CNY|BRL|CAD|AUD|NZD|MXN|ZAR|AED|PLN|SEK|NOK|DKK"
    r"|(?:Rs|Rp|kr|Fr|K[Ss]h|Php|S/)\.?|zł|Kč"
)
_UNIT = re.compile(rf"(?:[°/]|[^\W\d_{SUPERSCRIPT_DIGITS}¼-¾⅐-⅞])(?:[°/.^² ]|[^\W\d_]){{0,14}}0?")
# After a space, these may also be units (kelvin, molar); the rest of the column decides.
AMBIGUOUS_SUFFIX_EXPONENTS = {"K": 3, "M": 6}
_SUFFIX_EXPONENTS = MAGNITUDE_EXPONENTS | AMBIGUOUS_SUFFIX_EXPONENTS
_CURRENCY_SUFFIX_EXPONENTS = _SUFFIX_EXPONENTS | {"m": 6, "B": 9, "b": 9}
_CELL_TRANSLATION = ASCII_TRANSLATION | {ord("·"): "."}  # a middle dot is a decimal point


class CellFormat(NamedTuple):
    """The kind of a cell shape and, for a number, its notation."""

    kind: int
    # For TEXT: "comment", "total", "statistic" or "missing-word". For NUMBER: "annotated".
    # For MISSING: "error", "broken" or "uncalculated".
    subtype: str = ""
    template: str = ""  # the number as a `float` literal, with 0 for each digit
    digit_offsets: tuple[int, ...] = ()  # byte offsets of those digits in the cell
    decimal_separator: str = ""  # explicit or implied: "." or ","
    is_ambiguous: bool = False  # as in 1.186, the separator may also group thousands
    is_grouped: bool = False
    exponent: int = 0  # power of ten: 3 for 30K, -2 for 5%
    currency: str = ""
    unit: str = ""
    is_accounting_negative: bool = False  # written as (5) or 5-


def classify_shape(shape: str) -> CellFormat:
    """Return the format of `shape`, a cell's text with every digit replaced by 0."""
    text = shape.translate(_CELL_TRANSLATION).strip(" '\t\r\n\x1a\ufeff\u200b")
    lowercase = text.lower()
    if len(text) <= _MAX_VALUE_LENGTH:
        if not text or _HORIZONTAL_RULE.fullmatch(text):
            return CellFormat(BLANK)
        if _MISSING.fullmatch(lowercase):
            return CellFormat(MISSING)
        if _FORMULA_ERROR.fullmatch(lowercase):
            return CellFormat(
                MISSING, "broken" if _BROKEN_FORMULA.fullmatch(lowercase) else "error"
            )
        if _FORMULA.fullmatch(shape):
            return CellFormat(MISSING, "uncalculated")
        if "0" in text and _DATE.fullmatch(lowercase):
            return CellFormat(DATE)
        if "0" in text and (number_format := _parse_number_format(text, shape)):
            return number_format
        unannotated = _ANNOTATION.sub("", _ANNOTATED_UNIT.sub(r" \1\2", text))
        if unannotated != text and (number_format := _parse_number_format(unannotated, shape)):
            return number_format._replace(subtype="annotated")
        if "-" in text and _CURRENCY.fullmatch(currency := text.strip("-., ")):
            return CellFormat(NUMBER, "annotated", currency=currency)  # "$ -" is 0 in accounting
    if text.startswith(("#", "//", "%")) and text not in ("#", "%"):
        return CellFormat(TEXT, "comment")
    if _MISSING_WORD.fullmatch(lowercase):
        return CellFormat(TEXT, "missing-word")
    if _TOTAL.fullmatch(lowercase):
        return CellFormat(TEXT, "total")
    return CellFormat(TEXT, "statistic" if _STATISTIC.fullmatch(lowercase) else "")


def _parse_number_format(text: str, shape: str) -> CellFormat | None:
    match = _NUMBER.fullmatch(_DECORATION.sub(r"\1", text.removesuffix(STORED_NUMBER_MARKER)))
    if not match:
        return None
    digit_text = match["digits"]
    digits = _UNGROUPED_DIGITS.fullmatch(digit_text) or _GROUPED_DIGITS.fullmatch(digit_text)
    affix_format = _parse_affixes(match["prefix"], match["suffix"])
    if not digits or not affix_format or (match["exponent"] and affix_format.exponent):
        return None
    integer_part, fraction_part = "0" * digits["integer"].count("0"), digits["fraction"] or ""
    exponent = "e" + match["exponent"][1:] if match["exponent"] else ""
    template = f"{affix_format.template}{integer_part}.{fraction_part}{exponent}"
    digit_offsets = [offset for offset, byte in enumerate(shape.encode()) if byte == ord("0")]
    group_separator = digits.groupdict().get("group", "")
    decimal_separator = (
        digits["separator"] if fraction_part else {".": ",", ",": "."}.get(group_separator, "")
    )
    is_stored_number = text.endswith(STORED_NUMBER_MARKER)
    may_be_grouped = 0 < len(integer_part) <= 3 and len(fraction_part) == 3
    return affix_format._replace(
        template=template + (f"e{affix_format.exponent}" if affix_format.exponent else ""),
        digit_offsets=tuple(digit_offsets[: template.count("0")]),
        decimal_separator="" if is_stored_number else decimal_separator,
        is_ambiguous=may_be_grouped and not (exponent or is_stored_number),
        is_grouped=bool(group_separator),
    )


def _parse_affixes(prefix: str, suffix: str) -> CellFormat | None:
    """Return the sign, currency, multiplier and unit in the affixes, or None if invalid."""
    is_parenthesized = "(" in prefix and ")" in suffix
    if is_parenthesized:
        prefix, suffix = prefix.replace("(", "", 1), suffix.replace(")", "", 1)
    suffix = re.sub(r"\s+#.*", "", suffix)  # a trailing comment
    has_trailing_minus = suffix.endswith("-")
    suffix = suffix.removesuffix("-")
    sign_count = prefix.count("-") + prefix.count("+") + is_parenthesized + has_trailing_minus
    currency = prefix.strip("-+ ")
    if currency_match := _CURRENCY.search(suffix) if not currency else None:
        currency, suffix = currency_match[0], suffix.replace(currency_match[0], "", 1)
    if sign_count > 1 or (currency and not _CURRENCY.fullmatch(currency)):
        return None
    unit = suffix.strip()
    is_kelvin_or_molar = suffix[:1] == " " and unit in AMBIGUOUS_SUFFIX_EXPONENTS and not currency
    exponent = (
        0
        if is_kelvin_or_molar
        else (_CURRENCY_SUFFIX_EXPONENTS if currency else _SUFFIX_EXPONENTS).get(unit, 0)
    )
    if unit and unit != "%" and not _UNIT.fullmatch(unit):
        return None
    return CellFormat(
        NUMBER,
        template="-" if "-" in prefix or is_parenthesized or has_trailing_minus else "",
        exponent=-2 if unit == "%" else exponent,
        currency=currency,
        unit="" if exponent else unit,
        is_accounting_negative=is_parenthesized or has_trailing_minus,
    )
