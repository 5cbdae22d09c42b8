"""The lexer: splits formula text into tokens and statements. The text is never run as code."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from lark import Token

from explainer.errors import FormulaError, InputError
from explainer.names import normalize_name

MAX_FORMULA_LENGTH = 100_000  # characters; a linear model of 1,000 columns needs a fifth of this
NO_ROW_INDEX_MESSAGE = (
    "A formula reads only the current row, so its one index is i, as in x[i]. To use another row's "
    "value, add it to the table as a column."
)

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉"
_SUPERSCRIPT_LETTERS = "ʰ-ʸˡ-ˣᴬ-ᵡᶜᶠᶻⁱⁿ"  # not in names, so that eˣ is never e times x
_LETTER = rf"[^\W\d_{_SUPERSCRIPTS}{_SUBSCRIPTS}{_SUPERSCRIPT_LETTERS}½ᵢα-ωΣ]"
_LAYER_INDEX = r"(?<![exX\d])\^(?:\[\d+\]|\{\[\d+\]\})"  # W^[1] is W₁
# A Greek letter or a subscript digit ends a name, so that θ₁x and αg are products. w[1] is w₁.
_WORD = (
    rf"εi\b|[α-ω]\u0302?(?:_?\d+|_\{{\w+\}}|_[a-z]+|[{_SUBSCRIPTS}]+|\[\d+\]|{_LAYER_INDEX})?"
    rf"|{_LETTER}[\u0302\u0304\u0305]?(?:{_LETTER}|[0-9]|_\{{\w+\}}|_θ?)*"
    rf"(?:\[\d+\]|{_LAYER_INDEX}|[{_SUBSCRIPTS}]*)"
)
ROW_MARK = r"ᵢ|⁽ⁱ⁾|\^\{?\(i\)\}?|\[i\]|(?<=\b[xyŷ])\(i\)"
# The subscript of a hypothesis function: h_θ(x), f_{w,b}(x).
PARAMETER_SUBSCRIPT = r"_?\{?(?:θ|theta|w,? ?b)\}?"
_TOKEN_PATTERNS = {
    "SPACE": r"[^\S\n]+|ᵢ|⁽ⁱ⁾|#[^\n]*|(?:np|numpy|math|torch)\.(?:linalg\.)?(?=[a-z])"
    # The default order of a norm, typed after its exponent: ‖w‖^2_2.
    r"|(?:(?<=[|‖]²)|(?<=[|‖]\^2)|(?<=[|‖]\^\{2\}))(?:_[2F]|_\{[2F]\}|₂)",
    "ORDER": r"(?<=[|‖])(?:_[12F]|_\{[12F]\}|[₁₂])(?!\d)",
    "TRANSPOSE": r"ᵀ|\.T\b|\.?['′]|\^ *\{ *[⊤⊺] *\}|(?:\^ *)?[⊤⊺]",
    "MARK": rf"(?<=[\w`\u0302])(?:{ROW_MARK})",
    "HYPOTHESIS": rf"[hf](?:_\{{w, ?b\}}|{PARAMETER_SUBSCRIPT}(?=\s*\())",
    "PREDICTION": r"[yY]['′]|(?:[pP]|Pr)\([yY] ?= ?1[^()]{0,40}\)",
    "END": r"[;\n]|(?:,? *where +|, *)(?=\w+ *=)",
    "QUOTED": r"`[^`\n]+`",
    "NUMBER": r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?|½",
    "WORD": _WORD,
    "SUPERSCRIPT": rf"⁻?[{_SUPERSCRIPTS}]+",
    "SIGMA": "[Σ∑]",
    "ROOT": "√",
    "POWER": r"\.?\^|\*\*",
    "TIMES": r"\.?\*|[·×⋅∙∗•✕＊@⊙]",
    "DIVIDE": r"\.?/|[÷∕]",
    "PLUS": "[+＋]",
    "MINUS": "[-−–—－]",
    "OPEN": r"[(\[{]",
    "CLOSE": r"[)\]}]",
    "BAR": "[|‖]",
    "COMMA": ",",
    "EQUALS": ":?=|←|<-|[≈＝~]",
}
_ADVICE_BY_PATTERN = {
    r"\.(?:dot|transpose)\b|†|%\*%": "Write a matrix product as A @ x, and a transpose as A^T.",
    r"_\{?(?:\d|p|∞)": "The norms are norm(a) and norm(a, 1).",
    "[₊₋]": NO_ROW_INDEX_MESSAGE,
    r"\.mean\(": "Write mean(x).",
    rf"[{_SUPERSCRIPT_LETTERS}]": "Write a power with ^, as in e^(bx).",
    r"\\": "Of LaTeX it takes Greek letters, functions, \\frac, \\sum, \\hat and \\bar.",
    "": "It takes numbers, names, + - * / ^ and functions such as exp(x); "
    "put `backticks` round an unusual name.",
}
_PATTERN = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TOKEN_PATTERNS.items())
_OPERAND_END_TYPES = {
    *("QUOTED", "NUMBER", "WORD", "SUPERSCRIPT", "TRANSPOSE", "ORDER", "CLOSE", "CLOSEBAR")
}
_BINARY_OPERATOR_TYPES = {"PLUS", "MINUS", "TIMES", "DIVIDE", "POWER", "EQUALS"}
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}", "|": "|", "‖": "‖"}


def make_token_error(
    reason: str, text: str, first_token: Token, last_token: Token | None = None
) -> FormulaError:
    """Return an error for the span of `text` from `first_token` to `last_token`."""
    return FormulaError(
        reason, text, first_token.start_pos or 0, (last_token or first_token).end_pos
    )


def _compile_token_pattern(text: str, columns: Iterable[str]) -> re.Pattern[str]:
    """Return the token regex, in which a column such as Size (m²) is one token, even unquoted."""
    compact_text = "".join(text.split()).casefold()
    phrases = [
        r"[^\S\n]*".join(map(re.escape, name.split()))
        for name in sorted(columns, key=len, reverse=True)
        if not re.fullmatch(_WORD, name)
        and any(map(str.isalpha, name))
        and "".join(name.split()).casefold() in compact_text
    ]
    if not phrases:
        return re.compile(_PATTERN)
    return re.compile(rf"(?P<PHRASE>(?i:{'|'.join(phrases)})(?!\w|\.\d))|{_PATTERN}")


def _iter_tokens(text: str, columns: Collection[str]) -> Iterator[Token]:
    pattern, position = _compile_token_pattern(text, columns), 0
    while position < len(text):
        match = pattern.match(text, position)
        if not match:
            advice = next(
                message
                for prefix, message in _ADVICE_BY_PATTERN.items()
                if re.match(prefix, text[position:])
            )
            reason = f"A formula cannot hold {text[position]!r} here. {advice}"
            raise FormulaError(reason, text, position)
        token_type, value = str(match.lastgroup), match.group()
        end = match.end()
        if token_type in ("PHRASE", "QUOTED"):
            token_type, value = "QUOTED", value.strip("`")
        elif token_type in ("HYPOTHESIS", "PREDICTION"):
            token_type, value = "WORD", value[0] if token_type == "HYPOTHESIS" else "yhat"
        elif token_type == "MARK" and "i" in columns and text[position - 1] not in "xy":
            token_type, value, end = "POWER" if value[0] == "^" else "OPEN", value[0], position + 1
        if token_type not in ("SPACE", "MARK"):
            yield Token(token_type, value, start_pos=position, end_pos=end)
        position = end


def _match_brackets(text: str, tokens: Iterable[Token]) -> Iterator[Token]:
    """Yield `tokens` with each bar classified as opening or closing, and continued lines joined.

    Raise FormulaError for an unbalanced bracket.
    """
    open_brackets: list[Token] = []
    previous_type = ""
    for token in tokens:
        if token.type == "BAR":
            is_closing = (
                previous_type in _OPERAND_END_TYPES
                and open_brackets
                and open_brackets[-1] == token.value
            )
            token.type = "CLOSEBAR" if is_closing else "OPENBAR"
        if token.type in ("OPEN", "OPENBAR"):
            open_brackets.append(token)
        elif token.type in ("CLOSE", "CLOSEBAR"):
            if not open_brackets:
                raise make_token_error(
                    f"This {token} closes nothing. Remove it, or open it.", text, token
                )
            if _CLOSING_BRACKETS[open_brackets[-1]] != token:
                break
            open_brackets.pop()
        elif token == "\n" and (open_brackets or previous_type in _BINARY_OPERATOR_TYPES):
            continue
        previous_type = token.type
        yield token
    if open_brackets:
        bracket = open_brackets[-1]
        raise make_token_error(
            f"This {bracket} is never closed. Add a {_CLOSING_BRACKETS[bracket]}.", text, bracket
        )


def tokenize_statements(text: str, columns: Iterable[str] = ()) -> list[list[Token]]:
    """Return the tokens of each statement. A semicolon or a newline ends a statement."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_FORMULA_LENGTH:,}. "
            "For many columns, use the model linear or logistic."
        )
    token_lists: list[list[Token]] = []
    terminator = ";"
    tokens = list(_match_brackets(text, _iter_tokens(text, list(columns))))
    words = {token.value for token in tokens}
    for token in tokens:
        if token.endswith("\u0302") and token[:-1] in words:  # v̂ is distinct if v occurs too
            token = token.update(value=f"{token[:-1]}hat")
        if token.type == "END":
            terminator = "\n" if token.value == "\n" and terminator != ";" else ";"
            continue
        if terminator == ";" or (terminator and token.type not in _BINARY_OPERATOR_TYPES):
            token_lists.append([])
        token_lists[-1].append(token)
        terminator = ""
    if not token_lists:
        raise InputError("The formula is empty. Type one, such as y = b + w*x.")
    return token_lists


