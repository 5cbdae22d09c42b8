"""Maps the names in a cost, an answer or an option to a model's variables."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from sympy import Expr

from explainer.errors import InputError
from explainer.names import NameIndex, normalize_name
from explainer.symbolic.arrays import (
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    get_shape,
    make_ones,
)
from explainer.symbolic.expressions import ONE, Variable, find_variables, mul
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.row_sums import RowSumResolver
from explainer.symbolic.parsing.array_notation import has_array_tokens
from explainer.symbolic.parsing.identifiers import (
    split_array_product,
    split_product,
    strip_row_index,
)
from explainer.symbolic.parsing.lexer import tokenize_statements
from explainer.symbolic.parsing.parser import CONSTANTS, FormulaParser, parse_single_formula
from explainer.symbolic.parsing.word_checks import reject_function_name
from explainer.symbolic.shapes import Shape

_MATRIX_FORM_WORD = re.compile("T?X(?:theta)?")


def get_display_name(variable: Variable) -> str:
    """Return the printed form of `variable` as the user would type it: w1, h, yhat."""
    accent = variable.style.accent.replace("prime", "")
    return normalize_name(variable.style.base + variable.style.subscript) + accent


class SymbolTable:
    """Looks up a variable by its name, then by its aliases, then by its display name."""

    def __init__(
        self,
        variables: Iterable[Variable],
        aliases: Iterable[tuple[str, Variable]] = (),
        row_count: int | None = None,
    ) -> None:
        self.row_count = row_count  # the number that may stand for m in the limits of a sum
        variables = list(variables)
        self.variables: dict[str, Variable] = {}
        primary_entries = ((variable.name, variable) for variable in variables)
        for word, variable in chain(
            primary_entries,
            aliases,
            ((get_display_name(variable), variable) for variable in variables),
        ):
            self.variables.setdefault(word, variable)
        self.index = NameIndex(self.variables)

    def find(self, word: str) -> Variable | None:
        """Return the variable that `word` names, with or without a row index, or None."""
        for query in (word, strip_row_index(word)):
            # δ1 matches both the name delta_1 and the display name delta1 of one variable.
            if len(matches := {self.variables[name] for name in self.index.find_all(query)}) == 1:
                return matches.pop()
        return None

    def format_notation_advice(self, word: str) -> str:
        """Return advice to use --notation wb if that would define `word`, else ""."""
        needs_wb_notation = word in ("w", "b", "w1") and self.find("theta0") and not self.find("b")
        return " To call the parameters w and b, add --notation wb." if needs_wb_notation else ""

    def resolve(self, word: str, fallback: Callable[[str], Expr] | None = None) -> Expr:
        """Return the variable, constant or product that `word` denotes, else `fallback(word)`.

        Without `fallback`, raise InputError for an unknown word.
        """
        if known_symbol := self.find(word) or CONSTANTS.get(normalize_name(word)):
            return known_symbol
        if (factors := split_product(word)) and not factors[1].startswith("_"):
            first, second = map(self.find, factors)
            if first and second and second.is_per_row:
                return mul(first, second)
        variables = [self.find(factor) for factor in split_array_product(word)]
        if (
            variables
            and all(variables)
            and any(variable and variable.shape for variable in variables)
        ):
            return mul(*variables)
        if fallback:
            return fallback(word)
        reject_function_name(word, self.find)
        raise InputError(
            f"The problem has no name {word}. {self.index.format_advice(word, 'names')}"
        )


def build_output_aliases(
    predictions: Iterable[Variable],
    targets: Mapping[Variable, str],
    row_count_symbol: Variable | None,
) -> list[tuple[str, Variable]]:
    """Return (alias, variable) pairs for the targets, the predictions and the row count."""
    aliases = [(column, target) for target, column in targets.items()]
    aliases += [
        (f"{column}hat", yhat) for column, yhat in zip(targets.values(), predictions, strict=True)
    ]
    if len(targets) == 1:
        aliases += [("y", y) for y in targets] + [("yhat", yhat) for yhat in predictions]
    return aliases + [(letter, row_count_symbol) for letter in "mnN" if row_count_symbol]


def build_capital_aliases(
    predictions: Iterable[Variable], targets: Mapping[Variable, str]
) -> list[tuple[str, Variable]]:
    """Return Y and Ŷ as aliases, which formulas for all the rows use for the only output."""
    if len(targets) != 1:
        return []
    return [("Y", y) for y in targets] + [
        (alias, yhat) for yhat in predictions for alias in ("Yhat", "Ŷ")
    ]


def build_symbol_table(model: Model, extra_variables: Iterable[Variable] = ()) -> SymbolTable:
    """Return the symbol table for the variables of `model` and `extra_variables`."""
    count_symbols = [
        variable for variable in (model.row_count_symbol, model.total_count_symbol) if variable
    ]
    aliases = [(feature.label, variable) for variable, feature in model.inputs.items()]
    aliases += build_output_aliases(model.predictions, model.targets, model.row_count_symbol)
    aliases += [(f"x{j}", variable) for j, variable in enumerate(model.inputs, 1)]
    aliases += [("x", variable) for variable in model.inputs if len(model.inputs) == 1]
    if model.has_arrays:
        aliases += build_capital_aliases(model.predictions, model.targets)
    return SymbolTable(
        [*model.variables, *count_symbols, *extra_variables], aliases, model.row_count
    )


def _build_matrix_form(model: Model) -> dict[Variable, Expr]:
    """Return a preset's X, θ and per-row variables as formulas for arrays over the rows."""
    thetas = [f"theta{j}" for j in range(len(model.inputs) + 1)]
    variables = {variable.name: variable for variable in (*model.parameters, *model.fixed)}
    formulas = {
        variable: MatrixProduct(DesignMatrix(variable), make_ones(1))
        for variable in model.variables
        if variable.is_per_row
    }
    return formulas | {
        Variable("X"): DesignMatrix(ONE, *model.inputs),
        Variable("theta"): FeatureVector(*(variables[theta] for theta in thetas)),
    }


