"""The parser: from the tokens of a statement to an expression."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lark import Token, Tree
from sympy import Expr

from explainer.document import Role
from explainer.errors import FormulaError, InputError
from explainer.names import GREEK_LETTERS, NameIndex, normalize_name
from explainer.symbolic.arrays import make_array_call
from explainer.symbolic.expressions import (
    EULER,
    ONE,
    PI,
    TWO,
    Frac,
    MatrixTranspose,
    Neg,
    Node,
    NumberLiteral,
    Variable,
    add,
    find_variables,
    mul,
    power,
)
from explainer.symbolic.functions import FUNCTIONS, is_call, make_call
from explainer.symbolic.parsing.array_notation import (
    SourceSpan,
    bracket_log_determinants,
    find_array_token,
    mark_transposes,
    merge_derivative_marks,
    split_primed_targets,
)
from explainer.symbolic.parsing.calls import CallBuilder, UserFunctions
from explainer.symbolic.parsing.function_names import (
    find_array_operation,
    find_operation,
)
from explainer.symbolic.parsing.lexer import (
    MAX_FORMULA_LENGTH,
    make_token_error,
    tokenize_statements,
)
from explainer.symbolic.parsing.limits import (
    MAX_NESTING,
    TOO_DEEP_MESSAGE,
    ConstantChecker,
    check_expanded_size,
)
from explainer.symbolic.parsing.patterns import rewrite_known_function
from explainer.symbolic.parsing.products import ProductBuilder
from explainer.symbolic.parsing.syntax_tree import (
    SyntaxNode,
    get_span,
    get_token_type,
    is_operator,
    make_node_error,
    parse_tokens,
)
from explainer.symbolic.parsing.unsupported_notation import NotationChecker

CONSTANTS = {"e": EULER, "pi": PI}
_FUNCTION_LETTERS = ("f", "g", "h", "phi", "Φ")
_TERM_END_TYPES = {"PLUS", "MINUS", "CLOSE", "CLOSEBAR", "COMMA"}


class Group(Node):
    """Wraps the expression for a word that is a single operand, as x̄ is, unlike the product wx."""


def _remove_groups(expr: Expr) -> Expr:
    if expr.is_Mul:
        return mul(*map(_remove_groups, expr.args))
    return expr.args[0] if isinstance(expr, Group) else expr


def _resolve_any_word(word: str) -> Expr:
    name = normalize_name(word)
    return CONSTANTS.get(name) or Variable(name)


@dataclass
class FormulaParser:
    """Parses statements of `text`. `resolve` returns a word's expression or raises InputError."""

    text: str
    resolve: Callable[[str], Expr] = _resolve_any_word
    row_count_symbol: Variable | None = None  # None if sum and mean are not allowed
    allows_diff: bool = False
    functions: UserFunctions = field(default_factory=dict)
    allows_sum: bool = True  # if false, only mean may run over the rows
    # Whether `resolve` made a variable a parameter by default, without a declaration.
    is_implicit: Callable[[Variable], bool] = lambda variable: False
    # If true, the result is not final until `shape_inference` has resolved its products.
    allows_arrays: bool = False
    spans: dict[Expr, SourceSpan] = field(default_factory=dict)  # recorded if `allows_arrays`
    _constants: ConstantChecker = field(default_factory=ConstantChecker)

    def parse(self, tokens: list[Token]) -> Expr:
        """Return the expression for `tokens`. Raise FormulaError if they are invalid."""
        if self.allows_arrays:
            tokens = mark_transposes(split_primed_targets(self.text, tokens), self._is_known)
            tokens = bracket_log_determinants(tokens)
            tokens = merge_derivative_marks(tokens) if self.allows_diff else tokens
        elif (token := find_array_token(tokens, self._is_known)) is not None:
            reason = "This formula takes scalars only, not vectors or matrices."
            raise make_token_error(reason, self.text, token)
        NotationChecker(self.text, tokens, self._lookup_word).check_tokens()
        tokens = self._insert_call_brackets(tokens)
        classified_tokens = map(self._classify_token, tokens, [*tokens[1:], None], strict=True)
        tree = parse_tokens(self.text, list(classified_tokens))
        formula = self._build_expression(tree, 0)
        with self._locate_errors(tree):
            check_expanded_size(formula, 2 * MAX_FORMULA_LENGTH)
        return formula

    def _is_known(self, word: str) -> bool:
        return self._lookup_word(word) is not None

    def _lookup_word(self, word: str) -> Expr | None:
        """Return the word's expression, or None if it has none or holds an implicit parameter."""
        if normalize_name(word) in self.functions:
            return self.functions[normalize_name(word)][1]
        try:
            expr = self.resolve(word)
        except InputError:
            return None
        return None if any(map(self.is_implicit, find_variables(expr))) else expr

    @contextmanager
    def _locate_errors(self, node: SyntaxNode) -> Iterator[None]:
        """Raise each InputError of the block again as a FormulaError that marks `node`."""
        try:
            yield
        except InputError as error:
            raise self._make_error(str(error), node) from None

    def _insert_call_brackets(self, tokens: list[Token]) -> list[Token]:
        """Return `tokens` with ln x as ln(x) at the end of a term, where that is unambiguous."""
        result = list(tokens)
        for index in reversed(range(1, len(tokens))):
            word, operand, *next_tokens = tokens[index - 1 : index + 2]
            if operand.type in ("WORD", "QUOTED", "NUMBER") and find_operation(word):
                try:
                    expr = self.resolve(word.value)  # a column may be called exp
                except InputError:
                    if not next_tokens or next_tokens[0].type in _TERM_END_TYPES:
                        brackets = operand.update("OPEN", "("), operand.update("CLOSE", ")")
                        result[index : index + 1] = brackets[0], operand, brackets[1]
                else:
                    has_coefficient = index > 1 and tokens[index - 2].type in ("TIMES", "WORD")
                    is_parameter = isinstance(expr, Variable) and expr.role is Role.PARAMETER
                    if (
                        has_coefficient
                        and is_parameter
                        and normalize_name(word) not in GREEK_LETTERS
                    ):
                        reason = f"{word} has two readings. Write {word}(...) or {word}*{operand}."
                        raise make_token_error(reason, self.text, word, operand)
        return result

    def _classify_token(self, token: Token, next_token: Token | None) -> Token:
        """Return `token`, with the type FUNCTION if it names a function that is called."""
        is_applied = next_token is not None and next_token.type == "OPEN"
        if is_applied and token.type in ("WORD", "SIGMA"):
            if find_operation(token) or normalize_name(token) in self.functions:
                return token.update("FUNCTION")
            if self.allows_arrays and find_array_operation(token):
                return token.update("FUNCTION")
            expr = self._resolve_word(token)
            if str(next_token) == "[" and re.search(r"\W\[\w+\]", self.text):
                return token  # Vmax[S]/(Km + [S])
            if isinstance(expr, Variable) and not expr.is_per_row and _is_function_like(expr):
                advice = NameIndex(FUNCTIONS).format_advice(token, "functions")
                reason = f"There is no function {token}. {advice} To multiply, write {token}*(...)."
                raise make_token_error(reason, self.text, token)
        return token

    def _make_error(self, reason: str, node: SyntaxNode) -> FormulaError:
        return make_node_error(reason, self.text, node)

    def _build_expression(self, node: SyntaxNode, depth: int) -> Expr:
        formula = self._build_node(node, depth)
        if self.allows_arrays:
            self.spans.setdefault(formula, SourceSpan(self.text, *get_span(node)))
        return formula

    def _build_node(self, node: SyntaxNode, depth: int) -> Expr:
        if isinstance(node, Token):
            return self._parse_number(node) if node.type == "NUMBER" else self._resolve_word(node)
        if (depth := depth + (node.data not in ("sum", "product"))) > MAX_NESTING:
            raise self._make_error(TOO_DEEP_MESSAGE, node)
        operators = [
            child for child in node.children if isinstance(child, Token) and is_operator(child)
        ]
        operands = [
            self._build_expression(child, depth)
            for child in node.children
            if not is_operator(child)
        ]
        match node.data:
            case "sum":
                signed_terms = zip(operators, operands[1:], strict=True)
                formula = add(
                    operands[0],
                    *(Neg(term) if sign.type == "MINUS" else term for sign, term in signed_terms),
                )
            case "signed":
                formula = Neg(operands[0]) if operators[0].type == "MINUS" else operands[0]
            case "product":
                formula = self._build_product(node, operands, depth)
            case "power":
                formula = self._build_power(node, operands)
            case "call":
                formula = self._build_call(node, operators[0], operands)
            case "root":
                formula = make_call("sqrt", *operands)
            case "bars":
                formula = self._build_bars(node, operators, operands[0])
            case "transpose":  # in Wx^T only the x is transposed
                *leading_factors, operand = self._split_word(node.children[0], operands[0])
                formula = mul(*leading_factors, MatrixTranspose(operand))
            case _:
                if len(operands) > 1:
                    reason = "Only max and min take a comma. Write decimals with a point: 0.5."
                    raise self._make_error(reason, operators[1])
                return operands[0]
        with self._locate_errors(node):
            self._constants.check_finite(formula)
        return rewrite_known_function(formula)

    def _resolve_word(self, token: Token) -> Expr:
        if token.type == "SIGMA":
            raise self._make_error(f"Put the summed term in brackets: {token}(...).", token)
        try:
            return _remove_groups(self.resolve(token.value))
        except InputError as error:
            raise self._make_error(str(error), token) from None

    def _split_word(self, node: SyntaxNode, expr: Expr) -> list[Expr]:
        """Return the factors of a word such as wx, or else `expr` as the only factor."""
        is_product = expr.is_Mul and isinstance(node, Token) and self.resolve(node.value).is_Mul
        return list(expr.args) if is_product else [expr]

    def _parse_number(self, token: Token) -> Expr:
        if token == "½":
            return Frac(ONE, TWO)
        digits, _, exponent = token.lower().replace("−", "-").partition("e")
        if len(token) > 100 or abs(int(exponent or 0)) > 300 or math.isinf(float(digits)):
            raise self._make_error("Numbers must lie between 1e-300 and 1e300 in magnitude.", token)
        integer_digits, _, fraction_digits = digits.partition(".")
        digits = str(int(integer_digits or 0)) + (f".{fraction_digits}" if fraction_digits else "")
        return NumberLiteral(f"{digits}e{int(exponent)}" if exponent else digits)

    def _build_bars(self, node: Tree, operators: list[Token], operand: Expr) -> Expr:
        """Return |a| as the absolute value, and ‖a‖ or, with arrays, ||a|| as the norm."""
        inner_node, order = node.children[1], "".join(operators[2:])
        has_inner_bars = isinstance(inner_node, Tree) and inner_node.data == "bars"
        if self.allows_arrays and has_inner_bars and is_call(operand, "abs"):
            operand = operand.operands[0]
        elif operators[0] == "|" and not order:
            return make_call("abs", operand)
        return make_array_call("norm1" if set(order) & set("1₁") else "norm", operand)

    def _build_product(self, node: Tree, operands: list[Expr], depth: int) -> Expr:
        builder = ProductBuilder(
            self.text, self._split_word, self.row_count_symbol, self.allows_diff, self.spans
        )
        build = builder.build_array_product if self.allows_arrays else builder.build_product
        return build(node, operands, depth)

    def _build_call(self, node: Tree, word: Token, operands: list[Expr]) -> Expr:
        builder = CallBuilder(
            self.functions,
            self.row_count_symbol,
            self.allows_sum,
            self.allows_diff,
            self.allows_arrays,
        )
        with self._locate_errors(node):
            return builder.build_call(word, operands)

    def _build_power(self, node: Tree, operands: list[Expr]) -> Expr:
        base, exponent_node = operands[0], node.children[-1]
        if get_token_type(exponent_node) == "SUPERSCRIPT":
            magnitude = NumberLiteral(
                int(unicodedata.normalize("NFKC", str(exponent_node).lstrip("⁻"))[:9])
            )
            exponent = Neg(magnitude) if str(exponent_node).startswith("⁻") else magnitude
        else:
            exponent = operands[1]
        # In wx^2 only the x is squared.
        *leading_factors, base = self._split_word(node.children[0], base)
        with self._locate_errors(node):
            self._constants.check_finite(power(base, exponent))
            self._constants.check_exponent(exponent)
        return mul(
            *leading_factors, make_call("exp", exponent) if base == EULER else power(base, exponent)
        )


def _is_function_like(variable: Variable) -> bool:
    """Return whether `variable` reads as a function before a bracket: g and squash, not a or w1."""
    return len(variable.style.base) > 1 or (
        variable.role is Role.PARAMETER and variable.name in _FUNCTION_LETTERS
    )


def parse_single_formula(parser: FormulaParser, columns: Iterable[str] = ()) -> Expr:
    """Return the expression for `parser.text`, which must be one formula with no left side."""
    first, *others = tokenize_statements(parser.text, columns)
    if others:
        raise make_token_error(
            "One formula is expected here, but another starts.", parser.text, others[0][0]
        )
    return parser.parse(first)


def parse_formula(text: str, resolve: Callable[[str], Expr] = _resolve_any_word) -> Expr:
    """Return the expression for the single formula `text`, resolving its words with `resolve`."""
    return parse_single_formula(FormulaParser(text, resolve))