class Statement(NamedTuple):
    """`name(arguments) = tokens`, where the left side and its arguments may be missing."""

    name: Token | None
    arguments: tuple[str, ...]
    tokens: list[Token]


def parse_statements(text: str, columns: Iterable[str] = ()) -> list[Statement]:
    """Return the statements of `text`, each split into its left side and its formula's tokens."""
    statements = []
    for tokens in tokenize_statements(text, columns):
        token_types = [token.type for token in tokens]
        if "EQUALS" not in token_types:
            statements.append(Statement(None, (), tokens))
            continue
        equals_index = token_types.index("EQUALS")
        left_side_types = (
            " ".join(token_types[:equals_index])
            .replace("QUOTED", "WORD")
            .replace(" COMMA WORD", "")
        )
        if left_side_types not in ("WORD", "WORD OPEN WORD CLOSE"):
            reason = "The left of = must be one name, such as y or h(x)."
            raise make_token_error(reason, text, tokens[0], tokens[max(equals_index - 1, 0)])
        if equals_index + 1 == len(tokens):
            raise make_token_error("A formula must follow this =.", text, tokens[equals_index])
        arguments = tuple(normalize_name(word) for word in tokens[2:equals_index:2])
        statements.append(Statement(tokens[0], arguments, tokens[equals_index + 1 :]))
    return statements
