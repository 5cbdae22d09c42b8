"""Notation that lessons print but models lack: Π, Σ over an index, entries and matrix literals.

Each occurrence is replaced by a placeholder, which the parser reads as a quoted name.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from sympy import Expr, Tuple

from explainer.errors import InputError
from explainer.problem.latex import convert_latex
from explainer.symbolic.expressions import (
    ONE,
    IndexProduct,
    IndexSum,
    MatrixLiteral,
    NumberLiteral,
    Variable,
)

ROW_INDEX, ROW_COUNT = Variable("i"), Variable("m")

_INDEX = r"(?:\d+|[ijklt])"
_ENTRY = re.compile(rf"([^\W\d]\w*)\[({_INDEX} *, *{_INDEX}|[ijklt]|\d+)\]")
_OPERATOR = re.compile(r"(?<![^\W\d])(prod|sum(?=_(?!i\b)))(?:_([a-z])(?:_(\w+?)_(\w+))?)?\b *")
_OPERATOR_WITH_INDEX = re.compile(
    r"(?:\\|(?<![^\W\d]))(prod|sum)_\{? *([a-z])\b *(?:= *(\w+) *\}? *\^\{?(\w+))?\}?"
)
_LITERAL = re.compile(
    r"(?<![\w)\]])\[(?:[^\[\]]*,[^\[\]]*| *\[[^\[\]]+\](?: *, *\[[^\[\]]+\])* *)\]"
)
_LIST = re.compile(r"\[([^\[\]]*)\]")
_ARRAY_COMMAND = re.compile(
    r"\\(?:\||(?:top|odot|cdot|det|[lr]?Vert)(?![A-Za-z])|(?:mathbf|boldsymbol)\{\\?\w+\})"
)


def convert_commands(text: str) -> str:
    r"""Return `text` without the LaTeX that lessons accept: \prod, \sum and that of arrays.

    Raise InputError for other LaTeX, because its braces would be read as {values}.
    """
    text = re.sub(r"\^\{(T|\\top|-1)\}", r"^\1", text.replace("∏", "prod"))
    text = _OPERATOR_WITH_INDEX.sub(
        lambda match: " " + "_".join(filter(None, match.groups())) + " " * (match[0][-1] in "} "),
        text,
    )
    text = re.sub(r"\\(prod|sum)\b", r" \1", text)
    text = _ARRAY_COMMAND.sub(lambda match: convert_latex(match[0]), text)
    if "\\" in text:
        raise InputError("Formulas are not LaTeX. Write diff(f, x), a/b, x^2 or alpha.")
    return text


def has_matrix_literal(text: str) -> bool:
    """Return whether `text` contains a vector or a matrix in square brackets."""
    return bool(_LITERAL.search(text))


@dataclass
class Placeholders:
    """The expressions that the quoted names `0`, `1` and so on stand for."""

    expressions: list[Expr] = field(default_factory=list)

    def add(self, expr: Expr) -> str:
        """Store `expr`, and return its placeholder."""
        self.expressions.append(expr)
        return f"`{len(self.expressions) - 1}`"

    def find(self, name: str) -> Expr | None:
        """Return the expression of the placeholder `name`, or None if `name` is not one."""
        is_placeholder = name.isdecimal() and int(name) < len(self.expressions)
        return self.expressions[int(name)] if is_placeholder else None

    def replace_notation(self, text: str, parse: Callable[[str], Expr], has_arrays: bool) -> str:
        """Return `text` with placeholders for this module's notation. `parse` reads operands."""
        while match := _OPERATOR.search(text):
            end = _find_operand_end(text, match.end())
            if not text[match.end() : end].strip():
                raise InputError(f"{match[1]} needs a term, as in {match[1]}_k(p[k]).")
            operator = _build_operator(match, parse(text[match.end() : end]))
            text = text[: match.start()] + self.add(operator) + text[end:]

        def replace_entry(match: re.Match[str]) -> str:
            if match[2].isdigit() and not has_arrays:  # the parser reads w[1] as w₁
                return match[0]
            if not isinstance(array := parse(match[1]), Variable):
                raise InputError(f"{match[0]} needs one name before its indices, as in W[2,1].")
            style = array.style._replace(is_bold=False, entry=match[2].replace(" ", ""))
            return self.add(Variable(match[0], array.role, style))

        text = _ENTRY.sub(replace_entry, text)
        return _LITERAL.sub(lambda match: self.add(_build_literal(match[0], parse)), text)


def _find_operand_end(text: str, start: int) -> int:
    """Return the end of the bracket at `start`, or else of the product that begins there."""
    is_bracketed, depth = text[start : start + 1] == "(" and text[start - 1] != " ", 0
    for index, character in enumerate(text[start:], start):
        depth += (character in "([") - (character in ")]")
        if depth < 0 or (not depth and character in "+-−," and text[index - 1] != "^"):
            return index
        if not depth and is_bracketed:
            return index + 1
    return len(text)


def _build_operator(match: re.Match[str], term: Expr) -> Expr:
    name, index, *limit_texts = match.groups()
    node_type = IndexProduct if name == "prod" else IndexSum
    if index is None:
        return node_type(term, ROW_INDEX, ONE, ROW_COUNT)
    limits = (
        NumberLiteral(text) if text.isdigit() else Variable(text) for text in limit_texts if text
    )
    return node_type(term, Variable(index), *limits)


def _build_literal(text: str, parse: Callable[[str], Expr]) -> Expr:
    """Return the matrix of a list of rows, or the column vector of a list of entries."""
    rows = [row.split(",") for row in _LIST.findall(text)]
    if text.count("[") == 1:
        rows = [[cell] for cell in rows[0]]
    if len(set(map(len, rows))) > 1:
        raise InputError(f"The rows of {text} differ in length.")
    return MatrixLiteral(*(Tuple(*map(parse, row)) for row in rows))
