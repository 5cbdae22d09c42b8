"""The meaning of a call in a formula: a function, a sum over the rows or an array operation."""

from functools import reduce
from typing import NamedTuple

from sympy import Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.names import normalize_name
from explainer.symbolic.arrays import make_array_call, make_ones
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Diff,
    Frac,
    MatrixTranspose,
    NumberLiteral,
    RowSum,
    Variable,
    make_row_mean,
    substitute_nodes,
)
from explainer.symbolic.functions import FUNCTIONS, make_call
from explainer.symbolic.parsing.array_notation import (
    DotProduct,
    EntryMean,
)
from explainer.symbolic.parsing.function_names import (
    LOGARITHM_BASES,
    find_array_operation,
    find_operation,
)
from explainer.symbolic.parsing.lexer import (
    MAX_FORMULA_LENGTH,
)
from explainer.symbolic.parsing.limits import (
    check_expanded_size,
)
from explainer.symbolic.shapes import ROW_AXIS
from explainer.text_format import format_count

type UserFunctions = dict[str, tuple[tuple[Expr, ...], Expr]]  # for g(z) = ...: (z,) and the body


class CallBuilder(NamedTuple):
    """Builds the calls that a formula may contain. The fields are those of `FormulaParser`."""

    functions: UserFunctions
    row_count_symbol: Variable | None
    allows_sum: bool
    allows_diff: bool
    allows_arrays: bool

    def build_call(self, word: str, operands: list[Expr]) -> Expr:
        """Return `word` applied to `operands`. Raise InputError if the call is invalid."""
        user_function = self.functions.get(normalize_name(word))
        if word.endswith("'") and len(operands) == FUNCTIONS[word[:-1]].arity == 1:
            return FUNCTIONS[word[:-1]].differentiate(*operands)[0]
        if word.endswith("'"):
            raise InputError("Only a function of one value takes a prime.")
        if not user_function and (array_operation := find_array_operation(word)):
            return self._build_array_call(array_operation, operands)
        name = find_operation(word) or ""
        arity = (
            len(user_function[0]) if user_function else 2 if name in ("max", "min", "diff") else 1
        )
        if len(operands) != arity and not (name in ("max", "min") and 2 < len(operands) < 20):
            raise InputError(f"{word} takes {format_count(arity, 'value')}.")
        if user_function:
            formula = substitute_nodes(
                user_function[1], dict(zip(user_function[0], operands, strict=True))
            )
            check_expanded_size(formula, MAX_FORMULA_LENGTH // 50)
            return formula
        if name in ("max", "min"):
            return reduce(lambda u, v: make_call(name, u, v), operands)
        if name in FUNCTIONS:
            return make_call(name, *operands)
        if name in LOGARITHM_BASES:
            return Frac(make_call("log", *operands), make_call("log", LOGARITHM_BASES[name]))
        if name == "diff":
            if not self.allows_diff or not isinstance(operands[1], Variable):
                raise InputError("diff(f, w) belongs in a line of a derivation only.")
            return Diff(*operands)
        is_over_rows = self.row_count_symbol is not None and (name == "mean" or self.allows_sum)
        if self.allows_arrays and not is_over_rows:
            return make_array_call("sum", *operands) if name == "sum" else EntryMean(*operands)
        if self.row_count_symbol is None or not is_over_rows:
            raise InputError(f"{word}(...) runs over the rows, so it belongs in the cost.")
        return (RowSum if name == "sum" else make_row_mean)(operands[0], self.row_count_symbol)

    def _build_array_call(self, name: str, operands: list[Expr]) -> Expr:
        match name, operands:
            case "norm", [operand, order]:
                if order not in (ONE, TWO):
                    raise InputError("The norms are norm(a) and norm(a, 1).")
                return make_array_call("norm1" if order == ONE else "norm", operand)
            case "dot", [left, right]:
                return DotProduct(left, right)
            case "transpose", [operand]:
                return MatrixTranspose(operand)
            case "ones", [size]:
                if size == self.row_count_symbol:
                    return make_ones(ROW_AXIS, self.row_count_symbol)
                if isinstance(size, NumberLiteral) and size.text.isdigit() and size.value:
                    return make_ones(int(size.text))
                if isinstance(size, Variable) and size.role is Role.PLAIN and self.allows_diff:
                    return make_ones(size.name)
                raise InputError("ones takes a whole number, or the row count.")
            case _, [operand] if name != "dot":
                return make_array_call(name, operand)
        arity = 2 if name == "dot" else 1
        raise InputError(f"{name} takes {format_count(arity, 'value')}.")
