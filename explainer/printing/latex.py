"""The LaTeX dialect and text escaping, limited to the default fonts of pdflatex."""

import re
import unicodedata
from functools import cache

from sympy import Expr

from explainer.names import GREEK_LETTERS
from explainer.printing.characters import sanitize_text
from explainer.printing.markup_boxes import Dialect
from explainer.printing.printer import MarkupPrinter

# fmt: off
_TEXT_COMMANDS = {
    "\\": r"\textbackslash{}", "{": r"\{", "}": r"\}", "$": r"\$", "&": r"\&", "#": r"\#",
    "%": r"\%", "_": r"\_", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}", "[": "{[}", "]": "{]}", "*": "{*}", "\xa0": "~", "\xad": "",
    "–": "--{}", "—": "---{}", "‘": "`{}", "’": "'{}", "“": "``{}", "”": "''{}", "„": ",,{}",
    "…": r"\dots{}", "•": r"\textbullet{}", "€": r"\texteuro{}", "‰": r"\textperthousand{}",
    "ł": r"\l{}", "Ł": r"\L{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ı": r"\i{}", "đ": r"\dj{}",
    "Đ": r"\DJ{}", "\ufffd": "?", "\u2003": r"\quad{}",
}
_MATH_COMMANDS = {letter: rf"\{name}" for name, letter in GREEK_LETTERS.items()} | {
    "ε": r"\varepsilon", "ϵ": r"\epsilon", "φ": r"\varphi", "ϕ": r"\phi", "ι": r"\iota",
    "ο": "o", "υ": r"\upsilon", "ς": r"\varsigma", "Γ": r"\Gamma", "Δ": r"\Delta",
    "Θ": r"\Theta", "Λ": r"\Lambda", "Ξ": r"\Xi", "Π": r"\Pi", "Σ": r"\Sigma",
    "Υ": r"\Upsilon", "Φ": r"\Phi", "Ψ": r"\Psi", "Ω": r"\Omega", "ŷ": r"\hat{y}",
    "−": "-", "·": r"\cdot", "×": r"\times", "←": r"\leftarrow", "→": r"\rightarrow",
    "↑": r"\uparrow", "↓": r"\downarrow", "↔": r"\leftrightarrow", "⇒": r"\Rightarrow",
    "≈": r"\approx", "≠": r"\neq", "≤": r"\leq", "≥": r"\geq", "∂": r"\partial", "∇": r"\nabla",
    "√": r"\surd", "∞": r"\infty", "∑": r"\Sigma", "∏": r"\Pi", "∈": r"\in", "∝": r"\propto",
    "′": "{}'", "⋯": r"\cdots", "⋮": r"\vdots", "‖": r"\Vert", "✓": r"\checkmark",
    "✗": r"\times", "★": r"\star", "□": r"\square", "◀": r"\blacktriangleleft",
    "▶": r"\blacktriangleright", "⊙": r"\odot", "⋱": r"\ddots", "ℓ": r"\ell",
} | {a: rf"\mathrm{{{b}}}" for a, b in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)}
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0323": "d",
    "\u0326": "c", "\u0327": "c", "\u0328": "k",
}
# fmt: on
_GRAPHEME_CLUSTER = re.compile(r".[\u0300-\u036f]*")
_SCRIPT_COMMANDS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}


@cache
def _escape_cluster(cluster: str) -> str:
    """Return LaTeX for a grapheme cluster, or its code points if TeX has no glyph for it."""
    if cluster in _TEXT_COMMANDS:
        return _TEXT_COMMANDS[cluster]
    if cluster in _MATH_COMMANDS:
        return rf"\ensuremath{{{_MATH_COMMANDS[cluster]}}}"
    if len(cluster) == 1 and cluster <= "\xff":
        return cluster
    base, *accents = list(unicodedata.normalize("NFD", cluster))
    if accents and base < "\u0400":
        text = _escape_cluster(base)
        for accent in filter(_ACCENTS.__contains__, accents):
            text = rf"\{_ACCENTS[accent]}{{{text}}}"
        return text
    if (normalized := unicodedata.normalize("NFKC", cluster)) != cluster:
        script = _SCRIPT_COMMANDS.get(unicodedata.decomposition(cluster[0]).split(" ")[0])
        return rf"\{script}{{{escape_latex(normalized)}}}" if script else escape_latex(normalized)
    return "".join(f"{{[}}U+{ord(char):04X}{{]}}" for char in cluster)


