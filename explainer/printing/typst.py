"""The Typst dialect. User-supplied text is emitted only inside string literals."""

import unicodedata

from explainer.printing.characters import sanitize_text
from explainer.printing.markup_boxes import Dialect


def quote_string(text: str) -> str:
    """Return `text`, sanitized, as a Typst string literal."""
    return '"' + sanitize_text(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _format_word(text: str) -> str:
    return f"word(#{quote_string(text)})"


def _format_letter(letter: str) -> str:
    is_greek = unicodedata.name(letter, "").startswith("GREEK") and "Α" <= letter <= "ω"
    return letter if is_greek or (letter.isascii() and letter.isalpha()) else _format_word(letter)


# `word`, `tint`, `marked`, `labeled` and `blank` are defined by the page's template.
# fmt: off
TYPST = Dialect(
    format_letter=_format_letter,
    format_word=_format_word,
    format_digits=lambda digits: f'digits("{digits}")' if "," in digits else digits,
    symbols={
        "+": "+", "-": "-", "·": "dot.op", "×": "times",
        "=": "=", "←": "arrow.l", "≈": "approx", "<": "lt", ">": "gt",
        "(": r"\(", ")": r"\)", "|": "bar.v",
        "⊙": "⊙", "⋮": "dots.v", "⋱": "dots.down", "‖": "bar.v.double",
        "Σ": "sum", "Π": "product", "!": "!",
        "∂": "partial", "⋯": "dots.c", "T": "sans(upright(T))", "thin": "thin", "blank": "blank",
    },
    templates={
        "negative": 'class("unary", -)/**/%s', "comma": r"%s\,", "spaced": "%s wide ",
        "(": r"\(%s\)", "tall (": "lr((%s))", "|": "abs(%s)",
        "opening": 'class("opening", %s)', "closing": 'class("closing", %s)',
        "tall opening": 'class("opening", stretch(%s, size: #2.2em))',
        "tall closing": 'class("closing", stretch(%s, size: #2.2em))',
        "hat": "hat(%s)", "wide hat": "hat(%s)", "bar": "macron(%s)", "wide bar": "overline(%s)",
        "prime": "attach(%s, tr: prime)", "bold": "bold(%s)",
        "sub": "attach(%s, br: %s)", "sup": "attach(%s, tr: %s)", "group": "%s", "atom": "%s",
        "frac": "frac(%s, %s)", "sqrt": "sqrt(%s)", "limits": "attach(%s, b: %s, t: %s)",
        "lower limit": "attach(%s, b: %s)", "‖": "norm(%s)", "[": r"\[%s\]",
        "number array": 'mat(delim: "[", align: #right, gap: #0.6em, %.0s%s)',
        "labeled": "labeled(%s, %s)",
        "marked cell": "%s",
        "function": 'word("%s")', "tint": 'tint("%s", %s)',
        "marked": "marked(%s)", "tall marked": "marked(display(%s))",
        "array": 'mat(delim: "[", %s)', "next cell": ", ", "next row": "; ",
    },
    separator="/**/",  # a space would be printed next to a word
)
# fmt: on
