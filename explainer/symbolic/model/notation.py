"""Rewrites the textbook notation Σ, h(x) and x⁽ⁱ⁾ in costs and answers to the formula language."""

import re
import unicodedata
from collections.abc import Sequence

from explainer.document import Role
from explainer.errors import FormulaError
from explainer.problem.latex import convert_latex
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.symbol_table import SymbolTable
from explainer.symbolic.parsing.lexer import PARAMETER_SUBSCRIPT, ROW_MARK
from explainer.symbolic.parsing.sum_limits import (
    SUM_WITH_LIMITS,
    UNQUOTED,
    find_class_index,
    parse_sum_limits,
)

SIGMA = re.compile(rf"[Σ∑]\s*{UNQUOTED}")
BRACKET_DEPTH_CHANGES = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_ROW_MARK = re.compile(f"(?:{ROW_MARK}){UNQUOTED}")
_APPLICATION = re.compile(
    rf"(?<![^\W\dΣ])([^\W\dΣ]\w{{0,30}}?)(?:{PARAMETER_SUBSCRIPT})?\s*\(((?:[^()]|\(i\))+)\){UNQUOTED}"
)
_CLASS_MARK = r"(?:(?<=[yYŷŶz\u0302])|(?<=hat))(?:_i?k\b|_\{(?:i,? ?)?k\}|ₖ)"
_SUM_OF_POWERS = re.compile(r"\bsum (?=\([^()]*\)(?:\^|\*\*|²))")  # sum (yhat - y)^2
_NEXT_TERM = re.compile(
    r"(?<=[\w)\]}|])(?<![0-9][eE])\s*"
    r"(?:[-+−–;\n]|/\s*(?:sum\(|(?:\(\s*2\s*\*?\s*[mnN]\s*\)|2?[mnN]|2)\s*(?:$|[-+−–;)])))"
)


def normalize_notation(
    text: str, symbol_table: SymbolTable, predictions: Sequence[Variable]
) -> str:
    """Return `text` without LaTeX, sum limits and row indices, and with h(x) as the prediction."""

    def is_input(word: str) -> bool:
        variable = symbol_table.find(word := re.sub(ROW_MARK, "", word).strip())
        return word in ("x", "x_i") or (variable is not None and variable.role is Role.INPUT)

    def replace_application(match: re.Match[str]) -> str:
        variable = symbol_table.find(match[1])
        is_model = variable in predictions if variable else match[1] in ("h", "f", "yhat", "ŷ")
        is_prediction = (
            is_model and len(predictions) == 1 and all(map(is_input, match[2].split(",")))
        )
        return f" `{predictions[0].name}` " if is_prediction else match[0]

    text = _remove_sum_limits(unicodedata.normalize("NFC", convert_latex(text)), symbol_table)
    # If the problem has a variable i, (1 + r)^(i) is a power.
    return _APPLICATION.sub(
        replace_application, text if symbol_table.find("i") else _ROW_MARK.sub("", text)
    )


def remove_class_indices(text: str) -> str:
    """Return `text` with each Σₖ over the classes as a bare Σ, and without the index k of yₖ."""
    for match in reversed(list(SUM_WITH_LIMITS.finditer(text))):
        if index := find_class_index(match):
            mark = _CLASS_MARK.replace("k", index)
            text = f"{text[: match.start()]}Σ {re.sub(mark, '', text[match.end() :])}"
    return text


def _remove_sum_limits(text: str, symbol_table: SymbolTable) -> str:
    """Return `text` with a bare Σ for each sum, and without any row index other than i."""
    for match in reversed(list(SUM_WITH_LIMITS.finditer(text))):
        index = parse_sum_limits(match, symbol_table.row_count).index_letter
        head, tail = text[: match.start()], text[match.end() :].lstrip()
        if index != "i":
            end = find_term_end(tail, 0)
            if _ROW_MARK.search(tail[:end]) or re.search(r"_i\b", tail[:end]):
                reason = f"This sum runs over {index}, but its term has the index i. Use only one."
                raise FormulaError(reason, text, *match.span())
            tail = _remove_index(tail[:end], index, symbol_table) + tail[end:]
        text = f"{head}Σ {tail}"
    return text


def _remove_index(term: str, index: str, symbol_table: SymbolTable) -> str:
    def replace_mark(match: re.Match[str]) -> str:
        variable = symbol_table.find(match[1])
        return f"{match[1]} " if variable is not None and variable.is_per_row else match[0]

    mark = rf"_{index}\b|_\{{{index}\}}|\[{index}\]|\^\({index}\)|\^\{{\({index}\)\}}"
    return re.sub(rf"\b([^\W\d]\w{{0,60}}?)(?:{mark})", replace_mark, term)


def rewrite_sigma_sums(text: str) -> str:
    """Return `text` with each Σ as sum(...). Σ (ŷ − y)² becomes sum((ŷ − y)²), a sum of squares."""
    text = _SUM_OF_POWERS.sub("Σ", text)
    while matches := list(SIGMA.finditer(text)):
        start, term_start = matches[-1].span()
        end = find_term_end(text, term_start)
        text = f"{text[:start]} sum({text[term_start:end]}){text[end:]}"
    return text


def find_term_end(text: str, start: int) -> int:
    """Return the end index of the summand that begins at `start`.

    It ends at the next + or − outside brackets, or at a trailing division by the row count.
    """
    depth, is_inside_bars = 0, False
    for index in range(start, len(text)):
        if depth == 0 and not is_inside_bars and index > start and _NEXT_TERM.match(text, index):
            return index
        is_inside_bars ^= text[index] == "|"
        if (depth := depth + BRACKET_DEPTH_CHANGES.get(text[index], 0)) < 0 or (
            depth == 0 and text[index] == ","
        ):
            return index
    return len(text)
