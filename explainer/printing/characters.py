"""Character-level text operations: sanitization, Unicode scripts and ASCII transliteration."""

import re
import unicodedata
from functools import lru_cache

from rich.cells import cell_len

from explainer.names import GREEK_LETTERS

_SUBSCRIPTS = dict(
    zip("0123456789+−aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
_SUPERSCRIPTS = dict(zip("0123456789+−ijkmntT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁱʲᵏᵐⁿᵗᵀ", strict=True))
_SUBSCRIPTS_WITH_COMMA = _SUBSCRIPTS | {",": ","}
_CONTROL_WHITESPACE = re.compile("[\t\n\r\u2028\u2029]")
# Control characters, bidirectional overrides, surrogates and noncharacters.
_UNSAFE_CHARACTER = re.compile(
    "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SCRIPT_RUN = re.compile(
    f"([{''.join(_SUBSCRIPTS.values())}]+)|([{''.join(_SUPERSCRIPTS.values())}]+)"
)
# A letter with a circumflex that is a symbol and not part of a word.
_CIRCUMFLEX_SYMBOL = re.compile("(?<![a-zA-Z])[âĉêĝĥîĵôŝûŵẑ](?![a-z])")
_GREEK_BEFORE_LETTER = re.compile(f"([{''.join(GREEK_LETTERS.values())}][₀-₉ᵢⱼ]*)(?=[a-zα-ωŷ])")

# fmt: off
_ASCII_REPLACEMENTS = {letter: word for word, letter in GREEK_LETTERS.items()} | {
    "ŷ": "yhat", "\u0302": "_hat", "\u0304": "bar", "′": "'", "Σ": "sum", "∂": "d", "Δ": "delta ",
    "∇": "grad ", "√": "sqrt ", "−": "-", "–": "-", "—": "--", "·": "*", "×": "x", "÷": "/",
    "±": "+/-", "≈": "~", "≠": "!=", "≤": "<=", "≥": ">=", "←": "<-", "→": "->", "↑": "^",
    "↓": "v", "∞": "inf", "½": "1/2", "¼": "1/4", "⋯": "...", "⋮": ":", "‘": "'", "’": "'",
    "“": '"', "”": '"', "•": "*", "°": " deg", "ß": "ss", "€": "EUR", "£": "GBP", "✓": "+",
    "✗": "x", "▸": ">", "▾": "v", "─": "-", "━": "=", "═": "=", "│": "|", "‖": "||", "⎛": "/",
    "⎜": "|", "⎝": "\\", "⎞": "\\", "⎟": "|", "⎠": "/", "⎡": "[", "⎢": "[", "⎣": "[", "⎤": "]",
    "⎥": "]", "⎦": "]", "⊙": ".*", "⋱": "\\", "Π": "prod",
    "…": "...", "\ufffd": "?",
}
# fmt: on


@lru_cache(maxsize=4096)
def measure_cell_width(text: str) -> int:
    """Return the terminal width of sanitized `text`: 2 per wide and 0 per combining character."""
    return len(text) if text.isascii() else cell_len(text)


def sanitize_text(text: str) -> str:
    """Return `text` on one line, with control characters replaced by U+FFFD."""
    return (
        text
        if text.isprintable()
        else _UNSAFE_CHARACTER.sub("\ufffd", _CONTROL_WHITESPACE.sub(" ", text))
    )


def to_subscript(text: str) -> str | None:
    """Return `text` in Unicode subscripts, or None if one is missing or it has over 2 letters."""
    return _translate_script(text, _SUBSCRIPTS_WITH_COMMA)


def to_superscript(text: str) -> str | None:
    """Return `text` in Unicode superscripts, or None if one is missing or it has over 2 letters."""
    return _translate_script(text, _SUPERSCRIPTS)


def _translate_script(text: str, table: dict[str, str]) -> str | None:
    if sum(map(str.isalpha, text)) > 2 or not table.keys() >= set(text):
        return None
    return "".join(map(table.__getitem__, text))


def to_ascii(text: str) -> str:
    """Return `text` transliterated, as θ₁xᵢ² to theta1*x_i^2. Other characters become escapes."""
    if text.isascii():
        return text
    text = _CIRCUMFLEX_SYMBOL.sub(lambda match: unicodedata.normalize("NFD", match[0]), text)
    text = _SCRIPT_RUN.sub(_convert_script_to_ascii, _GREEK_BEFORE_LETTER.sub(r"\1*", text))
    return "".join(char if char.isascii() else _convert_character_to_ascii(char) for char in text)


def _convert_script_to_ascii(match: re.Match[str]) -> str:
    normalized = unicodedata.normalize("NFKC", match[0])
    if match[2]:
        return f"^{normalized}"
    letters = normalized.lstrip("0123456789")
    return f"{normalized.removesuffix(letters)}_{letters}" if letters else normalized


def _convert_character_to_ascii(char: str) -> str:
    if char in _ASCII_REPLACEMENTS:
        return _ASCII_REPLACEMENTS[char]
    base_characters = [
        component
        for component in unicodedata.normalize("NFKD", char)
        if not unicodedata.combining(component)
    ]
    return (
        "".join(_ASCII_REPLACEMENTS.get(component, component) for component in base_characters)
        .encode("ascii", "backslashreplace")
        .decode()
    )
