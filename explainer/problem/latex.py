"""Conversion of LaTeX to the formula language."""

import re

from explainer.names import GREEK_LETTERS

# In double quotes, TOML and Python turn the \t of \theta into a tab, and so on.
_ESCAPED_COMMAND = re.compile(
    r"\t(?=heta|imes\b|anh?\b|au(?![a-z])|ext\b|op\b|frac)|\f(?=rac)|\x08(?=eta|ig|ar|old|m\b)"
    r"|\a(?=lpha)|\r(?=ight|ho)|\v(?=ar|ec\b)"
)
_ESCAPE_LETTERS = dict(zip("\t\f\b\a\r\v", "tfbarv", strict=True))
_FUNCTIONS = "exp ln log sqrt sin cos tan tanh arctan max min det"
_COMMAND_REPLACEMENTS = {
    **GREEK_LETTERS,
    **{name: f" {name}" for name in _FUNCTIONS.split()},
    **dict.fromkeys(("left", "right", "limits", "displaystyle"), ""),
    **dict.fromkeys((size + side for size in ("big", "Big", "bigg") for side in ("", *"lr")), ""),
    **dict.fromkeys((*",;:! ()[]", "quad"), " "),
    **dict.fromkeys(("vert", "lvert", "rvert"), "|"),
    **dict.fromkeys(("top", "intercal"), "⊤"),
    **dict.fromkeys(("|", "Vert", "lVert", "rVert"), "‖"),
    "arg": " arg",
    "varepsilon": "ε",
    "varphi": "φ",
    "sum": "Σ",
    "cdot": "·",
    "odot": "⊙",
    "times": "×",
    "div": "/",
    "leftarrow": "←",
    "gets": "←",
    "{": "(",
    "}": ")",
    "_": "_",
    "\\": "\n",
}
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_TEXT_COMMAND = re.compile(
    r"(_\{?|)\\(?:text|mathrm|mathit|mathsf|mathcal|operatorname) *\{([^{}]*)\}"
)
# The type of a name follows from its shape, so these carry no meaning.
_ARRAY_FONT = re.compile(r"\\(?:mathbf|boldsymbol|bm|vec) *(?:\{ *([^{}]*?) *\}|(\w))")
_ACCENT = re.compile(
    r"\\(?:wide)?(hat|bar|overline) *(?:\{ *([^\W\d_])(_\w+|_\{\w+\})? *\}|([^\W\d_]))"
)
_COMBINING_ACCENTS = {"hat": "\u0302", "bar": "\u0304", "overline": "\u0304"}
_OVERLINE = re.compile(r"\\(?:bar|overline) *\{([^{}]+)\}")
_FRACTION = re.compile(r"\\[dt]?frac")
_MATH_DELIMITERS = re.compile(r"\A\s*\$+([^$]+)\$+\s*\Z")
_MAX_LENGTH = 10_000  # characters


def convert_latex(text: str) -> str:
    """Return `text` in the formula language. Unknown commands are left unchanged."""
    text = _MATH_DELIMITERS.sub(
        r"\1", _ESCAPED_COMMAND.sub(lambda match: "\\" + _ESCAPE_LETTERS[match[0]], text)
    )
    if "\\" not in text or "`" in text or len(text) > _MAX_LENGTH:
        return text
    text = _COMMAND.sub(lambda match: _COMMAND_REPLACEMENTS.get(match[1], match[0] + " "), text)
    text = _ARRAY_FONT.sub(lambda match: f" {match[1] or match[2]}", text)
    text = _TEXT_COMMAND.sub(
        lambda match: match[1] + match[2] if match[1] else f" {match[2]} ", text
    )
    text = _ACCENT.sub(
        lambda match: f" {match[2] or match[4]}{_COMBINING_ACCENTS[match[1]]}{match[3] or ''}", text
    )
    text = _OVERLINE.sub(r" mean(\1)", text)
    for fraction in reversed(list(_FRACTION.finditer(text))):
        numerator, remainder = _split_argument(text[fraction.end() :])
        denominator, remainder = _split_argument(remainder)
        if numerator and denominator:
            text = f"{text[: fraction.start()]} (({numerator})/({denominator})){remainder}"
    # A subscript without braces is one character long, so \beta_ix ends at the i.
    return re.sub(" +", " ", re.sub(r"_\{(i)\}|_(i)(?=[xy])", "_i ", text).replace("&", ""))


def _split_argument(text: str) -> tuple[str, str]:
    """Return the first LaTeX argument of `text`, a braced group or one character, and the rest."""
    text, depth = text.lstrip(), 0
    for end, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if depth <= 0:
            return text[1:end] if end else character, text[end + 1 :]
    return "", ""
