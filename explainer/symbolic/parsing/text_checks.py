"""Checks on the text of a formula, for typing errors that would parse with another meaning."""

import re
from collections.abc import Collection, Iterable

from explainer.errors import FormulaError

_OPTIMIZATION_PREFIX = re.compile(
    r"(?:\A|[=;\n])\s*(?P<operator>(?:arg ?)?(?P<direction>min|max)"
    r"(?:imi[sz]e\b|imum(?= +\w)|_\{[^{}]*\}|_[^\W\d]\b(?! *[+*/^=])"
    r"|\b(?! *(?:[+*/^=]|[(\[{].*,))))",
    re.IGNORECASE,
)
_TYPO_MESSAGES = {
    r"(?<![\w.])1 */ *1 *[-+−]|(?:\^|\*\*)-?1/\d": (
        "Only the 1 is in the denominator or exponent. Add brackets: 1/(1 + x), x^(1/2)."
    ),
    r"\)\d(?![\w.])|(?:(?<=[\w)]) {2,}|(?<=[-+] [a-z]) )\([\d.]+\)\s*$": (
        "No sign joins this number to the rest. Write ^2 for a power or *2 for a product, "
        "and leave out an equation's number."
    ),
    r"(?<![^\W\dexX])\^\{?\[\d\]|\b[wWbθ]\^\{?\(1\)|\b(?:[^\W\d]|theta|beta)\([01]\)": (
        "This would be a power or a product. Write a numbered name plainly: w1, w2."
    ),
    r"√ *(?:[\d.]+[^\W\d]|[Σ∑](?=.{0,200}/))": "It is unclear how far √ reaches. Write √(...).",
    r"\b1 */ *2[ *]+[mnN]\b(?=[ *)]*(?:sum|[Σ∑]))|(?<=[)²2]) */ *2 *\* *[mnN]\s*$": (
        "This multiplies by the row count. To divide by it, write 1/(2m)."
    ),
    r"(?<![\w.^])[\d.]+(?: ?x ?10 ?(?:\^|\*\*|[⁻⁰¹²³⁴-⁹])| [eE][-+−]\d)": (
        "Write a power of ten as 1.5e-3 or 1.5*10^-3."
    ),
    r"(?<=[^\W\d])\.\d|(?<=\])\[\d+\]": "Write a numbered name plainly, as x1, or add a * sign.",
    r"~ *\w+(?: *\+ *\w+)* *$": (
        "Write the model with = and its parameters, as in y = b + w*x, or use --features."
    ),
    r"\b[d∂][a-zA-Z]?\)? */ *\(?[d∂][xyt]\b": (
        "A formula cannot hold a derivative. For a quotient, add * signs."
    ),
    r"(?<=[\w)] )(?:times|plus|minus|over|divided|squared|cubed)\b|\bm\w\wimi[sz]e(?= )": (
        "A formula takes signs, not words: + - * / ^."
    ),
}


def check_no_typos(text: str, known_names: Iterable[str]) -> None:
    """Raise FormulaError if `text` matches a typo pattern that is no part of `known_names`."""
    masked_text = re.sub(r"`[^`]*`|#.*", lambda match: "?" * len(match[0]), text)
    for pattern, reason in _TYPO_MESSAGES.items():
        typo = re.search(pattern, masked_text)
        if typo and not any(typo[0] in name for name in known_names):
            raise FormulaError(reason, text, *typo.span())


def check_no_optimization_prefix(text: str, known_names: Collection[str]) -> None:
    """Raise FormulaError if an objective or a cost starts with a word such as min or argmax."""
    match = _OPTIMIZATION_PREFIX.search(text)
    if match is None or match["operator"] in known_names:
        return
    reason = (
        "Leave out {operator}: give only the function, which is always minimised."
        if match["direction"].lower() == "min"
        else "Leave out {operator}, and negate the function, since it is always minimised."
    )
    raise FormulaError(reason.format(operator=match["operator"]), text, *match.span("operator"))