def parse_in_model(
    model: Model,
    text: str,
    extra_variables: Iterable[Variable] = (),
    *,
    expected_shape: Shape = (),
    is_strict: bool = True,
    replacements: Mapping[Variable, Expr] | None = None,
) -> Expr:
    """Return `text` parsed in the symbol table of `model`, allowing sum, mean and diff.

    If `expected_shape` has axes, a sum adds over the rows only, as in a gradient. If `is_strict` is
    false, a shape mismatch is kept in the tree, and `get_shape` raises ShapeError for it.
    `replacements` gives arrays over the rows for the variables of a model that is written per row.
    """
    extra_variables = list(extra_variables)
    symbol_table = build_symbol_table(model, extra_variables)
    columns = [variable.name for variable in model.inputs] + list(model.targets.values())
    tokens = [*statement for statement in tokenize_statements(text, columns)]
    matrix_form = dict(replacements or {})
    has_matrix_word = any(
        _MATRIX_FORM_WORD.fullmatch(token) and not symbol_table.find(token) for token in tokens
    )
    if model.preset in ("linear", "logistic") and has_matrix_word:
        matrix_form = _build_matrix_form(model)
        symbol_table = build_symbol_table(model, [*extra_variables, *matrix_form])
    has_arrays = (
        model.has_arrays
        or bool(matrix_form)
        or any(variable.shape for variable in extra_variables)
        or has_array_tokens(tokens, symbol_table.find)
    )

    def resolve_word(word: str) -> Expr:
        factors = [] if symbol_table.find(word) else split_array_product(word)
        # Products are printed without a sign, as in 3ab, so answers are typed that way too.
        is_letter_product = len(word) == len(factors) == 2 and all(map(symbol_table.find, factors))
        if factors and (matrix_form or (is_letter_product and word not in CONSTANTS)):
            return mul(*map(symbol_table.resolve, factors))
        return symbol_table.resolve(word)

    parser = FormulaParser(
        text, resolve_word, model.row_count_symbol, allows_diff=True, allows_arrays=has_arrays
    )
    formula = parse_single_formula(parser, columns)
    if not has_arrays:
        return formula
    shapes = {
        variable: get_shape(matrix_form.get(variable, variable))
        for variable in find_variables(formula)
    }
    resolver = RowSumResolver(
        shapes,
        spans=parser.spans,
        replacements=matrix_form,
        has_rows=model.row_count_symbol is not None,
        is_strict=is_strict,
        row_count_symbol=model.row_count_symbol,
        sums_entries=not expected_shape,
    )
    return resolver.resolve(formula).expr