def escape_latex(text: str) -> str:
    """Return LaTeX source that typesets `text` literally."""
    composed = unicodedata.normalize("NFC", sanitize_text(text))
    segments = re.split(r"(?<=-)(?=-)|(?<=,)(?=,)|(?<=')(?=')", composed)  # prevents TeX ligatures
    return "{}".join(
        "".join(map(_escape_cluster, _GRAPHEME_CLUSTER.findall(segment))) for segment in segments
    )


def _format_word(text: str) -> str:
    return rf"\text{{{escape_latex(text)}}}"


def is_math_letter(letter: str) -> bool:
    """Return whether math mode can typeset `letter` directly."""
    return letter in _MATH_COMMANDS or (letter.isascii() and letter.isalpha())


def _format_letter(letter: str) -> str:
    return _MATH_COMMANDS.get(letter, letter) if is_math_letter(letter) else _format_word(letter)


# No backslash here is followed by punctuation, which Markdown would read as its own escape.
# fmt: off
LATEX = Dialect(
    format_letter=_format_letter,
    format_word=_format_word,
    format_digits=lambda digits: digits.replace(",", "{,}"),
    symbols={
        "+": "+", "-": "-", "·": r"\cdot", "×": r"\times",
        "=": "=", "←": r"\leftarrow", "≈": r"\approx", "<": "<", ">": ">",
        "(": "(", ")": ")", "|": r"\vert",
        "∂": r"\partial", "⋯": r"\cdots", "T": r"\mathsf{T}", "thin": r"\thinspace",
        "⊙": r"\odot", "⋮": r"\vdots", "⋱": r"\ddots", "‖": r"\Vert", "[": "[", "]": "]",
        "Σ": r"\sum", "Π": r"\prod", "!": "!",
        "blank": r"\boxed{\rule{0em}{1em}\hspace{4em}}",
    },
    templates={
        "negative": "-%s", "comma": "%s,", "spaced": r"%s\qquad{}",
        "(": "(%s)", "tall (": r"\left( %s \right)",
        "|": r"\lvert %s \rvert", "tall |": r"\left\lvert %s \right\rvert",
        "opening": r"\bigl%s", "tall opening": r"\biggl%s",
        "closing": r"\bigr%s", "tall closing": r"\biggr%s",
        "hat": r"\hat{%s}", "wide hat": r"\widehat{%s}", "bar": r"\bar{%s}",
        "wide bar": r"\overline{%s}", "prime": "%s'", "bold": r"\boldsymbol{%s}",
        "sub": "%s_{%s}", "sup": "%s^{%s}", "group": "{%s}", "atom": "%s", "frac": r"\frac{%s}{%s}",
        "sqrt": r"\sqrt{%s}", "limits": "%s_{%s}^{%s}", "lower limit": "%s_{%s}",
        "function": r"\mathrm{%s}",
        "‖": r"\lVert %s \rVert", "tall ‖": r"\left\lVert %s \right\rVert", "[": "[%s]",
        "number array": r"\left[ \begin{array}{%s} %s \end{array} \right]",
        "labeled": r"\mathord{\mathop{%s}\limits^{\displaystyle %s}}",
        "marked cell": r"\underline{%s}",
        "array": r"\begin{bmatrix} %s \end{bmatrix}", "next cell": " & ", "next row": r" \\ ",
    },
)
# fmt: on
_PRINTERS = {has_index: MarkupPrinter(LATEX, has_index) for has_index in (False, True)}


def to_latex(expr: Expr, show_row_index: bool = True) -> str:
    """Return `expr` as LaTeX for amsmath, with the subscript i if `show_row_index`."""
    return _PRINTERS[show_row_index].to_source(expr)
