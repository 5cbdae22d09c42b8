"""The grammar of the formula language, and queries on its syntax trees."""

from collections.abc import Sequence
from functools import cache

from lark import Lark, Token, Tree, UnexpectedToken

from explainer.errors import FormulaError
from explainer.symbolic.parsing.lexer import make_token_error

type SyntaxNode = Tree[Token] | Token

_GRAMMAR = """
?sum: term ((PLUS | MINUS) term)*
?term: product | (PLUS | MINUS) term -> signed
?product: power ((TIMES | DIVIDE) factor | power)*
?factor: power | (PLUS | MINUS) factor -> signed
?power: atom | atom POWER factor | atom SUPERSCRIPT
?atom: NUMBER | WORD | QUOTED | SIGMA | ROOT atom -> root
     | OPEN sum (COMMA sum)* CLOSE -> group
     | FUNCTION OPEN sum (COMMA sum)* CLOSE -> call
     | OPENBAR sum CLOSEBAR ORDER? -> bars
     | atom TRANSPOSE -> transpose
%declare NUMBER WORD QUOTED FUNCTION SIGMA ROOT SUPERSCRIPT POWER TIMES DIVIDE PLUS MINUS
%declare OPEN CLOSE OPENBAR CLOSEBAR COMMA TRANSPOSE ORDER
"""


@cache
def _build_parser() -> Lark:
    return Lark(_GRAMMAR, start="sum", parser="lalr", lexer="basic")


def parse_tokens(text: str, tokens: Sequence[Token]) -> SyntaxNode:
    """Return the syntax tree of `tokens`, which were scanned from `text`."""
    parser = _build_parser().parse_interactive()
    try:
        for token in tokens:
            parser.feed_token(token)
        tree: SyntaxNode = parser.feed_eof(tokens[-1])
    except UnexpectedToken as error:
        if error.token.type == "$END":
            reason = f"The formula ends too soon: something must follow this {tokens[-1]}."
            raise make_token_error(reason, text, tokens[-1]) from None
        reason = f"This {error.token} is unexpected. Check the operators and brackets near it."
        raise make_token_error(reason, text, error.token) from None
    return tree


def make_node_error(reason: str, text: str, node: SyntaxNode) -> FormulaError:
    """Return an error that marks the span of `node` in `text`."""
    return make_token_error(
        reason, text, _get_boundary_token(node, 0), _get_boundary_token(node, -1)
    )


def get_token_type(node: SyntaxNode) -> str:
    """Return the type of a token, or an empty string for a subtree."""
    return node.type if isinstance(node, Token) else ""


def is_operator(node: SyntaxNode) -> bool:
    """Return whether `node` is an operator, a bracket or a function's name, and not an operand."""
    return get_token_type(node) not in ("", "NUMBER", "WORD", "QUOTED", "SIGMA")


def get_span(node: SyntaxNode) -> tuple[int, int]:
    """Return the start and end indices of `node` in its text."""
    return _get_boundary_token(node, 0).start_pos or 0, _get_boundary_token(node, -1).end_pos or 0


def _get_boundary_token(node: SyntaxNode, index: int) -> Token:
    while isinstance(node, Tree):
        node = node.children[index]
    return node


def get_adjacent_type(left: SyntaxNode, right: SyntaxNode) -> str:
    """Return the type of the first token of `right`, or "" if a space separates it from `left`."""
    first = _get_boundary_token(right, 0)
    return first.type if first.start_pos == _get_boundary_token(left, -1).end_pos else ""


def is_ambiguous_exponent(left: SyntaxNode, right: SyntaxNode) -> bool:
    """Return whether the factors are typed like e^-λt, e^-k(x - c) or (1 + r)^12t, unlike x^2y."""
    if not isinstance(left, Tree) or left.data != "power":
        return False
    base, exponent = left.children[0], left.children[-1]
    if _get_boundary_token(left, -1).type not in ("NUMBER", "WORD"):
        return False
    if isinstance(exponent, Tree) and exponent.data == "signed" and base == "e":
        return get_adjacent_type(left, right) in ("WORD", "OPEN")
    base_type = get_token_type(base)
    is_exponential = (
        base == "e" or base_type == "NUMBER" or (base_type != "WORD" and exponent not in ("2", "3"))
    )
    return is_exponential and get_adjacent_type(left, right) == "WORD"
