"""Translation of an answer's notation, including ∂J/∂θ and d/dθ, to the formula language."""

import re
import unicodedata

from explainer.problem.latex import convert_latex
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.notation import (
    BRACKET_DEPTH_CHANGES,
    SIGMA,
    find_term_end,
    normalize_notation,
    rewrite_sigma_sums,
)
from explainer.symbolic.model.symbol_table import build_symbol_table

_NAME_PATTERN = r"[^\W\d][\w\u0302]*"
# The model uses only scaled inputs, so x′ and x are the same variable.
_PRIME = re.compile(r"(\w+)['′](?![a-z])")
_LEIBNIZ_QUOTIENT = re.compile(
    rf"(?<![^\W\d])[d∂]\s*({_NAME_PATTERN})\s*/\s*[d∂]\s*({_NAME_PATTERN})"
)
_DERIVATIVE_OPERATOR = re.compile(
    rf"(?<![^\W\d])(\()?[d∂]\s*/\s*[d∂]\s*({_NAME_PATTERN})(?(1)\))\s*"
)
_LATEX_SYMBOLS = {"partial": "∂", "nabla": "∇", "ell": "ℓ"}
_LATEX_SYMBOL = re.compile(r"\\(partial|nabla|ell)\s*")
_LAYER_SUPERSCRIPT = re.compile(r"([^\W\d]+)\^\{?[(\[]([0-9]+)[)\]]\}?")
_DIFFERENTIAL_FRACTION = re.compile(
    r"\(\(\s*([d∂][\w\s{}]*)\)/\(\s*([d∂][\w\s{}\u0302]+(?:\^\{?\([0-9]+\)\}?)?)\)\)"
)
_POWER = re.compile(r"\s*(?:\^|\*\*)\s*[0-9.]+|[⁰¹²³⁴-⁹]+")


def convert_latex_derivatives(text: str, model: Model) -> str:
    """Return `text` without LaTeX, with each quotient of differentials as (∂f/∂x).

    A layer's superscript becomes part of the name, as in W1 for W^[1], if the model has that name.
    """
    text = _LATEX_SYMBOL.sub(lambda match: _LATEX_SYMBOLS[match[1]], convert_latex(text))
    text = unicodedata.normalize("NFC", text)

    def join_layer_number(match: re.Match[str]) -> str:
        symbol_table, name = build_symbol_table(model), match[1].removeprefix("d")
        is_layer = symbol_table.find(name + match[2]) and not symbol_table.find(name)
        return match[1] + match[2] if is_layer or name in ("δ", "elta") else match[0]

    text = _LAYER_SUPERSCRIPT.sub(join_layer_number, text)
    return _DIFFERENTIAL_FRACTION.sub(
        lambda match: "({}/{})".format(*(re.sub(r"[\s{}]", "", part) for part in match.groups())),
        text,
    )


def to_formula_language(text: str, model: Model) -> str:
    """Return `text` with the primes of scalars removed, and derivatives and Σ as function calls."""
    symbol_table = build_symbol_table(model)

    def remove_prime(match: re.Match[str]) -> str:
        """Keep the prime of a transpose, and of a function's derivative."""
        variable = symbol_table.find(match[1])
        is_scalar = variable is not None and not variable.shape
        is_design_matrix = match[1].endswith("X") and (variable is None or variable.name != "X")
        should_preserve = (model.has_arrays and not is_scalar) or (
            is_design_matrix and model.preset
        )
        return match[0] if should_preserve else match[1]

    text = convert_latex_derivatives(_PRIME.sub(remove_prime, text), model)
    text = normalize_notation(text, symbol_table, model.predictions)
    return rewrite_sigma_sums(rewrite_derivatives(text, model))


def rewrite_derivatives(text: str, model: Model) -> str:
    """Return `text` with ∂f/∂x and d/dx f rewritten as diff(f, x)."""
    symbol_table = build_symbol_table(model)

    def is_division(match: re.Match[str]) -> bool:
        """Return whether the denominator is a defined name, as in dose/days."""
        return symbol_table.find(match[0].partition("/")[2].strip(") ")) is not None

    text = _LEIBNIZ_QUOTIENT.sub(
        lambda match: match[0] if is_division(match) else f"diff({match[1]}, {match[2]})", text
    )
    while operators := [
        match for match in _DERIVATIVE_OPERATOR.finditer(text) if not is_division(match)
    ]:
        start, operand_start = operators[-1].span()
        end = (
            find_term_end(text, operand_start)
            if SIGMA.match(text, operand_start)
            else _find_operand_end(text, operand_start)
        )
        text = f"{text[:start]} diff({text[operand_start:end]}, {operators[-1][2]}){text[end:]}"
    return text


def _find_operand_end(text: str, start: int) -> int:
    """Return the end index of the name, bracket or call at `start`, including any exponent."""
    end = start + len(re.split(r"\W", text[start:], maxsplit=1)[0])
    depth = 0
    while end < len(text) and (depth or BRACKET_DEPTH_CHANGES.get(text[end]) == 1):
        depth += BRACKET_DEPTH_CHANGES.get(text[end], 0)
        end += 1
        if not depth:
            break
    return power.end() if (power := _POWER.match(text, end)) else end
