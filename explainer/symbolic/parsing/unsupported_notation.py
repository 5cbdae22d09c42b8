"""Notation that the grammar would misread as a product or a power, such as wTx or x[i-1].

Most checks apply only to a word that has no meaning in the problem, since that word would otherwise
become a parameter.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lark import Token
from sympy import Expr

from explainer.errors import FormulaError
from explainer.names import GREEK_LETTERS, normalize_name
from explainer.symbolic.expressions import find_variables
from explainer.symbolic.parsing.function_names import find_array_operation, find_operation
from explainer.symbolic.parsing.lexer import (
    NO_ROW_INDEX_MESSAGE,
    make_token_error,
)

PARAMETER_ADVICE = "If it is a parameter, list it in --parameters."
_TRANSPOSE_ADVICE = "For a transpose, write ^T, as in w^T x."

_VECTOR = rf"(?:{'|'.join(GREEK_LETTERS)}|[^\W\d_])"
# θTx, wT*x, xTAx and w T x: a superscript that was lost in copying.
_FLATTENED_TRANSPOSE = re.compile(
    rf"(?:{_VECTOR}T|[wθβ] T) ?[*·]? ?(?:[A-Z]? ?[xXwyθβ](?:_?i)?(?![^\W\d])|(?<=[xXwθβ]T)\()"
    r"|[a-z]T[a-z]\b|(?<=\))T ?[*·]? ?\("
)
_INDEX_LETTERS = tuple("ijkmnt")
_INDEX = rf"(?:\d *\*? *)?(?P<index>{'|'.join(_INDEX_LETTERS)})(?: *[-+−] *(?:\d+|[a-z]))?"
_SQUARE_INDEX = re.compile(
    r"\[ *(?:(?:\d+ *[*+]? *)?(?P<index>[^\W\d]+)(?: *[-+−] *\w+)?|[-−] *\d+) *\]"
)
_ROUND_INDEX = re.compile(rf"\( *{_INDEX} *\)")
_SUPERSCRIPT_INDEX = re.compile(rf"\^(?:\{{\(|\((?= *[ij])|\{{(?= *i)) *{_INDEX} *[)}}]")
_SYMBOLIC_POWER = re.compile(r" *(?:\^|\*\*)(?! *[-−]?[\d.]+(?![\w.])| *[({][-−]?[\d./]+[)}])")
# fmt: off
_KEYWORDS = {
    "all", "and", "each", "else", "for", "if", "in", "is", "let", "mod", "not", "of", "or",
    "otherwise", "return", "subject", "then", "when", "where", "with",
}
# Plausible names for parameters, but functions where an operand follows.
_PREFIX_FUNCTIONS = {
    "avg", "ceil", "det", "floor", "grad", "logit", "mean", "norm", "prod", "round", "sec",
    "softmax", "std", "trace", "var", "Π", "Δ",
}
# fmt: on
_RESERVED_WORDS = {
    "P[iI]": "For the constant 3.14159, write pi.",
    "(?i:inf|infinity|nan|null)|NA": "A formula takes finite numbers only.",
    "(?i:arg(min|max).*|optimi[sz]e)": "Give only the function, which is always minimised.",
    ".*[\\u0304\\u0305ȳȲ].*": "A bar stands for the mean of a column.",
    r"log_[a-z]|log_\{[a-z]\}": "For a logarithm to the base b, write log(x)/log(b).",
    "|".join(_KEYWORDS): "A formula takes signs, not words: + - * / ^.",
}
_OPERAND_END_TYPES = ("WORD", "QUOTED", "NUMBER", "SUPERSCRIPT", "CLOSE", "CLOSEBAR")
_OPERAND_START_TYPES = ("WORD", "QUOTED", "NUMBER", "OPEN", "OPENBAR", "ROOT")


@dataclass(frozen=True)
class NotationChecker:
    """Checks one statement. `lookup` returns a word's expression, or None if it is undefined."""

    text: str
    tokens: Sequence[Token]
    lookup: Callable[[str], Expr | None]

    def check_tokens(self) -> None:
        """Raise FormulaError at the first piece of unsupported notation."""
        for position, token in enumerate(self.tokens):
            if token.type == "POWER":
                self._check_transpose(position)
            elif token.type == "CLOSE":
                self._check_bracket_index(position)
            elif token.type in ("WORD", "QUOTED"):
                self._check_index(position)
                if token.type == "WORD":
                    self._check_word(position)

    def _get_token(self, position: int) -> Token:
        return self.tokens[position] if position < len(self.tokens) else Token("END", "")

    def _is_unknown(self, word: str) -> bool:
        return self.lookup(word) is None

    def _is_per_row(self, word: str) -> bool:
        expr = self.lookup(word)
        return expr is not None and any(variable.is_per_row for variable in find_variables(expr))

    def _check_transpose(self, position: int) -> None:
        """A lower-case ^t may be a transpose or a power."""
        has_braces = self._get_token(position + 1) == Token("OPEN", "{")
        position += 1 + has_braces
        exponent = self._get_token(position)
        if exponent.type != "WORD" or (has_braces and self._get_token(position + 1).value != "}"):
            return
        next_token = self._get_token(position + has_braces + 1)
        factor = self._get_token(position + has_braces + 2)
        if exponent.value == "t":
            is_transpose = next_token.type in ("WORD", "OPEN") or (
                next_token.type == "TIMES" and factor.value in ("x", "X")
            )
        else:
            is_transpose = exponent.value == "tx"
        if is_transpose and self._is_unknown(exponent.value) and self._is_unknown(exponent[0]):
            reason = f"{_TRANSPOSE_ADVICE} If {exponent} is an exponent, write ^({exponent})."
            raise make_token_error(reason, self.text, exponent)

    def _check_bracket_index(self, position: int) -> None:
        """A row index directly after a closing bracket, as in (x)[i-1], is not a factor."""
        match = _SQUARE_INDEX.match(self.text, self.tokens[position].end_pos or 0)
        if match and match["index"] in _INDEX_LETTERS and self._is_unknown(match["index"]):
            reason = f"{NO_ROW_INDEX_MESSAGE} For a product, write (x)*(k - 1)."
            raise FormulaError(reason, self.text, *match.span())

    def _check_index(self, position: int) -> None:
        token, next_token = self.tokens[position], self._get_token(position + 1)
        if next_token.type not in ("OPEN", "POWER"):
            return
        start = next_token.start_pos or 0
        if start != token.end_pos and not self.text.startswith("[i", start):
            return
        match = (
            _SQUARE_INDEX.match(self.text, start)
            or _ROUND_INDEX.match(self.text, start)
            or _SUPERSCRIPT_INDEX.match(self.text, start)
        )
        if token.endswith("_") and next_token.type == "OPEN" and self._is_unknown(token.value):
            raise make_token_error(NO_ROW_INDEX_MESSAGE, self.text, token, next_token)
        if not match or (index := match["index"]) == token.value:
            return
        is_data = self._is_per_row(token.value)
        if next_token.type == "POWER":
            is_index = is_data and self._is_unknown(index)
        elif next_token.value == "[":
            is_unknown = index is not None and self._is_unknown(index)
            is_usual_index = index is None or index in _INDEX_LETTERS
            is_index = is_data + is_unknown + is_usual_index >= 2  # unlike Vmax[S] and x[a - 1]
        else:  # x(t - 1) is a lag also where t is a column
            is_index = is_data and (self._is_unknown(index) or self._is_per_row(index))
        if is_index:
            reason = f"{NO_ROW_INDEX_MESSAGE} For a product or a power, write x*(k - 1) or x^k."
            raise make_token_error(reason, self.text, token, next_token)

    def _check_word(self, position: int) -> None:
        token, next_token = self.tokens[position], self._get_token(position + 1)
        word = token.value
        if word == "LOG" and next_token.type == "OPEN":
            reason = "LOG has base 10 in a spreadsheet, but base e here. Write log10 or ln."
            raise make_token_error(reason, self.text, token)
        if "[" in word and find_operation(function := word.partition("[")[0]):
            reason = f"Put the argument of {function} in round brackets. For a root, write x^(1/3)."
            raise make_token_error(reason, self.text, token)
        is_flattened = _FLATTENED_TRANSPOSE.match(self.text, token.start_pos or 0)
        if is_flattened and self._is_unknown("T") and ("T" not in word or self._is_unknown(word)):
            raise make_token_error(
                f"{_TRANSPOSE_ADVICE} For a product with T, write w*T*x.", self.text, token
            )
        if (advice := self._find_advice(position)) and self._is_unknown(word):
            reason = f"{word} has no meaning in this problem. {advice} {PARAMETER_ADVICE}"
            raise make_token_error(reason, self.text, token)

    def _find_advice(self, position: int) -> str | None:
        """Return what to write instead, if the word at `position` looks like notation."""
        token, next_token = self.tokens[position], self._get_token(position + 1)
        word = token.value
        for pattern, advice in _RESERVED_WORDS.items():
            if re.fullmatch(pattern, word):
                return advice
        is_trailing = 0 < position == len(self.tokens) - 1
        if (
            is_trailing
            and word in ("min", "max")
            and self.tokens[position - 1].type in _OPERAND_END_TYPES
        ):
            return "Give only the function, which is always minimised."
        if re.fullmatch(r"\w?E", word) and _SYMBOLIC_POWER.match(self.text, token.end_pos or 0):
            return "For the exponential function, write e^(...) or exp(...)."
        if re.fullmatch(r"Δ[^\W\d]", word) and self._is_per_row(word[1]):
            return NO_ROW_INDEX_MESSAGE
        if (
            word in _PREFIX_FUNCTIONS
            and next_token.type in _OPERAND_START_TYPES
            and next_token.value != "("
        ):
            if find_array_operation(word):
                return f"Put its argument in round brackets: {word}(...)."
            return f"There is no such function. To multiply, write {word}*{next_token}."
        if next_token.type != "OPEN" or next_token.start_pos != token.end_pos:
            return None
        has_single_argument = (
            self._get_token(position + 2).type == "WORD"
            and self._get_token(position + 3).type == "CLOSE"
        )
        if word == "t" and has_single_argument:  # the transpose in R
            return _TRANSPOSE_ADVICE
        if word == "E" and (has_single_argument or next_token.value == "["):
            return "For an expected value, write mean(...)."
        is_function_letter = normalize_name(word) in ("F", "G", "H", "S", "gamma", "psi")
        if word in ("I", "O", "Γ") or (is_function_letter and has_single_argument):
            return f"There is no such function. To multiply, write {word}*(...)."
        return None
