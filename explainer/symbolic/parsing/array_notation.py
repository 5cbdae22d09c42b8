"""Array notation in the token stream, and the nodes that stand for it until shapes are known.

In a formula with arrays, the parser's `Mul` is any juxtaposition or `*`. Shape inference turns it
and the nodes of this module into a scaling, a matrix product or an elementwise product.
"""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from lark import Token

from explainer.symbolic.expressions import Node
from explainer.symbolic.functions import FUNCTIONS
from explainer.symbolic.parsing.function_names import find_array_operation, find_operation
from explainer.symbolic.parsing.lexer import tokenize_statements

type NamePredicate = Callable[[str], object]

# The T of ^T, and the symbols that follow it without a space: x^TAx.
_T_WITH_FACTORS = re.compile(r"T(?!au$)((?:[A-Za-z](?:_?\d+|_i)?){0,2}|theta|beta)")
_MATRIX_WITH_FACTOR = re.compile(r"X(?:[wbW]\d*|beta|theta)")
_OPERAND_START_TYPES = ("WORD", "QUOTED", "OPEN")


class ElementwiseProduct(Node):
    """a ⊙ b or a .* b."""


class DotProduct(Node):
    """a · b or a @ b: the dot product of two vectors, and otherwise the same as juxtaposition."""


class EntryMean(Node):
    """The mean of all entries, in a formula that has no data rows."""


PRODUCT_NODES: dict[str, type[Node]] = dict.fromkeys(("⊙", ".*"), ElementwiseProduct)
PRODUCT_NODES |= dict.fromkeys("@·⋅∙•", DotProduct)


class SourceSpan(NamedTuple):
    """The position of a subexpression in the text of its formula."""

    text: str
    start: int
    end: int


def _make_token(token_type: str, value: str, start: int, end: int) -> Token:
    return Token(token_type, value, start_pos=start, end_pos=end)


def _match_superscript_t(
    tokens: Sequence[Token], is_known: NamePredicate
) -> tuple[int, list[Token]] | None:
    """Return how many leading `tokens` form ^T, ^{T} or ^{-T}, and their replacement."""
    if len(tokens) < 2 or is_known("T"):
        return None
    start, values = tokens[0].start_pos or 0, [token.value for token in tokens]
    if values[1:4] == ["{", "T", "}"]:
        return 4, [_make_token("TRANSPOSE", "ᵀ", start, tokens[3].end_pos or 0)]
    if values[1:5] == ["{", "-", "T", "}"]:
        span = start, tokens[4].end_pos or 0
        return 5, [_make_token("TRANSPOSE", "ᵀ", *span), _make_token("SUPERSCRIPT", "⁻¹", *span)]
    match = _T_WITH_FACTORS.fullmatch(values[1]) if tokens[1].type == "WORD" else None
    if not match or is_known(values[1]):
        return None
    end = (tokens[1].start_pos or 0) + 1
    factors = [_make_token("WORD", match[1], end, tokens[1].end_pos or 0)] if match[1] else []
    return 2, [_make_token("TRANSPOSE", "ᵀ", start, end), *factors]


def mark_transposes(tokens: Sequence[Token], is_known: NamePredicate) -> list[Token]:
    """Return `tokens` with each ^T as a TRANSPOSE token, unless T `is_known` as a name."""
    result, index = [], 0
    while index < len(tokens):
        token = tokens[index]
        match = token.type == "POWER" and _match_superscript_t(tokens[index : index + 5], is_known)
        token_count, replacement = match or (1, [token])
        result += replacement
        index += token_count
    return result


def split_primed_targets(text: str, tokens: Sequence[Token]) -> list[Token]:
    """Return `tokens` with the y' of y'*X as a transpose. The lexer reads every y' as ŷ."""
    result = []
    for token, next_token in pairwise([*tokens, Token("END", "")]):
        start, end = token.start_pos or 0, token.end_pos or 0
        has_factor = next_token.type in _OPERAND_START_TYPES or next_token.value in ("*", "@")
        if token.value == "yhat" and text[start + 1 : end] in ("'", "′") and has_factor:
            result.append(_make_token("WORD", text[start], start, end - 1))
            result.append(_make_token("TRANSPOSE", "'", end - 1, end))
        else:
            result.append(token)
    return result


def bracket_log_determinants(tokens: list[Token]) -> list[Token]:
    """Return `tokens` with log det(A) as log(det(A))."""
    result = list(tokens)
    for index in reversed(range(len(tokens) - 2)):
        word, function, bracket = result[index : index + 3]
        if find_operation(word) == "log" and (function.value, bracket.type) == ("det", "OPEN"):
            depths = accumulate(
                (token.type == "OPEN") - (token.type == "CLOSE") for token in result[index + 2 :]
            )
            end = index + 3 + list(depths).index(0)
            result[index + 1 : end] = bracket, *result[index + 1 : end], result[end - 1]
    return result


def merge_derivative_marks(tokens: list[Token]) -> list[Token]:
    """Return `tokens` with relu'(z) as a call of one token, whose value ends in the prime."""
    result = list(tokens)
    for index in reversed(range(len(tokens) - 2)):
        word, mark, bracket = result[index : index + 3]
        is_derivative = mark.value in ("'", "′") and bracket.type == "OPEN"
        if is_derivative and (name := find_operation(word)) in FUNCTIONS:
            result[index : index + 2] = [word.update("FUNCTION", f"{name}'")]
    return result


def _has_matrix_in_double_bars(tokens: Sequence[Token], is_known: NamePredicate) -> bool:
    """Double bars around a scalar are its absolute value, but those of ||Ax - b|| are a norm."""
    is_inside = False
    for previous, token in pairwise(tokens):
        if token.type in ("OPENBAR", "CLOSEBAR"):
            is_inside = previous.type == token.type == "OPENBAR"
        is_matrix = is_inside and re.fullmatch("[A-Z][a-z]?", token)
        if is_matrix and not (is_known(token.value) or is_known(token[0])):
            return True
    return False


def find_array_token(tokens: Sequence[Token], is_known: NamePredicate) -> Token | None:
    """Return the first of `tokens` that only a formula with arrays can hold, or None."""
    for token, next_token in pairwise([*mark_transposes(tokens, is_known), Token("END", "")]):
        if token.type in ("TRANSPOSE", "ORDER") or token.value in ("@", "⊙", "‖"):
            return token
        is_call = token.type == "WORD" and next_token.value == "("
        if is_call and find_array_operation(token) and not is_known(token.value):
            return token
    return None


def has_array_syntax(text: str, is_known: NamePredicate = lambda word: False) -> bool:
    """Return whether `text` has array notation. `is_known` is true for a declared name."""
    return any(has_array_tokens(tokens, is_known) for tokens in tokenize_statements(text))


def has_array_tokens(tokens: Sequence[Token], is_known: NamePredicate) -> bool:
    """Return whether the statement `tokens` has array notation, as `has_array_syntax` does."""
    return (
        find_array_token(tokens, is_known) is not None
        or _has_matrix_in_double_bars(tokens, is_known)
        or any(
            _MATRIX_WITH_FACTOR.fullmatch(token) and not (is_known(token.value) or is_known("X"))
            for token in tokens
        )
    )
